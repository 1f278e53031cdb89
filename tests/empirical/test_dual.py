"""The ratio at given parameters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog
from statsmodels.emplike.descriptive import DescStat

import rootn as rn
from tests.support import assert_rate

seeds = st.integers(0, 2**32)


def strictly_inside(g):
    """Whether positive probabilities give the rows a zero mean: maximise the least of them."""
    n, m = g.shape
    result = linprog(
        np.r_[np.zeros(n), -1],
        A_ub=np.c_[-np.eye(n), np.ones(n)],
        b_ub=np.zeros(n),
        A_eq=np.c_[np.vstack([g.T, np.ones(n)]), np.zeros(m + 1)],
        b_eq=np.r_[np.zeros(m), 1],
    )
    return result.status == 0 and -result.fun > 1e-9


def test_two_values_give_the_binomial_ratio():
    # The probabilities of 0 and 1 must total 0.8 and 0.2, in place of 0.7 and 0.3.
    wanted = 2 * (7 * np.log(0.7 / 0.8) + 3 * np.log(0.3 / 0.2))
    assert_allclose(rn.el_test("mean", [0] * 7 + [1] * 3, 0.2).statistic, wanted)
    huge = rn.el_test("mean", [0, 1], 0.2, counts=[7e12, 3e12])
    assert_allclose(huge.statistic, 1e12 * wanted)
    assert_allclose(huge.probabilities, [0.8, 0.2])


@pytest.mark.parametrize("gap", [1e-5, 1e-15, 1e-100])
def test_beside_the_edge(gap):
    wanted = -2 * (np.log(2 * gap) + np.log(2 - 2 * gap))
    assert_allclose(rn.el_test("mean", [0, 1], gap).statistic, wanted, rtol=1e-12)


def test_the_hull_is_exact_on_a_lattice():
    """Small whole numbers often put zero on a face, and make equations redundant."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        g = rng.integers(-2, 4, (rng.integers(5, 10), rng.integers(1, 5))).astype(float)
        assert np.isfinite(rn.el_test("mean", g, 0 * g[0]).statistic) == strictly_inside(g)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_statsmodels_agrees():
    x = np.random.default_rng(1).lognormal(0, 0.5, (300, 3))
    assert_allclose(
        rn.el_test("mean", x, [1.1] * 3).statistic, DescStat(x).mv_test_mean(np.full(3, 1.1))[0]
    )
    limits = rn.empirical_likelihood("mean", x).conf_int(method="profile")
    assert_allclose(limits, [DescStat(column).ci_mean() for column in x.T], rtol=1e-7)
    mean_and_variance = rn.empirical_likelihood("norm", x[:, 0])
    scale = mean_and_variance.conf_int(method="profile")[1]
    assert_allclose(scale**2, DescStat(x[:, 0]).ci_var(0.1, 1.0), rtol=1e-5)


@given(seeds, st.integers(1, 4), st.sampled_from(["chi2", "adjusted", "bartlett"]))
def test_linear_changes_and_repeats_do_not_matter(seed, m, calibration):
    rng = np.random.default_rng(seed)
    g, counts = rng.normal(0.1, 1, (30, m)), rng.integers(0, 4, 30)
    mixed = g @ np.linalg.qr(rng.normal(size=(m, m)))[0] * 10.0 ** rng.integers(-150, 150, m)
    redundant = np.c_[mixed, g @ rng.normal(size=m), np.zeros(30)]
    wanted = rn.el_test("mean", np.repeat(g, counts, 0), np.zeros(m), calibration=calibration)
    found = rn.el_test("mean", redundant, np.zeros(m + 2), counts=counts, calibration=calibration)
    assert_allclose(found.statistic, wanted.statistic, rtol=1e-7, atol=1e-10)
    assert found.df == m


@given(seeds)
def test_the_probabilities_solve_the_equations(seed):
    rng = np.random.default_rng(seed)
    g, counts = rng.standard_t(2, (40, 3)), rng.integers(0, 5, 40)
    test = rn.el_test("mean", g, np.zeros(3), counts=counts)
    p = test.probabilities
    assert_allclose([p.sum(), *(p @ g)], [1, 0, 0, 0], atol=1e-8)
    assert_allclose(p, counts / counts.sum() / (1 + g @ test.multiplier), atol=1e-10)


@pytest.mark.parametrize("width", [1, 2])
def test_the_bootstrap_has_its_size(width):
    def rejects(rep):
        x = np.random.default_rng(rep).exponential(size=(30, width))
        return rn.el_test("mean", x, [1] * width, calibration="bootstrap", reps=59).pvalue <= 0.1

    assert_rate(sum(map(rejects, range(400))), 400, least=0.08, most=0.13)


def test_the_bootstrap_is_seeded_and_tends_to_the_limit():
    def pvalue(**options):
        x, counts = [0.0, 1, 2, 5], [4000, 3000, 2000, 1000]
        return rn.el_test("mean", x, 1.22, counts=counts, **options).pvalue

    assert pvalue(calibration="bootstrap") == pvalue(calibration="bootstrap")
    assert pvalue(calibration="bootstrap", rng=1) != pvalue(calibration="bootstrap", rng=2)
    assert_allclose(pvalue(calibration="bootstrap", reps=4000), pvalue(), atol=0.025)
    assert_allclose(pvalue(), 2 * stats.norm.sf(0.02 / np.sqrt(2.16 / 1e4)), atol=0.005)


hostile = st.floats() | st.sampled_from([0.0, 1.0, 2.0, 1e-300, 1e300])


@given(
    arrays(float, st.tuples(st.integers(0, 7), st.integers(1, 2)), elements=hostile),
    hostile,
    st.sampled_from(["chi2", "adjusted", "bartlett", "bootstrap"]),
)
def test_hostile_arrays(accepted, x, value, calibration):
    try:
        test = rn.el_test("mean", x, [value] * x.shape[1], calibration=calibration, reps=19)
    except rn.RootnError:
        return
    accepted.append(True)
    assert test.statistic >= 0
    assert 0 <= test.pvalue <= 1
