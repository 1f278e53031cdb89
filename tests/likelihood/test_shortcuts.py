"""Each quick way to a number agrees with the slow one, or with a closed form."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.coverage import expansion as designs
from benchmarks.coverage import regression_search as study
from rootn.inference.methods.expansion import Expansion
from rootn.inference.methods.rstar import RStar
from rootn.inference.methods.together import StackedRoots
from rootn.models.products import cross_products
from rootn.models.special import poisson_logpmf
from tests.support import assert_test_agrees

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

Z = stats.norm.ppf(0.975)


def assert_limits_near(limits, exact, share):
    assert_allclose((limits - exact) / np.diff(exact), 0, atol=share)


@pytest.fixture
def one_by_one(monkeypatch):
    """Call it to leave only the careful search."""

    def nothing(self, target, _):
        return np.full((target.size, 2), np.nan)

    def switch():
        monkeypatch.setattr(StackedRoots, "serves", staticmethod(lambda _: False))
        monkeypatch.setattr(Expansion, "limits", nothing)
        monkeypatch.setattr(Expansion, "roots", lambda *given: nothing(*given).T)

    return switch


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("logistic", "skewed", 1500),
        ("rare events", "normal", 4000),
        ("rare events", "rare", 6000),
        ("poisson", "skewed", 1000),
        ("poisson levels", "normal", 1000),
        ("probit", "normal", 3000),
        ("overdispersed gamma", "normal", 5000),
        ("censored weibull", "normal", 6000),
    ],
)
def test_the_expansion_is_within_its_tolerance(name, kind, size):
    fit = designs.fit(name, kind, size, np.random.default_rng(0))
    misses = designs.misses(fit, 0.95)
    assert np.isfinite(misses).sum() >= 2
    assert np.nanmax(misses) < 0.005


def test_a_remote_row_with_no_information_at_the_estimate_is_not_expanded(one_by_one):
    """Its chance is 1 to many digits, but not at the slope's lower limit."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=3000), 1.0 * (rng.random(3000) < 0.5)
    x += 0.05 * y - np.array([x[y == 0].mean(), x[y == 1].mean()])[y.astype(int)]
    fit = rn.mle(rn.regression("y ~ x", "bernoulli"), {"x": [*x, 900], "y": [*y, 1]})
    limits = fit.conf_int()
    one_by_one()
    assert_limits_near(limits, fit.conf_int(), 0.005)
    assert limits[1, 0] > fit.params[1] - 0.8 * Z * fit.se[1]


def test_levels_of_a_few_events_among_many_are_solved_in_their_planes(monkeypatch):
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"g": np.arange(4000) % 80, "x": rng.normal(size=4000)})
    table["y"] = np.where(table.index < 80, 1, rng.poisson(0.05 * np.exp(0.2 * table["x"])))
    model = rn.regression("y ~ C(g) + x", "poisson")
    fit = rn.mle(model, table, cov_type="model")
    terms = list(fit.names[:3])
    exact = rn.mle(model, table).tidy(terms=terms, method="rstar")
    monkeypatch.delattr(RStar, "_profile")  # The careful search is not needed.
    quick, limits = fit.tidy(terms=terms), ["conf_low", "conf_high"]
    assert_limits_near(quick[limits].to_numpy(), exact[limits].to_numpy(), 0.005)
    assert_allclose(quick["p_value"][1:], exact["p_value"][1:], rtol=0.02)


def test_expanded_limits_tests_and_predictions_agree(one_by_one):
    fit = designs.fit("probit", "normal", 3000, np.random.default_rng(1))
    limits, table = fit.conf_int(), fit.tidy()
    assert_test_agrees(fit, "x", limits[1], 0.95)
    assert fit.test({"x": limits[1, 0]}).pvalue == pytest.approx(0.05)
    assert table["p_value"][3] == pytest.approx(fit.test({"v": 0}).pvalue)
    rng = np.random.default_rng(2)
    new = pd.DataFrame(rng.random((80, 3)), columns=["x", "z", "v"])

    def results():
        ratio = fit.derive(lambda p: p["x"] / p["Intercept"])
        effect = fit.effects("z")[["conf_low", "conf_high"]].to_numpy()
        return np.vstack([[ratio.conf_low, ratio.conf_high], effect, fit.predict_interval(new[:2])])

    quick, many = results(), fit.predict_interval(new)  # So many come from tables.
    assert_allclose(many[:2], quick[2:], rtol=1e-9)
    one_by_one()
    assert_limits_near(quick, results(), 0.005)
    assert table["p_value"][3] == pytest.approx(fit.test({"v": 0}).pvalue, rel=0.02)


