"""Finding where the equations are nearly solved, from any start and in any units.

W is infinite outside the hull of the data and adjusted W is flat there, so neither leads anywhere.
The mean of the equations does. Every step here is sized by how much it changes the rows of g.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from rootn.estimators.empirical.dual import solve, whitening
from rootn.inference.bootstrap import draw_counts
from rootn.models.equations import Equations
from rootn.runtime.arrays import FloatArray

# A stride changes a typical row of some equation by this share of its size.
STRIDE = 0.3
_ITERATIONS = 80
_ROUNDS = 4
# More than W is for each row, unless zero is very near the hull's edge.
_PENALTY = 100.0
# Points within this many strides are one place.
_SAME_PLACE = 0.3
# An approach ends with a step below this many strides: first with crude weights, then optimal ones.
_CLOSE, _SETTLED = 0.3, 0.02
# Strides that have grown by this factor show equations that fade.
_FADING = 1e3
# A mean below this share of the rows' size is zero, for a search that goes on from there.
_NEARLY_ZERO = 1e-3
# Far out on a polynomial, a Newton step covers only a part of the way, and leaves a misfit
# between these shares of the last.
_FALLS_SHORT = 0.03, 0.2

Advance = Callable[[float], None]


class Foothold(NamedTuple):
    """A point, its score, and the strides there."""

    score: float
    u: FloatArray
    strides: FloatArray

    def near(self, u: FloatArray, strides: FloatArray) -> bool:
        return bool((np.abs(u - self.u) < _SAME_PLACE * np.minimum(self.strides, strides)).all())


class Scout:
    """``advance`` is told of each piece of work, for a progress bar."""

    def __init__(self, equations: Equations, advance: Advance = lambda amount: None) -> None:
        self._advance = advance
        self._equations, self._share = equations, equations.share
        self._low, self._high = equations.chart.low, equations.chart.high
        self._plausible = float(chdtri(equations.width, 0.01)) / 2

    def explore(
        self, starts: Sequence[FloatArray], rng: np.random.Generator, effort: int = 1
    ) -> list[Foothold]:
        """The distinct places reached from the starts and from clouds of points, best first."""
        size, found = len(self._low), list[Foothold]()
        origins = [self.anchor(u) for u in starts]
        hints = self._equations.hints(rng)
        origins += map(self.anchor, [*hints[:1], *self._best(hints[1:], 2 * effort)])
        for origin in origins:
            self._keep(self.approach(origin, found), found)
        for origin in origins[: len(starts) + 1]:
            if found[0].score > self._plausible:
                self._keep(self.approach(self._sweep(origin), found), found)
        if size == 1:  # A survey of the whole line is to follow.
            self._keep(
                self.approach(found[0]._replace(u=self._images(found[0].u)[0]), found), found
            )
            return found
        for lap in range(_ROUNDS * effort):
            best = found[0]
            lost = best.score > self._plausible
            for centre in [best, origins[lap % len(origins)]] if lost else [best]:
                self._around(centre, rng, found)
            if lap + 1 >= effort and best.score - 1 < found[0].score < self._plausible:
                break
        return found

    def anchor(self, u: FloatArray) -> Foothold:
        u = self._boxed(u)
        return Foothold(self.score(u), u, self.strides(u))

    def score(self, u: FloatArray) -> float:
        """W; where that is infinite or an equation vanishes, more, by the GMM statistic.

        That statistic alone would mislead: it is small wherever one row dwarfs the others.
        """
        self._advance(1)
        g, sampling = self._equations.values(u), self._equations.sampling
        solution = solve(g, sampling.counts)
        lost = len(g) - solution.rank
        if solution.value < math.inf:
            return solution.value + _PENALTY * sampling.nobs * lost
        if (transform := whitening(g, self._share)) is None:
            return math.inf
        white = transform @ (g @ self._share)
        return _PENALTY * sampling.nobs * (1 + lost + float(white @ white))

    def strides(self, u: FloatArray) -> FloatArray:
        g = self._equations.values(u)
        size = np.abs(g) @ self._share + 1e-300
        return np.array([self._stride(u, j, g, size) for j in range(len(u))])

    def approach(
        self, origin: Foothold, known: Sequence[Foothold] = (), share: FloatArray | None = None
    ) -> Foothold:
        """Gauss–Newton on the mean of g, weighting each equation by its size and then optimally.

        With a ``share`` for some rows only, it is their mean that is brought to zero.
        """
        share = self._share if share is None else share
        u, strides, optimal = origin.u, origin.strides.copy(), False
        g = self._equations.values(u)
        for _ in range(_ITERATIONS):
            self._advance(1)
            size = np.abs(g) @ self._share + 1e-300
            transform = whitening(g, self._share) if optimal else np.diag(1 / size)
            slopes, changes = self._secants(u, g, strides, size, share)
            if transform is None or not np.isfinite(transform @ slopes).all():
                break
            step = (
                -np.linalg.lstsq(transform @ slopes, transform @ (g @ share), rcond=1e-12)[0]
                * strides
            )
            moved = self._line_search(u, step, g, transform, share)
            length = 0.0 if moved is None else float(np.abs((moved[0] - u) / strides).max())
            u, g = moved or (u, g)
            factors = np.where(np.isfinite(changes), STRIDE / changes, 0.25).clip(0.1, 4)
            strides = np.maximum(strides * factors, 1e-14 * np.abs(u))
            if (strides > _FADING * origin.strides).all():
                break
            if optimal and any(other.near(u, strides) for other in known):
                break
            if length < (_SETTLED if optimal else _CLOSE) and (length or factors.min() > 0.5):
                if optimal or share is not self._share:
                    break
                optimal = True
        return Foothold(self.score(u), u, strides)

    def _around(self, centre: Foothold, rng: np.random.Generator, found: list[Foothold]) -> None:
        size = len(centre.u)
        count = min(32 * size, 256)
        radii = np.geomspace(1, 300, count)[:, None] / math.sqrt(size)
        cloud = self._boxed(centre.u + radii * centre.strides * rng.standard_normal((count, size)))
        starts = [*self._best(cloud, 3), *self._best(self._images(centre.u), 8)]
        for u in [*starts, *cloud[count // 8 : 3 * count // 4 : count // 8]]:
            self._keep(self.approach(Foothold(math.inf, u, centre.strides), found), found)
        for _ in range(2):  # A few rows can have a solution that the mean of all conceals.
            share = draw_counts((2 * size + 1.5) * self._share, rng) / (2 * size + 1)
            self._keep(self.approach(self.approach(centre, share=share), found), found)

    def _images(self, u: FloatArray) -> FloatArray:
        """The parameters with a sign changed or two of them exchanged, where twins often lie."""
        chart = self._equations.chart
        theta, images = chart.params(u), []
        for j, k in zip(*np.tril_indices(min(len(u), 12)), strict=True):
            image = theta.copy()
            image[[j, k]] = -theta[j] if j == k else theta[[k, j]]
            images.append(chart.locate(image))
        return np.array([*images, chart.locate(-theta)])

    def _sweep(self, origin: Foothold) -> Foothold:
        """Move each coordinate in turn to the best place where an equation's mean changes sign."""
        u, ladder = origin.u, 2.0 ** np.arange(-1, 14)
        for j, stride in enumerate(origin.strides[:32]):
            line = np.tile(u, (2 * len(ladder) + 1, 1))
            line[:, j] += stride * np.r_[-ladder[::-1], 0, ladder]
            line = self._boxed(line)
            means = np.array([self._equations.values(point) @ self._share for point in line])
            changes = np.argwhere(np.sign(means[:-1]) * np.sign(means[1:]) < 0)[:8]
            if len(changes):
                roots = [self.crossing(line[i], line[i + 1], k) for i, k in changes]
                u = min(roots, key=self.score)
        return self.anchor(u)

    def crossing(self, one: FloatArray, other: FloatArray, k: int) -> FloatArray:
        """A point between two others at which the mean of equation ``k`` is nearly zero."""
        from scipy.optimize import brentq

        def mean(t: float) -> float:
            row = self._equations.values(one + t * (other - one))[k]
            total = float(row @ self._share)
            return total if abs(total) > _NEARLY_ZERO * float(np.abs(row) @ self._share) else 0.0

        if not np.sign(mean(0)) * np.sign(mean(1)) < 0:
            return one if mean(0) == 0 else other
        return np.asarray(one + brentq(mean, 0, 1, xtol=1e-15, disp=False) * (other - one))

    def _stride(self, u: FloatArray, j: int, g: FloatArray, size: FloatArray) -> float:
        first = stride = 0.1 * max(abs(float(u[j])), 1.0)
        short, long, room = 0.0, math.inf, self._high[j] - self._low[j]

        def change_over(length: float) -> float:
            move = length * (np.arange(len(u)) == j)
            sides = [self._equations.values(self._boxed(u + sign * move)) for sign in (1, -1)]
            changes = [float((np.abs(side - g) @ self._share / size).max()) for side in sides]
            return max((own for own in changes if own < math.inf), default=math.inf)

        change = math.nan
        for _ in range(40):
            before, change = change, change_over(stride)
            if STRIDE / 1.5 < change < 1.5 * STRIDE:
                break
            if long < 1.2 * short or long < 1e-15 * first:
                # A jump, whose distance says nothing of the scale; that of the next one does.
                if (jump := change_over(long)) == math.inf:
                    return short or long
                further = long * 4.0 ** np.arange(1, 30)
                return float(next((f / 2 for f in further if change_over(f) > 1.01 * jump), long))
            if change < STRIDE and (stride > 1e15 * first or stride >= room):
                return float(min(first, room))  # Here the parameter has next to no effect.
            short, long = (stride, long) if change < STRIDE else (short, stride)
            factor = min(max(STRIDE / (change + 1e-300), 1e-2), 1e2)
            stride *= factor if change != before else 1e2 if factor > 1 else 1e-2  # Off a plateau.
            if short and long < math.inf and not 1.5 * short < stride < long / 1.5:
                stride = math.sqrt(short) * math.sqrt(long)
        return float(stride)

    def _secants(
        self, u: FloatArray, g: FloatArray, strides: FloatArray, size: FloatArray, share: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The mean's change for a stride in each coordinate, and the change in a typical row."""
        slopes, changes = np.zeros((len(g), len(u))), np.full(len(u), np.inf)
        for j, move in enumerate(np.diag(strides)):
            ahead, behind = self._boxed(u + move), self._boxed(u - move)
            above, below = self._equations.values(ahead), self._equations.values(behind)
            if not math.isfinite(above.sum()):
                ahead, above = u, g
            if not math.isfinite(below.sum()):
                behind, below = u, g
            if run := (ahead[j] - behind[j]) / strides[j]:
                rise = above - below
                slopes[:, j] = rise @ share / run
                changes[j] = (np.abs(rise) @ self._share / size).max() / run
        return slopes, changes

    def _line_search(
        self,
        u: FloatArray,
        step: FloatArray,
        g: FloatArray,
        transform: FloatArray,
        share: FloatArray,
    ) -> tuple[FloatArray, FloatArray] | None:
        def misfit(values: FloatArray) -> float:
            white = transform @ (values @ share)
            return float(white @ white)

        first = least = misfit(g)
        reached, length = None, 1.0
        for _ in range(7):
            point = self._boxed(u + length * step)
            values = self._equations.values(point)
            if (own := misfit(values)) < least:
                reached, least = (point, values), own
                if length < 1 or not _FALLS_SHORT[0] * first < own < _FALLS_SHORT[1] * first:
                    break
                length += 1
            elif reached is not None:
                break
            else:
                length /= 4
        return reached

    def _best(self, points: FloatArray, count: int) -> list[FloatArray]:
        scores = np.array([self.score(point) for point in points])
        return [points[i] for i in np.argsort(scores)[:count] if scores[i] < math.inf]

    def _keep(self, new: Foothold, found: list[Foothold]) -> None:
        twins = [other for other in found if other.near(new.u, new.strides)]
        if all(new.score < twin.score for twin in twins):
            found[:] = [other for other in found if not any(other is twin for twin in twins)]
            found.append(new)
            found.sort(key=lambda anchor: anchor.score)

    def _boxed(self, u: FloatArray) -> FloatArray:
        return np.minimum(np.maximum(u, self._low), self._high)
