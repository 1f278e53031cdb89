"""Where a function of the parameters runs to infinity, as a ratio does.

No descent can follow it there. So a pole is recognised by how the function grows along a line, at
distances that are far above rounding.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray

# A line is looked at in this many stretches.
_STRETCHES = 8
# Distances from a break, as shares of a line that is about a standard error long.
_APPROACH = (1e-3, 1e-4, 1e-5)
# With each tenfold approach a logarithm gains as much again, and a bounded function clearly less.
_SUSTAINED = 0.95


def first_break(along: Callable[[float], float], length: float) -> float | None:
    """The first place from 0 to ``length`` at which a function stops rising or has no value."""
    step = length / _STRETCHES
    heights = [along(k * step) for k in range(_STRETCHES + 1)]
    falls = [k for k, (before, after) in enumerate(pairwise(heights)) if not before < after]
    if not falls:
        return None
    here, height = falls[0] * step, heights[falls[0]]
    while (step := step / 2) > 1e-4 * _APPROACH[-1]:
        for there in (here + step, here - step):
            if (reached := along(there)) > height:
                here, height = there, reached
                break
    return here


def is_pole(along: Callable[[float], float], place: float) -> bool:
    """Whether a function rises without bound as ``place`` is approached from below."""
    far, near, nearest = (along(place - distance) for distance in _APPROACH)
    return nearest - near >= _SUSTAINED * (near - far) > 0


def slopes_near_pole(target: Target, u: FloatArray, start: float, steps: FloatArray) -> FloatArray:
    """The gradient of -1 / (target - start): parallel to the target's, but smooth at a pole."""

    def change(move: FloatArray) -> float:
        return float(1 / (target(u - move)[0] - start) - 1 / (target(u + move)[0] - start))

    changes = [8 * change(move) - change(2 * move) for move in np.diag(steps)]
    return np.asarray(changes / (12 * steps))
