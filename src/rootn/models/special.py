"""Pieces of gamma-function densities that keep their digits for large arguments.

Written in these, a log density has no large terms that cancel (Loader, "Fast and accurate
computation of binomial probabilities"). Each takes a float or an array.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln, xlogy, zeta

# From here on the asymptotic series are exact to rounding.
_LARGE = 30.0
# Up to here the direct formulas lose at most three digits.
_STILL_SMALL = 300.0
_LOG_FACTORIALS = gammaln(np.arange(_STILL_SMALL) + 1)


def deviance(x: Any, mean: Any) -> Any:
    """x log(x / mean) + mean − x."""
    ratio = mean / x
    return np.where(x == 0, mean, x * (ratio - 1 - np.log(ratio)))


def stirling_rest(x: Any) -> Any:
    """log x! − (x log x − x)."""

    def series(x: Any) -> Any:
        r = 1 / (x * x)
        tail = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x
        return 0.5 * np.log(2 * math.pi * x) + tail

    return _by_size(x, lambda x: gammaln(x + 1) - xlogy(x, x) + x, series)


def digamma_gap(x: Any) -> Any:
    """log x − ψ(x)."""

    def series(x: Any) -> Any:
        r = 1 / (x * x)
        return 0.5 / x + r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))

    return _by_size(x, lambda x: np.log(x) - digamma(x), series)


def digamma_gap_slope(x: Any) -> Any:
    """The derivative of `digamma_gap`."""

    def series(x: Any) -> Any:
        r = 1 / (x * x)
        return -r * (0.5 + (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30))) / x)

    return _by_size(x, lambda x: 1 / x - zeta(2.0, x), series)


def poisson_logpmf(x: Any, mean: Any) -> Any:
    if (whole := _tabulated(x, _STILL_SMALL)) is not None and np.min(mean) > 0:
        return x * np.log(mean) - mean - _LOG_FACTORIALS.take(whole)
    return -deviance(x, mean) - _of_counts(stirling_rest, x, 0.0)


def binomial_logpmf(x: Any, trials: Any, p: Any, q: Any) -> Any:
    """``q`` is 1 − p, given apart so that it keeps its digits."""
    rest = stirling_rest(trials) - stirling_rest(x) - stirling_rest(trials - x)
    return rest - deviance(x, trials * p) - deviance(trials - x, trials * q)


def nbinom_logpmf(x: Any, mean: Any, size: Any) -> Any:
    share = (size + x) / (size + mean)
    rest = _of_counts(stirling_rest, x, size) - _of_counts(stirling_rest, x, 0.0)
    rest = rest - stirling_rest(size) - np.log1p(x / size)
    return rest - deviance(size, size * share) - deviance(x, mean * share)


def nbinom_derivatives(x: Any, mean: Any, size: Any) -> tuple[list[Any], list[Any]]:
    """The score, and the Hessian's lower triangle, in (log mean, log size)."""
    excess, p = (x - mean) / (size + mean), size / (size + mean)
    ratio = (size + x) / (size + mean)
    shortfall = np.where(excess > -0.5, np.log1p(excess), np.log(ratio)) - excess
    by_size = size * (shortfall + digamma_gap(size) - _of_counts(digamma_gap, x, size))
    slopes = digamma_gap_slope(size) - _of_counts(digamma_gap_slope, x, size)
    hessian = [
        -p * mean * ratio,
        p * mean * excess,
        by_size + size * size * (excess * excess / (size + x) + slopes),
    ]
    return [size * excess, by_size], hessian


def _by_size(x: Any, small: Callable[[Any], Any], large: Callable[[Any], Any]) -> Any:
    if not isinstance(x, np.ndarray) or not x.ndim:
        return small(np.float64(x)) if x < _LARGE else large(np.float64(x))
    if x.max(initial=0) < _STILL_SMALL:
        return small(x)
    is_large = x >= _LARGE
    return np.where(is_large, large(np.maximum(x, _LARGE)), small(np.minimum(x, _LARGE)))


def _of_counts(function: Callable[[Any], Any], x: Any, shift: Any) -> Any:
    """``function(x + shift)``, through a table where many counts share few values."""
    if (whole := _tabulated(x, np.size(x) / 2)) is None or (
        np.ndim(shift) and (shift.shape[-1] > 1 or x.ndim > 1)
    ):
        return function(x + shift)
    return function(np.arange(x.max() + 1) + shift).take(whole, axis=-1)


def _tabulated(x: Any, bound: float) -> Any:
    """Many counts below ``bound``, as places in a table; else None."""
    if np.size(x) <= 512 or not (x.min() >= 0 and x.max() < bound):
        return None
    whole = x.astype(np.intp)
    return whole if (whole == x).all() else None
