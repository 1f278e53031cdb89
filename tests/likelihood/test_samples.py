import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.coverage import likelihood_search as search_study
from tests.support import assert_rate

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

X = np.random.default_rng(0).normal(3, 2, 40)
CUTOFF = stats.chi2.ppf(0.95, 1)
NORMAL = rn.Family(
    lambda x, mean, sd: -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi)),
    {"mean": (None, None), "sd": (0, None)},
)


@pytest.mark.parametrize("name", search_study.FAMILIES)
def test_no_multistart_finds_a_higher_likelihood(name):
    rng = np.random.default_rng(11)
    x = search_study.draw(name, 100, rng)
    x = x + 1e9 - 1e9 if "l" in search_study.FAMILIES[name][2] else x
    with np.errstate(all="ignore"):
        best = search_study.multistart(name, x, 3, rng)
    assert max(short for _, short in search_study.shortfalls(name, x, best)) < 1e-6


@pytest.mark.parametrize("family", ["norm", stats.norm, NORMAL], ids=["name", "scipy", "own"])
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e8, 0), (1e-8, 0), (1, 1e9)])
def test_normal_closed_forms(family, factor, shift):
    fit, sd, n = rn.mle(family, X * factor + shift), X.std(), len(X)
    assert_allclose((fit.params - [shift, 0]) / factor, [X.mean(), sd], rtol=1e-6)
    assert_allclose(fit.se / factor, [sd / np.sqrt(n), sd / np.sqrt(2 * n)], rtol=1e-4)
    # Held at m, twice the fall in log-likelihood is n log(1 + (m - mean)² / sd²).
    margin = sd * np.sqrt(np.expm1(CUTOFF / n))
    assert_allclose(
        (fit.conf_int(method="profile")[0] - shift) / factor,
        X.mean() + margin * np.array([-1, 1]),
        rtol=1e-5,
    )
    # A user's own family gets r*, which is within a thousandth of the width of Student's t.
    student = stats.ttest_1samp(X, 0).confidence_interval()
    assert_allclose(
        (fit.conf_int()[0] - shift) / factor, student, atol=1e-3 if family is NORMAL else 1e-6
    )
    assert fit.aic == pytest.approx(4 + n * (np.log(2 * np.pi * (sd * factor) ** 2) + 1))


def test_inputs_that_break_other_tools():
    levels = np.array([4030, 3830, 3650, 3880, 4010, 4080, 4180, 3800, 4360, 3960])
    for x in (levels, levels / 1000):
        assert rn.mle("genextreme", x).params[0] == pytest.approx(0.207, abs=5e-4)
    gamma = rn.mle("gamma", [3631, 1681, 188, 1065, 733, 643, 2001, 714, 180, 5147])
    assert gamma.params[0] == pytest.approx(1.146, abs=5e-4)
    assert np.isfinite(gamma.se).all()
    counts = rn.mle("nbinom", stats.nbinom.rvs(0.4, 0.1, size=5000, random_state=0))
    assert abs(counts.params[0] - 0.4) < 4 * counts.se[0] < 0.06
    with pytest.raises(rn.InputError, match=r'fixed=\{"loc": -1\}.*row 1'):
        rn.mle("geom", [2, 0, 1])
    assert rn.mle("geom", [2, 0, 1], fixed={"loc": -1}).params[0] == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["gamma", "t", "nbinom", "genextreme", "normal_mixture", "beta"])
