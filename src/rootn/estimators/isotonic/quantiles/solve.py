"""The monotone function with the least pinball loss."""

import numpy as np

from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.models.orders import Order
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

SHARE_ROUNDING = 64 * float(np.finfo(np.float64).eps)
"""A share this close to a probability has reached it: 9 rows of 10 are 0.9 of them."""


def lowest_minimiser(order: Order, rows: RankedRows, quantile: float) -> FloatArray:
    """The lowest of the best fits, in the order's shape.

    An element's value exceeds a threshold just where the projection of the shares above that
    threshold exceeds 1 − ``quantile``. So each projection gives one more bit of every element's
    rank. Elements whose earlier bits differ are set apart by an offset, and share one projection.
    """
    totals = rows.totals(order.size)
    observed, bits = totals > 0, (len(rows.levels) - 1).bit_length()
    weights = None if totals.min() == totals.max() else totals
    known = np.zeros(order.size, np.int64)
    with progress(bits, "Quantile fit") as advance:
        for bit in reversed(range(bits)):
            offsets = 2 * known
            above = rows.ranks >> bit > offsets[rows.elements]
            shares = rows.totals(order.size, above)
            np.divide(shares, totals, out=shares, where=observed)
            shares += offsets
            pooled = order.solve(shares[None], weights)[0] - offsets
            slack = np.minimum(SHARE_ROUNDING * (offsets + 1), quantile / 2)
            known = offsets + (observed & (1 - pooled < quantile - slack))
            advance(1)
    fitted = rows.levels[known]
    if not observed.all():  # The projection of a monotone function only fills its holes.
        fitted = order.solve(fitted[None], totals)[0]
    return fitted.reshape(order.shape)
