"""Many points of the profiles of a regression with one coordinate, solved for at once.

At each, W is stationary in λ, and its gradient in the coefficients is parallel to the function's.
Newton's method for all the conditions, with the slopes that they have at the estimate, needs only
products of the design with a matrix. It converges where the probabilities stay near 1/n. A test of
a value further out gets slopes of its own, which are kept for as long as they serve.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri

from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

# Rows times points worked on at once, which keeps them in the processor's cache.
_AT_ONCE = 2**16
_MOST_STEPS = 60
# A step's squared length in standard errors. W is stationary, so its error is no more than this.
_SETTLED = 1e-9
# Slopes are kept while each step's squared length is below this share of the last.
_CONTRACTION = 0.25
# With fewer rows for each coefficient, a far slice has several minima and must be neared by stages.
_ROWS_FOR_EACH = 20
# A step may take a row's 1 + λᵀg down to this share of what it was.
_LEAST_LEFT = 0.3
# The scores' second derivatives are differences of the first over this step.
_STEP = 1e-6


class StackedRatios:
    def __init__(self, model: RowModel, u: FloatArray) -> None:
        assert model.main is not None
        self._model, self._x, self._eta = model, model.main.x, model.predictors.values(u)[0]
        terms, sampling = model.terms(u), model.sampling
        self._inverse = np.linalg.inv(
            -model.predictors.hessian(terms.hessian, sampling.multipliers)
        )
        weighted = terms.gradient[0] * (1.0 if sampling.weights is None else sampling.weights)
        self._variance = (self._x.T * (weighted**2 * sampling.row_counts)) @ self._x
        self._covariance = self._inverse @ self._variance @ self._inverse

    def distances(self, slopes: FloatArray, roots: FloatArray) -> FloatArray:
        """How far each function moves until its signed root is at ``roots``; NaN if unsolved."""
        return self._solved(slopes, roots, to_root=True)

    def statistics(self, slopes: FloatArray, distances: FloatArray) -> FloatArray:
        """Each function's statistic at that distance from its estimate; NaN if unsolved."""
        found = self._solved(slopes, distances, to_root=False)
        is_long = len(self._x) >= _ROWS_FOR_EACH * slopes.shape[1]
        for j in np.flatnonzero(np.isnan(found) & np.isfinite(distances) & is_long).tolist():
            size = np.abs(slopes[j]).max()
            found[j] = self._far_statistic(slopes[j] / size, distances[j] / size)
        return found

    def _solved(self, slopes: FloatArray, goals: FloatArray, *, to_root: bool) -> FloatArray:
        sizes = np.abs(slopes).max(axis=1)
        units = slopes / sizes[:, None]
        errors = np.sqrt(np.vecdot(units @ self._covariance, units))
        units, errors = units / errors[:, None], errors * sizes
        goals, found = goals if to_root else goals / errors, np.empty(len(goals))
        count = max(_AT_ONCE // len(self._x), 1)
        with progress(len(goals), "Finding limits") as advance:
            for begin in range(0, len(goals), count):
                part = slice(begin, begin + count)
                found[part] = self._iterate(units[part], goals[part], to_root)
                advance(len(found[part]))
        return found * errors if to_root else found

    def _iterate(self, slopes: FloatArray, goals: FloatArray, to_root: bool) -> FloatArray:
        """Here each function has a standard error of 1."""
        inverse, found, going = self._inverse, np.full(len(goals), np.nan), np.arange(len(goals))
        along = slopes @ self._covariance
        moves, multipliers = goals[:, None] * along, -goals[:, None] * slopes @ inverse
        for _ in range(_MOST_STEPS):
            value, by_multiplier, by_move = self._conditions(moves, multipliers)
            move = by_multiplier @ inverse - by_move @ self._covariance
            rise = -np.vecdot(move, slopes)  # The profile's slope, if the function stays.
            move += rise[:, None] * along
            multiplier = (by_move - rise[:, None] * slopes) @ inverse
            statistic = 2 * value + np.vecdot(by_multiplier, multiplier) + np.vecdot(by_move, move)
            root = np.copysign(np.sqrt(np.maximum(statistic, 0)), goals)
            further = ((goals - root) * root / rise if to_root else 0 * rise)[:, None]
            moves += move + further * along
            multiplier -= further * slopes @ inverse
            multipliers += multiplier
            unbalanced = by_multiplier - multiplier @ self._variance
            length = np.vecdot(multiplier @ self._variance, multiplier) + np.abs(
                np.vecdot(np.linalg.solve(self._variance, unbalanced.T).T, unbalanced)
            )
            done = length < _SETTLED
            found[going[done]] = (np.vecdot(moves, slopes) if to_root else root * root)[done]
            if not (kept := ~done & (length < 1 + goals * goals)).any():
                break
            going, slopes, goals, along, moves, multipliers = (
                each[kept] for each in (going, slopes, goals, along, moves, multipliers)
            )
        return found

    def _far_statistic(self, slopes: FloatArray, distance: float) -> float:
        """Damped steps; the result counts only if the profile is convex there."""
        x, counts, along = self._x, self._model.sampling.row_counts, self._covariance @ slopes
        move, multiplier = distance * along / (slopes @ along), np.zeros(len(slopes))
        (scores, curvatures), combined = self._scores(x @ move), np.zeros(len(x))
        divisors, last, stale, inverses = np.ones(len(x)), math.inf, True, None
        for _ in range(_MOST_STEPS):
            masses = counts / divisors
            by_multiplier, by_move = (masses * scores) @ x, (masses * combined * curvatures) @ x
            if stale:
                inverses = self._inverses(slopes, x @ move, combined, scores, curvatures)
            if inverses is None:
                return math.nan
            root, cross, spread = inverses
            white = root @ by_multiplier
            gradient = by_move + white @ cross
            step = -spread @ gradient
            change = (white + cross @ step) @ root
            if (length := float(white @ white - step @ gradient)) < _SETTLED:
                return float(2 * np.log(divisors) @ counts + white @ white + step @ gradient)
            stale, last, share = not length < _CONTRACTION * last, length, 1.0
            for _ in range(_MOST_STEPS):
                scores, curvatures = self._scores(x @ (move + share * step))
                combined = x @ (multiplier + share * change)
                if (1 + combined * scores > _LEAST_LEFT * divisors).all():
                    break
                share, stale = share / 2, True
            move, multiplier = move + share * step, multiplier + share * change
            divisors = 1 + combined * scores
        return math.nan

    @cached_property
    def _coarse(self) -> NDArray[np.float32]:
        """The design in single precision, which is enough for slopes that only direct the steps."""
        return self._x.astype(np.float32)

    def _inverses(
        self,
        slopes: FloatArray,
        eta: FloatArray,
        combined: FloatArray,
        scores: FloatArray,
        curvatures: FloatArray,
    ) -> tuple[FloatArray, FloatArray, FloatArray] | None:
        """The whitening of the equations, their whitened Jacobian, and the inverse of the profile's
        Hessian where the function is held; None unless that is positive definite."""
        x, divisors = self._coarse, 1 + combined * scores
        masses = self._model.sampling.row_counts / divisors**2
        third = (self._scores(eta + _STEP)[1] - curvatures) / _STEP
        by_rows = (
            scores * scores,
            curvatures,
            combined * (third * divisors - combined * curvatures**2),
        )
        variance, jacobian, hessian = (
            np.asarray((x.T * (masses * own).astype(x.dtype)) @ x, np.float64) for own in by_rows
        )
        if (root := _whitening(variance)) is None:
            return None
        cross = root @ jacobian
        hessian += cross.T @ cross
        if (own := _whitening(hessian + np.outer(slopes, slopes) * np.abs(hessian).sum())) is None:
            return None
        along = (spread := own.T @ own) @ slopes
        return root, cross, spread - np.outer(along, along / (along @ slopes))

    def _conditions(self, moves: FloatArray, multipliers: FloatArray) -> tuple[FloatArray, ...]:
        """W, and its gradients in λ and in the coefficients, for each point."""
        x, counts = self._x, self._model.sampling.row_counts
        (scores, curvatures), combined = self._scores(moves @ x.T), multipliers @ x.T
        divisors = 1 + combined * scores
        masses = counts / divisors
        return (
            np.log(divisors) @ counts,
            (masses * scores) @ x,
            (masses * combined * curvatures) @ x,
        )

    def _scores(self, changes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The rows' weighted scores and their slopes, after these changes of their predictor."""
        model, count = self._model, changes.size // len(self._x)
        eta, trials, weights = (
            (changes + self._eta).ravel(),
            model.predictors.trials,
            model.sampling.weights,
        )
        w = [eta] if trials is None else [eta, np.tile(trials, count)]
        terms = model.law.terms(np.tile(model.observations.x, count), w)
        scores, curvatures = (own.reshape(changes.shape) for own in terms[1:])
        return (scores, curvatures) if weights is None else (scores * weights, curvatures * weights)


def _whitening(matrix: FloatArray) -> FloatArray | None:
    """R with RᵀR the inverse of ``matrix``; None unless that is positive definite."""
    factor, failed = dpotrf(matrix, lower=True)
    return (
        None
        if failed or not np.isfinite(factor).all()
        else np.asarray(dtrtri(factor, lower=True)[0])
    )
