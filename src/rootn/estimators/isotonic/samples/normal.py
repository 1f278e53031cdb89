"""Normal data: with an unknown variance, with known errors, and with a known covariance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.estimated import UnknownVariance
from rootn.estimators.isotonic.blocks.jackknife import ClusteredMeans
from rootn.estimators.isotonic.blocks.pivots import KnownCovariance, KnownVariance, Pivot
from rootn.estimators.isotonic.blocks.student import kept_skewness
from rootn.estimators.isotonic.limit_covariance import square_root
from rootn.estimators.isotonic.samples import worlds
from rootn.estimators.isotonic.samples.arithmetic import means, ratio, totals, unit_of
from rootn.estimators.isotonic.samples.cells import CellCovariance, CellData, Sampler
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.estimators.isotonic.samples.residuals import (
    LEAST_FOR_DOMINANCE,
    LEAST_FOR_SHAPE,
    dominated_cells,
    neighbour_residuals,
    shared_skewness,
)
from rootn.estimators.isotonic.samples.variance import Variances, estimate_variances
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError

# The confidence of that bound. More would hide real faults in the order of small cells.
_CAUTION = 0.8


@dataclass(frozen=True, eq=False)
class NormalCells(CellData):
    """Means of ``replicates`` observations each, of variance σ² / weight, with σ unknown."""

    replicates: FloatArray
    scatter: FloatArray
    """The weighted sum of squares of y / unit within each cell."""
    unit: float

    family = "normal"
    description = "measurements, variance estimated"

    @classmethod
    def of(cls, rows: OutcomeRows) -> Self:
        """A cell for each row."""
        own = replace(rows, cells=np.arange(len(rows.y)))
        scatter = np.zeros(len(rows.y))
        return cls(rows.y, rows.weights, rows.copies, scatter, unit_of(rows.y), rows=own)

    def pivot(self, design: ObservedOrder) -> Pivot:
        found, held = self._variances(design), design.along_tour
        if not found.df:  # No block has weight, and no side has a limit.
            return UnknownVariance(np.zeros((6, len(self.y))), self.unit, 0.0, 0.0, 0.0)
        if self.is_clustered:
            return self._clustered_pivot(found)
        has_shape = self.rows is not None and self.replicates.max() >= LEAST_FOR_SHAPE
        stats, weights = np.zeros((8 if has_shape else 6, len(self.y))), self.weights[held]
        stats[0], stats[5] = self.weights, self.replicates
        stats[1] = self.weights * (self.y / self.unit)
        stats[2, held] = weights * found.local
        stats[3, held] = weights**2 / found.contributed_df
        stats[4, held] = weights / np.sqrt(found.local_df)
        if self.rows is not None and has_shape:
            rows, terms = self.rows, self.rows.sizes * self._residuals(self.rows)
            squares = rows.copies * terms * terms
            # A cell too small to show its shape adds its variance alone.
            small = self.replicates < LEAST_FOR_SHAPE
            stats[6] = np.where(small, stats[2], totals(squares, rows.cells, len(self.y)))
            kept = kept_skewness(np.maximum(self.replicates, LEAST_FOR_SHAPE))
            stats[7] = np.where(small, 0, totals(squares * terms, rows.cells, len(self.y)) / kept)
        skewness = shared_skewness(
            *self._shaped_residuals(), self.replicates, self._between(design)
        )
        return UnknownVariance(stats, self.unit, found.df, found.pooled, skewness)

    def with_cautious_errors(self, design: ObservedOrder) -> "KnownErrorCells":
        """As if each node's variance were known: the pooled one, or a high bound for its own."""
        found, held, variances = self._variances(design), design.along_tour, np.zeros(len(self.y))
        high = found.local * found.local_df / special.chdtri(found.local_df, _CAUTION)
        variances[held] = np.maximum(high, found.pooled) / self.weights[held]
        return KnownErrorCells(self.y, self.weights, variances, self.unit)

    def dominated(self) -> IntArray:
        """The cells whose variance rests on a few extreme rows."""
        if self.rows is None or self.replicates.max() < LEAST_FOR_DOMINANCE:
            return np.empty(0, np.int64)
        return dominated_cells(self.rows, self._residuals(self.rows), self.replicates)

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        found = self.on_nodes(design)._variances(design)
        if not found.df:
            raise EstimationError("One observation gives no variance. Give its error as se=.")
        return CellCovariance(ratio(np.array(found.pooled), self.weights), self.unit, found.df)

    def sampler(self, truth: FloatArray, design: ObservedOrder) -> Sampler:
        variances = self.spread(truth, design).covariance
        if self.rows is None or self.replicates.sum() > max(worlds.MOST_ROWS, len(self.rows.y)):
            return self._normal_sampler(truth, variances)
        rows, nodes = self.rows.expanded(), self.on_nodes(design)
        centres = truth[rows.cells]
        if self.is_clustered:
            errors = worlds.clustered_errors(rows, rows.y / self.unit - centres / self.unit)
            kind = "measurements with resampled residuals of clusters and of rows"
        else:
            within, copies = nodes._shaped_residuals()
            within, between = np.repeat(within, copies.astype(np.int64)), nodes._between(design)
            shared = within if len(within) >= len(between) else between
            sd = nodes._variances(design).pooled ** 0.5
            errors = worlds.resampled_errors(rows, self._residuals(rows), shared, sd)
            has_shape = len(shared) >= worlds.LEAST_RESIDUALS
            kind = f"measurements with {'resampled residuals' if has_shape else 'normal errors'}"

        def draw(rng: np.random.Generator) -> CellData:
            drawn = replace(rows, y=centres + self.unit * errors(rng))
            return self.of(drawn).pooled(rows.cells, len(self.y))

        return Sampler(draw, kind)

    def _normal_sampler(self, truth: FloatArray, variances: FloatArray) -> Sampler:
        errors, half_df = self.unit * np.sqrt(variances), np.maximum(self.replicates - 1, 0) / 2

        def draw(rng: np.random.Generator) -> CellData:
            scatter = variances * self.weights * rng.gamma(half_df, 2)
            return replace(self, y=rng.normal(truth, errors), scatter=scatter, rows=None)

        return Sampler(draw, "independent measurements with normal errors")

    def _clustered_pivot(self, found: Variances) -> Pivot:
        assert self.rows is not None
        centre = float(np.average(self.y / self.unit, weights=self.weights))
        weights, sums = self.rows.cluster_tables(self.rows.y / self.unit - centre, len(self.y))
        stats = np.vstack([weights.sum(axis=0), sums.sum(axis=0), weights, sums])
        return ClusteredMeans(stats, self.unit, found.df, centre, found.pooled)

    def _residuals(self, rows: OutcomeRows) -> FloatArray:
        """From the cells' own means, over the unit."""
        return rows.y / self.unit - self.y[rows.cells] / self.unit

    def _shaped_residuals(self) -> tuple[FloatArray, FloatArray]:
        """Residuals at weight one, from cells large enough to show a shape; and their copies."""
        if self.rows is None or self.replicates.max() < LEAST_FOR_SHAPE:
            return np.empty(0), np.empty(0)
        rows, chosen = self.rows, self.replicates[self.rows.cells] >= LEAST_FOR_SHAPE
        return (np.sqrt(rows.sizes) * self._residuals(rows))[chosen], rows.copies[chosen]

    def _between(self, design: ObservedOrder) -> FloatArray:
        held = design.along_tour
        return neighbour_residuals(self.y[held] / self.unit, self.weights[held])

    def _variances(self, design: ObservedOrder) -> Variances:
        cells = (self.y / self.unit, self.weights, self.replicates, self.scatter)
        return estimate_variances(design.sweeps, *(values[design.along_tour] for values in cells))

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
class KnownErrorCells(CellData):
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

    def sampler(self, truth: FloatArray, design: ObservedOrder) -> Sampler:
        errors = self.errors()
        return Sampler(
            lambda rng: replace(self, y=truth + self.sd * errors(1, rng)[0]), self.description
        )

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
