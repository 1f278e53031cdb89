"""r* for a function that rests on a few events, among many coefficients under a canonical link.

Its constrained maxima lie nearly in a plane: that of the move which raises it, and of the first
bend in the profile's path. For a contrast of two levels of a factor, they are those two levels.
So r* is found for the model in that plane, with the other directions' part of log det J̃ to the
first order. Where the bounds on what that leaves out are too wide, there is no answer.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rootn.inference.covariance import normalised
from rootn.inference.likelihood import Likelihood
from rootn.inference.methods.adjustments import Canonical
from rootn.inference.methods.expansion.second_order import variance_slopes
from rootn.inference.methods.together import StackedRoots
from rootn.inference.solution import Solution
from rootn.models.chart import Chart, Parameter
from rootn.models.predictors import Linear
from rootn.models.row_model import RowModel
from rootn.optimize.criterion import Minimum
from rootn.optimize.targets import Contrasts, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

# What may be left out of r*, as a share of it: half of the 0.5% of an interval's width.
_TOLERANCE = 0.005
# A path that bends by less than this, in squared standard errors, is a line.
_STRAIGHT = 1e-12
# The rows' moves are found for several functions at once, up to this many numbers.
_AT_ONCE = 2**20


class Planes:
    """For linear functions. NaN is no answer."""

    def __init__(self, solution: Solution, likelihood: Likelihood, inverse: FloatArray) -> None:
        self._solution, self._model, self._inverse = solution, likelihood.model, inverse
        leverages = likelihood.map(lambda piece: piece.leverages(inverse)[0, 0])
        self._leverage, terms = np.concatenate(leverages), self._model.terms(solution.u)
        variances = -terms.hessian[0, 0] * self._model.sampling.row_counts
        self._variances = variances
        self._bends = variances * variance_slopes(self._model, terms.gradient)

    def limits(self, target: Target, z: float) -> FloatArray:
        limits = np.full((target.size, 2), np.nan)
        for j, (together, change) in enumerate(self._planes(target)):
            limits[j] = together.limits(change, z)[0]
        return np.asarray(target(self._solution.u)[:, None] + limits)

    def roots(self, target: Target, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        roots, changes = np.full((2, target.size), np.nan), values - target(self._solution.u)
        for j, (together, change) in enumerate(self._planes(target)):
            roots[:, [j]] = together.roots(change, changes[[j]])
        return roots[0], roots[1]

    def _planes(self, target: Target) -> Iterator[tuple[StackedRoots, Contrasts]]:
        """For each function, the solver in its plane, and its change from the estimate there."""
        model, u, main = self._model, self._solution.u, self._model.main
        assert main is not None
        sizes, slopes = normalised(target.jacobian(u))
        moves = slopes @ self._inverse
        errors = np.sqrt(np.vecdot(moves, slopes))
        moves, fitted = moves / errors[:, None], np.broadcast_to(main.values(u), len(main.x))
        step = max(_AT_ONCE // len(fitted), 1)
        with progress(target.size, "Finding limits") as advance:
            for begin in range(0, target.size if target.linear else 0, step):
                along = moves[begin : begin + step] @ main.x.T
                bent = self._fitted(along * along * self._bends)
                bent -= along * ((along * bent) @ self._variances)[:, None]
                lengths = (bent * bent) @ self._variances
                bent /= np.where(lengths > _STRAIGHT, np.sqrt(lengths), np.inf)[:, None]
                rests = (self._leverage - along * along - bent * bent).clip(min=0)
                responses = self._fitted(rests * self._bends)
                for k, j in enumerate(range(begin, begin + len(along))):
                    x = np.array([along[k], bent[k]] if bent[k].any() else [along[k]]).T
                    flat = _in_plane(model, replace(main, x=x, offset=fitted))
                    change = np.eye(1, x.shape[1]) * errors[j] * sizes[j]
                    yield _solver(flat, rests[k], responses[k]), Contrasts(flat.chart, change)
                    advance(1)

    def _fitted(self, scores: FloatArray) -> FloatArray:
        """How the rows' predictors would move if these (k, n) were added to their scores."""
        assert self._model.main is not None
        return np.asarray(scores @ self._model.main.x @ self._inverse @ self._model.main.x.T)


def _solver(flat: RowModel, rest: FloatArray, response: FloatArray) -> StackedRoots:
    likelihood, origin = Likelihood(flat), np.zeros(flat.predictors.width)
    value, _, hessian = likelihood.derivatives(origin)
    best = Minimum(origin, value, origin.astype(np.int64), hessian)
    return StackedRoots(Solution(likelihood, [best]), _WithTheRest(flat, hessian, rest, response))


class _WithTheRest(Canonical):
    """The adjustment in a plane, whose columns are orthonormal in the rows' variances."""

    def __init__(
        self, flat: RowModel, hessian: FloatArray, rest: FloatArray, response: FloatArray
    ) -> None:
        """``rest`` is each row's leverage outside the plane, and ``response`` how that part of
        log det J̃ responds to the row's score."""
        origin = np.zeros(len(hessian))
        super().__init__(origin, hessian, origin == 0)
        assert flat.main is not None
        self._flat, self._x = flat, flat.main.x
        self._scores, self._variances = self._by_rows(origin)
        self._rest, self._response = (
            rest,
            response - self._x @ (response * self._variances @ self._x),
        )

    def __call__(self, u: FloatArray, slopes: FloatArray, log_bordered: Any) -> Any:
        scores, variances = self._by_rows(u)
        scores, growth = scores - self._scores, variances - self._variances
        in_plane = scores @ self._x
        # Twice the most that a move out of the plane could gain, and how log det J̃ would follow.
        gain = np.abs((scores * scores) @ (1 / self._variances) - np.vecdot(in_plane, in_plane))
        followed = scores @ self._response
        curving = (growth * np.log(variances / self._variances)) @ self._rest
        holds = (gain + np.abs(followed) + curving) / 2 < _TOLERANCE * np.maximum(
            -np.vecdot(in_plane, u), 1
        )
        adjusted = super().__call__(u, slopes, log_bordered + growth @ self._rest)
        return np.where(holds, adjusted, np.nan)

    def _by_rows(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        (_, scores, hessian), counts = self._flat.terms(u), self._flat.sampling.row_counts
        return scores[0] * counts, 1e-300 - hessian[0, 0] * counts


def _in_plane(model: RowModel, main: Linear) -> RowModel:
    size = main.x.shape[1]
    predictors = replace(model.predictors, linear=(main,), blocks=(slice(0, size),))
    parameters = [Parameter(name) for name in ("along", "across")[:size]]
    return replace(
        model, predictors=predictors, chart=Chart.around(parameters, np.zeros(size), np.ones(size))
    )
