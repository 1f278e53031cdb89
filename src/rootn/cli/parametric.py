"""The commands for families, regressions and estimating equations. Docstrings are ``--help``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import rootn as rn
from rootn.cli.job import Job
from rootn.cli.model import Model, needed_columns, number_or_word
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
    assignments,
)
from rootn.runtime.errors import InputError

_Text = Annotated[str | None, Parameter(group=MODEL)]
_Number = Annotated[float | None, Parameter(group=MODEL)]


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class Questions:
    test: Annotated[tuple[str, ...], Parameter(group=RESULTS)] = ()
    """Also test that parameters have these values, as NAME=NUMBER."""
    plot_kind: Annotated[str | None, Parameter(group=RESULTS)] = None
    """Another plot: qq, profile (mle); qq, weights, influence, grid (min-divergence); region."""

    def drawing(self, **options: object) -> dict[str, object]:
        return options if self.plot_kind is None else {"kind": self.plot_kind, **options}


_DEFAULT_MODEL, _DEFAULT_QUESTIONS = Model(), Questions()


def mle(
    family: str,
    file: File,
    /,
    *,
    model: Model = _DEFAULT_MODEL,
    event: _Text = None,
    entry: _Text = None,
    lower: _Text = None,
    upper: _Text = None,
    cov_type: Annotated[
        Literal["model", "observed", "expected", "sandwich"] | None, Parameter(group=RESULTS)
    ] = None,
    results: Results = DEFAULT_RESULTS,
    questions: Questions = _DEFAULT_QUESTIONS,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Maximum likelihood for a distribution or a regression.

    Intervals are by --method profile (the default), wald or bootstrap. For example:

    ```
    rootn mle genextreme examples/portpirie.csv --column level --test c=0
    rootn mle weibull_min examples/lung.csv --lower lower --upper upper
    rootn mle poisson examples/warpbreaks.csv \\
        --formula "breaks ~ wool + tension"
    ```

    Parameters
    ----------
    family
        A scipy.stats name, zero_inflated_poisson or normal_mixture.
    event
        The column that is 1 for an exact value, and 0 for one known only to be larger.
    entry
        The column of what each row had to exceed to be seen, such as its age on joining.
    lower
        For censored data, the column of lower limits; -Inf for an open end.
    upper
        The column of upper limits; Inf for an open end, or the lower limit for an exact value.
    cov_type
        How standard errors are estimated.
    """
    job = Job(file, results, simulation, reading, questions.drawing(level=results.level))
    observed = {"event": event, "entry": entry, "lower": lower, "upper": upper}
    _run(job, rn.mle, family, model, questions, observed, cov_type=cov_type)


