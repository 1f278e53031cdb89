"""Coordinates in which every model is searched, whatever its units and bounds.

A parameter θ is linked to z on the whole line (by a logarithm if it has one bound, a logit if it
has two), and z = origin + basis @ u. Criteria are functions of u, in which a step of 1 is a large
but sensible change. So no tolerance or step depends on the user's units.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats
from rootn.data.options import check_number
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True)
class Parameter:
    """A named parameter and its range."""

    name: str
    lower: float = -math.inf
    upper: float = math.inf
    role: str = "shape"
    """How it follows the data's units: "loc", "scale", "gap" (between two locations) or "shape".
    An "integer" must be held."""
    region: tuple[float, float] | None = None
    """Where to search, if not over the whole range."""

    @property
    def bounded(self) -> bool:
        return self.lower > -math.inf or self.upper < math.inf

    def link(self, value: float) -> float:
        above = 0.0 if self.lower == -math.inf else _log(value - self.lower)
        below = 0.0 if self.upper == math.inf else _log(self.upper - value)
        return above - below if self.bounded else value

    def unlink(self, z: float) -> float:
        if self.upper == math.inf:
            return z if self.lower == -math.inf else self.lower + _exp(z)
        if self.lower == -math.inf:
            return self.upper - _exp(-z)
        if z > 0:
            return self.upper - (self.upper - self.lower) / (1 + _exp(z))
        return self.lower + (self.upper - self.lower) / (1 + _exp(-z))

    def link_rows(self, values: Any) -> Any:
        """`link` of an array; infinite at and beyond the bounds."""
        if not self.bounded:
            return values
        above = 0.0 if self.lower == -math.inf else np.log(np.maximum(values - self.lower, 0))
        below = 0.0 if self.upper == math.inf else np.log(np.maximum(self.upper - values, 0))
        return above - below

    def unlink_rows(self, z: Any) -> Any:
        """`unlink` of an array."""
        if self.upper == math.inf:
            if self.lower == -math.inf:
                return z
            return self.lower + np.exp(z) if self.lower else np.exp(z)
        if self.lower == -math.inf:
            return self.upper - np.exp(-z)
        return self.lower + (self.upper - self.lower) / (1 + np.exp(-z))

    def slope(self, z: float) -> float:
        """dθ/dz."""
        if self.upper == math.inf:
            return 1.0 if self.lower == -math.inf else _exp(z)
        if self.lower == -math.inf:
            return _exp(-z)
        return (self.upper - self.lower) / (2 + _exp(z) + _exp(-z))

    def reach(self) -> tuple[float, float]:
        """The range of z to search. At a finite end, θ is taken to have reached its bound."""
        if self.region is not None:
            least, most = map(self.link, self.region)
            return max(least, -_FAR), min(most, _FAR)
        if not self.bounded:
            return -math.inf, math.inf
        # Beside a bound other than zero, θ soon rounds to the bound.
        least = -_FAR if self.lower in (0, -math.inf) else -_NEAR
        return least, _FAR if self.upper in (0, math.inf) else _NEAR


AT_BOUND = 12.0
"""This far out on its link's scale, a parameter has reached its bound."""
_FAR = 300.0
_NEAR = 33.0


@dataclass(frozen=True, eq=False)
class Chart:
    """The map from search coordinates u, within the box [low, high], to the free parameters."""

    parameters: tuple[Parameter, ...]
    origin: FloatArray
    basis: FloatArray
    low: FloatArray
    high: FloatArray
    held: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def around(
        cls,
        parameters: Sequence[Parameter],
        origin: FloatArray,
        unit: FloatArray,
        held: Mapping[str, float] | None = None,
    ) -> "Chart":
        """The chart z = origin + unit * u, boxed by each parameter's reach."""
        low, high = np.array([parameter.reach() for parameter in parameters]).reshape(-1, 2).T
        box = (low - origin) / unit, (high - origin) / unit
        return cls(tuple(parameters), origin, np.diag(unit), *box, held or {})

    @cached_property
    def plain(self) -> bool:
        """Whether u is z."""
        return not self.origin.any() and np.array_equal(self.basis, np.eye(len(self.origin)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def bounded(self) -> BoolArray:
        return np.array([parameter.bounded for parameter in self.parameters], dtype=bool)

    def linked(self, u: FloatArray) -> FloatArray:
        return self.origin + self.basis @ u

    def params(self, u: FloatArray) -> FloatArray:
        params = self.linked(u)
        for j in self.bounded.nonzero()[0].tolist():
            params[j] = self.parameters[j].unlink(float(params[j]))
        return params

    def named(self, u: FloatArray) -> dict[str, float]:
        """All parameters by name, held ones too."""
        return {**dict(zip(self.names, self.params(u).tolist(), strict=True)), **self.held}

    def spelled(self, u: FloatArray, digits: int = 4) -> str:
        """The free parameters, as a message names them."""
        pairs = zip(self.names, self.params(u), strict=True)
        return ", ".join(f"{name} = {value:.{digits}g}" for name, value in pairs)

    def slopes(self, u: FloatArray) -> FloatArray:
        pairs = zip(self.parameters, self.linked(u).tolist(), strict=True)
        return np.array([parameter.slope(z) for parameter, z in pairs])

    def jacobian(self, u: FloatArray) -> FloatArray:
        """dθ/du, a row for each parameter."""
        return self.slopes(u)[:, None] * self.basis

    def locate(self, params: Sequence[float] | FloatArray) -> FloatArray:
        """The point of the box nearest to ``params``."""
        z = np.array(
            [
                min(max(parameter.link(value), -2 * _FAR), 2 * _FAR) if parameter.bounded else value
                for parameter, value in zip(self.parameters, params, strict=True)
            ]
        )
        u = z if self.plain else np.linalg.solve(self.basis, z - self.origin)
        return np.minimum(np.maximum(u, self.low), self.high)

    def index(self, name: object) -> int:
        if isinstance(name, str) and name in self.held:
            raise InputError(f"{name!r} is held at {self.held[name]:g}, not estimated.")
        if not isinstance(name, str) or name not in self.names:
            known = ", ".join(self.names)
            raise InputError(f"There is no parameter {name!r}. The parameters are: {known}.")
        return self.names.index(name)

    def checked(self, values: object, option: str) -> dict[int, float]:
        """The user's values by position: some of them by name, or all of them in order."""
        if not isinstance(values, Mapping):
            listed = np.atleast_1d(as_floats(values, option))
            if listed.shape != (len(self.parameters),):
                raise InputError(f"{option} needs a value for each of {', '.join(self.names)}.")
            values = dict(zip(self.names, listed.tolist(), strict=True))
        checked = {}
        for name, value in values.items():
            parameter = self.parameters[index := self.index(name)]
            least, most = parameter.lower, parameter.upper
            # A limiting family lies at an infinite end, as the Poisson does for nbinom's n.
            if parameter.bounded and isinstance(value, float) and value in (least, most):
                checked[index] = value
            else:
                checked[index] = check_number(value, f"{option}[{name!r}]", least=least, most=most)
        return checked

    def start(self, values: object, default: FloatArray) -> FloatArray:
        """The point that the user's ``start=`` names; ``default`` fills in what it leaves out."""
        params = self.params(default)
        for index, value in self.checked(values, "start").items():
            params[index] = value
        return self.locate(params)


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


def _exp(z: float) -> float:
    return math.inf if z > 709 else math.exp(z)
