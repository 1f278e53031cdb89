"""Monotone probability mass functions, on finite orders and on the lattice."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rootn as rn
from benchmarks.coverage import isotonic_pmf as study
from benchmarks.coverage.isotonic import simulate
from tests.support import ROOT, assert_rate

LINE, PLANE = rn.Order.lattice(1), rn.Order.lattice(2)


def test_three_counts():
    fit = rn.isotonic_pmf(rn.Order.chain(3, increasing=False), [3, 5, 2])
    np.testing.assert_allclose(fit.params, [0.4, 0.4, 0.2])
    np.testing.assert_allclose(fit.pmf([2, 0, 3, 0.5]), [0.2, 0.4, 0, 0])
    assert fit.nobs == 10


def majorant_slopes(sample):
    """The slope of the least concave majorant at each distinct value, in exact arithmetic."""
    values, counts = np.unique(sample, return_counts=True)
    corners = [(-1, 0), *zip(values.tolist(), np.cumsum(counts).tolist(), strict=True)]
    slopes = []
    while len(slopes) < len(values):
        (x, y), *later = corners[len(slopes) :]
        slope, run = max((Fraction(b - y, a - x), run) for run, (a, b) in enumerate(later, 1))
        slopes += [float(slope / len(sample))] * run
    return slopes


@given(st.lists(st.integers(0, 12) | st.integers(0, 10**15), min_size=1, max_size=30))
def test_one_dimension_is_the_least_concave_majorant(sample):
    np.testing.assert_allclose(rn.isotonic_pmf(LINE, sample).params, majorant_slopes(sample))


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 40))
def test_the_lattice_fit_equals_that_on_a_larger_box(seed, dimension, size):
    sample = np.minimum(np.random.default_rng(seed).geometric(0.35, (size, dimension)) - 1, 5)
    counts = np.zeros((8,) * dimension)
    np.add.at(counts, tuple(sample.T), 1)
    dense = rn.isotonic_pmf(rn.Order.grid(counts.shape, increasing=False), counts)
    fit = rn.isotonic_pmf(rn.Order.lattice(dimension), sample)
    pmf = fit.pmf(np.indices(counts.shape).reshape(dimension, -1).T)
    np.testing.assert_allclose(pmf, dense.params.ravel(), atol=1e-14)
    np.testing.assert_allclose(fit.params, dense.params[counts > 0])
    np.testing.assert_array_equal(fit.level_sets, pd.factorize(dense.level_sets[counts > 0])[0])
    assert pmf.sum() == pytest.approx(1)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_one_far_observation(dimension):
    fit = rn.isotonic_pmf(
        rn.Order.lattice(dimension), [[0] * dimension] * 9 + [[10**9] * dimension]
    )
    np.testing.assert_allclose(fit.params, [0.9, 0.1 / ((10**9 + 1) ** dimension - 1)])
    assert fit.pmf([[10**9 + 1] * dimension]).tolist() == [0]
    assert fit.conf_int()[1, 1] <= 1.001 * 1e-9**dimension


def test_many_dimensions_cost_only_the_down_set():
    fit = rn.isotonic_pmf(rn.Order.lattice(30), np.eye(30))
    np.testing.assert_allclose(fit.params, 1 / 31)


def test_too_many_boxes_are_refused():
    with pytest.raises(rn.InputError, match="Too many boxes"):
        rn.isotonic_pmf(rn.Order.lattice(3), np.random.default_rng(0).integers(0, 10**9, (2000, 3)))


def test_a_table_a_tabulation_and_an_array_agree():
    table = pd.read_csv(ROOT / "examples" / "lattice_sample.csv")
    fit = pickle.loads(pickle.dumps(rn.isotonic_pmf("x + y", table)))
    tabulated = rn.isotonic_pmf("X + Y", table.value_counts().reset_index(), counts="count")
    assert fit.tidy().equals(tabulated.tidy())
    np.testing.assert_array_equal(
        fit.conf_band(), rn.isotonic_pmf(PLANE, table.to_numpy()).conf_band()
    )
    np.testing.assert_array_equal(fit.pmf(fit.tidy()), fit.params)
    np.testing.assert_array_equal(fit.predict_interval(fit.points), fit.conf_int())
    assert fit.test_trend().pvalue < 1e-6 < 0.05 < fit.test_order().pvalue


def test_the_origins_upper_limit_is_clopper_and_pearsons():
    fit = rn.isotonic_pmf(LINE, [0] * 12 + [1] * 5 + [3] * 3)
    assert fit.conf_int()[0, 1] == pytest.approx(stats.binomtest(12, 20).proportion_ci().high)


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (rn.Order.chain(2), [1, -1], {}, "negative.*row 1"),
        (rn.Order.chain(2), [1.5, 1], {}, "whole.*row 0"),
        (rn.Order.chain(2), [0, 0], {}, "all zero"),
        (rn.Order.chain(2), [1, np.nan], {"missing": "drop"}, "row 1"),
        (rn.Order.chain(2), [1, 1], {"counts": [1, 1]}, "for the lattice"),
        (PLANE, [[0, 1], [2, -1]], {}, "lattice.*negative.*row 1"),
        (PLANE, [[0, 0.5]], {}, "lattice.*whole.*row 0"),
        (PLANE, [[0, np.nan]], {}, "missing"),
        (PLANE, [0, 1, 2], {}, "2 columns"),
        (PLANE, np.empty((0, 2)), {}, "no rows"),
        (LINE, [1e300], {}, "at most"),
        (LINE, [1, 2], {"counts": [1, 0.5]}, "whole.*row 1"),
        ("y ~ x", {"x": [1], "y": [1]}, {}, "formula"),
    ],
)
def test_refusals(model, data, options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.isotonic_pmf(model, data, **options)


def test_points_off_the_lattice_have_no_pmf():
    for points in ([-1], [0.5], [np.nan]):
        with pytest.raises(rn.InputError):
            rn.isotonic_pmf(LINE, [1]).pmf(points)


HOSTILE = st.sampled_from([0, 0, 0, 1, 1, 2, 5, 10**9, 10**14, 0.5, -1, 1e300, np.nan])


@pytest.mark.filterwarnings("ignore::rootn.FitWarning")
@settings(max_examples=100)
@given(st.lists(st.tuples(HOSTILE, HOSTILE, HOSTILE), min_size=1, max_size=4), st.booleans())
def test_hostile_samples_give_a_result_or_our_error(accepted, rows, finite):
    rows = np.array(rows)
    try:
        if finite:
            fit = rn.isotonic_pmf(rn.Order.grid(rows.shape), rows)
        else:
            fit = rn.isotonic_pmf(PLANE, rows[:, :2], counts=rows[:, 2], missing="drop")
    except rn.InputError:
        return
    accepted.append(True)
    for limits in (fit.conf_int(), fit.conf_band()):
        assert np.all(
            np.diff([0 * fit.params, limits[..., 0], fit.params, limits[..., 1]], axis=0) >= 0
        )


@pytest.mark.parametrize("size", [50, 300])
def test_the_papers_experiment(size):
    found = study.errors(size, 1500)
    assert study.largest_z(found, size) < 3.5
    assert study.times_further(found) == 0


def test_coverage_and_width():
    outcome = simulate(study.on_grid(300), 250)
    for lowest, joint, width in (
        (outcome.lowest, outcome.joint, outcome.width),
        study.on_lattice(300, 250),
    ):
        assert_rate(round(250 * lowest), 250, least=0.94)
        assert_rate(round(250 * joint), 250, least=0.94)
        assert width < study.clopper_pearson_width(300)
    assert study.sparse_tail(20) > 0.94


def test_a_lattice_replica_draws_from_the_fit():
    fit = rn.isotonic_pmf(LINE, [0, 4], counts=[6000, 4000])
    replica = fit._replica(None)
    refit = replica.refit(np.random.default_rng(0))
    np.testing.assert_allclose(refit.pmf(range(6)), [0.6, 0.1, 0.1, 0.1, 0.1, 0], atol=0.015)
    assert replica.intervals(refit, 0.95, "block").shape == (2, 2)


@pytest.mark.parametrize("level_sets", [[0, 1, 2], [5, 4, 3, 0, 0]])
def test_the_limit_law_on_the_lattice_is_normal_where_the_pmf_falls(level_sets):
    fit = rn.isotonic_pmf(rn.Order.lattice(1), [0, 1, 2], counts=[500, 300, 200])
    shares = np.array([0.5, 0.3, 0.2])
    wald = stats.norm.interval(0.95, shares, np.sqrt(shares * (1 - shares) / 1000))
    np.testing.assert_allclose(fit.conf_int(method="limit", level_sets=level_sets).T, wald)
    with pytest.raises(rn.InputError, match="level_sets must label the 3 observed points"):
        fit.conf_int(method="limit", level_sets=level_sets[:2])


@pytest.mark.parametrize("truth", [{"x0=0": 0.5, "x0=9": 0.0}, [0.5, 0.25, 0.0, 0.25]])
def test_a_study_reads_the_lattice_at_points_that_were_not_seen(truth):
    def estimator(sample):
        return rn.isotonic_pmf(rn.Order.lattice(1), sample)

    study = rn.study(estimator, lambda n, rng: [0, 0, 1, 3], truth=truth, sizes=[4], reps=2)
    expected = [0.5, 0] if isinstance(truth, dict) else [0.5, 0.25, 0.125, 0.125]
    table = study.tidy()
    assert not table["failed"].any()
    np.testing.assert_allclose(table["truth"] + table["bias"], expected)
