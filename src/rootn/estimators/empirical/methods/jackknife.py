"""The plain ratio, at the cut-off that makes its interval as wide as the jackknife's."""

import math
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtrit

from rootn.estimators.empirical.left_out import SATURATED, Reference
from rootn.estimators.empirical.methods.ratios import PlainRatio, all_on_one_side, opened
from rootn.inference.covariance import Covariance, normalised, quadratic
from rootn.inference.methods.base import Sets
from rootn.inference.methods.jackknife import JackknifeT, LazyJackknife
from rootn.inference.methods.wald import Wald
from rootn.inference.results import TestResult
from rootn.models.equations.ranks import Ranks
from rootn.optimize.profile import union
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

# A region's cut-off depends on the direction, and is sought in this many.
_DIRECTIONS = 12


class JackknifeRatio(PlainRatio):
    """The cut-off is h²/V, for the jackknife's half-width h and the plain sandwich's variance V."""

    name = "jackknife"
    explanation = (
        "the empirical likelihood ratio's, at a cut-off set by how far the estimate moves when "
        "each independent unit is left out (the jackknife)"
    )
    ratio_name = "Empirical likelihood ratio (jackknife)"

    @property
    def applies(self) -> bool:
        return self.solution.is_regular or not self.solution.equations.sampling.plain

    def cutoff(self, target: Target, level: float) -> float:
        """Of two functions, the largest in any direction."""
        if target.size == 1:
            return float(self.cutoffs(target, level)[0])
        angles = np.linspace(0, math.pi, _DIRECTIONS, endpoint=False)
        errors = Covariance(self.solution.sandwich).of(target.jacobian(self.solution.u))
        gaps = errors * np.column_stack([np.cos(angles), np.sin(angles)])
        return float(self.joint_cutoffs(target, target(self.solution.u) - gaps, level).max())

    def joint_cutoffs(self, target: Target, values: FloatArray, level: float) -> FloatArray:
        return np.array([self._reference(target, own).cutoff(level) for own in values])

    def cutoffs(self, target: Target, level: float) -> FloatArray:
        inflation, freedom = self._laws(target)
        cutoffs = inflation * stdtrit(freedom, (1 + level) / 2) ** 2
        if self._spans_rivals:
            passing = self.solution.overid.cutoff(level) - 2 * self.solution.best.value
            cutoffs = np.where(passing > cutoffs, passing, cutoffs)
        return np.asarray(cutoffs)

    def sets(self, target: Target, level: float) -> Sets:
        cutoffs = self.cutoffs(target, level)
        sets = self.sets_within(target, np.minimum(cutoffs, self._ceiling))
        for j in (cutoffs > self._ceiling).nonzero()[0].tolist():
            if not np.isnan((wider := self._t.sets(target.take([j]), level)).limits).any():
                sets.put(np.array([j]), Sets.of([union(sets.pieces(j) + wider.pieces(0))]))
        return sets if self.solution.equations.ranks is None else opened(*self._ranks, sets, level)

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        return self._tested(target, values)[2]

    def test(self, target: Target, values: FloatArray) -> TestResult:
        if target.size == 1:
            statistic, freedom, pvalue = (float(own[0]) for own in self._tested(target, values))
        else:
            law, rise = self._reference(target, values), self.profile(target).statistic(values)
            if rise > self._ceiling and self.solution.is_regular:
                wald = Wald(self.solution, Covariance(self.solution.sandwich))
                rise = max(wald.test(target, values).statistic, self._ceiling)
            statistic, freedom, pvalue = law.scale * rise, law.df_residual or 0.0, law.pvalue(rise)
        if math.isnan(pvalue):
            raise EstimationError(
                "The jackknife cannot test this: it rests on one independent unit, or there are no "
                "more units than values to test."
            )
        return TestResult(
            name=self.ratio_name,
            statistic=statistic,
            pvalue=pvalue,
            df=target.size,
            df_residual=freedom,
        )

    def _tested(self, target: Target, values: FloatArray) -> tuple[FloatArray, ...]:
        """Each function's F statistic, its second degrees of freedom, and its p-value."""
        (inflation, freedom), rises = self._laws(target), self._rises(target, values)
        statistics = np.minimum(rises, self._ceiling) / inflation
        for j in np.flatnonzero(rises > self._ceiling).tolist():
            ratio = self._t.ratios(target.take([j]), values[[j]])[0]
            statistics[j] = math.inf if math.isnan(ratio) else np.maximum(ratio**2, statistics[j])
        pvalues = fdtrc(1, freedom, statistics)
        if self._spans_rivals:
            totals = self.solution.best.value + rises / 2
            pvalues = np.maximum(pvalues, np.nan_to_num(list(map(self.solution.pvalue, totals))))
        if self.solution.equations.ranks is not None:
            pvalues = np.maximum(pvalues, [all_on_one_side(*self._ranks, own) for own in values])
        return statistics, freedom, pvalues

    def _rises(self, target: Target, values: FloatArray) -> FloatArray:
        """Each function's statistic, or at least the ceiling."""
        solution, rises = self.solution, np.full(target.size, np.nan)
        if target.linear and solution.together is not None:
            gaps = values - target(solution.u)
            rises = solution.together.statistics(target.jacobian(solution.u), gaps)
        for j in np.flatnonzero(np.isnan(rises)).tolist():
            profile = solution.profile(target.take([j]))
            rises[j] = profile.statistic_below(values[[j]], self._ceiling)
        return rises

    def _laws(self, target: Target) -> tuple[FloatArray, FloatArray]:
        """Each function's jackknife variance over the sandwich's, and its degrees of freedom."""
        solution, slopes = self.solution, target.jacobian(self.solution.u)
        units = normalised(slopes)[1]
        inflation = solution.jackknife.of(units) ** 2 / quadratic(solution.sandwich, units)
        if solution.equations.ranks is not None:  # Clusters may split evenly at it by chance.
            inflation = np.fmax(inflation, 1.0)
        return inflation, solution.jackknife.degrees_of_freedom(slopes)

    def _reference(self, target: Target, values: FloatArray) -> Reference:
        solution, u = self.solution, self.solution.u
        gaps = np.nan_to_num(target(u) - values)
        return Reference.along(solution.jackknife, solution.sandwich, target.jacobian(u), gaps)

    @property
    def _ceiling(self) -> float:
        equations = self.solution.equations
        return SATURATED * equations.sampling.nobs if equations.ranks is None else math.inf

    @property
    def _t(self) -> JackknifeT:
        return JackknifeT(self.solution, LazyJackknife(lambda: self.solution.jackknife))

    @cached_property
    def _spans_rivals(self) -> bool:
        """Whether the set also holds all that passes the over-identification test."""
        return self.solution.criterion.df > 0 and bool(self.solution.rivals())

    @cached_property
    def _ranks(self) -> tuple[Ranks, float]:
        """A quantile's data, and how many independent rows would say as much of it."""
        solution, ranks = self.solution, self.solution.equations.ranks
        assert ranks is not None
        sampling = solution.equations.sampling
        g = solution.equations.values(solution.u)[0]
        inflation = self._laws(Parameters(solution.chart, [0]))[0][0]
        variance = inflation * (g * g) @ solution.equations.share / (ranks.q * (1 - ranks.q))
        return ranks, sampling.nobs / max(float(variance), 1.0)
