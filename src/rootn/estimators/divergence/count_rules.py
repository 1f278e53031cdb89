"""Rules for sums over the support of a discrete family: for many laws at once, or for a single one
of which only the formula is known. A rule is accepted only if it sums the probabilities to 1.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rootn.models.families.quadrature import gauss_panels
from rootn.models.law import Law
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

ACCURACY = 1e-8
"""How nearly a rule of `by_law` must sum the probabilities to 1."""

# Laws are summed term by term over this many counts; a longer tail is an integral after its head.
_LONGEST, _HEAD = 256, 96
# The error in the total probability that a `Lattice` aims at, and the most that it accepts.
_AIM, _ACCEPTED = 1e-10, 1e-6
# A wider panel is summed from eight of its points.
_SHORT = 64
_MOST_POINTS = 2**17
_LARGEST_EXACT = 2.0**52
_OFFSETS = np.r_[0, np.round(_SHORT * 1.5 ** np.arange(80))]
_GAUSS_POINTS = np.polynomial.legendre.leggauss(8)[0]


def by_law(law: Law, w: list[Any]) -> Iterator[tuple[BoolArray, FloatArray, FloatArray]]:
    """Groups of laws, each with counts and the weights that sum over them, a column for a law."""
    family, theta, size = law.family, law.theta(w), max(map(np.size, w))
    least, most = (np.broadcast_to(end, size) for end in family.support(theta))
    if not family.numerical:
        mean, variance = family.mean_and_variance(theta)
        bulk, tail = 9 * np.sqrt(variance), np.fmax(variance / mean, 1)
        lower = np.maximum(np.floor(mean - bulk - 10 * (most < np.inf)), least)
        upper = np.minimum(np.ceil(mean + bulk + 30 * tail - 15), most)
    else:  # Its formula may hold only at whole numbers.
        lower = np.maximum(least, -_LONGEST // 2)
        upper = np.minimum(lower + _LONGEST - 1, most)
    short = upper - lower < _LONGEST
    bell = ~short & (lower > least)
    if short.any():
        x = lower[short] + np.arange(max((upper - lower)[short].max(), 0) + 1)[:, None]
        yield short, np.minimum(x, upper[short]), 1.0 * (x <= upper[short])
    if bell.any():  # Evenly spaced terms give a bell's sum to rounding.
        x, stride = np.linspace(lower[bell], upper[bell], 97, retstep=True)
        yield bell, x, np.broadcast_to(stride, x.shape)
    if (long := ~short & ~bell & np.isfinite(upper)).any():
        x, weights = _head_and_integral(upper[long] - lower[long])
        yield long, lower[long] + x, weights


def _head_and_integral(upper: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The first terms one by one, and the rest by Euler and Maclaurin's midpoint formula."""
    head = np.ones((2, _HEAD + 1, len(upper)))
    head[0], head[1, -2], head[1, -1] = np.arange(_HEAD + 1)[:, None], 23 / 24, 1 / 24
    # Panels narrow towards the top, where a nearly symmetric law has its mass.
    panels = min(16 + int(2 * math.log(upper.max() / _HEAD)), 100)
    edges = upper * ((_HEAD - 0.5) / upper) ** (np.linspace(1, 0, panels + 1)[:, None] ** 1.5)
    rest = np.array(gauss_panels(edges[:-1], edges[1:])).mT.reshape(2, -1, len(upper))
    x, weights = np.concatenate([head, rest], axis=1)
    return x, weights


class _Rule(NamedTuple):
    edges: FloatArray
    """Each panel runs from one edge to just before the next."""
    x: FloatArray
    weight: FloatArray
    panel: IntArray


