"""Each parameter's profile, with the optima and the cut-off."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rootn.data.options import check_level
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.methods.separated import Opened
from rootn.inference.parametric import ParametricFit
from rootn.optimize.targets import Parameters
from rootn.report.plots.canvas import BLUE, GREY, VERMILION, label, panel_grid
from rootn.runtime.errors import InputError

_MOST_PANELS = 12
# Where a set has no end, show this much of the chart's coordinate.
_OPEN_END = 4.0


def draw_profiles(
    fit: ParametricFit,
    ax: Any = None,
    *,
    names: Sequence[str] | None = None,
    level: float = 0.95,
    method: ProfileRatio | None = None,
    every_optimum: bool = False,
) -> Any:
    """``method`` gives the curve and cut-off. By default only optima near that are in view."""
    level, method, indices = check_level(level), method or _ratio(fit), chosen(fit, names)
    grid = panel_grid(ax, len(indices))
    for axes, index in zip(grid, indices, strict=True):
        _draw_one(axes, fit, index, level, method, every_optimum)
        axes.set_ylabel("−2 log ratio")
    return grid[0] if len(grid) == 1 else grid


def chosen(fit: ParametricFit, names: Sequence[str] | None) -> list[int]:
    """The positions of the parameters that get a panel each."""
    listed = fit.names if names is None else [names] if isinstance(names, str) else list(names)
    if not 0 < len(listed) <= _MOST_PANELS:
        raise InputError(f"Choose from 1 to {_MOST_PANELS} parameters to plot, with names=.")
    return [fit.solution.chart.index(name) for name in listed]


def _ratio(fit: ParametricFit) -> ProfileRatio:
    if "profile" not in fit.interval_methods:
        raise InputError(
            f"This fit has no profile to plot: its intervals are {', '.join(fit.interval_methods)}."
        )
    method = fit.method_for("profile")
    ratio = method.inner if isinstance(method, Opened) else method
    assert isinstance(ratio, ProfileRatio)
    return ratio


def _draw_one(
    axes: Any,
    fit: ParametricFit,
    index: int,
    level: float,
    method: ProfileRatio,
    every_optimum: bool,
) -> None:
    target = Parameters(fit.solution.chart, [index])
    profile, cutoff = method.profile(target), method.cutoff(target, level)
    rises = [2 * (found.value - fit.solution.minima[0].value) for found in fit.solution.minima]
    top, pieces = max(4 * cutoff, max(rises) * every_optimum), profile.ends(cutoff)
    shown = (found for found, rise in zip(fit.solution.minima, rises, strict=True) if rise <= top)
    optima = [float(target(found.u)[0]) for found in shown]
    least, most = target.reach()
    lower, upper = min(pieces[0][0], *optima), max(pieces[-1][1], *optima)
    far = _OPEN_END * np.abs(target.jacobian(fit.solution.u)).max()
    if lower < -1e3 * far or (lower <= least and lower < -3 * far):
        lower = min(upper, max(optima[0], 0)) - far
    if upper > 1e3 * far or (upper >= most and upper > 3 * far):
        upper = max(lower, min(optima[0], 0)) + far
    margin = 0.3 * (upper - lower)
    optima = [place for place in optima if lower <= place <= upper]
    count = 600 if len(fit.names) == 1 else 25 + 25 * min(len(optima), 4)
    places = np.linspace(max(lower - margin, least), min(upper + margin, most), count)
    places = np.unique(np.append(places, optima))
    heights = profile.curve(places)
    x = np.array([target.reported(place) for place in places])
    axes.plot(x, heights, color=BLUE)
    if (marked := np.isin(places, optima)).any():
        axes.plot(x[marked], heights[marked], "o", color=VERMILION, markersize=5, clip_on=False)
    axes.axhline(cutoff, color=GREY, linestyle="--", linewidth=1)
    axes.annotate(
        f"{100 * level:g}%", (1, cutoff), (0, -3), xycoords=("axes fraction", "data"),
        textcoords="offset points", ha="right", va="top", color=GREY,
    )  # fmt: skip
    for piece in pieces:
        ends = [target.reported(end) for end in np.clip(piece, places[0], places[-1])]
        axes.axvspan(*ends, color=BLUE, alpha=0.1, linewidth=0)
    if top > 8 * cutoff:
        axes.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    tallest = max(heights[np.isfinite(heights)].max(initial=0), 1.2 * cutoff)
    axes.set(xlabel=label(fit.names[index]), ylim=(0, min(tallest, 1.3 * top)))
    if x[-1] > 50 * x[0] > 0 and fit.params[index] and fit.solution.chart.bounded[index]:
        axes.set_xscale("log")
    else:
        axes.locator_params(axis="x", nbins=5)
