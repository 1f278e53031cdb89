"""A fit's elements as points in the space of its predictors, and new rows in that space."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rootn.data.tables import as_table, column_names, get_column, is_table
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.models.orders import Envelope
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Surface:
    """New rows are *places*: a (rows, predictors) array on the scale of the predictors' ranks."""

    predictors: tuple[OrderedPredictor, ...]
    named: bool
    """Whether the predictors are columns of the user's table."""

    def locate(self, new: object) -> FloatArray:
        names = [predictor.name for predictor in self.predictors]
        columns = new_columns(new, names, self.named)
        pairs = zip(self.predictors, columns, strict=True)
        return np.column_stack([predictor.locate(column) for predictor, column in pairs])

    def upright(self, places: FloatArray) -> FloatArray:
        """Places with the decreasing axes turned round."""
        last = np.array([len(predictor.levels) - 1 for predictor in self.predictors])
        return np.where(self._increasing, places, last - places)

    def elements_at(self, places: FloatArray) -> IntArray:
        """The element at each place, or -1."""
        if len(self.predictors) == 1:
            ranks, place = self.predictors[0].ranks, places[:, 0]
            first = np.empty(len(self.predictors[0].levels), np.int64)
            first[ranks[::-1]] = np.arange(len(ranks))[::-1]
            return np.where(place % 1 == 0, first[place.astype(np.int64)], -1)
        known, new = (pd.MultiIndex.from_arrays(list(rows.T)) for rows in (self.places, places))
        first = np.flatnonzero(~known.duplicated())
        return np.asarray(np.append(first, -1)[known[first].get_indexer(new)])

    @cached_property
    def places(self) -> FloatArray:
        """Of the fit's own elements."""
        return np.column_stack([p.ranks for p in self.predictors]).astype(np.float64)

    @cached_property
    def envelope(self) -> Envelope:
        return Envelope(list(self.places.T.copy()), self._increasing)

    @property
    def _increasing(self) -> tuple[bool, ...]:
        return tuple(predictor.increasing for predictor in self.predictors)


def as_rows(new: object) -> Any:
    """``new``, with a lazy frame collected and a dict of single values as a table of one row."""
    if isinstance(new, Mapping) and all(map(pd.api.types.is_scalar, new.values())):
        return {name: [value] for name, value in new.items()}
    return as_table(new)


def new_columns(new: Any, names: list[str], named: bool) -> list[pd.Series]:
    """The predictors in a table, or in an array with a column for each."""
    new = as_rows(new)
    if is_table(new):
        columns = [get_column(new, name) for name in (names if named else column_names(new))]
    elif len(names) == 1 and hasattr(new, "dtype") and getattr(new, "ndim", 1) == 1:
        columns = [get_column({names[0]: new}, names[0])]
    else:
        columns = _array_columns(new, len(names))
    if len(columns) != len(names):
        raise InputError(f"new must have {len(names)} columns, one for each of {names}.")
    if len({len(column) for column in columns}) > 1:
        raise InputError("The columns of new differ in length.")
    return columns


def _array_columns(new: object, width: int) -> list[pd.Series]:
    try:
        # As objects, so that a large integer beside a float keeps its digits.
        array = new if isinstance(new, np.ndarray) else np.array(new, dtype=object)
    except ValueError as error:
        raise InputError("new must have rows of one length.") from error
    if array.ndim > 2:
        raise InputError(f"new must be a table or a 2-D array, but its shape is {array.shape}.")
    if array.ndim < 2:
        array = array.reshape((-1, 1) if width == 1 else (1, -1))
    return [get_column({"new": column}, "new") for column in array.T]
