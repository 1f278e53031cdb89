"""An objective with some functions of its coordinates held."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import qr

from rootn.optimize.criterion import Derivatives, Objective
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray

_OfPoint = Callable[[FloatArray], FloatArray]


class Slice(Objective):
    """An objective where ``target`` equals ``held``, as a function of the coordinates left free.

    The others, one for each function of the target, are solved for, starting from ``near``.
    """

    def __init__(
        self, whole: Objective, target: Target, held: FloatArray, near: FloatArray
    ) -> None:
        self._whole, self._target, self._held, self._near = whole, target, held, near
        slopes = target.jacobian(near)
        self._slopes = slopes if target.linear else np.nan_to_num(slopes, posinf=0, neginf=0)
        # A coordinate with room to move makes the better pivot.
        room = np.minimum(np.maximum(np.minimum(near - whole.low, whole.high - near), 1e-6), 1.0)
        self._pivots, self.free, self._solver = _pivoted(self._slopes, room)
        self._tangents = self._tangents_at(self._slopes, self._solver)
        self._curvature = None if target.linear else target.curvature(near)
        self._last: tuple[FloatArray, FloatArray, FloatArray, FloatArray] | None = None
        self.low, self.high = whole.low[self.free], whole.high[self.free]
        self.smooth, self.precision = whole.smooth, whole.precision
        self.numerical = whole.numerical
        if whole.numerical:  # Its derivatives are costly, and a profile needs only the value.
            self.settled, self.precision = 1e-9, 1e-8
            untouched = target.linear and not slopes[:, -2:].any()
            self.ends_in_loc_and_scale = whole.ends_in_loc_and_scale and untouched
        self.gaps = whole.gaps and partial(self._gaps, whole.gaps)
        self.row_gaps = whole.row_gaps and partial(self._gaps, whole.row_gaps)
        self.slopes = whole.slopes and partial(self._free_slopes, whole.slopes)

    def whole_point(self, free: FloatArray) -> FloatArray | None:
        """The point with these free coordinates, if the box has one."""
        u = self._near.copy()
        u[self.free] = free
        if self._target.linear:
            u[self._pivots] += self._solver @ (self._held - self._target(u))
        elif not self._solve(u):
            return None
        boxed = np.minimum(np.maximum(u, self._whole.low), self._whole.high)
        return boxed if np.abs(boxed - u).max() < 1e-9 else None

    def value(self, u: FloatArray) -> float:
        point = self.whole_point(u)
        return math.inf if point is None else self._whole.value(point)

    def derivatives(self, u: FloatArray) -> Derivatives:
        point = self.whole_point(u)
        if point is None:
            return math.inf, u, np.eye(len(u))
        value, gradient, hessian = self._whole.derivatives(point)
        solver, tangents = self._frame(point)
        multipliers = gradient[self._pivots] @ solver
        self._last = u, point, multipliers, hessian
        if self._curvature is not None:
            hessian = hessian - multipliers[0] * self._curvature
        return value, gradient @ tangents, tangents.T @ hessian @ tangents

    def is_kinked(self, u: FloatArray) -> bool:
        return self._whole.is_kinked(self._near)

    def stationary(self, u: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """At a stationary ``u``: the whole point, Lagrange's multipliers and the whole Hessian."""
        if self._last is None or self._last[0] is not u:
            self.derivatives(u)
        assert self._last is not None
        return self._last[1:]

    def _gaps(self, gaps: _OfPoint, u: FloatArray) -> FloatArray:
        point = self.whole_point(u)
        return gaps(self._near) * np.nan if point is None else gaps(point)

    def _free_slopes(self, slopes: _OfPoint, u: FloatArray) -> FloatArray:
        if (point := self.whole_point(u)) is None:
            return u * np.nan
        return np.asarray(slopes(point) @ self._frame(point)[1])

    def _frame(self, point: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The inverse slopes of the pivots, and the tangents, at a whole point."""
        if self._curvature is None:
            return self._solver, self._tangents
        slopes = self._target.jacobian(point)
        solver = 1 / slopes[:, self._pivots]
        return solver, self._tangents_at(slopes, solver)

    def _tangents_at(self, slopes: FloatArray, solver: FloatArray) -> FloatArray:
        """How the whole point moves with each free coordinate."""
        tangents = np.eye(slopes.shape[1])[:, self.free]
        tangents[self._pivots] = -solver @ slopes[:, self.free]
        return tangents

    def _solve(self, u: FloatArray) -> bool:
        """Move the pivot of ``u`` until the target is met, by damped secant steps."""
        pivot, held = self._pivots[0], float(self._held[0])
        slope = float(self._slopes[0, pivot])
        miss, reach = float(self._target(u)[0]) - held, 2.0
        for _ in range(60):
            if slope == 0 or not math.isfinite(miss):
                return False
            step = min(max(-miss / slope, -reach), reach)
            if abs(step) < 1e-13 * (1 + abs(u[pivot])) or abs(miss) <= 4e-16 * abs(held):
                return abs(miss / slope) < 1e-6 or abs(miss) <= 4e-16 * abs(held)
            u[pivot] += step
            reached = float(self._target(u)[0]) - held
            if math.isfinite(reached) and reached != miss:
                slope = (reached - miss) / step
            if abs(reached) < abs(miss):
                miss, reach = reached, max(reach, 2 * abs(step))
            else:
                u[pivot] -= step
                reach = abs(step) / 2
        return False


def _pivoted(slopes: FloatArray, room: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """The coordinates to solve for, the others, and the inverse of the former's ``slopes``."""
    if len(slopes) == 1:
        pivot = int(np.abs(slopes[0] * room).argmax())
        slope, free = float(slopes[0, pivot]), np.arange(len(room) - 1)
        free[pivot:] += 1
        return np.array([pivot]), free, np.array([[1 / slope if slope else 0.0]])
    sizes = np.abs(slopes).max(axis=1, keepdims=True) + 1e-300
    order = qr(slopes / sizes * room, mode="r", pivoting=True, check_finite=False)[1]
    pivots, free = order[: len(slopes)], np.sort(order[len(slopes) :])
    return pivots, free, np.linalg.pinv((slopes / sizes)[:, pivots], rcond=0) / sizes.T
