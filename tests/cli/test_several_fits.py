"""Groups and families: one table, in which a fit that fails leaves the others."""

import re
from pathlib import Path

import matplotlib.image
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.cli.test_commands import strict

SITES = "site,y\n10,4\n9,1\n10,8\n1.10,5\n9,3\n1.1,-2\n1.10,7\n1.1,3\n"


def test_each_group_gets_what_its_own_file_would(rootn):
    asked = "--formula 'breaks ~ tension' --effects --test tension --json"
    content = strict(rootn(f"mle norm warpbreaks.csv {asked} --by wool").out)
    for found, (wool, rows) in zip(
        content["fits"], pd.read_csv("warpbreaks.csv").groupby("wool"), strict=True
    ):
        assert found == {
            "group": wool,
            **strict(rootn(f"mle norm - {asked}", rows.to_csv(index=False)).out),
        }
    assert [row["wool"] for row in content["estimates"]] == ["A"] * 4 + ["B"] * 4


def test_a_group_that_fails_is_reported_and_the_rest_go_on(rootn):
    status, out, err = rootn("mle expon - --by site --output a.csv", SITES)
    assert status == 0
    assert re.fullmatch(
        r"Warning: There is no fit for site '1.1'\. .* \(line 7\) holds -2\.\n", err
    )
    assert "There is no fit for site '1.1'" in out
    table = pd.read_csv("a.csv", dtype={"site": str})
    assert list(table["site"]) == ["1.10", "1.1", "9", "10"]
    assert_allclose(table["estimate"], [6, float("nan"), 2, 6])
    assert list(table["error"].notna()) == [False, True, False, False]
    assert "line 7" in strict(rootn("mle expon - --by site --json", SITES).out)["fits"][1]["error"]
    rootn("mle expon - --by site --output a.md", SITES)
    assert "There is no fit for site '1.1'" in Path("a.md").read_text("utf-8")


def test_a_mistake_is_told_once_and_not_for_each_group(rootn):
    status, out, err = rootn("mle norm - --by site --method best", SITES)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert rootn("mle beta - --by site", SITES)[:2] == (1, "")


def test_a_row_without_a_group_is_refused_or_counted(rootn):
    assert "data row 9 (line 10)" in rootn("mle norm - --by site", SITES + ",4\n").err
    outcome = rootn("mle norm - --by site --missing drop", SITES + ",4\n")
    assert (outcome.status, "in no group of --by: 1" in outcome.err) == (0, True)


def test_new_rows_go_to_their_own_group(rootn):
    Path("new.csv").write_text("wool,tension\nB,L\nA,H\n")
    rootn(
        "mle norm warpbreaks.csv --formula 'breaks ~ tension' --by wool "
        "--predict new.csv --output p.csv"
    )
    found = pd.read_csv("p.csv").set_index(["wool", "tension"])["estimate"]
    means = pd.read_csv("warpbreaks.csv").groupby(["wool", "tension"])["breaks"].mean()
    assert found.to_dict() == pytest.approx(means[[("A", "H"), ("B", "L")]].to_dict())
    Path("new.csv").write_text("wool,tension\nB,L\nC,H\n")
    line = "mle norm warpbreaks.csv --formula 'breaks ~ tension' --by wool --predict new.csv"
    assert re.match(r"Error: In 'new.csv': wool has a group .*line 3", rootn(line).err)


def test_isotonic_fits_by_group_with_a_panel_each(rootn):
    saved = "g,x,y\na,1,3\na,2,1\na,3,5\nb,1,1\nb,2,6\nb,3,4\n"
    content = strict(rootn("isotonic 'y ~ x' - --by g --json --plot a.png", saved).out)
    assert [row["estimate"] for row in content["estimates"]] == [2, 2, 5, 1, 5, 5]
    height, width, _ = matplotlib.image.imread("a.png").shape
    assert width > 2 * height


def test_each_group_has_its_own_inverse(rootn):
    saved = "g,x,y,n\na,1,2,10\na,3,8,10\nb,1,4,10\nb,3,8,10\n"
    out = rootn("isotonic 'y ~ x' - --trials n --by g --inverse 0.5", saved).out
    assert re.search(r"reaches each target.*\na +0.5 +2 .*\nb +0.5 +1.5 ", out, re.S)


def test_each_group_is_checked(rootn):
    line = "mle norm warpbreaks.csv --column breaks --by wool --check --reps 5"
    assert rootn(line).out.count("Check by simulation") == 2
    assert "--checkpoint holds one" in rootn(f"{line} --checkpoint saved").err


def test_families_are_ranked_by_aic(rootn):
    level = pd.read_csv("portpirie.csv")["level"]
    laws = {name: (law := getattr(stats, name))(*law.fit(level)) for name in ("norm", "gumbel_r")}
    line = "mle norm,gumbel_r,poisson portpirie.csv --quantile 0.99"
    content = strict(rootn(f"{line} --json").out)
    assert content["ranking"] == ["gumbel_r", "norm"]
    for fit, law in zip(content["fits"], laws.values(), strict=False):
        assert fit["aic"] == pytest.approx(4 - 2 * law.logpdf(level).sum())
        assert fit["predictions"][0]["estimate"] == pytest.approx(law.ppf(0.99))
    assert "whole" in content["fits"][2]["error"]
    out = rootn(f"{line} --output a.tex").out
    assert all(text in out for text in ("best to worst: gumbel_r, norm", "no fit for poisson"))
    assert r"term & norm & gumbel\_r \\" in Path("a.tex").read_text("utf-8")
    assert rootn("mle norm,gumble portpirie.csv")[:2] == (1, "")


def test_families_within_groups(rootn):
    outcome = rootn(
        "mle norm,expon warpbreaks.csv --column breaks --by wool --terms scale --output a.csv"
    )
    table = pd.read_csv("a.csv")
    assert table[["wool", "model"]].agg(" ".join, axis=1).tolist() == [
        "A norm",
        "A expon",
        "B norm",
        "B expon",
    ]
    assert table["aic"].notna().all()
    assert "aic" in outcome.out
