"""From the questions of a command line to the library's calls, and to their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rootn.cli.cases import Case
from rootn.cli.expressions import ParameterFunction, definitions
from rootn.cli.findings import Answers, Tests
from rootn.cli.job import Job
from rootn.cli.new_rows import NewRowsFile, PredictedRows, fitted_rows
from rootn.cli.options import assignments, names, outside_brackets
from rootn.cli.questions import DistributionQuestions, Questions
from rootn.inference.parametric import ParametricFit
from rootn.runtime.errors import EstimationError, InputError

# Each is an interval to find in every replication of a check.
_MOST_CHECKED_ROWS = 10


class Inquiry:
    """Checks the flags at once, and then puts their questions to each fit."""

    def __init__(self, job: Job, questions: Questions, of_law: DistributionQuestions) -> None:
        self._job, self._questions, self._observation = job, questions, of_law.observation
        self._definitions, self._quantities = definitions(questions.derive), of_law.quantities()
        self._file = questions.predict and NewRowsFile(questions.predict, job)

    def tests(self, fit: ParametricFit) -> Tests:
        """Each term gets a test of its own, and all the constraints one together."""
        given = self._questions.test
        terms = [text for text in given if len(outside_brackets(text, "=")) == 1]
        claims: dict[str, Any] = {term.strip(): term for term in terms}
        if constraints := tuple(text for text in given if text not in terms):
            claims["parameters"] = _values(constraints, fit) or ", ".join(constraints)
        return {name: fit.test(claim, **self._job.interval) for name, claim in claims.items()}

    def answers(self, fit: ParametricFit, case: Case) -> Answers:
        job, effects = self._job, self._questions.effects
        rows = self._file.rows(fit, case) if self._file else None
        # With --effects, a quantile says only what they are effects on.
        if rows is None and (self._observation or (self._quantities and effects is None)):
            rows = fitted_rows(fit)
        rows = rows if rows is not None and rows.size else None
        asked = Asked(
            self._expressions(fit),
            None if effects is None else names(tuple(effects)),
            self._quantities,
            None if self._observation and not self._quantities else rows,
        )
        tables = asked.tables(fit, level=job.results.level, **job.interval)
        checked = {"table": asked.for_check()} if tables and job.simulation.check else {}
        if self._observation and rows is not None:
            limits = _observations(fit, rows, job.results.level)
            tables["predictions"] = pd.concat(
                [tables.get("predictions"), limits], ignore_index=True
            )
        return Answers(tables, checked)

    def _expressions(self, fit: ParametricFit) -> dict[str, ParameterFunction]:
        known = [*fit.names, *fit.solution.chart.held]
        for name in self._definitions.keys() & known:
            raise InputError(f"--derive needs a new name, and {name!r} is a parameter's.")
        return {name: ParameterFunction.of(text, known) for name, text in self._definitions.items()}


@dataclass(frozen=True)
class Asked:
    """The quantities, besides the parameters, that get an interval."""

    expressions: Mapping[str, ParameterFunction]
    effects: Sequence[str] | None
    """The predictors; empty for all."""
    quantities: Mapping[str, Mapping[str, Any]]
    """What is predicted, or has effects, in place of the mean."""
    rows: PredictedRows | None

    def tables(self, fit: ParametricFit, **interval: Any) -> dict[str, pd.DataFrame]:
        tables = {}
        if self.expressions:
            try:
                tables["derived"] = fit.derive(self._derived, **interval).tidy()
            except (InputError, EstimationError) as error:
                raise type(error)(str(error).replace("function's value", "--derive")) from None
        if self.effects is not None:
            tables["effects"] = self._effects(fit, interval)
        if self.rows is not None:
            with self.rows.worded():
                tables["predictions"] = self._predictions(fit, self.rows, interval)
        return tables

    def for_check(self) -> Any:
        """As `check` takes ``table``."""
        return replace(self, rows=self.rows and self.rows.named(_MOST_CHECKED_ROWS)).with_parameters

    def with_parameters(self, fit: ParametricFit, **interval: Any) -> pd.DataFrame:
        tables = [fit.tidy(**interval), *self.tables(fit, **interval).values()]
        return pd.concat(tables, ignore_index=True)

    def _derived(self, params: Mapping[str, float]) -> dict[str, float]:
        return {name: expression(params) for name, expression in self.expressions.items()}

    def _effects(self, fit: ParametricFit, interval: Mapping[str, Any]) -> pd.DataFrame:
        tables = []
        for name, quantity in (self.quantities or {"": {}}).items():
            table = fit.effects(self.effects or None, **quantity, **interval)
            tables.append(
                table.assign(term="effect of " + table["term"] + f" on {name}" * bool(name))
            )
        return pd.concat(tables, ignore_index=True)

    def _predictions(
        self, fit: ParametricFit, rows: PredictedRows, interval: Mapping[str, Any]
    ) -> pd.DataFrame:
        mean = "probability" if _family(fit) in ("bernoulli", "binom") else "mean"
        tables = [
            rows.table(
                name,
                fit.predict(rows.frame, **quantity),
                fit.predict_interval(rows.frame, **quantity, **interval),
            )
            for name, quantity in (self.quantities or {mean: {}}).items()
        ]
        return pd.concat(tables, ignore_index=True)


def _observations(fit: ParametricFit, rows: PredictedRows, level: float) -> pd.DataFrame:
    """Limits around the mean; or around the median, if there is none or `predict` gives a share."""
    with rows.worded():
        limits = fit.predict_interval(rows.frame, observation=True, level=level)
        try:
            middle = fit.predict(rows.frame, quantile=0.5 if _family(fit) == "binom" else None)
        except EstimationError:
            middle = fit.predict(rows.frame, quantile=0.5)
    return rows.table("new observation", middle, limits)


def _family(fit: ParametricFit) -> str | None:
    return None if fit.row_model is None else fit.row_model.law.family.name


def _values(constraints: tuple[str, ...], fit: ParametricFit) -> dict[str, float] | None:
    """The constraints as values of parameters, if they are all NAME=NUMBER."""
    try:
        values = assignments(constraints, "--test")
    except InputError:
        return None
    return values if values and values.keys() <= set(fit.names) else None
