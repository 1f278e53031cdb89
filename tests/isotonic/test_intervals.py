"""Block limits: against closed forms, against the order itself, and by their coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csgraph

import rootn as rn
from benchmarks.coverage import isotonic as grids
from rootn.estimators.isotonic.blocks import balls, design
from tests.support import assert_rate

ONE = rn.Order.chain(1)


def test_a_lone_cell_has_the_classical_interval():
    sample = [4.1, 5.5, 5.1, 6.1, 4.7]  # Symmetric, or one side would be widened.
    fit = rn.isotonic("y ~ x", {"x": [0] * 5, "y": sample})
    np.testing.assert_allclose(
        fit.conf_int()[0], stats.ttest_1samp(sample, 0).confidence_interval()
    )
    exact = stats.binomtest(3, 20).proportion_ci(0.9)
    np.testing.assert_allclose(rn.isotonic(ONE, [3], trials=20).conf_int(level=0.9)[0], exact)
    garwood = stats.chi2.ppf([0.025, 0.975], [14, 16]) / 2
    np.testing.assert_allclose(rn.isotonic(ONE, [7], exposure=50).conf_int()[0], garwood / 50)
    np.testing.assert_allclose(
        rn.isotonic(ONE, [7], se=2).conf_int()[0], stats.norm.interval(0.95, 7, 2)
    )


def test_a_block_of_correlated_estimates():
    # Element 0's blocks are {0}, with 0.8 of the error, and {0, 1}, with mean 1 and variance 3/4.
    fit = rn.isotonic(rn.Order.chain(2), [2, 0], cov=[[1, 0.5], [0.5, 1]])
    assert fit.conf_int()[0, 1] == pytest.approx(1 + stats.norm.isf(0.005) * np.sqrt(0.75))


def test_what_the_data_cannot_bound_is_unbounded():
    assert rn.isotonic(ONE, [2.5]).conf_int().tolist() == [[-np.inf, np.inf]]
    order = rn.Order.chain(3)
    for options, ends in (
        ({"se": [np.inf, 1, np.inf]}, [-np.inf, np.inf]),
        ({"trials": [0, 9, 0]}, [0, 1]),
    ):
        fit = rn.isotonic(order, [0, 4, 0], **options)
        for limits in (fit.conf_int(), fit.conf_band(), fit.predict_interval([-1, 1, 5])):
            assert [limits[0, 0], limits[2, 1]] == ends
            np.testing.assert_allclose([limits[2, 0], limits[0, 1]], limits[1])


def test_between_two_rows_the_limits_are_the_neighbours():
    fit = rn.isotonic("y ~ x", {"x": [1, 2, 3], "y": [9, 5, 1]}, se=1, decreasing="x")
    limits = fit.conf_int()
    assert fit.predict_interval([1.5]).tolist() == [[limits[1, 0], limits[0, 1]]]


@pytest.mark.parametrize(
    "fit",
    [
        rn.isotonic(rn.Order.chain(50), np.random.default_rng(0).normal(-np.arange(50))),
        rn.isotonic_pmf(rn.Order.lattice(1), np.random.default_rng(0).poisson(9, 2000)),
    ],
)
def test_data_that_contradict_the_order_raise_a_warning(fit):
    with pytest.warns(rn.FitWarning, match="contradict the order"):
        assert np.all(np.diff(fit.conf_int()) > 0)


def test_data_without_noise_have_exact_limits():
    for y in (np.full(37, 0.1), 0.1 * np.arange(37)):
        np.testing.assert_allclose(
            rn.isotonic(rn.Order.chain(37), y).conf_int().T, [y, y], atol=1e-14
        )


def test_a_predictor_without_effect_narrows_the_intervals():
    fit = rn.isotonic(rn.Order.grid((4, 30)), np.repeat([0, 10, 20, 30], 30), se=1)
    assert np.diff(fit.conf_int())[:, 10:20].max() < 0.5 * 2 * 1.96


def test_light_cells_survive_beside_heavy_ones():
    se = np.where(np.arange(64) < 32, 1e-9, 1.0)
    y = np.where(np.arange(64) < 32, -100, np.sin(np.arange(64)))
    both = rn.isotonic(rn.Order.chain(64), y, se=se).conf_int()
    light = rn.isotonic(rn.Order.chain(32), y[32:], se=1).conf_int()
    np.testing.assert_allclose(both[32:, 1], light[:, 1])


def _random_order(rng, kind):
    """An order, and the matrix of "i is at most j"."""
    if kind == "edges":
        pairs = np.sort(rng.integers(0, 60, (90, 2)))
        adjacent = np.zeros((60, 60))
        adjacent[tuple(pairs.T)] = 1
        return rn.Order.edges(pairs, 60), np.isfinite(csgraph.shortest_path(adjacent))
    shape = rng.integers(2, 7, rng.integers(1, 4))
    rows = np.indices(shape).reshape(len(shape), -1).T if kind == "grid" else rng.random((400, 2))
    order = rn.Order.grid(shape) if kind == "grid" else rn.Order.points(rows)
    return order, (rows[:, None] <= rows).all(axis=2)


@given(st.integers(0, 10**6), st.sampled_from(["grid", "points", "edges"]), st.booleans())
def test_blocks_hold_each_successor_at_most_once_and_nothing_else(seed, kind, as_if_large):
    order, at_most = _random_order(np.random.default_rng(seed), kind)
    members = order.pool(np.eye(order.size))
    stats_ = np.vstack([members.sum(axis=0), members])
    with pytest.MonkeyPatch.context() as patch:
        if as_if_large:
            patch.setattr(design, "_LARGEST_GRID_FOR_CONES", 0)
            patch.setattr(balls, "_EDGES_IN_ALL", 0)
            patch.setattr(balls, "_EDGES_FOR_A_NODE", 2)
        blocks = design.ObservedOrder(order, np.ones(order.size, bool))
        for upward, allowed in ((True, at_most), (False, at_most.T)):
            reached = np.zeros_like(allowed)
            for part, sums, _ in blocks.climb(stats_, order.classes, upward):
                assert np.all(allowed[part] >= sums[1:].T)
                reached[part] |= sums[1:].T > 0
            assert reached.diagonal().all()
            assert kind != "grid" or (reached == allowed).all()
        assert sorted(blocks.tour) == list(range(order.poset.size))


@pytest.mark.parametrize(
    "order", [rn.Order.grid((15, 12), (True, False)), rn.Order.umbrella(180, 50)]
)
def test_the_band_is_isotonic_and_printing_shows_the_same_intervals(order):
    fit = rn.isotonic(order, np.random.default_rng(0).normal(size=order.shape))
    for side in np.moveaxis(fit.conf_band(), -1, 0):
        np.testing.assert_allclose(order.project(side), side, atol=1e-12)
    shown = fit._describe().table
    assert len(shown) == 20
    np.testing.assert_array_equal(
        shown["conf_high"], fit.conf_int()[..., 1].ravel()[np.r_[:10, -10:0]]
    )


def test_widths():
    assert grids.simulate(grids.replicated(0), 100).width < 0.6 * grids.own_t_width()
    assert grids.simulate(grids.replicated(5), 100).width < 1.2 * grids.own_t_width()
    assert grids.narrowing(100, 1000) > 6


def test_the_limit_law_on_separate_level_sets_is_the_wald_interval():
    y, se = np.array([0, 10, 20]), np.array([1, 2, 1e-3])
    fit = rn.isotonic(rn.Order.chain(3), y, se=se)
    limits = fit.conf_int(method="limit", level_sets=[0, 1, 2])
    np.testing.assert_allclose((limits - y[:, None]) / se[:, None], [[-1.96, 1.96]] * 3, atol=0.06)


@pytest.mark.parametrize(
    "fit",
    [
        rn.isotonic(rn.Order.chain(4), [50, 45, 52, 48], trials=100),
        rn.isotonic(rn.Order.chain(4), [50, 45, 52, 48], exposure=1e-3),
        rn.isotonic_pmf(rn.Order.chain(4), [50, 45, 52, 48]),
        rn.isotonic(rn.Order.chain(4), [50, 45, 52, 48]),
    ],
)
def test_knowing_the_level_sets_narrows_the_intervals(fit):
    known = fit.conf_int(method="limit", level_sets=np.zeros(4))
    assert np.all(known[:, 0] < known[:, 1])
    assert 0.15 < np.diff(known).mean() / np.diff(fit.conf_int()).mean() < 1


def test_the_limit_law_needs_the_level_sets():
    fit = rn.isotonic(ONE, [7], se=2)
    with pytest.raises(rn.InputError, match="needs level_sets="):
        fit.conf_int(method="limit")
    with pytest.raises(rn.InputError, match="not an option"):
        fit.conf_int(level_sets=[0])


@pytest.mark.parametrize(
    "options", [{"se": 2}, {"trials": 40}, {"exposure": 3}, {"cov": np.eye(3) + 1}, {}]
)
def test_a_replica_draws_around_the_fit(options):
    fit = rn.isotonic(rn.Order.chain(3), [2, 14, 36], **options)
    replica, rng = fit._replica(None), np.random.default_rng(0)
    refits = np.array([replica.refit(rng).params for _ in range(300)])
    assert np.all(refits.std(axis=0) > 0)
    np.testing.assert_allclose(
        refits.mean(), fit.params.mean(), atol=4 * stats.sem(refits.mean(axis=1))
    )


def test_a_noisy_band_of_an_unreplicated_grid_is_covered():
    # The last two columns have three times the error, and each row crosses them in two steps.
    truth, sd = np.add.outer(range(10), range(10)) / 5, np.repeat([1, 3], [8, 2])
    assert_rate(_hits(rn.Order.grid((10, 10)), truth, sd)[:, 8:].mean().round(), 300, least=0.95)


def test_the_end_of_a_chain_is_covered_where_the_error_grows_with_the_mean():
    truth = np.exp(np.linspace(-3, 3, 100))
    assert_rate(_hits(rn.Order.chain(100), truth, truth / 2)[-1], 300, least=0.95)


def _hits(order, truth, sd):
    rng = np.random.default_rng(0)
    limits = np.array([rn.isotonic(order, rng.normal(truth, sd)).conf_int() for _ in range(300)])
    return ((limits[..., 0] <= truth) & (truth <= limits[..., 1])).sum(axis=0)
