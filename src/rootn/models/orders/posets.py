"""The three forms that an order takes once its ties are merged and its directions made increasing.

Nodes are numbered so that each comes after all those below it. Values come in batches of shape
(rows, size), and weights as None or with one row or one for each.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rootn.models.orders import interrupt
from rootn.models.orders.grouping import strict_ranks
from rootn.models.orders.kdtree import KdTree
from rootn.models.orders.kernels.chain import project_chain
from rootn.models.orders.kernels.flow import project_graph
from rootn.models.orders.kernels.forest import project_forest
from rootn.models.orders.kernels.grid import project_grid
from rootn.models.orders.kernels.machine import Ids
from rootn.models.orders.kernels.narrow import MOST_SLOTS, Sweep, plan_sweep, project_narrow
from rootn.models.orders.kernels.paths import carry_maximum, run_starts, topological_order
from rootn.models.orders.kernels.plane import project_plane
from rootn.models.orders.kernels.pseudoflow import PATIENCE, project_by_pseudoflow
from rootn.models.orders.kernels.residuals import are_wide
from rootn.models.orders.kernels.small_grid import MOST_CELLS, MOST_COLUMNS, project_small_grid
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.limits import EDGES

_LONG = 5_000
"""On a graph with fewer nodes a flow is quick, whatever its shape."""
_LONG_LINE = 300
_Guess = Callable[[FloatArray, FloatArray], FloatArray | None]
"""From values and weights, a flow along the edges to start from."""


class Poset(ABC):
    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def project(self, y: FloatArray, w: FloatArray | None) -> FloatArray:
        """The projection of data of moderate scale. It is undefined where a weight is zero."""

    @abstractmethod
    def max_below(self, values: FloatArray) -> FloatArray:
        """The largest value at or below each node."""

    @abstractmethod
    def min_above(self, values: FloatArray) -> FloatArray:
        """The smallest value at or above each node."""

    @abstractmethod
    def diagram(self) -> tuple["Graph", IntArray]:
        """A graph with this order, perhaps through helper vertices, and each node's vertex."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which can be far larger than the order."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@dataclass(frozen=True, eq=False)
