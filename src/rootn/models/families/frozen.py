"""Scipy distributions for the families that scipy lacks."""

from typing import Any

import numpy as np
from scipy import special, stats

from rootn.models.families.base import BaseFamily, Theta
from rootn.models.families.mixture import NormalMixture


class _ZeroInflatedLaw(stats.rv_discrete):  # type: ignore[misc]
    """Its shapes are ``pi``, then those that `_counts` turns into the count part's law."""

    def _counts(self, mu: Any, n: Any = None) -> tuple[Any, tuple[Any, ...]]:
        return (stats.poisson, (mu,)) if n is None else (stats.nbinom, (n, n / (n + mu)))

    def _argcheck(self, pi: Any, mu: Any, *n: Any) -> Any:
        return (pi >= 0) & (pi <= 1) & (mu >= 0) & (n[0] > 0 if n else True)

    def _logpmf(self, k: Any, pi: Any, *shapes: Any) -> Any:
        law, shapes = self._counts(*shapes)
        with np.errstate(divide="ignore"):
            extra = np.where(k == 0, np.log(pi), -np.inf)
            return np.logaddexp(extra, np.log1p(-pi) + law.logpmf(k, *shapes))

    def _pmf(self, k: Any, *shapes: Any) -> Any:
        return np.exp(self._logpmf(k, *shapes))

    def _cdf(self, k: Any, pi: Any, *shapes: Any) -> Any:
        law, shapes = self._counts(*shapes)
        return pi + (1 - pi) * law.cdf(k, *shapes)

    def _sf(self, k: Any, pi: Any, *shapes: Any) -> Any:
        law, shapes = self._counts(*shapes)
        return (1 - pi) * law.sf(k, *shapes)

    def _ppf(self, p: Any, pi: Any, *shapes: Any) -> Any:
        law, shapes = self._counts(*shapes)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(p <= pi, 0, law.ppf((p - pi) / (1 - pi), *shapes))

    def _rvs(self, pi: Any, *shapes: Any, size: Any = None, random_state: Any = None) -> Any:
        law, shapes = self._counts(*shapes)
        counts = law.rvs(*shapes, size=size, random_state=random_state)
        return counts * (random_state.random(size) >= pi)

    def _stats(self, pi: Any, mu: Any, *n: Any) -> Any:
        return (1 - pi) * mu, (1 - pi) * mu * (1 + pi * mu + (mu / n[0] if n else 0)), None, None


class _NormalMixtureLaw(stats.rv_continuous):  # type: ignore[misc]
    def _argcheck(self, w: Any, _a: Any, s: Any, _b: Any, t: Any) -> Any:
        return (w >= 0) & (w <= 1) & (s > 0) & (t > 0)

    def _logpdf(self, x: Any, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        with np.errstate(divide="ignore"):
            first = np.log(w) + stats.norm.logpdf(x, a, s)
            return np.logaddexp(first, np.log1p(-w) + stats.norm.logpdf(x, b, t))

    def _pdf(self, x: Any, *theta: Any) -> Any:
        return np.exp(self._logpdf(x, *theta))

    def _cdf(self, x: Any, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        return w * special.ndtr((x - a) / s) + (1 - w) * special.ndtr((x - b) / t)

    def _sf(self, x: Any, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        return self._cdf(-x, w, -a, s, -b, t)

    def _ppf(self, p: Any, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        with np.errstate(all="ignore"):
            return NormalMixture().quantile(p, 1 - p, (w, a, s, b, t))

    def _isf(self, p: Any, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        return -self._ppf(p, w, -a, s, -b, t)

    def _rvs(self, *theta: Any, size: Any = None, random_state: Any = None) -> Any:
        w, a, s, b, t = theta
        z = random_state.standard_normal(size)
        return np.where(random_state.random(size) < w, a + s * z, b + t * z)

    def _stats(self, w: Any, a: Any, s: Any, b: Any, t: Any) -> Any:
        variance = w * s**2 + (1 - w) * t**2 + w * (1 - w) * (a - b) ** 2
        return w * a + (1 - w) * b, variance, None, None


zero_inflated_poisson = _ZeroInflatedLaw(name="zero_inflated_poisson", shapes="pi, mu")
zero_inflated_nbinom = _ZeroInflatedLaw(name="zero_inflated_nbinom", shapes="pi, mu, n")
normal_mixture = _NormalMixtureLaw(name="normal_mixture", shapes="w1, loc1, scale1, loc2, scale2")


def freeze_family(family: BaseFamily, theta: Theta) -> Any:
    """A frozen scipy distribution that asks ``family`` for everything."""

    def flatly(function: Any) -> Any:
        def method(self: Any, x: Any) -> Any:
            with np.errstate(all="ignore"):
                return function(np.ravel(x).astype(np.float64)).reshape(np.shape(x))

        return method

    def moments(self: Any) -> Any:
        with np.errstate(all="ignore"):
            x, mass = family.nodes(theta)
        return mass @ x, mass @ (x - mass @ x) ** 2, None, None

    density = "pmf" if family.discrete else "pdf"
    methods = {
        f"_log{density}": flatly(lambda x: family.logpdf(x, theta)),
        f"_{density}": flatly(lambda x: np.exp(family.logpdf(x, theta))),
        "_cdf": flatly(lambda x: np.exp(family.log_tail(x, theta, upper=False))),
        "_sf": flatly(lambda x: np.exp(family.log_tail(x, theta, upper=True))),
        "_ppf": flatly(lambda p: family.quantile(p, 1 - p, theta)),
        "_stats": moments,
    }
    base = stats.rv_discrete if family.discrete else stats.rv_continuous
    lower, upper = family.support(theta)
    return type("Fitted", (base,), methods)(a=lower, b=upper, name="fitted")()
