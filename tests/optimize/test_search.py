"""The shared search and profile, on functions whose minima are known."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import rootn as rn
from rootn.models.chart import Chart, Parameter
from rootn.optimize.criterion import Criterion
from rootn.optimize.descent import descend
from rootn.optimize.profile import Profile
from rootn.optimize.search import search
from rootn.optimize.targets import Function, Parameters
from tests.support import assert_rate


class Plain(Criterion):
    def __init__(self, function, size, region=None):
        parameters = [Parameter(f"t{j}", region=region) for j in range(size)]
        super().__init__(Chart.around(parameters, np.zeros(size), np.ones(size)))
        self.function = function

    def value(self, u):
        return float(self.function(u))

    def candidates(self, rng):
        return [rng.uniform(0, 5, (20, 2)) * signs for signs in product((-1, 1), repeat=2)]


def test_a_curved_valley():
    assert_allclose(descend(Plain(optimize.rosen, 3), np.array([-1.2, 1, 0])).u, 1, atol=1e-5)


def test_a_saddle_is_left():
    found = descend(Plain(lambda u: u[0] ** 2 + (u[1] ** 2 - 1) ** 2, 2), np.zeros(2))
    assert_allclose(np.abs(found.u), [0, 1], atol=1e-6)


def test_a_wall_is_reached_and_has_no_hessian():
    found = descend(Plain(lambda u: u[0] + u[1] ** 2 if u[0] >= 0.3 else np.inf, 2), np.ones(2))
    assert_allclose(found.u, [0.3, 0], atol=1e-5)
    assert found.hessian is None


@given(st.integers(0, 10_000))
def test_a_boxed_least_squares_problem_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(6, 3)), 4 * rng.normal(size=6)
    found = descend(Plain(lambda u: np.sum((a @ u - b) ** 2), 3, (-1.0, 1.0)), np.zeros(3))
    peer = optimize.lsq_linear(a, b, (-1, 1), method="bvls")
    assert_allclose(found.u, peer.x, atol=1e-6)
    assert found.edge.tolist() == peer.active_mask.tolist()


def test_all_four_minima_of_himmelblaus_function_are_found_once():
    criterion = Plain(lambda u: (u[0] ** 2 + u[1] - 11) ** 2 + (u[0] + u[1] ** 2 - 7) ** 2, 2)
    found = sorted(minimum.u.tolist() for minimum in search(criterion, np.random.default_rng(0)))
    known = [[-3.779310, -3.283186], [-2.805118, 3.131312], [3, 2], [3.584428, -1.848126]]
    assert_allclose(found, known, atol=1e-5)


def test_profiles_of_a_quadratic():
    covariance = np.array([[2.0, 1.2], [1.2, 1.0]])
    criterion = Plain(lambda u: u @ np.linalg.solve(covariance, u) / 2, 2)
    minima = [descend(criterion, np.ones(2))]
    first = Profile(criterion, minima, Parameters(criterion.chart, [0]))
    assert_allclose(first.confidence_set(4), [[-np.sqrt(8), np.sqrt(8)]], rtol=1e-6)
    assert_allclose(first.curve(np.array([-1.0, 3.0])), [0.5, 4.5], rtol=1e-6)
    target = Function(criterion.chart, lambda p: np.exp(p["t0"] - p["t1"]), np.full(2, 0.01))
    ends = np.exp(np.array([[-2, 2]]) * np.sqrt(0.6))
    assert_allclose(Profile(criterion, minima, target).confidence_set(4), ends, rtol=1e-6)


def test_a_profile_that_never_rises_enough_is_unbounded():
    criterion = Plain(lambda u: 1 - np.exp(-(u[0] ** 2)), 1)
    profile = Profile(
        criterion, [descend(criterion, np.array([0.1]))], Parameters(criterion.chart, [0])
    )
    assert profile.confidence_set(3.84) == [(-np.inf, np.inf)]


def test_a_profile_that_finds_a_better_optimum_gives_it_as_a_start():
    criterion = Plain(lambda u: min(u[0] ** 2, (u[0] - 2) ** 2 - 1), 1)
    profile = Profile(
        criterion, [descend(criterion, np.array([0.1]))], Parameters(criterion.chart, [0])
    )
    with pytest.raises(rn.EstimationError, match="start=") as caught:
        profile.confidence_set(3.84)
    assert caught.value.start == {"t0": pytest.approx(2)}


def test_veall_rejects_a_true_maximum_at_its_level_and_a_false_one_always():
    box = [(-1, 2), (-3, 1)]
    tests = [rn.veall_test(lambda t: -t @ t, [0, 0], box, reps=60, rng=seed) for seed in range(300)]
    assert_rate(sum(test.pvalue < 0.2 for test in tests), 300, least=0.2, most=0.2)
    assert rn.veall_test(lambda t: -t @ t, [1, 0], box).pvalue == 0
    with pytest.raises(rn.InputError, match="finite"):
        rn.veall_test(lambda t: -t @ t, [0], [(0, np.inf)])
