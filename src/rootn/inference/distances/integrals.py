"""Integrals and sums over the whole supports of two laws.

Both laws' total masses are computed beside the integrands. A result is given only when they come
to one, which shows that no part of either law was overlooked.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial import chebyshev

from rootn.inference.distances import integrands
from rootn.inference.distances.integrands import Integrand
from rootn.inference.distances.laws import ComparedLaw
from rootn.inference.distances.rays import FARTHEST, Anchor, Rays, anchors
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import EstimationError

_AIM = 1e-10
_ACCEPTED = 1e-6
_MOST_PANELS = 8192
_MOST_ROUNDS = 24
_LADDER = np.array([0, 1, 2, 4, 8, 16, 32, 64, 256, 1024, 2.0**13, 2.0**16, 2.0**19, 2.0**22])
_QUARTILES = np.array([0.25, 0.5, 0.75])
_TAIL_LEVELS = np.geomspace(1e-9, 0.004, 23)
_FINE_LEVELS = np.r_[_TAIL_LEVELS, np.arange(1, 200) / 200, 1 - _TAIL_LEVELS]
# A pmf is summed point by point this far from each anchor; beyond, it is smooth and is integrated.
_SHORT_REACH, _LONG_REACH = 256, 8192


def _clenshaw_curtis(order: int) -> FloatArray:
    """Weights for [0, 1]. The rule has nodes at the ends, so no kink or jump can hide there."""
    degrees = np.arange(order + 1)
    moments = np.where(degrees % 2 == 0, 1 / (1 - (degrees - degrees % 2) ** 2), 0.0)
    basis = chebyshev.chebvander(-np.cos(np.pi * degrees / order), order)
    return np.asarray(np.linalg.solve(basis.T, moments), np.float64)


_NODES = (1 - np.cos(np.pi * np.arange(33) / 32)) / 2
_FINE, _COARSE = _clenshaw_curtis(32), _clenshaw_curtis(16)


def integrate(p: ComparedLaw, q: ComparedLaw, wanted: Sequence[Integrand]) -> list[float]:
    """Each integrand's total. The laws are both continuous, or discrete on the same lattice."""
    for attempt in _attempts(p, q, wanted):
        if attempt.accurate():
            return [attempt.result(integrand) for integrand in wanted]
    raise EstimationError(
        "The distance could not be computed to six digits: the densities sum to "
        f"{attempt.totals[0]:.9g} and {attempt.totals[1]:.9g} where they can be evaluated. "
        "A law may be too extreme for floating point, or its density inaccurate."
    )


def _attempts(p: ComparedLaw, q: ComparedLaw, wanted: Sequence[Integrand]) -> Iterator["_Attempt"]:
    """Ever more thorough attempts, as quantiles cost more than all else."""
    laws = (p, q)
    if p.discrete:
        ends = anchors(laws, [np.empty(0)] * 2)
        if ends:
            short = _Attempt(laws, wanted, ends)
            short.add_points(_SHORT_REACH)
            if short.exhaustive:
                yield short
            yield _Attempt(laws, wanted, ends).add_points(_LONG_REACH).add_rays(_LONG_REACH + 0.5)
        for levels in (_QUARTILES[1:2], _FINE_LEVELS):
            points = anchors(laws, [law.quantiles(levels) for law in laws])
            yield _Attempt(laws, wanted, points).add_points(_LONG_REACH).add_rays(_LONG_REACH + 0.5)
        return
    quartiles = [law.quantiles(_QUARTILES) for law in laws]
    spreads = [law.scale * (z[2] - z[0]) for law, z in zip(laws, quartiles, strict=True)]
    unit = max((float(spread) for spread in spreads if 0 < spread < np.inf), default=p.scale)
    yield _Attempt(laws, wanted, anchors(laws, [z[1:2] for z in quartiles]), unit).add_rays()
    points = anchors(laws, [law.quantiles(_FINE_LEVELS) for law in laws])
    yield _Attempt(laws, wanted, points, unit).add_rays()


