"""A minimum divergence fit: over its data, its weights, its influence function and its grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from rootn.estimators.divergence import DivergenceFit
from rootn.estimators.divergence.tables import ALPHAS
from rootn.models.outcomes import expected_information
from rootn.report.plots import parametric
from rootn.report.plots.canvas import (
    BLUE,
    GREY,
    PALETTE,
    VERMILION,
    draw_kind,
    label,
    panel_grid,
    panels,
)
from rootn.report.plots.marks import add_key, response_label, thinned
from rootn.report.plots.profiles import chosen
from rootn.runtime.arrays import FloatArray

_MOST_LABELS, _MOST_NAMED = 6, 4
_CROSSES = {"marker": "x", "color": VERMILION, "s": 30, "linewidths": 1.3, "zorder": 3}


def draw(fit: DivergenceFit, ax: Any = None, *, kind: str = "fit", **options: Any) -> Any:
    own = {"fit": _fit, "weights": _weights, "influence": _influence, "grid": _estimates}
    return draw_kind({**parametric.KINDS, **own}, fit, ax, kind, options)


def _fit(fit: DivergenceFit, ax: Any, **options: Any) -> Any:
    table = fit.weights()
    axes = parametric.draw_fit(fit, ax, discounted=table["discounted"].to_numpy(), **options)
    values = table.loc[table["discounted"], "value"].to_numpy()
    if fit.row_model.predictors.alike and len(values):
        _mark_under_histogram(axes, values[thinned(np.arange(len(values)))])
    return axes


def _estimates(
    fit: DivergenceFit,
    ax: Any,
    *,
    names: Sequence[str] | None = None,
    alphas: Sequence[float] = ALPHAS,
    lams: Sequence[float] | None = None,
    without: Any = None,
) -> Any:
    """All options but ``names`` go to `grid`."""
    shown = [fit.names[j] for j in chosen(fit, names)]
    table = fit.grid(alphas=alphas, lams=lams, without=without)
    return _grid(ax, fit, shown, table, _left_out(fit, without))


def _left_out(fit: DivergenceFit, without: Any) -> str:
    key = fit.row_model.naming
    listed = np.unique(fit.discounted()[key] if without is None else without)
    if len(listed) > _MOST_NAMED:
        return f"without {len(listed):,} {key}s"
    rows = f"row{'s' * (len(listed) > 1)} " if key == "row" else ""
    return f"without {rows}{', '.join(map(_number, listed))}"


def _number(value: float) -> str:
    return f"{value:.6g}".replace("-", "−")


def _mark_under_histogram(axes: Any, values: FloatArray) -> None:
    lower, upper = axes.get_xlim()
    # Those beyond the axis are drawn at its ends, pointing the way.
    for marker, side in (("x", 0), ("<", -1), (">", 1)):
        there = values[np.sign(values - values.clip(lower, upper)) == side]
        if len(there):
            nearest = there[np.abs(there - (lower + upper) / 2).argmin()]
            where = f", {'at' if len(there) == 1 else 'from'} {_number(nearest)}"
            axes.scatter(
                there.clip(lower, upper), np.zeros(len(there)), clip_on=False,
                label="discounted" + where * abs(side), **_CROSSES | {"marker": marker},
            )  # fmt: skip
    axes.set_xlim(lower, upper)
    add_key(axes)


def _weights(fit: DivergenceFit, ax: Any) -> Any:
    axes = panels(ax)[0, 0]
    table, by_row = fit.weights(), fit.row_model.naming == "row"
    x, weight = table["row" if by_row else "value"].to_numpy(), table["weight"].to_numpy()
    kept, low = (thinned(np.flatnonzero(table["discounted"] == side)) for side in (False, True))
    axes.axhline(1, color=GREY, linewidth=1, linestyle="--", label="maximum likelihood")
    axes.scatter(x[kept], weight[kept], s=16, color=BLUE, alpha=0.7, linewidths=0)
    if len(low):
        axes.scatter(x[low], weight[low], label="discounted", **_CROSSES)
    for index in low if len(low) <= _MOST_LABELS else ():
        axes.annotate(
            _number(x[index]), (x[index], weight[index]), (0, 6), textcoords="offset points",
            ha="center", color=VERMILION, fontsize="small",
        )  # fmt: skip
    axes.set(
        xlabel="row" if by_row else response_label(fit.row_model),
        ylabel="weight",
        title=_title(fit),
    )
    reach = np.abs(x[kept]).max(initial=0)
    if not by_row and np.abs(x).max() > 100 * reach > 0:  # One wild value would hide the rest.
        axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(reach)), linscale=4)
    else:
        axes.locator_params(axis="x", integer=bool((x % 1 == 0).all()))
    add_key(axes)
    return axes


def _influence(fit: DivergenceFit, ax: Any, *, names: Sequence[str] | None = None) -> Any:
    """A family's curve at the model beside the likelihood's; a regression's, row by row."""
    discrete, table, indices = fit.row_model.law.family.discrete, fit.weights(), chosen(fit, names)
    if fit.row_model.naming == "row":
        moves, low = fit.influence(), table["discounted"].to_numpy()
        grid = _panels(ax, [f"influence on {fit.names[index]}" for index in indices], "row")
        for axes, index in zip(grid, indices, strict=True):
            for which, style in ((~low, {"s": 12, "color": BLUE}), (low, _CROSSES)):
                rows = thinned(np.flatnonzero(which))
                axes.scatter(table["row"].to_numpy()[rows], moves[rows, index], **style)
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.locator_params(axis="x", integer=True)
        return _finished(grid, fit)
    x = _span(fit, discrete=discrete)
    moves, plain = fit.influence(x, at="model"), _likelihood_influence(fit, x)
    grid = _panels(
        ax, [f"influence on {fit.names[index]}" for index in indices], response_label(fit.row_model)
    )
    marker = "o" if discrete and len(x) < 60 else ""
    for axes, index in zip(grid, indices, strict=True):
        axes.axhline(0, color="black", linewidth=0.8)
        axes.plot(x, moves[:, index], color=BLUE, marker=marker, markersize=3.5, label="this fit")
        axes.plot(x, plain[:, index], color=GREY, linestyle="--", label="maximum likelihood")
        reach, (bottom, top) = 2.2 * np.abs(moves[:, index]).max(), axes.get_ylim()
        axes.set_ylim(max(bottom, -reach), min(top, reach))
    add_key(grid[0])
    return _finished(grid, fit)


