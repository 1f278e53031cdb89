"""Efron's bias-corrected and accelerated interval, from resampled rows."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from rootn.inference import bootstrap
from rootn.inference.bands import in_pieces
from rootn.inference.covariance import Covariance
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.methods.wald import Wald
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.models.sampling import Sampling
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray

# A test tolerates as many failed resamples as an interval of this level.
_TEST_LEVEL = 0.95


class Bootstrap(IntervalMethod):
    """Its test of several values is Wald's, with the resamples' covariance."""

    name = "bootstrap"
    explanation = "the bias-corrected and accelerated (BCa) bootstrap's, from resampled rows"
    takes = bootstrap.OPTIONS

    def __init__(
        self,
        solution: Solution,
        sampling: Sampling,
        refit: Callable[[FloatArray], FloatArray],
        influence: Callable[[], FloatArray],
        *,
        on_link_scale: bool,
    ) -> None:
        """``refit`` gives the coordinates for other counts of the rows, and ``influence`` each
        row's on them, (n, q) in any unit."""
        super().__init__(solution)
        self._sampling, self._refit, self._influence = sampling, refit, influence
        self._on_link_scale = on_link_scale

    @property
    def applies(self) -> bool:
        # It is not consistent for a parameter on a boundary or at an end of the support.
        condition = self.solution.condition
        interior = self.solution.free.all() and not condition.reached
        regular = interior and not len(condition.ends_met) and condition.separation is None
        return bool(regular) and self._sampling.dependence is None

    def band(self, target: Target, level: float) -> FloatArray:
        return in_pieces(lambda part: self.sets(part, level).limits, target)

    def sets(self, target: Target, level: float) -> Sets:
        return Sets(np.array([own.interval(level) for own in self._laws(target, level)]))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        if target.size > 1:
            return self._wald.test(target, values)
        pvalue = float(self.pvalues(target, values)[0])
        size = math.copysign(ndtri(pvalue / 2), target(self.solution.u)[0] - values[0])
        return TestResult(name="Bootstrap (BCa) z", statistic=size, pvalue=pvalue)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        laws = self._laws(target, _TEST_LEVEL)
        return np.array([own.pvalue(value) for own, value in zip(laws, values, strict=True)])

    def _laws(self, target: Target, level: float) -> list[bootstrap.Bca]:
        u, counts = self.solution.u, self._sampling.row_counts
        draws = np.array([target(point) for point in self._points(level)])
        effects = target.jacobian(u) @ self._influence().T
        return [
            bootstrap.Bca(*own, counts) for own in zip(draws.T, target(u), effects, strict=True)
        ]

    @cached_property
    def _resamples(self) -> bootstrap.Resamples[FloatArray]:
        return bootstrap.resample(self._refit, self._sampling.row_counts, **self.options)

    @property
    def _wald(self) -> Wald:
        spread = Covariance(np.atleast_2d(np.cov(self._points(_TEST_LEVEL), rowvar=False)))
        return Wald(self.solution, spread, on_link_scale=self._on_link_scale)

    def _points(self, level: float) -> FloatArray:
        bootstrap.tolerate_failures(self._resamples, level)
        return np.array(self._resamples.results)
