"""The projection and the limit law, against SciPy and Clarabel.

Data are the sum of the coordinates on [0, 1], plus normal noise with standard deviation 0.5.
Our times include building the order and checking the input; Clarabel is handed its matrices.
"""

import os
import time
from unittest import mock

import numpy as np
from scipy.optimize import isotonic_regression

import rootn as rn
from benchmarks.coverage.limit_law import PAPER_PMF
from benchmarks.harness import Row, faster, peak_memory, race, within
from benchmarks.speed._clarabel import covering_edges, grid_edges, solver

# Clarabel's default tolerances leave errors of this order.
LOOSE = 5e-3


def run(quick):
    rng = np.random.default_rng(0)
    yield from chains_and_planes(rng, quick)
    yield from small_problems(rng, quick)
    yield from cubes(rng, quick)
    yield two_cores(rng, quick)
    yield from points(rng, quick)
    yield from awkward_shapes(rng, quick)
    if not quick:
        yield from memory()


def on_grid(rng, shape, batch=()):
    return sum(np.ix_(*(np.linspace(0, 1, n) for n in shape))) + rng.normal(0, 0.5, batch + shape)


def project(y):
    return rn.Order.grid(y.shape).project(y)


def agree(ours, theirs, tolerance):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def certify(y, fitted):
    """Where no peer can finish: the fit is monotone, and each level is the mean of its data."""
    assert all((np.diff(fitted, axis=axis) >= 0).all() for axis in range(y.ndim))
    levels, labels = np.unique(fitted.ravel(), return_inverse=True)
    agree(np.bincount(labels, y.ravel()) / np.bincount(labels), levels, 1e-10)


def against_clarabel(task, y, target):
    peer = solver(grid_edges(y.shape), y.size)
    (ours, fitted), (theirs, answer) = race(lambda: project(y), lambda: peer(y))
    agree(fitted, answer, LOOSE)
    return faster(f"{task}, against Clarabel", ours, theirs, target)


def chains_and_planes(rng, quick):
    side = 316 if quick else 1000
    line, square = on_grid(rng, (side**2,)), on_grid(rng, (side, side))
    (chain, fitted), (scipy, answer), (grid, surface) = race(
        lambda: project(line), lambda: isotonic_regression(line).x, lambda: project(square)
    )
    agree(fitted, answer, 1e-12)
    certify(square, surface)
    yield faster(f"chain of {side**2:,}, against SciPy", chain, scipy, 1.2)
    yield within(f"grid {side}², against SciPy's chain of as many values", grid, scipy, 8)
    yield against_clarabel("grid 100²", on_grid(rng, (100, 100)), 150)


def small_problems(rng, quick):
    """Clarabel's loop is timed on the first problems, and scaled to them all."""
    size, looped = 10_000 if quick else 100_000, 500
    y, order = on_grid(rng, (5, 5), (size,)), rn.Order.grid((5, 5))
    peer = solver(grid_edges((5, 5)), 25)
    (ours, fitted), (theirs, answers) = race(
        lambda: order.project(y), lambda: [peer(one) for one in y[:looped]]
    )
    agree(fitted[:looped], answers, LOOSE)
    yield faster(
        f"a batch of {size:,} 5×5 grids, against Clarabel", ours, theirs * size / looped, 150
    )

    p, edges = PAPER_PMF.ravel(), grid_edges((5, 5))[:, ::-1]
    cov = np.diag(p) - np.outer(p, p)
    peer = solver(edges[p[edges[:, 0]] == p[edges[:, 1]]], 25)
    z = rng.multivariate_normal(np.zeros(25), cov, looped)

    def law():
        return rn.limit_law(rn.Order.grid((5, 5), increasing=False), PAPER_PMF, cov)

    (ours, _), (theirs, answers) = race(
        lambda: law().sample(size, rng=0), lambda: [peer(one) for one in z]
    )
    agree(law().phi(z), answers, LOOSE)
    task = f"{size:,} draws of the 5×5 limit law, against Clarabel"
    yield faster(task, ours, theirs * size / looped, 150)


