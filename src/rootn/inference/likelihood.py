"""The likelihood of a row model. The other estimators take starts and roots from it too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from rootn.inference import regularity
from rootn.inference.bootstrap import subsample
from rootn.models import starts
from rootn.models.gaps import row_gaps, support_gaps
from rootn.models.kinks import fine_gradient, has_kink, may_have_kinks
from rootn.models.observation import Observations
from rootn.models.predictors import Predictors, total
from rootn.models.products import in_threads, long_pieces
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.models.separation import has_flat_direction
from rootn.models.sufficient import Sufficient
from rootn.models.terms import CHANGE, Terms
from rootn.optimize.criterion import Criterion, Derivatives, Minimum
from rootn.runtime.arrays import FloatArray

# Above this many values, sufficient statistics pay for themselves.
_MANY = 1000
# Long data are searched first on this many rows, and this many more for each coefficient.
_SUBSAMPLE, _SUBSAMPLE_FOR_EACH = 3000, 250
# The relative error of a Hessian from differences.
_DIFFERENCED = 1e-6
# In long data, a last step this short changes no standard error's first six digits.
_UNSEEN_STEP = 1e-6

_Result = TypeVar("_Result")


class Piece:
    """Some of the rows, which remember what a fit's checks and intervals all ask of them."""

    def __init__(self, model: RowModel, *, remembers: bool) -> None:
        self.model, self._remembers = model, remembers
        self._terms: tuple[tuple[bytes, float], Terms] | None = None
        self._leverages: tuple[FloatArray, FloatArray] | None = None

    def terms(self, u: FloatArray, change: float = CHANGE) -> Terms:
        key, last = (u.tobytes(), change), self._terms
        if last is None or last[0] != key:
            last = key, self.model.terms(u, change)
            self._terms = last if self._remembers else None
        return last[1]

    def leverages(self, inverse: FloatArray) -> FloatArray:
        last = self._leverages
        if last is None or not np.array_equal(last[0], inverse):
            self._leverages = last = inverse, self.model.predictors.leverages(inverse)
        return last[1]


