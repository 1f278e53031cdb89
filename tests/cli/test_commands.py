"""Each command gives what the library gives, and each mistake one message."""

import json
import math
import re
from pathlib import Path

import pandas as pd
import pytest

import rootn as rn
from rootn.cli.messages import with_flags_in_prose

ESOPH = 'isotonic "cases ~ age + alcohol + tobacco" esoph.csv --trials subjects'
WAGES = '--formula "log(wage) ~ education" --instruments "meducation + feducation"'


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def estimates(outcome):
    assert outcome.status == 0, outcome.err
    return [row["estimate"] for row in strict(outcome.out)["estimates"]]


CALLS = {
    ESOPH: lambda t: rn.isotonic("cases ~ age + alcohol + tobacco", t, trials="subjects"),
    'isotonic "cases ~ age + tobacco" esoph.csv --exposure subjects --decreasing age,tobacco': (
        lambda t: rn.isotonic(
            "cases ~ age + tobacco", t, exposure="subjects", decreasing=["age", "tobacco"]
        )
    ),
    'isotonic "breaks ~ tension" warpbreaks.csv --categories "tension=H, M, L"': (
        lambda t: rn.isotonic("breaks ~ tension", t, categories={"tension": ["H", "M", "L"]})
    ),
    'isotonic-pmf "x + y" lattice_sample.csv': lambda t: rn.isotonic_pmf("x + y", t),
    "mle genextreme portpirie.csv --column level": lambda t: rn.mle("genextreme", t["level"]),
    "mle gamma portpirie.csv --fixed loc=3 --start a=5,scale=0.2 --cov-type sandwich": (
        lambda t: rn.mle(
            "gamma", t, fixed={"loc": 3}, start={"a": 5, "scale": 0.2}, cov_type="sandwich"
        )
    ),
    "mle lognorm portpirie.csv --free loc": lambda t: rn.mle("lognorm", t, free=["loc"]),
    "mle weibull_min lung.csv --lower lower --upper upper": (
        lambda t: rn.mle("weibull_min", t, lower="lower", upper="upper")
    ),
    'mle poisson esoph.csv --formula "cases ~ age" --offset "log(subjects)"': (
        lambda t: rn.mle(rn.regression("cases ~ age", "poisson", offset="log(subjects)"), t)
    ),
    'mle binom esoph.csv --formula "cases ~ age" --trials subjects': (
        lambda t: rn.mle(rn.regression("cases ~ age", "binom", trials="subjects"), t)
    ),
    "min-divergence poisson drosophila.csv --column value --counts frequency": (
        lambda t: rn.min_divergence("poisson", t["value"], counts=t["frequency"])
    ),
    "min-divergence poisson drosophila.csv --counts frequency --alpha 0.25 --lam -0.5": (
        lambda t: rn.min_divergence("poisson", t, counts="frequency", alpha=0.25, lam=-0.5)
    ),
    "min-divergence norm portpirie.csv --alpha auto": (
        lambda t: rn.min_divergence("norm", t, alpha="auto")
    ),
    f"empirical-likelihood norm mroz.csv {WAGES}": lambda t: rn.empirical_likelihood(
        rn.regression("log(wage) ~ education", instruments="meducation + feducation"), t
    ),
    "empirical-likelihood mean esoph.csv --column age --column cases --calibration chi2": (
        lambda t: rn.empirical_likelihood("mean", t[["age", "cases"]], calibration="chi2")
    ),
    "empirical-likelihood quantile portpirie.csv --quantile 0.9": (
        lambda t: rn.empirical_likelihood(rn.quantile(0.9), t)
    ),
}


@pytest.mark.filterwarnings("ignore::rootn.FitWarning")
@pytest.mark.parametrize("line", CALLS)
def test_a_command_is_the_library_call(rootn, line):
    fit = CALLS[line](pd.read_csv(re.search(r"\w+\.csv", line)[0]))
    assert rootn(line)[:2] == (0, with_flags_in_prose(fit.summary()) + "\n")
    assert strict(rootn(f"{line} --json --level 0.9").out) == fit.to_dict(level=0.9)


def test_standard_input_as_saved_in_germany(rootn):
    saved = "Titel\n\nX ;Y\n0;0,0\n1;0\n1;1,0\n2;0\n3;1\n"
    outcome = rootn('isotonic "y ~ x" - --json', saved)
    assert estimates(outcome) == pytest.approx([0, 1 / 3, 1 / 3, 1])


