"""Quantities to make inferences about, and a criterion with some of them held."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import qr

from rootn.models.chart import Chart
from rootn.optimize.criterion import Derivatives, Objective
from rootn.runtime.arrays import FloatArray


class Target(ABC):
    """m functions of a chart's coordinates."""

    linear: bool

    @abstractmethod
    def __call__(self, u: FloatArray) -> FloatArray: ...

    @abstractmethod
    def jacobian(self, u: FloatArray) -> FloatArray:
        """Shape (m, q)."""

    def curvature(self, u: FloatArray) -> FloatArray:
        """The Hessian of a single function; zero if linear."""
        return np.zeros((len(u), len(u)))

    def reach(self) -> tuple[float, float]:
        """The least and the most that a single function can be."""
        return -math.inf, math.inf

    def reported(self, value: float) -> float:
        """A value of a single function, as the user sees it."""
        return value


class Parameters(Target):
    """Some of the parameters, on their links' scale and less the chart's origin."""

    linear = True

    def __init__(self, chart: Chart, indices: Sequence[int]) -> None:
        self._chart, self.indices = chart, list(indices)
        self._rows = chart.basis[self.indices]

    def __call__(self, u: FloatArray) -> FloatArray:
        return self._rows @ u

    def jacobian(self, u: FloatArray) -> FloatArray:
        return self._rows

    def reach(self) -> tuple[float, float]:
        used = self._rows[0] != 0
        ends = self._rows[0, used] * np.array([self._chart.low[used], self._chart.high[used]])
        return float(ends.min(axis=0).sum()), float(ends.max(axis=0).sum())

    def reported(self, value: float) -> float:
        parameter = self._chart.parameters[self.indices[0]]
        least, most = self.reach()
        if parameter.bounded and not least < value < most:
            return parameter.lower if value <= least else parameter.upper
        return parameter.unlink(float(self._chart.origin[self.indices[0]]) + value)

    def at(self, values: Sequence[float]) -> FloatArray:
        """The target's value where the parameters have these ``values``."""
        linked = []
        for index, value in zip(self.indices, values, strict=True):
            parameter = self._chart.parameters[index]
            z = parameter.link(value) - self._chart.origin[index]
            linked.append(
                np.clip(z, *Parameters(self._chart, [index]).reach()) if parameter.bounded else z
            )
        return np.array(linked)


class Function(Target):
    """The user's function of all parameters. ``steps`` are small on its scale."""

    linear = False

    def __init__(
        self, chart: Chart, function: Callable[[dict[str, float]], float], steps: FloatArray
    ) -> None:
        self._chart, self._function, self._moves = chart, function, np.diag(steps)

    def __call__(self, u: FloatArray) -> FloatArray:
        return np.array([self._value(u)])

    def jacobian(self, u: FloatArray) -> FloatArray:
        return np.array([[self._slope(u, move) for move in self._moves]])

    def curvature(self, u: FloatArray) -> FloatArray:
        moves, centre = 10 * self._moves, self._value(u)
        bends = np.zeros_like(moves)
        for j, k in zip(*np.tril_indices(len(u)), strict=True):
            move = (moves[j] + moves[k]) / (1 + (j == k))
            bends[j, k] = bends[k, j] = self._value(u + move) + self._value(u - move) - 2 * centre
        own, sizes = bends.diagonal(), moves.diagonal()
        mixed = (bends - own - own[:, None]) / 2
        np.fill_diagonal(mixed, own)
        return np.asarray(np.nan_to_num(mixed / sizes / sizes[:, None], posinf=0, neginf=0))

    def logarithm(self) -> "Function":
        return Function(self._chart, lambda p: np.log(self._function(p)), self._moves.diagonal())

    def of(self, params: dict[str, float]) -> float:
        try:
            return float(self._function(params))
        except (ArithmeticError, ValueError, TypeError):  # Outside the function's domain.
            return math.nan

    def _slope(self, u: FloatArray, move: FloatArray) -> float:
        # Steps stay long, to rise above rounding in a large parameter; fourth order pays for that.
        for _ in range(4):
            near, far = (self._value(u + k * move) - self._value(u - k * move) for k in (1, 2))
            if math.isfinite(slope := float((8 * near - far) / (12 * move.sum()))):
                break
            move = move / 30  # The step left the function's domain.
        return slope

    def _value(self, u: FloatArray) -> float:
        return self.of(self._chart.named(u))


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
