"""Plots of a study's single replications: against a limit law or a bound, and as box plots."""

from typing import Any

import numpy as np

from rootn.report.plots.canvas import GREY, label, panel_grid, panels
from rootn.report.plots.study_layout import Selection, colour, legend, measure_title
from rootn.runtime.errors import InputError

_MOST_POINTS = 1000
_LAW_NAMES = {"normal": "Normal quantile", "chi2": "χ² quantile"}


def quantiles(
    shown: Selection, ax: Any, law: Any, rate: float, measure: Any, df: int | None
) -> Any:
    found = [
        one
        for one in shown.study.comparisons(law, rate, measure, df)
        if one.values.size and one.estimator in shown.estimators and one.n in shown.sizes
    ]
    terms = [""] if all(one.term == "" for one in found) else shown.panel_terms
    series = list(dict.fromkeys((one.estimator, one.n) for one in found))
    axes = panel_grid(ax, len(terms), size=(4.4, 4.2) if len(terms) == 1 else (3.5, 3.5))
    for panel, term in zip(axes, terms, strict=True):
        for one in (one for one in found if one.term == term):
            ranks = np.unique(np.linspace(0, one.values.size - 1, _MOST_POINTS).round()).astype(int)
            name = f"{label(one.estimator)}, " if len(shown.estimators) > 1 else ""
            panel.errorbar(
                one.quantiles((ranks + 0.5) / one.values.size),
                one.values[ranks],
                fmt="o",
                markersize=2.2,
                color=colour(series.index((one.estimator, one.n))),
                label=f"{name}n = {one.n:,}",
            )
            panel.set_ylabel(label(one.statistic))
        _diagonal(panel)
        panel.set_xlabel(_LAW_NAMES[law] if isinstance(law, str) else "Quantile of the limit law")
        panel.set_title(label(term))
    legend(axes[0])
    return axes


def inequality(shown: Selection, ax: Any) -> Any:
    """Both sides of the basic inequality, which holds below the diagonal."""
    if "kl_bound" not in shown.study.measures:
        raise InputError("The basic inequality needs a study with distribution=.")
    cells = {(cell.arm.name, cell.n): cell for cell in shown.study.cells}
    axes = panel_grid(ax, len(shown.estimators), size=(4.4, 4.2))
    for panel, name in zip(axes, shown.estimators, strict=True):
        for index, n in enumerate(shown.sizes):
            bound, kl = (cells[name, n].measures[side] for side in ("kl_bound", "kl"))
            drawn = np.flatnonzero((kl > 0) & (bound > 0) & np.isfinite(bound))[:_MOST_POINTS]
            style = {"fmt": "o", "markersize": 2.2, "color": colour(index)}
            panel.errorbar(bound[drawn], kl[drawn], label=f"n = {n:,}", **style)
        if panel.dataLim.y1 > 0:
            panel.set(xscale="log", yscale="log")
        _diagonal(panel)
        panel.set(xlabel="|mean log ratio − K(truth, estimate)|", ylabel="K(truth, estimate)")
        panel.set_title(label(name) if len(shown.estimators) > 1 else "")
    legend(axes[0])
    return axes


def _diagonal(ax: Any) -> None:
    ends = ax.get_xlim()
    ax.plot(ends, ends, color=GREY, linewidth=1, zorder=0, scalex=False)


def boxes(shown: Selection, ax: Any, measure: Any) -> Any:
    """A row for each sample size, and a column for each term or measure."""
    columns = [
        (name, term)
        for name in shown.measures(measure, ["estimate"])
        for term in (shown.panel_terms if name == "estimate" else [None])
    ]
    names = shown.estimators
    cells = {(cell.arm.name, cell.n): cell for cell in shown.study.cells}
    size = (max(2.9, 0.9 * len(names) + 0.8), 2.8)
    axes = panels(ax, len(shown.sizes), len(columns), size=size, sharey="col")
    for (row, column), panel in np.ndenumerate(axes):
        n, (name, term) = shown.sizes[row], columns[column]
        for place, estimator in enumerate(names):
            cell = cells[estimator, n]
            if term is None:
                _box(panel, cell.measures[name], place)
            elif term in cell.arm.terms:
                index = cell.arm.terms.index(term)
                _box(panel, cell.estimates[:, index], place)
                truth = cell.arm.truth[index]
                panel.hlines(truth, place - 0.5, place + 0.5, GREY, "--", linewidth=1, zorder=0)
        panel.set_xticks(range(len(names)), list(map(label, names)))
        panel.set_xlim(-0.5, len(names) - 0.5)
        panel.set_title(f"{label(measure_title(name) if term is None else term)}, n = {n:,}")
        panel.set_ylabel("" if term is None else "Estimate")
    return axes


def _box(ax: Any, values: Any, place: int) -> None:
    ink = colour(place)
    ax.boxplot(
        values[np.isfinite(values)],
        positions=[place],
        widths=0.55,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": (ink, 0.25), "edgecolor": ink},
        medianprops={"color": ink, "linewidth": 1.6},
        whiskerprops={"color": ink},
        capprops={"color": ink},
        flierprops={"markersize": 2.5, "markerfacecolor": ink, "markeredgewidth": 0},
    )
    infinite = int(np.isinf(values).sum())
    if infinite:
        transform = ax.get_xaxis_transform()
        ax.text(place, 1, f"{infinite:,} infinite", ha="center", va="top", transform=transform)
