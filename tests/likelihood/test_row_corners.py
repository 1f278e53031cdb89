"""Regressions whose rows each have a kink or an end of their own, against linear programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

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
