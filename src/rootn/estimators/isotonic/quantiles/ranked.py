"""Responses that are kept row by row, as their ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.data.arrays import require_weights
from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.reading import LocatedRows
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray, read_only

# As for the mean: sums and ratios of weights must stay within floating point.
_LEAST_WEIGHT = 1e-100
# Residuals, and the errors that check() adds, must stay within floating point too.
_LARGEST_RESPONSE = 1e305


@dataclass(frozen=True, eq=False)
class RankedRows:
    """The rows that have weight."""

    elements: IntArray
    levels: FloatArray
    """The distinct responses, in order."""
    ranks: IntArray
    """Each row's place among ``levels``."""
    copies: IntArray
    """How many observations each row stands for."""
    weights: FloatArray
    """Of all a row's copies together."""

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: read_only(values) for name, values in state.items()})

    @property
    def y(self) -> FloatArray:
        return self.levels[self.ranks]

    def totals(self, size: int, chosen: BoolArray | None = None) -> FloatArray:
        """The weight of each of ``size`` elements, or of its ``chosen`` rows."""
        weights = self.weights if chosen is None else self.weights * chosen
        return np.bincount(self.elements, weights, size).astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class RankedData:
    domain: Domain
    rows: RankedRows
    nobs: int
    dropped: int


def rank_rows(located: LocatedRows) -> RankedData:
    domain, rows, name, elements = located.domain, located.rows, located.response, located.elements
    y = rows[name] + 0.0  # As floats, with one kind of zero.
    rows.refuse(np.abs(y) > _LARGEST_RESPONSE, name, f"must lie within ±{_LARGEST_RESPONSE:g}")
    copies = rows.columns.get("counts", np.ones(rows.size)).astype(np.int64)
    relative = np.ones(rows.size)
    if "weights" in rows.columns:
        require_weights(rows["weights"], "weights", rows.kept)
        relative = rows["weights"] / rows["weights"].max()
        slight = (rows["weights"] > 0) & (relative < _LEAST_WEIGHT)
        rows.refuse(slight, "weights", "must be 0, or within a factor of 1e100 of the largest")
    held = relative > 0
    levels, ranks = dense_ranks(y[held])
    ranked = RankedRows(elements[held], levels, ranks, copies[held], (copies * relative)[held])
    return RankedData(domain, ranked, int(copies.sum()), rows.dropped)
