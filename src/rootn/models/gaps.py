"""How far the ends of a support that moves are from the data."""

from collections.abc import Callable

import numpy as np

from rootn.models.law import Law, median
from rootn.runtime.arrays import FloatArray

# Values far from zero are coarsely rounded, so this share of their size counts as spread.
_ROUNDING = 1e-5


def gap_units(x: FloatArray) -> FloatArray:
    """For the least and the greatest of ``x``, the length in which a gap to it is measured."""
    centre, extremes = median(x), np.array([x.min(), x.max()])
    spread = median(np.abs(x - centre)) or float(np.ptp(x)) or abs(centre) or 1.0
    return np.asarray(np.maximum(spread, np.abs(extremes - centre)) + _ROUNDING * np.abs(extremes))


def support_gaps(law: Law, x: FloatArray) -> Callable[[FloatArray], FloatArray] | None:
    """The function from u to the room below and above the standardised values ``x``.

    None if no end moves, or if the family has formulas, which hold right up to an end.
    """
    if law.analytic or law.family.discrete or not len(x):
        return None
    size = len(law.free)
    # Whether an end is finite may depend on the signs of the shapes.
    ends = np.array([law.support(np.full(size, at)) for at in (-0.7, -0.3, 0.3, 0.7)], np.float64)
    if not (np.isfinite(ends).any(axis=0) & (ends != ends[0]).any(axis=0)).any():
        return None
    extremes, units = np.array([x.min(), x.max()]), gap_units(x) * [1, -1]
    return lambda u: (extremes - law.support(u)) / units
