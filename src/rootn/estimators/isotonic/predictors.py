"""Predictors of any ordered kind, as exact sortable numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rootn.data.arrays import as_numbers, refuse
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

_EXACT_IN_FLOAT = 2**53
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True, eq=False)
class OrderedPredictor:
    """A predictor's value in each row, as float64 or int64 ``keys`` that sort as the values do."""

    name: str
    keys: NDArray[Any]
    increasing: bool = True
    dtype: Any = None
    """The user's type, for flags, dates, durations and categories."""
    huge: NDArray[Any] | None = None
    """The sorted values that ``keys`` index, for integers past 64 bits."""

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.dtype, pd.CategoricalDtype)

    @cached_property
    def levels(self) -> NDArray[Any]:
        return dense_ranks(self.keys)[0]

    @cached_property
    def ranks(self) -> IntArray:
        return dense_ranks(self.keys)[1]

    def values(self, keys: NDArray[Any]) -> Any:
        """What ``keys`` stand for, in the user's type."""
        if self.huge is not None:
            return self.huge[keys]
        if self.dtype is None:
            return keys
        if self.is_categorical:
            return pd.Categorical.from_codes(keys, dtype=self.dtype)
        if isinstance(self.dtype, pd.DatetimeTZDtype):
            utc = pd.DatetimeIndex(keys.astype(f"M8[{self.dtype.unit}]"), tz="UTC")
            return utc.tz_convert(self.dtype.tz).array
        return keys.astype(self.dtype)

    def locate(self, column: pd.Series) -> FloatArray:
        """Each new value's rank among `levels`; a half-integer where it falls between two."""
        refuse(np.asarray(column.isna()), np.asarray(column), self.name, "is missing")
        if column.empty:
            return np.empty(0)
        if self.is_categorical:
            levels, new = self.levels, _codes(column, self.dtype.categories, self.name, None)
        else:
            if self._kind.startswith("dates") and pd.api.types.infer_dtype(column) == "string":
                column = _iso_dates(column, self.name)
            other = read_predictor(self.name, _uncategorised(column), advise=False)
            if other._kind != self._kind:
                raise InputError(f"{self.name} must hold {self._kind}, as it did in the fit.")
            levels, new = self._amounts(self.levels, other), other._amounts(other.keys, self)
            levels, new = _comparable(levels, new)
        return (np.searchsorted(levels, new) + np.searchsorted(levels, new, "right") - 1) / 2

    @property
    def _kind(self) -> str:
        if isinstance(self.dtype, pd.DatetimeTZDtype):
            return "dates with a time zone"
        kinds = {"M": "dates without a time zone", "m": "durations"}
        return kinds.get(getattr(self.dtype, "kind", ""), "numbers")

    @property
    def _tick(self) -> int:
        if self._kind == "numbers":
            return 1
        return _NANOSECONDS[getattr(self.dtype, "unit", None) or np.datetime_data(self.dtype)[0]]

    def _amounts(self, keys: NDArray[Any], other: "OrderedPredictor") -> NDArray[Any]:
        """``keys`` as numbers, times being counted in the finer of the two predictors' units."""
        if self.huge is not None:
            return np.asarray(self.huge[keys])
        factor = self._tick // other._tick
        if factor <= 1:
            return keys
        wide = keys if _largest(keys) * factor < 2**63 else keys.astype(object)
        return np.asarray(wide * factor)


