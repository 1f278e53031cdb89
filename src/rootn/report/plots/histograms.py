"""A sample's fitted distribution over the histogram of its values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from rootn.models.families.base import quantiles
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import BLUE, GREY
from rootn.report.plots.marks import response_label

_MOST_BARS = 60
# A law whose 90% point is this many times its 10% point is drawn on a log axis.
_WIDE_RATIO = 100
_BARS = {"color": "#d9d9d9", "edgecolor": GREY, "linewidth": 0.5}


def draw_histogram(axes: Any, law: Any, sample: RowModel) -> None:
    """``law`` is the frozen distribution."""
    _histogram(sample, law)(axes, law, sample)


def _histogram(sample: RowModel, law: Any) -> Callable[[Any, Any, RowModel], None]:
    if sample.law.family.discrete:
        return _rootogram
    low, high = law.ppf([0.1, 0.9])
    skewed = (
        law.support()[0] == 0 and high > _WIDE_RATIO * low and sample.observations.lower.min() > 0
    )
    return _log_density if skewed else _density


def _window(axes: Any, law: Any, sample: RowModel) -> tuple[float, float]:
    """The data's range, less any values so far out that they would flatten the picture."""
    values = sample.observations.lower
    lower, upper = quantiles(values, sample.sampling.share, [0.05, 0.95])
    lower, upper = min(lower, law.ppf(0.1)), max(upper, law.ppf(0.9))
    margin = 3 * (upper - lower) + 10 * sample.law.family.discrete
    shown = (values >= lower - margin) & (values <= upper + margin)
    hidden = int(sample.sampling.row_counts[~shown].sum())
    name = response_label(sample)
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
        np.histogram(sample.observations.lower, edges, weights=sample.sampling.multipliers)[0]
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
        weights=sample.sampling.multipliers,
        density=True,
    )
    edges, x = 10**edges, np.logspace(edges[0] - 0.3, edges[-1] + 0.3, 600)
    axes.bar(edges[:-1], heights, np.diff(edges), align="edge", label="data", **_BARS)
    axes.plot(x, np.log(10) * x * law.pdf(x), color=BLUE, label="fit")
    axes.set(xscale="log", xlabel=response_label(sample), ylabel="density of log₁₀")
    axes.legend()


def _rootogram(axes: Any, law: Any, sample: RowModel) -> None:
    """Bars hang from the fitted counts; on the root scale, all miss zero by a like error."""
    lower, upper = _window(axes, law, sample)
    lower, upper = min(lower, law.ppf(0.01)), max(upper, law.ppf(0.99))
    width = np.ceil((upper - lower + 1) / _MOST_BARS)
    edges = lower - 0.5 + width * np.arange(np.ceil((upper - lower + 1) / width) + 1)
    seen = np.sqrt(
        np.histogram(sample.observations.lower, edges, weights=sample.sampling.multipliers)[0]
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
