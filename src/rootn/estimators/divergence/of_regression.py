"""The density power divergence of a regression.

Each row is compared with its own distribution, as in Ghosh and Basu, "Robust estimation for
independent non-homogeneous observations using density power divergence with applications to linear
regression".
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rootn.estimators.divergence import regression_starts as starts
from rootn.estimators.divergence.criterion import LEAST_POWER, Divergence, Standing
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.row_powers import (
    CURVATURE,
    FARTHEST_ETA,
    SCORE,
    SQUARES,
    TOTAL,
    row_powers,
)
from rootn.inference.bootstrap import subsample
from rootn.models.regression import Design
from rootn.models.terms import pieces
from rootn.optimize.criterion import Derivatives, Minimum
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# A row that bends the criterion less than this says nothing about the coefficients.
_NO_INFORMATION = 1e-9
# In spreads from the middle of the predictors.
_HIGH_LEVERAGE = 10
# A row with a coefficient to itself has a leverage of 1, and no residual to correct.
_MOST_LEVERAGE = 0.9


class RegressionDivergence(Divergence):
    def __init__(self, design: Design, member: Member, rng: np.random.Generator) -> None:
        self.design, self._width = design, design.x.shape[1]
        self._pieces = list(pieces(len(design.y), 4))
        self._counts, rows = design.row_counts, starts.Rows(design, rng)
        self._floor = -math.inf
        """The log scale below which the model has shrunk onto some rows."""
        if design.response.name == "bernoulli":
            self._starts, scales = starts.binary_fits(rows, rng), np.ones(1)
        else:
            self._starts, scales = starts.trimmed_fits(rows, rng)
        if design.response.discrete:
            spread = design.response.information(design.eta(self._starts[0]), self._extra(scales))
            level = -math.log1p(2 * math.pi * np.nan_to_num(np.median(spread))) / 2
        else:
            rounding = 1e-13 + 1e-15 * abs(design.units.centre) / design.units.spread
            scales = np.maximum(scales, rounding)
            level = -math.log(3 * (design.held_dispersion or scales[0]))
            self._floor = math.log(max(1e-6 * scales[0], 2 * rounding))
        if design.estimates_dispersion:
            last = -2 * np.log(scales.clip(0.05, 3)) if design.response.discrete else np.log(scales)
            self._starts = np.column_stack([self._starts, last])
        super().__init__(design, member, level)
        self._unit = float(np.exp(-member.alpha * level))

    def value(self, u: FloatArray) -> float:
        total = sum(self._counts[rows] @ self._losses(u, rows) for rows in self._pieces)
        return float(total) if math.isfinite(total) else math.inf

    def derivatives(self, u: FloatArray) -> Derivatives:
        size = len(u)
        if self._collapsed(u):  # Nothing lies further down: let the descent end here.
            return self.value(u), np.zeros(size), np.eye(size)
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for rows in self._pieces:
            losses, pulls, bends = self._terms(u, rows)
            value += float(self._counts[rows] @ losses)
            gradient[: self._width] -= (pulls[0] * self._counts[rows]) @ self.design.x[rows]
            gradient[self._width :] -= pulls[1:] @ self._counts[rows]
            hessian += self._matrix(bends, rows)
        return float(value) if math.isfinite(value) else math.inf, gradient, hessian

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        plain = self.design.rough_start()[None]
        # The likelihood has one maximum.
        return [self._starts, plain] if self.member.alpha else [plain]

    def surrogate(self, rng: np.random.Generator) -> "RegressionDivergence | None":
        counts = subsample(self._counts, rng, max(3000, 200 * len(self.low)))
        if counts is None:
            return None
        return RegressionDivergence(self.design.reweighted(counts), self.member, rng)

    def _degeneracy(self, minimum: Minimum) -> str | None:
        if self._collapsed(minimum.u):
            return (
                "it falls without bound as the scale shrinks onto rows that are fitted exactly. "
                "Ties or too few rows cause this; try a larger alpha= or hold the scale with fixed="
            )
        if self._runs_off(minimum.u):
            return (
                "it keeps falling as the coefficients run to infinity, since the rows that it does "
                "not discount leave them open (separation). Try a smaller alpha=, or fewer terms"
            )
        return None

    def pulls(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        for rows in self._pieces:
            yield self._spread_out(self._terms(u, rows)[1], rows), self._counts[rows]

    def cautious_variance(self, u: FloatArray) -> tuple[FloatArray, str]:
        """HC3: each term over one less its row's leverage, in a fit with the robust weights."""
        x, weights = self.design.x, np.empty(len(self.design.y))
        for rows in self._pieces:
            weights[rows] = self.design.response.information(
                self._eta(u, rows), self.design.extra(u, rows)
            ) * np.exp(self.member.alpha * (self._log_f(u, rows) - self.level))
        counted = weights * self._counts
        inverse = np.linalg.pinv(
            sum((x[rows].T * counted[rows]) @ x[rows] for rows in self._pieces)
        )
        total = np.zeros((len(u), len(u)))
        for rows, (pulls, counts) in zip(self._pieces, self.pulls(u), strict=True):
            leverage = weights[rows] * ((x[rows] @ inverse) * x[rows]).sum(axis=1)
            total += (pulls * (counts / (1 - leverage.clip(0, _MOST_LEVERAGE)) ** 2)) @ pulls.T
        return total, "HC3"

    def pulls_at(self, u: FloatArray, values: FloatArray, *, at_model: bool) -> FloatArray:
        design = self.design
        if len(values) not in (1, len(design.y)):
            raise InputError(f"values needs one response, or one for each of {len(design.y)} rows.")
        values = np.broadcast_to(values, design.y.shape)
        design.response.check(values, design.trials, "values", None)
        y = design.units.standardise(values)
        parts = [self._spread_out(self._terms(u, rows, y[rows])[1], rows) for rows in self._pieces]
        return np.hstack(parts)

    def at_model(self, u: FloatArray, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Discounted rows of high leverage are left out, or they would claim a false precision."""
        curvature, variance = np.zeros((2, len(u), len(u)))
        if (spurious := starts.remoteness(self.design.x) > _HIGH_LEVERAGE).any():
            spurious &= self.standing(u).discounted
        for rows in self._pieces:
            once, twice = self._sums(u, rows, alpha), self._sums(u, rows, 2 * alpha)
            once[:, spurious[rows]] = twice[:, spurious[rows]] = 0
            first, second = once[SCORE]
            products = np.array([first * first, first * second, second * second])
            curvature += self._matrix(once[SQUARES], rows)
            variance += self._matrix(twice[SQUARES] - products, rows)
        return curvature, variance

    def losses(self, u: FloatArray) -> FloatArray:
        return np.concatenate([self._losses(u, rows) for rows in self._pieces])

    def standing(self, u: FloatArray) -> Standing:
        alpha, power, parts = self.member.alpha, max(self.member.alpha, LEAST_POWER), []
        for rows in self._pieces:
            log_f = self._log_f(u, rows) - self.level
            weight = np.exp(alpha * log_f) / self._whole(u, rows, alpha)
            parts.append([weight, log_f - np.log(self._whole(u, rows, power)) / power])
        return Standing(*np.hstack(parts))

    def log_peak(self, u: FloatArray) -> float:
        return max(float(self._log_f(u, rows).max()) for rows in self._pieces)

    @property
    def _log_spread(self) -> float:
        return math.log(self.design.units.spread)

    def _extra(self, scales: FloatArray) -> Any:
        """`Design.extra` for the first start."""
        if self.design.estimates_dispersion:
            return scales[0].clip(0.05, 3) ** -2
        return self.design.extra(np.zeros(1))

    def _eta(self, u: FloatArray, rows: slice) -> FloatArray:
        eta = self.design.eta(u, rows)
        return eta.clip(-FARTHEST_ETA, FARTHEST_ETA) if self._capped else eta

    @property
    def _capped(self) -> bool:
        return self.design.response.discrete and self.member.alpha > 0

    def _log_f(self, u: FloatArray, rows: slice) -> FloatArray:
        design = self.design
        return design.response.logpdf(design.y[rows], self._eta(u, rows), design.extra(u, rows))

    def _sums(self, u: FloatArray, rows: slice, alpha: float) -> FloatArray:
        extra = self.design.extra(u, rows)
        sums = row_powers(self.design.response, self._eta(u, rows), extra, alpha)
        return np.asarray(np.exp(-alpha * self.level) * sums)

    def _whole(self, u: FloatArray, rows: slice, alpha: float) -> Any:
        return self._sums(u, rows, alpha)[TOTAL] if alpha else 1.0

    def _losses(self, u: FloatArray, rows: slice) -> FloatArray:
        return self._loss(self._log_f(u, rows), self._whole(u, rows, self.member.alpha))

    def _loss(self, log_f: FloatArray, whole: Any) -> FloatArray:
        alpha = self.member.alpha
        if not alpha:
            return self.level - log_f
        gain = np.expm1(alpha * (log_f - self.level))
        return np.asarray((whole - 1) / (1 + alpha) - gain / alpha)

    def _terms(
        self, u: FloatArray, rows: slice, y: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each row's loss, minus its gradient, and its Hessian's lower triangle."""
        design, alpha = self.design, self.member.alpha
        log_f, scores, bends = design.response.formulas(
            design.y[rows] if y is None else y, self._eta(u, rows), design.extra(u, rows)
        )
        weight = np.exp(alpha * (log_f - self.level)) if alpha else np.ones(len(log_f))
        sums = self._sums(u, rows, alpha) if alpha else np.zeros((9, len(log_f)))
        pairs = [(0, 0), (1, 0), (1, 1)] if design.estimates_dispersion else [(0, 0)]
        pulls = np.array([weight * score for score in scores[: 1 + design.estimates_dispersion]])
        hessian = np.array(
            [
                alpha * pulls[j] * scores[k] + weight * bend
                for (j, k), bend in zip(pairs, bends, strict=False)
            ]
        )
        if not weight.all():  # The scores of such rows may be infinite.
            pulls[:, weight == 0] = hessian[:, weight == 0] = 0
        pulls -= sums[SCORE][: len(pulls)]
        return self._loss(log_f, sums[TOTAL]), pulls, sums[CURVATURE][: len(pairs)] - hessian

    def _spread_out(self, pulls: FloatArray, rows: slice) -> FloatArray:
        """From terms in η and the dispersion to terms in the chart's coordinates."""
        return np.vstack([self.design.x[rows].T * pulls[0], pulls[1:]])

    def _matrix(self, triangle: FloatArray, rows: slice) -> FloatArray:
        x, counts, width = self.design.x[rows], self._counts[rows], self._width
        matrix = np.empty((len(self.low), len(self.low)))
        matrix[:width, :width] = (x.T * (counts * triangle[0])) @ x
        if self.design.estimates_dispersion:
            matrix[-1, :-1] = matrix[:-1, -1] = (counts * triangle[1]) @ x
            matrix[-1, -1] = counts @ triangle[2]
        return matrix

    def _collapsed(self, u: FloatArray) -> bool:
        return self.design.estimates_dispersion and bool(u[-1] < self._floor)

    def _runs_off(self, u: FloatArray) -> bool:
        """Whether the rows that still bend the criterion leave some coefficient undetermined."""
        unit = 1.0 if self.design.response.discrete else self.design.extra(u) ** 2
        bends = np.concatenate([self._terms(u, rows)[2][0] for rows in self._pieces])
        telling = np.abs(bends) * self._counts * unit > _NO_INFORMATION * min(self._unit, 1.0)
        if telling.all():
            return False
        x = self.design.x[telling]
        if len(x) < self._width:
            return True
        sizes = np.linalg.svd(np.linalg.qr(x, mode="r"), compute_uv=False)
        return bool(sizes[-1] <= 1e-11 * math.sqrt(len(telling)))
