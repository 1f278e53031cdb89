"""Continuous families whose support begins at ``loc``."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from rootn.models.chart import Parameter
from rootn.models.families.base import (
    LOC,
    LOC_AT_ZERO,
    SCALE,
    BaseFamily,
    Formulas,
    Main,
    Pools,
    Theta,
    by_tail,
    location_scale,
    location_scale_tail,
    moments,
)
from rootn.models.families.extremes import gumbel_start, minus_log
from rootn.models.families.reparametrised import Reparametrised
from rootn.models.families.symmetric import (
    LOG_ROOT_TWO_PI,
    logistic_density,
    logistic_survival,
    normal_quantile,
    normal_survival,
)
from rootn.models.special import digamma_gap, digamma_gap_slope, stirling_rest
from rootn.runtime.arrays import FloatArray

_MEAN = Parameter("mean", lower=0, role="scale")


class _FromLoc(BaseFamily):
    """A family on (loc, ∞) whose likelihood has one maximum while ``loc`` is held."""

    defaults = LOC_AT_ZERO
    single_peak = True

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return theta[-2], math.inf

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        if "loc" in held:
            return [[self._start(x, share, held)]]
        pools: Pools = []
        for gap in (0.01, 0.3, 3.0):
            loc = float(x.min()) - gap
            *shapes, _, scale = self._start(x - loc, share, held)
            pools.append([(*shapes, loc, scale)])
        return pools

    def _start(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Theta:
        """The start when ``loc`` is zero."""
        return 0.0, float(share @ x)


class Exponential(_FromLoc):
    name = "expon"
    parameters = (LOC, SCALE)
    analytic = (1,)
    has_corners = True

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.where(x >= theta[0], (theta[0] - x) / theta[1] - np.log(theta[1]), -np.inf)

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return self.logpdf(x, theta), [z - 1], [-z]

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return -z, [z], [-z]

    def information(self, theta: Theta) -> list[Any]:
        return [1.0]

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return _tail_of_hazard(np.maximum(x - theta[0], 0) / theta[1], upper)

    def mean(self, theta: Theta) -> Any:
        return theta[0] + theta[1]

    def main(self, free: Sequence[Parameter]) -> Main:
        if SCALE not in free:
            return super().main(free)
        return Main("scale", _MEAN, is_mean=LOC not in free)

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray:
        return np.array([share @ x])

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        return [] if "loc" in held else [(x.min(), float(share @ x - x.min()))]

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[0] + theta[1] * minus_log(upper, lower))


class Lognormal(_FromLoc):
    name = "lognorm"
    parameters = (Parameter("s", lower=0), LOC, SCALE)
    analytic = (0, 2)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        s, loc, scale = theta
        log = np.log((x - loc) / scale)
        return np.asarray(-0.5 * (log / s) ** 2 - log - (np.log(s * scale) + LOG_ROOT_TWO_PI))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        s, loc, scale = theta
        log = np.log((x - loc) / scale)
        z = log / s
        value = -0.5 * z * z - log - (np.log(scale) + LOG_ROOT_TWO_PI)
        value, gradient, hessian = location_scale(z, s, value, -z, np.float64(-1))
        return value, gradient[::-1], hessian[::-1]

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        s, loc, scale = theta
        z = np.log((x - loc) / scale) / s
        value, gradient, hessian = location_scale_tail(z, s, *normal_survival(z))
        return value, gradient[::-1], hessian[::-1]

    def information(self, theta: Theta) -> list[Any]:
        return [2.0, 0.0, 1 / (theta[0] * theta[0])]

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        z = np.log(np.maximum(x - theta[1], 0) / theta[2]) / theta[0]
        return np.asarray(special.log_ndtr(-z if upper else z))

    def mean(self, theta: Theta) -> Any:
        return theta[1] + theta[2] * np.exp(theta[0] * theta[0] / 2)

    def _start(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Theta:
        mean, spread = moments(np.log(x), share, 0.0 if "scale" in held else None)
        return spread, 0.0, float(np.exp(mean))

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray:
        mean, spread = moments(np.log(x), share)
        return np.exp([mean - spread, mean + spread])

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[1] + theta[2] * np.exp(theta[0] * normal_quantile(lower, upper)))


class Gamma(_FromLoc):
    name = "gamma"
    parameters = (Parameter("a", lower=0), LOC, SCALE)
    analytic = (0, 2)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(self.formulas(x, theta)[0])

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        a, loc, scale = theta
        ratio = (x - loc) / (a * scale)
        log, excess = np.log(ratio), ratio - 1
        value = a * (log - excess) - log - (stirling_rest(a) + np.log(scale))
        by_shape, by_scale = a * (log + digamma_gap(a)), a * excess
        shape_shape = by_shape + a * (a * digamma_gap_slope(a) - 1)
        return value, [by_shape, by_scale], [shape_shape, -a, -a * ratio]

    def _start(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Theta:
        mean, gap = _mean_and_log_gap(x, share)
        a = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(2):  # Newton's steps on 1/a (Minka, "Estimating a Gamma distribution").
            a = 1 / (1 / a + (digamma_gap(a) - gap) / (a * a * digamma_gap_slope(a)))
        a = held.get("a", mean + 0.5 if "scale" in held else a)
        return a, 0.0, mean / a

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray | None:
        mean, gap = _mean_and_log_gap(x, share)
        larger = 1 + np.sqrt(-np.expm1(-2 * gap))
        return mean * np.array([np.exp(-2 * gap) / larger, larger]) if gap < 200 else None

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        z = by_tail(special.gammaincinv, special.gammainccinv, lower, upper, theta[0])
        return np.asarray(theta[1] + theta[2] * z)

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        tail = special.gammaincc if upper else special.gammainc
        return np.asarray(np.log(tail(theta[0], np.maximum(x - theta[1], 0) / theta[2])))

    def mean(self, theta: Theta) -> Any:
        return theta[1] + theta[0] * theta[2]


class GammaByMean(Reparametrised):
    """``mean`` is measured from ``loc``."""

    usual = Gamma()
    parameters = (Gamma.parameters[0], LOC, _MEAN)
    analytic = (0, 2)
    single_peak = True

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("mean", _MEAN, is_mean=LOC not in free, settles=("scale",))

    def to_usual(self, theta: Theta) -> Theta:
        return theta[0], theta[1], theta[2] / theta[0]

    def from_usual(self, theta: Theta) -> Theta:
        return theta[0], theta[1], theta[2] * theta[0]

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        value, (by_shape, by_mean), (shapes, _, means) = self.usual.formulas(
            x, self.to_usual(theta)
        )
        return value, [by_shape - by_mean, by_mean], [shapes + theta[0] - by_mean, by_mean, means]

    def information(self, theta: Theta) -> list[Any]:
        a = theta[0]
        return [-a * a * digamma_gap_slope(a), 0.0, a]


class Weibull(_FromLoc):
    name = "weibull_min"
    parameters = (Parameter("c", lower=0), LOC, SCALE)
    analytic = (0, 2)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        c, loc, scale = theta
        log = np.log((x - loc) / scale)
        return np.asarray((c - 1) * log - np.exp(c * log) + np.log(c / scale))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        log = np.log((x - loc) / scale)
        z = c * log
        power = -np.exp(z)
        value = z - log + power + np.log(c / scale)
        return _by_power(z, c, value, 1 + power, power, jacobian=1)

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        z = c * np.log((x - loc) / scale)
        power = -np.exp(z)
        return _by_power(z, c, power, power, power)

    def mean(self, theta: Theta) -> Any:
        return theta[1] + theta[2] * special.gamma(1 + 1 / theta[0])

    def _start(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Theta:
        loc, spread = gumbel_start(-np.log(x), share, 1 / held["c"] if "c" in held else None)
        return 1 / np.float64(spread), 0.0, float(np.exp(-loc))

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[1] + theta[2] * minus_log(upper, lower) ** (1 / theta[0]))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return _tail_of_hazard((np.maximum(x - theta[1], 0) / theta[2]) ** theta[0], upper)


class LogLogistic(_FromLoc):
    name = "fisk"
    parameters = (Parameter("c", lower=0), LOC, SCALE)
    analytic = (0, 2)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        c, loc, scale = theta
        log = np.log((x - loc) / scale)
        size = np.abs(c * log)
        return np.asarray(np.log(c / scale) - log - size - 2 * np.log1p(np.exp(-size)))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        log = np.log((x - loc) / scale)
        value, slope, curvature = logistic_density(c * log)
        return _by_power(c * log, c, value - log + np.log(c / scale), slope, curvature, jacobian=1)

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        z = c * np.log((x - loc) / scale)
        return _by_power(z, c, *logistic_survival(z))

    def _start(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Theta:
        mean, spread = moments(np.log(x), share, 0.0 if "scale" in held else None)
        return math.pi / math.sqrt(3) / np.float64(spread), 0.0, float(np.exp(mean))

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[1] + theta[2] * (lower / upper) ** (1 / theta[0]))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        z = theta[0] * np.log(np.maximum(x - theta[1], 0) / theta[2])
        return np.asarray(special.log_expit(-z if upper else z))

    def mean(self, theta: Theta) -> Any:
        return np.where(theta[0] > 1, theta[1] + theta[2] / np.sinc(1 / theta[0]), np.inf)[()]


def _by_power(
    z: FloatArray, c: Any, value: Any, slope: Any, curvature: Any, jacobian: int = 0
) -> Formulas:
    """`Formulas` in (c, scale) from the derivatives in z = c log(x / scale).

    A density has a factor c besides, whose logarithm's slope is the ``jacobian``.
    """
    stretch = slope + z * curvature
    return value, [jacobian + z * slope, -c * slope], [z * stretch, -c * stretch, c * c * curvature]


def _tail_of_hazard(hazard: FloatArray, upper: bool) -> FloatArray:
    return -hazard if upper else np.asarray(np.log(-np.expm1(-hazard)))


def _mean_and_log_gap(x: FloatArray, share: FloatArray) -> tuple[float, np.float64]:
    """The mean, and the logarithm of its ratio to the geometric mean."""
    mean = float(share @ x)
    ratio = x / mean
    return mean, np.float64(share @ (ratio - 1 - np.log(ratio)))
