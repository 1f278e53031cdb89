"""Text with separators: its layout from the rows at either end, then its cells from pandas."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from rootn.data.files.cells import MISSING, Cells, Grid, Marks, Places
from rootn.data.files.dates import read_date
from rootn.data.files.footer import find_footer
from rootn.data.files.header import Layout, find_layout
from rootn.data.files.numbers import proven_marks
from rootn.data.files.records import first_few, is_word
from rootn.data.files.request import Request
from rootn.data.files.rows import TextRows, records
from rootn.data.files.separators import NO_SEPARATOR, declared_separator, find_separator
from rootn.data.files.values import is_gap
from rootn.runtime.arrays import IntArray
from rootn.runtime.errors import InputError

_ENCODINGS = ("utf-8", "windows-1252")
# pandas gets this many cells at a time, so that Ctrl-C is heard and an odd cell slows only a few.
_CELLS_AT_ONCE, _LEAST_ROWS_AT_ONCE = 2**18, 1000
# Until a file proves its decimal mark, pandas is given one that no number has.
_NO_DECIMAL = "\x01"
# Before version 3.1, pandas' default parser can be wrong in the last digit.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_BLANK, _TRAILER_BYTES = b" \t\r\n,;", 1000
_BARE_RETURN = re.compile(rb"\r(?!\n)")


def read_delimited(content: bytes, request: Request) -> Grid:
    data = _normalised(content, request.encoding)
    declared = declared_separator(next(_lines(data, 1)))
    first = max(request.header or 1, 2 if declared else 1)
    separator = request.separator or declared or find_separator(_lines(data, first), first)
    if separator == NO_SEPARATOR and b'""' in data:
        # Programs write a lone missing value so, to tell it from a blank row.
        data = re.sub(rb'(?m)^""(?=\r?$)', b"NA", data)
    head = first_few(records(_lines(data, first), separator, first))
    layout = find_layout(head, request, "line {}")
    rows = TextRows(data, layout.rows[0].line, separator)
    footer = find_footer(first_few(rows.backwards())[::-1], layout, request.totals)
    end = int(np.searchsorted(rows.lines, footer[0].line)) if footer else len(rows.lines)
    layout = layout.above(footer)

    width, named = _width(layout), len(layout.names)
    names = (layout.names + [""] * width)[:width]
    needed = sorted({*request.needed(names), *range(named, width)})
    marks = _marks(layout, needed, separator, request.decimal)
    body, kept = rows.regular(end, width, named)
    if not len(kept):
        raise InputError("The file has no rows of data.")
    try:
        columns = _parsed(body, len(kept), separator, marks.parsed, layout, names, needed, request)
    except pd.errors.ParserError:
        raise rows.unclosed(end - 1) from None
    for index in range(named, width):
        if not (empty := columns[index].empty()).all():
            raise rows.ragged(kept[empty.argmin()], named)
    lines = rows.lines[: len(kept)] if len(kept) == end else rows.lines[kept]
    grid = Grid(names, columns, Places(lines), marks, (*layout.omissions, *footer))
    return _without_blank_rows(grid, rows, kept)


def _normalised(content: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, with every line ended by a line feed."""
    data = content
    if encoding is not None or not content.isascii():
        data = _decoded(content, encoding).removeprefix("\ufeff").encode(errors="backslashreplace")
    if b"\0" in data:
        if b"\0\0" in data:
            line = data.count(b"\n", 0, data.index(b"\0\0")) + 1
            raise InputError(
                f"Line {line} holds bytes that are not text: the file is damaged, compressed or "
                "of another kind. Save it as CSV, xlsx or Parquet."
            )
        data = data.replace(b"\0", b"")
    data = data.removesuffix(b"\x1a")  # Old Windows programs end a file so.
    if b"\r" in data and _BARE_RETURN.search(data):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data[-_TRAILER_BYTES:].strip(_BLANK):  # A spreadsheet may save a million empty rows.
        data = data[: data.find(b"\n", len(data.rstrip(_BLANK))) + 1 or None]
    return data if data.endswith(b"\n") else data + b"\n"


def _decoded(content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding)
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"Line {line} is not text in encoding={encoding!r}. Name the encoding in which the "
                "file was saved."
            ) from None
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    # Any other is a detector's guess, which depends on what is installed and is poor on numbers.
    marked = decoded.detector.sniffed_encoding
    is_known = decoded.original_encoding in ((marked,) if marked else _ENCODINGS)
    if not is_known or decoded.contains_replacement_characters:
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or "
            'name its encoding, as with encoding="cp932".'
        )
    return decoded.unicode_markup or ""


def _lines(data: bytes, first: int) -> Iterator[str]:
    return map(bytes.decode, islice(io.BytesIO(data), min(first, len(data) + 1) - 1, None))


def _width(layout: Layout) -> int:
    """The header's width or, where only empty cells can make the difference, that of most rows."""
    usual = Counter(len(row.cells) for row in layout.rows).most_common(1)[0][0]
    return len(layout.names) if any(layout.names[usual:]) else usual


def _marks(layout: Layout, needed: list[int], separator: str, decimal: str | None) -> Marks:
    columns = {*layout.kinds.used, *needed}
    seen = proven_marks(row[column] for row in layout.rows for column in columns)
    if decimal is None and len(seen) == 1:
        (decimal,) = seen
    elif decimal is None and not seen and separator == ",":
        decimal = "."
    return Marks(seen, None if decimal == separator else decimal, point_is_usual=separator != ";")


def _parsed(
    body: io.BytesIO,
    count: int,
    separator: str,
    decimal: str | None,
    layout: Layout,
    names: list[str],
    needed: list[int],
    request: Request,
) -> dict[int, Cells]:
    """The ``needed`` columns, with their numbers read by pandas unless they begin as text."""
    textual, gaps = {}, {}
    for index in needed:
        texts = [row[index] for row in layout.rows]
        is_text = request.is_text(names[index] or f"column{index + 1}")
        if is_text or read_date(texts[0]) or any(map(is_word, texts[:10])):
            textual[index] = object
        elif found := set(filter(is_gap, texts)):
            gaps[index] = MISSING | found
    with pd.read_csv(
        body,
        nrows=count,
        sep=separator,
        decimal=decimal or _NO_DECIMAL,
        names=range(len(names)),
        usecols=needed,
        index_col=False,
        dtype=textual,
        na_values=dict.fromkeys(needed, MISSING) | gaps if gaps else MISSING,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=body.getvalue().find(b" ", body.tell()) >= 0,  # It slows the parser.
        low_memory=False,
        chunksize=max(_CELLS_AT_ONCE // len(names), _LEAST_ROWS_AT_ONCE),
        **_EXACT,
    ) as frames:
        pieces = [[_cells(values.to_numpy()) for _, values in frame.items()] for frame in frames]
    return dict(zip(needed, map(Cells.joined, zip(*pieces, strict=True)), strict=True))


def _cells(values: np.ndarray) -> Cells:
    if values.dtype.kind in "iuf":
        return Cells.of_numbers(values)
    return Cells.of_texts(*pd.factorize(values))


def _without_blank_rows(grid: Grid, rows: TextRows, kept: IntArray) -> Grid:
    blank = np.ones(len(kept), bool)
    for cells in grid.columns.values():
        blank &= cells.empty()
        if not blank.any():
            return grid
    # A row of NAs is not blank: its values are missing.
    blank[blank] = list(map(rows.is_blank, kept[blank].tolist()))
    return grid.take(~blank)
