"""Values with their first two derivatives, row by row, and a numerical way to get them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rootn.runtime.arrays import FloatArray

# Long data are worked through in pieces that fit the processor's cache.
_PIECE = 16_384
# The typical change in a row's value that balances truncation against rounding.
CHANGE = 2e-4


class Terms(NamedTuple):
    """For n rows and q coordinates: shapes (n,), (q, n) and (q, q, n)."""

    value: FloatArray
    gradient: FloatArray
    hessian: FloatArray


def pieces(size: int, width: int = 1) -> Iterator[slice]:
    """Slices of ``size`` rows, shorter where each row needs ``width`` times the usual room."""
    step = max(_PIECE // width, 16)
    return (slice(begin, begin + step) for begin in range(0, size, step))


def differentiate(
    function: Callable[[FloatArray], FloatArray], u: FloatArray, change: float = CHANGE
) -> Terms:
    """Central differences of ``function``, whose rows are on the scale of log densities.

    Each step is tuned to move a typical row by ``change``, so it suits any parameter's scale.
    """
    value = function(u)
    size = len(u)
    gradient, hessian = np.empty((size, len(value))), np.empty((size, size, len(value)))
    steps, seconds = np.zeros((size, size)), np.empty_like(gradient)
    for j in range(size):
        step, ahead, behind = _tuned_step(function, u, j, value, change)
        steps[j, j], seconds[j] = step, ahead + behind - 2 * value
        gradient[j] = (ahead - behind) / (2 * step)
        hessian[j, j] = seconds[j] / step**2
        for k in range(j):
            both = steps[j] + steps[k]
            second = function(u + both) + function(u - both) - 2 * value
            hessian[j, k] = hessian[k, j] = (second - seconds[j] - seconds[k]) / (
                2 * step * steps[k, k]
            )
    return Terms(value, gradient, hessian)


def _tuned_step(
    function: Callable[[FloatArray], FloatArray],
    u: FloatArray,
    j: int,
    value: FloatArray,
    change: float,
) -> tuple[float, FloatArray, FloatArray]:
    finite = np.isfinite(value)
    step, longest = change, 30 * change * max(1.0, abs(u[j]))
    for _ in range(8):
        move = np.zeros(len(u))
        move[j] = used = (u[j] + step) - u[j]
        ahead, behind = function(u + move), function(u - move)
        moved = np.maximum(np.abs(ahead - behind) / 2, np.sqrt(np.abs(ahead + behind - 2 * value)))
        # A row far in a tail has a large value, and may move in proportion.
        typical = float(np.mean((moved / (1 + np.abs(value) / 30))[finite])) if finite.any() else 0
        if not np.isfinite(typical):  # The step crossed the edge of the support.
            step = longest = step / 30
        elif typical > 4 * change or (typical < change / 4 and step < longest):
            step = min(step * change / max(typical, change / 1e3), longest)
        else:
            break
    return used, ahead, behind
