"""The jackknife of single rows, each left out by Woodbury's identity in its own few coordinates."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from rootn.inference.covariance import normalised, quadratic
from rootn.inference.jackknife.base import UNDETERMINED, Contributions, CriterionJackknife, Sums
from rootn.inference.jackknife.quartics import LeftOut, Quartics
from rootn.models.predictors import Predictors, total
from rootn.models.products import in_threads
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import BoolArray, FloatArray

# With more coordinates than this, a function is often decided by few rows, as a factor's level is.
# Pairs are then summed without the rows that hold less than this share of a row's usual o.
_WIDE, _NEGLIGIBLE = 32, 0.02
# Beside a row whose curvature is inflated more than this, tables would lose the others' digits.
_MOST_INFLATED = 100.0


class RowJackknife(CriterionJackknife):
    def __init__(
        self,
        pieces: Sequence[Contributions],
        sampling: Sampling,
        free: BoolArray,
        inverse: FloatArray | None,
    ) -> None:
        super().__init__(pieces, sampling, free, inverse)
        parts = in_threads(self._left_out, pieces, len(free))
        self._pieces, self._asked = [piece for piece, _ in parts], 0
        moves, bias, self._undetermined = np.sum([totals for _, totals in parts], axis=0)
        self._moves = self._observed_inverse @ moves @ self._observed_inverse
        self._bias = self.inverse @ bias @ self.inverse

    def freedom_at_least(self, slopes: FloatArray) -> FloatArray:
        """No function of unit variance moves a row by more than the root of its leverage."""
        if not self._same or len(self._pieces[0].scores) > 1:
            return super().freedom_at_least(slopes)

        def bounds(piece: LeftOut) -> FloatArray:
            parts = np.array([piece.scores[0] ** 2, piece.curvature[0, 0]]) * piece.leverage[0]
            return np.asarray(total(parts * parts, piece.counts))

        fourth_powers, squares = np.sum(in_threads(bounds, self._pieces, len(self.inverse)), axis=0)
        units = normalised(slopes)[1]
        variances = quadratic(self._moves, units) / quadratic(self.inverse, units)
        # Σo is at least 1, and the pairs add no more than Σo² to the denominator of ν₁.
        bound = np.minimum(2 * variances**2 / fourth_powers, 0.5 / squares)
        return np.asarray(np.minimum(bound, self.unit_count - 1))

    def _left_out(self, piece: Contributions) -> tuple[LeftOut, FloatArray]:
        """With the piece's parts of the three matrices, the first two before their inverses."""
        predictors, weights, counts = (
            piece.predictors,
            piece.sampling.weights,
            piece.sampling.counts,
        )
        scores, observed, expected = (
            part if weights is None else part * weights
            for part in (piece.scores, piece.observed, piece.expected)
        )
        leverage = predictors.leverages(self.inverse) if piece.leverage is None else piece.leverage
        inflation, alone = _inflation(expected, leverage)
        totals = np.zeros((3, *self.inverse.shape))
        if alone.any() and np.isfinite(self.inverse).all():
            totals[2] = self._alone(predictors, np.flatnonzero(alone), expected, leverage)
        curvature = _product(inflation, expected)
        if not self._same:
            inflation = (
                _inflation(observed, predictors.leverages(self._observed_inverse))[0] * ~alone
            )
        scores = np.einsum("abn,bn->an", inflation, scores)
        totals[0] = predictors.hessian(scores[:, None] * scores, counts)
        totals[1] = predictors.hessian(curvature, counts)
        return LeftOut(predictors, counts, scores, curvature, leverage), totals

    def _alone(
        self, predictors: Predictors, rows: np.ndarray, expected: FloatArray, leverage: FloatArray
    ) -> FloatArray:
        """The variance in the direction that each of these rows alone determines."""
        share = _product(expected[..., rows], leverage[..., rows]).transpose(2, 0, 1)
        own = np.linalg.svd(np.eye(len(expected)) - share)[2][:, -1].T
        gradients = predictors.take(rows).expanded(own)
        directions = self.inverse @ gradients
        return np.asarray((directions / np.vecdot(directions.T, gradients.T)) @ directions.T)

    def _sums(self, slopes: FloatArray) -> Sums:
        # Tables cost about as much as passes for this many functions.
        width, self._asked = len(slopes), self._asked + slopes.shape[1]
        if self._asked > 500 + width**4 / 30 and self._size > width**3 and self._quartics:
            return self._quartics(self._observed_inverse @ slopes, self.inverse @ slopes)
        single = self._same and len(self._pieces[0].scores) == 1
        work = self._sums_of_single if single else self._sums_of
        parts = in_threads(lambda piece: work(piece, slopes), self._pieces, len(slopes))
        return Sums(*np.sum(parts, axis=0))

    @cached_property
    def _quartics(self) -> Quartics | None:
        inflated = max(np.abs(_product(p.curvature, p.leverage)).max() for p in self._pieces)
        is_safe = inflated < _MOST_INFLATED and len(self.inverse) <= _WIDE
        return Quartics(self._pieces, len(self.inverse)) if is_safe else None

    def _sums_of_single(self, piece: LeftOut, slopes: FloatArray) -> FloatArray:
        """Where a row has one coordinate, all three are sums of its move's fourth power."""
        squares, curvature = piece.scores[0] ** 2, piece.curvature[0, 0]
        own = curvature * curvature
        weights = np.array([squares * squares, own, own * curvature * piece.leverage[0, 0]])
        weights = weights if piece.counts is None else weights * piece.counts
        sums = np.zeros((3, slopes.shape[1]))
        for rows, (move,) in piece.predictors.moves_by_block(self.inverse @ slopes):
            move = np.broadcast_to(move, (len(move), weights[:, rows].shape[1])) ** 2
            sums += weights[:, rows] @ np.square(move, out=move).T
        return sums

    def _sums_of(self, piece: LeftOut, slopes: FloatArray) -> FloatArray:
        sums = np.zeros((3, slopes.shape[1]))
        observed = piece.predictors.moves_by_block(self._observed_inverse @ slopes)
        for rows, along, _, o, q in self._working(piece, slopes):
            squares = (
                _combined(piece.scores[:, rows], along if self._same else next(observed)[1]) ** 2
            )
            counts = None if piece.counts is None else piece.counts[rows]
            sums += [total(values, counts) for values in (squares * squares, o * o, o * q)]
        return sums

    def _between_units(self, slopes: FloatArray) -> FloatArray:
        if len(slopes) > _WIDE:
            return self._between_few(slopes)
        size, count = slopes.shape
        products, diagonal = np.zeros((count, size, size)), np.zeros(count)
        for piece in self._pieces:
            for rows, _, own, _, q in self._working(piece, slopes):
                counts = None if piece.counts is None else piece.counts[rows]
                predictors = piece.predictors.take(rows)
                diagonal += total(q * q, counts)
                for k, by_rows in enumerate(np.transpose(own, (1, 0, 2))):
                    products[k] += predictors.hessian(by_rows[:, None] * by_rows, counts)
        products = self.inverse @ products
        return np.asarray(np.maximum(np.einsum("kab,kba->k", products, products) - diagonal, 0))

    def _between_few(self, slopes: FloatArray) -> FloatArray:
        """`_between_units`, of the rows that matter to each function."""
        columns: list[list[FloatArray]] = [[] for _ in slopes.T]
        diagonal = np.zeros(slopes.shape[1])
        for piece in self._pieces:
            for rows, _, own, o, q in self._working(piece, slopes):
                predictors, matters = (
                    piece.predictors.take(rows),
                    ~(o < _NEGLIGIBLE / self.unit_count),
                )
                counts = np.ones(predictors.size) if piece.counts is None else piece.counts[rows]
                diagonal += (q * q * matters) @ counts
                for k, kept in enumerate(map(np.flatnonzero, matters)):
                    by_rows = np.array([part[k, kept] for part in own]) * np.sqrt(counts[kept])
                    columns[k].append(predictors.take(kept).expanded(by_rows))
        sums = []
        for each in map(np.hstack, columns):
            products = (
                each.T @ self.inverse @ each
                if each.shape[1] < len(each)
                else each @ each.T @ self.inverse
            )
            sums.append(np.vdot(products, products.T))
        return np.asarray(np.maximum(sums - diagonal, 0))

    def _working(
        self, piece: LeftOut, slopes: FloatArray
    ) -> Iterator[tuple[slice, list[FloatArray], list[FloatArray], FloatArray, FloatArray]]:
        """For some rows at a time: Z M⁻¹c, u in their own coordinates, o and q; each (k, rows)."""
        for rows, along in piece.predictors.moves_by_block(self.inverse @ slopes):
            own = [_combined(row, along) for row in piece.curvature[..., rows]]
            spread = [_combined(row, own) for row in piece.leverage[..., rows]]
            yield rows, along, own, _combined(own, along), _combined(own, spread)


