"""Text files: each is read as the clean one is, or refused with the line, value and fix."""

import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore:Left out:rootn.FitWarning")

CLEAN = "dose,group,level\n1,low,1234.5\n2,café,-0.25\n3,low,12.75\n5,high,3\n"
EXPECTED = {
    "dose": [1, 2, 3, 5],
    "group": ["low", "café", "low", "high"],
    "level": [1234.5, -0.25, 12.75, 3.0],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


def read(content, *columns, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return rn.read_table(io.BytesIO(data), columns or None, **options)


def values(content, *columns, **options):
    return read(content, *columns, **options).to_dict("list")


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "typographic minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("12.75", "１２．７５"),
    "exponents": CLEAN.replace("12.75", "1.275E+01").replace("\n2,", "\n2.0,"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "an end-of-file mark": CLEAN + "\x1a",
    "no last line end": CLEAN.strip(),
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "split accents": CLEAN.replace("é", "e\u0301"),
    "title": "Trial 7\n" + CLEAN,
    "title with commas": "Trial 7, site B, second run\n" + CLEAN,
    "title with commas over semicolons": "Trial, site B\nRun by the lab, 2024\n" + GERMAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-31\nRows,4\n# a remark\n\n" + CLEAN,
    "group names": "Design,,Outcome\n" + CLEAN,
    "declared separator": "sep=;\n" + GERMAN,
    "units": f"{HEADER}\nmg,,(m)\n{BODY}",
    "no units": f"{HEADER}\n,,-\n{BODY}",
    "blank rows": CLEAN.replace("\n3", "\n\n  \n,,\n,,,,,\n3") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "Markdown table": "|"
    + f"{HEADER}\n:---,---,---:\n{BODY}".strip().replace(",", " | ").replace("\n", "|\n|")
    + "|",
    "a million empty rows": CLEAN + ",,\n" * 10**6,
    "total among numbers": CLEAN + "Total,,1250\n",
    "total among labels": CLEAN + ",TOTAL,1250\n",
    "total and mean": CLEAN + "\nSum:,,1250\nMean,,312.5\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
@pytest.mark.parametrize("columns", [(), tuple(EXPECTED)], ids=["all", "named"])
def test_reads_as_the_clean_file(content, columns):
    pd.testing.assert_frame_equal(read(content, *columns), pd.DataFrame(EXPECTED))


@pytest.mark.parametrize(
    "content",
    [
        "level\n4.03\n3.5\n4\n",
        "level\n4,03\n3,5\n4\n",
        'level\n"4,03"\n"3,5"\n4\n',
        "level\n\n4.03\n\n3.5\n4\n\n",
        "Port Pirie, annual maxima\nlevel\n4,03\n3,5\n4,0\n",
        "Sea levels\n\nlevel\n(m)\n4.03\n3.5\n4\n",
        "level\n4.03\n3.5\n4\nTotal\n",
        "```csv\nlevel\n4.03\n3.5\n4\n```\n",
        "Note: in metres\nlevel\n4.03\n3.5\n4\n",
    ],
)
def test_single_column(content):
    assert values(content) == values(content, "level") == {"level": [4.03, 3.5, 4]}


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("4.03\n3.5\n", {}, {"column1": [4.03, 3.5]}),
        ("sea level\n1 234\n2 345\n", {"separator": ";"}, {"sea level": [1234, 2345]}),
        ("sea level\n4.03\n3.5\n", {}, {"sea level": [4.03, 3.5]}),
        ("1,2\n3,4\n", {"header": 0}, {"column1": [1, 3], "column2": [2, 4]}),
        ("1,2\n3,4\n", {"header": 1}, {"1": [3], "2": [4]}),
        ("site,2019,2020\nA,1,2\n", {}, {"site": ["A"], "2019": [1], "2020": [2]}),
        (",x\n0,5\n1,7\n", {}, {"column1": [0, 1], "x": [5, 7]}),
        ("year,inf\n2001,2.5\n2002,3\n", {}, {"year": [2001, 2002], "inf": [2.5, 3]}),
        ('x\n"1,234"\n5\n', {"decimal": "."}, {"x": [1234, 5]}),
        ('x\n"1,234"\n5\n', {"decimal": ","}, {"x": [1.234, 5]}),
        ('x\n"1,234"\n"1,234,567"\n', {}, {"x": [1234, 1234567]}),
        ("x;y\n0,5;1,234\n", {}, {"x": [0.5], "y": [1.234]}),
        ("x\n1.234\n2.718\n3\n", {}, {"x": [1.234, 2.718, 3]}),
        ("x,y\n7%,$5\n12.5%,-$6.5\n", {}, {"x": [0.07, 0.125], "y": [5, -6.5]}),
        ("x,y\nTRUE,Inf\nfalse,-inf\n", {}, {"x": [True, False], "y": [np.inf, -np.inf]}),
        ("x,y\n#1,2\n#2,3\n", {}, {"x": ["#1", "#2"], "y": [2, 3]}),
        ("x,y\nnone,2\nlow,3\n", {}, {"x": ["none", "low"], "y": [2, 3]}),
        ("x,y\n0-9,2\n10-19,3\n20+,4\n", {}, {"x": ["0-9", "10-19", "20+"], "y": [2, 3, 4]}),
        ("x\n01\n1.50\n", {"text": "x"}, {"x": ["01", "1.50"]}),
        ("x\n01\n2\n3+\n", {"text": "X"}, {"x": ["01", "2", "3+"]}),
        ('x,y\n"a\nb",1\n5" pipe,2\n', {"text": "x"}, {"x": ["a\nb", '5" pipe'], "y": [1, 2]}),
        ("x,y\na;b,1\nc;d,2\n", {}, {"x": ["a;b", "c;d"], "y": [1, 2]}),
        ("=1+1,<b>\n[red],1\n$x$,2\n", {}, {"=1+1": ["[red]", "$x$"], "<b>": [1, 2]}),
        ("x\n9007199254740993\n1\n", {}, {"x": [9007199254740993, 1]}),
        ("x\n1\n2\n3\n", {}, {"x": [1, 2, 3]}),
        ("x\n1\n2\n3\n4\n5\n15\n", {"totals": True}, {"x": [1, 2, 3, 4, 5]}),
        ("x\n1\n2\n3\n4\n5\n15\n", {"totals": False}, {"x": [1, 2, 3, 4, 5, 15]}),
        ("x,y\na\u00a0b,1\na b,2\n", {}, {"x": ["a b", "a b"], "y": [1, 2]}),
        ('"x",y\n1,2\n'.encode("utf-8-sig"), {"encoding": "utf-8"}, {"x": [1], "y": [2]}),
        ("é\n1\n".encode("utf-16-be"), {"encoding": "utf-16-be"}, {"é": [1]}),
        ("возраст\n1\n".encode("cp1251"), {"encoding": "cp1251"}, {"возраст": [1]}),
    ],
)
def test_reads_rightly(content, options, expected):
    assert values(content, **options) == expected


def test_a_label_that_spells_a_wanted_name_is_not_the_header():
    assert values("smoker,y\ny,3\nn,4\n", "y") == {"y": [3, 4]}
    assert values("dose,0.5\na,3\nb,4\n", "0.5") == {"0.5": [3, 4]}


def test_labels_that_only_look_suspect_stay():
    resections = ["partial", "partial", "total", "partial", "total"]
    genotypes = ["AA", "Aa", "aa", "AA", "Aa"]
    table = {"resection": resections, "genotype": genotypes, "days": [3, 4, 9, 2, 8]}
    assert values(pd.DataFrame(table).to_csv(index=False)) == table


def test_missing_values_keep_their_rows():
    table = read("x,y\n1,NA\nNA,NA\n,\n3,\n4,.\n5,2.5\n")
    np.testing.assert_array_equal(table["x"], [1, np.nan, 3, 4, 5])
    np.testing.assert_array_equal(table["y"], [np.nan] * 4 + [2.5])
    np.testing.assert_array_equal(read("x\nNA\n2\n")["x"], [np.nan, 2])
    np.testing.assert_array_equal(read('x\n""\n2\n\n""\r\n3\n')["x"], [np.nan, 2, np.nan, 3])


@pytest.mark.parametrize("gap", ["-", "--", "---", "—", ".", "..", "?", "n.a.", "missing", r"\N"])
@pytest.mark.parametrize("row", [0, 1, 3])
def test_a_gap_is_missing_in_any_row(gap, row):
    expected = np.array([1.5, 2, 7, 4])
    cells = [gap if at == row else value for at, value in enumerate(expected)]
    expected[row] = np.nan
    files = [
        "y\n{}\n{}\n{}\n{}\n",
        "sex,y\nm,{}\nf,{}\nm,{}\nf,{}\n",
        "x,y\n{0},{0}\n{1},{1}\n{2},{2}\n{3},{3}\n",
    ]
    for content in files:
        if (gap, row) != ("---", 0) or "sex" in content:  # That is a rule below the header.
            np.testing.assert_array_equal(read(content.format(*cells))["y"], expected)


def test_a_gap_among_truth_values():
    np.testing.assert_array_equal(read("x,y\nTRUE,1\n-,2\nFALSE,5\n")["x"], [1, np.nan, 0])


@pytest.mark.parametrize("error", ["#REF!", "#NAME?", "#VALUE!", "#WERT!", "Err:502"])
def test_a_spreadsheets_error_is_neither_a_label_nor_a_number(error):
    content = f"g,y\na,1\n{error},2\nb,5\n"
    assert read(content)["g"].isna().tolist() == [False, True, False]
    assert read(content, text="g")["g"][1] == error
    with pytest.raises(rn.InputError, match=r"line 3.*not a number"):
        read(f"g,y\na,1\nb,{error}\nc,{error}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp932"])
