"""Student's interval of a mean, lengthened on the side to which the data are skewed.

After Hall, "On the removal of skewness by transformation".
"""

import math

import numpy as np
from scipy.special import stdtr, stdtrit

from rootn.estimators.empirical.kernels import power_sums
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.results import TestResult
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError


class Hall(IntervalMethod):
    """For linear functions of means; it has no set for a curved one, nor a joint test."""

    name = "hall"
    explanation = "Student's t, lengthened by Hall's transformation on the side of the longer tail"
    solution: EmpiricalSolution

    @property
    def applies(self) -> bool:
        equations = self.solution.equations
        return equations.averaged is not None and equations.sampling.plain

    def sets(self, target: Target, level: float) -> Sets:
        nobs, (spreads, skews) = self.solution.equations.sampling.nobs, self._moments(target)
        plain, sides = stdtrit(nobs - 1, (1 + level) / 2) / math.sqrt(nobs), np.array([-1, 1])
        skews = skews[:, None] * sides
        shifted = plain + skews / (6 * nobs)
        root = np.cbrt(1 - skews * shifted)
        margins = np.maximum(plain, 3 * shifted / (1 + root + root * root))
        return Sets(target(self.solution.u)[:, None] + sides * spreads[:, None] * margins)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        freedom = self.solution.equations.sampling.nobs - 1
        return np.asarray(2 * stdtr(freedom, -np.abs(self._statistics(target, values))))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        if target.size > 1 or not target.linear:
            raise EstimationError("Hall's test is of one linear function of the means.")
        return TestResult(
            name="Hall's t",
            statistic=float(self._statistics(target, values)[0]),
            pvalue=float(self.pvalues(target, values)[0]),
            df_residual=self.solution.equations.sampling.nobs - 1,
        )

    def _statistics(self, target: Target, values: FloatArray) -> FloatArray:
        nobs, (spreads, skews) = self.solution.equations.sampling.nobs, self._moments(target)
        gaps = (values - target(self.solution.u)) / spreads
        sides, gaps = np.sign(gaps), np.abs(gaps)
        skews = sides * skews
        transformed = gaps * (1 - skews * gaps / 3 + (skews * gaps) ** 2 / 27) - skews / (6 * nobs)
        return np.asarray(-sides * math.sqrt(nobs) * np.minimum(gaps, transformed).clip(min=0))

    def _moments(self, target: Target) -> tuple[FloatArray, FloatArray]:
        """Each function's standard deviation over the rows, and its skewness."""
        solution, moments = self.solution, np.full((2, target.size), np.nan)
        share, nobs = solution.equations.share, solution.equations.sampling.nobs
        for j, slopes in enumerate(target.jacobian(solution.u) if target.linear else ()):
            size = np.abs(slopes).max()
            second, third, _ = power_sums(np.dot(slopes * (nobs / size), solution.influence), share)
            moments[:, j] = (
                size * math.sqrt(second * nobs / (nobs - 1)),
                third / np.sqrt(second) ** 3,
            )
        return moments[0], moments[1]
