"""Blocks on a chain that many nodes share: runs of 1, 2, 4, … nodes, begun only every so often.

A node takes, of each length, the first run that begins at or after it. There are about four runs
for each node in all, where a ladder for every node has log₂ n. That saves time for intervals, and
saves error for a band, which must pay for every block.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.ladder import pieces
from rootn.estimators.isotonic.blocks.limits import (
    BAND_SHARE,
    POINTWISE_SHARE,
    exact_limits,
    own_share,
)
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.progress import progress

# This much of the error barely widens the rest of a band, and halves it at the ends.
_END_SHARE = 0.1


class _Runs(NamedTuple):
    """The runs of one length. The last few are cut short by the end of the chain."""

    stride: int
    sums: FloatArray


def sparse_limits(pivot: Pivot, occupied: BoolArray, nodes: IntArray, error: float) -> FloatArray:
    """(nodes, 2) limits, each side wrong with probability at most ``error``."""
    count = int(np.count_nonzero(occupied))
    errors = error * _shares(pivot, occupied, POINTWISE_SHARE)
    limits = np.empty((len(nodes), 2))
    with progress(2, "Block limits") as advance, np.errstate(all="ignore"):
        for side, sign, stats, starts in _sides(pivot, occupied, nodes):
            wanted = np.zeros(count + 1, bool)
            wanted[starts] = True
            found = np.full(count + 1, sign * pivot.range[side])
            chosen = np.flatnonzero(wanted[:-1])
            found[chosen] = _best_runs(pivot, stats, chosen, errors, sign)
            limits[:, side] = sign * found[starts]
            advance(1)
    return limits


def sparse_band(pivot: Pivot, occupied: BoolArray, error: float) -> FloatArray:
    """Monotone limits for all nodes, each side wrong anywhere with probability at most ``error``.

    Runs begin every quarter of their length. Each length has an even share of the error, and
    divides it among its runs.
    """
    shares, limits = _shares(pivot, occupied, BAND_SHARE), np.empty((len(occupied), 2))
    with progress(2 * len(shares), "Band") as advance, np.errstate(all="ignore"):
        for side, sign, stats, starts in _sides(pivot, occupied, np.arange(len(occupied))):
            found = np.full(stats.shape[1] + 1, sign * pivot.range[side])
            table = _runs(stats, lambda doublings: 1 << max(doublings - 2, 0))
            for (stride, raw), share in zip(table, shares, strict=True):
                sums = _condensed(pivot, raw)
                each = error * share * _run_shares(sums.shape[1])
                scores = _scores(pivot, sums, each, sign)
                # Only a run that beats all later ones can set a limit.
                records = np.flatnonzero(scores <= _least_onward(scores))
                exact = _exact(pivot, sums, records, each[records], sign)
                found[records * stride] = np.minimum(found[records * stride], exact)
                advance(1)
            limits[:, side] = sign * _least_onward(found)[starts]
    return limits


def _sides(
    pivot: Pivot, occupied: BoolArray, nodes: IntArray
) -> Iterator[tuple[int, float, FloatArray, IntArray]]:
    """Each side, its sign, the occupied nodes' statistics outward, and where ``nodes`` begin."""
    stats = pivot.stats if occupied.all() else pivot.stats[:, occupied]
    through = np.cumsum(occupied)[nodes]
    yield 0, -1.0, stats[:, ::-1], stats.shape[1] - through
    yield 1, 1.0, stats, through - occupied[nodes]


