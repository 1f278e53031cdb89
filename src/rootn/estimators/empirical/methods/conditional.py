"""Sets for the coefficients of a linear model that hold however weak its instruments are."""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc, stdtr, stdtrit

from rootn.estimators.empirical.methods.jackknife import JackknifeRatio
from rootn.estimators.empirical.reduced_form import ReducedForm
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.covariance import Covariance, normalised
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.results import TestResult
from rootn.optimize.profile import union
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

# The line is looked at in this many equal angles, and at these multiples of the standard error.
_ANGLES, _ERRORS = 65, np.array([0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 20, 50])
# A share of a function's slope that is no more than rounding.
_NEGLIGIBLE = 1e-8
# Anderson and Rubin's set shrinks to nothing as the instruments disagree. Where its best p-value
# is below this, so that some usual level has no set, the jackknife's joins it.
_DISAGREE = 0.1
# The highest p-value along the line is closed in on this many times, by this many points.
_ZOOMS, _POINTS = 6, 13


class ConditionalRatio(IntervalMethod):
    """A function of several coefficients is left to the jackknife."""

    name = "clr"
    explanation = (
        "the conditional likelihood ratio's (with several endogenous terms, Anderson and Rubin's), "
        "which hold however weak the instruments are"
    )
    solution: EmpiricalSolution

    def __init__(self, solution: EmpiricalSolution, form: ReducedForm) -> None:
        super().__init__(solution)
        self._form, self._jackknife = form, JackknifeRatio(solution)
        self._lines: dict[int, _CoefficientLine] = {}

    def sets(self, target: Target, level: float) -> Sets:
        sets, which = Sets(np.empty((target.size, 2))), self._coefficients(target)
        for j, (index, factor) in which.items():
            line = self._line(index)
            pieces = [(min(ends), max(ends)) for ends in factor * line.set(level)]
            if line.disagrees:
                pieces += self._jackknife.sets(target.take([j]), level).pieces(0)
            sets.put(np.array([j]), Sets.of([union(pieces) or [(math.nan, math.nan)]]))
        if len(others := np.setdiff1d(np.arange(target.size), list(which))):
            sets.put(others, self._jackknife.sets(target.take(others), level))
        return sets

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        which, pvalues = self._coefficients(target), np.zeros(target.size)
        for j in range(target.size):
            if j in which:
                pvalues[j] = self._line(which[j][0]).test(values[j] / which[j][1]).pvalue
            if j not in which or self._line(which[j][0]).disagrees:
                pvalues[j] = np.maximum(
                    pvalues[j], self._jackknife.pvalues(target.take([j]), values[[j]])[0]
                )
        return pvalues

    def test(self, target: Target, values: FloatArray) -> TestResult:
        which, slopes = self._coefficients(target), target.jacobian(self.solution.u)
        if target.size == 1 and which:
            line = self._line(which[0][0])
            if math.isnan((result := line.test(values[0] / which[0][1])).pvalue):
                raise EstimationError(
                    "This coefficient rests on one independent unit: it has no test."
                )
            others = [self._jackknife.test(target, values)] if line.disagrees else []
            return max([result, *others], key=lambda own: own.pvalue)
        if len(which) < target.size or any(self._line(j).is_control for j, _ in which.values()):
            return self._jackknife.test(target, values)
        sizes, units = normalised(slopes)
        constraints = units @ self._form.points
        constraints[:, 0] -= values / sizes
        span = null_space(constraints).T
        statistic, df = float(self._form.least(span[None])[0][0]), self._form.count + 1 - len(span)
        pvalue = float(chdtrc(df, statistic))
        return TestResult(name="Anderson–Rubin", statistic=statistic, pvalue=pvalue, df=df)

    def _coefficients(self, target: Target) -> dict[int, tuple[int, float]]:
        """The functions that are a multiple of one coefficient, each with that and the factor."""
        basis, found = self.solution.chart.basis, {}
        for j, slopes in enumerate(target.jacobian(self.solution.u) if target.linear else ()):
            pivot = np.abs(slopes).argmax()
            factors = slopes[pivot] / basis[:, pivot]
            misses = np.nan_to_num(
                np.abs(factors[:, None] * basis - slopes).max(axis=1), nan=np.inf
            )
            if misses.min() <= _NEGLIGIBLE * abs(slopes[pivot]):
                found[j] = int(misses.argmin()), float(factors[misses.argmin()])
        return found

    def _line(self, index: int) -> "_CoefficientLine":
        if index not in self._lines:
            self._lines[index] = _CoefficientLine(self._form, self.solution, index)
        return self._lines[index]


