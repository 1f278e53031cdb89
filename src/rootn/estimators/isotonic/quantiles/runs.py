"""Blocks on a chain: the runs of 1, 2, 4, … cells that begin at each cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootn.estimators.isotonic.quantiles.binomial import limit_positions
from rootn.estimators.isotonic.quantiles.blocks import CellRows, cell_sizes
from rootn.runtime.arrays import BoolArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel

# A run to the chain's end is shortened to this many leading bits, by under 1%. Few lengths then
# need a binomial quantile.
_LENGTH_BITS = 8
_MOST_PIECES, _LEAST_PIECE = 16, 1 << 14


@dataclass(frozen=True, eq=False)
class ChainRuns:
    cells: CellRows
    """In order along the chain."""

    @property
    def piece(self) -> int:
        """Queries at a time. Each piece counts the longest runs afresh, so there are few."""
        return max(len(self._before) // _MOST_PIECES, _LEAST_PIECE)

    def limits(self, firsts: IntArray, own: BoolArray, below: float, error: float) -> IntArray:
        """The rank of the upper limit for runs from each of ``firsts``, which are in order."""
        left = len(self._before) - 1 - firsts
        spare_bits = np.maximum(np.frexp(left)[1] - _LENGTH_BITS, 0)
        lengths = 1 << np.arange(int(left[0]).bit_length() + 1)
        ends = firsts[:, None] + np.minimum(lengths, (left >> spare_bits << spare_bits)[:, None])
        sizes = self._before[ends] - self._before[firsts, None]
        return _slide(self.cells, firsts, ends, limit_positions(sizes, own, below, error))

    @cached_property
    def _before(self) -> IntArray:
        return np.concatenate([[0], np.cumsum(cell_sizes(self.cells))])


@kernel
def _slide(cells: CellRows, firsts: IntArray, ends: IntArray, positions: IntArray) -> IntArray:
    """For each length in turn, move one run along the chain, and count its rows by rank."""
    starts, ranks, copies, levels = cells
    best = np.full(len(firsts), levels)
    tree = np.zeros(levels + 1, np.int64)  # Fenwick's.
    top = 1
    while 2 * top <= levels:
        top *= 2
    low = high = 0
    for block in range(ends.shape[1]):
        for query in range(len(firsts)):
            if not positions[query, block]:
                continue
            begin, end = starts[firsts[query]], starts[ends[query, block]]
            _count(tree, ranks, copies, low, min(high, begin), -1)
            _count(tree, ranks, copies, max(low, end), high, -1)
            _count(tree, ranks, copies, begin, min(end, low), 1)
            _count(tree, ranks, copies, max(begin, high), end, 1)
            low, high = begin, end
            rank, wanted, step = 0, positions[query, block], top
            while step:
                under = tree[rank + step] if rank + step <= levels else wanted
                passes = under < wanted
                rank, wanted = rank + step * passes, wanted - under * passes
                step >>= 1
            best[query] = min(best[query], rank)
    return best


@inline_kernel
def _count(
    tree: IntArray, ranks: IntArray, copies: IntArray, begin: int, end: int, sign: int
) -> None:
    for row in range(begin, end):
        slot = ranks[row] + 1
        while slot < len(tree):
            tree[slot] += sign * copies[row]
            slot += slot & -slot
