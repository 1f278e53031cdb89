"""Limits along a curve of predictions, from the method's own at a few of its points.

Measured in standard errors, a limit's distance from its estimate depends smoothly on the direction
of the function's gradient. So where the directions lie along a curve, that distance is found at a
few points and joined by a polynomial. Each further point tests the polynomial through those before
it, until two in a row agree. Callers silence NumPy's warnings.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtri

from rootn.inference.covariance import Covariance, normalised
from rootn.optimize.constrained import spread_at
from rootn.optimize.edges import close_rivals
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray

if TYPE_CHECKING:
    from rootn.inference.methods.base import IntervalMethod

# How far a polynomial may miss a limit, as a share of the interval's width. The one that is used
# also passes through the points that tested it, and is some five times closer.
_TOLERANCE = 0.005
# No more points than this are worth a polynomial, and none has more nodes.
_FEW = 12
_LEAST_NODES = 5
# How far the same polynomial may miss any point's direction, which is of length 1. A point off
# the curve, or a curve that winds between the nodes, fails this before any limit is found.
_OFF_CURVE = 0.03
# The error, in normal scores, that may be left at a node: a fifth of the tolerance. It is about
# the last step times the limit's relative departure from Wald's, taken as at least this.
_LEFT, _LEAST_DEPARTURE = 0.004, 0.04
_SECANTS = 4


class Curves:
    def __init__(self, method: "IntervalMethod", target: Target, level: float) -> None:
        self._method, self._target, self._level = method, target, level
        self._z = float(ndtri((1 + level) / 2))
        self._found: dict[int, FloatArray] = {}

    def limits(self) -> FloatArray:
        """(k, 2); NaN for the functions that lie on no curve."""
        solution, target = self._method.solution, self._target
        limits = np.full((target.size, 2), np.nan)
        is_regular = solution.condition.separation is None and not close_rivals(solution.minima)
        if target.size <= _FEW or not is_regular or (spread := spread_at(solution.best)) is None:
            return limits
        slopes = target.jacobian(solution.u)
        self._centres, self._errors = target(solution.u), Covariance(spread).of(slopes)
        sizes, axes = np.linalg.eigh(spread)
        self._directions = slopes / self._errors[:, None] @ (axes * np.sqrt(sizes.clip(min=0)))
        usable = np.isfinite(self._directions).all(axis=1)
        usable &= ~solution.moved_by_edge(target, self._errors)
        pending = [self._in_order(np.flatnonzero(usable), slopes)]
        while pending:
            if len(rows := pending.pop()) <= _FEW:
                continue
            gaps = self._gaps(rows)
            if (distances := self._along(rows, gaps)) is not None:
                limits[rows] = self._centres[rows, None] + self._errors[rows, None] * distances
                continue
            # At a jump from one curve to another, or else near the middle.
            places = np.arange(1, len(rows))
            pending += np.split(rows, [1 + np.argmax(gaps * np.minimum(places, places[::-1]))])
        return limits

    def _in_order(self, rows: IntArray, slopes: FloatArray) -> IntArray:
        """As given, or sorted by one of the slopes: whichever makes the shortest path."""
        keys = [*slopes[rows].T, *normalised(slopes[rows])[1].T] if len(rows) else []
        orders = [rows, *(rows[np.argsort(key, kind="stable")] for key in keys)]
        return min(orders, key=lambda order: self._gaps(order).sum())

    def _gaps(self, rows: IntArray) -> FloatArray:
        return np.asarray(np.linalg.norm(np.diff(self._directions[rows], axis=0), axis=1))

    def _along(self, rows: IntArray, gaps: FloatArray) -> FloatArray | None:
        """Each row's two signed distances, in errors; None unless one polynomial gives them."""
        places = np.append(0, gaps.cumsum())
        if not places[-1] > 0:
            return None
        places = 2 * places / places[-1] - 1
        nodes, powers = list(_leja(places)), chebvander(places, _FEW - 1)

        def joined(values: FloatArray, count: int) -> FloatArray:
            coefficients = np.linalg.solve(powers[nodes[:count], :count], values)
            return np.asarray(powers[:, :count] @ coefficients)

        def follows(count: int) -> bool:
            misses = joined(self._directions[rows[nodes[:count]]], count) - self._directions[rows]
            return bool(np.linalg.norm(misses, axis=1).max() <= _OFF_CURVE)

        counts = range(_LEAST_NODES, len(nodes) + 1)
        if not any(map(follows, counts)):
            return None
        distances, found, agreed = np.tile([-self._z, self._z], (len(rows), 1)), [], 0
        for count, node in enumerate(nodes, 1):
            found.append(own := self._distances(int(rows[node]), distances[node]))
            if not np.isfinite(own).all():
                return None
            is_near = np.abs(own - distances[node]).max() <= _TOLERANCE * (own[1] - own[0])
            agreed, distances = (agreed + 1) * is_near, joined(np.array(found), count)
            if agreed >= 2 and count in counts and follows(count):
                return distances
        return None

    def _distances(self, row: int, guesses: FloatArray) -> FloatArray:
        """The method's own, by testing guesses, which costs less than a search from nothing."""
        if row not in self._found:
            target = self._target.take([row])
            found = np.array([self._tested(target, row, guess) for guess in guesses.tolist()])
            if np.isnan(found).any():
                limits = self._method.sets(target, self._level).limits[0]
                found = (limits - self._centres[row]) / self._errors[row]
            self._found[row] = found
        return self._found[row]

    def _tested(self, target: Target, row: int, distance: float) -> float:
        """By secants on the p-value's normal score; NaN if they do not settle at once."""
        before = its_score = 0.0
        for _ in range(_SECANTS):
            value = self._centres[row] + self._errors[row] * distance
            score = -float(ndtri(self._method.pvalues(target, np.array([value]))[0] / 2))
            if not 0 < (rise := (score - its_score) / (distance - before) * distance) < math.inf:
                break
            ahead = distance * (1 + (self._z - score) / rise)
            departure = max(abs(abs(ahead) / self._z - 1), abs(score / rise - 1), _LEAST_DEPARTURE)
            if abs(score - self._z) * departure < _LEFT:
                return ahead
            if not 0.3 < ahead / distance < 3:
                break
            before, its_score, distance = distance, score, ahead
        return math.nan


def _leja(places: FloatArray) -> Iterator[int]:
    """Leja's nodes: each is the place farthest from those before it, so polynomials stay tame."""
    node, spans = int(np.abs(places).argmin()), np.ones(len(places))
    for _ in range(_FEW):
        yield node
        spans = spans * np.abs(places - places[node])
        if spans[node := int(spans.argmax())] < 1e-12:
            return
