"""The kinds of column that a formula reads: numbers, truth values, levels and dates."""

from typing import Any

import numpy as np

from rootn.data.arrays import as_numbers, refuse
from rootn.runtime.arrays import IntArray
from rootn.runtime.errors import InputError

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def typed(values: Any, name: str) -> Any:
    """A Series as an array of bool, int64 or float64 if it holds those; otherwise as a Series."""
    import pandas as pd

    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "mM":
        return values
    kind = pd.api.types.infer_dtype(values)
    if kind not in (*_NUMBERS, "boolean", "complex"):
        return values.astype(object)
    if kind in ("boolean", "integer") and not values.isna().any():
        array = np.array(values.tolist()) if values.dtype == object else values.to_numpy()
        return array if kind == "boolean" else as_numbers(array, name)
    return as_numbers(values, name)


def complete_floats(values: Any, name: str, rows: IntArray | None) -> Any:
    """Complete values as floats, or a refusal that names the user's row."""
    try:
        return as_numbers(values, name).astype(np.float64, copy=False)
    except InputError as error:
        if rows is None or error.row is None:
            raise
        row = int(rows[error.row])
        raise InputError(str(error).replace(f"row {error.row}", f"row {row}", 1), row) from None


def as_levels(values: Any, name: str) -> Any:
    """A Series as a categorical one, whose levels are sorted unless they had an order."""
    import pandas as pd

    try:  # astype("category") changes the warning filters for a moment, which threads make lasting.
        return pd.Series(pd.Categorical(values), values.index, name=values.name)
    except TypeError as error:
        raise InputError(f"{name} must hold one number or word in each row.") from error


def refuse_stray_words(values: Any, name: str, rows: IntArray | None, levels: Any = None) -> None:
    """Refuse text that is mostly numbers, which would otherwise get a coefficient for each.

    ``levels`` are the values `as_levels`, if those are at hand.
    """
    import pandas as pd

    if values.dtype != object:
        return
    coded = (as_levels(values, name) if levels is None else levels).array
    text = [str(level).replace(",", "") for level in coded.categories]
    is_number = np.append(pd.notna(pd.to_numeric(text, errors="coerce")), False)
    if not is_number.any() or is_number[coded.codes].mean() < 0.5:
        return
    try:
        complete_floats(values, name, rows)
    except InputError as error:
        raise InputError(f"{error} If it holds levels, write C({name}).", error.row) from None


def conformed(values: Any, fitted: Any, name: str) -> Any:
    """A new column as the kind of column that was fitted, so that code treats both alike."""
    import pandas as pd

    if isinstance(fitted, np.ndarray):
        numbers = values if isinstance(values, np.ndarray) else as_numbers(values, name)
        with np.errstate(invalid="ignore"):
            alike = numbers.astype(fitted.dtype, copy=False)
        return alike if fitted.dtype.kind == "f" or np.array_equal(alike, numbers) else numbers
    series = pd.Series(values)
    if isinstance(fitted.dtype, pd.CategoricalDtype):
        codes = level_codes(series, fitted.cat.categories, name)
        refuse((codes < 0) & series.notna().to_numpy(), np.asarray(series), name, UNSEEN)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=fitted.dtype))
    if fitted.dtype.kind != "M":
        return series.astype(fitted.dtype)
    if series.dtype.kind in "biuf":
        raise InputError(f"{name} must hold dates, as in the fitted data.")
    dates, zone = pd.to_datetime(series, format="ISO8601"), fitted.dt.tz
    dates = dates.dt.tz_localize(zone) if dates.dt.tz is None else dates.dt.tz_convert(zone)
    return dates.astype(fitted.dtype)


UNSEEN = "has a level that the fitted data lack"


def level_codes(values: Any, levels: Any, name: str) -> IntArray:
    """Each value's place among ``levels``, or -1."""
    coded = as_levels(values, name).array
    places = {level: place for place, level in enumerate(levels)}
    found = np.array([*(places.get(level, -1) for level in coded.categories), -1])
    return np.asarray(found[coded.codes])
