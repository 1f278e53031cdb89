"""Standard log densities to stand in for those of scipy that are slow, lose digits or warn.

Each takes values inside the support, then valid shapes, as arrays that broadcast.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from rootn.models.families.interpolation import PiecewiseSeries, interpolated
from rootn.runtime.arrays import FloatArray

Density = Callable[..., Any]

_LOG_ROOT_TAU = math.log(math.tau) / 2
# Past this argument Stirling's series is exact to rounding.
_ASYMPTOTIC = 50.0
# Steps in widths of a peak, and their weights. They lengthen into a slow tail on the left.
_EVEN = np.arange(-10.5, 8.5, 0.3)
_AROUND_A_PEAK = _EVEN - np.exp(-_EVEN / 1.5 - 2), 0.3 * (1 + np.exp(-_EVEN / 1.5 - 2) / 1.5)


def _stirling_error(a: Any) -> Any:
    """log Γ(a) less (a - ½) log a - a + log √(2π)."""
    square = 1 / (a * a)
    series = (1 / 12 - square * (1 / 360 - square / 1260)) / a
    direct = special.gammaln(a) - (a - 0.5) * np.log(a) + a - _LOG_ROOT_TAU
    return np.where(a > _ASYMPTOTIC, series, direct)


def _log_gamma_density(t: Any, a: Any) -> Any:
    """Of t = log(G / a), where G is gamma with shape a. Nothing large cancels."""
    return a * (t - np.expm1(t)) + (np.log(a) / 2 - _LOG_ROOT_TAU - _stirling_error(a))


def _gengamma(z: FloatArray, a: Any, c: Any) -> Any:
    log = np.log(z)
    return _log_gamma_density(c * log - np.log(a), a) - log + np.log(np.abs(c))


def _pearson3(z: FloatArray, skew: Any) -> Any:
    half = np.where(np.abs(skew) < 1e-30, 1e-30, skew) / 2
    w, shape = half * z, 1 / (half * half)
    exact = special.xlog1py(shape - 1, w) - shape * w
    # Near the normal law those two terms cancel.
    series = z * z * (-1 / 2 + w * (1 / 3 - w * (1 / 4 - w * (1 / 5 - w / 6)))) - np.log1p(w)
    value = np.where(w < -1, -np.inf, np.where(np.abs(w) < 2e-3, series, exact))
    return value - (_LOG_ROOT_TAU + _stirling_error(shape))


def _truncnorm(z: FloatArray, a: Any, b: Any) -> Any:
    # The mass is taken on the left, where the normal's tail keeps its digits.
    near, far = special.log_ndtr(np.minimum(b, -a)), special.log_ndtr(np.minimum(a, -b))
    return z * z / -2 - (near + np.log(-np.expm1(far - near)) + _LOG_ROOT_TAU)


def _trapezoid(z: FloatArray, c: Any, d: Any) -> Any:
    return np.log(np.fmin(np.fmin(z / c, (1 - z) / (1 - d)), 1) * (2 / (1 + d - c)))


def _kappa4(z: FloatArray, h: Any, k: Any) -> Any:
    h, k = (np.where(np.abs(shape) < 1e-200, 1e-200, shape) for shape in (h, k))
    log = np.log1p(-k * z) / k
    return (1 - k) * log + (1 - h) * np.log1p(-h * np.exp(log)) / h


def _log_bessel_k(order: Any, x: Any) -> Any:
    """The logarithm of eˣ K(x), or NaN where that overflows."""
    scaled = special.kve(order, x)
    return np.where(scaled < np.inf, np.log(scaled), np.nan)


def _geninvgauss(z: FloatArray, p: Any, b: Any) -> Any:
    return (p - 1) * np.log(z) - b / 2 * (z - 1) ** 2 / z - (_log_bessel_k(p, b) + math.log(2))


def _genhyperbolic(z: FloatArray, p: Any, a: Any, b: Any) -> Any:
    root, radius = np.sqrt((a - b) * (a + b)), np.hypot(1, z)
    constant = p * np.log(root) - _LOG_ROOT_TAU - _log_bessel_k(p, root) + root
    bessel = _log_bessel_k(p - 0.5, a * radius) - a * radius
    return constant + (p - 0.5) * np.log(radius / a) + bessel + b * z


def _ncx2(z: FloatArray, df: Any, nc: Any) -> Any:
    order, x = df / 2 - 1, np.sqrt(nc * z)
    bessel = special.ive(order, x)
    result = order / 2 * np.log(z / nc) - (np.sqrt(z) - np.sqrt(nc)) ** 2 / 2 + np.log(bessel / 2)
    if (lost := ~((bessel > 1e-250) & np.isfinite(result))).any():
        # Bessel's function underflows only with its leading power, which its series leaves out.
        central = _log_gamma_density(np.log(z / df), df / 2) - np.log(z) - nc / 2
        series = special.hyp0f1(df / 2, np.where(lost, x * x / 4, 0))
        result = np.where(lost, central + np.log(series), result)
    return result


def _nct(z: FloatArray, df: Any, nc: Any) -> Any:
    """The integral over the denominator, by the trapezoid rule around its peak on the log scale."""
    square, power = z * z + df, df + 1
    mean = nc * z / np.sqrt(square)
    root = np.sqrt(mean * mean + 4 * power)
    peak = np.where(mean > 0, (root + mean) / 2, 2 * power / (root - mean))
    width = 1 / np.sqrt(peak * peak + power)
    steps, weights = (part.reshape(-1, *[1] * width.ndim) for part in _AROUND_A_PEAK)
    growth = np.expm1(width * steps)
    heights = np.exp(power * (width * steps - growth) - (peak * growth) ** 2 / 2)
    denominator = peak / np.sqrt(square)
    at_peak = _log_gamma_density(2 * np.log(denominator), df / 2) - (z * denominator - nc) ** 2 / 2
    return at_peak + np.log(2 * denominator * width * (weights * heights).sum(0)) - _LOG_ROOT_TAU


def _ncf(z: FloatArray, *shapes: Any) -> Any:
    from scipy import stats

    return np.log(stats.ncf._pdf(z, *shapes))


def _irwinhall(z: FloatArray, n: Any) -> Any:
    from scipy.interpolate import BSpline

    return np.log(BSpline.basis_element(np.arange(n.item(0) + 1))(z))


def _ksone(z: FloatArray, n: Any) -> Any:
    return _kolmogorov_table("ksone", n.item(0))(z)


def _kstwo(z: FloatArray, n: Any) -> Any:
    size = n.item(0)
    # Far out only one side can be exceeded, and up to 1/n the law has a closed form.
    upper, lower = (z >= 0.5) | (size * z * z > 3), z <= 1 / size
    result = special.xlogy(size - 1, 2 * z - 1 / size) + math.log(2 * size) + math.lgamma(size + 1)
    result[upper] = math.log(2) + _ksone(z[upper], n)
    middle = ~(upper | lower)
    result[middle] = _kolmogorov_table("kstwo", size)(z[middle])
    return result


@lru_cache(maxsize=8)
def _kolmogorov_table(name: str, n: float) -> PiecewiseSeries:
    """The density is a polynomial between multiples of 1/2n, and its later joins are smooth."""
    from scipy import stats

    knots = np.append(np.arange(40.0), np.geomspace(40, 40 + 2 * n, int(12 * math.log1p(n))))
    knots = np.unique((knots.round() / (2 * n)).clip(max=1))
    return PiecewiseSeries(lambda z: getattr(stats, name).logpdf(z, n), knots)


def _costly(density: Density, *, positive: bool) -> Density:
    """A smooth density, interpolated where one law is wanted at many values."""
    link, unlink = (np.log, np.exp) if positive else (np.arcsinh, np.sinh)

    def quicker(z: FloatArray, *shapes: Any) -> Any:
        if any(shape.size > 1 for shape in shapes):
            return density(z, *shapes)
        return interpolated(lambda at: density(at, *shapes), z, link, unlink)

    return quicker


def _pearson3_support(skew: Any) -> tuple[Any, Any]:
    end = np.divide(-2, skew)
    return np.where(skew > 0, end, -np.inf)[()], np.where(skew < 0, end, np.inf)[()]


def _kappa4_support(h: Any, k: Any) -> tuple[Any, Any]:
    end = np.divide(1, k)
    lower = np.where(h > 0, -special.boxcox(np.divide(1, h), k), np.where(k < 0, end, -np.inf))
    return lower[()], np.where(k > 0, end, np.inf)[()]


SUPPORTS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "kappa4": _kappa4_support,
    "pearson3": _pearson3_support,
}
"""Scipy's is slow for the first, and is the whole line for the second."""

DENSITIES: dict[str, Density] = {
    "gengamma": _gengamma,
    "genhyperbolic": _costly(_genhyperbolic, positive=False),
    "geninvgauss": _geninvgauss,
    "irwinhall": _irwinhall,
    "kappa4": _kappa4,
    "ksone": _ksone,
    "kstwo": _kstwo,
    "ncf": _costly(_ncf, positive=True),
    "nct": _costly(_nct, positive=False),
    "ncx2": _costly(_ncx2, positive=True),
    "pearson3": _pearson3,
    "trapezoid": _trapezoid,
    "triang": lambda z, c: _trapezoid(z, c, c),
    "truncnorm": _truncnorm,
}
