"""Stopping and resuming."""

import signal
import subprocess
import sys
import time

import pytest

import rootn as rn
from tests.simulation.models import MU, fussy, normal, run, t_interval, too_narrow
from tests.support import ROOT


def counted(estimator, calls, stop_at=None):
    def wrapper(x):
        calls.append(1)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return estimator(x)

    return wrapper


def test_ctrl_c_keeps_what_has_finished():
    with pytest.warns(rn.FitWarning, match="60 of 400"):
        partial = run(counted(t_interval, [], stop_at=61), sizes=[5, 10])
    assert not partial.complete
    assert partial.replications().equals(run(sizes=[5, 10], reps=30).replications())
    assert "Interrupted after 60 of 400" in str(partial)


def test_ctrl_c_before_all_sizes_are_reached():
    with pytest.warns(rn.FitWarning):
        partial = run(counted(t_interval, [], stop_at=2), sizes=[5, 10])
    assert partial.tidy()["reps"].tolist() == [1, 0]
    assert "Inconclusive" in str(partial)
    with pytest.raises(KeyboardInterrupt):
        run(counted(t_interval, [], stop_at=1))


def test_ctrl_c_in_an_inner_study_stops_the_outer_one():
    inner = counted(t_interval, [], stop_at=13)
    with pytest.warns(rn.FitWarning, match="2 of 200"):
        run(lambda x: run(inner, reps=5).tidy()["bias"][0])


def test_resuming_reuses_the_entropy_and_the_finished_work(tmp_path):
    path, calls = tmp_path / "study.jsonl", []
    with pytest.warns(rn.FitWarning):
        partial = run(counted(fussy, [], stop_at=151), rng=None, checkpoint=path)
    resumed = run(counted(fussy, calls), rng=None, checkpoint=path)
    whole = run(fussy, rng=partial.seed)
    assert resumed.replications().equals(whole.replications())
    assert resumed.problems().equals(whole.problems())
    assert len(calls) == 50 + 3  # Three are run again, to recognise the study.
    assert list(tmp_path.iterdir()) == [path]


SCRIPT = """
import sys, time
from tests.simulation.models import fussy, run
def slow(x):
    time.sleep(0.02)
    return fussy(x)
study = run(slow, reps=2000, n_jobs=int(sys.argv[2]), checkpoint=sys.argv[1])
print(study.complete, study.tidy()["reps"][0])
"""


def start(path, n_jobs):
    """A study in another process, once it has stored some replications."""
    command = [sys.executable, "-c", SCRIPT, str(path), str(n_jobs)]
    process = subprocess.Popen(
        command, cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    while not path.exists() or path.read_text().count("\n") < 20:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.02)
    return process


def test_a_killed_run_resumes_to_the_same_results(tmp_path):
    path = tmp_path / "study.jsonl"
    with start(path, n_jobs=1) as process:
        process.kill()
    assert 20 <= path.read_text().count("\n") < 2000
    resumed, whole = run(fussy, reps=2000, checkpoint=path, n_jobs=2), run(fussy, reps=2000)
    assert resumed.replications().equals(whole.replications())
    assert resumed.to_dict() == whole.to_dict()


def test_ctrl_c_stops_the_workers_and_saves(tmp_path):
    path = tmp_path / "study.jsonl"
    with start(path, n_jobs=2) as process:
        process.send_signal(signal.SIGINT)
        output, messages = process.communicate()
    complete, finished = output.split()
    assert complete == "False"
    assert path.read_text().count("\n") - 1 in (int(finished), int(finished) - 1)
    assert "Traceback" not in messages


@pytest.mark.parametrize(
    "change",
    [
        {"rng": 2},
        {"reps": 21},
        {"sizes": [10, 20]},
        {"level": 0.9},
        {"method": "wald"},
        {"truth": {"mu": MU + 1}},
        {"truth": {"mean": MU}},
        {"measures": {"size": lambda result, x: len(x)}},
        {"estimators": {"named": t_interval}},
        {"estimators": too_narrow},
        {"estimators": lambda x: 1 / 0},
        {"sampler": lambda n, rng: normal(n, rng) * 1.0001},
    ],
    ids=lambda change: next(iter(change)),
)
def test_another_studys_checkpoint_is_refused_and_kept(tmp_path, change):
    path = tmp_path / "study.jsonl"
    run(reps=20, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(rn.InputError, match="different study"):
        run(**{"reps": 20, "checkpoint": path, **change})
    assert path.read_bytes() == before


def test_a_change_is_seen_far_from_zero(tmp_path):
    options = {"sampler": lambda n, rng: 1e9 + normal(n, rng), "checkpoint": tmp_path / "c"}
    run(**options)
    with pytest.raises(rn.InputError, match="different study"):
        run(too_narrow, **options)


def test_a_mistaken_study_does_not_block_the_mended_one(tmp_path):
    with pytest.raises(rn.InputError, match="returned str"):
        run(lambda x: "word", checkpoint=tmp_path / "c")
    assert run(checkpoint=tmp_path / "c").tidy().equals(run().tidy())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "age,count\n1,2\n", "other kind of file"),
        (lambda text: "[" * 100_000, "other kind of file"),
        (lambda text: text.replace('"format_version":2', '"format_version":3'), "newer rootn"),
        (lambda text: text[:-30], "damaged at line 6"),
        (lambda text: text + text.splitlines()[1], "damaged at line 7"),
        (lambda text: text.replace('"rep":0', '"rep":-1'), "damaged at line 2"),
        (lambda text: text.replace('"values":[', '"values":[1,'), "damaged at line 2"),
        (lambda text: text + "[]\n", "damaged at line 7"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_kept(tmp_path, damage, message):
    path = tmp_path / "study.jsonl"
    run(reps=5, checkpoint=path)
    text = damage(path.read_text())
    path.write_text(text)
    with pytest.raises(rn.InputError, match=message):
        run(reps=5, checkpoint=path)
    assert path.read_text() == text


def test_a_bad_path_is_refused_before_any_work(tmp_path):
    calls = []
    for path in (3, tmp_path, tmp_path / "missing" / "study.jsonl"):
        with pytest.raises(rn.InputError, match="checkpoint"):
            run(counted(t_interval, calls), checkpoint=path)
    assert not calls
