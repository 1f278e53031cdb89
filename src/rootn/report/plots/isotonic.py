"""An isotonic fit: steps for one predictor, heat maps for two, and facets of them for more."""

from typing import Any

import numpy as np
from matplotlib import ticker

from rootn.data.options import check_level
from rootn.estimators.isotonic.fit import IsotonicFit
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.estimators.isotonic.surface import Surface
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.runtime.arrays import IntArray

_MOST_STEPS, _MOST_CELLS, _MOST_FACETS, _MOST_BARS = 2_000, 60, 6, 150
_MOST_SPACED = 12


def draw(fit: IsotonicFit, ax: Any, *, level: float = 0.95) -> Any:
    level, surface = check_level(level), fit.domain.surface
    if surface is None:
        return _elements(fit, canvas.panels(ax, size=(6.4, 4.0)).item(), level)
    if len(surface.predictors) == 1:
        return _curve(fit, surface.predictors[0], canvas.panels(ax, size=(6.4, 4.2)).item(), level)
    axes = _maps(fit, surface, ax, level)
    return axes.item() if axes.size == 1 else axes.squeeze()


def _quantity(fit: IsotonicFit) -> str:
    wording = {"binomial": "proportion of {}", "poisson": "rate of {}"}
    return wording.get(fit._sample.family, "{}").format(fit.domain.response)


def _curve(fit: IsotonicFit, predictor: OrderedPredictor, ax: Any, level: float) -> Any:
    count = len(predictor.levels)
    elements = np.empty(count, np.int64)
    elements[predictor.ranks] = np.arange(fit.params.size)
    scale, ranks = (
        parts.AxisScale.of(predictor, np.arange(count)),
        parts.thinned(count, _MOST_STEPS),
    )
    shown, sample = elements[ranks], fit._sample
    parts.dots(ax, scale.positions[predictor.ranks], sample.y, sample.weights, "observed")
    bands = [
        (f"{parts.percent(level)} band", fit.conf_band(level=level).reshape(-1, 2)[shown]),
        (f"{parts.percent(level)} intervals", fit._limits(shown, level, "block")),
    ]
    stepped = parts.AxisScale(scale.title, scale.positions[ranks], dated=scale.dated)
    parts.steps(ax, stepped.edges, fit.params.ravel()[shown], bands)
    (scale if scale.labels else stepped).mark(ax.xaxis)
    ax.set_ylabel(canvas.label(_quantity(fit)))
    return ax


def _elements(fit: IsotonicFit, ax: Any, level: float) -> Any:
    """An order without coordinates, by the number of the element."""
    size, sample = fit.params.size, fit._sample
    shown, label = parts.thinned(size, _MOST_STEPS), f"{parts.percent(level)} intervals"
    limits, values = fit._limits(shown, level, "block"), fit.params[shown]
    parts.dots(ax, np.arange(size, dtype=np.float64), sample.y, sample.weights, "observed")
    if fit.order.kind == "umbrella" or size > _MOST_BARS:
        parts.steps(ax, np.append(shown, size) - 0.5, values, [(label, limits)])
    else:
        bar = min(9.0, 260 / size)
        ax.plot(shown, values, "_", ms=bar + 3, mew=2, color=canvas.BLUE, label="isotonic fit")
        ends = parts.view(ax, limits)
        style = {"color": canvas.BLUE, "alpha": 0.3, "linewidth": bar, "zorder": 1}
        ax.vlines(shown, *np.clip(limits, *ends).T, label=label, **style)
        ax.set_ylim(ends)
    parts.legend(ax)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set(xlabel="element", ylabel=canvas.label(_quantity(fit)))
    return ax


def _maps(fit: IsotonicFit, surface: Surface, ax: Any, level: float) -> Any:
    """The first two predictors within a panel, the third across panels, and the fourth down."""
    predictors, lone = surface.predictors, ax is not None and np.size(ax) == 1
    most = [_MOST_CELLS] * 2 + [_MOST_FACETS] * 2 + [1] * len(predictors)
    ranks = [_shown_ranks(*pair) for pair in zip(predictors, most, strict=False)]
    grid = np.meshgrid(*ranks[:4], indexing="ij")
    held = [np.full(grid[0].size, middle[0]) for middle in ranks[4:]]
    places = np.column_stack([axis.ravel() for axis in grid] + held).astype(np.float64)
    fitted = fit.estimates_at(fit.domain.at_places(places)).reshape(grid[0].shape)
    elements = surface.elements_at(places).reshape(fitted.shape)
    empty = (elements < 0) | ~fit._design.observed[elements]
    titles = [_facet_titles(*pair) for pair in zip(predictors[2:], ranks[2:], strict=True)]
    if len(predictors) > 3:
        layers, across, down = fitted.transpose(3, 2, 0, 1), titles[0], titles[1]
    elif lone and len(predictors) == 2:
        layers, across, down = fitted[None, None], [""], [""]
    else:
        limits = fit.limits_at(fit.domain.at_places(places), level).reshape(*fitted.shape, 2)
        layers, names = np.stack([limits[..., 0], fitted, limits[..., 1]]), parts.layer_names(level)
        if len(predictors) == 2:
            layers, across, down = layers[None], names, [""]
        else:
            layers, across, down = layers.transpose(0, 3, 1, 2)[::-1], titles[0], names[::-1]
    empty = np.moveaxis(empty.T, -1, -2)  # To (fourth, third, first, second), as the layers are.
    size = (3.4, 3.2) if len(down) == 1 else (2.6 if len(across) > 2 else 3.4, 2.0)
    axes = canvas.panels(ax, len(down), len(across), size=size)
    x, y = (_scale(*pair) for pair in zip(predictors[:2], ranks, strict=False))
    quantity = ", ".join([_quantity(fit), *(title[0] for title in titles[2:])])
    parts.heat_maps(axes, x, y, layers, quantity, parts.shared_norm(fitted, layers), empty)
    parts.name_panels(axes, across, down)
    return axes


def _shown_ranks(predictor: OrderedPredictor, most: int) -> IntArray:
    count = len(predictor.levels)
    if count <= most:
        return np.arange(count)
    if most > _MOST_FACETS:
        return parts.thinned(count, most)
    # Few points lie beyond a predictor's extremes, so facets there would show little.
    facets = min(most, 4)
    return ((np.arange(facets) + 0.5) * count / facets).astype(np.int64)


def _scale(predictor: OrderedPredictor, ranks: IntArray) -> parts.AxisScale:
    few = len(ranks) <= _MOST_SPACED
    return parts.AxisScale.spaced(predictor, ranks) if few else parts.AxisScale.of(predictor, ranks)


def _facet_titles(predictor: OrderedPredictor, ranks: IntArray) -> list[str]:
    values = parts.short_text(predictor.values(predictor.levels[ranks]))
    return [f"{predictor.name} = {value}" for value in values]
