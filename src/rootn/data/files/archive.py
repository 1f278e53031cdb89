"""What calamine does not tell of a zipped workbook: its size, unsaved formulas, merges in ods."""

import io
import re
import zipfile
from xml.etree import ElementTree

from rootn.runtime.limits import FILE_BYTES, SHEET_CELLS

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_HAS_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c (?P<attributes>[^<>]*)>\s*<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>\s*)?"
    rb"(?:<(?:\w+:)?(?P<tag>v|is)\b[^<>]*>(?P<value>[^<]*))?"
)
_ADDRESS = re.compile(rb'\br="([A-Z]{1,3})(\d{1,9})"')
_RECALCULATED_ON_OPENING = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_SPANS_ROWS = re.compile(rb'number-rows-spanned="(?!1")')
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column, from 0, of the first and the last cell of a merged range."""


class Archive:
    """The parts of an xlsx, xlsb or ods file, apart from its pictures."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = [part for part in archive.infolist() if "/media/" not in part.filename]
            FILE_BYTES.check(sum(part.file_size for part in parts))
            self._parts = {part.filename: archive.read(part) for part in parts}
        # A sheet is loaded as a full rectangle, so one far-off cell could exhaust the memory.
        for name, part in self._parts.items():
            if name.startswith("xl/worksheets/") and (extent := _EXTENT.search(part, 0, 4096)):
                SHEET_CELLS.check(
                    _column_number(extent[1]) * int(extent[2]),
                    "Delete the cells that lie far outside the table.",
                )

    def repacked(self) -> io.BytesIO:
        """calamine refuses an archive whose two lists of parts differ at all, even in a time."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, part in self._parts.items():
                archive.writestr(name, part)
        packed.seek(0)
        return packed

    def unsaved_formulas(self, sheet: str) -> list[tuple[int, int]]:
        """The row and column, from 0, of each formula that no spreadsheet program has computed."""
        part = self._sheet(sheet)
        if not _HAS_FORMULA.search(part):
            return []
        formulas = list(_FORMULA_CELL.finditer(part))
        # Some libraries write 0 for every formula, and ask for a recalculation.
        are_placeholders = all(cell["value"] == b"0" for cell in formulas) and (
            _RECALCULATED_ON_OPENING.search(self._parts["xl/workbook.xml"])
        )
        addresses = (
            _ADDRESS.search(cell["attributes"])
            for cell in formulas
            if are_placeholders or not _has_value(cell)
        )
        return [(int(at[2]) - 1, _column_number(at[1]) - 1) for at in addresses if at]

    def ods_merges(self, sheet: str) -> list[Merge]:
        """The first column of each range that is merged over rows."""
        if not _SPANS_ROWS.search(self._parts.get("content.xml", b"")):
            return []
        tables = self._elements("content.xml", "table")
        merges, top = [], 0
        for table in (table for table in tables if table.get(f"{_ODS}name") == sheet):
            for row in table.iter(f"{_ODS}table-row"):
                column = 0
                for cell in row:
                    if (height := _count(cell, "rows-spanned")) > 1:
                        merges.append(((top, column), (top + height - 1, column)))
                    column += _count(cell, "columns-repeated")
                top += _count(row, "rows-repeated")
        return merges

    def _sheet(self, name: str) -> bytes:
        """The sheet's XML; nothing if the workbook is not xlsx."""
        links = {
            link.get("Id"): link.get("Target", "")
            for link in self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        }
        for sheet in self._elements("xl/workbook.xml", "sheet"):
            if sheet.get("name") == name:
                key = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                target = links.get(key, "")
                return self._parts.get(target[1:] if target[:1] == "/" else f"xl/{target}", b"")
        return b""

    def _elements(self, part: str, tag: str) -> list[ElementTree.Element]:
        if part not in self._parts:
            return []
        return ElementTree.fromstring(self._parts[part]).findall(f".//{{*}}{tag}")


def _count(element: ElementTree.Element, what: str) -> int:
    text = element.get(f"{_ODS}number-{what}", "")
    return int(text[:9]) if text.isdecimal() else 1


def _has_value(cell: re.Match[bytes]) -> bool:
    """A formula that gives text may have given an empty one."""
    gives_text = cell["tag"] == b"is" or b't="str"' in cell["attributes"]
    return bool(cell["tag"] and (cell["value"] or gives_text))


def _column_number(letters: bytes) -> int:
    return sum(
        int((letter - ord("A") + 1) * 26**place) for place, letter in enumerate(reversed(letters))
    )
