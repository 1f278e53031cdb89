"""Counts: binomial cases, Poisson events and multinomial frequencies."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.pivots import Pivot, Proportion, Rate, Share
from rootn.estimators.isotonic.samples.sample import (
    CellCovariance,
    Cells,
    means,
    ratio,
    totals,
    unit_of,
)
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.limits import COVARIANCE

_LARGEST_URN = 10**9  # NumPy's hypergeometric sampler stops here.


@dataclass(frozen=True, eq=False)
class CountCells(Cells):
    """``events`` in cells of known ``sizes``: trials, exposure or a number of categories."""

    events: FloatArray
    sizes: FloatArray

    def _merged(self, groups: IntArray, size: int) -> Self:
        return replace(
            self,
            y=means(self.y, self.weights, groups, size),
            weights=totals(self.weights, groups, size),
            events=totals(self.events, groups, size),
            sizes=totals(self.sizes, groups, size),
        )

    def sampler(
        self, truth: FloatArray, design: ObservedOrder
    ) -> Callable[[np.random.Generator], Self]:
        return lambda rng: self._with_events(self._draw(truth, rng).astype(np.float64))

    def dispersion(self, rates: FloatArray) -> FloatArray:
        """The variance of the events in a cell of size one."""
        return rates

    def shuffled(self, count: int, rng: np.random.Generator) -> FloatArray:
        """(count, cells) draws of the events, given their total, if all cells were alike."""
        shares = self.sizes / self.sizes.sum()
        return rng.multinomial(int(self.events.sum()), shares, count).astype(np.float64)

    def _with_events(self, events: FloatArray) -> Self:
        return replace(self, y=ratio(events, self.sizes), events=events)

    @abstractmethod
    def _draw(self, truth: FloatArray, rng: np.random.Generator) -> IntArray: ...


class BinomialCells(CountCells):
    family = "binomial"
    description = "binomial proportions"

    def pivot(self, design: ObservedOrder) -> Pivot:
        return Proportion(np.stack([self.sizes, self.events]))

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        return CellCovariance(ratio(self.dispersion(truth), self.sizes))

    def dispersion(self, rates: FloatArray) -> FloatArray:
        return np.maximum(rates * (1 - rates), 0)

    def shuffled(self, count: int, rng: np.random.Generator) -> FloatArray:
        trials, cases = self.sizes.astype(np.int64), int(self.events.sum())
        if self.sizes.sum() >= _LARGEST_URN:
            draws = rng.binomial(trials, cases / self.sizes.sum(), (count, len(trials)))
        else:
            method = "count" if self.sizes.mean() < 8 else "marginals"
            draws = rng.multivariate_hypergeometric(trials, cases, count, method=method)  # type: ignore[arg-type]
        return draws.astype(np.float64)

    def facts(self) -> list[tuple[str, object]]:
        return [("Cases", f"{self.events.sum():,.0f} in {self.sizes.sum():,.0f} trials")]

    def _draw(self, truth: FloatArray, rng: np.random.Generator) -> IntArray:
        return rng.binomial(self.sizes.astype(np.int64), np.clip(truth, 0, 1))


class PoissonCells(CountCells):
    family = "poisson"
    description = "Poisson rates"

    def pivot(self, design: ObservedOrder) -> Pivot:
        unit = unit_of(self.sizes)
        return Rate(np.stack([self.sizes / unit, self.events]), unit)

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        unit = unit_of(self.sizes)
        return CellCovariance(ratio(truth * unit, self.sizes / unit), 1 / unit)

    def facts(self) -> list[tuple[str, object]]:
        return [("Events", f"{self.events.sum():,.0f} in an exposure of {self.sizes.sum():,.7g}")]

    def _draw(self, truth: FloatArray, rng: np.random.Generator) -> IntArray:
        return rng.poisson(truth * self.sizes)


class MultinomialCells(CountCells):
    family = "multinomial"
    description = "multinomial counts"

    def pivot(self, design: ObservedOrder) -> Pivot:
        return Share(np.stack([self.sizes, self.events]), float(self.events.sum()))

    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        COVARIANCE.check(len(truth))
        return CellCovariance((np.diag(truth) - np.outer(truth, truth)) / self.events.sum())

    def _with_events(self, events: FloatArray) -> Self:
        return replace(self, y=events / events.sum(), events=events)

    def _draw(self, truth: FloatArray, rng: np.random.Generator) -> IntArray:
        return rng.multinomial(int(self.events.sum()), truth / truth.sum())
