"""Coordinates for an objective that is infeasible past a wall, as where a support ends.

Each near wall takes the place of one coordinate, which is solved for. The logarithm of the gap to
the wall becomes a coordinate instead, or the gap is pinned at nearly nothing. Either way the
objective is smooth again, and no difference or step can cross the wall.
"""

import math

import numpy as np

from rootn.optimize.criterion import Derivatives, Objective
from rootn.runtime.arrays import BoolArray, FloatArray

# Gaps are in units of half the data's range. This one costs no likelihood, but is above rounding.
PINNED = 1e-10
# A gap that shrinks to this is pinned, and a wall that retreats past that is forgotten.
_CLOSING, _DISTANT = 1e-8, 2.0
# A wall in sight may be pinned. An open one is worth a coordinate only if it is near.
_IN_SIGHT, _NEAR = 1e3, 1.0
# As a pinned gap widens tenfold, a finite density changes the objective by less than this.
_STEADY = 1e-3
# An open gap that has shrunk to this, and is lower still when pinned, is sliding into a spike.
_SLIDING = 1e-5
# A fall that is not rounding.
_FALL = 1e-8
_STEP = 1e-4


def touches(objective: Objective, u: FloatArray) -> bool:
    return objective.gaps is not None and bool((objective.gaps(u) < 2 * _CLOSING).any())


