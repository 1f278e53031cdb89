"""The line, cut into rays on which two densities are smooth functions of log distance.

Rays start from anchors: the ends of the supports, and quantiles. A pole at an anchor, a power
tail and a law of any width all become gentle curves in t = log(distance from the anchor).
Anchors are placed in exact arithmetic and each law sees them in its own standard units.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from rootn.inference.distances.laws import ComparedLaw
from rootn.runtime.arrays import FloatArray, IntArray

FARTHEST = 1e150  # Its square is still finite.
# Nearer to an end than this, relatively, floats cannot tell where a point is.
_RESOLUTION = 2.0**-30
_LOG_2 = math.log(2)


@dataclass(frozen=True)
class Anchor:
    position: Fraction
    ends: tuple[float | None, float | None] = (None, None)
    """For each law, the end of its standard support that lies here, if any."""


def anchors(laws: Sequence[ComparedLaw], quantiles: Sequence[FloatArray]) -> list[Anchor]:
    """The supports' finite ends and the given standard quantiles, in order."""
    first, second = ([end for end in law.support if math.isfinite(end)] for law in laws)
    found = {_position(laws[0], end): [end, None] for end in first}
    for end in second:
        position = _position(laws[1], end)
        # Ends that differ by rounding alone, as 0.1 + 0.2 and 0.3 do, are one end.
        slack = 0 if laws[1].discrete else 4 * math.ulp(laws[1].scale * end)
        position = next((known for known in found if abs(known - position) <= slack), position)
        found.setdefault(position, [None, None])[1] = end
    for law, points in zip(laws, quantiles, strict=True):
        for z in points[np.abs(points) < FARTHEST].tolist():
            if all(abs(z - end) >= _floor(end) for end in law.support):
                found.setdefault(_position(law, z), [None, None])
    return [Anchor(position, (ends[0], ends[1])) for position, ends in sorted(found.items())]


def _position(law: ComparedLaw, z: float) -> Fraction:
    return Fraction(law.loc) + Fraction(law.scale) * Fraction(z)


def _floor(end: float) -> float:
    """The least distance from an end of a support at which a density is evaluated."""
    return max(abs(end) * _RESOLUTION, 1 / FARTHEST)


def _rounded(value: Fraction) -> float:
    return float(max(min(value, Fraction(1e300)), Fraction(-1e300)))


class Rays:
    """Two rays between each pair of neighbouring anchors, and one into each tail."""

    def __init__(self, laws: Sequence[ComparedLaw], points: Sequence[Anchor], unit: float) -> None:
        halves = [
            _rounded((right.position - left.position) / Fraction(2 * unit))
            for left, right in pairwise(points)
        ]
        self.lengths = np.array([math.inf, *np.repeat(halves, 2), math.inf])
        """In multiples of ``unit``. Ray 2i runs left from anchor i, and ray 2i + 1 right."""
        self.views = [_View(law, side, points, unit) for side, law in enumerate(laws)]

    def log_densities(self, rays: IntArray, t: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Both laws' log densities at distance exp(t); each row of ``t`` is on one ray."""
        return self.views[0].log_density(rays, t), self.views[1].log_density(rays, t)


class _View:
    """The rays as one law sees them."""

    def __init__(self, law: ComparedLaw, side: int, points: Sequence[Anchor], unit: float) -> None:
        self._law, self._stretch = law, unit / law.scale
        ends = [point.ends[side] for point in points]
        loc, scale = Fraction(law.loc), Fraction(law.scale)
        origins = [
            _rounded((point.position - loc) / scale) if end is None else end
            for point, end in zip(points, ends, strict=True)
        ]
        self._origins = np.repeat(origins, 2)
        self._steps = np.tile([-self._stretch, self._stretch], len(points))
        low, high = law.support
        first = 2 * ends.index(low) + 1 if low in ends else 0
        stop = 2 * ends.index(high) + 1 if high in ends else 2 * len(ends)
        self.inside = np.isin(np.arange(2 * len(ends)), np.arange(first, stop))
        """Whether each ray lies in the support."""
        floors = [0.0 if end is None or law.discrete else _floor(end) for end in ends]
        self.floors = np.where(self.inside, np.log(np.repeat(floors, 2) / self._stretch), -np.inf)
        """On each ray, the t below which the density is continued as a power of the distance."""
        self.powers = np.zeros(len(self.inside))
        at_end = np.flatnonzero(np.isfinite(self.floors))
        if at_end.size:
            near, far = self._evaluate(at_end, self.floors[at_end, None] + [0, _LOG_2]).T
            self.powers[at_end] = np.where(np.isfinite(near + far), (far - near) / _LOG_2, 0)

    def log_density(self, rays: IntArray, t: FloatArray) -> FloatArray:
        values = np.full(t.shape, -np.inf)
        inside = self.inside[rays]
        rays, t = rays[inside], t[inside]
        if rays.size:
            reached = np.maximum(t, self.floors[rays, None])
            values[inside] = self._evaluate(rays, reached) + self.powers[rays, None] * (t - reached)
        return values

    def _evaluate(self, rays: IntArray, t: FloatArray) -> FloatArray:
        z = self._origins[rays, None] + self._steps[rays, None] * np.exp(t)
        if self._law.discrete:
            return self._interpolated(z)
        return np.asarray(self._law.log_density(z) + math.log(self._stretch))

    def _interpolated(self, z: FloatArray) -> FloatArray:
        """A log pmf between the integers, by the parabola through the nearest three."""
        nearest = np.rint(z)
        before, at, after = self._law.log_density(np.stack([nearest - 1, nearest, nearest + 1]))
        offset = z - nearest
        change = offset * (after - before) / 2 + offset**2 * (after - 2 * at + before) / 2
        return np.asarray(np.where(np.isfinite(change), at + change, at))
