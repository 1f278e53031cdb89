"""A costly, smooth function of a few coordinates, at many rows, from its values at few places."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from rootn.runtime.arrays import FloatArray, IntArray

Function = Callable[[FloatArray], FloatArray]
"""From (d, n) places to (r, n) values."""

# Across one unit of a log or a logit, this many points give a power sum to about 1e-12.
_POINTS = chebyshev.chebpts1(14)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))


def interpolated(function: Function, places: FloatArray, tolerance: FloatArray) -> FloatArray:
    """By a Chebyshev series in each unit cube that holds more places than the series needs.

    Other places, and those of a series that misses a value's ``tolerance``, are computed directly.
    """
    places, copies = distinct(places)
    corners, cube = distinct(np.floor(places))
    depth, (count, values) = len(places), (len(_POINTS), np.empty((len(tolerance), len(cube))))
    crowded = np.flatnonzero(np.bincount(cube) > count**depth)
    left = np.ones(len(cube), bool)
    if len(crowded):
        grid = (1 + _POINTS[np.indices((count,) * depth).reshape(depth, 1, -1)]) / 2
        series = function((corners[:, crowded, None] + grid).reshape(depth, -1))
        series = series.reshape(len(values), len(crowded), *(count,) * depth).swapaxes(0, 1)
        for _ in range(depth):
            series = np.tensordot(series, _TO_SERIES, (2, 1))
        for index, own in zip(crowded, series, strict=True):
            last = np.max([_largest(own.take(-1, axis + 1)) for axis in range(depth)], axis=0)
            if (last <= tolerance * (1 + _largest(own))).all():
                rows = np.flatnonzero(cube == index)
                inner = 2 * (places[:, rows] - corners[:, index, None]) - 1
                first, *others = chebyshev.chebvander(inner[::-1], count - 1)
                own = own @ first.T
                for basis in others:
                    own = (own * basis.T).sum(axis=-2)
                values[:, rows], left[rows] = own, False
    if left.any():
        values[:, left] = function(places[:, left])
    return values[:, copies]


def if_linear(function: Function, places: FloatArray, tolerance: FloatArray) -> FloatArray | None:
    """The values, if the function proves linear, as it is in a location or a log scale."""
    low, high = places.min(axis=1, keepdims=True), places.max(axis=1, keepdims=True)
    axes, width = np.eye(len(places)), np.where(high > low, high - low, 1.0)
    trials = np.c_[np.zeros(len(places)), axes, 0.4 * axes + 0.3]
    values = function(low + (high - low) * trials)
    slopes = values[:, 1 : 1 + len(places)] - values[:, :1]
    misses = _largest(values[:, :1] + slopes @ trials - values)
    is_linear = (misses <= tolerance * (1 + _largest(values))).all()
    return values[:, :1] + slopes @ ((places - low) / width) if is_linear else None


def distinct(places: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct columns, and which of them each column is."""
    found, which = np.unique(places, return_inverse=True, axis=1 if len(places) > 1 else None)
    return found.reshape(len(places), -1), which.ravel()


def _largest(values: FloatArray) -> FloatArray:
    return np.asarray(np.abs(values).reshape(len(values), -1).max(axis=1))
