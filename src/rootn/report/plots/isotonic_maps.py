"""A monotone function of several predictors: heat maps of two, and facets of them for more."""

from dataclasses import replace
from typing import Any

import numpy as np

from rootn.estimators.isotonic.domain import NewRows
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.runtime.arrays import FloatArray, IntArray

_MOST_CELLS, _MOST_FACETS, _MOST_SPACED = 60, 6, 12


def maps(fit: MonotoneFit, quantity: str, ax: Any, level: float, facets: bool = True) -> Any:
    """The first two predictors within a panel, the third across panels, and the fourth down.

    Any others are held at a middle value, and so are those two without ``facets``.
    """
    assert fit.domain.surface is not None
    predictors, lone = fit.domain.surface.predictors, ax is not None and np.size(ax) == 1
    drawn = min(len(predictors), 4 if facets else 2)
    most = [_MOST_CELLS] * 2 + [_MOST_FACETS] * (drawn - 2) + [1] * len(predictors)
    ranks = [_shown_ranks(*pair) for pair in zip(predictors, most, strict=False)]
    x, y = (_scale(*pair) for pair in zip(predictors[:2], ranks, strict=False))

    def grid(toward: float) -> NewRows:
        """A row in each cell: at its low corner, its middle or its high corner, for -1, 0 or 1."""
        pairs = zip(predictors, ranks, (x, y), strict=False)
        within = [_in_gaps(p, shown, toward) if scale.gaps else shown for p, shown, scale in pairs]
        axes = np.meshgrid(*within, *ranks[2:], indexing="ij")
        return fit.domain.at_places(np.column_stack([a.ravel() for a in axes]).astype(np.float64))

    middle, shape = grid(0), (len(x.edges) - 1, len(y.edges) - 1, *map(len, ranks[2:drawn]))
    fitted = fit.estimates_at(middle).reshape(shape)
    empty = ((middle.elements < 0) | (fit.element_weights[middle.elements] == 0)).reshape(shape)
    titles = [_facet_titles(*pair) for pair in zip(predictors[2:], ranks[2:], strict=True)]
    if drawn > 3:
        layers, across, down = fitted.transpose(3, 2, 0, 1), titles[0], titles[1]
    elif lone and drawn == 2:
        layers, across, down = fitted[None, None], [""], [""]
    else:
        low, high = (fit.limits_at(grid(way), level)[:, int(way > 0)] for way in (-1, 1))
        layers = np.stack([low.reshape(shape), fitted, high.reshape(shape)])
        names = parts.layer_names(level)
        if drawn == 2:
            layers, across, down = layers[None], names, [""]
        else:
            layers, across, down = layers.transpose(0, 3, 1, 2)[::-1], titles[0], names[::-1]
    empty = np.moveaxis(empty.T, -1, -2)  # To (fourth, third, first, second), as the layers are.
    size = (3.4, 3.2) if len(down) == 1 else (2.6 if len(across) > 2 else 3.4, 2.0)
    axes = canvas.panels(ax, len(down), len(across), size=size)
    quantity = ", ".join([quantity, *(title[0] for title in titles[drawn - 2 :])])
    parts.heat_maps(axes, x, y, layers, quantity, parts.shared_norm(fitted, layers), empty)
    parts.name_panels(axes, across, down)
    return axes.item() if axes.size == 1 else axes.squeeze()


def _in_gaps(predictor: OrderedPredictor, ranks: IntArray, toward: float) -> FloatArray:
    """A place between each two of ``ranks``: by the one where the function is lower, or higher."""
    reach = (np.diff(ranks) - 1) / 2 * (toward if predictor.increasing else -toward)
    return np.asarray((ranks[:-1] + ranks[1:]) / 2 + reach)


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
    """A few values get a labelled cell each. Along a true axis, cells are the gaps between them."""
    if len(ranks) <= _MOST_SPACED:
        return parts.AxisScale.spaced(predictor, ranks)
    scale = parts.AxisScale.of(predictor, ranks)
    return replace(scale, gaps=scale.labels is None)


def _facet_titles(predictor: OrderedPredictor, ranks: IntArray) -> list[str]:
    values = parts.short_text(predictor.values(predictor.levels[ranks]))
    return [f"{predictor.name} = {value}" for value in values]
