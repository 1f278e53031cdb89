"""Tests of terms and of constraints, p-values and ratios."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import rootn as rn
from tests.report.tables import TABLE, limits_of

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

FORMULA = "normal ~ C(g) + x + z"
LINEAR = rn.mle(rn.regression(FORMULA), TABLE, cov_type="model")
PEER = smf.ols(FORMULA, TABLE).fit()
LEVELS = "C(g)[T.b] = 0, C(g)[T.c] = 0, C(g)[T.d] = 0"


def test_pvalues_are_statsmodels():
    assert_allclose(LINEAR.tidy()["p_value"], [*PEER.pvalues, np.nan], rtol=1e-8)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("C(g)", LEVELS),
        ("g = 0", LEVELS),
        ("C( g ), x", f"{LEVELS}, x = 0"),
        ("x = 2*z", "x = 2*z"),
        ("-(x - 1)/2 == z*3 + 1e-1", "0.5 - 0.5*x = 3*z + 0.1"),
        ("C(g)[T.b] = C(g)[T.c] = `C(g)[T.d]`", "C(g)[T.b] = C(g)[T.c], C(g)[T.b] = C(g)[T.d]"),
        ("x = 0.1, z = 0.2, x + z = 0.3", "x = 0.1, z = 0.2"),
        ("Intercept + x = 1, x - z", "Intercept + x = 1, x = z"),
    ],
)
def test_constraints_get_statsmodels_f_test(ours, theirs):
    result, expected = LINEAR.test(ours), PEER.f_test(theirs)
    assert_allclose(result.pvalue, expected.pvalue, rtol=1e-8)
    assert_allclose(result.statistic ** (1 if result.df else 2), expected.fvalue, rtol=1e-8)
    assert (result.df or 1, result.df_residual) == (expected.df_num, 54)


@pytest.mark.parametrize("estimator", [rn.mle, rn.min_divergence, rn.empirical_likelihood])
def test_a_constraint_is_rejected_just_outside_its_interval(estimator):
    fit = estimator(rn.regression("count ~ x + z", "poisson"), TABLE)
    for end in limits_of(fit.derive(lambda p: p["x"] - 2 * p["z"]).tidy())[0].tolist():
        assert fit.test(f"x - 2*z = {end}").pvalue == pytest.approx(0.05, abs=5e-4)


def test_a_terms_likelihood_ratio_is_that_of_two_fits():
    whole, part = (
        rn.mle(rn.regression(formula, "nbinom"), TABLE)
        for formula in ("spread ~ x*g", "spread ~ x + g")
    )
    result = whole.test("x:g", method="profile")
    assert (result.statistic, result.df) == (pytest.approx(2 * (whole.loglik - part.loglik)), 3)


def test_names_may_hold_signs_and_commas():
    table = TABLE.assign(g=TABLE["g"].map({"a": "no", "b": "1, or=2", "c": "1, or", "d": "-x"}))
    fit = rn.mle(rn.regression("normal ~ 0 + g + poly(x, 2)"), table, cov_type="model")
    peer = smf.ols("normal ~ 0 + g + x + I(x**2)", TABLE).fit()
    assert_allclose(fit.test("g[1, or=2] = g[-x]").pvalue, peer.f_test("g[b] = g[d]").pvalue)
    assert_allclose(fit.test("poly(x,2)").pvalue, peer.f_test(np.eye(6)[4:]).pvalue)


def test_parameters_with_bounds_can_be_constrained():
    fit = rn.mle("beta", TABLE["share"])
    high = fit.derive(lambda p: p["a"] / p["b"]).conf_high
    assert fit.test(f"a = {high}*b").pvalue == pytest.approx(0.05, abs=5e-4)
    low = fit.derive(lambda p: p["a"] + p["b"]).conf_low
    assert fit.test(f"a + b = {low}").pvalue == pytest.approx(0.05, abs=5e-4)
    assert fit.test("2*a = 6").pvalue == fit.test({"a": 3}).pvalue
    counts = rn.mle("nbinom", TABLE["spread"])
    assert counts.test("n = inf").pvalue == counts.test({"n": np.inf}).pvalue


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 0, 2*x = 1", "contradict"),
        ("x = x", "nothing to test"),
        ("x*z = 1", "not linear"),
        ("x/0 = 1", "divides by zero"),
        ("x > 0", "inequalities"),
        ("xz = 0", "no parameter 'xz'"),
        ("C(g)[T.e]", "no parameter"),
        ("C(g) = 1", "several coefficients"),
        ("x = (z", "cannot be read"),
        ("x = 0,", "cannot be read"),
        ("", "cannot be read"),
        ("scale = -1", "at least 0"),
        ("x + z = 1e999", "infinite"),
        ("x = scale, z = 0", "on its own"),
        ("(" * 500 + "x", "brackets"),
        ("__import__('os') = 0", "no parameter"),
    ],
)
def test_bad_constraints_are_explained(text, words):
    with pytest.raises(rn.InputError, match=words):
        LINEAR.test(text)


def test_terms_takes_a_whole_term():
    assert_allclose(LINEAR.conf_int(terms=["C(g)", "z"]), PEER.conf_int().iloc[[1, 2, 3, 5]])
    fit = rn.mle(rn.regression("normal ~ x", formulas={"scale": "~ g"}), TABLE)
    assert fit.tidy(terms="scale~g")["term"].tolist() == [f"scale~g[T.{k}]" for k in "bcd"]
    assert "\nx " not in LINEAR.summary(terms="g")


def test_ratios_are_of_the_coefficients_alone():
    fit = rn.mle(rn.regression("spread ~ x", "nbinom"), TABLE)
    plain, ratios = fit.tidy(), fit.tidy(exponentiate=True)
    derived = fit.derive(lambda p: [np.exp(p["Intercept"]), np.exp(p["x"]), p["n"]]).tidy()
    assert_allclose(ratios.iloc[:, 1:5], derived.iloc[:, 1:], rtol=1e-6)
    assert_allclose(ratios["p_value"], plain["p_value"])
    assert "ratio of the mean" in " ".join(fit.summary(exponentiate=True).split())
    with pytest.raises(rn.InputError, match="regression's coefficients"):
        rn.mle("gamma", TABLE["time"]).tidy(exponentiate=True)


def test_changing_a_table_does_not_change_the_next():
    first = LINEAR.tidy()
    first["estimate"] = 0.0
    assert_allclose(LINEAR.tidy()["estimate"], LINEAR.params)
    assert_allclose(limits_of(LINEAR.tidy(level=0.5))[:-1], PEER.conf_int(0.5))
