"""Every family as a regression: by its mean alone, or by its whole score."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import rootn as rn
from rootn.runtime.errors import quiet

RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(2, 200))
MEAN, LINKS = np.exp(0.5 + 0.3 * X), sm.families.links
TABLE = pd.DataFrame({"x": X, "z": Z}).assign(
    share=RNG.beta(2 * expit(X), 2 * expit(-X)).round(1),  # With zeros and ones.
    amount=MEAN * RNG.gamma(3, size=200) * (RNG.random(200) < 0.8),
    life=MEAN * RNG.weibull(2, 200),
    level=X + RNG.gumbel(size=200),
    count=RNG.poisson(3 * MEAN) * (RNG.random(200) < 0.7),
)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
@pytest.mark.parametrize(
    ("response", "family", "link", "peer"),
    [
        ("share", "bernoulli", None, sm.families.Binomial()),
        ("share", "beta", "probit", sm.families.Binomial(LINKS.Probit())),
        ("share", "bernoulli", "cloglog", sm.families.Binomial(LINKS.CLogLog())),
        ("amount", "poisson", None, sm.families.Poisson()),
        ("amount", "poisson", "identity", sm.families.Poisson(LINKS.Identity())),
        ("amount", "gamma", None, sm.families.Gamma(LINKS.Log())),
        ("amount", "expon", None, sm.families.Gamma(LINKS.Log())),
        ("life", "norm", "log", sm.families.Gaussian(LINKS.Log())),
        ("level", "uniform", None, sm.families.Gaussian()),
    ],
)
def test_a_formula_of_the_mean_gives_the_quasi_likelihood_estimate(response, family, link, peer):
    fit = rn.empirical_likelihood(rn.regression(f"{response} ~ x", family, link=link), TABLE)
    glm = sm.GLM(TABLE[response], sm.add_constant(X), peer)
    wanted = glm.fit(tol=1e-13, tol_criterion="params", cov_type="HC0", scale=1.0)
    assert fit.names == ("Intercept", "x")
    assert_allclose([fit.params, fit.se], [wanted.params, wanted.bse], rtol=1e-5)
    assert_allclose(fit.predict(), wanted.predict(), rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        rn.regression("life ~ x", "weibull_min"),
        rn.regression("life ~ x", "lognorm", link="identity"),
        rn.regression("level ~ x", "genextreme"),
        rn.regression("level ~ x", "t"),
        rn.regression("level ~ x", formulas={"scale": "~ z"}),
        rn.regression("count ~ x", "zero_inflated_poisson", formulas={"pi": "~ z"}),
    ],
    ids=repr,
)
def test_any_other_gives_the_mle_with_its_sandwich(model):
    fit = rn.empirical_likelihood(model, TABLE)
    with quiet():
        wanted = rn.mle(model, TABLE, cov_type="sandwich")
    assert fit.names == wanted.names
    assert_allclose([fit.params, fit.se], [wanted.params, wanted.se], rtol=1e-4)


@pytest.mark.parametrize("rows", [{}, {"counts": np.arange(200) % 3}, {"weights": 1 + Z**2}])
def test_limits_found_together_are_those_of_the_equations_written_out(rows):
    def g(t, b):
        return (
            np.c_[np.ones(200), X, Z] * (t["count"].to_numpy() - np.exp(b @ [X**0, X, Z]))[:, None]
        )

    model = rn.regression("count ~ x + z", "poisson")
    fit = rn.empirical_likelihood(model, TABLE, calibration="chi2", **rows)
    own = rn.empirical_likelihood(g, TABLE, start=fit.params, search="local", **rows)
    assert_allclose(fit.conf_int(), own.conf_int(method="profile"), rtol=1e-6)


def test_the_table_s_p_values_are_the_tests():
    fit = rn.empirical_likelihood(rn.regression("level ~ x + z"), TABLE)
    for name, pvalue in fit.tidy().set_index("term")["p_value"].items():
        rise = fit.test({name: 0}, method="profile").statistic
        at_limit = fit.test({name: fit.conf_int(terms=name)[0, 0]}, method="profile").statistic
        test, limit = fit.test({name: 0}), fit.test({name: fit.conf_int(terms=name)[0, 0]})
        assert_allclose(
            [pvalue, test.statistic / limit.statistic], [test.pvalue, rise / at_limit], rtol=1e-6
        )


def test_a_model_of_the_mean_predicts_nothing_else():
    fit = rn.empirical_likelihood(rn.regression("amount ~ x", "gamma"), TABLE)
    assert_allclose(fit.predict_interval({"x": [0.0]}), np.exp(fit.conf_int(terms="Intercept")))
    with pytest.raises(rn.InputError, match="whole distribution"):
        fit.predict(quantile=0.5)


def test_a_kinked_likelihood_gives_the_median_regression():
    fit = rn.empirical_likelihood(rn.regression("level ~ x", "laplace"), TABLE)
    wanted = sm.QuantReg(TABLE.level, sm.add_constant(X)).fit(p_tol=1e-9)
    assert_allclose(fit.params[:2], wanted.params, atol=0.1 * wanted.bse.min())
    assert_allclose(fit.se[:2], wanted.bse, rtol=0.3)
