"""`min_divergence`'s default intervals in small samples and with clusters, at α = 0.5.

Every model here is right, so the best-fitting parameter is the one that drew the data.
"""

import rootn as rn
from benchmarks.atlas.dependence import clustered_table, sizes
from benchmarks.atlas.settings import Parameter, Setting, measure

FLOOR = 93


def _sample(name, family, draw, **truth):
    quantities = [Parameter(*pair) for pair in truth.items()]
    return Setting(name, lambda rng: rn.min_divergence(family, draw(rng)), quantities, FLOOR)


def _poisson(mean):
    return _sample(
        f"Poisson({mean}), n = 10", "poisson", lambda rng: rng.poisson(mean, 10), mu=mean
    )


def _linear(rng):
    x = rng.standard_normal((4, 30))
    table = dict(zip("abcd", x, strict=True), y=1 + 0.5 * x[0] + rng.standard_normal(30))
    return rn.min_divergence(rn.regression("y ~ a + b + c + d"), table)


def _clustered(rng):
    table = clustered_table(rng, sizes(12, equal=True))
    return rn.min_divergence(rn.regression("y ~ x"), table, cluster="g")


SCALE = Parameter("scale", 1.0)
SETTINGS = [
    _sample("normal, n = 12", "norm", lambda rng: rng.standard_normal(12), loc=0.0, scale=1.0),
    _sample("gamma(2), n = 20", "gamma", lambda rng: rng.gamma(2, size=20), a=2.0, scale=1.0),
    *map(_poisson, (0.5, 2, 10)),
    Setting("linear, n = 30, five coefficients", _linear, [Parameter("a", 0.5), SCALE], FLOOR),
    Setting("linear, 12 clusters of 10", _clustered, [Parameter("x", 0.5), SCALE], FLOOR),
]


def run(quick):
    return measure(SETTINGS, quick)
