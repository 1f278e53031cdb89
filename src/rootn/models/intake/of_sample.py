"""A family and one column of data."""

from dataclasses import replace
from typing import Any

import numpy as np

from rootn.data.arrays import require_whole
from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import column_names, find_column, get_column, is_table, listed
from rootn.models.families import BaseFamily, as_family
from rootn.models.held import held_parameters
from rootn.models.intake.options import UNBOUNDED, ModelOptions
from rootn.models.intake.responses import Responses, checked_responses
from rootn.models.law import Law
from rootn.models.observation import Observations
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel, tabulate
from rootn.models.sampling import LABELS, Sampling
from rootn.models.support import outside_support, require_support, support_ends
from rootn.models.units import choose_units
from rootn.runtime.errors import InputError


def observe_sample(model: object, data: Any, options: ModelOptions) -> RowModel:
    family = as_family(model)
    held = held_parameters(family, options.fixed, options.free)
    if options.has_limits and not (data is None or is_table(data)):
        raise InputError("lower= and upper= hold the data, so give them alone or with a table.")
    if type(data).__name__ == "CensoredData":
        data, options = None, _with_limits(data, family, options)
    name = _column_name(data, options)
    rows, sampling = options.sampling.sampled(_rows(data, name, options))
    values, unpooled = rows.columns.get("data"), None
    if family.discrete and sampling.plain and rows.columns.keys() <= {"data", "counts="}:
        responses, sampling = _pooled(family, held, rows, options.strict)
        is_small = responses.lower[0] >= 0 and responses.lower[-1] < 2**16
        unpooled = rows["data"].astype(np.uint16 if is_small else np.float64)
    else:
        responses = checked_responses(family, held, rows, values, "data", strict=options.strict)
    some, share = responses.outline(support_ends(family, held), sampling)
    some = np.round(some) if family.discrete else some
    units = choose_units(family, held, some)
    law = Law(family, held, units, units.standardise(some), share)
    sample = RowModel(
        law,
        Predictors.constants(sampling.size, len(law.free)),
        Observations(units, responses.lower),
        sampling,
        law.chart,
        response=_shown_name(data, name, options),
        strict=options.strict,
        unpooled=unpooled,
    )
    return responses.recorded_in(sample)


def _rows(data: Any, name: object, options: ModelOptions) -> Rows:
    columns = options.columns(data)
    if not options.has_limits:
        if data is None:
            raise InputError("There are no data.")
        columns = {"data": data if name is None else get_column(data, name), **columns}
    rows = complete_rows(columns, missing=options.missing, labels=LABELS, unbounded=UNBOUNDED)
    for key, values in rows.columns.items():
        if values.ndim != 1:
            raise InputError(
                f"{key} must be one-dimensional for this family, not of shape {values.shape}."
            )
    return rows


def _column_name(data: Any, options: ModelOptions) -> object:
    """The column asked for, or else the only one that no option names."""
    if options.column is not None or options.has_limits or not is_table(data):
        return options.column
    names = column_names(data)
    named = [*vars(options.sampling).values(), options.event, options.entry]
    used = [find_column(names, name) for name in named if isinstance(name, str)]
    others = [name for name in names if name not in used]
    if len(others) != 1:
        known = listed(map(repr, others))
        raise InputError(f"A family fits one column. Name it with column=, from: {known}.")
    return others[0]


def _shown_name(data: Any, column: object, options: ModelOptions) -> str | None:
    if isinstance(options.lower, str) and isinstance(options.upper, str):
        return f"{options.lower} to {options.upper}"
    name = getattr(data, "name", None) if column is None and not is_table(data) else column
    return None if name is None or name == "" else str(name)


def _with_limits(data: Any, family: BaseFamily, options: ModelOptions) -> ModelOptions:
    """In scipy's ``CensoredData``, a value censored on one side lies strictly beyond its limit."""
    given = {**vars(options.sampling), "event": options.event, "entry": options.entry}
    if names := [name for name, value in given.items() if value is not None]:
        raise InputError(f"CensoredData reorders its rows: give {names[0]} with lower= and upper=.")
    # Scipy gives no public access to the parts.
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    lower = np.r_[exact, np.full(len(left), -np.inf), right + family.discrete, between[:, 0]]
    upper = np.r_[exact, left - family.discrete, np.full(len(right), np.inf), between[:, 1]]
    return replace(options, lower=lower, upper=upper)


def _pooled(
    family: BaseFamily, held: dict[str, float], rows: Rows, strict: bool
) -> tuple[Responses, Sampling]:
    """Independent counts as their table, which is all that any estimator needs of them."""
    require_whole(rows["data"], "data", rows.kept)
    values, counts = tabulate(rows["data"], rows.columns.get("counts="))
    if strict and outside_support(family, held, values).any():
        require_support(family, held, rows["data"], rows.kept)
    return Responses(values), Sampling(len(values), counts, dropped=rows.dropped)
