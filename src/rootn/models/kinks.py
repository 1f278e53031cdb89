"""Whether a density comes to a point, as Laplace's does."""

import numpy as np

from rootn.models.observation import taken
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

_POINTS = 400
# No smooth curve's second difference is this many times the sum of those three points either side.
_SPIKE, _ROUNDING = 10, 1e-10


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
