"""Regressions whose density may come to a point, as Laplace's does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rootn.models.observation import taken
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

_POINTS = 400
# No smooth curve's second difference is this many times the sum of those three points either side.
_SPIKE, _ROUNDING = 10, 1e-10
# A difference that hardly ever straddles a kink, and still has six digits.
_FINE_STEP = 1e-9


def may_have_kinks(model: RowModel) -> bool:
    """Whether each row has a density of its own, of which only the formula is known."""
    return not (model.law.analytic or model.law.family.discrete or model.predictors.alike)


def fine_gradient(
    model: RowModel, by_rows: Callable[[list[Any]], FloatArray], w: list[Any]
) -> FloatArray:
    """Of the total of a function of the rows' coordinates ``w``, right up to any kink."""
    ahead = [by_rows([*w[:j], w[j] + _FINE_STEP, *w[j + 1 :]]) for j in range(len(model.law.free))]
    slopes = (np.array(ahead) - by_rows(w)) / _FINE_STEP
    return model.predictors.gradient(slopes, model.sampling.multipliers)


def has_kink(model: RowModel, u: FloatArray) -> bool:
    """Of a middle row's density, among the data. It must still show on a grid 100 times as fine."""
    x = model.outline()[0]
    order = np.argpartition(x, ranks := [len(x) // 50, len(x) // 2, len(x) - 1 - len(x) // 50])
    (low, _, high), theta = x[order[ranks]], taken(model.theta(u), order[ranks[1]])
    for _ in range(2):
        grid = np.linspace(low, high, _POINTS)
        second = np.abs(np.diff(model.law.family.logpdf(grid, theta), 2))
        spikes = np.nan_to_num(second[3:-3] / (second[:-6] + second[6:] + _ROUNDING), posinf=0)
        if spikes[j := spikes.argmax()] < _SPIKE:
            return False
        low, high = grid[j + 2], grid[j + 6]
    return True
