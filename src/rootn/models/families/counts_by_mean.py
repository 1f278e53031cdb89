"""Families for counts, with what a regression's formula acts on among their parameters."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, expit, logit, xlog1py

from rootn.models import special
from rootn.models.chart import Parameter
from rootn.models.families.base import LOC, Formulas, LimitingFamily, Main, Pools, Theta
from rootn.models.families.counts import (
    MEAN,
    MU,
    Bernoulli,
    Binomial,
    Counts,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from rootn.models.families.quadrature import Nodes
from rootn.models.families.reparametrised import LOGIT, Reparametrised
from rootn.runtime.arrays import FloatArray

SIZE = Parameter("n", lower=0, region=(0.0, 1e12))
"""The negative binomial's size. At the end of its region the law is Poisson's, to rounding."""


class _ByMean(Reparametrised, Counts):
    single_peak = True
    count_range = Counts.count_range

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("mu", MEAN, is_mean=True, settles=("p",))

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        pools = super().starts(x, share, held)
        return [[(max(theta[0], 1e-8), *theta[1:]) for theta in pool] for pool in pools]


class NegativeBinomialByMean(_ByMean):
    """The variance is μ + μ²/n."""

    usual = NegativeBinomial()
    parameters = (MU, SIZE, LOC)
    analytic = (0, 1)

    def to_usual(self, theta: Theta) -> Theta:
        return theta[1], theta[1] / (theta[1] + theta[0]), theta[2]

    def from_usual(self, theta: Theta) -> Theta:
        return self.usual.mean(theta), theta[0], theta[2]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(special.nbinom_logpmf(x, theta[0], theta[1]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        return self.logpdf(x, theta), *special.nbinom_derivatives(x, theta[0], theta[1])

    def information(self, theta: Theta) -> list[Any]:
        mean, size = theta[:2]
        # n²(ψ′(n) − E ψ′(n + Y) − μ/(n(n + μ))), as one integral over the generating function.
        t = np.exp(np.arange(-24.0, 4.0, 0.4))[:, None] / size
        rise = -np.expm1(-t)
        spent = -np.expm1(-size * np.log1p(mean * rise / size))
        integrand = t * np.exp(-size * t) * (t / rise * spent + np.expm1(-mean * t))
        return [size / (1 + size / mean), 0.0, 0.4 * size * size * integrand.sum(axis=0)]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return theta[0], theta[0] * (1 + theta[0] / theta[1])

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return Counts.log_tail(self, x, theta, upper=upper)

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        # From 1 − p, which keeps its digits as the law nears Poisson's.
        return (betainc if upper else betaincc)(x + 1, theta[1], theta[0] / (theta[0] + theta[1]))

    def nodes(self, theta: Theta) -> Nodes:
        return Counts.nodes(self, theta)

    def draw(self, theta: Theta, size: int, rng: np.random.Generator) -> FloatArray:
        return rng.poisson(rng.gamma(theta[1], theta[0] / theta[1], size)).astype(np.float64)

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        if edges.get("n") != 1:
            return None
        return LimitingFamily(Poisson(), (theta[0], theta[2]), {"n": math.inf})


class GeometricByMean(_ByMean):
    """``mu`` is the mean number of failures before the first success."""

    usual = Geometric()
    parameters = (MU, LOC)
    analytic = (0,)

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("mu", Parameter("mean number of failures", lower=0), settles=("p",))

    def to_usual(self, theta: Theta) -> Theta:
        return 1 / (1 + theta[0]), theta[1]

    def from_usual(self, theta: Theta) -> Theta:
        return 1 / theta[0] - 1, theta[1]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(-xlog1py(x - 1, 1 / theta[0]) - np.log1p(theta[0]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        p = 1 / (1 + theta[0])
        return self.logpdf(x, theta), [p * (x - 1 - theta[0])], [-theta[0] * p * p * x]

    def information(self, theta: Theta) -> list[Any]:
        return [theta[0] / (1 + theta[0])]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return 1 + theta[0], theta[0] * (1 + theta[0])

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return x - 0.5


class BinomialByLogit(Reparametrised, Counts):
    """The logit keeps the digits of both p and 1 − p."""

    usual: Binomial = Binomial()
    parameters: tuple[Parameter, ...] = (Binomial.parameters[0], LOGIT, LOC)
    analytic = (1,)
    single_peak = canonical = True
    count_range = Counts.count_range

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("logit", Parameter("probability", 0, 1), is_mean=True, settles=("p",))

    def to_usual(self, theta: Theta) -> Theta:
        return *theta[:-2], expit(theta[-2]), theta[-1]

    def from_usual(self, theta: Theta) -> Theta:
        return *theta[:-2], logit(min(max(theta[-2], 1e-8), 1 - 1e-8)), theta[-1]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(special.binomial_logpmf(x, theta[0], expit(theta[1]), expit(-theta[1])))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        trials, p, q = theta[0], expit(theta[1]), expit(-theta[1])
        value = special.binomial_logpmf(x, trials, p, q)
        return value, [x * q - (trials - x) * p], [-trials * p * q]

    def information(self, theta: Theta) -> list[Any]:
        return [self.mean_and_variance(theta)[1]]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        mean = self.usual.trials(theta) * expit(theta[-2])
        return mean, mean * expit(-theta[-2])

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return np.asarray((x + 0.25) / (trials + 0.5))


class BernoulliByLogit(BinomialByLogit):
    """One trial, which needs no factorials."""

    usual = Bernoulli()
    parameters = (LOGIT, LOC)
    analytic = (0,)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        margin = (2 * x - 1) * theta[0]
        return np.asarray(np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin))))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        sign = 2 * x - 1
        margin, odds = sign * theta[0], np.exp(-np.abs(theta[0]))
        likelier = 1 / (1 + odds)
        miss = np.maximum(odds, margin <= 0) * likelier
        return np.minimum(margin, 0) + np.log(likelier), [sign * miss], [-odds * likelier**2]