def test_a_named_encoding_is_the_only_one_tried(encoding):
    with pytest.raises(rn.InputError, match=f"Line 3 is not text in encoding='{encoding}'"):
        read(
            "town,y\nOslo,1\nТверья,2\n".encode("cp1251").replace(b"\xff", b"\x81"),
            encoding=encoding,
        )


def test_an_installed_detector_of_encodings_changes_nothing(monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda content: "cp932")
    assert values(CLEAN.encode("cp1252")) == EXPECTED
    japanese = "town,y\n東京、港,1\n".encode("cp932")
    with pytest.raises(rn.InputError, match="name its encoding"):
        read(japanese)
    assert values(japanese, encoding="cp932")["town"] == ["東京、港"]


def test_text_that_is_already_decoded_is_not_decoded_again():
    assert list(rn.read_table(io.StringIO("возраст\n1\n"), encoding="cp1251")) == ["возраст"]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_wide_file(separator, quote):
    width = 30_000
    rows = [[f"{quote}c{at}{quote}" for at in range(width)], range(width), range(1, width + 1)]
    content = "Title; a, b\n\n" + "".join(separator.join(map(str, row)) + "\n" for row in rows)
    assert values(content, "c1", "C29999") == {"c1": [1, 2], "C29999": [29999, 30000]}


