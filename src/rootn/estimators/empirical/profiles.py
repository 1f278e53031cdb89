"""Profiles of the empirical likelihood that need no walk, and the default's safeguards."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import chdtr, chdtri

from rootn.estimators.empirical import dual, kernels
from rootn.estimators.empirical.diagnosis import rivals
from rootn.estimators.empirical.ratio import Ratio
from rootn.models.equations import Mean, SampleQuantile
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.descent import descend
from rootn.optimize.profile import Interval, Profile, holds, union
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray


class MeanProfile(Profile):
    """Of one mean among any number: the others are free, so only its own column matters."""

    def __init__(self, ratio: Ratio, minima: Sequence[Minimum], target: Parameters) -> None:
        super().__init__(ratio, minima, target)
        (j,), u, tally = target.indices, minima[0].u, ratio.equations.tally
        self._unit_length = float(ratio.chart.basis[j, j])
        self._centre = self._unit_length * float(u[j])
        assert isinstance(ratio.equations, Mean)
        self._y = (ratio.equations.x[j] - ratio.chart.origin[j]) / self._unit_length - u[j]
        self._nobs, self._variance = tally.nobs, float((self._y * self._y) @ tally.share)
        self._adjustment = dual.adjustment(tally.nobs) if ratio.adjusted else 0.0
        self._counts = dual.ONES
        if tally.counts is not None:
            self._counts = np.append(tally.counts, [1.0] * ratio.adjusted)

    def ends(self, cutoff: float) -> list[Interval]:
        low, high = (self._centre + self._unit_length * self._root(s, cutoff) for s in (-1, 1))
        return [(low, high)]

    def statistic(self, held: FloatArray) -> float:
        return 2 * self._ratio((float(held[0]) - self._centre) / self._unit_length, 0.0)[0]

    def curve(self, places: FloatArray) -> FloatArray:
        return np.array([self.statistic(place) for place in places[:, None]])

    def _ratio(self, mean: float, guess: float) -> tuple[float, float, float]:
        return kernels.mean_ratio(self._y, self._counts, self._adjustment, mean, guess)

    def _root(self, sign: int, cutoff: float) -> float:
        """Newton's method on the statistic's square root, which is nearly a line."""
        inside, outside, goal = 0.0, math.inf, math.sqrt(cutoff)
        distance, tilt = goal * math.sqrt(self._variance / self._nobs), -1 / self._variance
        for _ in range(200):
            value, slope, multiplier = self._ratio(sign * distance, tilt * sign * distance)
            root = math.sqrt(2 * value)
            inside, outside = (distance, outside) if root <= goal else (inside, distance)
            step = (goal - root) * root / abs(slope) if slope and value < math.inf else math.nan
            if abs(goal - root) < 1e-6 * goal and step == step:
                return sign * (distance + step)
            tilt, distance = multiplier / (sign * distance), distance + step
            if not inside < distance < outside:
                distance = (inside + outside) / 2 if outside < math.inf else 2 * inside
            if outside - inside < 1e-15 * inside:
                break
        return sign * distance


class QuantileProfile(Profile):
    """The statistic depends only on how many observations lie at or below the parameter."""

    def __init__(self, ratio: Ratio, minima: Sequence[Minimum], target: Target) -> None:
        super().__init__(ratio, minima, target)
        assert isinstance(ratio.equations, SampleQuantile)
        self._model, self._adjusted = ratio.equations, ratio.adjusted

    def ends(self, cutoff: float) -> list[Interval]:
        (values, below), q, nobs = self._model.steps, self._model.q, self._model.tally.nobs
        first = bisect_left(below, True, key=lambda k: k >= q * nobs or self._of(k) <= cutoff)
        last = bisect_left(below, True, key=lambda k: k > q * nobs and self._of(k) > cutoff)
        origin = float(self._model.chart.origin[0])
        low, high = values[first] - origin, values[min(last, len(values) - 1)] - origin
        return [(min(float(low), 0.0), max(float(high), 0.0))]

    def _of(self, below: float) -> float:
        nobs, q = self._model.tally.nobs, self._model.q
        repeats = np.array([below, nobs - below])
        g, counts = np.array([[1 - q, -q]])[:, repeats > 0].copy(), repeats[repeats > 0]
        if not self._adjusted:
            return 2 * dual.solve(g, counts).value
        return 2 * dual.solve(*dual.adjusted(g, counts, nobs)).value


class LinearProfile(Profile):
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


class DefaultProfile(Profile):
    """The adjusted profile, with two safeguards.

    The adjusted statistic is bounded, so the plain one stands in where the set would have no end.
    And an optimum that passes the over-identification test is never left out of the set.
    """

    def __init__(
        self,
        ratio: Ratio,
        minima: Sequence[Minimum],
        target: Target,
        plain: Profile,
        adjusted: Profile,
    ) -> None:
        super().__init__(ratio, minima, target)
        self._ratio, self._plain, self._adjusted = ratio, plain, adjusted
        self._shown = adjusted

    def ends(self, cutoff: float) -> list[Interval]:
        self._shown = self._adjusted
        pieces = self._adjusted.ends(cutoff) if reachable(self._ratio, self._minima, cutoff) else []
        if not pieces or math.isinf(pieces[0][0]) or math.isinf(pieces[-1][1]):
            self._shown, pieces = self._plain, self._plain.ends(cutoff)
        if len(self._minima) == 1:
            return pieces
        wanted = [self._minima[0], *rivals(self._ratio, self._minima, float(chdtr(1, cutoff)))]
        left_out = [found for found in wanted if not holds(pieces, self._place(found))]
        if not left_out:
            return pieces
        passing = chdtri(max(self._ratio.df, 1), 1 - chdtr(1, cutoff)) - 2 * self._best
        places = [self._place(found) for found in left_out]
        wider = self._plain.ends(max(float(passing), cutoff))
        return union(pieces + [own for own in wider if any(holds([own], p) for p in places)])

    def curve(self, places: FloatArray) -> FloatArray:
        """Of the profile that the last call of `ends` used."""
        return self._shown.curve(places)


def reachable(ratio: Ratio, minima: Sequence[Minimum], cutoff: float) -> bool:
    """Whether the adjusted profile can rise above ``cutoff``."""
    return cutoff < dual.adjusted_ceiling(ratio.equations.tally.nobs) - 2 * minima[0].value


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
    pull = slopes.T if spread is None else spread @ slopes.T
    guess = origin.u + pull @ np.linalg.solve(slopes @ pull, held - target(origin.u))
    part = Slice(ratio, target, held, origin.u)
    found = descend(part, guess[part.free])
    return math.inf if found is None else found.value
