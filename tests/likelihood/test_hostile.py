"""Whatever comes in, the outcome is a result that owns up to its NaNs, or one of our errors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rootn as rn
from benchmarks.coverage import regression_search
from rootn.models.families import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

FIXED = {"binom": {"n": 5}, "genpareto": {"loc": 0}}
BY_ROW = "weights", "cluster", "serial", "event", "entry"
CELLS = st.sampled_from(
    [
        st.floats(),
        st.floats(0, 1),
        st.floats(min_value=0),
        st.integers(0, 5),
        st.integers(0, 10**18),
    ]
)
COLUMNS = CELLS.flatmap(lambda cell: st.lists(cell, min_size=6, max_size=6))
JUNK = st.recursive(
    st.none() | st.text(max_size=2) | st.floats() | st.integers(), st.lists, max_leaves=5
)


def assert_sound(call):
    """Returns whether there was a fit."""
    try:
        fit = call()
    except rn.RootnError:
        return False
    try:
        limits = fit.tidy()[["conf_low", "conf_high"]].to_numpy()
    except rn.EstimationError:  # A profile came upon a spike that the search had not.
        assert fit.flags
        assert "better optimum" in " ".join(str(fit).split())
        return True
    assert "separated" in fit.flags or not np.isnan(fit.params).any()
    assert fit.flags or (
        np.isfinite([*fit.params, *fit.se, fit.loglik]).all() and not np.isnan(limits).any()
    )
    return True


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "uniform"])
def test_awkward_but_possible_data_are_not_refused(name):
    """Twelve rows with ties in the predictor, which has one value a million times the others."""
    table = regression_search.draw(
        name, 12 if "mixture" not in name else 40, np.random.default_rng(0)
    )
    table["a"] = np.append(1e6, table["a"][1:].round())
    assert assert_sound(lambda: regression_search.fit(name, table, formula="y ~ a"))


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=12)
@given(x=COLUMNS | JUNK)
def test_families(name, x):
    assert_sound(lambda: rn.mle(name, x, fixed=FIXED.get(name)))


@given(
    name=st.sampled_from(["norm", "weibull_min", "poisson"]),
    a=COLUMNS,
    b=COLUMNS,
    counts=st.none() | COLUMNS,
)
def test_censoring(name, a, b, counts):
    lower, upper = np.sort(np.array([a, b], float), axis=0)
    assert_sound(lambda: rn.mle(name, lower=lower, upper=upper, counts=counts))


@settings(max_examples=100)
@given(
    family=st.sampled_from(
        ["norm", "poisson", "bernoulli", "nbinom", "gamma", "weibull_min", "beta"]
    ),
    x=COLUMNS | JUNK,
    y=COLUMNS,
)
def test_regressions(family, x, y):
    assert_sound(lambda: rn.mle(rn.regression("y ~ x", family), {"x": x, "y": y}))


@given(
    option=st.sampled_from(
        ["column", "counts", "fixed", "free", "start", "cov_type", "missing", "rng", *BY_ROW]
    ),
    value=JUNK,
)
def test_options(option, value):
    assert_sound(lambda: rn.mle("gamma", [1.0, 2.5, 4.0], **{option: value}))


@settings(max_examples=100)
@given(option=st.sampled_from(BY_ROW), value=COLUMNS, family=st.sampled_from(["norm", "poisson"]))
def test_options_with_a_value_for_each_row(option, value, family):
    table = {"x": [1, 2, 3, 4, 5, 6], "y": [2, 1, 5, 4, 9, 7]}
    assert_sound(lambda: rn.mle(rn.regression("y ~ x", family), table, **{option: value}))
