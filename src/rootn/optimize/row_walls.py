"""Descent where each row has walls of its own: ends of its support, or of its link's range.

The minimum is mostly a corner at which several walls meet. Each step solves the objective's
parabola within the walls' tangent planes, and is then moved back inside the walls themselves.
"""

import math

import numpy as np
from scipy.optimize import nnls

from rootn.optimize.criterion import Minimum, Objective
from rootn.optimize.newton import edges_at
from rootn.optimize.walls import PINNED
from rootn.runtime.arrays import BoolArray, FloatArray

# Numerical derivatives are taken this far from the walls, where differences have room.
_CLEAR = 1e-3
_STEPS, _PROJECTIONS, _DIFFERENCE = 40, 8, 1e-7
# Only so many of the nearest walls, for each coordinate, shape a step.
_NEAREST = 50
# A gain that is not worth a step, and the damping at which a descent has stalled.
_NOTHING, _STALLED = 1e-9, 1e9


def among_walls(objective: Objective, start: FloatArray) -> Minimum | None:
    """It has no Hessian, and is converged only at a minimum that some wall holds back."""
    if (u := _inside(objective, start, PINNED)) is None:
        return None
    value, damping, holding = objective.value(u), 1.0, np.empty((0, len(u)))
    if not value < math.inf:
        return None
    for _ in range(_STEPS):
        probe = _inside(objective, u, _CLEAR) if objective.numerical else None
        _, gradient, hessian = objective.derivatives(probe := u if probe is None else probe)
        gradient = gradient + hessian @ (u - probe)
        if not math.isfinite(gradient.sum()):
            break
        # Stiff across the walls that hold it, the parabola keeps its true shape along them.
        curvatures, axes = np.linalg.eigh(
            hessian + 10 * np.abs(hessian).max() * holding.T @ holding
        )
        normals, room = _planes(objective, u, PINNED)
        while damping < _STALLED:
            whitening = axes / np.sqrt(np.abs(curvatures) + damping)
            slopes, whitened = gradient @ whitening, normals @ whitening
            move, pressed = _shortest(whitened, whitened @ slopes - room)
            gain, holding = (slopes @ slopes - move @ move) / 2, normals[pressed]
            if gain < _NOTHING:
                return Minimum(u, value, edges_at(objective, u), converged=damping < 1e3)
            trial = _inside(objective, u + whitening @ (move - slopes), PINNED)
            fall = -math.inf if trial is None else value - objective.value(trial)
            damping *= 0.1 if fall > gain / 2 else 1 if fall > gain / 10 else 10
            if trial is not None and fall > gain / 10:
                u, value = trial, objective.value(trial)
                break
        else:
            break
    return Minimum(u, value, edges_at(objective, u), converged=False)


def least_gap(objective: Objective, u: FloatArray) -> float:
    return math.inf if objective.row_gaps is None else float(objective.row_gaps(u).min())


def _inside(objective: Objective, u: FloatArray, margin: float) -> FloatArray | None:
    """A point near ``u`` that is about ``margin`` or more from every wall."""
    for _ in range(_PROJECTIONS):
        u = u.clip(objective.low, objective.high)
        if not (gap := least_gap(objective, u)) < margin / 2:
            return u if gap > 0 else None
        normals, room = _planes(objective, u, margin)
        u = u + _shortest(normals, -room)[0]
    return None


def _planes(objective: Objective, u: FloatArray, margin: float) -> tuple[FloatArray, FloatArray]:
    """The inward unit normals of the walls and the box, and how far ``u`` is from each."""
    assert objective.row_gaps is not None
    gaps, axes = objective.row_gaps(u), np.eye(len(u))
    # Copies of a row count once. Other rows may tie at u, but not a little way off.
    beside = objective.row_gaps(u + _DIFFERENCE * np.cos(np.arange(len(u))))
    near = np.unique(beside, return_index=True)[1][: _NEAREST * len(u)]
    moved = np.array([objective.row_gaps(u + _DIFFERENCE * axis)[near] for axis in axes])
    normals = np.vstack([(moved - gaps[near]).T / _DIFFERENCE, axes, -axes])
    lengths = np.linalg.norm(normals, axis=1)
    room = np.concatenate([gaps[near] - margin, u - objective.low, objective.high - u]) / lengths
    usable = np.isfinite(room + lengths)
    return normals[usable] / lengths[usable, None], room[usable]


def _shortest(normals: FloatArray, least: FloatArray) -> tuple[FloatArray, BoolArray]:
    """The shortest d with ``normals @ d ≥ least`` (NaN if none), and which of them bind.

    Lawson and Hanson, "Solving least squares problems", reduce this to a non-negative fit.
    """
    lengths = np.linalg.norm(normals, axis=1)
    if not (size := (least / lengths).max(initial=0.0)) > 0:
        return np.zeros(normals.shape[1]), np.zeros(len(least), bool)
    system = np.vstack([normals.T, least / size]) / lengths
    weights = nnls(system, np.eye(len(system))[-1], maxiter=10 * len(least))[0]
    left = system @ weights
    return size * left[:-1] / (1 - left[-1] if 1 - left[-1] > 1e-12 else math.nan), weights > 0
