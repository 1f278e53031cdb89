"""The values that a ratio test keeps."""

import math

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc, chdtri

from rootn.inference.methods.base import OneByOne
from rootn.inference.results import TestResult
from rootn.optimize.profile import Interval, Profile
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray


class ProfileRatio(OneByOne):
    """Twice the rise in the criterion, over `factor`, against a χ² law."""

    name = "profile"
    explanation = "profile likelihood intervals, which rest on a large sample"
    ratio_name = "Likelihood ratio"

    def profile(self, target: Target) -> Profile:
        return Profile(self.solution.criterion, self.solution.minima, target)

    def factor(self, target: Target) -> float:
        """What multiplies the χ² law, where the criterion is not a likelihood."""
        return 1.0

    def degrees_of_freedom(self, target: Target) -> int:
        """Each end of the support that meets the data, and that the target pins, adds a χ²₂."""
        if not len(ends := self.solution.condition.ends_met):
            return target.size
        rows = np.vstack([target.jacobian(self.solution.u), *ends])
        rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + 1e-300)
        of_ends = null_space(rows.T, rcond=1e-5)  # Combinations of the target that ends alone give.
        pinned = int((np.abs(of_ends[target.size :]) > 1e-5).any(axis=1).sum())
        return max(target.size - int(of_ends.shape[1]) + 2 * pinned, 1)

    def cutoff(self, target: Target, level: float) -> float:
        return float(chdtri(self.degrees_of_freedom(target), 1 - level)) * self.factor(target)

    def set(self, target: Target, level: float) -> list[Interval]:
        return self.profile(target).ends(self.cutoff(target, level))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        end, profile = range_end(target, values), self.profile(target)
        rise = profile.limiting_statistic() if end == math.inf else profile.statistic(values)
        statistic, df = rise / self.factor(target), self.degrees_of_freedom(target)
        pvalue = float(chdtrc(df, statistic))
        if end is not None:  # There the statistic is zero half of the time (Self and Liang, 1987).
            pvalue = pvalue / 2 if statistic > 1e-6 else 1.0
        return TestResult(name=self.ratio_name, statistic=statistic, pvalue=pvalue, df=df)


def range_end(target: Target, values: FloatArray) -> float | None:
    """The end of its range at which a single parameter is held, if that is the hypothesis."""
    if isinstance(target, Parameters) and target.size == 1:
        return target.range_end(float(values[0]))
    return None
