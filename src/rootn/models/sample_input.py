"""The door through which the user's family and data become a `Sample`."""

from typing import Any

import numpy as np

from rootn.data.alignment import paired
from rootn.data.arrays import as_numbers, refuse, require_whole
from rootn.data.rows import Rows, complete_rows
from rootn.data.tables import as_table, column_names, find_column, get_column, is_table, per_row
from rootn.models.censoring import Censored
from rootn.models.families import BaseFamily, as_family
from rootn.models.law import Law, choose_units, fixed_ends, held_parameters
from rootn.models.sample import Sample, split_exact, tabulate
from rootn.models.support import outside_support, require_support, support_ends
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


def observe(
    model: object,
    data: Any,
    *,
    column: object = None,
    counts: object = None,
    lower: object = None,
    upper: object = None,
    fixed: object = None,
    free: object = None,
    missing: str = "raise",
    check_support: bool = True,
) -> Sample:
    """Check the user's family and data. A robust estimator may skip the check of the support."""
    family = as_family(model)
    held = held_parameters(family, fixed, free)
    data = as_table(data)
    rows = _rows(data, column, counts, lower, upper, missing).counted("counts")
    repeats, kept = rows.columns.get("counts"), rows.kept
    with np.errstate(all="ignore"):
        values, censored = rows.columns.get("data"), None
        if values is None:
            _check_ranges(family, held, rows)
            exact = np.flatnonzero(rows["lower"] == rows["upper"])
            kept = exact if kept is None else kept[exact]
            ends = fixed_ends(family, held)[:2] if not family.discrete else (-np.inf, np.inf)
            low = np.where(rows["lower"] <= ends[0], -np.inf, rows["lower"])
            low[exact] = rows["lower"][exact]
            values, repeats, censored = split_exact(low, rows["upper"].astype(np.float64), repeats)
        if family.discrete:
            given = values
            require_whole(values, "data", kept)
            values, repeats = tabulate(values, repeats)
            if check_support and outside_support(family, held, values).any():
                require_support(family, held, given, kept)
            kept = None
        else:
            values = np.array(values, dtype=np.float64)
            if check_support:
                require_support(family, held, values, kept)
        law = _law(family, held, values, repeats, censored)
        sample = Sample(
            law, values, repeats, censored, rows.dropped, kept, _name(data, column), check_support
        )
        if len(values) and not max(-sample.x.min(), sample.x.max()) < 1e150:
            raise InputError("The data span too many orders of magnitude for floating point.")
    return sample


def _rows(data: Any, column: object, counts: object, lower: Any, upper: Any, missing: str) -> Rows:
    repeats = per_row(counts, data, "counts")
    if (lower is not None or upper is not None) and not (data is None or is_table(data)):
        raise InputError("lower= and upper= hold the data, so give them alone or with a table.")
    if type(data).__name__ == "CensoredData":
        if counts is not None:
            raise InputError("CensoredData reorders its rows: give counts with lower= and upper=.")
        # Scipy gives no public access to the parts.
        exact, left, right, between = data._uncensored, data._left, data._right, data._interval
        lower = np.r_[exact, np.full(len(left), -np.inf), right, between[:, 0]]
        upper = np.r_[exact, left, np.full(len(right), np.inf), between[:, 1]]
    if lower is None and upper is None:
        columns = {"data": _column(data, column, counts)}
    elif lower is None or upper is None or column is not None:
        raise InputError("Censored data need both lower= and upper=, and no column=.")
    else:
        columns = _limits(per_row(lower, data, "lower"), per_row(upper, data, "upper"))
    rows = complete_rows(
        {**columns, "counts": repeats}, missing=missing, unbounded=("lower", "upper")
    )
    for name, values in rows.columns.items():
        if values.ndim != 1:
            raise InputError(
                f"{name} must be one-dimensional for this family, not of shape {values.shape}."
            )
    return rows


def _limits(lower: object, upper: object) -> dict[str, Any]:
    """One blank limit may mean an open end, and dropping just those rows would bias the fit."""
    limits = {k: as_numbers(v, k) for k, v in paired({"lower": lower, "upper": upper}).items()}
    if limits["lower"].shape == limits["upper"].shape:
        for name, other, end in (("lower", "upper", "-Inf"), ("upper", "lower", "Inf")):
            blank = np.isnan(limits[name]) & ~np.isnan(limits[other])
            refuse(blank, limits[name], name, f"is missing (write {end} for an open end)")
    return limits


def _column(data: Any, column: object, counts: object) -> Any:
    if column is not None:
        return get_column(data, column)
    if data is None:
        raise InputError("There are no data.")
    if not is_table(data):
        return data
    names = column_names(data)
    if isinstance(counts, str):
        names.remove(find_column(names, counts))
    if len(names) != 1:
        listed = ", ".join(map(repr, names[:20]))
        raise InputError(f"A family fits one column. Name it with column=, from: {listed}.")
    return get_column(data, names[0])


def _name(data: Any, column: object) -> str | None:
    if column is None and is_table(data) and len(column_names(data)) == 1:
        column = column_names(data)[0]
    return None if column is None else str(column)


def _check_ranges(family: BaseFamily, held: dict[str, float], rows: Rows) -> None:
    lower, upper = rows["lower"], rows["upper"]
    rows.refuse(lower > upper, "lower", "must not be above upper")
    rows.refuse(np.isinf(lower) & np.isinf(upper), "lower", "or upper must be finite")
    least, most = support_ends(family, held)
    for name, beyond in (("upper", upper < least), ("lower", lower > most)):
        if not family.discrete:
            beyond |= (lower < upper) & (rows[name] == (least if name == "upper" else most))
        rows.refuse(beyond, name, f"leaves no room in the support of {family.name}")
        if family.discrete:
            require_whole(rows[name], name, rows.kept)


def _law(
    family: BaseFamily,
    held: dict[str, float],
    values: FloatArray,
    counts: FloatArray | None,
    censored: Censored | None,
) -> Law:
    weights = counts
    if censored is not None:
        weights = np.append(np.ones(len(values)) if counts is None else counts, censored.counts)
        stand_ins = censored.stand_ins(support_ends(family, held))
        values = np.append(values, np.round(stand_ins) if family.discrete else stand_ins)
    stride = len(values) // 2000 + 1
    some = values[::stride]
    weights = np.ones(len(some)) if weights is None else weights[::stride]
    if stride > 1:  # The extremes bound a support, and show data that are not all alike.
        some, weights = np.r_[some, values.min(), values.max()], np.r_[weights, 1, 1]
    units = choose_units(family, held, some)
    return Law(family, held, units, units.standardise(some), weights / weights.sum())
