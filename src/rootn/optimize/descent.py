"""Descent to the nearest minimum: Newton's method in suitable coordinates, or else a simplex."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rootn.optimize.centred import Centred
from rootn.optimize.criterion import Minimum, Objective
from rootn.optimize.kinks import across_kinks
from rootn.optimize.newton import ENDGAME, edges_at, newton
from rootn.optimize.row_walls import among_walls, least_gap
from rootn.optimize.valleys import follow_valley
from rootn.optimize.walls import PINNED, AlongWalls, touches
from rootn.runtime.arrays import FloatArray

# Two walls are pinned or opened a few times at most.
_ROUNDS = 8
# From a minimum found in other coordinates, Newton needs a step or two.
_POLISH = 4
# A descent that a wall has stopped is nearer to it than this.
_BESIDE = 1e-6
# With formulas, and this much room at the start, Newton's method gets so many steps to do without
# the walls.
_ROOM, _CLEAR_OF_WALLS = 1e-2, 25


def descend(
    objective: Objective, start: FloatArray, known: Sequence[Minimum] = ()
) -> Minimum | None:
    """The minimum below ``start``, or None if that is infeasible.

    A descent that heads into one of the ``known`` minima stops early and returns it.
    """
    with np.errstate(all="ignore"):
        u = np.minimum(np.maximum(start, objective.low), objective.high)
        if not len(u):
            return _at(objective, u)
        if not objective.smooth:
            return simplex(objective, u)
        if objective.numerical and objective.ends_in_loc_and_scale:
            return _centred(objective, u, known)
        if objective.row_gaps is not None:
            return _among_walls(objective, u, known)
        if objective.gaps is None:
            return _newton_then_simplex(objective, u, known)
        return _along_walls(objective, u, known)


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
    for restart in range(6):
        corners = np.vstack([u, u + 0.1 * (-0.3) ** restart * np.eye(len(u))])
        options = {
            "initial_simplex": corners,
            "xatol": objective.precision * max(1.0, float(np.abs(u).max())),
            "fatol": math.inf,
            "maxfev": 300 * len(u),
        }
        result = minimize(height, u, method="Nelder-Mead", options=options)
        settled = not value - result.fun > max(1e-8, 1e3 * objective.settled) + 1e-13 * abs(value)
        u, value = result.x, float(result.fun)
        if settled:
            break
    return Minimum(u, value, edges_at(objective, u), converged=settled)


def _newton(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    if objective.numerical and len(u) > 1:
        return follow_valley(objective, u, known)
    return newton(objective, u, known)


def _newton_then_simplex(
    objective: Objective, u: FloatArray, known: Sequence[Minimum]
) -> Minimum | None:
    found = _at(objective, u) if objective.is_kinked(u) else _newton(objective, u, known)
    if found is None or found.hessian is not None:
        return found
    # Steps that ran out may have zigzagged across kinks, which matters only at the lowest point.
    is_lowest = not known or found.value < known[0].value
    if not found.converged and (objective.slopes is None or not is_lowest):
        return found
    walked = found if objective.slopes is None else across_kinks(objective, found.u, known)
    if walked in known:
        return walked
    if objective.slopes is None or _is_cornered(objective, walked.u):
        walked = simplex(objective, walked.u) or walked
    if walked.value > found.value - ENDGAME or objective.is_kinked(walked.u):
        return walked
    again = _newton(objective, walked.u, known)
    return again if again is not None and again.hessian is not None else walked


def _is_cornered(objective: Objective, u: FloatArray) -> bool:
    """Whether ``u`` lies against a wall, as of a density whose support was not declared."""
    moves = _BESIDE * np.vstack([np.eye(len(u)), -np.eye(len(u))])
    return not all(objective.value(u + move) < math.inf for move in moves)


def _among_walls(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    if not objective.numerical and least_gap(objective, u) > _ROOM:
        found = newton(objective, u, known, _CLEAR_OF_WALLS)
        if found is None or found.hessian is not None:
            return found
        u = found.u
    if objective.is_kinked(u) and objective.value(u) < math.inf:
        return _newton_then_simplex(objective, u, known)
    found = among_walls(objective, u)
    if found is None or (found.converged and least_gap(objective, found.u) < 10 * PINNED):
        return found
    return _newton_then_simplex(objective, found.u, known)


def _centred(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    centred = Centred(objective)
    # In other coordinates only the value of a known minimum is of use.
    found = descend(
        centred, centred.located(u), [replace(best, hessian=None) for best in known[:1]]
    )
    return None if found is None else _polish(objective, centred.restored(found), known)


def _along_walls(objective: Objective, u: FloatArray, known: Sequence[Minimum]) -> Minimum | None:
    """Descend with each near wall either pinned or open, until none would rather be the other."""
    best, state, stationary, smooth = None, None, False, False
    for _ in range(_ROUNDS):
        part = AlongWalls(objective, u)
        # With no wall changed, a Newton step that stalled has met a kink, and needs the simplex.
        if (stuck := part.state == state) and stationary:
            break
        state = part.state
        if part.on_spike() or not len(part.start):  # A spike has no bottom to look for.
            found: Minimum | None = _at(part, part.start)
            stationary = True
        else:
            solve = _newton_then_simplex if stuck else _newton
            found = solve(part, part.start, ()) if state else solve(objective, u, known)
            stationary = stuck or found is None or found.hessian is not None or not found.converged
        if found is None or (point := part.whole_point(found.u)) is None:
            break
        if best is not None and found.value > best.value + ENDGAME:
            break
        smooth = found.hessian is not None
        u, best, edge = point, found, edges_at(objective, point)
        if state:
            edge[part.free] = found.edge[: len(part.free)]
            best = Minimum(u, found.value, edge, converged=found.converged)
    if best is None or not (state and smooth) or touches(objective, best.u):
        return best
    return _polish(objective, replace(best, hessian=objective.derivatives(best.u)[2]), known)


def _polish(objective: Objective, found: Minimum, known: Sequence[Minimum]) -> Minimum:
    """A smooth, interior minimum that was found in other coordinates, in the objective's own."""
    if found.hessian is None or found.edge.any():
        return found
    polished = newton(objective, found.u, known, _POLISH)
    return found if polished is None or polished.hessian is None else polished


def _at(objective: Objective, u: FloatArray) -> Minimum | None:
    value = objective.value(u)
    return Minimum(u, value, edges_at(objective, u)) if value < math.inf else None
