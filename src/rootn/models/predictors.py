"""From the point that is searched for to each row's coordinates, and derivatives back again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rootn.models.formula import Matrix, Recipe
from rootn.models.products import blocks, cross_products, row_products
from rootn.models.whitening import Whitening
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

_SHORT = 10_000


@dataclass(frozen=True, eq=False)
class Encoder:
    """How rows of a table become rows of a `Linear` predictor."""

    recipe: Recipe
    terms: dict[str, slice]
    """Each term's columns, held ones included."""
    names: tuple[str, ...]
    """Each column's coefficient, held ones included."""
    estimated: BoolArray
    held: FloatArray
    """The coefficients of the columns that are not ``estimated``."""
    whitening: Whitening
    origin: float
    """What is taken from the offset, where no intercept can take it up."""
    unit: float

    def linear(self, matrix: Matrix, offset: FloatArray | None) -> "Linear":
        """The ``matrix`` is used up: its values are whitened where they are."""
        values, known = (
            matrix.values,
            [part for part in (matrix.offset, offset) if part is not None],
        )
        if len(self.held):
            known.append(values[:, ~self.estimated] @ self.held)
            values = values[:, self.estimated]
        shift = None
        if known or self.origin:
            shift = (sum(known, np.zeros(len(values))) - self.origin) / self.unit
        return Linear(self.whitening.apply(values, out=values), shift, self)


@dataclass(frozen=True, eq=False)
class Linear:
    """A coordinate that is ``x @ coefficients + offset``."""

    x: FloatArray
    """(n, p), whitened: ``x.T @ x / n`` was the identity for the user's rows."""
    offset: FloatArray | None
    encoder: Encoder

    @property
    def intercept_only(self) -> bool:
        constant = self.encoder.whitening.constant
        return len(constant) == 1 and bool(constant[0])

    @cached_property
    def alike(self) -> bool:
        """Whether it is the same in every row."""
        return self.offset is None and self.intercept_only

    def values(self, coefficients: FloatArray) -> Any:
        if self.alike and coefficients.ndim == 1:
            return float(self.x[0, 0] * coefficients[0])
        values = self.x @ coefficients if coefficients.ndim == 1 else coefficients @ self.x.T
        return values if self.offset is None else values + self.offset

    def take(self, rows: IntArray | slice) -> "Linear":
        return Linear(
            self.x[rows], None if self.offset is None else self.offset[rows], self.encoder
        )

    def mixed(self, mixing: FloatArray) -> "Linear":
        """The same predictor, whose old coefficients are ``mixing`` times the new."""
        whitening = self.encoder.whitening
        encoder = replace(
            self.encoder, whitening=replace(whitening, mixing=whitening.mixing @ mixing)
        )
        return Linear(np.asfortranarray(self.x @ mixing), self.offset, encoder)


