"""The divergence of a row model from its data.

Each row is compared with its own distribution, as in Ghosh and Basu, "Robust estimation for
independent non-homogeneous observations using density power divergence with applications to linear
regression".
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rootn.estimators.divergence import degeneracy, kernels
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.power_sums import PowerSums
from rootn.estimators.divergence.starts import Starts, has_frequencies, impossible
from rootn.models import starts as model_starts
from rootn.models.families.base import peaks
from rootn.models.gaps import link_gaps, row_support_gaps
from rootn.models.kinks import fine_gradient, has_kink, may_have_kinks
from rootn.models.observation import taken
from rootn.models.predictors import total
from rootn.models.row_model import RowModel
from rootn.models.special import stirling_rest
from rootn.models.support import fixed_ends
from rootn.models.terms import CHANGE, Terms
from rootn.optimize.criterion import Criterion, Derivatives, Minimum
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError

# How many of the dips along a single coordinate are descended from.
_MOST_DIPS = 8
# A row with less weight than this is left out of derivatives, as its score may be infinite.
_NO_WEIGHT = 1e-40
# Beyond this on a log or logit scale a row is improbable enough, and squares are still floats.
_FARTHEST = 300.0


class ComparedRows(NamedTuple):
    """Some of the rows."""

    model: RowModel
    x: FloatArray
    """Their standardised values, with a possible one in place of any that is ``outside``."""
    outside: BoolArray | None
    log_g: FloatArray
    """The logarithm of each value's frequency, or else of the typical density."""


class RowTerms(NamedTuple):
    """Each row's part of the divergence, over e^shift, with derivatives in its own coordinates."""

    loss: Terms
    weighted_scores: FloatArray
    log_f: FloatArray
    power_sum: Terms
    shift: float


