"""Limits on a chain of 0/1 rows, whose blocks are tested at their exact joint level.

Nested blocks err together, and counts are discrete, so Bonferroni's inequality wastes error. Here
the blocks are the first 1, 2, 3, … trials from a node, in steps of 2^¼. A probability θ is rejected
if any of them holds too few events, and "too few" is raised until the exact chance of that reaches
the error. That chance is largest when every trial has probability θ itself. The rejected counts
only grow with θ, so the least rejected θ on a grid is an upper limit.
"""

import math
from functools import lru_cache

import numpy as np

from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel, summing_kernel

# Calibrating takes time in proportion to trials^1.5: about a second at this size.
MOST_TRIALS = 10_000
# A block that ends inside a node must assume the worst of it. Past this many trials in the node of
# a typical trial, that costs more than the joint level gains.
MOST_TIED = 3.0

_BLOCKS_IN_AN_OCTAVE = 4
# Laws are cut off this many standard deviations out, and what is cut off counts as error.
_REACH = 5.5
_STEP = 1.06


def joint_limits(
    trials: FloatArray, events: FloatArray, nodes: IntArray, error: float
) -> FloatArray:
    """(nodes, 2) limits, each side wrong with probability at most ``error``."""
    sizes, cases = trials.astype(np.int64), events.astype(np.int64)
    low = 1 - _upper(sizes[::-1], (sizes - cases)[::-1], len(sizes) - 1 - nodes, error)
    return np.column_stack([low, _upper(sizes, cases, nodes, error)])


def _upper(trials: IntArray, events: IntArray, nodes: IntArray, error: float) -> FloatArray:
    total, before = int(trials.sum()), np.cumsum(trials) - trials
    # Within a node the events come first, which can only raise a block's count.
    is_event = np.arange(total) < np.repeat(before + events, trials)
    running = np.concatenate([[0], np.cumsum(is_event)])
    lengths, starts = _lengths(total), before[nodes]
    blocks = np.searchsorted(lengths, total - starts, "right")
    # Nodes share the calibration of a slightly longer ladder; using fewer of its blocks is safe.
    ladders = np.minimum(-(-blocks // _BLOCKS_IN_AN_OCTAVE) * _BLOCKS_IN_AN_OCTAVE, len(lengths))
    limits = np.ones(len(nodes))
    for ladder in np.unique(ladders[blocks > 0]):
        chosen, used = np.flatnonzero(ladders == ladder), lengths[:ladder]
        ends = starts[chosen, None] + used
        counts = running[np.minimum(ends, total)] - running[starts[chosen, None]]
        found = _limit_table(int(used[-1]), error)[counts + np.cumsum(used + 1) - (used + 1)]
        limits[chosen] = np.where(ends <= total, found, 1).min(axis=1)
    return limits


def _lengths(most: int) -> IntArray:
    steps = np.arange(_BLOCKS_IN_AN_OCTAVE * most.bit_length() + 1) / _BLOCKS_IN_AN_OCTAVE
    lengths = np.unique(np.round(2**steps)).astype(np.int64)
    return lengths[lengths <= most]


@lru_cache(maxsize=256)
def _limit_table(longest: int, error: float) -> FloatArray:
    """For each block in turn, the limit at each count of events from 0 to its length."""
    lengths = _lengths(longest)
    # Even on the scale where the standard error is constant. Rounding out to it costs about 1%.
    angles = np.linspace(0, np.pi / 2, 300 + int(12 * math.sqrt(longest)))
    grid = np.append(np.sin(angles[1:-1]) ** 2, 1.0)
    critical = _critical_counts(lengths, grid[:-1], error)
    pairs = zip(critical.T, lengths, strict=True)
    return np.concatenate([grid[np.searchsorted(most, np.arange(n + 1))] for most, n in pairs])


@kernel
def _critical_counts(lengths: IntArray, grid: FloatArray, error: float) -> IntArray:
    """(grid, blocks): the most events at which each block rejects each θ, or -1."""
    blocks, room = len(lengths), int(_REACH * math.sqrt(lengths[-1])) + 32
    critical = np.empty((len(grid), blocks), np.int64)
    totals, gains = np.empty((blocks, room)), np.empty((blocks, room))
    total_spans, gain_spans = np.empty((blocks, 2), np.int64), np.empty((blocks, 2), np.int64)
    previous, level = np.full(blocks, -1), error / 4
    for place in range(len(grid)):
        for k in range(blocks):
            added = lengths[k] - (lengths[k - 1] if k else 0)
            _binomial(lengths[k], grid[place], totals[k], total_spans[k])
            _binomial(added, grid[place], gains[k], gain_spans[k])
        level, counts = min(level * _STEP**2, error * _STEP), critical[place]
        while True:
            level /= _STEP
            changed = False
            for k in range(blocks):
                counts[k] = max(previous[k], _most_events(totals[k], total_spans[k], level))
                changed |= counts[k] != previous[k]
            if not changed or _chance_to_pass(counts, total_spans, gains, gain_spans) >= 1 - error:
                break
        previous = counts
    return critical


@kernel
def _binomial(trials: int, chance: float, masses: FloatArray, span: IntArray) -> None:
    """Fill ``masses`` for the counts from ``span[0]`` up to, and without, ``span[1]``."""
    mean, reach = trials * chance, _REACH * math.sqrt(trials * chance * (1 - chance)) + 6
    first, last = max(int(mean - reach), 0), min(int(mean + reach), trials)
    ways = math.lgamma(trials + 1) - math.lgamma(first + 1) - math.lgamma(trials - first + 1)
    mass = math.exp(ways + first * math.log(chance) + (trials - first) * math.log1p(-chance))
    odds = chance / (1 - chance)
    for count in range(first, last + 1):
        masses[count - first] = mass
        mass *= odds * (trials - count) / (count + 1)
    span[0], span[1] = first, last + 1


@inline_kernel
def _most_events(masses: FloatArray, span: IntArray, level: float) -> int:
    """The largest count whose lower tail is within ``level``; -1 if none in the span is."""
    tail, count = masses[0], 0
    while tail <= level and count + 1 < span[1] - span[0]:
        count += 1
        tail += masses[count]
    return int(span[0] + count - 1) if count else -1


@summing_kernel
def _chance_to_pass(
    critical: IntArray, spans: IntArray, gains: FloatArray, gain_spans: IntArray
) -> float:
    """Convolve from block to block, and at each remove the counts that it rejects."""
    alive, first = np.ones(1), 0
    for k in range(len(critical)):
        least, width = gain_spans[k, 0], gain_spans[k, 1] - gain_spans[k, 0]
        grown = np.zeros(len(alive) + width)
        for gain in range(width):
            shifted, mass = grown[gain:], gains[k, gain]
            for index in range(len(alive)):
                shifted[index] += mass * alive[index]
        first += least
        begin = max(critical[k] + 1 - first, spans[k, 0] - first, 0)
        alive, first = grown[begin : max(spans[k, 1] - first, begin)], first + begin
    return float(alive.sum())
