"""From a file's name to a frame."""

import io
import os
import stat
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any, TypeAlias

import pandas as pd

from rootn.data.files.cells import Column, Grid, Places, clean, quoted
from rootn.data.files.delimited import read_delimited
from rootn.data.files.omissions import report
from rootn.data.files.parquet import read_parquet
from rootn.data.files.request import Request
from rootn.data.files.totals import count_summaries
from rootn.data.files.values import to_values
from rootn.data.files.workbook import read_workbook
from rootn.data.tables import find_column
from rootn.runtime.errors import InputError, warn
from rootn.runtime.limits import FILE_BYTES

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PIECE_BYTES = 1 << 24


def read_table(
    path: Source,
    columns: Sequence[str] | None = None,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    text: Sequence[str] = (),
    totals: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, spreadsheet or Parquet file as people save them.

    The format, separator, header, decimal mark and order of day and month are taken from the
    file's own evidence. Where that leaves two readings, or a cell does not fit its column,
    `InputError` names the line, the value and the option that settles it. Numbers are correctly
    rounded, and no cell is ever evaluated. Titles, units, totals and notes are left out, and one
    `FitWarning` names their lines.

    Parameters
    ----------
    path
        A local file's name, never a pattern or a URL; or an open file.
    columns
        The columns wanted, in any letter case and spacing. They come back under these names, and
        what the other columns hold does not matter. By default, all.
    sheet
        A sheet's name, or its number from 1. By default, the only one that holds the table.
    header
        The line that names the columns, from 1; or 0 for none, which names them column1, ...
    separator, decimal, day_first
        The mark between cells; "." or ","; and whether 01/02/2024 is in February.
    text
        Columns to keep as labels, whatever they look like.
    totals
        True if the last row is a total, to be left out; False if every row is an observation.
    encoding
        The only encoding to try, such as "cp1251". By default UTF-8, UTF-16 or Windows-1252.

    Examples
    --------
    >>> import io
    >>> saved = io.StringIO("Dose;Response\\n1;0,25\\n\\n2;0,5\\n")
    >>> read_table(saved, ["dose", "response"])
       dose  response
    0     1      0.25
    1     2      0.50
    """
    request = Request(
        columns=() if columns is None else columns,
        text=text,
        sheet=sheet,
        header=header,
        separator=separator,
        decimal=decimal,
        day_first=day_first,
        totals=totals,
        encoding=encoding,
    )
    return read_placed(path, request)[0]


def read_placed(path: Source, request: Request) -> tuple[pd.DataFrame, Places]:
    """`read_table`, and where in the file each row stood."""
    content = _content(path)
    if isinstance(path, io.TextIOBase):  # It has been decoded already.
        request = replace(request, encoding="utf-8")
    if not content:
        raise InputError("The file is empty: it has no rows of data.")
    if content.startswith(_WORKBOOK_SIGNATURES):
        return _frame(read_workbook(content, request), request)
    if request.sheet is not None:
        raise InputError(f"sheet={request.sheet!r} was given, but the file is not a workbook.")
    if content.startswith(b"PAR1\x15"):
        return read_parquet(content, request), Places(None)
    return _frame(read_delimited(content, request), request)


def _content(path: Any) -> bytes:
    if not hasattr(path, "read") and not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's name or an open file, not {type(path).__name__}.")
    try:
        if hasattr(path, "read"):
            return _drained(path)
        with open(os.path.expanduser(path), "rb") as file:
            status = os.fstat(file.fileno())
            FILE_BYTES.check(status.st_size)
            return file.read() if stat.S_ISREG(status.st_mode) else _drained(file)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        name = getattr(path, "name", "the file") if hasattr(path, "read") else os.fspath(path)
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name!r}: {cause}.") from None


def _drained(stream: Any) -> bytes:
    """All of a stream, whose size is not known until it ends."""
    pieces, size = [], 0
    while piece := stream.read(_PIECE_BYTES):
        pieces.append(piece.encode() if isinstance(piece, str) else piece)
        size += len(piece)
        FILE_BYTES.check(size)
    return b"".join(pieces)


def _frame(grid: Grid, request: Request) -> tuple[pd.DataFrame, Places]:
    if not grid.size:
        raise InputError("The file has no rows of data.")
    values = _values(grid, request)
    # A total may stand below subtotals, which are then found in their turn.
    while request.totals is None and (count := count_summaries(grid, values.values())):
        grid = grid.without_summaries(count)
        values = _values(grid, request)
    if grid.omissions:
        warn(report(grid.omissions, grid.places.wording))
    return pd.DataFrame(values, copy=False), grid.places


def _values(grid: Grid, request: Request) -> dict[str, Any]:
    return {
        name: to_values(Column(name, grid.columns[index], grid.places), grid.marks, request)
        for name, index in _selection(grid, request).items()
    }


def _selection(grid: Grid, request: Request) -> dict[str, int]:
    """The index of each column to return, by its name in the result."""
    present = {
        index: name or f"column{index + 1}"
        for index, name in enumerate(grid.names)
        if name or (index in grid.columns and not grid.columns[index].empty().all())
    }
    if not present:
        raise InputError("The file is empty: it has no names and no values.")
    places: dict[str, list[int]] = {}
    for index, name in present.items():
        places.setdefault(name, []).append(index)
    for name in request.text:
        find_column(places, clean(name))
    selection = {}
    for name in request.chosen(places):
        first, *others = places[name if name in places else find_column(places, clean(name))]
        if others:
            raise InputError(
                f"The header row repeats the name {quoted(present[first])}, in columns "
                f"{first + 1} and {others[0] + 1}, so it is ambiguous. Rename one of them."
            )
        selection[name] = first
    return selection
