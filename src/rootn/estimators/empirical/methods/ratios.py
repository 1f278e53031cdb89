"""The ratio against the χ² law: as it stands, adjusted, or rescaled by Bartlett's factor."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.profiles import profile_of, surface
from rootn.estimators.empirical.ratio import SIZE, Ratio
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.covariance import Covariance
from rootn.inference.methods.base import Sets
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.results import TestResult
from rootn.models.equations import Equations
from rootn.models.equations.ranks import Ranks
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval, Profile, holds, union
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

# An adjusted statistic that cannot reach this many times its cut-off is tried at this many times
# Wald's limits. A set that reaches so far is taken to have no end.
_ROOM, _FAR = 3.0, 10.0


class PlainRatio(ProfileRatio):
    explanation = "the empirical likelihood ratio's against a χ² law, which needs a large sample"
    ratio_name = "Empirical likelihood ratio"
    solution: EmpiricalSolution
    _is_plain = True

    @property
    def applies(self) -> bool:
        return self.solution.equations.sampling.dependence is None

    def profile(self, target: Target) -> Profile:
        return self.solution.profile(target)

    def cutoffs(self, target: Target, level: float) -> FloatArray:
        """Of each function on its own."""
        return np.array([self.cutoff(target.take([j]), level) for j in range(target.size)])

    def joint_cutoffs(self, target: Target, values: FloatArray, level: float) -> FloatArray:
        """Of the test of each row of ``values``."""
        return np.full(len(values), self.cutoff(target, level))

    def sets(self, target: Target, level: float) -> Sets:
        return self.sets_within(target, self.cutoffs(target, level))

    def sets_within(self, target: Target, cutoffs: FloatArray) -> Sets:
        """Where each function's statistic is at most its cut-off; no set where that is NaN."""
        solution, sets = self.solution, Sets(np.full((target.size, 2), np.nan))
        if target.linear and self._is_plain and solution.together is not None:
            slopes = target.jacobian(solution.u).repeat(2, axis=0)
            moves = solution.together.distances(slopes, np.outer(np.sqrt(cutoffs), [-1, 1]).ravel())
            sets.limits = target(solution.u)[:, None] + moves.reshape(-1, 2)
        (left,) = (np.isnan(sets.limits.sum(axis=1)) & (cutoffs == cutoffs)).nonzero()
        with progress(len(left), "Finding limits") as advance:
            for j in left.tolist():
                pieces = self.profile(target if target.size == 1 else target.take([j])).ends(
                    float(cutoffs[j])
                )
                sets.limits[j] = pieces[0][0], pieces[-1][1]
                sets.split |= {j: pieces} if len(pieces) > 1 else {}
                advance(1)
        return sets

    def tested(self, df: int) -> tuple[Ratio, Sequence[Minimum]]:
        """The ratio by which so many values are tested, and its minima."""
        return self.solution.criterion, self.solution.minima

    def test(self, target: Target, values: FloatArray) -> TestResult:
        rise = profile_of(*self.tested(target.size), target).statistic(values)
        statistic, df = rise / self.factor(target), target.size
        pvalue = float(chdtrc(df, statistic))
        return TestResult(name=self.ratio_name, statistic=statistic, pvalue=pvalue, df=df)


class Adjusted(PlainRatio):
    name = "adjusted"
    explanation = "the adjusted empirical likelihood ratio's, against a χ² law"
    ratio_name = "Adjusted empirical likelihood ratio"
    _is_plain = False

    def profile(self, target: Target) -> Profile:
        return _Safeguarded(self.solution, target)

    def tested(self, df: int) -> tuple[Ratio, Sequence[Minimum]]:
        """An adjusted statistic that could not reach its 5% point gives way to the plain one."""
        reaches = _reachable(self.solution, chdtri(df, SIZE))
        return self.solution.adjusted if reaches else super().tested(df)

    def sets(self, target: Target, level: float) -> Sets:
        sets, equations = super().sets(target, level), self.solution.equations
        if equations.ranks is None:
            return sets
        return opened(equations.ranks, equations.sampling.nobs, sets, level)

    def test(self, target: Target, values: FloatArray) -> TestResult:
        result, equations = super().test(target, values), self.solution.equations
        if equations.ranks is None:
            return result
        beyond = all_on_one_side(equations.ranks, equations.sampling.nobs, values[0])
        return replace(result, pvalue=max(result.pvalue, beyond))


