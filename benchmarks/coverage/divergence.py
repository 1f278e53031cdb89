"""Minimum divergence: coverage of the best-fitting parameter, and outliers in regressions."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.harness import Row, rate
from rootn.runtime.errors import quiet

SUPPORT = np.arange(400)
# Each model's pmf on 0, 1, 2, ..., the clean parameter, its range, and where its outliers lie.
MODELS = {
    "Poisson(5)": ("poisson", 5.0, (1, 12), 25),
    "Poisson(0.4)": ("poisson", 0.4, (0.05, 2), 10),
    "geometric(0.5)": ("geom", 0.5, (0.1, 0.95), 20),
}
KINDS = ("clean", "over-dispersed", "10% outliers")


def held(family: str) -> dict[str, float]:
    return {"loc": -1} if family == "geom" else {}


def true_pmf(model: str, kind: str) -> np.ndarray:
    family, parameter, _, far = MODELS[model]
    law = getattr(stats, family)(parameter, **held(family))
    pmf = law.pmf(SUPPORT)
    if kind == "over-dispersed":
        mean, variance = law.mean(), 2 * law.var()
        pmf = stats.nbinom.pmf(SUPPORT, mean**2 / (variance - mean), mean / variance)
    elif kind == "10% outliers":
        pmf = 0.9 * pmf + 0.1 * (far == SUPPORT)
    return pmf / pmf.sum()


def best_fitting(model: str, g: np.ndarray, alpha: float, lam: float) -> float:
    """From the definition of the divergence, with scipy alone."""
    family, _, bounds, _ = MODELS[model]
    a, b = 1 + lam * (1 - alpha), alpha - lam * (1 - alpha)

    def divergence(parameter):
        f = getattr(stats, family).pmf(SUPPORT, parameter, **held(family))
        return np.sum(f ** (1 + alpha) / a - (1 + alpha) / (a * b) * f**b * g**a)

    return optimize.minimize_scalar(divergence, bounds=bounds, options={"xatol": 1e-9}).x


def hits(model: str, kind: str, size: int, reps: int, alpha: float = 0.5, lam: float = 0.0) -> int:
    family, g = MODELS[model][0], true_pmf(model, kind)
    truth, covered = best_fitting(model, g, alpha, lam), 0
    rng = np.random.default_rng([size, KINDS.index(kind), list(MODELS).index(model)])
    with quiet():
        for counts in rng.multinomial(size, g, reps):
            options = {"counts": counts, "fixed": held(family), "alpha": alpha, "lam": lam}
            low, high = rn.min_divergence(family, SUPPORT, **options).conf_int()[0]
            covered += low <= truth <= high
    return int(covered)


def regression_data(family: str, rng: np.random.Generator, size: int = 200):
    """A predictor, clean responses and spoiled ones; the true coefficients come last."""
    x = rng.normal(size=size)
    if family == "bernoulli":
        y = 1 * (rng.random(size) < special.expit(2 * x))
        extreme = np.abs(x) >= np.sort(np.abs(x))[-(size // 50)]
        return x, y, np.where(extreme, 1 - y, y), [0, 2]
    wild = np.arange(size) < size // 10
    if family == "poisson":
        y = rng.poisson(np.exp(1 + 0.5 * x))
        return x, y, np.where(wild, y + 100, y), [1, 0.5]
    if family in ("gamma", "weibull_min"):
        noise = rng.gamma(2, 0.5, size) if family == "gamma" else rng.weibull(2, size)
        y = np.exp(1 + 0.5 * x) * noise
        return x, y, np.where(wild, 50 * y, y), [1, 0.5]
    y = 1 + 2 * x + rng.normal(size=size)
    return x, y, np.where(wild, y + 50, y), [1, 2]


def regression_study(family: str, reps: int) -> tuple[float, int]:
    """The largest median move of a parameter in standard errors, and the clean slope's hits."""
    model, rng, moves, covered = rn.regression("y ~ x", family), np.random.default_rng(1), [], 0
    with quiet():
        for _ in range(reps):
            x, y, spoiled, truth = regression_data(family, rng)
            clean, fit = (rn.min_divergence(model, {"x": x, "y": v}) for v in (y, spoiled))
            moves.append(np.abs(fit.params - clean.params) / clean.se)
            low, high = clean.conf_int()[1]
            covered += low <= truth[1] <= high
    return float(np.median(moves, axis=0).max()), int(covered)


def run(quick: bool) -> Iterator[Row]:
    reps, sizes = 200 if quick else 2000, (50, 200, 1000)
    for model, kind, size in product(MODELS, KINDS, sizes):
        share = hits(model, kind, size, reps) / reps
        yield rate(f"Default interval, {model}, {kind}, n = {size}", share, reps, 0.92, 0.97)
    for kind, size in product(KINDS[::2], sizes):
        share = hits("Poisson(5)", kind, size, reps, 0, -0.5) / reps
        yield rate(f"Hellinger interval, Poisson(5), {kind}, n = {size}", share, reps, 0.9)
    for family in ("norm", "poisson", "bernoulli", "gamma", "weibull_min"):
        move, covered = regression_study(family, samples := reps // 4)
        task = f"{family} regression, n = 200"
        yield Row(f"{task}: median move under outliers", f"{move:.2f} errors", "< 1", move < 1)
        yield rate(f"{task}: clean slope's interval", covered / samples, samples, 0.92, 0.97)
