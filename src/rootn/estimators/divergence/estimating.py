"""The estimating equation at a minimum: its rows' weights and terms, and their moments."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rootn.data.arrays import require_whole
from rootn.estimators.divergence.criterion import Divergence
from rootn.estimators.divergence.starts import has_one_law
from rootn.inference.jackknife import Contributions, Jackknife, jackknife
from rootn.models.observation import Observations, taken
from rootn.models.pilots import remoteness
from rootn.models.sampling import Sampling
from rootn.models.terms import Terms
from rootn.optimize.curvature import covariance
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError

# A row is discounted if it has less than this weight, and this share of a typical density.
_LOW_WEIGHT, _RARE = 0.5, 0.01
# At α = 0 a typical density is measured with this power instead.
_LEAST_POWER = 0.05
# In spreads from the middle of the predictors.
_HIGH_LEVERAGE = 10


class Standing(NamedTuple):
    """How each row stands with the model."""

    weight: FloatArray
    """What multiplies its score, where the model's own observations have 1 on average."""
    log_rarity: FloatArray
    """The logarithm of its density over a typical one."""

    @property
    def discounted(self) -> BoolArray:
        return np.asarray((self.weight < _LOW_WEIGHT) & (self.log_rarity < math.log(_RARE)))


class Equation:
    """J is its slope and V the variance of its terms, both as totals over the rows.

    Callers silence NumPy's warnings.
    """

    def __init__(self, criterion: Divergence, u: FloatArray) -> None:
        self.criterion, self.model, self.u = criterion, criterion.model, u
        self._rows = list(zip(criterion.pieces, criterion.by_rows(u), strict=True))
        self._moments: dict[float, list[Terms]] = {}

    @cached_property
    def standing(self) -> Standing:
        criterion, parts = self.criterion, []
        alpha, power = criterion.member.alpha, max(criterion.member.alpha, _LEAST_POWER)
        for piece, rows in self._rows:
            log_f, log_g = rows.log_f - criterion.level, piece.log_g - criterion.level
            weight = np.exp(criterion.member.b * (log_f - log_g) + alpha * log_g)
            typical = rows.power_sum.value
            if power > alpha:
                typical = criterion.sums.total(criterion.coordinates(piece, self.u), power)
            parts.append([weight / rows.power_sum.value, log_f - np.log(typical) / power])
        return Standing(*np.hstack(parts))

    def losses(self) -> FloatArray:
        """How the criterion changes with each row's count, less a constant."""
        criterion, power = self.criterion, 1 + self.criterion.member.alpha
        return np.hstack(
            [r.power_sum.value / power - criterion.cells(p, r.log_f)[0][4] for p, r in self._rows]
        )

    @cached_property
    def slope(self) -> FloatArray:
        """J, from the data."""
        parts = [
            piece.model.predictors.hessian(rows.loss.hessian, piece.model.sampling.multipliers)
            for piece, rows in self._rows
        ]
        return np.asarray(sum(parts))

    def functions(self) -> FloatArray:
        """Each row's term, (q, n)."""
        pairs = zip(self._rows, self._centres, strict=True)
        return np.hstack(
            [p.model.predictors.expanded(r.weighted_scores - c) for (p, r), c in pairs]
        )

    def functions_at(self, values: FloatArray, *, at_model: bool) -> FloatArray:
        """The terms that observations of these ``values`` would have."""
        criterion, model, member = self.criterion, self.model, self.criterion.member
        if has_one_law(model):
            model = model.take(np.zeros(len(values), np.int64), Sampling(len(values)))
        elif len(values) not in (1, size := model.sampling.size):
            raise InputError(f"values needs one response, or one for each of {size} rows.")
        values = np.broadcast_to(values, model.sampling.size)
        if model.law.family.discrete:
            require_whole(values, "values", None)
        model = replace(model, observations=Observations(model.law.units, values))
        piece = criterion.piece(model)
        log_f, scores, _ = criterion.log_density_terms(
            piece, w := criterion.coordinates(piece, self.u)
        )
        if (member.alpha if at_model else member.b) <= 0 and (log_f == -np.inf).any():
            raise InputError(f"values must lie within the support of {model.label}.")
        if at_model or member.is_average:
            log_weight = member.alpha * (log_f - criterion.level)
            centre = criterion.sums.derivatives(w, member.alpha).gradient
        else:
            (own, rows), centre = self._rows[0], self._centres[0]
            log_g = dict(zip(own.model.observations.lower.tolist(), own.log_g, strict=True))
            log_g_at = np.array([log_g.get(value, np.nan) for value in values.tolist()])
            log_weight = member.b * log_f + (member.a - 1) * log_g_at - rows.shift
            # Mass ε in an empty cell moves the estimate by ε^A; a penalty makes it jump.
            slowly = member.a > 1 and not criterion.powers.slack
            unseen = np.where(slowly | (log_f == -np.inf), -np.inf, np.inf)
            log_weight = np.where(
                np.isnan(log_g_at), unseen, log_weight - member.alpha * criterion.level
            )
        return model.predictors.expanded(np.exp(log_weight.clip(max=600)) * scores - centre)

    def at_model(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """J and V if the model is true. At α = 0, without weights, both are Fisher's information.

        Discounted rows of high leverage are left out, or they would claim a false precision.
        """
        slope, variance = np.zeros((2, len(self.u), len(self.u)))
        parts = self._moments_of(alpha), self._moments_of(2 * alpha), self._split(~self._spurious)
        for (piece, _), once, twice, kept in zip(self._rows, *parts, strict=True):
            predictors, sampling = piece.model.predictors, piece.model.sampling
            spread = twice.hessian - once.gradient * once.gradient[:, None]
            spread = spread if sampling.weights is None else spread * sampling.weights
            slope += predictors.hessian(np.where(kept, once.hessian, 0), sampling.multipliers)
            variance += predictors.hessian(np.where(kept, spread, 0), sampling.multipliers)
        return slope, variance

    def jackknife(self, free: BoolArray, *, kinked: bool) -> Jackknife:
        """Discounted rows are expected to add no curvature, unless none would be left."""
        moments = self._moments_of(self.criterion.member.alpha)
        for counted in (~self.standing.discounted, np.ones(self.model.sampling.size, bool)):
            pieces = []
            parts = zip(self._rows, self._centres, moments, self._split(counted), strict=True)
            for (piece, rows), centre, own, kept in parts:
                expected = np.where(kept, own.hessian, 0)
                scores, observed = rows.weighted_scores - centre, rows.loss.hessian
                pieces.append(
                    Contributions(
                        piece.model.predictors,
                        piece.model.sampling,
                        scores,
                        expected if kinked else observed,
                        expected,
                    )
                )
            total = sum(p.predictors.hessian(p.expected, p.sampling.multipliers) for p in pieces)
            if counted.all() or covariance(np.asarray(total), None, free) is not None:
                break
        return jackknife(pieces, self.model.sampling, free)

    def log_peak(self) -> float:
        """The logarithm of the largest density that a row has, or that one law of counts has."""
        criterion = self.criterion
        if criterion.has_frequencies:
            return criterion.sums.log_peak(taken(self.model.predictors.values(self.u), 0))
        return max(float(rows.log_f.max()) for _, rows in self._rows)

    def beyond_support(self) -> BoolArray:
        """The rows that the fitted model cannot give."""
        beyond = []
        for piece, _ in self._rows:
            lower, upper = self.model.law.support(self.criterion.coordinates(piece, self.u))
            own = (piece.x < lower) | (piece.x > upper)
            beyond.append(own if piece.outside is None else own | piece.outside)
        return np.hstack(beyond)

    def has_finite_variance(self) -> bool:
        sums, alpha = self.criterion.sums, self.criterion.member.alpha
        w = (self.criterion.coordinates(piece, self.u) for piece, _ in self._rows)
        return not any(np.isnan(sums.total(own, 2 * alpha)).any() for own in w)

    @property
    def _centres(self) -> list[FloatArray]:
        """What is taken from each piece's weighted scores, so that their mean is zero."""
        if self.criterion.member.is_average:
            return [rows.power_sum.gradient for _, rows in self._rows]
        return [(self._rows[0][1].weighted_scores @ self.model.sampling.share)[:, None]]

    def _moments_of(self, alpha: float) -> list[Terms]:
        if alpha not in self._moments:
            w = (self.criterion.coordinates(piece, self.u) for piece, _ in self._rows)
            self._moments[alpha] = [self.criterion.sums.moments(own, alpha) for own in w]
        return self._moments[alpha]

    @cached_property
    def _spurious(self) -> BoolArray:
        main, some = self.model.main, self.criterion.starts.subsample.main
        if main is None or some is None:
            return np.zeros(self.model.sampling.size, bool)
        return np.asarray((remoteness(main.x, some.x) > _HIGH_LEVERAGE) & self.standing.discounted)

    def _split(self, rows: BoolArray) -> list[BoolArray]:
        size = len(self._rows[0][0].x)
        return [rows[begin : begin + size] for begin in range(0, len(rows), size)]
