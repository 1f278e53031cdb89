"""The jackknife of bare equations, against leaving the units out one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rootn.inference.jackknife import Contributions, EquationJackknife, equations, jackknife
from rootn.models.predictors import Predictors
from rootn.models.sampling import Sampling

RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.repeat(np.arange(8), [2, 3, 3, 5, 7, 10, 10, 20]))
COUNTS, WEIGHTS = RNG.integers(1, 4, 60).astype(float), RNG.gamma(4, size=60)
SAMPLINGS = [
    Sampling(60),
    Sampling(60, COUNTS, WEIGHTS / np.average(WEIGHTS, weights=COUNTS)),
    Sampling(60, COUNTS, None, "cluster", GROUPS),
    Sampling(60, None, WEIGHTS / WEIGHTS.mean(), "cluster", GROUPS),
]


def of_instruments(z, x, y, sampling):
    weighted = z if sampling.weights is None else z * sampling.weights[:, None]

    def estimate(counts):
        return np.linalg.lstsq((weighted.T * counts) @ x, (weighted.T * counts) @ y)[0]

    def slopes(rows):
        return weighted[rows, :, None] * x[rows, None]

    whole = estimate(sampling.row_counts)
    found = EquationJackknife.of_slopes(weighted.T * (y - x @ whole), slopes, len(whole), sampling)
    if sampling.units is None:
        left = np.repeat(sampling.row_counts - np.eye(60), sampling.row_counts.astype(int), axis=0)
    else:
        left = [sampling.row_counts * (sampling.units != unit) for unit in range(8)]
    moves = np.array([estimate(counts) - whole for counts in left])
    return found, moves.T @ moves


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("at_once", [30, 10**6])
def test_the_moves_of_linear_equations_are_exact(sampling, at_once, monkeypatch):
    monkeypatch.setattr(equations, "_AT_ONCE", at_once)
    z, noise, y = np.random.default_rng(1).normal(size=(3, 60, 2))
    found, wanted = of_instruments(z, z @ [[0, 1], [-1, 0.5]] + noise / 2, y[:, 0], sampling)
    assert_allclose(found.matrix, wanted)


def test_a_cluster_s_own_effect_rests_on_it():
    z, noise, y = np.random.default_rng(2).normal(size=(3, 60))
    own = GROUPS == 7
    found, wanted = of_instruments(np.c_[z, own], np.c_[z + noise, own], y, SAMPLINGS[2])
    assert found.rests_on_one(np.eye(2)).tolist() == [False, True]
    assert_allclose(found.matrix[0, 0], wanted[0, 0])


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_mean_gets_the_same_from_either_jackknife(sampling):
    x = np.random.default_rng(3).uniform(size=(1, 60))
    x, ones, one = x - x @ sampling.share, np.ones((1, 1, 60)), np.ones((1, 1))
    rows = Contributions(Predictors.constants(60, 1), sampling, x, ones, ones)
    wanted = jackknife([rows], sampling, np.array([True]))
    weights = 1 if sampling.weights is None else sampling.weights
    found = EquationJackknife.of_influence(x * weights / sampling.nobs, sampling)
    assert_allclose(found.of(one), wanted.of(one))
    assert_allclose(found.degrees_of_freedom(one), wanted.degrees_of_freedom(one))
