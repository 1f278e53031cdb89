"""The values that a function of one variable takes, and the line along which a target varies."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rootn.inference.solution import Solution
from rootn.optimize.profile import Interval, surroundings, union
from rootn.optimize.targets import Contrasts, Function, Parameters
from rootn.runtime.arrays import FloatArray

Curve = Callable[[float], float]

_POINTS = 33
# An extreme this many times the size of its neighbours is a pole.
_POLE = 1e5
# A function that departs from a curve by less than this share of its changes follows that curve.
_FOLLOWS = 1e-5


def image(curve: Curve, low: float, high: float, unit: float = 1.0) -> list[Interval]:
    """The set of values of ``curve`` from ``low`` to ``high``, less where it is NaN.

    An infinite end is approached in steps that start at ``unit``.
    """
    if math.isnan(low) or math.isnan(high):
        return [(math.nan, math.nan)]
    places = _places(low, high, unit)
    values = np.array([curve(place) for place in places])
    if not (known := ~np.isnan(values)).any():
        return [(math.nan, math.nan)]
    first, last = np.flatnonzero(known)[[0, -1]]
    places, ends = (
        places[known],
        [
            _end(curve, places, values, j, side, end)
            for j, side, end in ((first, -1, low), (last, 1, high))
        ],
    )
    values, extremes = values[known], [ends[0]]
    moving = np.flatnonzero(np.abs(np.diff(values)) > 1e-14 * np.abs(values[1:]))
    for before, after in pairwise(moving.tolist()):
        rise = values[before + 1] - values[before]
        if rise * (values[after + 1] - values[after]) < 0:
            extremes.append(
                _extreme(curve, places[before], places[after + 1], math.copysign(1, rise))
            )
    runs = [(min(run), max(run)) for run in pairwise([*extremes, ends[1]])]
    # The stretch from one side of a pole to the other holds no values.
    return union([run for run in runs if run != (-math.inf, math.inf)] or runs)


def crossing(curve: Curve, value: float, unit: float) -> float:
    """The place nearest to zero at which ``curve`` has that value; infinite if none is found."""
    from scipy.optimize import brentq

    if math.isnan(unit) or (start := curve(0.0) - value) == 0:
        return 0.0 * unit
    for near, far in pairwise([0.0, *(unit * 1.5 ** np.arange(-2, 30))]):
        for side in (1, -1):
            inner, outer = (curve(side * place) - value for place in (near, far))
            if inner <= 0 <= outer or outer <= 0 <= inner:
                place = float(
                    brentq(lambda t: curve(t) - value, side * near, side * far, xtol=1e-10 * unit)
                )
                if abs(curve(place) - value) <= abs(inner):  # And not a pole.
                    return place
    return math.copysign(math.inf, -start)


def as_curve(function: Function, solution: Solution) -> tuple[Contrasts, Curve] | None:
    """A linear target, and a curve that turns it into ``function``, if there are such.

    The function then gets exactly the curve's image of that target's set, by any method.
    """
    chart, u = solution.chart, solution.u
    around = surroundings(solution.criterion, solution.best, 2.0)
    moves = around[: len(u)] - u
    mixed = [
        u + (np.cos(frequency * np.arange(1.0, len(u) + 1)) @ moves) / math.sqrt(len(u))
        for frequency in (1, 2.5)
    ]
    inner = [chart.named(point.clip(chart.low, chart.high)) for point in mixed]
    used = [name for name in chart.names if _depends(function, name, inner, chart.named(u))]
    if len(used) == 1:
        target, named = Parameters(chart, [chart.index(used[0])]), chart.named(u)
        return target, lambda place: function.of(
            named | {used[0]: np.float64(target.reported(place))}
        )
    slopes = function.jacobian(u)[0]
    separated = solution.condition.separation is not None
    if not (slopes.any() and (separated or solution.free.all())):
        return None
    slopes = slopes / np.abs(slopes).max()
    slopes[np.abs(slopes) < 1e-9] = 0
    centre, direction = float(slopes @ u), slopes / (slopes @ slopes)

    def curve(place: float) -> float:
        return float(function(u + (place - centre) * direction)[0])

    points = [*around, *mixed]
    values = np.array([function(point)[0] for point in points])
    misses = values - [curve(float(slopes @ point)) for point in points]
    follows = np.abs(misses).max() <= _FOLLOWS * np.abs(values - curve(centre)).max()
    return (Contrasts(chart, slopes[None]), curve) if follows else None


def _depends(
    function: Function, name: str, points: list[dict[str, float]], estimate: dict[str, float]
) -> bool:
    others = [*points[1:], estimate]
    return any(
        function.of(point) != function.of(point | {name: other[name]})
        for point, other in zip([*points, estimate], [*others, points[0]], strict=True)
        if not (
            math.isnan(function.of(point)) and math.isnan(function.of(point | {name: other[name]}))
        )
    )


def _places(low: float, high: float, unit: float) -> FloatArray:
    if math.isfinite(high - low):
        return np.linspace(low, high, _POINTS)
    distances = unit * np.append(0, 2.0 ** np.arange(-3, 13, 0.5))
    if math.isinf(low) and math.isinf(high):
        return np.append(-distances[:0:-1], distances)
    return np.asarray(low + distances if math.isfinite(low) else high - distances[::-1])


def _end(
    curve: Curve, places: FloatArray, values: FloatArray, j: int, side: int, end: float
) -> float:
    """The value at the outermost place j that has one, or what the curve tends to beyond it."""
    if math.isinf(end):
        if not math.isnan(limit := curve(end)):
            return limit
        last, before, earlier = (values[(j - side * k) % len(values)] for k in range(3))
        growing = abs(last - before) >= abs(before - earlier) > 0
        return math.copysign(math.inf, last - before) if growing else float(last)
    inside, beyond = places[j], places[min(max(j + side, 0), len(places) - 1)]
    for _ in range(50 if inside != beyond else 0):  # The edge of the curve's domain.
        middle = (inside + beyond) / 2
        inside, beyond = (inside, middle) if math.isnan(curve(middle)) else (middle, beyond)
    return curve(inside)


def _extreme(curve: Curve, low: float, high: float, sign: float) -> float:
    """The greatest (1) or least (-1) value between two places, by golden sections."""
    usual, share = max(abs(curve(low)), abs(curve(high))), (3 - math.sqrt(5)) / 2
    places = np.linspace(low, high, 5)
    best = float(places[np.nanargmax([sign * curve(place) for place in places])])
    height = sign * curve(best)
    for _ in range(60):
        trial = best + share * (max(low, high, key=lambda end: abs(end - best)) - best)
        if (reached := sign * curve(trial)) > height:
            best, trial, height = trial, best, reached
        low, high = (trial, high) if trial < best else (low, trial)
    return sign * (math.inf if height > _POLE * usual > 0 else height)
