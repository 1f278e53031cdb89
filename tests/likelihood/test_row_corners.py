"""Regressions whose rows each have a kink or an end of their own, against linear programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

SIZE = 100
OWN_LAPLACE = rn.Family(
    lambda y, loc, scale: -np.abs(y - loc) / scale - np.log(2 * scale),
    {"loc": None, "scale": (0, None)},
)


def laplace(x, y):
    parts = np.c_[x, np.eye(SIZE), -np.eye(SIZE)]
    cost = np.r_[np.zeros(x.shape[1]), np.ones(2 * SIZE)]
    bounds = [(None, None)] * x.shape[1] + [(0, None)] * 2 * SIZE
    least = optimize.linprog(cost, A_eq=parts, b_eq=y, bounds=bounds).fun
    return -SIZE * (1 + np.log(2 * least / SIZE))


def uniform(x, y):
    sides = np.c_[np.r_[x, -x], -np.ones(2 * SIZE)]
    half = optimize.linprog(np.eye(x.shape[1] + 1)[-1], sides, np.r_[y, -y], bounds=(None, None))
    return -SIZE * np.log(2 * half.fun)


def exponential(x, y):
    least = y.sum() + optimize.linprog(-x.sum(axis=0), x, y, bounds=(None, None)).fun
    return -SIZE * (1 + np.log(least / SIZE))


# The family; the highest log-likelihood of a linear model; its errors; and whether it is of log y.
CASES = {
    "laplace": ("laplace", laplace, stats.laplace, False),
    "a user's laplace": (OWN_LAPLACE, laplace, stats.laplace, False),
    "loglaplace": ("loglaplace", laplace, stats.laplace, True),
    "uniform": ("uniform", uniform, stats.uniform, False),
    "pareto": ("pareto", exponential, stats.expon, True),
}


@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize("case", CASES)
def test_the_maximum_and_the_profile_are_those_of_the_programme(case, width):
    family, highest, errors, in_logs = CASES[case]
    rng = np.random.default_rng(width)
    x = np.c_[np.ones(SIZE), rng.normal(size=(SIZE, width - 1))]
    y = 0.3 * (x.sum(axis=1) + errors.rvs(size=SIZE, random_state=rng))
    table = {f"x{j}": x[:, j] for j in range(1, width)}
    model = rn.regression(f"y ~ {' + '.join(table)}", family)
    fit = rn.mle(model, table | {"y": np.exp(y) if in_logs else y})
    assert fit.flags == ("irregular",)
    assert fit.loglik + in_logs * y.sum() == pytest.approx(highest(x, y), abs=1e-6)

    held = [highest(np.delete(x, 1, 1), y - end * x[:, 1]) for end in fit.conf_int(terms="x1")[0]]
    # A corner has as many rows on it as it has coordinates, and each adds a χ²₂.
    df = {laplace: 1, uniform: 2 * width + 2, exponential: 2 * width}[highest]
    assert_allclose(2 * (highest(x, y) - np.array(held)), stats.chi2.ppf(0.95, df), atol=2e-3)


@pytest.mark.parametrize(("size", "width"), [(150, 4), (150, 8), (20_000, 6)])
@pytest.mark.parametrize(
    ("family", "link"), [("bernoulli", "log"), ("bernoulli", "identity"), ("poisson", "identity")]
)
def test_a_link_that_leaves_its_range_stops_where_kuhn_and_tucker_say(family, link, size, width):
    rng = np.random.default_rng([width, 0])
    x = np.c_[np.ones(size), rng.normal(size=(size, width - 1))]
    signal = x[:, 1:].sum(axis=1) / np.sqrt(width - 1)
    if size > 1000:  # Hundreds of rows share each wall, and a steep signal presses them onto it.
        x = np.sign(x)
        signal = 1.5 * x[:, 1:].sum(axis=1) - 4 * (family == "poisson")
    binary = family == "bernoulli"
    y = rng.random(size) < special.expit(1.5 * signal) if binary else rng.poisson(np.exp(signal))
    table = {f"x{j}": x[:, j] for j in range(1, width)}
    model = rn.regression(f"y ~ {' + '.join(table)}", family, link=link)
    fit = rn.mle(model, table | {"y": y})
    assert fit.flags == ("boundary",)

    # The likelihood is concave, so it is highest where only the rows at an end hold it back.
    mean = np.exp(x @ fit.params) if link == "log" else x @ fit.params
    assert mean.min() >= 0
    assert not binary or mean.max() <= 1
    by_mean = y / mean - ((1 - y) / (1 - mean) if binary else 1)
    score = (by_mean * (mean if link == "log" else 1)) @ x
    outward = np.vstack([-x[mean < 1e-7], x[binary & (mean > 1 - 1e-7)]])
    assert optimize.nnls(outward.T, score)[1] < 1e-4 * np.sqrt(size)

    for end in fit.conf_int(terms="x1", method="profile")[0]:
        held = rn.mle(model, table | {"y": y}, fixed={"x1": end})
        assert 2 * (fit.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=2e-3)


def test_the_limits_of_a_probability_stay_within_its_range_under_an_identity_link():
    x = np.linspace(0, 1, 60)
    y = np.random.default_rng(0).random(60) < 0.3 + 0.4 * x
    fit = rn.mle(rn.regression("y ~ x", "bernoulli", link="identity"), {"x": x, "y": y})
    row = np.array([1, 1.5])
    centre, margin = row @ fit.params, stats.norm.ppf(0.975) * np.sqrt(row @ fit.cov @ row)
    assert centre < 1 < centre + margin
    assert_allclose(fit.predict_interval({"x": [1.5]}, method="wald"), [[centre - margin, 1]])


def test_a_fit_at_its_links_bound_still_allows_for_counts_that_vary_too_much():
    model, covered = rn.regression("y ~ x", "poisson", link="identity"), []
    for seed in range(700):
        x = (rng := np.random.default_rng(seed)).random(40)
        fit = rn.mle(model, {"x": x, "y": rng.poisson(rng.gamma((0.1 + 3 * x) / 2, 2))})
        if "boundary" in fit.flags:
            assert np.isnan(fit.se).all()
            covered.append(fit.test({"x": 3}).pvalue >= 0.05)
    assert sum(covered) >= stats.binom.ppf(0.005, len(covered), 0.95) > 200
