"""Limits for many functions at once. Callers silence NumPy's warnings."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from rootn.inference.curves import Curves
from rootn.models.terms import pieces
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.progress import progress

if TYPE_CHECKING:
    from rootn.inference.methods.base import IntervalMethod


def in_pieces(limits: Callable[[Target], FloatArray], target: Target) -> FloatArray:
    """For ``limits`` that cost no search, a cache's worth of functions at a time."""
    if len(parts := list(pieces(target.size))) == 1:
        return limits(target)
    return np.vstack([limits(target.take(range(target.size)[part])) for part in parts])


def searched(method: "IntervalMethod", target: Target, level: float) -> FloatArray:
    """For a method that searches for each limit: along curves where it can, and else one by one."""
    if target.size == 1:
        return method.sets(target, level).limits
    distinct, which = _distinct(target, method.solution.u)
    target, limits = target.take(distinct), np.full((len(distinct), 2), np.nan)
    if method.varies_smoothly:
        limits = Curves(method, target, level).limits()
    rest = np.flatnonzero(np.isnan(limits[:, 0]))
    if target.linear and len(rest):
        limits[rest] = method.sets(target.take(rest), level).limits
    elif len(rest):
        with progress(len(rest), "Finding limits") as advance:
            for j in rest.tolist():
                limits[j] = method.sets(target.take([j]), level).limits[0]
                advance(1)
    return limits[which]


def _distinct(target: Target, u: FloatArray) -> tuple[IntArray, IntArray]:
    """The first of each kind of function, in their own order, and which of those each one is."""
    marks = np.ascontiguousarray(np.column_stack([target.jacobian(u), target(u)]))
    as_bytes = marks.view(np.dtype((np.void, marks.strides[0]))).ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[which]
