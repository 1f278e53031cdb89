"""Numbers as people write them, with a decimal mark that is proved and never guessed."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rootn.data.files.cells import Column, Marks
from rootn.runtime.arrays import FloatArray

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | str.maketrans("−–\u00a0\u202f\u2009’", "--   '")
_INFINITE = re.compile(r"([-+]?)(?:inf|infinity|∞)", re.IGNORECASE)
# A value with a qualifier, such as <0.5 or (12), belongs among numbers but cannot be used as one.
_QUALIFIED = re.compile(r"[<>≤≥~(]=? ?[-+$€£]?[\d.,]*\d ?\)?|[-+]?[\d.,]*\d ?[-*]+")
_OTHER = {".": ",", ",": "."}
_CHOICE = 'decimal="." or decimal=","'


def _pattern(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{_OTHER[mark]} '])(?:\d{{2,3}}(?P=gap))*\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+]?)(?:(?P<before>[$€£¥]) ?(?P<late_sign>-?))?(?=[{mark}]?\d)"
        rf"(?P<whole>\d*|{grouped})(?:[{mark}](?P<part>\d*))?(?:[eE](?P<power>[-+]?\d{{1,9}}))?"
        r"(?: ?(?P<after>[$€£¥%]))?",
        re.ASCII,
    )


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}


class NumberText(NamedTuple):
    """A text's value under each decimal mark; None where it is no number."""

    point: float | None
    comma: float | None
    unit: str = ""

    def under(self, mark: str) -> float | None:
        return self.point if mark == "." else self.comma

    @property
    def is_number(self) -> bool:
        return self.point is not None or self.comma is not None

    @property
    def proves(self) -> str | None:
        """The only decimal mark under which this is a number."""
        if (self.point is None) == (self.comma is None):
            return None
        return "." if self.comma is None else ","

    @property
    def is_ambiguous(self) -> bool:
        return self.proves is None and self.point != self.comma


def read_number(text: str) -> NumberText:
    if not text.isascii():
        text = text.translate(_PLAIN)
    if infinite := _INFINITE.fullmatch(text):
        value = -math.inf if infinite[1] == "-" else math.inf
        return NumberText(value, value)
    point, comma = _PATTERNS["."].fullmatch(text), _PATTERNS[","].fullmatch(text)
    either = point or comma
    unit = (either["before"] or "") + (either["after"] or "") if either else ""
    return NumberText(_value(point), _value(comma), unit)


def is_qualified(text: str) -> bool:
    return _QUALIFIED.fullmatch(text) is not None


def proven_marks(texts: Iterable[str]) -> frozenset[str]:
    marked = {text for text in texts if not text.isdigit()}
    return frozenset(mark for text in marked if (mark := read_number(text).proves))


def to_numbers(
    column: Column, readings: list[NumberText], marks: Marks, decimal: str | None
) -> FloatArray:
    """The value of each of the column's texts, NaN for those that are no numbers."""
    _require_one_unit(column, readings)
    mark = decimal or _decimal_mark(column, readings, marks)
    column.refuse(
        [reading.proves == _OTHER[mark] for reading in readings],
        f'which is no number where the decimal mark is "{mark}". Use one mark in the whole column.',
    )
    return np.array([reading.under(mark) for reading in readings], dtype=np.float64)


def _value(match: re.Match[str] | None) -> float | None:
    if match is None or (match["sign"] and match["late_sign"]):
        return None
    whole = match["whole"].replace(match["gap"], "") if match["gap"] else match["whole"]
    # Moving the exponent keeps a percentage correctly rounded, which dividing would not.
    power = int(match["power"] or 0) - 2 * (match["after"] == "%")
    return float(f"{match['late_sign'] or match['sign']}{whole}.{match['part'] or ''}e{power}")


def _require_one_unit(column: Column, readings: list[NumberText]) -> None:
    units = {reading.unit for reading in readings if reading.is_number}
    if column.cells.has_numbers:
        units.add("")
    if len(units) > 1:
        column.refuse(
            [reading.unit == max(units) for reading in readings],
            f"but not all of its numbers carry {max(units)!r}. Write them all in one unit.",
        )


def _decimal_mark(column: Column, readings: list[NumberText], marks: Marks) -> str:
    cells = column.cells
    counts = cells.counts
    votes = {
        mark: int(counts[np.array([reading.proves == mark for reading in readings])].sum())
        for mark in _OTHER
    }
    if marks.parsed:
        votes[marks.parsed] += int((np.floor(cells.numbers) < cells.numbers).sum())
    pairs = list(zip(cells.texts, readings, strict=True))
    if any(votes.values()):
        mark = max(votes, key=votes.__getitem__)
    elif len(marks.seen) == 1:
        (mark,) = marks.seen
    else:
        mark = "."
    settled = any(votes.values()) or marks.seen == {mark} or _point_will_do(column, readings, marks)
    # Among 2.5 and 3.1, "1,234" may be a slip: only a cell such as 1,234.5 proves thousands.
    groups = any(reading.proves == mark and _OTHER[mark] in text for text, reading in pairs)
    doubtful = [
        reading.is_ambiguous and not (groups if _OTHER[mark] in text else settled)
        for text, reading in pairs
    ]
    if any(doubtful):
        row = cells.rows_with(doubtful)[0]
        point, comma, _ = readings[cells.codes[row]]
        raise column.error(
            row,
            f"which is ambiguous: it could mean {point:g} or {comma:g}. "
            f"Give the decimal mark: {_CHOICE}.",
        )
    return mark


def _point_will_do(column: Column, readings: list[NumberText], marks: Marks) -> bool:
    """Whether 1.234 is a decimal for want of other signs. Beside 987 it may be thousands."""
    whole = [reading.point or 0.0 for reading in readings if reading.point == reading.comma]
    hundreds = (np.abs(np.append(column.cells.numbers, whole)) >= 100).any()
    return marks.point_is_usual and not marks.seen and not hundreds
