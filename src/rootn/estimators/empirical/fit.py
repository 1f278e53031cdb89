"""An empirical likelihood fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtri

from rootn.estimators.empirical import calibration
from rootn.estimators.empirical.locate import ROOT, pvalue
from rootn.estimators.empirical.profiles import DefaultProfile, LinearProfile, reachable
from rootn.estimators.empirical.ratio import Ratio
from rootn.estimators.empirical.results import Overidentification, TestedOptimum, probabilities
from rootn.estimators.empirical.texture import whitened_slopes
from rootn.inference.bootstrap import draw_counts
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Replica
from rootn.inference.parametric import ParametricFit
from rootn.inference.results import TestResult
from rootn.models.equations import Equations, RegressionScore, Tally
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval, Profile
from rootn.optimize.search import search_from
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

Refit = Callable[[Equations], "EmpiricalFit"]

_RATIO_NAMES = {
    "adjusted": "Adjusted empirical likelihood",
    "profile": "Empirical likelihood",
    "bartlett": "Bartlett-corrected empirical likelihood",
    "bootstrap": "Bootstrapped empirical likelihood",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EmpiricalFit(ParametricFit):
    """What `empirical_likelihood` returns."""

    multiplier: FloatArray
    """λ at the estimate, one for each equation."""
    _criterion: Ratio
    _lift: FloatArray
    _default: str
    _local: bool
    _refit: Refit
    """The same estimator, with the same options, on other equations."""

    _plots = "empirical"
    _methods: ClassVar[tuple[str, ...]] = ("adjusted", "profile", "bootstrap", "wald")

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return self._default, *(name for name in self._methods if name != self._default)

    @property
    def probabilities(self) -> FloatArray:
        """The probability of each row under which the equations hold at the estimate.

        A row with ``counts`` has the total of its repeats. If ``missing="drop"`` dropped any rows,
        only those that took part are listed.
        """
        return probabilities(self._lift, self._tally)

    @property
    def overid(self) -> Overidentification:
        """The test that all the equations hold, and so that this optimum is the global one.

        −2 log R at the optimum is compared with χ²(m − q). ``overid(candidate)`` asks the same of
        other parameters. With m = q there is nothing to test: a root has p = 1, and all else 0.
        """
        own = self._overid(self._minima[0].value)
        return Overidentification(**vars(own), _of_candidate=self._overid_at)

    @property
    def _tally(self) -> Tally:
        return self._criterion.equations.tally

    @cached_property
    def _adjusted(self) -> tuple[Ratio, Sequence[Minimum]]:
        ratio, minima = self._criterion.variant(adjusted=True), self._minima
        if all(found.value <= ROOT for found in minima):  # The added row leaves a root a root.
            return ratio, minima
        moved = search_from(ratio, [found.u for found in minima]) or minima
        if ratio.texture.rough:
            moved = [replace(found, hessian=minima[0].hessian) for found in moved]
        return ratio, moved

    def _overid(self, value: float) -> TestResult:
        p, df = pvalue(self._criterion, value, self._minima[0].value), self._criterion.df
        return TestResult(name="Over-identification test", statistic=2 * value, pvalue=p, df=df)

    def _overid_at(self, candidate: Any) -> TestResult:
        held = self._criterion.chart.checked(getattr(candidate, "params", candidate), "candidate")
        if len(held) < len(self.names):
            raise InputError(f"candidate needs a value for each of {', '.join(self.names)}.")
        return self._overid(self._value_at(self._criterion, held))

    def _value_at(self, ratio: Ratio, held: Mapping[int, float]) -> float:
        with np.errstate(all="ignore"):
            theta = np.array([held[index] for index in range(len(held))])
            return ratio.solve(ratio.equations.at(theta)).value

    def _optimum(self, params: FloatArray, minimum: Minimum) -> TestedOptimum:
        return TestedOptimum(params, 2 * minimum.value, self._overid(minimum.value).pvalue)

    def _method(self, method: str | None) -> str:
        return super()._method(
            "profile" if isinstance(method, str) and method == "chi2" else method
        )

    def _profile_of(self, ratio: Ratio, minima: Sequence[Minimum], target: Target) -> Profile:
        model = ratio.equations
        if isinstance(model, RegressionScore) and not model.design.response.discrete:
            return LinearProfile(ratio, minima, target)
        return Profile(ratio, minima, target)

    def _profile(self, target: Target, method: str) -> Profile:
        plain = self._profile_of(self._criterion, self._minima, target)
        if method != "adjusted":
            return plain
        adjusted = self._profile_of(*self._adjusted, target)
        return DefaultProfile(self._criterion, self._minima, target, plain, adjusted)

    def _cutoff(self, target: Target, level: float, method: str) -> float:
        if method == "bootstrap":
            return calibration.cutoff(self._resampled([target], {})[0], level)
        return super()._cutoff(target, level, method) * self._factor(target, method)

    def _factor(self, target: Target, method: str) -> float:
        if method != "bartlett":
            return 1.0
        with np.errstate(all="ignore"):
            return calibration.bartlett_factor(self._effects(target), self._tally)

    def _sets(
        self, targets: Sequence[Target], level: float, method: str, **options: Any
    ) -> list[list[Interval]]:
        if method != "bootstrap":
            return super()._sets(targets, level, method, **options)
        return [
            self._profile(target, method).confidence_set(calibration.cutoff(statistics, level))
            for target, statistics in zip(targets, self._resampled(targets, options), strict=True)
        ]

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        if method == "wald":
            return super()._test(held, method, **options)
        target, df = Parameters(self._criterion.chart, list(held)), len(held)
        statistic = self._statistic(held, target, method) / self._factor(target, method)
        result = self._chi_square_test(f"{_RATIO_NAMES[method]} ratio", held, statistic, df)
        if method != "bootstrap":
            self._refuse_unknown(options, method)
            return result
        p, error = calibration.simulated_pvalue(self._resampled([target], options)[0], statistic)
        return replace(result, pvalue=p, pvalue_se=error)

    def _statistic(self, held: Mapping[int, float], target: Parameters, method: str) -> float:
        ratio, minima = self._tested_by(method, len(held))
        if len(held) == len(self.names):
            return max(2 * (self._value_at(ratio, held) - minima[0].value), 0.0)
        return self._profile_of(ratio, minima, target).statistic(target.at(list(held.values())))

    def _tested_by(self, method: str, df: int) -> tuple[Ratio, Sequence[Minimum]]:
        """An adjusted statistic that could not reach its 5% point gives way to the plain one."""
        if method == "adjusted" and reachable(self._criterion, self._minima, chdtri(df, 0.05)):
            return self._adjusted
        return self._criterion, self._minima

    def _resampled(self, targets: Sequence[Target], options: Mapping[str, Any]) -> FloatArray:
        """Each target's statistic in the resamples of the rows, a row for each target."""
        known = ("reps", "rng", "n_jobs")
        self._refuse_unknown({k: v for k, v in options.items() if k not in known}, "bootstrap")
        if not self._resamples_influence:
            ratio, expected = self._criterion, self._expected
            return calibration.profile_statistics(ratio, self._u, expected, targets, **options)
        with np.errstate(all="ignore"):
            effects = [self._effects(target) for target in targets]
        return np.array([calibration.mean_statistics(y, self._tally, **options) for y in effects])

    @property
    def _resamples_influence(self) -> bool:
        """Whether to bootstrap the estimate's linear part; refits of steps are slow and noisy."""
        return self._criterion.texture.steps

    def _effects(self, target: Target) -> FloatArray:
        """Each row's influence on the target, (k, n)."""
        equations = self._criterion.equations
        turn, white = whitened_slopes(equations, self._u, self._criterion.texture)
        weigh = target.jacobian(self._u) @ np.linalg.pinv(np.nan_to_num(white)) @ turn
        return np.asarray(-weigh @ equations.values(self._u))

    @property
    def _expected(self) -> FloatArray:
        """Each row's count under the fit's probabilities, with half a row to spare for rounding."""
        return self._tally.share / (1 + self._lift) * (self.nobs + 0.5)

    def _replica(self, contamination: Contamination | None) -> Replica:
        if contamination is not None:
            raise InputError("contamination= needs a model of the data; equations are not one.")
        refit = partial(_redrawn, self._refit, self._criterion.equations, self._expected)
        return Replica(refit, self.params, "the rows, with the fit's probabilities")

    def _outline(self) -> Description:
        ratio, test = self._criterion, self.overid
        facts = [*ratio.equations.facts(), ("Equations", ratio.equations.width)]
        if ratio.rank < ratio.equations.width:
            facts.append(("Independent equations", ratio.rank))
        if ratio.df:
            outcome = f"−2 log R = {test.statistic:.4g}, df = {test.df}, p = {test.pvalue:.3g}"
            facts.append(("Over-identification", outcome))
        if self._local or len(self._minima) > 1:
            facts.append(("Optima found", f"{len(self._minima)}{' (local search)' * self._local}"))
        notes = ["The rows of the equations are taken as independent."]
        if ratio.texture.rough:
            notes.append("The equations are not smooth, so the standard errors rest on a secant.")
        return Description(f"Empirical likelihood: {ratio.equations.label}", facts, notes=notes)

    def _details(self) -> dict[str, Any]:
        details = super()._details()
        for entry, minimum in zip(details["optima"], self._minima, strict=True):
            entry["pvalue"] = self._overid(minimum.value).pvalue
        return {
            "estimator": "empirical_likelihood",
            "model": self._criterion.equations.label,
            "held": self._criterion.chart.held,
            "overid": self.overid.to_dict(),
            "multiplier": self.multiplier,
            **details,
        }


def _redrawn(
    refit: Refit, equations: Equations, expected: FloatArray, rng: np.random.Generator
) -> EmpiricalFit:
    return refit(equations.reweighted(draw_counts(expected, rng)))
