"""Sets for a separated fit, which are open on the side where a function runs off."""

import math
from dataclasses import replace

import numpy as np

from rootn.inference.methods.base import IntervalMethod, OneByOne, Sets
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.models.separation import Separation
from rootn.optimize.profile import Interval
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray


class Opened(IntervalMethod):
    """Another method, with no limit on the side where the data set none."""

    def __init__(
        self,
        solution: Solution,
        inner: IntervalMethod,
        separation: Separation,
        of_infinite: IntervalMethod | None,
    ) -> None:
        """``of_infinite`` serves the functions whose estimate is itself infinite."""
        super().__init__(solution)
        self.inner, self._separation, self._of_infinite = inner, separation, of_infinite
        self.name, self.explanation = inner.name, inner.explanation

    @property
    def applies(self) -> bool:
        return self.inner.applies

    def sets(self, target: Target, level: float) -> Sets:
        sides, sets = self._sides(target), Sets(np.empty((target.size, 2)))
        for method, which in self._served(sides):
            sets.put(which, method.sets(target.take(which), level))
        if target.linear:
            sets.limits[sides < 0, 0], sets.limits[sides > 0, 1] = -np.inf, np.inf
            sets.split = {j: own for j, own in sets.split.items() if abs(sides[j]) != 1}
        elif abs(sides[0]) == 1:
            end = self._far_value(target)
            sets = Sets(
                np.array([[np.fmin(sets.limits[0, 0], end), np.fmax(sets.limits[0, 1], end)]])
            )
        return sets

    def test(self, target: Target, values: FloatArray) -> TestResult:
        sides = self._sides(target)
        method = self._of_infinite if sides.any() else None
        result = (method or self.inner).test(target, values)
        if target.size == 1 and self._is_open(target, values)[0]:
            return replace(result, statistic=0.0, pvalue=1.0)
        return result

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        pvalues = np.empty(target.size)
        for method, which in self._served(self._sides(target)):
            pvalues[which] = method.pvalues(target.take(which), values[which])
        return np.where(self._is_open(target, values), 1.0, pvalues)

    def _served(self, sides: FloatArray) -> list[tuple[IntervalMethod, IntArray]]:
        """Each method that is needed, with the positions of the functions that it serves."""
        pairs = (self.inner, sides == 0), (self._of_infinite or self.inner, sides != 0)
        return [(method, np.flatnonzero(chosen)) for method, chosen in pairs if chosen.any()]

    def _is_open(self, target: Target, values: FloatArray) -> BoolArray:
        """Which values lie between the estimate and where the function runs off to."""
        sides = self._sides(target)
        beyond = sides * (values - target(self.solution.u)) > 0
        if not target.linear and beyond[0]:
            return sides * (values - self._far_value(target)) <= 0
        return beyond

    def _sides(self, target: Target) -> FloatArray:
        slopes = target.jacobian(self.solution.u)
        sides = self._separation.sides(slopes)
        if target.linear or sides[0]:
            return sides
        # A rate of zero adds nothing to a function's slope, but is uncertain all the same.
        moved = self.solution.moved_by_edge(target, np.abs(slopes).max(axis=1))
        return np.where(moved, np.nan, 0.0)

    def _far_value(self, target: Target) -> float:
        """What a curved function tends to, far along a direction of separation."""
        inward = self._separation.directions @ self._separation.inward
        near, far = (float(target(self.solution.u + steps * inward)[0]) for steps in (100, 200))
        settled = abs(far - near) <= 1e-9 * abs(near - float(target(self.solution.u)[0]))
        return far if settled else math.inf * self._sides(target)[0]


class NoEvents(OneByOne):
    """The one limit of a function that runs off because some rows have no events.

    The ratio there is the very chance of seeing none, so the limit is where that chance is
    1 − level: the "rule of three". The χ² cut-off would cover 85%.
    """

    name = explanation = "one-sided"

    def __init__(self, ratio: ProfileRatio, separation: Separation) -> None:
        super().__init__(ratio.solution)
        self._ratio, self._separation = ratio, separation

    def set(self, target: Target, level: float) -> list[Interval]:
        from scipy.optimize import brentq

        slopes, cutoff = target.jacobian(self.solution.u), -2 * math.log1p(-level)
        side, profile = self._separation.sides(slopes)[0], self._ratio.profile(target)
        if not target.linear:
            return profile.ends(cutoff)
        if math.isnan(side):
            return [(-math.inf, math.inf)]

        def excess(place: float) -> float:
            found = profile.minimum_at(place)
            rise = math.inf if found is None else 2 * (found.value - self.solution.best.value)
            return math.log(min(max(rise / cutoff, 1e-9), 1e9))

        inside, step = float(target(self.solution.u)[0]), -side * float(np.abs(slopes).max())
        for _ in range(200):
            if excess(inside + step) > 0:
                end = float(brentq(excess, inside, inside + step, xtol=1e-9 * abs(step)))
                return [(end, math.inf) if side > 0 else (-math.inf, end)]
            inside, step = inside + step, 1.3 * step
        return [(-math.inf, math.inf)]

    def test(self, target: Target, values: FloatArray) -> TestResult:
        result = self._ratio.test(target, values)
        if target.size > 1:
            return result
        return replace(result, pvalue=math.exp(-result.statistic / 2), df=None)
