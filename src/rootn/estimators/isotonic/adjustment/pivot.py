"""Limits for the mean of f over a block, when covariates must first be taken out.

The block's mean of y holds δ·b, where δ is how far its covariates lie from the reference. For each
coefficient, the one-sided estimator whose bias is safe for the limit at hand is subtracted. The
result is linear in y, so its variance follows from sums over the block.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootn.estimators.isotonic.adjustment.coefficients import Coefficients
from rootn.estimators.isotonic.adjustment.estimators import Stratum
from rootn.estimators.isotonic.blocks.estimated import StudentPivot
from rootn.estimators.isotonic.blocks.ladder import Rung
from rootn.estimators.isotonic.blocks.student import Quantile, satterthwaite
from rootn.estimators.isotonic.samples.arithmetic import totals
from rootn.runtime.arrays import BoolArray, FloatArray

_LEADING = 6  # The sums that `UnknownVariance` has too.


@dataclass(frozen=True, eq=False)
class AdjustedPivot(StudentPivot):
    """After the sums of `UnknownVariance` come those of w·z, then of √w·a and of √w·a·v, for the 2p
    one-sided estimators a: the p that err low, and the p that err high."""

    origin: float
    variance: float
    estimates: FloatArray
    pooled_covariance: FloatArray
    own_covariance: FloatArray
    estimate_df: FloatArray
    unbounded: BoolArray

    @classmethod
    def of(cls, found: Coefficients, stratum: Stratum, unit: float, origin: float) -> Self:
        design, rows = found.design, stratum.rows
        estimators = design.one_sided.reshape(-1, len(found.y))
        unbounded, estimators = np.isnan(estimators[:, 0]), np.nan_to_num(estimators)
        variances, df = (values[design.bins] for values in found.in_bins)
        weights, sizes = design.weights, np.bincount(design.bins)[design.bins]
        by_row = [weights, design.roots * found.y, weights * variances, weights**2 * sizes / df]
        by_row += [weights / np.sqrt(df), np.ones(len(df))]
        by_row += list(
            design.roots * np.vstack([design.covariates.T, estimators, estimators * variances])
        )
        nodes, size = stratum.design.order.classes[stratum.elements], len(stratum.design.occupied)
        return cls(
            stats=np.array([totals(values[rows], nodes, size) for values in by_row]),
            unit=unit,
            df=found.df,
            origin=origin,
            variance=found.variance,
            estimates=estimators @ found.y,
            pooled_covariance=found.variance * estimators @ estimators.T,
            own_covariance=(estimators * variances) @ estimators.T,
            estimate_df=found.errors(estimators)[2],
            unbounded=unbounded,
        )

    @property
    def width(self) -> int:
        return 10

    def about(self, rung: Rung, references: FloatArray) -> Rung:
        """The rung with its covariates measured from (p, nodes) ``references``, and not from 0."""
        sums = rung.sums.copy()
        sums[_LEADING : _LEADING + len(references)] -= references[:, rung.part] * sums[0]
        return rung._replace(sums=sums)

    def condense(self, sums: FloatArray) -> FloatArray:
        """The weight and the count; then for each side the centre, both variances and the df."""
        weight, total, scatter, if_independent, if_shared, count = sums[:_LEADING]
        p = len(self.estimates) // 2
        distances, pooled_cross, own_cross = np.split(sums[_LEADING:] / weight, [p, 3 * p])
        above, below = np.maximum(distances, 0), np.minimum(distances, 0)
        block_df = np.clip(satterthwaite(weight, if_independent, if_shared), 1, self.df)
        found = [weight, count]
        for loads in (np.vstack([below, above]), np.vstack([above, below])):
            carried = ((self.pooled_covariance @ loads) * loads).sum(axis=0)
            alone = self.variance / weight
            pooled = alone - 2 * self.variance * (loads * pooled_cross).sum(axis=0) + carried
            own = (loads * (self.own_covariance @ loads - 2 * own_cross)).sum(axis=0)
            least = np.where(loads != 0, self.estimate_df[:, None], self.df).min(axis=0)
            df = (alone + carried) ** 2 / (alone**2 / block_df + carried**2 / least)
            is_open = (loads[self.unbounded] != 0).any(axis=0)
            found += [total / weight - self.estimates @ loads, np.where(is_open, np.inf, pooled)]
            found += [own + scatter / weight**2, np.fmin(df, self.df)]
        return np.array(found)

    def observations(self, sums: FloatArray) -> FloatArray:
        return np.asarray(sums[1])

    def _limit(self, sums: FloatArray, sign: float, quantile: Quantile) -> FloatArray:
        centre, pooled, own, df = sums[6:] if sign > 0 else sums[2:6]
        wide = quantile(np.array([self.df])) * np.sqrt(np.maximum(pooled, 0))
        return np.asarray(
            sign * (centre + self.origin) + np.fmax(wide, quantile(df) * np.sqrt(own))
        )
