"""Ctrl-C for a kernel whose work cannot be cut into pieces, such as one maximum flow."""

from collections.abc import Callable

import numpy as np

from rootn.runtime.threads import map_off_thread

_BRIEF = 100_000


def run(kernel: Callable[..., None], work: int, *arguments: object) -> None:
    """Call ``kernel(*arguments, stop)``, which must return soon after ``stop[0]`` is set.

    ``work`` is the number of values and edges involved. Past a brief job the kernel gets a thread
    of its own, so that this one is free to hear the signal.
    """
    stop = np.zeros(1, np.bool_)
    if work < _BRIEF:
        kernel(*arguments, stop)
        return
    try:
        map_off_thread(lambda given: kernel(*given, stop), [arguments], 1)
    finally:
        stop[0] = True
