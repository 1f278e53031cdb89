"""The complete rows of the columns that formulas read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.alignment import aligned, index_of
from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import as_series, as_table, column_names, get_columns, row_count
from rootn.models.formula.columns import as_levels, typed
from rootn.models.formula.expression import Expression
from rootn.models.formula.factors import Factor
from rootn.models.formula.outcomes import Numbers
from rootn.models.formula.scope import Scope
from rootn.runtime.errors import InputError

if TYPE_CHECKING:
    from rootn.models.formula.side import Side


def gather(
    table: Any,
    sides: Iterable["Side"],
    others: Mapping[str, object],
    missing: str,
    *,
    labels: Collection[str] = (),
    unbounded: Collection[str] = (),
) -> Rows:
    """The complete rows of the columns that ``sides`` read, and of ``others``.

    ``others`` have a value for each row, under keys that end in "=". Those in ``labels`` may hold
    anything, and keys or columns in ``unbounded`` may be infinite.
    """
    table = as_table(table)
    available, index = dict.fromkeys(column_names(table)), index_of(table)
    factors, variables = [], dict[str, Any]()
    for side in sides:
        for expression in side.expressions:
            found = _row_variables(expression, side.scope, table, available)
            factors.append(Factor.of(expression, side.scope, available | found))
            variables |= found
    names = dict.fromkeys(name for factor in factors for name in factor.columns)
    columns = get_columns(table, (name for name in names if name not in variables))
    columns |= {k: as_series(aligned(values, index, k), k) for k, values in variables.items()}
    # Before any row is dropped, or a lag would reach across the gap.
    in_sequence = [factor for factor in factors if factor.is_sequential]
    columns |= {factor.expression.text: _in_sequence(factor, columns) for factor in in_sequence}
    given = {
        key: aligned(values, index, key) for key, values in others.items() if values is not None
    }
    rows = _complete(table, factors, columns, given, missing, labels, unbounded)
    for key in given:
        if rows[key].ndim != 1:
            raise InputError(f"{key} must have one value for each row.")
    return rows


def read_new(table: Any, factors: Collection[Factor]) -> Rows:
    """The columns of new rows that fitted ``factors`` read."""
    table = as_table(table)
    columns = get_columns(table, dict.fromkeys(name for each in factors for name in each.columns))
    return _complete(table, factors, columns, {}, "raise", (), ())


def _complete(
    table: Any,
    factors: Collection[Factor],
    columns: dict[str, Any],
    others: Mapping[str, object],
    missing: str,
    labels: Collection[str],
    unbounded: Collection[str],
) -> Rows:
    gaps = set().union(*(factor.gaps for factor in factors))
    gaps -= {name for factor in factors for name in factor.columns if name not in factor.gaps}
    mixed = [name for name, values in columns.items() if not isinstance(values, np.ndarray)]
    # A table has a number of rows even if none of its columns is read.
    numbering = {} if columns else {"the table": np.broadcast_to(0, row_count(table))}
    rows = complete_rows(
        {**numbering, **columns, **others},
        missing=missing,
        labels={*labels, *mixed},
        unbounded=unbounded,
        gaps=gaps,
    )
    kept = {name: values for name, values in rows.columns.items() if name not in numbering}
    return replace(rows, columns=kept | {name: typed(rows[name], name) for name in mixed})


def _row_variables(
    expression: Expression, scope: Scope, table: Any, available: Collection[Any]
) -> dict[str, Any]:
    """The caller's variables that have a value for each row, and so count as columns."""
    if not any(mention.name in scope.names for mention in expression.mentions):
        return {}
    columns = expression.sources(available, scope)
    found = {}
    for mention in expression.mentions:
        if mention.role != "value" or mention in columns or mention.is_setting:
            continue
        values: Any = scope.names.get(mention.name)
        is_vector = isinstance(values, list | tuple | range) or getattr(values, "ndim", None) == 1
        if not is_vector and type(values).__name__ not in ("Series", "ChunkedArray"):
            continue
        # A longer Series may still have a value for each label of the table's index.
        excess = len(values) - row_count(table)
        if expression.is_name or excess == 0 or (excess > 0 and index_of(values) is not None):
            found[mention.name] = values
    return found


def _in_sequence(factor: Factor, columns: Mapping[str, Any]) -> Any:
    read = {name: columns[name] for name in factor.columns}
    rows = complete_rows(read, labels=read, gaps=read)
    whole = {name: typed(values, name) for name, values in rows.columns.items()}
    outcome, text = factor.outcome(whole, rows.size, learning=True), factor.expression.text
    if not isinstance(outcome, Numbers):
        return as_series(as_levels(outcome.values, text), text)
    if len(outcome.columns) != 1:
        raise InputError(f"{text} must be one column. Compute its inner part as a column first.")
    (values,) = outcome.columns.values()
    return as_series(values, text)
