"""Pivots for clustered rows: a block's variance comes from leaving out each cluster in turn.

Their statistics are a node's weight and total, and then the same two for each cluster.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rootn.estimators.isotonic.blocks.estimated import Dispersed, StudentPivot
from rootn.estimators.isotonic.blocks.student import Quantile, hall
from rootn.runtime.arrays import FloatArray


class BlockJackknife(NamedTuple):
    variance: FloatArray
    """Of the block's mean; infinite if it rests on one cluster."""
    df: FloatArray
    clusters: FloatArray
    skewness: FloatArray


def jackknife(sums: FloatArray) -> BlockJackknife:
    """With Hansen's scale and degrees of freedom, which allow for clusters of unequal size.

    For G equal clusters it is the t interval of their means ("Jackknife standard errors for
    clustered regression").
    """
    weights, totals = np.split(sums[2:] / sums[0], 2)
    residuals, rest = totals - weights * (sums[1] / sums[0]), 1 - weights
    moves, odds = residuals / rest, weights / rest
    scale, squares = odds.sum(axis=0), odds * odds
    second = squares.sum(axis=0)
    df = scale * scale / (second - (squares * squares).sum(axis=0) + second * second)
    clusters = np.count_nonzero(weights, axis=0).astype(np.float64)
    variance = (moves * moves).sum(axis=0) / scale
    scatter = residuals * residuals
    return BlockJackknife(
        variance=np.where((clusters > 1) & (variance >= 0), variance, np.inf),
        df=np.fmax(np.fmin(df, clusters - 1), 1),
        clusters=clusters,
        skewness=(scatter * residuals).sum(axis=0) / scatter.sum(axis=0) ** 1.5,
    )


@dataclass(frozen=True, eq=False)
class ClusteredMeans(StudentPivot):
    """Totals are of w·(y/unit − ``centre``). The pooled ``variance`` of rows is a floor."""

    centre: float
    variance: float

    @property
    def width(self) -> int:
        return 6

    def condense(self, sums: FloatArray) -> FloatArray:
        return np.vstack([sums[:2], *jackknife(sums)])

    def observations(self, sums: FloatArray) -> FloatArray:
        return np.asarray(sums[4])

    def _limit(self, sums: FloatArray, sign: float, quantile: Quantile) -> FloatArray:
        weight, total, variance, df, _, skewness = sums
        own = hall(quantile(df), sign * skewness) * np.sqrt(variance)
        pooled = quantile(np.array([self.df])) * np.sqrt(self.variance / weight)
        return np.asarray(sign * (total / weight + self.centre) + np.fmax(own, pooled))


@dataclass(frozen=True, eq=False)
class ClusteredCounts(Dispersed):
    """A block without events shows the jackknife nothing, so the dispersion that ``correlation``
    implies for its clusters, of ``largest`` size at most, is a second floor."""

    correlation: float
    largest: float
    is_binomial: bool

    @property
    def width(self) -> int:
        return 6

    def condense(self, sums: FloatArray) -> FloatArray:
        found, (size, events) = jackknife(sums), sums[:2]
        sizes = np.split(sums[2:], 2)[0]
        typical, rate = np.fmin((sizes * sizes).sum(axis=0) / size, self.largest), events / size
        if self.is_binomial:
            model, pairs = rate * (1 - rate) / size, typical - 1
        else:
            model, pairs = rate / size, typical * (events + 1) / size
        own = np.where(found.clusters > 1, found.variance / model, np.inf)
        implied = np.fmax(1 + self.correlation * pairs, self.pooled)
        return np.vstack([sums[:2], implied, own, found.df, found.clusters])

    def observations(self, sums: FloatArray) -> FloatArray:
        return np.asarray(sums[5])

    def _estimates(self, sums: FloatArray) -> list[tuple[FloatArray | float, FloatArray]]:
        return [(sums[2], np.array([self.df])), (sums[3], sums[4])]