def cubes(rng, quick):
    yield against_clarabel("grid 22³", on_grid(rng, (22, 22, 22)), 200)
    sides = (22, 46) if quick else (46, 100)
    small, large = (on_grid(rng, (side,) * 3) for side in sides)
    (base, _), (ours, fitted) = race(lambda: project(small), lambda: project(large))
    certify(large, fitted)
    yield within(f"grid {sides[1]}³, against {sides[0]}³", ours, base, 20)


def two_cores(rng, quick):
    """By the clock, so the machine must be otherwise idle."""
    y, seconds, fits = on_grid(rng, (46 if quick else 100,) * 3), {}, {}
    for threads in "12" * 3:
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=threads, NUMBA_NUM_THREADS=threads):
            began = time.perf_counter()
            fits[threads] = project(y)
            seconds[threads] = min(time.perf_counter() - began, seconds.get(threads, np.inf))
    agree(fits["2"], fits["1"], 0)
    return faster(f"grid {len(y)}³ on two cores, against one", seconds["2"], seconds["1"], 1.5)


def points(rng, quick):
    for d in (2, 4):
        X = rng.random((1000 if quick else 2000, d))
        y = X.sum(axis=1) + rng.normal(0, 0.5, len(X))
        peer = solver(covering_edges(X), len(X))
        (ours, fitted), (theirs, answer) = race(
            lambda X=X, y=y: rn.Order.points(X).project(y), lambda y=y, peer=peer: peer(y)
        )
        agree(fitted, answer, LOOSE)
        yield faster(f"{len(X):,} points in {d}-D, against Clarabel", ours, theirs, 100)


def awkward_shapes(rng, quick):
    """Ten times the size would take a quadratic method a hundred times as long."""

    def comb(n):
        return rn.Order.tree(np.maximum((np.arange(n) - 1) // 2 * 2, -1))

    def shuffled_chain(n):
        return rn.Order.edges(rng.permutation(np.column_stack([np.arange(n - 1), np.arange(1, n)])))

    def hub(n):
        ends = np.column_stack([np.arange(n), np.full(n, n // 2)])
        return rn.Order.edges(np.sort(ends, axis=1))

    shapes = {
        "a chain given as edges": shuffled_chain,
        "a deep tree": comb,
        "a 2×n grid": lambda n: rn.Order.grid((2, n // 2)),
        "an n×2×2 grid": lambda n: rn.Order.grid((n // 4, 2, 2)),
        "a 5×5×n grid": lambda n: rn.Order.grid((5, 5, n // 25)),
        "a hub": hub,
    }
    n = 2_000 if quick else 6_000

    def task(build, size):
        trend, noise = np.linspace(0, 1, size), rng.normal(size=size)
        y = np.array([trend, -trend, np.exp(600 * trend), noise, noise - 2 * trend])
        return lambda: build(size).project(y)

    for name, build in shapes.items():
        (base, _), (ours, _) = race(task(build, n), task(build, 10 * n), seconds=0.2)
        yield within(f"{name}, awkward data, {10 * n:,} values against {n:,}", ours, base, 25)


def memory():
    setups = {
        "100,000 points in 2-D": "X = rng.random((100_000, 2)); order = rn.Order.points(X)",
        "20,000 points in 4-D": "X = rng.random((20_000, 4)); order = rn.Order.points(X)",
        "grid 100³": "order = rn.Order.grid([100] * 3); X = np.argwhere(np.ones(order.shape)) / 99",
    }
    for name, setup in setups.items():
        peak = peak_memory(
            f"import numpy as np, rootn as rn; rng = np.random.default_rng(0); {setup}\n"
            "order.project(X.sum(axis=1) + rng.normal(0, 0.5, len(X)))"
        )
        yield Row(
            f"{name}, peak memory of the process", f"{peak / 1e9:.2f} GB", "< 2 GB", peak < 2e9
        )