def _shares(pivot: Pivot, occupied: BoolArray, most: float) -> FloatArray:
    """Of the error, for each length of run. Single nodes get more if most of them say much."""
    held = np.flatnonzero(occupied)
    lengths = (len(held) - 1).bit_length() + 1
    some = pivot.stats[:, held[:: max(len(held) // 100, 1)]]
    with np.errstate(all="ignore"):
        observations = pivot.observations(pivot.condense(some))
    own = 1 / lengths
    if observations is not None:
        own = float(own_share(np.asarray(np.median(observations)), np.asarray(lengths), most))
    return np.array([own, *[(1 - own) / (lengths - 1)] * (lengths - 1)])


def _run_shares(count: int) -> FloatArray:
    """Of one length's error. The last nodes have only short runs, so the last runs get more."""
    from_end = np.arange(count, 0, -1.0)
    return np.asarray((1 - _END_SHARE) / count + _END_SHARE / (from_end * (from_end + 1)))


def _runs(stats: FloatArray, stride_after: Callable[[int], int]) -> Iterator[_Runs]:
    """Sums by doubling. Prefix sums would lose light nodes beside heavy ones to cancellation."""
    sums, stride = stats, 1
    for doublings in range((stats.shape[1] - 1).bit_length()):
        yield _Runs(stride, sums)
        step, shift = stride_after(doublings + 1) // stride, (1 << doublings) // stride
        first, second = sums[:, ::step], sums[:, shift::step]
        sums, paired = np.empty(first.shape), second.shape[1]
        np.add(first[:, :paired], second, out=sums[:, :paired])
        sums[:, paired:] = first[:, paired:]
        stride *= step
    yield _Runs(stride, sums)


def _best_runs(
    pivot: Pivot, stats: FloatArray, starts: IntArray, errors: FloatArray, sign: float
) -> FloatArray:
    """The signed limit of the run that looks best for each of the sorted ``starts``.

    Going up in length finds the runs that are needed. Coming down, each run passes on the better of
    itself and its longer heir. Only the final winners get exact limits.
    """
    table, heirs, runs, before = [], [], starts, 1
    # A run begins within the root of its length, which costs long runs next to nothing.
    for stride, sums in _runs(stats, lambda doublings: 1 << doublings // 2):
        later = -(-runs // (stride // before))
        fresh = np.diff(later, prepend=-1) > 0
        heirs.append(np.cumsum(fresh) - 1)
        runs, before = later[fresh & (later < sums.shape[1])], stride
        table.append(_condensed(pivot, sums if len(runs) == sums.shape[1] else sums[:, runs]))
    scores, winners = np.empty(0), np.empty(0, np.int64)
    for length in reversed(range(len(table))):
        own = _scores(pivot, table[length], errors[length], sign)
        names = np.arange(len(own)) * len(table) + length
        if length + 1 < len(table):
            inherited = np.append(scores, np.inf)[heirs[length + 1]]
            names = np.where(inherited < own, np.append(winners, 0)[heirs[length + 1]], names)
            own = np.minimum(own, inherited)
        scores, winners = own, names
    fresh = np.diff(winners, prepend=-1) != 0
    runs, lengths = np.divmod(winners[fresh], len(table))
    limits = np.empty(len(runs))
    for length in np.unique(lengths).tolist():
        won = lengths == length
        limits[won] = _exact(pivot, table[length], runs[won], errors[length], sign)
    return np.repeat(limits, np.diff(np.flatnonzero(fresh), append=len(fresh)))


def _condensed(pivot: Pivot, sums: FloatArray) -> FloatArray:
    if not pivot.condenses:
        return sums
    condensed = np.empty((pivot.width, sums.shape[1]))
    for part in pieces(sums.shape[1], len(sums)):
        condensed[:, part] = pivot.condense(sums[:, part])
    return condensed


def _scores(pivot: Pivot, sums: FloatArray, error: float | FloatArray, sign: float) -> FloatArray:
    scores, z = np.empty(sums.shape[1]), -special.ndtri(np.atleast_1d(error))
    for part in pieces(len(scores), len(sums)):
        found = pivot.approximate(sums[:, part], z[part] if len(z) > 1 else z, sign)
        scores[part] = np.fmin(found, np.inf)
    return scores


def _exact(
    pivot: Pivot, sums: FloatArray, runs: IntArray, error: float | FloatArray, sign: float
) -> FloatArray:
    limits, errors = np.empty(len(runs)), np.broadcast_to(error, len(runs))
    for part in pieces(len(runs), len(sums)):
        limits[part] = exact_limits(pivot, sums[:, runs[part]], errors[part], sign)
    return limits


def _least_onward(values: FloatArray) -> FloatArray:
    return np.minimum.accumulate(values[::-1])[::-1]
