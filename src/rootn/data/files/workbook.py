"""Spreadsheets. Cells give the values that were saved in them; no formula is evaluated."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rootn.data.files.archive import Archive, Merge
from rootn.data.files.cells import Cells, Grid, Marks, Places, clean, quoted, spell
from rootn.data.files.footer import find_footer
from rootn.data.files.header import Layout, find_layout
from rootn.data.files.numbers import proven_marks
from rootn.data.files.records import FileRow, first_few
from rootn.data.files.request import Request
from rootn.data.tables import name_key
from rootn.runtime.errors import InputError, warn
from rootn.runtime.limits import SHEET_CELLS

_WORDING = "row {} of the sheet"
# zipfile raises the last two for a part that is cut short, encrypted or packed in a rare way.
_DAMAGED = (CalamineError, ParseError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

_Rows = list[list[Any]]


def read_workbook(content: bytes, request: Request) -> Grid:
    try:
        archive = Archive(content) if content.startswith(b"PK") else None
        book = CalamineWorkbook.from_filelike(
            archive.repacked() if archive else io.BytesIO(content)
        )
        name, (rows, merges) = _chosen_sheet(book, request)
        unsaved = archive.unsaved_formulas(name) if archive else []
        merges += archive.ods_merges(name) if archive else []
    except _DAMAGED as error:
        raise InputError(
            f"The file cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, "
            "without a password."
        ) from None
    rows = _with_missing(rows, unsaved)
    head = first_few(_records(rows, range(request.header or 1, len(rows) + 1)))
    layout = find_layout(head, request, _WORDING)
    first = layout.rows[0].line
    tail = first_few(_records(rows, range(len(rows), first - 1, -1)))[::-1]
    footer = find_footer(tail, layout, request.totals)
    layout = layout.above(footer)
    end = footer[0].line if footer else len(rows) + 1
    lines = [line for line in range(first, end) if not _is_blank(rows[line - 1])]
    names = _spread_merged(rows, merges, layout)
    body = [rows[line - 1] for line in lines]
    columns = {index: _cells([row[index] for row in body]) for index in request.needed(names)}
    _report_unsaved(
        [(row + 1, names[at]) for row, at in unsaved if first <= row + 1 < end and at in columns],
        request,
    )
    typed = (cell for row in body[: len(layout.rows)] for cell in row if isinstance(cell, str))
    marks = Marks(proven_marks(map(clean, typed)))
    places = Places(np.array(lines), _WORDING)
    return Grid(names, columns, places, marks, (*layout.omissions, *footer))


def _with_missing(rows: _Rows, cells: list[tuple[int, int]]) -> _Rows:
    """With these cells marked as missing, so that a row of them is not taken for a blank one."""
    if not cells:
        return rows
    height, width = (1 + max(indices) for indices in zip(*cells, strict=True))
    height, width = max(height, len(rows)), max(width, len(rows[0]) if rows else 0)
    SHEET_CELLS.check(height * width)
    rows = [row + [""] * (width - len(row)) for row in [*rows, *[[]] * (height - len(rows))]]
    for row, column in cells:
        rows[row][column] = "NA"
    return rows


def _report_unsaved(cells: list[tuple[int, str]], request: Request) -> None:
    wanted = set(map(name_key, request.columns))
    cells = [(line, name) for line, name in cells if not wanted or name_key(name) in wanted]
    if cells:
        line, name = cells[0]
        warn(
            f"Formulas that were saved without a value are read as missing: {len(cells):,}, the "
            f"first in column {quoted(name)}, {_WORDING.format(line)}. Open the file in a "
            "spreadsheet program and save it, to compute them."
        )


def _spread_merged(rows: _Rows, merges: list[Merge], layout: Layout) -> list[str]:
    """Give a merged cell's value to each row that it covers. Returns the names, likewise filled."""
    names, first = list(layout.names), layout.rows[0].line - 1
    for (top, column), (bottom, _) in merges:
        if top >= len(rows) or column >= len(names):
            continue
        if top >= first:
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
        elif top < layout.header_line - 1 <= bottom:
            names[column] = " ".join(_text(rows[top][column]).split())
    return names


def _chosen_sheet(
    book: CalamineWorkbook, request: Request
) -> tuple[str, tuple[_Rows, list[Merge]]]:
    """The sheet asked for, or else the only one that holds the table."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if request.sheet is not None:
        name = _sheet_name([sheet.name for sheet in sheets], request.sheet)
        return name, _loaded(book, name)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    best: dict[str, tuple[_Rows, list[Merge]]] = {}
    highest = (False, False, True)
    for name in visible:
        rows, merges = _loaded(book, name)
        head = first_few(_records(rows, range(1, len(rows) + 1)))
        merit = (
            bool(request.columns) and any(record.holds(request.columns) for record in head),
            sum(record.has_values for record in head) > max(1, len(head) / 2 - 1),
            bool(head),
        )
        if merit > highest:
            best, highest = {}, merit
        if merit == highest:
            best[name] = rows, merges
    if len(best) > 1:
        raise InputError(
            f"Several sheets could hold the table: {', '.join(map(repr, best))}. "
            f"Choose one, as with sheet={next(iter(best))!r}."
        )
    return next(iter(best.items()), ("", ([], [])))


def _sheet_name(names: list[str], wanted: str | int) -> str:
    if isinstance(wanted, str):
        alike = (name for name in names if name_key(name) == name_key(wanted))
        if found := (wanted if wanted in names else next(alike, None)):
            return found
    numbered = {str(number): name for number, name in enumerate(names, start=1)}
    if str(wanted) not in numbered:
        raise InputError(
            f"There is no sheet {wanted!r}. The sheets are: {', '.join(map(repr, names))}."
        )
    return numbered[str(wanted)]


def _loaded(book: CalamineWorkbook, name: str) -> tuple[_Rows, list[Merge]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # It is ods, whose merges the archive gives.
        sheet, merges = book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet.to_python(skip_empty_area=False, preserve_errors=True), merges


def _records(rows: _Rows, lines: Iterable[int]) -> Iterator[FileRow]:
    filled = (line for line in lines if not _is_blank(rows[line - 1]))
    return (FileRow(line, list(map(_text, rows[line - 1]))) for line in filled)


def _is_blank(row: list[Any]) -> bool:
    return all(isinstance(cell, str) and not clean(cell) for cell in row)


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _text(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    return spell(cell) if _is_number(cell) else clean(str(cell))


def _cells(column: list[Any]) -> Cells:
    numbers = [cell if _is_number(cell) else np.nan for cell in column]
    others = [None if _is_number(cell) else _text(cell) for cell in column]
    texts = Cells.of_texts(*pd.factorize(np.array(others, dtype=object)))
    return replace(texts, numbers=np.array(numbers, dtype=np.float64))
