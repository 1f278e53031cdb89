"""The door through which a model and the user's data become equations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats, as_numbers, refuse
from rootn.data.options import check_choice, check_number
from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import (
    as_table,
    column_names,
    find_column,
    get_column,
    is_table,
    per_row,
    row_count,
)
from rootn.models.chart import Chart
from rootn.models.equations.base import Equations, Extended, Tally
from rootn.models.equations.moments import Mean, Quantile, SampleQuantile
from rootn.models.equations.scores import FamilyScore, RegressionScore
from rootn.models.equations.user import Boxed, Function, UserEquations, arrays_in, call
from rootn.models.families import BaseFamily
from rootn.models.regression import Regression
from rootn.models.sample_input import observe
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import EQUATIONS, PARAMETERS


def observe_equations(
    model: Any,
    data: Any,
    *,
    start: Any,
    extra: Any,
    counts: Any,
    missing: str,
    start_name: str = "start",
    **options: Any,
) -> Equations:
    """Check the model, the data and the ``options`` that only some kinds of model take."""

    def taken(kind: str, *names: str) -> list[Any]:
        for name, value in options.items():
            if value is not None and name not in names:
                raise InputError(f"{name}= is not an option of {kind}.")
        return [options.get(name) for name in names]

    check_choice(missing, "missing", ("raise", "drop"))
    data = as_table(data)
    equations: Equations
    if isinstance(model, Regression):
        equations = _regression(model, data, counts, missing, *taken("a regression", "fixed"))
    elif isinstance(model, Quantile) or (isinstance(model, str) and model == "mean"):
        column, names = taken("a mean or a quantile", "column", "names")
        equations = _moment(model, data, counts, missing, column, names)
    elif callable(model) and not isinstance(model, BaseFamily) and not hasattr(model, "rvs"):
        names, bounds, fixed, jacobian = taken("a function", "names", "bounds", "fixed", "jacobian")
        chart, template, theta = _parameters(start, start_name, names, bounds, fixed)
        equations = _function(model, data, counts, missing, chart, theta)
        if jacobian is not None and not callable(jacobian):
            raise InputError("jacobian must be a function jacobian(data, theta).")
        equations = replace(equations, jacobian=jacobian, template=template)
        start = None
    elif isinstance(model, str) and model.casefold() in ("mean", "median", "quantile"):
        raise InputError(f'There is no model {model!r}. Use "mean", or rn.quantile(0.5).')
    else:
        chosen = taken("a family", "column", "fixed", "free")
        equations = _family(model, data, counts, missing, *chosen)
    equations = _extended(equations, data, extra, start, start_name)
    rows, width = equations.tally.size, equations.width
    EQUATIONS.check(width)
    if rows <= width:
        raise InputError(
            f"Empirical likelihood needs more rows than equations (n > m), but there are {rows} "
            f"rows for {width} equations."
        )
    return equations


def _tally(rows: Rows, total: int) -> Tally:
    return Tally(rows.size, total, rows.columns.get("counts"), rows.kept, rows.dropped)


def _columns(
    data: Any, column: Any, counts: Any, missing: str
) -> tuple[FloatArray, list[str] | None, Tally]:
    """The data as (m, n), and the names of a table's columns."""
    if data is None:
        raise InputError("There are no data.")
    names = None
    if column is not None:
        names = list(column) if isinstance(column, list | tuple) else [column]
    elif is_table(data):
        names = column_names(data)
        if isinstance(counts, str):
            names.remove(find_column(names, counts))
    if names is None:
        columns = {"data": as_numbers(data, "data")}
    else:
        EQUATIONS.check(len(names))
        columns = {f"column {name!r}": get_column(data, name) for name in names}
        if not names or len(columns) < len(names):
            raise InputError("column must name at least one column, and none twice.")
    everything = {**columns, "counts": per_row(counts, data, "counts")}
    rows = complete_rows(everything, missing=missing).counted("counts")
    if rows.columns.get("counts", np.empty(0)).ndim != 1:
        raise InputError("counts must have one value for each row.")
    x = rows["data"].T if names is None else np.array([rows[name] for name in columns])
    if x.ndim > 2 or not x.size:
        raise InputError(f"data must have the shape (n,) or (n, m), not {x.T.shape}.")
    tally = _tally(rows, len(next(iter(columns.values()))))
    x = x.astype(np.float64, copy=False).reshape(-1, rows.size)
    return x, None if names is None else [str(name) for name in names], tally