def test_counts_repeat_rows_however_many(name):
    """The long sample goes through sufficient statistics or a subsample, and the short one not."""
    rng = np.random.default_rng(3)
    x, counts = search_study.draw(name, 200, rng), rng.integers(0, 200, 200)
    short, long = (
        rn.mle(name, x, counts=counts),
        rn.mle(name, rng.permutation(np.repeat(x, counts))),
    )
    assert short.nobs == long.nobs == counts.sum()
    assert_allclose((long.params - short.params) / short.se, 0, atol=1e-5)
    assert_allclose(long.se, short.se, rtol=1e-6)
    assert long.loglik == pytest.approx(short.loglik, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "x", "information"),
    [
        ("cauchy", X, lambda loc, scale: np.eye(2) / (2 * scale**2)),
        ("laplace", X, lambda loc, scale: np.eye(2) / scale**2),
        ("gamma", X**2, lambda a, s: [[special.polygamma(1, a), 1 / s], [1 / s, a / s**2]]),
        ("geom", [3e8, 1e9, 4e9], lambda p: [[1 / (p * p * (1 - p))]]),
        ("poisson", [1e12, 1e12 + 1e6], lambda mu: [[1 / mu]]),
        ("rayleigh", np.abs(X), lambda scale: [[4 / scale**2]]),
    ],
)
def test_expected_information(name, x, information):
    fit = rn.mle(name, x, cov_type="expected")
    expected = np.linalg.inv(information(*fit.params)) / len(x)
    assert_allclose(fit.se, np.sqrt(np.diag(expected)), rtol=1e-3 if name == "laplace" else 1e-6)


def test_right_censored_exponential_is_total_time_over_events():
    times, events = np.abs(X), np.arange(40) % 4 > 0
    table = {"from": times, "to": np.where(events, times, np.inf)}
    fit = rn.mle("expon", table, lower="from", upper="to")
    assert fit.params[0] == pytest.approx(times.sum() / 30)
    assert fit.se[0] == pytest.approx(fit.params[0] / np.sqrt(30), rel=1e-6)
    with pytest.raises(rn.InputError, match="censored"):
        rn.mle("expon", table, lower="from", upper="to", cov_type="expected")


@pytest.mark.parametrize("family", ["norm", NORMAL], ids=["name", "own"])
def test_all_kinds_of_censoring_agree_with_scipy(family):
    data = stats.CensoredData(X, left=[1, 1, 0], right=[5, 6], interval=[[0, 1], [7, 9]])
    assert_allclose(rn.mle(family, data).params, stats.norm.fit(data), rtol=1e-4)


def test_a_range_of_counts_includes_both_ends():
    fit = rn.mle("poisson", lower=[0, 1], upper=[0, np.inf], counts=[25, 75])
    assert fit.params[0] == pytest.approx(np.log(4))  # P(0) = exp(-mu) = 1/4


def test_a_blank_limit_is_never_dropped():
    with pytest.raises(rn.InputError, match=r"write Inf for an open end.*row 1"):
        rn.mle("expon", lower=[1, 2], upper=[1, np.nan], missing="drop")


def test_simulated_censoring_keeps_its_share():
    rng = np.random.default_rng(0)
    times, limits = rng.weibull(1.5, 2000), rng.uniform(0, 3, 2000)
    fit = rn.mle(
        "weibull_min", stats.CensoredData.right_censored(np.minimum(times, limits), times > limits)
    )
    again = fit._replica(None).refit(rng)
    assert again.row_model.observations.censored.sum() == pytest.approx(
        (times > limits).sum(), rel=0.12
    )
    assert_allclose((again.params - fit.params) / fit.se, 0, atol=4)


def test_no_events_give_exact_limits():
    fit = rn.mle("poisson", [0] * 20)
    assert (fit.params[0], fit.flags) == (0, ("boundary",))
    assert_allclose(fit.conf_int(method="exact")[0], [0, -np.log(0.025) / 20])
    assert_allclose(fit.conf_int(method="profile")[0], [0, CUTOFF / 40])
    # Blaker's limit is where P(0) meets P(8 or more); past it their sum is below 5%.
    total = optimize.brentq(lambda m: stats.poisson.pmf(0, m) - stats.poisson.sf(7, m), 1, 5)
    assert_allclose(fit.conf_int()[0], [0, total / 20])
    peer = stats.binomtest(10, 10).proportion_ci()
    assert_allclose(rn.mle("bernoulli", [1] * 10).conf_int(method="exact")[0], peer)


