"""Predictions, effects, new observations and tests of a factor, by each fit's default method.

Predictors are standard normal, and drawn anew for each sample. A new row has x = 1.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import rootn as rn
from benchmarks.atlas.dependence import correlated
from benchmarks.atlas.settings import Quantity, Setting, measure

NEW = {"x": [1.0]}
WEIBULL = stats.weibull_min(1.5, scale=2)


class WithTruth(NamedTuple):
    """A fit, and a truth that belongs to its sample alone."""

    fit: Any
    truth: float


@dataclass(frozen=True)
class NoEffect:
    """A term without effect. It is covered when its test does not reject."""

    name: str

    def miss(self, fit):
        return int(fit.test(self.name).pvalue < 0.05)


def _predicted(name, truth, *new, **what):
    return Quantity(name, truth, lambda fit: fit.predict_interval(*new, **what)[0])


def _gamma(mean, rng):
    return mean * rng.gamma(2, 1 / 2, np.shape(mean))


def _poisson(mean, rng):
    return rng.poisson(mean)


def _nbinom(mean, rng):
    return rng.negative_binomial(3, 3 / (3 + mean))


def _regression(family, draw, size, intercept=1.0):
    def fit(rng):
        x = rng.standard_normal(size)
        table = {"x": x, "y": draw(np.exp(intercept + 0.5 * x), rng)}
        return rn.mle(rn.regression("y ~ x", family), table)

    return fit


def _new_observation(family, draw, size, intercept, least, most=100):
    def fit(rng):
        fitted = _regression(family, draw, size, intercept)(rng)
        return WithTruth(fitted, draw(np.exp(intercept + 0.5), rng))

    def limits(found):
        return found.fit.predict_interval(NEW, observation=True)[0] - found.truth

    name = f"{family} regression, n = {size}, mean {np.exp(intercept + 0.5):.2g}"
    return Setting(name, fit, [Quantity("a new observation", 0, limits)], least, most)


def _censored(rng):
    life, end = WEIBULL.rvs(30, random_state=rng), rng.uniform(0, 3.9, 30)
    return rn.mle("weibull_min", np.minimum(life, end), event=life <= end)


def _logistic(rng):
    x, z = rng.standard_normal((2, 100))
    chance = special.expit(-0.5 + x + 0.5 * z)
    table = {"x": x, "z": z, "y": 1 * (rng.random(100) < chance)}
    fit = rn.mle(rn.regression("y ~ x + z", "bernoulli"), table)
    return WithTruth(fit, np.mean(chance * (1 - chance)))


def _effect(found):
    return found.fit.effects("x")[["conf_low", "conf_high"]].to_numpy()[0] - found.truth


def _factor(family, draw):
    def fit(rng):
        x = rng.standard_normal(30)
        table = {"x": x, "f": np.arange(30) % 4, "y": draw(np.exp(1 + 0.5 * x), rng)}
        return rn.mle(rn.regression("y ~ x + C(f)", family), table)

    return Setting(f"{family} regression, n = 30", fit, [NoEffect("C(f)")], 93.5)


def _clustered_factor(where, levels):
    def fit(rng):
        cluster = np.repeat(np.arange(20), 10)
        x = correlated(rng, cluster, 0.5)
        y = 1 + 0.5 * x + correlated(rng, cluster, 0.3)
        table = {"x": x, "y": y, "f": levels(cluster, rng)}
        return rn.mle(rn.regression("y ~ x + C(f)"), table, cluster=cluster)

    return Setting(f"20 clusters, levels {where} them", fit, [NoEffect("C(f)")], 93.5)


SETTINGS = [
    Setting(
        "gamma regression, n = 20",
        _regression("gamma", _gamma, 20),
        [_predicted("the mean at x = 1", np.exp(1.5), NEW)],
        93.3,
    ),
    Setting(
        "Weibull, n = 10",
        lambda rng: rn.mle("weibull_min", WEIBULL.rvs(10, random_state=rng)),
        [_predicted("the B10 life", WEIBULL.ppf(0.1), quantile=0.1)],
        93.3,
    ),
    Setting(
        "Weibull, n = 30, 45% censored",
        _censored,
        [_predicted("survival to 2", WEIBULL.sf(2), survival=2)],
        93.3,
    ),
    Setting("logistic regression, n = 100", _logistic, [Quantity("an effect", 0, _effect)], 93.3),
    _new_observation("gamma", _gamma, 20, 1.0, 93, 97),
    _new_observation("poisson", _poisson, 20, 4.0, 93),
    _new_observation("nbinom", _nbinom, 20, 2.0, 93),
    _factor("norm", lambda mean, rng: np.log(mean) + rng.standard_normal(len(mean))),
    _factor("poisson", _poisson),
    _clustered_factor("between", lambda cluster, rng: cluster % 4),
    _clustered_factor("within", lambda cluster, rng: rng.integers(4, size=len(cluster))),
    Setting(
        "GEV, ξ = 0.1, n = 25",
        lambda rng: rn.mle("genextreme", stats.genextreme.rvs(-0.1, size=25, random_state=rng)),
        [_predicted("the 100-year level", stats.genextreme.ppf(0.99, -0.1), quantile=0.99)],
        93.3,
    ),
]


def run(quick):
    return measure(SETTINGS, quick)
