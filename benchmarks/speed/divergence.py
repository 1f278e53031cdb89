"""Minimum divergence fits with their default intervals, against what a user could write with scipy.

No package offers them. The peer is one local descent, and gives no interval.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.harness import Row, faster, peak_memory, race, within

ALPHA = 0.5
EXTREMES = {
    "Poisson with mean 1e6": "'poisson', rng.poisson(1e6, 1000)",
    "one count of 1e12": "'poisson', np.append(rng.poisson(3, 1000), 10**12)",
    "geometric with p = 1e-5": "'geom', rng.geometric(1e-5, 1000)",
}


def _ours(x):
    fit = rn.min_divergence("poisson", x, alpha=ALPHA)
    return fit.params[0], fit.conf_int()


def _local(x, pmf):
    """One descent from the median, with no errors."""
    share = np.bincount(x, minlength=60) / len(x)
    support = np.arange(len(share))

    def criterion(log_mean):
        f = pmf(support, np.exp(log_mean[0]))
        return np.sum(f ** (1 + ALPHA)) - (1 + 1 / ALPHA) * share @ f**ALPHA

    return np.exp(optimize.minimize(criterion, [np.log(np.median(x))]).x[0])


def _plain_pmf(k, mean):
    return np.exp(k * np.log(mean) - mean - special.gammaln(k + 1))


def _agree(ours, theirs):
    if not np.isclose(ours, theirs, rtol=1e-3):
        raise AssertionError(f"The estimates differ: {ours} and {theirs}.")


def run(quick: bool) -> Iterator[Row]:
    rng, seconds = np.random.default_rng(0), 0.2 if quick else 1.0
    clean = rng.poisson(5, 100)
    for name, x in {"clean": clean, "10% outliers": np.append(clean[:90], [25] * 10)}.items():
        (ours, (estimate, _)), *peers = race(
            lambda x=x: _ours(x),
            lambda x=x: _local(x, stats.poisson.pmf),
            lambda x=x: _local(x, _plain_pmf),
            seconds=seconds,
        )
        for pmf, (theirs, answer) in zip(("scipy's pmf", "a NumPy pmf"), peers, strict=True):
            _agree(estimate, answer)
            task = f"Poisson, n = 100, {name}, against one scipy.optimize run on {pmf}"
            yield faster(task, ours, theirs, 2)
    x = rng.poisson(5, 10**6 if quick else 10**7)
    (ours, (estimate, _)), (counting, _) = race(
        lambda: _ours(x), lambda: np.bincount(x), seconds=seconds
    )
    _agree(estimate, _local(x, _plain_pmf))
    yield within(f"Poisson, {len(x):.0e} raw counts, against np.bincount", ours, counting, 3)
    for name, arguments in () if quick else EXTREMES.items():
        setup = "import numpy as np, rootn as rn; rng = np.random.default_rng(0)"
        used = peak_memory(f"{setup}; rn.min_divergence({arguments}).summary()")
        yield Row(f"Peak memory, {name}", f"{used / 1e6:.0f} MB", "≤ 1,000 MB", used <= 1e9)
