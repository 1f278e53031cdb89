"""An empirical likelihood fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rootn.estimators.empirical.methods.bootstrap import Bootstrapped
from rootn.estimators.empirical.methods.conditional import ConditionalRatio
from rootn.estimators.empirical.methods.hall import Hall
from rootn.estimators.empirical.methods.jackknife import JackknifeRatio
from rootn.estimators.empirical.methods.ratios import Adjusted, Bartlett, PlainRatio
from rootn.estimators.empirical.results import Overidentification, TestedOptimum, probabilities
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.estimators.empirical.solve import solve
from rootn.inference.covariance import Covariance, Errors
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Replica
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.jackknife import LazyJackknife
from rootn.inference.methods.outer import Outer
from rootn.inference.methods.wald import Wald
from rootn.inference.parametric import ParametricFit
from rootn.inference.results import TestResult
from rootn.models.equations import Equations
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EmpiricalFit(ParametricFit):
    """What `empirical_likelihood` returns."""

    solution: EmpiricalSolution
    multiplier: FloatArray
    """λ at the estimate, one for each equation."""
    _default: str | None
    _local: bool
    _refit: Callable[[Equations], "EmpiricalFit"]
    """The same estimator, with the same options, on other equations."""

    _plots = "empirical"

    @property
    def probabilities(self) -> FloatArray:
        """The probability of each row under which the equations hold at the estimate.

        A row with ``counts`` has the total of its repeats. If ``missing="drop"`` dropped any rows,
        only those that took part are listed.
        """
        equations = self.solution.equations
        return probabilities(self.solution.tilts, equations.sampling, equations.given)

    @property
    def overid(self) -> Overidentification:
        """The test that all the equations hold, and so that this optimum is the global one.

        −2 log R at the optimum is compared with χ²(m − q). ``overid(candidate)`` asks the same of
        other parameters. Under ``cluster`` or ``serial`` the jackknife rescales it to an F law.
        With m = q there is nothing to test: a root has p = 1, and all else 0.
        """
        own = self._overid(self.solution.best.value)
        return Overidentification(**vars(own), _of_candidate=self._overid_at)

    @property
    def _errors(self) -> Errors:
        solution = self.solution
        if solution.equations.sampling.plain or solution.condition.irregular:
            return Covariance(solution.covariance)
        return LazyJackknife(partial(getattr, solution, "jackknife"))

    def _offered(self) -> Sequence[IntervalMethod]:
        solution, jackknife = self.solution, JackknifeRatio(self.solution)
        ratios = [kind(solution) for kind in (Adjusted, PlainRatio, Bartlett, Bootstrapped)]
        # The ratio of a quantile of independent rows is a binomial one, which needs no jackknife.
        is_binomial = solution.equations.ranks is not None and solution.equations.sampling.plain
        ratios.insert(is_binomial, jackknife)
        wald = Wald(solution, self._errors, on_link_scale=False)
        methods = [Outer(jackknife, Hall(solution)), *ratios, wald]
        if (form := solution.reduced_form) is not None:
            is_default = form.has_enough_units or "weak_instruments" in self.flags
            methods.insert(0 if is_default else 2, ConditionalRatio(solution, form))
        return sorted(methods, key=lambda method: method.name != self._default)

    def _span(self, name: str, pieces: Sequence[Interval]) -> Interval:
        if "weak_instruments" in self.flags:  # Its warning has said that sets may be two rays.
            return pieces[0][0], pieces[-1][1]
        return super()._span(name, pieces)

    def _describe(
        self, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> Description:
        description = super()._describe(level=level, method=method, **options)
        if self.solution.equations.instruments is None or (table := description.table) is None:
            return description
        exponentiate, notes = options.pop("exponentiate", False), []
        own = {name: options[name] for name in options.keys() - {"terms"}}
        for name in table["term"][np.isinf(table["conf_high"])]:
            if len(pieces := self.conf_set(name, level=level, method=method, **own)) > 1:
                notes.append(
                    _pieces_note(name, np.exp(pieces) if exponentiate else np.array(pieces))
                )
        return replace(description, notes=[*notes, *description.notes])

    def _method(self, method: str | None) -> str:
        is_alias = isinstance(method, str) and method == "chi2"
        return super()._method("profile" if is_alias else method)

    def _overid(self, value: float) -> TestResult:
        with np.errstate(all="ignore"):
            p, df = self.solution.pvalue(value), self.solution.criterion.df
        return TestResult(name="Over-identification test", statistic=2 * value, pvalue=p, df=df)

    def _overid_at(self, candidate: Any) -> TestResult:
        ratio = self.solution.criterion
        held = ratio.chart.checked(getattr(candidate, "params", candidate), "candidate")
        if len(held) < len(self.names):
            raise InputError(f"candidate needs a value for each of {', '.join(self.names)}.")
        with np.errstate(all="ignore"):
            g = ratio.equations.at(np.array([held[index] for index in sorted(held)]))
            return self._overid(ratio.solve(g).value)

    def _optimum(self, params: FloatArray, minimum: Minimum) -> TestedOptimum:
        return TestedOptimum(params, 2 * minimum.value, pvalue=self._overid(minimum.value).pvalue)

    @property
    def _resamples_by_default(self) -> bool:
        return True

    def _replica(self, contamination: Contamination | None) -> Replica:
        raise InputError(
            "Equations are not a model to draw from, so check() takes neither resample=False nor "
            "contamination=."
        )

    def _resampled(self) -> Replica:
        equations, factors = self.solution.equations, 1 / (1 + self.solution.tilts)

        def refit(rng: np.random.Generator) -> EmpiricalFit:
            return self._refit(equations.resampled(rng, factors))

        source = f"{equations.sampling.resampled_from}, with the fit's probabilities"
        return Replica(refit, self.params, source)

    def _outline(self) -> Description:
        ratio, test, minima = self.solution.criterion, self.overid, self.solution.minima
        equations, model = ratio.equations, self.row_model
        facts = model.facts(self.solution.u) if model else equations.facts()
        if model is not None and (instruments := equations.parts[0].instruments) is not None:
            facts.append(("Endogenous", ", ".join(instruments.names) or "none"))
            with np.errstate(all="ignore"):
                facts.append(("First-stage F", f"{instruments.first_stage(model):.4g}"))
        facts.append(("Equations", equations.width))
        if ratio.rank < equations.width:
            facts.append(("Independent equations", ratio.rank))
        if ratio.df:
            outcome = f"−2 log R = {test.statistic:.4g}, df = {test.df}, p = {test.pvalue:.3g}"
            facts.append(("Over-identification", outcome))
        if self._local or len(minima) > 1:
            facts.append(("Optima found", f"{len(minima)}{' (local search)' * self._local}"))
        rough = "The equations are not smooth, so the standard errors rest on a secant."
        notes = [rough] * bool(ratio.smoothness.rough)
        return Description(f"Empirical likelihood: {equations.label}", facts, notes=notes)

    def _details(self) -> dict[str, Any]:
        details = super()._details()
        for entry, minimum in zip(details["optima"], self.solution.minima, strict=True):
            entry["pvalue"] = self._overid(minimum.value).pvalue
        return {
            "estimator": "empirical_likelihood",
            "model": self.solution.equations.label,
            "held": self.solution.chart.held,
            "overid": self.overid.to_dict(),
            "multiplier": self.multiplier,
            **details,
        }


def _pieces_note(name: str, pieces: FloatArray) -> str:
    listed = " and ".join(f"[{low:.4g}, {high:.4g}]" for low, high in pieces)
    listed = listed.replace("[-inf", "(−∞").replace("inf]", "∞)")
    kind = "two rays" if len(pieces) == 2 else f"{len(pieces)} pieces"
    return f"The set of {name} is {kind}, which the table spans: {listed}."


def fit_equations(
    equations: Equations, default: str | None, local: bool, seed: int, start: Mapping[int, float]
) -> EmpiricalFit:
    with np.errstate(all="ignore"):
        solution, flags = solve(equations, start, local, seed)
        multiplier = solution.equations.multiplier(solution.params, solution.multiplier)
    return EmpiricalFit(
        params=solution.params,
        nobs=equations.sampling.nobs,
        dropped=equations.sampling.dropped,
        cov_type="sandwich" if equations.sampling.plain else "jackknife",
        solution=solution,
        row_model=equations.row_model,
        multiplier=multiplier,
        _flags=flags,
        _default=default,
        _local=local,
        _refit=partial(fit_equations, default=default, local=local, seed=seed, start={}),
    )
