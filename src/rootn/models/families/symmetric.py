"""Symmetric families of location and scale."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, ndtri, stdtr, stdtrit

from rootn.models.chart import Parameter
from rootn.models.families.base import (
    LOC,
    SCALE,
    BaseFamily,
    Formulas,
    LimitingFamily,
    Pools,
    Theta,
    location_scale,
    location_scale_tail,
    moments,
    peaks,
    quantiles,
)
from rootn.models.special import digamma_gap, digamma_gap_slope, stirling_rest
from rootn.runtime.arrays import FloatArray

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def normal_quantile(lower: FloatArray, upper: FloatArray) -> FloatArray:
    return np.asarray(np.copysign(ndtri(np.minimum(lower, upper)), lower - upper))


def normal_survival(z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """log P(Z > z) and its two derivatives."""
    value = log_ndtr(-z)
    hazard = np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI - value)
    return value, -hazard, hazard * (z - hazard)


def logistic_survival(z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """log P(Z > z) and its two derivatives."""
    below = expit(z)
    return log_expit(-z), -below, -below * expit(-z)


def logistic_density(z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The standard log density and its two derivatives."""
    odds = np.exp(-np.abs(z))
    return -np.abs(z) - 2 * np.log1p(odds), -np.tanh(z / 2), -2 * odds / (1 + odds) ** 2


class Normal(BaseFamily):
    name = "norm"
    parameters = (LOC, SCALE)
    analytic = (0, 1)
    symmetric = single_peak = True
    mean_parameter = "loc"

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        z = (x - theta[0]) / theta[1]
        return np.asarray(-0.5 * z * z - (LOG_ROOT_TWO_PI + np.log(theta[1])))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return location_scale(z, theta[1], -0.5 * z * z - LOG_ROOT_TWO_PI, -z, np.float64(-1))

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return location_scale_tail(z, theta[1], *normal_survival(z))

    def information(self, theta: Theta) -> list[Any]:
        return [1 / (theta[1] * theta[1]), 0.0, 2.0]

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return np.asarray(log_ndtr((theta[0] - x if upper else x - theta[0]) / theta[1]))

    def mean(self, theta: Theta) -> Any:
        return theta[0]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[moments(x, share, held.get("loc"))]]

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray:
        mean, spread = moments(x, share)
        return np.array([mean - spread, mean + spread])

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[0] + theta[1] * normal_quantile(lower, upper))


