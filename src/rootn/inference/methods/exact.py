"""Student's t and the χ² interval, which are exact in a normal linear model."""

import math

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri, fdtrc, ndtr, stdtr, stdtrit

from rootn.inference.bands import in_pieces
from rootn.inference.covariance import Covariance, involves
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.methods.profile import range_end
from rootn.inference.results import TestResult
from rootn.models.row_model import RowModel
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray


class NormalExact(IntervalMethod):
    """A function of both the mean and the scale, such as a quantile, is left to ``otherwise``."""

    name = "exact"
    explanation = "Student's t (χ² for the scale), which is exact if the rows are normal"
    varies_smoothly = True

    def __init__(self, model: RowModel, inverse: Covariance, otherwise: IntervalMethod) -> None:
        """``inverse`` is that of the observed information."""
        super().__init__(otherwise.solution)
        self._model, self._inverse, self._otherwise = model, inverse, otherwise

    @property
    def applies(self) -> bool:
        return self._model.is_normal_linear and not self.solution.condition.irregular

    @property
    def covariance(self) -> Covariance:
        """With the residual degrees of freedom for the number of rows, in the mean's errors."""
        freedom = self._freedom
        factor = np.where(
            self._of_scale | math.isinf(freedom), 1, math.sqrt(self._model.nobs / freedom)
        )
        return Covariance(self._inverse.matrix * np.outer(factor, factor))

    def sets(self, target: Target, level: float) -> Sets:
        means, scales, others = self._kinds(target)
        u, tail = self.solution.u, (1 - level) / 2
        sets, slopes = Sets(np.empty((target.size, 2))), target.jacobian(u)
        margins = -stdtrit(min(self._freedom, 1e15), tail) * self.covariance.of(slopes[means])
        sets.limits[means] = margins[:, None] * [-1.0, 1.0]
        if len(scales):
            squares = chdtri(self._freedom, np.array([tail, 1 - tail]))
            sets.limits[scales] = np.sort(
                slopes[scales, -1:] * np.log(self._model.nobs / squares) / 2
            )
        sets.limits += target(u)[:, None]
        if len(others):
            sets.put(others, self._otherwise.sets(target.take(others), level))
        return sets

    def band(self, target: Target, level: float) -> FloatArray:
        if not target.linear:
            return super().band(target, level)
        return in_pieces(lambda part: self.sets(part, level).limits, target)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        if len(self._kinds(target)[0]) < target.size:
            return super().pvalues(target, values)
        return self._t_tails(self._ratios(target, values))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        (means, scales, _), freedom, u = self._kinds(target), self._freedom, self.solution.u
        residual = None if math.isinf(freedom) else freedom
        if len(scales) == target.size == 1 and range_end(target, values) is None:
            statistic = (
                self._model.nobs * np.exp(2 * (target(u) - values) / target.jacobian(u)[0, -1])[0]
            )
            pvalue = 2 * min(chdtr(freedom, statistic), chdtrc(freedom, statistic))
            return TestResult(
                name="χ²", statistic=float(statistic), pvalue=float(pvalue), df=int(freedom)
            )
        if len(means) < target.size:
            return self._otherwise.test(target, values)
        ratios, count = self._ratios(target, values), target.size
        if count == 1:
            name, pvalue = "t" if residual else "z", self._t_tails(ratios)[0]
            return TestResult(
                name=name, statistic=float(ratios[0]), pvalue=float(pvalue), df_residual=residual
            )
        squares = float(
            ratios @ np.linalg.solve(self.covariance.correlation(target.jacobian(u)), ratios)
        )
        if residual is None:
            return TestResult(
                name="χ²", statistic=squares, pvalue=float(chdtrc(count, squares)), df=count
            )
        pvalue = float(fdtrc(count, freedom, squares / count))
        return TestResult(
            name="F", statistic=squares / count, pvalue=pvalue, df=count, df_residual=freedom
        )

    @property
    def _of_scale(self) -> BoolArray:
        return self.solution.chart.bounded

    @property
    def _freedom(self) -> float:
        """The residual degrees of freedom; infinite if the scale is held."""
        return self._model.nobs - int((~self._of_scale).sum()) if self._of_scale.any() else math.inf

    def _kinds(self, target: Target) -> tuple[IntArray, IntArray, IntArray]:
        """The functions linear in the mean, those linear in the log of the scale, and the rest."""
        slopes = target.jacobian(self.solution.u)
        of_scale, of_mean = (involves(slopes, mask) for mask in (self._of_scale, ~self._of_scale))
        rest = (of_scale & of_mean) | (not target.linear)
        return (
            np.flatnonzero(~of_scale & ~rest),
            np.flatnonzero(of_scale & ~rest),
            np.flatnonzero(rest),
        )

    def _ratios(self, target: Target, values: FloatArray) -> FloatArray:
        u = self.solution.u
        return np.asarray((target(u) - values) / self.covariance.of(target.jacobian(u)))

    def _t_tails(self, ratios: FloatArray) -> FloatArray:
        sizes = -np.abs(ratios)
        return np.asarray(
            2 * (ndtr(sizes) if math.isinf(self._freedom) else stdtr(self._freedom, sizes))
        )