class Box(Poset):
    """A full grid in C order. A chain has one axis."""

    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ranks(self) -> IntArray:
        return np.indices(self.shape, np.int64).reshape(len(self.shape), -1).T

    def project(self, y: FloatArray, w: FloatArray | None) -> FloatArray:
        if len(self.shape) == 1:
            return project_chain(y, w)
        if len(self.shape) > 2:
            return self._graph.project(y, w, self._flow_along_lines)
        if w is not None and are_wide(w):  # Only the plane has double-length sums.
            return Points(self.ranks).project(y, w)
        small = self.size <= MOST_CELLS and self.shape[1] <= MOST_COLUMNS
        return (project_small_grid if small else project_grid)(
            y, _or_ones(w, self.size), *self.shape
        )

    def max_below(self, values: FloatArray) -> FloatArray:
        cells = values.reshape(len(values), *self.shape)
        for axis in range(1, cells.ndim):
            cells = np.maximum.accumulate(cells, axis=axis)
        return cells.reshape(values.shape)

    def min_above(self, values: FloatArray) -> FloatArray:
        return -self.max_below(-values[:, ::-1])[:, ::-1]

    def diagram(self) -> tuple["Graph", IntArray]:
        return self._graph, np.arange(self.size)

    def _flow_along_lines(self, y: FloatArray, w: FloatArray) -> FloatArray | None:
        """On a long grid, the flow that solves each line alone. Finding it unaided is slow."""
        axis, length = int(np.argmax(self.shape)), max(self.shape)
        if length < _LONG_LINE or not w.all():
            return None
        y, w = (np.moveaxis(v.reshape(self.shape), axis, -1) for v in (y, w))
        fit = project_chain(y.reshape(-1, length), w.reshape(-1, length)).reshape(y.shape)
        flow = np.moveaxis(np.cumsum(w * (y - fit), axis=-1).clip(0), -1, axis).ravel()
        tails, stride = self._graph.tails, math.prod(self.shape[axis + 1 :])
        return np.where(self._graph.heads - tails == stride, flow[tails], 0)

    @cached_property
    def _graph(self) -> "Graph":
        EDGES.check(sum(self.size - self.size // length for length in self.shape))
        d, cells = len(self.shape), np.arange(self.size, dtype=np.uint32).reshape(self.shape)
        # Zero marks the edges that would leave the grid, as no edge leads to the first cell.
        heads, degrees = np.zeros((*self.shape, d), np.uint32), np.zeros(self.shape, np.uint8)
        for axis in range(d):
            before = (slice(None),) * axis
            heads[..., axis][*before, :-1] = cells[*before, 1:]
            degrees[*before, :-1] += 1
        edges = np.repeat(cells, degrees.ravel()), heads.ravel()[heads.ravel() > 0]
        if self.size // max(self.shape) > MOST_SLOTS:
            return Graph(self.size, *edges, is_broad_grid=True)
        lengthwise = np.moveaxis(cells, int(np.argmax(self.shape)), 0).ravel().astype(np.int64)
        return Graph(self.size, *edges, lengthwise)


@dataclass(frozen=True, eq=False)
class Points(Poset):
    """Scattered points: distinct rows of non-negative ranks, sorted, in two or more columns."""

    ranks: IntArray

    @property
    def size(self) -> int:
        return len(self.ranks)

    def project(self, y: FloatArray, w: FloatArray | None) -> FloatArray:
        w = _or_ones(w, self.size)
        if self.ranks.shape[1] == 2:
            return project_plane(y, w, self._heights)
        graph, vertices = self._diagram
        y, w = _placed(y, vertices, graph.size), _placed(w, vertices, graph.size)
        return np.take(graph.project(y, w), vertices, axis=1)

    def max_below(self, values: FloatArray) -> FloatArray:
        return self._tree.largest(values, strict_ranks(self.ranks.T), above=False)

    def min_above(self, values: FloatArray) -> FloatArray:
        return -self._tree.largest(-values, strict_ranks(self.ranks.T), above=True)

    def diagram(self) -> tuple["Graph", IntArray]:
        return self._diagram

    @cached_property
    def _heights(self) -> IntArray:
        return strict_ranks(self.ranks[:, 1]) - 1

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree.build(strict_ranks(self.ranks.T))

    @cached_property
    def _diagram(self) -> tuple["Graph", IntArray]:
        vertices, tails, heads = self._tree.edges()
        size, longest = int(vertices.max()) + 1, self.ranks[:, self.ranks.max(axis=0).argmax()]
        lengthwise = vertices[np.argsort(longest, kind="stable")] if size == self.size else None
        return Graph(size, tails, heads, lengthwise), vertices


@dataclass(frozen=True, eq=False)
class Graph(Poset):
    """An acyclic graph. Its edges are distinct and sorted by tail, and each tail < its head."""

    nodes: int
    tails: Ids
    heads: Ids
    lengthwise: IntArray | None = None
    """The nodes in a topological order that follows the longest coordinate, if there is one."""
    is_broad_grid: bool = False
    """It then has no narrow sweep and no hub, which a large graph takes time to find out."""

    @property
    def size(self) -> int:
        return self.nodes

    @property
    def starts(self) -> IntArray:
        """Node i's successors are ``heads[starts[i] : starts[i + 1]]``."""
        return run_starts(self.tails, self.size)

    @property
    def is_forest(self) -> bool:
        """Whether no node has two edges in, or none has two edges out."""
        return self._parents is not None

    def reversed(self) -> "Graph":
        """The opposite order, in which node i becomes size - 1 - i."""
        last = np.uint32(self.size - 1)
        by_tail = np.argsort(last - self.heads, kind="stable")
        return Graph(self.size, last - self.heads[by_tail], last - self.tails[by_tail])

    def project(
        self, y: FloatArray, w: FloatArray | None, guess: _Guess | None = None
    ) -> FloatArray:
        w = _or_ones(w, self.size)
        if self._parents is None:
            # A sweep adds up the whole block, and past this even pairs would lose a light element.
            if self._sweep is not None and not are_wide(w, 1e15):
                return project_narrow(y, w, self._sweep)
            return self._project_by_flow(y, w, guess)
        parents, upright = self._parents
        if upright:
            return project_forest(y, w, parents)
        return -project_forest(-y[:, ::-1], w[:, ::-1], parents)[:, ::-1]

    def max_below(self, values: FloatArray) -> FloatArray:
        return self._carry(np.array(values, np.float64, order="C"), upward=True)

    def min_above(self, values: FloatArray) -> FloatArray:
        return -self._carry(np.ascontiguousarray(-values, np.float64), upward=False)

    def diagram(self) -> tuple["Graph", IntArray]:
        return self, np.arange(self.size)

    def _project_by_flow(self, y: FloatArray, w: FloatArray, guess: _Guess | None) -> FloatArray:
        """Pseudoflow is quickest. Push-relabel has double-length sums, and bears any shape."""
        if are_wide(w) or self._has_hub:
            return project_graph(y, w, self.tails, self.heads)
        fitted, failed = project_by_pseudoflow(y, w, self.starts, self.heads)
        for row in np.flatnonzero(failed):
            problem = y[row, None], np.broadcast_to(w, y.shape)[row, None]
            start = None if guess is None else guess(*problem)
            fitted[row] = project_graph(*problem, self.tails, self.heads, start)[0]
        return fitted

    def _carry(self, values: FloatArray, *, upward: bool) -> FloatArray:
        work = len(values) * len(self.tails) // 100
        interrupt.run(carry_maximum, work, values, self.tails, self.heads, upward)
        return values

    @cached_property
    def _has_hub(self) -> bool:
        """Whether going through one node's edges, once for each, would exhaust pseudoflow."""
        if self.is_broad_grid:
            return False
        degree = max(int(np.bincount(ends, minlength=1).max()) for ends in (self.tails, self.heads))
        return degree**2 > PATIENCE * (self.size + len(self.tails))

    @cached_property
    def _sweep(self) -> Sweep | None:
        if self.size < _LONG or self.is_broad_grid:
            return None
        edges = self.tails, self.heads
        if self.lengthwise is not None:
            return plan_sweep(self.lengthwise, *edges)
        as_numbered = plan_sweep(np.arange(self.size), *edges)
        return as_numbered or plan_sweep(topological_order(self.size, *edges), *edges)

    @cached_property
    def _parents(self) -> tuple[IntArray, bool] | None:
        """If this order or else its opposite is a forest: the parents, and whether it is this."""
        if len(self.tails) >= self.size:
            return None
        parents = np.full(self.size, -1)
        if (np.bincount(self.heads) < 2).all():
            parents[self.heads] = self.tails
            return parents, True
        if (self.tails[1:] != self.tails[:-1]).all():
            parents[self.size - 1 - self.tails] = self.size - 1 - self.heads
            return parents, False
        return None


def _placed(values: FloatArray, vertices: IntArray, size: int) -> FloatArray:
    placed = np.zeros((len(values), size))
    placed[:, vertices] = values
    return placed


def _or_ones(w: FloatArray | None, size: int) -> FloatArray:
    return np.ones((1, size)) if w is None else w
