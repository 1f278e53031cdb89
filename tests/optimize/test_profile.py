"""Confidence sets against closed forms: above all unbounded ones, whatever the rounding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rootn as rn
from rootn.models.chart import Chart, Parameter
from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.profile import Profile
from rootn.optimize.targets import Function, Parameters

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

CUTOFF = stats.chi2.ppf(0.95, 1)


class Normal(Criterion):
    """Of a normal vector with a known covariance."""

    def __init__(self, mean, covariance):
        parameters = [Parameter(name) for name in "abc"[: len(mean)]]
        super().__init__(Chart.around(parameters, np.zeros(len(mean)), np.ones(len(mean))))
        self.mean, self.covariance = np.array(mean, dtype=float), np.array(covariance, dtype=float)
        self.information, self.calls = np.linalg.inv(self.covariance), 0

    def value(self, u):
        return float((u - self.mean) @ self.information @ (u - self.mean)) / 2

    def derivatives(self, u):
        self.calls += 1
        return self.value(u), self.information @ (u - self.mean), self.information

    def candidates(self, rng):
        return []

    def profile(self, target):
        if callable(target):
            target = Function(self.chart, target, 0.01 * np.sqrt(self.covariance.diagonal()))
        else:
            target = Parameters(self.chart, target)
        best = Minimum(self.mean, 0.0, np.zeros(len(self.mean), dtype=int), self.information)
        return Profile(self, [best], target)


def fieller(mean, covariance, cutoff):
    """The ratios r with (a - r b)² ≤ cutoff × var(a - r b)."""
    form = np.outer(mean, mean) - cutoff * np.asarray(covariance)
    roots = np.roots([form[1, 1], -2 * form[0, 1], form[0, 0]])
    if np.iscomplexobj(roots):
        return [(-np.inf, np.inf)]
    low, high = sorted(roots)
    return [(low, high)] if form[1, 1] > 0 else [(-np.inf, low), (high, np.inf)]


def ratio_case(seed):
    """A third have a denominator that is within 1e-6 to 1e-1 of being significant."""
    rng = np.random.default_rng(seed)
    errors, correlation = 10 ** rng.uniform(-2, 0, 2), rng.uniform(-0.9, 0.9)
    z = rng.normal(size=2) * [4, 2]
    if seed % 3 == 0:
        z[1] = np.sqrt(CUTOFF) + rng.choice([-1, 1]) * 10 ** rng.uniform(-6, -1)
    return z * errors, np.outer(errors, errors) * [[1, correlation], [correlation, 1]]


@pytest.mark.parametrize("seed", range(90))
def test_the_set_of_a_ratio_is_fiellers(seed):
    mean, covariance = ratio_case(seed)
    found = Normal(mean, covariance).profile(lambda p: p["a"] / p["b"]).confidence_set(CUTOFF)
    assert_allclose(found, fieller(mean, covariance, CUTOFF), rtol=1e-4)


@given(st.integers(0, 10_000), st.sampled_from([1e-8, 1.0, 1e8]))
def test_the_interval_of_a_lines_root_is_fiellers(seed, unit):
    rng, size = np.random.default_rng(seed), 30
    x = rng.normal(size=size)
    y = unit * (1 + 0.35 * x + rng.normal(size=size))
    design = np.column_stack([np.ones(size), x])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    # The likelihood ratio is n log(1 + added squares / squares).
    pieces = fieller(
        coefficients, squares * np.linalg.inv(design.T @ design), np.expm1(CUTOFF / 30)
    )
    fit = rn.mle(rn.regression("y ~ x"), {"x": x, "y": y})
    ratio = fit.derive(lambda p: p["Intercept"] / p["x"], method="profile")
    assert_allclose([ratio.conf_low, ratio.conf_high], [pieces[0][0], pieces[-1][1]], rtol=1e-4)


@given(st.integers(0, 10_000), st.sampled_from([1e-8, 1.0, 3.0, 1e8]), st.floats(0.02, 0.27))
def test_rounding_does_not_close_a_ray(seed, unit, mean):
    x = unit * (stats.zscore(np.random.default_rng(seed).normal(size=50)) + mean)
    ratio = rn.mle("norm", x).derive(lambda p: p["scale"] / p["loc"], method="profile")
    assert [ratio.conf_low, ratio.conf_high] == [-np.inf, np.inf]


@pytest.mark.parametrize("mean", [0.3, 1.0, 1.9])
@pytest.mark.parametrize(
    ("function", "ends"),
    [
        (lambda a: a**-2, lambda far: (far**-2, np.inf)),
        (lambda a: 1 / np.sqrt(a), lambda far: (far**-0.5, np.inf)),
        (np.log, lambda far: (-np.inf, np.log(far))),
        (lambda a: 1 / (a * a + 1e-3), lambda far: (1 / (far * far + 1e-3), 1e3)),
    ],
)
def test_other_poles_and_a_peak_that_is_none(function, ends, mean):
    found = Normal([mean, 0], np.eye(2)).profile(lambda p: function(p["a"])).confidence_set(CUTOFF)
    assert_allclose(found, [ends(mean + np.sqrt(CUTOFF))], rtol=1e-3)


def test_a_regular_end_costs_one_look_at_a_parabola():
    criterion = Normal([1, 2], [[4, 1], [1, 1]])
    assert_allclose(criterion.profile([0]).confidence_set(4), [(-3, 5)])
    assert criterion.calls == 2


@given(st.integers(0, 10_000), st.sampled_from([4, 10, 100]))
def test_a_weibull_shapes_limits_are_at_the_cutoff(seed, size):
    x = np.random.default_rng(seed).weibull(1.7, size)
    fit = rn.mle("weibull_min", x)

    def excess(c):  # Given the shape, the best scale has a closed form.
        loglik = stats.weibull_min.logpdf(x, c, scale=np.mean(x**c) ** (1 / c)).sum()
        return 2 * (fit.loglik - loglik) - CUTOFF

    expected = [optimize.brentq(excess, fit.params[0], fit.params[0] * by) for by in (0.1, 5)]
    assert_allclose(fit.conf_int(method="profile")[0], expected, rtol=1e-6)


def test_a_constrained_minimum_is_the_conditional_mean():
    criterion = Normal([1, 2, 3], [[4, 1, 2], [1, 1, 0], [2, 0, 9]])
    profile = criterion.profile([0])
    for held in (5.0, -3.0, 4.9):
        found = profile.minimum_at(held)
        assert_allclose(found.u, criterion.mean + (held - 1) * np.array([4, 1, 2]) / 4)
        assert found.value == pytest.approx((held - 1) ** 2 / 8)
        assert_allclose(found.hessian, criterion.information)
    assert_allclose(criterion.profile([0, 1]).minimum_at(np.array([4.0, 2])).u, [4, 2, 5])
    assert criterion.profile(lambda p: np.exp(p["a"])).minimum_at(-1.0) is None