class Logistic(BaseFamily):
    name = "logistic"
    parameters = (LOC, SCALE)
    analytic = (0, 1)
    symmetric = single_peak = True
    mean_parameter = "loc"

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        size = np.abs(x - theta[0]) / theta[1]
        return np.asarray(-size - 2 * np.log1p(np.exp(-size)) - np.log(theta[1]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return location_scale(z, theta[1], *logistic_density(z))

    def survival_formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        return location_scale_tail(z, theta[1], *logistic_survival(z))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return np.asarray(log_expit((theta[0] - x if upper else x - theta[0]) / theta[1]))

    def mean(self, theta: Theta) -> Any:
        return theta[0]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        loc = held.get("loc", float(quantiles(x, share, [0.5])[0]))
        return [[(loc, float(share @ np.abs(x - loc)) / math.log(4))]]

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(theta[0] + theta[1] * np.log(lower / upper))


class Cauchy(BaseFamily):
    name = "cauchy"
    parameters = (LOC, SCALE)
    analytic = (0, 1)
    symmetric = True
    keep = 12

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        z = (x - theta[0]) / theta[1]
        return np.asarray(-np.log1p(z * z) - np.log(math.pi * theta[1]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        z = (x - theta[0]) / theta[1]
        weight = 1 / (1 + z * z)
        curvature = 2 * weight * (1 - 2 * weight)
        return location_scale(z, theta[1], np.log(weight / math.pi), -2 * z * weight, curvature)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        if "scale" in held:
            return [_location_peaks(self, x, share, (), held["scale"])]
        # With the scale free there is one maximum (Copas, "On the unimodality of the likelihood
        # for the Cauchy distribution").
        return [[_median_and_spread(x, share)]]

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        size = 1 / np.tan(math.pi * np.minimum(lower, upper))
        return np.asarray(theta[0] + theta[1] * np.copysign(size, lower - upper))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        beyond = x - theta[0] if upper else theta[0] - x
        return np.asarray(np.log(np.arctan2(theta[1], beyond) / math.pi))

    def mean(self, theta: Theta) -> Any:
        return theta[0] * np.nan


class StudentT(BaseFamily):
    name = "t"
    # As df and the scale shrink together, the likelihood grows without bound at any observation.
    parameters = (Parameter("df", lower=0, region=(0.05, 1e10)), LOC, SCALE)
    analytic = (0, 1, 2)
    symmetric = heavy_tailed = True
    keep = 2

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        df, loc, scale = theta
        z = (x - loc) / scale
        return np.asarray(_t_constant(df) - np.log(scale) - (df + 1) / 2 * np.log1p(z * z / df))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        df, loc, scale = theta
        half, z = df / 2, (x - loc) / scale
        square = z * z
        inverse, log = 1 / (df + square), np.log1p(square / df)
        part, damped = square * inverse, z * inverse
        first = half * (np.log1p(1 / df) + digamma_gap(half) - digamma_gap(half + 0.5))
        slopes = digamma_gap_slope(half) - digamma_gap_slope(half + 0.5)
        second = first - half / (df + 1) + half * half * slopes
        common = (half + 0.5) * part - half * log
        shape = (
            first - 0.5 + common,
            second + common + part * ((half + 0.5) * part - 1),
            df * damped * (inverse - part),
        )
        value, curvature = _t_constant(df) - (half + 0.5) * log, (df + 1) * inverse * (2 * part - 1)
        return location_scale(z, scale, value, -(df + 1) * damped, curvature, shape)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        median, spread = _median_and_spread(x, share)
        pools: Pools = [[(3.0, median, 1.3 * spread)], [(60.0, *moments(x, share))]]
        if "scale" in held:
            found = _location_peaks(self, x, share, (held.get("df", 1.0),), held["scale"])
            return pools + [[theta] for theta in found]
        # Very heavy tails can make the most of one tight cluster.
        points = quantiles(x, share, np.linspace(0.01, 0.99, 41))
        clusters: list[Theta] = []
        for span, df in ((20, 0.8), (10, 0.45), (5, 0.3)):
            widths = points[span:] - points[:-span]
            first = int(np.where(widths > 0, widths, np.inf).argmin())
            clusters.append((df, points[first + span // 2], widths[first] / 2 or spread))
        return [*pools, clusters]

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        return (
            LimitingFamily(Normal(), theta[1:], {"df": math.inf}) if edges.get("df") == 1 else None
        )

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        size = stdtrit(theta[0], np.minimum(lower, upper))
        return np.asarray(theta[1] + theta[2] * np.copysign(size, lower - upper))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return np.asarray(
            np.log(stdtr(theta[0], (theta[1] - x if upper else x - theta[1]) / theta[2]))
        )

    def mean(self, theta: Theta) -> Any:
        return np.where(theta[0] > 1, theta[1], np.nan)[()]


def _t_constant(df: Any) -> Any:
    """The log density at zero."""
    half = df / 2
    rest = stirling_rest(half + 0.5) - stirling_rest(half)
    return rest + (half - 0.5) * np.log1p(1 / df) - 0.5 - LOG_ROOT_TWO_PI


def _median_and_spread(x: FloatArray, share: FloatArray) -> tuple[float, float]:
    lower, median, upper = quantiles(x, share, [0.25, 0.5, 0.75]).tolist()
    return median, (upper - lower) / 2 or float(share @ np.abs(x - median))


def _location_peaks(
    family: BaseFamily, x: FloatArray, share: FloatArray, shapes: Theta, scale: float
) -> list[Theta]:
    """The likelihood's peaks along the data: at a known scale, each lies near an observation."""
    points = np.unique(quantiles(x, share, np.linspace(0, 1, 1001)) if len(x) > 1000 else x)
    beside = scale * np.linspace(-1, 1, 9 if len(points) < 40 else 3)
    grid = np.unique(np.append(points[:, None] + beside, (points[1:] + points[:-1]) / 2))
    heights = np.array([share @ family.logpdf(x, (*shapes, loc, scale)) for loc in grid])
    return [(*shapes, grid[index], scale) for index in peaks(heights, 12)]
