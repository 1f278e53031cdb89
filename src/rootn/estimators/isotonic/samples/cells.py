"""What a fit asks of its data, whatever their law."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.runtime.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Sampler:
    draw: Callable[[np.random.Generator], "CellData"]
    errors: str
    """Completes "Samples were drawn from the fitted values, as ..."."""


@dataclass(frozen=True, eq=False)
class CellCovariance:
    covariance: FloatArray
    """The variances, or the covariance matrix, of y / ``unit``."""
    unit: float = 1.0
    df: float = math.inf
    """The degrees of freedom of an estimated scale."""


@dataclass(frozen=True, eq=False)
class CellData(ABC):
    """Sufficient statistics for each cell: a row of data, an element or a node of the order."""

    y: FloatArray
    """The unrestricted estimate; any finite number in a cell without weight."""
    weights: FloatArray
    """The weights of the projection."""
    rows: OutcomeRows | None = field(default=None, kw_only=True)
    """Where the variance is estimated from them."""

    family: ClassVar[str]
    description: ClassVar[str]

    def pooled(self, groups: IntArray, size: int) -> Self:
        """The sample with cell i merged into cell ``groups[i]`` of ``size``."""
        reached = np.zeros(size, bool)
        reached[groups] = True
        rows = None if self.rows is None else self.rows.moved(groups)
        if len(groups) != size or not reached.all():
            return replace(self._merged(groups, size), rows=rows)
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, rows=rows, **{name: _moved(v, groups) for name, v in arrays.items()})

    def on_nodes(self, design: ObservedOrder) -> Self:
        """The sample, from the elements of an order to its nodes, where tied elements are one."""
        if design.elements_are_nodes:
            return self
        return self.pooled(design.order.classes, design.order.poset.size)

    @property
    def is_clustered(self) -> bool:
        return self.rows is not None and self.rows.clusters is not None

    def facts(self, design: ObservedOrder) -> list[tuple[str, object]]:
        return []

    @abstractmethod
    def pivot(self, design: ObservedOrder) -> Pivot:
        """The limits of blocks. The cells must be the nodes of the design's order."""

    @abstractmethod
    def spread(self, truth: FloatArray, design: ObservedOrder) -> CellCovariance:
        """How ``y`` varies if its mean is ``truth``."""

    @abstractmethod
    def sampler(self, truth: FloatArray, design: ObservedOrder) -> Sampler:
        """Draws new samples of the same design, whose means are ``truth``."""

    @abstractmethod
    def _merged(self, groups: IntArray, size: int) -> Self: ...


def _moved(values: FloatArray, places: IntArray) -> FloatArray:
    if values.min() == values.max():
        return values
    moved = np.empty_like(values)
    moved[places if values.ndim == 1 else np.ix_(places, places)] = values
    return moved
