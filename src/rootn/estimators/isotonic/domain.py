"""Where a monotone function is defined: an order, and the predictors that name its elements."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats, refuse
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.estimators.isotonic.surface import Surface
from rootn.estimators.isotonic.terms import element_terms, predictor_columns
from rootn.models.orders import Box, Order
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows at which to predict."""

    elements: IntArray
    """The element that each row is, or -1."""
    places: FloatArray
    """As `Surface` has them; no columns on an order without coordinates."""

    def __getitem__(self, rows: Any) -> "NewRows":
        return NewRows(self.elements[rows], self.places[rows])

    def __len__(self) -> int:
        return len(self.elements)


@dataclass(frozen=True, eq=False)
class Domain:
    order: Order
    response: str
    formula: str | None = None
    predictors: tuple[OrderedPredictor, ...] = ()
    """Those of the formula, with a key for each element."""

    @property
    def is_chain(self) -> bool:
        poset = self.order.poset
        return isinstance(poset, Box) and len(poset.shape) == 1

    @cached_property
    def surface(self) -> Surface | None:
        """None for an order without coordinates."""
        order = self.order
        if self.formula is not None:
            return Surface(self.predictors, named=True)
        if order.kind in ("chain", "grid"):
            columns, word = tuple(np.indices(order.shape).reshape(-1, order.size)), "axis"
        elif order.columns is not None:
            columns, word = order.columns, "column"
        else:
            return None
        axes = enumerate(zip(columns, order.increasing, strict=True))
        return Surface(tuple(OrderedPredictor(f"{word} {k}", *axis) for k, axis in axes), False)

    @property
    def only_predictor(self) -> OrderedPredictor | None:
        """The predictor, if there is just one. That of a chain is the index."""
        if self.order.dimension != 1 or self.surface is None:
            return None
        return self.surface.predictors[0]

    def locate(self, new: object) -> NewRows:
        """The user's rows: predictors, indices of a grid, or the numbers of a graph's elements."""
        if self.surface is not None:
            return self.at_places(self.surface.locate(new))
        numbers, size = as_floats(new, "new").ravel(), self.order.size
        unknown = (numbers != np.floor(numbers)) | (numbers < 0) | (numbers >= size)
        refuse(unknown, numbers, "new", f"must be elements of the order, from 0 to {size - 1}")
        return self.at_elements(numbers.astype(np.int64))

    def at_places(self, places: FloatArray) -> NewRows:
        assert self.surface is not None
        return NewRows(self.surface.elements_at(places), places)

    def at_elements(self, elements: IntArray | None) -> NewRows:
        """None means all."""
        chosen = np.arange(self.order.size) if elements is None else elements
        places = np.empty((self.order.size, 0)) if self.surface is None else self.surface.places
        return NewRows(chosen, places[chosen])

    def occupied(self, elements: IntArray) -> BoolArray:
        """Which nodes of the order hold any of ``elements``."""
        return np.bincount(self.order.classes[elements], minlength=self.order.poset.size) > 0

    def neighbours(self, rows: NewRows, occupied: BoolArray) -> IntArray:
        """On a chain, (2, rows): the last ``occupied`` node at or below each row, and the first at
        or above. They are counted among the occupied, and are -1 or their number past an end."""
        nodes, known = self.order.classes, rows.elements >= 0
        beside = np.tile(nodes[rows.elements], (2, 1))
        if self.surface is not None and not known.all():
            envelope, new = self.surface.envelope, list(rows.places[~known].T.copy())
            numbers = nodes.astype(np.float64)
            found = envelope.max_below(numbers, new), envelope.min_above(numbers, new)
            beside[:, ~known] = np.clip(found, -1, len(occupied))
        before = np.concatenate([[0], np.cumsum(occupied)])
        return np.stack([before[beside[0] + 1] - 1, before[beside[1]]])

    def columns(self, elements: IntArray, symbol: str) -> dict[str, Any]:
        """The leading columns of a table with a row for each of ``elements``."""
        if self.formula is None:
            return {"term": element_terms(symbol, self.order.shape, elements)}
        return predictor_columns(self.predictors, elements)

    def title(self, method: str) -> str:
        return method if self.formula is None else f"{method}: {self.formula}"

    def facts(self) -> list[tuple[str, object]]:
        order = self.order
        if self.formula is None:
            return [("Order", f"{order.kind} of {' × '.join(f'{n:,}' for n in order.shape)}")]
        ways = [(way.capitalize(), ", ".join(names)) for way, names in self._ways.items() if names]
        return [*ways, ("Distinct rows", order.size)]

    def details(self) -> dict[str, Any]:
        directions = {} if self.formula is None else self._ways
        return {"model": self.formula or self.order.kind, "shape": self.order.shape, **directions}

    @property
    def _ways(self) -> dict[str, list[str]]:
        ways = (("increasing", True), ("decreasing", False))
        return {way: [p.name for p in self.predictors if p.increasing == up] for way, up in ways}
