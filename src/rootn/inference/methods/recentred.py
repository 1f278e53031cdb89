"""The jackknife's limits for a spread or a shape, whose estimate many coefficients bias.

Fitted coefficients β absorb some of the noise, so a spread c is estimated too low. The slope of the
criterion in c is off by about ½ tr(V ∂J/∂c), where J is the curvature in β and V is β's covariance.
For independent rows this is the adjustment of Cox and Reid, "Parameter orthogonality and
approximate conditional inference".
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from rootn.inference.covariance import quadratic
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.jackknife import JackknifeT
from rootn.inference.methods.outer import Outer
from rootn.models.row_model import RowModel
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

# The bias is about tr(JV) / √(2n) of the model's errors. Below this many of the jackknife's, it
# moves a limit by under 0.5% of the width.
_SLIGHT = 0.02
_STEP = 1e-3


def recentred(method: JackknifeT, model: RowModel) -> IntervalMethod:
    """``method``, whose limits for functions of the other parameters also allow for that bias."""
    solution, main = method.solution, np.arange(len(method.solution.u)) < model.main_width
    regular = solution.free.all() and solution.condition.separation is None
    if not (regular and method.applies and 1 < main.sum() < len(main) < model.nobs):
        return method
    return Recentred(method, main, model.nobs)


class Recentred(Outer):
    """The outer limits of the intervals around the estimate and around the corrected one."""

    name = JackknifeT.name

    def __init__(self, method: JackknifeT, main: BoolArray, nobs: int) -> None:
        super().__init__(method, method, ~main)
        self.explanation, self._jackknife = method.explanation, method
        self._main, self._nobs = main, nobs
        del self.second  # It is found when it is first needed.

    @cached_property
    def second(self) -> IntervalMethod:  # type: ignore[override]
        method, solution = self._jackknife, self.solution
        if (shift := _shift(method, self._main, self._nobs)) is None:
            return method
        centre = (solution.u + shift).clip(solution.chart.low, solution.chart.high)
        moved = replace(solution, minima=[replace(solution.best, u=centre)])
        return JackknifeT(moved, method.lazy)

    @property
    def applies(self) -> bool:
        return self._jackknife.applies

    def _widened(self, target: Target) -> IntArray:
        which = super()._widened(target)
        return which[:0] if len(which) and self.second is self._jackknife else which


def _shift(method: JackknifeT, main: BoolArray, nobs: int) -> FloatArray | None:
    """What removes the bias; None if that is slight or cannot be found."""
    solution, jackknife, block = method.solution, method.lazy.built, np.ix_(main, main)
    if solution.best.hessian is None:
        return None
    curvature, axes = solution.best.hessian[block], np.zeros((main.sum(), len(main)))
    sizes, directions = np.linalg.eigh(curvature)
    axes[:, main] = directions.T
    excess = np.average(jackknife.bias(axes), weights=sizes * quadratic(jackknife.inverse, axes))
    # The jackknife sees the dependence, but not the coefficients that rest on one unit.
    spread = max(
        jackknife.matrix[block] / excess,
        jackknife.inverse[block] * nobs / (nobs - main.sum()),
        key=lambda covariance: np.vdot(covariance, curvature),
    )
    absorbed = float(np.vdot(spread, curvature))
    others = np.eye(len(main))[~main]
    inflation = np.min(jackknife.of(others) / np.sqrt(quadratic(jackknife.inverse, others)))
    if not absorbed > _SLIGHT * math.sqrt(2 * nobs) * inflation:
        return None
    slopes = np.zeros(len(main))
    for j in np.flatnonzero(~main):
        near = solution.criterion.derivatives(solution.u + _STEP * (np.arange(len(main)) == j))[2]
        slopes[j] = np.vdot(spread, near[block] - curvature) / (2 * _STEP)
    # So damped, the step multiplies a normal variance by n / (n − p).
    shift = -jackknife.inverse @ slopes * math.log1p(absorbed / nobs) / (absorbed / nobs)
    return np.asarray(shift) if np.isfinite(shift).all() else None
