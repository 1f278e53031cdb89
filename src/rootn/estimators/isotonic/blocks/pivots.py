"""One-sided confidence limits for the mean of a block, from sums over it.

Limits are signed: ``sign`` is 1 for an upper limit and -1 for a lower one, and the result is
``sign`` times the limit, so that less is always tighter. Callers silence floating-point warnings.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.student import by_runs
from rootn.runtime.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Pivot(ABC):
    stats: FloatArray
    """(statistics, nodes), to be summed over blocks. The first is the weight."""

    @property
    def range(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @property
    def width(self) -> int:
        """How many sums `condense` leaves."""
        return len(self.stats)

    @property
    def condenses(self) -> bool:
        return type(self).condense is not Pivot.condense

    def condense(self, sums: FloatArray) -> FloatArray:
        return sums

    def observations(self, sums: FloatArray) -> FloatArray | None:
        """How many observations the block's size leads one to expect, where that has a meaning."""
        return None

    @abstractmethod
    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        """A quick score that ranks blocks nearly as `exact` does at the normal quantile ``z``."""

    @abstractmethod
    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class KnownVariance(Pivot):
    """Sums of w and w·y/unit, where the variance of y is ``sd``² / w."""

    unit: float
    sd: float

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        return np.asarray(sign * self.unit * (sums[1] / sums[0]) + z * self._error(sums))

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        return self.approximate(sums, -special.ndtri(error), sign)

    def _error(self, sums: FloatArray) -> FloatArray:
        return np.asarray(self.sd / np.sqrt(sums[0]))


@dataclass(frozen=True, eq=False)
class KnownCovariance(KnownVariance):
    """As `KnownVariance`, followed by the rows of W and of WΣ / ``sd``², where W is diag(w).

    Summed over a block B these give w·1_B and its product with Σ, and so the variance of Σ w·y.
    """

    @property
    def width(self) -> int:
        return 3

    def condense(self, sums: FloatArray) -> FloatArray:
        weights, products = np.split(sums[2:], 2)
        return np.vstack([sums[:2], np.einsum("ij,ij->j", weights, products)])

    def _error(self, sums: FloatArray) -> FloatArray:
        return np.asarray(self.sd * np.sqrt(np.maximum(sums[2], 0)) / sums[0])


@dataclass(frozen=True, eq=False)
class Proportion(Pivot):
    """Clopper and Pearson's limits, from sums of trials and cases.

    Unequal probabilities within a block only make them safer (Hoeffding, 1956).
    """

    @property
    def range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def observations(self, sums: FloatArray) -> FloatArray:
        return np.asarray(sums[0])

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        return _nearly_clopper_pearson(sums[1], sums[0], z, sign)

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        return _clopper_pearson(sums[1], sums[0], error, sign)


@dataclass(frozen=True, eq=False)
class Share(Pivot):
    """A block's share of a multinomial sample, spread over its cells. Sums of cells and counts."""

    total: float

    @property
    def range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        return np.asarray(_nearly_clopper_pearson(sums[1], self.total, z, sign) / sums[0])

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        return np.asarray(_clopper_pearson(sums[1], self.total, error, sign) / sums[0])


@dataclass(frozen=True, eq=False)
class Rate(Pivot):
    """Garwood's gamma limits, from sums of exposure/unit and events."""

    unit: float

    @property
    def range(self) -> tuple[float, float]:
        return 0.0, np.inf

    def approximate(self, sums: FloatArray, z: FloatArray, sign: float) -> FloatArray:
        shape = sums[1] + (sign > 0)
        root = np.fmax(1 - 1 / (9 * shape) + sign * z / (3 * np.sqrt(shape)), 0)
        return np.asarray(sign * shape * root * root * root / sums[0])

    def exact(self, sums: FloatArray, error: FloatArray, sign: float) -> FloatArray:
        if sign > 0:
            events = by_runs(special.gammainccinv, sums[1] + 1, error)
        else:
            events = by_runs(special.gammaincinv, sums[1], error)
        return np.asarray(sign * events / sums[0] / self.unit)


def _clopper_pearson(
    cases: FloatArray, trials: FloatArray | float, error: FloatArray, sign: float
) -> FloatArray:
    if sign > 0:
        return np.fmin(by_runs(special.betainccinv, cases + 1, trials - cases, error), 1)
    return -np.fmax(by_runs(special.betaincinv, cases, trials - cases + 1, error), 0)


def _nearly_clopper_pearson(
    cases: FloatArray, trials: FloatArray | float, z: FloatArray, sign: float
) -> FloatArray:
    """Paulson's cube-root approximation to the F quantile."""
    toward, away = (cases + 1, trials - cases) if sign > 0 else (trials - cases + 1, cases)
    a, b, square = 1 / (9 * toward), 1 / (9 * away), z * z
    spread = np.sqrt((1 - a) ** 2 * b + (1 - b) ** 2 * a - square * a * b)
    inverse_root = np.fmax(((1 - b) ** 2 - square * b) / ((1 - a) * (1 - b) + z * spread), 0)
    odds_against = away / toward * inverse_root * inverse_root * inverse_root
    return np.asarray((1 if sign > 0 else -odds_against) / (1 + odds_against))
