"""A family with some parameters held, as a function of a coordinate for each of the others."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rootn.models.chart import Chart
from rootn.models.families.base import BaseFamily, Formulas, Main, Theta
from rootn.models.families.quadrature import Nodes
from rootn.models.links import Conversion
from rootn.models.terms import CHANGE, Terms, differentiate
from rootn.models.units import Units
from rootn.runtime.arrays import FloatArray, IntArray

Coordinates = Sequence[Any] | FloatArray
"""A number, or an array with one for each row, for each free parameter; then any rows' trials.

For a stack of s points, each is (s, n) or (s, 1), and s comes before n in their `Terms` too.
"""


class Law:
    """The distributions that a fit chooses among.

    Methods take `Coordinates` ``w`` and standardised observations ``x``, so that nothing depends on
    the data's units. For a sample, ``w`` is the point that is searched for. Callers silence NumPy's
    warnings.
    """

    def __init__(
        self,
        family: BaseFamily,
        held: Mapping[str, float],
        units: Units,
        x: FloatArray,
        share: FloatArray,
        main: Main | None = None,
        conversion: Conversion | None = None,
    ) -> None:
        """``x`` and ``share`` are standardised data, or a fair part of them, and their weights.

        A regression has a ``main`` quantity, and a ``conversion`` unless that is on its own link.
        """
        self.family, self.units = family.fitted_to(x), units
        self.main, self.conversion = main, conversion
        self.held = {
            p.name: units.standardise_parameter(p.role, held[p.name])
            for p in family.parameters
            if p.name in held
        }
        self.free = [j for j, p in enumerate(family.parameters) if p.name not in held]
        self.analytic = set(self.free) <= set(family.analytic)
        """Whether `terms` comes from formulas, and not from differences."""
        self._template = [self.held.get(p.name, math.nan) for p in family.parameters]
        self._layout = _layout(family.analytic, tuple(self.free)) if self.analytic else []
        inner = self.family.chart(x, share, self.held)
        self.main_index = -1 if main is None else inner.names.index(main.parameter)
        """The position of the main quantity among the coordinates."""
        if conversion is not None:
            inner = _with_row(inner, self.main_index, 0.0, 1.0)
        self._inner = inner
        origin, basis = inner.origin.copy(), inner.basis.copy()
        for j, parameter in enumerate(inner.parameters):
            if parameter.role == "scale":
                origin[j] += math.log(units.spread)
            elif parameter.role in ("loc", "gap"):
                origin[j] = units.restore_parameter(parameter.role, origin[j])
                basis[j] *= units.spread
        chart = Chart(inner.parameters, origin, basis, inner.low, inner.high, dict(held))
        if conversion is not None:
            chart = _with_row(chart, self.main_index, conversion.origin, conversion.unit)
        self.chart: Chart = chart
        """From ``w`` to the parameters in the user's units, each on its link's scale."""

    @property
    def canonical_link(self) -> bool:
        """Whether the log density is x times the one coordinate, plus terms in either alone."""
        return self.family.canonical and self.conversion is None

    def theta(self, w: Coordinates) -> Theta:
        """All the family's parameters, standardised."""
        theta, inner = self._template.copy(), self._inner
        linked = w.tolist() if isinstance(w, np.ndarray) else list(w)
        if len(linked) > len(self.free):
            theta[0] = linked.pop()
        if not inner.plain:
            linked = [
                origin + sum(weight * linked[k] for k, weight in enumerate(row) if weight)
                for origin, row in zip(inner.origin.tolist(), inner.basis.tolist(), strict=True)
            ]
        if self.conversion is not None:
            linked[self.main_index] = self._standardised(self.conversion(linked[self.main_index]))
        for j, parameter, z in zip(self.free, inner.parameters, linked, strict=True):
            by_row = isinstance(z, np.ndarray) and z.ndim
            theta[j] = parameter.unlink_rows(z) if by_row else np.float64(parameter.unlink(z))
        return theta

    def locate(self, theta: Theta) -> FloatArray:
        """The ``w`` whose free parameters are nearest to those of ``theta``."""
        w = self._inner.locate([theta[j] for j in self.free])
        if self.conversion is not None:
            quantity = self.conversion.quantity.unlink(w[self.main_index])
            w[self.main_index] = self.main_coordinate(quantity)
        return w

    def main_coordinate(self, quantity: Any) -> Any:
        """The coordinate at which the standardised main quantity has these values."""
        assert self.main is not None
        if self.conversion is not None:
            role = self.main.quantity.role
            return self.conversion.coordinate(self.units.restore_parameter(role, quantity))
        j, inner = self.main_index, self._inner
        return (self.main.quantity.link_rows(quantity) - inner.origin[j]) / inner.basis[j, j]

    def main_quantity(self, eta: Any) -> Any:
        """The main quantity in the user's units, from its linear predictor in the same."""
        assert self.main is not None
        if self.conversion is not None:
            return self.conversion.link.inverse(eta)
        return self.main.quantity.unlink_rows(eta)

    def pools(self, x: FloatArray, share: FloatArray) -> list[FloatArray]:
        """The family's starts for a sample, as arrays of points."""
        pools = self.family.starts(x, share, self.held)
        return [np.array([self.locate(theta) for theta in pool]) for pool in pools if pool]

    def corners(self, x: FloatArray, share: FloatArray) -> list[FloatArray]:
        """A sample's likelihood's maxima where an end of the support meets the data."""
        return [self.locate(theta) for theta in self.family.corners(x, share, self.held)]

    def relabelled(self, w: FloatArray) -> FloatArray:
        """The same law with its components in their usual order, if what is held allows that."""
        theta = self.theta(w)
        ordered = self.family.relabelled(theta)
        held = (j for j in range(len(theta)) if j not in self.free)
        if ordered is theta or any(ordered[j] != theta[j] for j in held):
            return w
        return self.locate(ordered)

    def logpdf(self, x: FloatArray, w: Coordinates) -> FloatArray:
        """The standardised log density; less log(spread), it is that of the user's values."""
        return self.family.logpdf(x, self.theta(w))

    def terms(self, x: FloatArray, w: Coordinates, change: float = CHANGE) -> Terms:
        """`logpdf` with its derivatives in ``w``; ``change`` sizes numerical differences."""
        if not self.analytic:
            return self.differenced(lambda theta: self.family.logpdf(x, theta), w, change)
        return self.chained(self.family.formulas(x, self.theta(w)), w, x.shape[-1])

    def information(self, w: Coordinates, size: int) -> FloatArray | None:
        """Fisher's information about ``w`` in ``size`` exact rows, if it has a closed form."""
        triangle = self.family.information(self.theta(w)) if self.analytic else None
        if triangle is None:
            return None
        scores = [0.0] * len(self.family.analytic)
        return self.chained((None, scores, triangle), w, size).hessian

    def chained(self, formulas: Formulas, w: Coordinates, size: int) -> Terms:
        """From a family's derivatives in its linked parameters to those in ``w``."""
        value, scores, triangle = formulas
        free, shape = len(self.free), stack_shape(w, size)
        gradient, hessian = np.empty((free, *shape)), np.empty((free, free, *shape))
        for j, at, row in self._layout:
            gradient[j] = scores[at]
            for k, entry in row:
                hessian[j, k] = triangle[entry]
                if k < j:
                    hessian[k, j] = triangle[entry]
        if self.conversion is not None:
            j = self.main_index
            first, second = self.conversion.derivatives(w[j])
            if self.conversion.quantity.role == "loc":
                first, second = first / self.units.spread, second / self.units.spread
            hessian[j] *= first
            hessian[:, j] *= first
            hessian[j, j] += second * gradient[j]
            gradient[j] *= first
        if not self._inner.plain:
            basis = self._inner.basis.T
            gradient = (basis @ gradient.reshape(free, -1)).reshape(gradient.shape)
            hessian = basis @ (basis @ hessian.reshape(free, -1)).reshape(free, free, -1)
            hessian = hessian.reshape(free, *gradient.shape)
        return Terms(value, gradient, hessian)

    def differenced(
        self, function: Callable[[Theta], FloatArray], w: Coordinates, change: float = CHANGE
    ) -> Terms:
        """A function of the parameters, by rows, with its numerical derivatives in ``w``."""
        free = len(self.free)
        by_row = [value if np.ndim(value) else 0.0 for value in w]

        def moved(point: FloatArray) -> FloatArray:
            shifted = [by_row[j] + step for j, step in enumerate(point.tolist())]
            return function(self.theta(shifted + by_row[free:]))

        return differentiate(moved, np.array([0.0 if np.ndim(v) else v for v in w[:free]]), change)

    def nodes(self, w: Coordinates) -> Nodes:
        """Points and masses for expectations under one law, all inside its support."""
        theta = self.theta(w)
        x, mass = self.family.nodes(theta)
        if self.family.discrete:
            return Nodes(x, mass)
        lower, upper = self.family.support(theta)
        inside = (x > lower) & (x < upper)
        return Nodes(x[inside], mass[inside])

    def support(self, w: Coordinates) -> tuple[Any, Any]:
        return self.family.support(self.theta(w))

    def freeze(self, w: Coordinates, edges: Mapping[str, int]) -> Any:
        """The frozen scipy distribution in the user's units, or its limit at these ``edges``."""
        family, theta = self.family, self.theta(w)
        if limit := family.limit(theta, edges):
            family, theta = limit.family, limit.theta
        restored = self.units.restore_theta(family, theta)
        return family.freeze([value if np.ndim(value) else float(value) for value in restored])

    def edges(self, edge: IntArray) -> dict[str, int]:
        pairs = zip(self.chart.names, edge.tolist(), strict=True)
        return {name: side for name, side in pairs if side}

    def _standardised(self, linked: Any) -> Any:
        assert self.main is not None
        role = self.main.quantity.role
        if role == "scale":
            return linked - math.log(self.units.spread)
        return self.units.standardise_parameter(role, linked)


def stack_shape(w: Coordinates, size: int) -> tuple[int, ...]:
    """That of a value for each of ``size`` rows at these coordinates."""
    return (*getattr(w[0], "shape", ())[:-1], size)


def _with_row(chart: Chart, j: int, origin: float, unit: float) -> Chart:
    """The chart in which coordinate j has this origin and unit, and no box."""
    arrays = {name: getattr(chart, name).copy() for name in ("origin", "basis", "low", "high")}
    arrays["origin"][j], arrays["basis"][j, j] = origin, unit
    arrays["low"][j], arrays["high"][j] = -np.inf, np.inf
    return replace(chart, **arrays)


@cache
def _layout(
    analytic: tuple[int, ...], free: tuple[int, ...]
) -> list[tuple[int, int, list[tuple[int, int]]]]:
    """Where `formulas` keeps each free parameter's score and its row of the Hessian."""
    places = [analytic.index(j) for j in free]
    return [
        (j, at, [(k, at * (at + 1) // 2 + other) for k, other in enumerate(places[: j + 1])])
        for j, at in enumerate(places)
    ]
