"""What the three kinds of geometry have in common."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeAlias

from rootn.runtime.arrays import FloatArray, IntArray


class Rung(NamedTuple):
    """One block each for ``part`` of the queried nodes."""

    part: slice
    sums: FloatArray
    """(statistics, nodes); all zeros for a node that has no such block."""
    aside: bool = False
    """A node's blocks come smallest first, apart from these, which follow them all."""


Rungs: TypeAlias = Iterator[Rung]
Climb: TypeAlias = Callable[[bool], Rungs]
"""Gives the blocks above some nodes if told to go upward, and else those below."""

# Arrays of this many values stay in the processor's cache.
_PIECE = 1 << 17


class Ladder(Protocol):
    def climb(self, stats: FloatArray, nodes: IntArray, upward: bool) -> Rungs:
        """Sum ``stats`` (statistics, all nodes) over blocks of successors, or of predecessors."""

    def tour(self) -> IntArray:
        """The nodes in a sequence along which neighbours are mostly close in the order."""


def pieces(count: int, statistics: int) -> Iterator[slice]:
    """Split ``count`` nodes into pieces of work of a convenient size."""
    step = max(_PIECE // statistics, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
