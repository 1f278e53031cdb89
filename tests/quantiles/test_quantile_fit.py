"""The quantile fit, against a linear programme and order statistics."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

import rootn as rn
from rootn.estimators.isotonic.quantiles.binomial import exceeded_rarely
from tests.orders.oracle import KINDS, dominance, random_order


def fit_quantile(model, data, quantile, **options):
    return rn.isotonic(model, data, quantile=quantile, **options)


def pinball(residuals, q, w):
    return w @ (residuals * (q - (residuals < 0)))


def least_loss(below, y, q, w):
    """Variables f, u, v with f + u − v = y, and f[i] ≤ f[j] wherever i is below j."""
    n, pairs, eye = len(y), np.argwhere(below), sparse.eye_array(len(y), format="csr")
    rises = sparse.hstack([eye[pairs[:, 0]] - eye[pairs[:, 1]], np.zeros((len(pairs), 2 * n))])
    cost, split = np.r_[np.zeros(n), q * w, (1 - q) * w], sparse.hstack([eye, eye, -eye])
    bounds = [(None, None)] * n + [(0, None)] * (2 * n)
    return optimize.linprog(cost, rises, np.zeros(len(pairs)), split, y, bounds).fun


def doses(rng, cells=6, each=30):
    x = np.repeat(np.arange(cells), each)
    return {"x": x, "y": x + rng.lognormal(size=len(x))}


@pytest.mark.parametrize("kind", KINDS)
def test_attains_the_linear_programmes_loss(kind):
    rng = np.random.default_rng(1)
    for trial, q in enumerate([0.5, 0.1, 0.75, 1 / 3, 0.9, 0.5]):
        order, below = random_order(kind, 30, rng)
        y = (below.sum(axis=0) / 10 + rng.normal(size=order.size)).round(trial % 3)
        w = [np.ones(order.size), rng.integers(4, size=order.size), rng.random(order.size)]
        w = w[trial // 2]
        fit = fit_quantile(order, y, q, weights=w)
        f = fit.params.ravel()
        assert (f[:, None] <= f)[below].all()
        assert pinball(y - f, q, w) == pytest.approx(least_loss(below, y, q, w), abs=1e-8)
        assert fit.loss == pytest.approx(pinball(y - f, q, w) / w.sum())


@pytest.mark.parametrize("q", [1e-15, 0.1, 0.3, 0.5, 0.7, 0.9, 1 - 1e-15])
def test_cells_in_order_keep_their_own_lower_sample_quantiles(q):
    y = np.random.default_rng(0).random((300, 10)) + np.arange(300)[:, None]
    fit = fit_quantile("y ~ x", {"x": np.repeat(np.arange(300), 10), "y": y.ravel()}, q)
    assert (fit.params == np.sort(y)[:, max(round(10 * q), 1) - 1]).all()


def test_the_binomial_quantile_is_scipys():
    trials = np.r_[1:200, 10.0 ** np.arange(3, 10)]
    for p, error in [(0.5, 0.025), (0.9, 1e-7), (0.01, 0.4), (0.999, 0.003)]:
        found = exceeded_rarely(trials, p, np.full(len(trials), error))
        assert (found == stats.binom.isf(error, trials, p)).all()


@pytest.mark.parametrize(("n", "q"), [(100, 0.5), (57, 0.8), (2000, 0.99)])
def test_one_cell_gives_the_textbook_interval(n, q):
    y = np.random.default_rng(0).normal(size=n)
    fit = fit_quantile("y ~ x", {"x": np.zeros(n), "y": y}, q)
    assert tuple(fit.conf_int()[0]) == stats.quantile_test(y, p=q).confidence_interval(0.95)


def test_limits_on_three_cells_by_hand():
    # Upper, for the first cell: its own 10 rows get 0.8 × 2.5%, and P(B(10) > 8) = 1.1% gives
    # their 9th. All 20 and all 30 rows get 0.25% each: P(B(20) > 16) = 0.13% gives the 17th, and
    # P(B(30) > 23) = 0.07% the 24th. Lower: the cell alone, so its 2nd.
    x, steps = np.repeat([0, 1, 2], 10), np.tile(np.arange(1.0, 11), 3)
    assert fit_quantile("y ~ x", {"x": x, "y": steps + 100 * x}, 0.5).conf_int()[0].tolist() == [
        2,
        9,
    ]
    flat = fit_quantile("y ~ x", {"x": x, "y": steps + x / 10}, 0.5)
    assert flat.conf_int()[0].tolist() == [2, 8.2]


def test_every_geometry_finds_the_same_blocks_on_a_line():
    # The extra element is comparable with none, so the line is no longer known to be a chain.
    rng, n = np.random.default_rng(2), 64
    y, counts = rng.normal(size=n + 1).round(1) + np.arange(n + 1) / 20, np.full(n + 1, 3)
    line = np.column_stack([np.arange(n), np.arange(n)])
    others = rn.Order.points([*line, (-1, n)]), rn.Order.edges(line[1:] - [1, 0], n + 1)
    expected = fit_quantile(rn.Order.chain(n), y[:n], 0.3, counts=counts[:n]).conf_int(level=0.8)
    assert np.isfinite(expected).mean() > 0.9
    for order in others:
        limits = fit_quantile(order, y, 0.3, counts=counts).conf_int(level=0.8)
        np.testing.assert_array_equal(limits[:n], expected)


@pytest.mark.parametrize("kind", KINDS)
def test_limits_come_from_comparable_rows(kind):
    rng = np.random.default_rng(3)
    order, below = random_order(kind, 120, rng)
    y = below.sum(axis=0) / 30 + rng.normal(size=order.size)
    fit = fit_quantile(order, y, 0.4)
    limits, f = fit.conf_int(level=0.5).reshape(-1, 2), fit.params.ravel()
    assert np.isfinite(limits).any()
    for i, (low, high) in enumerate(limits):
        assert {low, high} <= {*y[below[:, i] | below[i]], f[i], np.inf, -np.inf}
    band = fit.conf_band().reshape(-1, 2)
    assert (band[:, None] <= band)[below].all()
    assert ((band[:, 0] <= f) & (f <= band[:, 1])).all()


def test_reversing_the_response_and_the_order_reverses_the_limits():
    rng = np.random.default_rng(4)
    a, b = rng.integers(5, size=(2, 600))
    y = a + b + rng.normal(size=600)
    up = fit_quantile("y ~ a + b", {"a": a, "b": b, "y": y}, 0.3)
    down = fit_quantile("y ~ a + b", {"a": a, "b": b, "y": -y}, 0.7, decreasing=["a", "b"])
    np.testing.assert_array_equal(down.conf_int(), -up.conf_int()[:, ::-1])


@pytest.mark.parametrize(("predictors", "q"), [("a", 0.5), ("a + b", 0.75)])
def test_intervals_and_bands_cover_a_flat_truth(predictors, q):
    rng, reps = np.random.default_rng(5), 300
    table = {"a": np.repeat([0, 1], 200), "b": np.tile([0, 1], 200)}
    truth, missed = stats.cauchy.ppf(q), np.zeros(2)
    for _ in range(reps):
        fit = fit_quantile(f"y ~ {predictors}", {**table, "y": rng.standard_cauchy(400)}, q)
        for k, limits in enumerate([fit.conf_int(level=0.8)[:1], fit.conf_band(level=0.8)]):
            missed[k] += ((limits[:, 0] > truth) | (limits[:, 1] < truth)).any()
    assert (missed <= stats.binom.isf(0.01, reps, 0.2)).all()
    assert (missed > 0.05 * reps).all()


def test_counts_equal_repeated_rows():
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"a": rng.integers(4, size=90), "b": rng.random(90)})
    table = table.assign(y=table.a + rng.normal(size=90), n=rng.integers(5, size=90))
    for formula in ("y ~ a", "y ~ b", "y ~ a + b"):
        counted = fit_quantile(formula, table, 0.6, counts="n")
        repeated = fit_quantile(formula, table.loc[table.index.repeat(table.n)], 0.6)
        pd.testing.assert_frame_equal(counted.tidy(level=0.7), repeated.tidy(level=0.7))
        assert counted.nobs == repeated.nobs


def test_an_increasing_transformation_passes_through():
    table = doses(np.random.default_rng(7))
    fit = fit_quantile("y ~ x", table, 0.7)
    for change in (lambda y: 1e300 * y, lambda y: y + 1e9, lambda y: y**3):
        other = fit_quantile("y ~ x", {**table, "y": change(table["y"])}, 0.7)
        np.testing.assert_array_equal(other.params, change(fit.params))
        np.testing.assert_array_equal(other.conf_int(), change(fit.conf_int()))


def test_prediction_between_and_beyond_doses():
    fit = fit_quantile("y ~ x", doses(np.random.default_rng(8)), 0.5)
    f, limits = fit.params, fit.conf_int()
    np.testing.assert_allclose(fit.predict([-1, 2, 2.5, 9]), [f[0], f[2], f[2:4].mean(), f[5]])
    before, at, between, past = fit.predict_interval([-1, 2, 2.5, 9])
    assert (at == limits[2]).all()
    assert between[0] <= limits[2, 0] < limits[3, 1] <= between[1] < np.inf
    assert (before[0], past[1]) == (-np.inf, np.inf)
    assert fit.predict_interval([]).shape == (0, 2)


def test_prediction_among_points():
    rng = np.random.default_rng(9)
    X, new, flags = rng.random((400, 2)), rng.random((50, 2)), [True, False]
    y = X[:, 0] - X[:, 1] + rng.normal(0, 0.1, 400)
    fit = fit_quantile(rn.Order.points(X, flags), y, 0.5)
    low = np.where(dominance(X, flags, new).T, fit.params, fit.params.min()).max(axis=1)
    high = np.where(dominance(new, flags, X), fit.params, fit.params.max()).min(axis=1)
    np.testing.assert_allclose(fit.predict(new), (low + high) / 2)
    np.testing.assert_array_equal(fit.predict_interval(X), fit.conf_int())
    limits, truth = fit.predict_interval(new), new[:, 0] - new[:, 1]
    assert ((limits[:, 0] < truth) & (truth < limits[:, 1])).all()
    assert np.median(np.diff(limits)) < 0.7


def test_a_dropped_element_lies_between_its_neighbours():
    fit = fit_quantile(rn.Order.chain(3), [1, np.nan, 4], 0.5, counts=20, missing="drop")
    assert (fit.params.tolist(), fit.nobs, fit.dropped) == ([1, 2.5, 4], 40, 1)
    assert fit.conf_int().tolist() == [[1, 1], [1, 4], [4, 4]]


def test_data_against_the_order_warn():
    table = doses(np.random.default_rng(10), each=100)
    with pytest.warns(rn.FitWarning, match="contradict the order"):
        str(fit_quantile("y ~ x", table, 0.5, decreasing="x"))


def test_the_result_prints_pickles_and_checks():
    fit = fit_quantile("y ~ x", doses(np.random.default_rng(11)), 0.75)
    assert "Isotonic quantile regression: y ~ x" in str(fit)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)
    content = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert (content["quantile"], len(content["estimates"])) == (0.75, 6)
    check = fit.check(reps=200, rng=0, level=0.7)
    assert check.passed
    assert check.tidy()["coverage"].min() < 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": 1}, "between 0 and 1"),
        ({"quantile": "median"}, "finite number"),
        ({"quantile": [0.1, 0.9]}, "finite number"),
        ({"trials": 5}, "trials= cannot go with quantile="),
        ({"weights": [1, -1, 1]}, "must not be negative: row 1"),
        ({"weights": [1, 1e-200, 1]}, "within a factor of 1e100"),
        ({"counts": [1, 1, 0.5]}, "whole numbers: row 2"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(rn.InputError, match=message):
        fit_quantile("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}, **{"quantile": 0.5, **options})
