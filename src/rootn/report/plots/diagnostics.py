"""Whether the family suits the data: Q-Q plots and residuals."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from rootn.data.options import check_level
from rootn.inference.model_fit import ModelFit
from rootn.inference.parametric import ParametricFit
from rootn.inference.residuals import quantile_residuals
from rootn.models.families.base import quantiles
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import GREY, VERMILION, panels
from rootn.report.plots.curves import centre, draw_diagonal
from rootn.report.plots.marks import (
    DOTS,
    MOST_POINTS,
    add_key,
    binned_means,
    model_of,
    response_label,
    set_title,
    set_view,
    shade,
    thinned,
    thinned_keeping_extremes,
)
from rootn.report.plots.nonparametric import effective_size, estimate_steps
from rootn.report.plots.predictors import Conditions
from rootn.runtime.arrays import FloatArray
from rootn.runtime.seeds import generator

# A row that the fitted law cannot give has an infinite residual, and is drawn here.
_FARTHEST = 38.0
# Counted rows each get a residual of their own, up to this many.
_MOST_COPIES = 100_000
# A mean of fewer residuals than this shows more noise than pattern.
_ROWS_IN_A_MEAN, _MOST_MEANS = 8, 15


def draw_qq(fit: ModelFit, ax: Any = None, *, level: float = 0.95) -> Any:
    """The band has each point's own range in samples from the fitted distribution."""
    model, level, axes = fit.row_model, check_level(level), panels(ax)[0, 0]
    sizes: Any
    if not model.predictors.alike:
        model, residuals = _residuals_of_copies(fit)
        seen, shares, sizes = _ranked(model, residuals)
        fitted, across, up = ndtri, "normal quantile", "quantile residual"
    else:
        law, reached = model.shared_law(fit.solution.u, fit.solution.best.edge), 1.0
        if model.observations.plain:
            seen, shares, sizes = _ranked(model, model.observations.lower)
        else:
            steps = estimate_steps(model)
            (seen, above, sizes), reached = steps.jumps(), float(law.sf(steps.start))
            shown = thinned(np.arange(len(seen)))
            seen, shares, sizes = (
                seen[shown],
                1 - above[shown],
                sizes if sizes is None else sizes[shown],
            )
        across, up = "fitted quantile", response_label(model)

        def fitted(shares: FloatArray) -> Any:
            return law.ppf(1 - reached + reached * shares)

    x = fitted(shares)
    axes.scatter(x, seen, **DOTS)
    draw_diagonal(axes, x)
    if sizes is not None:  # The k-th of n uniform values has a beta law.
        ranks, tails = shares * sizes + 0.5, np.array([[1 - level], [1 + level]]) / 2
        limits = fitted(betaincinv(ranks, sizes + 1 - ranks, tails))
        set_view(axes, np.append(seen, x), limits)
        name = f"{100 * level:g}% range of each point"
        name += ", for independent rows" * (model.sampling.dependence is not None)
        shade(axes, x, limits, name, GREY)
    axes.set(xlabel=across, ylabel=up)
    add_key(axes, loc="upper left")
    return set_title(axes, model)


def draw_residuals(fit: ParametricFit, ax: Any = None, *, x: str | None = None) -> Any:
    """Against ``x``, or else a regression's fitted values or a sample's rows."""
    model = model_of(fit)
    along = None if x is None else Conditions(model).along(x)
    axes, share = panels(ax)[0, 0], model.sampling.share
    if isinstance(fit, ModelFit):
        residuals, up = fit.residuals().clip(-_FARTHEST, _FARTHEST), "quantile residual"
        for side in (-1, 1):
            axes.axhline(side * ndtri(0.975), color=GREY, linewidth=0.8, linestyle=":")
    else:  # With no distribution, a residual has no quantile.
        trials = model.predictors.trials
        residuals = model.observations.lower / (1 if trials is None else trials) - fit.predict()
        up = f"{response_label(model)} less its fitted mean"
    if along is not None:
        along.set_axis(axes)
        places, spread = along.places, along.spread()
    elif not model.predictors.alike:
        name, _, places = centre(fit, {})
        spread = places
        axes.set_xlabel(name)
    else:
        rows = model.sampling.positions
        places = spread = np.asarray(range(len(residuals)) if rows is None else rows, float)
        share = share if len(share) == len(residuals) else np.ones(len(residuals))
        axes.set_xlabel("row")
    shown = thinned_keeping_extremes(np.arange(len(residuals)), residuals)
    axes.scatter(spread[shown], residuals[shown], **DOTS)
    axes.axhline(0, color=GREY, linewidth=1)
    is_factor = along is not None and along.levels is not None
    count = len(places) ** 2 if is_factor else min(len(places) // _ROWS_IN_A_MEAN, _MOST_MEANS)
    if count > 2:
        means = binned_means(places, residuals, share, count)
        axes.plot(*means, "s" if is_factor else "s-", color=VERMILION, ms=4, label="local means")
    axes.set_ylabel(up)
    add_key(axes)
    return set_title(axes, model)


def _ranked(model: RowModel, values: FloatArray) -> tuple[FloatArray, FloatArray, float]:
    """The values in order, the share of the rows below each, and their effective number."""
    size = model.nobs
    ranks = np.unique(np.linspace(0, size - 1, min(size, MOST_POINTS)).round())
    shares = (ranks + 0.5) / size
    return quantiles(values, model.sampling.share, shares), shares, effective_size(model)


def _residuals_of_copies(fit: ModelFit) -> tuple[RowModel, FloatArray]:
    """With counted rows written out, since the copies of a count have different residuals."""
    model = fit.row_model
    if model.sampling.counts is None:
        return model, fit.residuals().clip(-_FARTHEST, _FARTHEST)
    copies = np.linspace(0, model.nobs - 1, min(model.nobs, _MOST_COPIES)).round()
    ends = model.sampling.counts.cumsum()
    kept = np.bincount(np.searchsorted(ends, copies, side="right"), minlength=len(ends))
    model = model.reweighted(kept.astype(float))
    model = model.take(*model.sampling.repeated())  # type: ignore[arg-type]
    residuals = quantile_residuals(model, fit.solution.u, generator(None))
    return model, residuals.clip(-_FARTHEST, _FARTHEST)
