"""Profiles: a criterion minimised over everything but a target, and the sets where it stays low."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rootn.optimize.constrained import SLOPE_OF_LINK, Constraint, spread_at
from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.edges import REACHED
from rootn.optimize.extremum import extremum
from rootn.optimize.targets import Target
from rootn.optimize.walk import Walk
from rootn.runtime.arrays import FloatArray

Interval = tuple[float, float]

# A function is level where it changes by less than this share of its greatest change nearby.
_LEVEL = 1e-6


class Profile:
    """The profile of ``criterion`` in ``target``, followed outwards from each of its ``minima``.

    Its statistic is twice the rise above the first minimum, which must be the best.
    """

    def __init__(self, criterion: Criterion, minima: Sequence[Minimum], target: Target) -> None:
        self._criterion, self._minima, self._target = criterion, minima, target
        self._best = minima[0].value
        self._constraint = Constraint(criterion, target, self._best)
        self._known: list[Minimum] = [minima[0]]

    def confidence_set(self, cutoff: float) -> list[Interval]:
        """The disjoint intervals in which the statistic is at most ``cutoff``, as reported."""
        ends = self.ends(cutoff)
        return [(self._target.reported(low), self._target.reported(high)) for low, high in ends]

    def ends(self, cutoff: float) -> list[Interval]:
        """`confidence_set` on the target's own scale."""
        inside = [found for found in self._minima if self._statistic(found) <= cutoff]
        with np.errstate(all="ignore"):
            if not self._target.linear:
                return self._range(inside, cutoff)
            places = [self._place(found) for found in inside]
            return union(own for found in inside for own in self._pieces(found, cutoff, places))

    def minimum_at(self, held: float | FloatArray) -> Minimum | None:
        """The minimum where the target is ``held``, or None if no such point is feasible.

        The descent starts from the nearest one found so far, and from each rival. If it ends at a
        stationary point, ``hessian`` is the criterion's there, in all coordinates.
        """
        values = np.atleast_1d(np.asarray(held, dtype=np.float64))
        with np.errstate(all="ignore"):
            nearest = min(self._known, key=lambda known: math.dist(self._target(known.u), values))
            starts = [nearest, *self._minima[: 8 if len(self._minima) > 1 else 0]]
            reached = [self._constraint.minimum(values, [start]) for start in dict.fromkeys(starts)]
            found = min(reached, key=self._statistic) or self._follow(nearest, values)
        self._known += [] if found is None else [found]
        return found

    def statistic(self, held: FloatArray) -> float:
        """The statistic where the target, of any number of functions, equals ``held``."""
        lowest = math.inf
        with np.errstate(all="ignore"):
            for origin in self._minima[:8]:
                lowest = min(lowest, self._statistic(self._follow(origin, held)))
        return lowest

    def limiting_statistic(self) -> float:
        """What the statistic tends to as a positive parameter grows: where it first settles."""
        curve = self.curve(np.arange(REACHED / 2, 3 * REACHED, 3))
        with np.errstate(all="ignore"):
            changes = np.nan_to_num(np.abs(np.diff(curve)), nan=np.inf)
        return float(curve[1 + changes.clip(min=1e-4).argmin()])

    def curve(self, places: FloatArray) -> FloatArray:
        """The statistic at each of the ascending ``places``."""
        curve = np.full(len(places), np.inf)
        with np.errstate(all="ignore"):
            for origin in self._minima[: 8 if len(self._minima[0].u) > 1 else 1]:
                split = int(np.searchsorted(places, self._place(origin)))
                for indices in (range(split, len(places)), range(split - 1, -1, -1)):
                    path = [origin]
                    for index in indices:
                        found = self._constraint.minimum(places[index : index + 1], path)
                        curve[index] = min(curve[index], self._statistic(found))
                        path += [] if found is None else [found]
        return curve

    def _range(self, inside: Sequence[Minimum], cutoff: float) -> list[Interval]:
        """The set for a curved function.

        A walk cannot start where the function is level, as on a boundary, and cannot cross a pole.
        So walks also start from points around the estimate whose values are not yet in the set.
        """
        best, places = inside[0], [self._place(found) for found in inside]
        aims = surroundings(self._criterion, best, math.sqrt(cutoff))
        values = [float(self._target(aim)[0]) for aim in aims]
        changes = np.nan_to_num(np.abs(np.subtract(values, places[0])), posinf=0)
        greatest = changes.max()
        if not best.edge.any():  # An aim may happen to lie beside a pole.
            halfway = [abs(self._target((aim + best.u) / 2)[0] - places[0]) for aim in aims]
            greatest = np.fmin(greatest, 100 * max(halfway))
        foreseen = np.abs((aims - best.u) @ self._target.jacobian(best.u)[0]).max()
        starts = inside if foreseen > _LEVEL * greatest else inside[1:]
        pieces = [own for found in starts for own in self._pieces(found, cutoff, places)]
        for aim, value, change in zip(aims, values, changes, strict=True):
            if holds(pieces, value) or change <= _LEVEL * greatest:
                continue
            found = self._towards(aim, 0.8 * cutoff)
            place = self._place(found)
            if not holds(pieces, place) and np.abs(self._target.jacobian(found.u)).max() > 0:
                near = 1e-4 * abs(place - places[0])
                ends = self._pieces(found, cutoff, ())[0]
                low, high = (places[0] if abs(end - places[0]) < near else end for end in ends)
                pieces.append((low, high))
        return union([*pieces, (places[0], places[0])])

    def _towards(self, aim: FloatArray, cutoff: float) -> Minimum:
        """The farthest point within ``cutoff`` that bisection finds on the way to ``aim``."""
        found = replace(self._minima[0], hessian=None)
        edge = found.edge * (aim == found.u)
        for _ in range(12):
            u = (found.u + aim) / 2
            middle = Minimum(u, self._criterion.value(u), edge)
            found, aim = (middle, aim) if middle.value - self._best <= cutoff / 2 else (found, u)
        return found

    def _pieces(self, origin: Minimum, cutoff: float, others: Sequence[float]) -> list[Interval]:
        """The piece around ``origin``, and the rays past any pole that it reaches."""
        ends, rays = [], []
        for sign in (-1, 1):
            end, ray_end = self._end(origin, sign, cutoff, others)
            ends.append(end)
            if ray_end is not None:
                rays.append((-math.inf, ray_end) if sign > 0 else (ray_end, math.inf))
        return [(ends[0], ends[1]), *rays]

    def _end(
        self, origin: Minimum, sign: int, cutoff: float, others: Sequence[float]
    ) -> tuple[float, float | None]:
        """The end on one side; if that is a pole, also the end of the ray past it."""
        # With rivals, only a walk is sure to stop at a gap before one.
        found = extremum(self._constraint, origin, sign, cutoff) if len(others) == 1 else None
        if found is not None:
            self._known.append(found)
            end = self._place(found)
            return (end, None) if sign * (end - others[0]) >= 0 else (sign * math.inf, end)
        walk = Walk(self._constraint, origin, sign, cutoff, others)
        end = walk.end()
        self._known += walk.path[1:]
        if walk.past_pole is None:
            return end, None
        return end, Walk(self._constraint, walk.past_pole, sign, cutoff, others).end()

    def _follow(self, origin: Minimum, held: FloatArray) -> Minimum | None:
        """The minimum at ``held``: reached directly, and by stages in case that goes astray."""
        direct = self._constraint.minimum(held, [origin])
        if len(held) == len(origin.u):
            return direct
        path, start = [origin], self._target(origin.u)
        for share in (0.1, 0.25, 0.5, 0.75, 1.0):
            staged = self._constraint.minimum(held + (share - 1) * (held - start), path)
            path += [] if staged is None else [staged]
        return min(direct, staged, key=self._statistic)

    def _place(self, found: Minimum) -> float:
        return self._constraint.place(found)

    def _statistic(self, found: Minimum | None) -> float:
        return self._constraint.statistic(found)


def union(pieces: Iterable[Interval]) -> list[Interval]:
    """The same set, as disjoint intervals in order."""
    merged: list[Interval] = []
    for low, high in sorted(pieces):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return merged


def holds(pieces: Iterable[Interval], place: float) -> bool:
    return any(low <= place <= high for low, high in pieces)


def surroundings(criterion: Criterion, minimum: Minimum, errors: float) -> FloatArray:
    """Two points for each coordinate, that many standard errors away or else well off its edge."""
    size, spread = len(minimum.u), spread_at(minimum)
    moves = 0.1 * errors * np.eye(size)
    if spread is not None:
        free = minimum.edge == 0
        moves[free] = errors * spread[free] / np.sqrt(spread.diagonal()[free, None])
    for j in np.flatnonzero(minimum.edge * minimum.u > SLOPE_OF_LINK):
        moves[j, j] = minimum.u[j]
    return np.asarray((minimum.u + np.vstack([moves, -moves])).clip(criterion.low, criterion.high))
