"""Equations that the user writes as a function g(data, theta)."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rootn.data.arrays import as_numbers
from rootn.data.tables import column_names, is_table
from rootn.models.chart import Chart, Parameter
from rootn.models.equations.base import Equations, EquationSlopes, Jacobians
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

Function = Callable[[Any, FloatArray], Any]

# Differences may miss a derivative by these shares of an equation's steepest slope and its size.
_OF_SLOPE, _OF_SIZE = 0.02, 1e-3


class Boxed(Parameter):
    """A parameter that is searched on its own scale, between walls that it may touch."""

    @property
    def bounded(self) -> bool:
        return False

    def link(self, value: float) -> float:
        return value

    def unlink(self, z: float) -> float:
        return min(max(z, self.lower), self.upper)

    def slope(self, z: float) -> float:
        return 1.0

    def reach(self) -> tuple[float, float]:
        return self.lower, self.upper


def call(function: Function, name: str, data: Any, theta: FloatArray) -> FloatArray:
    """What the user's function returns, as floats. Its exceptions pass, with a note of theta."""
    try:
        result = function(data, theta.copy())
    except Exception as error:
        error.add_note(
            f"Raised by {name} at theta = {theta.tolist()}. Where the equations are not defined, "
            "return NaN, or keep the search out with bounds=."
        )
        raise
    if type(result) is np.ndarray and result.dtype == np.float64:
        return result
    return as_numbers(result, f"The result of {name}").astype(np.float64)