class AlongWalls(Objective):
    """``whole`` in the coordinates left `free`, then the log gap of each wall that is open.

    It is laid out at the point ``u``, which may lie past a wall.
    """

    def __init__(self, whole: Objective, u: FloatArray) -> None:
        assert whole.gaps is not None
        self._whole, self._gaps, self._base = whole, whole.gaps, u
        self.smooth, self.precision = whole.smooth, max(whole.precision, 10 * PINNED)
        self.numerical, self.settled = whole.numerical, max(whole.settled, 1e-11)
        gaps = self._gaps(u)
        self._lay_out(gaps, gaps < _IN_SIGHT)
        if (far := self._wanted > _NEAR).any():
            self._lay_out(gaps, np.isin(np.arange(len(gaps)), np.compress(~far, self._walls)))
        self._open = self._wanted > PINNED
        self.state = sorted(zip(self._walls, self._open.tolist(), strict=True))
        """Each wall that has a coordinate, and whether it is open."""
        opened = np.log(self._wanted[self._open])
        self.start = np.append(u[self.free], opened)
        self.low = np.append(whole.low[self.free], np.full_like(opened, math.log(_CLOSING)))
        self.high = np.append(whole.high[self.free], np.full_like(opened, math.log(_DISTANT)))

    def value(self, u: FloatArray) -> float:
        return self._value_at(self.whole_point(u))

    def derivatives(self, u: FloatArray) -> Derivatives:
        if (point := self.whole_point(u)) is None:
            return math.inf, u, np.eye(len(u))
        self._base, self._inverse = point, self._inverse_slopes(point)
        return super().derivatives(u)

    def whole_point(self, u: FloatArray) -> FloatArray | None:
        """The point of the box with these coordinates."""
        point, wanted = self._base.copy(), self._wanted.copy()
        point[self.free], wanted[self._open] = u[: len(self.free)], np.exp(u[len(self.free) :])
        return self._solved(point, wanted)

    def on_spike(self) -> bool:
        """Whether the objective falls without bound into a wall that is pinned."""
        return any(
            self._with_gap(index, 10 * PINNED) > self._with_gap(index, PINNED) + _STEADY
            for index in np.flatnonzero(~self._open).tolist()
        )

    def _lay_out(self, gaps: FloatArray, considered: BoolArray) -> None:
        self._walls, self._pivots = self._choose_pivots(gaps, considered)
        self._inverse = self._inverse_slopes(self._base)
        self.free = [j for j in range(len(self._base)) if j not in self._pivots]
        self._wanted = np.where(gaps < 2 * _CLOSING, PINNED, gaps)[self._walls]
        for index, wall in enumerate(self._walls):
            self._wanted[index] = self._best_gap(index, crossed=gaps[wall] < -_CLOSING)

    def _best_gap(self, index: int, *, crossed: bool) -> float:
        """Where a wall should start: pinned only if no wider gap nearby is lower."""
        gap, pinned = float(self._wanted[index]), self._with_gap(index, PINNED)
        if gap > PINNED or crossed:
            # A density that stays finite there pulls its end onto the data. One that does not may
            # have a maximum short of its spike.
            steady = abs(self._with_gap(index, 10 * PINNED) - pinned) < _STEADY
            sliding = not crossed and gap < _SLIDING
            if not ((steady or sliding) and pinned <= self._with_gap(index, gap)):
                return 1e-2 if crossed else gap
        gap, lowest = PINNED, pinned - _FALL
        for wider in (1e-6, 1e-4, 1e-2, 0.1, 1.0):
            if (value := self._with_gap(index, wider)) < lowest:
                gap, lowest = wider, value
            elif lowest < math.inf:
                break
        return gap

    def _with_gap(self, index: int, gap: float) -> float:
        wanted = self._wanted.copy()
        wanted[index] = gap
        return self._value_at(self._solved(self._base.copy(), wanted))

    def _solved(self, point: FloatArray, wanted: FloatArray) -> FloatArray | None:
        if not self._solve(point, wanted):
            return None
        return point if ((point >= self._whole.low) & (point <= self._whole.high)).all() else None

    def _value_at(self, point: FloatArray | None) -> float:
        return math.inf if point is None else self._whole.value(point)

    def _solve(self, point: FloatArray, wanted: FloatArray) -> bool:
        """Move the pivots until the gaps are as ``wanted``, by Broyden's method with damping."""
        inverse, miss = self._inverse, self._gaps(point)[self._walls] - wanted
        size, share = math.hypot(*miss), 1.0
        for _ in range(40):
            if not size > 2e-15 or share < 1e-3:
                break
            trial, step = point.copy(), inverse @ miss * -share
            trial[self._pivots] += step
            reached = self._gaps(trial)[self._walls] - wanted
            if not (smaller := math.hypot(*reached)) < size:
                if size < PINNED:  # Only rounding is left.
                    break
                inverse, share = self._inverse_slopes(point), share / 3
                continue
            point[:], size, share = trial, smaller, min(3 * share, 1.0)
            if size > 1e-13:
                foreseen = inverse @ (reached - miss)
                inverse = inverse + np.outer(step - foreseen, step @ inverse) / (step @ foreseen)
            miss = reached
        return size < PINNED

    def _differences(self, u: FloatArray, j: int) -> tuple[FloatArray, FloatArray]:
        """The gaps a step ahead and a step behind in one coordinate."""
        move = np.zeros(len(u))
        move[j] = _STEP
        return self._gaps(u + move), self._gaps(u - move)

    def _inverse_slopes(self, u: FloatArray) -> FloatArray:
        size = len(self._walls)
        changes = [np.subtract(*self._differences(u, j))[self._walls] for j in self._pivots]
        try:
            return np.asarray(2 * _STEP * np.linalg.inv(np.reshape(changes, (size, size)).T))
        except np.linalg.LinAlgError:
            return np.full((size, size), np.nan)

    def _choose_pivots(
        self, gaps: FloatArray, considered: BoolArray
    ) -> tuple[list[int], list[int]]:
        """Nearest first, the walls that can move independently, and a coordinate for each.

        The best is one in which the gap is linear, as it is in a location: it can reach any gap.
        """
        u, walls, pivots = self._base, [], []
        ahead, behind = np.stack([self._differences(u, j) for j in range(len(u))], axis=-1)
        slopes, curvatures = (
            (ahead - behind) / 2,
            np.abs(ahead + behind - 2 * gaps[:, None]) / _STEP,
        )
        slopes = np.where(np.isfinite(slopes), slopes, 0.0)
        # How far each coordinate can go before its slope has changed much.
        reach = np.nan_to_num(np.abs(slopes) / (curvatures + 0.01 * np.abs(slopes)), nan=1.0)
        room = np.minimum(u - self._whole.low, self._whole.high - u).clip(1e-6, 100.0)
        for wall in np.argsort(gaps).tolist():
            moves = np.abs(slopes[wall]) * np.minimum(reach[wall], room)
            moves[np.abs(slopes[wall]) < 1e-9 * _STEP] = 0
            if considered[wall] and moves.max() > 0:
                walls.append(wall)
                pivots.append(pivot := int(moves.argmax()))
                remaining = slopes - np.outer(slopes[:, pivot] / slopes[wall, pivot], slopes[wall])
                slopes = np.where(np.abs(remaining) > 1e-6 * np.abs(slopes), remaining, 0.0)
        return walls, pivots
