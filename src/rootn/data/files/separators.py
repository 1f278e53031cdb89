"""Which mark separates the cells of a text file."""

import re
from collections import Counter
from collections.abc import Iterable

from rootn.data.files.cells import clean, quoted
from rootn.data.files.records import FileRow, above_notes, first_few, is_word
from rootn.data.files.rows import records
from rootn.data.files.values import is_value
from rootn.runtime.errors import InputError

NO_SEPARATOR = "\x1f"
"""Stands for the separator of a single column."""

# A comma comes late, as it is also a decimal mark and the commonest of these in text.
_USUAL = "\t;|,"
_DECLARED = re.compile(r'"?sep=([\t;|,:])"?\W*')
_DECIMAL_COMMA = re.compile(r"-?\d+(?:,\d+)?")
_PIECE = re.compile(f"[{_USUAL}]")
# The start of a line shows its separator. All of a long one, cut at the wrong mark, would be one
# cell too large for the csv module.
_LINE_START = re.compile(
    rf"(?:[^{_USUAL}]*+[{_USUAL}]){{100}}|(?=[^{_USUAL}]*+$) *+(?:[^ ]++ ++){{100}}|.{{10000}}"
)


def declared_separator(line: str) -> str | None:
    """The mark in a first line such as "sep=;", which some programs write for Excel."""
    match = _DECLARED.fullmatch(line)
    return match[1] if match else None


def find_separator(text: Iterable[str], first: int) -> str:
    """The mark that splits most rows and also the header. ``text`` begins at line ``first``."""
    lines = _table_lines(text, first)
    splitting = {}
    for mark in _USUAL:
        rows = _records(lines, mark, first) if any(mark in line for line in lines) else []
        bulk = rows[len(rows) // 2 :]
        if bulk and 2 * sum(len(row.cells) > 1 for row in bulk) >= len(bulk):
            splitting[mark] = rows
    for mark, rows in splitting.items():
        if any(len(row.cells) > 1 and _is_wordy(row) for row in rows) and mark != ",":
            return mark
    if "," in splitting and _is_one_column(lines, first):
        return NO_SEPARATOR
    if len(splitting) == 1:
        return next(iter(splitting))
    if splitting:
        # With no header of words, prefer the mark that sets most values apart.
        return max(splitting, key=lambda mark: sum(map(_values, splitting[mark])))
    return " " if _is_spaced(lines, first) else NO_SEPARATOR


def _table_lines(text: Iterable[str], first: int) -> list[str]:
    """The first lines, shortened, without any notes below the table."""
    lines: list[str] = []

    def pieces(line: str) -> FileRow:
        if start := _LINE_START.match(line):
            line = start[0] + '"' * (start[0].count('"') % 2) + "\n"
        lines.append(line)
        cells = [clean(piece).strip('"') for piece in _PIECE.split(line)]
        return FileRow(first + len(lines) - 1, cells)

    rows = above_notes(first_few(row for row in map(pieces, text) if row.filled))
    return lines[: rows[-1].line - first + 1] if rows else []


def _records(lines: list[str], separator: str, first: int) -> list[FileRow]:
    return list(records(lines, separator, first))


def _values(record: FileRow) -> int:
    return sum(map(is_value, record.cells))


def _is_wordy(record: FileRow) -> bool:
    pieces = _PIECE.split(",".join(record.cells))
    return not any(is_value(piece.strip()) for piece in pieces)


def _is_one_column(lines: list[str], first: int) -> bool:
    """Whether the commas are those within numbers or dates, below a header that has none."""
    rows = _records(lines, NO_SEPARATOR, first)
    start = next((index for index, row in enumerate(rows) if is_value(row[0])), 0)
    texts = [row[0] for row in rows[start:]]
    if not start or 2 * sum(map(is_value, texts)) < len(texts):
        return False
    names = [row for row in rows[:start] if is_word(row[0])]
    if not names or any(
        re.search(r",\S", row[0]) or '",' in lines[row.line - first] for row in names
    ):
        return False
    if "," not in names[-1][0]:
        return True
    padded = any(re.search(r",0\d", text) or "," not in text for text in texts)
    if padded and all(map(_DECIMAL_COMMA.fullmatch, texts)):
        raise InputError(
            f"The header {quoted(names[-1][0])} in line {names[-1].line} is ambiguous: the rows "
            'below may be two columns, or one with decimal commas. Use separator="," for two or '
            'separator=";" for one.'
        )
    return False


def _is_spaced(lines: list[str], first: int) -> bool:
    """Whether spaces set apart values, and as many names."""
    whole = _records(lines, NO_SEPARATOR, first)
    rows = _records(lines, " ", first)
    bulk = rows[len(rows) // 2 :]
    if not bulk:
        return False
    width = Counter(len(row.cells) for row in bulk).most_common(1)[0][0]
    named = any(len(row.cells) in (width, width - 1) and _is_wordy(row) for row in rows)
    # "1 234" and "31 Jan 2024" are single values, unless there are as many names as pieces.
    if all(is_value(row[0]) for row in whole[len(whole) // 2 :]):
        return width > 1 and any(len(row.cells) == width and _is_wordy(row) for row in rows[:1])
    return width > 1 and any(map(_values, bulk)) and (named or not _is_wordy(rows[0]))
