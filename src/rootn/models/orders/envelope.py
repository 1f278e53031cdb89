"""What a monotone function's values at some rows say about it at others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rootn.models.orders.grouping import dense_ranks, strict_ranks
from rootn.models.orders.kdtree import KdTree
from rootn.models.orders.kernels.paths import run_starts
from rootn.runtime.arrays import FloatArray, IntArray

Columns = Sequence[NDArray[Any]]


class Envelope:
    """Compares new rows with fixed ones in the componentwise order. Inputs are not checked.

    Values have the fixed rows along their last axis, and any axes before that are a batch.
    """

    def __init__(self, columns: Columns, increasing: Sequence[bool]) -> None:
        self._increasing = tuple(increasing)
        levels, ranks = zip(*map(dense_ranks, columns), strict=True)
        self._levels = levels
        # For each column, how many rows lie under each of its levels.
        self._under = [run_starts(rank) for rank in ranks]
        strict = strict_ranks(np.array(ranks))
        self._size = strict.shape[1]
        falling = ~np.array(self._increasing)
        strict[falling] = self._size + 1 - strict[falling]
        self._index = strict[0] if len(strict) == 1 else KdTree.build(strict)

    def max_below(self, values: FloatArray, new: Columns) -> FloatArray:
        """The largest value among the rows at or below each new row; -inf if there are none."""
        return self._largest(values, new, above=False)

    def min_above(self, values: FloatArray, new: Columns) -> FloatArray:
        """The smallest value among the rows at or above each new row; inf if there are none."""
        return -self._largest(-values, new, above=True)

    def midpoint(self, fitted: FloatArray, new: Columns) -> FloatArray:
        """The prediction at each new row, which is monotone and equals the fit at its own rows."""
        below, above = self.max_below(fitted, new), self.min_above(fitted, new)
        return midpoint(below, above, fitted.min(-1, keepdims=True), fitted.max(-1, keepdims=True))

    def _largest(self, values: FloatArray, new: Columns, *, above: bool) -> FloatArray:
        ranks = np.array([self._rank(axis, column, above) for axis, column in enumerate(new)])
        if isinstance(self._index, KdTree):
            found = self._index.largest(values.reshape(-1, self._size), ranks, above=above)
            return found.reshape(*values.shape[:-1], ranks.shape[1])
        along = np.full((*values.shape[:-1], self._size + 2), -np.inf)
        along[..., self._index] = values
        ahead = np.s_[..., :: -1 if above else 1]
        running: FloatArray = np.maximum.accumulate(along[ahead], axis=-1)[ahead]
        return running[..., ranks[0]]

    def _rank(self, axis: int, column: NDArray[Any], above: bool) -> IntArray:
        """The rank of the nearest row on that side of each value."""
        rising = self._increasing[axis]
        # Searching in sorted order keeps a large search in the cache.
        values, inverse = dense_ranks(column)
        place = np.searchsorted(self._levels[axis], values, "left" if above == rising else "right")
        under = self._under[axis][place]
        ranks: IntArray = ((under if rising else self._size - under) + above)[inverse]
        return ranks


def midpoint(below: FloatArray, above: FloatArray, least: Any, most: Any) -> FloatArray:
    """Halfway between the neighbouring fitted values; a missing side is the fit's extreme."""
    below, above = np.maximum(below, least), np.minimum(above, most)
    # Halving first cannot overflow, and the clip undoes what it does to subnormal numbers.
    halfway: FloatArray = np.clip(below / 2 + above / 2, below, above)
    return halfway
