"""The standardisation that frees a fit from the units of its data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.models.families.base import BaseFamily, Theta
from rootn.runtime.arrays import FloatArray


@dataclass(frozen=True)
class Units:
    """The standardisation (value − centre) / spread."""

    centre: float
    spread: float

    @classmethod
    def around(cls, values: FloatArray, centre: float) -> "Units":
        """With the median distance from ``centre`` as the spread, if that is above zero."""
        distances = np.abs(values - centre)
        return cls(centre, median(distances) or float(distances.max()) or abs(centre) or 1.0)

    def standardise(self, values: Any) -> Any:
        return (values - self.centre if self.centre else values) / self.spread

    def restore(self, x: Any) -> Any:
        return self.centre + self.spread * x

    def standardise_parameter(self, role: str, value: Any) -> Any:
        if role == "loc":
            return (value - self.centre) / self.spread
        return value / self.spread if role in ("scale", "gap") else value

    def restore_parameter(self, role: str, value: Any) -> Any:
        if role == "loc":
            return self.restore(value)
        return value * self.spread if role in ("scale", "gap") else value

    def restore_theta(self, family: BaseFamily, theta: Theta) -> list[Any]:
        pairs = zip(family.parameters, theta, strict=True)
        return [self.restore_parameter(parameter.role, value) for parameter, value in pairs]


def choose_units(family: BaseFamily, held: Mapping[str, float], values: FloatArray) -> Units:
    """The held location and scale, or else the median and the median distance from it."""
    roles = {parameter.role for parameter in family.parameters}
    given = {p.role: held[p.name] for p in family.parameters if p.name in held}
    centre = given["loc"] if "loc" in given else median(values) if "loc" in roles else 0.0
    if "scale" in given or "scale" not in roles:
        return Units(centre, given.get("scale", 1.0))
    return Units.around(values, centre)


def median(values: FloatArray) -> float:
    """An observation in the middle of a thousand or so: enough to standardise by."""
    some = values[:: len(values) // 1000 + 1]
    return float(np.partition(some, len(some) // 2)[len(some) // 2])
