"""Isotonic regression, from a formula and a table or from an order and an array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rootn.data.options import check_number
from rootn.data.tables import as_table, column_names, find_column
from rootn.estimators.isotonic.adjustment.fit import AdjustedFit
from rootn.estimators.isotonic.adjustment.model import CovariateTerms, PartialLinearModel
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.fit import IsotonicFit, flags_of, project
from rootn.estimators.isotonic.limit_covariance import check_covariance
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.quantiles import fit_quantile
from rootn.estimators.isotonic.reading import LocatedRows, label_codes, locate_rows, read_labels
from rootn.estimators.isotonic.responses import ResponseRows, check_combination
from rootn.estimators.isotonic.samples.counts import CountCells
from rootn.estimators.isotonic.strata import StratifiedFit, split_levels
from rootn.models.orders import Order
from rootn.runtime.errors import InputError


def isotonic(
    model: str | Order,
    data: object,
    *,
    weights: object = None,
    counts: object = None,
    trials: object = None,
    exposure: object = None,
    se: object = None,
    cov: object = None,
    cluster: object = None,
    dispersion: float | None = None,
    within: object = None,
    adjust: str | None = None,
    quantile: float | None = None,
    decreasing: str | Sequence[str] | None = None,
    categories: Mapping[str, Sequence[object]] | None = None,
    column: str | None = None,
    missing: str = "raise",
) -> Any:
    """Fit the closest function to the data that respects an order, with intervals that cover.

    The fit minimises Σ w (y − f)² exactly, which for normal, binomial and Poisson data is maximum
    likelihood. It assumes no shape but the order. Its intervals are block limits: they assume that
    the truth respects the order and that rows are independent (unless ``cluster`` or ``cov`` is
    given). They allow for over-dispersed counts and skewed measurements.

    Parameters
    ----------
    model
        A formula such as ``"y ~ a + b"``, increasing in each predictor, or an `Order`. A predictor
        holds numbers, flags, dates, durations or ordered categories.
    data
        For a formula, a table. For an order, an array of its shape, or a table and ``column``.
    weights
        Relative precisions, which add no observations. With ``se`` or ``cov`` they choose the
        projection, whose weights are otherwise the inverse variances.
    counts
        How many times each row was observed.
    trials
        The response counts cases in this many trials. A 0/1 response is binomial by itself.
    exposure
        The response counts Poisson events in this much exposure; the fit is their rate.
    se, cov
        The response holds estimates with these known standard errors, or this covariance matrix.
        With none of these four, the rows are measurements and their variance is estimated.
    cluster
        A label for each row. Rows with the same label may depend on each other.
    dispersion
        The variance of counts over that of their law; 1 trusts that they are binomial or Poisson.
        By default it is estimated, from replicates or along a chain of 20 or more.
    within
        A column of labels. Each level gets a monotone function of its own.
    adjust
        Covariates with linear effects, such as ``"age + C(site)"``, for measurements. ``params``
        is then the function at their means, and ``fit.adjustment`` has their coefficients.
    quantile
        This quantile of the response is monotone, and not its mean. Its limits hold for any law.
    decreasing
        The predictors in which the function decreases.
    categories
        For each text predictor, its values from low to high.
    missing
        ``"drop"`` leaves out incomplete rows. An order's element then stays, as an empty cell.

    The result is an `IsotonicFit`; with ``quantile`` an `IsotonicQuantileFit`; with ``adjust`` an
    `AdjustedFit`; and with ``within`` a `StratifiedFit`, which holds one of those for each level.

    An option with a value for each row also takes a column's name, or one number for all rows.

    Examples
    --------
    >>> import rootn as rn
    >>> table = {"dose": [0, 1, 2, 3], "cured": [2, 9, 7, 16], "treated": [20, 20, 20, 20]}
    >>> fit = rn.isotonic("cured ~ dose", table, trials="treated")
    >>> fit.params.round(2).tolist()
    [0.1, 0.4, 0.4, 0.8]
    >>> fit.conf_int().shape
    (4, 2)
    """
    given = {"weights": weights, "counts": counts, "trials": trials, "exposure": exposure, "se": se}
    others = {"cov": cov, "cluster": cluster, "dispersion": dispersion, "quantile": quantile}
    check_combination(given | others | {"within": within, "adjust": adjust})
    if not isinstance(model, str) and (within is not None or adjust is not None):
        raise InputError("within= and adjust= go with a formula and a table, not with an Order.")
    data = as_table(data)
    if cluster is not None:
        given["cluster"] = label_codes(read_labels(cluster, data, "cluster"), "cluster")
    if (terms := None if adjust is None else CovariateTerms(adjust, data, missing)) is not None:
        given["adjust"] = terms.places
    located = locate_rows(
        model,
        data,
        given,
        labels={} if within is None else {"within": read_labels(within, data, "within")},
        decreasing=decreasing,
        categories=categories,
        column=column,
        missing=missing,
    )
    binary = ResponseRows(located.rows, located.response).is_binary

    def fit_each(parts: list[LocatedRows]) -> Sequence[MonotoneFit]:
        if quantile is not None:
            return [fit_quantile(part, quantile) for part in parts]
        if terms is None:
            return [_fit_mean(part, cov, dispersion, binary) for part in parts]
        if binary:
            raise InputError(
                "adjust= is for measurements, and the response is 0 or 1. Try within=."
            )
        return AdjustedFit.of_all(PartialLinearModel.of(parts, terms))

    if within is None:
        return replace(fit_each([located])[0], dropped=located.rows.dropped)._warned()
    grouping, parts = split_levels(located, _level_name(within, data, located))
    return StratifiedFit.of(grouping, fit_each(parts), located.rows.dropped)._warned()


def _level_name(within: object, data: object, located: LocatedRows) -> str:
    name = str(find_column(column_names(data), within)) if isinstance(within, str) else "within"
    if name in (located.domain.response, *(one.name for one in located.domain.predictors)):
        raise InputError(f"within= names {name!r}, which is in the formula. Leave it out there.")
    return name


def _fit_mean(located: LocatedRows, cov: object, dispersion: object, binary: bool) -> IsotonicFit:
    response, order = ResponseRows(located.rows, located.response), located.domain.order
    sample = response.sample(None if cov is None else check_covariance(cov, located.given), binary)
    if dispersion is not None:
        if not isinstance(sample, CountCells):
            raise InputError("dispersion= is for counts, with trials= or exposure=.")
        sample = replace(sample, known_dispersion=check_number(dispersion, "dispersion", least=1))
    sample = sample.pooled(located.elements, order.size)
    return IsotonicFit(
        params=project(order, sample),
        nobs=response.nobs,
        domain=located.domain,
        _design=ObservedOrder(order, sample.weights > 0),
        _sample=sample,
        _flags=flags_of(sample, located.domain),
    )
