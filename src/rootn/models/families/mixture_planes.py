"""Starts for a regression whose errors are a mixture of two normals.

A few rows that lie near one plane make a maximum, with a narrow component on them. Its slopes are a
few standard errors from those of least squares, and no other slopes show it. So many are tried.
"""

import numpy as np
from scipy.special import expit

from rootn.runtime.arrays import FloatArray

SCALE_RATIO_FLOOR = 0.05
"""Without a floor, one component shrinks onto an observation and the likelihood is unbounded."""
EM_STEPS = 25

# Residuals worked out in all, and how many standard errors the slopes tried are scattered by.
_RESIDUALS, _SCATTER = 150_000, 2.0
# The sizes of group that are looked for, and how many of each size are improved by EM.
_SIZES, _IMPROVED = 12, 60
# A start further below the best than this, in log-likelihood, is only a chance alignment of rows.
_CONTENDING = 3.0


def parallel_planes(
    design: FloatArray, y: FloatArray, share: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray, FloatArray]:
    """For each start: the first component's coefficients, share and scale, the gap to the second,
    and its scale. The ``design`` is whitened."""
    size, width = design.shape
    left = y - design @ np.linalg.lstsq(design, y)[0]
    tilts = rng.standard_normal((_RESIDUALS // size, width)) * _SCATTER * left.std() / size**0.5
    members = _tight_groups(left - tilts @ design.T, share)
    # Without an intercept, it matters which component the group is.
    members[::2] = 1 - members[::2]
    stacked = np.block([[design, np.zeros((size, 1))], [design, np.ones((size, 1))]])
    products = (stacked[:, :, None] * stacked[:, None, :]).reshape(2 * size, -1)
    values, ridge = np.tile(y, 2), 1e-12 * np.eye(width + 1)
    weights = np.stack([members, 1 - members], axis=1) * share
    # The group alone sets the slopes at first, as it does once it is narrow.
    scales = np.where(weights.sum(axis=2, keepdims=True) < 0.5, SCALE_RATIO_FLOOR, 1.0)
    for _ in range(EM_STEPS):
        precision = weights * (scales.min(axis=1, keepdims=True) / scales) ** 2
        precision = precision.reshape(-1, 2 * size)
        square = (precision @ products).reshape(-1, width + 1, width + 1) + ridge
        planes = np.linalg.solve(square, ((precision * values) @ stacked)[..., None])[..., 0]
        squares = (values - planes @ stacked.T).reshape(weights.shape) ** 2
        totals = weights.sum(axis=2, keepdims=True) + 1e-300
        scales = np.sqrt((weights * squares).sum(axis=2, keepdims=True) / totals) + 1e-9
        scales = np.maximum(scales, SCALE_RATIO_FLOOR * scales.max(axis=1, keepdims=True))
        heights = np.log(totals / scales) - squares / (2 * scales**2)
        weights = expit(heights - heights[:, ::-1]) * share
    logliks = size * np.logaddexp(heights[:, 0], heights[:, 1]) @ share
    kept = logliks > np.nanmax(logliks, initial=-np.inf) - _CONTENDING
    first, second = scales[kept, :, 0].T
    return planes[kept, :-1], totals[kept, 0, 0], first, planes[kept, -1], second


def _tight_groups(residuals: FloatArray, share: FloatArray) -> FloatArray:
    """The runs of sorted residuals that gain most from a normal law of their own, a row of
    memberships for each."""
    size, order = len(share), np.argsort(residuals, axis=1)
    ordered, groups = np.take_along_axis(residuals, order, axis=1), []
    powers = share[order] * ordered ** np.arange(3)[:, None, None]
    sums = np.pad(powers.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    for length in np.unique(np.geomspace(1, size // 2, _SIZES).round().astype(int)):
        inside = sums[..., length:] - sums[..., :-length]
        parts = np.stack([inside, sums[..., -1:] - inside], axis=1)
        mass, variance = parts[0], parts[2] / parts[0] - (parts[1] / parts[0]) ** 2
        variance = np.maximum(variance, SCALE_RATIO_FLOOR**2 * variance[1])
        heights = np.nan_to_num((mass * np.log(mass**2 / variance)).sum(axis=0), nan=-np.inf)
        best = np.argsort(-heights.max(axis=1))[:_IMPROVED]
        first, ranks = heights[best].argmax(axis=1)[:, None], order[best].argsort(axis=1)
        groups.append((ranks >= first) & (ranks < first + length))
    return np.unique(np.vstack(groups), axis=0).astype(np.float64)
