"""The rows of each cell with data, for finding the order statistics of blocks of cells."""

from typing import NamedTuple

import numpy as np

from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.models.orders import group_rows
from rootn.runtime.arrays import IntArray


class CellRows(NamedTuple):
    """Cell c has the distinct ``ranks[starts[c] : starts[c + 1]]``, which increase."""

    starts: IntArray
    ranks: IntArray
    copies: IntArray
    levels: int
    """The number of ranks in all, which also stands for "no limit"."""


def cell_rows(rows: RankedRows, cells: IntArray, count: int, upward: bool) -> CellRows:
    """Row i goes to cell ``cells[i]`` of ``count``. For lower limits the ranks are reversed."""
    levels = len(rows.levels)
    pairs = group_rows([cells, rows.ranks if upward else levels - 1 - rows.ranks])
    starts = np.concatenate([[0], np.cumsum(np.bincount(pairs.columns[0], minlength=count))])
    copies = np.bincount(pairs.inverse, rows.copies).astype(np.int64)
    return CellRows(starts, pairs.columns[1], copies, levels)


def cell_sizes(cells: CellRows) -> IntArray:
    """The observations in each cell."""
    return np.diff(np.concatenate([[0], np.cumsum(cells.copies)])[cells.starts])
