"""`mle`'s default intervals for clusters, time series and survey weights.

Within a cluster, errors correlate 0.3 and the predictor 0.5. Poisson and logistic truths are
averages over the clusters' effects.
"""

import numpy as np
from scipy import signal, special, stats

import rootn as rn
from benchmarks.atlas.settings import Parameter, Setting, Width, measure

INTERCEPT, SLOPE = Parameter("Intercept", 1.0), Parameter("x", 0.5)


def sizes(count, equal):
    return np.full(count, 10) if equal else np.geomspace(2, 51, count).round().astype(int)


def correlated(rng, cluster, share):
    shared = rng.standard_normal(cluster.max() + 1)[cluster]
    return np.sqrt(share) * shared + np.sqrt(1 - share) * rng.standard_normal(len(cluster))


def clustered_table(rng, sizes, treated=0, treated_spread=1.0):
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    x = correlated(rng, cluster, 0.5)
    if treated:
        x = 1.0 * np.isin(cluster, rng.choice(len(sizes), treated, replace=False))
    errors = correlated(rng, cluster, 0.3) * np.where(x == 1, treated_spread, 1)
    return {"g": cluster, "x": x, "y": 1 + 0.5 * x + errors}


def _cr1(fit, quantity):
    """The usual cluster-robust t interval, from the table that the fit was made of."""
    table = fit.table
    x = np.column_stack([np.ones(len(table["x"])), table["x"]])
    inverse, (size, count) = np.linalg.inv(x.T @ x), (len(x), table["g"].max() + 1)
    moves = (x @ inverse[1]) * (table["y"] - x @ inverse @ x.T @ table["y"])
    variance = (
        (np.bincount(table["g"], moves) ** 2).sum() * count / (count - 1) * (size - 1) / (size - 2)
    )
    return 0.0, 2 * stats.t.ppf(0.975, count - 1) * np.sqrt(variance)


def _linear(name, sizes, formula="y ~ x", width=None, **design):
    def fit(rng):
        table = clustered_table(rng, sizes, **design)
        fitted = rn.mle(rn.regression(formula), table, cluster="g")
        vars(fitted)["table"] = table
        return fitted

    quantities = [SLOPE] if "C(g)" in formula else [SLOPE, INTERCEPT]
    least = 92 if design.get("treated") else 93.5
    return Setting(name, fit, quantities, least, width=width, floors={"Intercept": 92})


def _counts(family, equal):
    def fit(rng):
        cluster = np.repeat(np.arange(12), sizes(12, equal))
        x = correlated(rng, cluster, 0.5)
        if family == "poisson":
            y = rng.poisson(np.exp(1 + 0.5 * x + rng.normal(-0.125, 0.5, 12)[cluster]))
        else:
            y = special.ndtr(correlated(rng, cluster, 0.3)) < special.expit(1 + 0.5 * x)
        return rn.mle(rn.regression("y ~ x", family), {"x": x, "y": y}, cluster=cluster)

    name = f"{family}, 12 {'equal' if equal else 'unequal'} clusters"
    return Setting(name, fit, [SLOPE, INTERCEPT], 93.5, floors={"Intercept": 92})


def autoregression(rng, size, rho):
    return signal.lfilter([1], [1, -rho], rng.standard_normal(size + 200))[200:]


def _series_mean(size, rho):
    def fit(rng):
        return rn.mle("norm", autoregression(rng, size, rho), serial=True)

    return Setting(f"series, n = {size}, ρ = {rho}", fit, [Parameter("loc", 0)], 93)


def _series_slope(size, rho):
    """The scores' correlation is the product of the predictor's and the errors'."""

    def fit(rng):
        x, errors = (autoregression(rng, size, np.sqrt(rho)) for _ in range(2))
        return rn.mle(rn.regression("y ~ x"), {"x": x, "y": 0.5 * x + errors}, serial=True)

    return Setting(f"regression on a series, n = {size}, ρ = {rho}", fit, [SLOPE], 93)


def _strata(rng):
    """Two strata of one size with errors of mean ±1, the first sampled five times as densely."""
    dense = rng.random(200) < 5 / 6
    x = rng.standard_normal(200)
    y = 1 + 0.5 * x + np.where(dense, 1, -1) + rng.standard_normal(200)
    return rn.mle(rn.regression("y ~ x"), {"x": x, "y": y}, weights=np.where(dense, 1, 5))


def _spread(rng):
    """Ten coefficients absorb a sixth of the variance of 60 rows."""
    table = {name: rng.standard_normal(60) for name in "abcdefhijy"}
    model = rn.regression("y ~ " + " + ".join("abcdefhij"))
    return rn.mle(model, table, cluster=np.arange(60) // 2)


SETTINGS = [
    Setting("σ beside ten coefficients, 30 pairs", _spread, [Parameter("scale", 1.0)], 93),
    *(
        _linear(
            f"{count} {'equal' if equal else 'unequal'} clusters",
            sizes(count, equal),
            width=Width("CR1", 1.25, _cr1) if count == 50 else None,
        )
        for count in (6, 12, 50)
        for equal in (True, False)
    ),
    _linear("50 clusters, one with half the rows", np.append(sizes(49, True), 490)),
    _linear("3 treated of 12 clusters", sizes(12, True), treated=3),
    _linear("3 treated of 12, with twice the spread", sizes(12, True), treated=3, treated_spread=2),
    _linear("3 treated of 50 unequal clusters", sizes(50, False), treated=3),
    _linear("fixed effects, 12 unequal clusters", sizes(12, False), "y ~ x + C(g)"),
    *(_counts(family, equal) for family in ("bernoulli", "poisson") for equal in (True, False)),
    *(
        _series_mean(*design)
        for design in ((100, 0), (100, 0.5), (100, 0.8), (400, 0.5), (400, 0.8))
    ),
    *(_series_slope(size, rho) for size in (100, 400) for rho in (0.5, 0.8)),
    Setting("two strata sampled 5:1, n = 200", _strata, [SLOPE, INTERCEPT], 93),
]


def run(quick):
    return measure(SETTINGS, quick)
