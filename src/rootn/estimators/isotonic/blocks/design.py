"""The blocks of one design, built when first needed and shared by all its refits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootn.estimators.isotonic.blocks.balls import Balls
from rootn.estimators.isotonic.blocks.boxes import Boxes, lines, snake
from rootn.estimators.isotonic.blocks.cones import Cones
from rootn.estimators.isotonic.blocks.ladder import Ladder, Rungs
from rootn.models.orders import Box, Graph, Order, Points
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

# Cones treat all axes alike and grow gently; boxes are several times faster.
_LARGEST_GRID_FOR_CONES = 20_000


@dataclass(frozen=True, eq=False)
class ObservedOrder:
    """An order, and which of its elements have data."""

    order: Order
    observed: BoolArray

    def climb(self, stats: FloatArray, nodes: IntArray, upward: bool) -> Rungs:
        """Sum ``stats`` over all the blocks of ``nodes``."""
        yield from self._ladder.climb(stats, nodes, upward)
        if isinstance(self.order.poset, Box):
            yield from lines(self.order.poset.shape, stats, nodes, upward)

    @property
    def is_chain(self) -> bool:
        return isinstance(self.order.poset, Box) and len(self.order.poset.shape) == 1

    @cached_property
    def elements_are_nodes(self) -> bool:
        classes = self.order.classes
        return len(classes) == self.order.poset.size and bool((classes[1:] > classes[:-1]).all())

    @cached_property
    def occupied(self) -> BoolArray:
        """Which nodes of the order have data."""
        if self.elements_are_nodes:
            return self.observed
        return np.bincount(self.order.classes[self.observed], minlength=self.order.poset.size) > 0

    @cached_property
    def _ladder(self) -> Ladder:
        poset = self.order.poset
        if isinstance(poset, Points):
            return Cones(poset.ranks, self.occupied)
        if isinstance(poset, Graph):
            return Balls(poset)
        assert isinstance(poset, Box)
        if len(poset.shape) <= 1 or poset.size > _LARGEST_GRID_FOR_CONES:
            return Boxes(poset.shape)
        return Cones(np.indices(poset.shape).reshape(-1, poset.size).T, self.occupied)

    @cached_property
    def tour(self) -> IntArray:
        """The nodes with data, in a sequence along which neighbours are mostly close."""
        poset = self.order.poset
        if self.is_chain:
            return np.flatnonzero(self.occupied)
        nodes = snake(poset.shape) if isinstance(poset, Box) else self._ladder.tour()
        return nodes[self.occupied[nodes]]

    @cached_property
    def along_tour(self) -> IntArray | slice:
        """An index that takes `tour`, and copies nothing where that is every node in turn."""
        return slice(None) if self.is_chain and self.occupied.all() else self.tour

    @cached_property
    def sweeps(self) -> list[IntArray]:
        """The places in `tour`, sorted by each coordinate in turn, if there are several."""
        poset = self.order.poset
        if isinstance(poset, Points) or (isinstance(poset, Box) and len(poset.shape) > 1):
            return [np.argsort(ranks[self.tour], kind="stable") for ranks in poset.ranks.T]
        return []
