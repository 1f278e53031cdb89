"""What a family of distributions tells the estimators."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from rootn.models.chart import Chart, Parameter
from rootn.models.families.quadrature import NORMAL_SCORES, PROBABILITIES, Nodes
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

Theta = Sequence[Any]
"""All of a family's parameters, in order, for standardised data.

In a regression some are arrays with a value for each row, which broadcast against observations.
"""
Pools = list[list[Theta]]
"""Groups of starts. The search descends from the most promising of each group."""
Formulas = tuple[Any, list[Any], list[Any]]
"""The log density, its gradient, and its Hessian's lower triangle row by row.

Derivatives are in the linked parameters: the logarithm of a positive one, the logit of a share.
"""

LOC = Parameter("loc", role="loc")
SCALE = Parameter("scale", lower=0, role="scale")
LOC_AT_ZERO = MappingProxyType({"loc": 0.0})
BEYOND = 1e-10
"""The share of a law of counts that lies beyond each end of its `count_range`."""

Tails = Callable[[float], tuple[float, float]]
"""From a value t of a statistic T to P(T ≤ t) and P(T > t)."""


@dataclass(frozen=True)
class LimitingFamily:
    """The simpler family that is reached as some parameters run to the end of their range."""

    family: "BaseFamily"
    theta: Theta
    reached: Mapping[str, float]


@dataclass(frozen=True)
class Main:
    """What a regression's main formula acts on."""

    parameter: str
    quantity: Parameter
    """What ``link=`` is applied to. Its own link is the parameter's, or the parameter itself."""
    link: str | None = None
    """The default; None for the quantity's own."""
    is_mean: bool = False
    """Whether the quantity is the response's mean, less any held ``loc`` and for each trial."""
    settles: tuple[str, ...] = ()
    """The usual parameters that it determines, which cannot be held or given predictors."""


