"""Newton's method in a box, with a line search."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dposv

from rootn.optimize.criterion import Derivatives, Minimum, Objective
from rootn.runtime.arrays import FloatArray, IntArray

# A step's "gain" is its squared length in standard errors.
_NOTHING = 1e-14
# Below this gain, rounding in the value hides progress, and steps are taken on trust.
ENDGAME = 1e-6
# A last step this long shows a criterion that flattens out towards the end of a range.
_RUNNING = 0.25


def newton(
    objective: Objective, u: FloatArray, known: Sequence[Minimum] = (), steps: int = 200
) -> Minimum | None:
    """It has no Hessian if it stalled, and is not converged if the ``steps`` ran out."""
    value, gradient, hessian = objective.derivatives(u)
    if not value < math.inf:
        return None
    radius, last_gain = 2.0, math.inf
    for _ in range(steps):
        if not math.isfinite(value + gradient.sum() + hessian.sum()):
            return Minimum(u, value, edges_at(objective, u))
        step, convex = _boxed_step(objective, u, gradient, hessian)
        gain = -float(gradient @ step)
        endgame = convex and gain < max(ENDGAME, objective.settled) + 1e-12 * abs(value)
        if endgame and (gain < objective.settled or gain > 0.9 * last_gain):
            return Minimum(u, value, edges_at(objective, u, step), hessian)
        if endgame and objective.unseen_step and np.abs(step).max() < objective.unseen_step:
            end = (u + step).clip(objective.low, objective.high)
            return Minimum(end, value - gain / 2, edges_at(objective, end), hessian, last_seen=u)
        last_gain = gain if endgame else math.inf
        if convex and gain < 1:
            for minimum in known:
                if _is_at(minimum, u + step, hessian) and minimum.value <= value:
                    return minimum
        longest = _length(objective, u, step)
        share = min(1.0, radius / longest) if longest else 1.0
        moved = _line_search(objective, u, share * step, value, share * gain, endgame)
        if moved is None:
            flat = endgame or gain < _NOTHING
            return Minimum(u, value, edges_at(objective, u, step * flat), hessian if flat else None)
        radius = max(radius, 2 * _length(objective, u, moved[0] - u))
        u, (value, gradient, hessian) = moved
    return Minimum(u, value, edges_at(objective, u), converged=False)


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
    if fall > 0.57 * gain > _NOTHING and length < longest and not trusted:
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
    if objective.numerical and not trusted and -math.inf < fall < length * gain / 4:
        floor = _valley_floor(objective, at(length), reached, step)
        if floor is not None and value - floor[1][0] > max(fall, 1e-4 * length * gain):
            return floor
    if fall > 1e-4 * length * gain or (trusted and fall > -ENDGAME - 1e-12 * abs(value)):
        return at(length), reached
    for _ in range(30):
        length /= 3
        if length * gain < _NOTHING * (1 + abs(value)):
            break
        if value - objective.value(at(length)) > 1e-4 * length * gain:
            return at(length), objective.derivatives(at(length))
    return None


def _valley_floor(
    objective: Objective, u: FloatArray, reached: Derivatives, heading: FloatArray
) -> tuple[FloatArray, Derivatives] | None:
    """A straight step climbs the side of a curved valley. Go back down, across its ``heading``."""
    value, gradient, hessian = reached
    if len(u) == 1 or not math.isfinite(gradient.sum() + hessian.sum()):
        return None
    stiff = np.outer(heading, heading) * (np.abs(hessian).max() / (heading @ heading))
    across = _boxed_step(objective, u, gradient, hessian + stiff)[0]
    u = np.minimum(np.maximum(u + across, objective.low), objective.high)
    return (u, objective.derivatives(u)) if objective.value(u) < value else None


def _is_at(minimum: Minimum, u: FloatArray, hessian: FloatArray) -> bool:
    gap = u - minimum.u
    return minimum.hessian is not None and bool(abs(gap @ hessian @ gap) + gap @ gap < 1e-3)


def edges_at(objective: Objective, u: FloatArray, step: FloatArray | None = None) -> IntArray:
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
