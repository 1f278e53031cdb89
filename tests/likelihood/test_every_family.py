"""Every family is a regression, under any link, with predictors for any parameter."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.othermod.betareg import BetaModel

import rootn as rn
from benchmarks.coverage import regression_search as study
from rootn.models.families import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(-1, 1, (2, 80))
COLUMNS = sm.add_constant(X)
POSITIVE = {"x": X, "z": Z, "y": RNG.gamma(6, np.exp(1 + 0.5 * X) / 6)}


def highest(loglik, start):
    found = optimize.minimize(
        lambda t: -loglik(t).sum(), start, method="Nelder-Mead", tol=1e-9, options={"maxfev": 5000}
    )
    return -found.fun


def test_the_study_has_every_family():
    assert set(study.FAMILIES) == set(BUILT_IN)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("size", [15, 60])
def test_a_sample_is_a_regression_on_a_constant(name, size):
    table = study.draw(name, size, np.random.default_rng(size))
    held = {"binom": {"n": 10}, "genpareto": {"loc": 0}}.get(name)
    sample = rn.mle(name, table["y"], fixed=held, free=["loc"] * (name == "uniform"))
    regression = study.fit(name, table, formula="y ~ 1")
    assert regression.loglik == pytest.approx(sample.loglik, abs=1e-7)
    assert regression.flags == sample.flags
    assert_allclose(*(fit.distribution.cdf(table["y"]) for fit in (regression, sample)), atol=1e-5)


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_multistart_finds_a_higher_likelihood_in_any_units(name):
    rng = np.random.default_rng(11)
    table = study.draw(name, 100, rng)
    with np.errstate(all="ignore"):
        best = study.multistart(name, table, 2, rng)
    assert max(short for _, short in study.shortfalls(name, table, best)) < 1e-6


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize(
    ("family", "link"),
    [
        *(("bernoulli", link) for link in ("probit", "cloglog", "log", "identity")),
        ("poisson", "identity"),
        ("gamma", "identity"),
        ("gamma", "log"),
        ("norm", "log"),
    ],
)
def test_links_agree_with_statsmodels(family, link):
    rng = np.random.default_rng(1)
    y = {
        "bernoulli": 1.0 * (rng.random(80) < 0.4 + 0.2 * X),
        "poisson": rng.poisson(6 + 2 * X),
    }.get(family, POSITIVE["y"])
    kinds = {"bernoulli": "Binomial", "poisson": "Poisson", "gamma": "Gamma", "norm": "Gaussian"}
    peers_link = getattr(sm.families.links, "CLogLog" if link == "cloglog" else link.title())()
    peer = sm.GLM(y, COLUMNS, getattr(sm.families, kinds[family])(peers_link)).fit(
        tol=1e-13, maxiter=500
    )
    fit = rn.mle(rn.regression("y ~ x", family, link=link), {"x": X, "y": y}, cov_type="expected")
    assert_allclose(fit.params[:2], peer.params, rtol=1e-5)
    assert_allclose(fit.predict({"x": X}), peer.fittedvalues, rtol=1e-5)
    assert_allclose(
        fit.se[:2] / peer.bse, 1 if len(fit.se) == 2 else fit.se[0] / peer.bse[0], rtol=1e-5
    )


def test_beta_with_a_formula_for_its_precision_agrees_with_statsmodels():
    mean, precision = special.expit(X), np.exp(2 + Z)
    y = np.random.default_rng(2).beta(mean * precision, (1 - mean) * precision)
    peer = BetaModel(y, COLUMNS, exog_precision=sm.add_constant(Z)).fit(method="newton", disp=0)
    model = rn.regression("y ~ x", "beta", formulas={"precision": "~ z"})
    fit = rn.mle(model, {"x": X, "z": Z, "y": y}, cov_type="observed")
    assert fit.names == ("Intercept", "x", "precision~Intercept", "precision~z")
    assert_allclose([fit.params, fit.se], [peer.params, peer.bse], rtol=1e-5)


@pytest.mark.parametrize(
    ("family", "options", "logpdf"),
    [
        ("loglogistic", {}, lambda y, eta, t: stats.fisk.logpdf(y, t[0], 0, np.exp(eta))),
        ("invgauss", {}, lambda y, eta, t: stats.invgauss.logpdf(y, t[0], 0, np.exp(eta))),
        ("hypsecant", {}, lambda y, eta, t: stats.hypsecant.logpdf(y, eta, t[0])),
        (
            "genextreme",
            {"formulas": {"scale": "~ z"}},
            lambda y, eta, t: stats.genextreme.logpdf(y, t[2], eta, np.exp(t[0] + t[1] * Z)),
        ),
        (
            rn.Family(
                lambda y, rate, k: stats.gamma.logpdf(y, k, 0, 1 / rate),
                {"rate": (0, None), "k": (0, None)},
                support=(0, None),
            ),
            {},
            lambda y, eta, t: stats.gamma.logpdf(y, t[0], 0, np.exp(-eta)),
        ),
    ],
)
def test_the_formula_acts_where_the_manual_says(family, options, logpdf):
    fit = rn.mle(rn.regression("y ~ x", family, **options), POSITIVE)

    def loglik(t):
        return logpdf(POSITIVE["y"], COLUMNS @ t[:2], t[2:])

    assert fit.loglik == pytest.approx(loglik(fit.params).sum())
    assert fit.loglik > highest(loglik, fit.params) - 1e-7
    assert_allclose(fit.distribution.logpdf(POSITIVE["y"]), loglik(fit.params), atol=1e-8)


@pytest.mark.parametrize("family", ["uniform", "pareto"])
def test_a_support_that_moves_meets_the_data_where_a_linear_programme_puts_it(family):
    rng = np.random.default_rng(3)
    if family == "uniform":
        y = X + rng.random(80)
        sides = np.block([[COLUMNS, -np.ones((80, 1))], [-COLUMNS, -np.ones((80, 1))]])
        best = optimize.linprog([0, 0, 1], sides, np.append(y, -y), bounds=(None, None)).x
    else:
        y = np.exp(X) * stats.pareto.rvs(3, size=80, random_state=rng)
        best = optimize.linprog(-COLUMNS.sum(axis=0), COLUMNS, np.log(y), bounds=(None, None)).x
    fit = rn.mle(rn.regression("y ~ x", family), {"x": X, "y": y})
    assert fit.flags == ("irregular",)
    assert_allclose(fit.params[:2], best[:2], atol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + I(x**2)", "y ~ 1"])
@pytest.mark.parametrize("shift", [0, 1e9])
def test_an_exact_fit_has_coefficients_and_no_limits(formula, shift):
    x = np.arange(21.0)
    fit = rn.mle(rn.regression(formula), {"x": x, "y": shift + 1 + (x + x**2) * ("x" in formula)})
    assert (fit.flags, fit.params[-1]) == (("boundary",), 0)
    assert_allclose(fit.params[:-1], np.append(shift + 1, [1, 1])[: len(fit.params) - 1])
    assert np.isnan(fit.conf_int()).all()
    assert "scale = 0" in " ".join(str(fit).split())


def test_a_nearly_exact_fit_keeps_its_scale():
    noise = 1e-10 * Z
    fit, peer = (
        rn.mle(rn.regression("y ~ x"), {"x": X, "y": 1 + X + noise}),
        sm.OLS(noise, COLUMNS).fit(),
    )
    assert fit.params[-1] == pytest.approx(np.sqrt(peer.ssr / 80), rel=1e-4)


@pytest.mark.parametrize(
    ("family", "options", "fixed", "message"),
    [
        ("gamma", {"formulas": {"scale": "~ z"}}, None, "main formula determines scale"),
        ("gamma", {}, {"scale": 1}, "main formula determines scale"),
        ("norm", {"formulas": {"loc": "~ z"}}, None, "main formula determines loc"),
        ("weibull_min", {"formulas": {"shape": "~ z"}}, None, "estimates are: c"),
        ("normal_mixture", {"formulas": {"scale2": "~ z"}}, None, "floor on its ratio"),
        ("norm", {"link": "inverse"}, None, "link must be one of"),
        ("norm", {"formulas": "~ z"}, None, "formulas must map"),
        ("norm", {}, {"slope": 1}, "no parameter 'slope'"),
        ("norm", {"endogenous": "x"}, None, "needs instruments="),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(family, options, fixed, message):
    with pytest.raises(rn.InputError, match=message):
        rn.mle(rn.regression("y ~ x", family, **options), POSITIVE, fixed=fixed)


def test_very_few_residual_degrees_of_freedom_are_flagged():
    table = {name: values[:10] for name, values in POSITIVE.items()}
    wide, narrow = "y ~ x * z + I(x**2) + I(z**2)", "y ~ x + z"
    assert "few_rows" in rn.mle(rn.regression(wide, "gamma"), table).flags
    assert "few_rows" not in rn.mle(rn.regression(narrow, "gamma"), table).flags


def test_a_users_family_predicts_its_mean():
    rayleigh = rn.Family(
        lambda y, s: np.log(y / s**2) - y**2 / (2 * s**2), {"s": (0, None)}, support=(0, None)
    )
    fit = rn.mle(rn.regression("y ~ x", rayleigh), POSITIVE)
    assert_allclose(fit.predict({"x": [0, 1]}), np.exp(fit.params.cumsum()) * np.sqrt(np.pi / 2))


def test_a_cauchy_regression_has_its_closed_form_information():
    y = X + np.random.default_rng(4).standard_cauchy(80)
    fit = rn.mle(rn.regression("y ~ x", "cauchy"), {"x": X, "y": y}, cov_type="expected")
    variances = np.append(np.linalg.inv(COLUMNS.T @ COLUMNS).diagonal(), 1 / 80)
    assert_allclose(fit.se, fit.params[-1] * np.sqrt(2 * variances), rtol=1e-6)


def test_a_true_cauchy_regression_is_seldom_called_misspecified():
    tables = (study.draw("cauchy", 100, np.random.default_rng(seed)) for seed in range(100))
    flagged = sum("misspecified" in study.fit("cauchy", table).flags for table in tables)
    assert flagged <= stats.binom.ppf(0.999, 100, 0.01)


def test_a_shape_that_trades_off_with_the_intercept_leaves_the_jackknife_steady():
    # Under a true model it estimates the same variance as the information does.
    for seed in range(12):
        y = np.exp(X) * stats.gompertz.rvs(0.5, size=80, random_state=seed)
        fit = rn.mle(rn.regression("y ~ x", "gompertz"), {"x": X, "y": y})
        widths = [np.ptp(fit.conf_int(terms="x", method=way)) for way in ("jackknife", "profile")]
        assert widths[0] < 4 * widths[1]


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "zero_inflated_nbinom"])
def test_a_chance_of_extra_zeros_that_rounds_to_one_keeps_its_digits(family):
    rng = np.random.default_rng(5)
    y = rng.poisson(rng.gamma(3, size=80)) * (rng.random(80) < 0.7)
    model = rn.regression("y ~ 1", family, formulas={"pi": "~ x + z"})
    fit = rn.mle(model, {"x": X, "z": Z, "y": y}, fixed={"pi~Intercept": 0, "pi~x": 60})
    mu, odds, n = np.exp(fit.params[0]), 60 * X + fit.params[1] * Z, fit.params[2:].tolist()
    part = stats.nbinom(n[0], n[0] / (n[0] + mu)) if n else stats.poisson(mu)
    chances = special.expit(odds) * (y == 0) + special.expit(-odds) * part.pmf(y)
    assert fit.loglik == pytest.approx(np.log(chances).sum())


@pytest.mark.parametrize(("family", "shapes"), [("gengamma", (2, 1.5)), ("gumbel_l", ())])
def test_censored_rows_of_a_scipy_family_have_scipys_tails(family, shapes):
    law = getattr(stats, family)
    y = law.rvs(*shapes, size=80, random_state=6)
    seen = y < np.quantile(y, 0.7)
    y = np.minimum(y, np.quantile(y, 0.7))
    held = dict(zip(("a", "c"), shapes, strict=False))
    fit = rn.mle(rn.regression("y ~ x", family), {"x": X, "y": y}, event=seen, fixed=held)
    rows = fit.distribution
    assert fit.loglik == pytest.approx(np.where(seen, rows.logpdf(y), rows.logsf(y)).sum())
