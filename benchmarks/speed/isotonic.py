"""Isotonic fits from raw data, and their intervals."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from sklearn.isotonic import IsotonicRegression

import rootn as rn
from benchmarks.harness import Row, duration, faster, race, within


def formula(size: int) -> Row:
    rng = np.random.default_rng(0)
    x = rng.random(size)
    table = {"x": x, "y": rng.normal(x, 0.5)}
    (ours, fit), (peer, model) = race(
        lambda: rn.isotonic("y ~ x", table), lambda: IsotonicRegression().fit(x, table["y"])
    )
    np.testing.assert_allclose(fit.params, model.predict(np.unique(x)), rtol=0, atol=1e-9)
    return faster(f"formula fit, {size:,} unsorted (x, y), against scikit-learn", ours, peer, 4)


def with_intervals(size: int) -> Iterator[Row]:
    """The call that a user makes, from raw rows to limits. The peer gives no limits."""
    rng = np.random.default_rng(0)
    x = rng.random(size)
    y = rng.normal(x, 0.5)

    def whole(rows: int):
        fit = rn.isotonic("y ~ x", {"x": x[:rows], "y": y[:rows]})
        return fit.params, fit.conf_int()

    (ours, (fitted, limits)), (tenth, _), (peer, model) = race(
        lambda: whole(size), lambda: whole(size // 10), lambda: IsotonicRegression().fit(x, y)
    )
    truth = np.unique(x)
    np.testing.assert_allclose(fitted, model.predict(truth), rtol=0, atol=1e-9)
    if np.mean((limits[:, 0] <= truth) & (truth <= limits[:, 1])) < 0.95:
        raise AssertionError("the intervals miss the truth")
    task = f"formula fit and conf_int, {size:,} rows"
    yield faster(f"{task}, against scikit-learn's bare fit", ours, peer, 0.33)
    yield within(f"{task}, against a tenth of them", ours, tenth, 13)


def lattice(size: int) -> Row:
    sample = np.random.default_rng(0).geometric(0.1, (size, 2)) - 1
    shape = tuple(sample.max(axis=0) + 1)
    codes = np.ravel_multi_index(tuple(sample.T), shape)
    (ours, fit), (peer, (found, counts)) = race(
        lambda: rn.isotonic_pmf(rn.Order.lattice(2), sample),
        lambda: np.unique(codes, return_counts=True),
    )
    dense = np.bincount(found, counts / size, np.prod(shape))
    np.testing.assert_allclose(fit.params, rn.Order.grid(shape, False).project(dense)[found])
    return within(f"2-D lattice fit of {size:,}, against np.unique of packed codes", ours, peer, 3)


def intervals(name: str, fit_of_size, size: int, most: float) -> Row:
    """Ten times the elements should take little more than ten times as long.

    A copy of a fit has nothing cached.
    """
    small, large = fit_of_size(size // 10), fit_of_size(size)
    (tenth, _), (whole, limits) = race(
        lambda: copy(small).conf_int(), lambda: copy(large).conf_int(), seconds=0.2
    )
    if not np.all((limits[..., 0] <= large.params) & (large.params <= limits[..., 1])):
        raise AssertionError(f"{name}: the intervals miss the fit")
    return within(f"conf_int, {name} of {size:,}, against a tenth of it", whole, tenth, most)


def printing(size: int) -> Row:
    fit = normal(rn.Order.chain(size))
    (shown, _), (everything, _) = race(
        lambda: copy(fit).summary(), lambda: copy(fit).conf_int(), seconds=0.2
    )
    figure = f"{duration(shown)}, against {duration(everything)} for all intervals"
    return Row(f"print a chain of {size:,}", figure, "≤ ½ the time", shown <= everything / 2)


def normal(order):
    truth = np.linspace(0, 1, order.size).reshape(order.shape)
    return rn.isotonic(order, np.random.default_rng(0).normal(truth, 0.5))


def binary(size: int):
    return rn.isotonic(
        rn.Order.chain(size), np.random.default_rng(0).random(size) < np.linspace(0, 1, size)
    )


def scattered(size: int, dimension: int):
    rng = np.random.default_rng(0)
    points = rng.random((size, dimension))
    return rn.isotonic(rn.Order.points(points), rng.normal(points.sum(axis=1), 0.5))


def run(quick: bool) -> Iterator[Row]:
    size = 100_000 if quick else 1_000_000
    yield formula(size)
    yield from with_intervals(size)
    yield lattice(10 * size)
    yield intervals("normal chain", lambda n: normal(rn.Order.chain(n)), size, 13)
    yield intervals("0/1 chain", binary, size, 13)
    yield intervals("2-D grid", lambda n: normal(rn.Order.grid((round(n**0.5),) * 2)), size, 20)
    yield intervals("2-D points", lambda n: scattered(n, 2), size // 10, 30)
    yield intervals("4-D points", lambda n: scattered(n, 4), size // 50, 100)
    yield printing(size)