def test_light_tails_reach_the_normal_limit():
    x = np.linspace(-1, 1, 50)
    fit, normal = rn.mle("t", x), rn.mle("norm", x)
    assert fit.params[0] == np.inf
    assert np.isnan(fit.se[0])
    assert_allclose(fit.se[1:], normal.se, rtol=1e-6)
    assert fit.loglik == pytest.approx(normal.loglik, abs=1e-9)


def test_a_test_on_the_boundary_halves_its_tail():
    x = np.r_[np.zeros(6), stats.poisson.rvs(2, size=60, random_state=0)]
    fit = rn.mle("zero_inflated_poisson", x)
    result, ratio = fit.test({"pi": 0}), 2 * (fit.loglik - rn.mle("poisson", x).loglik)
    assert result.statistic == pytest.approx(ratio)
    assert result.pvalue == pytest.approx(stats.chi2.sf(ratio, 1) / 2)


def test_each_end_of_a_uniform_adds_two_degrees_of_freedom():
    fit, span = rn.mle("uniform", X, free=["loc"]), np.ptp(X)
    wider = span * np.exp(stats.chi2.ppf(0.95, [2, 4]) / (2 * len(X)))
    assert_allclose(fit.conf_int(), [[X.max() - wider[0], X.min()], [span, wider[1]]], rtol=1e-6)


def test_a_short_upper_tail_is_irregular_and_stays_in_its_region():
    fit = rn.mle("genextreme", -stats.gamma.rvs(0.5, size=40, random_state=0))
    assert fit.params[0] == 1
    assert {"boundary", "irregular"} <= set(fit.flags)
    assert np.isnan(fit.se).all()


def test_a_mixture_never_collapses_onto_an_outlier():
    fit = rn.mle("normal_mixture", np.append(X, 50))
    assert fit.params[4] / fit.params[2] == pytest.approx(0.05)
    assert "boundary" in fit.flags


def test_a_set_in_pieces_is_listed_and_spanned():
    x = np.array([-10.2, -10, -9.9, 9.8, 10, 10.3])
    fit, grid = rn.mle("cauchy", x, fixed={"scale": 1}), np.linspace(-15, 15, 30001)
    inside = 2 * (fit.loglik - stats.cauchy.logpdf(x[:, None], grid).sum(axis=0)) <= CUTOFF
    ends = grid[np.flatnonzero(np.diff(inside))]
    assert_allclose(np.ravel(fit.conf_set("loc")), ends, atol=2e-3)
    with pytest.warns(rn.FitWarning, match="2 pieces"):
        assert_allclose(fit.conf_int()[0], ends[[0, -1]], atol=2e-3)


def test_ratio_tests_match_fits_with_the_parameters_held():
    x = np.abs(X)
    fit = rn.mle("gamma", x)
    assert fit.test({"a": 1}, method="profile").statistic == pytest.approx(
        2 * (fit.loglik - rn.mle("expon", x).loglik)
    )
    both = fit.test({"scale": 1.5, "a": 2}, method="profile")
    assert both.statistic == pytest.approx(
        2 * (fit.loglik - stats.gamma.logpdf(x, 2, 0, 1.5).sum())
    )
    assert both.pvalue == pytest.approx(stats.chi2.sf(both.statistic, 2))
    wald = fit.test({"a": 1}, method="wald")
    assert wald.statistic == pytest.approx(((fit.params[0] - 1) / fit.se[0]) ** 2)


def test_derived_intervals_follow_a_monotone_function():
    fit = rn.mle("expon", np.abs(X))
    rate = fit.derive(lambda p: 1 / (p["scale"] + p["loc"]))
    assert_allclose([rate.conf_high, rate.conf_low], 1 / fit.conf_int()[0], rtol=1e-7)
    assert rate.se == pytest.approx(fit.se[0] / fit.params[0] ** 2)


