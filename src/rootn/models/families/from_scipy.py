"""Any scipy distribution as a family."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rootn.models.chart import Chart, Parameter
from rootn.models.families.base import (
    BEYOND,
    LOC,
    LOC_AT_ZERO,
    SCALE,
    LimitingFamily,
    Pools,
    Theta,
    quantiles,
)
from rootn.models.families.by_rows import varies
from rootn.models.families.numerical import NumericalFamily, combinations
from rootn.models.families.scipy_densities import DENSITIES, SUPPORTS
from rootn.models.families.skew_normal import Slant, half_normal_corners
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError

_REFUSED = {
    "levy_stable": "its density is a numerical integral, too slow and rough to differentiate",
    "studentized_range": "its density is a numerical integral, too slow and rough to differentiate",
    "poisson_binom": "its parameter is a vector",
    "vonmises": "its density repeats along the line; use 'vonmises_line'",
}
_SYMMETRIC = {"gennorm", "hypsecant", "laplace"}
# Their density at loc is zero if the shape is above 1, and infinite if it is below.
_REFLECTED = {"dgamma", "dweibull"}
# By here a family is as good as its limit, and its formulas are about to lose their digits.
_LARGEST_SHAPE = 1e5
# What scipy's special functions raise, besides returning NaN, at extreme parameters.
_OUT_OF_RANGE = (ArithmeticError, ValueError, RuntimeError)


class ScipyFamily(NumericalFamily):
    """Derivatives are numerical, and starts come from a grid."""

    def __init__(self, distribution: Any) -> None:
        self.name, self._scipy = distribution.name, distribution
        if self.name in _REFUSED:
            raise InputError(f"{self.name} cannot be fitted: {_REFUSED[self.name]}.")
        self._is_scipys = type(distribution).__module__.startswith("scipy.")
        self._own_density = DENSITIES.get(self.name) if self._is_scipys else None
        self.discrete = hasattr(distribution, "logpmf")
        self.has_corners = self._is_scipys and self.name == "skewnorm"
        self.symmetric = self.name in _SYMMETRIC
        self.parameters = (*_shapes(distribution), LOC, *(() if self.discrete else (SCALE,)))
        self.keep = max(self.keep, 2 * distribution.numargs)  # More shapes make more maxima.
        if self.discrete or math.isfinite(distribution.a) or math.isfinite(distribution.b):
            self.defaults = dict(LOC_AT_ZERO)
        if self.name in ("loguniform", "reciprocal"):  # Their shapes are the ends themselves.
            self.defaults = {"loc": 0.0, "scale": 1.0}

    def scipy(self) -> Any:
        return self._scipy

    def support(self, theta: Theta) -> tuple[Any, Any]:
        shapes, loc, scale = self._split(theta)
        lower, upper = self._standard_support(*shapes)
        return loc + scale * lower, loc + scale * upper

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        """By the methods that a scipy distribution defines, without the public one's checks."""
        shapes, loc, scale = self._split(theta)
        z = (x - loc) / scale
        try:
            if self._own_density is not None and self._holds_all(z, shapes):
                values = self._own_density(z.ravel(), *np.array(shapes)).reshape(z.shape)
            else:
                values = self._where_inside(z, [np.array(shape, ndmin=1) for shape in shapes])
        except _OUT_OF_RANGE:
            return np.full(np.broadcast(x, *theta).shape, np.nan)
        return np.asarray(values - np.log(scale))

    def count_range(self, theta: Theta) -> tuple[Any, Any]:
        """Scipy would sum a heavy tail term by term to find where it ends."""
        lower, middle = (self.quantile(p, 1 - p, theta) for p in np.array([[BEYOND], [0.5]]))
        steps = np.ceil(1.3 ** np.arange(100.0))[:, None]
        holds_mass = self.logpdf(middle + steps, theta) + np.log(steps) > math.log(BEYOND)
        upper = middle + 1.3 * np.where(holds_mass, steps, 1).max(axis=0)
        return lower, np.minimum(np.ceil(upper), self.support(theta)[1])

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        """Inside the support, without the public method's checks and its search for the median."""
        from scipy.stats import rv_continuous

        shapes, loc, scale = self._split(theta)
        z, name = (x - loc) / scale, "sf" if upper else "cdf"
        if self.discrete or not (self._is_scipys and self._holds_all(z, shapes)):
            return super().log_tail(x, theta, upper=upper)
        arguments = np.broadcast_arrays(z.ravel(), *shapes)  # Some take only vectors.
        if getattr(type(self._scipy), f"_log{name}") is getattr(rv_continuous, f"_log{name}"):
            return np.reshape(np.log(getattr(self._scipy, f"_{name}")(*arguments)), z.shape)
        return np.reshape(getattr(self._scipy, f"_log{name}")(*arguments), z.shape)

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        """Scipy may search for each one, so rows that differ only in place and scale share them."""
        shapes, loc, scale = self._split(theta)
        standard = (*shapes, 0.0) if self.discrete else (*shapes, 0.0, 1.0)
        return np.asarray(loc + scale * super().quantile(lower, upper, standard))

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        points = quantiles(x, share, np.r_[0, (np.arange(24) + 0.5) / 24, 1])
        weights = np.r_[0.01, np.full(24, 0.98 / 24), 0.01]
        choices = [
            [held[parameter.name]] if parameter.name in held else self._shape_values(parameter, x)
            for parameter in self.parameters
            if parameter.role not in ("loc", "scale")
        ]
        if self.discrete:
            return [[(*shapes, 0.0) for shapes in combinations(choices, 300)]]
        locs, scales = _placements(points, held)
        grid: Any = locs[:, None], scales[:, None]
        pool: list[Theta] = []
        for shapes in combinations(choices, 40):
            heights = self.logpdf(points, (*shapes, *grid)) @ weights
            best = int(np.where(np.isfinite(heights), heights, -np.inf).argmax())
            pool.append((*shapes, locs[best], scales[best]))
        if self.name in _REFLECTED and "loc" not in held:
            return [pool, _in_the_widest_gaps(x, share, held)]
        return [pool]

    def chart(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Chart:
        # A shape may have to do the work of a location or a scale that is held.
        size = np.abs(x).max() / self._spread if "loc" in held else 1.0
        if "scale" in held or self.discrete:
            size = max(size, np.abs(x).max(), 1 / self._spread)
        largest = max(_LARGEST_SHAPE, 100 * min(size, 1e100) ** 2)
        free = [self._searched(p, largest) for p in self.parameters if p.name not in held]
        return Chart.around(free, np.zeros(len(free)), np.ones(len(free)))

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        return half_normal_corners(x, share, held) if self.has_corners else []

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        if not self.has_corners or "a" not in edges:
            return None
        from scipy import stats

        if edges["a"] > 0:
            return LimitingFamily(ScipyFamily(stats.halfnorm), theta[1:], {"a": math.inf})
        return LimitingFamily(
            ScipyFamily(stats.truncnorm), (-math.inf, 0.0, *theta[1:]), {"a": -math.inf}
        )

    def regular(self, theta: Theta) -> bool:
        """Whether an end that moves does no harm: the density must leave it at least as a line."""
        return self.name == "pearson3" and bool(np.all(np.abs(theta[0]) < math.sqrt(2)))

    def collapsed(self, theta: Theta) -> bool:
        # A loc that is held is zero; a free one slides onto an observation.
        return self.name in _REFLECTED and bool(np.any((theta[0] < 1) & (theta[1] != 0)))

    def _searched(self, parameter: Parameter, largest: float) -> Parameter:
        if parameter.role != "shape":
            return parameter
        if self.has_corners:
            return Slant(parameter.name)
        if self._is_scipys and self.name == "pearson3":  # Past these the likelihood is unbounded.
            return replace(parameter, region=(-2.0, 2.0))
        if parameter.bounded and parameter.upper == math.inf:
            least = parameter.unlink(parameter.reach()[0])
            return replace(parameter, region=(least, parameter.lower + largest))
        return parameter

    def _split(self, theta: Theta) -> tuple[Any, Any, Any]:
        return (theta[:-1], theta[-1], 1.0) if self.discrete else (theta[:-2], theta[-2], theta[-1])

    def _standard_support(self, *shapes: Any) -> Any:
        own = SUPPORTS.get(self.name) if self._is_scipys else None
        return (own or self._scipy._get_support)(*shapes)

    def _holds_all(self, z: FloatArray, shapes: Any) -> bool:
        """Whether there is one law, and all the standardised values are well inside its support."""
        if varies(shapes) or not z.size or not self._scipy._argcheck(*shapes):
            return False
        lower, upper = self._standard_support(*shapes)
        return bool(lower < z.min() and z.max() < upper)

    def _where_inside(self, z: FloatArray, shapes: list[FloatArray]) -> FloatArray:
        inside = self._inside(z, shapes)
        if inside.all() and all(shape.size == 1 for shape in shapes):
            return self._density(z.ravel(), *shapes).reshape(z.shape)
        values = np.full(inside.shape, -np.inf)
        if inside.any():
            z = np.broadcast_to(z, inside.shape)[inside]
            values[inside] = self._density(z, *(_kept(shape, inside) for shape in shapes))
        return values

    def _inside(self, z: FloatArray, shapes: list[FloatArray]) -> BoolArray:
        """Where the shapes are valid and the standardised values possible."""
        if self.discrete or self.name in SUPPORTS:
            lower, upper = self._standard_support(*shapes)
            inside = (z >= lower) & (z <= upper)
        else:
            inside = self._scipy._support_mask(z, *shapes)  # It knows which ends are open.
        if self.discrete:
            inside &= z == np.floor(z)
        return np.asarray(np.logical_and(inside, self._scipy._argcheck(*shapes)))

    def _density(self, z: FloatArray, *shapes: FloatArray) -> FloatArray:
        if self._own_density is not None:
            return np.asarray(self._own_density(z, *shapes))
        if not self._is_scipys:  # Such a class may expect its arguments to have one length.
            z, *shapes = np.broadcast_arrays(z, *shapes)  # type: ignore[assignment]
        density = self._scipy._logpmf if self.discrete else self._scipy._logpdf
        values = np.asarray(density(z, *shapes))
        return values if values.shape == z.shape else np.broadcast_to(values, z.shape)

    def _shape_values(self, parameter: Parameter, x: FloatArray) -> list[float]:
        if not parameter.bounded:
            return [-3.0, -1.0, -0.3, 0.1, 0.4, 1.3, 4.0]
        linked = [-2.5, -1.0, 0.1, 1.0, 2.0, 3.5]
        if self.discrete or parameter.upper == math.inf:
            linked.append(math.log(1.1 * np.abs(x).max() + 1))
        return [parameter.unlink(z) for z in linked]


def _in_the_widest_gaps(x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
    """Starts for a density that vanishes at loc, which no descent can move past an observation."""
    central = np.unique(x)
    central = central[len(central) // 5 : len(central) - len(central) // 5]
    widest = np.argsort(np.diff(central))[-20:]
    return [
        (shape, loc, held.get("scale", factor * float(share @ np.abs(x - loc))))
        for loc in ((central[widest] + central[widest + 1]) / 2).tolist()
        for shape, factor in [(1.2, 0.9), (2.0, 0.5), (2.0, 1.1)]
    ]


def _kept(shape: FloatArray, inside: BoolArray) -> FloatArray:
    return shape.ravel() if shape.size == 1 else np.broadcast_to(shape, inside.shape)[inside]


def _shapes(distribution: Any) -> list[Parameter]:
    # Scipy states its own distributions' ranges only through this private method.
    if not hasattr(distribution, "_shape_info"):
        names = (distribution.shapes or "").replace(",", " ").split()
        return [Parameter(name) for name in names]
    shapes = []
    for info in distribution._shape_info():
        lower, upper = map(float, getattr(info, "endpoints", info.domain))
        shapes.append(
            Parameter(info.name, lower, upper, "integer" if info.integrality else "shape")
        )
    return shapes


def _placements(points: FloatArray, held: Mapping[str, float]) -> tuple[FloatArray, FloatArray]:
    """A grid of (loc, scale): around the median, and just clear of either end of the data."""
    width = float(np.ptp(points)) or 1.0
    scales = np.r_[2.0 ** np.arange(-7, 5), 0.55 * width, 1.1 * width, 1.1 * np.abs(points).max()]
    if "scale" in held:
        scales = np.array([held["scale"]])
    if "loc" in held:
        if "scale" not in held:
            scales = np.append(scales, [0.95 * np.abs(points).min() or 1.0, 1e-4, 1e3])
        return np.full(len(scales), held["loc"]), scales
    # Between two observations, as some densities are zero or infinite at loc.
    centre = np.dot([0.53, 0.47], points[len(points) // 2 - 1 :][:2])
    middles = centre - np.array([-3, -1, 0, 1, 3, 10])[:, None] * scales
    ends = np.array([points[0] - 0.03 * width, points[-1] + 0.03 * width])[:, None] + 0 * scales
    locs = np.vstack([middles, ends])
    return locs.ravel(), np.broadcast_to(scales, locs.shape).ravel()
