"""Errors, intervals and tests for any estimate that minimises a criterion."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri

from rootn.data.options import check_level, check_number
from rootn.inference.fit import Fit
from rootn.inference.results import Derived, Optimum, TestResult
from rootn.models.regression import Design
from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.profile import Interval, Profile, surroundings
from rootn.optimize.targets import Function, Parameters, Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray, read_only
from rootn.runtime.errors import EstimationError, InputError, warn
from rootn.runtime.progress import progress


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricFit(Fit):
    """A fit of a few named parameters.

    Its methods are "wald" and profiles: any other name in `interval_methods` is
    taken as a profile, for `_profile` and `_cutoff` to interpret.
    """

    cov_type: str
    _criterion: Criterion
    _minima: Sequence[Minimum]
    _design: Design | None = None
    """Present for a regression."""
    _covariance: FloatArray
    """In the chart's coordinates. Zero for one on an edge, and all NaN if none is valid."""

    _plots = "parametric"
    _wald_on_link_scale: ClassVar[bool] = False
    _ratio_name: ClassVar[str] = "Likelihood ratio"

    @property
    def names(self) -> tuple[str, ...]:
        return self._criterion.chart.names

    @cached_property
    def cov(self) -> FloatArray:
        """The covariance of ``params``; NaN where the normal approximation does not hold."""
        jacobian = self._criterion.chart.jacobian(self._u)
        with np.errstate(all="ignore"):
            cov = jacobian @ self._covariance @ jacobian.T
        cov[self._on_edge] = cov[:, self._on_edge] = np.nan
        return read_only(cov)

    @cached_property
    def se(self) -> FloatArray:
        """The standard error of each parameter; NaN where `cov` is."""
        with np.errstate(all="ignore"):
            errors = _errors(self._criterion.chart.jacobian(self._u), self._covariance)
        errors[self._on_edge] = np.nan
        return read_only(errors)

    @property
    def optima(self) -> tuple[Optimum, ...]:
        """Every separated local optimum that the search found, best first."""
        others = [self._criterion.chart.params(found.u) for found in self._minima[1:]]
        pairs = zip([self.params, *others], self._minima, strict=True)
        return tuple(self._optimum(read_only(params), found) for params, found in pairs)

    def conf_set(
        self, name: str, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> list[Interval]:
        """The confidence set of one parameter, as a list of disjoint intervals."""
        target = Parameters(self._criterion.chart, [self._criterion.chart.index(name)])
        return self._sets([target], check_level(level), self._method(method), **options)[0]

    def test(
        self, values: Mapping[str, float], *, method: str | None = None, **options: Any
    ) -> TestResult:
        """Test that the named parameters have these values, the others being free.

        The test goes with the interval ``method``: a ratio test for a profile, else Wald's.
        """
        chart, method = self._criterion.chart, self._method(method)
        held = chart.checked(values, "values")
        if not held:
            raise InputError("test() needs at least one parameter and its value.")
        return self._test(held, method, **options)

    def derive(
        self,
        function: Callable[[dict[str, float]], float],
        *,
        level: float = 0.95,
        method: str | None = None,
        **options: Any,
    ) -> Derived:
        """Estimate ``function`` of a dict of all parameters, with its error and interval."""
        chart, level, method = self._criterion.chart, check_level(level), self._method(method)
        if not callable(function):
            raise InputError("derive() needs a function of a dict of the parameters.")
        estimate = check_number(np.asarray(function(chart.named(self._u)))[()], "function's value")
        errors = np.sqrt(self._covariance.diagonal())
        target = Function(chart, function, 0.01 * np.where(errors > 0, errors.clip(max=1), 0.1))
        with np.errstate(all="ignore"):
            around = np.vstack([self._u, surroundings(self._criterion, self._minima[0], 3.0)])
            if not np.isfinite(target.jacobian(self._u)).all():
                raise InputError("function must be smooth and finite around the estimate.")
            if not any(target.jacobian(u).any() for u in around):
                raise EstimationError(
                    "function does not vary around the estimate: it has no interval."
                )
            error, values = self._error(target), np.concatenate([target(u) for u in around])
            # One that spans many powers of ten, as a tail's probability does, is followed in logs.
            steep = method != "wald" and 0 < 30 * values.min() < estimate < values.max() / 30
            walked = target.logarithm() if steep else target
            ends = _span("the function", self._sets([walked], level, method, **options)[0])
            low, high = np.exp(ends).tolist() if steep else ends
            if self._on_edge.any():  # The search stops a rounding short of the boundary.
                limit = target.of(dict(zip(self.names, self.params, strict=True), **chart.held))
                estimate = estimate if math.isnan(limit) else limit
                low, high = min(low, estimate), max(high, estimate)
        return Derived(estimate, error, low, high, level, method)

    def predict(self, new: Any = None, *, offset: Any = None) -> FloatArray:
        """A regression's mean response (for binomial data, the probability) in the rows of ``new``.

        The default is the fitted rows. ``offset`` is needed if the model's was given as an array.
        """
        if self._design is None:
            raise InputError("predict() needs a fit of a regression.")
        return self._design.predict(self._u, new, offset)

    @property
    def _u(self) -> FloatArray:
        return self._minima[0].u

    @property
    def _on_edge(self) -> BoolArray:
        """The parameters that depend on a coordinate at an edge."""
        moved = (self._criterion.chart.basis != 0) @ (self._minima[0].edge != 0)
        return np.asarray(moved | np.isinf(self.params))

    @abstractmethod
    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum: ...

    def _profile(self, target: Target, method: str) -> Profile:
        return Profile(self._criterion, self._minima, target)

    def _ratio_df(self, target: Target) -> int:
        """The degrees of freedom of the profile statistic's χ² law."""
        return len(target(self._u))

    def _cutoff(self, target: Target, level: float, method: str) -> float:
        return float(chdtri(self._ratio_df(target), 1 - level))

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        indices = range(len(self.names)) if rows is None else rows.tolist()
        targets = [Parameters(self._criterion.chart, [index]) for index in indices]
        sets = zip(indices, self._sets(targets, level, method, **options), strict=True)
        return np.array([_span(self.names[index], pieces) for index, pieces in sets])

    def _details(self) -> dict[str, Any]:
        optima = [{"params": found.params, "value": found.value} for found in self.optima]
        return {"cov_type": self.cov_type, "cov": self.cov, "optima": optima}

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        return {**super()._columns(rows), "std_error": self.se if rows is None else self.se[rows]}

    def _sets(
        self, targets: Sequence[Target], level: float, method: str, **options: Any
    ) -> list[list[Interval]]:
        self._refuse_unknown(options, method)
        if method == "wald":
            return [[self._wald(target, level)] for target in targets]
        sets = []
        with progress(len(targets), "Profiling") as advance:
            for target in targets:
                cutoff = self._cutoff(target, level, method)
                sets.append(self._profile(target, method).confidence_set(cutoff))
                advance(1)
        return sets

    def _error(self, target: Target) -> float:
        """The standard error on the target's own scale."""
        with np.errstate(all="ignore"):
            error = float(_errors(target.jacobian(self._u), self._covariance)[0])
            if not (edge := (self._minima[0].edge != 0) | np.isinf(self.params)).any():
                return error
            # At an edge every function is level, so look at what a move inwards does.
            around = surroundings(self._criterion, self._minima[0], 1.0)[np.tile(edge, 2)]
            change = np.abs([target(u) - target(self._u) for u in around]).max()
        return error if change <= 1e-6 * error else math.nan

    def _wald(self, target: Target, level: float) -> Interval:
        z = float(ndtri((1 + level) / 2))
        if isinstance(target, Parameters):
            index = target.indices[0]
            margin, parameter = z * self.se[index], self._criterion.chart.parameters[index]
            if math.isnan(margin) or not self._wald_on_link_scale:
                ends = self.params[index] + np.array([-margin, margin])
                low, high = ends.clip(parameter.lower, parameter.upper).tolist()
                return low, high
        centre, error = float(target(self._u)[0]), self._error(target)
        if self._wald_on_link_scale and not target.linear and error > 0:
            # Along the line on which it changes fastest, so that it stays in its own range.
            with np.errstate(all="ignore"):
                move = z * self._covariance @ (target.jacobian(self._u)[0] / error)
                values = [target(self._u + share * move)[0] for share in np.linspace(-1, 1, 21)]
            if np.isfinite(values).all():
                return float(min(values)), float(max(values))
        margin = z * error
        return target.reported(centre - margin), target.reported(centre + margin)

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        self._refuse_unknown(options, method)
        if method == "wald":
            return self._wald_test(held, self._covariance)
        target = Parameters(self._criterion.chart, list(held))
        profile, values = self._profile(target, method), list(held.values())
        endless = values == [math.inf]
        statistic = (
            profile.limiting_statistic() if endless else profile.statistic(target.at(values))
        )
        return self._chi_square_test(self._ratio_name, held, statistic, self._ratio_df(target))

    def _chi_square_test(
        self, name: str, held: Mapping[int, float], statistic: float, df: int
    ) -> TestResult:
        claims = ", ".join(f"{self.names[index]} = {value:g}" for index, value in held.items())
        pvalue = float(chdtrc(df, statistic))
        return TestResult(
            name=f"{name} test of {claims}", statistic=statistic, pvalue=pvalue, df=df
        )

    def _wald_test(self, held: Mapping[int, float], spread: FloatArray) -> TestResult:
        chart, indices, values = self._criterion.chart, list(held), list(held.values())
        if np.isnan(self.se[indices]).any():
            raise EstimationError("A Wald test needs standard errors, and this fit's are invalid.")
        if np.isinf(values).any():
            raise InputError("An infinite value needs a likelihood-ratio test, not Wald's.")
        target = Parameters(chart, indices)
        if self._wald_on_link_scale:
            gap, slopes = target(self._u) - target.at(values), target.jacobian(self._u)
        else:
            gap, slopes = self.params[indices] - values, chart.jacobian(self._u)[indices]
        errors = _errors(slopes, spread)
        if not (errors > 0).all():
            raise EstimationError("A Wald test needs standard errors above zero.")
        gap, slopes = gap / errors, slopes / errors[:, None]
        statistic = float(gap @ np.linalg.pinv(slopes @ spread @ slopes.T, hermitian=True) @ gap)
        return self._chi_square_test("Wald", held, statistic, len(held))


def _errors(slopes: FloatArray, covariance: FloatArray) -> FloatArray:
    """The standard error of each row of ``slopes``, scaled first so that no square overflows."""
    sizes = np.abs(slopes).max(axis=1) + 1e-300
    units = slopes / sizes[:, None]
    return np.asarray(sizes * np.sqrt(np.abs(np.vecdot(units @ covariance, units))))


def _span(name: str, pieces: Sequence[Interval]) -> Interval:
    if len(pieces) > 1:
        warn(
            f"The confidence set of {name} has {len(pieces)} pieces, and the interval spans them "
            "all; conf_set() lists a parameter's."
        )
    return pieces[0][0], pieces[-1][1]
