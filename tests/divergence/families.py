"""A law of every built-in family, with a predictor in it, from scipy alone."""

import numpy as np
from scipy import special, stats


class Mixed:
    """A share of one law and the rest of another."""

    def __init__(self, share, first, second):
        self.share, self.parts = share, (first, second)

    def rvs(self, size, random_state):
        first, second = (part.rvs(size, random_state=random_state) for part in self.parts)
        return np.where(random_state.random(size) < self.share, first, second)

    def density(self, y):
        first, second = (density(part, y) for part in self.parts)
        return self.share * first + (1 - self.share) * second


def density(law, y):
    if isinstance(law, Mixed):
        return law.density(y)
    with np.errstate(over="ignore"):
        return law.pmf(y) if hasattr(law, "pmf") else law.pdf(y)


def _nbinom(eta, size):
    return stats.nbinom(size, size / (size + np.exp(eta)))


def _beta(eta, precision):
    return stats.beta(precision * special.expit(eta), precision * special.expit(-eta))


ZERO = stats.randint(0, 1)
# From the linear predictor and the constant parameters, in the order of a fit's; then their truths.
LAWS = {
    "norm": (stats.norm, [0.7]),
    "logistic": (stats.logistic, [0.7]),
    "cauchy": (stats.cauchy, [0.7]),
    "t": (lambda eta, df, scale: stats.t(df, eta, scale), [3, 0.7]),
    "expon": (lambda eta: stats.expon(scale=np.exp(eta)), []),
    "lognorm": (lambda eta, s: stats.lognorm(s, scale=np.exp(eta)), [0.5]),
    "gamma": (lambda eta, a: stats.gamma(a, scale=np.exp(eta) / a), [3]),
    "weibull_min": (lambda eta, c: stats.weibull_min(c, scale=np.exp(eta)), [2]),
    "fisk": (lambda eta, c: stats.fisk(c, scale=np.exp(eta)), [4]),
    "beta": (_beta, [30]),
    "uniform": (lambda eta, scale: stats.uniform(eta - scale / 2, scale), [2]),
    "gumbel_r": (stats.gumbel_r, [0.7]),
    "genextreme": (lambda eta, c, scale: stats.genextreme(c, eta, scale), [-0.1, 0.7]),
    "genpareto": (lambda eta, c: stats.genpareto(c, scale=np.exp(eta)), [0.2]),
    "poisson": (lambda eta: stats.poisson(np.exp(eta)), []),
    "geom": (lambda eta: stats.geom(special.expit(-eta)), []),
    "bernoulli": (lambda eta: stats.bernoulli(special.expit(eta)), []),
    "binom": (lambda eta: stats.binom(12, special.expit(eta)), []),
    "nbinom": (_nbinom, [2]),
    "zero_inflated_poisson": (lambda eta, pi: Mixed(pi, ZERO, stats.poisson(np.exp(eta))), [0.3]),
    "zero_inflated_nbinom": (lambda eta, pi, n: Mixed(pi, ZERO, _nbinom(eta, n)), [0.3, 3]),
    "normal_mixture": (
        lambda eta, w, one, gap, two: Mixed(w, stats.norm(eta, one), stats.norm(eta + gap, two)),
        [0.4, 0.5, 4, 0.8],
    ),
}


def drawn(name, seed, size=120, slope=0.4):
    """A table from that family, whose linear predictor is 1.5 + slope × x."""
    rng, (law, constants) = np.random.default_rng(seed), LAWS[name]
    x = rng.normal(size=size)
    return {"x": x, "y": law(1.5 + slope * x, *constants).rvs(size, random_state=rng)}
