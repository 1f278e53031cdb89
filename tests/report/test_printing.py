"""Derived quantities, comparisons, and how results print."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from markdown_it import MarkdownIt
from numpy.testing import assert_allclose

import rootn as rn
from rootn.report.markup import to_latex, to_markdown
from tests.report.tables import TABLE, limits_of

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

GAMMA = rn.mle("gamma", TABLE["time"])
HOSTILE = ["a|b", "<b>x</b>", "*s* _e_ `c`", "[l](http://e.org)", "$x$ 5% #1 &amp;", "\\input{f}~^"]


def fit(formula, family="norm", table=TABLE, **options):
    return rn.mle(rn.regression(formula, family), table, **options)


def test_a_vector_or_a_dict_gets_each_numbers_own_interval():
    named = GAMMA.derive(lambda p: {"shape": p["a"], "rate": 1 / p["scale"]})
    assert named.tidy()["term"].tolist() == ["shape", "rate"]
    shape, scale = GAMMA.conf_int()
    assert_allclose(limits_of(named.tidy()), [shape, 1 / scale[::-1]])
    listed = GAMMA.derive(lambda p: np.array([p["a"], 1 / p["scale"]]))
    assert_allclose(listed.se, [GAMMA.se[0], GAMMA.se[1] / GAMMA.params[1] ** 2], rtol=1e-6)
    single = GAMMA.derive(lambda p: p["a"])
    assert all(type(x) is float for x in (single.estimate, single.se, single.conf_low))
    assert json.loads(json.dumps(single.to_dict()))["estimates"][0]["estimate"] == GAMMA.params[0]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda p: p["shape"], "no parameter 'shape'"),
        (lambda p: {}, "at least one"),
        (lambda p: {"a": p["a"], "b": "text"}, "value b must be a finite number"),
        (lambda p: np.eye(2) * p["a"], "finite number"),
        (lambda p: {"a": p["a"], "one": 1.0}, "one does not vary"),
    ],
)
def test_a_bad_function_is_explained(function, words):
    with pytest.raises(rn.RootnError, match=words):
        GAMMA.derive(function)


def test_nothing_prints_raw_digits_or_a_pvalue_of_zero():
    strong = fit("y ~ x + g", table=TABLE.assign(y=TABLE["normal"] + 1e9 * TABLE["x"]))
    derived, test = GAMMA.derive(lambda p: p["a"] * p["scale"]), strong.test("x")
    empirical = rn.empirical_likelihood("mean", TABLE["time"])
    others = GAMMA.optima, test, empirical.optima, rn.el_test("mean", TABLE["time"], [3.0])
    for text in (repr(derived), derived._repr_html_(), *map(repr, others)):
        assert not re.search(r"\d{8}", text), text
    assert f"{derived.conf_low:.4g}" in str(derived)
    assert str(test).endswith("p < 1e-15")
    assert "<1e-15" in str(strong)
    assert "NaN" not in str(strong)
    assert "df = 3 and 55" in str(fit("normal ~ x + g", cov_type="model").test("g"))
    assert "df = 58," in str(fit("normal ~ x", cov_type="model").test("x"))


def test_a_comparison_has_each_fits_numbers():
    formulas = {"small": "normal ~ x", "large": "normal ~ x + g", "empty": "normal ~ 1"}
    fits = {name: fit(formula, cov_type="model") for name, formula in formulas.items()}
    peers = {name: smf.ols(formula, TABLE).fit() for name, formula in formulas.items()}
    comparison, aics = rn.compare(fits, level=0.9), np.array([peer.aic for peer in peers.values()])
    assert comparison.ranking == tuple(sorted(peers, key=lambda name: peers[name].aic))
    assert_allclose(comparison.models()["delta_aic"], aics - aics.min(), atol=1e-8)
    slopes = comparison.tidy().query("term == 'x'")
    assert slopes["model"].tolist() == ["small", "large"]
    assert_allclose(
        limits_of(slopes), [peers[name].conf_int(0.1).loc["x"] for name in slopes.model]
    )
    cell = "{:.4g} ({:.4g}, {:.4g})".format(peers["small"].params["x"], *limits_of(slopes)[0])
    for text in (
        repr(comparison),
        comparison._repr_html_(),
        comparison.to_markdown(),
        comparison.to_latex(),
    ):
        assert cell in text
    assert set(rn.compare(fits, terms="g").tidy()["model"]) == {"large"}
    assert json.loads(json.dumps(comparison.to_dict()))["ranking"] == list(comparison.ranking)


@pytest.mark.parametrize(
    ("first", "second", "ranked"),
    [
        (lambda: GAMMA, lambda: fit("time ~ x", "lognorm", TABLE[::-1]), True),
        (lambda: rn.mle("poisson", TABLE["count"]), lambda: fit("count ~ x", "nbinom"), True),
        (lambda: GAMMA, lambda: fit("log(time) ~ x"), False),
        (lambda: GAMMA, lambda: rn.mle("gamma", TABLE["time"][1:]), False),
        (lambda: GAMMA, lambda: rn.mle("gamma", TABLE["time"], event=TABLE["yes"]), False),
        (lambda: GAMMA, lambda: rn.mle("gamma", TABLE["time"], weights=TABLE["z"]), False),
        (lambda: GAMMA, lambda: rn.min_divergence("gamma", TABLE["time"]), False),
        (lambda: GAMMA, lambda: rn.empirical_likelihood("mean", TABLE["time"]), False),
        (lambda: fit("count ~ x"), lambda: fit("count ~ x", "poisson"), False),
        (
            lambda: fit("yes ~ x", "bernoulli"),
            lambda: fit("yes ~ x", "bernoulli", TABLE.assign(yes=np.sort(TABLE["yes"])[::-1])),
            False,
        ),
    ],
)
def test_only_likelihoods_of_the_same_data_are_ranked(first, second, ranked):
    comparison = rn.compare({"a": first(), "b": second()})
    assert len(comparison.ranking) == 2 * ranked
    assert ("Not ranked" in str(comparison)) != ranked


def test_a_wide_comparison_goes_on_below():
    lines = str(rn.compare({f"model {j}": GAMMA for j in range(9)})).splitlines()
    assert max(map(len, lines)) <= 110
    headers = [line for line in lines if line.startswith("term")]
    assert len(headers) > 1
    assert re.findall(r"\d", "".join(headers)) == list("012345678")


def test_bad_comparisons_are_explained():
    for fits, words in (
        ([GAMMA], "a name for each"),
        ({}, "a name"),
        ({"a": 3}, "'a' is not a fit"),
    ):
        with pytest.raises(rn.InputError, match=words):
            rn.compare(fits)
    with pytest.raises(rn.InputError, match="None of the fits"):
        rn.compare({"a": GAMMA}, terms="x")


def test_text_stays_text_in_markdown():
    parser = MarkdownIt().enable(["table", "strikethrough"])
    frame = pd.DataFrame({"term": HOSTILE, "~~a~~|": np.arange(6.0)})
    cells = [token.children for token in parser.parse(to_markdown(frame)) if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert [cell[0].content for cell in cells[::2]] == ["term", *HOSTILE]
    comparison = rn.compare(dict.fromkeys([*HOSTILE, "x\n# y"], GAMMA))
    tags = set(re.findall(r"<(\w+)", parser.render(comparison.to_markdown())))
    assert tags == {"table", "thead", "tbody", "tr", "th", "td", "p"}
    assert "<b>" not in comparison._repr_html_()


def test_text_stays_text_in_latex():
    rows = to_latex(pd.DataFrame({"term": [*HOSTILE, "a--b χ²"]})).splitlines()[4:-2]
    assert [row.removesuffix(r" \\") for row in rows] == [
        r"a\textbar{}b",
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}",
        r"{*}s{*} \_e\_ {`}c{`}",
        r"{[}l{]}(http://e.org)",
        r"\$x\$ 5\% \#1 \&amp;",
        r"\textbackslash{}input\{f\}\textasciitilde{}\textasciicircum{}",
        r"a-{}-b $\chi$$^2$",
    ]
