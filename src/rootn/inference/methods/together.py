"""Many constrained maxima of a short likelihood at once, as one stack of Newton's steps.

A step solves the bordered system of a point's Hessian and its function's gradient for two moves:
back onto the profile's path, and along that path. How far along is chosen so that the signed root,
with its correction, reaches its goal. A point whose steps do not shrink steadily gets no answer
here, and is left to the careful search.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from rootn.inference.covariance import normalised
from rootn.inference.likelihood import Likelihood
from rootn.inference.methods.adjustments import FAR, NEAR, Adjustment, bordered
from rootn.inference.methods.base import Sets
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.solution import Solution
from rootn.models.predictors import total
from rootn.optimize.constrained import spread_at
from rootn.optimize.edges import close_rivals
from rootn.optimize.profile import surroundings
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray

_STEPS = 30
# The distance that may remain, in standard errors.
_TOLERANCE = 3e-6
# So many of a point's steps may grow or leave the support, while it turns with the contours.
_SETBACKS = 6
# After a step this short, the next ones shrink by a steady factor.
_STEADY = 0.1
# A stack holds about this many numbers for each entry of a row's Hessian.
_STACKED = 2**18
# A curved function must rise steadily at these shares of the way to each of its ends.
_ON_THE_WAY = np.linspace(0, 1, 9)[:, None]


class Shortcut(Protocol):
    """A way to many answers at once. NaN is no answer."""

    def limits(self, target: Target, z: float) -> FloatArray: ...

    def roots(self, target: Target, values: FloatArray) -> tuple[FloatArray, FloatArray]: ...


class _Step(NamedTuple):
    """From each point."""

    move: FloatArray
    length: FloatArray
    """In standard errors."""
    root: FloatArray
    """r, where the function has the value that it has at the point."""
    correction: FloatArray


class _State(NamedTuple):
    """Each point, with the last one that had a step, and that step."""

    here: FloatArray
    before: FloatArray
    move: FloatArray
    length: FloatArray
    setbacks: IntArray

    @classmethod
    def at(cls, points: FloatArray, origin: FloatArray) -> "_State":
        size = len(points)
        return cls(
            points, 0 * points + origin, 0 * points, np.full(size, np.nan), np.zeros(size, int)
        )

    def after(self, step: _Step, *, secant: bool) -> "_State":
        """A step leaves out how a correction changes, and a ``secant`` through two finds that."""
        ahead, before = self.here + step.move, self.here
        if secant and (steady := (step.length < self.length) & (self.length < _STEADY)).any():
            change = step.move - self.move
            share = np.vecdot(step.move, change) / np.vecdot(change, change)
            share = np.where(np.abs(share) < 2, share, 0)
            ahead[steady] -= (share[:, None] * (self.here - self.before + change))[steady]
        setbacks = self.setbacks + (step.length > 0.8 * self.length)
        if not (kept := step.length < np.inf).all():
            ahead = np.where(kept[:, None], ahead, (self.here + self.before) / 2)
            before, setbacks = np.where(kept[:, None], before, self.before), setbacks + ~kept
        return _State(ahead, before, step.move, step.length, setbacks)


class StackedRoots:
    """The limits and roots of r, or with an ``adjustment`` of r*. NaN is no answer."""

    def __init__(self, solution: Solution, adjustment: Adjustment | None) -> None:
        likelihood, inverse = solution.criterion, spread_at(solution.best)
        assert isinstance(likelihood, Likelihood)
        assert inverse is not None
        self._solution, self._adjustment, self._inverse = solution, adjustment, inverse
        self._rows = likelihood.summary
        size = self._rows.sampling.size * len(inverse)
        self._at_once = max(_STACKED // max(size, 0 if adjustment is None else adjustment.size), 2)

    @staticmethod
    def serves(solution: Solution) -> bool:
        """Whether this is the one smooth, interior maximum of a short likelihood with formulas."""
        likelihood, best = solution.criterion, solution.best
        if type(likelihood) is not Likelihood or best.edge.any() or close_rivals(solution.minima):
            return False
        rows, condition = likelihood.summary, solution.condition
        if condition.kinked or len(condition.ends_met) or rows.observations.differenced(rows.law):
            return False
        return rows.sampling.size * len(best.u) <= _STACKED and spread_at(best) is not None

    def limits(self, target: Target, z: float) -> FloatArray:
        """(k, 2): where the root is z and −z."""
        u, which = self._solution.u, np.arange(target.size).repeat(2)
        goals = np.array([z, -z] * target.size)
        starts = u - goals[:, None] * self._moves(target)[0][which]
        if target.linear:
            slopes = target.jacobian(u)[which]
            moves = self._settled(normalised(slopes)[1], starts, goals, seeks=True)[0] - u
            return np.asarray(target(u)[which] + np.vecdot(slopes, moves)).reshape(-1, 2)
        limits = np.empty((target.size, 2))
        for j, pair in enumerate(starts.reshape(target.size, 2, -1)):
            own = target.take([j])
            ends, roots, _ = self._settled(own, pair, goals[:2], seeks=True)
            limits[j] = np.nan if np.isnan(roots).any() else self._checked(own, ends, roots, z)
        return limits

    def roots(self, target: Target, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each function's value, r and the corrected root."""
        if not target.linear:
            return np.full(target.size, np.nan), np.full(target.size, np.nan)
        u, (moves, errors) = self._solution.u, self._moves(target)
        w, slopes = (target(u) - values) / errors, normalised(target.jacobian(u))[1]
        return self._settled(slopes, u - w[:, None] * moves, w, seeks=False)[1:]

    def _checked(self, target: Target, ends: FloatArray, roots: FloatArray, z: float) -> FloatArray:
        """A curved function's values at its ends, unless a pole or a turn takes it beyond them."""
        u, best, criterion = self._solution.u, self._solution.best, self._solution.criterion
        way = np.vstack(
            [ends[0] + _ON_THE_WAY[:-1] * (u - ends[0]), u + _ON_THE_WAY * (ends[1] - u)]
        )
        values = np.array([target(point)[0] for point in way])
        if not (np.diff(values) > 0).all():
            return np.full(2, np.nan)
        for point in np.vstack([surroundings(criterion, best, share * z) for share in (0.7, 1.0)]):
            if not values[0] <= (value := target(point)[0]) <= values[-1]:
                root = roots[int(value > values[0])]
                if 2 * (criterion.value(point) - best.value) < root * root:
                    return np.full(2, np.nan)
        return values[[0, -1]]

    def _moves(self, target: Target) -> tuple[FloatArray, FloatArray]:
        """The moves that raise each function by its standard error, and those errors."""
        sizes, slopes = normalised(target.jacobian(self._solution.u))
        moves = slopes @ self._inverse
        errors = np.sqrt(np.vecdot(moves, slopes))
        return moves / errors[:, None], errors * sizes

    def _settled(
        self, target: Target | FloatArray, points: FloatArray, goals: FloatArray, *, seeks: bool
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The points where the steps settle, with r and the corrected root there.

        ``target`` is one curved function, or each point's slopes. Unless a point ``seeks`` its
        goal, it keeps its function's value, and the goal gives only the sign of r.
        """
        u, chart = self._solution.u, self._solution.chart
        order = 2 if self._adjustment is None else 1  # Of the convergence.
        found, roots = np.full(points.shape, np.nan), np.full((2, len(points)), np.nan)
        for begin in range(0, len(points), self._at_once):
            active = np.arange(begin, min(begin + self._at_once, len(points)))
            state = _State.at(points[active], u)
            for _ in range(_STEPS):
                own = target if isinstance(target, Target) else target[active]
                step = self._step(own, state.here, goals[active], seeks)
                done = step.length * np.fmin(step.length / state.length, 1) ** order < _TOLERANCE
                state = state.after(step, secant=order == 1)
                if done.any():
                    found[active[done]] = state.here[done]
                    roots[:, active[done]] = step.root[done], (step.root + step.correction)[done]
                # A point that steps back no longer has its function's value.
                going = ~done & (state.setbacks <= _SETBACKS) & (seeks | (step.length < np.inf))
                if not going.any():
                    break
                if not going.all():
                    active, state = active[going], _State._make(part[going] for part in state)
        inside = (
            (found > chart.low) & (found < chart.high) & (np.abs(found - u) * chart.bounded < FAR)
        )
        failed = ~inside.all(axis=1)
        if seeks:
            failed |= ~(np.abs(roots[1] - goals) < NEAR) | (np.abs(roots[0]) < 2 * NEAR)
        found[failed], roots[:, failed] = np.nan, np.nan
        return found, roots[0], roots[1]

    def _step(
        self, target: Target | FloatArray, points: FloatArray, goals: FloatArray, seeks: bool
    ) -> _Step:
        rows, multipliers = self._rows, self._rows.sampling.multipliers
        terms = rows.terms(points)
        rise = -total(terms.value, multipliers) - self._solution.best.value
        score = rows.predictors.gradient(terms.gradient, multipliers)
        hessian = -rows.predictors.hessian(terms.hessian, multipliers)
        slopes = target
        if isinstance(slopes, Target):
            slopes, hessian = self._lagrangian(slopes, points, score, hessian)
        system, sides = (
            bordered(hessian, slopes),
            np.zeros((*slopes.shape[:1], slopes.shape[1] + 1, 2)),
        )
        sides[:, :-1, 0], sides[:, -1, 1] = score, 1
        sign, log_system = np.linalg.slogdet(system)
        if not (usable := (sign < 0) & (rise + log_system < np.inf)).all():
            system[~usable], rise[~usable] = np.eye(len(system.T)), np.nan
        solved = np.linalg.solve(system, sides)
        back, along, (slope, curvature) = solved[:, :-1, 0], solved[:, :-1, 1], -solved[:, -1].T
        offness = np.vecdot(back, score)
        # Far from the path, the parabola cannot be trusted with more than half of the rise.
        squared = np.maximum(2 * rise - offness, rise)
        root, correction = np.copysign(np.sqrt(squared), goals), np.zeros(len(points))
        if self._adjustment is not None:
            correction = np.log(self._adjustment(points, slopes, log_system) / root) / root
            correction[np.abs(root) < NEAR] = 0
        length = np.sqrt(offness + 1e-20) + 0 * (root + correction)
        if not seeks:
            return _Step(np.asarray(back), np.asarray(length), root, correction)
        wanted = goals * np.maximum(1 - correction / goals, NEAR)
        gap = wanted * wanted - squared
        room = slope * slope + curvature * gap
        advance = gap / (slope - np.sign(goals) * np.sqrt(np.maximum(room, slope * slope / 4)))
        length = np.where(slope * goals < 0, np.hypot(length, wanted - root), np.nan)
        move = (back + advance[:, None] * along) / np.maximum(length, 1)[:, None]
        return _Step(np.asarray(move), length, root, correction)

    def _lagrangian(
        self, target: Target, points: FloatArray, score: FloatArray, hessian: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """A curved function's slopes at each point, and the Hessian along its contour there."""
        sizes, slopes = normalised(np.array([target.jacobian(point)[0] for point in points]))
        moves = slopes @ self._inverse
        multipliers = np.vecdot(moves, score) / np.vecdot(moves, slopes) / sizes
        curvatures = np.array([target.curvature(point) for point in points])
        return slopes, hessian + multipliers[:, None, None] * curvatures


class StackedProfile(ProfileRatio):
    """The profile likelihood, with the limits of linear functions found `StackedRoots`."""

    def sets(self, target: Target, level: float) -> Sets:
        serves = target.linear and StackedRoots.serves(self.solution)
        return completed(
            [StackedRoots(self.solution, None)] if serves else [], super().sets, target, level
        )


def completed(
    shortcuts: Iterable[Shortcut],
    search: Callable[[Target, float], Sets],
    target: Target,
    level: float,
) -> Sets:
    """Each function's set, from the first of the ``shortcuts`` to have it, or by ``search``."""
    z, sets = float(ndtri((1 + level) / 2)), Sets(np.full((target.size, 2), np.nan))
    rest, left = np.arange(target.size), target
    for shortcut in shortcuts:
        sets.limits[rest] = shortcut.limits(left, z)
        if not len(rest := np.flatnonzero(np.isnan(sets.limits).any(axis=1))):
            return sets
        left = target.take(rest)
    sets.put(rest, search(left, level))
    return sets
