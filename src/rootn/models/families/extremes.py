"""Families for maxima and for excesses over a threshold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import gammaln

from rootn.models.chart import Parameter
from rootn.models.families.base import (
    LOC,
    SCALE,
    BaseFamily,
    Formulas,
    Pools,
    Theta,
    location_scale,
    moments,
    peaks,
    quantiles,
)
from rootn.runtime.arrays import FloatArray

# A corner keeps the largest observation just inside the support.
_INSIDE = 1 + 1e-12


def minus_log(p: FloatArray, complement: FloatArray) -> FloatArray:
    """−log p, accurate at both ends."""
    return np.where(p < 0.5, -np.log(p), -np.log1p(-complement))


def gumbel_start(x: FloatArray, share: FloatArray, scale: float | None) -> tuple[float, float]:
    """A scale from the variance unless it is given, and the best location for it."""
    scale = moments(x, share)[1] * math.sqrt(6) / math.pi if scale is None else scale
    return float(x.min() - scale * np.log(share @ np.exp((x.min() - x) / scale))), scale


class Gumbel(BaseFamily):
    name = "gumbel_r"
    parameters = (LOC, SCALE)
    analytic = (0, 1)
    single_peak = True

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        z = (x - theta[0]) / theta[1]
        return np.asarray(-z - np.exp(-z) - np.log(theta[1]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        decay = np.exp(-z)
        return location_scale(z, theta[1], -z - decay, decay - 1, -decay)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[gumbel_start(x, share, held.get("scale"))]]

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[0] - theta[1] * np.log(minus_log(lower, upper)))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return _tail_of_maxima((x - theta[0]) / theta[1], upper)

    def mean(self, theta: Theta) -> Any:
        return theta[0] + np.euler_gamma * theta[1]


class GeneralizedExtreme(BaseFamily):
    """Scipy's ``c`` is −ξ. Past c = 1 the likelihood is unbounded, so the search stops there."""

    name = "genextreme"
    parameters = (Parameter("c", region=(-10.0, 1.0)), LOC, SCALE)
    analytic = (0, 1, 2)
    has_corners = True
    keep = 2

    def support(self, theta: Theta) -> tuple[Any, Any]:
        c, loc, scale = theta
        end = loc + np.divide(scale, c + (c == 0))
        return np.where(c < 0, end, -np.inf)[()], np.where(c > 0, end, np.inf)[()]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        c, loc, scale = theta
        y = _reduced((x - loc) / scale, c)
        return np.asarray((c - 1) * y - np.exp(-y) - np.log(scale))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        return _formulas((x - loc) / scale, c, scale, maxima=True)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        levels = np.array([0.2, 0.5, 0.8])
        lower, median, upper = quantiles(x, share, levels).tolist()
        spread = upper - lower or moments(x, share)[1]
        pool: list[Theta] = []
        for c in [held["c"]] if "c" in held else [-2.0, -1.0, -0.5, -0.2, 0.05, 0.25, 0.5, 0.75]:
            low, middle, high = self.quantile(levels, 1 - levels, (c, 0.0, 1.0)).tolist()
            reach = c * ((x.max() if c > 0 else x.min()) - median) / (1 - c * middle)
            scale = held.get("scale", max(spread / (high - low), 1.1 * reach))
            pool.append((c, median - scale * middle, scale))
        return (
            [pool] if "c" in held else [pool, [(0.0, *gumbel_start(x, share, held.get("scale")))]]
        )

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        mean = float(share @ x)
        return [] if held else [(1.0, mean, (x.max() - mean) * _INSIDE)]

    def regular(self, theta: Theta) -> bool:
        return bool(np.all(theta[0] < 0.5))

    def collapsed(self, theta: Theta) -> bool:
        return bool(np.any(theta[0] < -9.9))

    def extras(self, params: Mapping[str, float]) -> list[tuple[str, float]]:
        return [("Shape ξ = −c", -params["c"])] if "c" in params else []

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        reduced = -np.log(minus_log(lower, upper))
        return np.asarray(theta[1] + theta[2] * _restored(reduced, theta[0]))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        c, z = theta[0], (x - theta[1]) / theta[2]
        return _tail_of_maxima(np.where(c * z < 1, _reduced(z, c), z * np.inf), upper)

    def mean(self, theta: Theta) -> Any:
        c, loc, scale = theta
        series = np.euler_gamma - c * (np.euler_gamma**2 / 2 + math.pi**2 / 12)
        standard = np.where(abs(c) < 1e-5, series, -np.expm1(gammaln(1 + c)) / _off_zero(c))
        return np.where(c > -1, loc + scale * standard, np.inf)[()]


