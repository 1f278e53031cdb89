"""The likelihood with Jeffreys' penalty, whose maximum is finite under separation.

Firth, "Bias reduction of maximum likelihood estimates"; Heinze and Schemper, "A solution to the
problem of separation in logistic regression".
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from rootn.inference.likelihood import Likelihood
from rootn.models.row_model import RowModel
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Derivatives, Minimum
from rootn.runtime.arrays import FloatArray

# The step in a row's linear predictor for the derivatives of its information.
_STEP = 1e-3
# Past this many operations, the Hessian keeps only each row's own part of the penalty's.
_CHEAP = 3e7


class PenalisedLikelihood(Likelihood):
    """Minus the log-likelihood, less ½ log det I, for a model with one linear predictor."""

    def __init__(self, model: RowModel) -> None:
        super().__init__(model)
        assert model.main is not None
        self._x, self._multipliers = model.main.x, model.nobs * model.sampling.share
        self.slack = 1.0  # The penalty is not concave, and its small ripples are no news.

    def value(self, u: FloatArray) -> float:
        return super().value(u) - self._penalty(self._information(u))[0]

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        value, gradient, hessian = super().derivatives(u, change)
        weights, x = self._information(u), self._x
        penalty, whitened = self._penalty(weights)
        if whitened is None:
            return math.inf, gradient, hessian
        far_behind, behind, ahead, far_ahead = (
            self._information(u, k * _STEP) for k in (-2, -1, 1, 2)
        )
        first = (8 * (ahead - behind) - (far_ahead - far_behind)) / (12 * _STEP)
        second = (ahead + behind - 2 * weights) / _STEP**2
        leverage = np.vecdot(whitened, whitened)
        hessian -= (x.T * (leverage * second / 2)) @ x
        if x.size * x.shape[1] ** 2 < _CHEAP:
            slopes = np.array(
                [((whitened.T * (first * column)) @ whitened).ravel() for column in x.T]
            )
            hessian += slopes @ slopes.T / 2
        else:
            hessian += (
                x.T * (np.abs(first) * leverage * np.abs(first) / (weights + 1e-300) / 2)
            ) @ x
        return value - penalty, gradient - (leverage * first / 2) @ x, hessian

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        return [*super().candidates(rng), np.zeros((1, len(self.low)))]

    def surrogate(self, rng: np.random.Generator) -> None:
        return None

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        return ()

    def _information(self, u: FloatArray, shift: float = 0.0) -> FloatArray:
        eta, *trials = self.model.predictors.values(u)
        information = self.model.law.information([eta + shift, *trials], len(self._x))
        assert information is not None
        return np.asarray(information[0, 0] * self._multipliers)

    def _penalty(self, weights: FloatArray) -> tuple[float, FloatArray | None]:
        """½ log det I, and the predictors whitened by I."""
        triangle, failed = dpotrf((self._x.T * weights) @ self._x, lower=True)
        if failed or not math.isfinite(triangle.sum()):
            return -math.inf, None
        whitened = solve_triangular(triangle, self._x.T, lower=True, check_finite=False).T
        return float(np.log(triangle.diagonal()).sum()), whitened
