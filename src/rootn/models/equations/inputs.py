"""The door through which a model and the user's data become equations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rootn.data.arrays import all_finite, as_numbers
from rootn.data.options import check_choice
from rootn.data.tables import column_names, find_column, get_column, is_table, row_count
from rootn.models.equations import quasi
from rootn.models.equations.base import Equations, Stacked
from rootn.models.equations.functions import observe_extra, observe_function
from rootn.models.equations.instruments import Instruments
from rootn.models.equations.moments import Mean, Quantile, SampleQuantile
from rootn.models.equations.options import EquationOptions, checked_names
from rootn.models.equations.scores import Score
from rootn.models.families import BaseFamily
from rootn.models.intake import observe
from rootn.models.intake.of_regression import observe_regression
from rootn.models.observation import Observations
from rootn.models.predictors import Predictors
from rootn.models.regression import Regression
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import EQUATIONS

Maximiser = Callable[[RowModel], FloatArray]
"""From a model to the point at which its likelihood is highest."""


def observe_equations(
    model: Any, data: Any, options: EquationOptions, maximise: Maximiser
) -> Equations:
    """Check the model, the data and the options. ``maximise`` estimates a dispersion."""
    check_choice(options.missing, "missing", ("raise", "drop"))
    equations: Equations
    if isinstance(model, Regression):
        equations = _regression(model, data, options, maximise)
    elif isinstance(model, Quantile) or (isinstance(model, str) and model == "mean"):
        equations = _moment(model, data, options)
    elif callable(model) and not isinstance(model, BaseFamily) and not hasattr(model, "rvs"):
        equations = observe_function(model, data, options)
    elif isinstance(model, str) and model.casefold() in ("mean", "median", "quantile"):
        raise InputError(f'There is no model {model!r}. Use "mean", or rn.quantile(0.5).')
    else:
        equations = _family(model, data, options)
    if options.extra is not None:
        added = observe_extra(equations, data, options)
    else:
        added = [own] if isinstance(equations, Score) and (own := equations.remedy()) else []
    if added or equations.sampling.weights is not None:
        equations = Stacked.of([equations, *added])
    rows, width = equations.sampling.size, equations.width
    EQUATIONS.check(width)
    if rows <= width:
        raise InputError(
            f"Empirical likelihood needs more rows than equations (n > m), but there are {rows} "
            f"rows for {width} equations."
        )
    return equations


def _columns(
    data: Any, options: EquationOptions
) -> tuple[Sampling, int, FloatArray, list[str] | None]:
    """The sampling, how many rows were given, the data as (m, n), and a table's columns' names."""
    if data is None:
        raise InputError("There are no data.")
    column, names = options.column, None
    if (
        column is None
        and _is_clean(data)
        and all(v is None for v in vars(options.sampling).values())
    ):
        return Sampling(len(data)), len(data), data.T.reshape(-1, len(data)), None
    if column is not None:
        names = list(column) if isinstance(column, list | tuple) else [column]
    elif is_table(data):
        names = column_names(data)
        used = [
            find_column(names, v) for v in vars(options.sampling).values() if isinstance(v, str)
        ]
        names = [name for name in names if name not in used]
    if names is None:
        columns = {"data": as_numbers(data, "data")}
    else:
        EQUATIONS.check(len(names))
        columns = {f"column {name!r}": get_column(data, name) for name in names}
        if not names or len(columns) < len(names):
            raise InputError("column must name at least one column, and none twice.")
    rows, sampling = options.sampled(columns, data)
    x = rows["data"].T if names is None else np.array([rows[name] for name in columns])
    if x.ndim > 2 or not x.size:
        raise InputError(f"data must have the shape (n,) or (n, m), not {x.T.shape}.")
    x = x.astype(np.float64, copy=False).reshape(-1, rows.size)
    return sampling, len(next(iter(columns.values()))), x, names and list(map(str, names))


def _is_clean(data: Any) -> bool:
    """Whether the data need no conversion, whose checks would cost as much as a short ratio."""
    is_floats = type(data) is np.ndarray and data.dtype == np.float64 and data.ndim in (1, 2)
    return is_floats and data.size > 0 and all_finite(data)


def _moment(model: Any, data: Any, options: EquationOptions) -> Equations:
    options.require_only("a mean or a quantile", "column", "names")
    sampling, given, x, columns = _columns(data, options)
    if isinstance(model, Quantile):
        if len(x) > 1:
            raise InputError(f"A quantile is of one column, not {len(x)}. Name it with column=.")
        names = checked_names(options.names, ["quantile"])
        return SampleQuantile(sampling, given, x, names, q=model.q, alone=not options.extra)
    EQUATIONS.check(len(x))
    default = ["mean"] if len(x) == 1 else columns or [f"mean[{j}]" for j in range(len(x))]
    return Mean(sampling, given, x, checked_names(options.names, default))


def _family(family: Any, data: Any, options: EquationOptions) -> Score:
    options.require_only("a family", "column", "fixed", "free")
    if type(data).__name__ == "CensoredData":
        raise InputError("Empirical likelihood takes no censored data; mle does.")
    model = observe(family, data, options.of_model)
    model.require_spread()
    sampling, given, (x,), _ = _columns(data, options)
    if model.unpooled is not None:  # Each of the user's rows needs its own probability.
        rows = Predictors.constants(len(x), len(model.law.free)), Observations(model.law.units, +x)
        model = RowModel(model.law, *rows, sampling, model.chart, model.response)
    return Score(model.sampling, given, model)


def _regression(
    spec: Regression, table: Any, options: EquationOptions, maximise: Maximiser
) -> Score:
    options.require_only("a regression", "fixed", "free")
    _require_endogenous_in_formula(spec)
    mean_only = not (spec.formulas or options.free)
    model, rows = observe_regression(spec, table, replace(options.of_model, mean_only=mean_only))
    law = model.law
    if mean_only and law.main is not None and law.main.is_mean:
        quasi.require_in_range(model)
        # The equations have mean zero whatever a negative binomial's n is, so estimating it
        # leaves the ratio's law unchanged.
        size = law.held.get("n", math.inf)
        if law.family.discrete and len(law.free) > 1:
            size = model.chart.params(maximise(model))[-1]
        model = quasi.of_mean_only(model, size)
    elif mean_only:
        model, rows = observe_regression(spec, table, options.of_model)
    instruments = None
    if spec.instruments is not None:
        instruments = Instruments.of(model, spec.instruments.matrix(rows, model.sampling.counts))
    given = rows.size if rows.kept is None else row_count(table)
    return Score(model.sampling, given, model, instruments)


def _require_endogenous_in_formula(spec: Regression) -> None:
    if spec.endogenous is None:
        return
    named, whole = (
        [term for term in spec.endogenous.terms if term.factors],
        spec.right.joined(spec.right),
    )
    for term in named:
        others = spec.right.joined(spec.right, without=replace(spec.endogenous, terms=(term,)))
        if len(others.terms) == len(whole.terms):
            raise InputError(
                f"endogenous= names {term.label}, which is not among the formula's predictors: "
                f"{spec.right}."
            )
    if not named:
        raise InputError("endogenous= must name at least one of the formula's predictors.")
