"""Isotonic regression, from a formula and a table or from an order and an array."""

from collections.abc import Mapping, Sequence

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.fit import IsotonicFit, project
from rootn.estimators.isotonic.limit_covariance import check_covariance
from rootn.estimators.isotonic.quantiles import QuantileFit, fit_quantile
from rootn.estimators.isotonic.reading import LocatedRows, locate_rows
from rootn.estimators.isotonic.responses import ResponseRows, check_combination
from rootn.models.orders import Order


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
    quantile: float | None = None,
    decreasing: str | Sequence[str] | None = None,
    categories: Mapping[str, Sequence[object]] | None = None,
    column: str | None = None,
    missing: str = "raise",
) -> IsotonicFit | QuantileFit:
    """Fit the closest function to the data that respects an order, with intervals that cover.

    The fit minimises Σ w (y − f)² exactly, which for normal, binomial and Poisson data is maximum
    likelihood. It assumes no shape but the order. Its intervals are block limits: they assume that
    the truth respects the order and that rows are independent (unless ``cov`` is given), and need
    no large sample.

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
        With none of these four, the errors are normal and their variance is estimated.
    quantile
        This quantile of the response is monotone, and not its mean. Its limits hold for any law.
    decreasing
        The predictors in which the function decreases.
    categories
        For each text predictor, its values from low to high.
    missing
        ``"drop"`` leaves out incomplete rows. An order's element then stays, as an empty cell.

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
    check_combination({**given, "cov": cov, "quantile": quantile})
    located = locate_rows(
        model,
        data,
        given,
        decreasing=decreasing,
        categories=categories,
        column=column,
        missing=missing,
    )
    return _fit_mean(located, cov) if quantile is None else fit_quantile(located, quantile)


def _fit_mean(located: LocatedRows, cov: object) -> IsotonicFit:
    response, order = ResponseRows(located.rows, located.response), located.domain.order
    sample = response.sample(None if cov is None else check_covariance(cov, located.given))
    sample = sample.pooled(located.elements, order.size)
    return IsotonicFit(
        params=project(order, sample),
        nobs=response.nobs,
        dropped=located.rows.dropped,
        domain=located.domain,
        _design=ObservedOrder(order, sample.weights > 0),
        _sample=sample,
    )
