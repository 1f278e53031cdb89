"""New rows around a truth, with the data's own dispersion, skewness and clusters, for a check."""

from collections.abc import Callable

import numpy as np
from scipy import special

from rootn.estimators.isotonic.samples.arithmetic import means
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.runtime.arrays import FloatArray

Draw = Callable[[np.random.Generator], FloatArray]
"""A value for each row."""

MOST_ROWS = 5_000_000
"""Past this many copies of rows, only the cells' means are drawn, from the model."""
LEAST_RESIDUALS = 20
"""Fewer are too coarse to stand for the errors' law."""

# A beta law has no correlation of exactly one.
_MOST_CORRELATION = 0.999


def correlated_counts(
    rows: OutcomeRows, truth: FloatArray, correlation: float, is_binomial: bool
) -> Draw:
    """Beta-binomial or negative binomial rows. A cluster's rates share one quantile."""
    rates = truth[rows.cells]
    units = np.arange(len(rates)) if rows.clusters is None else rows.clusters

    def draw(rng: np.random.Generator) -> FloatArray:
        if not is_binomial:
            factors = rng.gamma(1 / correlation, correlation, units.max() + 1)[units]
            return np.asarray(rng.poisson(rates * factors * rows.weights) / rows.weights)
        precision = 1 / min(correlation, _MOST_CORRELATION) - 1
        quantiles = rng.random(units.max() + 1)[units]
        varied = special.betaincinv(precision * rates, precision * (1 - rates), quantiles)
        chances = np.where(np.isnan(varied), rates, varied).clip(0, 1)
        return rng.binomial(rows.weights.round().astype(np.int64), chances) / rows.weights

    return draw


def resampled_errors(
    rows: OutcomeRows, residuals: FloatArray, shared: FloatArray, sd: float
) -> Draw:
    """Errors from a cell's own ``residuals`` if it has enough, and else of the ``shared`` shape.

    Those have the standard deviation ``sd`` at weight one, and are normal if too few are given.
    """
    roots, counts = np.sqrt(rows.weights), np.bincount(rows.cells)
    own = (residuals * roots)[np.argsort(rows.cells, kind="stable")]
    sizes, starts = counts[rows.cells], (np.cumsum(counts) - counts)[rows.cells]
    centres = np.bincount(rows.cells, residuals * roots)[rows.cells] / sizes
    has_shape = len(shared) >= LEAST_RESIDUALS and shared.std() > 0
    shape = (shared - shared.mean()) / shared.std() if has_shape else None

    def draw(rng: np.random.Generator) -> FloatArray:
        others = rng.standard_normal(len(own)) if shape is None else rng.choice(shape, len(own))
        drawn = own[starts + rng.integers(sizes)] - centres
        return np.where(sizes >= LEAST_RESIDUALS, drawn, sd * others) / roots

    return draw


def clustered_errors(rows: OutcomeRows, residuals: FloatArray) -> Draw:
    """A cluster's effect is drawn from the clusters' mean residuals, and a row's from the rest."""
    assert rows.clusters is not None
    labels, clusters = np.unique(rows.clusters, return_inverse=True)
    effects, roots = means(residuals, rows.weights, clusters, len(labels)), np.sqrt(rows.weights)
    rest = (residuals - effects[clusters]) * roots
    effects, rest = effects - effects.mean(), rest - rest.mean()
    return lambda rng: (
        rng.choice(effects, len(labels))[clusters] + rng.choice(rest, len(rest)) / roots
    )
