"""The projection at every threshold, on a chain.

Raising the threshold past one row changes only the block that holds its cell, and those that then
pool with it from before (Henzi, Mösching and Dümbgen, "Accelerating the pool-adjacent-violators
algorithm for isotonic distributional regression"). Here each aligned stretch of 8, 64, 512, … cells
also keeps its own pooled blocks. A long block is then pooled anew from a few of those, and not from
all its cells, so the time is nearly linear even without a trend.
"""

import numpy as np

from rootn.estimators.isotonic.quantiles.jumps import Jumps
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel
from rootn.runtime.progress import progress

_FAN_BITS = 3
_ROWS_AT_A_TIME = 1 << 15
# A block is a row of floats. A stretch's blocks follow each other from the row of its first cell.
_BELOW, _WEIGHT, _END = 0, 1, 2


def sweep_chain(thresholds: IntArray, cells: IntArray, weights: FloatArray) -> Jumps:
    """The rows are in order of threshold, and every cell has some weight."""
    totals = np.bincount(cells, weights)
    size = len(totals)
    depth = max(size.bit_length() // _FAN_BITS - 1, 0)
    stretches = np.zeros((depth + 1, size, 3))
    for level in range(depth + 1):
        firsts = np.arange(0, size, 1 << _FAN_BITS * level)
        stretches[level, firsts, _WEIGHT] = np.add.reduceat(totals, firsts)
        stretches[level, firsts, _END] = np.append(firsts[1:], size)
    # The fit has its blocks at both ends of one array, with a gap at the last change.
    blocks, gap = np.zeros((size + 1, 3)), np.array([1, size + 1])
    blocks[0] = 0, totals.sum(), size
    found, done = [], 0
    with progress(len(cells), "Thresholds") as advance:
        while done < len(cells):
            part = slice(done, done + _ROWS_AT_A_TIME)
            rows = thresholds[part], cells[part], weights[part]
            room = 4 * _ROWS_AT_A_TIME + size
            places, shares = np.empty((3, room), np.int64), np.empty(room)
            raised, count = _raise(*rows, stretches, blocks, gap, places, shares)
            found.append((*places[:, :count].copy(), shares[:count].copy()))
            done += raised
            advance(raised)
    thresholds, begins, ends, shares = map(np.concatenate, zip(*found, strict=True))
    return Jumps(thresholds, begins, ends, shares, size)


@kernel
def _raise(
    thresholds: IntArray,
    cells: IntArray,
    weights: FloatArray,
    stretches: FloatArray,
    blocks: FloatArray,
    gap: IntArray,
    places: IntArray,
    shares: FloatArray,
) -> tuple[int, int]:
    """Count rows as below, while there is room for their jumps. Returns how many of each."""
    depth, size = len(stretches) - 1, stretches.shape[1]
    top, rest, count, row = gap[0], gap[1], 0, 0
    while row < len(cells) and count + size <= len(shares):
        cell = cells[row]
        stretches[0, cell, _BELOW] += weights[row]
        for level in range(1, depth + 1):
            first = cell >> _FAN_BITS * level << _FAN_BITS * level
            end = min(first + (1 << _FAN_BITS * level), size)
            _pool(stretches, level - 1, first, end, stretches[level], first, first)
        while blocks[top - 1, _END] <= cell:
            _move(blocks, rest, top)
            top, rest = top + 1, rest + 1
        while top > 1 and blocks[top - 2, _END] > cell:
            top, rest = top - 1, rest - 1
            _move(blocks, top, rest)
        begin, end = int(blocks[top - 2, _END]) if top > 1 else 0, int(blocks[top - 1, _END])
        top = _pool(stretches, depth, begin, end, blocks, 0, top - 1)
        block = top - 1
        while block >= 0 and blocks[block, _END] > begin:
            places[0, count], places[2, count] = thresholds[row], blocks[block, _END]
            places[1, count] = blocks[block - 1, _END] if block else 0
            shares[count] = blocks[block, _BELOW] / blocks[block, _WEIGHT]
            count, block = count + (shares[count] > 0), block - 1
        row += 1
    gap[0], gap[1] = top, rest
    return row, count


@kernel
def _pool(
    stretches: FloatArray, depth: int, cell: int, end: int, stack: FloatArray, bottom: int, top: int
) -> int:
    """Pool the cells from ``cell`` to ``end`` onto a stack of falling shares; return its top."""
    size = stretches.shape[1]
    while cell < end:
        level, stop = depth, end + 1
        while True:  # The longest stretch that begins here and fits.
            span = 1 << _FAN_BITS * level
            stop = min(cell + span, size)
            if stop <= end and not cell & (span - 1):
                break
            level -= 1
        block = cell
        while cell < stop:
            below, weight = stretches[level, block, _BELOW], stretches[level, block, _WEIGHT]
            cell, block = int(stretches[level, block, _END]), block + 1
            while (
                top > bottom and stack[top - 1, _BELOW] * weight <= below * stack[top - 1, _WEIGHT]
            ):
                top -= 1
                below, weight = below + stack[top, _BELOW], weight + stack[top, _WEIGHT]
            stack[top, _BELOW], stack[top, _WEIGHT], stack[top, _END] = below, weight, cell
            top += 1
    return top


@inline_kernel
def _move(blocks: FloatArray, source: int, target: int) -> None:
    for column in range(3):
        blocks[target, column] = blocks[source, column]
