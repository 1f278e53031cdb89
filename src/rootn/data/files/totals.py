"""Rows that sum up other rows, and would be fitted as if they were observations."""

import re
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rootn.data.files.cells import Column, Grid
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError

_SUMS = (
    r"(?:grand |sub-? ?)?total[se]?|sum|summe|gesamt|insgesamt|somme|suma|totaal|итого|合计|合計"
)
_DEVIATION = r"(?:st\.?|std\.?|standard) ?dev(?:iation)?"
_FIGURES = rf"mean|median|avg|mittelwert|moyenne|{_DEVIATION}"
# Among labels these may be meant: a rating, a disease, a state.
_AMBIGUOUS = r"average|sd|std"
# These are summaries only in the company of others: "max" may also be a dose.
_COMPANIONS = (
    r"(?:st\.?|std\.?|standard) ?err(?:or)?|sem?|var(?:iance)?|m(?:in|ax)(?:imum)?|range|count|n"
)
_END = r"(?: ?\(.*\))?[ :.]*"
SUMMARY = re.compile(rf"(?:{_SUMS}|{_FIGURES}|{_AMBIGUOUS}){_END}", re.IGNORECASE)
SUMMARY_OR_COMPANION = re.compile(rf"{SUMMARY.pattern}|(?:{_COMPANIONS}){_END}", re.IGNORECASE)
_CLEAR_SUMMARY = re.compile(rf"(?:{_SUMS}|{_FIGURES}){_END}", re.IGNORECASE)
_MAYBE_TOTAL = re.compile(rf"(?:.* )?(?:{_SUMS}|{_FIGURES}|average|all|overall)\b.*", re.IGNORECASE)
# Whatever that matches holds one of these, which are far quicker to look for.
_STEMS = "tota|sum|gesamt|somme|итого|合|mea|medi|av|mittel|moy|dev|all"
_WHOLE = re.compile(r"(?:overall|all|average)(?: \w+s| ?\(.*\))?[ :.]*", re.IGNORECASE)
_STATISTICS: dict[str, Callable[[FloatArray], Any]] = {
    "mean|average|avg|mittelwert|moyenne": np.mean,
    "median": np.median,
    f"sd|std|{_DEVIATION}": lambda values: np.std(values, ddof=1),
    "min|minimum": np.min,
    "max|maximum": np.max,
}
_ADVICE = "Delete the row or, if it is an observation, use totals=False."
_DOUBT = f"so that row looks like a total or a summary of the others. {_ADVICE}"
# Fewer terms than this add up to the next value by chance too often.
_TERMS_FOR_PROOF = 5
# A total may be that of values which were rounded afterwards.
_ROUNDING = 1e-3
# A mean that was rounded further than this proves nothing.
_COARSEST_ROUNDING = 0.05
_MOST_SUMMARIES = 12


def count_summaries(grid: Grid, values: Iterable[NDArray[Any]]) -> int:
    """How many last rows are summaries by their labels and their numbers. A doubt is refused."""
    numeric = [column for column in values if column.dtype.kind in "iuf"]
    columns = [
        Column(grid.names[index], cells, grid.places)
        for index, cells in grid.columns.items()
        if cells.texts
    ]
    for column in columns:
        if count := _proven_summaries(column, numeric):
            return count
    for column in columns:
        suspect = _maybe_totals(column.cells.texts)
        if suspect.any() and _is_labelled_total(column, suspect, numeric):
            return 1
    _refuse_unlabelled(grid, numeric)
    return 0


def _proven_summaries(column: Column, numeric: list[NDArray[Any]]) -> int:
    """The length of a last run such as "Mean", "SD", "N" in which a figure is what it says."""
    cells = column.cells
    start = size = len(cells.codes)
    while start > max(2, size - _MOST_SUMMARIES):
        is_summary = SUMMARY_OR_COMPANION.fullmatch(cells.shown(start - 1))
        if not is_summary or cells.counts[cells.codes[start - 1]] > 1:
            break
        start -= 1
    for end in range(start, size):
        for row, values in product(range(end, size), numeric):
            label, value = cells.shown(row), float(values[row])
            if not _is_statistic(label, value, values[:end]):
                continue
            # One whole number matches by chance too often to leave out a row that may be meant.
            if end == size - 1 and value.is_integer() and not _CLEAR_SUMMARY.fullmatch(label):
                raise column.error(row, _DOUBT)
            return size - end
    return 0


