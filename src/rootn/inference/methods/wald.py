"""Limits at some number of standard errors from the estimate."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from rootn.inference.bands import in_pieces
from rootn.inference.covariance import Errors
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.ranges import crossing, image
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, InputError

# A curved function is tried at these shares of its margin, to see that it does not turn.
_ALONG = np.linspace(-1, 1, 7)


class Wald(IntervalMethod):
    """A curved function is followed along the line on which it changes fastest, so that it stays
    in its own range, and a monotone function of a parameter gets that function of its limits."""

    name = "wald"
    explanation = "Wald's, the estimate ± z standard errors, which rest on a large sample"
    test_name = "Wald"

    def __init__(self, solution: Solution, errors: Errors, *, on_link_scale: bool = True) -> None:
        """Unless ``on_link_scale``, a bounded parameter's limits are symmetric, then cut."""
        super().__init__(solution)
        self.source, self._on_link_scale = errors, on_link_scale

    def errors(self, target: Target) -> FloatArray:
        """On the target's own scale; NaN where there is none."""
        errors = self.source.of(target.jacobian(self.solution.u))
        return np.where(self.solution.moved_by_edge(target, errors), np.nan, errors)

    def multiples(self, target: Target, level: float) -> FloatArray:
        """How many errors each function's limits lie from its estimate."""
        return np.full(target.size, ndtri((1 + level) / 2))

    def tail_areas(self, target: Target, ratios: FloatArray) -> FloatArray:
        """Each function's p-value for a value that many errors away."""
        return np.asarray(2 * ndtr(-np.abs(ratios)))

    def sets(self, target: Target, level: float) -> Sets:
        margins = self.multiples(target, level) * self.errors(target)
        if not target.linear:
            if not 0 < margins[0] < math.inf:
                return Sets(np.full((1, 2), target(self.solution.u)[0] + 0 * margins[0]))
            return Sets.of([image(self._line(target), -margins[0], margins[0])])
        limits = target(self.solution.u)[:, None] + margins[:, None] * [-1.0, 1.0]
        for j, own, slope in self._unlinked(target):
            parameter = self.solution.chart.parameters[own.indices[0]]
            ends = self.solution.params[own.indices[0]] + slope * margins[j] * np.array([-1, 1])
            if not math.isnan(margins[j]):
                limits[j] = [
                    own.at([end])[0] for end in ends.clip(parameter.lower, parameter.upper)
                ]
        return Sets(limits)

    def band(self, target: Target, level: float) -> FloatArray:
        return in_pieces(lambda part: self._along_lines(part, level), target)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        return self.tail_areas(target, self.ratios(target, values))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        ratios = self.required_ratios(target, values)
        correlation = self.source.correlation(target.jacobian(self.solution.u))
        statistic = float(ratios @ np.linalg.pinv(correlation, hermitian=True) @ ratios)
        pvalue = float(chdtrc(target.size, statistic))
        return TestResult(name=self.test_name, statistic=statistic, pvalue=pvalue, df=target.size)

    def ratios(self, target: Target, values: FloatArray) -> FloatArray:
        """By how many errors each estimate exceeds its value."""
        errors = self.errors(target)
        if not target.linear:
            return -crossing(self._line(target), float(values[0]), float(errors[0])) / errors
        gaps = target(self.solution.u) - values
        for j, own, slope in self._unlinked(target):
            gaps[j] = (self.solution.params[own.indices[0]] - own.reported(values[j])) / slope
        return np.asarray(gaps / errors)

    def required_ratios(self, target: Target, values: FloatArray) -> FloatArray:
        """`ratios`, or a refusal that says why there are none."""
        errors = self.errors(target)
        if np.isnan(errors).any():
            raise EstimationError(
                f"A {self.test_name} test needs standard errors, and these are invalid here."
            )
        if target.linear and np.isinf(target.report(values)).any():
            raise InputError(
                f"An infinite value needs a likelihood-ratio test, not {self.test_name}'s."
            )
        if not (errors > 0).all():
            raise EstimationError(f"A {self.test_name} test needs standard errors above zero.")
        return self.ratios(target, values)

    def direction(self, slopes: FloatArray) -> FloatArray:
        """How the coordinates move with a function that has these slopes."""
        return self.source.matrix @ slopes

    def _along_lines(self, target: Target, level: float) -> FloatArray:
        """Each curved function at the two ends of its own line, unless it turns between them."""
        if target.linear:
            return self.sets(target, level).limits
        u = self.solution.u
        slopes, margins = target.jacobian(u), self.multiples(target, level) * self.errors(target)
        moves = self.direction(slopes.T).T
        moves = moves * (margins / np.vecdot(moves, slopes))[:, None]
        values = np.array([target.each_at(u, share * moves) for share in _ALONG])
        limits = values[[0, -1]].T
        turning = ~(np.diff(values, axis=0) > 0).all(axis=0) & ~np.isnan(margins)
        for j in np.flatnonzero(turning).tolist():
            limits[j] = self.sets(target.take([j]), level).limits[0]
        return limits

    def _line(self, target: Target) -> Callable[[float], float]:
        """The function along its steepest line, whose parameter is its first-order change."""
        u = self.solution.u
        slopes = target.jacobian(u)[0]
        size = np.abs(slopes).max()
        move = self.direction(slopes / size)
        move = move / (move @ (slopes / size))
        return lambda change: float(target(u + change / size * move)[0])

    def _unlinked(self, target: Target) -> list[tuple[int, Parameters, float]]:
        """The bounded parameters to treat on their own scale, each with the slope of its link."""
        if self._on_link_scale or not isinstance(target, Parameters):
            return []
        chart = self.solution.chart
        bounded = np.flatnonzero(chart.bounded[target.indices]).tolist()
        slopes = chart.slopes(self.solution.u) if bounded else np.empty(0)
        return [(j, target.take([j]), slopes[target.indices[j]]) for j in bounded]
