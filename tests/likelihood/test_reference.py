"""Cases whose answers were computed in 40-digit arithmetic, and checked in R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rootn as rn
from tests.support import REFERENCE

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

FOLDER = REFERENCE / "likelihood"
CASES = json.loads((FOLDER / "cases.json").read_text())
REGULAR = {case["name"]: case for case in CASES["cases"]}
IRREGULAR = {case["name"]: case for case in CASES["irregular"]}
REGRESSIONS = {"poisson_regression": "poisson", "logistic_regression": "bernoulli"}


def fit_case(case, **options):
    data = pd.read_csv(FOLDER / case["data"]) if isinstance(case["data"], str) else case["data"]
    if case["family"] in REGRESSIONS:
        formula = "y ~ " + " + ".join(name for name in data if name != "y")
        return rn.mle(rn.regression(formula, REGRESSIONS[case["family"]]), data, **options)
    if case.get("censored"):
        data = stats.CensoredData.interval_censored(data["lower"], data["upper"])
    return rn.mle(case["family"], data, fixed=case.get("fixed"), **options)


@pytest.mark.parametrize("case", REGULAR.values(), ids=REGULAR)
def test_regular_case(case):
    def expected(key):
        return np.array(list(case[key].values()))

    fit, tolerance, se = (
        fit_case(case, cov_type="observed"),
        case["tolerance"],
        expected("se_observed"),
    )
    assert [name.lower() for name in fit.names] == [name.lower() for name in case["estimate"]]
    assert fit.nobs == case["n"]
    assert_allclose((fit.params - expected("estimate")) / se, 0, atol=tolerance["estimate_in_se"])
    assert fit.loglik == pytest.approx(case["loglik"], abs=tolerance["loglik_abs"], rel=0)
    assert_allclose(fit.se, se, rtol=tolerance["se_rel"])
    sandwich = fit_case(case, cov_type="sandwich")
    assert_allclose(sandwich.se, expected("se_sandwich"), rtol=tolerance["se_rel"])
    limits = (
        expected("profile_ci_95") if case["profile_ci_95"] else case["profile_set_95_mpmath_only"]
    )
    gaps = (fit.conf_int(method="profile") - limits) / se[:, None]
    assert_allclose(gaps, 0, atol=tolerance["ci_in_se"])


@pytest.mark.parametrize("name", REGULAR)
def test_only_the_overdispersed_cases_are_flagged_and_widened(name):
    fit, wrong = fit_case(REGULAR[name]), name.startswith(("warpbreaks", "biochemists"))
    assert ("misspecified" in fit.flags) == wrong
    assert (fit.cov_type == "outer") == (fit.interval_method == "outer") == wrong


def test_every_cauchy_maximum_is_listed_best_first():
    case = REGULAR["cauchy_multimodal"]
    fit, maxima = fit_case(case), sorted(case["local_maxima"], key=lambda m: -m["loglik"])
    assert_allclose(
        [found.params[0] for found in fit.optima], [m["loc"] for m in maxima], atol=1e-5
    )
    assert_allclose([found.value for found in fit.optima], [m["loglik"] for m in maxima], atol=1e-6)
    assert "multiple_optima" in fit.flags


def test_uniform_endpoint_has_the_exact_interval_and_no_error():
    case = IRREGULAR["uniform_endpoint"]
    fit = fit_case(case)
    assert fit.params[0] == pytest.approx(4.6, rel=1e-12)
    assert fit.loglik == pytest.approx(case["loglik"])
    assert fit.flags == ("irregular",)
    assert np.isnan(fit.se).all()
    assert_allclose(fit.conf_int()[0], case["exact_ci_95"], rtol=1e-6)


def test_underdispersed_counts_reach_the_poisson_limit():
    case = IRREGULAR["underdispersed_nbinom"]
    fit = fit_case(case)
    assert fit.flags == ("boundary",)
    assert fit.params.tolist() == [np.inf, 1]
    assert np.isnan(fit.se).all()
    assert fit.loglik == pytest.approx(case["sup_loglik"], abs=1e-9)
    assert (fit.distribution.dist.name, fit.distribution.mean()) == ("poisson", pytest.approx(3))
    assert "poisson(mu = 3)" in " ".join(fit.summary().split())
    assert fit.conf_int()[:, 1].tolist() == [np.inf, 1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("perfect_separation", "is complete separation.*Intercept to −∞, x to \\+∞"),
        ("quasi_separation", "is quasi-complete separation.*\\(x to \\+∞\\)"),
    ],
)
def test_separation_is_named(name, message):
    with pytest.warns(rn.FitWarning, match=message):
        fit = fit_case(IRREGULAR[name])
    assert np.isfinite(fit.params).all()
    assert fit.conf_int()[1, 1] == np.inf


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("constant_data", {}, rn.EstimationError, "no spread"),
        ("free_threshold", {"free": ["loc"]}, rn.EstimationError, 'without bound.*fixed={"loc"'),
        ("outside_support", {}, rn.InputError, "row 0 holds 0"),
    ],
)
def test_no_estimate(name, options, error, message):
    with pytest.raises(error, match=message):
        fit_case(IRREGULAR[name], **options)


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e8, 0), (1e-100, 0), (1, 1e9)])
def test_units_do_not_matter(factor, shift):
    x = pd.read_csv(FOLDER / "data/portpirie.csv")["x"]
    plain, moved = rn.mle("genextreme", x), rn.mle("genextreme", x * factor + shift)
    scale, offset = np.array([1, factor, factor]), np.array([0, shift, 0])
    assert_allclose(((moved.params - offset) / scale - plain.params) / plain.se, 0, atol=1e-4)
    assert_allclose(moved.se / scale, plain.se, rtol=1e-5)
    assert_allclose((moved.conf_int().T - offset) / scale, plain.conf_int().T, atol=1e-6)
    assert moved.loglik == pytest.approx(plain.loglik - len(x) * np.log(factor), abs=1e-4)


def test_return_level_interval_matches_refits_with_the_level_held():
    x = pd.read_csv(FOLDER / "data/portpirie.csv")["x"]
    fit = rn.mle("genextreme", x)
    level = fit.derive(lambda p: stats.genextreme.isf(0.01, **p), method="profile")
    assert level.estimate == pytest.approx(fit.distribution.isf(0.01), rel=1e-14)

    def cost(t, end):
        loc = end - stats.genextreme.isf(0.01, t[0], 0, t[1])
        return -stats.genextreme.logpdf(x, t[0], loc, t[1]).sum()

    for end in (level.conf_low, level.conf_high):
        held = optimize.minimize(cost, [-0.05, 0.2], (end,), method="Nelder-Mead", tol=1e-6)
        assert 2 * (fit.loglik + held.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
