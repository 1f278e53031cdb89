"""The skew normal's limit: in small samples its likelihood is often highest at a half-normal."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rootn.models.chart import Parameter
from rootn.models.families.base import Theta, moments
from rootn.runtime.arrays import FloatArray

# At sinh of this the law is half-normal to ten digits, and loc can still be told from the data.
_REACH = 25.0
# The normal's tail beyond this many standard deviations is below rounding.
_CLEAR = 9.0


class Slant(Parameter):
    """A parameter on the whole line whose infinite ends are laws too, which a search can reach."""

    @property
    def bounded(self) -> bool:
        return True

    def link(self, value: float) -> float:
        return math.asinh(value)

    def unlink(self, z: float) -> float:
        return float(np.sinh(z))

    def link_rows(self, values: Any) -> Any:
        return np.arcsinh(values)

    def unlink_rows(self, z: Any) -> Any:
        return np.sinh(z)

    def slope(self, z: float) -> float:
        return float(np.cosh(z))

    def reach(self) -> tuple[float, float]:
        return -_REACH, _REACH


def half_normal_corners(x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
    """The best half-normal law that starts at the least value, and its mirror image."""
    corners: list[Theta] = []
    for sign, end in () if "a" in held else ((1, x.min()), (-1, x.max())):
        slant = sign * math.sinh(_REACH + 1)  # Past the reach, so as to be placed on its edge.
        scale = held.get("scale", moments(x, share, held.get("loc", end))[1])
        loc = held.get("loc", end - sign * _CLEAR * scale / math.sinh(_REACH))
        if sign * (end - loc) >= 0:
            corners.append((slant, loc, scale))
    return corners