class Lattice:
    """Rules whose panels widen away from the ``anchors``, near which the mass is expected."""

    def __init__(self, anchors: FloatArray, spread: float) -> None:
        self._anchors, self._near = anchors, _SHORT + 40 * spread
        self._rules: dict[tuple[float, float], _Rule] = {}

    def nodes(
        self, logpmf: Callable[[FloatArray], FloatArray], support: tuple[float, float]
    ) -> tuple[FloatArray, FloatArray, FloatArray] | None:
        """Points, masses and log probabilities; None if the probabilities do not sum to 1."""
        if not support[0] <= support[1]:
            return None
        for reach in (self._near, _LARGEST_EXACT):
            lower = max(support[0], self._anchors[0] - reach)
            upper = min(support[1], self._anchors[-1] + reach)
            rule = self._first_rule(float(np.ceil(lower)), float(np.floor(upper)))
            last_error = math.inf
            while len(rule.x):
                log_f = np.fmax(logpmf(rule.x), -np.inf)
                mass = rule.weight * np.exp(log_f)
                # A tail that falls as a power keeps some mass beyond the last exact integer.
                cut = [end for end, at in ((0, lower), (-1, upper)) if at != support[end]]
                beyond = 1000 * float(mass[cut].sum())
                error = abs(1 - mass.sum()) - (min(beyond, 0.5) if reach == _LARGEST_EXACT else 0)
                if reach < _LARGEST_EXACT and beyond > _AIM:
                    break
                stalled = bool(error > last_error / 2)
                done = error <= _AIM or (stalled and error <= _ACCEPTED)
                if (finer := None if done else _halved(rule, mass, stalled)) is None:
                    if error <= _ACCEPTED:
                        return rule.x, mass, log_f
                    break
                rule, last_error = finer, error
        return None

    def _first_rule(self, lower: float, upper: float) -> _Rule:
        if (rule := self._rules.get((lower, upper))) is None:
            anchors = np.append(self._anchors, [end for end in (lower, upper) if abs(end) < 1e15])
            # Each anchor lays out the stretch that is nearer to it than to any other.
            anchors = np.unique(anchors)
            fences = np.r_[-np.inf, (anchors[1:] + anchors[:-1]) / 2, np.inf][:, None]
            places = anchors[:, None] + np.r_[-_OFFSETS, _OFFSETS]
            places = np.append(places.clip(fences[:-1], fences[1:]).round(), [lower, upper + 1])
            rule = _rule(np.unique(places[(places >= lower) & (places <= upper + 1)]))
            if len(self._rules) < 4:  # A support that moves would fill the memory.
                self._rules[lower, upper] = rule
        return rule


def _halved(rule: _Rule, mass: FloatArray, stalled: bool) -> _Rule | None:
    """The rule with each wide panel that holds mass cut in two, if there is any and room."""
    widths = np.diff(rule.edges)
    held = np.bincount(rule.panel, np.abs(mass), len(widths))
    cut = (widths > _SHORT) & (held > 1e-14 * held.max())
    # Where halving does not help, the formula is rough, and only summing every term will do.
    if not cut.any() or (widths[cut].sum() if stalled else len(rule.x)) > _MOST_POINTS:
        return None
    return _rule(np.union1d(rule.edges, rule.edges[:-1][cut] + widths[cut] // 2))


def _rule(edges: FloatArray) -> _Rule:
    widths = np.diff(edges)
    wide = widths > _SHORT
    sizes = np.where(wide, len(_GAUSS_POINTS), widths).astype(np.int64)
    panel = np.repeat(np.arange(len(widths)), sizes)
    x = edges[panel] + (np.arange(len(panel)) - (sizes.cumsum() - sizes)[panel])
    weight = np.ones(len(x))
    half = widths[wide, None] / 2
    middle = edges[:-1][wide, None] + half - 0.5
    points = np.round(middle + half * _GAUSS_POINTS)
    # The weights sum polynomials of degree 7 exactly: these are a panel's means of z², z⁴ and z⁶.
    d, means = 1 / half[:, 0] ** 2, np.zeros(points.shape)
    means[:, 0], means[:, 2] = 1, 1 / 3 - d / 12
    means[:, 4] = 1 / 5 - d / 6 + 7 * d**2 / 240
    means[:, 6] = 1 / 7 - d / 4 + 7 * d**2 / 48 - 31 * d**3 / 1344
    powers = ((points - middle) / half)[:, None, :] ** np.arange(8)[:, None]
    x[wide[panel]] = points.ravel()
    weight[wide[panel]] = (2 * half * np.linalg.solve(powers, means[..., None])[..., 0]).ravel()
    return _Rule(edges, x, weight, panel)
