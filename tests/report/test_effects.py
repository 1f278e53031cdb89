"""Average marginal effects, against statsmodels and against differences of predictions."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import rootn as rn
from tests.report.tables import TABLE, limits_of

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


@pytest.mark.parametrize(
    ("response", "family", "link", "peer"),
    [
        ("yes", "bernoulli", "logit", smf.logit),
        ("yes", "bernoulli", "probit", smf.probit),
        ("count", "poisson", "log", smf.poisson),
    ],
)
def test_slopes_and_their_errors_are_statsmodels(response, family, link, peer):
    formula = f"{response} ~ x + z"
    fit = rn.mle(rn.regression(formula, family, link=link), TABLE, cov_type="observed")
    # Both at one estimate, so that where a search stopped plays no part.
    at_ours = peer(formula, TABLE).fit(fit.params, method="bfgs", gtol=1e-4, disp=0)
    ours, theirs = fit.effects(method="wald"), at_ours.get_margeff()
    assert ours["term"].tolist() == ["x", "z"]
    assert_allclose(ours["estimate"], theirs.margeff, rtol=1e-8)
    assert_allclose(ours["std_error"], theirs.margeff_se, rtol=1e-8)


@pytest.mark.parametrize("estimator", [rn.mle, rn.min_divergence, rn.empirical_likelihood])
def test_a_factors_contrasts_are_averaged_differences(estimator):
    fit = estimator(rn.regression("count ~ x + C(g)", "poisson", offset="log(years)"), TABLE)
    means = [fit.predict(TABLE.assign(g=level)).mean() for level in "abcd"]
    effects = fit.effects("g")
    assert effects["term"].tolist() == ["g: b - a", "g: c - a", "g: d - a"]
    assert_allclose(effects["estimate"], np.subtract(means[1:], means[0]), rtol=1e-10)
    limits = limits_of(fit.effects("g", level=1 - effects["p_value"][0]))[0]
    assert np.abs(limits).min() < 0.005 * np.ptp(limits)


def test_a_predictor_is_followed_through_every_term():
    fit = rn.mle(rn.regression("normal ~ x*z + I(z**2) + log(z)"), TABLE, cov_type="model")
    x, z = TABLE["x"].mean(), TABLE["z"]
    slopes = {"z": 1, "x:z": x, "I(z ** 2)": 2 * z.mean(), "log(z)": (1 / z).mean()}
    peer = smf.ols("normal ~ x*z + I(z**2) + np.log(z)", TABLE).fit()
    test = peer.t_test([slopes.get(name.removeprefix("np."), 0) for name in peer.params.index])
    ours = fit.effects("z")
    assert_allclose(limits_of(ours), test.conf_int(), rtol=1e-8)
    assert_allclose(ours["p_value"], test.pvalue, rtol=1e-8)


def test_counts_and_an_offset_array_enter_the_average():
    counts, offset = np.arange(60) % 3 + 1, np.log(TABLE["years"].to_numpy())
    fit = rn.mle(rn.regression("count ~ x", "poisson", offset=offset), TABLE, counts=counts)
    mean = np.average(TABLE["count"], weights=counts)  # Which the fitted means reproduce.
    assert_allclose(fit.effects("x")["estimate"], fit.params[1] * mean, rtol=1e-8)


def test_an_effect_on_a_quantile_allows_for_a_changing_scale():
    fit = rn.mle(rn.regression("normal ~ x", formulas={"scale": "~ x"}), TABLE)
    ahead, behind = (fit.predict(TABLE.assign(x=TABLE.x + h), quantile=0.9) for h in (1e-5, -1e-5))
    assert_allclose(
        fit.effects("x", quantile=0.9)["estimate"], (ahead - behind).mean() / 2e-5, 1e-7
    )


def test_a_step_is_not_taken_for_a_slope():
    table = TABLE.assign(k=np.arange(60) % 5)
    fit = rn.mle(rn.regression("normal ~ k + I(k > 1)"), table)
    assert_allclose(limits_of(fit.effects("k")), fit.conf_int(terms="k"), rtol=1e-8)
    for formula, words in (("k + I(k == 2)", "jumps at k = 2"), ("I(k > 1)", "level in k")):
        with pytest.raises(rn.InputError, match=words):
            rn.mle(rn.regression(f"normal ~ {formula}"), table).effects("k")


def test_what_has_no_effect_is_refused():
    with pytest.raises(rn.InputError, match=r"no predictor 'w'\. The formula reads: x"):
        rn.mle(rn.regression("normal ~ x"), TABLE).effects("w")
    with pytest.raises(rn.InputError, match="regression"):
        rn.mle("norm", TABLE["normal"]).effects("x")
    censored = rn.mle(rn.regression("time ~ x + g", "expon"), TABLE, event=TABLE["g"] != "b")
    with pytest.raises(rn.EstimationError, match="no finite mean"):
        censored.effects("x")
