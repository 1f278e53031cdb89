"""Isotonic regression, from a formula and a table or from an order and an array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rootn.data.rows import complete_rows
from rootn.data.tables import per_row
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.fit import IsotonicFit, project
from rootn.estimators.isotonic.inputs import FormulaColumns, element_rows, spread_scalars
from rootn.estimators.isotonic.limit_covariance import check_covariance
from rootn.estimators.isotonic.predictors import read_predictor
from rootn.estimators.isotonic.responses import ResponseRows, check_combination, require_column
from rootn.models.orders import Order, group_rows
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
    decreasing: str | Sequence[str] | None = None,
    categories: Mapping[str, Sequence[object]] | None = None,
    column: str | None = None,
    missing: str = "raise",
) -> IsotonicFit:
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
    check_combination({**given, "cov": cov})
    options = {name: per_row(value, data, name) for name, value in given.items()}
    if isinstance(model, str):
        if column is not None:
            raise InputError("column= goes with an Order; a formula names its own response.")
        columns = FormulaColumns.find(model, data)
        return _from_formula(columns, options, cov, decreasing, categories, missing)
    if not isinstance(model, Order):
        raise InputError(
            f'model must be a formula such as "y ~ x", or an Order, not {type(model).__name__}.'
        )
    if model.is_lattice:
        raise InputError("The lattice is for probability mass functions: use isotonic_pmf.")
    if decreasing is not None or categories is not None:
        raise InputError("decreasing= and categories= go with a formula; an Order has its own.")
    response = ResponseRows(element_rows(model, data, column, "y", options, missing), "y")
    sample = response.sample(None if cov is None else check_covariance(cov, model.shape))
    if response.rows.kept is not None:
        sample = sample.pooled(response.rows.kept, model.size)
    return IsotonicFit(
        params=project(model, sample),
        nobs=response.nobs,
        dropped=response.rows.dropped,
        _design=ObservedOrder(model, sample.weights > 0),
        _sample=sample,
        _response=column or "y",
    )


def _from_formula(
    columns: FormulaColumns,
    options: Mapping[str, object],
    cov: object,
    decreasing: object,
    categories: object,
    missing: str,
) -> IsotonicFit:
    falling, levels = columns.decreasing(decreasing), columns.categories(categories)
    keys = columns.keys(avoiding=options)
    name, *predictor_names = keys
    values = {key: columns.read(keys[key]) for key in keys}
    shape = (len(values[name]),)
    rows = complete_rows(
        {**values, **spread_scalars(options, shape)},
        missing=missing,
        labels=predictor_names,
        unbounded=["se"],
    )
    if "counts" in rows.columns:
        require_column(rows["counts"], "counts")
        rows = rows.counted("counts")
    response = ResponseRows(rows, name)
    sample = response.sample(None if cov is None else check_covariance(cov, shape))
    predictors = [
        read_predictor(str(keys[key]), rows[key], categories=levels.get(keys[key]), rows=rows.kept)
        for key in predictor_names
    ]
    groups = group_rows([np.ascontiguousarray(predictor.keys) for predictor in predictors])
    increasing = tuple(column not in falling for column in columns.predictors)
    order = Order.from_columns(groups.columns, increasing)
    sample = sample.pooled(groups.inverse, groups.size)
    return IsotonicFit(
        params=project(order, sample),
        nobs=response.nobs,
        dropped=rows.dropped,
        _design=ObservedOrder(order, sample.weights > 0),
        _sample=sample,
        _response=str(columns.response),
        _formula=columns.text,
        _predictors=tuple(
            replace(predictor, keys=distinct, increasing=up)
            for predictor, distinct, up in zip(predictors, groups.columns, increasing, strict=True)
        ),
    )
