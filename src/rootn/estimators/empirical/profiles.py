"""Profiles of the empirical likelihood that need no walk, or more than one."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from itertools import pairwise

import numpy as np

from rootn.estimators.empirical import dual, kernels
from rootn.estimators.empirical.ratio import Ratio
from rootn.inference.covariance import Covariance
from rootn.models.chart import Chart
from rootn.models.equations.quasi import is_linear
from rootn.models.equations.ranks import Ranks
from rootn.optimize.constrained import ConstrainedMinimum, Constraint, spread_at
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.descent import descend
from rootn.optimize.profile import Interval, Profile, union
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray

# The statistic's root is at the cut-off's if this near. Newton's step from there is exact enough.
_AT_CUTOFF = 5e-5
_MOST_FAILURES = 8
# A set that reaches this far down its link's scale, 1/400 of the way from the parameter's bound
# to its estimate, is given that bound. Nearer to it the hull is a sliver, and slow to follow.
_NEAR_BOUND = 6.0
# An end where the profile jumps is placed this closely, in standard errors. That of rough equations
# jumps from dip to dip all along.
_AT_JUMP, _AMONG_DIPS = 1e-7, 1e-3


def profile_of(ratio: Ratio, minima: Sequence[Minimum], target: Target) -> "RatioProfile":
    equations = ratio.equations
    if equations.ranks is not None:
        return QuantileProfile(ratio, minima, target, equations.ranks)
    is_simple = target.linear and target.size == 1 and equations.sampling.weights is None
    if equations.averaged is not None and is_simple:
        return MeanProfile(ratio, minima, target, equations.averaged)
    if equations.instruments and equations.row_model and is_linear(equations.row_model):
        return LinearProfile(ratio, minima, target)
    return RatioProfile(ratio, minima, target)


class _Floored(Parameters):
    """A parameter that is followed down to ``least`` only, if it has a lower bound."""

    def __init__(self, chart: Chart, indices: Sequence[int], least: float) -> None:
        super().__init__(chart, indices)
        self._least = least if chart.parameters[indices[0]].lower > -math.inf else -math.inf

    def reach(self) -> tuple[float, float]:
        least, most = super().reach()
        return max(least, self._least), most


class _Continued(Constraint):
    """A start outside the hull does not show that the whole slice is: it is neared by stages.

    They end early where the statistic passes the ``ceiling``, which spares the slow descents at
    the edge of the hull.
    """

    ceiling = math.inf

    def minimum(self, held: FloatArray, path: Sequence[Minimum]) -> ConstrainedMinimum | None:
        return self.by_stages(held, path, 1.0)

    def by_stages(
        self, held: FloatArray, path: Sequence[Minimum], stride: float
    ) -> ConstrainedMinimum | None:
        """``stride`` is the share of the way that is tried first. None if it is not reached."""
        path, way, reached, failures = list(path[-2:]), held - self.target(path[-1].u), 0.0, 0
        while failures < (_MOST_FAILURES if self.ceiling < math.inf and len(path[0].u) > 1 else 1):
            share = min(reached + stride, 1.0)
            found = super().minimum(held + (share - 1) * way, path)
            if found is None:
                stride, failures = (share - reached) / 3, failures + 1
            elif share == 1 or self.statistic(found) > self.ceiling:
                return found if share == 1 else None
            else:
                path, reached, stride = [path[-1], found], share, 2 * stride
        return None


class RatioProfile(Profile):
    _criterion: Ratio
    _constraint: _Continued

    def __init__(self, ratio: Ratio, minima: Sequence[Minimum], target: Target) -> None:
        if len(ratio.low) > 1:
            ratio = copy(ratio)
            ratio.precision = max(
                ratio.precision, _AMONG_DIPS if ratio.smoothness.rough else _AT_JUMP
            )
        super().__init__(ratio, minima, target)
        self._constraint = _Continued(ratio, target, self._best)

    def ends(self, cutoff: float) -> list[Interval]:
        target, ratio = self._target, self._criterion
        if isinstance(target, Parameters) and ratio.chart.bounded[target.indices[0]]:
            least = min(map(self._place, self._minima)) - _NEAR_BOUND
            self._constraint.target = _Floored(ratio.chart, target.indices, least)
        self._constraint.ceiling = cutoff if target.linear else math.inf
        (low, high), *others = super().ends(cutoff)
        is_floored = low == self._constraint.target.reach()[0]
        self._constraint = _Continued(ratio, target, self._best)
        return [(target.reach()[0] if is_floored else low, high), *others]

    def statistic_below(self, held: FloatArray, ceiling: float) -> float:
        """`statistic`; it may be given as infinite once it has passed ``ceiling``."""
        ratio, best = self._criterion, self._minima[0]
        is_simple = len(self._minima) == 1 and len(best.u) > 1 and self._target.linear
        passes_once = not ratio.smoothness.rough and ratio.equations.instruments is None
        if not (is_simple and passes_once and (spread := spread_at(best)) is not None):
            return self.statistic(held)
        # The first stride is as many standard errors as leave most probabilities near 1/n.
        error = Covariance(spread).of(self._target.jacobian(best.u))
        stride = math.sqrt(ratio.equations.sampling.nobs) * error / abs(held - self._target(best.u))
        self._constraint.ceiling = ceiling
        return self._statistic(self._constraint.by_stages(held, [best], float(stride[0])))


class MeanProfile(RatioProfile):
    """Of a linear function of means, which is the mean of that function of each row."""

    def __init__(
        self, ratio: Ratio, minima: Sequence[Minimum], target: Target, x: FloatArray
    ) -> None:
        super().__init__(ratio, minima, target)
        chart, sampling, (slopes,) = (
            ratio.chart,
            ratio.equations.sampling,
            target.jacobian(minima[0].u),
        )
        self._unit_length, self._centre = float(np.abs(slopes).max()), self._place(minima[0])
        (used,) = slopes.nonzero()
        rows, weights = x if len(used) == len(x) else x[used], slopes / chart.basis.diagonal()
        self._y = np.dot(weights[used] / self._unit_length, rows - chart.origin[used, None])
        self._y -= self._centre / self._unit_length
        self._nobs, self._moments = (
            sampling.nobs,
            kernels.power_sums(self._y, ratio.equations.share),
        )
        self._adjustment = dual.adjustment(sampling.nobs) if ratio.adjusted else 0.0
        self._counts = dual.ONES
        if sampling.counts is not None:
            self._counts = np.append(sampling.counts, [1.0] * ratio.adjusted)

    def ends(self, cutoff: float) -> list[Interval]:
        low, high = (self._centre + self._unit_length * self._root(s, cutoff) for s in (-1, 1))
        return [(low, high)]

    def statistic_below(self, held: FloatArray, ceiling: float) -> float:
        return self.statistic(held)

    def statistic(self, held: FloatArray) -> float:
        return 2 * self._ratio((float(held[0]) - self._centre) / self._unit_length, 0.0)[0]

    def curve(self, places: FloatArray) -> FloatArray:
        return np.array([self.statistic(place) for place in places[:, None]])

    def _ratio(self, mean: float, guess: float) -> tuple[float, float, float]:
        return kernels.mean_ratio(self._y, self._counts, self._adjustment, mean, guess)

    def _root(self, sign: int, cutoff: float) -> float:
        """Newton's method, from a series, on the statistic's root, which is nearly a line."""
        inside, outside, goal = 0.0, math.inf, math.sqrt(cutoff)
        (variance, third, fourth), reach = self._moments, goal / math.sqrt(self._nobs)
        skew, kurtosis = sign * third / variance**1.5, fourth / variance**2
        series = 1 + reach * (skew / 3 + reach * (kurtosis / 4 - 0.5 - 2 * skew * skew / 9))
        distance, tilt = reach * math.sqrt(variance) * min(max(series, 0.5), 2.0), -1 / variance
        for _ in range(200):
            value, slope, multiplier = self._ratio(sign * distance, tilt * sign * distance)
            root = math.sqrt(2 * value)
            inside, outside = (distance, outside) if root <= goal else (inside, distance)
            step = (goal - root) * root / abs(slope) if slope and value < math.inf else math.nan
            if abs(goal - root) < _AT_CUTOFF * goal and step == step:
                return sign * (distance + step)
            tilt, distance = multiplier / (sign * distance), distance + step
            if not inside < distance < outside:
                distance = (inside + outside) / 2 if outside < math.inf else 2 * inside
            if outside - inside < 1e-15 * inside:
                break
        return sign * distance


class QuantileProfile(RatioProfile):
    """The statistic depends only on how many observations lie at or below the parameter."""

    def __init__(
        self, ratio: Ratio, minima: Sequence[Minimum], target: Target, ranks: Ranks
    ) -> None:
        super().__init__(ratio, minima, target)
        self._ratio, self._ranks = ratio, ranks
        self._per_unit = float(target.jacobian(minima[0].u)[0, 0] / ratio.chart.basis[0, 0])

    def ends(self, cutoff: float) -> list[Interval]:
        values, below = self._ranks.values, self._ranks.below
        wanted, places = self._ranks.q * below[-1], range(len(values))
        first = bisect_left(places, True, key=lambda j: below[j] >= wanted or self._of(j) <= cutoff)
        last = bisect_left(places, True, key=lambda j: below[j] > wanted and self._of(j) > cutoff)
        ends = np.array([values[first], values[min(last, len(values) - 1)], self._ranks.estimate])
        return [(float(min(ends * self._per_unit)), float(max(ends * self._per_unit)))]

    def statistic(self, held: FloatArray) -> float:
        return 2 * self._ratio.solve(self._ratio.equations.at(held / self._per_unit)).value

    def _of(self, place: int) -> float:
        """Just above the value at that place in order."""
        equations, ranks = self._ratio.equations, self._ranks
        nobs, q, below = equations.sampling.nobs, ranks.q, ranks.below[place]
        if equations.sampling.weights is not None:
            return (
                2
                * self._ratio.solve(equations.at(np.nextafter(ranks.values[[place]], np.inf))).value
            )
        repeats = np.array([below, nobs - below])
        g, counts = np.array([[1 - q, -q]])[:, repeats > 0].copy(), repeats[repeats > 0]
        if not self._ratio.adjusted:
            return 2 * dual.solve(g, counts).value
        return 2 * dual.solve(*dual.adjusted(g, counts, nobs)).value


class LinearProfile(RatioProfile):
    """Of a linear model, whose ratio is the same at plus and minus infinity.

    So with weak instruments, a set that is open on one side has a second ray on the other.
    """

    def ends(self, cutoff: float) -> list[Interval]:
        from scipy.optimize import brentq

        pieces = super().ends(cutoff)
        low, high = pieces[0][0], pieces[-1][1]
        if math.isinf(low) == math.isinf(high) or not self._target.linear:
            return pieces

        def excess(place: float) -> float:
            return min(self.statistic(np.array([place])) - cutoff, cutoff)

        end = high if math.isinf(low) else low
        outward = end - self._place(self._minima[0])
        for outside, beyond in pairwise(end + outward * 2.0 ** np.arange(-4, 30)):
            if excess(beyond) <= 0:
                ray = math.copysign(math.inf, outward)
                if excess(outside) > 0:
                    end = brentq(excess, outside, beyond, xtol=1e-8 * abs(outward))
                return union([*pieces, (min(end, ray), max(end, ray))])
        return pieces


def surface(
    ratio: Ratio, minima: Sequence[Minimum], target: Target, places: FloatArray
) -> FloatArray:
    """The profile statistic at each of the ``places``, whose last axis is the target's."""
    with np.errstate(all="ignore"):
        lowest = [
            min(_held_minimum(ratio, found, target, place) for found in minima[:4])
            for place in places.reshape(-1, places.shape[-1])
        ]
    return np.asarray(2 * np.maximum(np.reshape(lowest, places.shape[:-1]) - minima[0].value, 0))


def _held_minimum(ratio: Ratio, origin: Minimum, target: Target, held: FloatArray) -> float:
    """One descent, from where a parabola at ``origin`` has its least value with the target held."""
    slopes = target.jacobian(origin.u)
    spread = None if origin.hessian is None else covariance(origin.hessian)
    along = slopes.T if spread is None else spread @ slopes.T
    guess = origin.u + along @ np.linalg.solve(slopes @ along, held - target(origin.u))
    part = Slice(ratio, target, held, origin.u)
    found = descend(part, guess[part.free])
    return math.inf if found is None else found.value
