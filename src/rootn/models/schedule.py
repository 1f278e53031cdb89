"""When each row was looked at: what would have been recorded had its value been another."""

from dataclasses import dataclass, replace

import numpy as np

from rootn.models.observation import Observations
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Schedule:
    """In the user's units. A count k is taken as the range from k − 1 up to k."""

    first: FloatArray
    """A value up to this is censored on the left."""
    last: FloatArray
    """A value above this is censored on the right."""
    period: FloatArray
    """The time between the row's inspections; zero if it is watched throughout."""
    anchor: FloatArray
    """The time of one inspection."""
    shared: FloatArray | None
    """The times of inspection, if all rows that are inspected have the same."""
    discrete: bool

    @classmethod
    def of(
        cls,
        seen: Observations,
        counts: FloatArray,
        discrete: bool,
        rng: np.random.Generator | None = None,
    ) -> "Schedule":
        """A censored row keeps its own limits. The limits that a row's value hid are drawn from
        their Kaplan-Meier estimate, given that value; without ``rng`` they are its median."""
        size = len(seen.lower)
        if seen.upper is None:
            never = np.full(size, np.inf)
            return cls(-never, never, np.zeros(size), np.zeros(size), None, discrete)
        exact, upper = ~seen.censored, seen.upper
        lower = np.where(exact, upper, seen.lower - discrete)
        left, right = lower == -np.inf, upper == np.inf
        bounded = seen.censored & ~left & ~right
        anchor = np.where(right, lower, upper)
        if not (exact | bounded).any():  # Each row was inspected once.
            return cls(anchor, anchor, np.zeros(size), anchor, None, discrete)
        chances = np.full((2, size), 0.5) if rng is None else rng.random((2, size))
        last = _limits(anchor, right, counts, chances[0], open_ended=rng is not None)
        first = -_limits(-np.where(left, upper, lower), left, counts, chances[1], open_ended=True)
        period = np.where(bounded, upper - lower, 0.0)
        if not bounded.any():
            return cls(first, last, period, anchor, None, discrete)
        if not exact.any():
            period[~bounded] = np.median(period[bounded])
        times = np.unique(np.concatenate([lower[bounded], upper[bounded]]))
        spans = times.searchsorted(upper[bounded]) - times.searchsorted(lower[bounded])
        shared = np.union1d(times, anchor[left | right]) if (spans == 1).all() else None
        return cls(first, last, period, anchor, shared, discrete)

    def take(self, rows: IntArray) -> "Schedule":
        fields = ("first", "last", "period", "anchor")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def record(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The lower and upper limits under which ``values``, (..., n), would be written down."""
        lower = upper = values
        if (inspected := self.period > 0).any():
            if self.shared is None:
                upper = self.anchor + self.period * np.ceil((values - self.anchor) / self.period)
                lower = upper - self.period
            else:
                times = np.r_[-np.inf, self.shared, np.inf]
                cell = times.searchsorted(values).clip(1, len(times) - 1)
                lower, upper = times[cell - 1], times[cell]
            lower = np.where(inspected, np.maximum(lower, self.first) + self.discrete, values)
            upper = np.where(inspected, np.minimum(upper, self.last), values)
        above = values > self.last
        below = (values <= self.first) & ~above
        lower = np.where(above, self.last + self.discrete, np.where(below, -np.inf, lower))
        return lower, np.where(above, np.inf, np.where(below, self.first, upper))


def _limits(
    places: FloatArray,
    is_limit: BoolArray,
    counts: FloatArray,
    chances: FloatArray,
    open_ended: bool,
) -> FloatArray:
    """Each row's upper limit: its own, or that quantile of the limits from its place on.

    What the Kaplan-Meier estimate leaves over is no limit, or else the largest place.
    """
    if not is_limit.any():
        return np.full(len(places), np.inf)
    order = np.lexsort((is_limit, places))
    at_risk = counts[order][::-1].cumsum()[::-1]
    still_watched = np.cumprod(1 - counts[order] * is_limit[order] / at_risk)
    # Exactly half is reached by exact arithmetic in small samples, so rounding must not decide.
    wanted = still_watched * (1 - chances[order]) * (1 + 1e-12)
    ends = np.append(places[order], np.inf if open_ended else places.max())
    limits = np.empty(len(places))
    limits[order] = ends[np.searchsorted(-still_watched, -wanted)]
    return np.where(is_limit, places, limits)
