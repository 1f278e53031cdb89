"""Refusals, and what happens to the user's data."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import rootn as rn
from rootn.runtime.errors import quiet

X = np.random.default_rng(0).normal(size=40)
TABLE = pd.DataFrame({"y": X, "x": X[::-1], "z": X**2, "twice": 2 * X**2})


def mean(x, theta):
    return x - theta


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (mean, {"start": None}, "needs start="),
        (lambda x, t: np.mean(x - t), {}, r"shape \(n, m\)"),
        (lambda x, t: np.array([x - t, x - t]), {}, r"returned the shape \(2, 40\)"),
        (lambda x, t: x[:, None] - t - x, {}, "more rows than equations"),
        (lambda x, t: (x - t)[x > t - 9], {}, "shape must not depend on theta"),
        (lambda x, t: ["a"] * 40, {}, "must be numeric"),
        (lambda x, t: np.log(x - t), {}, r"not NaN.*start theta = \[0.0\]: row 1"),
        (lambda x, t: x - t[0], {"start": [0, 0]}, "fewer equations than parameters"),
        (mean, {"start": np.nan}, "start is missing"),
        (mean, {"bounds": [(1, 2)]}, "given the bounds"),
        (mean, {"bounds": [(2, 1)]}, "must rise"),
        (mean, {"bounds": [(0, 1), (0, 1)]}, "pair for each"),
        (mean, {"names": ["a", "b"]}, "2 entries for 1"),
        (mean, {"counts": [1, 2]}, "each of the 40 rows"),
        (mean, {"jacobian": lambda x, t: np.ones(3)}, "jacobian must return"),
        (mean, {"extra": lambda x, t: x[1:]}, "a row for each"),
        (mean, {"extra": 3}, "extra must be a function"),
        (mean, {"column": "x"}, "not an option of a function"),
        (mean, {"calibration": "bartlett"}, "for a mean only"),
        (mean, {"calibration": "f"}, "calibration must be one of"),
        (mean, {"search": "wide"}, "search must be one of"),
        (mean, {"cluster": [1, 2]}, "cluster= must have one value for each of the 40 rows"),
        (mean, {"serial": True, "calibration": "chi2"}, "cannot go with serial="),
        ("mean", {"weights": X**2, "calibration": "bartlett"}, "without weights"),
        ("mean", {"serial": True, "counts": np.ones(40)}, "cannot be combined"),
        ("median", {}, r"rn.quantile\(0.5\)"),
        ("mean", {"bounds": [(0, 1)]}, "not an option of a mean"),
        ("mean", {"counts": np.ones((40, 2))}, "one value for each row"),
    ],
)
def test_refusals_name_the_cause(model, options, cause):
    with pytest.raises(rn.InputError, match=cause):
        rn.empirical_likelihood(model, X, **{"start": 0, **options})


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        ("mean", np.eye(3), "more rows than equations"),
        ("mean", [2.0] * 9, "no spread"),
        ("mean", TABLE, "collinear"),
        (rn.quantile(0.5), TABLE, "one column"),
        (
            rn.regression("y ~ x", instruments="z + twice"),
            TABLE,
            "instruments are collinear.*twice",
        ),
        (rn.regression("y ~ x + twice", instruments="z"), TABLE, "fewer instruments"),
        (
            rn.regression("y ~ x + z", endogenous="x + z", instruments="I(x**3)"),
            TABLE,
            "x, z, needs",
        ),
        (rn.regression("y ~ x", endogenous="twice", instruments="z"), TABLE, "names twice, which"),
        (rn.regression("y ~ x", "gamma"), TABLE, "y must not be below 0: row 1"),
        (rn.regression("twice ~ x", "beta"), TABLE, "must not be above 1"),
        (rn.regression("twice ~ x", "binom", trials=2), TABLE, "must not be above trials"),
        (rn.regression("z ~ twice"), TABLE, "exactly"),
        (rn.regression("y ~ g"), TABLE.assign(g=["a"] + ["b"] * 39), "seen once"),
        (rn.regression("b ~ y", "bernoulli"), TABLE.assign(b=1 * (X > 0)), "separation"),
    ],
)
def test_data_that_give_no_estimate(model, data, cause):
    with pytest.raises(rn.RootnError, match=cause):
        rn.empirical_likelihood(model, data)


def test_a_test_needs_every_parameter():
    for model, data in (("mean", TABLE), (rn.regression("y ~ x"), TABLE)):
        with pytest.raises(rn.InputError, match="a value for each of"):
            rn.el_test(model, data, {"x": 0})
    with pytest.raises(rn.InputError, match="different values"):
        rn.el_test(lambda x, t: x - t.sum(), X, {"a": 0, "b": 1}, fixed={"b": 5})
    with pytest.raises(rn.InputError, match="between 0 and 1"):
        rn.quantile(50)


def test_an_exception_in_g_carries_theta():
    seen = []

    def g(x, theta):
        seen.append(theta.tolist())
        return x - math.log(theta[0])

    with pytest.raises(ValueError, match="Raised by g at theta") as caught:
        rn.empirical_likelihood(g, X, start=5)
    assert type(caught.value) is ValueError
    assert str(seen[-1]) in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("model", "wrap"),
    [
        ("mean", np.asarray),
        (lambda x, t: (x <= t) - 0.5, np.asarray),  # The comparison would hide the gap.
        (lambda d, t: (np.asarray(d["x"]) <= t) - 0.5, lambda x: pd.DataFrame({"x": x})),
        (lambda d, t: (np.asarray(d["x"]) > t) - 0.5, lambda x: pl.DataFrame({"x": x})),
        (lambda d, t: d["x"] - t[0], lambda x: {"x": x, "unused": np.full(len(x), np.nan)}),
    ],
)
def test_missing_values(model, wrap):
    gappy = np.insert(X, 3, np.nan)
    with pytest.raises(rn.InputError, match=r"1 missing.*row 3"):
        rn.empirical_likelihood(model, wrap(gappy), start=0)
    fit = rn.empirical_likelihood(model, wrap(gappy), start=0, missing="drop")
    assert (fit.nobs, fit.dropped, len(fit.probabilities)) == (40, 1, 40)
    assert_allclose(fit.conf_int(), rn.empirical_likelihood(model, wrap(X), start=0).conf_int())


def test_g_gets_the_data_as_given_and_its_rows_are_the_units():
    clusters = [X[i : i + 4] for i in range(0, 40, 4)]

    def g(data, theta):
        assert data is clusters
        assert theta.shape == (1,)
        return [np.sum(cluster - theta) for cluster in data]

    fit = rn.empirical_likelihood(g, clusters, start=0)
    assert fit.nobs == 10
    assert_allclose(fit.se, rn.empirical_likelihood("mean", np.mean(clusters, axis=1)).se)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mean", {}),
        (rn.quantile(0.5), {}),
        ("norm", {}),
        (mean, {"start": 0}),
        ("mean", {"extra": mean}),
    ],
)
def test_later_changes_to_the_data_do_not_reach_a_fit(model, options):
    x, counts = X.copy(), np.ones(40)
    fit = rn.empirical_likelihood(model, x, counts=counts, **options)
    assert (x == X).all()
    x *= 5
    counts[:9] = 7
    assert_allclose(
        fit.conf_int(), rn.empirical_likelihood(model, X, **options).conf_int(), rtol=1e-6
    )


hostile = st.floats() | st.sampled_from([0.0, 1.0, 2.0, 3.0, -1.0, 1e-300, 1e300])
tame = st.sampled_from([0.0, 1.0, 2.0, 3.0, 7.0, 1e-9, 1e9])
MODELS = [
    ("mean", {"column": ["y", "x"]}),
    (rn.quantile(0.4), {"column": "y"}),
    ("norm", {"column": "y"}),
    ("cauchy", {"column": "y", "fixed": {"scale": 1}}),
    (rn.regression("y ~ x"), {}),
    (rn.regression("y ~ x", "poisson"), {}),
    (rn.regression("y ~ 0 + x", instruments="z"), {}),
    (lambda d, t: np.c_[d["y"] - t, d["x"] - t], {"start": 1}),
    (lambda d, t: np.sign(d["y"] - t), {"start": 1}),
]


@pytest.mark.parametrize(("model", "options"), MODELS)
@settings(max_examples=15)
@given(st.sampled_from([hostile, tame, tame]), st.integers(0, 9), st.data())
def test_hostile_tables(accepted, model, options, elements, size, draws):
    columns = draws.draw(arrays(float, (3, size), elements=elements, fill=st.nothing()))
    try:
        with quiet():
            fit = rn.empirical_likelihood(model, dict(zip("yxz", columns, strict=True)), **options)
            limits = fit.conf_int()
    except rn.RootnError:
        return
    accepted.append(True)
    assert fit.flags or np.isfinite([fit.params, fit.se]).all()
    assert (limits[:, 0] <= limits[:, 1]).all()
    assert_allclose(fit.probabilities.sum(), 1, rtol=1e-6)


@pytest.mark.parametrize(("model", "options"), MODELS)
def test_awkward_but_sound_tables_are_fitted(model, options):
    y, x = np.array([[0, 1, 1, 2, 3, 7, 0, 2, 4], [1, 0, 2, 1e-9, 3, 7, 1, 2, 2]])
    with quiet():
        fit = rn.empirical_likelihood(model, {"y": y, "x": x, "z": np.arange(9.0)}, **options)
        low, high = fit.conf_int().T
    assert ((low <= fit.params) & (fit.params <= high) & (low < high)).all()
