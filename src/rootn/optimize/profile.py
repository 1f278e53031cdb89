"""Profiles: a criterion minimised over everything but a target, and the sets where it stays low."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.descent import descend, feasible_near
from rootn.optimize.edges import REACHED
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

Interval = tuple[float, float]

_STEPS = 120
# A set that reaches this many standard errors from the estimate is taken to be unbounded.
_UNBOUNDED = 1e10
# Far out on a link's scale a criterion is flat, and a descent would not find its way back.
_SLOPE_OF_LINK = 3.0
# A function is level where it changes by less than this share of its greatest change nearby.
_LEVEL = 1e-6


class Profile:
    """The profile of ``criterion`` in ``target``, followed outwards from each of its ``minima``.

    Its statistic is twice the rise above the first minimum, which must be the best.
    """

    def __init__(self, criterion: Criterion, minima: Sequence[Minimum], target: Target) -> None:
        self._criterion, self._minima, self._target = criterion, minima, target
        self._best = minima[0].value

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
            return union(self._piece(found, cutoff, places) for found in inside)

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
                        found = self._at(places[index : index + 1], path)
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
        foreseen = np.abs((aims - best.u) @ self._target.jacobian(best.u)[0]).max()
        starts = inside if foreseen > _LEVEL * changes.max() else inside[1:]
        pieces = [self._piece(found, cutoff, places) for found in starts]
        for aim, value, change in zip(aims, values, changes, strict=True):
            if holds(pieces, value) or change <= _LEVEL * changes.max():
                continue
            found = self._towards(aim, 0.8 * cutoff)
            place = self._place(found)
            if not holds(pieces, place) and np.abs(self._target.jacobian(found.u)).max() > 0:
                near = 1e-4 * abs(place - places[0])
                ends = self._piece(found, cutoff, ())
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

    def _piece(self, origin: Minimum, cutoff: float, others: Sequence[float]) -> Interval:
        return self._end(origin, -1, cutoff, others), self._end(origin, 1, cutoff, others)

    def _end(self, origin: Minimum, sign: int, cutoff: float, others: Sequence[float]) -> float:
        """Walk from ``origin`` until the statistic's root, nearly a line, crosses the cut-off's."""
        from scipy.optimize import brentq

        path, goal = [origin], math.sqrt(cutoff)
        start = here = self._place(origin)
        limit, unit = self._target.reach()[sign > 0], self._unit(origin)
        seen = {here: math.sqrt(self._statistic(origin)) - goal}

        def excess(place: float) -> float:
            if place not in seen:
                found = self._at(np.array([place]), path)
                seen[place] = min(math.sqrt(self._statistic(found)) - goal, 10 * goal)
                if found is not None and seen[place] <= 0:
                    path.append(found)
            return seen[place]

        step, last_rise = max(-seen[here], 0.1) * unit, 0.0
        for _ in range(_STEPS):
            if sign * (limit - here) <= 0:
                return limit
            if abs(here - start) > _UNBOUNDED * unit:
                break
            # Short steps towards another minimum, so as not to leap over the gap before it.
            gaps = [abs(other - start) for other in others if sign * (other - here) > 1e-3 * unit]
            there = here + sign * min([step, *(gap / 12 for gap in gaps)])
            there = min(there, limit) if sign > 0 else max(there, limit)
            if excess(there) <= 0:
                rise, stride = excess(there) - excess(here), abs(there - here)
                ahead = -1.05 * excess(there) / rise if rise > 0 else math.inf
                # Near a pole a function is too steep to follow; by then its profile has levelled.
                levelled = ahead > 10 and 0 < rise < last_rise / 2 and stride > 3 * unit
                if levelled and not gaps and not self._target.linear:
                    return limit
                here, step, last_rise = there, stride * min(max(ahead, 0.02), 4.0), rise
                continue
            tolerance = 1e-9 * min(unit, abs(there - here)) + 1e-300
            if len(origin.u) > 1:
                tolerance = max(tolerance, self._criterion.precision * unit)
            end = float(brentq(excess, here, there, xtol=tolerance, disp=False))
            if math.isfinite(limit) and sign * end > REACHED and self._ran_off(path[-1]):
                return limit
            if abs(excess(end)) < 1e-4:
                return end
            # A jump is a wall, or else a descent that began too far away. Look again from nearby.
            here = self._place(path[-1])
            seen = {here: math.sqrt(self._statistic(path[-1])) - goal}
            step = 1e-3 * unit + 2 * tolerance
            beyond = here + sign * step
            if sign * (limit - beyond) <= 0 or excess(beyond) > 0:
                return end if self._target.linear else here  # A value that the function takes.
            step = 0.1 * unit
        return limit

    def _follow(self, origin: Minimum, held: FloatArray) -> Minimum | None:
        """The minimum at ``held``: reached directly, and by stages in case that goes astray."""
        direct = self._at(held, [origin])
        if len(held) == len(origin.u):
            return direct
        path, start = [origin], self._target(origin.u)
        for share in (0.1, 0.25, 0.5, 0.75, 1.0):
            staged = self._at(held + (share - 1) * (held - start), path)
            path += [] if staged is None else [staged]
        return min(direct, staged, key=self._statistic)

    def _at(self, held: FloatArray, path: Sequence[Minimum]) -> Minimum | None:
        """The minimum where the target is ``held``, continuing from the end of ``path``."""
        last = path[-1]
        part = Slice(self._criterion, self._target, held, last.u)
        found = descend(part, (last.u + self._forecast(held, path))[part.free])
        if found is None and (start := feasible_near(part, last.u[part.free])) is not None:
            found = descend(part, start)
        plateau = (self._criterion.chart.bounded & (last.edge != 0))[part.free]
        if plateau.any():
            start = last.u[part.free]
            start[plateau] = start[plateau].clip(-_SLOPE_OF_LINK, _SLOPE_OF_LINK)
            found = min(found, descend(part, start), key=self._statistic)
        if found is None or (u := part.whole_point(found.u)) is None:
            return None
        edge = np.zeros(len(u), dtype=np.int64)
        edge[part.free] = found.edge
        found = replace(found, u=u, edge=edge, hessian=None)
        if found.value < self._best - self._criterion.slack - 1e-11 * abs(self._best):
            self._report_better(found)
        return found

    def _forecast(self, held: FloatArray, path: Sequence[Minimum]) -> FloatArray:
        """The move from the end of ``path`` that its direction so far suggests."""
        last = path[-1]
        wanted = held - self._target(last.u)
        if len(path) > 1:
            covered = self._target(last.u) - self._target(path[-2].u)
            share = float(wanted @ covered / (covered @ covered))
            move = share * (last.u - path[-2].u) if abs(share) < 50 else np.zeros(len(last.u))
        elif (spread := _spread(last)) is not None:
            slopes = self._target.jacobian(last.u)
            sizes = np.abs(slopes).max(axis=1)
            slopes = np.nan_to_num(slopes / sizes[:, None], posinf=0, neginf=0)
            pull = spread @ slopes.T
            move = pull @ np.linalg.pinv(slopes @ pull) @ (wanted / sizes)
        else:
            move = np.zeros(len(last.u))
        return np.asarray(np.nan_to_num(move, posinf=0, neginf=0))

    def _report_better(self, found: Minimum) -> None:
        better = descend(self._criterion, found.u) or found
        if not better.converged or self._criterion.degenerate(better):
            return
        chart = self._criterion.chart
        start = dict(zip(chart.names, chart.params(better.u).tolist(), strict=True))
        raise EstimationError(
            f"The profile found a better optimum than the fit's, by {self._best - better.value:.3g}"
            f". Fit again with start={start}.",
            start,
        )

    def _unit(self, origin: Minimum) -> float:
        """About one standard error of the target, but no more than a long step in the chart."""
        slopes, spread = self._target.jacobian(origin.u)[0], _spread(origin)
        size = float(np.abs(slopes).max())
        if not 0 < size < math.inf:
            return 1e-3 * abs(self._place(origin)) or 1e-3
        slopes = slopes / size
        error = 0.0 if spread is None else math.sqrt(max(slopes @ spread @ slopes, 0))
        return size * (min(error, 1.0) or 0.1)

    def _ran_off(self, found: Minimum) -> bool:
        """Whether a coordinate is at the far side of the box, which is then what stops a walk."""
        room = np.minimum(self._criterion.high - found.u, found.u - self._criterion.low)
        return bool(((room < 1e-3) & (np.abs(found.u) > REACHED)).any())

    def _place(self, found: Minimum) -> float:
        return float(self._target(found.u)[0])

    def _statistic(self, found: Minimum | None) -> float:
        return math.inf if found is None else max(2 * (found.value - self._best), 0.0)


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
    size, spread = len(minimum.u), _spread(minimum)
    moves = 0.1 * errors * np.eye(size)
    if spread is not None:
        free = minimum.edge == 0
        moves[free] = errors * spread[free] / np.sqrt(spread.diagonal()[free, None])
    for j in np.flatnonzero(minimum.edge * minimum.u > _SLOPE_OF_LINK):
        moves[j, j] = minimum.u[j]
    return np.asarray((minimum.u + np.vstack([moves, -moves])).clip(criterion.low, criterion.high))


def _spread(minimum: Minimum) -> FloatArray | None:
    if minimum.hessian is None:
        return None
    return covariance(minimum.hessian, free=minimum.edge == 0)
