"""How far an estimated distribution is from the true one."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rootn.data.arrays import as_numbers
from rootn.inference.distances import DISTANCES, distances
from rootn.inference.distances.laws import ComparedLaw, Table, as_law
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True)
class TrueDistribution:
    """Measures the four distances, and the right side of the basic inequality.

    The likelihood estimate p̂ fits the sample no worse than the truth p₀ does, so
    K(p₀, p̂) ≤ |mean of log(p₀/p̂)(Xᵢ) − K(p₀, p̂)|. That right side is "kl_bound".
    """

    NAMES: ClassVar[tuple[str, ...]] = (*DISTANCES, "kl_bound")

    law: Table | ComparedLaw

    def measure(self, result: Any, data: Any, n: int) -> list[float]:
        estimate = as_law(result, "The estimator's result")
        values = distances(self.law, estimate)
        kl = values[DISTANCES.index("kl")]
        if math.isinf(kl):
            return [*values, kl]
        return [*values, abs(self._mean_log_ratio(estimate, data, n) - kl)]

    def _mean_log_ratio(self, estimate: Table | ComparedLaw, data: Any, n: int) -> float:
        """NaN unless the data are a plain sample, or counts shaped as the true probabilities."""
        try:
            sample = as_numbers(data, "data").astype(np.float64)
        except InputError:
            return math.nan
        axes = len(self.law.corners) if isinstance(self.law, Table) else 1
        tabulated = isinstance(self.law, Table) and sample.shape == self.law.masses.shape
        if tabulated and sample.sum() == n:
            points, counts = np.argwhere(sample > 0).astype(np.float64), sample[sample > 0]
        elif sample.size == n * axes:
            points, counts = sample.reshape(n, axes), np.ones(n)
        else:
            return math.nan
        with np.errstate(all="ignore"):
            ratios = _log_density(self.law, points) - _log_density(estimate, points)
            return float(counts @ ratios / n)


def _log_density(law: Table | ComparedLaw, points: FloatArray) -> FloatArray:
    if isinstance(law, Table):
        return np.log(law.pmf(tuple(points.T)))
    return np.asarray(law.log_density((points[:, 0] - law.loc) / law.scale) - math.log(law.scale))
