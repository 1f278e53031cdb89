"""Means, quantiles and chances of survival, against peers, closed forms and `derive`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import rootn as rn
from tests.report.tables import TABLE, limits_of
from tests.support import assert_rate

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

NEW = pd.DataFrame({"x": [-1.0, 0.3, 2.5], "g": ["c", "a", "d"], "years": [1.0, 2.0, 0.5]})
ROW = {"x": [0.7]}


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_a_linear_models_limits_are_statsmodels(level):
    fit = rn.mle(rn.regression("normal ~ x + g"), TABLE, cov_type="model")
    peer = smf.ols("normal ~ x + g", TABLE).fit().get_prediction(NEW)
    assert_allclose(fit.predict(NEW), peer.predicted_mean, rtol=1e-8)
    for observation in (False, True):
        ours = fit.predict_interval(NEW, level=level, observation=observation)
        assert_allclose(ours, peer.conf_int(obs=observation, alpha=1 - level), rtol=1e-8)


def test_wald_limits_of_a_rate_are_statsmodels():
    model = rn.regression("count ~ x + g", "poisson", offset="log(years)")
    fit, offset = rn.mle(model, TABLE, cov_type="model"), np.log(TABLE["years"])
    peer = smf.glm("count ~ x + g", TABLE, family=sm.families.Poisson(), offset=offset)
    expected = peer.fit(tol=1e-13).get_prediction(NEW, offset=np.log(NEW["years"])).conf_int()
    assert_allclose(fit.predict_interval(NEW, method="wald"), expected, rtol=1e-7)


def test_a_new_normal_observation_gets_students_limits():
    y = TABLE["normal"][:7]
    expected = stats.t.interval(0.95, 6, y.mean(), y.std() * np.sqrt(1 + 1 / 7))
    assert_allclose(rn.mle("norm", y).predict_interval(observation=True), [expected], rtol=1e-8)


def test_a_normal_quantile_is_near_the_noncentral_t():
    y = TABLE["normal"][:15]
    shifts = stats.nct.ppf([0.025, 0.975], 14, stats.norm.ppf(0.9) * np.sqrt(15))
    exact = y.mean() + y.std() * shifts / np.sqrt(15)
    limits = rn.mle("norm", y).predict_interval(quantile=[0.9, 0.5])
    assert_allclose(limits[0], exact, atol=0.02 * np.ptp(exact))
    assert_allclose(limits[1], stats.ttest_1samp(y, 0).confidence_interval(), rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "response"),
    [
        ("t", "normal"),
        ("genextreme", "time"),
        ("gamma", "time"),
        ("weibull_min", "time"),
        ("lognorm", "time"),
        ("expon", "time"),
        ("beta", "share"),
        ("poisson", "count"),
        ("nbinom", "spread"),
        ("zero_inflated_poisson", "spread"),
        ("bernoulli", "yes"),
    ],
)
def test_estimates_are_those_of_the_fitted_distribution(family, response):
    at = TABLE[response].median()
    for fit in (
        rn.mle(family, TABLE[response]),
        rn.mle(rn.regression(f"{response} ~ x", family), TABLE),
    ):
        law = fit.distribution
        assert_allclose(fit.predict(), law.mean(), rtol=1e-8)
        assert_allclose(fit.predict(quantile=0.8), law.ppf(0.8), rtol=1e-8)
        assert_allclose(fit.predict(survival=at), law.sf(at), rtol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "options", "method"),
    [
        (rn.mle, {"event": "yes"}, None),
        (rn.mle, {}, "profile"),
        (rn.mle, {"cluster": "site"}, None),
        (rn.min_divergence, {}, None),
        (rn.empirical_likelihood, {}, None),
    ],
)
def test_limits_are_those_of_the_same_derived_function(estimator, options, method):
    def quantities(p):
        scale = np.exp(p["Intercept"] + 0.7 * p["x"])
        mean, life = scale * special.gamma(1 + 1 / p["c"]), scale * (-np.log(0.9)) ** (1 / p["c"])
        return mean, life, np.exp(-((3 / scale) ** p["c"]))

    fit = estimator(rn.regression("time ~ x", "weibull_min"), TABLE, **options)
    asked = [{}, {"quantile": 0.1}, {"survival": 3}]
    ours = np.vstack([fit.predict_interval(ROW, method=method, **what) for what in asked])
    expected = limits_of(fit.derive(quantities, method=method).tidy())
    assert (np.abs(ours - expected) < 0.005 * np.ptp(expected, axis=1, keepdims=True)).all()


@pytest.mark.parametrize("estimator", [rn.mle, rn.min_divergence, rn.empirical_likelihood])
def test_the_prediction_at_zero_has_the_intercepts_limits(estimator):
    fit = estimator(rn.regression("count ~ x", "poisson"), TABLE)
    assert_allclose(fit.predict_interval({"x": [0]}), np.exp(fit.conf_int(terms="Intercept")), 1e-5)


def test_a_counts_quantile_inverts_its_chances():
    fit = rn.mle("nbinom", TABLE["spread"])
    low, high = fit.predict_interval(quantile=0.9)[0]
    chances = fit.predict_interval(survival=[low - 1, low, high - 1, high])
    assert low < high
    assert chances[0, 0] > 0.1 >= chances[1, 0]
    assert chances[2, 1] > 0.1 >= chances[3, 1]


def test_an_empty_level_has_a_rate_of_exactly_zero():
    table = {"g": list("aaaabbbbb"), "y": [2, 5, 3, 1, 0, 0, 0, 0, 0]}
    fit, new = rn.mle(rn.regression("y ~ g", "poisson"), table), {"g": ["b"]}
    most = -np.log(0.05) / 5  # At which five zeros have a chance of 5%.
    assert fit.predict(new) == fit.predict(new, survival=0) == fit.predict(new, quantile=0.9) == 0
    assert_allclose(fit.predict_interval(new), [[0, most]], rtol=1e-5)
    assert_allclose(fit.predict_interval(new, survival=0), [[0, -np.expm1(-most)]], rtol=1e-5)
    assert fit.predict_interval(new, observation=True).tolist() == [
        [0, stats.poisson.ppf(0.975, most)]
    ]
    zeros = rn.mle("poisson", [0] * 5)
    assert zeros.predict() == 0
    assert_allclose(zeros.predict_interval(), zeros.conf_int())


def test_a_level_past_the_fitted_end_may_yet_be_exceeded():
    fit = rn.mle("genextreme", stats.genextreme.ppf((np.arange(30) + 0.5) / 30, 0.3))
    level = fit.distribution.support()[1] + 0.05
    ((low, high),) = fit.predict_interval(survival=level, method="wald")
    assert fit.predict(survival=level) == low == 0 < high
    assert_allclose(fit.predict_interval(quantile=1 - high, method="wald")[0, 1], level, 1e-3)


def test_a_binomials_mean_is_its_probability_and_its_quantiles_need_trials():
    table = TABLE.assign(n=TABLE["count"] + 4)
    fit = rn.mle(rn.regression("count ~ x", "binom", trials="n", link="probit"), table)
    chance = stats.norm.cdf(fit.params @ [1, 0.7])
    assert_allclose(fit.predict(ROW), [chance])
    assert fit.predict(ROW | {"n": [50]}, quantile=0.9) == stats.binom.ppf(0.9, 50, chance)
    assert_allclose(fit.predict(ROW, survival=2, trials=5), stats.binom.sf(2, 5, chance))
    with pytest.raises(rn.InputError, match="'n'"):
        fit.predict(ROW, quantile=0.9)
    assert_allclose(rn.mle("binom", [1, 2, 3], fixed={"n": 8}).predict(), [0.25])


@pytest.mark.parametrize(("factor", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e9)])
def test_units_do_not_matter(factor, shift):
    def limits(factor, shift):
        table = TABLE.assign(y=TABLE["normal"] * factor + shift, x=TABLE["x"] * factor + shift)
        fit = rn.mle(rn.regression("y ~ x", "logistic"), table)
        new = {"x": [0.5 * factor + shift]}
        asked = [{}, {"quantile": 0.9}, {"observation": True}]
        places = [(fit.predict_interval(new, **what) - shift) / factor for what in asked]
        chance = fit.predict_interval(new, survival=factor + shift)
        return np.vstack([*places, chance, limits_of(fit.effects("x"))])

    assert_allclose(limits(factor, shift), limits(1, 0), atol=2e-5)


@pytest.mark.parametrize(
    ("formula", "family", "what"),
    [
        ("yes ~ x + g", "bernoulli", {}),
        ("count ~ bs(x, df=5) + g", "poisson", {}),
        ("count ~ x + I(abs(x - 0.1) < 0.03) + g", "poisson", {}),
        ("time ~ x + g", "weibull_min", {"quantile": 0.1}),
    ],
)
def test_a_band_has_each_points_own_limits(formula, family, what):
    table = TABLE.assign(x=np.r_[0.1, 0.11, 0.09, TABLE["x"][3:]])
    fit, grid = rn.mle(rn.regression(formula, family), table), np.linspace(-1.5, 1.5, 31)
    new = pd.DataFrame({"x": np.tile(grid, 2), "g": np.repeat(["a", "c"], 31)})
    band = fit.predict_interval(new, **what)
    for row in (3, 16, 27, 35, 47):
        (alone,) = fit.predict_interval(new[row : row + 1], **what)
        assert_allclose(band[row], alone, rtol=0, atol=0.005 * np.ptp(alone))


def test_shuffled_and_repeated_quantiles_keep_their_places():
    fit, shares = rn.mle("gamma", TABLE["time"]), np.linspace(0.02, 0.98, 25)
    order = np.random.default_rng(0).permutation(np.arange(50) % 25)
    band = fit.predict_interval(quantile=shares)
    assert_allclose(fit.predict_interval(quantile=shares[order]), band[order], rtol=1e-3)
    assert_allclose(fit.predict_interval(quantile=shares[7]), band[[7]], rtol=1e-3)


def test_a_new_observation_is_covered():
    rng, chances = np.random.default_rng(0), []
    for _ in range(150):
        x = rng.standard_normal(12)
        fit = rn.mle(rn.regression("y ~ x", "gamma"), {"x": x, "y": rng.gamma(2, np.exp(x / 2))})
        limits = fit.predict_interval(ROW, observation=True)[0]
        chances.append(np.ptp(stats.gamma.cdf(limits, 2, scale=np.exp(0.35))))
    assert 0.93 < np.mean(chances) < 0.975  # Plain fitted quantiles give 0.87.


def test_clustered_limits_of_a_quantile_cover():
    rng, site, hits = np.random.default_rng(0), np.arange(100) // 5, 0
    for _ in range(400):
        y = 0.6 * rng.standard_normal(20)[site] + 0.8 * rng.standard_normal(100)
        low, high = rn.mle("norm", y, cluster=site).predict_interval(quantile=0.8)[0]
        hits += low < stats.norm.ppf(0.8) < high
    assert_rate(hits, 400, least=0.945, most=0.965)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"quantile": 95}, "between 0 and 1"),
        ({"quantile": 0.5, "survival": 1}, "not both"),
        ({"quantile": 0.5, "observation": True}, "not both"),
        ({"survival": [1, np.nan, 2]}, "survival"),
        ({"survival": [1, 2]}, "2 values for 3 rows"),
        ({"observation": True, "method": "wald"}, "no method="),
        ({"trials": 3}, "binom"),
        ({"method": "best"}, "method must be"),
        ({"reps": 3}, "not an option"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    fit = rn.mle(rn.regression("time ~ x", "gamma"), TABLE)
    with pytest.raises(rn.InputError, match=words):
        fit.predict_interval(NEW, **arguments)


def test_what_a_fit_does_not_estimate_is_refused():
    cauchy = rn.mle("cauchy", TABLE["normal"])
    for call in (cauchy.predict, cauchy.predict_interval):
        with pytest.raises(rn.RootnError, match=r"quantile=0\.5"):
            call()
    assert_allclose(cauchy.predict_interval(quantile=0.5), cauchy.conf_int(terms="loc"), 1e-6)
    with pytest.raises(rn.InputError, match="no new rows"):
        cauchy.predict([0.9])
    with pytest.raises(rn.InputError, match="whole distribution"):
        rn.empirical_likelihood(rn.regression("normal ~ x"), TABLE).predict(quantile=0.5)


def test_residuals_of_exact_rows_are_normal_scores():
    fit = rn.mle(rn.regression("time ~ x", "gamma"), TABLE)
    assert_allclose(fit.residuals(), stats.norm.ppf(fit.distribution.cdf(TABLE["time"])))
    far = rn.mle("norm", [-40.0, 0.0, 45.0], fixed={"scale": 1})
    assert_allclose(far.residuals(), [-40, 0, 45] - far.params)


def test_residuals_of_counts_keep_the_order_of_the_rows():
    y = TABLE["count"].to_numpy()
    fit = rn.mle("poisson", y)
    places, law = stats.norm.cdf(fit.residuals()), fit.distribution
    assert ((law.cdf(y - 1) < places) & (places < law.cdf(y))).all()
    assert_array_equal(fit.residuals(rng=1), fit.residuals(rng=1))
    assert (fit.residuals(rng=1) != fit.residuals(rng=2)).all()


def test_residuals_allow_for_censoring_and_entry():
    rng = np.random.default_rng(0)
    life, entry = 2 * rng.weibull(1.5, 3000), rng.uniform(0, 2, 3000)
    life, entry = life[life > entry], entry[life > entry]
    end = entry + rng.uniform(0, 2, len(life))
    fit = rn.mle("weibull_min", np.minimum(life, end), event=life <= end, entry=entry)
    assert stats.kstest(fit.residuals(), "norm").pvalue > 1e-3
