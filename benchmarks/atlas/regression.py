"""`mle`'s default intervals in regressions, whether the model's variances are right or wrong."""

import numpy as np
from scipy import special

import rootn as rn
from benchmarks.atlas import model
from benchmarks.atlas.model import SLOPE, predictors, regress
from benchmarks.atlas.settings import Parameter, Setting, Width, measure


def _poisson(eta, rng):
    return rng.poisson(np.exp(eta))


def _overdispersed(factor):
    """Counts whose variance is this many times their mean."""
    return lambda eta, rng: rng.negative_binomial(np.exp(eta) / (factor - 1), 1 / factor)


def _binomial(size):
    def fit(rng):
        table, right = predictors(rng, size, 2)
        table["y"] = rng.binomial(10, special.expit(0.5 * table["x1"]))
        return rn.mle(rn.regression(f"y ~ {right}", "binom", trials=10), table)

    return fit


def _pairs(rng):
    pair, second = np.repeat(np.arange(40), 2), np.tile([0.0, 1.0], 40)
    y = 0.5 * second + 2 * rng.standard_normal(40)[pair] + rng.standard_normal(80)
    return rn.mle(rn.regression("y ~ x1 + C(pair)"), {"x1": second, "pair": pair, "y": y})


def _unequal_spread(size, draw, spread, others=0):
    def fit(rng):
        table, right = predictors(rng, size, 1 + others)
        table["x1"] = x = draw(rng, size)
        table["y"] = 1 + 0.5 * x + spread(x) * rng.standard_normal(size)
        return rn.mle(rn.regression(f"y ~ {right}"), table)

    return fit


def _normal(rng, size):
    return rng.standard_normal(size)


def _separable(size, count, slope):
    fit = regress("bernoulli", size, count, model.logistic, slope, 0.0)
    return Setting(
        f"logistic, n = {size}, p = {count}, slope {slope}", fit, [Parameter("x1", slope)], 93.5
    )


def _two_groups(difference):
    def fit(rng):
        x = np.repeat([0.0, 1.0], 10)
        table = {"x1": x, "y": model.logistic(difference * (x - 0.5), rng)}
        return rn.mle(rn.regression("y ~ x1", "bernoulli"), table)

    return Setting(
        f"two groups of ten, log odds ratio {difference}", fit, [Parameter("x1", difference)], 93.5
    )


def _right_models(size, widest):
    fits = {
        "normal": (regress("norm", size, 2, model.normal), "exact"),
        "Poisson": (regress("poisson", size, 2, _poisson), "rstar"),
        "gamma": (regress("gamma", size, 2, model.gamma), "rstar"),
        "censored Weibull": (
            regress("weibull_min", size, 2, model.censored_weibull, event="failed"),
            "rstar",
        ),
        "binomial": (_binomial(size), "rstar"),
    }
    for name, (fit, own) in fits.items():
        yield Setting(
            f"right {name}, n = {size}", fit, [SLOPE], 94, width=Width.against(own, widest)
        )


def _wrong(name, fit, least=93):
    return Setting(name, fit, [SLOPE], least)


SETTINGS = [
    *(_separable(*design) for design in ((20, 2, 2), (20, 2, 5), (30, 4, 3))),
    *map(_two_groups, (1, 8)),
    *_right_models(30, 1.4),
    *_right_models(100, 1.15),
    Setting("40 pairs", _pairs, [SLOPE], 94),
    _wrong("sd ∝ x, uniform x, n = 30", _unequal_spread(30, lambda rng, n: rng.random(n), abs)),
    _wrong("sd ∝ |x|, normal x, n = 30", _unequal_spread(30, _normal, abs)),
    _wrong("sd ∝ |x|, n = 20, p = 5", _unequal_spread(20, _normal, abs, others=4), 92),
    _wrong(
        "sd ∝ x, lognormal x, n = 40",
        _unequal_spread(40, lambda rng, n: rng.lognormal(size=n), abs),
    ),
    _wrong(
        "sd doubled in 5 treated rows of 30",
        _unequal_spread(30, lambda rng, n: 1.0 * (np.arange(n) < 5), lambda x: 1 + x),
    ),
    *(
        _wrong(
            f"Poisson, variance × {factor}, n = {size}",
            regress("poisson", size, 2, _overdispersed(factor)),
        )
        for factor, size in ((1.3, 30), (1.7, 30), (3, 30), (2, 100))
    ),
    Setting(
        "Poisson sample, variance × 3, n = 10",
        lambda rng: rn.mle("poisson", _overdispersed(3)(np.full(10, np.log(5)), rng)),
        [Parameter("mu", 5)],
        93,
    ),
]


def run(quick):
    return measure(SETTINGS, quick)
