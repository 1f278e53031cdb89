"""The optimum of an empirical likelihood, as its interval methods need it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rootn.estimators.empirical.profiles import profile_of
from rootn.estimators.empirical.ratio import ROOT, Ratio
from rootn.estimators.empirical.smoothness import whitened_slopes
from rootn.inference.solution import Solution
from rootn.models.equations import Equations
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Profile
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

    @property
    def expected_counts(self) -> FloatArray:
        """Under the fitted probabilities, with half a row to spare for rounding."""
        return self.equations.share / (1 + self.tilts) * (self.equations.sampling.nobs + 0.5)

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
        """Each row's on the coordinates, (q, n); a quantile's only up to a factor."""
        g = self.equations.values(self.u)
        if self.equations.ranks is not None:  # An atom would leave the factor undefined.
            return -g
        transform, white = whitened_slopes(self.equations, self.u, self.criterion.smoothness)
        weights = np.linalg.pinv(np.nan_to_num(white)) @ transform / self.equations.sampling.nobs
        return np.asarray(-weights @ g)

    def profile(self, target: Target) -> Profile:
        return profile_of(self.criterion, self.minima, target)
