"""The default intervals: the jackknife's cut-off and Hall's limits, for any sampling of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rootn as rn
from benchmarks.atlas import empirical as atlas
from rootn.runtime.errors import quiet
from tests.support import assert_rate, assert_test_agrees


def table(seed, size=60):
    rng = np.random.default_rng(seed)
    x, z, w, e = rng.normal(size=(4, size))
    g = np.arange(size) // 4
    e += rng.normal(size=size)[g] / 2
    columns = {"x": x, "z": z, "w": w, "s": 2 * (z + w) + e, "g": g, "t": rng.gamma(3, size=size)}
    columns |= {"k": rng.poisson(np.exp(1 + x / 2)), "wt": rng.uniform(1, 3, size)}
    return pd.DataFrame(columns | {"y": 1 + x + e})


TABLE = table(0)
SAMPLINGS = [{}, {"cluster": "g"}, {"serial": True}, {"weights": "wt"}]


def cut_off(fit, name):
    """The plain statistic at the default limits of independent rows."""
    ends = fit.conf_int(terms=name, method="jackknife")[0]
    return [fit.test({name: end}, method="profile").statistic for end in ends]


@pytest.mark.parametrize("model", ["mean", lambda x, theta: x - theta, "norm"])
def test_light_tails_give_student_s_cut_off(model):
    x, options = np.linspace(0, 1, 12), {"fixed": {"scale": 1}} if model == "norm" else {}
    fit = rn.empirical_likelihood(model, x, start=0.5, **options)
    assert_allclose(cut_off(fit, fit.names[0]), stats.t.ppf(0.975, 11) ** 2 * 12 / 11, rtol=1e-6)


@pytest.mark.parametrize("formula", [("y ~ x + z", "norm"), ("k ~ x + z", "poisson")])
def test_a_regression_s_cut_off_is_the_jackknife_s_width(formula):
    fit = rn.empirical_likelihood(model := rn.regression(*formula), TABLE)
    with quiet():
        half = np.ptp(rn.mle(model, TABLE).conf_int(terms="x", method="jackknife")) / 2
    assert_allclose(cut_off(fit, "x"), (half / fit.se[1]) ** 2, rtol=1e-6)


@pytest.mark.parametrize("rows", SAMPLINGS[1:])
def test_dependent_or_weighted_rows_have_the_jackknife_s_errors(rows):
    model = rn.regression("k ~ x", "poisson")
    fit, wanted = (
        estimator(model, TABLE, **rows) for estimator in (rn.empirical_likelihood, rn.mle)
    )
    assert_allclose([fit.params, fit.se], [wanted.params, wanted.se], rtol=1e-6)
    assert (fit.cov_type, fit.interval_method) == ("jackknife", "jackknife")
    assert ("profile" in fit.interval_methods) == ("weights" in rows)
    assert ("bootstrap" in fit.interval_methods) == ("weights" in rows)


def test_surplus_equations_leave_out_the_multiplier_s_rows_too():
    x = np.random.default_rng(1).normal(size=(80, 2)) @ [[1, 0.5], [0, 2]]
    fit = rn.empirical_likelihood(lambda x, theta: x - theta, x, start=0, search="local")

    def slopes(at, step=1e-4):
        def criterion(move):
            return np.log1p((x - (at + move)[0]) @ (at + move)[1:])

        return np.array([criterion(h) - criterion(-h) for h in step * np.eye(3)]).T / (2 * step)

    at = np.r_[fit.params, fit.multiplier]
    scores = slopes(at)
    each = np.stack([slopes(at + h) - slopes(at - h) for h in 1e-4 * np.eye(3)], axis=1) / 2e-4
    moves = np.linalg.solve(each.sum(axis=0) - each, scores[..., None])[:, 0, 0]
    plain, variance = np.sum(np.linalg.solve(each.sum(axis=0), scores.T)[0] ** 2), moves @ moves
    freedom = min(79, 2 * variance**2 / (np.sum(moves**4) - variance**2 / 80))
    wanted = stats.t.ppf(0.975, freedom) ** 2 * variance * 79 / 80 / plain
    assert_allclose(cut_off(fit, "theta"), wanted, rtol=1e-5)


def test_a_skewed_mean_reaches_hall_s_limit():
    x = np.random.default_rng(0).exponential(size=15)
    skew, t = stats.skew(x), stats.t.ppf(0.975, 14)

    def transformed(upper):
        gap = (x.mean() - upper) / x.std(ddof=1)
        return np.sqrt(15) * (gap + skew * gap**2 / 3 + skew**2 * gap**3 / 27 + skew / 90) + t

    lower = stats.ttest_1samp(x, 0).confidence_interval().low
    wanted = lower, optimize.brentq(transformed, x.mean(), 100)
    assert_allclose(rn.empirical_likelihood("mean", x).conf_int()[0], wanted)
    assert_allclose(rn.empirical_likelihood("mean", -x).conf_int()[0], -np.flip(wanted))


def test_a_saturated_ratio_gives_way_to_student_s_interval():
    fit = rn.empirical_likelihood("mean", x := [1.0, 2.0, 3.0], calibration="jackknife")
    assert_allclose(fit.conf_int()[0], stats.ttest_1samp(x, 0).confidence_interval())
    for test in (fit.test({"mean": 7}), rn.el_test("mean", x, 7, calibration="jackknife")):
        assert_allclose(test.pvalue, stats.ttest_1samp(x, 7).pvalue)


MODELS = [
    ("mean", {"column": ["t", "y"]}),
    (rn.quantile(0.4), {"column": "y"}),
    ("gamma", {"column": "t"}),
    (rn.regression("k ~ x", "poisson"), {}),
    (rn.regression("t ~ x", "weibull_min"), {}),
    (rn.regression("y ~ s + x", endogenous="s", instruments="z + w"), {}),
    (lambda d, m: np.c_[d.x - m, d.z - m], {"start": 0, "search": "local"}),
]


@pytest.mark.parametrize(("model", "options"), MODELS)
@settings(max_examples=4)
@given(st.integers(0, 2**32), st.sampled_from(SAMPLINGS), st.sampled_from([0.9, 0.95]))
def test_tests_intervals_and_derived_quantities_agree(model, options, seed, rows, level):
    with quiet():
        fit = rn.empirical_likelihood(model, table(seed), **options, **rows)
        name, limits = fit.names[-1], fit.conf_int(level=level)[-1]
        derived = fit.derive(lambda p: np.arctan(p[name]), level=level)
    assert_allclose([derived.conf_low, derived.conf_high], np.arctan(limits), atol=1e-3)
    if np.isfinite(limits).all() and limits[0] != 0:
        assert_test_agrees(fit, name, limits, level)


@pytest.mark.parametrize(("model", "options"), MODELS)
def test_what_changes_nothing_about_the_rows_changes_no_interval(model, options):
    def limits(**rows):
        with quiet():
            fit = rn.empirical_likelihood(model, TABLE, **options, **rows)
            return fit.conf_int(method="clr" if "clr" in fit.interval_methods else "jackknife")

    assert_allclose(limits(cluster=np.arange(60)), limits(), rtol=1e-5)
    assert_allclose(limits(weights=np.full(60, 7.0)), limits(), rtol=1e-5)
    assert_allclose(limits(serial=True), limits(cluster=np.arange(60) // 15), rtol=1e-5)


def test_weights_give_the_estimate_of_repeated_rows():
    times = np.arange(60) % 3
    for model, options in MODELS[:5]:
        found = rn.empirical_likelihood(model, TABLE, weights=times, **options)
        wanted = rn.empirical_likelihood(model, TABLE, counts=times, **options)
        assert_allclose(found.params, wanted.params, rtol=1e-6)
        assert (found.nobs, found.probabilities[0]) == (40, 0)


@pytest.mark.parametrize("rows", SAMPLINGS[1:])
def test_el_test_allows_for_the_rows_as_a_fit_does(rows):
    options = {"column": ["x", "y"], **rows}
    found = rn.el_test("mean", TABLE, [0.1, 0.8], **options)
    wanted = rn.empirical_likelihood("mean", TABLE, **options).test({"x": 0.1, "y": 0.8})
    assert_allclose([found.pvalue, found.df_residual], [wanted.pvalue, wanted.df_residual])


def test_copies_of_rows_in_their_cluster_add_no_evidence_against_the_equations():
    x = TABLE[["x", "z"]].to_numpy() + np.array([0, 0.2])

    def overid(copies, **rows):
        with quiet():
            data, options = x.repeat(copies, axis=0), {"start": 0, "search": "local"}
            return rn.empirical_likelihood(
                lambda x, m: x - m, data, **options, **rows
            ).overid.pvalue

    assert_allclose(overid(9, cluster=np.arange(540) // 9), overid(1), atol=0.02)
    assert overid(9) < overid(1) / 2


def test_a_coefficient_of_one_cluster_has_no_limits():
    with pytest.warns(rn.FitWarning, match="one_cluster"):
        fit = rn.empirical_likelihood(rn.regression("y ~ x + I(g == 3)"), TABLE, cluster="g")
    assert np.isnan(fit.conf_int()).tolist() == [[False] * 2, [False] * 2, [True] * 2]
    assert "15 clusters" in fit.summary()


def test_a_mean_that_a_few_rows_dominate_is_flagged():
    rng = np.random.default_rng(0)
    with pytest.warns(rn.FitWarning, match="dominated.*of spent"):
        rn.empirical_likelihood("mean", {"age": rng.normal(size=50), "spent": [0] * 48 + [20, 90]})
    assert not any(rn.empirical_likelihood("mean", x).flags for x in rng.normal(size=(200, 8)))


@pytest.mark.parametrize("rows", SAMPLINGS[1:3])
def test_check_draws_whole_units(rows):
    x = np.random.default_rng(0).normal(size=100).repeat(4)
    fit = rn.empirical_likelihood("mean", {"x": x, "g": np.arange(400) // 4}, column="x", **rows)
    study = fit.check(reps=200, rng=0, alternatives=False)
    assert_allclose(study.tidy()["empirical_se"].item(), x.std() / 10, rtol=0.3)
    assert_allclose(pickle.loads(pickle.dumps(fit)).conf_int(), fit.conf_int())
    with pytest.raises(rn.InputError, match="not a model"):
        fit.check(resample=False)


@pytest.mark.parametrize(
    "name",
    ["exponential mean", "serial mean", "upper quartile", "instruments, n = 100, k = 1, F = 0"],
)
def test_the_atlas_s_quickest_rows_cover(name):
    setting = next(each for each in atlas.SETTINGS if each.name.startswith(name))
    assert_rate(int((setting.misses(800) == 0).sum()), 800, least=0.94)
