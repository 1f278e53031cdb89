"""Blocks on any other order: the nearest successors, in layers of equal distance.

Between points, distance is the sum of the differences in rank, each axis scaled to length one. In
a graph it is the number of edges. A block is closed once it has twice the rows of the one before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rootn.estimators.isotonic.quantiles.binomial import limit_positions
from rootn.estimators.isotonic.quantiles.blocks import CellRows, cell_sizes
from rootn.models.orders import Graph
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel

Search: TypeAlias = Callable[[NDArray[Any], IntArray, int, IntArray, IntArray], None]
"""(queries, cell sizes, most rows, members, layers): fills in a row of the last two for each."""

# The largest block holds at least as many rows as make this variance of a binomial count, and as
# many as this number of average cells. A small order can afford all its successors.
_LEAST_VARIANCE, _LEAST_CELLS, _ROWS_IN_ALL = 256, 16, 30_000_000
_MEMBERS_AT_A_TIME = 1 << 19
_STRETCH = 256
# Distances between cells of a grid that agree to this many decimals are equal.
_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class Successors:
    cells: CellRows
    search: Search
    variance: float
    """Of one row's being below the truth."""

    @property
    def piece(self) -> int:
        """Queries at a time."""
        return max(_MEMBERS_AT_A_TIME // self._most_rows, 1)

    def limits(self, queries: NDArray[Any], own: BoolArray, below: float, error: float) -> IntArray:
        """The rank of each query's upper limit."""
        shape = len(queries), min(self._most_rows, len(self._sizes)) + 1
        members, layers = np.full(shape, -1), np.full(shape, -1)
        self.search(queries, self._sizes, self._most_rows, members, layers)
        ends, sizes = np.zeros((2, len(queries), self._most_rows.bit_length() + 2), np.int64)
        _close_blocks(members, layers, self._sizes, ends, sizes)
        return _select(self.cells, members, ends, limit_positions(sizes, own, below, error))

    @cached_property
    def _sizes(self) -> IntArray:
        return cell_sizes(self.cells)

    @cached_property
    def _most_rows(self) -> int:
        total, cells = int(self._sizes.sum()), len(self._sizes)
        wanted = _LEAST_VARIANCE / self.variance, _LEAST_CELLS * total / cells, _ROWS_IN_ALL / cells
        return int(min(max(wanted), total))


def among_points(points: FloatArray, lengths: FloatArray) -> Search:
    """For cells at ``points``, on axes of these lengths. A query is any point."""
    sequence = np.argsort(heights := _heights(points, lengths), kind="stable")
    columns, heights = np.ascontiguousarray(points[sequence].T), heights[sequence]

    def search(queries: FloatArray, *rest: Any) -> None:
        # A successor's distance is its height less the query's, so one sequence serves them all.
        firsts = np.searchsorted(heights, _heights(queries, lengths))
        _scan(columns, heights, sequence, firsts, np.ascontiguousarray(queries), *rest)

    return search


def along_edges(graph: Graph) -> Search:
    """For cells that are the graph's nodes. A query is a node."""
    return partial(_walk, graph.starts, graph.heads)


def _heights(points: FloatArray, lengths: FloatArray) -> FloatArray:
    heights = np.zeros(len(points))
    for column, length in zip(points.T, lengths, strict=True):
        heights += column / length
    return heights.round(_DECIMALS)


@kernel
def _scan(
    columns: FloatArray,
    heights: FloatArray,
    cells: IntArray,
    firsts: IntArray,
    apexes: FloatArray,
    sizes: IntArray,
    most_rows: int,
    members: IntArray,
    layers: IntArray,
) -> None:
    inside = np.empty(_STRETCH, np.bool_)
    for query in range(len(apexes)):
        found, rows, layer, height = 0, 0, 0, -np.inf
        begin = firsts[query]
        while begin < len(cells) and rows < most_rows:
            length = min(_STRETCH, len(cells) - begin)
            for k in range(length):
                inside[k] = True
            for axis in range(len(columns)):
                stretch, least = columns[axis, begin : begin + length], apexes[query, axis]
                for k in range(length):
                    inside[k] &= stretch[k] >= least
            for k in range(length):
                if inside[k] and rows < most_rows:
                    layer += heights[begin + k] != height
                    height = heights[begin + k]
                    members[query, found], layers[query, found] = cells[begin + k], layer
                    rows += sizes[cells[begin + k]]
                    found += 1
            begin += length


@kernel
def _walk(
    starts: IntArray,
    heads: NDArray[np.uint32],
    nodes: IntArray,
    sizes: IntArray,
    most_rows: int,
    members: IntArray,
    layers: IntArray,
) -> None:
    """Breadth first, with ``members`` as the queue."""
    seen = np.zeros(len(sizes), np.bool_)
    room = members.shape[1] - 1
    for query in range(len(nodes)):
        members[query, 0], layers[query, 0] = nodes[query], 0
        done, found, rows = 0, 1, sizes[nodes[query]]
        while done < found:
            node = members[query, done]
            for edge in range(starts[node], starts[node + 1]):
                if rows >= most_rows or found == room:
                    break
                if not seen[heads[edge]]:
                    seen[heads[edge]] = True
                    members[query, found] = heads[edge]
                    layers[query, found] = layers[query, done] + 1
                    rows += sizes[heads[edge]]
                    found += 1
            done += 1
        for place in range(found):
            seen[members[query, place]] = False


@kernel
def _close_blocks(
    members: IntArray, layers: IntArray, cell_sizes: IntArray, ends: IntArray, sizes: IntArray
) -> None:
    for query in range(len(members)):
        place, block, rows, closed = 0, 0, 0, 0
        while members[query, place] >= 0:
            rows += cell_sizes[members[query, place]]
            place += 1
            ends[query, block], sizes[query, block] = place, rows
            if layers[query, place] != layers[query, place - 1] and rows >= max(2 * closed, 1):
                block, closed = block + 1, rows


@kernel
def _select(cells: CellRows, members: IntArray, ends: IntArray, positions: IntArray) -> IntArray:
    """Only rows below the best limit so far can improve on it: those are kept, in a heap."""
    starts, ranks, copies, levels = cells
    best = np.full(len(members), levels)
    heap = np.empty(len(ranks), np.int64)
    for query in range(len(members)):
        limit, place, length, held = levels, 0, 0, 0
        for block in range(ends.shape[1]):
            position = positions[query, block]
            while position and place < ends[query, block]:
                cell = members[query, place]
                place += 1
                for row in range(starts[cell], starts[cell + 1]):
                    if ranks[row] >= limit:
                        break
                    _push(heap, length, row, ranks)
                    length, held = length + 1, held + copies[row]
            while position and held >= position:
                limit, held, length = ranks[heap[0]], held - copies[heap[0]], length - 1
                _pop(heap, length, ranks)
        best[query] = limit
    return best


@inline_kernel
def _push(heap: IntArray, slot: int, row: int, ranks: IntArray) -> None:
    while slot and ranks[heap[(slot - 1) >> 1]] < ranks[row]:
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    heap[slot] = row


@inline_kernel
def _pop(heap: IntArray, length: int, ranks: IntArray) -> None:
    """Replace the highest row by the last, which is at ``length``."""
    row, slot, child = heap[length], 0, 1
    while child < length:
        child += child + 1 < length and ranks[heap[child + 1]] > ranks[heap[child]]
        if ranks[heap[child]] <= ranks[row]:
            break
        heap[slot], slot, child = heap[child], child, 2 * child + 1
    heap[slot] = row
