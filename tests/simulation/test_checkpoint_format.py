"""Stored checkpoints: every release opens them, and none mixes its results with another's."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rootn as rn
from tests.simulation.models import fussy, run
from tests.simulation.stored import calls

STORED = Path(calls.__file__).parent
REPORTED = json.loads((STORED / "reported-0.1.0.json").read_text())
"""What release 0.1.0 itself reported of each study, as it wrote the file."""
PLAIN_SEED = 2**100 + 7


def copied(name, folder):
    return Path(shutil.copy(STORED / name, folder))


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def rewrite(path, content):
    path.write_text("".join(json.dumps(line) + "\n" for line in content))


def as_of_another_release(path, *, kept):
    header, *replications = lines(path)
    return [header | {"rootn_version": "0.1.9"}, *replications[:kept]]


@pytest.mark.parametrize("name", REPORTED)
def test_a_file_of_the_first_release_opens_whole(name):
    study, reported = rn.load_study(STORED / name), REPORTED[name]
    assert (str(study.seed), study.complete) == (reported["seed"], reported["complete"])
    expected = pd.DataFrame(reported["performance"])
    found = pd.DataFrame(study.to_dict()["performance"])[expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    assert "rootn 0.1.0" in str(study)
    assert np.ravel(study.plot())[0].has_data()


def test_a_loaded_study_is_the_study_that_ran(tmp_path):
    ran = run(fussy, sizes=[5, 10], checkpoint=tmp_path / "c")
    loaded = rn.load_study(tmp_path / "c")
    assert isinstance(loaded, rn.Study)
    assert loaded.replications().equals(ran.replications())
    assert loaded.problems().equals(ran.problems())
    assert loaded.rate().equals(ran.rate())
    assert (loaded.to_dict(), str(loaded)) == (ran.to_dict(), str(ran))
    for rerun in (loaded.sample, loaded.replay):
        with pytest.raises(rn.InputError, match="no functions"):
            rerun(0, n=5)


def test_a_study_stopped_before_its_first_replication_opens(tmp_path):
    path = copied("study-0.1.0.jsonl", tmp_path)
    rewrite(path, lines(path)[:1])
    assert "after 0 of 12" in str(rn.load_study(path))


@pytest.mark.parametrize(
    "damage",
    [{"sizes": []}, {"sizes": [5, 5]}, {"reps": 1e12}, {"seed": "x"}, {"estimators": [3]}],
    ids=str,
)
def test_a_damaged_header_is_refused(tmp_path, damage):
    path = copied("study-0.1.0.jsonl", tmp_path)
    rewrite(path, [lines(path)[0] | damage])
    with pytest.raises(rn.InputError, match="damaged at line 1"):
        rn.load_study(path)


def test_loading_makes_no_file(tmp_path):
    with pytest.raises(rn.InputError, match="cannot be read"):
        rn.load_study(tmp_path / "absent.jsonl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", REPORTED)
def test_a_resume_never_mixes_releases(tmp_path, name):
    """The last stored limit is moved, as by a method that has changed on rare samples only."""
    path, call = copied(name, tmp_path), getattr(calls, name.partition("-")[0])
    content = lines(path)
    content[-1]["results"][0]["values"][2] *= 0.99
    rewrite(path, content)
    before = path.read_bytes()
    with pytest.raises(rn.InputError, match=r"rootn 0\.1\.0.*rn\.load_study"):
        call(checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_results_that_this_release_reproduces_are_taken_over(tmp_path, n_jobs):
    path = tmp_path / "c"
    whole = calls.check(checkpoint=path)
    header, *replications = as_of_another_release(path, kept=7)
    del header["rootn_version"]
    rewrite(path, [header | {"format_version": 1}, *replications])
    resumed = calls.check(checkpoint=path, n_jobs=n_jobs)
    assert resumed.replications().equals(whole.replications())
    assert lines(path)[0] == header | {"format_version": 2, "rootn_version": rn.__version__}
    assert rn.load_study(path).replications().equals(whole.replications())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_estimator_that_calls_rootn_on_rare_samples_is_noticed(tmp_path, n_jobs):
    def estimator(x):
        return rn.mle("norm", x).params[0] if x[0] > 6 else x.mean()

    path = tmp_path / "c"
    ran = run(estimator, checkpoint=path)
    rare = [rep for rep in range(200) if ran.sample(rep)[0] > 6]
    assert 3 <= rare[0] < 100 <= rare[-1]
    content = as_of_another_release(path, kept=100)
    next(line for line in content if line.get("rep") == rare[0])["results"][0]["values"][0] += 0.1
    rewrite(path, content)
    with pytest.raises(rn.InputError, match=r"rootn 0\.1\.9.*rn\.load_study"):
        run(estimator, checkpoint=path, n_jobs=n_jobs)
    assert sys.getprofile() is None


def test_a_study_that_makes_no_use_of_rootn_resumes_from_the_first_release(tmp_path):
    path, seen = copied("plain-0.1.0.jsonl", tmp_path), []
    resumed = calls.plain(lambda x: seen.append(x) or calls.endpoint(x), checkpoint=path)
    whole = calls.plain(rng=PLAIN_SEED)
    assert len(seen) == 4 + 4  # Those that were left, and two of each size to recognise the study.
    assert resumed.seed == PLAIN_SEED
    assert resumed.replications().equals(whole.replications())
    assert resumed.problems().equals(whole.problems())
    assert set(resumed.problems()["flags"]) == {(), ("irregular",)}
    assert rn.load_study(path).replications().equals(whole.replications())


def test_version_2_is_version_1_with_the_release(tmp_path):
    calls.plain(rng=PLAIN_SEED, checkpoint=tmp_path / "c")
    header, *stored = lines(STORED / "plain-0.1.0.jsonl")
    header |= {"format_version": 2, "rootn_version": rn.__version__}
    assert lines(tmp_path / "c")[: 1 + len(stored)] == [header, *stored]


@pytest.mark.parametrize("kept", [0, 1, 7])
def test_a_check_resumes_when_the_fit_differs_as_on_another_cpu(tmp_path, kept):
    """The mean of these values is 0 but for rounding, so no relative tolerance would do."""

    def check(shift):
        fit = rn.mle("norm", np.array([-0.7, -0.1, 0.2, 0.3, 0.3]) + shift)
        return fit.check(reps=12, rng=1, alternatives=False, checkpoint=tmp_path / "c")

    whole = check(0)
    rewrite(tmp_path / "c", lines(tmp_path / "c")[: 1 + kept])
    pd.testing.assert_frame_equal(check(1e-7).replications(), whole.replications(), atol=1e-5)
    with pytest.raises(rn.InputError, match=r"truth.*rn\.load_study"):
        check(1e-2)
