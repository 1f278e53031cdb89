"""The careful way to an end of a confidence set: outwards, one constrained minimum at a time."""

import math
from collections.abc import Sequence

import numpy as np

from rootn.optimize.constrained import Constraint, spread_at
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import REACHED
from rootn.optimize.poles import first_break, is_pole

_STEPS = 120
# A set that reaches this many standard errors from the estimate is taken to be unbounded.
_UNBOUNDED = 1e10
# A regular set ends within this many standard errors. Past them, a pole may lie ahead.
_FAR = 3.0
# The statistic's root is at the cut-off's if this near. Newton's step from there is exact enough.
_AT_CUTOFF = 1e-4
# A profile whose root changes by less than this over a long step has reached its limit.
_FLAT = 1e-4
# A profile that rises ever less, this many standard errors out, is on a ridge without an end.
_REMOTE = 100.0
# Numerical derivatives cannot follow a valley until it is that flat. This flat will do, when a
# coordinate is some hundred times its usual size.
_PLAIN, _FAR_ON_A_LINK, _FAR_ON_THE_LINE = 0.02, 5.0, 100.0
# On a link's scale, the profile does nearly all its changing within this of zero.
_MIDDLE = 2.0


class Walk:
    """From ``origin``, in the direction ``sign``, to where the statistic passes ``cutoff``.

    It follows the statistic's root, which is nearly a line. ``others`` are the places of the
    minima within the cut-off.
    """

    def __init__(
        self,
        constraint: Constraint,
        origin: Minimum,
        sign: int,
        cutoff: float,
        others: Sequence[float],
    ) -> None:
        self._constraint, self._sign, self._others = constraint, sign, others
        self._criterion, self._target = constraint.criterion, constraint.target
        self._goal, self._start = math.sqrt(cutoff), constraint.place(origin)
        self._limit, self._unit = self._target.reach()[sign > 0], _unit(constraint, origin)
        self.path = [origin]
        """The minima found within the cut-off, in the order found."""
        self.past_pole: Minimum | None = None
        """A point within the cut-off at which the target has come back from the other infinity."""
        self._excesses: dict[float, float] = {}
        self._slopes: dict[float, float] = {}

    def end(self) -> float:
        sign, unit, limit, curved = self._sign, self._unit, self._limit, not self._target.linear
        if not curved and self._runs_outwards():
            return limit
        here = self._restart()
        step, last_rise, rise_before = max(-self._excess(here), 0.1) * unit, math.nan, math.nan
        for _ in range(_STEPS):
            distance = abs(here - self._start)
            if sign * (limit - here) <= 0 or distance > _UNBOUNDED * unit:
                break
            if curved and distance > _FAR * unit and self._pole_ahead():
                break
            on_plain = abs(last_rise) < _PLAIN if len(self.path) > 1 else self.path[0].edge.any()
            if on_plain and not curved and self._far_along_a_valley():
                break
            levelled = 0 <= last_rise < min(_PLAIN, -self._excess(here) / 10, rise_before / 2)
            if levelled and not curved and len(self._others) < 2 and self._is_remote():
                break  # Further out, descents lose their digits and would fake an end.
            # Short steps towards another minimum, so as not to leap over the gap before it.
            gaps = [abs(to - self._start) for to in self._others if sign * (to - here) > unit / 1e3]
            if not curved and math.isfinite(limit):  # Nor from a plateau over all the middle.
                step = min(step, max(abs(here) - _MIDDLE, 1.0))
            there = here + sign * min([step, *(gap / 12 for gap in gaps)])
            there = min(there, limit) if sign > 0 else max(there, limit)
            if (excess := self._excess(there)) <= 0:
                rise, stride = excess - self._excess(here), abs(there - here)
                ahead = -1.05 * excess / rise if rise > 0 else math.inf
                here, step = there, stride * min(max(ahead, 0.02), 4.0)
                rise_before, last_rise = last_rise, rise
                continue
            tolerance = 1e-9 * min(unit, abs(there - here)) + 1e-300
            if len(self.path[0].u) > 1:
                tolerance = max(tolerance, self._criterion.precision * unit)
            end, smooth = self._crossing(here, there, tolerance)
            # So far out on a link, only the box or rounding can stop a profile that was flat.
            at_bound = math.isfinite(limit) and sign * end > REACHED
            if at_bound and (abs(last_rise) < _FLAT or self._ran_off()):
                break
            if smooth:
                return end
            if curved and self._pole_ahead():
                break
            # A jump is a wall, or else a descent that began too far away. Look again from nearby.
            here = self._restart()
            beyond = here + sign * (1e-3 * unit + 2 * tolerance)
            if sign * (limit - beyond) <= 0 or self._excess(beyond) > 0:
                return here if curved else end  # A value that the function takes.
            step = 0.1 * unit
        return limit

    def _restart(self) -> float:
        """Forget all but the end of the path, and give its place."""
        here, root = self._constraint.place(self.path[-1]), self._root(self.path[-1])
        self._excesses, self._slopes = {here: root - self._goal}, {}
        return here

    def _root(self, found: Minimum | None) -> float:
        return math.sqrt(self._constraint.statistic(found))

    def _excess(self, place: float) -> float:
        """How far the statistic's root is above the cut-off's."""
        if place not in self._excesses:
            found = self._constraint.minimum(np.array([place]), self.path)
            root = self._root(found)
            self._excesses[place] = min(root - self._goal, 10 * self._goal)
            if found is not None and found.multipliers is not None and 0 < root < 10 * self._goal:
                self._slopes[place] = float(found.multipliers[0]) / root
            if found is not None and root <= self._goal:
                self.path.append(found)
        return self._excesses[place]

    def _crossing(self, inside: float, outside: float, tolerance: float) -> tuple[float, bool]:
        """Where the excess changes sign, and whether it does so without a jump."""
        from scipy.optimize import brentq

        place = min(inside, outside, key=lambda at: abs(self._excess(at)))
        while self._sign * (slope := self._slopes.get(place, 0.0)) > 0:
            excess = self._excess(place)
            place -= excess / slope
            if not min(inside, outside) <= place <= max(inside, outside):
                break
            if abs(excess) < _AT_CUTOFF:
                return place, True
            inside, outside = (place, outside) if self._excess(place) <= 0 else (inside, place)
            if not abs(self._excess(place)) < abs(excess) / 2:
                break

        def excess_or_zero(at: float) -> float:
            # Rounding in the descents would keep the bracket from closing any further.
            return self._excess(at) if abs(self._excess(at)) > _AT_CUTOFF**2 else 0.0

        end = float(brentq(excess_or_zero, inside, outside, xtol=tolerance, disp=False))
        return end, abs(self._excess(end)) < _AT_CUTOFF

    def _pole_ahead(self) -> bool:
        """Whether the target runs to infinity, within the cut-off, where the path is heading."""
        last = self.path[-1].u
        # From a point far enough back that the direction is not rounding.
        moves = [last - found.u for found in self.path[-2::-1]]
        move = next((move for move in moves if np.abs(move).max() > 1e-4), None)
        if move is None:
            return False

        def along(share: float) -> float:
            return self._sign * float(self._target(last + share * move)[0])

        share = first_break(along, 2.0)
        if share is None or not is_pole(along, share):
            return False
        for past in [*2.0 ** -np.arange(24), 0.0]:
            u = (last + (share + past) * move).clip(self._criterion.low, self._criterion.high)
            found = Minimum(u, self._criterion.value(u), self.path[-1].edge)
            if self._root(found) <= self._goal:
                if self._sign * (self._constraint.place(found) - self._start) < 0:
                    self.past_pole = found
                return True
        return False

    def _runs_outwards(self) -> bool:
        """Whether the target is a coordinate that is at, or running to, this side of the box."""
        slopes, edge = self._target.jacobian(self.path[0].u)[0], self.path[0].edge
        return bool((self._sign * slopes * edge > 0)[slopes != 0].all())

    def _far_along_a_valley(self) -> bool:
        """Whether the walk leads away from the data, where numerical derivatives are failing."""
        u, slopes = self.path[-1].u, self._target.jacobian(self.path[-1].u)[0]
        j = int(np.abs(slopes).argmax())
        far = _FAR_ON_A_LINK if math.isfinite(self._limit) else _FAR_ON_THE_LINE
        return self._criterion.numerical and bool(self._sign * np.sign(slopes[j]) * u[j] > far)

    def _is_remote(self) -> bool:
        """Whether some coordinate has moved far further than its standard error allows."""
        spread, moves = spread_at(self.path[0]), self.path[-1].u - self.path[0].u
        errors = 1.0 if spread is None else np.sqrt(np.maximum(spread.diagonal(), 1.0))
        return bool((np.abs(moves) > _REMOTE * errors).any())

    def _ran_off(self) -> bool:
        """Whether a coordinate is at the far side of the box, which is then what stops a walk."""
        u = self.path[-1].u
        room = np.minimum(self._criterion.high - u, u - self._criterion.low)
        return bool(((room < 1e-3) & (np.abs(u) > REACHED)).any())


def _unit(constraint: Constraint, origin: Minimum) -> float:
    """About one standard error of the target, but no more than a long step in the chart."""
    slopes, spread = constraint.target.jacobian(origin.u)[0], spread_at(origin)
    size = float(np.abs(slopes).max())
    if not 0 < size < math.inf:
        return 1e-3 * abs(constraint.place(origin)) or 1e-3
    slopes = slopes / size
    error = 0.0 if spread is None else math.sqrt(max(slopes @ spread @ slopes, 0))
    far_out = (
        constraint.criterion.numerical * abs(constraint.place(origin)) / 20 * origin.edge.any()
    )
    return max(size * (min(error, 1.0) or 0.1), float(far_out))
