"""Clusters, series and weights, against the jackknife written out and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from tests.support import assert_test_agrees

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"g": np.repeat(np.arange(9), np.arange(2, 11)), "x": RNG.normal(size=54)})
TABLE["y"] = TABLE.x + RNG.normal(size=9)[TABLE.g] + RNG.normal(size=54)
TABLE["count"] = RNG.poisson(np.exp(1 + TABLE.y / 3))
TABLE["w"] = RNG.integers(1, 5, 54)
MODEL = rn.regression("y ~ x")


def written_out(x, y, units, j):
    """Least squares' jackknife interval, from refits and Hansen's n-by-n matrices."""
    whole, masks = np.linalg.pinv(x)[j], [units == unit for unit in np.unique(units)]
    moves = np.array([np.linalg.pinv(x * ~mask[:, None], rcond=1e-10)[j] - whole for mask in masks])
    d, b, count = moves @ y, moves @ moves.T, len(masks)
    by_tails = 2 * (d @ d) ** 2 / ((d**4).sum() - (d @ d) ** 2 / count)
    freedom = max(1, min(np.trace(b) ** 2 / (b * b).sum(), by_tails, count - 1))
    margin = stats.t.ppf(0.975, freedom) * np.sqrt(d @ d / (np.trace(b) / (whole @ whole)))
    return whole @ y + np.array([-margin, margin])


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + C(g)"])
def test_clusters_are_left_out_one_by_one(formula):
    fit = rn.mle(rn.regression(formula), TABLE, cluster="g")
    dummies = pd.get_dummies(TABLE.g, dtype=float).iloc[:, 1 : 9 if "C" in formula else 1]
    x = np.column_stack([np.ones(54), TABLE.x, dummies])
    assert_allclose(fit.conf_int(terms="x")[0], written_out(x, TABLE.y, TABLE.g.to_numpy(), 1))
    assert ("one_cluster" in fit.flags) == np.isnan(fit.conf_int()[0]).all() == ("C" in formula)


def test_rows_with_weights_are_left_out_one_by_one():
    fit, root = rn.mle(MODEL, TABLE, weights="w"), np.sqrt(TABLE.w.to_numpy())
    x = root[:, None] * sm.add_constant(TABLE.x.to_numpy())
    assert_allclose(fit.conf_int()[1], written_out(x, root * TABLE.y, np.arange(54), 1))
    assert (fit.nobs, np.isnan(fit.aic)) == (54, True)
    assert_allclose(rn.mle(MODEL, TABLE, weights=1e-9 * TABLE.w).conf_int(), fit.conf_int())
    peer = sm.WLS(TABLE.y, sm.add_constant(TABLE.x), TABLE.w).fit()
    assert_allclose(
        rn.mle(MODEL, TABLE, weights="w", cov_type="model").conf_int()[:2], peer.conf_int()
    )


def test_a_series_is_cut_into_blocks_in_order_of_time():
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=54))
    blocks = rn.mle(MODEL, table, cluster=np.arange(54) * 4 // 54).conf_int()
    assert_allclose(rn.mle(MODEL, table, serial=True).conf_int(), blocks)
    assert_allclose(
        rn.mle(MODEL, table.sample(frac=1, random_state=0), serial="day").conf_int(), blocks
    )


@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ x", "norm"), ("count ~ x", "nbinom"), ("y ~ x", "logistic")]
)
@pytest.mark.parametrize("cluster", [None, "g"])
def test_counts_repeat_rows_within_their_clusters(formula, family, cluster):
    model, repeated = rn.regression(formula, family), TABLE.loc[TABLE.index.repeat(TABLE.w)]
    counted, long = (
        rn.mle(model, TABLE, counts="w", cluster=cluster),
        rn.mle(model, repeated, cluster=cluster),
    )
    assert_allclose(counted.conf_int(), long.conf_int(), rtol=1e-4)
    assert_allclose(counted.se, long.se, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "family"), [("count ~ x", "poisson"), ("y ~ x", "t"), ("y ~ x", "gumbel_r")]
)
def test_clusters_of_one_row_are_rows(formula, family):
    model = rn.regression(formula, family)
    single = rn.mle(model, TABLE, cluster=np.arange(54)).conf_int()
    assert_allclose(single, rn.mle(model, TABLE).conf_int(method="jackknife"), rtol=1e-6)


def test_the_plain_sandwich_sums_over_clusters():
    fit = rn.mle(rn.regression("count ~ x", "poisson"), TABLE, cluster="g", cov_type="sandwich")
    options = {"groups": TABLE.g, "use_correction": False}
    peer = sm.Poisson(TABLE["count"], sm.add_constant(TABLE.x)).fit(
        cov_type="cluster", cov_kwds=options, disp=0
    )
    assert_allclose(fit.se, peer.bse, rtol=1e-6)


def test_a_term_that_rests_on_one_row_keeps_the_models_interval():
    table = TABLE.assign(odd=TABLE.index == 0)
    model = rn.regression("y ~ x + odd")
    assert_allclose(
        *(rn.mle(model, table, cov_type=kind).conf_int()[2] for kind in (None, "model"))
    )


def test_nothing_that_takes_rows_as_independent_is_offered_on_clusters():
    fit = rn.mle(MODEL, TABLE, cluster="g")
    assert fit.interval_methods == ("jackknife", "wald")
    assert "Taken as independent 9 clusters" in " ".join(str(fit).split())


def test_a_check_of_clusters_draws_whole_clusters():
    fit = rn.mle("norm", TABLE.y.groupby(TABLE.g).transform("mean"), cluster=TABLE.g)
    spreads = [
        fit.check(reps=150, rng=0, alternatives=False, resample=resample).tidy().empirical_se[0]
        for resample in (None, False)
    ]
    assert spreads[0] == pytest.approx(fit.se[0], rel=0.3)
    assert spreads[1] == pytest.approx(fit.params[1] / np.sqrt(54), rel=0.3)
    with pytest.raises(rn.InputError, match="resample=False"):
        fit.check(reps=2, contamination=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"serial": True, "cluster": "g"}, "cannot be combined with cluster"),
        ({"serial": True, "counts": "w"}, "cannot be combined with counts"),
        ({"cluster": "g", "cov_type": "model"}, "cannot go with cluster"),
        ({"serial": True, "cov_type": "observed"}, "cannot go with serial"),
        ({"cluster": np.zeros(54)}, "one cluster only"),
        ({"cluster": TABLE.g.where(TABLE.index != 3)}, "missing.*row 3"),
        ({"serial": TABLE.g.astype(str)}, "numbers or dates"),
        ({"weights": -TABLE.w}, "weights must not be negative"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.mle(MODEL, TABLE, **options)


def test_rows_without_weight_are_left_out_and_counted():
    fit = rn.mle(MODEL, TABLE, weights=TABLE.w * (TABLE.index > 2))
    assert_allclose(fit.conf_int(), rn.mle(MODEL, TABLE[3:], weights="w").conf_int())
    assert "zero weight 3" in " ".join(str(fit).split())


def test_the_spreads_upper_limit_allows_for_what_the_coefficients_absorb():
    """The estimate of σ is low by √((n − p)/n), and the limits of its logarithm are symmetric."""
    rng = np.random.default_rng(0)
    table = {"g": np.arange(60) % 20, "y": rng.normal(size=60)}
    fit = rn.mle(rn.regression("y ~ C(g)"), table, weights=np.ones(60))
    low, high = fit.conf_int(terms="scale")[0] / fit.params[-1]
    assert low * high == pytest.approx(np.sqrt(60 / 40), rel=2e-3)
    assert_test_agrees(fit, "scale", np.array([low, high]) * fit.params[-1])


def test_a_clustered_median_has_limits():
    """Copies of a row in its cluster tell nothing new."""
    y = np.random.default_rng(0).laplace(size=41)
    once = rn.mle("laplace", y, cluster=np.arange(41)).conf_int()
    thrice = rn.mle("laplace", np.repeat(y, 3), cluster=np.repeat(np.arange(41), 3)).conf_int()
    assert np.isfinite(once).all()
    assert_allclose(thrice, once, rtol=0.02)


def test_a_weighted_level_of_one_row_gets_the_models_interval():
    table = TABLE.assign(lone=np.arange(54) == 0)
    fit = rn.mle(rn.regression("y ~ x + lone"), table, weights="w")
    design = sm.add_constant(table[["x", "lone"]].astype(float))
    peer = sm.WLS(table.y, design, table.w).fit()
    assert_allclose(fit.conf_int()[2], peer.conf_int().loc["lone"])
    assert fit.se[2] == pytest.approx(peer.bse["lone"])
