"""Expectations under a distribution, as finite sums."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from rootn.runtime.arrays import FloatArray, IntArray

LogDensity = Callable[[FloatArray], FloatArray]

# A sum over counts goes on until a term, times its distance from the centre, is below this.
TAIL = 1e-18
MOST_TERMS = 2**21
_FEW_TERMS = 4096
_GAUSS_POINTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(8)
# A panel with this share of the mass is as wide as the peak of the density.
_CROWDED = 0.3
_STRETCH = np.sinh(np.sinh(np.linspace(-3.9, 3.9, 521)))
# Distances from e⁻⁴³ to e⁴³, and their weights on the log scale.
_STEPS = np.linspace(-4, 4, 161)
_EXP_SINH = np.exp(math.pi / 2 * np.sinh(_STEPS)), math.pi / 2 * np.cosh(_STEPS) / 20


class Nodes(NamedTuple):
    """E h(X) ≈ mass @ h(x). What ``mass`` lacks of summing to 1 is the tail left out."""

    x: FloatArray
    mass: FloatArray


def _tanh_sinh(step: float = 1 / 8, end: float = 4.0) -> tuple[FloatArray, FloatArray, FloatArray]:
    t = np.arange(-end, end + step / 2, step)
    lower, upper = expit(math.pi * np.sinh(t)), expit(-math.pi * np.sinh(t))
    return lower, upper, step * math.pi * np.cosh(t) * lower * upper


PROBABILITIES = _tanh_sinh()
"""Tanh-sinh nodes on (0, 1): each p, its 1 − p, and its weight."""


def _normal_scores() -> tuple[FloatArray, FloatArray, FloatArray]:
    t = 0.19 * (np.arange(24) - 11.5)
    z = 1.6 * np.sinh(t)
    mass = np.cosh(t) * np.exp(-z * z / 2)
    return ndtr(z), ndtr(-z), mass / mass.sum()


NORMAL_SCORES = _normal_scores()
"""A short rule, for each row of a regression, laid out as `PROBABILITIES`. Its normal scores crowd
in the middle, where the score of a heavy-tailed law turns. It gives Fisher's information to six
digits; Gauss and Hermite's rule of this length misses a Cauchy's by 1%."""


def gauss_panels(lower: FloatArray, upper: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Gauss-Legendre points and weights, with a last axis for those of each panel."""
    half = (upper - lower)[..., None] / 2
    return lower[..., None] + half * (1 + _GAUSS_POINTS), half * _GAUSS_WEIGHTS


