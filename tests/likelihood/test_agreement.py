"""Tests, intervals and derived quantities agree, under every method; and the defaults cover."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rootn as rn
from benchmarks.atlas import counts, dependence, model, regression
from benchmarks.coverage import regression_search as study
from tests.support import assert_rate, assert_test_agrees

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

SETTINGS = {
    each.name: each for module in (model, regression, dependence) for each in module.SETTINGS
}


def assert_agreement(fit, name, method, level, least=-np.inf):
    low, high = limits = fit.conf_int(terms=name, method=method, level=level)[0]
    assert_test_agrees(fit, name, limits, level, least, method=method)
    falling = fit.derive(lambda p: np.exp(-p[name] / (high - low)), method=method, level=level)
    assert_allclose(
        -np.log([falling.conf_high, falling.conf_low]), limits / (high - low), atol=1e-3
    )
    assert fit.conf_set(name, method=method, level=level) == [pytest.approx((low, high))]


@settings(max_examples=25)
@given(
    family=st.sampled_from(
        ["norm", "poisson", "binom", "bernoulli", "gamma", "weibull_min", "beta"]
    ),
    seed=st.integers(0, 10**6),
    level=st.sampled_from([0.8, 0.95, 0.99]),
    clustered=st.booleans(),
)
def test_a_slope(family, seed, level, clustered):
    table = study.draw(family, 60, np.random.default_rng(seed))
    fit = study.fit(family, table, cluster=np.arange(60) % 12 if clustered else None)
    for method in set(fit.interval_methods) - {"bootstrap"}:
        assert_agreement(fit, "a", method, level)


@settings(max_examples=20)
@given(
    family=st.sampled_from(["norm", "poisson", "geom", "lognorm", "gamma"]),
    seed=st.integers(0, 10**6),
)
def test_a_samples_last_parameter(family, seed):
    fit = rn.mle(family, study.draw(family, 25, np.random.default_rng(seed))["y"])
    for method in set(fit.interval_methods) - {"bootstrap", "wald"}:
        assert_agreement(fit, fit.names[-1], method, 0.95, least=0)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_bootstraps_test_rejects_just_outside_its_limits(level):
    fit = rn.mle("expon", np.random.default_rng(0).exponential(size=12))
    options = {"method": "bootstrap", "reps": 199, "rng": 1}
    for end, step in zip(fit.conf_int(level=level, **options)[0], (1e-9, -1e-9), strict=True):
        inside, outside = (fit.test({"scale": end + s}, **options).pvalue for s in (step, -step))
        assert outside <= 1 - level < inside


def test_an_offset_for_new_rows_needs_a_model_with_one():
    fit = rn.mle(rn.regression("y ~ x", "poisson"), {"x": [1, 2, 3, 4], "y": [2, 1, 4, 6]})
    with pytest.raises(rn.InputError, match="fitted with offset="):
        fit.predict({"x": [1]}, offset=5)


@pytest.mark.parametrize("cov_type", [None, "sandwich"])
def test_a_curved_function_of_two_coefficients_stays_in_its_range(cov_type):
    table = study.draw("poisson", 24, np.random.default_rng(0))
    fit = study.fit("poisson", table, cluster=np.arange(24) % 4, cov_type=cov_type)
    total = fit.derive(lambda p: np.exp(8 * p["a"]) + np.exp(8 * p["b"]))
    assert 0 < total.conf_low < total.estimate - total.se / 10
    assert total.conf_high > total.estimate + 2 * total.se


def test_the_outer_limits_are_those_of_their_two_parts():
    fit = study.fit("gamma", study.draw("gamma", 30, np.random.default_rng(0)))
    own, jackknife = (fit.conf_int(method=method) for method in ("rstar", "jackknife"))
    outer = np.column_stack([np.minimum(own, jackknife)[:, 0], np.maximum(own, jackknife)[:, 1]])
    assert_allclose(fit.conf_int(), np.vstack([outer[:3], own[3]]), rtol=1e-4)
    pvalues = [
        fit.test({"a": 0.3}, method=method).pvalue for method in (None, "rstar", "jackknife")
    ]
    assert pvalues[0] == pytest.approx(max(pvalues[1:]))


@pytest.mark.parametrize(
    "name", ["gamma, n = 10", "sd ∝ |x|, normal x, n = 30", "series, n = 100, ρ = 0.5"]
)
def test_default_intervals_cover(name):
    """So many samples that an interval which covers 90% fails nine times in ten."""
    misses = SETTINGS[name].misses(600)[:, 0]
    assert_rate(np.count_nonzero(misses == 0), 600, least=0.945)


@pytest.mark.parametrize("name", ["binomial, n = 10", "Poisson, expected total 0.1 to 30"])
def test_counts_never_cover_less_than_their_level(name):
    lowest, width = counts.enumerated(name)
    assert 0.95 <= lowest < 0.951
    assert width < 1.12
