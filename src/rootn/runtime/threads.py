"""One large job on several cores: serial kernels, each on a piece of it, in threads.

Cut the work by its size alone, never by `thread_count`, and combine the pieces' results in their
order. The answer then has the same bits on any number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from rootn.runtime.runner import inside_a_run

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")

_CAPS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
# On Windows only a wait that times out can be interrupted.
_LISTEN_SECONDS = 0.2
_thread = threading.local()


def thread_count() -> int:
    """The cores that this process may use; one inside a replication or a piece of other work."""
    if inside_a_run() or getattr(_thread, "in_pool", False):
        return 1
    # OpenMP takes a list, whose first entry is for the outermost level.
    settings = [os.environ.get(name, "").partition(",")[0].strip() for name in _CAPS]
    caps = [int(text) for text in settings if text.isdecimal() and int(text) > 0]
    if 1 in caps:
        return 1
    import joblib  # It knows of affinity masks and of a container's quota.

    return min([int(joblib.cpu_count()), *caps])


def map_pieces(work: Callable[[_Piece], _Result], pieces: Iterable[_Piece]) -> list[_Result]:
    """``[work(piece) for piece in pieces]``, on `thread_count` threads.

    ``work`` should spend its time without the GIL, and must not warn. Starting the threads takes
    about half a millisecond, so give a small job as one piece. Keep pieces under a second:
    after an error or Ctrl-C no more are begun, but those in hand run to their end.
    """
    pieces = list(pieces)
    if len(pieces) < 2 or (threads := thread_count()) == 1:
        return [work(piece) for piece in pieces]
    return map_off_thread(work, pieces, threads)


def map_off_thread(
    work: Callable[[_Piece], _Result], pieces: Sequence[_Piece], threads: int
) -> list[_Result]:
    """`map_pieces`, but this thread only waits, so it hears Ctrl-C however long a piece takes."""
    # A pool kept between calls would have no threads in a forked child.
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_thread, "in_pool", True))
    try:
        # The context carries the caller's np.errstate.
        jobs = [pool.submit(copy_context().run, work, piece) for piece in pieces]
        results = []
        for job in jobs:
            while not wait([job], timeout=_LISTEN_SECONDS).done:
                pass
            results.append(job.result())
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
    return results
