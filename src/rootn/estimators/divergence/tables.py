"""A fit's tables: its observations' weights, and the estimate over a grid of (α, λ)."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.arrays import as_floats, refuse
from rootn.estimators.divergence.estimating import Standing
from rootn.estimators.divergence.member import Member
from rootn.inference.parametric import ParametricFit
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.progress import progress

if TYPE_CHECKING:
    import pandas as pd

ALPHAS = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
LAMS = (-0.5, 0.0, 0.5, 1.0)
# How many discounted observations a summary names.
_NAMED = 5

Refit = Callable[[RowModel, Member], ParametricFit]


def observations(model: RowModel) -> dict[str, Any]:
    """What names each row: its number, unless equal values were pooled, and its value."""
    sampling = model.sampling
    columns = {"value": model.observations.lower, "count": sampling.row_counts.astype(np.int64)}
    if model.naming == "value" and model.law.family.discrete and sampling.plain:
        return columns
    rows = np.arange(sampling.size) if sampling.positions is None else sampling.positions
    return {"row": rows, **columns}


def discounted_sentence(model: RowModel, standing: Standing) -> str:
    columns, which = observations(model), np.flatnonzero(standing.discounted)
    if not len(which):
        return "No observation was discounted."
    named = []
    for index in which[np.argsort(standing.log_rarity[which])[:_NAMED]].tolist():
        count = columns["count"][index]
        place = f" in row {columns['row'][index]}" if "row" in columns else ""
        times = f"{count:,} times, " if count > 1 else ""
        weight = standing.weight[index]
        shown = f"{weight:.2g}" if weight >= 0.001 else "below 0.001"
        value = columns["value"][index]
        digits = 5 if abs(value) < 1000 else 12  # A large value may differ only in its last digits.
        named.append(f"{value:.{digits}g}{place} ({times}weight {shown})")
    more = "; discounted() lists the rest" if len(which) > _NAMED else ""
    total = int(columns["count"][which].sum())
    return (
        f"Discounted {total:,} of {model.nobs:,} observations, where a typical one has weight "
        f"1: {', '.join(named)}{more}."
    )


def chosen_rows(model: RowModel, without: object) -> BoolArray:
    key = model.naming
    names, given = observations(model)[key], np.ravel(as_floats(without, "without"))
    if np.asarray(without).dtype == bool:
        raise InputError(f"without= lists {key}s, and is not a mask.")
    refuse(~np.isin(given, names), given, "without", f"must list {key}s of the data")
    return np.isin(names, given)


def grid(
    refit: Refit, model: RowModel, members: Sequence[Member], left_out: BoolArray
) -> "pd.DataFrame":
    import pandas as pd

    versions, names = {"": model}, model.chart.names
    if left_out.all():
        raise InputError("without= leaves no observations.")
    if left_out.any():
        versions["_without"] = model.reweighted(model.sampling.row_counts * ~left_out)
    blocks = []
    with progress(len(members), "Grid") as advance:
        for member in members:
            block: dict[str, Any] = {"alpha": member.alpha, "lam": member.lam, "term": names}
            for suffix, own in versions.items():
                block |= {name + suffix: part for name, part in _entry(refit, own, member)}
            blocks.append(pd.DataFrame(block))
            advance(1)
    return pd.concat(blocks, ignore_index=True)


def _entry(refit: Refit, model: RowModel, member: Member) -> Iterator[tuple[str, Any]]:
    parts: tuple[Any, Any, str]
    try:
        other = refit(model, member)
        parts = other.params, other.se, ", ".join(other.flags)
    except EstimationError:
        parts = np.nan, np.nan, "no estimate"
    return zip(("estimate", "std_error", "flags"), parts, strict=True)


def listed(values: object, name: str) -> FloatArray:
    numbers = np.ravel(as_floats(values, name))
    if not len(numbers):
        raise InputError(f"{name} needs at least one value.")
    return numbers
