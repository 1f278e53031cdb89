"""Many distribution functions on shared thresholds, kept as their jumps.

A table of n cells by n thresholds would be quadratic. But from one threshold to the next only a
few runs of neighbouring cells change, and each run takes one value.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.jit import kernel

_VALUES_AT_A_TIME = 1 << 17


class Jumps(NamedTuple):
    """At ``thresholds[k]``, the cells from ``begins[k]`` to ``ends[k]`` rise to ``shares[k]``.

    Thresholds are ranks, and in order. Every function starts from zero.
    """

    thresholds: IntArray
    begins: IntArray
    ends: IntArray
    shares: FloatArray
    cells: int

    def among(self, cells: IntArray) -> tuple["Jumps", IntArray]:
        """The jumps of only these cells, numbered anew in order, and their new numbers."""
        wanted = np.zeros(self.cells + 1, np.int64)
        wanted[cells + 1] = 1
        before = np.cumsum(wanted)
        begins, ends = before[self.begins], before[self.ends]
        kept = np.flatnonzero(begins < ends)
        jumps = self.thresholds[kept], begins[kept], ends[kept], self.shares[kept]
        return Jumps(*jumps, int(before[-1])), before[cells]

    def at(self, cells: IntArray, thresholds: IntArray) -> FloatArray:
        """Each cell's function at its own threshold, which may be -1."""
        return _look_up(self, cells, thresholds, np.argsort(thresholds))

    def tables(self, thresholds: IntArray, width: int) -> Iterator[tuple[IntArray, FloatArray]]:
        """Batches of the increasing ``thresholds``, each with its (thresholds, cells) table."""
        current, done = np.zeros(self.cells), 0
        for batch in batches(thresholds, width):
            table = np.empty((len(batch), self.cells))
            done = _tabulate(self, done, current, batch, table)
            yield batch, table


def batches(thresholds: IntArray, width: int) -> Iterator[IntArray]:
    """Pieces of ``thresholds`` whose tables, of this width, fit the processor's cache."""
    step = max(_VALUES_AT_A_TIME // width, 1)
    return (thresholds[begin : begin + step] for begin in range(0, len(thresholds), step))


def jumps_in(tables: Iterable[tuple[IntArray, FloatArray]], cells: int) -> Jumps:
    """The reverse of `Jumps.tables`. A fall, which only rounding can cause, is ignored."""
    found, last = [], np.zeros((1, cells))
    for thresholds, table in tables:
        table = np.maximum.accumulate(np.concatenate([last, table]))
        rises, table, last = table[1:] > table[:-1], table[1:], table[-1:]
        joined = np.zeros((len(table), cells + 1), np.bool_)
        joined[:, 1:-1] = rises[:, 1:] & rises[:, :-1] & (table[:, 1:] == table[:, :-1])
        rows, begins = np.nonzero(rises & ~joined[:, :-1])
        ends = np.flatnonzero(rises & ~joined[:, 1:]) % cells + 1
        found.append((thresholds[rows], begins, ends, table[rows, begins]))
    thresholds, begins, ends, shares = map(np.concatenate, zip(*found, strict=True))
    return Jumps(thresholds, begins, ends, shares, cells)


@kernel
def _look_up(jumps: Jumps, cells: IntArray, thresholds: IntArray, sequence: IntArray) -> FloatArray:
    """Jumps are noted, in turn, on a tree of ranges; a cell's value is the highest above it."""
    tree, found, done = np.zeros(2 * jumps.cells), np.empty(len(cells)), 0
    for query in sequence:
        while done < len(jumps.shares) and jumps.thresholds[done] <= thresholds[query]:
            low, high = jumps.begins[done] + jumps.cells, jumps.ends[done] + jumps.cells
            while low < high:
                if low & 1:
                    tree[low] = max(tree[low], jumps.shares[done])
                if high & 1:
                    tree[high - 1] = max(tree[high - 1], jumps.shares[done])
                low, high = (low + 1) >> 1, high >> 1
            done += 1
        share, slot = 0.0, cells[query] + jumps.cells
        while slot:
            share, slot = max(share, tree[slot]), slot >> 1
        found[query] = share
    return found


@kernel
def _tabulate(
    jumps: Jumps, done: int, current: FloatArray, thresholds: IntArray, table: FloatArray
) -> int:
    for row in range(len(thresholds)):
        while done < len(jumps.shares) and jumps.thresholds[done] <= thresholds[row]:
            for cell in range(jumps.begins[done], jumps.ends[done]):
                current[cell] = jumps.shares[done]
            done += 1
        for cell in range(jumps.cells):
            table[row, cell] = current[cell]
    return done


@kernel
def integrate(
    jumps: Jumps, levels: FloatArray, starts: IntArray, y: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean less ``y``, and the CRPS at ``y``, of each row's even mixture of two cells.

    Cell c is on side s of the rows from ``starts[s, c]`` to ``starts[s, c + 1]``. The CRPS is twice
    the integral of the quantiles' pinball loss, so each jump adds a term that is never negative.
    """
    sides, excess, scores = np.zeros((2, len(y))), np.zeros(len(y)), np.zeros(len(y))
    for jump in range(len(jumps.shares)):
        share, level = jumps.shares[jump], levels[jumps.thresholds[jump]]
        for side in range(2):
            rows = slice(starts[side, jumps.begins[jump]], starts[side, jumps.ends[jump]])
            own, other, observed = sides[side, rows], sides[1 - side, rows], y[rows]
            their_excess, their_scores = excess[rows], scores[rows]
            for row in range(len(own)):
                moment = (share - own[row]) * (level - observed[row])
                halfway = (share + own[row]) / 4 + other[row] / 2
                their_excess[row] += moment / 2
                their_scores[row] += moment * ((level > observed[row]) - halfway)
                own[row] = share
    return excess, scores