def test_more_blank_rows_than_are_parsed_at_once(monkeypatch):
    monkeypatch.setattr("rootn.data.files.delimited._CELLS_AT_ONCE", 1)
    assert values("x\n1\n" + "\n" * 3000 + "2\n") == {"x": [1, 2]}


def test_wanted_columns_take_the_names_asked_for_and_others_do_not_matter():
    content = "ID,Sea Level ,note,note\n1,4.03,a,\n2,3.5,,\nx3,4,b,\n"
    assert values(content, "sea_level") == {"sea_level": [4.03, 3.5, 4]}


REFUSED = {
    "stray word": ("x,y\n1,2\n\n2,about 3\n3,4\n", r"'y' holds 'about 3' in data row 2 \(line 4\)"),
    "stray word first": ("x,y\n1,abc\n2,3\n3,4\n", r"'abc' in data row 1 \(line 2\)"),
    "stray word in one column": ("level\nlost\n4.03\n3.5\n", "line 2 holds 'lost'"),
    "detection limit": ("sea level\n<0.5\n4.03\n3.5\n", "'<0.5'"),
    "mostly detection limits": ("x,y\n1,0.7\n2,<0.5\n3,<0.5\n", r"'<0.5' in data row 2"),
    "spreadsheet error": ("x,y\n1,2\n2,#DIV/0!\n3,4\n", "'#DIV/0!'.*line 3.*not a number"),
    "accountants' minus": ("x,y\n1,2\n2,(3)\n3,4\n", r"'\(3\)'.*line 3"),
    "unknown units": ("x,y\nfurlongs,stone\n1,2\n3,4\n", "line 2.*units"),
    "second header": ("x,y\n1,2\n3,4\nx,y\n5,6\n7,8\n", "'x'.*line 4"),
    "short row": ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "line 3, '4,5', is ragged: it has 2 cells"),
    "long row": ("x,y\n1,2\n4,5,5\n6,7\n", "line 3, '4,5,5', is ragged: it has 3 cells"),
    "long and short row": ("x,y\n1,2\n4,5,5\n6\n7,8\n", "line 3.*ragged"),
    "long first row": ("x,y\n4,5,5\n1,2\n6,7\n", "line 2.*ragged"),
    "short row after a broken line": ('x,y\n"a\nb",1\nc,2\nd\n', "line 5.*ragged"),
    "unquoted decimal commas": ("x,y\n1,2,5\n2,3,5\n", "line 2.*ragged.*quotes"),
    "ditto marks": ('x,y,z\n1,a,1\n2,",2\n3,",3\n', "line 3.*quotation mark"),
    "unclosed quote": ('x,y\n1,a\n2,"b\nc\n', "line 3.*quotation mark"),
    "1,234": ('x,y\n0.5,12\n1.5,"1,234"\n', "'1,234'.*line 3.*1234 or 1.234.*decimal="),
    "1,234 among decimals": ('x,y\n1,2.5\n2,"1,234"\n', "'1,234'.*line 3.*ambiguous"),
    "1,234 in one column": ("x\n1,234\n2,345\n", "'1,234'.*line 2.*ambiguous"),
    "1.234 with semicolons": ("x;y\n1;1.234\n2;12\n", "'1.234'.*line 2.*ambiguous"),
    "1.234 beside hundreds": ("x\n987\n1.234\n", "'1.234'.*line 3.*ambiguous"),
    "two decimal marks": ("x;y\n1;2.5\n2;3,5\n3;4.5\n", "'3,5'.*line 3.*one mark"),
    "two units": ("x,y\n1,5\n2,6%\n", "'6%'.*line 3.*one unit"),
    "comma in a single name": ("level, m\n4,03\n3,83\n", "line 1.*separator="),
    "repeated name": ("x,y,x\n1,2,3\n", "repeats the name 'x', in columns 1 and 3"),
    "no header": ("1,2\n3,4\n", "line 1 holds '1, 2'.*header=0"),
    "bare total": ("x\n1\n2\n3\n4\n5\n15\n", "line 7.*total.*totals=True"),
    "total without a label": ("g,y\na,1\nb,2\nc,4\n,7\n", "line 5.*total"),
    "wrong total": ("g,y\na,1\nb,2\nTotal,4\n", "'Total'.*line 4.*totals=False"),
    "total first": ("g,y\nTotal,3\na,1\nb,2\n", "'Total'.*line 2"),
    "subtotals": ("g,y\na,1\na,2\na Total,3\nb,4\nb,5\nb Total,9\n", "'a Total'.*line 4"),
    "second spelling": ("g,y\nlow,1\nLow,2\nlow,3\nlow,4\n", "'Low'.*line 3.*'low'.*text="),
    "day or month": ("d\n01/02/2024\n03/04/2024\n", "'01/02/2024'.*line 2.*day_first="),
    "day and month": ("d\n13/02/2024\n14/02/2024\n02/15/2024\n", "'02/15/2024'.*line 4"),
    "no such day": ("d\n2023-02-28\n2023-02-29\n", "'2023-02-29'.*line 3"),
    "century": ("d\n1/31/55\n1/31/75\n", "'1/31/55'.*century"),
    "word among dates": ("d,y\n2024-01-31,1\nsoon,2\n2024-03-01,3\n", "'soon'.*not a date"),
    "some time zones": ("d\n2024-01-31T10:00Z\n2024-01-31T11:00\n", "line 3.*time zone"),
    "empty": ("", "empty"),
    "header only": ("x,y\n", "no rows of data below the header in line 1"),
    "undecodable": (b"x\n\x81\xff\x8d\xfe\x90\x00\x00\x9d\n" * 9, "not text"),
    "damaged": ("x\n1\n2\0\0\0\0003\n", "Line 3.*not text"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_with_the_line_and_cause(content, message):
    with pytest.raises(rn.InputError, match=message):
        read(content)


def test_a_total_is_seen_in_a_column_that_was_not_asked_for():
    assert values("g,y\na,1\nb,2\nTotal,3\n", "y") == {"y": [1, 2]}
    assert values("year,y\n2001,1\n2002,2\nMean,1.5\n", "y") == {"y": [1, 2]}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y",
        "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p",
    ],
)  # fmt: skip
@pytest.mark.parametrize("others", [{}, {"y": [1, 5, 2]}], ids=["alone", "in a table"])
def test_dates(spelling, others):
    dates = pd.to_datetime(["2024-02-03", "2024-01-31", "1999-12-01"])
    content = pd.DataFrame({"day": dates.strftime(spelling), **others}).to_csv(index=False)
    assert values(content) == {"day": list(dates), **others}


