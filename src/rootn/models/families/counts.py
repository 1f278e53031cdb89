"""Families for counts. Their ``loc`` is always held, so the formulas take it as zero."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import betainc, betaincc, digamma, gammainc, gammaincc, zeta

from rootn.models import special
from rootn.models.chart import Parameter
from rootn.models.families.base import (
    LOC,
    LOC_AT_ZERO,
    BaseFamily,
    Formulas,
    LimitingFamily,
    Main,
    Pools,
    Tails,
    Theta,
    moments,
)
from rootn.models.families.quadrature import Nodes, count_nodes
from rootn.runtime.arrays import FloatArray

MU = Parameter("mu", lower=0)
MEAN = Parameter("mean", lower=0)
_P = Parameter("p", lower=0, upper=1)


class Counts(BaseFamily):
    """A family whose formula is smooth between the integers, with one maximum of the likelihood."""

    discrete = True
    defaults: Mapping[str, float] = LOC_AT_ZERO

    @abstractmethod
    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]: ...

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return 0.0, math.inf

    def nodes(self, theta: Theta) -> Nodes:
        mean, variance = self.mean_and_variance(theta)
        return count_nodes(
            lambda x: self.logpdf(x, theta), self.support(theta), mean, variance**0.5, smooth=True
        )

    def count_range(self, theta: Theta) -> tuple[Any, Any]:
        mean, variance = self.mean_and_variance(theta)
        least, most = self.support(theta)
        bulk = 7 * np.sqrt(variance) + 2
        tail = 14 * np.nan_to_num(variance / (mean - least))  # It falls as a geometric series.
        return np.maximum(np.floor(mean - bulk), least), np.minimum(
            np.ceil(mean + bulk + tail), most
        )

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        least, most = self.support(theta)
        inside = np.log(
            self.tail(np.floor(x).clip(least, np.minimum(most - 1, 1e300)), theta, upper)
        )
        never, always = (x >= most, x < least) if upper else (x < least, x >= most)
        return np.where(never, -np.inf, np.where(always, 0.0, inside))

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        """P(X > x) or P(X ≤ x), for counts in the support that are not its last."""
        return (self.scipy().sf if upper else self.scipy().cdf)(x, *theta)

    def mean(self, theta: Theta) -> Any:
        return self.mean_and_variance(theta)[0]

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return x + 0.5


class Poisson(Counts):
    name = "poisson"
    fixed_variance = True
    parameters = (MU, LOC)
    analytic = (0,)
    single_peak = canonical = poisson = True

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(special.poisson_logpmf(x, theta[0]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        return self.logpdf(x, theta), [x - theta[0]], [-theta[0]]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(float(share @ x), 0.0)]]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return theta[0], theta[0]

    def information(self, theta: Theta) -> list[Any]:
        return [theta[0]]

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        return (gammainc if upper else gammaincc)(x + 1, theta[0])

    def total(self, theta: Theta, counts: FloatArray) -> Tails:
        mean = (counts * theta[0]).sum()
        return lambda t: (gammaincc(t + 1, mean), gammainc(t + 1, mean)) if t >= 0 else (0.0, 1.0)

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("mu", MEAN, is_mean=True)


class Geometric(Counts):
    name = "geom"
    parameters = (_P, LOC)
    analytic = (0,)

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return 1.0, math.inf

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray((x - 1) * np.log1p(-theta[0]) + np.log(theta[0]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        p = theta[0]
        return self.logpdf(x, theta), [1 - p * x], [-p * (1 - p) * x]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(min(1 / float(share @ x), 1.0), 0.0)]]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return 1 / theta[0], (1 - theta[0]) / theta[0] / theta[0]

    def total(self, theta: Theta, counts: FloatArray) -> Tails | None:
        size = counts.sum()
        return None if np.ndim(theta[0]) else _failures(size, theta[0], least=size)


class Binomial(Counts):
    name = "binom"
    binomial = fixed_variance = True
    parameters: tuple[Parameter, ...] = (Parameter("n", lower=0, role="integer"), _P, LOC)
    analytic = (1,)

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return 0.0, self.trials(theta)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(special.binomial_logpmf(x, self.trials(theta), theta[-2], 1 - theta[-2]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        trials, p = self.trials(theta), theta[-2]
        score = x * (1 - p) - (trials - x) * p
        return self.logpdf(x, theta), [score], [-trials * p * (1 - p)]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(held["n"], min(float(share @ x) / held["n"], 1.0), 0.0)]]

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        mean = self.trials(theta) * theta[-2]
        return mean, mean * (1 - theta[-2])

    def draw(self, theta: Theta, size: int, rng: np.random.Generator) -> FloatArray:
        trials = np.asarray(self.trials(theta), dtype=np.int64)
        return rng.binomial(trials, theta[-2], size).astype(np.float64)

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        return (betainc if upper else betaincc)(x + 1, self.trials(theta) - x, theta[-2])

    def total(self, theta: Theta, counts: FloatArray) -> Tails | None:
        trials, p = (counts * self.trials(theta)).sum(), theta[-2]

        def tails(t: float) -> tuple[float, float]:
            if not 0 <= t < trials:
                return float(t >= 0), float(t < 0)
            return betaincc(t + 1, trials - t, p), betainc(t + 1, trials - t, p)

        return None if np.ndim(p) else tails

    def trials(self, theta: Theta) -> Any:
        return theta[0]


class Bernoulli(Binomial):
    name = "bernoulli"
    fixed_variance = False  # A 0 or 1 cannot vary more.
    parameters = (_P, LOC)
    analytic = (0,)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(min(float(share @ x), 1.0), 0.0)]]

    def trials(self, theta: Theta) -> Any:
        return 1.0


class NegativeBinomial(Counts):
    name = "nbinom"
    # The variance is the mean over p. Nearer to 1, p has too few digits left to give the mean.
    parameters = (Parameter("n", lower=0), Parameter("p", 0, 1, region=(0.0, 1 - 1e-9)), LOC)
    analytic = (0, 1)

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(special.nbinom_logpmf(x, self.mean_and_variance(theta)[0], theta[0]))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        mean = self.mean_and_variance(theta)[0]
        (by_mean, by_size), (first, mixed, second) = special.nbinom_derivatives(x, mean, theta[0])
        # log mean = log n − logit p
        hessian = [second + 2 * mixed + first, -mixed - first, first]
        return self.logpdf(x, theta), [by_size + by_mean, -by_mean], hessian

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        mean, spread = moments(x, share)
        if "n" in held:
            return [[(held["n"], held["n"] / (held["n"] + mean), 0.0)]]
        p = held.get("p", mean / spread / spread if spread * spread > mean else 1 - 1e-9)
        size = mean * p / (1 - p)
        if "p" not in held and 0 < size < 1e3:
            size = _nbinom_size(x, share, mean, size)
            p = size / (size + mean)
        return [[(size, p, 0.0)]]

    def limit(self, theta: Theta, edges: Mapping[str, int]) -> LimitingFamily | None:
        mean = self.mean_and_variance(theta)[0]
        if edges.get("p") == 1 and theta[0] > 1e3 * mean > 1e-3:
            return LimitingFamily(Poisson(), (mean, theta[2]), {"n": math.inf, "p": 1.0})
        return None

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        mean = theta[0] * (1 - theta[1]) / theta[1]
        return mean, mean / theta[1]

    def tail(self, x: FloatArray, theta: Theta, upper: bool) -> Any:
        return (betaincc if upper else betainc)(theta[0], x + 1, theta[1])

    def total(self, theta: Theta, counts: FloatArray) -> Tails | None:
        alike = not (np.ndim(theta[0]) or np.ndim(theta[1]))
        return _failures(theta[0] * counts.sum(), theta[1], least=0.0) if alike else None


def _failures(successes: float, p: float, least: float) -> Tails:
    """Of ``least`` plus the number of failures before that many successes."""

    def tails(t: float) -> tuple[float, float]:
        if t < least:
            return 0.0, 1.0
        return betainc(successes, t - least + 1, p), betaincc(successes, t - least + 1, p)

    return tails


def _nbinom_size(x: FloatArray, share: FloatArray, mean: float, size: float) -> float:
    """Newton's steps in the size alone, which are cheap: the fitted mean is the sample's."""
    x, signs = np.append(x, 0.0), np.append(share, -1.0)
    for _ in range(6):
        shifted = x + size
        score = float(signs @ digamma(shifted)) - math.log1p(mean / size)
        slope = -size * float(signs @ zeta(2.0, shifted)) - mean / (size + mean) - 2 * score
        # The score fades as 1/size², so its product with size² is the straighter.
        step = score / slope if slope > abs(score) else math.copysign(1.0, score)
        size *= math.exp(step)
        if abs(step) < 1e-5:
            break
    return size
