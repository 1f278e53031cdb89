"""No silent failure: every family's regression against a heavy multistart, in three units."""

import warnings

import numpy as np
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.coverage import _mixtures
from benchmarks.coverage import likelihood_search as samples
from benchmarks.harness import Row

BETA = np.array([0.5, 0.6, -0.4])


def _inflated_nbinom(x, pi, mu, n):
    return np.log(pi * (x == 0) + (1 - pi) * np.exp(stats.nbinom._logpmf(x, n, n / (n + mu))))


def _uniform(x, loc, scale):
    return np.where((x >= loc) & (x <= loc + scale), -np.log(scale), -np.inf)


def _by_mean(eta, n):
    return min(n, 1e6), 1 / (1 + np.exp(eta) / min(n, 1e6))


# From the linear predictor and the constants to the sample's parameters; the constants' truths; and
# their kinds, as for samples ("g" is a gap between locations).
FAMILIES = {
    **{
        name: (lambda eta, s: (eta, s), (2,), "s")
        for name in ("norm", "cauchy", "logistic", "gumbel_r")
    },
    "t": (lambda eta, df, s: (df, eta, s), (3, 2), "ps"),
    "genextreme": (lambda eta, c, s: (c, eta, s), (-0.1, 2), "rs"),
    "uniform": (lambda eta, s: (eta - s / 2, s), (2,), "s"),
    "normal_mixture": (
        lambda eta, w, s, gap, t: (w, eta, s, eta + gap, t),
        (0.4, 1, 3, 1.5),
        "usgs",
    ),
    **{
        name: (lambda eta, c: (c, np.exp(eta)), (1.5,), "p")
        for name in ("lognorm", "weibull_min", "fisk")
    },
    "genpareto": (lambda eta, c: (c, np.exp(eta)), (0.2,), "r"),
    "expon": (lambda eta: (np.exp(eta),), (), ""),
    "gamma": (lambda eta, a: (a, np.exp(eta) / a), (2.5,), "p"),
    "beta": (lambda eta, k: (k * special.expit(eta), k * special.expit(-eta)), (5,), "p"),
    "poisson": (lambda eta: (np.exp(eta),), (), ""),
    "geom": (lambda eta: (special.expit(-eta),), (), ""),
    **{name: (lambda eta: (special.expit(eta),), (), "") for name in ("bernoulli", "binom")},
    "nbinom": (_by_mean, (2,), "p"),
    "zero_inflated_poisson": (lambda eta, pi: (pi, np.exp(eta + 1)), (0.3,), "u"),
    "zero_inflated_nbinom": (lambda eta, pi, n: (pi, np.exp(eta + 1), min(n, 1e6)), (0.3, 3), "up"),
}
# A mixture whose own sample is regular.
APART = (0.4, 1, 6, 1.5)
DENSITIES = {name: row[0] for name, row in samples.FAMILIES.items()} | {
    "uniform": _uniform,
    "zero_inflated_nbinom": _inflated_nbinom,
}
SHIFTED = {"norm", "cauchy", "logistic", "gumbel_r", "t", "genextreme", "uniform", "normal_mixture"}
STRETCHED = {"lognorm", "weibull_min", "fisk", "genpareto", "expon", "gamma"}


def draw(name, size, rng, constants=None):
    parameters, constants = FAMILIES[name][0], constants or FAMILIES[name][1]
    a, b = rng.standard_normal(size), rng.integers(2, size=size) * 1.0
    theta = parameters(BETA[0] + BETA[1] * a + BETA[2] * b, *constants)
    if name == "normal_mixture":
        first = rng.random(size) < theta[0]
        y = np.where(first, rng.normal(*theta[1:3]), rng.normal(*theta[3:]))
    elif name.startswith("zero"):
        pi, mean, *n = theta
        y = rng.poisson(rng.gamma(n[0], mean / n[0]) if n else mean) * (rng.random(size) >= pi)
    elif name in STRETCHED:
        y = getattr(stats, name).rvs(*theta[:-1], scale=theta[-1], random_state=rng)
    else:
        y = getattr(stats, name).rvs(*[10] * (name == "binom"), *theta, random_state=rng)
    return {"a": a, "b": b, "y": y}


def fit(name, table, estimator=rn.mle, formula="y ~ a + b", **options):
    model = rn.regression(formula, name, trials=10 if name == "binom" else None)
    return estimator(model, table, fixed={"loc": 0} if name == "genpareto" else None, **options)


def multistart(name, table, starts, rng):
    """The highest log-likelihood from many simplex searches, scattered widely around the truth."""
    parameters, truth, kinds = FAMILIES[name]
    x = np.column_stack([np.ones(len(table["y"])), table["a"], table["b"]])
    links = {"p": (np.log, np.exp), "s": (np.log, np.exp), "u": (special.logit, special.expit)}
    links = [links.get(kind, (float, float)) for kind in kinds]

    def cost(z):
        constants = [inverse(value) for (_, inverse), value in zip(links, z[3:], strict=True)]
        value = -np.sum(DENSITIES[name](table["y"], *parameters(x @ z[:3], *constants)))
        return value if np.isfinite(value) else 1e300

    centre = np.append(BETA, [link(value) for (link, _), value in zip(links, truth, strict=True)])
    points = [centre + turn * rng.normal(size=len(centre)) for turn in np.linspace(0, 1.5, starts)]
    ends = [
        optimize.minimize(cost, z, method="Nelder-Mead", tol=1e-2)
        for z in points
        if cost(z) < 1e300
    ]
    best = min(ends, key=lambda end: end.fun).x
    return -optimize.minimize(
        cost, best, method="Nelder-Mead", tol=1e-9, options={"maxfev": 4000}
    ).fun


def shortfalls(name, table, best):
    """For each change of units, the fit's flags and its shortfall from ``best``."""
    for factor in (1, 1e-8, 1e8):
        stretch = factor if name in SHIFTED | STRETCHED else 1
        moved = {"a": table["a"] / factor, "b": table["b"] * factor, "y": table["y"] * stretch}
        try:
            found = fit(name, moved)
        except rn.EstimationError:
            yield {"refused"}, np.nan
            continue
        yield set(found.flags), best - found.loglik - len(moved["y"]) * np.log(stretch)


def run(quick):
    with warnings.catch_warnings(action="ignore"):
        designs = [(name, truth) for name, (_, truth, _) in FAMILIES.items()]
        for index, (name, truth) in enumerate([*designs, ("normal_mixture", APART)]):
            outcomes = []
            for sample in range(4 if quick else 30):
                rng = np.random.default_rng([index, sample])
                table = draw(name, 100, rng, truth)
                best = multistart(name, table, 4 + 3 * len(truth), rng)
                if name == "normal_mixture":
                    x = np.c_[np.ones(100), table["a"], table["b"]]
                    best = max(best, _mixtures.highest(x, table["y"], 1500, rng))
                outcomes += shortfalls(name, table, best)
            silent = sum(not flags and not short <= 1e-6 for flags, short in outcomes)
            short = sum(not short <= 1e-6 for _, short in outcomes)
            flagged = np.mean([bool(flags) for flags, _ in outcomes])
            # A sample of these is flagged as a rule, for its moving ends or its many maxima.
            most = 1.0 if name in ("uniform", "normal_mixture") and truth != APART else 0.05
            label = name + " with its components apart" * (truth == APART)
            yield Row(
                f"{label}: short of the maximum, unflagged",
                f"{silent} of {len(outcomes)} ({short} short in all); {100 * flagged:.0f}% flagged",
                "0" + "; ≤ 5% flagged" * (most < 1),
                not silent and flagged <= most,
            )
