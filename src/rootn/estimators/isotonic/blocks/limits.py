"""From a ladder of blocks to one confidence limit for each node."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.ladder import Climb, Rungs, pieces
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import warn
from rootn.runtime.progress import progress

POINTWISE_SHARE, BAND_SHARE = 0.8, 0.5
"""The most of the error that goes to a node's smallest block."""
CONTRADICTION = (
    "The data contradict the order, so these intervals do not hold. Check the direction of each "
    "predictor, and see test_order()."
)

# A block is used if it has this many times the weight of the last. No ratio of counts equals it,
# so rounding never decides.
_GROWTH = math.sqrt(2)
_MANY_BLOCKS = 7
_FALSE_ALARMS = 1e-4
_ROUNDING = 1e-13


def block_limits(
    pivot: Pivot,
    climb: Climb,
    count: int,
    error: float | FloatArray,
    share: float = POINTWISE_SHARE,
) -> FloatArray:
    """(count, 2) limits, each side wrong with probability at most ``error``.

    ``climb(upward)`` gives the blocks. A side with no data is the end of the pivot's range.
    """
    errors = np.broadcast_to(error, count)
    limits = np.empty((count, 2))
    with progress(2 * count, "Block limits") as advance, np.errstate(all="ignore"):
        for side, sign in enumerate((-1.0, 1.0)):
            rungs = climb(sign > 0)
            limits[:, side] = sign * _tightest(pivot, rungs, errors, share, sign, advance)
    return limits


def containing(limits: FloatArray, estimates: FloatArray) -> FloatArray:
    """The limits, widened where they miss the estimates or have crossed."""
    low, high = np.minimum(*limits.T), np.maximum(*limits.T)
    return np.stack([np.minimum(low, estimates), np.maximum(high, estimates)], axis=1)


def warn_if_crossed(
    limits: FloatArray, again: Callable[[IntArray, float], FloatArray], size: int
) -> None:
    """Warn if a lower limit is above its upper one by more than chance allows among ``size``.

    ``again(rows, error)`` computes some of the limits anew.
    """
    crossed = np.flatnonzero(_crossed(limits))
    if len(crossed) and _crossed(again(crossed, _FALSE_ALARMS / (2 * size))).any():
        warn(CONTRADICTION)


def _crossed(limits: FloatArray) -> BoolArray:
    low, high = limits.T
    with np.errstate(all="ignore"):
        return np.asarray(low - high > _ROUNDING * np.abs(high))


def _tightest(
    pivot: Pivot,
    rungs: Rungs,
    errors: FloatArray,
    share: float,
    sign: float,
    advance: Callable[[float], None],
) -> FloatArray:
    """The least of ``sign`` times the blocks' limits.

    Quantile functions are slow, so the larger blocks compete on an approximation, and only the
    winner and the smallest block get exact limits. Bonferroni's bound holds whichever wins.
    """
    count = len(errors)
    smallest, winner = np.zeros((2, pivot.width, count))
    weight, blocks, record = np.zeros(count), np.zeros(count), np.full(count, np.inf)
    z = -special.ndtri(errors * (1 - share) / _MANY_BLOCKS)
    for part, raw, aside in rungs:
        sums = pivot.condense(raw)
        if aside:
            grown = (sums[0] > _GROWTH * smallest[0, part]) & (_GROWTH * sums[0] < weight[part])
        else:
            grown = sums[0] > _GROWTH * weight[part]
        if not grown.any():
            continue
        first = grown & (weight[part] == 0)
        np.maximum(weight[part], sums[0], out=weight[part], where=grown)
        blocks[part] += grown
        if first.any():
            np.copyto(smallest[:, part], sums, where=first)
        score = pivot.approximate(sums, z[part], sign)
        better = np.flatnonzero(grown & ~first & (score <= record[part]))
        record[part][better] = score[better]
        for kept, new in zip(winner[:, part], sums, strict=True):
            kept[better] = new[better]
        advance(0)
    limits = np.empty(count)
    for part in pieces(count, pivot.width):
        own = own_share(pivot.observations(smallest[:, part]), blocks[part], share)
        rest = (1 - own) / (blocks[part] - 1)
        limits[part] = np.minimum(
            exact_limits(pivot, smallest[:, part], errors[part] * own, sign),
            exact_limits(pivot, winner[:, part], errors[part] * rest, sign),
        )
        advance(part.stop - part.start)
    return limits


def own_share(observations: FloatArray | None, blocks: FloatArray, most: float) -> FloatArray:
    """The smallest block's share of the error: less where it says little."""
    if observations is None:
        wanted = np.where(blocks > _MANY_BLOCKS, 0.5, most)
    else:
        wanted = np.minimum(0.2 * (observations - 1), most)
    return np.maximum(wanted, 1 / blocks)


def exact_limits(pivot: Pivot, sums: FloatArray, errors: FloatArray, sign: float) -> FloatArray:
    end = sign * pivot.range[sign > 0]
    limits = np.full(len(errors), end)
    held = sums[0] > 0
    limits[held] = np.fmin(pivot.exact(sums[:, held], errors[held], sign), end)
    return limits
