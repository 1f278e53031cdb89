"""Pivots whose variance is estimated: of measurements, and of counts that may be over-dispersed.

Each takes the wider of two limits: from a variance that is pooled over all cells, and from the
block's own. The first steadies small blocks; the second follows a variance that changes.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.estimators.isotonic.blocks.student import (
    Quantile,
    exact_t,
    hall,
    kept_skewness,
    nearly_t,
    satterthwaite,
)
from rootn.runtime.arrays import FloatArray

LEAST_DISPERSION_DF = 4.0
"""The model's own variance is a floor, so a rough dispersion need not pay Student's full price."""

# A block's own skewness is noisy, and only ever widens. In full it costs normal cells of ten 12% of
# their width, not 7%, and adds little coverage to what the skewness of all cells gives.
_TRUST_IN_OWN_SKEWNESS = 0.75


@dataclass(frozen=True, eq=False)
class StudentPivot(Pivot):
    unit: float
    df: float
    """Of the pooled variance."""

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        return self._limit(sums, sign, nearly_t(z))

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        return self.unit * self._limit(sums, sign, exact_t(error))

    @abstractmethod
    def _limit(self, sums: FloatArray, sign: float, quantile: Quantile) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class UnknownVariance(StudentPivot):
    """t limits, widened on the long side of skewed errors.

    Sums of w, w·y/unit, w·v, w²/a, w/√b and the count of observations, where v is the variance near
    the node, as `satterthwaite` has it. With replicates, the sums of the squares and the cubes of
    w times the residuals follow, the cubes made up for `kept_skewness`.
    """

    variance: float
    skewness: float
    """Of one error, from all cells together."""

    def observations(self, sums: FloatArray) -> FloatArray:
        return np.asarray(sums[5])

    def _limit(self, sums: FloatArray, sign: float, quantile: Quantile) -> FloatArray:
        weight, total, scatter, if_independent, if_shared, count, *moments = sums
        t = quantile(np.clip(satterthwaite(weight, if_independent, if_shared), 1, self.df))
        t_pooled = quantile(np.array([self.df]))
        if moments or sign * self.skewness > 0:
            skewness = sign * self.skewness / np.sqrt(count)
            if moments:
                squares, cubes = moments
                own = cubes / (squares * np.sqrt(squares)) * kept_skewness(count)
                skewness = np.fmax(skewness, sign * _TRUST_IN_OWN_SKEWNESS * own)
            t, t_pooled = hall(t, skewness), hall(t_pooled, skewness)
        pooled = t_pooled * np.sqrt(self.variance * weight)
        return np.asarray((sign * total + np.maximum(t * np.sqrt(scatter), pooled)) / weight)


@dataclass(frozen=True, eq=False)
class Dispersed(Pivot):
    """The limits of ``law``, for a block whose size and events are divided by its dispersion.

    An estimated dispersion is raised by the squared ratio of Student's quantile to the normal one.
    The sums are those of ``law``; then, if each block has a dispersion of its own, those of w, w·φ,
    w²/a and w/√b, for the model's variance w and the dispersion φ near the node.
    """

    law: Pivot
    pooled: float
    df: float

    @property
    def range(self) -> tuple[float, float]:
        return self.law.range

    def observations(self, sums: FloatArray) -> FloatArray | None:
        return self.law.observations(sums)

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        return self.law.approximate(self._deflated(sums, nearly_t(z), z), z, sign)

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        deflated = self._deflated(sums, exact_t(error), -special.ndtri(error))
        return self.law.exact(deflated, error, sign)

    def _deflated(self, sums: FloatArray, quantile: Quantile, z: FloatArray) -> FloatArray:
        dispersion = np.ones(sums.shape[1])
        for estimate, df in self._estimates(sums):
            factor = 1 if np.isinf(df).all() else (quantile(df) / z) ** 2
            dispersion = np.fmax(dispersion, estimate * factor)
        return np.asarray(sums[:2] / dispersion)

    def _estimates(self, sums: FloatArray) -> list[tuple[FloatArray | float, FloatArray]]:
        """Each estimate of the blocks' dispersion, with its degrees of freedom."""
        pooled = (self.pooled, np.array([max(self.df, LEAST_DISPERSION_DF)]))
        if len(sums) == 2:
            return [pooled]
        weight, total, if_independent, if_shared = sums[2:]
        df = np.fmin(satterthwaite(weight, if_independent, if_shared), self.df)
        return [pooled, (total / weight, np.fmax(df, LEAST_DISPERSION_DF))]
