"""The optimum of an empirical likelihood, as its interval methods need it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtri

from rootn.estimators.empirical import left_out
from rootn.estimators.empirical.left_out import Reference
from rootn.estimators.empirical.profiles import RatioProfile, profile_of
from rootn.estimators.empirical.ratio import ROOT, SIZE, Ratio
from rootn.estimators.empirical.reduced_form import ReducedForm
from rootn.estimators.empirical.smoothness import whitened_slopes
from rootn.estimators.empirical.together import StackedRatios
from rootn.inference.jackknife import EquationJackknife, Jackknife
from rootn.inference.solution import Solution
from rootn.models.equations import Equations
from rootn.models.equations.quasi import is_linear
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.search import search_from
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class EmpiricalSolution(Solution):
    """Callers silence NumPy's warnings."""

    criterion: Ratio
    covariance: FloatArray
    """(DᵀS⁻¹D)⁻¹/n; all NaN where a flag says why it does not hold."""
    multiplier: FloatArray
    """λ, of the equations as they are computed."""
    tilts: FloatArray
    """Each row's λᵀg."""

    @property
    def equations(self) -> Equations:
        return self.criterion.equations

    @cached_property
    def is_regular(self) -> bool:
        return not self.condition.irregular and bool(self.free.all())

    @cached_property
    def adjusted(self) -> tuple[Ratio, Sequence[Minimum]]:
        """The adjusted ratio, and its minima."""
        ratio, minima = self.criterion.variant(adjusted=True), self.minima
        if all(found.value <= ROOT for found in minima):  # The added row leaves a root a root.
            return ratio, minima
        moved = search_from(ratio, [found.u for found in minima]) or minima
        if ratio.smoothness.rough:
            moved = [replace(found, hessian=minima[0].hessian) for found in moved]
        return ratio, moved

    @cached_property
    def influence(self) -> FloatArray:
        """Each row's on the coordinates, (q, n); at an atom, only up to a factor."""
        equations, sampling = self.equations, self.equations.sampling
        g = equations.values(self.u)
        if (ranks := equations.ranks) is not None:
            variance = self.covariance[0, 0] if not self.condition.irregular else 1.0
            effects = -g * math.sqrt(variance / (sampling.nobs * ranks.q * (1 - ranks.q)))
        else:
            transform, white = self._slopes
            effects = -(np.linalg.pinv(white) @ transform / sampling.nobs) @ g
        return left_out.centred(effects, sampling)

    @cached_property
    def jackknife(self) -> Jackknife:
        equations = self.equations
        has_slopes = self.is_regular and not self.criterion.smoothness.rough
        if equations.averaged is not None or not has_slopes:
            return EquationJackknife.of_influence(self.influence, equations.sampling)
        if self._is_peak and equations.row_model is not None:
            return left_out.of_score(equations.row_model, self.u)
        return left_out.of_equations(equations, self.u, self.multiplier)

    @property
    def sandwich(self) -> FloatArray:
        """The covariance of the jackknife's terms, were they independent and of no leverage."""
        return self.covariance if self._is_peak else self.jackknife.inverse

    @cached_property
    def overid(self) -> Reference:
        """The law of 2W at the global minimum, where there are surplus equations."""
        sampling = self.equations.sampling
        if sampling.dependence is None:
            return Reference(self.criterion.df)
        transform, white = self._slopes
        surplus = null_space(white.T).T[: self.criterion.df] @ transform
        return Reference.of_mean(surplus @ self.equations.values(self.u), sampling)

    def pvalue(self, value: float) -> float:
        """Of the test that W = ``value`` is the global minimum."""
        ratio = self.criterion
        return self.overid.pvalue(2 * value) if ratio.df else ratio.pvalue(value, self.best.value)

    def rivals(self, level: float = 1 - SIZE) -> list[Minimum]:
        """The other optima that pass the test, or that the profile cannot tell from the best."""
        best, *others = self.minima

        def separated(other: Minimum) -> bool:
            if not self.criterion.smoothness.rough or best.hessian is None:
                return True
            gap = other.u - best.u
            return bool(gap @ best.hessian @ gap > 2 * chdtri(len(gap), SIZE))

        def fits(other: Minimum) -> bool:
            is_near = 2 * (other.value - best.value) <= chdtri(1, 1 - level)
            return bool(is_near or self.pvalue(other.value) >= 1 - level)

        return [other for other in others if separated(other) and fits(other)]

    @cached_property
    def together(self) -> StackedRatios | None:
        """What solves many points of profiles at once, if the model allows."""
        model = self.equations.row_model
        if model is None or model.main is None or len(model.law.free) > 1 or len(self.minima) > 1:
            return None
        return StackedRatios(model, self.u) if model.law.analytic and self._is_peak else None

    @cached_property
    def reduced_form(self) -> ReducedForm | None:
        """Of a linear model with endogenous predictors."""
        model, instruments = self.equations.row_model, self.equations.instruments
        if model and instruments and instruments.endogenous.size and is_linear(model):
            return ReducedForm(model, instruments)
        return None

    def profile(self, target: Target) -> RatioProfile:
        return profile_of(self.criterion, self.minima, target)

    @cached_property
    def _slopes(self) -> tuple[FloatArray, FloatArray]:
        transform, white = whitened_slopes(self.equations, self.u, self.criterion.smoothness)
        return transform, np.nan_to_num(white)

    @cached_property
    def _is_peak(self) -> bool:
        """Whether the equations are a smooth score alone, at a maximum of its likelihood."""
        equations = self.equations
        if equations.row_model is None or equations.width > len(self.u):
            return False
        if equations.instruments or self.criterion.smoothness.rough or not self.is_regular:
            return False
        transform, white = self._slopes
        return covariance(-np.asarray(np.linalg.solve(transform, white))) is not None
