"""Normal data: with an unknown variance, with known errors, and with a known covariance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.pivots import (
    KnownCovariance,
    KnownVariance,
    Pivot,
    UnknownVariance,
)
from rootn.estimators.isotonic.limit_covariance import square_root
from rootn.estimators.isotonic.samples.sample import (
    CellCovariance,
    Cells,
    means,
    ratio,
    totals,
    unit_of,
)
from rootn.estimators.isotonic.samples.variance import Variances, estimate_variances
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError


@dataclass(frozen=True, eq=False)
class NormalCells(Cells):
    """Means of ``replicates`` observations each, of variance σ² / weight, with σ unknown."""

    replicates: FloatArray
    scatter: FloatArray
    """The weighted sum of squares of y / unit within each cell."""
    unit: float

    family = "normal"
    description = "normal, variance estimated"

    def pivot(self, design: ObservedOrder) -> Pivot:
        found, weights = self._variances(design), self.weights[design.tour]
        stats = np.zeros((6, len(self.y)))
        if found.df:  # Otherwise no block has weight, and no side has a limit.
            stats[0], stats[5] = self.weights, self.replicates
            stats[1] = self.weights * (self.y / self.unit)
            stats[2, design.tour] = weights * found.local
            stats[3, design.tour] = weights**2 / found.contributed_df
            stats[4, design.tour] = weights / np.sqrt(found.local_df)
        return UnknownVariance(stats, self.unit, found.pooled, found.df)

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        found = self.on_nodes(design)._variances(design)
        if not found.df:
            raise EstimationError("One observation gives no variance. Give its error as se=.")
        return CellCovariance(ratio(np.array(found.pooled), self.weights), self.unit, found.df)

    def sampler(
        self, truth: FloatArray, design: ObservedOrder
    ) -> Callable[[np.random.Generator], Self]:
        variances = self.spread(truth, design).covariance
        errors, half_df = self.unit * np.sqrt(variances), np.maximum(self.replicates - 1, 0) / 2
        return lambda rng: replace(
            self,
            y=rng.normal(truth, errors),
            scatter=variances * self.weights * rng.gamma(half_df, 2),
        )

    def _variances(self, design: ObservedOrder) -> Variances:
        cells = (self.y / self.unit, self.weights, self.replicates, self.scatter)
        return estimate_variances(design.sweeps, *(values[design.tour] for values in cells))

    def _merged(self, groups: IntArray, size: int) -> Self:
        y = means(self.y, self.weights, groups, size)
        residuals = self.y / self.unit - y[groups] / self.unit
        return replace(
            self,
            y=y,
            weights=totals(self.weights, groups, size),
            replicates=totals(self.replicates, groups, size),
            scatter=totals(self.scatter + self.weights * residuals**2, groups, size),
        )


@dataclass(frozen=True, eq=False)
class KnownErrorCells(Cells):
    """Independent estimates with known errors."""

    covariance: FloatArray
    """The variances of y / sd."""
    sd: float

    family = "normal"
    description = "estimates with known standard errors"

    @property
    def variances(self) -> FloatArray:
        return self.covariance

    @property
    def precisions(self) -> FloatArray:
        """The weights of block means and of tests: inverse variances, where all are finite."""
        held = self.weights > 0
        if not self.variances[held].all():
            return self.weights
        return ratio(held.astype(np.float64), self.variances)

    def errors(self) -> Callable[[int, np.random.Generator], FloatArray]:
        """Draws (count, cells) errors of y / sd."""
        scale = np.sqrt(self.covariance)
        return lambda count, rng: scale * rng.standard_normal((count, len(scale)))

    def pivot(self, design: ObservedOrder) -> Pivot:
        unit, weights = unit_of(self.y), self.precisions
        return KnownVariance(np.stack([weights, weights * (self.y / unit)]), unit, self.sd)

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        return CellCovariance(self.covariance, self.sd)

    def sampler(
        self, truth: FloatArray, design: ObservedOrder
    ) -> Callable[[np.random.Generator], Self]:
        errors = self.errors()
        return lambda rng: replace(self, y=truth + self.sd * errors(1, rng)[0])

    def _merged(self, groups: IntArray, size: int) -> Self:
        weights = totals(self.weights, groups, size)
        shares = ratio(self.weights, weights[groups])
        return replace(
            self,
            y=means(self.y, self.weights, groups, size),
            weights=weights,
            covariance=self._covariance_of_means(shares, groups, size),
        )

    def _covariance_of_means(self, shares: FloatArray, groups: IntArray, size: int) -> FloatArray:
        return totals(shares**2 * self.covariance, groups, size)


class CorrelatedCells(KnownErrorCells):
    """Estimates whose ``covariance`` is a known matrix."""

    description = "estimates with a known covariance"

    @property
    def variances(self) -> FloatArray:
        return self.covariance.diagonal()

    def errors(self) -> Callable[[int, np.random.Generator], FloatArray]:
        root = square_root(self.covariance)
        return lambda count, rng: rng.standard_normal((count, len(root))) @ root

    def pivot(self, design: ObservedOrder) -> Pivot:
        unit, weights = unit_of(self.y), self.precisions
        sums = [weights, weights * (self.y / unit), np.diag(weights), self.covariance * weights]
        return KnownCovariance(np.vstack(sums), unit, self.sd)

    def _covariance_of_means(self, shares: FloatArray, groups: IntArray, size: int) -> FloatArray:
        pairs = (groups[:, None] * size + groups).ravel()
        terms = (np.outer(shares, shares) * self.covariance).ravel()
        merged = totals(terms, pairs, size * size).reshape(size, size)
        np.fill_diagonal(merged, np.maximum(merged.diagonal(), 0))
        return merged
