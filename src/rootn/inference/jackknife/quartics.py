"""The `Sums` of a jackknife of rows as tables, for very many functions such as all predictions.

A row's d², o and q are each linear in the products of two entries of a function's direction. So the
sums are quadratic forms in those products, and a function then costs no pass over the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootn.inference.jackknife.base import Sums
from rootn.models.predictors import Predictors
from rootn.models.terms import pieces
from rootn.runtime.arrays import FloatArray


class LeftOut(NamedTuple):
    """With Z a row's design, its move is H⁻¹Zᵀ ``scores``, and u = Zᵀ ``curvature`` Z M⁻¹c."""

    predictors: Predictors
    counts: FloatArray | None
    scores: FloatArray
    curvature: FloatArray
    leverage: FloatArray
    """Z M⁻¹Zᵀ."""


class Quartics:
    def __init__(self, parts: Sequence[LeftOut], width: int) -> None:
        self._pairs = first, second = np.tril_indices(width)
        self._tables = np.zeros((3, len(first), len(first)))
        owner = np.empty(width, np.int64)
        for j, block in enumerate(parts[0].predictors.blocks):
            owner[block] = j
        for predictors, counts, scores, curvature, leverage in parts:
            x = predictors.expanded(np.ones_like(scores))
            spread = np.einsum("abn,bcn,cdn->adn", curvature, leverage, curvature)
            by_rows = np.array([scores[:, None] * scores, curvature, spread])
            by_rows = by_rows if counts is None else by_rows * np.sqrt(counts)
            for rows in pieces(predictors.size, 16):
                products = x[first, rows] * x[second, rows]
                d, o, q = by_rows[:, owner[first], owner[second], rows] * products
                self._tables += [d @ d.T, o @ o.T, o @ q.T]

    def __call__(self, observed: FloatArray, expected: FloatArray) -> Sums:
        """From the (q, k) directions H⁻¹c and M⁻¹c."""
        first, second = self._pairs
        twice = (1.0 + (first != second))[:, None]
        d, o = (twice * own[first] * own[second] for own in (observed, expected))
        return Sums(
            *(
                ((table @ own) * own).sum(axis=0)
                for table, own in zip(self._tables, (d, o, o), strict=True)
            )
        )
