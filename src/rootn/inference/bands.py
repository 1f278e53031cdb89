"""Limits for many functions at once. Callers silence NumPy's warnings."""

from copy import copy

import numpy as np

from rootn.inference.curves import Curves
from rootn.inference.methods.base import IntervalMethod, OneByOne, Sets
from rootn.inference.methods.bootstrap import Bootstrap
from rootn.inference.methods.exact import NormalExact
from rootn.inference.methods.outer import Outer
from rootn.inference.methods.wald import Wald
from rootn.inference.results import TestResult
from rootn.models.terms import pieces
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.progress import progress

# A curved function is tried at these shares of its margin, to see that it does not turn.
_ALONG = np.linspace(-1, 1, 7)


def limits_of_many(method: IntervalMethod, target: Target, level: float) -> FloatArray:
    """The (k, 2) limits of the method's sets, on the target's own scale."""
    if isinstance(method, Outer):
        outer = copy(method)
        outer.first, outer.second = _ForMany(method.first), _ForMany(method.second)
        return outer.sets(target, level).limits
    if isinstance(method, Wald | Bootstrap) or (isinstance(method, NormalExact) and target.linear):
        limits = np.empty((target.size, 2))
        for piece in pieces(target.size):
            rows = range(target.size)[piece]
            part = target if len(rows) == target.size else target.take(rows)
            if isinstance(method, Wald) and not target.linear:
                limits[piece] = _along_lines(method, part, level)
            else:
                limits[piece] = method.sets(part, level).limits
        return limits
    if target.size == 1:
        return method.sets(target, level).limits
    distinct, which = _distinct(target, method.solution.u)
    return _searched(method, target.take(distinct), level)[which]


class _ForMany(IntervalMethod):
    """Another method, whose sets come from `limits_of_many`."""

    def __init__(self, inner: IntervalMethod) -> None:
        super().__init__(inner.solution)
        self._inner = inner

    def sets(self, target: Target, level: float) -> Sets:
        return Sets(limits_of_many(self._inner, target, level))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        return self._inner.test(target, values)


def _along_lines(method: Wald, target: Target, level: float) -> FloatArray:
    """Each curved function at the two ends of its own line, unless it turns between them."""
    u = method.solution.u
    slopes = target.jacobian(u)
    margins = method.multiples(target, level) * method.errors(target)
    moves = method.direction(slopes.T).T
    moves = moves * (margins / np.vecdot(moves, slopes))[:, None]
    values = np.array([target.each_at(u, share * moves) for share in _ALONG])
    limits = values[[0, -1]].T
    turning = ~(np.diff(values, axis=0) > 0).all(axis=0) & ~np.isnan(margins)
    for j in np.flatnonzero(turning).tolist():
        limits[j] = method.sets(target.take([j]), level).limits[0]
    return limits


def _distinct(target: Target, u: FloatArray) -> tuple[IntArray, IntArray]:
    """The first of each kind of function, in their own order, and which of those each one is."""
    marks = np.ascontiguousarray(np.column_stack([target.jacobian(u), target(u)]))
    as_bytes = marks.view(np.dtype((np.void, marks.strides[0]))).ravel()
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[which]


def _searched(method: IntervalMethod, target: Target, level: float) -> FloatArray:
    """For a method that searches for each limit: along curves where it can, and else one by one."""
    limits = np.full((target.size, 2), np.nan)
    if isinstance(method, OneByOne | NormalExact):  # Another may join several sets into one.
        limits = Curves(method, target, level).limits()
    if not len(rest := np.flatnonzero(np.isnan(limits[:, 0]))):
        return limits
    if target.linear:
        limits[rest] = method.sets(target.take(rest), level).limits
        return limits
    with progress(len(rest), "Finding limits") as advance:
        for j in rest.tolist():
            limits[j] = method.sets(target.take([j]), level).limits[0]
            advance(1)
    return limits