class Divergence(Criterion):
    """n S/(1 + α), less a constant, with densities measured against the typical one, e^level.

    That makes a standard error add about ½, whatever the spread of the data. Counts that share one
    law are compared with their frequencies. Elsewhere λ is 0, so the data's density cancels, and
    the typical density takes its place. With B < 0 the divergence can overflow, so the value is
    n log(1 + S), which has the same minima.
    """

    def __init__(self, model: RowModel, member: Member, starts: Starts) -> None:
        super().__init__(model.chart)
        self.model, self.member, self.starts, self.level = model, member, starts, starts.level
        law, self.has_frequencies = model.law, has_frequencies(model)
        # Frequencies are of all the rows, and so is the shift of B < 0.
        self.pieces = [
            self.piece(own) for own in ([model] if self.has_frequencies else model.pieces)
        ]
        self.powers, self.sums = self._powers(), PowerSums(law, *starts.outline, self.level)
        self.keep = min(law.family.keep, 4) if law.analytic else 1
        if not law.analytic:
            self.resolution = 1e-6
        if member.alpha and not law.family.discrete:
            self.precision = 1e-6  # Where more digits matter, at a jump, a start supplies them.
        self.row_gaps = link_gaps(model)
        if may_have_kinks(model) and row_support_gaps(model) is None:  # At a moving end it jumps.
            self.slopes = self._slopes
        self._verdicts: dict[Minimum, str | None] = {}
        self._last: tuple[tuple[bytes, float], list[RowTerms]] | None = None

    def piece(self, model: RowModel) -> ComparedRows:
        x, outside = model.observations.x, impossible(model)
        log_g = np.full(len(x), self.level)
        if self.has_frequencies:
            cell = np.unique(x, return_inverse=True)[1] if (x[1:] <= x[:-1]).any() else None
            share = model.sampling.share
            log_g = np.log(share if cell is None else np.bincount(cell, share)[cell])
        if not outside.any():
            return ComparedRows(model, x, None, log_g)
        return ComparedRows(model, np.where(outside, self.starts.outline[0][0], x), outside, log_g)

    def coordinates(self, piece: ComparedRows, u: FloatArray) -> list[Any]:
        w, law = piece.model.predictors.values(u), self.model.law
        j, is_linked = law.main_index, law.family.discrete and law.analytic
        if self.member.alpha and isinstance(w[j], np.ndarray) and law.conversion is None:
            w[j] = w[j].clip(-_FARTHEST, _FARTHEST) if is_linked or law.chart.bounded[j] else w[j]
        return w

    def log_density(self, piece: ComparedRows, w: list[Any]) -> FloatArray:
        return _possible(piece, self.model.law.logpdf(piece.x, w))

    def value(self, u: FloatArray) -> float:
        whole, shift = 0.0, 0.0
        for piece in self.pieces:
            losses, shift = self._losses(piece, self.coordinates(piece, u))
            whole += total(losses, piece.model.sampling.multipliers)
        return self._finished(whole, shift)[0]

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        whole, gradient, hessian = 0.0, np.zeros(len(u)), np.zeros((len(u), len(u)))
        parts = self.by_rows(u, change)
        for piece, rows in zip(self.pieces, parts, strict=True):
            predictors, multipliers = piece.model.predictors, piece.model.sampling.multipliers
            whole += total(rows.loss.value, multipliers)
            gradient += predictors.gradient(rows.loss.gradient, multipliers)
            hessian += predictors.hessian(rows.loss.hessian, multipliers)
        value, scale = self._finished(whole, parts[0].shift)
        if value < math.inf and degeneracy.dead_end(self, u, parts) is not None:
            return value, np.zeros(len(u)), np.eye(len(u))  # No estimate lies further down.
        if self.member.b >= 0:
            return value, gradient, hessian
        gradient = scale * gradient
        return value, gradient, scale * hessian - np.outer(gradient, gradient) / self.model.nobs

    def is_kinked(self, u: FloatArray) -> bool:
        return self.slopes is not None and has_kink(self.model, u)

    def by_rows(self, u: FloatArray, change: float = CHANGE) -> list[RowTerms]:
        """For each piece. Checks of a fit ask again for the terms at which a descent ended."""
        key, last = (u.tobytes(), change), self._last
        if last is None or last[0] != key:
            self._last = last = key, [self._row_terms(piece, u, change) for piece in self.pieces]
        return last[1]

    def cells(self, piece: ComparedRows, log_f: FloatArray) -> tuple[FloatArray, float]:
        return kernels.cell_terms(log_f, piece.log_g, self.level, self.powers)

    def log_density_terms(self, piece: ComparedRows, w: list[Any], change: float = CHANGE) -> Terms:
        """With derivatives of zero in the rows that have no weight."""
        law, size = self.model.law, len(piece.x)
        terms = law.terms(piece.x, w, change) if law.analytic else None
        log_f = self.log_density(piece, w) if terms is None else _possible(piece, terms.value)
        power = max(min(self.member.b, self.member.alpha), 0)
        kept = power * (log_f - self.level) > math.log(_NO_WEIGHT)
        if kept.all():
            return Terms(log_f, *(terms or law.terms(piece.x, w, change))[1:])
        if terms is not None:
            return Terms(log_f, np.where(kept, terms[1], 0), np.where(kept, terms[2], 0))
        scores, hessians = np.zeros((len(law.free), size)), np.zeros((len(w), len(w), size))
        if kept.any():
            _, scores[:, kept], hessians[..., kept] = law.terms(
                piece.x[kept], taken(w, kept), change
            )
        return Terms(log_f, scores, hessians)

    def reported(self, value: float) -> float:
        """In the user's units: S, or without frequencies its part that the model changes."""
        alpha, mean = self.member.alpha, value / self.model.nobs
        level = self.level - math.log(self.model.law.units.spread)
        if self.has_frequencies:
            mean = float(np.expm1(mean + 1)) if self.member.b < 0 else mean + 1
            return max(mean, 0.0) * (1 + alpha) * math.exp(alpha * level)
        if not alpha:
            return mean - level
        return float(((1 + alpha) * mean - 1 / alpha) * np.exp(alpha * level))

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        law = self.model.law
        if self.has_frequencies and law.family.poisson and law.canonical_link:
            return model_starts.around(self.model, None, lambda *_: self._poisson_dips())
        if len(self.low) > 1 or not (pools := self.starts.pools):
            return self.starts.pools
        # Along a line, every dip among the starts can be seen at once.
        line = np.unique(np.concatenate(pools))
        if law.family.discrete:  # A start on the boundary hides any dip just inside it.
            line = np.union1d(line, line.clip(-4, max(4, np.median(line))))
        line = line[np.r_[True, np.diff(line) > 1e-3 * min(1, math.exp(self.level))]]
        dips = peaks(-self.screen(line[:, None]), _MOST_DIPS)
        return [line[index].reshape(1, 1) for index in dips or [0]]

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        return self.starts.near(minima[0])

    def surrogate(self, rng: np.random.Generator) -> "Divergence | None":
        rows = self.starts.subsample
        is_long = 3 * rows.sampling.size < self.model.sampling.size
        return Divergence(rows, self.member, self.starts) if is_long else None

    def canonical(self, u: FloatArray) -> FloatArray:
        return model_starts.relabelled(self.model, u)

    def degeneracy(self, minimum: Minimum) -> str | None:
        """Why ``minimum`` is no estimate, if it is not. The search asks this again and again."""
        if minimum not in self._verdicts:
            self._verdicts[minimum] = degeneracy.verdict(self, minimum)
        return self._verdicts[minimum]

    def degenerate(self, minimum: Minimum) -> bool:
        return self.degeneracy(minimum) is not None

    def _losses(self, piece: ComparedRows, w: list[Any]) -> tuple[FloatArray, float]:
        cells, shift = self.cells(piece, self.log_density(piece, w))
        empty = self.powers.h * math.exp(-shift) / (1 + self.member.alpha)
        return cells[0] + empty * self.sums.total(w, self.member.alpha), shift

    def _slopes(self, u: FloatArray) -> FloatArray:
        def of(piece: ComparedRows) -> FloatArray:
            w = self.coordinates(piece, u)
            return fine_gradient(piece.model, lambda at: self._losses(piece, at)[0], w)

        return np.asarray(np.sum([of(piece) for piece in self.pieces], axis=0))

    def _row_terms(self, piece: ComparedRows, u: FloatArray, change: float) -> RowTerms:
        alpha, w = self.member.alpha, self.coordinates(piece, u)
        log_f, scores, hessians = self.log_density_terms(piece, w, change)
        (excess, slope, curvature, weight, _), shift = self.cells(piece, log_f)
        sums, empty = self.sums.derivatives(w, alpha), self.powers.h * math.exp(-shift)
        loss = Terms(
            excess + empty / (1 + alpha) * sums.value,
            slope * scores + empty * sums.gradient,
            slope * hessians + curvature * scores * scores[:, None] + empty * sums.hessian,
        )
        return RowTerms(loss, weight * scores, log_f, sums, shift)

    def _finished(self, whole: float, shift: float) -> tuple[float, float]:
        """The value, and its derivative in the rows' total loss."""
        nobs = self.model.nobs
        if not math.isfinite(whole):
            return math.inf, 0.0
        if self.member.b >= 0:
            # Taking off n keeps the value as large as its terms, for tolerances to go by.
            return float(whole - nobs * self.has_frequencies), 1.0
        argument = max(whole / nobs, 0.0) + math.exp(-shift)
        return nobs * (shift + float(np.log(argument)) - 1), float(np.reciprocal(argument))

    def _powers(self) -> kernels.Powers:
        member, law = self.member, self.model.law
        if member.is_average:
            return kernels.Powers(member.a, member.b, 1.0, 0.0)
        lower, upper, _ = fixed_ends(law.family, law.held)
        if len(self._frequencies()[0]) > upper - lower:  # No cell is empty.
            return kernels.Powers(member.a, member.b, 0.0, 1.0)
        if (weight := member.empty_cell_weight) is not None:
            return kernels.Powers(member.a, member.b, weight, 1 - weight * member.a)
        if member.a <= 0:
            raise EstimationError(
                f"With {member}, A = {member.a:g} is not positive, so an empty cell makes the "
                "divergence infinite for every parameter, and these data leave cells empty. Give "
                "them a finite weight with empty_cell_weight=1 (the penalized estimator), or raise "
                "lam=."
            )
        return kernels.Powers(member.a, member.b, 1 / member.a, 0.0)

    def _frequencies(self) -> tuple[FloatArray, FloatArray]:
        """The distinct counts within the support, and their log frequencies."""
        _, x, outside, log_g = self.pieces[0]
        x, log_g = (x, log_g) if outside is None else (x[~outside], log_g[~outside])
        x, first = np.unique(x, return_index=True)
        return x, log_g[first]

    def _poisson_dips(self) -> list[FloatArray]:
        (x, log_g), power = self._frequencies(), 1 + self.member.alpha
        cells = np.array([x, -stirling_rest(x), log_g, np.exp(power * log_g)])
        anchors, table = self.starts.outline[0], kernels.poisson_table(power)
        places, heights = kernels.poisson_dips(anchors, cells, self.powers, table)
        return list(places[heights.argsort()[:_MOST_DIPS], None, None])


def _possible(piece: ComparedRows, log_f: FloatArray) -> FloatArray:
    log_f = np.fmax(log_f, -np.inf)
    return log_f if piece.outside is None else np.where(piece.outside, -np.inf, log_f)
