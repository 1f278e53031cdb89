"""Which order statistic of each block is its limit.

If each of N independent rows lies below a value with probability at most p, the number that do is
at most Binomial(N, p). So the (r + 1)th smallest row is an upper limit for that value, wrong with
probability at most P(Binomial(N, p) > r). This holds for any law, with ties or without.
"""

import math

import numpy as np
import pandas as pd
from scipy import special

from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.jit import inline_kernel, kernel

# A block is used if it has this many times the rows of the last. No ratio of counts equals it.
_GROWTH = math.sqrt(2)
# Replicates of the row itself say most where the truth is steep, so they get most of the error;
# half of it on a long ladder, whose larger blocks would otherwise be starved.
_OWN_SHARE, _OWN_SHARE_AMONG_MANY, _MANY_BLOCKS = 0.8, 0.5, 7


def limit_positions(sizes: IntArray, own: BoolArray, below: float, error: float) -> IntArray:
    """The position of each block's limit among its rows, from 1; 0 for a block that is not used.

    ``sizes`` is (queries, blocks): the rows in nested blocks, then zeros. ``own`` says whether the
    first block is the query's own cell. A row is below the truth with probability ``below``.
    """
    errors = _share_error(sizes, own, math.log(below) if below else -math.inf, error)
    used = errors > 0
    pairs, distinct = pd.factorize(sizes[used] + 1j * errors[used])
    positions = np.zeros(sizes.shape, np.int64)
    positions[used] = exceeded_rarely(distinct.real, below, distinct.imag)[pairs] + 1
    return positions * (positions <= sizes)


def exceeded_rarely(trials: FloatArray, p: float, error: FloatArray) -> IntArray:
    """The least r with P(Binomial(trials, p) > r) ≤ ``error``, which is under a half."""
    mean, surprise = trials * p, -np.log(error)
    # The median is too small, and Bernstein's bound is large enough.
    bound = mean + np.sqrt(2 * mean * (1 - p) * surprise) + surprise
    short, enough = np.floor(mean) - 1, np.minimum(np.ceil(bound), trials)
    while len(open_ := np.flatnonzero(enough - short > 1)):
        middle = short[open_] + (enough[open_] - short[open_]) // 2
        rare = special.betainc(middle + 1, trials[open_] - middle, p) <= error[open_]
        enough[open_[rare]], short[open_[~rare]] = middle[rare], middle[~rare]
    return np.asarray(enough, np.int64)


@kernel
def _share_error(sizes: IntArray, own: BoolArray, log_below: float, error: float) -> FloatArray:
    """Bonferroni's shares, none going to blocks so small that even their largest row would err."""
    errors = np.zeros(sizes.shape)
    blocks = np.empty(sizes.shape[1], np.int64)
    for query in range(len(sizes)):
        count, last = 0, 0
        for block in range(sizes.shape[1]):
            if sizes[query, block] > _GROWTH * last:
                blocks[count], last = block, sizes[query, block]
                count += 1
            elif sizes[query, block] > last and last * log_below > math.log(error):
                blocks[count - 1], last = block, sizes[query, block]
        for first in range(count):
            share = _first_share(count - first, own[query] and blocks[first] == 0)
            if sizes[query, blocks[first]] * log_below <= math.log(error * share):
                errors[query, blocks[first]] = error * share
                for later in range(first + 1, count):
                    errors[query, blocks[later]] = error * (1 - share) / (count - first - 1)
                break
    return errors


@inline_kernel
def _first_share(blocks: int, is_own: bool) -> float:
    if not is_own or blocks == 1:
        return 1 / blocks
    return _OWN_SHARE if blocks <= _MANY_BLOCKS else _OWN_SHARE_AMONG_MANY
