"""A family of the user's own."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rootn.data.options import check_flag
from rootn.models.chart import Chart, Parameter
from rootn.models.families.base import Pools, Theta, quantiles
from rootn.models.families.by_rows import OfLaws, elementwise, in_blocks, varies
from rootn.models.families.numerical import NumericalFamily, combinations
from rootn.models.families.quadrature import count_below, count_ends, log_integral
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import PARAMETERS

Bounds = tuple[float | None, float | None]

# Quadrature across a kink or a jump of the density is no more accurate than this.
_PROPER = 1e-3
_TABLE_POINTS = 4000
# The best guesses by the density alone. A criterion, which may be costlier, ranks only these.
_MOST_STARTS = 60
# Values this many median distances from the middle have no part in the coordinates of a search.
_WILD = 30


class Family(NumericalFamily):
    """A family of distributions, given by its log density.

    Derivatives, tail probabilities and random draws are found numerically, and starts are guessed
    from the data; give an estimator ``start=`` if the guesses miss.

    Parameters
    ----------
    logpdf
        ``logpdf(x, *parameters)`` for an array ``x``, with its normalising constant. For a
        discrete family it is the log probability of each integer. A regression is much faster if
        the parameters too may be arrays like ``x``.
    parameters
        Each name with its (lower, upper) bounds, in the order that ``logpdf`` takes them. None
        means no bound.
    discrete
        Whether the observations are integers.
    support
        The (lower, upper) ends of the observations, or a function of the parameters that gives
        them. The default is the counts from 0 if ``discrete``, and otherwise the whole line.
    name
        What summaries call it.

    Examples
    --------
    >>> import numpy as np, rootn as rn
    >>> rayleigh = rn.Family(
    ...     lambda x, s: np.log(x / s**2) - x**2 / (2 * s**2), {"s": (0, None)}, support=(0, None)
    ... )
    >>> rn.mle(rayleigh, [1.0, 1.0, 2.0, 2.0, 5.0, 1.0]).params.round(4)  # √(Σx² / 2n)
    array([1.7321])
    """

    def __init__(
        self,
        logpdf: Callable[..., Any],
        parameters: Mapping[str, Bounds],
        *,
        discrete: bool = False,
        support: Bounds | Callable[..., Bounds] | None = None,
        name: str = "user's family",
    ) -> None:
        if not callable(logpdf):
            raise InputError("logpdf must be a function: logpdf(x, *parameters).")
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError('parameters must map names to bounds, as in {"rate": (0, None)}.')
        PARAMETERS.check(len(parameters))
        self.name, self._logpdf, self.discrete = str(name), logpdf, check_flag(discrete, "discrete")
        self.parameters = tuple(
            Parameter(str(key), *_bounds(bounds, f"The bounds of {key!r}"))
            for key, bounds in parameters.items()
        )
        support = (0 if discrete else None, None) if support is None else support
        self._support = support if callable(support) else _bounds(support, "support")

    def support(self, theta: Theta) -> tuple[Any, Any]:
        if not callable(self._support):
            return self._support
        if not varies(theta):
            return self._ends(*theta)
        zero = np.zeros(np.broadcast_shapes(*map(np.shape, theta)))
        lower, upper = (
            elementwise(lambda x, at, side=side: x + self._ends(*at)[side], zero, theta)  # type: ignore[misc]
            for side in (0, 1)
        )
        return lower, upper

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        lower, upper = self.support(theta)
        return np.where((x >= lower) & (x <= upper), elementwise(self._formula, x, theta), -np.inf)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        choices = self._guesses(x, share, held)
        pool = combinations(choices, 300)
        if len(x) > 200:
            x, share = quantiles(x, share, np.linspace(0, 1, 200)), np.full(200, 1 / 200)

        def height(theta: Theta) -> float:
            value = float(share @ self.logpdf(x, theta))
            return value if math.isfinite(value) else -math.inf

        # The sampled combinations may miss the best; improve one parameter at a time.
        pool = sorted(pool, key=height, reverse=True)[:_MOST_STARTS]
        best = pool[0]
        for index in 2 * list(range(len(choices))):
            variants = [(*best[:index], value, *best[index + 1 :]) for value in choices[index]]
            best = max(variants, key=height)
        return [[best], pool]

    def chart(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Chart:
        """Centred on the best guess, in units that change the mean log density by about one."""
        gaps = np.abs(x - self._centre)
        near = gaps <= _WILD * (quantiles(gaps, share, [0.5])[0] or math.inf)
        x, share = x[near], share[near] / share[near].sum()
        theta = self.starts(x, share, held)[0][0]
        x = quantiles(x, share, np.linspace(0.01, 0.99, 50))
        free = [(j, p) for j, p in enumerate(self.parameters) if p.name not in held]
        origin = np.array([parameter.link(theta[j]) for j, parameter in free])
        units = np.array([self._unit(x, theta, j) for j, _ in free])
        return Chart.around([parameter for _, parameter in free], origin, units)

    def proper(self, theta: Theta) -> bool:
        def total(_: FloatArray, laws: Theta) -> Any:
            return self._masses(laws)[1].sum(axis=0) if self.discrete else self._table(laws).total

        return bool((np.abs(self._by_laws(total, np.zeros(1), theta) - 1) < _PROPER).all())

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        def continuous(p: FloatArray, laws: Theta) -> FloatArray:
            return self._table(laws).quantile(p)

        def discrete(p: FloatArray, laws: Theta) -> FloatArray:
            counts, mass = self._masses(laws)
            below = mass.cumsum(axis=0)
            return counts[count_below(below / below[-1], p.clip(min=1e-300))]

        return self._by_laws(discrete if self.discrete else continuous, lower, theta)

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        def of_one_law(x: FloatArray, law: Theta) -> FloatArray:
            return np.log(self._table(law).tail(x, upper=upper))

        def of_rows(x: FloatArray, laws: Theta) -> FloatArray:
            # A table for each row would cost ten times as much.
            ends = self.support(laws)
            below, above = (
                log_integral(lambda at: self.logpdf(at, laws), x.clip(*ends), end, self._spread)
                for end in ends
            )
            own, other = (above, below) if upper else (below, above)
            found = np.where(own < other, own, np.log1p(-np.exp(other)))
            return np.where(np.isinf(x), np.log((x < 0) == upper, dtype=np.float64), found)

        def discrete(x: FloatArray, laws: Theta) -> FloatArray:
            counts, mass = self._masses(laws)
            none = np.zeros_like(mass[:1])
            sums = [mass[::-1].cumsum(axis=0)[::-1], none] if upper else [none, mass.cumsum(axis=0)]
            places = np.searchsorted(counts, x, side="right")
            return np.asarray(np.log(np.take_along_axis(np.concatenate(sums), places, axis=0)))

        continuous = of_rows if varies(theta) else of_one_law
        return self._by_laws(discrete if self.discrete else continuous, x, theta)

    def draw(self, theta: Theta, size: int, rng: np.random.Generator) -> FloatArray:
        self.require_proper(theta, "Simulation")
        p = rng.random(size)
        return self.quantile(p, 1 - p, theta)

    def mean(self, theta: Theta) -> Any:
        def of_one_law(*law: float) -> float:
            x, mass = self.nodes(law)
            far = np.minimum(mass.cumsum(), mass[::-1].cumsum()[::-1]) < 1e-7
            sizes = np.abs(x - self._centre) * mass
            # A tail so slight that holds so much of the sum is that of a mean which does not exist.
            return math.nan if sizes[far].sum() > 0.05 * sizes.sum() else float(x @ mass)

        return np.vectorize(of_one_law, otypes=[float])(*theta)[()]

    def freeze(self, theta: Theta) -> Any:
        from rootn.models.families.frozen import freeze_family

        return freeze_family(self, theta)

    def _ends(self, *theta: Any) -> tuple[Any, Any]:
        assert callable(self._support)
        lower, upper = self._support(*theta)
        return -math.inf if lower is None else lower, math.inf if upper is None else upper

    def _formula(self, x: FloatArray, theta: Theta) -> FloatArray:
        try:
            values = np.asarray(self._logpdf(x.copy(), *np.array(theta)), dtype=np.float64)
        except ArithmeticError:  # As from the math module, at the extremes of the search.
            return np.full(len(x), np.nan)
        except Exception as error:
            error.add_note(
                f"It was raised in logpdf, at the parameters {np.array(theta).tolist()}."
            )
            raise
        if values.shape != x.shape:
            raise InputError(
                f"logpdf must return a value for each x: shape {x.shape}, not {values.shape}."
            )
        return values

    def _counts(self, theta: Theta) -> FloatArray:
        """The counts that hold nearly all the mass of each law."""

        def highest(x: FloatArray) -> FloatArray:
            return np.asarray(np.fmax.reduce(self.logpdf(x[:, None], theta), axis=1))

        lower, upper = self.support(theta)
        support = float(np.min(lower)), float(np.max(upper))
        least, most = count_ends(highest, support, self._centre, self._spread, smooth=False)
        return np.arange(least, most + 1)

    def _masses(self, theta: Theta) -> tuple[FloatArray, FloatArray]:
        counts = self._counts(theta)
        heights = self.logpdf(counts[:, None] if varies(theta) else counts, theta)
        return counts, np.exp(np.fmax(heights, -np.inf))

    def _by_laws(self, function: OfLaws, x: FloatArray, theta: Theta) -> FloatArray:
        terms = len(self._counts(theta)) if self.discrete and varies(theta) else _TABLE_POINTS
        return in_blocks(function, x, theta, terms)

    def _guesses(
        self, x: FloatArray, share: FloatArray, held: Mapping[str, float]
    ) -> list[list[float]]:
        """For each parameter, the values that it would have in any of the usual roles."""
        many = len(self.parameters) - len(held) == 1
        places = quantiles(x, share, np.linspace(0, 1, 33 if many else 5)).tolist()
        spread, size = self._spread, abs(self._centre) or self._spread
        sizes = [1.0, 0.1, 10.0, spread, spread * spread, size, 1 / spread, 1 / size]
        sizes += [1 / spread / spread, 1.1 * max(map(abs, places))]
        anywhere = [0.0, 0.1, -0.1, 1.0, -1.0, math.log(size), -math.log(size), math.log(spread)]
        anywhere += [*places, places[0] - spread, places[-1] + spread, spread, 1 / spread]
        choices = []
        for parameter in self.parameters:
            if not parameter.bounded:
                values = anywhere
            elif math.isinf(parameter.upper - parameter.lower):
                sign = 1 if parameter.upper == math.inf else -1
                values = [parameter.unlink(sign * math.log(v)) for v in sizes if v > 0] + places
            else:
                values = [parameter.unlink(z) for z in (-7, -2, 0, 2, 7)] + places + sizes
            inside = {value for value in values if parameter.lower < value < parameter.upper}
            choices.append([held[parameter.name]] if parameter.name in held else sorted(inside))
        return choices

    def _unit(self, x: FloatArray, theta: Theta, index: int) -> float:
        parameter, base = self.parameters[index], self.logpdf(x, theta)
        z = parameter.link(theta[index])

        def moves_much(exponent: float) -> bool:
            changes = []
            for step in (-(2.0**exponent), 2.0**exponent):
                moved = (*theta[:index], parameter.unlink(z + step), *theta[index + 1 :])
                changes.append(np.median(np.abs(self.logpdf(x, moved) - base)))
            return not min(np.nan_to_num(changes, nan=np.inf)) < 1

        small, large = -400.0, 0.0 if parameter.bounded else 400.0
        if not moves_much(large) or moves_much(small):
            return 1.0
        while large - small > 1:
            middle = (small + large) / 2
            small, large = (small, middle) if moves_much(middle) else (middle, large)
        return float(2.0**large)


def _bounds(bounds: Any, what: str) -> tuple[float, float]:
    pair = (None, None) if bounds is None else bounds
    if isinstance(pair, tuple | list) and len(pair) == 2:
        lower = -math.inf if pair[0] is None else pair[0]
        upper = math.inf if pair[1] is None else pair[1]
        if isinstance(lower, Real) and isinstance(upper, Real) and float(lower) < float(upper):
            return float(lower), float(upper)
    raise InputError(
        f"{what} must be (lower, upper), lower first and None for no bound: {bounds!r}."
    )
