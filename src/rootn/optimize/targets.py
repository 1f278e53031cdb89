"""Quantities to make inferences about: parameters, contrasts and any function of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from rootn.models.chart import Chart
from rootn.runtime.arrays import FloatArray, IntArray


class Target(ABC):
    """m functions of a chart's coordinates."""

    linear: bool
    size = 1
    """m."""

    @abstractmethod
    def __call__(self, u: FloatArray) -> FloatArray: ...

    @abstractmethod
    def jacobian(self, u: FloatArray) -> FloatArray:
        """Shape (m, q)."""

    def each_at(self, u: FloatArray, moves: FloatArray) -> FloatArray:
        """Each function after a move of its own, from (m, q) ``moves``."""
        return np.array([self.take([j])(u + move)[0] for j, move in enumerate(moves)])

    def take(self, which: IntArray | Sequence[int]) -> Self:
        """Some of the functions."""
        return self

    def curvature(self, u: FloatArray) -> FloatArray:
        """The Hessian of a single function; zero if linear."""
        return np.zeros((len(u), len(u)))

    def reach(self) -> tuple[float, float]:
        """The least and the most that a single function can be."""
        return -math.inf, math.inf

    def reported(self, value: float) -> float:
        """A value of a single function, as the user sees it."""
        return value

    def report(self, values: FloatArray) -> FloatArray:
        """`reported` for each function's values, (m, ...)."""
        return values


class Contrasts(Target):
    """Linear functions, ``rows @ u``. The user sees ``increasing`` of them plus ``origin``."""

    linear = True

    def __init__(
        self,
        chart: Chart,
        rows: FloatArray,
        origin: FloatArray | float = 0.0,
        increasing: Callable[[Any], Any] | None = None,
    ) -> None:
        self._chart, self._rows, self._increasing = chart, rows, increasing
        self._origin, self.size = np.zeros(len(rows)) + origin, len(rows)

    def __call__(self, u: FloatArray) -> FloatArray:
        return self._rows @ u

    def jacobian(self, u: FloatArray) -> FloatArray:
        return self._rows

    def take(self, which: IntArray | Sequence[int]) -> Self:
        part, which = copy(self), np.asarray(which)
        part._rows, part._origin, part.size = self._rows[which], self._origin[which], len(which)
        return part

    def reach(self) -> tuple[float, float]:
        used = self._rows[0] != 0
        ends = self._rows[0, used] * np.array([self._chart.low[used], self._chart.high[used]])
        return float(ends.min(axis=0).sum()), float(ends.max(axis=0).sum())

    def reported(self, value: float) -> float:
        return float(self.report(np.array([value]))[0])

    def report(self, values: FloatArray) -> FloatArray:
        shifted = (values.T + self._origin).T
        with np.errstate(all="ignore"):
            return np.asarray(shifted if self._increasing is None else self._increasing(shifted))


class Parameters(Contrasts):
    """Some of the parameters, on their links' scale and less the chart's origin."""

    def __init__(self, chart: Chart, indices: Sequence[int]) -> None:
        self.indices = list(indices)
        super().__init__(chart, chart.basis[self.indices], chart.origin[self.indices])

    def take(self, which: IntArray | Sequence[int]) -> Self:
        part = super().take(which)
        part.indices = [self.indices[j] for j in which]
        return part

    def reported(self, value: float) -> float:
        parameter = self._chart.parameters[self.indices[0]]
        if parameter.bounded and value == value:
            least, most = self.reach()
            if not least < value < most:
                return parameter.lower if value <= least else parameter.upper
        return parameter.unlink(float(self._origin[0]) + value)

    def report(self, values: FloatArray) -> FloatArray:
        shown = super().report(values)
        for j in np.flatnonzero(self._chart.bounded[self.indices]).tolist():
            own = map(self.take([j]).reported, values[j].ravel().tolist())
            shown[j] = np.reshape(list(own), values.shape[1:])
        return shown

    def at(self, values: Sequence[float]) -> FloatArray:
        """The target's value where the parameters have these ``values``."""
        linked = []
        for j, value in enumerate(values):
            parameter = self._chart.parameters[self.indices[j]]
            z = parameter.link(value) - self._origin[j]
            linked.append(np.clip(z, *self.take([j]).reach()) if parameter.bounded else z)
        return np.array(linked)

    def range_end(self, value: float) -> float | None:
        """The end of its range at which a single parameter is, if it is at one."""
        parameter, shown = self._chart.parameters[self.indices[0]], self.reported(value)
        return shown if parameter.bounded and shown in (parameter.lower, parameter.upper) else None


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
        seconds = np.zeros_like(moves)
        for j, k in zip(*np.tril_indices(len(u)), strict=True):
            move = (moves[j] + moves[k]) / (1 + (j == k))
            seconds[j, k] = seconds[k, j] = (
                self._value(u + move) + self._value(u - move) - 2 * centre
            )
        own, sizes = seconds.diagonal(), moves.diagonal()
        mixed = (seconds - own - own[:, None]) / 2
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
