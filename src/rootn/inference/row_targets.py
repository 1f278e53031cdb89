"""A quantity of some rows as a target, differentiated through each row's own few coordinates."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import combinations
from typing import Any, Self

import numpy as np

from rootn.inference.quantities import Quantity
from rootn.models.law import Coordinates
from rootn.models.predictors import Predictors
from rootn.models.terms import pieces
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray

# Differences at these multiples of a step, with these weights, give a slope to the fourth order.
_MULTIPLES, _WEIGHTS = np.array([1.0, -1.0, 2.0, -2.0]), np.array([8.0, -8.0, -1.0, 1.0]) / 12
# A second difference needs a longer step than a first, to rise above rounding.
_LONGER = 4.0


def coordinate_steps(predictors: Predictors, steps: FloatArray) -> FloatArray:
    """How far each coordinate of a typical row moves when the entries of u move by ``steps``."""
    return np.array([np.linalg.norm(steps[block]) for block in predictors.blocks])


def coordinate_slopes(predictors: Predictors, j: int, width: int) -> FloatArray:
    """Each row's slopes of coordinate j in a point u of ``width`` entries."""
    slopes, linear = np.zeros((predictors.size, width), order="F"), predictors.linear[j]
    slopes[:, predictors.blocks[j]] = 1.0 if linear is None else linear.x
    return slopes


class _Memo:
    """A derivative at the first point asked for, which is the estimate, and at the latest.

    Methods come back to those two again and again.
    """

    def __init__(self) -> None:
        self.known: dict[bytes, FloatArray] = {}

    def at(self, u: FloatArray, compute: Callable[[FloatArray], FloatArray]) -> FloatArray:
        if (point := u.tobytes()) not in self.known:
            if len(self.known) > 1:
                self.known.popitem()
            self.known[point] = compute(u)
        return self.known[point]


class RowFunctions(Target):
    """A function for each row: its quantity, on the linked scale unless that is turned off."""

    linear = False

    def __init__(
        self, predictors: Predictors, quantity: Quantity, steps: FloatArray, *, linked: bool = True
    ) -> None:
        """``steps`` are small on the scale of u."""
        self.predictors, self.quantity, self.size = predictors, quantity, predictors.size
        self._linked, self._steps = linked, coordinate_steps(predictors, steps)
        sole = quantity.coordinate
        self._active = list(range(len(self._steps))) if sole is None else [sole]
        self._jacobians, self._curvatures = _Memo(), _Memo()
        axes, self._pairs = np.diag(self._steps), list(combinations(self._active, 2))
        self._for_slopes = (_MULTIPLES[:, None] * axes[self._active, None]).reshape(-1, len(axes))
        moves = _LONGER * np.array(
            [*axes[self._active], *(axes[j] + axes[k] for j, k in self._pairs)]
        )
        self._for_curvature = np.vstack([np.zeros(len(axes)), moves, -moves])

    def __call__(self, u: FloatArray) -> FloatArray:
        return self._function(self.quantity)(self.predictors.values(u))

    def each_at(self, u: FloatArray, moves: FloatArray) -> FloatArray:
        w = self.predictors.values(u)
        for j, block in enumerate(self.predictors.blocks):
            linear = self.predictors.linear[j]
            own = moves[:, block]
            w[j] = w[j] + (own[:, 0] if linear is None else np.einsum("ij,ij->i", linear.x, own))
        return self._function(self.quantity)(w)

    def jacobian(self, u: FloatArray) -> FloatArray:
        slopes = self._jacobians.at(u, lambda u: self.predictors.expanded(self.gradients(u)).T)
        return slopes[:, : len(u)]

    def curvature(self, u: FloatArray) -> FloatArray:
        hessian = self._curvatures.at(u, lambda u: self.predictors.hessian(self.hessians(u), None))
        return hessian[: len(u), : len(u)]

    def take(self, which: IntArray | Sequence[int]) -> Self:
        if self.size == len(which) == 1:
            return self
        part, rows = copy(self), np.asarray(which)
        part.predictors, part.quantity = self.predictors.take(rows), self.quantity.take(rows)
        part.size, part._jacobians, part._curvatures = len(rows), _Memo(), _Memo()
        part._jacobians.known = {u: slopes[rows] for u, slopes in self._jacobians.known.items()}
        return part

    def reported(self, value: float) -> float:
        return float(self.report(np.array([value]))[0])

    def report(self, values: FloatArray) -> FloatArray:
        return self.quantity.unlinked(values) if self._linked else values

    def gradients(self, u: FloatArray) -> FloatArray:
        """In each row's own coordinates, (m, k)."""
        active, gradients = self._active, np.zeros((len(self._steps), self.size))
        values = self.moved(u, self._for_slopes).reshape(len(active), len(_WEIGHTS), -1)
        gradients[active] = _WEIGHTS @ (values - values[:, :1])
        return np.asarray(gradients / self._steps[:, None])

    def hessians(self, u: FloatArray) -> FloatArray:
        """In each row's own coordinates, (m, m, k)."""
        active, steps, values = (
            self._active,
            _LONGER * self._steps,
            self.moved(u, self._for_curvature),
        )
        differences = (values[1:] - values[0]).reshape(2, -1, self.size).sum(axis=0)
        hessians = np.zeros((len(steps), len(steps), self.size))
        hessians[active, active] = differences[: len(active)]
        for (j, k), both in zip(self._pairs, differences[len(active) :], strict=True):
            hessians[j, k] = hessians[k, j] = (both - hessians[j, j] - hessians[k, k]) / 2
        hessians /= np.outer(steps, steps)[..., None]
        return np.where(np.isfinite(hessians), hessians, 0)

    def moved(self, u: FloatArray, moves: FloatArray) -> FloatArray:
        """The (s, k) values after each of s moves of all the rows' coordinates."""
        w, count = self.predictors.values(u), len(moves)
        values, quantity = np.empty((count, self.size)), self.quantity.around(w)
        for piece in pieces(self.size, count):
            span = range(self.size)[piece]
            rows = span.start + np.arange(count * len(span)) % len(span)
            points: list[Any] = [own[rows] if isinstance(own, np.ndarray) else own for own in w]
            for j in self._active:
                points[j] = points[j] + moves[:, j].repeat(len(span))
            values[:, piece] = self._function(quantity.take(rows))(points).reshape(count, -1)
        return values

    def _function(self, quantity: Quantity) -> Callable[[Coordinates], FloatArray]:
        return quantity.linked if self._linked else quantity


class WeightedSum(Target):
    """One function: the sum of the rows' functions, each times its weight."""

    linear = False

    def __init__(self, rows: RowFunctions, weights: FloatArray) -> None:
        self._rows, self._weights = rows, weights
        self._jacobians, self._curvatures = _Memo(), _Memo()

    def __call__(self, u: FloatArray) -> FloatArray:
        return np.array([self._weights @ self._rows(u)])

    def jacobian(self, u: FloatArray) -> FloatArray:
        rows, weights = self._rows, self._weights
        slopes = self._jacobians.at(
            u, lambda u: rows.predictors.gradient(rows.gradients(u), weights)
        )
        return slopes[None, : len(u)]

    def curvature(self, u: FloatArray) -> FloatArray:
        rows, weights = self._rows, self._weights
        hessian = self._curvatures.at(
            u, lambda u: rows.predictors.hessian(rows.hessians(u), weights)
        )
        return hessian[: len(u), : len(u)]
