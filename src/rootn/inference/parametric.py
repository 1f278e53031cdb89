"""Errors, intervals and tests for any estimate that minimises a criterion."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.options import check_flag, check_level, check_number
from rootn.inference.covariance import Errors
from rootn.inference.display import Description
from rootn.inference.fit import Fit
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.new_observations import observation_limits
from rootn.inference.ranges import as_curve, image
from rootn.inference.requests import Request
from rootn.inference.results import Derived, Optimum, TestResult
from rootn.inference.solution import Solution
from rootn.models.row_model import RowModel
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval, surroundings, union
from rootn.optimize.targets import Function, Parameters, Target
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import EstimationError, InputError, warn

if TYPE_CHECKING:
    import pandas as pd

# A positive function that varies by this factor on each side of its estimate is followed in logs.
_STEEP = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricFit(Fit):
    """A fit of a few named parameters. Each interval and test is a method's, of a target."""

    cov_type: str
    solution: Solution
    """The optimum in the coordinates of the search, for the layers that draw and check it."""
    row_model: RowModel | None = None
    """The model with its data, unless the fit is of bare equations."""

    _plots = "parametric"

    @property
    def names(self) -> tuple[str, ...]:
        return self.solution.chart.names

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @cached_property
    def cov(self) -> FloatArray:
        """The covariance of ``params``; NaN where the normal approximation does not hold."""
        with np.errstate(all="ignore"):
            correlation = self._errors.correlation(self.solution.chart.basis)
            return read_only(correlation * self.se * self.se[:, None])

    @cached_property
    def se(self) -> FloatArray:
        """The standard error of each parameter; NaN where `cov` is."""
        solution = self.solution
        with np.errstate(all="ignore"):
            errors = self._errors.of(solution.chart.jacobian(solution.u))
        return read_only(np.where(solution.on_edge, np.nan, errors))

    @property
    def optima(self) -> tuple[Optimum, ...]:
        """Every separated local optimum that the search found, best first."""
        minima = self.solution.minima
        others = [self.solution.chart.params(found.u) for found in minima[1:]]
        pairs = zip([self.params, *others], minima, strict=True)
        return tuple(self._optimum(read_only(params), found) for params, found in pairs)

    def conf_set(
        self, name: str, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> list[Interval]:
        """The confidence set of one parameter, as a list of disjoint intervals."""
        target = Parameters(self.solution.chart, [self.solution.chart.index(name)])
        pieces = self._sets(target, check_level(level), self.method_for(method, **options)).pieces(
            0
        )
        return [(target.reported(low), target.reported(high)) for low, high in pieces]

    def test(
        self, values: Mapping[str, float], *, method: str | None = None, **options: Any
    ) -> TestResult:
        """Test that the named parameters have these values, the others being free.

        The test goes with the interval ``method``: it rejects what the interval leaves out.
        """
        chart, chosen = self.solution.chart, self.method_for(method, **options)
        held = chart.checked(values, "values")
        if not held:
            raise InputError("test() needs at least one parameter and its value.")
        target = Parameters(chart, list(held))
        with np.errstate(all="ignore"):
            result = chosen.test(target, target.at(list(held.values())))
        claims = ", ".join(f"{self.names[index]} = {value:g}" for index, value in held.items())
        return replace(result, name=f"{result.name} test of {claims}")

    def derive(
        self,
        function: Callable[[dict[str, float]], float],
        *,
        level: float = 0.95,
        method: str | None = None,
        **options: Any,
    ) -> Derived:
        """Estimate ``function`` of a dict of all parameters, with its error and interval."""
        solution, level, chosen = (
            self.solution,
            check_level(level),
            self.method_for(method, **options),
        )
        if not callable(function):
            raise InputError("derive() needs a function of a dict of the parameters.")
        named = solution.chart.named(solution.u)
        estimate = check_number(np.asarray(function(named))[()], "function's value")
        with np.errstate(all="ignore"):
            target = Function(solution.chart, function, self._steps)
            pieces, error = (
                self._function_set(target, level, chosen),
                self._target_errors(target)[0],
            )
            low, high = self._span("the function", pieces)
            if solution.on_edge.any():  # The search stops a rounding short of the boundary.
                limit = target.of(named | dict(zip(self.names, self.params, strict=True)))
                estimate = estimate if math.isnan(limit) else limit
                low, high = min(low, estimate), max(high, estimate)
        return Derived(estimate, float(error), low, high, level, chosen.name)

    def predict(
        self,
        new: Any = None,
        *,
        quantile: Any = None,
        survival: Any = None,
        offset: Any = None,
        trials: Any = None,
    ) -> FloatArray:
        """The mean response in each row of ``new``; for binomial counts, the probability.

        Parameters
        ----------
        new
            A table of predictors; by default the fitted rows. A sample's fit takes none.
        quantile, survival
            In place of the mean: that quantile, or the chance of exceeding that value. Each is a
            number or has one for each row. For a sample or a single row it may be any vector.
        offset, trials
            The new rows' own, where the model's were given as arrays.
        """
        with np.errstate(all="ignore"):
            request = Request(new, quantile, survival, offset, trials)
            return request.predictions(self._model_for(request), self.solution).estimates()

    def predict_interval(
        self,
        new: Any = None,
        *,
        quantile: Any = None,
        survival: Any = None,
        observation: bool = False,
        offset: Any = None,
        trials: Any = None,
        level: float = 0.95,
        method: str | None = None,
        **options: Any,
    ) -> FloatArray:
        """The limits of each value of `predict`, of shape (n, 2), by the fit's interval ``method``.

        With ``observation=True`` they are limits for a new response, which allow for its own
        spread and for the estimate's error.
        """
        level, chosen = check_level(level), self.method_for(method, **options)
        if check_flag(observation, "observation") and method is not None:
            raise InputError(
                "Limits for a new observation take no method=. They follow the fit's standard "
                "errors, which cov_type= chooses."
            )
        with np.errstate(all="ignore"):
            request = Request(new, quantile, survival, offset, trials, bool(observation))
            model = self._model_for(request)
            rows = request.predictions(model, self.solution)
            if observation:
                return observation_limits(model, rows, self._errors, chosen, level, self._steps)
            return rows.limits(chosen, level, self._steps)

    def method_for(self, method: str | None = None, **options: Any) -> IntervalMethod:
        """The object behind a value of ``method=``, for the layers that draw and check a fit."""
        return self._methods[self._method(method)].configured(**options)

    @property
    @abstractmethod
    def _errors(self) -> Errors:
        """What `se` and `cov` report."""

    @abstractmethod
    def _offered(self) -> Sequence[IntervalMethod]:
        """The default first. Those that do not apply are passed over, as is a name's second use."""

    @abstractmethod
    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum: ...

    @cached_property
    def _methods(self) -> dict[str, IntervalMethod]:
        methods: dict[str, IntervalMethod] = {}
        with np.errstate(all="ignore"):
            for method in self._offered():
                if method.name not in methods and method.applies:
                    methods[method.name] = method
        return methods

    @cached_property
    def _steps(self) -> FloatArray:
        """For differences of a function: a hundredth of each coordinate's error."""
        errors = self._errors.of(np.eye(len(self.params)))
        return np.asarray(0.01 * np.where(errors > 0, errors.clip(max=1), 0.1))

    def _model_for(self, request: Request) -> RowModel:
        """The model, if it says what is asked."""
        if self.row_model is None:
            raise InputError("Predictions need a fit of a regression or of a family.")
        if (name := request.of_distribution) is not None:
            raise InputError(
                f"{name}= needs a whole distribution, and this estimator assumes none. Fit the "
                "model with mle or min_divergence."
            )
        return self.row_model

    def _sets(self, target: Target, level: float, method: IntervalMethod) -> Sets:
        with np.errstate(all="ignore"):
            return method.sets(target, level)

    def _target_errors(self, target: Target) -> FloatArray:
        """The delta method's, on the target's own scale."""
        errors = self._errors.of(target.jacobian(self.solution.u))
        return np.where(self.solution.moved_by_edge(target, errors), np.nan, errors)

    def _function_set(
        self, target: Function, level: float, method: IntervalMethod
    ) -> list[Interval]:
        solution = self.solution
        around = np.vstack([solution.u, surroundings(solution.criterion, solution.best, 3.0)])
        if not np.isfinite(target.jacobian(solution.u)).all():
            raise InputError("function must be smooth and finite around the estimate.")
        if not any(target.jacobian(u).any() for u in around):
            raise EstimationError("function does not vary around the estimate: it has no interval.")
        if (simple := as_curve(target, solution)) is not None:
            linear, curve = simple
            unit = float(np.abs(linear.jacobian(solution.u)).max())
            pieces = method.sets(linear, level).pieces(0)
            return union(own for ends in pieces for own in image(curve, *ends, unit))
        values = np.concatenate([target(u) for u in around])
        if not 0 < _STEEP * values.min() < values[0] < values.max() / _STEEP:
            return method.sets(target, level).pieces(0)
        pieces = method.sets(target.logarithm(), level).pieces(0)
        return [(float(np.exp(low)), float(np.exp(high))) for low, high in pieces]

    def _span(self, name: str, pieces: Sequence[Interval]) -> Interval:
        if len(pieces) > 1:
            warn(
                f"The confidence set of {name} has {len(pieces)} pieces, and the interval spans "
                "them all; conf_set() lists a parameter's."
            )
        return pieces[0][0], pieces[-1][1]

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        return self._parameter_limits(
            self._parameters(rows), level, self.method_for(method, **options)
        )

    def _parameters(self, rows: IntArray | None) -> Parameters:
        return Parameters(
            self.solution.chart, range(len(self.names)) if rows is None else rows.tolist()
        )

    def _parameter_limits(
        self, target: Parameters, level: float, method: IntervalMethod
    ) -> FloatArray:
        sets = self._sets(target, level, method)
        for j, pieces in sets.split.items():
            self._span(self.names[target.indices[j]], pieces)
        return target.report(sets.limits)

    def _table(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> "pd.DataFrame":
        import pandas as pd

        target, chosen = self._parameters(rows), self.method_for(method, **options)
        low, high = self._parameter_limits(target, level, chosen).T
        columns = {**self._columns(rows), "conf_low": low, "conf_high": high}
        if self.row_model is not None and self.row_model.statement is not None:
            which = np.flatnonzero(self.row_model.predictors.coefficients[target.indices])
            columns["p_value"] = np.full(target.size, np.nan)
            if len(which):
                tested = target.take(which)
                with np.errstate(all="ignore"):
                    columns["p_value"][which] = chosen.pvalues(
                        tested, tested.at([0.0] * len(which))
                    )
        return pd.DataFrame(columns)

    def _describe(
        self, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> Description:
        description = super()._describe(level=level, method=method, **options)
        return replace(
            description, notes=[*self._interval_notes(self.method_for(method)), *description.notes]
        )

    def _interval_notes(self, method: IntervalMethod) -> list[str]:
        return [f"The intervals are {method.explanation}."]

    def _details(self) -> dict[str, Any]:
        optima = [{"params": found.params, "value": found.value} for found in self.optima]
        return {"cov_type": self.cov_type, "cov": self.cov, "optima": optima}

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        return {**super()._columns(rows), "std_error": self.se if rows is None else self.se[rows]}
