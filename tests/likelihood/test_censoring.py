"""Censored data at the extremes: narrow ranges, far tails, and no spread."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.stats import CensoredData

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

X = np.random.default_rng(0).gamma(50, 1, 3000)


@pytest.mark.parametrize("family", ["norm", "gamma"])
@pytest.mark.parametrize("width", [1e-11, 1e-7, 1e-3])
def test_narrow_ranges_are_as_good_as_exact_values(family, width):
    x = X[:60]
    exact, fit = rn.mle(family, x), rn.mle(family, lower=x - width, upper=x + width)
    assert fit.params == pytest.approx(exact.params, rel=1e-5)
    assert fit.se == pytest.approx(exact.se, rel=1e-3)


def test_a_limit_where_scipys_tail_underflows():
    fit = rn.mle("gamma", CensoredData(X, right=[2000]))
    density = fit.distribution.logpdf
    rest = integrate.quad(lambda x: np.exp(density(x) - density(2000)), 2000, 2200)[0]
    assert fit.loglik == pytest.approx(density(X).sum() + density(2000) + np.log(rest), abs=1e-6)
    assert fit.params == pytest.approx(rn.mle("gamma", [*X, 2000 + rest]).params, rel=1e-4)
    counts = rn.mle("poisson", CensoredData([3] * 500, right=[900]))
    assert counts.params == pytest.approx([2401 / 501], rel=1e-5)  # Just above 900 is 901.


def test_a_censored_mixture_has_the_likelihood_of_its_law():
    x = np.append(X[:60], X[60:100] + 40)
    fit = rn.mle("normal_mixture", CensoredData(x[(x > 45) & (x < 95)], left=[45], right=[95] * 9))
    w, *others = fit.params
    laws = stats.norm(others[::2], others[1::2])
    rows = [*laws.pdf(x[(x > 45) & (x < 95), None]), laws.cdf(45), *[laws.sf(95)] * 9]
    assert fit.loglik == pytest.approx(np.log(np.dot(rows, [w, 1 - w])).sum())


@pytest.mark.parametrize(
    "data",
    [
        CensoredData(interval=[[0, 1]] * 10 + [[1, 2]] * 5),
        CensoredData(left=[5, 6, 7], right=[1, 2, 3]),
        CensoredData([5], right=[1, 2, 3]),
    ],
)
def test_ranges_that_share_a_point_have_no_estimate(data):
    with pytest.raises(rn.EstimationError, match="every observation could be"):
        rn.mle("norm", data)
    assert np.isfinite(rn.mle("norm", data, fixed={"scale": 1}).se).all()


def test_no_part_of_the_data_is_ignored():
    for data in (X, CensoredData(X)):
        with pytest.raises(rn.InputError, match="alone or with a table"):
            rn.mle("norm", data, lower=X, upper=X)
    with pytest.raises(rn.InputError, match="censored"):
        rn.min_divergence("gamma", CensoredData(X, right=[60]))
