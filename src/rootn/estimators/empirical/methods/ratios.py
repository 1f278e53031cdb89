"""The ratio against the χ² law: as it stands, adjusted, or rescaled by Bartlett's factor."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.diagnosis import rivals
from rootn.estimators.empirical.profiles import profile_of
from rootn.estimators.empirical.ratio import SIZE, Ratio
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.results import TestResult
from rootn.models.equations import Equations
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval, Profile, holds, union
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray


class PlainRatio(ProfileRatio):
    explanation = "the empirical likelihood ratio's against a χ² law, which needs a large sample"
    ratio_name = "Empirical likelihood ratio"
    solution: EmpiricalSolution

    @property
    def applies(self) -> bool:
        return self.solution.equations.sampling.dependence is None

    def profile(self, target: Target) -> Profile:
        return self.solution.profile(target)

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

    def profile(self, target: Target) -> Profile:
        return _Safeguarded(self.solution, target)

    def tested(self, df: int) -> tuple[Ratio, Sequence[Minimum]]:
        """An adjusted statistic that could not reach its 5% point gives way to the plain one."""
        reaches = _reachable(self.solution, chdtri(df, SIZE))
        return self.solution.adjusted if reaches else super().tested(df)

    def set(self, target: Target, level: float) -> list[Interval]:
        return opened(self.solution.equations, super().set(target, level), level)

    def test(self, target: Target, values: FloatArray) -> TestResult:
        result, beyond = (
            super().test(target, values),
            all_on_one_side(self.solution.equations, values),
        )
        return replace(result, pvalue=max(result.pvalue, beyond))


class Bartlett(PlainRatio):
    name = "bartlett"
    explanation = "the empirical likelihood ratio's, rescaled by Bartlett's factor"
    ratio_name = "Bartlett-corrected empirical likelihood ratio"

    @property
    def applies(self) -> bool:
        return super().applies and self.solution.equations.averaged is not None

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


def opened(equations: Equations, pieces: list[Interval], level: float) -> list[Interval]:
    """A quantile's interval has no end on a side where all the data may well fall short of it."""
    if equations.ranks is None:
        return pieces
    sides = zip(pieces[0], (-math.inf, math.inf), strict=True)
    low, high = (
        far if all_on_one_side(equations, np.array([far])) > 1 - level else end
        for end, far in sides
    )
    return [(low, high)]


def all_on_one_side(equations: Equations, values: FloatArray) -> float:
    """For a quantile beyond the data, the chance of that; otherwise 0."""
    if (ranks := equations.ranks) is None or ranks.values[0] <= values[0] < ranks.values[-1]:
        return 0.0
    return float(
        (1 - ranks.q if values[0] < ranks.values[0] else ranks.q) ** equations.sampling.nobs
    )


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
        pieces = self._adjusted.ends(cutoff) if _reachable(self._solution, cutoff) else []
        if not pieces or math.isinf(pieces[0][0]) or math.isinf(pieces[-1][1]):
            self._shown, pieces = self._plain, self._plain.ends(cutoff)
        if len(self._minima) == 1:
            return pieces
        places = map(self._place, [self._minima[0], *rivals(ratio, self._minima, level)])
        if not (left_out := [place for place in places if not holds(pieces, place)]):
            return pieces
        passing = chdtri(max(ratio.df, 1), 1 - level) - 2 * self._best
        wider = self._plain.ends(max(float(passing), cutoff))
        return union(pieces + [own for own in wider if any(holds([own], p) for p in left_out)])

    def curve(self, places: FloatArray) -> FloatArray:
        """Of the profile that the last call of `ends` used."""
        return self._shown.curve(places)


def _reachable(solution: EmpiricalSolution, cutoff: float) -> bool:
    """Whether the adjusted profile can rise above ``cutoff``."""
    ceiling = dual.adjusted_ceiling(solution.equations.sampling.nobs)
    return cutoff < ceiling - 2 * solution.best.value
