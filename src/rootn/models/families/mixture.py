"""A mixture of two normal distributions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, log_ndtr, ndtr

from rootn.models.chart import Chart, Parameter
from rootn.models.families.base import (
    BaseFamily,
    Formulas,
    Main,
    Pools,
    Theta,
    moments,
    peaks,
    quantiles,
)
from rootn.models.families.mixture_planes import EM_STEPS, SCALE_RATIO_FLOOR, parallel_planes
from rootn.models.families.quadrature import Nodes
from rootn.models.families.reparametrised import Reparametrised
from rootn.models.families.symmetric import Normal, normal_quantile
from rootn.runtime.arrays import FloatArray

_MOST_TIES, _RUN_LENGTHS = 16, (2, 3, 5, 8, 12, 18, 27)
# The ratio of the scales below which one component counts as narrow.
_NARROW = 0.25
# With more coefficients than this, random slopes hit nothing, and cost much memory.
_WIDEST = 20


class NormalMixture(BaseFamily):
    """``w1`` is the share of the first component, which has the lower mean."""

    name = "normal_mixture"
    parameters = (
        Parameter("w1", lower=0, upper=1),
        Parameter("loc1", role="loc"),
        Parameter("scale1", lower=0, role="scale"),
        Parameter("loc2", role="loc"),
        Parameter("scale2", lower=0, role="scale"),
    )
    analytic = (0, 1, 2, 3, 4)
    keep = 6

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(np.logaddexp(*_joint(x, theta)))

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        w = theta[0]
        first, first_score, first_hessian = Normal().formulas(x, theta[1:3])
        second, second_score, second_hessian = Normal().formulas(x, theta[3:])
        first, second = first + np.log(w), second + np.log1p(-w)
        one, two = expit(first - second), expit(second - first)
        gradient = [one - w, *(one * s for s in first_score), *(two * s for s in second_score)]
        contrast = [1.0, *first_score, *(-s for s in second_score)]
        hessian = [one * two * contrast[j] * contrast[k] for j in range(5) for k in range(j + 1)]
        hessian[0] -= w * (1 - w)
        for at, part in zip((2, 4, 5), first_hessian, strict=True):
            hessian[at] = hessian[at] + one * part
        for at, part in zip((9, 13, 14), second_hessian, strict=True):
            hessian[at] = hessian[at] + two * part
        return np.logaddexp(first, second), gradient, hessian

    def chart(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Chart:
        return _floored(super().chart(x, share, held))

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        """Runs of the sorted data as one component against the rest, improved by EM together."""
        x, places = np.unique(x, return_inverse=True)
        share = np.asarray(np.bincount(places, share), dtype=np.float64)
        members = _runs(x, share)
        tiny = 1e-6 * moments(x, share)[1]
        for _ in range(EM_STEPS):
            weights = members * share, (1 - members) * share
            w = [part.sum(axis=1, keepdims=True) + 1e-300 for part in weights]
            locs = [(part @ x)[:, None] / total for part, total in zip(weights, w, strict=True)]
            scales = [
                tiny + np.sqrt((part * (x - loc) ** 2).sum(axis=1, keepdims=True) / total)
                for part, loc, total in zip(weights, locs, w, strict=True)
            ]
            floor = SCALE_RATIO_FLOOR * np.maximum(*scales)
            free = (
                w[0],
                locs[0],
                np.maximum(scales[0], floor),
                locs[1],
                np.maximum(scales[1], floor),
            )
            theta: list[Any] = [
                np.full_like(value, held[parameter.name]) if parameter.name in held else value
                for parameter, value in zip(self.parameters, free, strict=True)
            ]
            first, second = _joint(x, theta)
            members = expit(first - second)
        points = np.hstack(theta).tolist()
        if held:
            return [points + [(1 - t[0], *t[3:], *t[1:3]) for t in points]]
        return [[self.relabelled(point) for point in points]]

    def relabelled(self, theta: Theta) -> Theta:
        return theta if theta[1] <= theta[3] else (1 - theta[0], *theta[3:], *theta[1:3])

    def nodes(self, theta: Theta) -> Nodes:
        # Each component's own points, close enough for the wider to resolve the narrower.
        z, step = np.linspace(-9, 9, 721, retstep=True)
        mass = step * np.exp(Normal().logpdf(z, (0.0, 1.0)))
        x = np.append(theta[1] + theta[2] * z, theta[3] + theta[4] * z)
        return Nodes(x, np.append(theta[0] * mass, (1 - theta[0]) * mass))

    def row_nodes(self, theta: Theta) -> Nodes:
        z = np.linspace(-6, 6, 61)[:, None]
        mass = 0.2 * np.exp(Normal().logpdf(z, (0.0, 1.0)))
        first, second, *masses = np.broadcast_arrays(
            theta[1] + theta[2] * z, theta[3] + theta[4] * z, theta[0] * mass, (1 - theta[0]) * mass
        )
        return Nodes(np.vstack([first, second]), np.vstack(masses))

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        """By Newton's method, kept between the two components' own quantiles."""
        w, loc1, scale1, loc2, scale2 = theta
        z, side = normal_quantile(lower, upper), np.where(lower < upper, 1, -1)
        low, high = np.sort(np.broadcast_arrays(loc1 + scale1 * z, loc2 + scale2 * z, w + z)[:2], 0)
        x, tolerance = (low + high) / 2, 1e-13 * np.minimum(scale1, scale2)
        for _ in range(80):
            tail = w * ndtr(side * (x - loc1) / scale1) + (1 - w) * ndtr(side * (x - loc2) / scale2)
            step = (
                side
                * tail
                * np.log(np.minimum(lower, upper) / tail)
                / np.exp(self.logpdf(x, theta))
            )
            low, high = np.where(step > 0, x, low), np.where(step > 0, high, x)
            if not (np.abs(step) > tolerance + 1e-15 * np.abs(x)).any():
                break
            x = np.where((x + step >= low) & (x + step <= high), x + step, (low + high) / 2)
        return np.asarray(x)

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        w, loc1, scale1, loc2, scale2 = theta
        side = -1 if upper else 1
        first, second = log_ndtr(side * (x - loc1) / scale1), log_ndtr(side * (x - loc2) / scale2)
        return np.asarray(np.logaddexp(np.log(w) + first, np.log1p(-w) + second))

    def scipy(self) -> Any:
        from rootn.models.families.frozen import normal_mixture

        return normal_mixture

    def mean(self, theta: Theta) -> Any:
        return theta[0] * theta[1] + (1 - theta[0]) * theta[3]


class ShiftedMixture(Reparametrised):
    """The second component lies ``gap`` above the first, so that ``loc1`` moves both."""

    usual = NormalMixture()
    parameters = (*usual.parameters[:3], Parameter("gap", role="gap"), usual.parameters[4])
    analytic = usual.analytic

    def main(self, free: Sequence[Parameter]) -> Main:
        return Main("loc1", self.parameters[1], settles=("loc2",))

    def to_usual(self, theta: Theta) -> Theta:
        return *theta[:3], theta[1] + theta[3], theta[4]

    def from_usual(self, theta: Theta) -> Theta:
        return *theta[:3], theta[3] - theta[1], theta[4]

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        value, gradient, hessian = self.usual.formulas(x, self.to_usual(theta))
        # Pairs of places in the triangle: one with loc1, and the same with loc2 for it.
        hessian[2] = hessian[2] + 2 * hessian[7] + hessian[9]
        for own, other in ((1, 6), (4, 8), (7, 9), (11, 13)):
            hessian[own] = hessian[own] + hessian[other]
        gradient[1] = gradient[1] + gradient[3]
        return value, gradient, hessian

    def chart(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Chart:
        return _floored(super().chart(x, share, held))

    def tilted_starts(
        self, design: FloatArray, x: FloatArray, share: FloatArray, rng: np.random.Generator
    ) -> list[list[tuple[FloatArray, Theta]]]:
        if design.shape[1] > _WIDEST:
            return []
        coefficients, w, first, gap, second = parallel_planes(design, x, share, rng)
        laws = np.c_[w, 0 * w, first, gap, second].tolist()
        starts = list(zip(coefficients, laws, strict=True))
        # Narrow rivals get descents of their own: where there are some, a better one may be missed.
        narrow = np.minimum(first / second, second / first) < _NARROW
        return [list(compress(starts, chosen)) for chosen in (narrow, ~narrow)]

    def relabelled(self, theta: Theta) -> Theta:
        w, loc, first, gap, second = theta
        return theta if np.all(gap >= 0) else (1 - w, loc + gap, second, -gap, first)


def _floored(chart: Chart) -> Chart:
    """The last scale is searched through its ratio to the other, which the floor boxes in."""
    scales = [index for index, name in enumerate(chart.names) if name.startswith("scale")]
    if not scales:
        return chart
    basis, low, high = chart.basis.copy(), chart.low.copy(), chart.high.copy()
    basis[scales[-1], scales[0]] = 1.0  # A held scale is standardised to 1.
    low[scales[-1]], high[scales[-1]] = math.log(SCALE_RATIO_FLOOR), -math.log(SCALE_RATIO_FLOOR)
    return replace(chart, basis=basis, low=low, high=high)


def _joint(x: FloatArray, theta: Theta) -> tuple[FloatArray, FloatArray]:
    first, second = Normal().logpdf(x, theta[1:3]), Normal().logpdf(x, theta[3:])
    return np.log(theta[0]) + first, np.log1p(-theta[0]) + second


def _runs(x: FloatArray, share: FloatArray) -> FloatArray:
    """Memberships, a row for each start: splits, wide runs, tight short runs, and ties."""
    cuts = quantiles(x, share, np.linspace(0, 1, 11))
    runs = [(cuts[0], cut) for cut in cuts[:-1]] + [(cuts[-1], cuts[-1])]
    runs += [
        (cuts[first], cuts[first + span]) for span in (2, 4, 8) for first in range(1, 10 - span)
    ]
    centre, spread = moments(x, share)
    for length in (length for length in _RUN_LENGTHS if length < len(x)):
        low, high = x[: 1 - length], x[length - 1 :]
        # A run stands out as far as one normal law would put few values in it.
        z = ((low + high) / 2 - centre) / spread
        surprise = z * z / 2 - np.log(high - low + SCALE_RATIO_FLOOR * spread)
        nearby = sliding_window_view(np.pad(surprise, length // 2, "edge"), length | 1).max(axis=1)
        firsts = [0, len(low) - 1, *peaks(np.where(surprise == nearby, surprise, -np.inf), 5)]
        runs += [(x[first], x[first + length - 1]) for first in firsts]
    runs += [(x[j], x[j]) for j in np.argsort(-share)[:_MOST_TIES] if share[j] > 1.5 * share.min()]
    lower, upper = np.array(runs).T[:, :, None]
    return np.asarray((x >= lower) & (x <= upper), dtype=np.float64)
