"""Ratios, predictions, derived quantities, effects and tests, against peers and closed forms."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from rootn.cli.expressions import ParameterFunction
from tests.cli.test_commands import strict

LINEAR = "mle norm warpbreaks.csv --formula 'breaks ~ wool + tension' --cov-type model"
NEW = pd.DataFrame({"term": ["spring", "fall"], "Wool": ["B", "A"], "tension": ["L", "H"]})
LIMITS = ["conf_low", "conf_high"]


@pytest.fixture
def peer(rootn):
    NEW.to_csv("new.csv", index=False)
    return smf.ols("breaks ~ wool + tension", pd.read_csv("warpbreaks.csv")).fit()


def part(outcome, key):
    assert outcome.status == 0, outcome.err
    return pd.DataFrame(strict(outcome.out)[key])


def test_ratios(rootn):
    line = "mle poisson warpbreaks.csv --formula 'breaks ~ wool' --exponentiate --json"
    first, second = pd.read_csv("warpbreaks.csv").groupby("wool")["breaks"].mean()
    assert_allclose(part(rootn(line), "estimates")["estimate"], [first, second / first])


@pytest.mark.parametrize(("flag", "kind"), [("", "mean"), ("--observation", "obs")])
def test_predictions_are_written_beside_the_new_rows(rootn, peer, flag, kind):
    assert (
        "Predictions" in rootn(f"{LINEAR} --predict new.csv {flag} --level 0.9 --output p.csv").out
    )
    written = pd.read_csv("p.csv")
    expected = peer.get_prediction(NEW.rename(columns=str.lower)).summary_frame(0.1)
    assert list(written) == ["term (given)", "Wool", "tension", "term", "estimate", *LIMITS]
    assert_allclose(written.iloc[:, 4:], expected[["mean", f"{kind}_ci_lower", f"{kind}_ci_upper"]])


def test_new_rows_keep_levels_that_look_like_numbers(rootn):
    Path("new.csv").write_text("g\n01\n")
    saved = "g,y\n01,1\n01,3\n1,8\n1,9\n"
    outcome = rootn("mle norm - --formula 'y ~ C(g)' --text g --predict new.csv --json", saved)
    assert_allclose(part(outcome, "predictions")["estimate"], 2)


def test_incomplete_new_rows_are_refused_or_dropped(rootn):
    Path("new.csv").write_text("wool,tension\nA,\nB,L\n")
    assert re.search(r"In 'new.csv': .*\(line 2\)", rootn(f"{LINEAR} --predict new.csv").err)
    outcome = rootn(f"{LINEAR} --predict new.csv --missing drop --json")
    assert list(part(outcome, "predictions")["wool"]) == ["B"]
    assert "dropped as missing: 1" in outcome.err


def test_quantiles_and_survival_of_a_sample(rootn):
    line = "mle expon - --quantile 0.5,0.99 --survival 4 --json --output all.csv"
    outcome = rootn(line, "t\n1\n2\n2\n3\n7\n")
    found, scale = (
        part(outcome, "predictions"),
        part(outcome, "estimates").loc[0, ["estimate", *LIMITS]],
    )
    law = stats.expon(scale=scale.to_numpy(float))
    assert_allclose(
        found[["estimate", *LIMITS]], [law.ppf(0.5), law.ppf(0.99), law.sf(4)], rtol=1e-5
    )
    terms = ["scale", "quantile 0.5", "quantile 0.99", "survival 4"]
    assert list(pd.read_csv("all.csv")["term"]) == terms


def test_a_regression_predicts_each_of_its_different_rows(rootn):
    line = "mle expon gehan.csv --formula 'weeks ~ arm' --event relapsed --quantile 0.5 --json"
    totals = pd.read_csv("gehan.csv").groupby("arm").sum()
    found = part(rootn(line), "predictions")
    assert list(found["term"]) == [f"quantile 0.5 at arm = {arm}" for arm in totals.index]
    assert_allclose(found["estimate"], np.log(2) * totals["weeks"] / totals["relapsed"])


def test_a_derived_contrast_and_the_effects_are_least_squares(rootn, peer):
    outcome = rootn(f"{LINEAR} --derive 'gap=tension[T.L] - `tension[T.M]`' --effects --json")
    contrast = peer.t_test("tension[T.L] - tension[T.M]")
    assert_allclose(part(outcome, "derived")[LIMITS], contrast.conf_int(), rtol=1e-6)
    assert_allclose(part(outcome, "effects")[LIMITS], peer.conf_int()[1:])
    only = part(rootn(f"{LINEAR} --effects wool --json"), "effects")
    assert list(only["term"]) == ["effect of wool: B - A"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-Intercept/log(dose)", -2 / 3),
        ("log(dose)^2 - log(`log(dose)`)", 9 - np.log(3)),
        ("exp(exp) * 1e1", 10 * np.exp(5)),
        ("a:b - a + scale~a", 7 - 11 + 13),
        ("-a**2 + pnorm(0)", -120.5),
        ("9**9**9", np.inf),
    ],
)
def test_an_expression_takes_names_as_they_are_printed(text, value):
    params = {"Intercept": 2, "log(dose)": 3, "exp": 5, "a:b": 7, "a": 11, "scale~a": 13, "e1": 0}
    assert ParameterFunction.of(text, list(params))(params) == pytest.approx(value)


@pytest.mark.parametrize("text", ["open('f', 'w')", "a.real", "b", "a +", "[a]", "-" * 999 + "a"])
def test_an_expression_is_only_arithmetic(text):
    with pytest.raises(rn.InputError, match="--derive"):
        ParameterFunction.of(text, ["a"])


def test_terms_are_tested_one_by_one_and_constraints_together(rootn, peer):
    claims = "--test tension --test wool --test 'tension[T.L]=2*tension[T.M]' --test Intercept=25"
    tests = strict(rootn(f"{LINEAR} {claims} --json").out)["tests"]
    expected = {
        "tension": peer.f_test("tension[T.L] = 0, tension[T.M] = 0").pvalue,
        "wool": peer.pvalues["wool[T.B]"],
        "parameters": peer.f_test("tension[T.L] = 2*tension[T.M], Intercept = 25").pvalue,
    }
    assert {name: test["pvalue"] for name, test in tests.items()} == pytest.approx(expected)


def test_a_term_may_hold_an_equals_sign(rootn):
    line = "mle norm venice.csv --formula 'level ~ bs(year, df=3)' --test 'bs(year, df=3)' --json"
    assert strict(rootn(line).out)["tests"]["bs(year, df=3)"]["df"] == 3


def test_a_check_covers_all_that_was_asked(rootn, peer):
    asked = "--derive 'twice=2*scale' --effects wool --predict new.csv --check --reps 5 --seed 1"
    content = strict(rootn(f"{LINEAR} {asked} --json").out)
    rows = [
        row for key in ("estimates", "derived", "effects", "predictions") for row in content[key]
    ]
    checked = pd.DataFrame(content["check"]["performance"])
    assert_allclose(checked["truth"], [row["estimate"] for row in rows])
    assert list(checked["term"][-4:]) == [
        "twice",
        "effect of wool: B - A",
        "mean in row 1",
        "mean in row 2",
    ]


@pytest.mark.parametrize("flags", ["--resample", "--counts n"])
def test_effects_are_checked_on_other_rows_than_the_users(rootn, flags):
    pd.read_csv("warpbreaks.csv").assign(n=2).to_csv("twice.csv", index=False)
    line = f"mle norm twice.csv --formula 'breaks ~ wool' --effects --check --reps 5 --json {flags}"
    rows = pd.DataFrame(strict(rootn(line).out)["check"]["performance"]).set_index("term")
    both = rows.loc[["wool[T.B]", "effect of wool: B - A"], ["truth", "bias", "width"]]
    assert_allclose(*both.to_numpy(float))


def test_limits_are_found_once_for_the_screen_and_the_file(rootn, monkeypatch):
    from rootn.inference.methods.rstar import RStar

    calls, sets = [], RStar.sets
    monkeypatch.setattr(RStar, "sets", lambda *given: calls.append(1) or sets(*given))
    rootn("mle gamma portpirie.csv")
    alone = len(calls)
    for name in ("a.csv", "a.md", "a.json"):
        rootn(f"mle gamma portpirie.csv --output {name}")
    assert len(calls) == 4 * alone > 0


def test_documents_keep_the_users_text_as_text(rootn):
    saved = "g,y\n" + "".join(
        f"{g},{y}\n" for g in ("0a", r"<b>|*x*_$5\input{f}%") for y in (1, 2, 4)
    )
    line = "mle norm - --formula 'y ~ g' --derive '#half&=scale/2' --test g --output"
    rootn(f"{line} a.md", saved)
    rootn(f"{line} a.tex", saved)
    markdown, latex = Path("a.md").read_text("utf-8"), Path("a.tex").read_text("utf-8")
    assert r"&lt;b&gt;\|\*x\*\_\$5\\input{f}%" in markdown
    assert r"\_\$5\textbackslash{}input\{f\}\%" in latex
    assert r"\#half\& &" in latex
    assert all("test of g" in text for text in (markdown, latex))


def test_the_plot_follows_the_flags(rootn, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, *_, **__: seen.append(figure.axes[0])
    )
    rootn(
        f"{LINEAR} --plot a.png --plot-x tension --plot-at wool=B "
        "--level 0.8 --quantile 0.9 --method wald"
    )
    rootn(f"{LINEAR} --plot a.png --plot-kind coefficients --terms wool --exponentiate")
    curve, coefficients = seen
    assert (curve.get_xlabel(), curve.get_title().splitlines()[1]) == ("tension", "at wool = B")
    assert curve.get_legend_handles_labels()[1] == ["fitted 90% quantile", "80% intervals"]
    assert [text.get_text() for text in coefficients.get_yticklabels()] == ["wool[T.B]"]
    assert coefficients.get_xscale() == "log"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LINEAR} --quantile 99", "--quantile takes numbers between 0 and 1"),
        (f"{LINEAR} --survival long", "--survival takes numbers"),
        (f"{LINEAR} --derive scale*2", "--derive takes NAME=EXPRESSION"),
        (f"{LINEAR} --derive scale=scale*2", "--derive needs a new name"),
        (f"{LINEAR} --derive 'a=log(-scale)'", "--derive a must be a finite number"),
        (f"{LINEAR} --predict venice.csv", "In 'venice.csv': There is no column 'wool'"),
        (f"{LINEAR} --predict venice.csv --output venice.csv", "--output .* is the input file"),
        (f"{LINEAR} --plot-x wool", "--plot-x needs --plot"),
        (f"{LINEAR} --plot a.png --plot-x z", "--plot-x names 'z'"),
        ("mle norm portpirie.csv --predict venice.csv", "--predict needs a regression"),
        ("mle norm portpirie.csv --effects", "--effects needs a fit of a regression"),
        ("mle norm portpirie.csv --exponentiate", "--exponentiate is for a regression"),
        (
            "mle norm mroz.csv --formula 'education ~ wage' --quantile 0.5",
            "The data have .* --predict",
        ),
    ],
)
def test_a_mistake_names_its_flag(rootn, line, message):
    status, out, err = rootn(line)
    assert (status, out) == (1, "")
    assert re.match(rf"Error: {message}", err.splitlines()[-1])