def test_day_first_and_time_zones():
    assert values("d\n01/02/2024\n", day_first=True) == {"d": [pd.Timestamp(2024, 2, 1)]}
    assert values("d\n01/02/2024\n", day_first=False) == {"d": [pd.Timestamp(2024, 1, 2)]}
    assert values("d\n2024-01-31 10:00+02:00\n") == {"d": [pd.Timestamp(2024, 1, 31, 8)]}


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
@pytest.mark.parametrize("gap", ["", "-"], ids=["parsed in bulk", "parsed as text"])
def test_numbers_are_correctly_rounded(separator, mark, gap):
    rng = np.random.default_rng(1)
    digits = ["".join(map(str, rng.integers(0, 10, rng.integers(15, 30)))) for _ in range(2000)]
    texts = [f"0.{part}e{rng.integers(-320, 300)}" for part in digits]
    rows = [f"1{separator}{text.replace('.', mark)}" for text in [*texts, gap]]
    table = read("\n".join([f"x{separator}y", *rows]))
    assert table["y"][:-1].tolist() == [float(Fraction(text)) for text in texts]


def test_evidence_far_below_the_head_counts():
    rows = "x;y\n" + "100000;200000\n" * 700_000
    assert read(rows + "3;2,6\n")["y"].iloc[-1] == 2.6
    for last, message in [("3;1.234", "ambiguous"), ("3;x", "not a number"), ("3", "ragged")]:
        with pytest.raises(rn.InputError, match=f"line 700002.*{message}"):
            read(rows + last)


