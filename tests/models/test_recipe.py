"""The manual's recipe for a new family, against the Weibull law of shape 2, which it equals."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rootn as rn
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=40)
TABLE = {"x": X, "y": np.exp(0.4 * X) * RNG.rayleigh(size=40), "died": RNG.random(40) < 0.7}


@pytest.fixture(scope="module")
def rayleigh():
    page, names = (ROOT / "docs/architecture.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    return names["Rayleigh"]()


@pytest.mark.parametrize("estimator", [rn.mle, rn.min_divergence, rn.empirical_likelihood])
def test_a_sample(rayleigh, estimator):
    own, weibull = (
        estimator(rayleigh, TABLE["y"]),
        estimator("weibull_min", TABLE["y"], fixed={"c": 2}),
    )
    assert_allclose(own.params * np.sqrt(2), weibull.params, rtol=1e-5)
    assert_allclose(own.conf_int() * np.sqrt(2), weibull.conf_int(), rtol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (rn.mle, {}),
        (rn.mle, {"event": "died"}),
        (rn.min_divergence, {}),
        (rn.empirical_likelihood, {}),
    ],
)
def test_a_regression(rayleigh, estimator, options):
    own = estimator(rn.regression("y ~ x", rayleigh), TABLE, **options)
    weibull = estimator(rn.regression("y ~ x", "weibull_min"), TABLE, fixed={"c": 2}, **options)
    shift = np.array([np.log(2) / 2, 0])
    assert_allclose(own.params + shift, weibull.params, atol=1e-5)
    assert_allclose(own.conf_int() + shift[:, None], weibull.conf_int(), atol=1e-3)
