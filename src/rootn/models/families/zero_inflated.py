"""Counts with extra zeros: a zero with probability ``pi``, and otherwise one of mean ``mu``."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from rootn.models.chart import Parameter
from rootn.models.families.base import (
    BaseFamily,
    Formulas,
    LimitingFamily,
    Main,
    Pools,
    Theta,
    moments,
)
from rootn.models.families.counts import MU, Counts, Poisson
from rootn.models.families.counts_by_mean import SIZE, NegativeBinomialByMean
from rootn.models.families.quadrature import Nodes
from rootn.models.families.reparametrised import Reparametrised
from rootn.runtime.arrays import FloatArray

_PI = Parameter("pi", lower=0, upper=1)


class _ZeroInflated(Counts):
    part: Counts
    """The family of the counts that are not extra zeros."""
    defaults = BaseFamily.defaults

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("mu", Parameter("mean of the count part", lower=0))

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return _inflated(x, logit(theta[0]), self.part.logpdf(x, _of_part(theta)))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        return _formulas(x, logit(theta[0]), self.part.formulas(x, _of_part(theta)))

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        pi, (mean, variance) = theta[0], self.part.mean_and_variance(_of_part(theta))
        return (1 - pi) * mean, (1 - pi) * (variance + pi * mean * mean)

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        return (1 - theta[0]) * self.part.tail(x, _of_part(theta), upper) + theta[0] * (not upper)

    def count_range(self, theta: Theta) -> tuple[Any, Any]:
        return 0.0, self.part.count_range(_of_part(theta))[1]

    def nodes(self, theta: Theta) -> Nodes:
        x, mass = self.part.nodes(_of_part(theta))
        if x[0] > 0:
            x, mass = np.append(0.0, x), np.append(0.0, mass)
        return Nodes(x, (1 - theta[0]) * mass + theta[0] * (x == 0))

    def scipy(self) -> Any:
        from rootn.models.families import frozen

        return getattr(frozen, self.name)


class ZeroInflatedPoisson(_ZeroInflated):
    name, part = "zero_inflated_poisson", Poisson()
    parameters = (_PI, MU)
    analytic = (0, 1)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        mean, positive = float(share @ x), float(share @ (x > 0))
        mu = max(mean / positive - 0.5, mean) if positive else 1.0
        return [[(min(max(1 - mean / mu, 0.05), 0.999), mu)]]

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        return (
            LimitingFamily(self.part, _of_part(theta), {"pi": 0.0})
            if edges.get("pi") == -1
            else None
        )


class ZeroInflatedNegativeBinomial(_ZeroInflated):
    """The count part's variance is μ + μ²/n."""

    name, part = "zero_inflated_nbinom", NegativeBinomialByMean()
    parameters = (_PI, MU, SIZE)
    analytic = (0, 1, 2)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        """Many zeros can be extra ones or a sign of a small n, and each reading can be a peak."""
        pi, mu = ZeroInflatedPoisson().starts(x, share, held)[0][0]
        mean, spread = moments(x, share)
        size = mean * mean / max(spread * spread - mean, mean * mean / 20) if mean else 1.0
        return [[(pi, mu, 10.0)], [(pi / 2, mean / (1 - pi / 2), 2 * size)], [(0.02, mean, size)]]

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        plain, narrow = edges.get("pi") == -1, edges.get("n") == 1
        if plain and narrow:
            return LimitingFamily(Poisson(), (theta[1], 0.0), {"pi": 0.0, "n": math.inf})
        if narrow:
            return LimitingFamily(ZeroInflatedPoisson(), theta[:2], {"n": math.inf})
        return LimitingFamily(self.part, _of_part(theta), {"pi": 0.0}) if plain else None


class _ByLogOdds(Reparametrised):
    """For where ``pi`` has a formula. It may round to 1 in a row that is not zero."""

    usual: _ZeroInflated

    def main(self, free: Sequence[Parameter]) -> Main:
        return self.usual.main(free)

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return self.usual.rough_main(x, trials)

    def to_usual(self, theta: Theta) -> Theta:
        return expit(theta[0]), *theta[1:]

    def from_usual(self, theta: Theta) -> Theta:
        return logit(np.clip(theta[0], 0.05, 0.95)), *theta[1:]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return _inflated(x, theta[0], self.usual.part.logpdf(x, _of_part(theta)))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        return _formulas(x, theta[0], self.usual.part.formulas(x, _of_part(theta)))

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        return self.usual.limit(self.to_usual(theta), edges)


class PoissonByLogOdds(_ByLogOdds):
    usual = ZeroInflatedPoisson()
    parameters, analytic = (Parameter("pi"), MU), usual.analytic


class NegativeBinomialByLogOdds(_ByLogOdds):
    usual = ZeroInflatedNegativeBinomial()
    parameters, analytic = (Parameter("pi"), MU, SIZE), usual.analytic


def _of_part(theta: Theta) -> Theta:
    return *theta[1:], 0.0


def _inflated(x: FloatArray, log_odds: Any, log_probability: FloatArray) -> FloatArray:
    counted = log_expit(-log_odds) + log_probability
    return np.asarray(np.where(x == 0, np.logaddexp(log_expit(log_odds), counted), counted))


def _formulas(x: FloatArray, log_odds: Any, of_part: Formulas) -> Formulas:
    pi, (own, scores, triangle) = expit(log_odds), of_part
    extra = np.where(x == 0, expit(log_odds - own), 0)  # The chance of an extra zero.
    doubt, entries = extra * (1 - extra), iter(triangle)
    hessian = [doubt - pi * (1 - pi)]
    for j, score in enumerate(scores):
        hessian.append(-doubt * score)
        hessian += [doubt * score * s + (1 - extra) * next(entries) for s in scores[: j + 1]]
    return _inflated(x, log_odds, own), [extra - pi, *((1 - extra) * s for s in scores)], hessian