def test_pieces_of_different_kinds_are_joined():
    size = 150_000  # More rows than are parsed at once.
    table = read("x,y\n" + "1000000,NA\n" * size + "2000.5,300\n" * size + "-,4\n", totals=False)
    np.testing.assert_array_equal(table["x"], np.repeat([1e6, 2000.5, np.nan], [size, size, 1]))
    np.testing.assert_array_equal(table["y"], np.repeat([np.nan, 300, 4], [size, size, 1]))


def test_labels_with_line_breaks():
    label = "a" * 1000 + "\nb"
    table = read("x,y\n" + f'"{label}",1\n' * 9000)
    assert table.value_counts().to_dict() == {(label, 1): 9000}


def test_a_path_is_only_a_name(tmp_path):
    (tmp_path / "a1.csv").write_text("x\n1\n")
    (tmp_path / "a[1].zip").write_text("x\n2\n")
    assert rn.read_table(tmp_path / "a[1].zip")["x"].tolist() == [2]
    for name in [tmp_path / "a*.csv", (tmp_path / "a1.csv").as_uri(), tmp_path, "a\0"]:
        with pytest.raises(rn.InputError, match="Cannot read"):
            rn.read_table(name)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(5_000_000_000)
    with pytest.raises(rn.InputError, match="Too many bytes"):
        rn.read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"}, {"separator": ";;"}, {"header": -1}, {"day_first": "yes"},
        {"encoding": "rot13"}, {"sheet": "Data"}, {"text": [1]}, {"text": ["absent"]},
    ],
)  # fmt: skip
def test_bad_options(options):
    with pytest.raises(rn.InputError):
        read(CLEAN, **options)


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), min_size=1, max_size=8),
    style=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("|", ".")]),
    title=st.sampled_from(["", "A title\n", "Title, with; marks\n\n"]),
)
def test_round_trip(rows, style, title):
    table = pd.DataFrame([(0.5, 0.25), *rows], columns=["x", "y"])
    content = title + table.to_csv(index=False, sep=style[0], decimal=style[1])
    assert values(content, totals=False) == table.to_dict("list")


