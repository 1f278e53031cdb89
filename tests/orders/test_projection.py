import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from rootn import Order
from rootn.models.orders import Box, Graph, Points
from tests.orders.oracle import KINDS, dominance, exact_projection, random_order
from tests.support import REFERENCE

CASES = json.loads((REFERENCE / "isotonic" / "cases.json").read_text())
seeds = st.integers(0, 2**32)
every_kind = pytest.mark.parametrize("kind", KINDS)


def assert_close(actual, expected, tolerance=1e-13):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def wide_weights(rng, size):
    return 10 ** rng.uniform(-6, 6, size)


def by_flow(pairs, size):
    """The projection beside a separate wide graph, which only a flow can solve."""
    spokes = [(size + i, size + 10 + j) for i in range(10) for j in range(10)]
    order = Order.edges(np.concatenate([pairs, spokes]), size + 20)
    return lambda y, w: order.project(np.pad(y, (0, 20)), np.pad(w, (0, 20), "edge"))[:size]


def grid_pairs(shape):
    cells = np.arange(np.prod(shape)).reshape(shape)
    along = [np.moveaxis(cells, axis, 0) for axis in range(len(shape))]
    return np.concatenate([np.column_stack([a[:-1].ravel(), a[1:].ravel()]) for a in along])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_cases(case):
    y, size = np.array(case["y"]), len(case["y"])
    orders = [Order.edges(case["edges"], size)]
    if "shape" in case:
        orders.append(Order.grid(case["shape"], case["increasing"]))
    if "points" in case:
        orders.append(Order.points(case["points"]))
    if "peak" in case:
        orders.append(Order.umbrella(size, case["peak"]))
    for order in orders:
        assert_close(order.project(y, case["w"]), case["expected"], 1e-13 * np.ptp(y))


@every_kind
@given(seeds)
def test_matches_rational_arithmetic(kind, seed):
    rng = np.random.default_rng(seed)
    order, below = random_order(kind, int(rng.integers(1, 10)), rng)
    # Near ties, at which a heavy element's rounding error would misplace a light one.
    y = rng.integers(3, size=order.size) + rng.choice([0, 1e-9, 1e-5, 1]) * rng.random(order.size)
    w = wide_weights(rng, order.size) if seed % 2 else rng.integers(1, 5, order.size) * 1.0
    assert_close(order.project(y, w), exact_projection(below, y, w))


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2)])
def test_a_light_element_beside_heavy_ones_keeps_its_value(shape):
    # All but the last pool to a mean that is no float. The last is just above that mean.
    size = np.prod(shape)
    y, w = (
        np.r_[1.0, np.zeros(size - 2), 1 / (size - 1) + 1e-9],
        np.r_[np.full(size - 1, 1e6), 1e-6],
    )
    assert_close(Order.grid(shape).project(y, w), np.r_[np.full(size - 1, 1 / (size - 1)), y[-1]])


@pytest.mark.parametrize("shape", [(2, 2), (2, 2, 2)])
@given(seeds)
def test_an_almost_weightless_element_is_not_drawn_into_a_block(shape, seed):
    rng = np.random.default_rng(seed)
    y, w = -np.sort(rng.normal(size=np.prod(shape))), rng.uniform(1, 2, np.prod(shape))
    free = -(seed % 2)
    y[free], w[free] = 9 if free else -9, 1e-100
    expected = exact_projection(dominance(np.argwhere(np.ones(shape))), y, w)
    assert expected[free] == y[free]
    assert_close(Order.grid(shape).project(y, w), expected)


@every_kind
@pytest.mark.parametrize("seed", range(3))
def test_no_upper_set_could_be_raised(kind, seed):
    rng = np.random.default_rng(seed)
    order, below = random_order(kind, 150, rng)
    y, w = below.mean(axis=0) + rng.normal(0, 0.3, order.size), rng.uniform(0.1, 3, order.size)
    fitted = order.project(y, w)
    i, j = np.nonzero(below)
    assert (fitted[i] <= fitted[j]).all()
    labels = np.unique(fitted, return_inverse=True)[1]
    assert_close(np.bincount(labels, w * (y - fitted)), 0, 1e-12)
    identity = sparse.identity(order.size, format="csr")
    best = optimize.linprog(-w * (y - fitted), identity[i] - identity[j], 0 * i, bounds=(0, 1))
    assert best.status == 0
    assert -best.fun < 1e-9


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    "shape", [(3000,), (6, 10), (40, 50), (2, 900), (900, 2), (2, 1300, 2), (3, 3, 600)]
)
def test_kernels_agree(shape, wide):
    rng = np.random.default_rng(1)
    cells, pairs = np.argwhere(np.ones(shape)), grid_pairs(shape)
    size = len(cells)
    y = np.sin(4 * (cells / shape).sum(axis=1)) + rng.normal(0, 0.3, size)
    w = wide_weights(rng, size) if wide else rng.uniform(1, 2, size)
    expected = by_flow(pairs, size)(y, w)
    assert_close(Order.grid(shape).project(y, w), expected)
    shuffle = rng.permutation(size)
    relabelled = Order.edges(np.argsort(shuffle)[pairs])
    assert_close(relabelled.project(y[shuffle], w[shuffle]), expected[shuffle])
    assert_close(Order.points(cells[shuffle]).project(y[shuffle], w[shuffle]), expected[shuffle])


