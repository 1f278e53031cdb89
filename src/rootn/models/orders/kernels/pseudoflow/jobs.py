"""A problem's blocks, shared among threads. A block's result depends on no other block."""

from typing import Any

import numpy as np

from rootn.models.orders import interrupt
from rootn.models.orders.kernels.machine import Ids
from rootn.models.orders.kernels.pseudoflow.trees import Forest, solve_block
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray, read_only
from rootn.runtime.interpreter import for_job

# Blocks are cut once at a time, until there are enough to keep the cores evenly busy, or they are
# too small to repay a trip to a thread.
_PIECES, _LEAST_PIECE = 12, 20_000


def project_by_pseudoflow(
    y: FloatArray, w: FloatArray, starts: IntArray, heads: Ids
) -> tuple[FloatArray, BoolArray]:
    """The fits, and which problems it gave up. Vertex v's edges begin at ``starts[v]``."""
    n, out, failed = y.shape[1], np.zeros(y.shape), np.zeros(len(y), np.bool_)
    # Numba compiles anew for each layout, and for read-only arrays: give it only one kind.
    y, w = (read_only(np.ascontiguousarray(values)) for values in (y, w))
    forest = Forest.empty(n, len(heads))
    everything, piece = np.array([0, n, -np.inf, np.inf]), max(n // _PIECES, _LEAST_PIECE)

    def job(rows: slice, block: FloatArray, *, whole: bool) -> tuple[Any, ...]:
        size = _size(block)
        stack, room = np.empty((size + 1 if whole else 2, 4)), np.empty((3, size + 3), np.uint32)
        stack[0], stack[1] = block, 0
        data = y[rows], w if len(w) == 1 else w[rows], out[rows]
        return *data, starts, heads, block is everything, whole, forest, room, failed[rows], stack

    if n <= piece:
        work = len(y) * (n + len(heads))
        interrupt.run(for_job(solve_block, work), work, *job(slice(None), everything, whole=True))
        return out, failed
    for problem in range(len(y)):
        rows, large, small = slice(problem, problem + 1), [everything], []
        while large and not failed[problem]:
            jobs = [job(rows, block, whole=False) for block in large]
            interrupt.run_each(solve_block, jobs)
            parts = [part for *_, stack in jobs if _size(stack[1]) for part in stack]
            large = [part for part in parts if _size(part) > piece]
            small += [part for part in parts if _size(part) <= piece]
        small.sort(key=_size, reverse=True)
        interrupt.run_each(solve_block, [job(rows, block, whole=True) for block in small])
    return out, failed


def _size(block: FloatArray) -> int:
    return int(block[1] - block[0])
