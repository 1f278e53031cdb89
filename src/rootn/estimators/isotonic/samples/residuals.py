"""The shape of measurements' errors: their skewness, and cells that a few rows dominate."""

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.student import kept_skewness
from rootn.estimators.isotonic.samples.arithmetic import ratio, totals
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.runtime.arrays import FloatArray, IntArray

LEAST_FOR_SHAPE = 3
"""The residuals of two rows are always symmetric."""

# A cell is compared with this many neighbours on each side. Its residual then keeps two thirds of
# the errors' skewness, where a second difference keeps 0.4.
_NEIGHBOURS = 2
_KEPT_SKEWNESS = (1 - 1 / (2 * _NEIGHBOURS) ** 2) / (1 + 1 / (2 * _NEIGHBOURS)) ** 1.5
# Among fewer rows, one odd value is no news. "A few" is an effective number below the next.
LEAST_FOR_DOMINANCE, _FEW_ROWS = 20, 3.0
_FALSE_ALARMS = 1e-4


def neighbour_residuals(y: FloatArray, weights: FloatArray) -> FloatArray:
    """For cells in sequence: each less the mean of those beside it, with the variance σ²."""
    if len(y) <= 2 * _NEIGHBOURS:
        return np.empty(0)
    contrast = np.full(2 * _NEIGHBOURS + 1, -0.5 / _NEIGHBOURS)
    contrast[_NEIGHBOURS] = 1
    variances = np.convolve(1 / weights, contrast**2, "valid")
    return np.asarray(np.convolve(y - y[0], contrast, "valid") / np.sqrt(variances))


def shared_skewness(
    within: FloatArray, copies: FloatArray, replicates: FloatArray, between: FloatArray
) -> float:
    """The errors' skewness, less a standard error, so that normal data seldom pay for it.

    ``within`` are residuals from the means of cells with ``replicates``, ``copies`` times each. If
    they are fewer, the `neighbour_residuals` ``between`` serve instead.
    """
    residuals, squares, count, kept = between, between * between, len(between), _KEPT_SKEWNESS
    if len(within) and copies.sum() >= count:
        sizes = replicates[replicates >= LEAST_FOR_SHAPE]
        residuals, squares, count = within, copies * within * within, copies.sum()
        kept = np.average(kept_skewness(sizes), weights=sizes)
    if not (spread := float(squares.sum()) ** 1.5):
        return 0.0
    skewness = float(squares @ residuals) * np.sqrt(count) / spread / kept
    return float(np.sign(skewness) * max(abs(skewness) - np.sqrt(6 / count), 0))


def dominated_cells(rows: OutcomeRows, residuals: FloatArray, replicates: FloatArray) -> IntArray:
    """The cells whose variance rests on a few rows, further out than normal errors could be.

    There the sample may have missed the rows that matter most, and no limit can allow for that.
    """
    cells, size = rows.cells, len(replicates)
    squares = rows.sizes * residuals * residuals
    shares = ratio(squares, totals(rows.copies * squares, cells, size)[cells])
    largest = np.zeros(size)
    np.maximum.at(largest, cells, shares)
    few = _FEW_ROWS * totals(rows.copies * shares * shares, cells, size) > 1
    suspects = np.flatnonzero(few & (replicates >= LEAST_FOR_DOMINANCE))
    count = replicates[suspects]
    chance = special.betaincc(0.5, count / 2 - 1, np.fmin(largest[suspects] / (1 - 1 / count), 1))
    return np.compress(chance * replicates.sum() < _FALSE_ALARMS, suspects)
