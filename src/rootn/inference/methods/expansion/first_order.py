"""r* to the first order, from the third derivatives at the estimate.

Let f be minus the log-likelihood, A the inverse of its Hessian, and a = Ac/σ the move that raises a
function with gradient c by its error σ. With w the estimate less a value, over σ,

    r* = M + w − Kw²/6 + O(1/n)        K = f‴[a, a, a]
    M  = f‴[a, A]/2 − K/3 − tr(I⁻¹S′[a]) + cᵀI⁻¹S′[a, a]/2σ

S′ is the slope of the `Adjustment`'s S, and is zero under a canonical link. A curved function is
followed along a, and its bending in other directions adds to M.

What is left out is judged, function by function, by its *doubt*: how much the rows' curvature
bends as they move by their own standard errors, in the rows that the function rests on. For counts
that is about one over the number of events. A function with too much gets no answer here.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rootn.inference.covariance import normalised
from rootn.inference.likelihood import Likelihood, Piece, telling_rows
from rootn.inference.methods.adjustments import Covariances, Tangent
from rootn.inference.methods.expansion.cubics import REACH, Cubics
from rootn.inference.methods.expansion.forms import Forms, RowForms
from rootn.inference.methods.expansion.second_order import second_order, variance_slopes
from rootn.inference.ranges import crossing
from rootn.inference.solution import Solution
from rootn.models.row_model import RowModel
from rootn.optimize.constrained import spread_at
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray

# With more doubt than this, further terms are not worth their cost.
_HOPELESS = 0.5
_AT_ONCE = 256
# Expectations are summed over this many rows, and this many more for each coordinate.
_ROWS_SUMMED, _ROWS_FOR_EACH = 1000, 50


class Expansion:
    """Of a regular, interior maximum. Its answers are NaN wherever they are in doubt."""

    def __init__(
        self,
        solution: Solution,
        likelihood: Likelihood,
        adjustment: Callable[[RowModel], Covariances | Tangent],
    ) -> None:
        """``adjustment`` gives that of some of the rows."""
        self._solution, self._likelihood, self._adjustment = solution, likelihood, adjustment
        model, self._at = likelihood.model, solution.best.hessian_at
        self._canonical = model.law.canonical_link and model.observations.plain
        self._latest: tuple[bytes, tuple[FloatArray, FloatArray, Cubics]] | None = None

    def limits(self, target: Target, z: float) -> FloatArray:
        """(k, 2): where r* is ±z."""
        u, (errors, moves, cubics) = self._solution.u, self._expanded(target)
        w = cubics.solved(np.array([[z], [-z]]))
        w = np.array([w[0].clip(min=0), w[1].clip(max=0)])  # An interval reaches its estimate.
        w[:, ~cubics.holds(z)] = np.nan
        if target.linear:
            return np.asarray(target(u) - w * errors).T
        if np.isnan(w).all():
            return w.T
        ends = [target.each_at(u, -np.nan_to_num(side)[:, None] * moves) for side in w]
        return np.where(np.isnan(w), np.nan, ends).T

    def roots(self, target: Target, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each function's value, a number with the sign of r, and r*."""
        u, (errors, moves, cubics) = self._solution.u, self._expanded(target)
        w = (target(u) - values) / errors
        for j in () if target.linear else np.flatnonzero(cubics.holds(0.0)).tolist():
            w[j] = -crossing(_line(target.take([j]), u, moves[j]), float(values[j]), 1.0)
        usable = cubics.holds(np.fmin(np.abs(w), REACH)) & np.isfinite(w)
        return w, np.where(usable, cubics(w)[0], np.nan)

    def _expanded(self, target: Target) -> tuple[FloatArray, FloatArray, Cubics]:
        """The errors σ, the (k, q) moves a, and the cubics."""
        slopes, latest = target.jacobian(self._solution.u), self._latest
        key = slopes.tobytes() if target.linear and slopes.size < 10**6 else b""
        if key and latest is not None and latest[0] == key:  # A table asks for p-values next.
            return latest[1]
        sizes, slopes = normalised(slopes)
        moves = slopes @ self._inverse
        errors = np.sqrt(np.vecdot(moves, slopes))
        moves, slopes = moves / errors[:, None], slopes / errors[:, None]
        cubics, errors = self._cubics(moves, slopes), errors * sizes
        for j in () if target.linear else range(target.size):
            shift, doubt = self._bending(target.take([j]), moves[j], errors[j])
            cubics.shift[j] -= shift
            cubics.doubt[j] += doubt
        self._latest = key, (errors, moves, cubics)
        return errors, moves, cubics

    def _cubics(self, moves: FloatArray, slopes: FloatArray) -> Cubics:
        forms, traces = self._third_derivatives
        skew, doubt = forms(moves.T)
        shift = moves @ traces / 2 - skew / 3
        if not self._canonical and (doubt < _HOPELESS).any():
            of_space, its_traces, inverse = self._sample_space
            own, expected_doubt = of_space(moves.T, inverse.T @ slopes.T)
            own = own / 2 - moves @ its_traces
            shift, doubt = shift + own, np.maximum(doubt, expected_doubt) + np.abs(own * skew)
        doubt = doubt + np.abs(skew * shift)
        # The last term is a Poisson mean's, which keeps the far tail nearer than none would.
        cubics = Cubics(shift, np.ones_like(shift), -skew / 6, skew * skew / 36, doubt)
        if self._canonical and not self._likelihood.model.predictors.constant:
            unsure = np.flatnonzero(~cubics.holds(REACH) & (doubt < _HOPELESS))
            for begin in range(0, len(unsure), _AT_ONCE):
                some = unsure[begin : begin + _AT_ONCE]
                first = Cubics(*(part[some] for part in cubics))
                second = second_order(
                    self._likelihood, self._at, self._inverse, traces, moves[some].T, first
                )
                for part, better in zip(cubics, second, strict=True):
                    part[some] = better
        return cubics

    def _bending(self, target: Target, move: FloatArray, error: float) -> tuple[float, float]:
        """What a curved function adds to the mean of r, and to the doubt."""
        u, inverse = self._solution.u, self._inverse
        curvature = target.curvature(u) / error
        scaled = inverse @ curvature
        shift = (np.trace(scaled) - move @ curvature @ move) / 2
        ends = np.array([target.jacobian(u + side * move)[0] for side in (-REACH, REACH)])
        changes = (ends - target.jacobian(u)) / (REACH * error)
        return shift, np.vdot(scaled, scaled.T) + np.vecdot(changes @ inverse, changes).max()

    @cached_property
    def _inverse(self) -> FloatArray:
        inverse = spread_at(self._solution.best)
        return np.full((len(self._solution.u),) * 2, np.nan) if inverse is None else inverse

    @cached_property
    def _third_derivatives(self) -> tuple[Forms, FloatArray]:
        """f‴ and the doubt, and f‴[·, A]."""

        def of(piece: Piece) -> tuple[RowForms, FloatArray]:
            predictors, multipliers = piece.model.predictors, piece.model.sampling.multipliers
            leverage = piece.leverages(self._inverse)
            find = self._by_formula if self._canonical else self._by_differences
            cubic, doubt = find(piece, leverage)
            traces = predictors.gradient(np.einsum("abcn,bcn->an", cubic, leverage), multipliers)
            return RowForms.of(predictors, multipliers, cubic, doubt), traces

        parts, traces = zip(*self._likelihood.map(of, condensed=True), strict=True)
        return Forms(parts), np.sum(traces, axis=0)

    def _by_formula(self, piece: Piece, leverage: FloatArray) -> tuple[FloatArray, FloatArray]:
        _, scores, hessian = piece.terms(self._at)
        cubic = -hessian * variance_slopes(piece.model, scores)
        # No variance grows faster than the exponential of the row's move.
        growth = np.exp(REACH * np.sqrt(np.abs(leverage[0])))
        return cubic[None], (2 - growth - 1 / growth) * hessian[0] / REACH**2

    def _by_differences(self, piece: Piece, leverage: FloatArray) -> tuple[FloatArray, FloatArray]:
        model, u = piece.model, self._at
        w, hessian = model.predictors.values(u), piece.terms(u).hessian
        diagonal = hessian.diagonal().T
        # A spread is estimated with a bias, as large as the share of each row that is fitted away.
        doubt = np.abs(diagonal * np.einsum("abn,abn->n", hessian, leverage))
        cubic = np.empty((len(hessian), *hessian.shape))
        for j, own in enumerate(cubic):
            variance = leverage[j, j] if np.ndim(w[j]) else leverage[j, j, 0]
            step = REACH * np.sqrt(np.abs(variance)) + 1e-300
            ahead, behind = (
                model.observations.terms(model.law, [*w[:j], w[j] + move, *w[j + 1 :]]).hessian
                for move in (step, -step)
            )
            np.divide(behind - ahead, 2 * step, out=own)
            doubt += np.abs((ahead + behind).diagonal().T - 2 * diagonal) / REACH**2
        return cubic, doubt

    @cached_property
    def _sample_space(self) -> tuple[Forms, FloatArray, FloatArray]:
        """S′, tr(I⁻¹S′[·]) and I⁻¹."""
        u, free = self._at, self._solution.free
        size = _ROWS_SUMMED + _ROWS_FOR_EACH * len(u)
        rows = telling_rows(self._likelihood, u, self._inverse, size)
        predictors, multipliers, products, slopes = self._adjustment(rows).at_estimate()
        information, block = (
            predictors.hessian(products, multipliers, symmetric=False),
            np.ix_(free, free),
        )
        inverse = np.zeros_like(information)
        exists = np.linalg.slogdet(information[block])[0] > 0
        inverse[block] = np.linalg.inv(information[block]) if exists else np.nan
        design, solved = predictors.moves(np.eye(len(u))), predictors.moves(inverse)
        traces = sum(
            np.vecdot(one, other) * slopes[t, r]
            for r, one in enumerate(solved)
            for t, other in enumerate(design)
        )
        # A row may be expected to say far more than it did, as a stray zero among large counts is.
        leverage = np.einsum("abn,abn->n", products, predictors.leverages(self._inverse))
        forms = RowForms.of(
            predictors, multipliers, slopes, np.abs(products.diagonal().T * leverage)
        )
        return Forms([forms]), predictors.gradient(np.asarray(traces), multipliers), inverse


def _line(target: Target, u: FloatArray, move: FloatArray) -> Callable[[float], float]:
    return lambda errors: float(target(u + errors * move)[0])
