"""The same results from any workers, also when one dies; progress; atomic files."""

import io
import logging
import os
import signal
import sys
import time

import joblib
import pytest
from distributed import Client, LocalCluster

import rootn as rn
from rootn.runtime import progress, runner
from rootn.runtime.atomic import replacing
from rootn.runtime.errors import warn
from rootn.runtime.seeds import stream
from tests.simulation.models import fussy, normal, run, too_narrow

ESTIMATORS = {"fussy": fussy, "narrow": too_narrow}
SETTINGS = {"sizes": [5, 20], "reps": 150}


@pytest.fixture(scope="module")
def serial():
    return run(ESTIMATORS, **SETTINGS)


def assert_identical(study, serial):
    assert study.replications().equals(serial.replications())
    assert study.tidy().equals(serial.tidy())
    assert study.problems().equals(serial.problems())


def deadly_sampler(serial, marker):
    """Kills the worker that first draws the middle sample."""
    middle, parent = serial.sample(75, n=5)[0], os.getpid()

    def sampler(n, rng):
        x = normal(n, rng)
        if x[0] == middle and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    return sampler


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_replicate_gives_each_index_its_own_stream_in_silence(n_jobs):
    def task(rng):
        warn("counted, not shown")
        return rng.random()

    expected = [stream(7, index).random() for index in range(100)]
    with joblib.parallel_config(backend="threading"):
        assert runner.replicate(task, 100, seed=7, n_jobs=n_jobs) == expected


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "sequential"])
def test_backends_agree(serial, backend):
    with joblib.parallel_config(backend=backend):
        assert_identical(run(ESTIMATORS, n_jobs=2, **SETTINGS), serial)


def test_a_backend_that_cannot_stream_agrees(serial):
    class Blocking(joblib.parallel.ThreadingBackend):
        supports_return_generator = False

    with joblib.parallel_config(backend=Blocking()):
        assert_identical(run(ESTIMATORS, n_jobs=2, **SETTINGS), serial)


@pytest.mark.parametrize("seconds", [0, 100])
def test_chunks_do_not_matter(serial, monkeypatch, seconds):
    monkeypatch.setattr(runner, "_CHUNK_SECONDS", seconds)
    assert_identical(run(ESTIMATORS, n_jobs=2, **SETTINGS), serial)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_killed_process_loses_nothing(serial, tmp_path, backend):
    sampler = deadly_sampler(serial, tmp_path / "killed")
    with joblib.parallel_config(backend=backend):
        assert_identical(run(ESTIMATORS, sampler, n_jobs=2, **SETTINGS), serial)
    assert (tmp_path / "killed").exists()


def test_a_task_that_always_kills_its_worker_is_an_error():
    with pytest.raises(rn.RootnError, match="n_jobs=1"):
        runner.replicate(lambda rng: os._exit(1), 4, seed=0, n_jobs=2)


@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")  # Within joblib 1.5.0.
def test_a_dask_cluster_agrees_also_when_a_worker_is_killed(serial, tmp_path):
    settings = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(local_directory=str(tmp_path), **settings, **loopback) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert os.getpid() not in runner.replicate(lambda rng: os.getpid(), 8, seed=0, n_jobs=-1)
        assert_identical(run(ESTIMATORS, n_jobs=-1, **SETTINGS), serial)
        sampler = deadly_sampler(serial, tmp_path / "killed")
        assert_identical(run(ESTIMATORS, sampler, n_jobs=-1, **SETTINGS), serial)
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_error_while_keeping_stops_the_workers(n_jobs):
    def keep(index, result):
        raise KeyboardInterrupt

    with joblib.parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
        runner.run(abs, range(10**6), keep, n_jobs=n_jobs)


def test_an_absurd_number_of_workers_is_refused():
    with pytest.raises(rn.InputError, match="Too many workers"):
        runner.check_jobs(10**6)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("screen", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
def test_progress_shows_only_on_a_terminal_late_and_outermost(monkeypatch, screen, delay, shown):
    output = screen()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", output)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", delay)

    def task(rng):
        return runner.replicate(lambda rng: time.sleep(0.001), 2, seed=0, label="inner")

    runner.replicate(task, 3, seed=0, label="[red]outer")
    assert ("[red]outer" in output.getvalue()) == shown
    assert "inner" not in output.getvalue()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.csv"
    path.write_text("old")

    def write():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_follows_links_and_keeps_permissions(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        assert draft.suffix == ".csv"
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )
