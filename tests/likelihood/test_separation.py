"""Groups without events: Firth's estimate for binary data, and an infinite one for counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame({"g": np.repeat(list("abc"), 10), "x": RNG.normal(size=30)})
COUNTS["y"] = RNG.negative_binomial(2, 2 / (2 + 5 * np.exp(0.3 * COUNTS.x)))
TRIAL = pd.DataFrame({"arm": [0, 1], "ill": [7, 0], "size": [50, 50]})
PATIENTS = {"arm": np.repeat([0, 1], 50), "ill": np.arange(100) < 7}


@pytest.mark.parametrize(
    ("family", "table", "trials"), [("binom", TRIAL, "size"), ("bernoulli", PATIENTS, None)]
)
def test_7_of_50_against_0_of_50(family, table, trials):
    """In a two-by-two table Firth's penalty adds a half to each cell."""
    fit = rn.mle(rn.regression("ill ~ arm", family, trials=trials), table)
    ratio = fit.derive(lambda p: np.exp(p["arm"]))
    assert fit.flags == ("separated",)
    assert ratio.estimate == pytest.approx((0.5 / 50.5) / (7.5 / 43.5))

    def cost(first, slope):
        eta = np.array([first, first + slope])
        return -([7.5, 0.5] @ special.log_expit(eta) + [43.5, 50.5] @ special.log_expit(-eta))

    held = optimize.minimize_scalar(cost, args=(np.log(ratio.conf_high),)).fun
    assert 2 * (held - cost(*fit.params)) == pytest.approx(3.841459, abs=1e-5)
    assert ratio.conf_low == 0
    assert np.isfinite(fit.conf_int()[0]).all()
    assert fit.test({"arm": -50}).pvalue == 1


def test_clusters_do_not_narrow_a_separated_interval():
    model = rn.regression("ill ~ arm", "bernoulli")
    clustered = rn.mle(model, PATIENTS, cluster=np.arange(100) % 20).conf_int()[1]
    assert clustered[0] == -np.inf
    assert clustered[1] >= rn.mle(model, PATIENTS).conf_int()[1, 1]


@pytest.mark.parametrize("family", ["poisson", "nbinom"])
@pytest.mark.parametrize("factor", [1, 1e8])
def test_a_level_without_events_leaves_the_others_alone(family, factor):
    table, model = (
        COUNTS.assign(y=COUNTS.y * (COUNTS.g != "b"), x=COUNTS.x * factor),
        rn.regression("y ~ g + x", family),
    )
    fit, rest = (
        rn.mle(model, table, cov_type="model"),
        rn.mle(model, table[table.g != "b"], cov_type="model"),
    )
    assert "separated" in fit.flags
    assert fit.params[1] == -np.inf == fit.conf_int()[1, 0]
    assert np.isnan(fit.se[1])
    assert_allclose(np.delete([fit.params, fit.se], 1, axis=1), [rest.params, rest.se], rtol=1e-5)
    assert_allclose(np.delete(fit.conf_int(), 1, axis=0), rest.conf_int(), rtol=1e-4)
    assert fit.predict({"g": ["b"], "x": [0]})[0] == 0


@pytest.mark.parametrize("empty", ["a", "b"])
def test_an_empty_levels_rate_gets_the_rule_of_three(empty):
    fit = rn.mle(rn.regression("y ~ g", "poisson"), COUNTS.assign(y=COUNTS.y * (COUNTS.g != empty)))
    assert_allclose(fit.predict_interval({"g": [empty]}), [[0, -np.log(0.05) / 10]], rtol=1e-6)
    finite = fit.conf_int()[1, int(empty == "b")]
    assert fit.test({"g[T.b]": finite}).pvalue == pytest.approx(0.05, abs=1e-6)


def test_a_difference_from_an_empty_level_allows_for_that_levels_error():
    fit = rn.mle(
        rn.regression("y ~ g", "poisson"),
        COUNTS.assign(y=COUNTS.y * (COUNTS.g != "b")),
        cov_type="model",
    )
    rate = fit.derive(lambda p: np.exp(p["Intercept"]))
    gap = fit.derive(lambda p: np.exp(p["Intercept"]) - np.exp(p["Intercept"] + p["g[T.b]"]))
    assert gap.estimate == pytest.approx(rate.estimate)
    assert 0 < gap.conf_low < rate.conf_low - 0.05


def test_an_arm_without_deaths_has_a_time_ratio_with_one_limit():
    times = np.append(np.random.default_rng(1).weibull(1.5, 15), np.full(15, 2.0))
    table = {"arm": np.repeat([0, 1], 15), "time": times, "died": np.arange(30) < 15}
    fit = rn.mle(rn.regression("time ~ arm", "weibull_min"), table, event="died")
    alone = rn.mle("weibull_min", times[:15])
    assert_allclose(fit.params, [np.log(alone.params[1]), np.inf, alone.params[0]], rtol=1e-6)
    assert 0 < fit.conf_int()[1, 0] < fit.conf_int()[1, 1] == np.inf


@pytest.mark.parametrize(
    ("family", "value", "link"), [("poisson", 0, np.log), ("bernoulli", 1, special.logit)]
)
def test_counts_all_at_one_end_are_a_boundary_fit_as_in_a_sample(family, value, link):
    fit, sample = (
        rn.mle(rn.regression("y ~ 1", family), {"y": [value] * 20}),
        rn.mle(family, [value] * 20),
    )
    assert (fit.flags, fit.loglik) == (sample.flags, sample.loglik) == (("boundary",), 0)
    with np.errstate(divide="ignore"):
        assert_allclose(fit.conf_int(), link(sample.conf_int()))


def test_a_steep_fit_with_one_overlap_is_not_separated():
    x = np.append(np.linspace(-100, 100, 40), [-0.01, 0.01])
    fit = rn.mle(rn.regression("y ~ x", "bernoulli"), {"x": x, "y": np.append(x[:40] > 0, [1, 0])})
    assert "separated" not in fit.flags
    assert np.isfinite(fit.conf_int()).all()


def test_an_effect_that_tends_to_a_finite_value_is_tested_as_its_interval_says():
    x = np.linspace(-1, 1, 16)
    (row,) = (
        rn.mle(rn.regression("y ~ x", "bernoulli"), {"x": x, "y": x > 0.1})
        .effects("x")
        .itertuples()
    )
    assert (row.p_value < 0.05) == (row.conf_low > 0)