class _CoefficientLine:
    """The hypotheses along which one coefficient changes, by their angle from −π/2 to π/2.

    A control's set unites its t intervals over all the hypotheses that are kept.
    """

    def __init__(self, form: ReducedForm, solution: EmpiricalSolution, index: int) -> None:
        instruments = form.instruments
        (self._size,), (self._slopes,) = normalised(solution.chart.basis[[index]])
        self._form, self._values = form, self._slopes @ form.points
        self.is_control = np.abs(self._slopes @ instruments.exogenous).max(initial=0) > _NEGLIGIBLE
        axes = np.linalg.svd(self._values[None, 1:])[2]
        self._axes = np.column_stack([np.zeros(len(axes)), axes])
        self._estimate = form.hypothesis(solution.u)
        along = np.linalg.pinv(instruments.endogenous.T @ form.points[:, 1:])
        self._error = Covariance(solution.covariance).of(
            axes[:1] @ along @ instruments.endogenous.T
        )

    def set(self, level: float) -> FloatArray:
        """The ends of its pieces, (k, 2)."""
        from scipy.optimize import brentq

        angles, pvalues, b = self._grid
        kept, pieces = np.r_[False, pvalues > 1 - level, False], []

        def excess(angle: float) -> float:
            return float(self._at(np.array([angle]))[1][0]) - (1 - level)

        for first, last in np.flatnonzero(np.diff(kept)).reshape(-1, 2):
            brackets = [angles[at - 1 : at + 1] for at in (first, last) if 0 < at < len(angles)]
            ends = np.array([brentq(excess, *own, xtol=1e-13) for own in brackets])
            inside = np.append(angles[first:last], ends)
            centres, margins = (
                self._values[0] + np.tan(inside) * (self._values @ self._axes[0]),
                0.0,
            )
            if self.is_control:
                points = (
                    np.vstack([b[first:last], self._at(ends)[2]]) if brackets else b[first:last]
                )
                multiple = stdtrit(self._freedom, (1 + level) / 2)
                margins = multiple * self._form.margins(self._slopes, points)
            limits = np.array([centres - margins, centres + margins])
            limits[:, np.abs(inside) == math.pi / 2] *= np.inf
            pieces.append((limits.min(), limits.max()))
        return np.asarray(self._size * np.reshape(pieces, (-1, 2)))

    def test(self, value: float) -> TestResult:
        value, df = value / self._size, self._form.count - len(self._axes) + 1
        if not self.is_control:
            angle = np.arctan((value - self._values[0]) / (self._values @ self._axes[0]))
            statistic, pvalue = (float(own[0]) for own in self._at(np.array([angle]))[:2])
            if len(self._axes) > 1:
                return TestResult(name="Anderson–Rubin", statistic=statistic, pvalue=pvalue, df=df)
            return TestResult(
                name="Conditional likelihood ratio", statistic=statistic, pvalue=pvalue
            )
        angles, pvalues, b = self._grid
        for _ in range(_ZOOMS):
            ratios = (b @ self._values / b[:, 0] - value) / self._form.margins(self._slopes, b)
            both = np.minimum(pvalues, 2 * stdtr(self._freedom, -np.abs(ratios)))
            best = int(both.argmax())
            around = angles[max(best - 1, 0)], angles[min(best + 1, len(angles) - 1)]
            angles = np.linspace(*around, _POINTS)
            _, pvalues, b = self._at(angles)
        return TestResult(
            name="Projected t",
            statistic=float(ratios[best]),
            pvalue=float(both[best]),
            df_residual=self._freedom,
        )

    @cached_property
    def disagrees(self) -> bool:
        return len(self._axes) > 1 and bool(self._grid[1].max() < _DISAGREE)

    @cached_property
    def _freedom(self) -> float:
        return self._form.freedom(self._slopes, self._estimate)

    @cached_property
    def _grid(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Angles in order, with the p-value and the hypothesis of each."""
        near = self._estimate @ self._axes[0] + self._error * np.r_[-_ERRORS, 0, _ERRORS]
        angles = np.linspace(-math.pi / 2, math.pi / 2, _ANGLES)
        angles = np.union1d(angles, np.arctan(near[np.isfinite(near)]))
        return angles, *self._at(angles)[1:]

    def _at(self, angles: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each angle's statistic, p-value and hypothesis."""
        b = np.sin(angles)[:, None] * self._axes[0]
        b[:, 0] = np.cos(angles)
        if len(self._axes) == 1:
            return *self._form.conditional(b), b
        others = np.broadcast_to(self._axes[1:], (len(b), *self._axes[1:].shape))
        statistics, b = self._form.least(np.concatenate([b[:, None], others], axis=1))
        return statistics, chdtrc(self._form.count - len(self._axes) + 1, statistics), b