def test_a_named_rstar_is_exact_where_it_is_not_the_default():
    """A group's Poisson rate has r* in closed form."""
    table = {"y": np.arange(2000) % 40 == 0, "g": np.arange(2000) // 1000}
    fit = rn.mle(rn.regression("y ~ g", "poisson"), table)

    def corrected(move):
        root = -np.sign(move) * np.sqrt(50 * (np.expm1(move) - move))
        return root + np.log(-5 * move / root) / root

    exact = [optimize.brentq(lambda t, z=z: corrected(t) - z, -0.1 * z, -z) for z in (Z, -Z)]
    assert_allclose(fit.conf_int(method="rstar")[0] - np.log(0.025), exact, atol=2e-6)


@pytest.mark.parametrize(
    ("family", "censored"),
    [("bernoulli", False), ("gamma", False), ("weibull_min", True), ("cauchy", False)],
)
def test_limits_found_together_are_those_found_one_by_one(family, censored, one_by_one):
    rng = np.random.default_rng(3)
    table = study.draw(family, 40, rng)
    fit = study.fit(family, table, event=rng.random(40) < 0.8 if censored else None)
    assert StackedRoots.serves(fit.solution)

    def results():
        bent = fit.derive(lambda p: p["a"] + np.exp(p["Intercept"]), method="rstar")
        limits = [fit.conf_int(method=method) for method in ("rstar", "profile")]
        pvalue = fit.test({"a": 0.1}, method="rstar").pvalue
        return np.vstack([*limits, [bent.conf_low, bent.conf_high]]), pvalue

    limits, pvalue = results()
    one_by_one()
    exact, its_pvalue = results()
    assert_limits_near(limits, exact, 1e-4)
    assert pvalue == pytest.approx(its_pvalue, rel=1e-3)


@pytest.mark.parametrize(
    ("law", "held"),
    [
        (stats.gamma(0.2), {"floc": 0}),
        (stats.gamma(1e4), {"floc": 0}),
        (stats.lognorm(2), {"floc": 0}),
        (stats.expon(), {"floc": 0}),
        (stats.norm(1e6, 2), {}),
        (stats.beta(2, 0.5), {"floc": 0, "fscale": 1}),
    ],
)
def test_sufficient_statistics_give_the_fit_and_its_sandwich(law, held):
    x = law.rvs(3000, random_state=0)
    fit = rn.mle(law.dist.name, x, cov_type="sandwich")
    assert fit.loglik == pytest.approx(law.dist.logpdf(x, *law.dist.fit(x, **held)).sum(), abs=1e-5)
    by_rows = rn.mle(law.dist.name, x, cov_type="sandwich", cluster=np.arange(3000))
    assert_allclose(fit.se, by_rows.se, rtol=1e-7)


@pytest.mark.parametrize("width", [3, 20])
def test_long_data_give_the_textbook_poisson_fit_and_jackknife(width):
    rng = np.random.default_rng(4)
    x = np.c_[np.ones(60_000), rng.normal(size=(60_000, width))]
    y = rng.poisson(np.exp(0.3 * x[:, 1]) * rng.gamma(2, 0.5, len(x)))
    table = pd.DataFrame(x[:, 1:]).add_prefix("x")
    fit = rn.mle(rn.regression("y ~ " + " + ".join(table), "poisson"), table.assign(y=y))
    mean = np.exp(x @ fit.params)
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(y, mean).sum(), abs=1e-6)
    solved = np.linalg.solve((x.T * mean) @ x, x.T)
    assert_allclose(solved @ (y - mean), 0, atol=1e-10)
    rest = 1 - mean * np.vecdot(x, solved.T)
    bias = solved**2 @ (mean / rest) / (solved**2 @ mean)
    assert_allclose(fit.se**2, solved**2 @ ((y - mean) / rest) ** 2 / bias, rtol=1e-5)


def test_a_level_among_many_has_the_jackknife_that_it_has_among_few():
    rng = np.random.default_rng(5)
    table = pd.DataFrame(
        {"g": np.arange(240) % 40, "y": rng.choice([-1, 1], 240) + rng.random(240)}
    )
    model = rn.regression("y ~ C(g)", "norm")
    many, few = (
        rn.mle(model, rows).conf_int(method="jackknife") for rows in (table, table[table.g < 3])
    )
    assert_allclose(many[:3], few[:3], rtol=1e-6)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_jackknife_of_many_predictions_is_that_of_a_few(family):
    rng = np.random.default_rng(7)
    table = pd.DataFrame(study.draw(family, 1500, rng))
    fit = study.fit(family, table, counts=rng.integers(1, 4, 1500))
    few = fit.predict_interval(table[-5:], method="jackknife")
    assert_allclose(fit.predict_interval(table, method="jackknife")[-5:], few, rtol=1e-10)


@pytest.mark.parametrize("width", [2, 7])
def test_the_compiled_products_of_some_rows_of_a_very_long_matrix(width):
    rng = np.random.default_rng(8)
    x, weights = rng.normal(size=(width, 500_000)).T[-3001:], rng.normal(size=3001)
    assert_allclose(cross_products(x, weights, x), (x.T * weights) @ x, atol=1e-10)


def test_a_poisson_probability_from_the_table_of_factorials():
    x, mean = np.arange(600.0) % 290, special.expit(np.linspace(-30, 3, 600)) * 400
    assert_allclose(poisson_logpmf(x, mean), stats.poisson.logpmf(x, mean), rtol=1e-11)


def test_results_do_not_depend_on_the_number_of_threads():
    code = """
import numpy as np, rootn as rn
rng = np.random.default_rng(0)
table = {name: rng.normal(size=120_000) for name in "abcdefghij"}
table["y"] = rng.poisson(np.exp(table["a"] / 2))
for family, options in [("poisson", {}), ("norm", {"cluster": np.arange(120_000) % 900})]:
    fit = rn.mle(rn.regression("y ~ a+b+c+d+e+f+g+h+i+j", family), table, **options)
    print(fit.loglik, fit.params.tolist(), fit.se.tolist(), fit.conf_int().tolist())
"""
    caps = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")  # BLAS's own threads may change last digits.
    alike = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    one, two = (
        subprocess.check_output([sys.executable, "-c", code], env=alike | dict.fromkeys(caps, n))
        for n in "12"
    )
    assert one == two
