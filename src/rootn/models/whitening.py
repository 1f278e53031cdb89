"""Orthonormal columns for a design, so that its units and offsets from zero cost no digits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpotrf

from rootn.models.products import blocks, in_threads, long_pieces, squares
from rootn.models.terms import pieces
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map from a matrix X to (X − centre) @ mixing, whose columns have mean square 1."""

    centre: FloatArray
    mixing: FloatArray
    constant: FloatArray
    """Coefficients that give a column of ones; all zero if there are none."""

    @classmethod
    def of(
        cls, matrix: FloatArray, names: Sequence[str], terms: Iterable[slice], what: str
    ) -> "Whitening":
        """Refuse collinear columns, naming them. ``terms`` are the formula's groups of columns."""
        size, width = matrix.shape
        if size < width:
            raise EstimationError(f"There are {width} {what} but only {size} rows.")
        constant = np.zeros(width)
        for term in terms:
            if matrix[0, term].sum() == 1 and (matrix[:, term].sum(axis=1) == 1).all():
                constant[term] = 1
                break
        some = matrix[:: size // 1000 + 1]
        centre = (some / len(some)).sum(axis=0) * (constant == 0) * constant.any()
        triangle = _triangle(matrix, centre)
        largest = np.abs(triangle).max(axis=0)
        if not largest.max() < 1e150 or ((largest > 0) & (largest < 1e-150)).any():
            raise EstimationError(f"The {what} are too large or too small for floating point.")
        lengths = np.linalg.norm(triangle, axis=0)
        _refuse_collinear(triangle, lengths, np.abs(centre) * math.sqrt(size), names, what)
        triangle *= np.sign(triangle.diagonal())[:, None]
        return cls(centre, solve_triangular(triangle, math.sqrt(size) * np.eye(width)), constant)

    @property
    def basis(self) -> FloatArray:
        """From coefficients of the whitened columns to those of the original ones."""
        return self.mixing - np.outer(self.constant, self.centre @ self.mixing)

    def apply(self, matrix: FloatArray, out: FloatArray | None = None) -> FloatArray:
        """``out`` may be the matrix itself."""
        whitened = np.empty(matrix.shape, order="F") if out is None else out

        def whiten(piece: slice) -> None:
            source, own = matrix[piece], whitened[piece]
            for rows in blocks(*source.shape):
                np.matmul(self.mixing.T, (source[rows] - self.centre).T, out=own[rows].T)

        in_threads(whiten, long_pieces(len(matrix)), matrix.shape[1])
        return np.asfortranarray(whitened)


def _triangle(matrix: FloatArray, centre: FloatArray) -> FloatArray:
    """R of the centred matrix's QR factors; cross-products are quicker, but can lose digits."""
    size, width = matrix.shape

    def of_piece(piece: slice) -> FloatArray:
        own = matrix[piece]
        return np.asarray(sum(squares(own[rows] - centre) for rows in blocks(*own.shape)))

    products = np.sum(in_threads(of_piece, long_pieces(size), width), axis=0)
    triangle, failed = dpotrf(products)
    if not failed and (triangle.diagonal() ** 2 > 1e-3 * products.diagonal()).all():
        return np.asarray(triangle)
    triangle = np.zeros((0, width))
    for piece in pieces(size, 4):
        stacked = np.vstack([triangle, matrix[piece] - centre])
        triangle = qr(stacked, mode="r", check_finite=False)[0][:width]
    return np.asarray(triangle)


def _refuse_collinear(
    triangle: FloatArray, lengths: FloatArray, offsets: FloatArray, names: Sequence[str], what: str
) -> None:
    # A column far from zero was rounded more coarsely, and can be collinear to that rounding only.
    rounding = 2e-16 * (offsets + 1000 * lengths)
    if (lengths <= rounding).any():
        name = names[int(np.argmax(lengths <= rounding))]
        raise EstimationError(
            f"The {what} are collinear: {name} is constant, so its coefficient is not identified."
        )
    _, sizes, directions = np.linalg.svd(triangle / lengths)
    involved = np.abs(directions[-1])
    if sizes[-1] <= involved @ (rounding / lengths):
        listed = ", ".join(name for name, part in zip(names, involved, strict=True) if part > 1e-4)
        raise EstimationError(
            f"The {what} are collinear, so these are not identified: {listed}. Leave one out."
        )
