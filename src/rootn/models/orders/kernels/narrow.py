"""Long, narrow graphs: split each block at its mean, by a dynamic programme.

One continuous predictor with a few binary ones makes such a graph, and a flow along it is slow.
In a sweep, only a few vertices at a time still have an edge ahead of them. Each holds a slot, and
the programme keeps the best residual sum for every set of slots that are in the upper part.
"""

from typing import Any, NamedTuple

import numpy as np

from rootn.models.orders.kernels.launch import solve
from rootn.models.orders.kernels.machine import Ids, index
from rootn.models.orders.kernels.residuals import (
    Sums,
    attempts,
    centre,
    plus,
    set_upper_aside,
    zero_for,
)
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.jit import kernel

MOST_SLOTS = 9
_FORBIDDEN = -1e307


class Sweep(NamedTuple):
    """Arrays are by step."""

    vertex: IntArray
    slot: IntArray
    expires: IntArray
    """The next step that takes the same slot."""
    needs: IntArray
    """The set of slots that hold the vertex's predecessors."""
    slots: int


def plan_sweep(vertex: IntArray, tails: Ids, heads: Ids) -> Sweep | None:
    """A sweep in the topological order ``vertex``, or None if that is not narrow."""
    n = len(vertex)
    step = np.empty(n, np.int64)
    step[vertex] = np.arange(n)
    if len(tails) > MOST_SLOTS * n:
        return None
    tail, head = step[tails], step[heads]
    free_at = np.arange(1, n + 1)
    np.maximum.at(free_at, tail, head)
    slots = int(np.cumsum(1 - np.bincount(free_at, minlength=n)[:n]).max())
    if slots > MOST_SLOTS:
        return None
    slot, expires, needs = np.empty(n, np.int64), np.full(n, n), np.zeros(n, np.int64)
    _assign_slots(free_at, np.full(slots, -1), slot, expires)
    np.add.at(needs, head, 1 << slot[tail])
    return Sweep(vertex, slot, expires, needs, slots)


@kernel
def _assign_slots(free_at: IntArray, holder: IntArray, slot: IntArray, expires: IntArray) -> None:
    for step in range(len(slot)):
        free = 0
        while holder[free] >= 0 and free_at[holder[free]] > step:
            free += 1
        if holder[free] >= 0:
            expires[holder[free]] = step
        slot[step], holder[free] = free, step


class _Table(NamedTuple):
    residuals: Sums
    best: Sums
    """By set of slots."""
    was_upper: IntArray
    """For each step and set of the other slots, a bit: was its slot's last holder best upper?"""
    lowered: BoolArray
    """For each step: was that holder a predecessor, and so lower if this vertex is?"""
    held_until: IntArray


def project_narrow(y: FloatArray, w: FloatArray, sweep: Sweep) -> FloatArray:
    n, zero, sets = len(sweep.vertex), zero_for(w), 1 << sweep.slots
    # The vertices by block, and behind them room to set the upper part of one aside.
    blocks = np.empty(2 * n), np.empty(2 * n), np.empty(2 * n, np.int64), np.empty(n, np.bool_)
    stack = np.empty((n, 2), np.int64), np.empty((n, 2))
    table = _Table(
        np.empty(n, type(zero)),
        np.empty(sets, type(zero)),
        np.empty((n, -(-sets // 128)), np.int64),
        np.empty(n, np.bool_),
        np.empty(sweep.slots, np.int64),
    )
    return solve(_project, y.size * sets // 16, y, w, sweep, zero, *blocks, *stack, table)


@kernel
def _project(
    y: FloatArray,
    w: FloatArray,
    out: FloatArray,
    sweep: Sweep,
    zero: Any,
    values: FloatArray,
    weights: FloatArray,
    steps: IntArray,
    lower: BoolArray,
    ends: IntArray,
    bounds: FloatArray,
    table: _Table,
    stop: BoolArray,
) -> None:
    n = len(lower)
    for problem in range(len(y)):
        for step in range(n):
            values[step], steps[step] = y[problem, sweep.vertex[step]], step
            weights[step] = w[0 if len(w) == 1 else problem, sweep.vertex[step]]
        ends[0, 0], ends[0, 1], bounds[0, 0], bounds[0, 1] = 0, n, -np.inf, np.inf
        top = 0
        while top >= 0:
            begin, end = ends[top, 0], ends[top, 1]
            for attempt in range(attempts(zero)):
                mean, weighted = centre(values, weights, begin, end, table.residuals, zero, attempt)
                mean = min(max(mean, bounds[top, 0]), bounds[top, 1])
                below = 0
                if weighted > 1:
                    _cut(sweep, steps[begin:end], zero, table, lower, stop)
                    for i in range(end - begin):
                        below += lower[i] & (weights[begin + i] > 0)
                if 0 < below < weighted:
                    break
            if stop[0]:
                return
            if below == 0 or below == weighted:
                for i in range(begin, end):
                    out[problem, sweep.vertex[steps[i]]] = mean
                top -= 1
                continue
            middle = set_upper_aside(values, weights, steps, lower, begin, end)
            ends[top + 1, 0], ends[top + 1, 1] = middle, end
            bounds[top + 1, 0], bounds[top + 1, 1] = mean, bounds[top, 1]
            ends[top, 1], bounds[top, 1] = middle, mean
            top += 1


@kernel
def _cut(
    sweep: Sweep, steps: IntArray, zero: Any, table: _Table, lower: BoolArray, stop: BoolArray
) -> None:
    """Mark what is outside the block's upper set with the largest residual sum."""
    residuals, best, was_upper, lowered, held_until = table
    for state in range(len(best)):
        best[state] = zero + (_FORBIDDEN if state else 0.0)
    for slot in range(sweep.slots):
        held_until[slot] = -1
    for i in range(len(steps)):
        if stop[0]:
            return
        step, needs = steps[i], 0
        for slot in range(sweep.slots):  # A predecessor outside the block never took its slot.
            needs |= (held_until[slot] >= step) << slot
        needs &= sweep.needs[step]
        bit, residual = 1 << sweep.slot[step], residuals[i]
        held_until[sweep.slot[step]] = sweep.expires[step]
        lowered[i] = replaces = needs & bit > 0
        state = 0
        for word in range(was_upper.shape[1]):
            choices = 0
            for place in range(min(64, len(best) // 2)):
                without, within = best[index(state)], best[index(state | bit)]
                better = plus(within, -without).real > 0
                either = best[index(state | bit * better)]
                choices |= better << place
                best[index(state | bit)] = plus(either, residual)
                kept = without if replaces else either
                best[index(state)] = zero + _FORBIDDEN if state & needs else kept
                state = ((state | bit) + 1) & ~bit
            was_upper[i, word] = choices
    state = 0
    for other in range(len(best)):
        state = other if plus(best[other], -best[state]).real > 0 else state
    for i in range(len(steps) - 1, -1, -1):
        bit = 1 << sweep.slot[steps[i]]
        lower[i] = state & bit == 0
        place = (state & (bit - 1)) | ((state >> 1) & -bit)
        upper = (was_upper[i, place >> 6] >> (place & 63)) & (not (lower[i] and lowered[i]))
        state = (state & ~bit) | bit * upper
