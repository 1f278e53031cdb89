"""Long, curved valleys, as where a family tends to a simpler one while its shape runs away.

Numerical derivatives are too rough for Newton's method to follow one far. With the running
coordinate held, the others are well determined. So that one is moved by long strides.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rootn.optimize.criterion import Derivatives, Minimum, Objective
from rootn.optimize.edges import RIVAL_MARGIN
from rootn.optimize.newton import edges_at, newton
from rootn.runtime.arrays import FloatArray

# A regular descent ends within these steps. The few that follow show where a valley leads.
_REGULAR, _HEADING = 12, 3
_STRIDES = 60
# A stride that gains less than this has come to the valley's level end.
_LEVEL = 3e-5
# A valley flattens out, and has no more left to give than this many times its last stride.
_HOPE = 5
# Dozens of steps that gain no more than this are as far along a valley as rounding allows.
CREEPING = 0.01


def follow_valley(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    """Newton's method. If that is slow, the lowest point of the valley, or else its far end."""
    before = newton(objective, u, known, _REGULAR)
    if before is None or before.converged:
        return before
    found = newton(objective, before.u, known, _HEADING) or before
    # Above this, a minimum would be no rival to those that are known.
    ceiling = min((minimum.value for minimum in known[:1]), default=math.inf) + RIVAL_MARGIN
    if found.converged or found.value - 10 * _HOPE * (before.value - found.value) > ceiling:
        return found
    # Shapes come first, and it is a shape that leads.
    moves = np.abs(found.u - before.u) / (1 + np.abs(found.u) * np.isinf(objective.high))
    j = int((moves >= moves.max() / 3).argmax())
    lowest, ran_off = _stride_along(objective, found, j, found.u - before.u, ceiling)
    if not ran_off:
        steps = 0 if lowest.value > ceiling else 5 * _REGULAR
        found = newton(objective, lowest.u, known, steps) or lowest
        if found.converged or not steps or lowest.value - found.value > CREEPING:
            return found
        lowest = _on_edge(found, j, int(np.sign(found.u[j] - before.u[j])))
    return replace(lowest, hessian=objective.derivatives(lowest.u)[2])


def _stride_along(
    objective: Objective, found: Minimum, j: int, heading: FloatArray, ceiling: float
) -> tuple[Minimum, bool]:
    """The lowest point reached by moving coordinate ``j``, and whether it is still no minimum."""
    side, share, rises = int(np.sign(heading[j])), 0.5, 0
    for _ in range(_STRIDES):
        full = 1 + abs(found.u[j]) / 2 if math.isinf(objective.high[j]) else 1.0
        place = np.clip(found.u[j] + side * share * full, objective.low[j], objective.high[j])
        if place == found.u[j]:
            break
        start = found.u + heading * (place - found.u[j]) / heading[j]
        reached = _with_held(objective, start.clip(objective.low, objective.high), j)
        fall = -math.inf if reached is None else found.value - reached.value
        if reached is not None and fall > 0:
            found, heading = reached, reached.u - found.u
        if found.value - _HOPE * abs(fall) / share > ceiling:
            return found, False
        if abs(fall) < _LEVEL and share == 1:
            break
        # A rise is the far side of a minimum, unless the stride left the valley.
        if fall < -_LEVEL and (rises := rises + 1) == 3:
            return found, False
        share = share / 3 if fall < -_LEVEL else min(2 * share, 1.0)
    else:
        return found, False
    return _on_edge(found, j, side), True


def _on_edge(found: Minimum, j: int, side: int) -> Minimum:
    edge = found.edge.copy()
    edge[j] = side
    return Minimum(found.u, found.value, edge)


def _with_held(objective: Objective, u: FloatArray, j: int) -> Minimum | None:
    rest = _Rest(objective, u, j)
    if (found := newton(rest, np.delete(u, j), steps=_REGULAR)) is None:
        return None
    whole = np.insert(found.u, j, u[j])
    return Minimum(whole, found.value, edges_at(objective, whole))


class _Rest(Objective):
    """``whole`` with coordinate ``j`` held where it is in ``u``."""

    def __init__(self, whole: Objective, u: FloatArray, j: int) -> None:
        self._whole, self._u, self._free = whole, u, np.delete(np.arange(len(u)), j)
        self.low, self.high = whole.low[self._free], whole.high[self._free]
        self.numerical, self.settled = True, _LEVEL / 100

    def value(self, u: FloatArray) -> float:
        return self._whole.value(self._point(u))

    def derivatives(self, u: FloatArray) -> Derivatives:
        value, gradient, hessian = self._whole.derivatives(self._point(u))
        return value, gradient[self._free], hessian[np.ix_(self._free, self._free)]

    def _point(self, u: FloatArray) -> FloatArray:
        point = self._u.copy()
        point[self._free] = u
        return point
