"""Quick simulations. Each must pass at 95%, and would fail if the intervals were those of 90%."""

import numpy as np
import pytest
from scipy import stats

import rootn as rn
from benchmarks.coverage import isotonic as grids
from benchmarks.coverage import isotonic_designs as designs
from benchmarks.coverage import isotonic_extensions as chains
from benchmarks.coverage import isotonic_real_data as real
from rootn.runtime.errors import quiet
from tests.support import assert_rate

# A design, its replications, and the least coverage on average over its cells. That is above 95%
# where the blocks make the intervals conservative, as there even those of 90% cover 95%.
CASES = {
    "flat": (grids.replicated(0), 150, 0.97),
    "unequal": (grids.replicated(5, grids.UNEQUAL, grids.THREEFOLD), 100, 0.975),
    "empty cells": (grids.replicated(0.25, empty=grids.HOLES), 150, 0.975),
    "binomial": (grids.binomial(0.02 + 0.12 * grids.HEIGHT, 200), 100, 0.95),
    "rates": (grids.rates(100 * 2**grids.HEIGHT), 100, 0.95),
    "steep chain": (
        grids.unreplicated(rn.Order.chain(80), 9 * np.arange(80), np.repeat([1, 3], 40)),
        100,
        0.996,
    ),
    "scattered": (designs.scattered(3, 1, size=80), 100, 0.994),
    "partly replicated": (designs.partly_replicated(8), 100, 0.994),
    "correlated": (designs.correlated(grids.GRID, 5 * grids.HEIGHT), 150, 0.95),
    "0/1 chain": (chains.binary_chain(300, 0.3), 300, 0.95),
    "litters": (real.litters([12] * 8, 0.2, real.RISKS["rising"]), 300, 0.972),
    "clustered measurements": (real.subjects("nested", 5), 200, 0.95),
}
# Here even 90% intervals nearly always cover. Closed forms in the other files pin their level.
CONSERVATIVE = {
    "tree": designs.tree(8),
    "over-dispersed counts": real.counts(6, 6, 2, 8),
    "over-dispersed chain, growing": real.counts(30, 1, 5, 100),
    "clustered 0/1 rows": real.litters([12] * 8, 0.2, real.RISKS["rising"], named=True),
    "customers": real.cells(2.0 ** np.arange(5), 200, real.spend),
}


def hits(case, reps):
    """(levels, replications, cells) at 95% and at 90%, and how often the band covers."""
    rng, truth, found, joint = np.random.default_rng(0), case.truth.ravel(), [], 0

    def cover(limits):
        low, high = limits.reshape(-1, 2).T
        return (low <= truth) & (truth <= high)

    with quiet():
        for rep in range(reps):
            fit = case.fit(rng)
            found.append([cover(fit.conf_int(level=level)) for level in (0.95, 0.9)])
            joint += rep % 2 and cover(fit.conf_band()).all()
    return np.swapaxes(found, 0, 1), joint


@pytest.mark.parametrize("name", CASES)
def test_coverage(name):
    case, reps, least = CASES[name]
    (asked, narrower), joint = hits(case, reps)
    assert narrower.mean() < least <= asked.mean()
    assert_rate(asked.sum(axis=0).min(), reps, least=0.94)
    assert_rate(joint, reps // 2, least=0.94)


@pytest.mark.parametrize("name", CONSERVATIVE)
def test_coverage_of_conservative_designs(name):
    assert_rate(round(150 * grids.pointwise(CONSERVATIVE[name], 150).lowest), 150, least=0.94)


def test_coverage_at_new_rows():
    assert_rate(round(150 * designs.at_new_rows(3, 150)), 150, least=0.94)


def test_the_band_of_separate_cells_is_bonferronis():
    band = rn.isotonic(rn.Order.edges([], 40), np.zeros(40), se=1).conf_band()
    np.testing.assert_allclose(band[:, 1], stats.norm.isf(0.025 / 40))
