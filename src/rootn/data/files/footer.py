"""Where a table ends: the notes and summaries below it, known by their words and their place."""

import re
from itertools import pairwise

from rootn.data.files.header import Layout
from rootn.data.files.omissions import NOTES, SUMMARIES, Omission
from rootn.data.files.records import FileRow, is_word
from rootn.data.files.totals import SUMMARY, SUMMARY_OR_COMPANION
from rootn.data.files.values import is_value

# A cell is prose if it has this many more words than any above it.
_MORE_WORDS = 3


def find_footer(tail: list[FileRow], layout: Layout, totals: bool | None) -> list[Omission]:
    """Those of the last rows, ``tail``, that are not observations. The first is taken for one.

    The footer begins at a summary or a note that has no observation anywhere below it.
    """
    if totals is False:
        return []
    table, start = _Body(layout), len(tail)
    for index in range(len(tail) - 1, 0, -1):
        record = tail[index]
        is_companion = start == index + 1 < len(tail) and table.says(SUMMARY_OR_COMPANION, record)
        if is_companion or table.says(SUMMARY, record) or table.is_note(record, tail[index - 1]):
            start = index
        elif table.is_observation(record):
            break
    kinds = [SUMMARIES if table.says(SUMMARY_OR_COMPANION, row) else NOTES for row in tail[start:]]
    if totals and SUMMARIES not in kinds:
        start, kinds = start - 1, [SUMMARIES, *kinds]
    return [
        Omission(row.line, str(row), kind) for row, kind in zip(tail[start:], kinds, strict=True)
    ]


class _Body:
    """What the observations look like."""

    def __init__(self, layout: Layout) -> None:
        self._rows, self._first = layout.rows, layout.rows[0]
        self._used, self._valued = layout.kinds.used, layout.kinds.valued
        self._observations = list(filter(self.is_observation, layout.rows))

    def says(self, label: re.Pattern[str], record: FileRow) -> bool:
        """Whether such a label stands where a number or a date belongs, before any value."""
        for column in record.columns:
            if is_value(record[column]):
                break
            if label.fullmatch(record[column]) and is_value(self._first[column]):
                return True
        return False

    def is_observation(self, record: FileRow) -> bool:
        """Whether it has values, or in a table of labels has them all. "Rows, 4" is none."""
        if not self._valued:
            return all(record[column] for column in self._used)
        first = record.columns[0]
        is_keyed = first in self._valued and is_word(record[first]) and len(record.filled) < 3
        return any(is_value(record[column]) for column in self._valued) and not (
            is_keyed or self.says(SUMMARY_OR_COMPANION, record)
        )

    def is_note(self, record: FileRow, above: FileRow) -> bool:
        if record.is_headed_remark and not self._first.is_headed_remark:
            return True
        is_apart = record.is_apart_from(above) and not self._has_blank_rows(record)
        if self.is_observation(record):
            is_remark = record.opens_as_remark or self._is_prose(record)
            return is_apart and is_remark
        column = record.columns[0]
        if any(row[column] == record[column] for row in self._above(record)):
            return False
        if record.opens_as_remark:
            return True
        if not is_apart:
            return len(record.filled) == 1 < len(self._used) and self._is_prose(record)
        is_misplaced = any(is_word(record[column]) for column in self._valued)
        is_short = len(record.cells) <= max(self._used, default=0)
        is_lone_word = len(record.filled) == 1 and is_word(record[column])
        is_misfit = is_misplaced or is_short or is_lone_word
        return (is_misfit and not record.has_values) or self._is_prose(record)

    def _above(self, record: FileRow) -> list[FileRow]:
        return [row for row in self._observations if row.line < record.line]

    def _has_blank_rows(self, record: FileRow) -> bool:
        """Whether they part the observations too, and so do not mark the table's end."""
        last = max((row.line for row in self._above(record)), default=0)
        rows = [row for row in self._rows if row.line <= last]
        return any(below.is_apart_from(above) for above, below in pairwise(rows))

    def _is_prose(self, record: FileRow) -> bool:
        column = record.columns[0]
        longest = max((len(row[column].split()) for row in self._above(record)), default=1)
        return len(record[column].split()) >= longest + _MORE_WORDS
