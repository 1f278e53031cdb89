"""Sums over the rows of third derivatives, along many directions at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rootn.models.predictors import Predictors, total
from rootn.models.products import in_threads
from rootn.models.terms import pieces
from rootn.runtime.arrays import FloatArray

# A pass over the rows costs as much as this many more directions in it.
_PASS = 4
# Beyond this many coordinates the table of all third derivatives is too large to keep.
_MOST_TABULATED = 128


class RowForms(NamedTuple):
    """A cubic and a diagonal quadratic form in each row's own coordinates."""

    predictors: Predictors
    cubic: FloatArray
    """(m, m, m, n)."""
    squares: FloatArray
    """(m, n)."""

    @classmethod
    def of(
        cls,
        predictors: Predictors,
        multipliers: FloatArray | None,
        cubic: FloatArray,
        squares: FloatArray,
    ) -> Self:
        if predictors.constant:
            sums = (total(part, multipliers)[..., None] for part in (cubic, squares))
            return cls(predictors.take(slice(1)), *sums)
        if multipliers is None:
            return cls(predictors, cubic, squares)
        return cls(predictors, cubic * multipliers, squares * multipliers)

    def along(self, directions: FloatArray, firsts: FloatArray | None) -> FloatArray:
        sums, count = np.zeros((2, directions.shape[1])), len(self.squares)
        blocks = self.predictors.moves_by_block(directions)
        others = None if firsts is None else self.predictors.moves_by_block(firsts)
        for rows, moves in blocks:
            leading = moves if others is None else next(others)[1]
            for j, k in zip(*np.tril_indices(count) if count > 1 else ([0], [0]), strict=True):
                product = moves[j] * moves[k]
                if j == k:
                    sums[1] += _weighted(product, self.squares[j, rows])
                for first, cubic in zip(leading, self.cubic[:, j, k, rows], strict=True):
                    sums[0] += (1 + (j != k)) * _weighted(product * first, cubic)
        return sums

    def tables(self) -> FloatArray:
        """The (q, q) matrices of the cubic form's q slices, then the quadratic form's."""
        predictors, axes = self.predictors, np.eye(self.predictors.width)[..., None]
        slices = (
            sum(own * move[:, 0] for own, move in zip(self.cubic, moves, strict=True))
            for moves in map(predictors.moves, axes)
        )
        tables = [predictors.hessian(np.asarray(own), None) for own in slices]
        diagonal = np.eye(len(self.squares))[..., None] * self.squares
        return np.array([*tables, predictors.hessian(diagonal, None)])


class Forms:
    """The totals of `RowForms`: from the rows, until so many were asked for that tables pay."""

    def __init__(self, parts: Sequence[RowForms]) -> None:
        self._parts, self._width, self._asked = parts, parts[0].predictors.width, 0

    def __call__(self, directions: FloatArray, firsts: FloatArray | None = None) -> FloatArray:
        """(2, k): T[b, a, a] and E[a, a], for (q, k) directions a and ``firsts`` b, or else a."""
        width, count = directions.shape
        self._asked += count + _PASS
        if width > _MOST_TABULATED or self._asked < width * (width + _PASS):
            sums = in_threads(lambda part: part.along(directions, firsts), self._parts, width)
            return np.asarray(np.sum(sums, axis=0))
        totals, firsts = np.empty((2, count)), directions if firsts is None else firsts
        for some in pieces(count, width):
            forms = np.einsum("rsk,sk->rk", self._tables @ directions[:, some], directions[:, some])
            totals[:, some] = np.einsum("rk,rk->k", forms[:-1], firsts[:, some]), forms[-1]
        return totals

    @cached_property
    def _tables(self) -> FloatArray:
        if self._width**3 * len(self._parts) < 2**22:
            return np.asarray(sum(in_threads(RowForms.tables, self._parts, self._width)))
        return np.asarray(sum(map(RowForms.tables, self._parts)))


def _weighted(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Of (k, n) values, or of (k, 1) that are the same in all the rows."""
    return np.asarray(values[:, 0] * weights.sum() if values.shape[1] == 1 else values @ weights)
