"""The two solvers for a general graph, which share no code, against each other."""

import joblib
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rootn import Order
from rootn.models.orders.kernels.flow import project_graph
from rootn.models.orders.kernels.pseudoflow import jobs, project_by_pseudoflow
from rootn.runtime.interpreter import for_job, interpreted, one_off
from rootn.runtime.jit import kernel
from tests.orders.oracle import random_order


def both(graph, y, w):
    ours, failed = project_by_pseudoflow(y, w, graph.starts, graph.heads)
    ours[failed] = np.nan
    return ours, project_graph(y, w, graph.tails, graph.heads)


def noisy(shape, slope, seed=0):
    trend = sum(np.ix_(*(np.linspace(0, 1, n) for n in shape)))
    return slope * trend + np.random.default_rng(seed).normal(0, 0.5, shape)


@given(st.sampled_from(["grid3", "space", "edges", "tree"]), st.integers(0, 2**32))
def test_small_graphs_with_ties_and_holes(kind, seed):
    rng = np.random.default_rng(seed)
    graph = random_order(kind, rng.integers(8, 200), rng)[0].poset.diagram()[0]
    y = (np.arange(graph.size) / 50 + rng.normal(size=(3, graph.size))).round(rng.integers(3))
    w = rng.integers(4, size=y.shape) / 3
    w[:, 0] = 1
    ours, theirs = both(graph, y, w)
    np.testing.assert_allclose(ours[w > 0], theirs[w > 0], rtol=0, atol=1e-13)
    assert (ours[:, graph.tails] <= ours[:, graph.heads]).all()


def test_blocks_large_enough_to_rest_and_to_be_shared_out():
    shape = 44, 42, 40
    y = np.stack([noisy(shape, 1), noisy(shape, 0), noisy(shape, -1), noisy(shape, 0.3) > 0])
    y, w = y.reshape(4, -1), np.random.default_rng(1).uniform(0.5, 2, (4, y[0].size))
    ours, theirs = both(Order.grid(shape).poset.diagram()[0], y, w)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    y, fits = noisy((50, 50, 50), 1), []
    monkeypatch.setattr(joblib, "cpu_count", lambda: 5)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    for threads in "125":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(Order.grid(y.shape).project(y).tobytes())
    assert len(set(fits)) == 1


@pytest.mark.parametrize("length", [1200, 1300])
def test_push_relabel_takes_over_on_a_long_graph(length):
    order, trend = Order.grid((4, 4, length)), np.linspace(0, 9, length)
    y = np.stack([noisy(order.shape, 0) + sign * trend for sign in (-1, 1)]).reshape(2, -1)
    ours, theirs = both(order.poset.diagram()[0], y, np.ones((1, order.size)))
    assert np.isnan(ours[:, 0]).tolist() == [True, False]
    np.testing.assert_allclose(order.project(y), theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_as_python_it_gives_the_same_bits(monkeypatch, seed):
    y, order = noisy((4, 5, 6), 1, seed).round(seed), Order.grid((4, 5, 6))
    w = np.random.default_rng(seed).integers(3, size=y.shape)
    compiled = order.project(y, w)
    monkeypatch.setattr(jobs, "for_job", lambda solver, work: interpreted(solver))
    assert order.project(y, w).tobytes() == compiled.tobytes()


def twice(x):
    return 2 * x


def test_only_a_commands_first_small_jobs_are_spared_compiling(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    double = kernel(twice)
    assert for_job(double, 10) is double
    with one_off():
        assert for_job(double, 10**6) is double
        assert for_job(double, 15_000)(21) == 42
        assert for_job(double, 15_000) is double
    assert not double.signatures
    double(1)
    cached = kernel(twice)
    with one_off():
        assert for_job(cached, 10) is cached
