"""Maxima at which an end of the support meets the data, or a family tends to a simpler one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

SKEWED = np.repeat(
    [31, 32, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 49, 50, 52, 54, 55],
    [2, 1, 6, 9, 3, 6, 3, 1, 3, 1, 2, 2, 1, 1, 1, 3, 2, 2],
)


def test_a_pareto_threshold():
    x = stats.pareto.rvs(2.6, loc=5, size=1000, random_state=4)
    fit = rn.mle("pareto", x, free=["loc"])
    assert fit.loglik == pytest.approx(-stats.pareto.nnlf(stats.pareto.fit(x), x), abs=1e-4)


def test_both_ends_of_a_loguniform():
    x = stats.loguniform.rvs(0.01, 1.25, loc=5, size=100, random_state=0)

    def loss(log_a):  # Both ends sit on the extreme values, which leaves one parameter.
        width = np.log1p(np.ptp(x) / np.exp(log_a))
        return np.log(x - x.min() + np.exp(log_a)).sum() + len(x) * np.log(width)

    best = -optimize.minimize_scalar(loss, bounds=(-9, 2), method="bounded").fun
    assert rn.mle("loguniform", x, free=["loc"]).loglik == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("truncpareto", (1.8, 5.3)),
        ("truncexpon", (4.7,)),
        ("tukeylambda", (3.1,)),
        ("powerlaw", (1.7,)),
        ("halfnorm", ()),
        ("dweibull", (2.1,)),
        ("laplace_asymmetric", (2.0,)),
    ],
)
def test_no_search_from_the_truth_does_better(name, shapes):
    law = getattr(stats, name)
    x = law.rvs(*shapes, loc=5, size=100, random_state=0)
    peer = optimize.minimize(law.nnlf, [*shapes, 5, 1], args=(x,), method="Nelder-Mead")
    fit = rn.mle(name, x, free=["loc"])
    assert fit.loglik > -peer.fun - 1e-6
    assert fit.loglik == pytest.approx(law.logpdf(x, *fit.params).sum())


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e6)])
def test_a_users_threshold_is_the_least_value(unit, shift):
    family = rn.Family(
        lambda x, start, mean: (start - x) / mean - np.log(mean),
        {"start": None, "mean": (0, None)},
        support=lambda start, mean: (start, None),
    )
    x = shift + unit * (3 + np.random.default_rng(0).exponential(size=50))
    fit, mean = rn.mle(family, x), np.mean(x - x.min())
    assert_allclose(fit.params - [x.min(), mean], 0, atol=1e-6 * unit)
    # With the mean profiled out, the statistic is 2n log(1 + gap / mean), and is χ² on 2 df.
    gap = mean * np.expm1(stats.chi2.ppf(0.95, 2) / 100)
    assert_allclose(fit.conf_int(method="profile")[0] - x.min(), [-gap, 0], atol=1e-5 * unit)


def test_a_truncated_normals_profile_keeps_both_ends_on_the_data():
    x = stats.truncnorm.rvs(-1.1, 2.7, size=300, random_state=0)
    fit = rn.mle("truncnorm", x)

    def statistic(scale):
        def loss(loc):
            a, b = (np.array([x.min() - 1e-12, x.max() + 1e-12]) - loc) / scale
            return stats.truncnorm.nnlf((a, b, loc, scale), x)

        return 2 * (optimize.minimize_scalar(loss, bounds=(-3, 3)).fun + fit.loglik)

    limits = fit.conf_int(method="profile")[3]
    assert_allclose([statistic(scale) for scale in limits], stats.chi2.ppf(0.95, 1), atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_pearson3_stops_at_a_skew_of_two(sign):
    x = stats.pearson3.rvs(2.2, 50, 30, size=48, random_state=1)
    fit, spread = rn.mle("pearson3", sign * x), x.mean() - x.min()
    assert "boundary" in fit.flags
    assert_allclose(fit.params, [2 * sign, sign * x.mean(), spread], rtol=1e-5)  # An exponential.
    assert "boundary" in str(fit)


def test_pearson3_of_mild_skew_is_regular():
    x = stats.pearson3.rvs(0.6, 50, 30, size=200, random_state=1)
    fit = rn.mle("pearson3", x)
    assert not fit.flags
    assert fit.se[1] == pytest.approx(fit.params[2] / np.sqrt(200), rel=1e-3)  # loc is the mean.


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skew_normal_at_its_half_normal_limit(sign):
    x = SKEWED / 1000
    fit = rn.mle("skewnorm", sign * x)
    assert "boundary" in fit.flags
    assert fit.params[0] == sign * np.inf
    assert fit.loglik == pytest.approx(-stats.halfnorm.nnlf(stats.halfnorm.fit(x), x), abs=1e-6)
    near, far = sign * fit.conf_int()[0, ::sign]
    assert far == np.inf
    held = -stats.skewnorm.nnlf(stats.skewnorm.fit(SKEWED, f0=near), SKEWED) + len(x) * np.log(1000)
    assert 2 * (fit.loglik - held) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_a_shape_that_runs_to_a_limiting_family_is_on_the_boundary():
    x = stats.invweibull.rvs(10.58, loc=5, size=100, random_state=1)
    fit = rn.mle("invweibull", x, free=["loc"])
    assert set(fit.flags) == {"boundary", "irregular"}
    assert fit.loglik == pytest.approx(-stats.gumbel_r.nnlf(stats.gumbel_r.fit(x), x), abs=1e-3)
    assert fit.conf_int()[0, 1] == np.inf


@pytest.mark.parametrize(("name", "shape"), [("dgamma", 1.1), ("dweibull", 2.07)])
def test_a_density_that_vanishes_at_loc_finds_its_gap(name, shape):
    law = getattr(stats, name)
    x = law.rvs(shape, loc=5, size=100, random_state=2)
    assert rn.mle(name, x).loglik > -law.nnlf(law.fit(x, shape, loc=5, scale=1), x) - 1e-6


def test_a_fit_prints_though_its_profile_meets_a_spike():
    x = stats.dgamma.rvs(1.1, loc=5, size=100, random_state=0)
    assert "dgamma" in str(rn.mle("dgamma", x))


def test_a_density_that_is_infinite_at_a_moving_end_has_no_maximum():
    x = stats.gamma.rvs(0.5, loc=5, size=200, random_state=0)
    with pytest.raises(rn.EstimationError, match="without bound"):
        rn.mle("gamma", x, free=["loc"])
