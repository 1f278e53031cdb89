"""The chance of exceeding each value, and the value that is exceeded once in so many times."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.special import ndtr

from rootn.inference.model_fit import ModelFit
from rootn.models.families.base import quantiles
from rootn.models.row_model import RowModel
from rootn.models.support import support_ends
from rootn.report.plots.canvas import BLUE, GREY, PALETTE, panels
from rootn.report.plots.marks import (
    DARK,
    DOTS,
    SHADE,
    Intervals,
    add_key,
    response_label,
    set_title,
    set_view,
    shade,
    thinned,
    thinned_keeping_extremes,
)
from rootn.report.plots.nonparametric import Steps, estimate_steps
from rootn.report.plots.predictors import Conditions, Predictor
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

# Each point of these bands is a search of its own; the curve itself is drawn more finely.
_BAND_POINTS, _FINER = 41, 10
# A return-level plot reaches this many times the record's length, and at least the usual period.
_PAST_THE_RECORD, _USUAL_PERIOD = 5, 200
_MOST_CENSORING_MARKS = 200


class _Group(NamedTuple):
    name: str
    rows: IntArray
    varied: dict[str, list[Any]]
    """The predictor's value at which the group's curve is drawn."""


def draw_survival(
    fit: ModelFit,
    ax: Any = None,
    *,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    method: str | None = None,
    **options: Any,
) -> Any:
    """A regression has a curve for each group by ``x``: by default, its first factor."""
    model, intervals = fit.row_model, Intervals(fit, level, method, options)
    conditions = Conditions(model, at)
    by = _grouping(conditions) if x is None else conditions.along(x)
    groups, axes = list(_groups(model, by)), panels(ax)[0, 0]
    key: dict[str, Any] = {}
    step = "post" if model.law.family.discrete else None
    axes.set_ylim(0, 1.02)
    for group, color in zip(groups, PALETTE, strict=False):
        rows, own = _new_rows(model, conditions, group.varied), model.take(group.rows)
        steps, times = estimate_steps(own), _times(model, own)
        reached = _chance_of_entry(fit, steps, rows)
        mark = _draw_steps(axes, own, steps, reached, times[0], DARK if by is None else color)
        style = {"color": color, "drawstyle": "steps-post" if step else "default"}
        (key[group.name],) = axes.plot(times, fit.predict(**rows, survival=times), **style)
        some = np.unique(np.append(times[:: len(times) // _BAND_POINTS + 1], times[-1]))
        limits = intervals.limits(len(some), **rows, survival=some)
        shade(axes, some, limits, None, color, step if len(some) == len(times) else None)
    name = steps.name + ", joined to the fit at entry" * (model.observations.entry is not None)
    key[name] = Line2D([], [], color=DARK, linewidth=1, ls=mark.get_ls(), marker=mark.get_marker())
    key[intervals.name] = Patch(color=BLUE if by is None else GREY, **SHADE)
    axes.set(xlabel=response_label(model), ylabel="probability of exceeding it")
    add_key(axes, key)
    return set_title(axes, model, conditions.note(by))


def draw_return_level(
    fit: ModelFit,
    ax: Any = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    method: str | None = None,
    **options: Any,
) -> Any:
    """The level for a period of T observations is the quantile 1 − 1/T."""
    model, intervals = fit.row_model, Intervals(fit, level, method, options)
    conditions, axes = Conditions(model, at), panels(ax)[0, 0]
    rows = _new_rows(model, conditions, {})
    longest = max(_USUAL_PERIOD, _PAST_THE_RECORD * model.nobs)
    periods = 1 + np.geomspace(0.02, longest - 1, (_BAND_POINTS - 1) * _FINER + 1)
    curve = fit.predict(**rows, quantile=1 - 1 / periods)
    limits = intervals.limits(_BAND_POINTS, **rows, quantile=1 - 1 / periods[::_FINER])
    seen, chances = _exceedances(fit, rows)
    if len(shown := thinned_keeping_extremes(np.arange(len(seen)), seen)):
        name = "data" if model.predictors.alike else "data, moved to these predictors"
        axes.scatter(1 / chances[shown], seen[shown], label=name, **DOTS | {"color": DARK})
    axes.plot(periods, curve, color=BLUE, label="fit")
    set_view(axes, np.append(seen, curve), limits)
    shade(axes, periods[::_FINER], limits, intervals.name)
    axes.set(xscale="log", xlabel="return period, in observations", ylabel=response_label(model))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if longest < 2000 else (1,)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(1, longest)
    add_key(axes)
    return set_title(axes, model, conditions.note())


def _new_rows(model: RowModel, conditions: Conditions, varied: dict[str, Any]) -> dict[str, Any]:
    if model.predictors.trials is not None:
        raise InputError("This kind of plot has no meaning for counts out of differing trials.")
    return conditions.new_rows(varied)


def _exceedances(fit: ModelFit, rows: dict[str, Any]) -> tuple[FloatArray, FloatArray]:
    """The data, each value with the share of rows above it.

    A regression's rows keep their rank in their own distribution, and take its value in that of
    ``rows``. Censored rows have no such rank, so then none is shown.
    """
    model = fit.row_model
    if model.predictors.alike:
        steps = estimate_steps(model)
        values, above, _ = steps.jumps()
        return values, _chance_of_entry(fit, steps, rows) * above
    if not model.observations.plain:
        return np.empty(0), np.empty(0)
    order = np.argsort(residuals := fit.residuals())
    share, ranks = model.sampling.share[order], ndtr(residuals[order]).clip(1e-15, 1 - 1e-15)
    return fit.predict(**rows, quantile=ranks), share[::-1].cumsum()[::-1] - share / 2


def _grouping(conditions: Conditions) -> Predictor | None:
    """The first factor that has few enough levels, or else the first number."""
    shown = [own for own in conditions.predictors if len(own.levels or ()) <= len(PALETTE)]
    return min(shown, key=lambda own: own.levels is None, default=None)


def _groups(model: RowModel, by: Predictor | None) -> Iterator[_Group]:
    """Each level or value if there are few; else the thirds, each drawn at its middle value."""
    if by is None:
        yield _Group("fit", np.arange(model.sampling.size), {})
        return
    share, which = model.sampling.share, np.unique(by.places, return_inverse=True)[1]
    if which.max() >= len(PALETTE):
        if by.levels is not None:
            raise InputError(
                f"{by.name} has {len(by.levels):,} levels, and a plot can show the curves of "
                f"{len(PALETTE)}. Choose another predictor with x=."
            )
        which = np.searchsorted(quantiles(by.places, share, [1 / 3, 2 / 3]), by.places)
    for group in np.unique(which):
        rows = np.flatnonzero(which == group)
        value, own = by.typical(share * (which == group)), by.values.iloc[rows]
        name = f"{by.name} = {by.spelled(value)}"
        if own.nunique() > 1:
            name += f" (data from {by.spelled(own.min())} to {by.spelled(own.max())})"
        yield _Group(name, rows, {by.name: [value]})


def _chance_of_entry(fit: ModelFit, steps: Steps, rows: dict[str, Any]) -> float:
    """Rows that entered late say nothing of the chance of getting that far, so it is the fit's."""
    return 1.0 if steps.start == -np.inf else float(fit.predict(**rows, survival=steps.start)[0])