@dataclass(frozen=True, eq=False)
class UserEquations(Equations):
    """``function`` always gets all of ``data``; rows are chosen from what it returns."""

    function: Function
    name: str
    """The argument that it came in by."""
    data: Any
    coordinates: Chart
    shape: tuple[int, ...]
    """What it returned at the start: (n, m), or (n,)."""
    jacobian: Function | None = None
    template: FloatArray | None = None
    """All of theta, with NaN for the free parameters; None if all are free."""

    has_natural_chart = False

    @property
    def chart(self) -> Chart:
        return self.coordinates

    @property
    def label(self) -> str:
        own = getattr(self.function, "__name__", "")
        return own if own.isidentifier() else self.name

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def values(self, u: FloatArray) -> FloatArray:
        return self.at(self.chart.params(u))

    def at(self, theta: FloatArray) -> FloatArray:
        try:
            g = call(self.function, self.name, self.data, self._whole(theta))
        except OverflowError:  # What the math module raises where NumPy returns infinity.
            g = np.full(self.shape, np.nan)
        if g.shape != self.shape:
            raise InputError(
                f"{self.name} returned the shape {g.shape} at theta = {theta.tolist()}, but "
                f"{self.shape} at the start. Its shape must not depend on theta."
            )
        return np.array(self._chosen(g.reshape(len(g), -1)).T, order="C")

    def checked(self, values: object, option: str) -> dict[int, float]:
        """They were checked when the chart was put there."""
        return dict(enumerate(self.chart.origin.tolist()))

    def expand(
        self, u: FloatArray, g: FloatArray, multiplier: FloatArray, weights: FloatArray
    ) -> EquationSlopes:
        if self.jacobian is not None:
            each = self._given_slopes(u)
            if np.isfinite(each).all():
                slopes = np.tensordot(weights, each, 1)
                return EquationSlopes((multiplier @ each).T, slopes, np.zeros((len(u), len(u))))
        return super().expand(u, g, multiplier, weights)

    def jacobians(self, u: FloatArray) -> Jacobians:
        if self.jacobian is None or not np.isfinite(each := self._given_slopes(u)).all():
            return super().jacobians(u)
        return lambda rows: each[rows]

    def check_jacobian(self, u: FloatArray) -> None:
        if self.jacobian is None:
            return
        g, share = self.values(u), self.share
        given = self.expand(u, g, np.zeros(len(g)), share).jacobian
        found = super().expand(u, g, np.zeros(len(g)), share).jacobian
        scale = _OF_SLOPE * np.abs(found).max(axis=1) + _OF_SIZE * np.abs(g) @ share
        for k, j in np.argwhere(np.abs(given - found) > scale[:, None]):
            ours, theirs = np.array([found[k, j], given[k, j]]) / self.chart.basis[j, j]
            raise InputError(
                f"jacobian is not the derivative of g: for equation {k} and {self.chart.names[j]} "
                f"its mean is {theirs:.4g}, but differences give {ours:.4g}."
            )

    def _given_slopes(self, u: FloatArray) -> FloatArray:
        """The user's Jacobian in the chart's coordinates, (n, m, q)."""
        assert self.jacobian is not None
        theta = self._whole(self.chart.params(u))
        wanted = (self.given, self.width, len(theta))
        each = call(self.jacobian, "jacobian", self.data, theta)
        if [size for size in each.shape if size > 1] != [size for size in wanted if size > 1]:
            raise InputError(
                f"jacobian must return the shape (rows, equations, parameters), here {wanted}, "
                f"not {each.shape}."
            )
        return self._chosen(each.reshape(wanted)[:, :, self._free]) * self.chart.basis.diagonal()

    def _chosen(self, rows: FloatArray) -> FloatArray:
        return rows if self.sampling.positions is None else rows[self.sampling.positions]

    def hints(self, rng: np.random.Generator) -> FloatArray:
        """Zero, and mixtures of zero, the start and the data's own centres and spreads."""
        chart, typical = self.chart, [0.0]
        for column in _numeric_columns(self.data):
            if len(column := column[np.isfinite(column)]):
                low, middle, high = np.sort(column)[np.arange(1, 4) * len(column) // 4]
                typical += [middle, (high - low) / 2]
        size = len(chart.origin)
        mixed = rng.choice(typical, (min(16 * (size - 1), 64), size))
        mixed = np.where(rng.random(mixed.shape) < 0.2, chart.origin, mixed)
        return np.array([chart.locate(theta) for theta in [*np.outer(typical, [1] * size), *mixed]])

    def detached(self) -> Self:
        try:
            return replace(self, data=copy.deepcopy(self.data))
        except TypeError:  # A handle, such as an open file, has no copy.
            return self

    def centred(self, u: FloatArray, unit: FloatArray) -> Self:
        chart = self.chart
        # Powers of two, so that differences in the chart are exact in the parameters.
        unit = np.asarray(2.0 ** np.round(np.log2(unit * chart.basis.diagonal())), np.float64)
        moved = Chart.around(chart.parameters, chart.params(u), unit, chart.held)
        return replace(self, coordinates=moved)

    @cached_property
    def _free(self) -> IntArray | slice:
        return slice(None) if self.template is None else np.flatnonzero(np.isnan(self.template))

    def _whole(self, theta: FloatArray) -> FloatArray:
        if self.template is None:
            return theta
        whole = self.template.copy()
        whole[self._free] = theta
        return whole


def arrays_in(data: Any) -> list[Any]:
    """A table's columns, a tuple's members or the data themselves, as far as they are arrays."""
    parts = data if isinstance(data, tuple) else [data]
    if is_table(data):
        parts = [data[name] for name in column_names(data)]
    return [
        np.ma.filled(part.astype(np.float64), np.nan) if np.ma.isMA(part) else np.asarray(part)
        for part in parts
        if hasattr(part, "__array__") or (isinstance(part, list) and all(map(np.isscalar, part)))
    ]


def _numeric_columns(data: Any) -> list[FloatArray]:
    """A thousand or so values from each of the first few columns, if the data have any."""
    columns: list[FloatArray] = []
    for array in arrays_in(data):
        if array.dtype.kind in "fiu" and array.size and array.ndim in (1, 2):
            some = array[:: len(array) // 1000 + 1]
            columns.extend(some.reshape(len(some), -1).T[:8].astype(np.float64))
    return columns[:8]
