"""How much more counts vary than the binomial or Poisson law allows.

The dispersion is their variance over the law's. It is estimated from the rows within each cell, by
Pearson's statistic, and along a long chain from second differences between neighbours.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import ndimage, special

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.samples.arithmetic import ratio, totals, unit_of
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.estimators.isotonic.samples.variance import SECOND_DIFFERENCE_DF, nearby_variance
from rootn.runtime.arrays import BoolArray, FloatArray

LEAST_CHAIN = 20
"""On a shorter chain, a curve cannot be told from dispersion."""

_SIGNIFICANT = 0.05  # Waiting for 0.01 lets mild dispersion through, and covers 88%.
_LEAST_NEIGHBOUR_DF = 4.0
# With this many events, and non-events, the log or logit of a count is nearly normal.
_LEAST_FOR_LINK = 5
# A squared difference this many times the typical one is a step in the truth. The typical one is
# the median, over that of χ² on one degree of freedom. Dispersion may grow with the rate, so the
# median of a short stretch counts too.
_STEP, _MEDIAN_CHI_SQUARE, _STRETCH = 10.0, 0.455, 11


class CountLaw(Protocol):
    """What the estimates need to know of the binomial or Poisson law."""

    @property
    def is_binomial(self) -> bool: ...

    def unit_variance(self, rates: FloatArray) -> FloatArray:
        """The variance of the events in a row of size one."""

    def pairs(self, sizes: FloatArray, rates: FloatArray) -> FloatArray:
        """A row's dispersion is 1 + this × the correlation within it."""


@dataclass(frozen=True, eq=False)
class Dispersion:
    pooled: float
    df: float
    source: str
    correlation: float
    """Within a row, as `CountLaw.pairs` has it."""
    local: FloatArray
    """Near each node. This and the next two are as in `Variances`."""
    local_df: FloatArray
    contributed_df: FloatArray

    @property
    def is_significant(self) -> bool:
        return bool(special.chdtrc(self.df, self.pooled * self.df) < _SIGNIFICANT)


def estimate_dispersion(
    law: CountLaw, units: OutcomeRows, design: ObservedOrder
) -> Dispersion | None:
    """From independent ``units`` at the design's nodes. None if the design gives no estimate."""
    count, cells = len(design.occupied), units.cells
    # A single trial has no dispersion.
    several = units.sizes > (1 if law.is_binomial else 0)
    if not several.any():
        return None
    sizes = totals(units.weights, cells, count)
    rates = ratio(totals(units.weights * units.y, cells, count), sizes)
    able = np.bincount(cells[several], minlength=count) > 0
    squares, df, pairs, own = _within_cells(law, units, sizes, rates, able)
    replicated, tour, source = df > 0, design.tour, "replicates"
    local, local_df, own_pairs = np.zeros((3, count))
    if design.is_chain and len(tour) >= LEAST_CHAIN and df.sum() < len(tour) / 2:
        contrasts, gained = np.zeros((2, count))
        contrasts[tour], gained[tour] = _between_neighbours(law, sizes[tour], rates[tour])
        gained *= able & ~replicated
        if gained.sum() >= _LEAST_NEIGHBOUR_DF:
            squares, df, source = squares + gained * contrasts, df + gained, "neighbours"
            typical = ratio(totals(units.weights * units.sizes, cells, count), sizes)
            pairs = pairs + gained * law.pairs(typical, rates)
            # A row that is low by chance must not lower its own dispersion.
            own_pairs[tour] = law.pairs(typical[tour], ndimage.maximum_filter(rates[tour], 3))
            local[tour], local_df[tour] = nearby_variance(squares[tour], df[tour])
    if not df.any():
        return None
    total_df = float(df.sum())
    pooled = float(squares.sum()) / total_df
    correlation = float(ratio(np.array(max(pooled - 1, 0) * total_df), pairs.sum()))
    if source == "replicates":
        local, local_df = np.where(replicated, own, pooled), np.where(replicated, df, total_df)
    else:  # A window lags behind a dispersion that grows with the rate.
        local = np.maximum(local, 1 + correlation * own_pairs)
    return Dispersion(
        pooled=pooled,
        df=total_df,
        source=source,
        correlation=correlation,
        local=local,
        local_df=np.maximum(local_df, 1),
        contributed_df=np.maximum(df, SECOND_DIFFERENCE_DF),
    )


