"""From a formula and a table, or an order and an array, to rows that know their elements."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import as_table, get_column, per_row
from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.inputs import FormulaColumns, element_rows, spread_scalars
from rootn.estimators.isotonic.predictors import OrderedPredictor, read_predictor
from rootn.estimators.isotonic.responses import require_column
from rootn.models.orders import Order, group_rows
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class LocatedRows:
    """Complete rows, each at an element of the domain."""

    domain: Domain
    rows: Rows
    response: str
    """The response's key in ``rows``. Each option has its own name."""
    elements: IntArray
    given: tuple[int, ...]
    """The shape of the response before any row was dropped."""

    def subset(self, chosen: IntArray) -> "LocatedRows":
        """Some rows of a formula's data, on the order of their own predictors."""
        elements = self.elements[chosen]
        by_row = [replace(one, keys=one.keys[elements]) for one in self.domain.predictors]
        domain, elements = _ordered(by_row, self.domain.response, self.domain.formula)
        return replace(self, domain=domain, rows=take_rows(self.rows, chosen), elements=elements)


def take_rows(rows: Rows, chosen: IntArray) -> Rows:
    """Some of the rows, which keep their numbers in the user's table."""
    columns = {
        name: values.iloc[chosen].reset_index(drop=True)
        if isinstance(values, pd.Series)
        else values[chosen]
        for name, values in rows.columns.items()
    }
    kept = chosen if rows.kept is None else rows.kept[chosen]
    return replace(rows, columns=columns, size=len(chosen), dropped=0, kept=kept)


def locate_rows(
    model: object,
    data: object,
    numbers: Mapping[str, object],
    *,
    labels: Mapping[str, pd.Series] | None = None,
    decreasing: object,
    categories: object,
    column: str | None,
    missing: str,
) -> LocatedRows:
    """``numbers`` are the options with a number for each row; ``labels`` are further columns of
    any kind, for a formula. The other arguments are those of `rootn.isotonic`."""
    data = as_table(data)
    options = {name: per_row(value, data, name) for name, value in numbers.items()}
    if isinstance(model, str):
        if column is not None:
            raise InputError("column= goes with an Order; a formula names its own response.")
        columns = FormulaColumns.find(model, data)
        return _from_formula(columns, options, labels or {}, decreasing, categories, missing)
    if not isinstance(model, Order):
        raise InputError(
            f'model must be a formula such as "y ~ x", or an Order, not {type(model).__name__}.'
        )
    if model.is_lattice:
        raise InputError("The lattice is for probability mass functions: use isotonic_pmf.")
    if decreasing is not None or categories is not None:
        raise InputError("decreasing= and categories= go with a formula; an Order has its own.")
    rows = element_rows(model, data, column, "y", options, missing).counted("counts")
    elements = np.arange(rows.size) if rows.kept is None else rows.kept
    return LocatedRows(Domain(model, column or "y"), rows, "y", elements, model.shape)


def read_labels(option: object, data: object, name: str) -> pd.Series:
    """An option that has a label for each row, or names a column of labels."""
    values = per_row(option, data, name)
    if not pd.api.types.is_list_like(values, allow_sets=False):
        raise InputError(f"{name}= must name a column, or hold a label for each row.")
    if isinstance(values, np.ndarray):  # An order's data may have several axes.
        values = values.ravel()
    return get_column({name: values}, name)


def label_codes(labels: pd.Series, name: str) -> FloatArray:
    """A number for each distinct label, and NaN for a missing one."""
    try:
        codes = pd.factorize(labels)[0]
    except TypeError as error:
        raise InputError(f"{name} must hold one plain label in each row.") from error
    return np.where(codes < 0, np.nan, codes)


def _from_formula(
    columns: FormulaColumns,
    options: Mapping[str, object],
    labels: Mapping[str, pd.Series],
    decreasing: object,
    categories: object,
    missing: str,
) -> LocatedRows:
    falling, levels = columns.decreasing(decreasing), columns.categories(categories)
    keys = columns.keys(avoiding=[*options, *labels])
    response, *names = keys
    values: dict[str, Any] = {key: columns.read(keys[key]) for key in keys}
    shape = (len(values[response]),)
    numbers = spread_scalars(options, shape)
    rows = complete_rows(
        {**values, **numbers, **labels}, missing=missing, labels=[*names, *labels], unbounded=["se"]
    )
    for name in (response, *numbers):
        require_column(rows[name], name)
    rows = rows.counted("counts")
    predictors = [
        replace(
            read_predictor(str(name), rows[key], categories=levels.get(name), rows=rows.kept),
            increasing=name not in falling,
        )
        for key, name in zip(names, columns.predictors, strict=True)
    ]
    domain, elements = _ordered(predictors, str(columns.response), columns.text)
    return LocatedRows(domain, rows, response, elements, shape)


def _ordered(
    by_row: list[OrderedPredictor], response: str, formula: str | None
) -> tuple[Domain, IntArray]:
    """The order of the distinct rows of predictors, and each row's element in it."""
    groups = group_rows([np.ascontiguousarray(predictor.keys) for predictor in by_row])
    order = Order.from_columns(groups.columns, [predictor.increasing for predictor in by_row])
    pairs = zip(by_row, groups.columns, strict=True)
    distinct = tuple(replace(predictor, keys=keys) for predictor, keys in pairs)
    return Domain(order, response, formula, distinct), groups.inverse
