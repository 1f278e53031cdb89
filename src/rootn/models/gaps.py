"""How far the ends of a support that moves are from the data, and a link from its own ends."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rootn.models.law import Law
from rootn.models.row_model import RowModel
from rootn.models.units import median
from rootn.runtime.arrays import FloatArray

Gaps = Callable[[FloatArray], FloatArray]

# Values far from zero are coarsely rounded, so this share of their size counts as spread.
_ROUNDING = 1e-5


def gap_units(x: FloatArray) -> FloatArray:
    """For the least and the greatest of ``x``, the length in which a gap to it is measured."""
    centre, extremes = median(x), np.array([x.min(), x.max()])
    spread = median(np.abs(x - centre)) or float(np.ptp(x)) or abs(centre) or 1.0
    return np.asarray(np.maximum(spread, np.abs(extremes - centre)) + _ROUNDING * np.abs(extremes))


def support_gaps(model: RowModel) -> Gaps | None:
    """The function from u to the room below and above the exact values of rows with one law.

    None if no end moves, or if the family has formulas, which hold right up to an end.
    """
    law, seen = model.law, model.observations
    if not model.predictors.alike or seen.censored.all() or law.analytic or not _ends_move(law):
        return None
    x = seen.x[~seen.censored]
    extremes, units = np.array([x.min(), x.max()]), gap_units(x) * [1, -1]
    return partial(_gaps, model, extremes, units)


def row_gaps(model: RowModel) -> Gaps | None:
    """All the walls that the rows of a regression have."""
    kinds = list(filter(None, [row_support_gaps(model), link_gaps(model)]))
    return partial(_joined, kinds) if kinds else None


def link_gaps(model: RowModel) -> Gaps | None:
    """Each row's room before its main quantity leaves its range, as under an identity link."""
    conversion = model.law.conversion
    if conversion is None or model.predictors.alike or np.isinf(conversion.walls()).all():
        return None
    return partial(_link_gaps, model, *conversion.walls())


def row_support_gaps(model: RowModel) -> Gaps | None:
    """The same as `support_gaps` for every exact row, where their laws differ."""
    law, seen = model.law, model.observations
    if model.predictors.alike or (law.analytic and not law.family.has_corners):
        return None
    if seen.censored.all() or not _ends_move(law):
        return None
    rows = model if seen.plain else model.take(np.flatnonzero(~seen.censored))
    return partial(_row_gaps, rows, gap_units(rows.observations.x))


def _ends_move(law: Law) -> bool:
    """Whether a density has an end that some free parameter moves."""
    if law.family.discrete:
        return False
    # Whether an end is finite may depend on the signs of the shapes.
    points = (np.full(len(law.free), at) for at in (-0.7, -0.3, 0.3, 0.7))
    ends = np.array([law.support(w) for w in points], np.float64)
    return bool((np.isfinite(ends).any(axis=0) & (ends != ends[0]).any(axis=0)).any())


def _gaps(model: RowModel, extremes: FloatArray, units: FloatArray, u: FloatArray) -> FloatArray:
    return np.asarray((extremes - model.law.family.support(model.theta(u))) / units)


def _row_gaps(model: RowModel, units: FloatArray, u: FloatArray) -> FloatArray:
    x, (lower, upper) = model.observations.x, model.law.family.support(model.theta(u))
    return np.concatenate([(x - lower) / units[0], (upper - x) / units[1]])


def _link_gaps(model: RowModel, low: float, high: float, u: FloatArray) -> FloatArray:
    w = np.atleast_1d(model.predictors.values(u)[model.law.main_index])
    return np.concatenate([w - low, high - w])


def _joined(kinds: list[Gaps], u: FloatArray) -> FloatArray:
    return np.concatenate([gaps(u) for gaps in kinds])