class _Attempt:
    """Running totals, with their errors, from one set of anchors."""

    def __init__(
        self,
        laws: tuple[ComparedLaw, ComparedLaw],
        wanted: Sequence[Integrand],
        points: Sequence[Anchor],
        unit: float = 1.0,
    ) -> None:
        self._laws, self._anchors, self._unit = laws, points, unit
        self._integrands = [integrands.first_mass, integrands.second_mass, *wanted]
        self.totals = np.zeros(len(self._integrands))
        self._errors = np.zeros(len(self._integrands))
        self.exhaustive = False
        """Whether the points summed leave nothing for the rays."""
        self._unmatched = 0.0
        self._lowest_log_q = 0.0
        self._outside = False

    def accurate(self) -> bool:
        complete = np.all(np.abs(self.totals[:2] - 1) <= _ACCEPTED)
        return bool(complete and np.all(self._errors <= _tolerance(self.totals, _ACCEPTED)))

    def result(self, integrand: Integrand) -> float:
        total = float(self.totals[self._integrands.index(integrand)])
        if integrand is not integrands.relative_entropy:
            return float(total / np.power(self._unit, integrands.degree(integrand) - 1))
        if self._outside:
            return math.inf
        if self._unmatched * max(-self._lowest_log_q, 1e3) <= _ACCEPTED / 100 * total:
            return total
        # A log density that is the log of a float gives out near -708, and that is no true zero.
        if -800 < self._lowest_log_q < -650 and total < math.inf:
            raise EstimationError(
                "The divergence cannot be computed: the density of q underflows to zero "
                "in a tail where p still has mass."
            )
        return math.inf

    def add_points(self, reach: int) -> "_Attempt":
        """Sum over the lattice points within ``reach`` of an anchor."""
        p, q = self._laws
        centres = np.array([float(point.position - round(p.loc)) for point in self._anchors])
        centres = np.rint(centres - (p.loc - round(p.loc)))
        starts = np.maximum(centres - reach, np.r_[-np.inf, centres[:-1] + reach + 1])
        z = np.concatenate(
            [
                np.arange(start, stop)
                for start, stop in zip(starts, centres + reach + 1, strict=True)
            ]
        )
        shift = round(p.loc - q.loc)
        log_p, log_q = p.log_density(z), q.log_density(z + shift)
        beyond = (z + shift < q.support[0]) | (z + shift > q.support[1])
        self._outside |= bool(np.any(beyond & (log_p > -np.inf)))
        terms = self._terms(log_p, log_q, np.zeros(1))
        self._note_zeros(log_p, log_q, np.zeros(1), np.ones(1))
        self.totals += terms.sum(axis=1)
        rim = np.isin(z, np.r_[centres - reach, centres + reach])
        faded = np.all(terms[:, rim].max(axis=1) <= 1e-18 * self.totals)
        self.exhaustive = bool(faded and np.all(np.abs(self.totals[:2] - 1) < 1e-12))
        return self

    def add_rays(self, start: float = 0.0) -> "_Attempt":
        """Integrate along the rays, from ``start`` away from their anchors."""
        rays = Rays(self._laws, self._anchors, self._unit)
        first, second = rays.views
        used = (first.inside | second.inside) & (rays.lengths > start)
        self._outside |= bool(np.any(used & first.inside & ~second.inside))
        farthest = FARTHEST * min(min(law.scale for law in self._laws) / self._unit, 1)
        upper = np.log(np.where(np.isinf(rays.lengths), farthest, rays.lengths))
        at_end = np.isfinite(first.floors) | np.isfinite(second.floors)
        lower = np.minimum(upper, 0) - np.where(at_end, _LADDER[-1], 256)
        if start:
            lower[:] = math.log(start)
        rungs = np.minimum(upper, max(lower.max(), 0))[:, None] + np.r_[-_LADDER[:0:-1], _LADDER]
        edges = np.clip(rungs, lower[:, None], upper[:, None])
        ray, rung = np.nonzero(used[:, None] & (np.diff(edges) > 0))
        if ray.size:
            self._refine(rays, ray, edges[ray, rung], np.diff(edges)[ray, rung])
            self._add_remainders(rays, used & np.isinf(rays.lengths), upper, used & at_end, lower)
        return self

    def _refine(self, rays: Rays, ray: IntArray, left: FloatArray, width: FloatArray) -> None:
        """Quarter each panel until two rules agree on it."""
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            t = left[:, None] + width[:, None] * _NODES
            log_p, log_q = rays.log_densities(ray, t)
            terms = self._terms(log_p, log_q, t)
            sums = terms @ _FINE * width
            errors = np.nan_to_num(np.abs(sums - terms[..., ::2] @ _COARSE * width), nan=0.0)
            tolerance = _tolerance(self.totals + sums.sum(axis=1), _AIM)
            rough = np.any(errors > tolerance[:, None], axis=0)
            if not rounds_left or 4 * rough.sum() > _MOST_PANELS:
                rough[:] = False
            done = ~rough
            self.totals += sums[:, done].sum(axis=1)
            self._errors += errors[:, done].sum(axis=1)
            self._note_zeros(log_p[done], log_q[done], t[done], width[done, None] * _FINE)
            if done.all():
                return
            left = (left[rough, None] + width[rough, None] * np.arange(4) / 4).ravel()
            ray, width = np.repeat(ray[rough], 4), np.repeat(width[rough] / 4, 4)

    def _add_remainders(
        self, rays: Rays, tails: BoolArray, upper: FloatArray, ends: BoolArray, lower: FloatArray
    ) -> None:
        """Continue each integrand geometrically where its ray was cut. It may not fall at all."""
        # A density that vanishes faster than any power is judged where it was last evaluated.
        for view in rays.views:
            lower = np.where(view.powers > 1e6, view.floors, lower)
        ray = np.r_[np.flatnonzero(tails), np.flatnonzero(ends)]
        t = np.r_[upper[tails, None] - [0, 1], lower[ends, None] + [0, 1]]
        last, before = np.moveaxis(self._terms(*rays.log_densities(ray, t), t)[2:], -1, 0)
        decay = np.log(before / last)
        remainders = np.where(decay > 1e-6, last / decay * tails[ray], np.inf)
        matters = (last > _AIM * self.totals[2:, None] / _LADDER[-1]) & np.isfinite(last)
        self.totals[2:] += np.where(matters, remainders, 0).sum(axis=1)

    def _terms(self, log_p: FloatArray, log_q: FloatArray, log_size: FloatArray) -> FloatArray:
        return np.stack([integrand(log_p, log_q, log_size) for integrand in self._integrands])

    def _note_zeros(
        self, log_p: FloatArray, log_q: FloatArray, log_size: FloatArray, weights: FloatArray
    ) -> None:
        """Record p's mass where q is zero, and the least value of q seen where p has mass."""
        self._unmatched += float(
            np.sum(integrands.unmatched_mass(log_p, log_q, log_size) * weights)
        )
        seen = (log_q > -np.inf) & (log_p + log_size > -745)
        self._lowest_log_q = float(log_q.min(where=seen, initial=self._lowest_log_q))


def _tolerance(totals: FloatArray, relative: float) -> FloatArray:
    """The later terms allow for rounding in the log densities, which limits close laws."""
    return relative * (totals + 1e-6 * np.sqrt(totals) + 1e-20)