@pytest.mark.parametrize("d", [2, 3, 7])
def test_points_agree_with_all_their_pairs(d):
    rng = np.random.default_rng(d)
    X = rng.integers(300, size=(700, d))
    y, w = X.mean(axis=1) / 300 + rng.normal(0, 0.3, 700), wide_weights(rng, 700)
    assert_close(Order.points(X).project(y, w), by_flow(np.argwhere(dominance(X)), 700)(y, w))


def test_one_continuous_and_three_binary_coordinates():
    rng = np.random.default_rng(2)
    x, flags = rng.permutation(6000), rng.integers(2, size=(6000, 3))
    y, w = rng.normal(size=6000) + flags.mean(axis=1) * x / 6000, rng.uniform(1, 2, 6000)
    cells = np.ravel_multi_index((x, *flags.T), (6000, 2, 2, 2))
    full_y, full_w = np.zeros(48000), np.zeros(48000)
    full_y[cells], full_w[cells] = y, w
    expected = by_flow(grid_pairs((6000, 2, 2, 2)), 48000)(full_y, full_w)[cells]
    assert_close(Order.points(np.column_stack([flags, x])).project(y, w), expected)


def test_two_layers_are_joined_without_all_pairs():
    n, rng = 3000, np.random.default_rng(0)
    layer = np.column_stack([np.arange(n), -np.arange(n), rng.permutation(n)])
    order = Order.points(np.concatenate([layer, layer + 2 * n]))
    assert len(order.poset.diagram()[0].heads) < n * n / 20
    # Each low point is below each high one: the fit clips both layers at one level.
    low, high = rng.normal(size=(2, n))
    level = optimize.brentq(
        lambda t: np.maximum(low - t, 0).sum() - np.maximum(t - high, 0).sum(), -9, 9, xtol=1e-15
    )
    expected = np.r_[np.minimum(low, level), np.maximum(high, level)]
    assert_close(order.project(np.r_[low, high]), expected)


@pytest.mark.parametrize("increasing", [True, False])
def test_long_chains_match_scipy(increasing):
    rng = np.random.default_rng(0)
    n = 20_000
    trend, w = np.linspace(0, 1, n), rng.uniform(0.5, 2, n)
    pairs = np.column_stack([np.arange(n - 1), np.arange(1, n)])[:, :: 1 if increasing else -1]
    orders = [Order.chain(n, increasing), Order.edges(pairs), Order.grid((1, n, 1), increasing)]
    orders.append(Order.umbrella(n, n - 1 if increasing else 0))
    for y in (trend, -trend, trend + rng.normal(size=n), np.round(rng.normal(size=n))):
        expected = optimize.isotonic_regression(y, weights=w, increasing=increasing).x
        for order in orders:
            assert_close(order.project(y, w), expected)


