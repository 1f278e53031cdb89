"""Predicted distributions, each halfway between those of two cells."""

from dataclasses import dataclass

import numpy as np

from rootn.estimators.isotonic.quantiles.jumps import Jumps, integrate
from rootn.estimators.isotonic.quantiles.solve import SHARE_ROUNDING
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.progress import progress

# Rows that are integrated together: their running sums stay in the processor's cache.
_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True, eq=False)
class Mixtures:
    jumps: Jumps
    sides: IntArray
    """(2, rows): each row's two cells, which may be the same. Both sides sort the rows alike."""

    def cdf(self, thresholds: IntArray) -> FloatArray:
        """At (rows, k) thresholds."""
        low, high = np.broadcast_arrays(*self.sides[..., None], thresholds)[:2]
        between = low != high
        cells = np.concatenate([low.ravel(), high[between]])
        found = self.jumps.at(cells, np.concatenate([thresholds.ravel(), thresholds[between]]))
        shares = found[: low.size].reshape(low.shape)
        shares[between] = (shares[between] + found[low.size :]) / 2
        return shares

    def quantiles(self, shares: FloatArray, count: int) -> IntArray:
        """(rows, shares): the first of ``count`` thresholds at which each share is reached."""
        alone, least = self._alone(slice(None)), shares - np.minimum(SHARE_ROUNDING, shares / 2)
        ranks, bits = np.zeros((self.sides.shape[1], len(shares)), np.int64), count.bit_length()
        with progress(bits, "Quantiles") as advance:
            for bit in reversed(range(bits)):
                ranks += (alone.cdf(ranks + (1 << bit) - 1) < least) << bit
                advance(1)
        return ranks

    def integrals(self, levels: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's mean less ``y``, and the CRPS at ``y``."""
        sequence, found = np.argsort(self.sides.sum(axis=0)), np.empty((2, len(y)))
        with progress(len(y), "Integrals") as advance:
            for begin in range(0, len(y), _ROWS_AT_A_TIME):
                rows = sequence[begin : begin + _ROWS_AT_A_TIME]
                alone = self._alone(rows)
                cells = np.arange(alone.jumps.cells + 1)
                starts = np.stack([np.searchsorted(side, cells) for side in alone.sides])
                found[:, rows] = integrate(alone.jumps, levels, starts, y[rows])
                advance(len(rows))
        return found[0], found[1]

    def _alone(self, rows: IntArray | slice) -> "Mixtures":
        """These rows, without the jumps of any other cell."""
        return Mixtures(*self.jumps.among(self.sides[:, rows]))
