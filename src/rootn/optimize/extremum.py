"""An end of a confidence set by Newton's method on all its conditions at once.

At an end the criterion has risen by half the cut-off, and its gradient is parallel to the target's
(Venzon and Moolgavkar, "A method for computing profile-likelihood-based confidence intervals").
Each step solves both exactly for the criterion's local parabola, so two or three are enough.
"""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from rootn.optimize.constrained import Constraint
from rootn.optimize.criterion import Minimum
from rootn.optimize.poles import first_break, is_pole, slopes_near_pole
from rootn.runtime.arrays import FloatArray

_STEPS = 20
# Each step's squared length must fall to this share of the last, or the parabolas mislead.
_CONTRACTION = 0.5
# A curved target may first need this many steps to turn with its contours.
_TURNS = 6
# The error that may remain, in standard errors. The estimate of it is some ten times too high.
_TOLERANCE = 1e-6
# Near a pole, a function magnifies that error without limit.
_CURVED_TOLERANCE = 1e-10
# A function that has moved this many standard errors may be near a pole.
_STEEP = 10.0


def extremum(constraint: Constraint, origin: Minimum, sign: int, cutoff: float) -> Minimum | None:
    """Where the target is greatest (least, if ``sign`` is -1) within ``cutoff``, near ``origin``.

    If the target passes through infinity on the way, this is the end of the ray beyond. None means
    that the steps did not settle quickly, or met an edge: then only a walk will do.
    """
    criterion, target = constraint.criterion, constraint.target
    if origin.hessian is None or origin.edge.any() or not criterion.smooth:
        return None
    tolerance = _TOLERANCE if target.linear else _CURVED_TOLERANCE
    level = constraint.best + cutoff / 2
    u, value, hessian = origin.u, origin.value, origin.hessian
    gradient, slopes = np.zeros(len(u)), _direction(target.jacobian(u)[0])
    last, first_step = math.inf, None
    for count in range(_STEPS):
        step = _step(level - value, gradient, hessian, slopes, sign)
        if step is None:
            return None
        contracts = (length := float(step @ hessian @ step)) < _CONTRACTION * last
        if not contracts and (target.linear or count > _TURNS):
            return None
        u = u + step
        if not ((u > criterion.low) & (u < criterion.high)).all():
            return None
        if first_step is None:
            first_step = step
        elif contracts and length * math.sqrt(length / last) < tolerance:
            found = Minimum(u, level, origin.edge, hessian)
            return found if target.linear or _is_reached(constraint, origin, found, sign) else None
        last = length
        value, gradient, hessian = criterion.derivatives(u)
        if not constraint.best <= value < math.inf:
            return None
        if not target.linear:
            slopes = _direction(_curved_slopes(constraint, origin, first_step, u))
    return None


def _step(
    room: float, gradient: FloatArray, hessian: FloatArray, slopes: FloatArray, sign: int
) -> FloatArray | None:
    """The farthest move along ``slopes`` by which the parabola rises by no more than ``room``."""
    sides = np.array([gradient, slopes])
    _, solved, failed = dposv(hessian, sides.T)
    (fall, _), (_, variance) = (sides @ solved).tolist()
    if failed or not (2 * room + fall > 0 and variance > 0):
        return None
    step: FloatArray = solved @ (-1.0, sign * math.sqrt((2 * room + fall) / variance))
    return step


def _direction(slopes: FloatArray) -> FloatArray:
    """Scaled so that no square overflows."""
    return np.asarray(slopes / max(map(abs, slopes.tolist())))


def _curved_slopes(
    constraint: Constraint, origin: Minimum, first_step: FloatArray, u: FloatArray
) -> FloatArray:
    target, start = constraint.target, constraint.place(origin)
    error = abs(float(target(origin.u + first_step / 100)[0]) - start) * 50
    if abs(float(target(u)[0]) - start) < _STEEP * error:
        return np.asarray(target.jacobian(u)[0])
    assert origin.hessian is not None
    return slopes_near_pole(target, u, start, 0.01 / np.sqrt(origin.hessian.diagonal()))


def _is_reached(constraint: Constraint, origin: Minimum, end: Minimum, sign: int) -> bool:
    """Whether a curved target moves steadily from ``origin`` to ``end``, or through one pole."""
    target, move = constraint.target, end.u - origin.u

    def along(share: float) -> float:
        return sign * float(target(origin.u + share * move)[0])

    if (share := first_break(along, 1.0)) is None:
        return True
    at_pole = constraint.criterion.value(origin.u + share * move)
    return is_pole(along, share) and at_pole <= end.value and along(1.0) < along(0.0)
