"""An objective with some functions of its coordinates held."""

import math

import numpy as np
from scipy.linalg import qr

from rootn.optimize.criterion import Derivatives, Objective
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray


class Slice(Objective):
    """An objective where ``target`` equals ``held``, as a function of the coordinates left free.

    The others, one for each function of the target, are solved for, starting from ``near``.
    """

    def __init__(
        self, whole: Objective, target: Target, held: FloatArray, near: FloatArray
    ) -> None:
        self._whole, self._target, self._held, self._near = whole, target, held, near
        self._slopes = np.nan_to_num(target.jacobian(near), posinf=0, neginf=0)
        # A coordinate with room to move makes the better pivot.
        room = np.minimum(near - whole.low, whole.high - near).clip(1e-6, 1.0)
        sizes = np.abs(self._slopes).max(axis=1, keepdims=True) + 1e-300
        order = qr(self._slopes / sizes * room, mode="r", pivoting=True, check_finite=False)[1]
        self._pivots, self.free = order[: len(held)], np.sort(order[len(held) :])
        self._solver = np.linalg.pinv((self._slopes / sizes)[:, self._pivots], rcond=0) / sizes.T
        self.precision = whole.precision
        self._curvature = None if target.linear else target.curvature(near)
        self.low, self.high, self.smooth = whole.low[self.free], whole.high[self.free], whole.smooth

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
        slopes, solver = self._slopes, self._solver
        if self._curvature is not None:
            slopes = self._target.jacobian(point)
            solver = 1 / slopes[:, self._pivots]
            hessian = hessian - (gradient[self._pivots] @ solver)[0] * self._curvature
        tangents = np.eye(len(point))[:, self.free]
        tangents[self._pivots] = -solver @ slopes[:, self.free]
        return value, gradient @ tangents, tangents.T @ hessian @ tangents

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
