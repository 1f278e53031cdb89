"""Pairing rows by their pandas index, where they have one, and otherwise by position."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from rootn.runtime.errors import InputError

# Names the index of a Series that is in the data's order already, so that it is not matched twice.
_POSITION = "position in the data"


def by_position(series: Any) -> Any:
    """The same values, numbered from 0 and marked as being in the data's order."""
    import pandas as pd

    numbered = series.copy(deep=False)
    numbered.index = pd.RangeIndex(len(series), name=_POSITION)
    return numbered


def index_of(data: object) -> Any:
    """The labels of the rows of a frame, a Series or a dict's first Series; None if it has none."""
    if isinstance(data, Mapping):
        return next((index for index in map(_own_index, data.values()) if index is not None), None)
    return _own_index(data)


def aligned(values: Any, index: Any, name: str, *, whole: bool = False) -> Any:
    """``values`` in the order of ``index``, if both have labels; otherwise as they are.

    They may have more rows than the data, unless they are data too and must be kept ``whole``.
    """
    own = _own_index(values)
    if own is None or index is None:
        return values
    if own.equals(index):
        return by_position(values)
    return by_position(values.iloc[_places(own, index, name, whole)])


def paired(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns, with every Series in the order of the first."""
    index = index_of(columns)
    return {name: aligned(values, index, name, whole=True) for name, values in columns.items()}


def dict_column(table: Mapping[Any, Any], name: Any) -> Any:
    """A dict's column, in the order of its first Series."""
    values, index = table[name], index_of(table)
    if index is not None and _own_index(values) is None:
        others = (other for other in map(_own_index, table.values()) if other is not None)
        if not all(len(other) != len(index) or other.equals(index) for other in others):
            raise InputError(
                f"Column {name!r} has no index, and the Series beside it have different ones, so "
                "its rows cannot be matched. Put the columns in one frame."
            )
    return aligned(values, index, f"column {name!r}", whole=True)


def _own_index(values: Any) -> Any:
    pd = sys.modules.get("pandas")
    is_labelled = pd is not None and isinstance(values, pd.Series | pd.DataFrame)
    return values.index if is_labelled and values.index.name != _POSITION else None


def _places(own: Any, index: Any, name: str, whole: bool) -> Any:
    """Where each label of ``index`` is in ``own``."""
    import pandas as pd

    advice = "Give both the same index, or use .to_numpy() to pair the rows by position."
    # Numbers from 0 are what is left after reset_index(), and tell nothing of which rows were kept.
    may_select = len(own) > len(index) and not (whole or index.equals(pd.RangeIndex(len(index))))
    if len(own) != len(index) and not may_select:
        raise InputError(
            f"{name} and the data differ in length: {len(own):,} and {len(index):,} rows, "
            f"so row {min(len(own), len(index))} is incomplete."
        )
    if not (own.is_unique and index.is_unique):
        raise InputError(
            f"{name} and the data have different indexes with repeated labels, so their rows "
            f"cannot be matched. {advice}"
        )
    comparable = own.nlevels == index.nlevels
    places = own.get_indexer(index) if comparable else np.full(len(index), -1)
    if places.min(initial=0) < 0:
        row = int(places.argmin())
        raise InputError(
            f"The index of {name} lacks the label {index[row]}, which the data have in row {row}. "
            f"{advice}",
            row,
        )
    return places
