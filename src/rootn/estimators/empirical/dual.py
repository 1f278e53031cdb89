"""The empirical likelihood ratio of one set of estimating functions.

W = max over λ of Σ w log(1 + λᵀg), and the rows get probabilities w / (n(1 + λᵀg)). It is infinite
unless zero is inside the convex hull of the rows, and no linear change of the equations alters it.
"""

import math
from typing import NamedTuple

import numpy as np

from rootn.estimators.empirical import kernels
from rootn.runtime.arrays import FloatArray

ONES = np.empty(0)
"""How the kernels are told that every count is 1."""

# An equation that the others give to this relative accuracy repeats them.
_REDUNDANT = 1e-11
# Once λ has moved, only one that they give to rounding does.
_ROUNDING = 1e-15
# Past the first λᵀg, zero may lie on a face of the hull; past the second, λ is running off.
_NEAR_FACE, _RUNNING_OFF = 1e9, 1e100
# A λᵀg whose terms are this many times its size has no digits left.
_CANCELLED = 1e14
_ITERATIONS = 150
# Operations in one call of a kernel, so that Ctrl-C is seen soon.
_WORK = 3e8


class Dual(NamedTuple):
    """The solution. Where W is infinite, only ``value`` and ``rank`` mean anything."""

    value: float
    rank: int
    """The number of linearly independent equations."""
    multiplier: FloatArray
    tilts: FloatArray
    """Each row's λᵀg."""
    root: FloatArray
    """R, (rank, m), with RᵀR the inverse of Σ w ggᵀ / (1 + λᵀg)²."""


def solve(g: FloatArray, counts: FloatArray | None) -> Dual:
    """For ``g`` of shape (m, n), in C order."""
    width, size = g.shape
    tilts, multiplier, root = np.zeros(size), np.zeros(width), np.empty((width, width))
    repeats, transform, rows = ONES if counts is None else counts, None, g
    step, rank, stride = multiplier, width, max(1, min(15, int(_WORK / (size * width * width))))
    for attempt in range(_ITERATIONS // stride + 20):
        status = kernels.ascend(rows, repeats, tilts, step, root, stride)
        if status == kernels.CONVERGED:
            if transform is not None:
                multiplier, root = multiplier + step @ transform, root @ transform
            if tilts.max() > _NEAR_FACE and _lost_in_rounding(g, multiplier, tilts):
                break
            return Dual(max(kernels.log_ratio(tilts, repeats), 0.0), rank, multiplier, tilts, root)
        if status == kernels.OUTSIDE or (rank > 1 and not tilts.max() < _RUNNING_OFF):
            break
        if status == kernels.ILL_CONDITIONED:
            # Change to equations that are orthonormal under the present weights, and go on.
            if transform is None:
                rows, transform = g.copy(), np.eye(width)
            else:
                multiplier = multiplier + step @ transform
            moved = bool(attempt or tilts.any())
            weights = (1.0 if counts is None else counts) / (1 + tilts) ** 2
            left = kernels.orthonormalise(
                rows, weights, transform, _ROUNDING if moved else _REDUNDANT
            )
            if left < 0 or (moved and left < rank):
                break
            if left == 0:
                return Dual(0.0, 0, multiplier, tilts, transform[:0])
            rows, transform, rank = rows[:left], transform[:left], left
            step, root = np.zeros(rank), np.empty((rank, rank))
    return Dual(math.inf, rank, multiplier, tilts, root)


def whitening(g: FloatArray, share: FloatArray) -> FloatArray | None:
    """T, (rank, m), such that Tg has the identity as its mean square; None if g is not finite."""
    transform = np.empty((len(g), len(g)))
    if kernels.whiten(g, share, transform):
        return transform
    transform = np.eye(len(g))
    rank = kernels.orthonormalise(g.copy(), share, transform, _REDUNDANT)
    return None if rank < 0 else transform[:rank]


def adjustment(nobs: int) -> float:
    """Chen, Variyath and Abraham's a: the adjusted ratio adds the row −a·ḡ."""
    return math.log(nobs) / 2


def adjusted_ceiling(nobs: int) -> float:
    """The most that an adjusted statistic 2W can be."""
    a = adjustment(nobs)
    return -2 * (nobs * (math.log1p(1 / nobs) - math.log1p(1 / a)) + math.log((nobs + 1) / (1 + a)))


def adjusted(
    g: FloatArray, counts: FloatArray | None, nobs: int
) -> tuple[FloatArray, FloatArray | None]:
    """The rows and counts with the one added that puts zero inside their hull."""
    total = g.sum(axis=1) if counts is None else g @ counts
    longer = np.empty((len(g), g.shape[1] + 1))
    longer[:, :-1], longer[:, -1] = g, -adjustment(nobs) / nobs * total
    return longer, None if counts is None else np.append(counts, 1.0)


def _lost_in_rounding(g: FloatArray, multiplier: FloatArray, tilts: FloatArray) -> bool:
    """Whether zero is on a face of the hull, as far as the digits of ``g`` can tell."""
    return bool((np.abs(multiplier) @ np.abs(g) > _CANCELLED * (1 + tilts)).any())
