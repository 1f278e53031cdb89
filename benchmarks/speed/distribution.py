"""`isotonic_distribution` against the isodistrreg package, whose wheels need Python 3.13.

Data are the sum of the coordinates on [0, 1], plus normal noise with standard deviation 0.5. Both
fits are timed from the raw arrays, and their distribution functions are compared.
"""

from importlib.util import find_spec

import numpy as np

import rootn as rn
from benchmarks.harness import Row, faster, peak_memory, race, within

# The peer keeps single precision, and solves several predictors by an iterative method.
AGREEMENT = {1: 1e-5, 2: 5e-3}


def run(quick):
    rng = np.random.default_rng(0)
    yield against_peer("a chain of 10,000", *sample(rng, 10_000, 1), 5)
    n = 300 if quick else 1000
    yield against_peer(f"{n:,} points in 2-D", *sample(rng, n, 2), 20)
    n = 10_000 if quick else 100_000
    # The time goes as n log² n, which is 16× here; a quadratic method would take 100×.
    for name, slope in (("a trend", 1), ("no trend", 0)):
        small, large = sample(rng, n // 10, 1, slope), sample(rng, n, 1, slope)
        (base, _), (ours, _) = race(lambda s=small: fit(*s), lambda s=large: fit(*s))
        yield within(f"a chain of {n:,} with {name}, against {n // 10:,}", ours, base, 25)
    peak = peak_memory(
        f"import numpy as np, rootn as rn; rng = np.random.default_rng(0); x = rng.random({n})\n"
        f"y = x + rng.normal(0, 0.5, {n})\n"
        "law = rn.isotonic_distribution('y ~ x', {'x': x, 'y': y})\n"
        "law.cdf(x, y), law.predict(x, quantile=0.9), law.crps(x, y)"
    )
    task = f"a chain of {n:,}, fitted, predicted and scored: peak memory of the process"
    yield Row(task, f"{peak / 1e9:.2f} GB", "< 1 GB", peak < 1e9)


def sample(rng, n, d, slope=1):
    X = rng.random((n, d))
    return X, slope * X.sum(axis=1) + rng.normal(0, 0.5, n)


def fit(X, y):
    return rn.isotonic_distribution(rn.Order.points(X), y)


def against_peer(name, X, y, target):
    task = f"{name}, against isodistrreg"
    if find_spec("isodistrreg") is None:
        return Row(task, "not measured: install isodistrreg", f"≥ {target}× the speed", False)
    from isodistrreg import IDR

    (ours, law), (theirs, peer) = race(lambda: fit(X, y), lambda: IDR(y, X))
    rows, levels = X[:200], law.thresholds
    between = ((levels[1:] + levels[:-1]) / 2)[:: len(y) // 50]
    answers = np.column_stack([peer.cdf_at(rows, t) for t in between])
    np.testing.assert_allclose(law.cdf(rows, [between]), answers, atol=AGREEMENT[X.shape[1]])
    return faster(task, ours, theirs, target)
