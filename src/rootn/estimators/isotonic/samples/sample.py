"""What a fit asks of its data, whatever their law."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.runtime.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class CellCovariance:
    covariance: FloatArray
    """The variances, or the covariance matrix, of y / ``unit``."""
    unit: float = 1.0
    df: float = math.inf
    """The degrees of freedom of an estimated scale."""


@dataclass(frozen=True, eq=False)
class Cells(ABC):
    """Sufficient statistics for each cell: a row of data, an element or a node of the order."""

    y: FloatArray
    """The unrestricted estimate; any finite number in a cell without weight."""
    weights: FloatArray
    """The weights of the projection."""

    family: ClassVar[str]
    description: ClassVar[str]

    def pooled(self, groups: IntArray, size: int) -> Self:
        """The sample with cell i merged into cell ``groups[i]`` of ``size``."""
        reached = np.zeros(size, bool)
        reached[groups] = True
        if len(groups) != size or not reached.all():
            return self._merged(groups, size)
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: _moved(v, groups) for name, v in arrays.items()})

    def on_nodes(self, design: ObservedOrder) -> Self:
        """The sample, from the elements of an order to its nodes, where tied elements are one."""
        return self.pooled(design.order.classes, design.order.poset.size)

    def facts(self) -> list[tuple[str, object]]:
        return []

    @abstractmethod
    def pivot(self, design: ObservedOrder) -> Pivot:
        """The limits of blocks. The cells must be the nodes of the design's order."""

    @abstractmethod
    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        """How ``y`` varies if its mean is ``truth``."""

    @abstractmethod
    def sampler(
        self, truth: FloatArray, design: ObservedOrder
    ) -> Callable[[np.random.Generator], Self]:
        """Draws new samples of the same design, whose means are ``truth``."""

    @abstractmethod
    def _merged(self, groups: IntArray, size: int) -> Self: ...


def _moved(values: FloatArray, places: IntArray) -> FloatArray:
    if values.min() == values.max():
        return values
    moved = np.empty_like(values)
    moved[places if values.ndim == 1 else np.ix_(places, places)] = values
    return moved


def totals(values: FloatArray, groups: IntArray, size: int) -> FloatArray:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def ratio(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """The quotient, and zero where the denominator is."""
    quotient = np.zeros(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)))
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def unit_of(values: FloatArray) -> float:
    """A power of two near the largest value. In that unit sums and squares cannot overflow."""
    largest = max(values.max(), -values.min())
    return math.ldexp(1.0, math.frexp(largest)[1] - 1) if largest else 1.0


def means(y: FloatArray, weights: FloatArray, groups: IntArray, size: int) -> FloatArray:
    """Each group's weighted mean, exact where its values are equal."""
    unit, anchor, held = unit_of(y), np.zeros(size), weights > 0
    anchor[groups[held]] = y[held]
    shift = totals(weights * (y / unit - anchor[groups] / unit), groups, size)
    return (anchor / unit + ratio(shift, totals(weights, groups, size))) * unit