class BaseFamily(ABC):
    """A family. Only `logpdf`, `starts` and the parameters are needed; the rest buys speed.

    Estimators standardise the data by the parameters whose role is "loc" or "scale", so these
    methods see values near 1, and a held ``loc`` as zero. Callers silence NumPy's warnings.
    """

    name: str
    parameters: tuple[Parameter, ...]
    discrete = False
    defaults: Mapping[str, float] = MappingProxyType({})
    """Parameters that are held unless the user frees them."""
    required: tuple[str, ...] = ()
    """Parameters that the user must either hold or free."""
    analytic: tuple[int, ...] = ()
    """The positions of the parameters that `formulas` differentiates."""
    symmetric = False
    """Whether the density is symmetric about ``loc``."""
    has_corners = False
    single_peak = False
    """Whether a regression's likelihood has one maximum, so that one start is enough."""
    heavy_tailed = False
    """Whether one member's scores can lack moments under another."""
    canonical = False
    """Whether the log density is x times its one linked parameter, plus terms in either alone."""
    binomial = False
    """Whether it counts the successes in a known number of trials."""
    poisson = False
    flat = False
    """Whether the density is the same all over its support."""
    numerical = False
    """Whether only the density's formula is relied on, so that sums are laid out by the data."""
    fixed_variance = False
    """Whether it is a count whose mean decides its variance, which real counts often exceed."""
    mean_parameter: str | None = None
    """The parameter that is the mean, if one always is."""
    keep = 4
    """How many starts of each pool to descend from."""

    @abstractmethod
    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        """The log density or log probability; -inf or NaN outside the support."""

    @abstractmethod
    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        """Where the likelihood's maxima may lie. ``share`` weighs the values, and sums to 1."""

    def tilted_starts(
        self, design: FloatArray, x: FloatArray, share: FloatArray, rng: np.random.Generator
    ) -> list[list[tuple[FloatArray, Theta]]]:
        """Pools for a regression's maxima that have slopes of their own, which no pilot fit finds.

        Each start is the ``design``'s coefficients, and the law of what they leave of ``x``.
        """
        return []

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        return self.logpdf(x, theta), [], []

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas | None:
        """`formulas` for log P(X > x), inside the support; None leaves them to differences."""
        return None

    def information(self, theta: Theta) -> list[Any] | None:
        """Fisher's information, laid out as the Hessian of `formulas`; None leaves it to sums."""
        return None

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return -math.inf, math.inf

    def main(self, free: Sequence[Parameter]) -> Main:
        """``loc`` if it is free, else the logarithm of ``scale``, else the first free parameter."""
        named = {parameter.name: parameter for parameter in free}
        parameter = named.get("loc") or named.get("scale") or free[0]
        link = "log" if parameter.name == "scale" else None
        return Main(parameter.name, parameter, link, parameter.name == self.mean_parameter)

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        """What each observation alone suggests for the quantity of `main`."""
        return x

    def chart(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Chart:
        """Search coordinates for the parameters that are not held."""
        return _plain_chart(tuple(p for p in self.parameters if p.name not in held))

    def fitted_to(self, x: FloatArray) -> "BaseFamily":
        """This family, knowing where the data lie, if its sums and integrals need that."""
        return self

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray | None:
        """A few equally weighted values with the same sufficient statistics, if there are such."""
        return None

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        """Local maxima of the likelihood at which an end of the support meets the data."""
        return []

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        """Where the family is heading when these parameters are at an edge of the search."""
        return None

    def relabelled(self, theta: Theta) -> Theta:
        """The same distribution with its parameters in their conventional order."""
        return theta

    def regular(self, theta: Theta) -> bool:
        """Whether the usual theory holds here, for the parameters that `formulas` covers."""
        return True

    def collapsed(self, theta: Theta) -> bool:
        """Whether a shape has turned the density into a spike on one observation."""
        return False

    def proper(self, theta: Theta) -> bool:
        """Whether the density sums or integrates to 1, as a user's own may not."""
        return True

    def require_proper(self, theta: Theta, need: str) -> None:
        if not self.proper(theta):
            raise InputError(
                f"{need} needs a density that integrates to 1, and that of {self.name} does not. "
                "Give Family its support=, and keep the constants in logpdf."
            )

    def extras(self, params: Mapping[str, float]) -> list[tuple[str, float]]:
        """Other readings of the parameters, for a summary."""
        return []

    def nodes(self, theta: Theta) -> Nodes:
        """Points and masses that turn an expectation under this law into a sum."""
        lower, upper, mass = PROBABILITIES
        return Nodes(self.quantile(lower, upper, theta), mass)

    def row_nodes(self, theta: Theta) -> Nodes:
        """A few points and masses for each row of a continuous family, shaped (k, n) or (k, 1)."""
        lower, upper, mass = (part[:, None] for part in NORMAL_SCORES)
        return Nodes(self.quantile(lower, upper, theta), mass)

    def count_range(self, theta: Theta) -> tuple[Any, Any]:
        """For a discrete family, counts between which nearly all the mass lies."""
        slight = np.array([BEYOND])
        return self.quantile(slight, 1 - slight, theta), self.quantile(1 - slight, slight, theta)

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return self.mean(theta), self.scipy().var(*theta)

    def total(self, theta: Theta, counts: FloatArray) -> Tails | None:
        """The tails of the sum of rows seen ``counts`` times, if that is all they say."""
        return None

    def mean(self, theta: Theta) -> Any:
        """NaN or infinite where there is none."""
        return self.scipy().mean(*theta)

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        """The points with these probabilities below and above; each pair sums to 1."""
        scipy = self.scipy()
        return by_tail(
            lambda *given: scipy.ppf(given[-1], *given[:-1]),
            lambda *given: scipy.isf(given[-1], *given[:-1]),
            lower,
            upper,
            *theta,
        )

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        """log P(X > x) if ``upper``, else log P(X ≤ x)."""
        return np.asarray((self.scipy().logsf if upper else self.scipy().logcdf)(x, *theta))

    def draw(self, theta: Theta, size: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(self.scipy().rvs(*theta, size=size, random_state=rng), dtype=np.float64)

    def freeze(self, theta: Theta) -> Any:
        """The frozen scipy distribution. Here ``theta`` may be in any units."""
        return self.scipy()(*theta)

    def scipy(self) -> Any:
        """The scipy distribution that takes these parameters."""
        from scipy import stats

        return getattr(stats, self.name)


@lru_cache
def _plain_chart(free: tuple[Parameter, ...]) -> Chart:
    return Chart.around(free, np.zeros(len(free)), np.ones(len(free)))


def moments(x: FloatArray, share: FloatArray, mean: float | None = None) -> tuple[float, float]:
    """The mean, unless it is given, and the root mean square distance from it."""
    mean = float(share @ x) if mean is None else mean
    gaps = x - mean
    return mean, math.sqrt(share @ (gaps * gaps))


def quantiles(x: FloatArray, share: FloatArray, levels: Sequence[float] | FloatArray) -> FloatArray:
    order = np.argsort(x)
    below = np.cumsum(share[order])
    return np.asarray(x[order[np.searchsorted(below, levels).clip(max=len(x) - 1)]])


def peaks(values: FloatArray, most: int) -> list[int]:
    """The positions of the highest local maxima of a sequence."""
    padded = np.concatenate([[-np.inf], np.nan_to_num(values, nan=-np.inf), [-np.inf]])
    found = np.flatnonzero((padded[1:-1] > padded[:-2]) & (padded[1:-1] >= padded[2:]))
    return [int(index) for index in found[np.argsort(-values[found])][:most]]


def by_tail(
    below: Callable[..., Any], above: Callable[..., Any], lower: Any, upper: Any, *shapes: Any
) -> FloatArray:
    """A quantile from the smaller tail: ``below(*shapes, lower)`` or ``above(*shapes, upper)``."""
    lower, upper, *arrays = np.broadcast_arrays(lower, upper, *shapes)
    x, left = np.empty(lower.shape), lower < 0.5
    x[left] = below(*(shape[left] for shape in arrays), lower[left])
    x[~left] = above(*(shape[~left] for shape in arrays), upper[~left])
    return x


def location_scale_tail(
    z: FloatArray, scale: Any, value: Any, slope: Any, curvature: Any
) -> Formulas:
    """`location_scale` for the logarithm of a probability, which has no factor of 1/scale."""
    _, (by_loc, by_scale), hessian = location_scale(z, scale, value, slope, curvature)
    return value, [by_loc, by_scale + 1], hessian


def location_scale(
    z: FloatArray, scale: Any, value: Any, slope: Any, curvature: Any, shape: Sequence[Any] = ()
) -> Formulas:
    """`Formulas` in ([shape,] loc, scale) from the standard log density and its derivatives in z.

    ``shape`` holds the first and second derivatives in a shape parameter, and the mixed one.
    """
    stretch = slope + z * curvature
    by_loc, by_scale = -slope / scale, -1 - z * slope
    loc_loc, scale_loc, scale_scale = curvature / (scale * scale), stretch / scale, z * stretch
    value = value - np.log(scale)
    if not shape:
        return value, [by_loc, by_scale], [loc_loc, scale_loc, scale_scale]
    first, second, mixed = shape
    hessian = [second, -mixed / scale, loc_loc, -z * mixed, scale_loc, scale_scale]
    return value, [first, by_loc, by_scale], hessian
