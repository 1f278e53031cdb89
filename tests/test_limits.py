"""Work past a limit is refused before it takes memory."""

import os
import subprocess
import sys

SCRIPT = """
import resource, sys
import numpy as np
import rootn as rn

O = rn.Order
fit = rn.isotonic(O.chain(3), [1, 3, 2])
law = rn.limit_law(O.chain(1000), np.zeros(1000), np.ones(1000))
huge = lambda *shape: np.broadcast_to(0.0, shape)
study = lambda **size: rn.study(np.mean, lambda n, rng: rng.random(n), truth=0.5, **size)
resource.setrlimit(resource.RLIMIT_DATA, (2**30, resource.getrlimit(resource.RLIMIT_DATA)[1]))
for call in sys.argv[1:]:
    try:
        eval(call)
    except rn.InputError as error:
        print(str(error).split(":")[0])
"""
REFUSED = {
    "O.chain(10**9)": "elements in an order",
    "O.grid((10**5, 10**5))": "elements in an order",
    "O.umbrella(10**10, 5)": "elements in an order",
    "O.edges([(0, 10**12)])": "elements in an order",
    "O.tree(np.broadcast_to(-1, 10**9))": "elements in an order",
    "O.tree(range(-1, 10**9 - 1))": "elements in an order",
    "O.points(range(10**9))": "elements in an order",
    "O.points(huge(10**8, 2))": "elements in an order",
    "O.edges(np.broadcast_to([0, 1], (3 * 10**8, 2)))": "edges in an order",
    "O.grid((2,) * 40)": "dimensions in an order",
    "O.lattice(10**9)": "dimensions in an order",
    "O.chain(3).project(huge(10**10, 3))": "values in one array",
    "rn.isotonic('y ~ x', {'x': huge(10**10), 'y': huge(10**10)})": "values in one array",
    "rn.isotonic(O.chain(30000), huge(30000), cov=huge(30000, 30000))": (
        "rows in a covariance matrix"
    ),
    "rn.isotonic_pmf(O.lattice(4), np.arange(4000).reshape(-1, 4))": (
        "boxes below the observed points of a lattice sample"
    ),
    "rn.isotonic(O.chain(2), [1, 2], counts=10**9, quantile=0.5).check()": (
        "observations of a quantile fit that check() redraws"
    ),
    "rn.isotonic_distribution(O.grid((300, 300)), np.arange(90000))": (
        "distinct responses times elements in a distribution"
    ),
    "rn.mle('norm', huge(10**10))": "values in one array",
    "rn.min_divergence('poisson', range(10**10))": "values in one array",
    "rn.mle(rn.regression('y ~ C(y)'), {'y': np.arange(10**5)})": "parameters",
    "rn.el_test(lambda x, t: huge(10**5, 2000), [1.0], [0.0])": "estimating equations",
    "fit.check(reps=10**9)": "replications",
    "fit.test_trend(reps=10**9)": "replications",
    "fit.check(n_jobs=10**6)": "workers",
    "law.sample(10**7)": "values in one array",
    "study(sizes=[10], reps=10**9)": "replications",
    "study(sizes=range(1, 10**9), reps=1)": "replications",
}


def test_refusals_under_a_cap_on_memory():
    command = [sys.executable, "-c", SCRIPT, *REFUSED]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each has a buffer of its own.
    run = subprocess.run(command, env=one_thread, capture_output=True, text=True, timeout=300)
    assert not run.returncode, run.stdout + run.stderr
    assert run.stdout.splitlines() == [f"Too many {what}" for what in REFUSED.values()]
