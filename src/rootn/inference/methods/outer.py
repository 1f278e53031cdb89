"""The outer limits of two intervals, which cover whenever either does."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from rootn.inference.covariance import involves
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.methods.jackknife import JackknifeT
from rootn.inference.results import TestResult
from rootn.optimize.profile import union
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import RootnError

# With this many degrees of freedom, t's 95% point is within 0.12% of the normal's.
_AMPLE = 1000.0
# With fewer units than this, the exact degrees of freedom cost little.
_MANY_UNITS = 100_000


class AmpleJackknife(JackknifeT):
    """For a default interval: where the degrees of freedom are ample, limits take a bound."""

    def multiples(self, target: Target, level: float) -> FloatArray:
        jackknife = self.lazy.built
        if jackknife.unit_count > _MANY_UNITS:
            least = jackknife.freedom_at_least(target.jacobian(self.solution.u))
            if (least > _AMPLE).all():
                return np.asarray(stdtrit(least, (1 + level) / 2))
        return super().multiples(target, level)


class Outer(IntervalMethod):
    """Where the second method has no set, the first stands alone."""

    name = "outer"

    def __init__(
        self, first: IntervalMethod, second: IntervalMethod, doubted: BoolArray | None = None
    ) -> None:
        """With ``doubted``, the second serves only for functions of those coordinates."""
        super().__init__(first.solution)
        self.first, self.second, self._doubted = first, second, doubted
        self.explanation = (
            f"the outer limits of two. One kind is {first.explanation}. The other is "
            f"{second.explanation}"
        )

    @property
    def applies(self) -> bool:
        return self.first.applies and self.second.applies

    def sets(self, target: Target, level: float) -> Sets:
        sets, which = self.first.sets(target, level), self._widened(target)
        if not len(which):
            return sets
        others = self.second.sets(target.take(which), level)
        split = {
            j: union([*sets.pieces(j), *others.pieces(k)])
            for k, j in enumerate(which.tolist() if sets.split or others.split else ())
            if (j in sets.split or k in others.split) and not np.isnan(others.limits[k]).any()
        }
        split = {j: own for j, own in (sets.split | split).items() if len(own) > 1}
        return Sets(_outer(sets.limits, which, others.limits), split)

    def band(self, target: Target, level: float) -> FloatArray:
        limits, which = self.first.band(target, level), self._widened(target)
        if not len(which):
            return limits
        return _outer(limits, which, self.second.band(target.take(which), level))

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        pvalues, which = self.first.pvalues(target, values), self._widened(target)
        if len(which):
            pvalues[which] = np.fmax(
                pvalues[which], self.second.pvalues(target.take(which), values[which])
            )
        return pvalues

    def test(self, target: Target, values: FloatArray) -> TestResult:
        results = [self.first.test(target, values)]
        if len(self._widened(target)):
            try:
                results.append(self.second.test(target, values))
            except RootnError:  # It has no set either.
                return results[0]
        larger = max(results, key=lambda result: result.pvalue)
        if len({result.name for result in results}) == 1:
            return larger
        return replace(larger, name=f"Outer ({larger.name})")

    def _widened(self, target: Target) -> IntArray:
        if self._doubted is None:
            return np.arange(target.size)
        return np.flatnonzero(involves(target.jacobian(self.solution.u), self._doubted))


def _outer(limits: FloatArray, which: IntArray, others: FloatArray) -> FloatArray:
    limits[which, 0] = np.fmin(limits[which, 0], others[:, 0])
    limits[which, 1] = np.fmax(limits[which, 1], others[:, 1])
    return limits
