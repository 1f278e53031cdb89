"""Continuous families on the range from ``loc`` to ``loc + scale``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from rootn.models.chart import Parameter
from rootn.models.families.base import (
    LOC,
    LOC_AT_ZERO,
    SCALE,
    BaseFamily,
    Formulas,
    Main,
    Pools,
    Theta,
    by_tail,
    moments,
)
from rootn.models.families.reparametrised import LOGIT, Reparametrised
from rootn.models.special import digamma_gap, digamma_gap_slope, stirling_rest
from rootn.runtime.arrays import FloatArray

# Room for the rounding of a support's end, so that the extreme observation stays inside.
_ROUNDING = 1e-14


class Beta(BaseFamily):
    name = "beta"
    parameters = (Parameter("a", lower=0), Parameter("b", lower=0), LOC, SCALE)
    defaults = LOC_AT_ZERO | {"scale": 1.0}
    analytic = (0, 1)

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return theta[2], theta[2] + theta[3]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(self.formulas(x, theta)[0])

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        a, b, loc, scale = theta
        z, total = (x - loc) / scale, a + b
        left, right = z * (total / a), (1 - z) * (total / b)
        log_left, log_right = np.log(left), np.log(right)
        rest = stirling_rest(total) - stirling_rest(a) - stirling_rest(b) + np.log(total / scale)
        value = a * (log_left - (left - 1)) + b * (log_right - (right - 1)) - log_left - log_right
        by_a = a * (log_left + digamma_gap(a) - digamma_gap(total))
        by_b = b * (log_right + digamma_gap(b) - digamma_gap(total))
        shared, slope = a * b / total, digamma_gap_slope(total)
        hessian = [
            by_a - shared + a * a * (digamma_gap_slope(a) - slope),
            shared - a * b * slope,
            by_b - shared + b * b * (digamma_gap_slope(b) - slope),
        ]
        return value + rest, [by_a, by_b], hessian

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        pools: Pools = []
        for gap in (0.0,) if "loc" in held and "scale" in held else (0.003, 0.05, 0.5):
            room = held["scale"] - np.ptp(x) if "scale" in held else 2 * gap * np.ptp(x)
            loc = held.get("loc", x.min() - room / 2)
            scale = held.get("scale", (x.max() - loc) * (1 + gap))
            mean, spread = moments((x - loc) / scale, share)
            total = max(mean * (1 - mean) / np.float64(spread) ** 2 - 1, 0.01)
            pools.append([(mean * total, (1 - mean) * total, loc, scale)])
        return pools

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray | None:
        product, opposite = np.exp(2 * share @ np.log(x)), np.expm1(2 * share @ np.log1p(-x))
        total = product - opposite
        square = total * total - 4 * product
        if square < 1e-3 * total * total or opposite < -0.999:  # The pair would lose digits.
            return None
        larger = (total + np.sqrt(square)) / 2
        return np.array([product / larger, larger]) if product > 0 else None

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        a, b, loc, scale = theta
        return np.asarray(
            loc + scale * by_tail(special.betaincinv, special.betainccinv, lower, upper, a, b)
        )

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        a, b, loc, scale = theta
        tail = special.betaincc if upper else special.betainc
        return np.asarray(np.log(tail(a, b, ((x - loc) / scale).clip(0, 1))))

    def mean(self, theta: Theta) -> Any:
        return theta[2] + theta[3] * theta[0] / (theta[0] + theta[1])


class Uniform(BaseFamily):
    name = "uniform"
    parameters = (LOC, SCALE)
    defaults = LOC_AT_ZERO
    has_corners = flat = True

    def regular(self, theta: Theta) -> bool:
        return False

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return theta[0], theta[0] + theta[1]

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.where((x >= theta[0]) & (x <= theta[0] + theta[1]), -np.log(theta[1]), -np.inf)

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [self.corners(x, share, held)]

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        if "scale" in held:
            return [((x.min() + x.max() - held["scale"]) / 2, held["scale"])]
        loc = held.get("loc", x.min())
        return [(loc, (x.max() - loc) * (1 + _ROUNDING))]

    def mean(self, theta: Theta) -> Any:
        return theta[0] + theta[1] / 2


class BetaByMean(Reparametrised):
    """``precision`` is a + b (Ferrari and Cribari-Neto, "Beta regression for modelling rates and
    proportions")."""

    usual = Beta()
    parameters = (LOGIT, Parameter("precision", lower=0), LOC, SCALE)
    analytic = (0, 1)
    single_peak = True

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("logit", Parameter("mean", 0, 1), is_mean=True, settles=("a", "b"))

    def to_usual(self, theta: Theta) -> Theta:
        logit, precision, *ends = theta
        return precision * special.expit(logit), precision * special.expit(-logit), *ends

    def from_usual(self, theta: Theta) -> Theta:
        a, b, *ends = theta
        return np.log(a / b), a + b, *ends

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        value, (by_a, by_b), (aa, ab, bb) = self.usual.formulas(x, self.to_usual(theta))
        p, q = special.expit(theta[0]), special.expit(-theta[0])
        hessian = [
            q * q * aa - 2 * p * q * ab + p * p * bb - p * q * (by_a + by_b),
            q * (aa + ab) - p * (ab + bb),
            aa + 2 * ab + bb,
        ]
        return value, [q * by_a - p * by_b, by_a + by_b], hessian


class UniformByMidpoint(Reparametrised):
    usual = Uniform()
    parameters = (LOC, SCALE)
    defaults = BaseFamily.defaults

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("loc", Parameter("midpoint", role="loc"), is_mean=True)

    def to_usual(self, theta: Theta) -> Theta:
        return theta[0] - theta[1] / 2, theta[1]

    def from_usual(self, theta: Theta) -> Theta:
        # Each row's ends are rounded anew, on the scale of the standardised data.
        return theta[0] + theta[1] / 2, theta[1] + 10 * _ROUNDING
