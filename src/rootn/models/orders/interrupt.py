"""Ctrl-C for a kernel whose work cannot be cut into pieces, such as one maximum flow."""

from collections.abc import Callable, Sequence

import numpy as np

from rootn.runtime.threads import map_off_thread, thread_count

_BRIEF = 100_000


def run(kernel: Callable[..., None], work: int, *arguments: object) -> None:
    """Call ``kernel(*arguments, stop)``, which must return soon after ``stop[0]`` is set.

    ``work`` is the number of values and edges involved. Past a brief job the kernel gets a thread
    of its own, so that this one is free to hear the signal.
    """
    if work < _BRIEF:
        kernel(*arguments, np.zeros(1, np.bool_))
    else:
        run_each(kernel, [arguments])


def run_each(kernel: Callable[..., None], jobs: Sequence[Sequence[object]]) -> None:
    """`run` for the arguments of several long jobs, on as many cores as there are."""
    stop, threads = np.zeros(1, np.bool_), thread_count() if len(jobs) > 1 else 1
    try:
        map_off_thread(lambda arguments: kernel(*arguments, stop), jobs, threads)
    finally:
        stop[0] = True