def _is_statistic(label: str, value: float, values: NDArray[Any]) -> bool:
    """Whether ``value`` is what ``label`` says of ``values``, to the digits that it has."""
    values = values[np.isfinite(values)]
    if len(values) < 2 or not np.isfinite(value):
        return False
    if re.fullmatch(f"(?:{_SUMS}){_END}", label, re.IGNORECASE):
        return _adds_up(np.append(values, value), _ROUNDING)
    decimals = len(np.format_float_positional(value).partition(".")[2])
    # A spreadsheet saves ten digits or more, which need not be rounded as here.
    slack = min(max(0.501 * 10.0**-decimals, 1e-9 * abs(value)), _COARSEST_ROUNDING * abs(value))
    with np.errstate(all="ignore"):
        return any(
            re.fullmatch(f"(?:{names}){_END}", label, re.IGNORECASE)
            and abs(statistic(values) - value) <= slack
            for names, statistic in _STATISTICS.items()
        )


def _maybe_totals(texts: list[str]) -> BoolArray:
    together = "\n".join(texts).lower()
    if not any(stem in together for stem in _STEMS.split("|")):
        return np.zeros(len(texts), bool)
    return np.array([_MAYBE_TOTAL.fullmatch(text[:80]) is not None for text in texts])


def _is_labelled_total(column: Column, suspect: BoolArray, numeric: list[NDArray[Any]]) -> bool:
    cells = column.cells
    size, rows = len(cells.numbers), cells.rows_with(suspect)
    starts = np.append(0, rows[:-1] + 1)
    # A label that recurs, such as a total or partial resection, is a total only if all add up.
    sums = (
        any(_adds_up(values[start : row + 1], _ROUNDING) for values in numeric)
        for start, row in zip(starts, rows, strict=True)
    )
    if rows[0] > 0 and all(sums):
        if rows[0] == size - 1:
            return True
        raise column.error(rows[0], f"and that row is the total of those above it. {_ADVICE}")
    summary = np.array([bool(_CLEAR_SUMMARY.fullmatch(text)) for text in cells.texts])
    if rows[-1] == size - 1 and _WHOLE.fullmatch(cells.shown(size - 1)):
        summary[cells.codes[-1]] = True
    column.refuse(
        summary
        & ((cells.counts == 1) | [text.casefold().startswith("sub") for text in cells.texts]),
        _DOUBT,
    )
    return False


def _refuse_unlabelled(grid: Grid, numeric: list[NDArray[Any]]) -> None:
    filled = [values for values in numeric if not np.isnan(values[-1])]
    # In 1, 2, 3 the last is the sum only by chance.
    sums = [values for values in filled if _adds_up(values, 1e-9) and np.ptp(np.diff(values))]
    if not sums:
        return
    last = len(sums[0]) - 1
    terms = max(np.count_nonzero(np.nan_to_num(values[:-1])) for values in sums)
    lacks_label = any(cells.empty().argmax() == last for cells in grid.columns.values())
    if lacks_label or (len(sums) == len(filled) and terms * len(sums) >= _TERMS_FOR_PROOF):
        raise InputError(
            f"The last row, {grid.places.name(last)}, looks like a total: {sums[0][-1]:.12g} is "
            "the sum of the values above it. Use totals=True to leave it out, or totals=False if "
            "it is an observation.",
            last,
        )


def _adds_up(values: NDArray[Any], tolerance: float) -> bool:
    """Whether the last value is the sum of at least two others, and not simply like them."""
    terms, total = values[:-1], float(values[-1])
    if len(terms) < 2 or not np.isfinite(total):
        return False
    with np.errstate(all="ignore"):
        whole = terms.sum(dtype=np.float64)
        if np.isnan(whole):
            whole = np.nansum(terms)
        gap = abs(whole - total)
    if not gap <= tolerance * abs(total):
        return False
    # Values of both signs can add up by chance, though hardly to seven digits.
    is_precise = float(f"{total:.6g}") != total and total not in terms
    return bool(is_precise or abs(total) > np.nanmax(np.abs(terms), initial=0))
