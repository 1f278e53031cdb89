"""How far the expansion of r* is from r* itself, wherever it is allowed to stand in."""

import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import rootn as rn
from benchmarks.harness import Row
from rootn.inference.methods.expansion import Expansion
from rootn.inference.methods.rstar import RStar
from rootn.optimize.targets import Parameters

PREDICTORS = {
    "normal": lambda n, rng: rng.normal(size=n),
    "skewed": lambda n, rng: rng.lognormal(0, 1.5, n) / 3,
    "rare": lambda n, rng: 1.0 * (np.arange(n) < n // 25),
}
# Each family, its options, and a response. The predictor's effect is capped, so the model is wrong
# in the skewed design's remote rows.
DESIGNS = {
    "logistic": ("bernoulli", {}, lambda e, rng: rng.binomial(1, special.expit(e))),
    "rare events": ("bernoulli", {}, lambda e, rng: rng.binomial(1, special.expit(e - 4))),
    "probit": (
        "bernoulli",
        {"link": "probit"},
        lambda e, rng: rng.binomial(1, special.ndtr(e - 1)),
    ),
    "binomial": ("binom", {"trials": 5}, lambda e, rng: rng.binomial(5, special.expit(e - 2))),
    "poisson": ("poisson", {}, lambda e, rng: rng.poisson(np.exp(e - 3))),
    "poisson levels": ("poisson", {}, lambda e, rng: rng.poisson(np.exp(e - 1))),
    "negative binomial": ("nbinom", {}, lambda e, rng: rng.negative_binomial(2, special.expit(-e))),
    "zero-inflated": (
        "zero_inflated_poisson",
        {},
        lambda e, rng: rng.poisson(np.exp(e + 1)) * (rng.random(len(e)) < 0.7),
    ),
    "overdispersed gamma": ("gamma", {}, lambda e, rng: rng.lognormal(e)),
    "censored weibull": ("weibull_min", {}, lambda e, rng: np.exp(e) * rng.weibull(1.5, len(e))),
    "t": ("t", {}, lambda e, rng: e + rng.standard_t(3, len(e))),
    "varying scale": (
        "norm",
        {"formulas": {"scale": "~ z"}},
        lambda e, rng: rng.normal(e, np.exp(e / 2)),
    ),
}


def fit(name, kind, size, rng):
    family, options, draw = DESIGNS[name]
    table = pd.DataFrame(
        {
            "x": PREDICTORS[kind](size, rng),
            "z": rng.normal(size=size),
            "v": rng.exponential(size=size),
        }
    )
    table["y"], event = draw(0.4 * np.minimum(table["x"], 6) + 0.3 * table["z"], rng), None
    table["g"] = np.arange(size) % 20
    if "censored" in name:
        watched = rng.exponential(2, size)
        table["y"], event = np.minimum(table["y"], watched), table["y"] < watched
    formula = "y ~ C(g) + x" if "levels" in name else "y ~ x + z + v"
    return rn.mle(rn.regression(formula, family, **options), table, event=event)


def misses(fitted, level):
    """For the first parameters, as shares of the width; NaN where the expansion does not serve."""
    solution = fitted.solution
    target = Parameters(solution.chart, range(min(len(fitted.params), 6)))
    with np.errstate(all="ignore"):
        quick = RStar(solution, fitted.row_model, expands=True)
        expansion = next(quick.shortcuts(), None) if quick.applies else None
        if not isinstance(expansion, Expansion) or "separated" in fitted.flags:
            return np.full(target.size, np.nan)
        limits = expansion.limits(target, stats.norm.ppf((1 + level) / 2))
        served = np.flatnonzero(np.isfinite(limits[:, 0]))
        exact = np.full_like(limits, np.nan)
        if len(served):
            exact[served] = (
                RStar(solution, fitted.row_model).sets(target.take(served), level).limits
            )
    return np.abs(limits - exact).max(axis=1) / np.diff(exact)[:, 0]


def run(quick):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        for name, (family, _, _) in DESIGNS.items():
            is_cheap = family in ("bernoulli", "binom", "poisson")
            sizes = (1000, 2500, 6000) * (8 if is_cheap and not quick else 1)
            found = np.concatenate(
                [
                    misses(fit(name, kind, size, rng), rng.choice([0.8, 0.95, 0.95, 0.99]))
                    for size in sizes
                    for kind in PREDICTORS
                ]
            )
            served, worst = np.isfinite(found).sum(), np.nanmax(found)
            figure = f"{worst:.2%} of the width, in the {served} of {len(found)} that it serves"
            yield Row(f"the expansion's largest error: {name}", figure, "≤ 0.5%", worst <= 0.005)
