"""Errors, intervals and tests for any estimate that minimises a criterion."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.options import check_flag, check_level, check_number
from rootn.inference import hypotheses, tables
from rootn.inference.covariance import Errors
from rootn.inference.derived import derived
from rootn.inference.display import Description
from rootn.inference.effects import Effects
from rootn.inference.fit import Fit, Names
from rootn.inference.methods.base import IntervalMethod, Sets
from rootn.inference.methods.wald import Wald
from rootn.inference.new_observations import observation_limits
from rootn.inference.requests import PredictionRequest
from rootn.inference.results import Derived, Optimum, TestResult
from rootn.inference.solution import Solution
from rootn.inference.terms import squeezed, term_parameters
from rootn.models.row_model import RowModel
from rootn.optimize.criterion import Minimum
from rootn.optimize.profile import Interval
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray, read_only
from rootn.runtime.errors import InputError, warn

if TYPE_CHECKING:
    import pandas as pd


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
        optima = (self._optimum(read_only(params), found) for params, found in pairs)
        return tuple(replace(optimum, names=self.names) for optimum in optima)

    def tidy(
        self,
        *,
        level: float = 0.95,
        method: str | None = None,
        terms: Names = None,
        exponentiate: bool = False,
        **options: Any,
    ) -> "pd.DataFrame":
        """A row for each parameter: its estimate, error, interval and, in a regression, p-value.

        ``terms`` may also name a whole term, such as ``"C(race)"``. ``exponentiate`` turns the
        coefficients into ratios, of odds, rates or times, and leaves other parameters as they are.
        """
        return super().tidy(
            level=level, method=method, terms=terms, exponentiate=exponentiate, **options
        )

    def conf_set(
        self, name: str, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> list[Interval]:
        """The confidence set of one parameter, as a list of disjoint intervals."""
        target = Parameters(self.solution.chart, [self.solution.chart.index(name)])
        sets = self._sets(target, check_level(level), self.method_for(method, **options))
        return [(target.reported(low), target.reported(high)) for low, high in sets.pieces(0)]

    def test(
        self, values: str | Mapping[str, float], *, method: str | None = None, **options: Any
    ) -> TestResult:
        """Test a claim about some parameters, the others being free.

        ``values`` maps names to values, or is text: a whole term such as ``"C(race)"``, which is
        claimed to have no effect, or linear constraints such as ``"a = 2*b, c = 0"``. The test goes
        with the interval ``method``: it rejects what the interval leaves out.
        """
        chart, chosen = self.solution.chart, self.method_for(method, **options)
        with np.errstate(all="ignore"):
            if isinstance(values, str):
                hypothesis = hypotheses.of_text(chart, values, self._terms, self._steps)
            else:
                hypothesis = hypotheses.of_values(chart, values)
            result = chosen.test(hypothesis.target, hypothesis.values)
        return replace(result, name=f"{result.name} test of {hypothesis.claim}")

    def derive(
        self,
        function: Callable[[dict[str, float]], Any],
        *,
        level: float = 0.95,
        method: str | None = None,
        **options: Any,
    ) -> Derived:
        """Estimate ``function`` of a dict of all parameters, with its error and interval.

        It may return a number, a vector or a dict of numbers. Each gets an interval of its own.
        """
        level, chosen = check_level(level), self.method_for(method, **options)
        return derived(self._delta_method, function, chosen, level, self._steps, self._span)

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
            A table of predictors. By default they are the fitted rows, without those that were
            dropped or had a count or weight of 0. A sample's fit takes none.
        quantile, survival
            In place of the mean: that quantile, or the chance of exceeding that value. Each is a
            number or has one for each row. For a sample or a single row it may be any vector.
        offset, trials
            The new rows' own, where the model's were given as arrays.
        """
        with np.errstate(all="ignore"):
            request = PredictionRequest(new, quantile, survival, offset, trials)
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
            request = PredictionRequest(new, quantile, survival, offset, trials, bool(observation))
            model = self._model_for(request)
            rows = request.predictions(model, self.solution)
            if observation:
                return observation_limits(model, rows, self._errors, chosen, level, self._steps)
            return rows.limits(chosen, level, self._steps)

    def effects(
        self,
        name: Names = None,
        *,
        quantile: float | None = None,
        survival: float | None = None,
        level: float = 0.95,
        method: str | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """How `predict` changes with a predictor, averaged over the fitted rows, as a `tidy` frame.

        A number has one row, its slope. A factor has a row for each level: the difference from its
        baseline. ``name`` is a column or a list of them; by default, every predictor.
        """
        level, chosen = check_level(level), self.method_for(method, **options)
        request = PredictionRequest(
            quantile=None if quantile is None else check_number(quantile, "quantile"),
            survival=None if survival is None else check_number(survival, "survival"),
        )
        with np.errstate(all="ignore"):
            found = Effects(self._model_for(request), self.solution, request, self._steps).of(name)
            return tables.of_targets(found, self._delta_method, chosen, level)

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
        with np.errstate(all="ignore"):
            errors = self._errors.of(np.eye(len(self.params)))
        return np.asarray(0.01 * np.where(errors > 0, errors.clip(max=1), 0.1))

    def _model_for(self, request: PredictionRequest) -> RowModel:
        """The model, if it says what is asked."""
        if self.row_model is None:
            raise InputError("Predictions need a fit of a regression or of a family.")
        name, main = request.of_distribution, self.row_model.law.main
        if name == "observation" or (name is not None and main is not None and main.is_mean):
            raise InputError(
                f"{name}= needs the response's whole distribution, which this fit does not "
                "estimate. Fit the model with mle or min_divergence."
            )
        return self.row_model

    def _sets(self, target: Target, level: float, method: IntervalMethod) -> Sets:
        with np.errstate(all="ignore"):
            return method.sets(target, level)

    @property
    def _delta_method(self) -> Wald:
        return Wald(self.solution, self._errors)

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

    def _positions(self, term: object, places: Mapping[str, int]) -> Sequence[int]:
        if isinstance(term, str) and term not in places:
            spelled = {squeezed(label): names for label, names in self._terms.items()}
            if names := self._terms.get(term) or spelled.get(squeezed(term)):
                return [places[name] for name in names]
        return super()._positions(term, places)

    @cached_property
    def _terms(self) -> dict[str, list[str]]:
        return term_parameters(self.row_model)

    @property
    def _coefficients(self) -> BoolArray:
        """Which parameters are a regression's coefficients."""
        size, model = len(self.names), self.row_model
        return np.zeros(size, bool) if model is None else model.predictors.coefficients[:size]

    def _table(
        self,
        rows: IntArray | None,
        level: float,
        method: str,
        exponentiate: bool = False,
        **options: Any,
    ) -> "pd.DataFrame":
        if check_flag(exponentiate, "exponentiate") and not self._coefficients.any():
            raise InputError(
                "exponentiate= is for a regression's coefficients, and there are none."
            )
        target, chosen = self._parameters(rows), self.method_for(method, **options)
        low, high = self._parameter_limits(target, level, chosen).T
        columns = {**self._columns(rows), "conf_low": low, "conf_high": high}
        with np.errstate(all="ignore"):
            if self._coefficients.any():
                which = np.flatnonzero(self._coefficients[target.indices])
                columns["p_value"] = tables.pvalues_of_zero(chosen, target, which)
                columns = tables.exponentiated(columns, which) if exponentiate else columns
        return tables.frame(columns)

    def _describe(
        self,
        *,
        level: float = 0.95,
        method: str | None = None,
        exponentiate: bool = False,
        **options: Any,
    ) -> Description:
        description = super()._describe(
            level=level, method=method, exponentiate=exponentiate, **options
        )
        notes = [tables.ratio_note(self.row_model)] if exponentiate else []
        notes += self._interval_notes(self.method_for(method))
        return replace(description, notes=[*notes, *description.notes])

    def _interval_notes(self, method: IntervalMethod) -> list[str]:
        return [f"The intervals are {method.explanation}."]

    def _details(self) -> dict[str, Any]:
        optima = [{"params": found.params, "value": found.value} for found in self.optima]
        return {"cov_type": self.cov_type, "cov": self.cov, "optima": optima}

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        return {**super()._columns(rows), "std_error": self.se if rows is None else self.se[rows]}
