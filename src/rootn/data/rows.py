"""The door for row-wise data: equal lengths, no missing values, finite numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.alignment import paired
from rootn.data.arrays import all_finite, as_numbers, refuse, require_counts, require_weights
from rootn.data.options import check_choice
from rootn.data.tables import as_series
from rootn.runtime.arrays import BoolArray, IntArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True)
class Rows:
    """Complete rows. Columns may share the user's memory: copy what a result keeps."""

    columns: dict[str, Any]
    size: int
    dropped: int
    kept: IntArray | None
    """Each row's number in the user's data; None if none was dropped."""

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def refuse(self, bad: BoolArray, name: str, cause: str) -> None:
        refuse(bad, np.asarray(self.columns[name]), name, cause, self.kept)

    def counted(self, name: str) -> "Rows":
        """With the column ``name``, if present, checked as repeats, and its zero rows left out."""
        if name not in self.columns:
            return self
        require_counts(self[name], "counts", self.kept)
        require_weights(self[name], "counts", self.kept)
        counts = self[name].astype(np.float64)
        if not counts.max() < 2**53 or counts.sum() >= 2**53:
            raise InputError("counts must sum to less than 2^53, past which they cannot be exact.")
        rows = replace(self, columns={**self.columns, name: counts})
        return rows if counts.all() else rows.taken(np.flatnonzero(counts))

    def taken(self, rows: IntArray) -> "Rows":
        columns = {name: column_rows(values, rows) for name, values in self.columns.items()}
        kept = rows if self.kept is None else self.kept[rows]
        return Rows(columns, len(rows), self.dropped, kept)


def complete_rows(
    columns: Mapping[str, object],
    *,
    missing: str = "raise",
    labels: Collection[str] = (),
    unbounded: Collection[str] = (),
    gaps: Collection[str] = (),
) -> Rows:
    """Check columns together; their keys are the names that messages use, and None is skipped.

    Columns become float64 or int64 arrays, whose first axis is the rows. Those in ``labels``
    become pandas Series of any kind. Those in ``unbounded`` may be infinite, and those in ``gaps``
    missing. Series that `per_row` has not matched with the data are matched with each other.
    """
    check_choice(missing, "missing", ("raise", "drop"))
    arrays: dict[str, Any] = {
        name: _labels(values, name) if name in labels else as_numbers(values, name)
        for name, values in paired(columns).items()
        if values is not None
    }
    size = _common_length(arrays)
    suspect = [name for name in arrays if name in labels or not all_finite(arrays[name])]
    absent = {name: _absent(arrays[name], name in labels) for name in suspect if name not in gaps}
    absent = {name: mask for name, mask in absent.items() if mask.any()}
    rows = Rows(arrays, size, 0, None)
    if absent:
        if missing == "raise":
            name, mask = min(absent.items(), key=lambda item: item[1].argmax())
            first, count = int(mask.argmax()), int(mask.sum())
            raise InputError(
                f"{name} has {count:,} missing (NaN) value{'s' * (count > 1)}, the first in row "
                f'{first}. Use missing="drop" to leave such rows out.',
                first,
            )
        kept = np.flatnonzero(~np.logical_or.reduce(list(absent.values())))
        if not kept.size:
            raise InputError("No rows are left: every row has a missing value.")
        rows = replace(rows, dropped=size - kept.size).taken(kept)
    for name in suspect:
        if name not in unbounded and arrays[name].dtype.kind == "f":
            rows.refuse(np.isinf(np.asarray(rows[name], float)), name, "must be finite")
    return rows


def column_rows(values: Any, rows: Any) -> Any:
    """Some rows of an array or a Series, numbered from 0."""
    return values.iloc[rows].reset_index(drop=True) if hasattr(values, "iloc") else values[rows]


def _labels(values: object, name: str) -> Any:
    series = as_series(values, name)
    series.index = series.index.rename(None)
    return series


def _common_length(arrays: Mapping[str, Any]) -> int:
    if not arrays:
        raise InputError("There are no data.")
    for name, values in arrays.items():
        if values.ndim == 0:
            raise InputError(f"{name} must have a value for each row, not a single value.")
    (first, size), *others = ((name, len(values)) for name, values in arrays.items())
    for name, length in others:
        if length != size:
            raise InputError(
                f"{name} and {first} differ in length: {length:,} and {size:,} rows, "
                f"so row {min(size, length)} is incomplete."
            )
    if size == 0:
        raise InputError(f"{first} has no rows.")
    return size


def _absent(values: Any, is_label: bool) -> BoolArray:
    if is_label:
        return np.asarray(values.isna())
    return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))
