"""The calls behind the stored checkpoints. A file's name ends with the release that wrote it.

Never write one of these files again: every later release must open them as they are.
"""

from types import SimpleNamespace

import numpy as np
from scipy import stats

import rootn as rn

LIFETIMES = [3.1, 1.7, 0.4, 6.2, 2.5, 4.8, 1.1, 2.9]


def endpoint(x):
    """Fails, flags and gives an unbounded interval, so that the file holds each of those."""
    if x[0] < 0.15:
        raise ValueError("too small")
    flags, high = (("irregular",), np.inf) if x[0] > 0.7 else ((), 2 * x.max())
    return SimpleNamespace(estimate=x.max(), conf_low=x.max(), conf_high=high, flags=flags)


def plain(largest=endpoint, **options):
    """Its estimators make no use of rootn."""
    return rn.study(
        {"largest": largest, "moments": lambda x: [2 * x.sum() / len(x), x.min()]},
        lambda n, rng: rng.random(n),
        truth={"largest": {"end": 1}, "moments": {"end": 1, "start": 0}},
        sizes=[2, 4],
        reps=6,
        measures={"first": lambda result, x: x[0]},
        **options,
    )


def study(**options):
    return rn.study(
        lambda x: rn.mle("norm", x),
        lambda n, rng: rng.normal(3, 2, n),
        truth={"loc": 3, "scale": 2},
        distribution=stats.norm(3, 2),
        sizes=[5, 20],
        reps=6,
        rng=11,
        **options,
    )


def check(**options):
    return rn.mle("gamma", LIFETIMES).check(reps=12, rng=12, alternatives=False, **options)