def count_ends(
    logpmf: LogDensity, support: tuple[float, float], centre: float, spread: float, *, smooth: bool
) -> tuple[float, float]:
    """The counts between which lies all but about `TAIL` of the mass.

    Unless the formula is ``smooth``, they are at most `MOST_TERMS` apart.
    """
    centre = float(np.floor(min(max(centre, support[0]), support[1], 1e300)))
    distances = np.ceil((9 * min(spread, 1e280) + 8) * 1.5 ** np.arange(40 if smooth else 28))
    ends = []
    for sign, end in zip((-1, 1), support, strict=True):
        inside = distances[distances < abs(end - centre)]
        first_light = 0
        if len(inside):
            heavy = logpmf(centre + sign * inside) + np.log(inside) > math.log(TAIL)
            first_light = max(np.flatnonzero(heavy).tolist(), default=-1) + 1
        reach = distances[min(first_light, len(distances) - 1)]
        ends.append(centre + sign * min(reach, abs(end - centre)))
    lower, upper = ends
    if upper - lower < 1e-13 * abs(centre):  # Narrower than floating point can resolve out here.
        return centre, centre
    if not smooth:
        lower = max(lower, centre - MOST_TERMS // 2)
        upper = min(upper, lower + MOST_TERMS - 1)
    return lower, upper


def count_nodes(
    logpmf: LogDensity, support: tuple[float, float], centre: float, spread: float, *, smooth: bool
) -> Nodes:
    """The counts between `count_ends`, with their masses.

    A ``smooth`` formula holds between the integers too, so a long sum can become an integral.
    """
    lower, upper = count_ends(logpmf, support, centre, spread, smooth=smooth)
    if lower == upper:
        return Nodes(np.array([lower]), np.ones(1))
    if upper - lower < _FEW_TERMS or not smooth:
        x = np.arange(lower, upper + 1)
        return Nodes(x, np.exp(logpmf(x)))
    if lower > support[0]:  # A bell, on which evenly spaced terms give the sum to rounding.
        x, stride = np.linspace(lower, upper, 257, retstep=True)
        return Nodes(x, stride * np.exp(logpmf(x)))
    x, weight = _head_and_integral(lower, upper)
    return Nodes(x, weight * np.exp(logpmf(x)))


def _head_and_integral(
    lower: float, upper: float, head: int = 512
) -> tuple[FloatArray, FloatArray]:
    """The first terms one by one, and the rest by Euler and Maclaurin's midpoint formula."""
    weights = np.ones(head + 1)
    weights[-2:] = 23 / 24, 1 / 24
    panels = math.ceil(10 * math.log((upper - lower) / head))
    edges = lower + np.geomspace(head - 0.5, upper - lower, panels + 1)
    points, widths = gauss_panels(edges[:-1], edges[1:])
    return np.append(lower + np.arange(head + 1.0), points), np.append(weights, widths)


class DensityTable:
    """Integrals of a density of which only the formula is known, and roughly where it lies.

    Panels are narrow near ``centre`` and widen doubly exponentially towards the support's ends.
    If ``centre`` has a value for each of m laws, every argument has a last axis for those.
    """

    def __init__(
        self, logpdf: LogDensity, support: tuple[Any, Any], centre: Any, spread: Any
    ) -> None:
        self._logpdf, self._laws = logpdf, np.shape(centre)
        self._edges = _panel_edges(support, centre, spread)
        self._points, self._heights, masses = self._masses(self._edges[:-1], self._edges[1:])
        self.total = masses.sum(axis=(0, -1))
        self._mass = masses / self.total[..., None]
        by_panel, none = self._mass.sum(axis=-1), np.zeros((1, *self._laws))
        self.resolved = by_panel.max(axis=0) < _CROWDED
        """Whether the panels were narrow enough for the density."""
        self._below = np.concatenate([none, by_panel.cumsum(axis=0)])
        self._above = np.concatenate([by_panel[::-1].cumsum(axis=0)[::-1], none])

    def nodes(self) -> Nodes:
        used = self._mass > 1e-40
        return Nodes(self._points[used], self._mass[used])

    def peak(self) -> tuple[Any, Any]:
        """The middle and the width of the panel with the most mass, even if that underflows."""
        widths = np.diff(self._edges, axis=0)
        sizes = np.fmax(self._heights.max(axis=-1) + np.log(widths), -np.inf)
        panel = np.where(sizes < np.inf, sizes, -np.inf).argmax(axis=0)[None]
        width = _take(widths, panel)[0]
        return _take(self._edges, panel)[0] + width / 2, width

    def tail(self, x: FloatArray, *, upper: bool) -> FloatArray:
        x = x.clip(self._edges[0], self._edges[-1])
        return self._tail(x, (count_below(self._edges, x) - 1).clip(min=0), upper=upper)

    def quantile(self, p: FloatArray) -> FloatArray:
        panel = (count_below(self._below, p) - 1).clip(0, len(self._edges) - 2)
        left, right = _take(self._edges, panel), _take(self._edges, panel + 1)
        before, after = _take(self._below, panel), _take(self._below, panel + 1)
        x = left + (right - left) * np.nan_to_num((p - before) / (after - before)).clip(0, 1)
        for _ in range(4):
            step = (self._tail(x, panel, upper=False) - p) * self.total / np.exp(self._logpdf(x))
            x = (x - np.nan_to_num(step)).clip(left, right)
        return np.asarray(x)

    def _tail(self, x: FloatArray, panel: IntArray, *, upper: bool) -> FloatArray:
        edge, whole = (panel + 1, self._above) if upper else (panel, self._below)
        ends = (x, _take(self._edges, edge))[:: 1 if upper else -1]
        return np.asarray(_take(whole, edge) + self._masses(*ends)[2].sum(axis=-1) / self.total)

    def _masses(
        self, lower: FloatArray, upper: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each panel's points, the log density at them, and their masses."""
        points, widths = gauss_panels(lower, upper)
        laws_last = np.moveaxis(points, -1, 0)
        heights = self._logpdf(laws_last.reshape(-1, *self._laws)).reshape(laws_last.shape)
        heights = np.moveaxis(heights, 0, -1)
        masses = np.exp(heights) * widths
        return points, heights, np.where(masses < np.inf, masses, 0.0)


def count_below(table: FloatArray, x: FloatArray) -> IntArray:
    """How many of an ascending ``table`` are below each ``x``; by column, if it has columns."""
    if table.ndim == 1:
        return np.searchsorted(table, x)
    columns = zip(table.T, x.T, strict=True)
    return np.array([column.searchsorted(values) for column, values in columns]).T


def _take(table: FloatArray, index: IntArray) -> FloatArray:
    return table[index] if table.ndim == 1 else np.take_along_axis(table, index, axis=0)


def _panel_edges(support: tuple[Any, Any], centre: Any, spread: Any) -> FloatArray:
    lower, upper = np.asarray(support[0], np.float64), np.asarray(support[1], np.float64)
    step = np.minimum(spread, (upper - lower) / 2)
    centre = np.where(centre <= lower, lower + step, np.where(centre < upper, centre, upper - step))
    below, above = centre - lower, upper - centre
    t = _STRETCH.reshape(-1, *[1] * centre.ndim)
    linked = (t * np.minimum(spread / np.minimum(below, above), 1.0)).clip(-300, 300)
    layouts: list[Callable[[], Any]] = [
        lambda: centre + spread * t,
        lambda: lower + below * np.exp(linked),
        lambda: upper - above * np.exp(-linked),
        lambda: lower + (upper - lower) * expit(np.log(below / above) + linked),
    ]
    kinds, edges = np.isfinite(lower) + 2 * np.isfinite(upper), np.zeros(linked.shape)
    for kind in np.unique(kinds):
        edges = np.where(kinds == kind, layouts[kind](), edges)
    return edges


def log_integral(logpdf: LogDensity, x: FloatArray, end: Any, spread: float) -> FloatArray:
    """The logarithm of the mass between each ``x`` and its ``end`` of the support.

    Points crowd doubly exponentially towards both, so this is accurate on the side of ``x`` that
    does not hold a narrow peak. ``logpdf`` is given them on a new first axis.
    """
    length, outward = np.abs(end - x), np.sign(end - x)
    growth, weights = (part.reshape(-1, *[1] * x.ndim) for part in _EXP_SINH)
    free = np.minimum(spread, length) * growth
    shrink = 1 / (1 + free / length)
    points = np.where(free < length, x + outward * free * shrink, end - outward * length * shrink)
    heights = logpdf(points)
    heights = np.where(heights < np.inf, heights, -np.inf)
    top = heights.max(axis=0)
    total = (np.exp(heights - top) * (free * shrink * shrink * weights)).sum(axis=0)
    return np.where((length > 0) & (top > -np.inf), top + np.log(total), -np.inf)
