"""The negative log-likelihood, and what the checks of a fit ask of it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rootn.models.observed import Observed
from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.edges import Condition
from rootn.runtime.arrays import FloatArray


@dataclass(frozen=True)
class LikelihoodCondition(Condition):
    """With the departures that change the law of the likelihood ratio."""

    ends_met: Sequence[FloatArray] = ()
    """The gradient of each end of the support that meets the data."""
    certain: bool = False
    """Whether the fit gives the data probability 1, as when every count is zero."""
    value: float | None = None
    """The criterion in the limit that the optimum tends to."""


class NullRows(NamedTuple):
    """Possible observations, as the information-matrix test needs them."""

    discrepancy: FloatArray
    """The trace of J⁻¹(ssᵀ + ∇s), for each one's score s."""
    expected: FloatArray
    """How often the model would give each."""
    with_score: FloatArray
    """The sum of expected × discrepancy × s."""


class Likelihood(Criterion):
    """Minus the log-likelihood of the standardised data."""

    least_excess = 0.0
    """The information-matrix test cannot reject where tr(J⁻¹K) − q is below this."""

    def __init__(self, observed: Observed, log_spread: float) -> None:
        super().__init__(observed.chart)
        self.observed = observed
        self._log_spread = log_spread

    def loglik(self, value: float) -> float:
        """The log-likelihood of the data in the user's units."""
        return 0.0 - value - self._log_spread  # Never −0.

    @abstractmethod
    def scores(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray | None]]:
        """Piece by piece, the rows' (q, k) scores and their counts, if not all 1."""

    @abstractmethod
    def expected_information(self, u: FloatArray) -> FloatArray: ...

    @abstractmethod
    def null_rows(self, u: FloatArray, inverse: FloatArray) -> Iterator[NullRows]:
        """Observations that the fitted model could give; ``inverse`` is J⁻¹."""

    @abstractmethod
    def condition(self, minima: Sequence[Minimum]) -> LikelihoodCondition:
        """Examine the best minimum, and raise `EstimationError` if it is no estimate."""

    def score_variance(self, u: FloatArray) -> FloatArray:
        """K, the sum of the scores' outer products."""
        total = np.zeros((len(u), len(u)))
        for scores, counts in self.scores(u):
            total += (scores if counts is None else scores * counts) @ scores.T
        return total

    def cautious_variance(self, u: FloatArray, inverse: FloatArray) -> tuple[FloatArray, str]:
        """K with any small-sample correction, and that correction's name."""
        return self.score_variance(u), ""
