"""The likelihood of a row model. The other estimators take starts and roots from it too."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rootn.inference import regularity
from rootn.inference.bootstrap import subsample
from rootn.models import starts
from rootn.models.gaps import has_walls, support_gaps
from rootn.models.observation import Observations
from rootn.models.predictors import Predictors, total
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.models.separation import has_flat_direction
from rootn.models.terms import CHANGE, Terms
from rootn.optimize.criterion import Criterion, Derivatives, Minimum
from rootn.optimize.search import search
from rootn.runtime.arrays import FloatArray
from rootn.runtime.seeds import generator

# Above this many values, sufficient statistics pay for themselves.
_MANY = 1000
# Long data are searched first on this many rows, and this many more for each coefficient.
_SUBSAMPLE, _SUBSAMPLE_FOR_EACH = 3000, 500
# The relative error of a Hessian from differences.
_DIFFERENCED = 1e-6


class Likelihood(Criterion):
    """Minus the log-likelihood of the standardised data."""

    def __init__(self, model: RowModel, *, provisional: bool = False) -> None:
        """A ``provisional`` one only supplies starts to the likelihood of more rows."""
        super().__init__(model.chart)
        self.model, self.keep, self._provisional = model, model.law.family.keep, provisional
        if model.observations.differenced(model.law):
            self.resolution = _DIFFERENCED
        self.numerical, self.gaps = not model.law.analytic, support_gaps(model)
        roles = [parameter.role for parameter in self.chart.parameters]
        self.ends_in_loc_and_scale = roles[-3:] == ["shape", "loc", "scale"]
        self._summary = _condensed(model)
        self._last: tuple[tuple[bytes, float], Terms] | None = None

    def loglik(self, value: float) -> float:
        """The log-likelihood of the data in the user's units."""
        return 0.0 - value - self.model.log_spread  # Never −0.

    def value(self, u: FloatArray) -> float:
        value = 0.0
        for piece in self._summary.pieces:
            value -= total(piece.log_likelihoods(u), piece.sampling.multipliers)
        return float(value) if math.isfinite(value) else math.inf

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        value, gradient, hessian = 0.0, np.zeros(len(u)), np.zeros((len(u), len(u)))
        for piece in self._summary.pieces:
            terms, multipliers = self._terms(piece, u, change), piece.sampling.multipliers
            value -= total(terms.value, multipliers)
            gradient -= piece.predictors.gradient(terms.gradient, multipliers)
            hessian -= piece.predictors.hessian(terms.hessian, multipliers)
        return float(value) if math.isfinite(value) else math.inf, gradient, hessian

    def by_pieces(self, u: FloatArray) -> Iterator[tuple[RowModel, Terms]]:
        """All the rows, with their terms."""
        return ((piece, self._terms(piece, u, CHANGE)) for piece in self.model.pieces)

    def scores(self, u: FloatArray) -> FloatArray:
        """Each row's score, (q, n)."""
        return np.hstack([p.predictors.expanded(terms.gradient) for p, terms in self.by_pieces(u)])

    def score_variance(self, u: FloatArray) -> FloatArray:
        """K, the sum over independent units of the outer products of their scores."""
        if self.model.sampling.units is not None:
            return self.model.sampling.variance(self.scores(u))
        variance = np.zeros((len(u), len(u)))
        for piece, terms in self.by_pieces(u):
            variance += piece.sampling.variance(piece.predictors.expanded(terms.gradient))
        return variance

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        return starts.pools(self._summary, rng)

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        """The best coefficients so far are a better pilot than any other."""
        model, main = self.model, self.model.main
        if main is None or main.alike or starts.has_single_peak(model) or self._is_long:
            return ()
        return starts.around(model, minima[0].u[: main.x.shape[1]], model.law.pools)

    def surrogate(self, rng: np.random.Generator) -> "Likelihood | None":
        if not self._is_long or is_normal_linear(self.model):  # Least squares is the answer.
            return None
        counts = subsample(self.model.sampling.row_counts, rng, self._subsample_size)
        return (
            None if counts is None else Likelihood(self.model.reweighted(counts), provisional=True)
        )

    def known_minima(self) -> Sequence[Minimum]:
        model = self._summary
        if model.law.family.has_corners:
            points = starts.corners(model, starts.corner_pools(model))
        elif not model.predictors.alike and has_walls(model.law):
            points = starts.corners(model, self._sample_maximum)
        else:
            return ()
        edges = ((u >= self.high).astype(np.int64) - (u <= self.low) for u in points)
        found = [Minimum(u, self.value(u), edge) for u, edge in zip(points, edges, strict=True)]
        return [minimum for minimum in found if minimum.value < math.inf]

    def _sample_maximum(self, x: FloatArray, share: FloatArray) -> list[FloatArray]:
        """Of values that all have one law, whose search can follow a moving end."""
        sample = Likelihood(_as_sample(self.model, x, share * self.model.nobs))
        return [
            best.u[None] for best in search(sample, generator(0))[:1] if not sample.degenerate(best)
        ]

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
        return self._summary is self.model and self.model.sampling.size > 3 * self._subsample_size

    def _terms(self, piece: RowModel, u: FloatArray, change: float) -> Terms:
        if piece is not self.model:
            return piece.terms(u, change)
        # Checks of a fit ask again for the terms at which the descent ended.
        key, last = (u.tobytes(), change), self._last
        if last is None or last[0] != key:
            self._last = last = key, piece.terms(u, change)
        return last[1]


def is_normal_linear(model: RowModel) -> bool:
    """Whether the rows are exact and normal, with a linear mean and one scale."""
    law, linear = model.law, model.predictors.linear
    usual = law.conversion is None and all(each is None for each in linear[1:])
    mean_only = model.main is None or law.chart.names[0] == "loc"
    return law.family.name == "norm" and model.observations.plain and usual and mean_only


def _condensed(model: RowModel) -> RowModel:
    """A few rows with a sample's sufficient statistics, or else the model itself."""
    law, is_sample = model.law, model.predictors.constant and model.observations.plain
    if model.sampling.size <= _MANY or not (is_sample and law.analytic):
        return model
    values, weights = [], []
    for piece in model.pieces:
        x, own = piece.observations.x, piece.sampling.multipliers
        own = np.ones(len(x)) if own is None else own
        few = law.family.condense(x, own / own.sum()) if len(x) > 2 else x
        if few is None or not np.isfinite(few).all():
            return model
        values.append(few)
        weights.append(own if few is x else np.full(len(few), own.sum() / len(few)))
    return _as_sample(model, np.concatenate(values), np.concatenate(weights))


def _as_sample(model: RowModel, x: FloatArray, multipliers: FloatArray) -> RowModel:
    law = model.law
    predictors = Predictors.constants(len(x), len(law.free))
    seen = Observations.standardised(law.units, x)
    return RowModel(law, predictors, seen, Sampling(len(x), multipliers), law.chart)
