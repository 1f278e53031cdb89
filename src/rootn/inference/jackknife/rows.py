"""The jackknife of single rows, each left out by Woodbury's identity in its own few coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootn.inference.jackknife.base import UNDETERMINED, Contributions, CriterionJackknife, Sums
from rootn.models.predictors import Predictors, total
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import BoolArray, FloatArray


class _LeftOut(NamedTuple):
    """With Z a row's design, its move is H⁻¹Zᵀ ``scores``, and u = Zᵀ ``curvature`` Z M⁻¹c."""

    predictors: Predictors
    counts: FloatArray | None
    scores: FloatArray
    curvature: FloatArray
    leverage: FloatArray
    """Z M⁻¹Zᵀ."""


class RowJackknife(CriterionJackknife):
    def __init__(
        self, pieces: Sequence[Contributions], sampling: Sampling, free: BoolArray
    ) -> None:
        super().__init__(pieces, sampling, free)
        self._undetermined = np.zeros_like(self.inverse)
        self._pieces = [self._left_out(piece) for piece in pieces]
        moves, bias = np.zeros((2, *self.inverse.shape))
        for predictors, counts, scores, curvature, _ in self._pieces:
            moves += predictors.hessian(scores[:, None] * scores, counts)
            bias += predictors.hessian(curvature, counts)
        self._moves = self._observed_inverse @ moves @ self._observed_inverse
        self._bias = self.inverse @ bias @ self.inverse

    def _left_out(self, piece: Contributions) -> _LeftOut:
        predictors, weights = piece.predictors, piece.sampling.weights
        scores, observed, expected = (
            part if weights is None else part * weights
            for part in (piece.scores, piece.observed, piece.expected)
        )
        leverage = predictors.leverages(self.inverse)
        inflation, alone = _inflation(expected, leverage)
        if alone.any():
            self._record_alone(predictors, np.flatnonzero(alone), expected, leverage)
        curvature = _product(inflation, expected)
        if not self._same:
            inflation = (
                _inflation(observed, predictors.leverages(self._observed_inverse))[0] * ~alone
            )
        scores = np.einsum("abn,bn->an", inflation, scores)
        return _LeftOut(predictors, piece.sampling.counts, scores, curvature, leverage)

    def _record_alone(
        self, predictors: Predictors, rows: np.ndarray, expected: FloatArray, leverage: FloatArray
    ) -> None:
        """Add the direction that each of these rows alone determines."""
        share = _product(expected[..., rows], leverage[..., rows]).transpose(2, 0, 1)
        own = np.linalg.svd(np.eye(len(expected)) - share)[2][:, -1].T
        gradients = predictors.take(rows).expanded(own)
        directions = self.inverse @ gradients
        self._undetermined += (directions / np.vecdot(directions.T, gradients.T)) @ directions.T

    def _sums(self, slopes: FloatArray) -> Sums:
        sums = np.zeros((3, slopes.shape[1]))
        for piece in self._pieces:
            moves = along = piece.predictors.moves(self.inverse @ slopes)
            if not self._same:
                moves = piece.predictors.moves(self._observed_inverse @ slopes)
            squares = _combined(piece.scores, moves) ** 2
            _, o, q = _working(piece, along)
            for row, values in zip(sums, (squares * squares, o * o, o * q), strict=True):
                row += total(values.T, piece.counts)
        return Sums(*sums)

    def _between_units(self, slopes: FloatArray) -> FloatArray:
        size, count = slopes.shape
        products, diagonal = np.zeros((count, size, size)), np.zeros(count)
        for piece in self._pieces:
            own, _, q = _working(piece, piece.predictors.moves(self.inverse @ slopes))
            diagonal += total((q * q).T, piece.counts)
            for k, by_rows in enumerate(np.transpose(own, (2, 0, 1))):
                products[k] += piece.predictors.hessian(by_rows[:, None] * by_rows, piece.counts)
        products = self.inverse @ products
        return np.asarray(np.maximum(np.einsum("kab,kba->k", products, products) - diagonal, 0))


def _working(
    piece: _LeftOut, along: list[FloatArray]
) -> tuple[list[FloatArray], FloatArray, FloatArray]:
    """u in each row's own coordinates, o and q: a column for each function."""
    own = [_combined(row, along) for row in piece.curvature]
    o = sum(part * move for part, move in zip(own, along, strict=True))
    q = sum(part * _combined(row, own) for part, row in zip(own, piece.leverage, strict=True))
    return own, np.asarray(o), np.asarray(q)


def _combined(weights: FloatArray, moves: list[FloatArray]) -> FloatArray:
    """Σⱼ weights[j] × moves[j], for (m, n) weights and m moves of (n, k)."""
    parts = [weight[:, None] * move for weight, move in zip(weights, moves, strict=True)]
    return np.asarray(sum(parts[1:], parts[0]))


def _product(first: FloatArray, second: FloatArray) -> FloatArray:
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
