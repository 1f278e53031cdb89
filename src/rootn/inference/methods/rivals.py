"""Sets that span every optimum that the data do not rule out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.results import TestResult
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import RootnError


class Spanning(IntervalMethod):
    """From the lowest to the highest limit around any of the optima. A value's p-value is its
    largest at any of them, and 1 if it lies between them."""

    def __init__(self, best: IntervalMethod, rivals: Sequence[IntervalMethod]) -> None:
        """Each of ``rivals`` is a method at another optimum. If it has no set, its point counts."""
        super().__init__(best.solution)
        self._best, self._rivals = best, rivals
        self.name = best.name
        self.explanation = f"{best.explanation}. They are widened to span the rival optima"

    @property
    def applies(self) -> bool:
        return self._best.applies

    def sets(self, target: Target, level: float) -> Sets:
        own = self._best.sets(target, level).limits
        others = [rival.sets(target, level).limits for rival in self._rivals]
        places = np.hstack([own, *others, self._estimates(target)])
        limits = np.c_[np.fmin.reduce(places, axis=1), np.fmax.reduce(places, axis=1)]
        return Sets(np.where(np.isnan(own), own, limits))

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        own = self._best.pvalues(target, values)
        others = [rival.pvalues(target, values) for rival in self._rivals]
        return np.maximum(own, np.fmax.reduce([*others, 1.0 * self._between(target, values)]))

    def test(self, target: Target, values: FloatArray) -> TestResult:
        result = self._best.test(target, values)
        if target.size == 1 and self._between(target, values)[0]:
            return replace(result, statistic=0.0, pvalue=1.0)
        for rival in self._rivals:
            try:
                other = rival.test(target, values)
            except RootnError:  # It has no set either.
                continue
            result = other if other.pvalue > result.pvalue else result
        return result

    def _estimates(self, target: Target) -> FloatArray:
        """A column for each optimum."""
        return np.transpose([target(method.solution.u) for method in (self._best, *self._rivals)])

    def _between(self, target: Target, values: FloatArray) -> BoolArray:
        estimates = self._estimates(target)
        return np.asarray((estimates.min(axis=1) <= values) & (values <= estimates.max(axis=1)))