def test_the_bootstrap_matches_scipys_and_ignores_the_workers():
    x = np.abs(X) ** 2
    fit = rn.mle("expon", x)
    limits = fit.conf_int(method="bootstrap", reps=2999)[0]
    peer = stats.bootstrap((x,), np.mean, n_resamples=50_000, random_state=0).confidence_interval
    assert_allclose(limits, peer, atol=0.25 * fit.se[0])
    options = {"method": "bootstrap", "reps": 39, "rng": 5}
    assert (fit.conf_int(**options) == fit.conf_int(**options, n_jobs=2)).all()


@pytest.mark.parametrize("name", ["norm", "gamma", "nbinom"])
def test_a_right_model_is_seldom_called_wrong(name):
    rng = np.random.default_rng(0)
    fits = [rn.mle(name, search_study.draw(name, 100, rng)) for _ in range(600)]
    assert_rate(sum("misspecified" in fit.flags for fit in fits), 600, most=0.015)


def test_an_explicit_cov_type_is_obeyed():
    x = stats.nbinom.rvs(1, 0.2, size=100, random_state=0)
    with pytest.warns(rn.FitWarning, match="misspecified"):
        assert rn.mle("poisson", x).se[0] == pytest.approx(x.std(ddof=1) / 10)
    assert rn.mle("poisson", x, cov_type="observed").se[0] == pytest.approx(np.sqrt(x.mean()) / 10)


def test_parameters_that_only_act_together_are_named():
    family = rn.Family(
        lambda x, a, b, s: stats.norm.logpdf(x, a + b, s), {"a": None, "b": None, "s": (0, None)}
    )
    with pytest.raises(rn.EstimationError, match=r"do not identify a, b\."):
        rn.mle(family, X)


@pytest.mark.parametrize(
    ("name", "shapes"), [("fisk", (3,)), ("skewnorm", (4,)), ("logser", (0.6,))]
)
def test_other_scipy_families_beat_a_search_from_the_truth(name, shapes):
    law = getattr(stats, name)
    x = law.rvs(*shapes, size=150, random_state=0)
    fit, density = rn.mle(name, x), getattr(law, "logpmf", None) or law.logpdf
    start = [
        dict(zip(fit.names, shapes, strict=False)).get(k, float(k == "scale")) for k in fit.names
    ]

    def cost(t):
        return -density(x, **dict(zip(fit.names, t, strict=True))).sum()

    assert fit.loglik == pytest.approx(-cost(fit.params))
    assert fit.loglik > -optimize.minimize(cost, start, method="Nelder-Mead").fun - 1e-9


