"""Costly log densities from their values at a few points, wherever that loses nothing."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from rootn.models.families.quadrature import LogDensity
from rootn.runtime.arrays import FloatArray

# The degrees to try for a smooth function. Each pays only on three times as many values.
_DEGREES = (31, 95)
# Terms this small are rounding, and far below what numerical derivatives can see.
_NEGLIGIBLE = 2e-13
# The densities that are tabulated are themselves no more accurate than this.
_PANEL_DEGREE, _PANEL_ERROR = 17, 1e-7


def interpolated(
    function: LogDensity,
    x: FloatArray,
    link: Callable[[FloatArray], FloatArray],
    unlink: Callable[[FloatArray], FloatArray],
) -> FloatArray:
    """A ``function`` that is smooth in link(x), by its Chebyshev series if that converges."""
    linked = link(x)
    least, most = linked.min(), linked.max()
    middle, half = (most + least) / 2, (most - least) / 2
    for degree in _DEGREES:
        if x.size < 3 * degree or not 0 < half < np.inf:
            break
        points, transform = _chebyshev(degree)
        values = function(unlink(middle + half * points))
        series = transform @ values
        large = np.flatnonzero(~(np.abs(series) < _NEGLIGIBLE * (1 + np.abs(values).max() / 30)))
        if (last := int(large[-1]) if len(large) else 0) < degree - 2:
            return series[: last + 1] @ _polynomials((linked - middle) / half, last)
    return function(x)


class PiecewiseSeries:
    """One fixed function that is smooth between ``knots``. Panels are filled in when first used."""

    def __init__(self, function: LogDensity, knots: FloatArray) -> None:
        self._function, self._knots = function, knots
        self._series = np.full((_PANEL_DEGREE + 1, len(knots) - 1), np.nan)
        self._filled = np.zeros(len(knots) - 1, dtype=bool)

    def __call__(self, x: FloatArray) -> FloatArray:
        panel = (np.searchsorted(self._knots, x) - 1).clip(0, len(self._filled) - 1)
        for index in np.unique(panel[~self._filled[panel]]):
            self._fill(index)
        left, right = self._knots[panel], self._knots[panel + 1]
        within = (2 * x - left - right) / (right - left)
        values: FloatArray = chebyshev.chebval(within, self._series[:, panel], tensor=False)
        if (rough := np.isnan(values)).any():
            values[rough] = self._function(x[rough])
        return values

    def _fill(self, index: int) -> None:
        left, right = self._knots[index : index + 2]
        points, transform = _chebyshev(_PANEL_DEGREE)
        series = transform @ self._function((left + right + (right - left) * points) / 2)
        if np.abs(series[-2:]).max() < _PANEL_ERROR:
            self._series[:, index] = series
        self._filled[index] = True


def _polynomials(t: FloatArray, degree: int) -> FloatArray:
    """Chebyshev's at ``t``, a row for each degree. Doubling takes fewer calls than a recurrence."""
    rows, known = np.empty((degree + 2, len(t))), 1
    rows[0], rows[1] = 1, t
    while known < degree:
        new = rows[known + 1 : min(2 * known, degree) + 1]
        np.multiply(rows[1 : len(new) + 1], 2 * rows[known], out=new)
        new -= rows[known - 1 :: -1][: len(new)]
        known += len(new)
    return rows[: degree + 1]


@cache
def _chebyshev(degree: int) -> tuple[FloatArray, FloatArray]:
    """The points in (-1, 1), and the matrix that takes values at them to the series."""
    points = chebyshev.chebpts1(degree + 1)
    return points, np.linalg.inv(chebyshev.chebvander(points, degree)).astype(np.float64)
