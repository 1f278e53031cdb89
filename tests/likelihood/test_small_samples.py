"""Intervals in small samples, against a separate prototype of each method."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from tests.support import REFERENCE, assert_test_agrees

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

CASES = json.loads((REFERENCE / "small-samples/cases.json").read_text())["cases"]
FUNCTIONS = {
    "mean": lambda p: p["a"] * p["scale"],
    "quantile_0.1": lambda p: p["scale"] * (-np.log(0.9)) ** (1 / p["c"]),
    "median_at_x=1": lambda p: np.exp(p["Intercept"] + p["x"]) * np.log(2) ** (1 / p["c"]),
    "level_100": lambda p: stats.genextreme.isf(0.01, **p),
}
QUANTITIES = [
    pytest.param(case["data"], model, name, expected, id=f"{model}: {name}")
    for case in CASES
    for model, quantities in case["models"].items()
    for name, expected in quantities.items()
]


def fit_model(data, model):
    family, _, formula = model.partition(", ")
    if "time" in data:
        return rn.mle(rn.regression("time ~ x", family), data, event=1 - np.array(data["censored"]))
    if not formula:
        return rn.mle(family, data["y"])
    return rn.mle(rn.regression(formula.replace("log mean", "y"), family), data)


def limits(fit, name, method):
    if name not in FUNCTIONS:
        return fit.conf_int(terms=name, method=method)[0]
    derived = fit.derive(FUNCTIONS[name], method=method)
    return [derived.conf_low, derived.conf_high]


@pytest.mark.parametrize(("data", "model", "name", "expected"), QUANTITIES)
def test_reference(data, model, name, expected):
    fit = fit_model(data, model)
    if "firth_estimate" in expected:
        assert fit.flags == ("separated",)
        assert fit.params[1] == pytest.approx(expected["firth_estimate"], rel=1e-3)
        assert_allclose(
            limits(fit, name, None), np.array(expected["recommended"], float), rtol=1e-3
        )
        return
    methods = expected.keys() & {"rstar", "profile", "blaker", "jackknife"}
    for method in methods | ({"exact"} & expected.keys() if model != "weibull_min" else set()):
        wanted = expected[method]["interval"] if method == "jackknife" else expected[method]
        assert_allclose(limits(fit, name, method), wanted, rtol=1e-3, err_msg=method)
        if name not in FUNCTIONS:
            assert_test_agrees(fit, name, wanted, method=method)
