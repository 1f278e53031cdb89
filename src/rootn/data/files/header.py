"""Which of a file's first rows names the columns, and where the data begin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rootn.data.files.omissions import TITLES, UNITS, Omission
from rootn.data.files.records import ColumnKinds, FileRow, above_notes, is_word
from rootn.data.files.request import Request
from rootn.data.files.values import is_gap, is_value
from rootn.runtime.errors import InputError
from rootn.runtime.limits import FILE_COLUMNS

_UNIT = (
    r"[Mkcdmµμunp]?(?:m[23²³]?|g|l|L|s|mol|M|Pa|V|W|Wh|Hz|J|N|cal|Eq|I?U|Gy|Sv|Bq)|°[CF]?|deg ?[CF]"
    r"|%|‰|[$€£]|USD|EUR|GBP|pp[mb]|mmHg|hPa|m?bar|psi|[br]pm|dB|ft|lbs?|oz|mph|ha|K|t|d|hr?s?"
    r"|mins?|secs?|yrs?|percent"
    r"|(?:second|minute|hour|day|week|month|year|metre|meter|gram|degree|count|unit)s?"
)
_UNITS = re.compile(rf"\([^\d<>-].*\)|\[[^\d<>-].*\]|(?:{_UNIT})(?:/(?:{_UNIT}))*")
_BRACKETED = ("(", "[")
_NO_UNIT = re.compile(r"[(\[]?[-–—=]*[)\]]?")
_RULE = re.compile(r":?[-=]{3,}:?")
_YEAR = re.compile(r"(?:18|19|20)\d\d")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """Empty for a column that has no name."""
    rows: list[FileRow]
    """The first rows of data."""
    kinds: ColumnKinds
    header_line: int = 0
    omissions: tuple[Omission, ...] = ()

    def above(self, footer: Sequence[Omission]) -> "Layout":
        """Without the rows of ``footer``, which in a short file are among the first."""
        rows = [row for row in self.rows if not footer or row.line < footer[0].line]
        if not rows:
            raise InputError("The file has no rows of data.")
        return replace(self, rows=rows)


def find_layout(head: list[FileRow], request: Request, wording: str) -> Layout:
    """``head`` starts at the header's line if the user gave one; ``wording`` names a line."""
    if not head:
        where = f" from {wording.format(request.header)} on" if request.header else ""
        raise InputError(f"The file is empty{where}: it has no rows of data.")
    FILE_COLUMNS.check(max(len(record.cells) for record in head))
    head = above_notes(head)
    kinds = ColumnKinds(head)
    if request.header is None:
        index = _Head(head, kinds, wording).header(request.columns)
    else:
        index = 0 if request.header else None
    if index is None:
        return Layout([""] * len(head[0].cells), head, kinds)
    rows = head[index + 1 :]
    omissions = [Omission(record.line, str(record), TITLES) for record in head[:index]]
    while len(rows) > 1 and _is_units(rows[0], kinds):
        omissions.append(Omission(rows[0].line, str(rows[0]), UNITS))
        rows = rows[1:]
    if not rows:
        raise InputError(
            f"There are no rows of data below the header in {wording.format(head[index].line)}."
        )
    names = [" ".join(name.split()) for name in head[index].cells]
    return Layout(names, rows, kinds, head[index].line, tuple(omissions))


