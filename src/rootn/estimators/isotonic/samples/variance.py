"""The error variance near each cell, from replicates or from differences between neighbours.

Residuals from the isotonic fit are no use here: where the truth is steep the fit follows the
noise, and they are near zero. A contrast between neighbours can only be inflated by the truth,
which errs on the safe side.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rootn.runtime.arrays import FloatArray, IntArray

_WINDOW_DF, _WINDOW_DF_AT_AN_END = 12.0, 4.0
_MOST_DF_FROM_ONE_CELL = 3.0
# A stretch of five cells with this many degrees of freedom within cells counts as replicated.
_REPLICATED_DF = 3
# Overlapping contrasts are correlated. These are 1 / Σρ² for first and second differences.
_FIRST_DIFFERENCE_DF, SECOND_DIFFERENCE_DF = 2 / 3, 18 / 35
_FEWEST_FOR_SECOND_DIFFERENCES = 10


@dataclass(frozen=True, eq=False)
class Variances:
    """Estimates of σ², the variance at weight one."""

    pooled: float
    df: float
    local: FloatArray
    local_df: FloatArray
    contributed_df: FloatArray
    """What each cell adds to the degrees of freedom of a large block."""


def estimate_variances(
    sweeps: Sequence[IntArray],
    y: FloatArray,
    weights: FloatArray,
    replicates: FloatArray,
    scatter: FloatArray,
) -> Variances:
    """For cells with positive weights, in a sequence along which neighbours are close.

    ``sweeps`` sort the cells by each predictor. The sequence crosses a noisy band of one of them
    too quickly to see it, so a cell takes the largest of the variances near it in any sweep.
    """
    within = replicates - 1
    nearby = np.convolve(within, np.ones(5))[2:-2]
    replicated = nearby >= min(_REPLICATED_DF, len(y))
    squares, df = scatter, within
    if not replicated.all():
        contrasts, contrast_df = neighbour_contrasts(y, weights)
        contrast_df = np.where(replicated, 0, contrast_df)
        squares, df = scatter + contrast_df * contrasts, within + contrast_df
    if not df.any():
        return Variances(0.0, 0.0, df, df, df)
    own = replicated & (within > 0)
    borrowed, borrowed_df = nearby_variance(squares, df)
    wide = max(_WINDOW_DF, np.sqrt(df.sum()))
    for sweep in sweeps:
        across, _ = _windowed(squares[sweep], df[sweep], wide, _WINDOW_DF)
        borrowed[sweep] = np.maximum(borrowed[sweep], across)
    return Variances(
        pooled=float(squares.sum() / df.sum()),
        df=max(float(df.sum()), 1.0),
        local=np.where(own, scatter / np.maximum(within, 1), borrowed),
        local_df=np.where(own, within, borrowed_df),
        contributed_df=np.where(own, within, np.maximum(df, SECOND_DIFFERENCE_DF)),
    )


def neighbour_contrasts(y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """An estimate of σ² at each cell along the last axis of ``y``, and its degrees of freedom.

    Second differences are blind to a steady slope (Gasser, Sroka and Jennen-Steinmetz, 1986), but
    a short sequence cannot spare the degrees of freedom that they cost.
    """
    squares, df, variances = np.zeros(y.shape), np.zeros(len(weights)), 1 / weights
    if len(weights) < _FEWEST_FOR_SECOND_DIFFERENCES:
        squares[..., 1:] = np.diff(y) ** 2 / (variances[1:] + variances[:-1])
        df[1:] = _FIRST_DIFFERENCE_DF
    else:
        factor = variances[2:] + 4 * variances[1:-1] + variances[:-2]
        squares[..., 1:-1] = np.diff(y, 2) ** 2 / factor
        df[1:-1] = SECOND_DIFFERENCE_DF
    return squares, df


def nearby_variance(squares: FloatArray, df: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For cells in sequence: the mean square about each, and its degrees of freedom."""
    return _windowed(squares, df, _WINDOW_DF, _WINDOW_DF_AT_AN_END)


def _windowed(
    squares: FloatArray, df: FloatArray, usual: float, least: float
) -> tuple[FloatArray, FloatArray]:
    """The mean square in a window about each cell, and its degrees of freedom.

    Near an end the window narrows to stay centred: it would lag behind a rising variance.
    """
    # Capped, so that one well-replicated cell cannot speak for all its neighbours.
    kept = np.minimum(df, _MOST_DF_FROM_ONE_CELL)
    edges = np.concatenate([[0], np.cumsum(kept)])
    running = np.concatenate([[0], np.cumsum(squares * (kept / np.where(df > 0, df, 1)))])
    centres, total = edges[:-1] + kept / 2, edges[-1]
    width = np.clip(2 * np.minimum(centres, total - centres), least, usual).clip(max=total)
    begins = np.clip(centres - width / 2, 0, total - width)
    inside = np.interp(begins + width, edges, running) - np.interp(begins, edges, running)
    return np.maximum(inside, 0) / width, np.maximum(width, 1.0)
