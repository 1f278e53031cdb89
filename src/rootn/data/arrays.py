"""Whatever the user calls numbers, as a NumPy array, or a refusal that names the row."""

from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import VALUES


def as_numbers(values: object, name: str) -> NDArray[Any]:
    """A float64 or int64 array, with NaN for what is missing. It may share the user's memory."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, name))
    if isinstance(values, range):
        VALUES.check(float(values.stop - values.start) / values.step)
    try:
        if isinstance(values, list | tuple) and _holds_masks(values):
            values = [as_numbers(part, name) for part in values]
        array = np.asarray(values)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} must be an array of numbers with rows of one length.") from error
    VALUES.check(array.size)
    if array.dtype.kind in "bi" or (array.dtype.kind == "u" and array.itemsize < 8):
        return array.astype(np.int64, copy=False)
    if array.dtype.kind in "fu":
        with np.errstate(over="ignore"):
            return array.astype(np.float64, copy=False)
    if array.dtype.kind in "OUST":
        # NumPy turns a list with one word in it wholly into text; look at the cells as given.
        return _from_objects(np.asarray(values, dtype=object), name)
    raise InputError(f"{name} must hold real numbers, not {array.dtype}.")


def as_floats(values: object, name: str, *, ndim: int | None = None) -> FloatArray:
    """A finite float array. It may share the user's memory: copy what a result keeps."""
    array = as_numbers(values, name)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, but its shape is {array.shape}.")
    if not all_finite(array):
        refuse(np.isnan(array), array, name, "is missing")
        refuse(np.isinf(array), array, name, "must be finite")
    return array.astype(np.float64, copy=False)


def all_finite(array: NDArray[Any]) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def refuse(
    bad: BoolArray, values: NDArray[Any], name: str, cause: str, rows: IntArray | None = None
) -> None:
    """If any value is ``bad``, raise "{name} {cause}" with the first one's row and the count.

    ``rows`` gives each position's row in the user's data, where rows were dropped or reordered.
    """
    if not bad.any():
        return
    if bad.ndim == 0:
        raise InputError(f"{name} {cause}: it is {_shown(values[()])}.")
    index = np.unravel_index(int(bad.argmax()), bad.shape)
    row = int(index[0] if rows is None else rows[index[0]])
    place = f"row {row}" + "".join(f", column {column}" for column in index[1:])
    count = int(bad.sum())
    others = f", the first of {count:,} such values" if count > 1 else ""
    raise InputError(f"{name} {cause}: {place} holds {_shown(values[index])}{others}.", row)


def require_nonnegative(values: NDArray[Any], name: str, rows: IntArray | None = None) -> None:
    if values.size and values.min() < 0:
        refuse(values < 0, values, name, "must not be negative", rows)


def require_counts(values: NDArray[Any], name: str, rows: IntArray | None = None) -> None:
    require_nonnegative(values, name, rows)
    require_whole(values, name, rows)


def require_whole(values: NDArray[Any], name: str, rows: IntArray | None = None) -> None:
    if values.dtype.kind == "f":
        refuse(values != np.floor(values), values, name, "must be whole numbers", rows)


def require_weights(values: NDArray[Any], name: str, rows: IntArray | None = None) -> None:
    require_nonnegative(values, name, rows)
    if values.size and values.max() == 0:
        raise InputError(f"{name} are all zero, from row 0 on: at least one must be positive.", 0)


def _holds_masks(cells: Any) -> bool:
    """Whether nested lists hold a masked array, whose mask NumPy would drop."""
    kinds = set(map(type, cells))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        return True
    if kinds.isdisjoint((list, tuple)):
        return False
    return _holds_masks(list(chain.from_iterable(c for c in cells if isinstance(c, list | tuple))))


def _from_objects(cells: NDArray[Any], name: str) -> FloatArray:
    import pandas as pd

    cells = np.where(pd.isna(cells), np.nan, cells)
    numeric = (isinstance(cell, Real | Decimal | np.bool_) for cell in cells.flat)
    is_number = np.fromiter(numeric, bool, cells.size).reshape(cells.shape)
    if not is_number.all():
        # In a column read as text, point at the stray word and not at the first "1.5".
        as_text = cells.ravel().astype(str) if _all_scalar(cells) else np.full(cells.size, "")
        stray = ~is_number & pd.isna(pd.to_numeric(as_text, errors="coerce")).reshape(cells.shape)
        refuse(np.asarray(stray), cells, name, "must be numeric")
        refuse(np.asarray(~is_number), cells, name, "must be numeric, not text")
    try:
        return cells.astype(np.float64)
    except OverflowError as error:
        raise InputError(f"{name} holds a number too large for floating point.") from error


def _all_scalar(cells: NDArray[Any]) -> bool:
    return all(isinstance(cell, str | Real) for cell in cells.flat)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return "NaN" if np.isnan(value) else f"{value:.12g}"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."