def _extent(model: RowModel) -> tuple[float, float]:
    seen = model.observations
    limits = np.concatenate(
        [own for own in (seen.lower, seen.upper, seen.entry) if own is not None]
    )
    limits = limits[np.isfinite(limits)]
    return limits.min(), limits.max()


def _times(model: RowModel, group: RowModel) -> FloatArray:
    """From the start of the support, unless all the data are far from it, to the group's last."""
    (first, last), family = _extent(model), model.law.family
    least = support_ends(family, model.law.chart.held)[0]
    first = least if first - least < last - first else first
    times = np.linspace(first, _extent(group)[1] + family.discrete, (_BAND_POINTS - 1) * _FINER + 1)
    return np.unique(times.round()) if family.discrete else times


def _draw_steps(
    axes: Any, model: RowModel, steps: Steps, reached: float, first: float, color: str
) -> Any:
    values, above, censored = steps.values, reached * steps.above, model.observations.censored
    if steps.sizes is None and censored.all():
        # Grouped data say nothing of what happens between their limits.
        return axes.plot(values, above, "o", color=color, markersize=3)[0]
    shown, style = thinned(np.arange(len(values))), {"color": color, "linewidth": 1}
    (line,) = axes.plot(values[shown], above[shown], drawstyle="steps-post", **style)
    start = max(steps.start, first)
    axes.plot([min(start, values[0]), values[0], values[0]], [reached, reached, above[0]], **style)
    if steps.sizes is not None and censored.sum() <= _MOST_CENSORING_MARKS:
        times = model.observations.lower[censored] - model.law.family.discrete
        axes.plot(times, above[np.searchsorted(values, times)], "|", color=color, markersize=6)
    return line