def _moment(model: Any, data: Any, counts: Any, missing: str, column: Any, names: Any) -> Equations:
    x, columns, tally = _columns(data, column, counts, missing)
    if isinstance(model, Quantile):
        if len(x) > 1:
            raise InputError(f"A quantile is of one column, not {len(x)}. Name it with column=.")
        return SampleQuantile(tally, x, _names(names, ["quantile"]), model.q)
    EQUATIONS.check(len(x))
    default = ["mean"] if len(x) == 1 else columns or [f"mean[{j}]" for j in range(len(x))]
    return Mean(tally, x, _names(names, default))


def _family(
    model: Any, data: Any, counts: Any, missing: str, column: Any, fixed: Any, free: Any
) -> Equations:
    if type(data).__name__ == "CensoredData":
        raise InputError("Empirical likelihood takes no censored data; mle does.")
    options = {"column": column, "counts": counts, "fixed": fixed, "free": free}
    sample = observe(model, data, missing=missing, **options)
    sample.require_spread()
    x, _, tally = _columns(data, column, counts, missing)  # The sample's rows may be tabulated.
    return FamilyScore(tally, sample.law, sample.law.units.standardise(x[0]))


def _regression(model: Regression, data: Any, counts: Any, missing: str, fixed: Any) -> Equations:
    design = model.observe(data, counts=counts, fixed=fixed, missing=missing, dispersion=False)
    size = len(design.y)
    total = size if design.rows is None else row_count(data)
    return RegressionScore(Tally(size, total, design.counts, design.rows, design.dropped), design)


def _names(names: Any, default: Sequence[str]) -> tuple[str, ...]:
    if names is None:
        return tuple(default)
    listed = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    if not all(isinstance(name, str) for name in listed) or len(set(listed)) != len(listed):
        raise InputError("names must be distinct strings.")
    if len(listed) != len(default):
        raise InputError(f"names has {len(listed)} entries for {len(default)} parameters.")
    return tuple(listed)


def _parameters(
    start: Any, option: str, names: Any, bounds: Any, fixed: Any
) -> tuple[Chart, FloatArray | None, FloatArray]:
    """A chart at the start, the held values' places in theta, and all of theta at the start."""
    if start is None:
        raise InputError(f"A function needs {option}=, with a value for each parameter.")
    if isinstance(start, Mapping):
        names = _names(list(start) if names is None else names, list(start))
        if set(names) != set(start):
            raise InputError(f"{option} must have a value for each of {', '.join(names)}.")
        start = [start[name] for name in names]
    theta = np.array(as_floats(start, option), ndmin=1)
    if theta.ndim != 1 or not theta.size:
        raise InputError(f"{option} must list a value for each parameter, not be {theta.shape}.")
    PARAMETERS.check(len(theta))
    default = ["theta"] if len(theta) == 1 else [f"theta[{j}]" for j in range(len(theta))]
    names = _names(names, default)
    parameters = [
        Boxed(name, *ends) for name, ends in zip(names, _bounds(bounds, names), strict=True)
    ]
    if fixed is not None and not isinstance(fixed, Mapping):
        raise InputError(f'fixed must map names to values, as {{"{names[0]}": 0}}.')
    held = Chart.around(parameters, theta, np.ones(len(theta))).checked(fixed or {}, "fixed")
    if option == "theta" and (theta[list(held)] != list(held.values())).any():
        raise InputError("theta and fixed give different values to a held parameter.")
    template = np.full(len(theta), np.nan)
    theta[list(held)] = template[list(held)] = list(held.values())
    for parameter, value in zip(parameters, theta.tolist(), strict=True):
        name = f"{option} for {parameter.name}, given the bounds,"
        check_number(value, name, least=parameter.lower, most=parameter.upper)
    free = [j for j in range(len(theta)) if j not in held]
    if not free:
        raise InputError("Every parameter is held, so there is nothing to estimate.")
    values = {names[j]: value for j, value in held.items()}
    chart = Chart.around([parameters[j] for j in free], theta[free], np.ones(len(free)), values)
    return chart, template if held else None, theta


def _bounds(bounds: Any, names: Sequence[str]) -> list[tuple[float, float]]:
    form = f"a (low, high) pair for each of {', '.join(names)}, with None for an open end"
    if bounds is None or isinstance(bounds, Mapping):
        if bounds and not set(bounds) <= set(names):
            raise InputError(f"bounds must give {form}.")
        bounds = [(bounds or {}).get(name, (None, None)) for name in names]
    ends = np.atleast_2d(as_numbers(bounds, "bounds"))
    if ends.shape != (len(names), 2):
        raise InputError(f"bounds must give {form}.")
    ends = np.where(np.isnan(ends), [-math.inf, math.inf], ends)
    for name, (low, high) in zip(names, ends, strict=True):
        if not low < high:
            raise InputError(f"The bounds of {name} must rise, not run from {low:g} to {high:g}.")
    return [(low, high) for low, high in ends.tolist()]