def min_divergence(
    family: str,
    file: File,
    /,
    *,
    model: Model = _DEFAULT_MODEL,
    alpha: _Text = None,
    lam: _Number = None,
    divergence: _Text = None,
    empty_cell_weight: _Number = None,
    cov_type: Annotated[Literal["sandwich", "expected"] | None, Parameter(group=RESULTS)] = None,
    results: Results = DEFAULT_RESULTS,
    questions: Questions = _DEFAULT_QUESTIONS,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Estimates that outliers barely move, by minimum S-divergence.

    Intervals are by --method wald (the default) or bootstrap. For example:

    ```
    rootn min-divergence poisson examples/drosophila.csv \\
        --column value --counts frequency
    rootn min-divergence genextreme examples/portpirie.csv --alpha auto
    ```

    Parameters
    ----------
    family
        A scipy.stats name, zero_inflated_poisson or normal_mixture.
    alpha
        From 0 (efficient) to 1 (robust), or auto; 0.5 by default.
    lam
        The divergence's λ; 0 by default. Other values need a discrete family.
    divergence
        In place of --alpha and --lam: likelihood, hellinger, pearson, reverse_kl, neyman or l2.
    empty_cell_weight
        The weight of empty cells, for the penalized estimator.
    cov_type
        How standard errors are estimated.
    """
    _run(
        Job(file, results, simulation, reading, questions.drawing()),
        rn.min_divergence,
        family,
        model,
        questions,
        {},
        alpha=number_or_word(alpha),
        lam=lam,
        divergence=divergence,
        empty_cell_weight=empty_cell_weight,
        cov_type=cov_type,
    )


def empirical_likelihood(
    equations: str,
    file: File,
    /,
    *,
    model: Model = _DEFAULT_MODEL,
    endogenous: _Text = None,
    instruments: _Text = None,
    quantile: _Number = None,
    search: Annotated[Literal["global", "local"], Parameter(group=MODEL)] = "global",
    calibration: Annotated[
        Literal["chi2", "adjusted", "bartlett", "bootstrap"] | None, Parameter(group=RESULTS)
    ] = None,
    results: Results = DEFAULT_RESULTS,
    questions: Questions = _DEFAULT_QUESTIONS,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Estimates and intervals that assume no distribution.

    Intervals are by --method adjusted (the default), profile, bartlett, bootstrap or wald.
    Repeat --column for the mean of several. For example:

    ```
    rootn empirical-likelihood mean examples/portpirie.csv
    rootn empirical-likelihood quantile examples/portpirie.csv --quantile 0.9
    rootn empirical-likelihood norm examples/mroz.csv \\
        --formula "log(wage) ~ education" \\
        --instruments "meducation + feducation"
    ```

    Parameters
    ----------
    equations
        mean, median, quantile, or a family, which stands for its score.
    endogenous
        The predictors that are correlated with the error, as "educ".
    instruments
        As "z1 + z2". Without --endogenous, list the other predictors too.
    quantile
        Which quantile, between 0 and 1.
    search
        Whether to search for the global optimum, as by default.
    calibration
        The reference law of the default intervals and of tests.
    """
    if (equations == "quantile") != (quantile is not None):
        raise InputError("The model 'quantile' goes with a flag such as --quantile 0.9.")
    if equations in ("median", "quantile") and model.formula is None:
        chosen: Any = rn.quantile(0.5 if quantile is None else quantile)
    else:
        chosen = equations
    # The plot shows the likelihood ratio, on which Wald's interval has no cut-off.
    method = None if results.method == "wald" else results.method
    _run(
        Job(
            file,
            results,
            simulation,
            reading,
            questions.drawing(level=results.level, method=method),
        ),
        rn.empirical_likelihood,
        chosen,
        model,
        questions,
        {},
        endogenous=endogenous,
        instruments=instruments,
        search=search,
        calibration=calibration,
    )


def _run(
    job: Job,
    estimator: Callable[..., Any],
    family: Any,
    model: Model,
    questions: Questions,
    observed: dict[str, str | None],
    endogenous: str | None = None,
    instruments: str | None = None,
    **options: object,
) -> None:
    """``observed`` are columns of censoring and entry, by keyword."""
    if len(model.column) > 1 and family != "mean":
        raise InputError("--column is given more than once, but this model fits one column.")
    regression = model.regression(family, endogenous, instruments)
    by_row = model.row_columns() | {name: own for name, own in observed.items() if own}
    needed = [*model.column, *(by_row[name] for name in ("lower", "upper") if name in by_row)]
    needed += needed_columns(regression) if regression else []
    optional = [name for name in regression.columns if name not in needed] if regression else []
    # Labels such as 1.1 and 1.10 differ, unless the column is also used as numbers.
    is_label = model.cluster is not None and model.cluster not in (*needed, *optional)
    options |= by_row | model.options() | job.given("rng") | {"missing": job.reading.missing}
    claims = assignments(questions.test, "--test")
    job.run(
        lambda table: estimator(regression or family, table, **options),
        columns=[*needed, *by_row.values()] if needed else [],
        subjects={"data": model.column[0] if model.column else None, **by_row},
        optional=optional,
        labels=[by_row["cluster"]] if is_label else [],
        test=(lambda fit: {"parameters": fit.test(claims, **job.interval)}) if claims else None,
    )
