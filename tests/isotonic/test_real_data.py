"""Over-dispersion, clusters and skewness: against closed forms, and by their invariances."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from benchmarks.coverage import isotonic_real_data as real
from benchmarks.coverage.isotonic_tests import rejections
from rootn.estimators.isotonic.samples import observations
from rootn.runtime.errors import quiet
from tests.support import ROOT, assert_rate

CASES = np.array([1, 9, 4, 11, 2, 7, 0, 6])


def one_cell(y, **options):
    return rn.isotonic("y ~ x", {"x": np.zeros(len(y)), "y": y}, **options)


def inflation(df):
    return (stats.t.isf(0.025, df) / stats.norm.isf(0.025)) ** 2


def clopper_pearson(cases, trials):
    rest = trials - cases
    return stats.beta.ppf([0.025, 0.975], [cases, cases + 1], [rest + 1, rest])


def test_over_dispersed_counts_get_garwoods_limits_for_fewer_events():
    fit, dispersion = one_cell(CASES, exposure=2), CASES.var(ddof=1) / CASES.mean()
    assert fit.dispersion == pytest.approx(dispersion)
    d = dispersion * inflation(7)
    expected = stats.gamma.ppf([0.025, 0.975], [40 / d, 40 / d + 1]) * d / 16
    assert_allclose(fit.conf_int()[0], expected)


def test_litters_get_clopper_pearsons_limits_for_fewer_trials():
    pearson = stats.chi2_contingency([CASES, 12 - CASES]).statistic * 95 / 96
    d = pearson / 7 * inflation(7)
    assert_allclose(one_cell(CASES, trials=12).conf_int()[0], clopper_pearson(40 / d, 96 / d))


@pytest.mark.parametrize("dispersion", [1, 2.5])
def test_a_given_dispersion_is_taken_as_known(dispersion):
    fit = one_cell(CASES, trials=12, dispersion=dispersion)
    assert_allclose(fit.conf_int()[0], clopper_pearson(40 / dispersion, 96 / dispersion))
    assert "as given" in str(fit)


def test_counts_that_vary_too_little_keep_the_exact_limits():
    assert_allclose(one_cell([5] * 8, trials=12).conf_int()[0], clopper_pearson(40, 96))


def test_the_summary_says_where_there_is_no_estimate():
    esoph = pd.read_csv(ROOT / "examples" / "esoph.csv")
    model = "cases ~ age + alcohol + tobacco"
    fit, exact = (rn.isotonic(model, esoph, trials="subjects", dispersion=d) for d in (None, 1))
    assert fit.dispersion is None
    assert "taken as 1" in str(fit)
    assert (fit.conf_int() == exact.conf_int()).all()
    assert one_cell([0, 1, 1, 0, 1]).dispersion is None


def test_neighbours_estimate_the_dispersion_and_ignore_a_step():
    rng, order = np.random.default_rng(0), rn.Order.chain(4000)
    means = np.repeat([3, 300], 2000)
    assert rn.isotonic(order, rng.poisson(means), exposure=1).dispersion == pytest.approx(1, 0.1)
    tripled = 3 * rng.poisson(means + 30)
    assert rn.isotonic(order, tripled, exposure=1).dispersion == pytest.approx(3, 0.1)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["trials", "exposure", None]), st.booleans())
def test_counts_equal_repeating_the_rows(seed, law, clustered):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.integers(0, 4, 20), "n": rng.integers(2, 30, 20)})
    table["y"] = rng.binomial(table.n, rng.random(20) / 2 + table.x / 8)
    table["g"], copies = rng.integers(0, 9, 20), rng.integers(0, 4, 20)
    options = ({law: "n"} if law else {}) | ({"cluster": "g"} if clustered else {})
    with quiet():
        counted = rn.isotonic("y ~ x", table, counts=copies, **options)
        repeated = rn.isotonic("y ~ x", table.loc[table.index.repeat(copies)], **options)
        assert_allclose(counted.conf_int(), repeated.conf_int(), rtol=1e-8, atol=1e-12)


def test_equal_clusters_give_the_t_interval_of_their_means():
    means = np.array([1, 4, 5, 6, 9.0])
    fit = one_cell(np.add.outer(means, [-0.5, 0, 0.5]).ravel(), cluster=np.repeat([*"abcde"], 3))
    assert_allclose(fit.conf_int()[0], stats.ttest_1samp(means, 0).confidence_interval())
    assert "5 clusters" in str(fit)
    assert fit.interval_methods == ("block",)


def test_clustered_0_1_rows_are_litters():
    pups = (np.arange(12) < CASES[:, None]).ravel()
    variance = np.var(CASES / 12, ddof=1) / 8
    d = variance / (40 * 56 / 96**3) * inflation(7)
    limits = one_cell(pups, cluster=np.repeat(range(8), 12)).conf_int()[0]
    assert_allclose(limits, clopper_pearson(40 / d, 96 / d))


def test_merged_clusters_give_nearly_the_same_limits(monkeypatch):
    rng, subject = np.random.default_rng(0), np.repeat(range(600), 3)
    table = {"x": subject % 3, "y": rng.normal(size=600)[subject] + 5 * (subject % 3)}
    whole = rn.isotonic("y ~ x", table, cluster=subject).conf_int()
    monkeypatch.setattr(observations, "_TABLE_ENTRIES", 200)
    merged = rn.isotonic("y ~ x", table, cluster=subject).conf_int()
    assert 0 < np.abs(np.diff(merged) / np.diff(whole) - 1).max() < 0.3


def test_one_cluster_is_flagged_and_bounds_nothing():
    with pytest.warns(rn.FitWarning, match="one_cluster"):
        fit = one_cell([1.0, 2, 4], cluster=[7, 7, 7])
    assert fit.conf_int().tolist() == [[-np.inf, np.inf]]


def test_a_missing_cluster_is_a_missing_value():
    with pytest.raises(rn.InputError, match=r"cluster has 1 missing.*row 2"):
        one_cell([1.0, 2, 4], cluster=["a", "b", None])
    assert one_cell([1.0, 2, 4], cluster=["a", "b", None], missing="drop").dropped == 1


def test_the_long_side_of_a_skewed_cell_gets_halls_limit():
    y = np.array([1, 1, 2, 2, 2, 3, 3, 4, 7, 10.0])
    t, s, g = stats.t.isf(0.025, 9), y.std(ddof=1), 0.75 * stats.skew(y)
    upper = y.mean() - s * 3 / g * (np.cbrt(1 - g * (t / np.sqrt(10) + g / 60)) - 1)
    expected = np.array([y.mean() - t * s / np.sqrt(10), upper])
    assert_allclose(one_cell(y).conf_int()[0], expected)
    assert_allclose(one_cell(-y).conf_int()[0], -expected[::-1])


@pytest.mark.parametrize("options", [{}, {"cluster": np.arange(60) // 2}])
def test_units_do_not_matter(options):
    x, y = np.repeat(range(5), 12), np.random.default_rng(0).lognormal(size=60)

    def limits(y):
        return rn.isotonic("y ~ x", {"x": x, "y": y}, **options).conf_int()

    for scale in (1e-8, 1e8):
        assert_allclose(limits(y * scale) / scale, limits(y), rtol=1e-9)
    assert_allclose(limits(y + 1e9) - 1e9, limits(y), atol=1e-4)


def test_a_cell_that_a_few_rows_dominate_is_flagged():
    y = np.random.default_rng(0).normal(size=100)
    table = {"tier": np.repeat([1, 2], 50), "y": y}
    assert rn.isotonic("y ~ tier", table).flags == ()
    y[70] = 30
    with pytest.warns(rn.FitWarning, match="dominated.*tier=2"):
        assert rn.isotonic("y ~ tier", table).flags == ("dominated",)


def test_the_check_draws_the_datas_own_dispersion():
    for dispersion, passed in ((1, False), (None, True)):
        case = real.litters([50] * 4, 0.2, real.RISKS["rising"], dispersion=dispersion)
        assert case.fit(np.random.default_rng(0)).check(reps=100, rng=0).passed is passed


def test_the_check_draws_the_datas_own_skewness():
    with quiet():
        fit = one_cell(np.r_[np.zeros(46), 1, 2, 3, 200])
        assert fit.check(reps=100, rng=0).passed is False


@pytest.mark.parametrize("binary", [False, True])
def test_the_check_draws_clusters(binary):
    rng = np.random.default_rng(0)
    y, cluster = np.repeat(rng.normal(size=40), 10), np.repeat(range(40), 10)
    y = y > 0 if binary else y
    replica = one_cell(y, cluster=cluster)._replica(None)
    spread = np.std([replica.refit(rng).params for _ in range(150)])
    assert spread == pytest.approx(y.std() / np.sqrt(40), rel=0.2)


def test_two_dispersed_cells_give_the_quasi_poisson_test():
    table = {"x": np.repeat([0, 1], 8), "y": np.r_[CASES, 2 * CASES]}
    fit = rn.isotonic("y ~ x", table, exposure=1)
    statistic = stats.chisquare([40, 80]).statistic / (1.5 * CASES.var(ddof=1) / CASES.mean())
    result = fit.test_trend()
    assert (result.statistic, result.pvalue) == pytest.approx(
        (statistic, stats.f.sf(statistic, 1, 14) / 2)
    )


@pytest.mark.parametrize("named", [False, True])
def test_the_tests_keep_their_size_on_litters_and_have_power(named):
    tests, flat = (
        ["test_trend", "test_order"],
        real.litters(real.UNEVEN, 0.2, real.RISKS["flat"], named),
    )
    for count in rejections(flat.fit, tests, 120, draws=59):
        assert_rate(count, 120, most=0.07)
    rising = real.litters([12] * 8, 0.1, real.RISKS["rising"], named)
    assert rejections(rising.fit, tests, 5).tolist() == [5, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dispersion": 1}, "is for counts"),
        ({"trials": 12, "dispersion": 0.5}, "at least 1"),
        ({"trials": 12, "dispersion": 1, "cluster": range(8)}, "cannot go with cluster="),
        ({"se": 1, "cluster": range(8)}, "cannot go with cluster="),
        ({"cluster": 3}, "label for each row"),
        ({"cluster": [1, 2]}, "differ in length"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rn.InputError, match=message):
        one_cell(CASES, **options)
