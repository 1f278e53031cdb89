"""A slow, independent search of a two-normal mixture's likelihood, with common slopes."""

import numpy as np
from scipy import special

FLOOR = 0.05


def highest(x, y, starts, rng):
    """The highest log-likelihood that EM reaches from planes through a few random rows each."""
    size, width = x.shape
    rows = rng.random((30 * starts, size)).argsort(axis=1)[:, : width + 1]
    planes = (np.linalg.pinv(x[rows]) @ y[rows][..., None])[..., 0]
    left, ratio = y - planes @ x.T, rng.choice([FLOOR, FLOOR, 0.1, 0.2, 0.5, 1], len(rows))
    planes, first = np.c_[planes, left.mean(axis=1)], np.clip(0.7 * ratio, 0.06, 0.5)
    scales = np.c_[ratio, np.ones(len(rows))][..., None] * left.std(axis=1)[:, None, None]
    shares = np.c_[first, 1 - first][..., None]
    both = np.block([[x, np.zeros((size, 1))], [x, np.ones((size, 1))]])
    products, values = np.einsum("na,nb->nab", both, both).reshape(2 * size, -1), np.tile(y, 2)
    for step in range(400):
        squares = (values - planes @ both.T).reshape(-1, 2, size) ** 2
        heights = np.log(shares / scales) - squares / (2 * scales**2) - np.log(2 * np.pi) / 2
        logliks = np.logaddexp(heights[:, 0], heights[:, 1]).sum(axis=1)
        kept = np.argsort(-logliks)[: {0: starts, 15: starts // 4, 60: starts // 16}.get(step)]
        members, squares = special.expit(heights - heights[:, ::-1])[kept], squares[kept]
        counts = members.sum(axis=2, keepdims=True) + 1e-200
        sums = (members * squares).sum(axis=2, keepdims=True)
        shares, scales = counts / size, np.sqrt(sums / counts)
        floor = np.where(scales < scales[:, ::-1], FLOOR, 1)
        on_floor = floor * np.sqrt((sums / floor**2).sum(axis=1, keepdims=True) / size)
        scales = np.where(
            (scales < FLOOR * scales[:, ::-1]).any(1, keepdims=True), on_floor, scales
        )
        weights = (members / scales**2).reshape(-1, 2 * size)
        normal = (weights @ products).reshape(-1, width + 1, width + 1) + 1e-10 * np.eye(width + 1)
        planes = np.linalg.solve(normal, ((weights * values) @ both)[..., None])[..., 0]
    return np.nanmax(logliks)
