"""What samples and regressions share at the door: the responses, and a law in their units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.arrays import refuse, require_whole
from rootn.data.rows import Rows
from rootn.models.families import BaseFamily
from rootn.models.observation import Observations
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.models.support import require_support, support_ends
from rootn.models.units import Units
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# Units and a chart are chosen from about this many rows.
_OUTLINE_ROWS = 2000
# Squares of standardised values must not overflow.
_LARGEST = 1e150


@dataclass(frozen=True, eq=False)
class Responses:
    """Checked values or limits in the user's units, before any units are chosen."""

    lower: FloatArray
    upper: FloatArray | None = None
    entry: FloatArray | None = None

    def outline(
        self, ends: tuple[float, float], sampling: Sampling, offset: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """A fair part of the values, less any ``offset``, and their shares."""
        values = Observations(Units(0, 1), self.lower, self.upper).stand_ins(ends)
        values = values if offset is None else values - offset
        stride, weights = len(values) // _OUTLINE_ROWS + 1, sampling.multipliers
        some = values[::stride]
        weights = np.ones(len(some)) if weights is None else weights[::stride]
        if stride > 1:  # The extremes bound a support, and show data that are not all alike.
            some, weights = np.r_[some, values.min(), values.max()], np.r_[weights, 1, 1]
        return some, weights / weights.sum()

    def recorded_in(self, model: RowModel) -> RowModel:
        """``model``, which has these rows' lower limits so far, with all that is known of them."""
        if self.upper is not None or self.entry is not None:
            upper = self.lower if self.upper is None else self.upper
            model = replace(model, observations=model.recorded(self.lower, upper, self.entry))
        seen = model.observations
        x = seen.x if seen.upper is None else model.outline()[0]
        if not max(-x.min(), x.max()) < _LARGEST:
            raise InputError("The data span too many orders of magnitude for floating point.")
        return model


def checked_responses(
    family: BaseFamily,
    held: Mapping[str, float],
    rows: Rows,
    values: Any,
    name: str,
    *,
    strict: bool,
) -> Responses:
    """From ``values``, or else the limits, and the rows' events and entries. It copies them."""
    if values is None:
        lower, upper = (rows[key].astype(np.float64) for key in ("lower=", "upper="))
        refuse(lower > upper, lower, "lower", "must not be above upper", rows.kept)
        refuse(
            np.isinf(lower) & np.isinf(upper), lower, "lower", "or upper must be finite", rows.kept
        )
        names = ("lower", "upper")
    else:
        lower, upper, names = np.array(values, dtype=np.float64), None, (name, name)
    if "event=" in rows.columns:
        exact, most = _events(rows), support_ends(family, held)[1]
        cause = f"cannot be censored at {most:g}, since {family.name} has no larger value"
        refuse(~exact & (lower == most), lower, name, cause, rows.kept)
        lower, upper = lower + family.discrete * ~exact, np.where(exact, lower, np.inf)
    if family.discrete:
        for limit, own in zip((lower, upper), names, strict=True):
            if limit is not None:
                require_whole(limit, own, rows.kept)
    ends = support_ends(family, held)
    if upper is None:
        if strict:
            require_support(family, held, lower, rows.kept, name)
    else:
        _require_room(family, ends, lower, upper, names, rows)
        exact_rows = np.flatnonzero(lower == upper)
        kept = exact_rows if rows.kept is None else rows.kept[exact_rows]
        require_support(family, held, lower[exact_rows], kept, name)
    return Responses(
        lower, upper, _entries(family, ends[0], rows, lower if upper is None else upper, lower)
    )


def _events(rows: Rows) -> Any:
    event = rows["event="]
    cause = "must be 1 or true for an exact value, and 0 or false for a censored one"
    if event.min() >= 1 and event.max() == 2:
        cause += (
            ". It seems coded 1 and 2: if 2 marks the event, give event=status == 2, or subtract 1"
        )
    refuse((event != 0) & (event != 1), event, "event", cause, rows.kept)
    return event == 1


def _require_room(
    family: BaseFamily,
    ends: tuple[float, float],
    lower: FloatArray,
    upper: FloatArray,
    names: tuple[str, str],
    rows: Rows,
) -> None:
    cause = f"leaves no room in the support of {family.name}"
    for name, limit, end, side in ((names[1], upper, ends[0], -1), (names[0], lower, ends[1], 1)):
        beyond = side * limit > side * end
        if not family.discrete:
            beyond |= (lower < upper) & (limit == end)
        refuse(beyond, limit, name, cause, rows.kept)
    if names[0] == names[1]:  # A time to an event cannot be censored before it can begin.
        refuse(lower < ends[0], lower, names[0], f"must not be below {ends[0]:g}", rows.kept)


def _entries(
    family: BaseFamily, least: float, rows: Rows, upper: FloatArray, lower: FloatArray
) -> FloatArray | None:
    if "entry=" not in rows.columns:
        return None
    entry = rows["entry="].astype(np.float64)
    if family.discrete:
        require_whole(entry, "entry", rows.kept)
    late = np.where(upper == np.inf, lower, upper) < entry + family.discrete
    late |= (lower < upper) & (upper == entry)
    refuse(late, entry, "entry", "must be below the row's value", rows.kept)
    return np.where(entry + family.discrete <= least, -np.inf, entry)
