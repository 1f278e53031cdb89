"""What the jackknives of rows, of clusters and of bare equations share.

Leaving out unit g, which has summed score s and curvature H_g, moves the estimate by about
(H − H_g)⁻¹s. For a function with gradient c, V is the sum of the squares of its moves. With M the
expected curvature, and u_g = M_g(M − M_g)⁻¹c, a working model in which the units are as variable as
M says gives V a bias and degrees of freedom (Hansen, "Jackknife standard errors for clustered
regression"):

    o_g = u_gᵀM⁻¹c      q_g = u_gᵀM⁻¹u_g      a² = Σo / cᵀM⁻¹c
    ν₁ = (Σo)² / (Σo² − Σq² + Σ_gh (u_gᵀM⁻¹u_h)²)

Heavy tails are allowed for by ν₂ = 2V² / (Σd⁴ − V²/G), from the G moves d themselves. The error is
√V / a, with the least of ν₁, ν₂ and G − 1 degrees of freedom.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rootn.inference.covariance import Errors, normalised, quadratic
from rootn.models.predictors import Predictors
from rootn.models.products import in_threads
from rootn.models.sampling import Sampling
from rootn.optimize.curvature import covariance
from rootn.runtime.arrays import BoolArray, FloatArray

# With the curvature scaled to the identity, a direction left with less than this is undetermined.
UNDETERMINED = 1e-9
# A function with more than this share of its variance in such directions rests on one unit.
_ALONE = 1e-7
# Up to this many operations ν₁ is always exact; beyond, only where its bounds differ enough.
_CHEAP = 2e7
_BOUNDS_AGREE = 2e-3
# How many functions are worked through at once.
_BATCH = 256


class Contributions(NamedTuple):
    """Some rows' parts of a criterion, in their own coordinates and before any weights."""

    predictors: Predictors
    sampling: Sampling
    scores: FloatArray
    """(m, n): the estimating functions."""
    observed: FloatArray
    """(m, m, n): minus their slopes."""
    expected: FloatArray
    """What the model expects of those; the same array, where they are equal."""
    leverage: FloatArray | None = None
    """(m, m, n): Z M⁻¹Zᵀ, if it is at hand."""


class Sums(NamedTuple):
    """Over the units, for each of k functions."""

    fourth_powers: FloatArray
    """Σd⁴."""
    squares: FloatArray
    """Σo²."""
    products: FloatArray
    """Σoq, which is at least what the pairs of distinct units add to the denominator of ν₁."""


