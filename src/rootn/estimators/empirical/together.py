"""Many points of the profiles of a regression with one coordinate, solved for at once.

At each, W is stationary in λ, and its gradient in the coefficients is parallel to the function's.
Newton's method for all the conditions, with the slopes that they have at the estimate, needs only
products of the design with a matrix. It converges where the probabilities stay near 1/n.
"""

import numpy as np

from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

# Rows times points worked on at once, which keeps them in the processor's cache.
_AT_ONCE = 2**16
_MOST_STEPS = 40
# A step's squared length in standard errors. W is stationary, so its error is no more than this.
_SETTLED = 1e-9


class Together:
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
        return self._solved(slopes, distances, to_root=False)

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

    def _conditions(self, moves: FloatArray, multipliers: FloatArray) -> tuple[FloatArray, ...]:
        """W, and its gradients in λ and in the coefficients, for each point."""
        model, x, count = self._model, self._x, len(moves)
        eta, sampling, trials = moves @ x.T + self._eta, model.sampling, model.predictors.trials
        w = [eta.ravel()] if trials is None else [eta.ravel(), np.tile(trials, count)]
        terms = model.law.terms(np.tile(model.observations.x, count), w)
        scores, curvatures = (own.reshape(eta.shape) for own in terms[1:])
        combined = multipliers @ x.T
        if sampling.weights is not None:
            scores, curvatures = scores * sampling.weights, curvatures * sampling.weights
        divisors = 1 + combined * scores
        masses = sampling.row_counts / divisors
        value = np.log(divisors) @ sampling.row_counts
        return value, (masses * scores) @ x, (masses * combined * curvatures) @ x