def read_predictor(
    name: str,
    column: pd.Series,
    *,
    categories: Sequence[object] | None = None,
    rows: IntArray | None = None,
    advise: bool = True,
) -> OrderedPredictor:
    """A column without missing values. ``rows`` are its rows' numbers in the user's table."""
    if categories is not None:
        levels = _check_categories(categories, name)
        dtype = pd.CategoricalDtype(levels, ordered=True)
        return OrderedPredictor(name, _codes(column, levels, name, rows), dtype=dtype)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return OrderedPredictor(name, column.cat.codes.to_numpy(np.int64), dtype=column.dtype)
    column = _typed(_uncategorised(column), name)
    if column.dtype.kind in "Mm":
        return OrderedPredictor(name, column.array.asi8, dtype=column.dtype)
    if column.dtype.kind == "b":
        return OrderedPredictor(name, column.to_numpy(np.int64), dtype=np.dtype(bool))
    if pd.api.types.infer_dtype(column) == "integer":
        if column.dtype.kind == "i" or _largest(column) < 2**63:
            return OrderedPredictor(name, column.to_numpy(np.int64))
        huge, keys = np.unique(column.to_numpy(object), return_inverse=True)
        return OrderedPredictor(name, keys, huge=huge)
    try:
        keys = as_numbers(column, name)
    except InputError as error:
        if not advise or error.row is None:
            raise
        row = error.row if rows is None else int(rows[error.row])
        raise InputError(
            f"{name} is not numeric: row {row} holds {str(column.iloc[error.row])[:60]!r}. Text "
            "has no order of its own, so list its values from low to high in categories=.",
            row,
        ) from None
    if column.dtype.kind != "f" or not advise:
        refuse(np.isinf(keys), keys, name, "must be finite", rows)
    return OrderedPredictor(name, keys)


def _iso_dates(column: pd.Series, name: str) -> pd.Series:
    try:
        return pd.to_datetime(column, format="ISO8601")
    except ValueError as error:
        raise InputError(f"{name} must hold dates, or text such as 2024-12-31.") from error


def _uncategorised(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(column.dtype.categories.dtype)
    return column


def _typed(column: pd.Series, name: str) -> pd.Series:
    """Dates, durations and flags in NumPy's types, however they were held."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "Mm":
        column = column.astype(object)
    if column.dtype != object:
        return column
    kind = pd.api.types.infer_dtype(column)
    try:
        if kind in ("date", "datetime", "datetime64"):
            return pd.to_datetime(column)
        if kind in ("timedelta", "timedelta64"):
            return pd.to_timedelta(column)
    except (ValueError, OverflowError) as error:
        raise InputError(f"The times in {name} cannot be put on one scale: {error}") from error
    return column.astype(bool) if kind == "boolean" else column


def _check_categories(categories: Any, name: str) -> pd.Index:
    if not pd.api.types.is_list_like(categories, allow_sets=False) or not all(
        map(pd.api.types.is_hashable, categories := list(categories))
    ):
        raise InputError(f"categories= must list the values of {name}, from low to high.")
    levels = pd.Index(categories, tupleize_cols=False)
    if levels.hasnans or not levels.is_unique or not levels.astype(str).is_unique:
        raise InputError(f"categories= lists a missing or repeated value for {name}.")
    return levels


def _codes(column: pd.Series, levels: pd.Index, name: str, rows: IntArray | None) -> IntArray:
    """Each cell's place in ``levels``: as it is, or else by its text."""
    try:
        cells, distinct = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"{name} must hold one plain value in each row.") from error
    places = {level: place for place, level in enumerate(levels)}
    by_text = {_text(level): place for level, place in places.items()}
    found = [places.get(value, by_text.get(_text(value), -1)) for value in distinct]
    codes = np.array(found, np.int64)[cells]
    if codes.min() < 0:
        listed = ", ".join(map(repr, list(by_text)[:8])) + ", ..." * (len(by_text) > 8)
        cause = f"must be one of its categories ({listed})"
        refuse(codes < 0, np.asarray(column), name, cause, rows)
    return np.asarray(codes)


def _text(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if whole else str(value)


def _comparable(a: NDArray[Any], b: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two arrays of numbers in one type that holds both exactly."""
    if a.dtype == b.dtype:
        return a, b
    fits = all(v.dtype.kind == "f" or _largest(v) <= _EXACT_IN_FLOAT for v in (a, b))
    common = np.float64 if fits else object
    return a.astype(common), b.astype(common)


def _largest(integers: Any) -> int:
    return max(int(integers.max()), -int(integers.min()))
