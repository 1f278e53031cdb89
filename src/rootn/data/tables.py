"""Columns of a dict, or of any data frame that narwhals knows: pandas, polars, Arrow."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rootn.data.alignment import aligned, by_position, dict_column, index_of
from rootn.data.arrays import as_numbers
from rootn.runtime.errors import InputError

# As many as a message can hold in a few lines.
_NAMES_LISTED = 20


def is_table(data: object) -> bool:
    # Asked of the class first, since a lazy frame works out its columns when they are read.
    return isinstance(data, Mapping) or hasattr(type(data), "columns") or hasattr(data, "columns")


def as_table(data: Any) -> Any:
    """``data`` as it is, or collected if it is a lazy frame.

    Call it once, on entry: collected twice, a lazy frame may give its rows in two orders.
    """
    frame = _foreign_frame(data)
    return frame.collect().to_native() if hasattr(frame, "collect") else data


def column_names(table: Any) -> list[Any]:
    if not is_table(table):
        raise InputError(
            "data must be a table (a pandas, polars or Arrow frame, or a dict of columns), "
            f"not {type(table).__name__}."
        )
    if isinstance(table, Mapping):
        return list(table)
    if hasattr(type(table), "column_names"):  # Arrow's columns are the arrays themselves.
        return list(table.column_names)
    frame = _foreign_frame(table)
    return list(table.columns if frame is None else frame.collect_schema().names())


def row_count(table: Any) -> int:
    names = column_names(table := as_table(table))
    if isinstance(table, Mapping):
        return len(get_column(table, names[0])) if names else 0
    return len(table)


def name_key(name: object) -> str:
    """What is left of a name without letter case, spaces and underscores."""
    return "".join(str(name).casefold().replace("_", " ").split())


def find_column(names: Iterable[Any], wanted: object) -> Any:
    """The one name that means ``wanted``: as typed, or else by `name_key`."""
    names = list(names)
    found = [name for name in names if name == wanted] or [
        name for name in names if name_key(name) == name_key(wanted)
    ]
    if len(found) > 1:
        raise InputError(f"Column {wanted!r} is ambiguous: the table repeats it, as {found}.")
    if not found:
        known = listed(map(repr, names)) or "none"
        raise InputError(f"There is no column {wanted!r}. The columns are: {known}.")
    return found[0]


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    names = list(names)
    return ", ".join(names[:_NAMES_LISTED]) + ", ..." * (len(names) > _NAMES_LISTED)


def get_column(table: Any, name: object) -> Any:
    """A column as a pandas Series numbered from 0, keeping categories, dates and gaps.

    It may share the user's memory. The Series of a dict are put in the order of the first.
    """
    (values,) = get_columns(table, [name]).values()
    return as_series(values, f"Column {name!r}")


def get_columns(table: Any, names: Iterable[Any]) -> dict[Any, Any]:
    """As `get_column` for each name, but quicker: plain numbers come as a NumPy array."""
    table = as_table(table)
    frame = _foreign_frame(table)
    available, columns = column_names(table) if frame is None else frame.columns, {}
    for name in names:
        found = find_column(available, name)
        if isinstance(table, Mapping):
            values = dict_column(table, found)
        elif frame is None:
            values = table[found]
        else:
            values = frame.get_column(found)
            is_plain = values.dtype.is_float() or (
                values.dtype.is_integer() and not values.null_count()
            )
            values = values.to_numpy() if is_plain else values.to_native()
        if not _is_plain(values):
            values = as_series(values, f"Column {name!r}")
        columns[name] = getattr(values, "values", values) if _is_plain(values) else values
    return columns


def as_series(values: Any, name: str) -> Any:
    """Any sequence of values as a pandas Series numbered from 0."""
    import pandas as pd

    if isinstance(values, pd.Series) and not isinstance(values.dtype, pd.ArrowDtype):
        return by_position(values)
    if np.isscalar(values) or values is None or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must be one-dimensional, with a value for each row.")
    try:
        if isinstance(values, list | tuple):
            return by_position(_from_cells(values))
        foreign = None if isinstance(values, np.ndarray) else _from_foreign(values)
        return by_position(pd.Series(values, copy=False) if foreign is None else foreign)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a sequence of values: {error}") from error


def per_row(option: object, data: object, name: str) -> Any:
    """The values of an option that takes a column's name or a value for each row.

    A Series is put in the order of the data's index.
    """
    if not isinstance(option, str):
        return None if option is None else aligned(option, index_of(data), name)
    if not is_table(data):
        raise InputError(f"{name}={option!r} names a column, but the data are not a table.")
    return get_column(data, option)


def own_values(option: Any, name: str) -> Any:
    """An option for `per_row` that is safe to keep: a name, or a copy with any index it has."""
    if option is None or isinstance(option, str):
        return option
    numbers = as_numbers(option, name)
    return numbers.copy() if index_of(option) is None else option.copy()


def _is_plain(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    is_numeric = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
    return is_numeric and values.ndim == 1 and not np.ma.isMaskedArray(values)


def _foreign_frame(data: object) -> Any:
    """A narwhals frame for a table that is neither a dict nor pandas'; otherwise None."""
    if isinstance(data, Mapping) or index_of(data) is not None or not is_table(data):
        return None
    import narwhals as nw

    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table repeats a column's name. {error}") from error
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None


def _from_cells(cells: Any) -> Any:
    import pandas as pd

    kinds = set(map(type, cells))
    if type(np.ma.masked) in kinds:
        return _from_cells([None if cell is np.ma.masked else cell for cell in cells])
    # A gap among large integers must not round them to floats.
    has_gaps = type(None) in kinds and pd.api.types.infer_dtype(cells) == "integer"
    return pd.Series(cells, dtype=object if has_gaps else None)


def _from_foreign(values: Any) -> Any:
    """A polars or Arrow column as a pandas Series; None for anything else."""
    import narwhals as nw
    import pandas as pd

    if isinstance(values, pd.Series) or type(values).__module__.startswith("pyarrow"):
        import pyarrow as pa

        is_chunked = isinstance(values, pa.ChunkedArray)
        array = values if is_chunked else pa.array(values)
        return array.to_pandas(integer_object_nulls=True, date_as_object=False)
    # Polars' own conversion needs pyarrow.
    column = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, nw.Series):
        return None
    dtype = column.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories, ordered=True))
    if dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype=object)
    series = pd.Series(column.to_numpy(), copy=False)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return series
