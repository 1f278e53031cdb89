"""What a factor's expression gives: columns of numbers, or levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.arrays import as_numbers
from rootn.data.rows import column_rows
from rootn.models.formula.columns import as_levels, typed
from rootn.models.formula.functions import Categories
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import PARAMETERS


@dataclass(frozen=True, eq=False)
class Numbers:
    columns: dict[str, FloatArray]
    """By name, such as "poly(x, 2)[1]"."""
    baseline: str | None = None
    """If the columns sum to 1, the one to leave out beside an intercept."""


Outcome = Numbers | Categories


def outcome_of(value: Any, name: str, size: int) -> Outcome:
    """Whatever an expression returned, in one of two forms."""
    import pandas as pd

    if type(value) is np.ndarray and value.dtype == np.float64 and value.shape == (size,):
        return Numbers({name: value})
    if isinstance(value, Categories):
        return replace(value, values=pd.Series(_column(value.values, name, size)))
    notes = getattr(value, "__formulaic_metadata__", None)
    value = value if notes is None else value.__wrapped__
    if isinstance(value, np.ndarray) and value.ndim == 2:
        fields = getattr(notes, "column_names", None) or range(value.shape[1])
        value = dict(zip(fields, value.T, strict=True))
    if isinstance(value, dict | pd.DataFrame):
        PARAMETERS.check(len(value.keys()))
        pattern = getattr(notes, "format", "{name}[{field}]")
        names = {field: pattern.format(name=name, field=field) for field in value}
        columns = {names[key]: _floats(_column(value[key], name, size), name) for key in names}
        spans_intercept = getattr(notes, "spans_intercept", False)
        return Numbers(columns, names[notes.drop_field] if notes and spans_intercept else None)
    column = _column(value, name, size)
    if column.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or times. Give a number, such as days since a date.")
    if isinstance(column, np.ndarray):
        return Numbers({name: _floats(column, name)})
    return Categories(column)


def rows_of(outcome: Outcome, rows: Any) -> Outcome:
    if isinstance(outcome, Categories):
        return replace(outcome, values=column_rows(outcome.values, rows))
    return replace(outcome, columns={key: column[rows] for key, column in outcome.columns.items()})


def blanked(outcome: Outcome, unknown: Any) -> Outcome:
    """With missing values in the ``unknown`` rows."""
    if not np.any(unknown):
        return outcome
    if isinstance(outcome, Categories):
        return replace(outcome, values=as_levels(outcome.values, "A factor").mask(unknown))
    columns = {key: np.where(unknown, np.nan, column) for key, column in outcome.columns.items()}
    return replace(outcome, columns=columns)


def agree(first: Outcome, second: Outcome) -> bool:
    """Whether two outcomes are the same but for rounding."""
    if isinstance(first, Categories) and isinstance(second, Categories):
        return bool(first.values.astype(object).equals(second.values.astype(object)))
    if isinstance(first, Categories) or isinstance(second, Categories):
        return False
    return first.columns.keys() == second.columns.keys() and all(
        _close(column, second.columns[name]) for name, column in first.columns.items()
    )


def _close(first: FloatArray, second: FloatArray) -> bool:
    # Vectorised code rounds a value differently according to its place in the array.
    rounding = 1e-13 * np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=rounding, equal_nan=True))


def _column(value: Any, name: str, size: int) -> Any:
    import pandas as pd

    value = getattr(value, "__wrapped__", value)
    if isinstance(value, np.ma.MaskedArray):
        value = as_numbers(value, name)
    if np.ndim(value) != 1 or len(value) != size:
        raise InputError(f"{name} must give one value for each of the {size:,} rows.")
    if isinstance(value, pd.Series) and not value.index.equals(pd.RangeIndex(size)):
        raise InputError(f"{name} must keep the rows in their order.")
    if isinstance(value, np.ndarray | pd.Series) and value.dtype in (np.float64, np.int64, bool):
        return np.asarray(value)
    return typed(pd.Series(value), name)


def _floats(column: Any, name: str) -> FloatArray:
    return as_numbers(column, name).astype(np.float64, copy=False)
