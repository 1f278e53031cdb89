"""A fitted model over its data, its Q-Q plot, and its profiles."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from rootn.inference.model_fit import ModelFit
from rootn.models.families.base import quantiles
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import BLUE, GREY, VERMILION, Kinds, draw_kind, label, panels
from rootn.report.plots.profiles import draw_profiles
from rootn.runtime.arrays import BoolArray, FloatArray

_MOST_POINTS = 3000
_MOST_BARS = 60
_WIDE_RATIO = 100
_BARS = {"color": "#d9d9d9", "edgecolor": GREY, "linewidth": 0.5}
_DOTS = {"s": 14, "color": BLUE, "alpha": 0.6, "linewidths": 0}


def draw(fit: ModelFit, ax: Any = None, *, kind: str = "fit", **options: Any) -> Any:
    return draw_kind(KINDS, fit, ax, kind, options)


def draw_fit(fit: ModelFit, ax: Any = None, *, discounted: BoolArray | None = None) -> Any:
    """``discounted`` marks some rows of a regression."""
    axes, model = panels(ax)[0, 0], fit.row_model
    if model.statement is not None:
        _against_fitted(axes, fit, discounted)
    elif model.observations.upper is not None:
        _survival(axes, fit.distribution, model)
    else:
        _histogram(model, fit.distribution)(axes, fit.distribution, model)
    axes.set_title(label(model.label))
    return axes


def draw_qq(fit: ModelFit, ax: Any = None) -> Any:
    axes, model = panels(ax)[0, 0], fit.row_model
    if model.statement is None:
        _quantiles(axes, fit.distribution, model)
    else:
        _quantile_residuals(axes, fit)
    axes.set_title(label(model.label))
    return axes


KINDS: Kinds = {"fit": draw_fit, "qq": draw_qq, "profile": draw_profiles}


def _histogram(sample: RowModel, law: Any) -> Callable[[Any, Any, RowModel], None]:
    if sample.law.family.discrete:
        return _rootogram
    low, high = law.ppf([0.1, 0.9])
    skewed = (
        law.support()[0] == 0 and high > _WIDE_RATIO * low and sample.observations.lower.min() > 0
    )
    return _log_density if skewed else _density


def _name(sample: RowModel) -> str:
    return "value" if sample.response is None else label(sample.response)


def _window(axes: Any, law: Any, sample: RowModel) -> tuple[float, float]:
    """The data's range, less any values so far out that they would flatten the picture."""
    values, counts = sample.observations.lower, sample.sampling.share * sample.nobs
    lower, upper = quantiles(values, counts / counts.sum(), [0.05, 0.95])
    lower, upper = min(lower, law.ppf(0.1)), max(upper, law.ppf(0.9))
    margin = 3 * (upper - lower) + 10 * sample.law.family.discrete
    shown = (values >= lower - margin) & (values <= upper + margin)
    hidden = int(sample.sampling.row_counts[~shown].sum())
    name = _name(sample)
    axes.set_xlabel(f"{name} ({hidden:,} beyond the axis)" if hidden else name)
    return float(values[shown].min()), float(values[shown].max())


def _density(axes: Any, law: Any, sample: RowModel) -> None:
    lower, upper = _window(axes, law, sample)
    if lower == upper:
        lower, upper = law.ppf([0.01, 0.99])
    width = 1.5 * float(law.ppf(0.75) - law.ppf(0.25)) / sample.nobs ** (1 / 3)
    fewest = 2.5 * sample.nobs ** (1 / 3)
    edges = np.linspace(
        lower, upper, int(min(max((upper - lower) / width, fewest), _MOST_BARS)) + 1
    )
    heights = (
        np.histogram(sample.observations.lower, edges, weights=sample.sampling.share * sample.nobs)[
            0
        ]
        / np.diff(edges)
        / sample.nobs
    )
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", label="data", **_BARS)
    margin = 0.06 * (upper - lower)
    x = np.linspace(lower - margin, upper + margin, 600)
    density = law.pdf(x)
    axes.plot(x, density, color=BLUE, label="fit")
    peak = density[np.isfinite(density)].max()
    axes.set(ylabel="density", ylim=(0, 1.08 * max(heights.max(), min(peak, 3 * heights.max()))))
    axes.legend()


def _log_density(axes: Any, law: Any, sample: RowModel) -> None:
    """On a plain axis, values that span several powers of ten would fill a single bar."""
    bars = int(min(3 * sample.nobs ** (1 / 3), _MOST_BARS))
    heights, edges = np.histogram(
        np.log10(sample.observations.lower),
        bars,
        weights=sample.sampling.share * sample.nobs,
        density=True,
    )
    edges, x = 10**edges, np.logspace(edges[0] - 0.3, edges[-1] + 0.3, 600)
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", label="data", **_BARS)
    axes.plot(x, np.log(10) * x * law.pdf(x), color=BLUE, label="fit")
    axes.set(xscale="log", xlabel=_name(sample), ylabel="density of log₁₀")
    axes.legend()


def _rootogram(axes: Any, law: Any, sample: RowModel) -> None:
    """Bars hang from the fitted counts; on the root scale, all miss zero by a like error."""
    lower, upper = _window(axes, law, sample)
    lower, upper = min(lower, law.ppf(0.01)), max(upper, law.ppf(0.99))
    width = np.ceil((upper - lower + 1) / _MOST_BARS)
    edges = lower - 0.5 + width * np.arange(np.ceil((upper - lower + 1) / width) + 1)
    seen = np.sqrt(
        np.histogram(sample.observations.lower, edges, weights=sample.sampling.share * sample.nobs)[
            0
        ]
    )
    expected = np.sqrt(sample.nobs * np.diff(law.cdf(edges - 0.5)).clip(min=0))
    middles = edges[:-1] + width / 2
    bars = axes.bar(
        middles, seen, 0.85 * width, expected - seen, label="data, hung from the fit", **_BARS
    )
    for bar in bars:
        bar.sticky_edges.y.clear()
    axes.plot(middles, expected, "o-", color=BLUE, markersize=3.5, label="fit")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.set_ylabel("√frequency")
    axes.legend()


