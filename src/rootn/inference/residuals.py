"""Quantile residuals (Dunn and Smyth, "Randomized quantile residuals")."""

import numpy as np
from scipy.special import ndtri_exp

from rootn.models.observation import log_tail
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray


def quantile_residuals(model: RowModel, u: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each row's place in its fitted distribution, as a normal score.

    A count or a censored row is known only to lie in a range, and gets a place drawn within it. A
    row that entered late is placed among those that got that far. Callers silence NumPy's warnings.
    """
    seen, family, theta = model.observations, model.law.family, model.theta(u)
    lower = seen.x - family.discrete
    upper = seen.x if seen.upper is None else seen.units.standardise(seen.upper)
    rows = slice(None) if model.unpooled is None else np.searchsorted(seen.lower, model.unpooled)
    is_range = family.discrete or seen.upper is not None
    size = len(lower if model.unpooled is None else model.unpooled)
    shares = 1 - rng.random(size) if is_range else None

    def log_tails(side: int) -> FloatArray:
        """Of the place drawn, above (1) or below (-1)."""
        start = log_tail(family, lower, theta, side)[rows]
        if shares is None:
            return start
        end = log_tail(family, upper, theta, side)[rows]
        return np.asarray(np.logaddexp(start + np.log1p(-shares), end + np.log(shares)))

    above = log_tails(1)
    if seen.entry is not None:
        above -= log_tail(family, seen.units.standardise(seen.entry), theta, 1)
    residuals = -ndtri_exp(np.minimum(above, 0))
    # Far down, the tail above has rounded to 1.
    low = (residuals < -2) & (True if seen.entry is None else seen.entry == -np.inf)
    return np.asarray(
        np.where(low, ndtri_exp(log_tails(-1)), residuals) if low.any() else residuals
    )
