"""Robust regressions in families that have no formulas of their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=100), np.arange(100) % 2


def test_a_users_gamma_with_two_formulas_is_the_built_in_one():
    own = rn.Family(
        lambda y, rate, k: k * np.log(rate * y) - np.log(y) - rate * y - special.gammaln(k),
        {"rate": (0, None), "k": (0, None)},
        support=(0, None),
    )
    table = {"x": X, "z": Z, "y": np.random.default_rng(1).gamma(3 + 2 * Z, np.exp(X / 2))}
    fits = [
        rn.min_divergence(rn.regression("y ~ x + z", family, formulas={shape: "~ z"}), table)
        for family, shape in ((own, "k"), ("gamma", "a"))
    ]
    assert_allclose(*(fit.predict(quantile=0.3) for fit in fits), rtol=1e-4)


def test_a_laplace_regression_is_the_median_regression_of_its_own_weights():
    x = np.c_[np.ones(100), np.random.default_rng(2).normal(size=(100, 7))]
    y = x.sum(axis=1) + np.random.default_rng(3).laplace(size=100)
    table = {f"x{j}": x[:, j] for j in range(1, 8)}
    fit = rn.min_divergence(rn.regression(f"y ~ {'+'.join(table)}", "laplace"), table | {"y": y})
    misses = np.abs(y - x @ fit.params[:-1])
    weights = np.exp(-0.5 * misses / fit.params[-1])
    dual = optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(8), bounds=np.c_[-weights, weights])
    assert weights @ misses == pytest.approx(-dual.fun, abs=1e-6)


def test_a_fit_prints_where_some_rows_information_is_out_of_reach():
    rng = np.random.default_rng([1, 8])
    x, z = rng.normal(size=100), rng.integers(2, size=100)
    y = 0.5 + 0.6 * x - 0.4 * z + stats.skewnorm.rvs(3, size=100, random_state=rng)
    model = rn.regression("y ~ x + z", "skewnorm", formulas={"a": "~ z"})
    assert "a~z" in str(rn.min_divergence(model, {"x": x, "z": z, "y": y}))


def test_a_link_that_no_coefficients_can_satisfy_is_refused():
    model = rn.regression("y ~ 0 + x", "gamma", link="identity")
    with pytest.raises(rn.EstimationError, match="No parameters were found"):
        rn.min_divergence(model, {"x": X, "y": np.exp(X)})