class Likelihood(Criterion):
    """Minus the log-likelihood of the standardised data."""

    def __init__(self, model: RowModel, *, provisional: bool = False) -> None:
        """A ``provisional`` one only supplies starts to the likelihood of more rows."""
        super().__init__(model.chart)
        self.model, self.keep, self._provisional = model, model.law.family.keep, provisional
        if model.observations.differenced(model.law):
            self.resolution = _DIFFERENCED
        self.numerical, self.gaps = not model.law.analytic, support_gaps(model)
        self.row_gaps = row_gaps(model)
        if may_have_kinks(model):
            self.slopes = self._slopes
        roles = [parameter.role for parameter in self.chart.parameters]
        self.ends_in_loc_and_scale = roles[-3:] == ["shape", "loc", "scale"]
        self._sufficient = Sufficient.of(model) if model.sampling.size > _MANY else None
        self.summary = _condensed(model, self._sufficient)
        """The model, or a few rows that have the same likelihood."""
        if self._is_long and not self.numerical:
            self.unseen_step = _UNSEEN_STEP

    def loglik(self, value: float) -> float:
        """The log-likelihood of the data in the user's units."""
        model = self.model
        if model.observations.upper is None:  # Without a pass over the rows.
            return 0.0 - value - model.nobs * math.log(model.law.units.spread)  # Never −0.
        return 0.0 - value - model.log_spread

    def value(self, u: FloatArray) -> float:
        def of(piece: Piece) -> float:
            return float(total(piece.model.log_likelihoods(u), piece.model.sampling.multipliers))

        value = -sum(self.map(of, condensed=True))
        return value if math.isfinite(value) else math.inf

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        def of(piece: Piece) -> Derivatives:
            terms, predictors = piece.terms(u, change), piece.model.predictors
            multipliers = piece.model.sampling.multipliers
            return (
                -float(total(terms.value, multipliers)),
                -predictors.gradient(terms.gradient, multipliers),
                -predictors.hessian(terms.hessian, multipliers),
            )

        (value, gradient, hessian), *others = self.map(of, condensed=True)
        for more in others:
            value, gradient, hessian = value + more[0], gradient + more[1], hessian + more[2]
        return value if math.isfinite(value) else math.inf, gradient, hessian

    def is_kinked(self, u: FloatArray) -> bool:
        return self.slopes is not None and has_kink(self.model, u)

    def map(self, work: Callable[[Piece], _Result], *, condensed: bool = False) -> list[_Result]:
        """``work`` on all the rows, or if ``condensed`` on any few with the same likelihood."""
        pieces = self._few_pieces if condensed else self._pieces
        if len(pieces) == 1 or self.numerical:  # A user's density need not be safe in threads.
            return [work(piece) for piece in pieces]
        return in_threads(work, pieces, len(self.low))

    def scores(self, u: FloatArray) -> FloatArray:
        """Each row's score, (q, n)."""
        return np.hstack(self.map(lambda piece: self._scores(piece, u)))

    def score_variance(self, u: FloatArray) -> FloatArray:
        """K, the sum over independent units of the outer products of their scores."""
        if self._sufficient is not None and self.model.sampling.plain:
            scores = self.model.law.terms(self._sufficient.places, u).gradient
            return scores @ self._sufficient.products @ scores.T
        if self.model.sampling.units is not None:
            return self.model.sampling.variance(self.scores(u))
        parts = self.map(lambda piece: piece.model.sampling.variance(self._scores(piece, u)))
        return np.asarray(np.sum(parts, axis=0))

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        pools = starts.pools(self.summary, rng)
        if (self._provisional or self._is_long) and starts.has_single_peak(self.model):
            # The last digits of a long pilot fit depend on the number of BLAS's threads.
            return [pool.round(9) for pool in pools]
        return pools

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        """The best coefficients so far are a better pilot than any other."""
        return () if self._is_long else starts.from_best(self.model, minima[0].u)

    def surrogate(self, rng: np.random.Generator) -> "Likelihood | None":
        if not self._is_long or self.model.is_normal_linear:  # Least squares is the answer.
            return None
        counts = subsample(self.model.sampling.row_counts, rng, self._subsample_size)
        return (
            None if counts is None else Likelihood(self.model.reweighted(counts), provisional=True)
        )

    def known_minima(self) -> Sequence[Minimum]:
        model = self.summary
        points = starts.corners(model) if model.law.family.has_corners else []
        edges = ((u >= self.high).astype(np.int64) - (u <= self.low) for u in points)
        found = [Minimum(u, self.value(u), edge) for u, edge in zip(points, edges, strict=True)]
        return [minimum for minimum in found if minimum.value < math.inf]

    def canonical(self, u: FloatArray) -> FloatArray:
        return starts.relabelled(self.model, u)

    def degenerate(self, minimum: Minimum) -> bool:
        # A subsample may be separated where the data are not.
        hessian = minimum.hessian if self._provisional else None
        if hessian is not None and has_flat_direction(self.model, hessian):
            return True
        return regularity.degeneracy(self.model, minimum) is not None

    @property
    def _subsample_size(self) -> int:
        return _SUBSAMPLE + _SUBSAMPLE_FOR_EACH * int(self.model.predictors.coefficients.sum())

    @property
    def _is_long(self) -> bool:
        return self.summary is self.model and self.model.sampling.size > 3 * self._subsample_size

    @cached_property
    def _pieces(self) -> list[Piece]:
        model = self.model
        if len(parts := long_pieces(model.sampling.size)) == 1:
            return [Piece(model, remembers=True)]
        # A sample's terms would take several times the room of its data.
        return [Piece(model.take(part), remembers=not model.predictors.constant) for part in parts]

    @cached_property
    def _few_pieces(self) -> list[Piece]:
        is_whole = self.summary is self.model
        return self._pieces if is_whole else [Piece(self.summary, remembers=True)]

    def _slopes(self, u: FloatArray) -> FloatArray:
        model = self.model
        heights = partial(model.observations.log_likelihoods, model.law)
        return -fine_gradient(model, heights, model.predictors.values(u))

    def _scores(self, piece: Piece, u: FloatArray) -> FloatArray:
        return piece.model.predictors.expanded(piece.terms(u).gradient)


def telling_rows(likelihood: Likelihood, u: FloatArray, inverse: FloatArray, size: int) -> RowModel:
    """At most ``size`` rows, with counts for how many each stands for. Those of high leverage,
    or far out in the predictors, matter most."""
    model, counts = likelihood.model, likelihood.model.sampling.row_counts
    if len(counts) <= size or (model.predictors.alike and model.observations.plain):
        return model

    def of(piece: Piece) -> FloatArray:
        hessian, leverage = piece.terms(u).hessian, piece.leverages(inverse)
        variances = leverage.diagonal().T
        remoteness = (variances / (variances.mean(axis=1, keepdims=True) + 1e-300)).mean(axis=0)
        return np.array([np.einsum("abn,abn->n", leverage, hessian) ** 2, remoteness + 1])

    # Each kind of importance gets its own part of the draw, so that a few rows cannot take it all.
    importance = counts * np.hstack(likelihood.map(of))
    chances = np.fmin(size * (importance / importance.sum(axis=1, keepdims=True)).mean(axis=0), 1)
    rows = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return model.take(rows, replace(model.sampling.take(rows), counts=counts[rows] / chances[rows]))


def _condensed(model: RowModel, sufficient: Sufficient | None) -> RowModel:
    """A few rows with a sample's sufficient statistics, or else the model itself."""
    if sufficient is None:
        return model
    few = model.law.family.condense(sufficient.places, sufficient.weights / model.nobs)
    if few is None or not np.isfinite(few).all():
        return model
    law, size = model.law, len(few)
    seen, counts = Observations.standardised(law.units, few), np.full(size, model.nobs / size)
    predictors = Predictors.constants(size, len(law.free))
    return RowModel(law, predictors, seen, Sampling(size, counts), law.chart)