def test_dates_as_a_predictor(rootn):
    saved = "day,y\n01/03/2024,5\n02/01/2024,1\n03/02/2024,2.5\n"
    assert "--day-first or --month-first" in rootn('isotonic "y ~ day" -', saved).err
    assert estimates(rootn('isotonic "y ~ day" - --json --day-first', saved)) == [1, 2.5, 5]
    pooled = estimates(rootn('isotonic "y ~ day" - --json --month-first', saved))
    assert pooled == pytest.approx([8.5 / 3] * 3)


def test_sheet_and_missing(rootn):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"n": [9, 9]}).to_excel(book, sheet_name="A", index=False)
        pd.DataFrame({"n": [1, "NA", 4]}).to_excel(book, sheet_name="B", index=False)
    assert "--sheet A" in rootn("mle poisson book.xlsx").err
    assert "data row 2 (row 3 of the sheet)" in rootn("mle poisson book.xlsx --sheet B").err
    outcome = rootn("mle poisson book.xlsx --sheet B --missing drop --json")
    assert estimates(outcome) == pytest.approx([2.5])


def test_isotonic_tests(rootn):
    fit = CALLS[ESOPH](pd.read_csv("esoph.csv"))
    trend, order = fit.test_trend(reps=200), fit.test_order(reps=200)
    assert rootn(f"{ESOPH} --test --reps 200").out.endswith(f"\n\n{trend}\n{order}\n")
    tests = strict(rootn(f"{ESOPH} --test --reps 200 --json").out)["tests"]
    assert tests == {"trend": trend.to_dict(), "order": order.to_dict()}


def test_a_test_that_the_data_cannot_give_leaves_the_rest(rootn):
    outcome = rootn('isotonic "y ~ x" - --test --json', "x,y\n1,2.5\n2,1.5\n")
    assert estimates(outcome) == [2, 2]
    assert strict(outcome.out)["tests"]["order"] is None
    assert "Warning: There is no test of the order." in outcome.err


def test_parametric_test(rootn):
    outcome = rootn("mle poisson - --test mu=1 --method profile --json", "n\n1\n2\n2\n3\n")
    # Twice the log ratio at a mean of 2 against 1, for a total of 8 in 4 rows.
    statistic = strict(outcome.out)["tests"]["parameters"]["statistic"]
    assert statistic == pytest.approx(2 * (8 * math.log(2) - 4))


def test_check_and_bootstrap_follow_the_seed(rootn):
    fit = rn.mle("norm", pd.read_csv("portpirie.csv"))
    line = "mle norm portpirie.csv --reps 200 --seed 3"
    check = fit.check(reps=200, rng=3, method="wald", level=0.9)
    asked = f"{line} --check --method wald --level 0.9"
    assert strict(rootn(f"{asked} --json").out)["check"] == check.to_dict()
    assert "Check by simulation" in rootn(asked).out
    resampled = strict(rootn(f"{line} --method bootstrap --json").out)
    assert resampled == fit.to_dict(method="bootstrap", reps=200, rng=3)


def test_a_warning_is_one_plain_line_on_standard_error(rootn):
    outcome = rootn('mle poisson warpbreaks.csv --formula "breaks ~ wool + tension" --json')
    assert "misspecified" in strict(outcome.out)["flags"]
    assert re.fullmatch(r"Warning: misspecified: [^\n]*\n", outcome.err)


