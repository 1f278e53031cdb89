"""The door through which the user's own functions become equations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats, as_numbers, refuse
from rootn.data.options import check_number
from rootn.data.tables import column_names, is_table
from rootn.models.chart import Chart
from rootn.models.equations.base import Equations
from rootn.models.equations.options import EquationOptions, checked_names
from rootn.models.equations.user import Boxed, Function, UserEquations, arrays_in, call
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import EQUATIONS, PARAMETERS


def observe_function(g: Function, data: Any, options: EquationOptions) -> UserEquations:
    options.require_only("a function", "names", "bounds", "fixed", "jacobian")
    if options.jacobian is not None and not callable(options.jacobian):
        raise InputError("jacobian must be a function jacobian(data, theta).")
    chart, template, theta = _parameters(options)
    first = _first_call(g, "g", data, theta)
    for key, values in options.sampling.columns(data).items():
        if values is not None and np.shape(values) != (len(first),):
            raise InputError(f"{key} must have one value for each of the {len(first):,} rows of g.")
    marks = {"data": np.where(_gaps(g, data, theta, first), np.nan, 0.0)}
    sampling = options.sampled(marks, data)[1]
    _require_finite(first, "g", theta, sampling.positions)
    return UserEquations(
        sampling, len(first), g, "g", data, chart, first.shape, options.jacobian, template
    )


def observe_extra(base: Equations, data: Any, options: EquationOptions) -> list[Equations]:
    """The equations of ``extra=``, on the chart and rows of ``base``."""
    functions = [options.extra] if callable(options.extra) else options.extra
    if not isinstance(functions, list | tuple) or not all(map(callable, functions)):
        raise InputError("extra must be a function extra(data, theta), or a list of them.")
    chart, parts = base.chart, list[Equations]()
    template = base.template if isinstance(base, UserEquations) else None
    theta = chart.params(np.zeros(len(chart.low)).clip(chart.low, chart.high))
    if options.start is not None:
        for index, value in base.checked(options.start, options.start_name).items():
            theta[index] = value
    whole = theta if template is None else template.copy()
    if template is not None:
        whole[np.isnan(template)] = theta
    for function in functions:
        first = _first_call(function, "extra", data, whole)
        if len(first) != base.given:
            raise InputError(
                f"extra must return a row for each of the model's {base.given:,} rows, but it "
                f"returned the shape {first.shape}."
            )
        _require_finite(first, "extra", whole, base.sampling.positions)
        rows = base.sampling, base.given
        parts.append(
            UserEquations(*rows, function, "extra", data, chart, first.shape, None, template)
        )
    return parts


def _parameters(options: EquationOptions) -> tuple[Chart, FloatArray | None, FloatArray]:
    """A chart at the start, the held values' places in theta, and all of theta at the start."""
    start, option, names, fixed = options.start, options.start_name, options.names, options.fixed
    if start is None:
        raise InputError(f"A function needs {option}=, with a value for each parameter.")
    if isinstance(start, Mapping):
        names = checked_names(list(start) if names is None else names, list(start))
        if set(names) != set(start):
            raise InputError(f"{option} must have a value for each of {', '.join(names)}.")
        start = [start[name] for name in names]
    theta = np.array(as_floats(start, option), ndmin=1)
    if theta.ndim != 1 or not theta.size:
        raise InputError(f"{option} must list a value for each parameter, not be {theta.shape}.")
    PARAMETERS.check(len(theta))
    default = ["theta"] if len(theta) == 1 else [f"theta[{j}]" for j in range(len(theta))]
    names = checked_names(names, default)
    parameters = [
        Boxed(name, *ends) for name, ends in zip(names, _bounds(options.bounds, names), strict=True)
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


def _require_finite(first: FloatArray, name: str, theta: FloatArray, rows: IntArray | None) -> None:
    used = first if rows is None else first[rows]
    cause = f"must be finite, not NaN or infinite, at the start theta = {theta.tolist()}"
    refuse(~np.isfinite(used), used, name, cause, rows)
