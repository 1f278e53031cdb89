"""The profile likelihood with Barndorff-Nielsen's correction, whose error is of order 1/n."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtrc, ndtr, ndtri

from rootn.inference.covariance import Covariance
from rootn.inference.likelihood import Likelihood, telling_rows
from rootn.inference.methods.adjustments import (
    FAR,
    NEAR,
    Adjustment,
    Canonical,
    Covariances,
    Tangent,
)
from rootn.inference.methods.base import OneByOne, Sets
from rootn.inference.methods.expansion import Expansion, Planes
from rootn.inference.methods.profile import ProfileRatio, range_end
from rootn.inference.methods.together import Shortcut, StackedRoots, completed
from rootn.inference.regularity import support_movers
from rootn.inference.results import TestResult
from rootn.inference.solution import Solution
from rootn.models.row_model import RowModel
from rootn.optimize.constrained import ConstrainedMinimum, spread_at
from rootn.optimize.edges import close_rivals
from rootn.optimize.profile import Interval, Profile, union
from rootn.optimize.targets import Contrasts, Target
from rootn.runtime.arrays import BoolArray, FloatArray

# The secant step that follows a miss this small is exact to some seven digits.
_SETTLED = 1e-4
# A limit that this many tripled steps have not passed may not exist; a profile's walk decides.
_EXPANSIONS = 3
# On a link's scale, places ever nearer to a limiting family, where its scores still have digits.
_NEAR_LIMIT = (7.0, 9.0, 12.0, 15.0)
# Below this many observations the constrained fits cost too little to be worth avoiding.
_LONG = 1000
# With more coordinates than this, a Hessian costs far more than the rows' own terms.
_WIDE = 16
# Where a stand-in is allowed, the correction's expectations are summed over this many rows, and
# this many more for each coordinate.
_ROWS_SUMMED, _ROWS_FOR_EACH = 1500, 50


class RStar(OneByOne):
    """Where the correction does not exist, r stands for r*."""

    name = "rstar"
    explanation = "the profile likelihood's, corrected for the size of the sample (r*)"

    def __init__(self, solution: Solution, model: RowModel, *, expands: bool = False) -> None:
        """If it ``expands``, an `Expansion` stands in for r* in long data, where that is safe."""
        super().__init__(solution)
        self._model, self._ratio, self._expands = model, ProfileRatio(solution), expands

    @cached_property
    def applies(self) -> bool:
        solution, model, best = self.solution, self._model, self.solution.best
        condition, family = solution.condition, model.law.family
        if best.hessian is None or condition.kinked or len(condition.ends_met):
            return False
        several_peaks = any(not rival.edge.any() for rival in close_rivals(solution.minima))
        if several_peaks or model.sampling.weights is not None:
            return False
        if self._at_limit:
            return family.limit(model.theta(best.u), model.edges(best.edge)) is not None
        if self._support_moves:
            smooth = model.law.analytic and model.observations.plain and not family.discrete
            return smooth and spread_at(best) is not None
        return bool(self._finite.any()) and model.is_proper(best.u)

    def sets(self, target: Target, level: float) -> Sets:
        return completed(self.shortcuts(), super().sets, target, level)

    def set(self, target: Target, level: float) -> list[Interval]:
        if not self._corrects(target):
            return self._ratio.set(target, level)
        pieces = self._around_best(target, float(ndtri((1 + level) / 2)))
        if close_rivals(self.solution.minima):  # They are at an edge, and get no correction.
            return union([*pieces, *self._ratio.set(target, level)])
        return pieces

    def _around_best(self, target: Target, z: float) -> list[Interval]:
        profile = self._profile(target)
        root, centre = (
            _Root(self.solution, self._adjustment, profile, target),
            float(target(self.solution.u)[0]),
        )
        if target.linear and not self._at_limit:
            spread = spread_at(self.solution.best)
            assert spread is not None
            slopes = target.jacobian(self.solution.u)
            reach = z * min(
                float(Covariance(spread).of(slopes)[0]), 3 * float(np.abs(slopes).max())
            )
            return [(root.end(-1, z, centre - reach), root.end(1, z, centre + reach))]
        if len(pieces := profile.ends(z * z)) > 1:
            return pieces
        low, high = (
            root.end_near(sign, z, end) for sign, end in zip((-1, 1), pieces[0], strict=True)
        )
        return [(low, high)]

    def pvalues(self, target: Target, values: FloatArray) -> FloatArray:
        pvalues = 2 * ndtr(-np.abs(self._quick_statistics(target, values)))
        for j in np.flatnonzero(np.isnan(pvalues)).tolist():
            pvalues[j] = self._searched_test(target.take([j]), values[[j]]).pvalue
        return np.asarray(pvalues)

    def test(self, target: Target, values: FloatArray) -> TestResult:
        if target.size > 1:
            return self._joint_test(target, values)
        statistic = float(self._quick_statistics(target, values)[0])
        return self._searched_test(target, values) if math.isnan(statistic) else _result(statistic)

    def _quick_statistics(self, target: Target, values: FloatArray) -> FloatArray:
        """NaN where only a search will do."""
        statistics, rest = np.full(target.size, np.nan), np.arange(target.size)
        for shortcut in self.shortcuts():
            statistics[rest] = _short_of_zero(*shortcut.roots(target.take(rest), values[rest]))
            if not len(rest := np.flatnonzero(np.isnan(statistics))):
                break
        return statistics

    def shortcuts(self) -> Iterator[Shortcut]:
        """Ways to many answers at once, the cheapest first. Each is made only when it is needed."""
        if self._expansion is not None:
            yield self._expansion
        if StackedRoots.serves(self.solution):
            yield StackedRoots(self.solution, self._adjustment)
        elif self._expansion is not None and self._is_canonical and len(self.solution.u) > _WIDE:
            inverse = spread_at(self.solution.best)
            assert inverse is not None
            yield Planes(self.solution, self._likelihood, inverse)

    def _searched_test(self, target: Target, values: FloatArray) -> TestResult:
        if range_end(target, values) is not None or not self._corrects(target):
            return self._ratio.test(target, values)
        root = _Root(self.solution, self._adjustment, self._profile(target), target)
        plain, correction = root(float(values[0]))
        result = _result(float(_short_of_zero(plain, plain + correction)))
        others = [self._ratio.test(target, values)] if close_rivals(self.solution.minima) else []
        return max([result, *others], key=lambda each: each.pvalue)

    def _profile(self, target: Target) -> Profile:
        return Profile(self.solution.criterion, self.solution.minima[:1], target)

    def _joint_test(self, target: Target, values: FloatArray) -> TestResult:
        """The ratio as an F statistic, which is exact for a normal linear model."""
        ratio, count = self._ratio.test(target, values).statistic, target.size
        size = self._model.informative_size
        spare = size - max(int(self._model.predictors.coefficients.sum()), 1)
        if spare < 1:
            return self._ratio.test(target, values)
        statistic = float(np.expm1(ratio / size) * spare / count)
        pvalue = float(fdtrc(count, spare, statistic))
        return TestResult(
            name="Likelihood ratio F",
            statistic=statistic,
            pvalue=pvalue,
            df=count,
            df_residual=spare,
        )

    @cached_property
    def _finite(self) -> BoolArray:
        """The coordinates that separation has not sent to infinity."""
        separation = self.solution.condition.separation
        if separation is None:
            return np.ones(len(self.solution.u), bool)
        return np.asarray(~separation.directions.any(axis=1))

    @property
    def _at_limit(self) -> bool:
        """Whether the estimate is a limiting family, or at another edge."""
        return bool((~self.solution.free & self._finite).any())

    @cached_property
    def _support_moves(self) -> bool:
        law = self._model.law
        fixed = law.analytic and not law.family.has_corners
        return not fixed and any(support_movers(self._model, self.solution.u))

    def _corrects(self, target: Target) -> bool:
        """At a limiting family, only what leads away from it is corrected."""
        if not self._at_limit:
            return True
        errors = Covariance(np.eye(len(self.solution.u))).of(target.jacobian(self.solution.u))
        return bool(self.solution.moved_by_edge(target, errors)[0])

    @cached_property
    def _adjustment(self) -> Adjustment:
        model, best, finite = self._model, self.solution.best, self._finite
        if self._at_limit:  # The score is not zero there, and the curvature may have any sign.
            return Covariances(model, self._beside_limit(), None, finite)
        assert best.hessian is not None
        if self._is_canonical:
            return Canonical(best.u, best.hessian, finite)
        if self._expands and (inverse := spread_at(best)) is not None:
            size = _ROWS_SUMMED + _ROWS_FOR_EACH * len(best.u)
            model = telling_rows(self._likelihood, best.hessian_at, inverse, size)
        return self._adjustment_of(model)

    @property
    def _is_canonical(self) -> bool:
        return self._model.law.canonical_link and self._model.observations.plain

    @property
    def _likelihood(self) -> Likelihood:
        assert isinstance(self.solution.criterion, Likelihood)
        return self.solution.criterion

    def _adjustment_of(self, rows: RowModel) -> Covariances | Tangent:
        best = self.solution.best
        assert best.hessian is not None
        if self._support_moves or (rows.law.family.heavy_tailed and rows.observations.plain):
            return Tangent(rows, best.u, best.hessian, self._finite)
        return Covariances(rows, best.u, best.hessian, self._finite)

    @cached_property
    def _expansion(self) -> Expansion | None:
        solution = self.solution
        is_regular = not self._at_limit and not close_rivals(solution.minima)
        if not (self._expands and is_regular and self._model.nobs >= _LONG):
            return None
        return Expansion(solution, self._likelihood, self._adjustment_of)

    def _beside_limit(self) -> FloatArray:
        """A point that fits as well as the limit does."""
        solution = self.solution
        edges = np.flatnonzero(~solution.free & self._finite)
        held = Contrasts(solution.chart, np.eye(len(solution.u))[edges])
        profile, found = self._ratio.profile(held), solution.best
        for place in _NEAR_LIMIT:
            found = profile.minimum_at(place * np.sign(solution.u[edges])) or found
            if found.value < solution.best.value + 1e-2:
                break
        return found.u


def _short_of_zero(plain: Any, corrected: Any) -> FloatArray:
    """An interval always reaches its estimate, so a correction cannot carry r past zero."""
    return np.asarray(np.copysign(np.maximum(corrected * np.copysign(1, plain), 0), plain))


def _result(statistic: float) -> TestResult:
    pvalue = float(2 * ndtr(-abs(statistic)))
    return TestResult(name="Corrected likelihood ratio (r*)", statistic=statistic, pvalue=pvalue)


class _Root:
    """The signed root r of one function's ratio, and its correction, at any value."""

    def __init__(
        self,
        solution: Solution,
        adjustment: Adjustment,
        profile: Profile,
        target: Target,
    ) -> None:
        self._adjustment, self._profile, self._target = adjustment, profile, target
        self._best, self._centre = solution.best.value, float(target(solution.u)[0])
        self._origin, self._inner = solution.u, solution.chart.bounded * solution.free.all()
        self._is_far, self._last = False, 0.0
        """Whether the latest point was near an end of a range, and the latest correction."""

    def __call__(self, value: float) -> tuple[float, float]:
        found = self._profile.minimum_at(value)
        rise = math.inf if found is None else max(2 * (found.value - self._best), 0.0)
        root = math.copysign(math.sqrt(rise), self._centre - value)
        if found is None or abs(root) < NEAR:
            return root, 0.0
        moves = np.abs(found.u - self._origin)
        self._is_far = bool((moves * self._inner > FAR).any()) or not found.converged
        if found.edge.any() or self._is_far:
            return root, 0.0 if found.edge.any() else self._last
        hessian, slopes = found.hessian, self._target.jacobian(found.u)[0]
        if len(slopes) == 1:  # No coordinate is left free, and J̃ drops out.
            hessian = np.zeros((1, 1))
        elif hessian is None:
            return root, 0.0
        elif not self._target.linear:
            assert isinstance(found, ConstrainedMinimum)
            assert found.multipliers is not None
            hessian = hessian - found.multipliers[0] * self._target.curvature(found.u)
        ratio = self._adjustment.at(found.u, hessian, slopes) / root
        if not 0 < ratio < math.inf:
            return root, 0.0
        self._last = math.log(ratio) / root
        return root, self._last

    def end_near(self, sign: int, z: float, plain: float) -> float:
        """The end on that side, from the uncorrected one."""
        return self.end(sign, z, plain) if self._is_inner(sign, plain) else plain

    def end(self, sign: int, z: float, guess: float) -> float:
        """By secant steps, kept within a bracket once there is one."""
        centre, limit = self._centre, self._target.reach()[sign > 0]
        inside, outside, here, expansions, self._last = centre, None, guess, 0, 0.0
        before, its_excess = centre, -z
        for _ in range(40):
            if sign * (limit - here) <= 0 or here == before:
                break
            excess = -sign * sum(self(here)) - z
            if not math.isfinite(excess) or self._is_far:
                break
            slope = (excess - its_excess) / (here - before)
            ahead = here - excess / slope if sign * slope > 0 else math.inf * sign
            if abs(excess) < _SETTLED and math.isfinite(ahead):
                return ahead
            inside, outside = (here, outside) if excess < 0 else (inside, here)
            if outside is None:
                farthest = here + 2 * (here - centre)
                if sign * (ahead - farthest) > 0:
                    ahead, expansions = farthest, expansions + 1
                if expansions > _EXPANSIONS:
                    break
            elif abs(outside - inside) < 1e-4 * abs(guess - centre):
                break  # A wall, or the place where the correction ceases to exist.
            elif not min(inside, outside) < ahead < max(inside, outside):
                ahead = (inside + outside) / 2
            before, its_excess, here = here, excess, ahead
        return self._walked_end(sign, z)

    def _walked_end(self, sign: int, z: float) -> float:
        """The profile's own end, at a cut-off that allows for the latest correction."""
        for _ in range(4):
            correction = self._last
            pieces = self._profile.ends(max(z + sign * correction, NEAR) ** 2)
            end = pieces[-1][1] if sign > 0 else pieces[0][0]
            if not self._is_inner(sign, end) or abs(self(end)[1] - correction) < 10 * _SETTLED:
                break
        return end

    def _is_inner(self, sign: int, end: float) -> bool:
        return end != self._centre and sign * end < sign * self._target.reach()[sign > 0]