def _likelihood_influence(fit: DivergenceFit, values: FloatArray) -> FloatArray:
    """Maximum likelihood's influence function at the fitted law, to compare with."""
    model, u = fit.row_model, fit.solution.u
    scores = model.law.terms(model.law.units.standardise(values), u).gradient
    moves = np.linalg.solve(expected_information(model, u)[..., 0], scores)
    return (model.chart.jacobian(u) @ moves).T


def _span(fit: DivergenceFit, *, discrete: bool) -> FloatArray:
    """Values far enough into the tails for their influence to fade."""
    law = fit.distribution
    (low, high), (least, most) = law.ppf([0.05, 0.95]), law.support()
    margin = 1.3 * (high - low) + 6 * discrete
    lower, upper = max(low - margin, least), min(high + margin, most)
    if discrete:
        return np.unique(np.linspace(lower, upper, 300).round())
    return np.linspace(lower, upper, 302)[1:-1]


def _grid(ax: Any, fit: DivergenceFit, names: Sequence[str], table: Any, left_out: str) -> Any:
    grid, lams = _panels(ax, names, "α"), table["lam"].unique()
    versions = {"estimate": "-", "estimate_without": ":"}
    versions = {column: line for column, line in versions.items() if column in table}
    for axes, name in zip(grid, names, strict=True):
        own = table[table["term"] == name].sort_values("alpha")
        for order, lam in enumerate(lams):
            part, color = own[own["lam"] == lam], PALETTE[order % len(PALETTE)]
            for column, line in versions.items():
                axes.plot(
                    part["alpha"], part[column], line, color=color, markersize=3.5,
                    marker="o" if line == "-" else "",
                )  # fmt: skip
        estimates = own[list(versions)]
        if estimates.max(axis=None) > 20 * estimates.min(axis=None) > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
    handles = [
        Line2D([], [], color=PALETTE[order % len(PALETTE)], label=f"λ = {_number(lam)}")
        for order, lam in enumerate(lams)
    ]
    if len(versions) > 1:
        handles.append(Line2D([], [], color=GREY, linestyle=":", label=left_out))
    grid[0].legend(handles=handles)
    return _finished(grid, fit, label(fit.row_model.label))


def _panels(ax: Any, up: Sequence[str], across: str) -> Any:
    grid = panel_grid(ax, len(up))
    for axes, name in zip(grid, up, strict=True):
        axes.set(xlabel=across, ylabel=label(name))
    return grid


def _finished(grid: Any, fit: DivergenceFit, title: str | None = None) -> Any:
    grid[0].set_title(title or _title(fit), loc="center" if len(grid) == 1 else "left")
    return grid[0] if len(grid) == 1 else grid


def _title(fit: DivergenceFit) -> str:
    return f"{label(fit.row_model.label)}, {fit.solution.criterion.member}".replace("= -", "= −")
