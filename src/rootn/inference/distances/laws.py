"""The two forms in which a distribution is measured: a table of masses, or a log density."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats, require_nonnegative
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import ELEMENTS

# Loose enough for probabilities that were stored in single precision.
_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Table:
    """A pmf that is constant on each box of a grid."""

    masses: FloatArray
    """The mass of each single point of a box."""
    corners: tuple[FloatArray, ...]
    """For each axis, the increasing coordinates at which the boxes end."""
    filled: bool = True
    """Whether a box holds all integer points since the last corner, or its corner alone."""

    def pmf(self, coordinates: tuple[FloatArray, ...]) -> FloatArray:
        """The mass at points given as one array an axis; the arrays broadcast."""
        inside: Any = True
        boxes = []
        for corners, values in zip(self.corners, coordinates, strict=True):
            box = np.minimum(np.searchsorted(corners, values), len(corners) - 1)
            within = (values >= 0) & (values <= corners[-1]) & (values % 1 == 0)
            inside = inside & (within if self.filled else corners[box] == values)
            boxes.append(box)
        return np.where(inside, self.masses[tuple(boxes)], 0.0)

    def pointwise(self) -> "Table":
        """The same pmf, with a corner at each of its points."""
        if not self.filled:
            return self
        ELEMENTS.check(math.prod(ends[-1] + 1 for ends in self.corners))
        corners = tuple(np.arange(ends[-1] + 1) for ends in self.corners)
        return Table(self.pmf(np.ix_(*corners)), corners, filled=False)


@dataclass(frozen=True)
class ComparedLaw:
    """The law of ``loc + scale * Z``. Working with Z keeps units and shifts from costing digits."""

    family: Any
    shapes: tuple[Any, ...]
    loc: float
    scale: float
    support: tuple[float, float]
    """The ends of Z's support."""
    discrete: bool

    def log_density(self, z: FloatArray) -> FloatArray:
        """Of Z. Far in a tail, SciPy gives NaN for inf - inf where the density is zero."""
        method = self.family.logpmf if self.discrete else self.family.logpdf
        values = np.asarray(method(z, *self.shapes), dtype=np.float64)
        return np.where(values < np.inf, values, -np.inf)

    def quantiles(self, levels: FloatArray) -> FloatArray:
        return np.asarray(self.family.ppf(levels, *self.shapes), dtype=np.float64)


def as_law(value: Any, name: str) -> Table | ComparedLaw:
    """A probability array, a frozen SciPy distribution or a fit, in one of the two forms."""
    if isinstance(value, Table | ComparedLaw):
        return value
    if hasattr(value, "interval_methods"):
        return _from_fit(value, name)
    if hasattr(value, "ppf") and hasattr(value, "support"):
        return _from_scipy(value, name)
    if np.isscalar(value) or not hasattr(value, "__len__"):
        raise InputError(
            f"{name} must be an array of probabilities, a frozen univariate scipy distribution "
            f"or a fit of one, not {type(value).__name__}."
        )
    masses = as_floats(value, name)
    require_nonnegative(masses, name)
    total = masses.sum()
    if masses.ndim == 0 or not abs(total - 1) <= _SUM_TOLERANCE:
        raise InputError(
            f"{name} must be probabilities that sum to 1, but the sum is {total:.9g}. "
            "Divide counts by their total."
        )
    return Table(masses / total, tuple(np.arange(float(size)) for size in masses.shape))


def _from_fit(fit: Any, name: str) -> Table | ComparedLaw:
    if hasattr(fit, "pmf"):
        return _from_pmf_fit(fit, name)
    distribution = getattr(fit, "distribution", None)
    if distribution is None:
        raise InputError(f"{name} is a fit that estimates no single distribution: {fit!r}.")
    return as_law(distribution, name)


def _from_pmf_fit(fit: Any, name: str) -> Table | ComparedLaw:
    if getattr(fit, "points", None) is None:
        return as_law(fit.params, name)
    # On the lattice, a fit is constant on the boxes between the observed coordinates.
    corners = tuple(np.unique(axis).astype(np.float64) for axis in fit.points.T)
    ELEMENTS.check(math.prod(map(len, corners)))
    grid = np.stack(np.meshgrid(*corners, indexing="ij"), axis=-1)
    return Table(fit.pmf(grid.reshape(-1, len(corners))).reshape(grid.shape[:-1]), corners)


def _from_scipy(frozen: Any, name: str) -> Table | ComparedLaw:
    family, shapes, loc, scale = frozen, (), 0.0, 1.0
    if hasattr(frozen, "dist"):
        family = frozen.dist
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": loc, "scale": scale, **dict(zip(names, frozen.args, strict=False))}
        given |= frozen.kwds
        *values, loc, scale = (given[key] for key in names)
        shapes = tuple(values)
    try:
        low, high = family.support(*shapes)
    except TypeError as error:
        raise InputError(f"{name} must be frozen with its parameters: gamma(2), say.") from error
    if np.ndim(low) or np.ndim(loc) or np.ndim(scale):
        raise InputError(f"{name} must be one distribution, but its parameters are arrays.")
    if not (low <= high and np.isfinite(loc) and 0 < scale < np.inf):
        raise InputError(f"{name} has parameters outside its family's range.")
    if hasattr(family, "xk"):
        points = np.asarray(family.xk, np.float64) + loc
        return Table(np.asarray(family.pk, np.float64), (points,), filled=False)
    discrete = hasattr(family, "logpmf")
    return ComparedLaw(
        family, shapes, float(loc), float(scale), (float(low), float(high)), discrete
    )
