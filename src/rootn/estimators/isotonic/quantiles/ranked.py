"""Responses that are kept row by row, as their ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.arrays import require_weights
from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import per_row
from rootn.estimators.isotonic.inputs import FormulaColumns, element_rows, spread_scalars
from rootn.estimators.isotonic.predictors import read_predictor
from rootn.estimators.isotonic.quantiles.domain import Domain
from rootn.estimators.isotonic.responses import require_column
from rootn.models.orders import Order, group_rows
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import InputError

# As for the mean: sums and ratios of weights must stay within floating point.
_LEAST_WEIGHT = 1e-100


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


def read_ranked(
    model: object,
    data: object,
    *,
    weights: object,
    counts: object,
    decreasing: object,
    categories: object,
    column: str | None,
    missing: str,
) -> RankedData:
    """The arguments are those of `rootn.isotonic`."""
    given = {"weights": weights, "counts": counts}
    options = {name: per_row(value, data, name) for name, value in given.items()}
    if isinstance(model, str):
        if column is not None:
            raise InputError("column= goes with an Order; a formula names its own response.")
        columns = FormulaColumns.find(model, data)
        return _from_formula(columns, options, decreasing, categories, missing)
    if not isinstance(model, Order):
        raise InputError(
            f'model must be a formula such as "y ~ x", or an Order, not {type(model).__name__}.'
        )
    if decreasing is not None or categories is not None:
        raise InputError("decreasing= and categories= go with a formula; an Order has its own.")
    rows = element_rows(model, data, column, "y", options, missing).counted("counts")
    elements = np.arange(rows.size) if rows.kept is None else rows.kept
    return _ranked(Domain(model, column or "y"), rows, "y", elements)


def _from_formula(
    columns: FormulaColumns,
    options: Mapping[str, object],
    decreasing: object,
    categories: object,
    missing: str,
) -> RankedData:
    falling, levels = columns.decreasing(decreasing), columns.categories(categories)
    keys = columns.keys(avoiding=options)
    name, *predictor_names = keys
    values: dict[str, Any] = {key: columns.read(keys[key]) for key in keys}
    values |= spread_scalars(options, (len(values[name]),))
    rows = complete_rows(values, missing=missing, labels=predictor_names)
    for key in rows.columns.keys() - predictor_names:
        require_column(rows[key], key)
    rows = rows.counted("counts")
    predictors = [
        read_predictor(str(keys[key]), rows[key], categories=levels.get(keys[key]), rows=rows.kept)
        for key in predictor_names
    ]
    groups = group_rows([np.ascontiguousarray(predictor.keys) for predictor in predictors])
    increasing = tuple(column not in falling for column in columns.predictors)
    distinct = tuple(
        replace(predictor, keys=keys, increasing=up)
        for predictor, keys, up in zip(predictors, groups.columns, increasing, strict=True)
    )
    order = Order.from_columns(groups.columns, increasing)
    domain = Domain(order, str(columns.response), columns.text, distinct)
    return _ranked(domain, rows, name, groups.inverse)


def _ranked(domain: Domain, rows: Rows, name: str, elements: IntArray) -> RankedData:
    copies = rows.columns.get("counts", np.ones(rows.size)).astype(np.int64)
    relative = np.ones(rows.size)
    if "weights" in rows.columns:
        require_weights(rows["weights"], "weights", rows.kept)
        relative = rows["weights"] / rows["weights"].max()
        slight = (rows["weights"] > 0) & (relative < _LEAST_WEIGHT)
        rows.refuse(slight, "weights", "must be 0, or within a factor of 1e100 of the largest")
    held = relative > 0
    levels, ranks = dense_ranks(rows[name][held] + 0.0)  # As floats, with one kind of zero.
    ranked = RankedRows(elements[held], levels, ranks, copies[held], (copies * relative)[held])
    return RankedData(domain, ranked, int(copies.sum()), rows.dropped)
