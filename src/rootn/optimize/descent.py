"""Descent to the nearest minimum: Newton's method, and a simplex where that fails."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dposv

from rootn.optimize.criterion import Derivatives, Minimum, Objective
from rootn.runtime.arrays import FloatArray, IntArray

# A step's "gain" is its squared length in standard errors.
_CONVERGED = 1e-14
# Below this gain, rounding in the value hides progress, and steps are taken on trust.
_ENDGAME = 1e-6
_ITERATIONS = 200
# A last step this long shows a criterion that flattens out towards the end of a range.
_RUNNING = 0.25


def descend(
    objective: Objective, start: FloatArray, known: Sequence[Minimum] = ()
) -> Minimum | None:
    """The minimum below ``start``, or None if that is infeasible.

    A descent that heads into one of the ``known`` minima stops early and returns it.
    """
    with np.errstate(all="ignore"):
        u = np.minimum(np.maximum(start, objective.low), objective.high)
        if not len(u):
            value = objective.value(u)
            return Minimum(u, value, _edges(objective, u)) if value < math.inf else None
        if not objective.smooth:
            return simplex(objective, u)
        found = _newton(objective, u, known)
        if found is None or found.hessian is not None or not found.converged:
            return found
        walked = simplex(objective, found.u) or found
        if walked.value > found.value - _ENDGAME:
            return walked
        again = _newton(objective, walked.u, known)
        return again if again is not None and again.hessian is not None else walked


def feasible_near(objective: Objective, u: FloatArray, first: float = 1e-3) -> FloatArray | None:
    """``u`` if it is feasible, or else the nearest feasible point that moves one coordinate."""
    if objective.value(u) < math.inf:
        return u
    moves = np.concatenate([np.eye(len(u)), -np.eye(len(u))])
    for radius in first * 8.0 ** np.arange(6) if len(u) else ():
        points = (u + radius * moves).clip(objective.low, objective.high)
        values = np.nan_to_num([objective.value(point) for point in points], nan=np.inf)
        if values.min() < 1e308:
            return np.asarray(points[values.argmin()])
    return None


def simplex(objective: Objective, u: FloatArray) -> Minimum | None:
    """Nelder and Mead's search, restarted until it stops gaining, as a simplex can go flat."""
    from scipy.optimize import minimize

    def height(at: FloatArray) -> float:
        inside = (at >= objective.low).all() and (at <= objective.high).all()
        value = objective.value(at) if inside else math.inf
        return math.inf if math.isnan(value) else value

    value, settled = height(u), False
    if value == math.inf:
        return None
    for turn in range(6):
        corners = np.vstack([u, u + 0.1 * (-0.3) ** turn * np.eye(len(u))])
        options = {
            "initial_simplex": corners,
            "xatol": objective.precision * max(1.0, float(np.abs(u).max())),
            "fatol": math.inf,
            "maxfev": 300 * len(u),
        }
        result = minimize(height, u, method="Nelder-Mead", options=options)
        settled = not value - result.fun > 1e-8 + 1e-13 * abs(value)
        u, value = result.x, float(result.fun)
        if settled:
            break
    return Minimum(u, value, _edges(objective, u), converged=settled)