def test_a_deep_tree_needs_no_recursion():
    # A spine with a leaf at each step. The leaves lie far above, so the spine is a chain.
    n = 100_001
    y = np.random.default_rng(0).normal(size=n) + 100 * (np.arange(n) % 2)
    fitted = Order.tree(np.maximum((np.arange(n) - 1) // 2 * 2, -1)).project(y)
    assert_close(fitted[::2], optimize.isotonic_regression(y[::2]).x)
    assert (fitted[1::2] == y[1::2]).all()


@every_kind
@given(seeds)
def test_sum_is_kept_and_error_is_reduced(kind, seed):
    rng = np.random.default_rng(seed)
    order, below = random_order(kind, 70, rng)
    truth, w = rng.random(order.size) @ below / 10, wide_weights(rng, order.size)
    truth = np.where(below, truth[:, None], 0).max(axis=0)
    y = truth + rng.normal(size=order.size)
    fitted = order.project(y, w)
    assert w @ fitted == pytest.approx(w @ y, abs=1e-13 * w.sum())
    for power in (1, 2, 4):
        assert w @ np.abs(fitted - truth) ** power <= w @ np.abs(y - truth) ** power * (1 + 1e-12)
    assert (order.project(fitted, w) == fitted).all()


@every_kind
@pytest.mark.parametrize("wide", [False, True])
def test_units_do_not_matter(kind, wide):
    rng = np.random.default_rng(3)
    order, below = random_order(kind, 200, rng)
    y = (below.mean(axis=0) + rng.normal(size=order.size) + 1e9) - 1e9
    w = wide_weights(rng, order.size) if wide else rng.uniform(1, 2, order.size)
    fitted = order.project(y, w)
    for scale in (1e-300, 1e-8, 1e8, 1e300):
        assert_close(order.project(scale * y, w) / scale, fitted)
        assert_close(order.project(y, scale * w), fitted)
    assert_close(order.project(y + 1e9, w) - 1e9, fitted, np.spacing(1e9))


@pytest.mark.parametrize("shape", [(600,), (5, 5), (20, 30), (8, 8, 8)])
def test_small_values_stay_exact_beside_huge_ones(shape):
    y = np.exp(np.linspace(-300, 300, np.prod(shape)))
    y[:2] = y[1::-1]
    expected = np.r_[y[:2].mean(), y[:2].mean(), y[2:]]
    np.testing.assert_allclose(Order.grid(shape).project(y), expected, rtol=1e-15)


@every_kind
@given(seeds)
def test_an_element_without_weight_gets_the_midpoint(kind, seed):
    rng = np.random.default_rng(seed)
    order, below = random_order(kind, 9, rng)
    seen = rng.random(order.size) < 0.6
    seen[rng.integers(order.size)] = True
    y = np.where(seen, rng.normal(size=order.size), 1e300)
    known = exact_projection(below[seen][:, seen], y[seen], np.ones(seen.sum()))
    low = np.where(below[seen].T, known, known.min()).max(axis=1)
    high = np.where(below[:, seen], known, known.max()).min(axis=1)
    assert_close(order.project(y, seen), (low + high) / 2)


@every_kind
def test_a_batch_is_its_problems_one_by_one(kind):
    rng = np.random.default_rng(4)
    order, _ = random_order(kind, 80, rng)
    y = rng.normal(size=(2, 3, *order.shape))
    y[0, 0] *= 1e-200
    y[1, 1] += 1e9
    for w in (
        None,
        rng.random(order.shape),
        rng.integers(3, size=y.shape),
        rng.random(y.shape[1:]),
    ):
        each = np.broadcast_to(1 if w is None else w, y.shape)
        batch = order.project(y, w)
        for at in np.ndindex(2, 3):
            np.testing.assert_allclose(batch[at], order.project(y[at], each[at]), rtol=1e-12)
    assert order.project(y[:0]).shape == y[:0].shape


@every_kind
def test_inputs_are_not_changed_or_kept_and_orders_pickle(kind):
    rng = np.random.default_rng(5)
    order, _ = random_order(kind, 40, rng)
    y, w = rng.normal(size=order.size), rng.random(order.size)
    y.flags.writeable = w.flags.writeable = False
    before = pickle.dumps(order)
    fitted = order.project(y, w)
    assert not np.shares_memory(fitted, y)
    assert pickle.dumps(order) == before
    assert (pickle.loads(before).project(y, w) == fitted).all()


def test_later_changes_to_the_points_do_not_reach_the_order():
    X = np.array([[0.0, 0], [1, 2], [2, 1]])
    order = Order.points(X)
    X[:] = 0
    assert order.project([2, 0, 3]).tolist() == [1, 1, 3]
    assert order.columns[1].tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([0, 1, 1, 2, 3], [0, 0, 1, 0, 1], [0, 1 / 3, 1 / 3, 1 / 3, 1]),
        ([0, 4e-320, 4e-314, 1], [1, 2, 3, 4], [1, 2, 3, 4]),
        (np.arange(1, 5) * 1e-16, [1, 2, 3, 4], [1, 2, 3, 4]),
        ([2**60 + 1, 2**60], [2, 1], [2, 1]),
        ([0.0, -0.0], [1, 2], [1.5, 1.5]),
    ],
)
def test_only_equal_points_are_tied(x, y, expected):
    assert_close(Order.points(x).project(y), expected)


def test_the_order_finds_its_simplest_form():
    x, cells = np.random.default_rng(0).random(50), np.argwhere(np.ones((6, 7)))
    assert Order.points(np.column_stack([x, -x, 0 * x]), [True, False, True]).poset.shape == (50,)
    assert Order.points(cells[::3] * 0.1).poset.shape == (6, 7)
    assert isinstance(Order.edges([(2, 1), (1, 0), (2, 0)]).poset, Box)
    assert isinstance(Order.points(np.column_stack([x, x[::-1]])).poset, Points)
    umbrella = Order.umbrella(9, 4).poset
    assert isinstance(umbrella, Graph)
    assert umbrella.is_forest


@pytest.mark.parametrize("slope", [-1, 0, 3])
def test_a_long_grid_agrees_with_its_batch(slope):
    # A lone problem starts from the flow along each line, and a batch from none.
    rng, order = np.random.default_rng(0), Order.grid((4, 300, 4))
    y = rng.normal(slope * np.linspace(0, 1, 300)[:, None], 1, order.shape)
    weights = rng.uniform(0.1, 1, order.shape)
    expected = order.project([y, y], weights)[1]
    np.testing.assert_allclose(order.project(y, weights), expected, rtol=0, atol=1e-12)
