"""A column of cells as numbers, dates, truth values or labels: whichever most of them are."""

import re
import unicodedata
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rootn.data.files.cells import Column, Marks, quoted, spell
from rootn.data.files.dates import read_date, read_iso, to_dates
from rootn.data.files.numbers import is_qualified, read_number, to_numbers
from rootn.data.files.request import Request
from rootn.runtime.arrays import BoolArray

# Among labels these may be meant ("none", "-"); among numbers or dates they mark a gap.
_GAPS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "#n/a", "nan", "-nan", "nat", "null", "none", "missing", "\\n"}
    | {".", "..", "...", "…", "-", "--", "---", "–", "—", "−", "?", ":", "*"}
)
# A spreadsheet's errors, in its commonest languages.
_ERROR = re.compile(
    r"#(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC|ERROR|BEZUG|WERT|ZAHL|VALEUR|NOMBRE|¡\w+)!"
    r"|#(?:NAME|NOM|¿\w+)\?|#NV|#GETTING_DATA|Err:\d{3}|#{4,}"
)
_MANY_TEXTS = 10_000
_TRUTH = {"true": 1.0, "false": 0.0}


@lru_cache(maxsize=4096)
def is_value(text: str) -> bool:
    return read_number(text).is_number or read_date(text) is not None


def is_gap(text: str) -> bool:
    return text.casefold() in _GAPS


def to_values(column: Column, marks: Marks, request: Request) -> Any:
    cells = column.cells
    if request.is_text(column.name):
        return _labels(column)
    if not cells.texts:
        return _narrowed(cells.numbers)
    if not cells.has_numbers:
        if (moments := read_iso(cells.texts)) is not None:
            return _by_row(moments, column)
        if _are_identifiers(column):
            return _labels(_without_errors(column))
    counts = cells.counts
    parsed = ~np.isnan(cells.numbers) if cells.has_numbers else np.False_
    gaps = np.array([is_gap(text) for text in cells.texts])
    errors = np.array([_ERROR.fullmatch(text) is not None for text in cells.texts])
    half = (parsed.sum() + counts[~(gaps | errors)].sum()) / 2

    readings = [read_number(text) for text in cells.texts]
    numeric = np.array([reading.is_number for reading in readings])
    qualified = np.array([is_qualified(text) for text in cells.texts])
    if (parsed.any() or numeric.any()) and parsed.sum() + counts[numeric | qualified].sum() >= half:
        _refuse_strays(column, ~(numeric | gaps), "number")
        numbers = np.append(to_numbers(column, readings, marks, request.decimal), np.nan)
        return _narrowed(np.where(parsed, cells.numbers, numbers[cells.codes]))

    dates = [read_date(text) for text in cells.texts]
    dated = np.array([date is not None for date in dates])
    if dated.any() and counts[dated].sum() >= half:
        _refuse_strays(column, ~(dated | gaps), "date")
        if parsed.any():
            raise column.error(int(parsed.argmax()), _stray_cause(column, "date"))
        return _by_row(to_dates(column, dates, request.day_first), column)

    truths = np.array([*(_TRUTH.get(text.casefold(), np.nan) for text in cells.texts), np.nan])
    if not parsed.any() and not gaps.all() and (gaps | ~np.isnan(truths[:-1])).all():
        truths = truths[cells.codes]
        return truths if np.isnan(truths).any() else truths.astype(bool)

    if len(cells.texts) <= half + 2:
        _refuse_second_spellings(column)
    return _labels(_without_errors(column))


def _by_row(moments: NDArray[Any], column: Column) -> NDArray[Any]:
    return np.append(moments, np.datetime64("NaT", "s"))[column.cells.codes]


def _are_identifiers(column: Column) -> bool:
    """Whether most cells differ and a large sample has only words, which spares reading each."""
    texts = column.cells.texts
    if len(texts) < max(_MANY_TEXTS, 0.9 * len(column.cells.codes)):
        return False
    return not any(is_value(text) or is_qualified(text) for text in texts[:: len(texts) // 1000])


def _narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as integers, however the file spelled or stored them."""
    if numbers.dtype.kind == "f" and _are_whole(numbers[:100]) and _are_whole(numbers):
        return numbers.astype(np.int64)
    return numbers


def _are_whole(numbers: NDArray[Any]) -> bool:
    return bool((np.floor(numbers) == numbers).all() and np.abs(numbers).max() < 2**53)


def _without_errors(column: Column) -> Column:
    """A spreadsheet's error is no label, but the lack of one."""
    cells = column.cells
    together = "".join(cells.texts)  # One search spares most columns a look at each label.
    if "#" not in together and "Err:" not in together:
        return column
    errors = [code for code, text in enumerate(cells.texts) if _ERROR.fullmatch(text)]
    codes = np.where(np.isin(cells.codes, errors), -1, cells.codes)
    return replace(column, cells=replace(cells, codes=codes))


def _labels(column: Column) -> Any:
    """In pandas' own type for text."""
    cells = column.cells
    texts, codes = cells.texts, cells.codes
    if cells.has_numbers:
        places, numbers = pd.factorize(cells.numbers)
        codes = np.where(places < 0, codes, places + len(texts))
        texts = texts + [spell(number) for number in numbers.tolist()]
    return pd.Series(texts).array.take(codes, allow_fill=bool(codes.min() < 0))


def _refuse_strays(column: Column, stray: BoolArray, kind: str) -> None:
    if stray.any():
        row = column.cells.rows_with(stray)[0]
        units = " If that row holds units, delete it." if row == 0 else ""
        raise column.error(row, _stray_cause(column, kind) + units)


def _stray_cause(column: Column, kind: str) -> str:
    return (
        f"which is not a {kind}. Correct the cell, or empty it if the value is missing. "
        f"If the column holds labels, use text={column.name!r}."
    )


def _refuse_second_spellings(column: Column) -> None:
    """Labels such as "low" and "Low" would silently become two groups."""
    cells = column.cells
    commonest: dict[str, str] = {}
    for code in np.argsort(-cells.counts, kind="stable"):
        text = cells.texts[code]
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        is_genotype = len(key) == 2 and key[0] == key[1]  # AA, Aa and aa do differ.
        if commonest.setdefault(key, text) != text and not is_genotype:
            raise column.error(
                int((cells.codes == code).argmax()),
                f"and {quoted(commonest[key])} elsewhere. Spell them alike or, if they are "
                f"different labels, use text={column.name!r}.",
            )
