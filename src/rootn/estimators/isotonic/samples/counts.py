"""Counts: binomial cases, Poisson events and multinomial frequencies."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.estimated import LEAST_DISPERSION_DF, Dispersed
from rootn.estimators.isotonic.blocks.jackknife import ClusteredCounts
from rootn.estimators.isotonic.blocks.pivots import Pivot, Proportion, Rate, Share
from rootn.estimators.isotonic.samples import worlds
from rootn.estimators.isotonic.samples.arithmetic import means, ratio, totals, unit_of
from rootn.estimators.isotonic.samples.cells import CellCovariance, CellData, Sampler
from rootn.estimators.isotonic.samples.dispersion import (
    LEAST_CHAIN,
    Dispersion,
    cluster_correlation,
    estimate_dispersion,
)
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.limits import COVARIANCE

_LARGEST_URN = 10**9  # NumPy's hypergeometric sampler stops here.


@dataclass(frozen=True, eq=False)
class CountCells(CellData):
    """``events`` in cells of known ``sizes``: trials, exposure or a number of categories."""

    events: FloatArray
    sizes: FloatArray
    known_dispersion: float | None = None

    is_binomial: ClassVar[bool] = False

    def _merged(self, groups: IntArray, size: int) -> Self:
        return replace(
            self,
            y=means(self.y, self.weights, groups, size),
            weights=totals(self.weights, groups, size),
            events=totals(self.events, groups, size),
            sizes=totals(self.sizes, groups, size),
        )

    def pivot(self, design: ObservedOrder) -> Pivot:
        law = self._law()
        if self.known_dispersion is not None:
            known = self.known_dispersion
            return law if known == 1 else Dispersed(law.stats, law, known, np.inf)
        found = self.dispersion(design)
        if self.is_clustered:
            return self._clustered_pivot(law, found, design)
        if found is None:
            return law
        if not found.is_significant:
            return Dispersed(law.stats, law, found.pooled, found.df)
        # Half an event, so that a cell without any still has a say.
        share = (self.events + 0.5) / (self.sizes + 1) if self.is_binomial else 0
        weights = (self.events + 0.5) * (1 - share) * (self.sizes > 0)
        own = [weights, weights * found.local, weights**2 / found.contributed_df]
        stats = np.vstack([law.stats, *own, weights / np.sqrt(found.local_df)])
        return Dispersed(stats, law, found.pooled, found.df)

    def dispersion(self, design: ObservedOrder) -> Dispersion | None:
        """The estimate, if the design allows one. The cells must be the nodes of its order."""
        if self.rows is None:
            return None
        return estimate_dispersion(self, self.rows.independent_units(), design)

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        unit, factor, df = unit_of(self.sizes), self.known_dispersion, np.inf
        if factor is None and (found := self.on_nodes(design).dispersion(design)):
            factor, df = max(found.pooled, 1), max(found.df, LEAST_DISPERSION_DF)
        variances = ratio(self.unit_variance(truth) * unit, self.sizes / unit)
        return CellCovariance((factor or 1) * variances, 1 / unit, df)

    def sampler(self, truth: FloatArray, design: ObservedOrder) -> Sampler:
        """With the dispersion of the data, even where the intervals were told to ignore it."""
        rows, size = self.rows, len(self.y)
        if rows is None or rows.copies.sum() > max(worlds.MOST_ROWS, len(rows.y)):
            correlation = None
        elif self.is_clustered:
            correlation = max(
                self._correlation(design), cluster_correlation(self, rows, truth[rows.cells])
            )
        elif self._has_single_trials:
            correlation = None
        else:
            correlation = self._correlation(design)
        if rows is None or correlation is None:
            return Sampler(
                lambda rng: self._with_events(self._draw(truth, self.sizes, rng), None),
                self.description,
            )
        rows = rows.expanded()
        varied = worlds.correlated_counts(rows, truth, correlation, self.is_binomial)

        def draw(rng: np.random.Generator) -> CellData:
            if correlation:
                events = (varied(rng) * rows.weights).round()
            else:
                events = self._draw(truth[rows.cells], rows.weights, rng)
            drawn = replace(rows, y=events / rows.weights)
            return self._with_events(totals(events, rows.cells, size), drawn)

        return Sampler(
            draw, self.description + " with the data's over-dispersion" * (correlation > 0)
        )

    def unit_variance(self, rates: FloatArray) -> FloatArray:
        return rates

    def pairs(self, sizes: FloatArray, rates: FloatArray) -> FloatArray:
        return sizes * rates

    def shuffled(self, count: int, rng: np.random.Generator) -> FloatArray:
        """(count, cells) draws of the events, given their total, if all cells were alike."""
        shares = self.sizes / self.sizes.sum()
        return rng.multinomial(int(self.events.sum()), shares, count).astype(np.float64)

    @property
    def _has_single_trials(self) -> bool:
        return self.is_binomial and self.rows is not None and self.rows.sizes.max() <= 1

    def _correlation(self, design: ObservedOrder) -> float:
        found = self.on_nodes(design).dispersion(design)
        return 0.0 if found is None else found.correlation

    def _dispersion_facts(self, design: ObservedOrder) -> list[tuple[str, object]]:
        if self.known_dispersion is not None:
            said = f"{self.known_dispersion:g}, as given"
        elif found := self.on_nodes(design).dispersion(design):
            said = f"{found.pooled:.3g}, from {found.source} ({found.df:,.0f} df)"
        elif self.is_clustered or self._has_single_trials:
            return []
        else:
            said = f"taken as 1: an estimate needs replicates, or a chain of {LEAST_CHAIN}"
        return [("Dispersion", said)]

    def _clustered_pivot(
        self, law: Pivot, found: Dispersion | None, design: ObservedOrder
    ) -> Pivot:
        rows, unit = self.rows, 1.0 if self.is_binomial else unit_of(self.sizes)
        assert rows is not None
        assert rows.clusters is not None
        sizes, events = rows.cluster_tables(rows.y, len(self.y))
        fitted = design.order.poset.project(self.y[None], law.stats[:1])[0]
        fitted = np.where(self.sizes > 0, fitted, 0)
        clusters = np.bincount(rows.clusters, rows.weights / unit)
        return ClusteredCounts(
            stats=np.vstack([law.stats, sizes / unit, events]),
            law=law,
            pooled=1.0 if found is None else found.pooled,
            df=max(rows.cluster_count - 1 if found is None else found.df, LEAST_DISPERSION_DF),
            correlation=cluster_correlation(self, rows, fitted[rows.cells]),
            largest=float(clusters.max()),
            is_binomial=self.is_binomial,
        )

    def _with_events(self, events: FloatArray, rows: OutcomeRows | None) -> Self:
        return replace(self, y=ratio(events, self.sizes), events=events, rows=rows)

    @abstractmethod
    def _law(self) -> Pivot:
        """The limits of blocks without over-dispersion."""

    @abstractmethod
    def _draw(
        self, truth: FloatArray, sizes: FloatArray, rng: np.random.Generator
    ) -> FloatArray: ...


class BinomialCells(CountCells):
    family = "binomial"
    description = "binomial proportions"
    is_binomial = True

    def unit_variance(self, rates: FloatArray) -> FloatArray:
        return np.maximum(rates * (1 - rates), 0)

    def pairs(self, sizes: FloatArray, rates: FloatArray) -> FloatArray:
        return np.maximum(sizes - 1, 0)

    def shuffled(self, count: int, rng: np.random.Generator) -> FloatArray:
        trials, cases = self.sizes.astype(np.int64), int(self.events.sum())
        if self.sizes.sum() >= _LARGEST_URN:
            draws = rng.binomial(trials, cases / self.sizes.sum(), (count, len(trials)))
        else:
            method = "count" if self.sizes.mean() < 8 else "marginals"
            draws = rng.multivariate_hypergeometric(trials, cases, count, method=method)  # type: ignore[arg-type]
        return draws.astype(np.float64)

    def facts(self, design: ObservedOrder) -> list[tuple[str, object]]:
        cases = f"{self.events.sum():,.0f} in {self.sizes.sum():,.0f} trials"
        return [("Cases", cases), *self._dispersion_facts(design)]

    def _law(self) -> Pivot:
        return Proportion(np.stack([self.sizes, self.events]))

    def _draw(self, truth: FloatArray, sizes: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.asarray(
            rng.binomial(sizes.round().astype(np.int64), np.clip(truth, 0, 1)), np.float64
        )


class PoissonCells(CountCells):
    family = "poisson"
    description = "Poisson rates"

    def facts(self, design: ObservedOrder) -> list[tuple[str, object]]:
        events = f"{self.events.sum():,.0f} in an exposure of {self.sizes.sum():,.7g}"
        return [("Events", events), *self._dispersion_facts(design)]

    def _law(self) -> Pivot:
        unit = unit_of(self.sizes)
        return Rate(np.stack([self.sizes / unit, self.events]), unit)

    def _draw(self, truth: FloatArray, sizes: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.poisson(truth * sizes), np.float64)


class MultinomialCells(CountCells):
    family = "multinomial"
    description = "multinomial counts"

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        COVARIANCE.check(len(truth))
        return CellCovariance((np.diag(truth) - np.outer(truth, truth)) / self.events.sum())

    def _law(self) -> Pivot:
        return Share(np.stack([self.sizes, self.events]), float(self.events.sum()))

    def _with_events(self, events: FloatArray, rows: OutcomeRows | None) -> Self:
        return replace(self, y=events / events.sum(), events=events)

    def _draw(self, truth: FloatArray, sizes: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.multinomial(int(self.events.sum()), truth / truth.sum()), np.float64)
