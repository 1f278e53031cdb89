"""Written files: complete, inert in a spreadsheet, and untouched by a failed run."""

import csv
import json
import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import rootn as rn

FIT = "mle genextreme portpirie.csv"


@pytest.mark.parametrize(("name", "separator"), [("fit.csv", ","), ("fit.TSV", "\t")])
def test_the_table_keeps_every_digit(rootn, name, separator):
    assert "Maximum likelihood" in rootn(f"{FIT} --output {name}").out
    with open(name, newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    tidy = rn.mle("genextreme", pd.read_csv("portpirie.csv")).tidy()
    assert header == list(tidy)
    assert [[term, *map(float, rest)] for term, *rest in rows] == tidy.to_numpy().tolist()


def test_json_by_extension(rootn):
    rootn(f"{FIT} --test c=0 --output fit.json")
    assert json.loads(Path("fit.json").read_text()) == json.loads(
        rootn(f"{FIT} --test c=0 --json").out
    )


def test_no_cell_is_a_formula_and_negative_numbers_stay(rootn):
    labels = ["=1+1", "+a", "-a", "@a", "b;=2", "-1"]
    saved = "=x,y\n" + "".join(f"{label},{place - 9}\n" for place, label in enumerate(labels))
    line = f"isotonic 'y ~ `=x`' - --categories '`=x`={','.join(labels)}' --output fit.csv"
    assert "=1+1" in rootn(line, saved).out
    table = pd.read_csv("fit.csv")
    assert table["'=x"].tolist() == ["'=1+1", "'+a", "'-a", "'@a", "b;'=2", "-1"]
    assert table["term"].str.startswith("'=x").all()
    assert table["estimate"].tolist() == [-9, -8, -7, -6, -5, -4]


def test_a_workbook_holds_text_as_text(rootn):
    saved = "=x,y,n\n=1+1,1,4\n#REF!,3,4\n"
    line = "isotonic 'y ~ `=x`' - --trials n --categories '`=x`==1+1,#REF!' --output fit.XLSX"
    assert rootn(line, saved).status == 0
    with open("fit.XLSX", "rb") as file:
        _, labels, estimates, *_ = openpyxl.load_workbook(file).active.columns
    assert [(cell.value, cell.data_type) for cell in labels] == [
        ("=x", "s"),
        ("=1+1", "s"),
        ("#REF!", "s"),
    ]
    assert [cell.value for cell in estimates] == ["estimate", 0.25, 0.75]


@pytest.mark.parametrize(
    ("line", "name", "signature"),
    [
        (f"{FIT} --plot-kind qq", "fit.pdf", b"%PDF"),
        ("isotonic 'cases ~ age' esoph.csv --trials subjects", "fit.PNG", b"\x89PNG"),
        ("isotonic-pmf 'x + y' lattice_sample.csv", "fit.svg", b"<?xml"),
        ("min-divergence norm portpirie.csv", "fit.png", b"\x89PNG"),
        ("empirical-likelihood mean portpirie.csv", "fit.png", b"\x89PNG"),
    ],
)
def test_plot(rootn, line, name, signature):
    assert rootn(f"{line} --plot {name}").status == 0
    assert Path(name).read_bytes().startswith(signature)


@pytest.mark.parametrize("mistake", ["--column absent", "--method best", "--plot-kind absent"])
def test_a_failed_run_leaves_files_as_they_were(rootn, mistake):
    for name in ("fit.csv", "fit.png"):
        Path(name).write_text("earlier")
    before = sorted(os.listdir())
    assert rootn(f"{FIT} --output fit.csv --plot fit.png {mistake}")[:2] == (1, "")
    assert Path("fit.csv").read_text() == Path("fit.png").read_text() == "earlier"
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output ./portpirie.csv", "is the input file"),
        ("--output soft.csv", "is the input file"),
        ("--plot hard.png", "is the input file"),
        ("--check --checkpoint portpirie.csv", "is the input file"),
        ("--output a.json --check --checkpoint ./a.json", "the same file"),
        ("--output absent/fit.csv", "folder that does not exist"),
        ("--output .", "is a folder"),
        ("--output fit.doc", "must end in .csv"),
        ("--plot fit", "must end in .png"),
    ],
)
def test_bad_destinations(rootn, flags, message):
    os.symlink("portpirie.csv", "soft.csv")
    os.link("portpirie.csv", "hard.png")
    data = Path("portpirie.csv").read_bytes()
    status, _, err = rootn(f"{FIT} {flags}")
    assert (status, message in err) == (1, True)
    assert Path("portpirie.csv").read_bytes() == data


@pytest.mark.parametrize(
    "line",
    [
        "empirical-likelihood mean portpirie.csv --method wald",
        "empirical-likelihood mean portpirie.csv --method bartlett",
        "empirical-likelihood norm venice.csv --formula 'level ~ year' --method wald",
        "min-divergence norm portpirie.csv --plot-kind weights --level 0.9 --method wald",
        "min-divergence norm portpirie.csv --plot-kind return-level --method wald",
    ],
)
def test_a_plot_goes_with_any_method(rootn, line):
    assert rootn(f"{line} --plot fit.svg").status == 0
