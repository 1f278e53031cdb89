"""Limits from the jackknife's errors and degrees of freedom."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from rootn.inference.covariance import Errors
from rootn.inference.jackknife import Jackknife
from rootn.inference.methods.base import Sets
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.methods.wald import Wald
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError


class LazyJackknife(Errors):
    """A jackknife that is worked out when it is first asked for."""

    def __init__(self, build: Callable[[], Jackknife]) -> None:
        self._build = build

    @cached_property
    def built(self) -> Jackknife:
        with np.errstate(all="ignore"):
            return self._build()

    @property
    def matrix(self) -> FloatArray:
        return self.built.matrix

    def of(self, slopes: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return self.built.of(slopes)


class JackknifeT(Wald):
    name = "jackknife"
    explanation = (
        "the jackknife's: a t interval from how far the estimate moves when each independent unit "
        "is left out, which does not take the model's variances as right"
    )
    test_name = "Jackknife"

    def __init__(
        self, solution: Solution, source: LazyJackknife, least_freedom: float = 1.0
    ) -> None:
        super().__init__(solution, source)
        self.lazy, self._least_freedom = source, least_freedom

    @property
    def applies(self) -> bool:
        condition = self.solution.condition  # At a kink, the model supplies the curvature.
        return bool(self.solution.free.any()) and (condition.kinked or not condition.irregular)

    def degrees_of_freedom(self, slopes: FloatArray) -> FloatArray:
        return np.maximum(self.lazy.built.degrees_of_freedom(slopes), self._least_freedom)

    def multiples(self, target: Target, level: float) -> FloatArray:
        freedom = self.degrees_of_freedom(target.jacobian(self.solution.u))
        return np.asarray(stdtrit(freedom, (1 + level) / 2))

    def tail_areas(self, target: Target, ratios: FloatArray) -> FloatArray:
        freedom = self.degrees_of_freedom(target.jacobian(self.solution.u))
        return np.asarray(2 * stdtr(freedom, -np.abs(ratios)))

    def direction(self, slopes: FloatArray) -> FloatArray:
        return self.lazy.built.inverse @ slopes

    def test(self, target: Target, values: FloatArray) -> TestResult:
        """Several values are tested through the contrast of them that departs the most."""
        ratios, slopes = self.required_ratios(target, values), target.jacobian(self.solution.u)
        if target.size == 1:
            freedom = float(self.degrees_of_freedom(slopes)[0])
            pvalue = float(2 * stdtr(freedom, -abs(ratios[0])))
            return TestResult(
                name="Jackknife t", statistic=float(ratios[0]), pvalue=pvalue, df_residual=freedom
            )
        jackknife, count = self.lazy.built, target.size
        if jackknife.unit_count <= count:
            raise EstimationError(
                f"{jackknife.unit_count} independent units are too few to test {count} values."
            )
        statistic, freedom = jackknife.joint(slopes, ratios * jackknife.of(slopes))
        pvalue = float(fdtrc(count, freedom, statistic))
        return TestResult(
            name="Jackknife F", statistic=statistic, pvalue=pvalue, df=count, df_residual=freedom
        )


class ProfiledJackknife(JackknifeT):
    """For the mean of a few counts, where a symmetric interval of its logarithm is far too long:
    the profile's limits, as many of the model's errors away as the jackknife's would be."""

    def __init__(self, solution: Solution, source: LazyJackknife) -> None:
        super().__init__(solution, source)
        self._ratio = ProfileRatio(solution)

    def sets(self, target: Target, level: float) -> Sets:
        roots = self.multiples(target, level) * self._inflation(target)
        parts = (target.take([j]) for j in range(target.size))
        return Sets.of(
            self._ratio.profile(part).ends(root * root) if root > 0 else [(math.nan, math.nan)]
            for part, root in zip(parts, roots.tolist(), strict=True)
        )

    def ratios(self, target: Target, values: FloatArray) -> FloatArray:
        rises = [
            self._ratio.profile(target.take([j])).statistic(values[[j]]) for j in range(target.size)
        ]
        signs = np.sign(target(self.solution.u) - values)
        return np.asarray(signs * np.sqrt(rises) / self._inflation(target))

    def _inflation(self, target: Target) -> FloatArray:
        """The jackknife's error over the model's."""
        slopes = target.jacobian(self.solution.u)[:, 0]
        return np.asarray(
            self.errors(target) / np.abs(slopes) / math.sqrt(self.lazy.built.inverse[0, 0])
        )