def test_a_fit_is_frozen_pickles_and_is_strict_json():
    x = np.abs(X)
    fit = rn.mle("weibull_min", x)
    before = pickle.loads(pickle.dumps(fit))
    x[:] = 1
    assert (fit.conf_int() == before.conf_int()).all()
    for array in (fit.params, fit.se, fit.cov, before.params):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    content = json.loads(
        json.dumps(rn.mle("t", [1, 2, 3, 4, 5.5]).to_dict(method="wald"), allow_nan=False)
    )
    assert (
        content["estimates"][0] | {"term": "df", "estimate": "inf", "std_error": None}
        == content["estimates"][0]
    )


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        ("weibull", [1, 2], {}, "Did you mean 'weibull_min'"),
        (stats.norm(), [1, 2], {}, "frozen"),
        ("norm", np.ones((3, 2)), {}, "one-dimensional"),
        ("norm", {"a": [1, 2], "b": [3, 4]}, {}, "column="),
        ("norm", [1, np.nan, np.nan], {}, "2 missing.*row 1"),
        ("norm", [1, np.inf], {}, "finite.*row 1"),
        ("poisson", [1, 2.5], {}, "whole.*row 1"),
        ("poisson", [np.nan, 1, -2], {"missing": "drop"}, "support.*row 2"),
        ("poisson", [1, 2], {"counts": [1, -1]}, "negative.*row 1"),
        ("binom", [1, 2], {}, 'fixed={"n"'),
        ("binom", [1, 4], {"fixed": {"n": 3}}, "from 0 to 3: row 1"),
        ("beta", [0.5, 1], {}, "without its ends: row 1"),
        ("genpareto", [1, 2], {}, "threshold"),
        ("gamma", [1, 2], {"fixed": {"shape": 1}}, "no parameter 'shape'"),
        ("gamma", [1, 2], {"fixed": {"a": -1}}, "must lie in"),
        ("gamma", [1, 2], {"start": [1]}, "a value for each of a, scale"),
        ("norm", None, {"lower": [1, 3], "upper": [2, 2]}, "above upper: row 1"),
    ],
)
def test_bad_input_is_named(model, data, options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.mle(model, data, **options)


def test_one_vast_value_does_not_stall_the_search():
    x = np.append(X, 1e20)
    assert_allclose(rn.mle("gumbel_r", x).params, 1e20 * np.array(stats.gumbel_r.fit(x / 1e20)))


def test_a_profile_ignores_the_spike_on_tied_values():
    fit = rn.mle("t", [1, 2, 3, 3, 2, 3, 3, 4, 1, 5])
    low, high = fit.conf_int()[1]
    assert low < 2.7 < high


def test_an_own_family_reaches_the_end_of_its_range():
    family = rn.Family(lambda x, mean: stats.norm.logpdf(x, mean, 2), {"mean": (0, None)})
    fit, gap = rn.mle(family, X - 5), 5 - X.mean()
    assert fit.flags == ("boundary",)
    assert fit.conf_int()[0] == pytest.approx([0, np.sqrt(gap**2 + CUTOFF * 4 / 40) - gap])
    counts = rn.Family(stats.poisson.logpmf, {"mu": (0, None)}, discrete=True)
    assert rn.min_divergence(counts, [0] * 20).params.tolist() == [0]


def test_an_own_density_without_its_support_is_not_integrated():
    family = rn.Family(lambda x, rate: np.log(rate) - rate * x, {"rate": (0, None)})
    x = np.random.default_rng(0).exponential(size=100)
    fit = rn.mle(family, x)
    assert not fit.flags
    assert fit.se == pytest.approx(fit.params / 10)
    for data, options in ((x, {"cov_type": "expected"}), (stats.CensoredData(x, right=[1]), {})):
        with pytest.raises(rn.InputError, match="support="):
            rn.mle(family, data, **options)


@pytest.mark.parametrize("seed", range(6))
def test_a_mixture_of_tied_values_does_not_depend_on_their_form(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.normal(0, 1, 80), rng.normal(5, 2, 120)).round()
    values, counts = np.unique(x, return_counts=True)
    fits = rn.mle("normal_mixture", x), rn.mle("normal_mixture", values, counts=counts)
    spikes = [rn.mle("normal_mixture", x, start=[0.1, at, 0.15, 3, 3]).loglik for at in values[2:9]]
    assert [fit.loglik for fit in fits] == pytest.approx([max(spikes)] * 2)


def test_very_skewed_data_are_drawn_on_a_log_axis():
    fit = rn.mle("lognorm", np.exp(2 * X))
    axes = fit.plot()
    x, height = axes.lines[0].get_data()
    assert axes.get_xscale() == "log"
    assert height == pytest.approx(np.log(10) * stats.norm.pdf(np.log(x), *stats.norm.fit(2 * X)))


def test_a_truncated_law_ends_at_the_data():
    x = stats.truncnorm.rvs(-1, 2, size=200, random_state=0)
    fit = rn.mle("truncnorm", x)
    assert "irregular" in fit.flags
    assert fit.distribution.support() == pytest.approx((x.min(), x.max()))
    # In an exponential family the fitted moments are the sample's.
    assert fit.distribution.stats() == pytest.approx((x.mean(), x.var()), rel=1e-5)
