"""The isotonic distribution, against a projection at each threshold."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

import rootn as rn
from tests.orders.oracle import KINDS, dominance, exact_projection, random_order


def sample(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, X.sum(axis=1) + rng.normal(0, 0.5, n), rng


@pytest.mark.parametrize("kind", KINDS)
def test_equals_the_exact_projection_at_each_threshold(kind):
    rng = np.random.default_rng(0)
    order, below = random_order(kind, 8, rng)
    y, w = rng.integers(6, size=order.size), rng.random(order.size)
    law = rn.isotonic_distribution(order, y, weights=w)
    if order.columns is not None:
        rows = np.column_stack(order.columns)
    else:
        rows = np.argwhere(np.ones(order.shape))
    for t in range(-1, 6):
        expected = 1 - exact_projection(below, 1.0 * (y > t), w)
        np.testing.assert_allclose(law.cdf(rows, t), expected, atol=1e-14)


@pytest.mark.parametrize("slope", [-1, 0, 1, 50])
@pytest.mark.parametrize(("n", "cells", "digits"), [(40, 1, 9), (700, 20, 9), (5000, 9000, 1)])
def test_a_chain_equals_scipys_projections(slope, n, cells, digits):
    rng = np.random.default_rng(1)
    x, w = rng.integers(cells, size=n), rng.lognormal(size=n)
    y = (slope * x / cells + rng.normal(size=n)).round(digits)
    law = rn.isotonic_distribution("y ~ x", {"x": x, "y": y}, weights=w)
    levels, cell = np.unique(x, return_inverse=True)
    totals, found = np.bincount(cell, w), law.cdf(levels, [law.thresholds])
    for t, shares in zip(np.unique(y), found.T, strict=True):
        raw = np.bincount(cell, w * (y <= t)) / totals
        expected = isotonic_regression(raw, weights=totals, increasing=False).x
        assert np.abs(shares - expected).max() < 1e-12
    assert (found[:, -1] == 1).all()
    assert (np.diff(found, axis=1) >= 0).all()


def test_a_long_chain_is_exact_and_small():
    X, y, _ = sample(70_000, 1)
    x = np.sort(X[:, 0])
    law = rn.isotonic_distribution("y ~ x", {"x": X[:, 0], "y": y})
    for t in (-0.5, 0.5, 1.5):
        expected = isotonic_regression(y[X[:, 0].argsort()] <= t, increasing=False).x
        np.testing.assert_allclose(law.cdf(x, t), expected, atol=1e-12)
    assert len(pickle.dumps(law)) < 300 * len(y)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_new_rows_by_brute_force(d):
    X, y, rng = sample(120, d)
    flags, w = np.arange(d) != 1, rng.integers(3, size=120)
    order = rn.Order.points(X, flags)
    law = rn.isotonic_distribution(order, y, weights=w)
    new = np.vstack([rng.uniform(-0.1, 1.1, (40, d)), X[:20], X[:2]])
    t = np.sort(y[w > 0])
    above = order.project(y > t[:, None], w)[:, None, w > 0]
    under, over = dominance(X[w > 0], flags, new).T, dominance(new, flags, X[w > 0])
    if d > 1:  # There, an element without data counts with its fitted value.
        above = order.project(y > t[:, None], w)[:, None]
        under, over = dominance(X, flags, new).T, dominance(new, flags, X)
    low = np.where(under, above, above.min(axis=2, keepdims=True)).max(axis=2)
    high = np.where(over, above, above.max(axis=2, keepdims=True)).min(axis=2)
    cdf, seen = 1 - (low + high).T / 2, rng.normal(1, 2, len(new))
    np.testing.assert_allclose(law.cdf(new, [t]), cdf, atol=1e-12)
    np.testing.assert_allclose(law.cdf(new, t[: len(new)]), cdf.diagonal(), atol=1e-12)

    mass = np.diff(cdf, prepend=0)
    np.testing.assert_allclose(law.predict(new), mass @ t, atol=1e-12)
    for q in (0.2, 0.5):
        assert (law.predict(new, quantile=q) == t[(cdf > q - 1e-10).argmax(axis=1)]).all()
    # CRPS = E|Y − y| − E|Y − Y′| / 2
    spread = np.einsum("ij,jk,ik->i", mass, np.abs(t[:, None] - t), mass)
    expected = (mass * np.abs(t - seen[:, None])).sum(axis=1) - spread / 2
    np.testing.assert_allclose(law.crps(new, seen), expected, atol=1e-12)


@pytest.mark.parametrize("d", [1, 2])
def test_its_quantiles_are_the_quantile_fits(d):
    X, y, _ = sample(300, d)
    order = rn.Order.points(X)
    law = rn.isotonic_distribution(order, y)
    for q in (0.1, 0.5, 2 / 3):
        assert (law.predict(X, quantile=q) == rn.isotonic(order, y, quantile=q).params).all()


def test_units_do_not_matter():
    X, y, _ = sample(200, 1)
    y, order = np.round(y * 1024) / 1024, rn.Order.points(X)
    law = rn.isotonic_distribution(order, y)
    for scale, shift in [(1e-200, 0), (1e200, 0), (1, 1e9)]:
        moved = rn.isotonic_distribution(order, scale * y + shift)
        np.testing.assert_allclose(moved.crps(X, scale * y + shift), scale * law.crps(X, y))
        np.testing.assert_allclose(moved.predict(X), scale * law.predict(X) + shift, rtol=1e-12)


def test_counts_categories_and_missing_rows():
    table = pd.DataFrame({"dose": ["high", "low", "low", "high", None], "y": [1, 2, 5, 3, 9]})
    options = {"categories": {"dose": ["low", "high"]}, "decreasing": "dose", "missing": "drop"}
    law = rn.isotonic_distribution("y ~ dose", table, counts=[3, 1, 1, 1, 1], **options)
    assert (law.nobs, law.dropped) == (6, 1)
    assert law.cdf(table[:4], "y").tolist() == [0.75, 0.5, 1, 1]
    assert law.cdf({"dose": "high"}, [-np.inf, 1, np.inf]).tolist() == [0, 0.75, 1]
    assert law.tidy(quantile=[0.75, 0.8])[["75%", "80%"]].to_numpy().tolist() == [[5, 5], [1, 3]]


@pytest.mark.parametrize("d", [1, 2])
def test_no_rows_give_no_predictions(d):
    X, y, _ = sample(50, d)
    law, none = rn.isotonic_distribution(rn.Order.points(X), y), X[:0]
    answers = (
        law.cdf(none, 1),
        law.predict(none),
        law.predict(none, quantile=0.5),
        law.crps(none, 1),
    )
    assert {answer.shape for answer in answers} == {(0,)}


def test_the_result_prints_and_pickles():
    X, y, _ = sample(200, 2)
    law = rn.isotonic_distribution("y ~ a + b", {"a": X[:, 0], "b": X[:, 1], "y": y})
    assert "180 more rows" in str(law)
    assert "90%" in law._repr_html_()
    assert not pickle.loads(pickle.dumps(law)).thresholds.flags.writeable
    assert str(pickle.loads(pickle.dumps(law))) == str(law)
    first = json.loads(json.dumps(law.to_dict(quantile=0.5), allow_nan=False))["estimates"][0]
    assert first["50%"] == law.predict([[first["a"], first["b"]]], quantile=0.5)


def test_bad_input_is_refused():
    law = rn.isotonic_distribution(rn.Order.chain(3), [1, 3, 2])
    with pytest.raises(rn.InputError, match="3 values for 2 rows"):
        law.cdf([0, 1], [1, 2, 3])
    with pytest.raises(rn.InputError, match="y is missing: row 1"):
        law.cdf([0, 1], [1, np.nan])
    with pytest.raises(rn.InputError, match="y must be finite"):
        law.crps([0, 1], np.inf)
    with pytest.raises(rn.InputError, match="between 0 and 1"):
        law.predict([0], quantile=50)
    with pytest.raises(rn.InputError, match=r"within ±1e\+305: row 1"):
        rn.isotonic_distribution(rn.Order.chain(2), [0, 1e308])
    with pytest.raises(rn.InputError, match="Too many distinct responses times elements"):
        rn.isotonic_distribution(rn.Order.grid((200, 200)), np.arange(40_000))
