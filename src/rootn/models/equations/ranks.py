"""Data in order, from which a quantile and its error are read."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from rootn.runtime.arrays import FloatArray

# The relative rounding of a total of counts or weights.
_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
class Ranks:
    q: float
    values: FloatArray
    """The distinct values, in order."""
    below: FloatArray
    """The number of observations at or below each."""

    @classmethod
    def of(cls, q: float, x: FloatArray, multipliers: FloatArray | None) -> Self:
        if multipliers is None:
            values = np.sort(x)
            last = np.flatnonzero(np.append(values[1:] != values[:-1], True))
            return cls(q, values[last], (last + 1).astype(np.float64))
        values, places = np.unique(x, return_inverse=True)
        return cls(q, values, np.asarray(np.bincount(places, multipliers).cumsum(), np.float64))

    @property
    def estimate(self) -> float:
        """The sample quantile; where a whole interval solves the equation, its middle."""
        wanted = self.q * self.below[-1] * np.array([1 - _ROUNDING, 1 + _ROUNDING])
        low, high = self.values[np.searchsorted(self.below, wanted).clip(max=len(self.values) - 1)]
        return float(low + (high - low) / 2)

    @property
    def spread(self) -> float:
        """The distance between the quartiles, or else the range."""
        low, high = self.values[np.searchsorted(self.below, self.below[-1] * np.array([1, 3]) / 4)]
        return float(high - low or self.values[-1] - self.values[0])

    @property
    def error(self) -> float:
        """From the spacing of the order statistics on either side; NaN if an atom lies among them.

        The width is two thirds of Hall and Sheather's, which overstates the error in a skewed tail.
        """
        q, nobs, z = self.q, float(self.below[-1]), float(ndtri(self.q))
        width = np.cbrt(1.96**2 * 1.5 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1) / nobs)
        ranks = np.round((q + width * np.array([-2, 2]) / 3) * nobs + 0.5).clip(1, nobs)
        first, last = np.searchsorted(self.below, ranks)
        ties = np.diff(np.r_[0, self.below][first : last + 2]).max()
        if first == last or ties >= max(heavy_tie(q, nobs), (ranks[1] - ranks[0]) / 2):
            return math.nan
        sparsity = (self.values[last] - self.values[first]) / (ranks[1] - ranks[0]) * (nobs + 1)
        return float(sparsity * math.sqrt(q * (1 - q) / nobs))


def heavy_tie(q: float, nobs: float) -> float:
    """From this many equal values on, the distribution is taken to have an atom there."""
    return max(3.0, math.sqrt(nobs * q * (1 - q)))