@dataclass(frozen=True, eq=False)
class Predictors:
    """A predictor for each of a law's m coordinates: linear, or a constant (None).

    The point u has q entries, of which each coordinate has a block. Row i's coordinates are Zᵢu
    plus its offsets; derivatives "by rows" are in those, with the rows on the last axis.

    `values`, `gradient` and `hessian` also take a stack of points: its axis comes just before the
    rows', and first in u and in the totals.
    """

    size: int
    linear: tuple[Linear | None, ...]
    blocks: tuple[slice, ...]
    trials: FloatArray | None = None

    @classmethod
    def constants(cls, size: int, count: int) -> "Predictors":
        return cls(size, (None,) * count, tuple(slice(j, j + 1) for j in range(count)))

    @cached_property
    def width(self) -> int:
        """q."""
        return max(int(block.stop) for block in self.blocks)

    @cached_property
    def constant(self) -> bool:
        """Whether there are no coefficients, so that u is the law's own coordinates."""
        return not any(self.linear)

    @cached_property
    def alike(self) -> bool:
        """Whether all rows have one law."""
        return self.trials is None and all(each is None or each.alike for each in self.linear)

    @cached_property
    def coefficients(self) -> BoolArray:
        """Which entries of u are coefficients."""
        mask = np.zeros(self.width, bool)
        for linear, block in zip(self.linear, self.blocks, strict=True):
            mask[block] = linear is not None
        return mask

    def values(self, u: FloatArray) -> list[Any]:
        """The rows' `Coordinates`."""
        if self.constant:
            return list(u.tolist() if u.ndim == 1 else u.T[..., None])
        w = [
            linear.values(u[..., at]) if linear else u[at.start] if u.ndim == 1 else u[:, at]
            for linear, at in zip(self.linear, self.blocks, strict=True)
        ]
        return w if self.trials is None else [*w, self.trials]

    def take(self, rows: IntArray | slice) -> "Predictors":
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        linear = tuple(each and each.take(rows) for each in self.linear)
        return Predictors(
            size, linear, self.blocks, None if self.trials is None else self.trials[rows]
        )

    def gradient(self, by_rows: FloatArray, multipliers: FloatArray | None) -> FloatArray:
        """Σ Zᵢᵀgᵢ, from (m, n)."""
        if self.constant:
            return np.asarray(total(by_rows, multipliers).T)
        by_rows = by_rows if multipliers is None else by_rows * multipliers
        gradient = np.empty((*by_rows.shape[1:-1], self.width))
        for (x, block), row in zip(self._matrices(), by_rows, strict=True):
            gradient[..., block] = row.sum(axis=-1, keepdims=True) if x is None else row @ x
        return gradient

    def hessian(
        self, by_rows: FloatArray, multipliers: FloatArray | None, *, symmetric: bool = True
    ) -> FloatArray:
        """Σ ZᵢᵀWᵢZᵢ, from (m, m, n)."""
        if self.constant:
            return np.asarray(total(by_rows, multipliers).T.mT)
        by_rows = by_rows if multipliers is None else by_rows * multipliers
        matrices = list(self._matrices())
        hessian = np.empty((*by_rows.shape[2:-1], self.width, self.width))
        for j, (x, own) in enumerate(matrices):
            for k, (other, its) in enumerate(matrices[: j + 1] if symmetric else matrices):
                weight = by_rows[j, k]
                if x is None and other is None:
                    hessian[..., own.start, its.start] = weight.sum(axis=-1)
                elif x is None:
                    hessian[..., own.start, its] = weight @ other
                elif other is None:
                    hessian[..., own, its.start] = weight @ x
                else:
                    hessian[..., own, its] = cross_products(x, weight, other)
                if symmetric and k < j:
                    hessian[..., its, own] = hessian[..., own, its].mT
        return hessian

    def expanded(self, by_rows: FloatArray) -> FloatArray:
        """Each Zᵢᵀgᵢ: (q, n) from (m, n)."""
        if self.constant:
            return by_rows
        expanded = np.empty((self.width, self.size))
        for (x, block), row in zip(self._matrices(), by_rows, strict=True):
            expanded[block] = row if x is None else x.T * row
        return expanded

    def moves(self, directions: FloatArray) -> list[FloatArray]:
        """ZᵢD for (q, k) directions: for each coordinate (n, k), or (1, k) if it is a constant."""
        return [directions[at] if x is None else x @ directions[at] for x, at in self._matrices()]

    def moves_by_block(self, directions: FloatArray) -> Iterator[tuple[slice, list[FloatArray]]]:
        """Some rows at a time, with their `moves` transposed: (k, rows), or (k, 1)."""
        parts = [(x, np.ascontiguousarray(directions[at].T)) for x, at in self._matrices()]
        for rows in blocks(self.size, *directions.shape):
            yield rows, [own if x is None else own @ x[rows].T for x, own in parts]

    def leverages(self, inverse: FloatArray) -> FloatArray:
        """Each ZᵢAZᵢᵀ, (m, m, n), for a symmetric (q, q) matrix A."""
        matrices = list(self._matrices())
        if self.constant:
            return np.broadcast_to(inverse[..., None], (*inverse.shape, self.size))
        products = np.empty((len(matrices), len(matrices), self.size))
        for j, (x, own) in enumerate(matrices):
            for k, (other, its) in enumerate(matrices[: j + 1]):
                block = inverse[own, its]
                if x is None:
                    full = block[0] if other is None else other @ block[0]
                else:
                    full = x @ block[:, 0] if other is None else row_products(x, block, other)
                products[j, k] = products[k, j] = full
        return products

    def _matrices(self) -> Iterator[tuple[FloatArray | None, slice]]:
        for linear, block in zip(self.linear, self.blocks, strict=True):
            yield None if linear is None else linear.x, block


def total(by_rows: FloatArray, multipliers: FloatArray | None) -> Any:
    """The sum over the last axis."""
    if multipliers is None:
        return np.add.reduce(by_rows, axis=-1)
    # BLAS would share a long sum among its threads, and their number would change its rounding.
    return (
        np.einsum("...n,n", by_rows, multipliers)
        if len(multipliers) > _SHORT
        else by_rows @ multipliers
    )
