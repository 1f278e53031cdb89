"""Rows that are not observations are left out and reported, and all others stay."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rootn as rn

NAMED = "name,age\nA,69\nB,60\nC,90\nD,61\n"
NUMBERED = "id,age\n1,69\n2,60\n3,90\n4,61\n"
ALONE = "age\n69\n60\n90\n61\n"
AGES = [69, 60, 90, 61]


def as_text(content):
    return io.StringIO(content)


def as_workbook(content):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(content)):
        book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
    book.save(saved)
    return io.BytesIO(saved.getvalue())


def read_and_report(file, columns=None, **options):
    with pytest.warns(rn.FitWarning) as warned:
        table = rn.read_table(file, columns, **options)
    (message,) = (str(warning.message) for warning in warned)
    assert "\n" not in message
    return table, message


NOTES = [
    "\nSource:\ncounty register\n",
    "Source: Smith 2020\n",
    "\nSource: Smith, 2020\n",
    "Note: ages at entry\n* one is estimated\n",
    "\nCollected by the county's own staff\nand checked twice\n",
    "\nNotes\n1. Ages are in years\n2. One moved\n3. None died\n4. See above\n5. Draft\n6. End\n",
    "# written by the registry\n",
    "(4 rows)\n",
    "\nExported:,2024-01-31\n",
    '\n"Source: the register,\nsecond edition"\n',
    "\n© 2024 The Registry\n",
]
SUMMARIES = [
    "Total,280\n",
    "Mean,70\nSD,13.9\n",
    "\nN,4\nMean,70\nMedian,65\nMin,60\nMax,90\n",
    "Total,280\nAverage,70\n\nSource: the register\n",
    "STD,13.93\n",
]
FOOTERS = [
    *((table, notes) for table in (NAMED, NUMBERED, ALONE) for notes in NOTES),
    *((table, summary) for table in (NAMED, NUMBERED) for summary in SUMMARIES),
    (NAMED, ",\nSource:,\n,county register\n"),
    (NAMED, ",\nContact,the registry\n"),
    (NAMED, "Collected by the county's own staff,\n"),
    (NAMED, ",\nPrepared by,\n,the registry\n"),
    (NAMED, ",\nDraft,\n"),
    (NAMED, "Min,60\nMax,90\n"),
    (NUMBERED, "\nDraft\n"),
    (NUMBERED, "STD,4\n"),
    (NUMBERED, "Total\n"),
]


@pytest.mark.parametrize(("table", "footer"), FOOTERS)
@pytest.mark.parametrize("saved", [as_text, as_workbook])
def test_a_footer_is_left_out_and_counted(table, footer, saved):
    count = sum(map(any, csv.reader(io.StringIO(footer))))
    for columns in (None, ["age"]):
        read, message = read_and_report(saved(table + footer), columns)
        assert read["age"].tolist() == AGES
        assert message.startswith(f"Left out {count} row")


def test_one_line_names_every_kind_of_row():
    content = "Trial 7\n\nname;age\n;(years)\nA;69\nB;60\nTotal;129\n\nSource: us\nNote: draft\n"
    assert read_and_report(as_text(content))[1] == (
        "Left out 5 rows of the file: line 1 as a title ('Trial 7'); line 4 as units ('(years)'); "
        "line 7 as a total or summary ('Total, 129'); "
        "lines 9 to 10 as notes ('Source: us', 'Note: draft')."
    )


def test_a_total_that_was_asked_for_may_have_notes_below_it():
    table, message = read_and_report(as_workbook(ALONE + "280\n\nSource: us\n"), totals=True)
    assert table["age"].tolist() == AGES
    assert "row 6 of the sheet as a total or summary ('280')" in message


def test_notes_below_a_table_of_labels():
    table, _ = read_and_report(as_text("g,h\na,b\nSource,c\nd,e\n\nSource: the register\n"))
    assert table["g"].tolist() == ["a", "Source", "d"]


OBSERVATIONS = {
    "a disease": "disease,cases\nflu,1\nTB,3\nSTD,4\n",
    "a state": "state,y\nND,1\nMN,3\nIA,5\nSD,7\n",
    "a rating": "rating,y\npoor,1\naverage,7\ngood,3\n",
    "a direction": "wind,y\nW,1\nS,3\nSE,3\nN,3\n",
    "a site": "site,y\nMouth,1\nMiddle,3\n\nSource,7\n",
    "a visit": "visit,y\nStart,1\nMonth 1,3\nEnd of study,7\n",
    "a visit without a value": "visit,y\nStart,1\nEnd of study,3\nStart,7\nEnd of study,\n",
    "a last row without a value": "name,y\nA,1\nB,3\nVan der Berg,\n",
    "a last group without a value": "name,y\nA,1\n\nB,3\n\nC,\n",
    "a last row of gaps": "x,y\n1,2\n3,5\n\n-,-\n",
    "a first row of gaps": "x,y\n-,-\n1,2\n3,4\n",
    "a label like a unit": "sex,y\nm,-\nf,2\nm,4\n",
    "labels with colons": "item,y\nRent:,1\nFood:,3\nFuel:,9\n",
    "numbered labels": "item,y\n#1,1\n#2,3\n# 3,9\n",
    "only labels": "word\nlock\nKey\ndoor\nNote\n",
    "double spacing": "name,y\n\nA,1\n\nB,3\n\nA name of many words,9\n",
    "a remark beside the values": "x,y,remark\n1,2,\n3,5,\n7,,Note: moved away\n",
}


@pytest.mark.parametrize("content", OBSERVATIONS.values(), ids=OBSERVATIONS)
@pytest.mark.parametrize("saved", [as_text, as_workbook])
def test_observations_stay_without_a_word(content, saved):
    assert len(rn.read_table(saved(content))) == len(list(filter(None, content.split("\n")))) - 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dose,y\n1,2\n5,3\nmax,9\n", "'max'.*line 4"),
        ("x,y\n1,2\n5,3\n6,mean\n", "'mean'.*line 4"),
        ("x,y\n1,2\n5,3\n\n6,lost\n", "'lost'.*line 5"),
        ("y\n2\n3\nbelow the limit of detection\n", "'below.*line 4"),
        ("x,y\n1,2\n5,3\n\n6\n", "line 5.*ragged"),
        ("x,y\n1,2\n\nNote: a new instrument\n5,3\n6,1\n", "line 4.*ragged"),
        ("g,y\na,2\nb,6\nc,10\nSD,4\n", "'SD'.*line 5"),
        ("g,y\na,2\nb,3\nc,9\nSt Dev,77\n", "'St Dev'.*line 5"),
        ("g,y\na,2\nb,3\nc,9\nAverage,4\n", "'Average'.*line 5"),
    ],
)
def test_a_row_that_may_be_an_observation_is_refused(content, message):
    with pytest.raises(rn.InputError, match=message):
        rn.read_table(as_text(content))


@given(
    ages=st.lists(st.integers(40, 70), min_size=2, max_size=300),
    title=st.sampled_from(["", "Trial 7\n", "Exported:,2024-01-31\n\n"]),
    units=st.sampled_from(["", ",years\n", "-----,-----\n"]),
    notes=st.sampled_from(NOTES),
    separator=st.sampled_from(",;\t"),
)
def test_every_row_is_either_read_or_reported(ages, title, units, notes, separator):
    rows = "".join(f"P{row},{age}\n" for row, age in enumerate(ages))
    content = f"{title}name,age\n{units}{rows}{notes}"
    table, message = read_and_report(as_text(content.replace(",", separator)))
    assert table["age"].tolist() == ages
    in_file = sum(map(any, csv.reader(io.StringIO(content))))
    assert message.startswith(f"Left out {in_file - 1 - len(ages)} row")
