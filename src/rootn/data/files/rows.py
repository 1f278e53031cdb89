"""Where each row of a text file lies, and how many cells it has.

pandas counts no lines and pads a short row without a word, so both are worked out here.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rootn.data.files.cells import clean, quoted
from rootn.data.files.records import FileRow
from rootn.runtime.arrays import IntArray
from rootn.runtime.errors import InputError

# A comparison over this much stays in the processor's cache; one over a whole file does not.
_CACHED_BYTES = 2**20


def split(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's starting line and cells, where the first of ``lines`` is number ``first``."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for cells in reader:
            if separator == " " and cells[-1:] == [""]:
                cells.pop()
            yield line, cells
            line = first + reader.line_num
    except csv.Error:
        raise InputError(
            f"The row in line {line} has an endless cell. Check it for a quotation mark that is "
            "never closed."
        ) from None


def records(lines: Iterable[str], separator: str, first: int) -> Iterator[FileRow]:
    for line, cells in split(lines, separator, first):
        if any(cells) and any(cleaned := list(map(clean, cells))):
            yield FileRow(line, cleaned)


class TextRows:
    """The rows of ``data`` from line ``first`` on, blank ones included, counted from 0."""

    def __init__(self, data: bytes, first: int, separator: str) -> None:
        self._data, self._separator = data, separator
        starts = _line_starts(data)[first - 1 :]
        self.lines, self.widths = _shapes(data, starts[0], first, separator)
        self._bounds, self._spanning = starts, []
        if len(self.lines) < len(starts) - 1:  # Some cell holds a line break.
            self._bounds = np.append(starts[self.lines - first], len(data))
            spans = np.diff(self.lines, append=first + len(starts) - 1)
            self._spanning = np.flatnonzero(spans > 1).tolist()

    def text(self, row: int) -> str:
        return self._data[self._bounds[row] : self._bounds[row + 1]].decode()

    def is_blank(self, row: int) -> bool:
        return not clean(self.text(row).replace(self._separator, "").replace('"', ""))

    def backwards(self) -> Iterator[FileRow]:
        for row in range(len(self.lines) - 1, -1, -1):
            lines = io.StringIO(self.text(row), newline="\n")
            yield from records(lines, self._separator, int(self.lines[row]))

    def regular(self, end: int, width: int, named: int) -> tuple[io.BytesIO, IntArray]:
        """A stream that begins with the rows before ``end``, and their numbers.

        Each must have ``width`` cells, or be blank. ``named`` is the header's width.
        """
        self._refuse_stray_quotes(end, width)
        bounds, widths = self._bounds[: end + 1], self.widths[:end]
        if width > 1 and (widths == width).all():
            stream = io.BytesIO(self._data)
            stream.seek(bounds[0])
            return stream, np.arange(end)
        octets, lengths = np.frombuffer(self._data, np.uint8), np.diff(bounds)
        # A row of nothing but its separators and its line end is blank.
        kept = lengths > np.maximum(widths, 1) + (octets[bounds[1:] - 2] == ord("\r"))
        for row in np.flatnonzero(kept & (widths != width)).tolist():
            if not self.is_blank(row):
                raise self.ragged(row, named if widths[row] != named else width)
            kept[row] = False
        body = octets[bounds[0] : bounds[-1]][np.repeat(kept, lengths)]
        return io.BytesIO(body.tobytes()), np.flatnonzero(kept)

    def ragged(self, row: int, width: int) -> InputError:
        count = int(self.widths[row])
        if count < width:
            fix = "Give it a cell for each column, or delete it if it is a note."
        else:
            fix = "Name every column, and put quotes around any cell that holds the separator."
        return self._error(
            row, f"is ragged: it has {count} cell{'s' * (count != 1)}, and not {width}. {fix}"
        )

    def unclosed(self, row: int) -> InputError:
        return self._error(row, "opens a quotation mark and does not close it. Close or remove it.")

    def _refuse_stray_quotes(self, end: int, width: int) -> None:
        """One such as a ditto mark turns whole rows into a cell."""
        for row in self._spanning:
            lines = self.text(row).splitlines()
            if row < end and all(line.count(self._separator) == width - 1 for line in lines):
                raise self.unclosed(row)

    def _error(self, row: int, cause: str) -> InputError:
        start = self.text(row).partition("\n")[0].strip()
        return InputError(f"The row in line {self.lines[row]}, {quoted(start)}, {cause}")


def _shapes(data: bytes, start: int, first: int, separator: str) -> tuple[IntArray, IntArray]:
    """Each row's first line and its number of cells, from byte ``start``, in line ``first``."""
    # What is left is the line ends, the separators, and the quotes that enclose any of them.
    content = bytes(set(range(256)) - set(f'\n"{separator}'.encode()))
    skipped = len(data[:start].translate(None, content))
    outline = data.translate(None, content)[skipped:].replace(b'""', b"")
    if separator != " " and b'"' not in outline:
        widths = np.diff(_line_starts(outline))
        return np.arange(first, first + len(widths)), widths
    if separator != " " and _quotes_open_cells(data, start, separator):
        marks = np.frombuffer(outline, np.uint8)
        is_quote, is_end = marks == ord('"'), marks == ord("\n")
        ends_cell = ~(np.logical_xor.accumulate(is_quote) | is_quote)
        last_lines = np.flatnonzero(ends_cell[is_end])
        widths = np.diff(np.flatnonzero(is_end[ends_cell]), prepend=-1)
        return first + np.append(0, last_lines[:-1] + 1), widths
    rows = split(
        io.TextIOWrapper(io.BytesIO(data[start:]), "utf-8", newline="\n"), separator, first
    )
    shapes: Any = np.fromiter(((line, len(cells)) for line, cells in rows), np.dtype((np.int64, 2)))
    return shapes[:, 0], shapes[:, 1]


def _quotes_open_cells(data: bytes, start: int, separator: str) -> bool:
    """Whether quotes pair up and enclose cells, so that counting them tells what is inside."""
    octets = np.frombuffer(data, np.uint8)
    quotes = start + np.flatnonzero(octets[start:] == ord('"'))
    before = octets[quotes[::2] - 1]  # For the first byte this is the last, which ends a line.
    return len(quotes) % 2 == 0 and bool(np.isin(before, list(f'\n"{separator}'.encode())).all())


def _line_starts(data: bytes) -> IntArray:
    """Where each line starts, and the last one ends."""
    octets = np.frombuffer(data, np.uint8)
    starts = (
        np.flatnonzero(octets[at : at + _CACHED_BYTES] == ord("\n")) + (at + 1)
        for at in range(0, len(data), _CACHED_BYTES)
    )
    return np.concatenate([np.zeros(1, np.int64), *starts])
