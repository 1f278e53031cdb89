"""A pmf on the lattice: steps in one dimension, and heat maps of the first two in more."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm

from rootn.data.options import check_level
from rootn.estimators.isotonic.lattice.fit import LatticeFit
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.runtime.arrays import IntArray

_MOST_STEPS, _MOST_CELLS, _MOST_FACETS = 1_000, 60, 4


def draw(fit: LatticeFit, ax: Any, *, level: float = 0.95) -> Any:
    level = check_level(level)
    if fit.points.shape[1] == 1:
        return _curve(fit, canvas.panels(ax, size=(6.4, 4.2)).item(), level)
    axes = _maps(fit, ax, level)
    return axes.item() if axes.size == 1 else axes.squeeze()


def _coordinates(observed: IntArray, most: int) -> IntArray:
    """All up to the largest; or, if those are too many, a spread and some observed ones."""
    length = int(observed.max()) + 1
    if length <= most:
        return np.arange(length)
    distinct = np.unique(observed)
    spread = np.geomspace(1, length, most // 2).round().astype(np.int64) - 1
    return np.union1d(spread, distinct[parts.thinned(len(distinct), most // 2)])


def _curve(fit: LatticeFit, ax: Any, level: float) -> Any:
    observed, counts = fit.points[:, 0], fit.counts
    x = _coordinates(observed, _MOST_STEPS)
    parts.dots(ax, observed.astype(float), counts / fit.nobs, np.ones(len(counts)), "observed")
    # A step may span several points. Its first has the highest probability, and its last the least.
    low = fit.predict_interval(x, level=level)[:, 0]
    high = fit.predict_interval(np.append(0, x[:-1] + 1), level=level)[:, 1]
    band = (f"{parts.percent(level)} intervals", np.column_stack([low, high]))
    # The fit changes just after an observed point.
    parts.steps(ax, np.append(-1, x) + 0.5, fit.pmf(x), [band])
    parts.AxisScale(fit.axes[0], 1.0 * x).mark(ax.xaxis)
    ax.set_ylabel("probability")
    return ax


def _maps(fit: LatticeFit, ax: Any, level: float) -> Any:
    names, points = fit.axes, fit.points
    shown = [_coordinates(points[:, axis], _MOST_CELLS) for axis in (0, 1)]
    shown += [np.union1d(0, points[:, 2])[:_MOST_FACETS]] if len(names) > 2 else []
    grid = np.meshgrid(*shown, indexing="ij")
    places = np.zeros((grid[0].size, len(names)), np.int64)
    places[:, : len(grid)] = np.column_stack([axis.ravel() for axis in grid])
    fitted = fit.pmf(places).reshape(grid[0].shape)
    limits = fit.predict_interval(places, level=level).reshape(*fitted.shape, 2)
    layers, rows = np.stack([limits[..., 0], fitted, limits[..., 1]]), parts.layer_names(level)
    if len(names) > 2:
        across = [f"{names[2]} = {value}" for value in shown[2]]
        layers, down = layers.transpose(0, 3, 1, 2)[::-1], rows[::-1]
    elif ax is not None and np.size(ax) == 1:
        layers, across, down = fitted[None, None], [""], [""]
    else:
        layers, across, down = layers[None], rows, [""]
    size = (3.4, 3.2) if len(down) == 1 else (2.8, 2.0)
    axes = canvas.panels(ax, len(down), len(across), size=size)
    x, y = (_scale(name, values) for name, values in zip(names[:2], shown, strict=False))
    title = ", ".join(["probability", *(f"{name} = 0" for name in names[3:])])
    # A square-root scale, as most of a decreasing pmf is near zero.
    parts.heat_maps(axes, x, y, layers, title, PowerNorm(0.5, 0, layers.max()))
    parts.name_panels(axes, across, down)
    return axes


def _scale(name: str, values: IntArray) -> parts.AxisScale:
    labels = [str(value) for value in values] if values[-1] < 8 else None
    return parts.AxisScale(name, 1.0 * values, labels)
