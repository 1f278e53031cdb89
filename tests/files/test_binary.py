"""Workbooks and Parquet."""

import re
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore:Left out:rootn.FitWarning")

ROWS = [["Day", "Group", "Level"], [date(2024, 1, 31), "a", 0.1], [date(2024, 2, 1), "b", 2]]
EXPECTED = {
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1)],
    "group": ["a", "b"],
    "level": [0.1, 2],
}


@pytest.fixture
def workbook(tmp_path):
    def save(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": ROWS},
        {"Notes": [["Collected by the lab"], ["Version", 2]], "Data": ROWS, "Empty": []},
        {"Data": [["A title"], [], *([None, *row] for row in ROWS)]},
        {"Data": [*ROWS[:2], [], ROWS[2], ["Total", None, 2.1]]},
        {"Data": [ROWS[0], ["31.01.2024", " a", "0,1"], ROWS[2]]},
    ],
    ids=["plain", "notes", "title and offset", "blank row and total", "values as text"],
)
def test_workbook(workbook, sheets):
    assert rn.read_table(workbook(**sheets), list(EXPECTED)).to_dict("list") == EXPECTED
    assert rn.read_table(workbook(**sheets)).rename(columns=str.lower).to_dict("list") == EXPECTED


def test_sheet_is_chosen_or_asked_for(workbook):
    path = workbook(First=[["x"], [1], [2]], Second=[["x"], [3], [4]], Third=[["y"], [5], [6]])
    for sheet in ["Second", "second", 2, "2"]:
        assert rn.read_table(path, sheet=sheet)["x"].tolist() == [3, 4]
    assert rn.read_table(path, ["y"])["y"].tolist() == [5, 6]
    with pytest.raises(rn.InputError, match=r"'First', 'Second'\. .*sheet="):
        rn.read_table(path, ["x"])
    with pytest.raises(rn.InputError, match=r"no sheet 'Fourth'.*'Third'"):
        rn.read_table(path, sheet="Fourth")


def test_a_stray_word_is_named_by_the_row_of_the_sheet(workbook):
    with pytest.raises(rn.InputError, match=r"'lost' in data row 2 \(row 5 of the sheet\)") as info:
        rn.read_table(workbook(Data=[[], ["x"], [1], [], ["lost"], [2]]))
    assert info.value.row == 1


def test_an_error_cell_is_not_taken_as_blank(workbook):
    with pytest.raises(rn.InputError, match=r"'#DIV/0!' in data row 2"):
        rn.read_table(workbook(Data=[["x"], [1], ["#DIV/0!"], [2]]))


def test_an_error_cell_is_no_label(workbook):
    table = rn.read_table(workbook(Data=[["g", "y"], ["a", 1], ["#REF!", 2], ["b", 2]]))
    assert table["g"].isna().tolist() == [False, True, False]


def test_a_merged_cell_covers_its_rows(workbook):
    rows = [["g", "dose", "Outcome"], [None, None, "y", "z"]]
    rows += [["a", 5, 1, 2], [None, None, 2, 3], ["b", None, 5, 1], [None, 9, 6, 1]]
    rows += [[], ["Source: the county register"]]
    path = workbook(["A1:A2", "B1:B2", "C1:D1", "A3:A4", "A5:A6", "B3:B5", "A8:D9"], Data=rows)
    expected = {"g": list("aabb"), "dose": [5, 5, 5, 9], "y": [1, 2, 5, 6], "z": [2, 3, 1, 1]}
    assert rn.read_table(path, list(expected)).to_dict("list") == expected
    assert rn.read_table(path).to_dict("list") == expected