def _survival(axes: Any, law: Any, sample: RowModel) -> None:
    cuts, below = _turnbull(sample)
    # Grouped data say nothing of what happens between their limits.
    style: Any = (
        {"drawstyle": "steps-post"}
        if not sample.observations.censored.all()
        else {"ls": "", "marker": "o"}
    )
    axes.plot(cuts, 1 - below, color=GREY, label="data (Turnbull's estimate)", **style)
    x = np.linspace(cuts[0], cuts[-1], 400)
    axes.plot(x, law.sf(x), color=BLUE, label="fit")
    axes.set(xlabel="value", ylabel="probability of exceeding it", ylim=(0, 1.02))
    axes.legend()


def _turnbull(sample: RowModel) -> tuple[FloatArray, FloatArray]:
    """The nonparametric distribution function of censored data, at up to 400 of their limits."""
    seen = sample.observations
    assert seen.upper is not None
    lower, upper = seen.lower - sample.law.family.discrete * seen.censored, seen.upper
    limits = np.unique(np.append(lower, upper))
    limits = limits[np.isfinite(limits)]
    cuts = limits[np.unique(np.linspace(0, len(limits) - 1, 400).astype(int))]
    last, cells = np.searchsorted(cuts, upper), len(cuts) + 1
    first = np.minimum(np.searchsorted(cuts, lower, side="right"), last)
    spans, which = np.unique(first * cells + last, return_inverse=True)
    (first, last), share = (
        np.divmod(spans, cells),
        np.bincount(which, sample.sampling.share * sample.nobs) / sample.nobs,
    )
    mass = np.full(cells, 1 / cells)
    for _ in range(500):
        total = np.append(0, mass.cumsum())
        pull = share / (total[last + 1] - total[first])
        mass *= (
            np.bincount(first, pull, cells + 1) - np.bincount(last + 1, pull, cells + 1)
        ).cumsum()[:-1]
    return cuts, mass.cumsum()[:-1].clip(0, 1)


def _quantiles(axes: Any, law: Any, sample: RowModel) -> None:
    if sample.observations.upper is None:
        ranks = np.unique(np.linspace(0, sample.nobs - 1, min(sample.nobs, _MOST_POINTS)).round())
        levels = (ranks + 0.5) / sample.nobs
        seen = quantiles(sample.observations.lower, sample.sampling.share, levels)
    else:
        cuts, below = _turnbull(sample)
        jumps = np.diff(below, prepend=0)
        levels, seen = (below - jumps / 2)[jumps > 1e-4], cuts[jumps > 1e-4]
    _diagonal(axes, law.ppf(levels), seen, "fitted quantile", "observed quantile")


def _against_fitted(axes: Any, fit: ModelFit, discounted: BoolArray | None) -> None:
    model, name = fit.row_model, fit.row_model.law.family.name
    rows, trials = _some_rows(model.sampling.size), model.predictors.trials
    seen = model.observations.stand_ins() / (1 if trials is None else trials)
    fitted, what = fit.predict(), "probability" if name in ("bernoulli", "binom") else "mean"
    _diagonal(axes, fitted[rows], seen[rows], f"fitted {what}", "observed")
    if discounted is not None and discounted.any():
        axes.plot(fitted[discounted], seen[discounted], "x", color=VERMILION, label="discounted")
        axes.legend()
    if name == "bernoulli":
        groups = np.array_split(np.argsort(fitted), min(10, len(fitted)))
        weights = model.sampling.row_counts
        means = [[np.average(v[g], weights=weights[g]) for g in groups] for v in (fitted, seen)]
        axes.plot(*means, "s", color=VERMILION, label="means of tenths")
        axes.legend(loc="upper left", bbox_to_anchor=(0, 0.92))


def _quantile_residuals(axes: Any, fit: ModelFit) -> None:
    """Dunn and Smyth's residuals, which are normal under the model even for counts."""
    model, law = fit.row_model, fit.distribution
    y, rows = model.observations.stand_ins(), _some_rows(model.sampling.size)
    # The golden ratio spreads the rows over each count's step without drawing random numbers.
    share = (0.5 + np.arange(len(y)) * (5**0.5 - 1) / 2) % 1
    before = y - model.law.family.discrete
    below = share * law.cdf(y) + (1 - share) * law.cdf(before)
    above = share * law.sf(y) + (1 - share) * law.sf(before)
    residuals = np.where(below < 0.5, ndtri(below), -ndtri(above)).clip(-38, 38)
    order = np.argsort(residuals)
    counts = model.sampling.row_counts[order]
    expected = ndtri((counts.cumsum() - counts / 2) / model.nobs)
    _diagonal(axes, expected[rows], residuals[order][rows], "normal quantile", "quantile residual")


def _some_rows(size: int) -> Any:
    return np.linspace(0, size - 1, min(size, _MOST_POINTS)).astype(int)


def _diagonal(axes: Any, x: FloatArray, y: FloatArray, across: str, up: str) -> None:
    axes.scatter(x, y, **_DOTS)
    ends = x[np.isfinite(x)]
    ends = np.array([ends.min(), ends.max()]) if len(ends) else ends
    axes.plot(ends, ends, color=GREY, linewidth=1, zorder=0)
    axes.set(xlabel=across, ylabel=up)
