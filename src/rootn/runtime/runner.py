"""Replications on one core, several or a cluster, with the same results on all of them.

Work goes through joblib, so ``joblib.parallel_config`` chooses the backend. With ``n_jobs=1``
it stays in the calling thread.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from rootn.runtime.errors import InputError, RootnError, quiet
from rootn.runtime.limits import REPLICATIONS, WORKERS
from rootn.runtime.progress import hidden, progress
from rootn.runtime.seeds import stream

_Result = TypeVar("_Result")

# Long enough to repay the trip to a worker, and short enough that Ctrl-C loses little.
_CHUNK_SECONDS = 0.25
_RESTARTS = 3
_STREAMS_AHEAD = 32
_thread = threading.local()


def replicate(
    task: Callable[[np.random.Generator], _Result],
    reps: int,
    *,
    seed: int,
    n_jobs: int = 1,
    label: str = "",
) -> list[_Result]:
    """``[task(stream(seed, index)) for index in range(reps)]``, without warnings from fits.

    An exception in a task ends the run: a task that may fail catches its own errors.
    """
    REPLICATIONS.check(reps)
    results: list[Any] = [None] * reps
    seeded = partial(_seeded, task, Streams(seed))
    run(seeded, range(reps), results.__setitem__, n_jobs=n_jobs, label=label)
    return results


def run(
    task: Callable[[int], _Result],
    indices: Sequence[int],
    keep: Callable[[int, _Result], object],
    *,
    n_jobs: int = 1,
    label: str = "",
) -> None:
    """Call ``keep(index, task(index))`` in this thread for each index, in order of finishing."""
    n_jobs = check_jobs(n_jobs)
    with progress(len(indices), label) as advance:
        if n_jobs != 1:
            _Dispatch(task, keep, advance, n_jobs).finish(indices)
            return
        with _as_part():
            for index in indices:
                keep(index, task(index))
                advance(1)


def check_jobs(n_jobs: object) -> int:
    """``n_jobs`` as joblib counts it: -1 is every core, -2 all but one."""
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    WORKERS.check(int(n_jobs))
    return int(n_jobs)


def inside_a_run() -> bool:
    """Whether this thread is running a replication, so that Ctrl-C is meant for the outer run."""
    return getattr(_thread, "inside", False)


@contextmanager
def _as_part() -> Iterator[None]:
    before, _thread.inside = inside_a_run(), True
    try:
        with quiet(), hidden():
            yield
    finally:
        _thread.inside = before


class Streams(threading.local):
    """The generators of consecutive replications, which take turns among ``groups`` of keys.

    They are made a block ahead. One at a time they cost four times as much, as each fit in between
    drives their code out of the processor's cache.
    """

    def __init__(self, seed: int, groups: Sequence[tuple[int, ...]] = ((),)) -> None:
        self._seed, self._groups = seed, groups
        self._ready: dict[int, np.random.Generator] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Streams, (self._seed, self._groups)

    def take(self, index: int) -> np.random.Generator:
        if index not in self._ready:
            self._ready = {i: self._make(i) for i in range(index, index + _STREAMS_AHEAD)}
        return self._ready.pop(index)

    def _make(self, index: int) -> np.random.Generator:
        rep, group = divmod(index, len(self._groups))
        return stream(self._seed, *self._groups[group], rep)


def _seeded(
    task: Callable[[np.random.Generator], _Result], streams: Streams, index: int
) -> _Result:
    return task(streams.take(index))


def _run_chunk(
    task: Callable[[int], _Result], indices: Sequence[int]
) -> tuple[Sequence[int], list[_Result], float]:
    began = time.perf_counter()
    with _as_part():
        results = [task(index) for index in indices]
    return indices, results, time.perf_counter() - began


class _Dispatch:
    """Sends chunks to the workers, each sized by the time that the last one took."""

    def __init__(
        self,
        task: Callable[[int], Any],
        keep: Callable[[int, Any], object],
        advance: Callable[[float], None],
        n_jobs: int,
    ) -> None:
        self._task, self._keep, self._advance, self._n_jobs = task, keep, advance, n_jobs
        self._finished: set[int] = set()
        self._chunk_size = 1

    def finish(self, indices: Sequence[int]) -> None:
        """Run every index. What a dead worker held is run again, from the same seeds."""
        for restarts in range(_RESTARTS + 1):
            try:
                self._attempt(indices)
                return
            except BrokenExecutor as error:
                if restarts == _RESTARTS:
                    raise RootnError(
                        f"The workers failed {restarts + 1} times: one crashed, ran out of memory "
                        "or could not load its task. Use n_jobs=1 to see the cause."
                    ) from error
                indices = [index for index in indices if index not in self._finished]

    def _attempt(self, indices: Sequence[int]) -> None:
        import joblib

        from rootn.runtime.workers import pool

        parallel, workers = pool(self._n_jobs), max(joblib.effective_n_jobs(self._n_jobs), 1)
        # The task travels inside the function: Dask would scatter an argument to one worker,
        # and lose it with that worker.
        call = joblib.delayed(partial(_run_chunk, self._task))
        finished = parallel(call(chunk) for chunk in self._chunks(indices, workers))
        try:
            for chunk, results, seconds in finished:
                self._receive(chunk, results, seconds)
        except BaseException as error:
            if parallel.return_generator:
                finished.throw(error)  # Stops the workers; a mere close() would also warn.
            raise

    def _chunks(self, indices: Sequence[int], workers: int) -> Iterator[Sequence[int]]:
        start = 0
        while start < len(indices):
            # Chunks shrink towards the end, so that the workers finish together.
            size = max(1, min(self._chunk_size, (len(indices) - start) // (2 * workers)))
            yield indices[start : start + size]
            start += size

    def _receive(self, chunk: Sequence[int], results: list[Any], seconds: float) -> None:
        fitting = int(len(chunk) * _CHUNK_SECONDS / max(seconds, 1e-9))
        self._chunk_size = min(fitting, 8 * len(chunk))
        for index, result in zip(chunk, results, strict=True):
            self._keep(index, result)
        self._finished.update(chunk)
        self._advance(len(chunk))