def cluster_correlation(law: CountLaw, rows: OutcomeRows, rates: FloatArray) -> float:
    """The correlation within clusters, from their total residuals about each row's ``rates``."""
    assert rows.clusters is not None
    count, variances = int(rows.clusters.max()) + 1, law.unit_variance(rates)
    residuals = totals(rows.weights * (rows.y - rates), rows.clusters, count)
    independent = float(rows.weights @ variances)
    shared = np.sqrt(variances) if law.is_binomial else rates
    together = totals(rows.weights * shared, rows.clusters, count)
    pairs = float(together @ together) - (independent if law.is_binomial else 0)
    correlation = max(float(residuals @ residuals) - independent, 0) / pairs if pairs > 0 else 0.0
    return float(min(correlation, 1) if law.is_binomial else correlation)


def _within_cells(
    law: CountLaw, units: OutcomeRows, sizes: FloatArray, rates: FloatArray, able: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Each node's Pearson statistic, its degrees of freedom, what a correlation of one would add
    to it, and the dispersion of the node's own total by the jackknife."""
    cells, count = units.cells, len(sizes)
    variances = law.unit_variance(rates)
    df = np.where(able & (variances > 0), totals(units.copies, cells, count) - 1, 0)
    if not df.any():
        return df, df, df, df
    shares, expected = ratio(units.sizes, sizes[cells]), units.sizes * variances[cells]
    terms = units.copies * ratio((units.sizes * (units.y - rates[cells])) ** 2, expected)
    if law.is_binomial:  # Given its total, a cell's rows are hypergeometric.
        terms *= ratio(sizes - 1, sizes)[cells]
    odds = ratio(shares, 1 - shares)
    own = ratio(
        totals(terms * ratio(odds, 1 - shares), cells, count),
        totals(units.copies * odds, cells, count),
    )
    pairs = totals(units.copies * law.pairs(units.sizes, rates[cells]) * (1 - shares), cells, count)
    return totals(terms, cells, count) * (df > 0), df, pairs * (df > 0), own


def _between_neighbours(
    law: CountLaw, sizes: FloatArray, rates: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """An estimate of the dispersion at each node of a chain, and its degrees of freedom."""
    events = sizes * rates
    if not law.is_binomial:  # Any unit of exposure will do, and this one cannot overflow.
        sizes, rates = sizes / unit_of(sizes), rates * unit_of(sizes)
    three, total = _weighted_three(sizes, 1), _weighted_three(events, 1)
    variances = law.unit_variance(total / three) * _weighted_three(1 / sizes, 4)
    if law.is_binomial:
        variances *= three / (three - 1)
    with np.errstate(all="ignore"):
        terms = np.diff(rates, 2) / variances * np.diff(rates, 2)
        # Growth is straighter on the scale of the link, where counts are large enough for it.
        link = special.logit(rates) if law.is_binomial else np.log(rates)
        fewer = np.minimum(events, sizes - events) if law.is_binomial else events
        large = _weighted_three(np.where(fewer.round() >= _LEAST_FOR_LINK, 1.0, 0.0), 1) == 3
        # At the three rows' middle rate: their own rates would discount the lowest, and bias it.
        middle = (special.expit if law.is_binomial else np.exp)(_weighted_three(link, 1) / 3)
        precisions = law.unit_variance(middle) / _weighted_three(1 / sizes, 4)
        terms = np.where(large, np.diff(link, 2) ** 2 * precisions, terms)
    kept = np.isfinite(terms)
    if kept.any():
        nearby = ndimage.median_filter(terms[kept], _STRETCH, mode="mirror")
        typical = np.maximum(nearby, np.median(terms[kept])) / _MEDIAN_CHI_SQUARE
        kept[kept] = terms[kept] <= _STEP * np.maximum(typical, 1)
    return np.pad(np.where(kept, terms, 0), 1), np.pad(SECOND_DIFFERENCE_DF * kept, 1)


def _weighted_three(values: FloatArray, middle: float) -> FloatArray:
    return values[:-2] + middle * values[1:-1] + values[2:]