class Bartlett(PlainRatio):
    name = "bartlett"
    explanation = "the empirical likelihood ratio's, rescaled by Bartlett's factor"
    ratio_name = "Bartlett-corrected empirical likelihood ratio"

    @property
    def applies(self) -> bool:
        equations = self.solution.equations
        return equations.averaged is not None and equations.sampling.plain

    def factor(self, target: Target) -> float:
        effects = target.jacobian(self.solution.u) @ self.solution.influence
        return bartlett_factor(effects, self.solution.equations)


def bartlett_factor(y: FloatArray, equations: Equations) -> float:
    """1 + a/n for the mean of the columns of ``y`` (DiCiccio, Hall and Romano)."""
    share = equations.share
    centred = y - (y @ share)[:, None]
    transform = dual.whitening(centred, share)
    if transform is None or not len(transform):
        return 1.0
    white = transform @ centred
    kurtosis = (white**2).sum(axis=0) ** 2 @ share
    skewness = sum((((white * (row * share)) @ white.T) ** 2).sum() for row in white)
    return float(1 + (kurtosis / 2 - skewness / 3) / len(white) / equations.sampling.nobs)


def opened(ranks: Ranks, count: float, sets: Sets, level: float) -> Sets:
    """A quantile's interval has no end on a side where all the data may well fall short of it."""
    for side, end in enumerate((-math.inf, math.inf)):
        if all_on_one_side(ranks, count, end) > 1 - level:
            sets.limits[:, side] = end
    return sets


def all_on_one_side(ranks: Ranks, count: float, value: float) -> float:
    """For a quantile beyond ``count`` independent observations, the chance of that; else 0."""
    if ranks.values[0] <= value < ranks.values[-1]:
        return 0.0
    return float((1 - ranks.q if value < ranks.values[0] else ranks.q) ** count)


class _Safeguarded(Profile):
    """The adjusted statistic is bounded, so the plain one stands in where the set would have no
    end. And an optimum that passes the over-identification test is never left out of the set."""

    def __init__(self, solution: EmpiricalSolution, target: Target) -> None:
        super().__init__(solution.criterion, solution.minima, target)
        self._solution, self._plain = solution, solution.profile(target)
        self._shown = self._adjusted = profile_of(*solution.adjusted, target)

    def ends(self, cutoff: float) -> list[Interval]:
        self._shown, ratio, level = (
            self._adjusted,
            self._solution.criterion,
            float(chdtr(1, cutoff)),
        )
        pieces = self._adjusted.ends(cutoff) if self._has_ends(cutoff) else []
        if not pieces or math.isinf(pieces[0][0]) or math.isinf(pieces[-1][1]):
            self._shown, pieces = self._plain, self._plain.ends(cutoff)
        if len(self._minima) == 1:
            return pieces
        places = map(self._place, [self._minima[0], *self._solution.rivals(level)])
        if not (left_out := [place for place in places if not holds(pieces, place)]):
            return pieces
        passing = chdtri(max(ratio.df, 1), 1 - level) - 2 * self._best
        wider = self._plain.ends(max(float(passing), cutoff))
        return union(pieces + [own for own in wider if any(holds([own], p) for p in left_out)])

    def _has_ends(self, cutoff: float) -> bool:
        """Far out, a regression's adjusted profile is level until its means overflow."""
        solution, (ratio, minima) = self._solution, self._solution.adjusted
        if not _reachable(solution, cutoff):
            return False
        is_doubtful = not _reachable(solution, _ROOM * cutoff) and len(solution.u) > 1
        if not (is_doubtful and solution.is_regular and solution.equations.averaged is None):
            return True
        error = Covariance(solution.covariance).of(self._target.jacobian(solution.u))[0]
        far = self._place(minima[0]) + _FAR * error * math.sqrt(cutoff) * np.array([[-1], [1]])
        return bool((surface(ratio, minima, self._target, far) > cutoff).all())

    def curve(self, places: FloatArray) -> FloatArray:
        """Of the profile that the last call of `ends` used."""
        return self._shown.curve(places)


def _reachable(solution: EmpiricalSolution, cutoff: float) -> bool:
    """Whether the adjusted profile can rise above ``cutoff``."""
    ceiling = dual.adjusted_ceiling(solution.equations.sampling.nobs)
    return cutoff < ceiling - 2 * solution.best.value
