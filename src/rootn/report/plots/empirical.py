"""An empirical likelihood fit: its profiles, the joint region of two parameters, or its curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse, Patch
from matplotlib.transforms import Affine2D
from scipy.special import chdtri

from rootn.data.options import check_level
from rootn.estimators.empirical.fit import EmpiricalFit
from rootn.estimators.empirical.methods.ratios import PlainRatio
from rootn.estimators.empirical.profiles import surface
from rootn.optimize.targets import Parameters
from rootn.report.plots import parametric
from rootn.report.plots.canvas import BLUE, GREY, VERMILION, draw_kind, label, panels
from rootn.report.plots.predictors import Conditions
from rootn.report.plots.profiles import draw_profiles
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, InputError

_CELLS, _MOST_SHOWN = 33, 12


def draw(fit: EmpiricalFit, ax: Any = None, *, kind: str | None = None, **options: Any) -> Any:
    kinds = {"profile": _draw_profiles, "region": _draw_region, **parametric.OF_MEANS}
    if kind is None:
        kind = (
            "fit" if "x" in options or (_has_curve(fit) and "names" not in options) else "profile"
        )
    return draw_kind(kinds, fit, ax, kind, options)


def _has_curve(fit: EmpiricalFit) -> bool:
    """With instruments the line need not follow the data, and the profile says more."""
    if fit.row_model is None or fit.solution.criterion.equations.instruments is not None:
        return False
    return Conditions(fit.row_model).along(None) is not None


def _ratio_method(fit: EmpiricalFit, name: str | None) -> PlainRatio:
    """The method of that name; by default, the first that rests on the ratio."""
    for each in fit.interval_methods if name is None else [name]:
        if isinstance(method := fit.method_for(each), PlainRatio):
            return method
    raise InputError(f'The plot shows the likelihood ratio, so method="{name}" has none.')


def _draw_profiles(
    fit: EmpiricalFit,
    ax: Any,
    *,
    names: Sequence[str] | None = None,
    level: float = 0.95,
    method: str | None = None,
) -> Any:
    shown, chosen = fit.names[:_MOST_SHOWN] if names is None else names, _ratio_method(fit, method)
    return draw_profiles(fit, ax, names=shown, level=level, method=chosen, every_optimum=True)


def _draw_region(
    fit: EmpiricalFit,
    ax: Any,
    *,
    names: Sequence[str] | None = None,
    level: float = 0.95,
    method: str | None = None,
) -> Any:
    pair = fit.names if names is None else [names] if isinstance(names, str) else list(names)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("A region is of two parameters: choose them with names=.")
    level, chosen, chart = check_level(level), _ratio_method(fit, method), fit.solution.chart
    indices = [chart.index(name) for name in pair]
    target, each = Parameters(chart, indices), [Parameters(chart, [index]) for index in indices]
    cutoff = chosen.cutoff(target, level)
    extents = [chosen.profile(own).ends(cutoff) for own in each]
    box = np.array([(pieces[0][0], pieces[-1][1]) for pieces in extents])
    if not np.isfinite(box).all():
        raise EstimationError("The region is unbounded; the profiles show in which parameter.")
    across, up = _lattice(fit, target, box)
    places = np.stack([across, up], axis=-1)
    cutoffs = chosen.joint_cutoffs(target, places.reshape(-1, 2), level).reshape(across.shape)
    heights = surface(*chosen.tested(2), target, places)
    # On the scale of its root the statistic is nearly a cone, which a contour interpolates well.
    heights = np.sqrt(heights / cutoffs).clip(max=3)
    x, y = (np.vectorize(own.reported)(grid) for own, grid in zip(each, (across, up), strict=True))
    axes = panels(ax, size=(5.6, 4.6))[0, 0]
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
    slopes, centre = target.jacobian(fit.solution.u), target(fit.solution.u)
    spread = slopes @ fit.solution.covariance @ slopes.T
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
