"""One-parameter counts with ``cov_type="model"``: coverage by enumeration of every total."""

import warnings

import numpy as np
from scipy import stats

import rootn as rn
from benchmarks.harness import Row


def _binomial(size):
    def fit(total):
        return rn.mle("bernoulli", [0, 1], counts=[size - total, total], cov_type="model")

    return (
        fit,
        np.arange(size + 1),
        np.linspace(0.001, 0.999, 2000),
        lambda t, p: stats.binom.pmf(t, size, p),
    )


SETTINGS = {
    "Poisson, expected total 0.1 to 30": (
        lambda total: rn.mle("poisson", [total], cov_type="model"),
        np.arange(80),
        np.linspace(0.1, 30, 3000),
        stats.poisson.pmf,
    ),
    **{f"binomial, n = {size}": _binomial(size) for size in (10, 30, 100)},
    "geometric, n = 5, p from 0.1 to 0.95": (
        lambda total: rn.mle("geom", [1, 1, 1, 1, 1 + total], cov_type="model"),
        np.arange(300),
        np.linspace(0.1, 0.95, 2000),
        lambda t, p: stats.nbinom.pmf(t, 5, p),
    ),
}


def enumerated(name):
    """The lowest coverage over the truths, and the mean width over the profile's."""
    fit, totals, truths, pmf = SETTINGS[name]
    with warnings.catch_warnings(action="ignore", category=rn.FitWarning):
        fits = [fit(total) for total in totals]
    own, profile = (np.array([f.conf_int(method=m)[0] for f in fits]) for m in (None, "profile"))
    chances = pmf(totals, truths[:, None])
    covers = (own[:, 0] <= truths[:, None]) & (truths[:, None] <= own[:, 1])
    widths = [(chances @ np.ptp(limits, axis=1)).mean() for limits in (own, profile)]
    return (chances * covers).sum(axis=1).min(), widths[0] / widths[1]


def run(quick):
    for name in SETTINGS:
        lowest, width = enumerated(name)
        figure = f"at least {100 * lowest:.2f}%; {width:.2f}× the width of profile"
        yield Row(name, figure, "≥ 95%; ≤ 1.12×", lowest >= 0.95 and width <= 1.12)
