"""The commands for order-restricted estimates. Their docstrings are their ``--help``."""

import csv
import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

import rootn as rn
from rootn.cli.findings import Answers, Tests
from rootn.cli.job import Job
from rootn.cli.options import (
    DEFAULT_READING,
    DEFAULT_RESULTS,
    DEFAULT_SIMULATION,
    MODEL,
    RESULTS,
    File,
    Reading,
    Results,
    Simulation,
    names,
)
from rootn.runtime.errors import EstimationError, InputError, warn

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_Column = Annotated[str | None, Parameter(group=MODEL)]
_Number = Annotated[float | None, Parameter(group=MODEL)]
_Repeated = Annotated[tuple[str, ...], Parameter(group=MODEL)]
_Test = Annotated[
    bool, Parameter(group=RESULTS, help="Also test for a trend, and test the order itself.")
]


def isotonic(
    formula: str,
    file: File,
    /,
    *,
    trials: _Column = None,
    exposure: _Column = None,
    se: _Column = None,
    weights: _Column = None,
    counts: _Column = None,
    cluster: _Column = None,
    dispersion: _Number = None,
    within: _Column = None,
    adjust: _Column = None,
    quantile: _Number = None,
    decreasing: _Repeated = (),
    categories: _Repeated = (),
    inverse: Annotated[tuple[float, ...], Parameter(group=RESULTS)] = (),
    plot_kind: Annotated[str | None, Parameter(group=RESULTS)] = None,
    test: _Test = False,
    results: Results = DEFAULT_RESULTS,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Regression that is monotone in each predictor, with finite-sample intervals.

    For example:

    ```
    rootn isotonic "cases ~ age + alcohol + tobacco" examples/esoph.csv \\
        --trials subjects --test --plot esoph.png
    rootn isotonic "yield ~ dose + pests" trial.xlsx \\
        --categories dose=low,mid,high --decreasing pests
    rootn isotonic "dead ~ dose" assay.csv --cluster litter --inverse 0.5
    ```

    Parameters
    ----------
    formula
        Column names, as "y ~ a + b".
    trials
        The column of trials, or one number, where the response counts successes.
    exposure
        The column of exposures, where the response counts events; 1 for plain counts.
    se
        The column of known standard errors, or one number.
    weights
        The column of relative precisions.
    counts
        The column that says how often each row was seen.
    cluster
        The column of labels; rows with the same label may depend on each other.
    dispersion
        The variance of counts over their law's; 1 trusts the law. By default it is estimated.
    within
        A column of labels; each level gets a monotone function of its own.
    adjust
        Covariates with linear effects, as "age + C(site)".
    quantile
        Fit this quantile, such as 0.9, and not the mean.
    inverse
        Also find where the function reaches this value. Repeat it for several.
    plot_kind
        Another plot: calibration.
    decreasing
        A predictor in which the response falls. Repeat it for several.
    categories
        A text predictor's values in order, as NAME=LOW,MID,HIGH. Repeat it for several.
    """
    from rootn.estimators.isotonic.formula import parse

    if test and quantile is not None:
        raise InputError("--test is for means, and cannot go with --quantile.")
    terms, (covariates, possible) = parse(formula), _covariates(adjust)
    per_row: dict[str, Any] = {
        "trials": trials,
        "exposure": exposure,
        "se": se,
        "weights": weights,
        "counts": counts,
    }
    levels = dict(map(_category, categories))
    options: dict[str, Any] = {"decreasing": names(decreasing), "categories": levels or None}
    options |= {"cluster": cluster, "dispersion": dispersion, "within": within}
    options |= {"adjust": adjust, "quantile": quantile}
    numbers = [text for text in per_row.values() if text and _NUMBER.fullmatch(text)]
    columns = {option: text for option, text in per_row.items() if text not in numbers}

    def estimate(table: Any) -> Any:
        """A number stands for every row, unless a column has that name."""
        values: dict[str, Any] = {
            option: float(text) if text in numbers and text not in table else text
            for option, text in per_row.items()
        }
        return rn.isotonic(formula, table, missing=reading.missing, **values, **options)

    drawing = {"level": results.level} | ({} if plot_kind is None else {"kind": plot_kind})
    # Labels such as 1.1 and 1.10 differ, unless the column is also used as numbers.
    used = (*terms.predictors, *covariates, *columns.values())
    identifiers = [cluster] if cluster and cluster not in used else []
    job = Job(file, results, simulation, reading, drawing)
    job.run(
        estimate,
        columns=[
            terms.response,
            *terms.predictors,
            *columns.values(),
            cluster,
            within,
            *covariates,
        ],
        optional=[*numbers, *possible],
        subjects={**columns, "cluster": cluster, "within": within},
        labels=[*levels, *identifiers],
        ask=partial(_inverse, inverse, results.level) if inverse else None,
        test=partial(_tests, job) if test else None,
    )


def isotonic_pmf(
    formula: str,
    file: File,
    /,
    *,
    counts: _Column = None,
    test: _Test = False,
    results: Results = DEFAULT_RESULTS,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """A probability mass function that does not increase in any coordinate.

    For example:

    ```
    rootn isotonic-pmf "x + y" examples/lattice_sample.csv --plot pmf.png
    ```

    Parameters
    ----------
    formula
        The columns of whole-number coordinates, as "x + y".
    counts
        The column that says how often each row was seen.
    """
    from rootn.estimators.isotonic.formula import parse

    job = Job(file, results, simulation, reading, {"level": results.level})
    job.run(
        partial(rn.isotonic_pmf, formula, counts=counts, missing=reading.missing),
        columns=[*parse(formula, response=False).predictors, counts],
        subjects={"counts": counts},
        test=partial(_tests, job) if test else None,
    )


def _inverse(targets: tuple[float, ...], level: float, fit: Any, _case: object) -> Answers:
    return Answers({"inverse": fit.inverse(targets, level=level)})


def _covariates(adjust: str | None) -> tuple[Sequence[str], Sequence[str]]:
    """The columns that ``adjust`` needs, and the names in it that may be columns."""
    if adjust is None:
        return (), ()
    from rootn.models.formula import Scope, parse

    (side,) = parse(adjust, "--adjust", response=False, scope=Scope())
    return side.plain_names, side.candidates


def _category(text: str) -> tuple[str, list[str]]:
    from rootn.data.files import clean

    # A name in backticks may hold "=".
    name, _, values = text[1:].partition("`=") if text.startswith("`") else text.partition("=")
    if not name or not values or "\n" in values:
        raise InputError(f"--categories takes NAME=LOW,MID,HIGH, not {text!r}.")
    return name.strip(), list(map(clean, next(csv.reader([values], skipinitialspace=True))))


def _tests(job: Job, fit: Any) -> Tests:
    """One test may be impossible for these data; the fit and the other still stand."""
    results = {}
    for name, test in (("trend", fit.test_trend), ("order", fit.test_order)):
        try:
            results[name] = test(**job.given("reps", "rng"))
        except EstimationError as error:
            warn(f"There is no test of the {name}. {error}")
            results[name] = None
    return results