class GeneralizedPareto(BaseFamily):
    """``c`` is ξ. Below c = −1 the likelihood is unbounded, so the search stops there."""

    name = "genpareto"
    parameters = (Parameter("c", region=(-1.0, 100.0)), LOC, SCALE)
    required = ("loc",)
    analytic = (0, 2)
    has_corners = True

    def support(self, theta: Theta) -> tuple[Any, Any]:
        c, loc, scale = theta
        return loc, np.where(c < 0, loc - np.divide(scale, c + (c == 0)), np.inf)[()]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        c, loc, scale = theta
        value = -(1 + c) * _reduced((x - loc) / scale, -c) - np.log(scale)
        return np.where(x >= loc, value, -np.inf)

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        c, loc, scale = theta
        value, gradient, hessian = _formulas((x - loc) / scale, -c, scale, maxima=False)
        value = np.where(x >= loc, value, -np.inf)
        return value, [-gradient[0], gradient[2]], [hessian[0], -hessian[3], hessian[5]]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        loc = held.get("loc", x.min())
        excess = x - loc
        mean, most = float(share @ excess), float(excess.max())
        if "c" in held or "scale" in held:
            c = held.get("c", 0.5)
            return [[(c, loc, max(mean, -1.1 * c * most))]]
        # Given c / scale the best c has a closed form (Grimshaw, "Computing maximum likelihood
        # estimates for the generalized Pareto distribution"), so one scan finds every peak.
        longest = max(np.log(30 * most / quantiles(excess, share, [0.3])[0].clip(1e-60 * most)), 3)
        rates = np.expm1(np.r_[np.linspace(-9, -0.05, 24), np.linspace(0.05, longest, 24)]) / most
        c = np.log1p(rates[:, None] * excess) @ share
        heights = np.where(c > -1, -np.log(c / rates) - c, -np.inf)
        return [[(c[index], loc, c[index] / rates[index]) for index in peaks(heights, 3)]]

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        loc = held.get("loc", x.min())
        return [] if set(held) - {"loc"} else [(-1.0, loc, (x.max() - loc) * _INSIDE)]

    def regular(self, theta: Theta) -> bool:
        return bool(np.all(theta[0] > -0.5))

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[1] + theta[2] * _restored(minus_log(upper, lower), -theta[0]))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        c, z = theta[0], np.maximum(x - theta[1], 0) / theta[2]
        hazard = np.where((c * z > -1) & (z < np.inf), _reduced(z, -c), np.inf)
        return np.asarray(-hazard if upper else np.log(-np.expm1(-hazard)))

    def mean(self, theta: Theta) -> Any:
        return np.where(theta[0] < 1, theta[1] + theta[2] / (1 - theta[0]), np.inf)[()]


def _tail_of_maxima(reduced: FloatArray, upper: bool) -> FloatArray:
    below = -np.exp(-reduced)
    return np.asarray(np.log(-np.expm1(below)) if upper else below)


def _off_zero(c: Any) -> Any:
    """A shape so near zero that the formulas give their limit to rounding, without 0/0."""
    return c + 1e-100 * (abs(c) < 1e-101)


def _reduced(z: FloatArray, c: Any) -> FloatArray:
    """y = −log(1 − cz) / c, which is Gumbel for a maximum and exponential for an excess."""
    c = _off_zero(c)
    return np.asarray(np.log1p(-c * z) / -c)


def _restored(y: FloatArray, c: Any) -> FloatArray:
    c = _off_zero(c)
    return np.asarray(np.expm1(-c * y) / -c)


def _formulas(z: FloatArray, c: Any, scale: Any, *, maxima: bool) -> Formulas:
    """`Formulas` in (c, loc, scale) for the log density (c − 1) y, less exp(−y) for maxima."""
    y, w = _reduced(z, c), c * z
    y_z = 1 / (1 - w)
    y_c = (z * y_z - y) / c
    y_cc = ((z * y_z) ** 2 - 2 * y_c) / c
    near = np.abs(w) < 2e-3  # There the differences above cancel, and their series take over.
    if near.any():
        v = w[near]
        y_c[near] = z[near] ** 2 * (1 / 2 + v * (2 / 3 + v * (3 / 4 + v * (4 / 5 + v * 5 / 6))))
        y_cc[near] = z[near] ** 3 * (2 / 3 + v * (3 / 2 + v * (12 / 5 + v * 10 / 3)))
    decay = np.exp(-y) if maxima else 0.0
    by_y, cross = c - 1 + decay, 1 - decay * y_c
    shape = (y + by_y * y_c, y_c * (1 + cross) + by_y * y_cc, y_z * (cross + by_y * z * y_z))
    curvature = y_z * y_z * (c * by_y - decay)
    return location_scale(z, scale, (c - 1) * y - decay, by_y * y_z, curvature, shape)