def test_a_merged_cell_in_ods(tmp_path):
    def cell(text, rows=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    covered, empty = (
        "<table:covered-table-cell/>",
        '<table:table-cell table:number-columns-repeated="2"/>',
    )
    rows = [cell("g") + cell("y"), cell("a", 2) + cell(1), covered + cell(2), cell("b") + cell(5)]
    body = f'<table:table-row table:number-rows-repeated="2">{empty}</table:table-row>'
    body += "".join(f"<table:table-row>{empty}{row}</table:table-row>" for row in rows)
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert rn.read_table(tmp_path / "t.ods").to_dict("list") == {"g": list("aab"), "y": [1, 2, 5]}


def rewritten(path, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(pattern, replacement, part))
    return path


FORMULAS = [["y"], [1.5], ["=A2*2"], [4], ["=A4*2"]]
EMPTY_VALUE = rb"<v ?/>|<v></v>"


@pytest.mark.parametrize("saved", [b"<v/>", b"<v></v>", b"", b"<v>0</v>"])
def test_a_formula_without_a_saved_value_is_missing(workbook, saved):
    """Libraries that compute nothing write each of these."""
    path = rewritten(workbook(Notes=[["=1+1"]], Data=FORMULAS), EMPTY_VALUE, saved)
    with pytest.warns(rn.FitWarning, match="without a value .*: 2, .* 'y', row 3 of the sheet"):
        np.testing.assert_array_equal(rn.read_table(path, ["y"])["y"], [1.5, np.nan, 4, np.nan])


def test_a_formula_gives_its_saved_value(workbook):
    path = rewritten(workbook(Data=FORMULAS), EMPTY_VALUE, b"<v>3</v>")
    assert rn.read_table(path)["y"].tolist() == [1.5, 3, 4, 3]
    rewritten(rewritten(path, b"<v>3</v>", b"<v>0</v>"), b'fullCalcOnLoad="1"', b"")
    assert rn.read_table(path)["y"].tolist() == [1.5, 0, 4, 0]


def test_formulas_in_other_columns_do_not_matter(workbook):
    path = workbook(Data=[["x", "y"], [1, "=A2"], [4, "=A3"]])
    assert rn.read_table(path, ["x"])["x"].tolist() == [1, 4]


@pytest.mark.parametrize("part", [b"xl/workbook.xml", b"xl/styles.xml", b"xl/worksheets/sheet1"])
def test_an_archive_whose_two_lists_give_different_times(workbook, part):
    path = workbook(Data=ROWS)
    content = bytearray(path.read_bytes())
    content[content.index(part) - 20] ^= 1
    path.write_bytes(content)
    assert rn.read_table(path, list(EXPECTED)).to_dict("list") == EXPECTED


def test_a_workbook_damaged_anywhere_is_read_rightly_or_refused(workbook):
    path = workbook(Data=ROWS)
    whole, refused = path.read_bytes(), 0
    places = range(4, len(whole), 23)
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            assert rn.read_table(path, list(EXPECTED)).to_dict("list") == EXPECTED
        except rn.InputError:
            refused += 1
    assert 0 < refused < len(places)


def test_a_far_off_cell_is_refused_before_loading(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(rn.InputError, match="Too many cells"):
        rn.read_table(tmp_path / "far.xlsx")


def test_parquet(tmp_path):
    days, levels = [row[0] for row in ROWS[1:]], [Decimal("0.1"), Decimal(2)]
    pq.write_table(pa.table({"Day": days, "Group": ["a", "b"], "Level": levels}), tmp_path / "t")
    assert rn.read_table(tmp_path / "t", list(EXPECTED)).to_dict("list") == EXPECTED


def test_parquet_keeps_the_order_of_categories(tmp_path):
    dose = pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True)
    pd.DataFrame({"dose": dose}, index=[7, 3]).to_parquet(tmp_path / "t")
    pd.testing.assert_frame_equal(rn.read_table(tmp_path / "t"), pd.DataFrame({"dose": dose}))


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "t")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(rn.RootnError, match=r"pip install .*\[parquet\]"):
        rn.read_table(tmp_path / "t")


@pytest.mark.parametrize("kind", ["to_parquet", "to_excel"])
def test_damaged_files(tmp_path, kind):
    path = tmp_path / "t.xlsx"
    getattr(pd.DataFrame({"x": range(50)}), kind)(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(rn.InputError, match="cannot be opened"):
        rn.read_table(path)
