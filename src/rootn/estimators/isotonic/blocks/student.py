"""Student's quantiles for many blocks at once, and their correction for skewness."""

from collections.abc import Callable

import numpy as np
from scipy import special

from rootn.runtime.arrays import FloatArray

Quantile = Callable[[FloatArray], FloatArray]
"""From degrees of freedom to the upper quantile of t."""


def nearly_t(z: FloatArray) -> Quantile:
    """Wallace's approximation, at the tail of the normal quantile ``z``."""

    def quantile(df: FloatArray) -> FloatArray:
        scaled = z * (1 + 2 / (8 * df + 1))
        return np.asarray(np.sqrt(df * np.expm1(scaled * scaled / df)))

    return quantile


def exact_t(error: FloatArray) -> Quantile:
    # Rounded, to make long runs.
    return lambda df: -by_runs(special.stdtrit, df.round(9), error)


def satterthwaite(
    weight: FloatArray, if_independent: FloatArray, if_shared: FloatArray
) -> FloatArray:
    """The degrees of freedom of Σ w·v, from the sums of w, w²/a and w/√b.

    Each v has b degrees of freedom, of which it contributes a itself. The result is no less than
    if all shared one estimate.
    """
    return np.asarray(weight * weight / np.minimum(if_independent, if_shared * if_shared))


def hall(t: FloatArray, skewness: FloatArray) -> FloatArray:
    """The quantile ``t`` of an upper limit, widened for a mean that has this ``skewness``.

    It inverts the cubic of Hall, "On the removal of skewness by transformation", and is never
    below ``t``: the short side keeps its limit.
    """
    skewness = np.fmax(skewness, 0)
    shifted = t + skewness / 6
    root = np.cbrt(1 - skewness * shifted)
    return np.asarray(np.fmax(t, 3 * shifted / (1 + root + root * root)))


def kept_skewness(count: FloatArray) -> FloatArray:
    """The share of the errors' skewness that is left in ``count`` residuals from their mean."""
    return np.asarray((count - 2) / np.sqrt(count * (count - 1)))


def by_runs(function: Callable[..., FloatArray], *arguments: FloatArray) -> FloatArray:
    """A slow function, called once for each run of equal arguments."""
    table = np.array(np.broadcast_arrays(*arguments))
    fresh = np.ones(table.shape[1], bool)
    fresh[1:] = (table[:, 1:] != table[:, :-1]).any(axis=0)
    return np.asarray(function(*table[:, fresh])[np.cumsum(fresh) - 1])