class _Head:
    """The first rows, judged against the kind of cell that each column mostly holds."""

    def __init__(self, records: list[FileRow], kinds: ColumnKinds, wording: str) -> None:
        self.records, self.kinds, self.wording = records, kinds, wording
        self.used, self.valued = kinds.used, kinds.valued
        self.start = next((i for i, record in enumerate(records) if self._is_data(record)), None)

    def header(self, wanted: Sequence[str]) -> int | None:
        """The header's index among the records; None for a bare column of values."""
        records, start = self.records, self.start
        if wanted and (named := self._named(wanted)) is not None:
            return named
        if start is None:
            return max(range(len(records)), key=lambda index: self._words(records[index]))
        spanning = [index for index in range(start) if self._spans(records[index])]
        if spanning:
            return self._best(spanning)
        if self._is_years(records[start]):
            return start
        if start == 0 and len(self.used) == 1:
            return None
        line = records[start].line
        raise InputError(
            f"No header names the columns: {self.wording.format(line)} holds {records[start]}, "
            f"which looks like data. Use header={line} if those are the names, or header=0 to "
            "call the columns column1, column2 and so on."
        )

    def _named(self, wanted: Sequence[str]) -> int | None:
        records, start = self.records, self.start or 0
        for index in (*range(start - 1, -1, -1), start):
            if records[index].holds(wanted):
                return index
        # Below what looks like data, only a whole row of words can be the header.
        full = (
            index
            for index, record in enumerate(records)
            if self._words(record) >= len(self.used) and record.holds(wanted)
        )
        return next(full, None)

    def _best(self, indices: list[int]) -> int:
        records = self.records
        indices = indices[:1] + [
            index
            for above, index in pairwise(indices)
            if index > above + 1 or not _is_units(records[index], self.kinds)
        ]
        most = max(self._words(records[index]) for index in indices)
        *others, last = (index for index in indices if self._words(records[index]) == most)
        if others and not _is_title(records[others[-1]], records[last]):
            first, second = records[others[-1]], records[last]
            raise InputError(
                f"The header is ambiguous: {self.wording.format(first.line)} holds {first}, and "
                f"the row in {self.wording.format(second.line)} holds {second}. If the second "
                f"has the names, use header={second.line}; if it has units or a stray word where "
                "a number belongs, delete or correct it."
            )
        return last

    def _is_data(self, record: FileRow) -> bool:
        texts = [record[column] for column in self.valued]
        filled = sum(bool(record[column]) for column in self.used)
        return (
            any(map(is_value, texts))
            and not any(map(is_word, texts))
            and filled >= min(3, len(self.used))
            and not record[0].endswith(":")
        )

    def _spans(self, record: FileRow) -> bool:
        # Row labels often have no name, and a title fills nothing but their column.
        columns = self.used[1:] or self.used
        filled = sum(bool(record[column]) for column in columns)
        return 2 * filled >= len(columns) and self._words(record) > 0 and record[0][-1:] != ":"

    def _words(self, record: FileRow) -> int:
        return sum(map(is_word, {record[column] for column in self.used}))

    def _is_years(self, record: FileRow) -> bool:
        """Whether years head columns of other values."""
        return all(_YEAR.fullmatch(record[column]) for column in self.valued) and not any(
            _YEAR.fullmatch(self.kinds.bulk[-1][column]) for column in self.valued
        )


def _is_units(record: FileRow, kinds: ColumnKinds) -> bool:
    """Whether a row gives units, or is a rule, and is not an observation with missing values."""
    if all(map(_RULE.fullmatch, record.filled)):
        return not any(record.filled[0] in row.cells for row in kinds.bulk if row is not record)
    if not any(record[column] for column in kinds.valued):
        return False
    units = [column for column in record.columns if not _NO_UNIT.fullmatch(record[column])]
    if not units:
        # Dashes alone are missing values, unless the row lacks the labels that observations have.
        has_labels = not kinds.labelled or any(record[column] for column in kinds.labelled)
        return not has_labels or not all(map(is_gap, record.filled))
    # Above labels, "m" or "g" is one of them.
    return all(
        _UNITS.fullmatch(record[column])
        and (column not in kinds.labelled or record[column].startswith(_BRACKETED))
        for column in units
    )


def _is_title(record: FileRow, below: FileRow) -> bool:
    """Whether a row reads as a remark on the table that ``below`` heads."""
    text, names = " ".join(record.cells), " ".join(below.cells)
    if not all(name.lstrip("#_ ")[:1].isalpha() for name in below.cells if name):
        return False
    is_prose = len(text.split()) > len(names.split()) and not text.rstrip().endswith((")", "]"))
    return below.line > record.line + 1 or text[0] == "#" or record.opens_as_remark or is_prose