MISTAKES = {
    "mle norm absent.csv": "Cannot read 'absent.csv': No such file",
    "mle norm": "FILE.*rootn mle --help",
    "regress norm portpirie.csv": "regress",
    "mle norm portpirie.csv --colum level": "--colum",
    "mle nrom portpirie.csv": "nrom",
    "mle norm esoph.csv": "Name it with --column, from: 'age'",
    "mle norm portpirie.csv --column height": "no column 'height'. The columns are: 'level'",
    "mle norm portpirie.csv --level 95": "--level must lie between 0 and 1",
    "mle norm portpirie.csv --level high": "--level",
    "mle norm portpirie.csv --method best": "--method must be one of .*'profile'",
    "mle norm portpirie.csv --fixed scale": "--fixed takes NAME=NUMBER",
    "mle norm portpirie.csv --fixed scale=1,scale=2": "two values for 'scale'",
    "mle norm portpirie.csv --fixed shape=1": "no parameter 'shape'",
    "mle norm portpirie.csv --plot a.png --plot-kind pie": "--plot-kind must be one of",
    "mle genpareto portpirie.csv": "--fixed loc=VALUE, or --free loc",
    "mle norm portpirie.csv --offset level": "--offset.*needs --formula",
    "mle norm portpirie.csv --contamination 0.1": "option of --check",
    "mle norm portpirie.csv --check --reps 99999999999": "Too many replications",
    "mle norm portpirie.csv --decimal ';'": "--decimal must be one of",
    "mle norm lung.csv --lower lower": "both --lower and --upper",
    "mle norm esoph.csv --column age --column cases": "fits one column",
    "mle norm esoph.csv --formula 'cases ~ (age'": "formula cannot be used",
    "mle poisson portpirie.csv --column level": r"Column 'level' must .* data row 1 \(line 2\)",
    "min-divergence norm portpirie.csv --alpha big": "--alpha",
    "empirical-likelihood quantile portpirie.csv": "--quantile",
    "isotonic cases esoph.csv": "y ~ a",
    "isotonic 'breaks ~ tension' warpbreaks.csv": r"data row 1 \(line 2\).* --categories",
    "isotonic 'breaks ~ tension' warpbreaks.csv --categories L,M,H": "--categories takes NAME=",
    "isotonic 'subjects ~ age' esoph.csv --trials cases": r"data row 1 \(line 2\)",
}


@pytest.mark.parametrize(("line", "message"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_one_message(rootn, line, message):
    status, out, err = rootn(line)
    assert status in (1, 2)
    assert out == ""
    assert re.fullmatch(rf"Error: .*{message}.*\n", err)


def test_the_line_counts_titles_and_blank_rows(rootn):
    err = rootn('isotonic "y ~ x" -', "A title\n\nx,y\n1,2\n\n2,\n3,4\n").err
    assert "data row 2 (line 6). Use --missing drop " in err


def test_a_users_text_is_shown_as_typed(rootn):
    saved = "[red]x,y\n<b>,1.5\n$x$,2\nlevel=3,4\n"
    line = "isotonic 'y ~ [red]x' - --categories '[red]x=<b>,$x$"
    out = rootn(f"{line},level=3'", saved).out
    assert all(text in out for text in ("[red]x", "<b>", "$x$", "level=3"))
    assert re.search(r"\[red\]x .* 'level=3'", rootn(f"{line}'", saved).err)


def test_control_characters_cannot_drive_the_terminal(rootn):
    saved = "x,y\nb\x1b[2J,1.5\na,2\nb\x1b[2J,3\na,4\n"
    for line in ["mle norm - --formula 'y ~ x'", "mle norm - --column x", "mle norm - --\x1b[2J"]:
        _, out, err = rootn(line, saved)
        assert "[2J" in out + err
        assert "\x1b" not in out + err


def test_no_header_is_evaluated(rootn):
    saved = "y,x,\"open('ran','w')\"\n1.5,1,2\n2,2,3\n4,3,1\n3,5,7\n9,6,1\n"
    assert rootn("""mle norm - --formula "y ~ x + `open('ran','w')`" """, saved).status == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "command", ["", "isotonic", "isotonic-pmf", "mle", "min-divergence", "empirical-likelihood"]
)
def test_help_shows_examples(rootn, command):
    status, out, _ = rootn(f"{command} --help")
    assert status == 0
    assert re.search(rf"rootn {command}.* examples/\w+\.csv", out)


def test_version(rootn):
    assert rootn("--version") == (0, f"{rn.__version__}\n", "")


def test_replications_that_nothing_would_use_are_refused(rootn):
    status, _, err = rootn("mle norm portpirie.csv --reps 50")
    assert (status, "--reps is an option of --check" in err) == (1, True)


@pytest.mark.parametrize(("flag", "expected"), [("2", [0.5, 1.5]), ("2020", [0.1, 0.3])])
def test_a_number_stands_for_every_row_unless_it_names_a_column(rootn, flag, expected):
    out = rootn(f"isotonic 'y ~ x' - --exposure {flag} --json", "x,y,2020\n1,1,10\n2,3,10\n").out
    assert [row["estimate"] for row in json.loads(out)["estimates"]] == pytest.approx(expected)
