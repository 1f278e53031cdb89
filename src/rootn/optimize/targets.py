"""Quantities to make inferences about."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from rootn.models.chart import Chart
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
