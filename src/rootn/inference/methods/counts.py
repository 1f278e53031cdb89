"""Intervals from the exact law of the total, for counts whose model has one parameter."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from rootn.inference.methods.base import OneByOne
from rootn.inference.ranges import crossing, image
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.models.row_model import RowModel
from rootn.optimize.profile import Interval
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray

# Tails that are equal in exact arithmetic, as a binomial's at ½, must count as equal.
_TIE = 1 + 1e-10
# On the link's scale, beyond this a parameter is at the end of its range.
_FAR = 300.0


class EqualTails(OneByOne):
    """Garwood's and Clopper and Pearson's interval: each tail is at most half of 1 − level."""

    name = "exact"
    explanation = (
        "from the exact law of the total, with at most half of the misses on each side, as R's "
        "poisson.test and binom.test give them"
    )
    test_name = "Exact"

    def __init__(self, solution: Solution, model: RowModel) -> None:
        super().__init__(solution)
        self._model, self._counts = model, model.sampling.row_counts

    @property
    def applies(self) -> bool:
        model, main = self._model, self._model.main
        plain = model.observations.plain and model.sampling.plain and len(self.solution.u) == 1
        if not plain or (
            main is not None and not (main.intercept_only and model.law.conversion is None)
        ):
            return False
        # Of the negative binomial's two parameters, only its size is not decided by the total.
        sufficient = model.law.chart.names != ("n",)
        return (
            sufficient
            and model.law.family.total(model.theta(self.solution.u), self._counts) is not None
        )

    def set(self, target: Target, level: float) -> list[Interval]:
        low, high = sorted(self._end(side, 1 - level) for side in (-1, 1))
        if target.linear:
            first, second = (float(target(np.array([end]))[0]) for end in (low, high))
            return [(min(first, second), max(first, second))]
        return image(self._along(target), max(low, -_FAR), min(high, _FAR))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        centre = self._centre
        if target.linear:
            place = float(values[0] / target.jacobian(self.solution.u)[0, 0])
        else:
            along = self._along(target)
            place = centre + crossing(lambda step: along(centre + step), float(values[0]), 0.1)
        place = min(max(place, -_FAR), _FAR)
        side = 1 if self._tail(1, place) < self._tail(-1, place) else -1
        return TestResult(
            name=self.test_name, statistic=self._total, pvalue=min(self._pvalue(side, place), 1.0)
        )

    def _pvalue(self, side: int, place: float) -> float:
        return 2 * self._tail(side, place)

    def _end(self, side: int, alpha: float) -> float:
        """The coordinate at which the tail above (1) or below (-1) the total has shrunk enough."""
        return self._root(lambda place: self._tail(side, place) - alpha / 2, self._centre, side)

    @property
    def _total(self) -> float:
        return float(self._counts @ self._model.observations.x)

    @property
    def _centre(self) -> float:
        return float(self.solution.u[0])

    def _tail(self, side: int, place: float, total: float | None = None) -> float:
        """P(T ≥ total) for side 1 and P(T ≤ total) for -1; by default, of the total seen."""
        total = self._total if total is None else total
        tails = self._model.law.family.total(self._model.theta(np.array([place])), self._counts)
        assert tails is not None
        return float(tails(total - 1)[1] if side > 0 else tails(total)[0])

    def _outward(self, side: int) -> int:
        """Which way the coordinate must move for that tail to shrink."""
        means = [
            self._model.law.family.mean(self._model.theta(np.array([at]))) for at in (0.0, 1.0)
        ]
        return -side if np.sum(means[1]) > np.sum(means[0]) else side

    def _root(self, excess: Callable[[float], float], start: float, side: int) -> float:
        """Where ``excess``, which falls outwards, is zero; infinite if it never is."""
        from scipy.optimize import brentq

        outward = self._outward(side)
        inside, step = start, 1 / math.sqrt(self._total + 1)
        way = outward if excess(start) > 0 else -outward
        while abs(inside) <= _FAR or inside * way < 0:
            if (excess(beyond := inside + way * step) > 0) != (way == outward):
                return float(brentq(excess, inside, beyond, xtol=1e-13))
            inside, step = beyond, 2 * step
        return math.inf * way

    @staticmethod
    def _along(target: Target) -> Callable[[float], float]:
        return lambda place: float(target(np.array([place]))[0])


class Blaker(EqualTails):
    """To the tail that was seen it adds the largest opposite tail that is no larger (Blaker,
    "Confidence curves and improved exact confidence intervals for discrete distributions").

    That sum jumps and dips as the parameter moves. The p-value is its greatest value from there
    outwards, so that the values which are kept form an interval.
    """

    name = "blaker"
    explanation = (
        "Blaker's, from the exact law of the total, which never covers less than its level if the "
        "model is right"
    )
    test_name = "Blaker's exact"

    def _pvalue(self, side: int, place: float) -> float:
        if (own := self._tail(side, place)) in (0, 1):
            return own
        opposite = self._opposite(side, place)
        next_jump = self._jump(side, opposite, place)
        later = 0.0 if math.isinf(next_jump) else 2 * self._tail(side, next_jump)
        return max(own + self._tail(-side, place, opposite), later)

    def _end(self, side: int, alpha: float) -> float:
        from scipy.optimize import brentq

        if math.isinf(outer := super()._end(side, alpha)):
            return outer
        opposite = self._opposite(side, outer)
        jump = self._jump(side, opposite + side, outer)

        def excess(place: float) -> float:
            return self._tail(side, place) + self._tail(-side, place, opposite) - alpha

        if excess(outer) >= 0:
            return outer
        return jump if excess(jump) <= 0 else float(brentq(excess, jump, outer, xtol=1e-13))

    def _opposite(self, side: int, place: float) -> float:
        """The nearest total on the other side whose tail is no larger than the one seen."""
        own, seen, reach = _TIE * self._tail(side, place), self._total, 1

        def is_smaller(distance: int) -> bool:
            return self._tail(-side, place, seen - side * distance) <= own

        while not is_smaller(reach) and reach < 2**60:
            reach *= 2
        return seen - side * (1 + bisect_left(range(1, reach), True, key=is_smaller))

    def _jump(self, side: int, opposite: float, near: float) -> float:
        """Where the tail from ``opposite`` equals the one seen."""
        return (
            self._root(
                lambda place: self._tail(side, place) - self._tail(-side, place, opposite),
                near,
                side,
            )
            if self._tail(-side, near, opposite) > 0
            else math.inf
        )
