"""The distribution of censored or truncated rows, estimated with no family to compare it with."""

from dataclasses import dataclass

import numpy as np

from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

# Turnbull's estimate is found at this many of the rows' limits, which is all that a plot resolves.
_MOST_CUTS = 400
_MOST_STEPS, _SETTLED = 5000, 1e-7
# His iteration leaves traces of mass where its limit has none.
_NO_MASS = 1e-4


@dataclass(frozen=True)
class Steps:
    """The chance of exceeding each of some values, for a row that got to `start`."""

    name: str
    values: FloatArray
    above: FloatArray
    start: float
    """The entry from which it is estimated; −∞ if that is the beginning."""
    sizes: FloatArray | None = None
    """For each value, how many exact rows would make the chance as precise, if that is known."""
    least_jump: float = 0.0

    def jumps(self) -> tuple[FloatArray, FloatArray, FloatArray | None]:
        """The values with mass, the chance above the middle of each one's jump, and `sizes`."""
        masses = -np.diff(self.above, prepend=1)
        kept = masses > self.least_jump
        sizes = None if self.sizes is None else self.sizes[kept]
        return self.values[kept], (self.above + masses / 2)[kept], sizes


@np.errstate(all="ignore")
def estimate_steps(model: RowModel) -> Steps:
    """Kaplan and Meier's estimate where rows are censored only on the right, or else Turnbull's."""
    seen = model.observations
    # A censored count may equal its lower limit.
    lower = seen.lower - model.law.family.discrete * seen.censored
    upper = seen.lower if seen.upper is None else seen.upper
    entry = np.full(len(lower), -np.inf) if seen.entry is None else seen.entry
    if (np.isinf(upper) == seen.censored).all():
        return _product_limit(model, lower, entry)
    return _turnbull(np.maximum(lower, entry), upper, entry, model.sampling.share)


def effective_size(model: RowModel) -> float:
    """Kish's: how many unweighted rows would give a mean as precise."""
    sampling = model.sampling
    return float(sampling.share.sum() ** 2 / (sampling.share**2 / sampling.row_counts).sum())


def _product_limit(model: RowModel, times: FloatArray, entry: FloatArray) -> Steps:
    """A row is at risk from just after its entry up to its own time."""
    values, which = np.unique(times, return_inverse=True)
    counts = model.sampling.share / model.sampling.share.sum() * effective_size(model)
    events = np.bincount(which, counts * ~model.observations.censored)
    # From the end, where the sums are small and would drown in the rounding of a difference.
    joins = np.bincount(np.searchsorted(values, entry, side="right"), counts, len(values) + 1)
    at_risk = (np.bincount(which, counts) - joins[1:])[::-1].cumsum()[::-1]
    hazards = np.where(events > 0, events / at_risk, 0.0).clip(0, 1)
    # If all at risk fail before others enter, the curve falls to zero and says nothing of them.
    if len(emptied := np.flatnonzero(hazards[:-1] > 1 - 1e-9)):
        later = np.flatnonzero(times > values[emptied[-1]])
        return _product_limit(model.take(later), times[later], entry[later])
    above = np.cumprod(1 - hazards)
    # Greenwood's variance, as that of a share of so many rows. At a curve's end it has none.
    variance = np.where(events > 0, hazards / (at_risk - events), 0.0).cumsum()
    sizes = np.where(above > 1e-12, (1 - above) / (above * variance), np.nan)
    sizes[np.isnan(sizes)] = sizes[np.isfinite(sizes)][-1] if np.isfinite(sizes).any() else 1.0
    name = "data" if model.observations.plain else "Kaplan–Meier estimate"
    return Steps(name, values, above, float(entry.min()), sizes)


def _turnbull(lower: FloatArray, upper: FloatArray, entry: FloatArray, share: FloatArray) -> Steps:
    """The self-consistent masses of the cells between the rows' limits."""
    limits = np.unique(np.r_[lower, upper, entry])
    limits = limits[np.isfinite(limits)]
    cuts = limits[np.unique(np.linspace(0, len(limits) - 1, _MOST_CUTS).astype(int))]
    last, cells = np.searchsorted(cuts, upper), len(cuts) + 1
    first = np.minimum(np.searchsorted(cuts, lower, side="right"), last)
    joining = np.bincount(
        np.minimum(np.searchsorted(cuts, entry, side="right"), first), share, cells
    )
    spans, which = np.unique(first * cells + last, return_inverse=True)
    (first, last), share = np.divmod(spans, cells), np.asarray(np.bincount(which, share), float)
    mass = np.full(cells, 1 / cells)
    for _ in range(_MOST_STEPS):
        beyond = np.append(mass[::-1].cumsum()[::-1], 0)
        claims = share / (beyond[first] - beyond[last + 1])
        gains = np.bincount(first, claims, cells + 1) - np.bincount(last + 1, claims, cells + 1)
        exposure = np.where(joining > 0, joining / beyond[:-1], 0.0).cumsum()
        moved = np.where(exposure > 0, mass * gains.cumsum()[:-1].clip(min=0) / exposure, 0.0)
        before, mass = mass, moved / moved.sum()
        if np.abs(mass - before).max() < _SETTLED:
            break
    above = (1 - mass.cumsum()[:-1]).clip(0, 1)
    return Steps("Turnbull's estimate", cuts, above, float(entry.min()), least_jump=_NO_MASS)
