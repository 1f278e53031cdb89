"""A regression over its data: against one predictor, or else against its fitted values."""

from typing import Any

import numpy as np

from rootn.data.options import check_number
from rootn.inference.parametric import ParametricFit
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import BLUE, GREY, VERMILION, label
from rootn.report.plots.marks import (
    DARK,
    DOTS,
    Intervals,
    add_key,
    binned_means,
    model_of,
    response_label,
    set_view,
    shade,
    thinned,
    thinned_keeping_extremes,
    within_reach,
)
from rootn.report.plots.predictors import Conditions, Predictor
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError

# So few dots are drawn larger.
_FEW_ROWS = 30


def draw_curve(
    axes: Any,
    intervals: Intervals,
    conditions: Conditions,
    along: Predictor,
    quantile: float | None,
    discounted: BoolArray | None,
) -> None:
    fit, model = intervals.fit, model_of(intervals.fit)
    along.set_axis(axes)
    places, values = along.grid()
    rows = conditions.new_rows({along.name: values})
    name, quantity, curve = centre(fit, rows, quantile)
    limits = intervals.limits(len(curve), **rows, **quantity)
    seen, up = _responses(model, in_shares=not quantity)
    changes, link = conditions.offset_changes(along), model.statement.link
    if changes.any() and link in ("log", "identity"):
        seen = seen * np.exp(changes) if link == "log" else seen + changes
        up += ", adjusted to that offset"
    _draw_rows(axes, model, along.spread(), seen, discounted, DOTS | {"color": DARK, "alpha": 0.5})
    if _is_binary(model):
        count = 10 if along.levels is None else model.sampling.size * len(along.levels)
        _draw_shares(axes, model, along.places, count)
    set_view(axes, np.append(seen, curve), limits)
    if along.levels is None:
        axes.plot(places, curve, color=BLUE, label=name)
        shade(axes, places, limits, intervals.name)
    else:
        axes.plot(places, curve, "o", color=BLUE, markersize=4.5, label=name)
        bars = within_reach(axes, limits)
        axes.vlines(places, *bars, color=BLUE, linewidth=1.5, label=intervals.name)
        axes.plot(np.tile(places, 2), bars.ravel(), "_", color=BLUE, markersize=10)
    axes.set_ylabel(up)
    add_key(axes)


def draw_against_fitted(
    axes: Any, fit: ParametricFit, quantile: float | None, discounted: BoolArray | None
) -> None:
    model = model_of(fit)
    name, quantity, fitted = centre(fit, {}, quantile)
    seen, up = _responses(model, in_shares=not quantity)
    _draw_rows(axes, model, fitted, seen, discounted, DOTS)
    if _is_binary(model):
        _draw_shares(axes, model, fitted, 10)
    draw_diagonal(axes, fitted)
    axes.set(xlabel=name, ylabel=up)
    add_key(axes)


def centre(
    fit: ParametricFit, rows: dict[str, Any], quantile: float | None = None
) -> tuple[str, dict[str, float], FloatArray]:
    """What stands for the rows' distributions: its name, `predict`'s option for it, and its values.

    That is the median where there is no mean, or where censoring leaves the mean to the far tail.
    """
    model = model_of(fit)
    is_share = model.law.family.binomial
    if quantile is None and (model.observations.upper is None or model.law.family.discrete):
        try:
            return f"fitted {'probability' if is_share else 'mean'}", {}, fit.predict(**rows)
        except EstimationError:
            pass
    share = 0.5 if quantile is None else check_number(quantile, "quantile")
    name = "fitted median" if share == 0.5 else f"fitted {100 * share:g}% quantile"
    if rows and model.predictors.trials is not None:
        rows["trials"] = np.median(model.predictors.trials).round()
        name += f" in {rows['trials']:,.0f} trials"
    return name, {"quantile": share}, fit.predict(**rows, quantile=share)


def draw_diagonal(axes: Any, x: FloatArray) -> None:
    ends = x[np.isfinite(x)]
    ends = np.array([ends.min(), ends.max()]) if len(ends) else ends
    axes.plot(ends, ends, color=GREY, linewidth=1, zorder=0)


def _responses(model: RowModel, *, in_shares: bool) -> tuple[FloatArray, str]:
    """(2, n): each row's limits, which are equal in an exact row. And the axis' name."""
    seen, name, trials = model.observations, response_label(model), model.predictors.trials
    limits = np.array([seen.lower, seen.lower if seen.upper is None else seen.upper])
    if model.statement.success is not None:
        name += f" = {label(model.statement.success)}"
    if trials is None or not in_shares:
        return limits, name
    return limits / trials, f"{name}, as a share of the trials"


def _is_binary(model: RowModel) -> bool:
    return model.is_binary and bool((model.observations.lower % 1 == 0).all())


def _draw_rows(
    axes: Any,
    model: RowModel,
    x: FloatArray,
    limits: FloatArray,
    discounted: BoolArray | None,
    dots: dict[str, Any],
) -> None:
    (lower, upper), censored = limits, model.observations.censored
    rows = thinned_keeping_extremes(np.flatnonzero(~censored), lower)
    sizes = model.sampling.share * (
        1 if model.predictors.trials is None else model.predictors.trials
    )
    areas = dots["s"] * (sizes[rows] / np.median(sizes)).clip(0.4, 8)
    areas *= 2 if len(sizes) < _FEW_ROWS else 1
    axes.scatter(x[rows], lower[rows], **dots | {"s": areas})
    hollow = {"ls": "", "color": DARK, "markerfacecolor": "none", "markersize": 4.5, "mew": 0.7}
    for marker, name, own, other in (
        ("^", "at least", lower, upper),
        ("v", "at most", upper, lower),
    ):
        if len(rows := thinned(np.flatnonzero(censored & np.isinf(other)))):
            axes.plot(x[rows], own[rows], marker=marker, label=f"censored: {name} this", **hollow)
    if len(rows := thinned(np.flatnonzero(censored & np.isfinite(upper - lower)))):
        style = {"color": GREY, "linewidth": 0.8, "alpha": 0.6, "label": "censored: in this range"}
        axes.vlines(x[rows], lower[rows], upper[rows], **style)
    if discounted is not None and len(rows := thinned(np.flatnonzero(discounted))):
        axes.scatter(x[rows], lower[rows], 30, VERMILION, marker="x", label="discounted", zorder=3)


def _draw_shares(axes: Any, model: RowModel, x: FloatArray, count: int) -> None:
    """Zeros and ones alone show little of a probability."""
    means = binned_means(x, model.observations.lower, model.sampling.share, count)
    axes.plot(*means, "s", color=DARK, markersize=4, label="observed shares", zorder=3)