def _newton(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    value, gradient, hessian = objective.derivatives(u)
    if not value < math.inf:
        return None
    radius, last_gain = 2.0, math.inf
    for _ in range(_ITERATIONS):
        if not math.isfinite(value + gradient.sum() + hessian.sum()):
            return Minimum(u, value, _edges(objective, u))
        step, convex = _boxed_step(objective, u, gradient, hessian)
        gain = -float(gradient @ step)
        endgame = convex and gain < _ENDGAME + 1e-12 * abs(value)
        if endgame and (gain < _CONVERGED or gain > 0.9 * last_gain):
            return Minimum(u, value, _edges(objective, u, step), hessian)
        last_gain = gain if endgame else math.inf
        if convex and gain < 1:
            for minimum in known:
                if _is_at(minimum, u + step, hessian) and minimum.value <= value:
                    return minimum
        longest = _length(objective, u, step)
        share = min(1.0, radius / longest) if longest else 1.0
        moved = _line_search(objective, u, share * step, value, share * gain, endgame)
        if moved is None:
            flat = endgame or gain < _CONVERGED
            return Minimum(u, value, _edges(objective, u, step * flat), hessian if flat else None)
        radius = max(radius, 2 * _length(objective, u, moved[0] - u))
        u, (value, gradient, hessian) = moved
    return Minimum(u, value, _edges(objective, u), converged=False)


def _length(objective: Objective, u: FloatArray, step: FloatArray) -> float:
    """A step's longest move; relative, in an unbounded coordinate that is far from the origin."""
    moves = zip(step.tolist(), u.tolist(), objective.high.tolist(), strict=True)
    lengths = (abs(move) / (1 + abs(at) / 100 * (high == math.inf)) for move, at, high in moves)
    return float(max(lengths))


def _boxed_step(
    objective: Objective, u: FloatArray, gradient: FloatArray, hessian: FloatArray
) -> tuple[FloatArray, bool]:
    """Newton's step in the coordinates that the box does not hold back."""
    at_low, at_high = u <= objective.low, u >= objective.high
    if not (at_low | at_high).any():
        return _step(gradient, hessian)
    free = ~(at_low & (gradient > 0) | at_high & (gradient < 0))
    while True:
        step, convex = np.zeros(len(u)), True
        if free.any():
            step[free], convex = _step(gradient[free], hessian[np.ix_(free, free)])
        blocked = at_low & (step < 0) | at_high & (step > 0)
        if not blocked.any():
            return step, convex
        free &= ~blocked


def _step(gradient: FloatArray, hessian: FloatArray) -> tuple[FloatArray, bool]:
    _, step, failed = dposv(hessian, -gradient)
    if not failed and math.isfinite(step.sum()):
        return step, True
    size = np.sqrt(np.maximum(np.abs(hessian.diagonal()), 1e-16 * np.abs(hessian).max() + 1e-30))
    curvatures, axes = np.linalg.eigh(hessian / size / size[:, None])
    slopes = (gradient / size) @ axes
    along = -slopes / np.maximum(np.abs(curvatures), 1e-10)
    saddle = curvatures[0] < -1e-6
    if saddle and abs(along[0]) < 1e-2 * min(1.0, size.min()):
        along[0] = math.copysign(1e-2 * min(1.0, size.min()), along[0])
    return axes @ along / size, not saddle


def _line_search(
    objective: Objective, u: FloatArray, step: FloatArray, value: float, gain: float, trusted: bool
) -> tuple[FloatArray, Derivatives] | None:
    def at(length: float) -> FloatArray:
        return np.minimum(np.maximum(u + length * step, objective.low), objective.high)

    # A step that would leave the box stops on its side, overshooting by a rounding to be sure.
    room = np.maximum((objective.low - u) / step, (objective.high - u) / step)
    longest = (1 + 1e-12) * min((size for size in room.tolist() if size >= 0), default=math.inf)
    length = min(1.0, longest)
    reached = objective.derivatives(at(length))
    fall = value - reached[0]
    if fall > 0.57 * gain > _CONVERGED and length < longest and not trusted:
        # Flatter than a parabola, which would fall by half the gain: go on while it pays.
        further = length
        while further < min(longest, 64):
            longer = min(2 * further, longest)
            deeper = value - objective.value(at(longer))
            if not deeper > fall:
                break
            further, fall = longer, deeper
        if further > length:
            return at(further), objective.derivatives(at(further))
    if fall > 1e-4 * length * gain or (trusted and fall > -_ENDGAME - 1e-12 * abs(value)):
        return at(length), reached
    for _ in range(30):
        length /= 3
        if length * gain < _CONVERGED * (1 + abs(value)):
            break
        if value - objective.value(at(length)) > 1e-4 * length * gain:
            return at(length), objective.derivatives(at(length))
    return None


def _is_at(minimum: Minimum, u: FloatArray, hessian: FloatArray) -> bool:
    gap = u - minimum.u
    return minimum.hessian is not None and bool(abs(gap @ hessian @ gap) + gap @ gap < 1e-3)


def _edges(objective: Objective, u: FloatArray, step: FloatArray | None = None) -> IntArray:
    steps = [0.0] * len(u) if step is None else step.tolist()
    sides = zip(u.tolist(), steps, objective.low.tolist(), objective.high.tolist(), strict=True)
    return np.array(
        [
            (at > high - 1e-9 or (move > _RUNNING and high < math.inf))
            - (at < low + 1e-9 or (move < -_RUNNING and low > -math.inf))
            for at, move, low, high in sides
        ],
        dtype=np.int64,
    )
