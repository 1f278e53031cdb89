"""A mixture's highest maximum often has a narrow component, on a few values that lie close."""

import numpy as np
import pytest

import rootn as rn
from benchmarks.coverage import _mixtures, likelihood_search, regression_search

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


@pytest.mark.parametrize("sample", range(40, 50))
def test_no_start_of_em_ends_higher_in_a_sample(sample):
    rng = np.random.default_rng([19, sample])
    x = likelihood_search.draw("normal_mixture", 100, rng)
    best = _mixtures.highest(np.ones((100, 1)), x, 100, rng)
    assert rn.mle("normal_mixture", x).loglik > best - 1e-6


# The first two have their highest maximum at slopes that no pilot fit suggests.
@pytest.mark.parametrize("sample", [9, 19, 29])
def test_no_start_of_em_ends_higher_in_a_regression(sample):
    rng = np.random.default_rng([7, sample])
    table = regression_search.draw("normal_mixture", 100, rng)
    best = _mixtures.highest(np.c_[np.ones(100), table["a"], table["b"]], table["y"], 500, rng)
    assert regression_search.fit("normal_mixture", table).loglik > best - 1e-6