class Jackknife(Errors):
    """A subclass sets the three matrices whose quadratic forms in c are V, Σo, and the variance in
    directions that one unit alone determines."""

    _moves: FloatArray
    _bias: FloatArray
    _undetermined: FloatArray

    def __init__(self, sampling: Sampling, inverse: FloatArray) -> None:
        self.unit_count, self._size = sampling.unit_count, sampling.size
        self.inverse = inverse
        """M⁻¹, with zeros for the coordinates that are not free."""

    @property
    def matrix(self) -> FloatArray:
        """The sum of the outer products of the moves, before the bias is taken out."""
        return self._moves

    def of(self, slopes: FloatArray) -> FloatArray:
        """√V / a; NaN for a function that rests on one unit."""
        sizes, units = normalised(slopes)
        errors = sizes * np.sqrt(np.abs(quadratic(self._moves, units) / self.bias(units)))
        return np.where(self.rests_on_one(units), np.nan, errors)

    def bias(self, slopes: FloatArray) -> FloatArray:
        """a², which is at least 1."""
        units = normalised(slopes)[1]
        return np.fmax(quadratic(self._bias, units) / quadratic(self.inverse, units), 1.0)

    def rests_on_one(self, slopes: FloatArray) -> BoolArray:
        """Which functions no longer have an estimate when some one unit is left out."""
        if not self._undetermined.any():
            return np.zeros(len(slopes), bool)
        units = normalised(slopes)[1]
        return quadratic(self._undetermined, units) > _ALONE * quadratic(self.inverse, units)

    def degrees_of_freedom(self, slopes: FloatArray) -> FloatArray:
        units = normalised(slopes)[1]
        units = units / (np.sqrt(np.abs(quadratic(self.inverse, units)))[:, None] + 1e-150)
        cheap = self._size * len(self.inverse) ** 2 * len(units) < _CHEAP
        batches = (units[begin : begin + _BATCH] for begin in range(0, len(units), _BATCH))
        return np.concatenate([self._freedom(batch, cheap) for batch in batches])

    def freedom_at_least(self, slopes: FloatArray) -> FloatArray:
        """A bound on `degrees_of_freedom` that needs no pass over the units."""
        return np.ones(len(slopes))

    def joint(self, slopes: FloatArray, gaps: FloatArray) -> tuple[float, float]:
        """An F statistic for the ``gaps`` of k functions, and its second degrees of freedom.

        They are judged through their contrast that departs the most. NaN if the units are too few.
        """
        (sizes, units), count = normalised(slopes), len(slopes)
        if (spare := self.unit_count - count) < 1 or self.rests_on_one(units).any():
            return np.nan, np.nan
        weights = np.linalg.pinv(units @ self._moves @ units.T, hermitian=True) @ (gaps / sizes)
        contrast = (weights if weights.any() else np.ones(count))[None] @ units
        statistic = float(gaps / sizes @ weights * self.bias(contrast)[0])
        freedom = min(float(self.degrees_of_freedom(contrast)[0]), spare)
        return statistic * spare / (count * (self.unit_count - 1)), freedom

    def _freedom(self, units: FloatArray, exact: bool) -> FloatArray:
        sums, count = self._sums(units.T), self.unit_count
        squared, total = quadratic(self._moves, units) ** 2, quadratic(self._bias, units) ** 2
        excess = sums.fourth_powers - squared / count
        by_tails = np.fmin(
            np.where(excess > 1e-12 * squared, 2 * squared / excess, np.inf), count - 1
        )

        def freedom(denominator: FloatArray) -> FloatArray:
            return np.fmax(np.fmin(total / denominator, by_tails), 1.0)

        denominator = sums.squares + sums.products
        safe, bold = (stdtrit(freedom(each), 0.975) for each in (denominator, sums.squares))
        if len(unsure := np.flatnonzero(safe - bold > (not exact) * _BOUNDS_AGREE * bold)):
            denominator[unsure] = sums.squares[unsure] + self._between_units(units[unsure].T)
        return freedom(denominator)

    @abstractmethod
    def _sums(self, slopes: FloatArray) -> Sums:
        """For (q, k) slopes."""

    @abstractmethod
    def _between_units(self, slopes: FloatArray) -> FloatArray:
        """Σ (u_gᵀM⁻¹u_h)² over the pairs of distinct units."""


class CriterionJackknife(Jackknife):
    """Of the rows of a criterion, which have symmetric curvatures with a definite total."""

    def __init__(
        self,
        pieces: Sequence[Contributions],
        sampling: Sampling,
        free: BoolArray,
        inverse: FloatArray | None,
    ) -> None:
        if inverse is None:
            inverse = _inverse([(piece, piece.expected) for piece in pieces], free)
        super().__init__(sampling, inverse)
        self._same = all(piece.expected is piece.observed for piece in pieces)
        self._observed_inverse = self.inverse
        if not self._same:
            self._observed_inverse = _inverse([(piece, piece.observed) for piece in pieces], free)


def _inverse(parts: Sequence[tuple[Contributions, FloatArray]], free: BoolArray) -> FloatArray:
    totals = in_threads(
        lambda part: part[0].predictors.hessian(part[1], part[0].sampling.multipliers),
        parts,
        len(free),
    )
    inverse = covariance(np.asarray(sum(totals)), None, free)
    return np.full((len(free), len(free)), np.nan) if inverse is None else inverse
