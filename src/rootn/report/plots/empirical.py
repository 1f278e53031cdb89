"""An empirical likelihood fit: its profiles, or the joint region of two parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Patch
from matplotlib.transforms import Affine2D
from scipy.special import chdtri

from rootn.data.options import check_choice, check_level
from rootn.estimators.empirical.fit import EmpiricalFit
from rootn.estimators.empirical.profiles import surface
from rootn.optimize.targets import Parameters
from rootn.report.plots.canvas import BLUE, GREY, VERMILION, label, panels
from rootn.report.plots.profiles import draw_profiles
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, InputError

_CELLS = 33


def draw(
    fit: EmpiricalFit,
    ax: Any = None,
    *,
    kind: str = "profile",
    names: Sequence[str] | None = None,
    level: float = 0.95,
    method: str | None = None,
) -> Any:
    check_choice(kind, "kind", ("profile", "region"))
    level = check_level(level)
    if method == "wald":
        raise InputError('The plot shows the likelihood ratio, so method="wald" has none.')
    if kind == "profile":
        shown = fit.names[:12] if names is None else names
        return draw_profiles(
            fit, ax, names=shown, level=level, method=fit._method(method), every_optimum=True
        )
    pair = fit.names if names is None else [names] if isinstance(names, str) else list(names)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("A region is of two parameters: choose them with names=.")
    return _draw_region(fit, panels(ax, size=(5.6, 4.6))[0, 0], pair, level, fit._method(method))


def _draw_region(
    fit: EmpiricalFit, axes: Any, pair: Sequence[str], level: float, method: str
) -> Any:
    chart = fit._criterion.chart
    indices = [chart.index(name) for name in pair]
    target, each = Parameters(chart, indices), [Parameters(chart, [index]) for index in indices]
    cutoff = fit._cutoff(target, level, method)
    extents = [fit._profile(own, method).ends(cutoff) for own in each]
    box = np.array([(pieces[0][0], pieces[-1][1]) for pieces in extents])
    if not np.isfinite(box).all():
        raise EstimationError("The region is unbounded; the profiles show in which parameter.")
    across, up = _lattice(fit, target, box)
    heights = surface(*fit._tested_by(method, 2), target, np.stack([across, up], axis=-1))
    # On the scale of its root the statistic is nearly a cone, which a contour interpolates well.
    heights = np.sqrt(heights / cutoff).clip(max=3)
    x, y = (np.vectorize(own.reported)(grid) for own, grid in zip(each, (across, up), strict=True))
    axes.contourf(x, y, heights, [-1, 1], colors=[BLUE], alpha=0.15)
    axes.contour(x, y, heights, [1], colors=[BLUE], linewidths=1.5)
    highest = fit.overid.statistic + cutoff
    optima = np.array([found.params[indices] for found in fit.optima if found.value <= highest])
    axes.plot(*optima.T, "o", color=VERMILION, markersize=5)
    key: list[Any] = [
        Patch(facecolor=BLUE + "26", edgecolor=BLUE, label=f"{100 * level:g}% region")
    ]
    if np.isfinite(cov := fit.cov[np.ix_(indices, indices)]).all():
        axes.add_patch(_wald_ellipse(fit.params[indices], cov, level, axes))
        key.append(Line2D([], [], color=GREY, linestyle="--", linewidth=1, label="Wald ellipse"))
    sides, (bottom, top) = (
        _padded(np.array([own.reported(end) for end in ends]), 0.1)
        for own, ends in zip(each, box, strict=True)
    )
    top += 0.1 * (top - bottom)  # Room for the key.
    axes.set(xlabel=label(pair[0]), ylabel=label(pair[1]), xlim=sides, ylim=(bottom, top))
    axes.legend(handles=key, loc="upper center", ncols=2)
    return axes


def _padded(ends: FloatArray, share: float) -> FloatArray:
    return np.asarray(ends + share * (ends[1] - ends[0]) * np.array([-1, 1]))


def _lattice(
    fit: EmpiricalFit, target: Parameters, box: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Points over the box, sheared to follow a narrow region as far as the covariance tells."""
    steps = np.linspace(0, 1, _CELLS)
    (left, right), (bottom, top) = _padded(box[0], 0.04), _padded(box[1], 0.04)
    across = np.tile(left + (right - left) * steps, (_CELLS, 1))
    low, high = np.full(_CELLS, bottom), np.full(_CELLS, top)
    slopes, centre = target.jacobian(fit._u), target(fit._u)
    spread = slopes @ fit._covariance @ slopes.T
    if len(fit.optima) == 1 and np.isfinite(spread).all() and spread.diagonal().all():
        slope = spread[0, 1] / spread[0, 0]
        line = centre[1] + slope * (across[0] - centre[0])
        half = 1.5 * (top - bottom) * np.sqrt(max(1 - slope * spread[0, 1] / spread[1, 1], 0))
        line = line.clip(bottom, top)
        low, high = np.maximum(low, line - half), np.minimum(high, line + half)
    return across, low + (high - low) * steps[:, None]


def _wald_ellipse(centre: FloatArray, cov: FloatArray, level: float, axes: Any) -> Ellipse:
    errors = np.sqrt(cov.diagonal())
    rho, radius = cov[0, 1] / errors.prod(), np.sqrt(chdtri(2, 1 - level))
    width, height = 2 * radius * np.sqrt(np.maximum([1 + rho, 1 - rho], 0))
    placed = Affine2D().rotate_deg(45).scale(*errors).translate(*centre) + axes.transData
    style: dict[str, Any] = {"fill": False, "edgecolor": GREY, "linestyle": "--", "linewidth": 1}
    return Ellipse((0, 0), width, height, transform=placed, **style)
