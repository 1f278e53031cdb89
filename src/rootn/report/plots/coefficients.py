"""Each estimate with its interval, one above the other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from rootn.inference.parametric import ParametricFit
from rootn.report.plots.canvas import BLUE, GREY, label, panels
from rootn.report.plots.marks import Intervals, set_title, shortened
from rootn.runtime.errors import InputError

_MOST_ROWS = 100
_ROW_INCHES, _LETTER_INCHES = 0.28, 0.08


def draw_coefficients(
    fit: ParametricFit,
    ax: Any = None,
    *,
    names: str | Sequence[str] | None = None,
    exponentiate: bool = False,
    level: float = 0.95,
    method: str | None = None,
    **options: Any,
) -> Any:
    """By default a regression's coefficients but its intercepts, or else all the parameters."""
    Intervals(fit, level, method, options)
    model = fit.row_model
    count = 0 if model is None else int(model.predictors.coefficients.sum())
    coefficients = list(fit.names[:count])
    if names is None:
        slopes = [name for name in coefficients if name.rpartition("~")[2] != "Intercept"]
        names = slopes or coefficients or list(fit.names)
    if not isinstance(names, str) and len(names) > _MOST_ROWS:
        raise InputError(f"Choose at most {_MOST_ROWS} parameters to plot, with names=.")
    table = fit.tidy(terms=names, exponentiate=exponentiate, level=level, method=method, **options)
    terms = [shortened(term) for term in table["term"]]
    size = 4.8 + _LETTER_INCHES * max(map(len, terms)), 1.6 + _ROW_INCHES * len(terms)
    axes = panels(ax, size=size)[0, 0]
    values, rows = table[["estimate", "conf_low", "conf_high"]].to_numpy().T, np.arange(len(table))
    if exponentiate:
        axes.set_xscale("log")
        values = np.where(values > 0, values, np.where(np.isnan(values), np.nan, -np.inf))
    if table["term"].isin(coefficients).any():
        axes.axvline(float(exponentiate), color=GREY, linewidth=1)
    axes.plot(values[0], rows, "o", color=BLUE, markersize=5)
    shown = values[np.isfinite(values)]
    axes.update_datalim(np.column_stack([shown, np.zeros(len(shown))]))
    axes.margins(x=0.2)
    axes.autoscale_view()
    axes.set_xlim(ends := axes.get_xlim())
    axes.hlines(rows, *values[1:].clip(*ends), color=BLUE, linewidth=1.5)
    for limits, end, arrow in zip(values[1:], ends, "<>", strict=True):
        if len(open_ := rows[np.isinf(limits)]):
            axes.plot([end] * len(open_), open_, arrow, color=BLUE, markersize=5, clip_on=False)
    if exponentiate:
        _set_ratio_ticks(axes, ends[1] / ends[0])
    axes.set_yticks(rows, list(map(label, terms)))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel(
        f"{'ratio' if exponentiate else 'estimate'}, with its {100 * level:g}% interval"
    )
    axes.set_title(label(fit.title))
    return axes if model is None else set_title(axes, model)


def _set_ratio_ticks(axes: Any, span: float) -> None:
    """Plain numbers, as ratios are read."""
    wide = LogLocator(subs=(1, 2, 5) if span < 300 else (1,))
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]) if span < 6 else wide)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