@settings(max_examples=150)
@given(
    labels=st.lists(
        st.text('ab,"\n ', max_size=5).filter(lambda text: text.count(",") < 2).map("p{}q".format),
        min_size=1,
        max_size=6,
    ),
    inches=st.booleans(),
)
def test_quoted_cells_and_their_lines(labels, inches):
    """A mark for inches is no quotation mark, so that counting those would go wrong."""
    table = pd.DataFrame({"g": labels, "y": 1, "z": 2.5})
    content = table.to_csv(index=False) + '5" pipe,1,2.5\n' * inches
    assert values(content, text="g")["g"] == labels + ['5" pipe'] * inches
    line = content.count("\n") + 1
    with pytest.raises(rn.InputError, match=f"line {line}, .*ragged: it has 2 cells"):
        read(content + '"a,b",1\nc,1,2\n', text="g")


PIECES = [
    *',;\t "\n\n\n\r\0.-e1230xy%é',
    "x,y\n",
    "1,2\n",
    "NA",
    "Total",
    "1/2/2024",
    "inf",
    "sep=",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.binary(max_size=40))
@example(CLEAN)
def test_hostile_content_gives_a_table_or_our_error(content):
    try:
        table = read(content)
    except rn.InputError:
        assert content != CLEAN
        return
    assert len(table) > 0


def test_a_short_year_that_may_come_first_is_refused():
    saved = "day,y\n20-01-13,2\n20-01-14,4\n20-02-01,5\n"
    with pytest.raises(rn.InputError, match=r"line 2.*the year may come first"):
        read(saved)
    assert read(saved, day_first=True)["day"].dt.year.tolist() == [2013, 2014, 2001]


@pytest.mark.parametrize("label", ["Overall", "All groups"])
def test_a_last_row_of_means_is_refused(label):
    with pytest.raises(rn.InputError, match=r"line 5.*summary of the others"):
        read(f"group,y\na,2\nb,3\nc,7\n{label},4\n", "y")


def test_counting_to_three_is_no_total():
    assert values("x,y\n1,5\n2,7\n3,\n")["x"] == [1, 2, 3]


def test_many_identifiers_and_timestamps():
    size = 12_000
    times = np.datetime64("2020-01-01T00:00:00") + 7 * np.arange(size)
    rows = "".join(f"P{row},{time},{row % 3}\n" for row, time in enumerate(times))
    table = read(f"id,time,y\n{rows}")
    assert table["id"].tolist() == [f"P{row}" for row in range(size)]
    assert (table["time"] == times).all()
    assert len(read(f"id,time,y\n{rows},,\nTotal,,{size}\n", "y")) == size
    with pytest.raises(rn.InputError, match=f"line {size + 2}.*the total"):
        read(f"id,time,y\n{rows}Subtotal,,{size}\nP,,1\n", "y")
    with pytest.raises(rn.InputError, match=r"'2021-02-30T00:00:00'.*no date"):
        read(f"id,time,y\n{rows}Q,2021-02-30T00:00:00,1\n")