def _combined(weights: Sequence[FloatArray] | FloatArray, moves: list[FloatArray]) -> FloatArray:
    """Σⱼ weights[j] × moves[j]."""
    combined = weights[0] * moves[0]
    for weight, move in zip(weights[1:], moves[1:], strict=True):
        combined += weight * move
    return np.asarray(combined)


def _product(first: FloatArray, second: FloatArray) -> FloatArray:
    if len(first) == 1:
        return first * second
    return np.asarray(np.einsum("abn,bcn->acn", first, second))


def _inflation(curvature: FloatArray, leverage: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Each row's (I − WP)⁻¹, or zero if it is singular; and the rows for which it is."""
    size = len(curvature)
    rest = np.eye(size)[..., None] - _product(curvature, leverage)
    if size > 2:
        stacked = rest.transpose(2, 0, 1)
        alone = ~(np.abs(np.linalg.det(stacked)) > UNDETERMINED)
        stacked[alone] = np.eye(size)
        return np.linalg.inv(stacked).transpose(1, 2, 0) * ~alone, alone
    determinant, adjugate = rest[0, 0], np.ones((1, 1, 1))
    if size == 2:
        (a, b), (c, d) = rest
        determinant, adjugate = a * d - b * c, np.array([[d, -b], [-c, a]])
    alone = ~(np.abs(determinant) > UNDETERMINED)
    return adjugate / np.where(alone, np.inf, determinant), alone