def _function(
    g: Function, data: Any, counts: Any, missing: str, chart: Chart, theta: FloatArray
) -> UserEquations:
    first = _first_call(g, "g", data, theta)
    marks = {"data": np.where(_gaps(g, data, theta, first), np.nan, 0.0)}
    repeats = per_row(counts, data, "counts")
    if repeats is not None and as_numbers(repeats, "counts").shape != (len(first),):
        raise InputError(f"counts must have one value for each of the {len(first):,} rows of g.")
    rows = complete_rows({**marks, "counts": repeats}, missing=missing).counted("counts")
    tally = _tally(rows, len(first))
    _require_finite(first, "g", theta, tally)
    return UserEquations(tally, g, "g", data, chart, first.shape)


def _first_call(function: Function, name: str, data: Any, theta: FloatArray) -> FloatArray:
    first = call(function, name, data, theta)
    if first.ndim not in (1, 2) or not first.size or len(first) <= first.size // len(first):
        raise InputError(
            f"{name} must return the shape (n, m): a row for each observation, a column for each "
            f"equation, and more rows than equations (n > m). It returned the shape {first.shape}."
        )
    if first.ndim == 2:
        EQUATIONS.check(first.shape[1])
    return first


def _gaps(g: Function, data: Any, theta: FloatArray, first: FloatArray) -> BoolArray:
    """The rows of ``first``, which ``g`` returned, whose data are missing.

    A comparison hides a gap, so NaN in g is no guide. A table may have columns that g does not
    read; there a gap counts if filling it, from below or from above, changes its row.
    """
    size = len(first)

    def missing_in(array: Any) -> BoolArray:
        if array.shape[:1] != (size,) or array.dtype.kind != "f":
            return np.zeros(size, dtype=bool)
        return np.asarray(np.isnan(array).reshape(size, -1).any(axis=1))

    gaps = np.zeros(size, dtype=bool)
    for array in arrays_in(data):
        gaps |= missing_in(array)
    if not is_table(data) or not gaps.any():
        return gaps
    columns = {name: array for name in column_names(data) for array in arrays_in((data[name],))}
    read = np.zeros(size, dtype=bool)
    for fill in (-1e30, 1e30):
        filled = {k: np.nan_to_num(v, nan=fill) for k, v in columns.items() if missing_in(v).any()}
        again = call(g, "g", _with_columns(data, filled), theta)
        read |= (
            (again != first).reshape(size, -1).any(axis=1) if again.shape == first.shape else True
        )
    return gaps & read


def _with_columns(table: Any, columns: Mapping[Any, FloatArray]) -> Any:
    if hasattr(table, "with_columns"):
        return table.with_columns(**columns)
    if hasattr(table, "append_column"):
        return table.from_pydict(
            {name: columns.get(name, table[name]) for name in table.column_names}
        )
    changed = dict(table) if isinstance(table, Mapping) else table.copy()
    for name, values in columns.items():
        changed[name] = values
    return changed


def _require_finite(first: FloatArray, name: str, theta: FloatArray, tally: Tally) -> None:
    used = first if tally.rows is None else first[tally.rows]
    cause = f"must be finite, not NaN or infinite, at the start theta = {theta.tolist()}"
    refuse(~np.isfinite(used), used, name, cause, tally.rows)


def _extended(base: Equations, data: Any, extra: Any, start: Any, start_name: str) -> Equations:
    parts = [base]
    if extra is None:
        remedy = base.remedy() if isinstance(base, FamilyScore) else None
        return base if remedy is None else Extended(base.tally, (base, remedy))
    functions = [extra] if callable(extra) else extra
    if not isinstance(functions, list | tuple) or not all(map(callable, functions)):
        raise InputError("extra must be a function extra(data, theta), or a list of them.")
    chart, template = base.chart, getattr(base, "template", None)
    u = np.zeros(len(chart.low)).clip(chart.low, chart.high)
    theta = chart.params(u)
    if start is not None:
        for index, value in chart.checked(start, start_name).items():
            theta[index] = value
    whole = theta if template is None else template.copy()
    if template is not None:
        whole[np.isnan(template)] = theta
    for function in functions:
        first = _first_call(function, "extra", data, whole)
        if len(first) != base.tally.total:
            raise InputError(
                f"extra must return a row for each of the model's {base.tally.total:,} rows, but "
                f"it returned the shape {first.shape}."
            )
        _require_finite(first, "extra", whole, base.tally)
        own = UserEquations(base.tally, function, "extra", data, chart, first.shape)
        parts.append(replace(own, template=template))
    return Extended(base.tally, tuple(parts)) if functions else base
