"""The rows at either end of a table, which are read one by one to see what they are."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, islice

from rootn.data.files.cells import MISSING, quoted
from rootn.data.files.values import is_gap, is_value
from rootn.data.tables import name_key

# Enough rows to get past any title or notes. Of a wide file, fewer rows and columns tell as much.
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS, _MOST_COLUMNS = 200, 10, 20_000, 200

_KEYWORD = (
    r"(?:data )?sources?|(?:foot)?notes?|n\.?b\.?|remarks?|comments?|legend|key|abbreviations"
    r"|quellen?|anmerkung(?:en)?|hinweis|fuente|fonte|notas?|bron"
)
_HEADED_REMARK = re.compile(rf"(?:{_KEYWORD}) ?:|[^:]+:$", re.IGNORECASE)
_REMARK = re.compile(
    rf"(?:{_KEYWORD})$|[#*†‡§©¹²³]+ ?[^\W\d]|[#*†‡©]+ |```|[-=_*~]{{4,}}$|end of |copyright "
    r"|(?:generated|exported|downloaded|created|printed|retrieved|(?:last )?updated)[ :]"
    r"|[(\[]?\d+ (?:rows?|records?)\b",
    re.IGNORECASE,
)


def is_word(text: str) -> bool:
    return text not in MISSING and not is_gap(text) and not is_value(text)


@dataclass(frozen=True)
class FileRow:
    """A row that is not blank: the line on which it starts, and its cleaned cells."""

    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def __str__(self) -> str:
        return quoted(", ".join(self.filled))

    @cached_property
    def columns(self) -> list[int]:
        """Those that it fills; of a wide row, the first."""
        return list(islice(compress(count(), self.cells), _MOST_COLUMNS))

    @cached_property
    def filled(self) -> list[str]:
        return [self.cells[column] for column in self.columns]

    @cached_property
    def has_values(self) -> bool:
        return any(map(is_value, self.filled))

    @property
    def is_headed_remark(self) -> bool:
        """As "Source: ..." is, with its colon."""
        return bool(_HEADED_REMARK.match(self.filled[0]))

    @property
    def opens_as_remark(self) -> bool:
        """Beside a value it takes a colon, since a visit may be called "End of study"."""
        first, *others = self.filled
        return self.is_headed_remark or (
            bool(_REMARK.match(first)) and not any(map(is_value, others))
        )

    def holds(self, names: Sequence[str]) -> bool:
        return set(map(name_key, names)) <= set(map(name_key, self.cells))

    def is_apart_from(self, above: "FileRow") -> bool:
        """Whether a blank row lies between them."""
        return self.line > above.line + 1 + sum(cell.count("\n") for cell in above.cells)


def first_few(records: Iterable[FileRow]) -> list[FileRow]:
    """As many as it takes to judge one end of a table."""
    few: list[FileRow] = []
    cells = 0
    for record in records:
        few.append(record)
        cells += len(record.cells)
        if len(few) == _MOST_ROWS or (cells > _MOST_CELLS and len(few) >= _LEAST_ROWS):
            break
    return few


def above_notes(records: list[FileRow]) -> list[FileRow]:
    """Without a last run of mere text, which in a short file could outvote the table itself."""
    end = len(records)
    while end and not records[end - 1].has_values:
        end -= 1
    while end and records[end - 1].opens_as_remark:
        end -= 1
    table, rest = records[:end], records[end:]
    if not rest or sum(record.has_values for record in table[-2:]) < 2:
        return records
    is_marked = rest[0].opens_as_remark or rest[0].is_apart_from(table[-1])
    sparse = sum(len(record.filled) < max(2, len(table[-1].filled)) for record in rest)
    is_headed = not all(record.has_values for record in table) or len(table) > len(rest)
    return table if is_marked and is_headed and 2 * sparse >= len(rest) else records


class ColumnKinds:
    """What the columns mostly hold, judged by the later half of some rows."""

    def __init__(self, records: list[FileRow]) -> None:
        self.bulk = records[len(records) // 2 :]
        self.used: list[int] = []
        """The columns that are mostly filled."""
        self.valued: list[int] = []
        """The columns of numbers or dates."""
        for column in range(max(len(record.cells) for record in self.bulk)):
            texts = [record[column] for record in self.bulk if record[column]]
            if 2 * len(texts) >= len(self.bulk):
                self.used.append(column)
            if texts and 2 * sum(map(is_value, texts)) >= sum(map(is_word, texts)) + 1:
                self.valued.append(column)
            if len(self.used) == _MOST_COLUMNS:
                break
        self.labelled = [column for column in self.used if column not in self.valued]
