"""The commands for families, regressions and estimating equations. Docstrings are ``--help``."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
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
    names,
)
from rootn.cli.questions import DistributionQuestions, Picture, Questions
from rootn.runtime.errors import InputError

_Text = Annotated[str | None, Parameter(group=MODEL)]
_Number = Annotated[float | None, Parameter(group=MODEL)]


_WITH_CUTOFFS = ("jackknife", "adjusted", "profile", "bartlett", "bootstrap")
_DEFAULT_MODEL, _DEFAULT_PICTURE = Model(), Picture()
_NO_QUESTIONS, _NONE_OF_DISTRIBUTION = Questions(), DistributionQuestions()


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
    questions: Questions = _NO_QUESTIONS,
    of_law: DistributionQuestions = _NONE_OF_DISTRIBUTION,
    picture: Picture = _DEFAULT_PICTURE,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Maximum likelihood for a distribution or a regression.

    The summary says which intervals it shows, and --method chooses others. For example:

    ```
    rootn mle genextreme examples/portpirie.csv --quantile 0.99 --test c=0
    rootn mle gamma,lognorm examples/portpirie.csv
    rootn mle weibull_min examples/gehan.csv --formula "weeks ~ arm" \\
        --event relapsed --exponentiate --plot gehan.png --plot-kind survival
    ```

    Parameters
    ----------
    family
        A scipy.stats name, zero_inflated_poisson, zero_inflated_nbinom or normal_mixture. List
        several between commas to compare them.
    event
        The column that is 1 for an exact value, and 0 for one known only to be larger.
    entry
        The column of what each row had to exceed to be seen, such as its age on joining.
    lower
        For censored data, the column of lower limits; -Inf for an open end.
    upper
        The column of upper limits; Inf for an open end, or the lower limit for an exact value.
    cov_type
        What errors and intervals rest on; model trusts the model's variances, as R does.
    """
    job = picture.added_to(Job(file, results, simulation, reading, {}), model, questions, of_law)
    observed = {"event": event, "entry": entry, "lower": lower, "upper": upper}
    _run(job, rn.mle, _families(family), model, questions, of_law, observed, cov_type=cov_type)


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
    cov_type: Annotated[
        Literal["sandwich", "expected", "model"] | None, Parameter(group=RESULTS)
    ] = None,
    results: Results = DEFAULT_RESULTS,
    questions: Questions = _NO_QUESTIONS,
    of_law: DistributionQuestions = _NONE_OF_DISTRIBUTION,
    picture: Picture = _DEFAULT_PICTURE,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Estimates that outliers barely move, by minimum S-divergence.

    The summary says which intervals it shows, and --method chooses others. For example:

    ```
    rootn min-divergence poisson examples/drosophila.csv \\
        --column value --counts frequency
    rootn min-divergence genextreme examples/portpirie.csv --alpha auto
    ```

    Parameters
    ----------
    family
        A scipy.stats name, zero_inflated_poisson, zero_inflated_nbinom or normal_mixture. List
        several between commas to compare them.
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
        picture.added_to(Job(file, results, simulation, reading, {}), model, questions, of_law),
        rn.min_divergence,
        _families(family),
        model,
        questions,
        of_law,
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
        Literal["jackknife", "chi2", "adjusted", "bartlett", "bootstrap"] | None,
        Parameter(group=RESULTS),
    ] = None,
    results: Results = DEFAULT_RESULTS,
    questions: Questions = _NO_QUESTIONS,
    picture: Picture = _DEFAULT_PICTURE,
    simulation: Simulation = DEFAULT_SIMULATION,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Estimates and intervals that assume no distribution.

    The summary says which intervals it shows, and --method chooses others.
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
        chosen: dict[str, Any] = {equations: rn.quantile(0.5 if quantile is None else quantile)}
    else:
        chosen = _families(equations)
    job = Job(file, results, simulation, reading, {})
    job = picture.added_to(job, model, questions, _NONE_OF_DISTRIBUTION)
    if results.plot and picture.plot_x is None and picture.plot_kind in (None, "profile", "region"):
        job = replace(job, drawing=_of_ratio(job, model.formula is not None and not instruments))
    _run(
        job,
        rn.empirical_likelihood,
        chosen,
        model,
        questions,
        _NONE_OF_DISTRIBUTION,
        {},
        endogenous=endogenous,
        instruments=instruments,
        search=search,
        calibration=calibration,
    )


def _run(
    job: Job,
    estimator: Callable[..., Any],
    families: Mapping[str, Any],
    model: Model,
    questions: Questions,
    of_law: DistributionQuestions,
    observed: Mapping[str, str | None],
    endogenous: str | None = None,
    instruments: str | None = None,
    **options: object,
) -> None:
    """``observed`` are the columns of censoring and entry, by keyword."""
    from rootn.cli.answers import Inquiry

    if len(model.column) > 1 and list(families) != ["mean"]:
        raise InputError("--column is given more than once, but this model fits one column.")
    stated = {
        name: model.regression(own, endogenous, instruments) or own
        for name, own in families.items()
    }
    by_row = model.row_columns() | {name: own for name, own in observed.items() if own}
    needed = [*model.column, *(by_row[name] for name in ("lower", "upper") if name in by_row)]
    optional = []
    for regression in stated.values() if model.formula is not None else ():
        needed += needed_columns(regression)
        optional += [name for name in regression.columns if name not in needed]
    # Labels such as 1.1 and 1.10 differ, unless the column is also used as numbers.
    is_label = model.cluster is not None and model.cluster not in (*needed, *optional)
    options |= by_row | model.options() | job.given("rng") | {"missing": job.reading.missing}
    job = replace(job, exponentiate=questions.exponentiate, new_rows=questions.predict)
    inquiry = Inquiry(job, questions, of_law)
    job.run(
        {name: partial(estimator, own, **options) for name, own in stated.items()},
        columns=[*needed, *by_row.values()] if needed else [],
        subjects={"data": model.column[0] if model.column else None, **by_row},
        optional=optional,
        labels=[by_row["cluster"]] if is_label else [],
        test=inquiry.tests if questions.test else None,
        ask=inquiry.answers,
    )


def _of_ratio(job: Job, has_curve: bool) -> dict[str, object]:
    """For a plot that may be of the likelihood ratio, on which only some methods have a cut-off."""
    drawing = {name: value for name, value in job.drawing.items() if name not in job.interval}
    has_cutoff = job.results.method in _WITH_CUTOFFS
    if has_cutoff:
        return drawing | {"method": job.results.method}
    if job.results.method is not None and has_curve and "kind" not in drawing:
        return {**job.drawing, "kind": "fit"}
    return drawing


def _families(text: str) -> dict[str, str]:
    """Each is checked now: a misspelt one is a mistake, and not a fit that failed."""
    from rootn.models.families import as_family

    listed = names((text,)) or [text]
    for name in listed if len(listed) > 1 else ():
        as_family(name)
    return {name: name for name in listed}
