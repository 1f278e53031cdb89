"""Descent where each row has a kink of its own, as in a median regression.

A simplex loses its way among them in more than a few dimensions. BFGS with a weak line search does
not (Lewis and Overton, "Nonsmooth optimization via quasi-Newton methods").
"""

import math
from collections.abc import Sequence

import numpy as np

from rootn.optimize.criterion import Minimum, Objective
from rootn.optimize.newton import edges_at
from rootn.runtime.arrays import FloatArray

_STEPS_FOR_EACH, _TRIALS = 200, 30
# It has settled once as many steps as it has coordinates, and ten more, gain no more than this.
_SETTLED = 1e-8
# So near a known minimum that is lower, it is heading there.
_ARRIVED = 1e-3


def across_kinks(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum:
    assert objective.slopes is not None
    values, gradient = [objective.value(u)], objective.slopes(u)
    inverse, patience = np.eye(len(u)) * 0.1 / (1 + np.abs(gradient).max()), len(u) + 10
    for _ in range(_STEPS_FOR_EACH * len(u)):
        for minimum in known:
            if np.abs(u - minimum.u).max() < _ARRIVED and minimum.value <= values[-1]:
                return minimum
        moved = _weak_line_search(objective, u, values[-1], gradient, -inverse @ gradient)
        if moved is None or (len(values) > patience and values[-patience] - moved[1] < _SETTLED):
            return Minimum(u, values[-1], edges_at(objective, u))
        step, change = moved[0] - u, moved[2] - gradient
        if (curvature := step @ change) > 0:
            inverse -= np.outer(inverse @ change, step / curvature)
            inverse += np.outer(step / curvature, step - change @ inverse)
        u, gradient = moved[0], moved[2]
        values.append(moved[1])
    return Minimum(u, values[-1], edges_at(objective, u), converged=False)


def _weak_line_search(
    objective: Objective, u: FloatArray, value: float, gradient: FloatArray, step: FloatArray
) -> tuple[FloatArray, float, FloatArray] | None:
    """A lower point with its value and gradient: if possible, one where the slope has halved."""
    assert objective.slopes is not None
    slope, short, long, length, found = gradient @ step, 0.0, math.inf, 1.0, None
    for _ in range(_TRIALS if slope < 0 else 0):
        point = (u + length * step).clip(objective.low, objective.high)
        if (reached := objective.value(point)) < value + 1e-4 * length * slope:
            found, short = (point, reached, objective.slopes(point)), length
            if not found[2] @ step < slope / 2:
                break
        else:
            long = length
        length = (short + long) / 2 if long < math.inf else 2 * length
    return found
