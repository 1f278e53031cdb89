"""The divergence of a model from its data, and what errors and diagnostics ask of it."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rootn.estimators.divergence.member import Member
from rootn.models.observed import Observed
from rootn.optimize.criterion import Criterion, Minimum
from rootn.runtime.arrays import BoolArray, FloatArray

# A row is discounted if it has less than this weight, and this share of a typical density.
_LOW_WEIGHT, _RARE = 0.5, 0.01
# At α = 0 a typical density is measured with this power instead.
LEAST_POWER = 0.05


class Standing(NamedTuple):
    """How each row stands with the model."""

    weight: FloatArray
    """What multiplies its score, where the model's own observations have 1 on average."""
    log_rarity: FloatArray
    """The logarithm of its density over a typical one."""

    @property
    def discounted(self) -> BoolArray:
        return np.asarray((self.weight < _LOW_WEIGHT) & (self.log_rarity < math.log(_RARE)))


class Divergence(Criterion):
    """n S/(1 + α), less a constant, with densities measured against the typical one, e^level.

    That makes a standard error add about ½, whatever the spread of the data.
    """

    def __init__(self, observed: Observed, member: Member, level: float) -> None:
        super().__init__(observed.chart)
        self.observed, self.member, self.level = observed, member, level
        self.nobs = float(observed.nobs)
        self._verdicts: dict[Minimum, str | None] = {}

    @abstractmethod
    def pulls(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Piece by piece, each row's (q, k) term in the estimating equation, and its count."""

    @abstractmethod
    def pulls_at(self, u: FloatArray, values: FloatArray, *, at_model: bool) -> FloatArray:
        """The (q, k) terms that observations of these ``values`` would have."""

    @abstractmethod
    def at_model(self, u: FloatArray, alpha: float) -> tuple[FloatArray, FloatArray]:
        """J and V as totals, if the model is true. At α = 0 both are Fisher's information."""

    @abstractmethod
    def losses(self, u: FloatArray) -> FloatArray:
        """How the value changes with each row's count, less a constant."""

    @abstractmethod
    def standing(self, u: FloatArray) -> Standing: ...

    @abstractmethod
    def log_peak(self, u: FloatArray) -> float:
        """The logarithm of the largest density of a row."""

    @abstractmethod
    def _degeneracy(self, minimum: Minimum) -> str | None: ...

    def degeneracy(self, minimum: Minimum) -> str | None:
        """Why ``minimum`` is no estimate, if it is not. The search asks this again and again."""
        if minimum not in self._verdicts:
            self._verdicts[minimum] = self._degeneracy(minimum)
        return self._verdicts[minimum]

    def degenerate(self, minimum: Minimum) -> bool:
        return self.degeneracy(minimum) is not None

    def pull_variance(self, u: FloatArray) -> FloatArray:
        """V as a total, from the data."""
        total = np.zeros((len(u), len(u)))
        for pulls, counts in self.pulls(u):
            total += (pulls * counts) @ pulls.T
        return total

    def cautious_variance(self, u: FloatArray) -> tuple[FloatArray, str]:
        """V with any small-sample correction, and that correction's name."""
        return self.pull_variance(u), ""

    def reported(self, value: float) -> float:
        """The criterion in the user's units: the mean of ∫f^(1+α) − (1 + 1/α) f^α, or of −log f."""
        alpha, level = self.member.alpha, self.level - self._log_spread
        if not alpha:
            return value / self.nobs - level
        return float(((1 + alpha) * value / self.nobs - 1 / alpha) * np.exp(alpha * level))

    @property
    @abstractmethod
    def _log_spread(self) -> float:
        """Standardised log densities exceed those in the user's units by this."""
