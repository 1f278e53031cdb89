"""Pieces of one job in threads."""

import os
import signal
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest

from rootn.runtime.runner import replicate
from rootn.runtime.threads import map_pieces, thread_count

PATIENCE = 30


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)


@pytest.mark.parametrize(
    ("omp", "numba", "expected"),
    [("", "", 4), ("2", "", 2), ("", "3", 3), ("3", "1", 1), ("64", "", 4), ("2,1", "0", 2)],
)
def test_the_environment_caps_the_threads(monkeypatch, omp, numba, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    assert thread_count() == expected


def test_pieces_run_together_and_return_in_order():
    second_is_done = threading.Event()

    def work(piece):
        if piece == 0:
            assert second_is_done.wait(PATIENCE)
        second_is_done.set()
        return 10 * piece

    assert map_pieces(work, range(5)) == [0, 10, 20, 30, 40]


def test_work_inside_other_work_is_serial():
    assert map_pieces(lambda _: thread_count(), range(2)) == [1, 1]
    threads = replicate(lambda _: map_pieces(lambda _: threading.get_ident(), range(3)), 1, seed=0)
    assert threads == [[threading.get_ident()] * 3]


def test_pieces_keep_the_callers_floating_point_settings():
    with np.errstate(divide="ignore"):
        assert map_pieces(np.log, [0.0, 1.0]) == [-np.inf, 0]


def test_the_first_pieces_error_is_raised():
    with pytest.raises(KeyError, match="1"):
        map_pieces({0: 0}.__getitem__, range(4))


@pytest.mark.skipif(os.name != "posix", reason="It needs signals.")
def test_ctrl_c_abandons_the_pieces_not_begun():
    begun, release = [], threading.Event()

    def work(piece):
        begun.append(piece)
        if piece == 3:
            os.kill(os.getpid(), signal.SIGINT)
        release.wait(PATIENCE)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            map_pieces(work, range(100))
    finally:
        signal.signal(signal.SIGINT, before)
        release.set()
    assert len(begun) <= 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork.")
def test_a_forked_child_has_threads_too():
    script = (
        "import os, joblib; joblib.cpu_count = lambda: 4\n"
        "from rootn.runtime.threads import map_pieces\n"
        "map_pieces(abs, [-1, -2])\n"
        "if os.fork(): os.wait()\n"
        "else: print(map_pieces(abs, [-3, -4]))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert output == "[3, 4]\n"
