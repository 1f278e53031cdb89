"""The ratio as the global search sees it: where to descend from, and where to look next."""

import heapq
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootn.estimators.empirical.dual import Dual
from rootn.estimators.empirical.ratio import Ratio
from rootn.estimators.empirical.search.scout import Advance, Scout
from rootn.estimators.empirical.smoothness import Smoothness, information
from rootn.inference.bootstrap import subsample
from rootn.models.equations import Equations
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.runtime.arrays import BoolArray, FloatArray

_LADDER = np.r_[np.arange(1, 13) / 6, 2 * 1.3 ** np.arange(1, 15), 80 * 3.0 ** np.arange(1, 6)]
_MOST_SPLITS = 300
_MOST_STARTS = 12
_MOST_ROOTS = 40
# Beyond the first few, a start this far above the best is not worth a descent.
_HOPELESS = 30.0
# Rough equations are scanned this many standard errors around the best dip, and then around each
# that is nearly as low; with how far above the best a point of each scan is still worth a descent.
_WIDE, _NARROW = (3.5, 2.0), (0.6, 0.1)
_SCANNED = 61
# An equation fades if at an end of the line it is below this share of its largest size.
_FADED = 0.2
# The line is split down to this share of a unit, which is about a stride.
_FINEST = 0.25


class Landscape(Ratio):
    """``anchors`` are the places that scouting found, best first, a row each."""

    def __init__(
        self,
        equations: Equations,
        rank: int,
        smoothness: Smoothness,
        anchors: FloatArray,
        advance: Advance,
    ) -> None:
        super().__init__(equations, rank, smoothness)
        self._anchors, self._advance = anchors, advance
        self._scanned_widely = False

    def solve(self, g: FloatArray) -> Dual:
        self._advance(1)
        return super().solve(g)

    def surrogate(self, rng: np.random.Generator) -> "Landscape | None":
        counts = subsample(self.equations.sampling.row_counts, rng)
        if counts is None:
            return None
        return Landscape(
            self.equations.reweighted(counts),
            self.rank,
            self.smoothness,
            self._anchors,
            self._advance,
        )

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        if len(self.low) == 1:
            return self._survey()
        return self._lowest(self._anchors, self.screen(self._anchors), _MOST_STARTS, _HOPELESS)

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        """Rough equations have many small dips: scan for a deeper one near the best few."""
        if not self.smoothness.rough:
            return ()
        best, pools = minima[0], list[FloatArray]()
        spread = covariance(information(self.equations, best.u, self.smoothness))
        spread = np.eye(len(best.u)) / self.equations.sampling.nobs if spread is None else spread
        errors = np.sqrt(spread.diagonal())
        centres = [best]
        for other in minima[1:4]:
            apart = all(np.abs((other.u - near.u) / errors).max() > 0.5 for near in centres)
            centres += [other] * (apart and other.value < best.value + 0.5)
        widths = [(best, _WIDE)] * (not self._scanned_widely) + [
            (near, _NARROW) for near in centres
        ]
        self._scanned_widely = True
        for centre, (width, margin) in widths:
            for direction in (spread / errors).T[:4]:
                line = centre.u + np.linspace(-width, width, _SCANNED)[:, None] * direction
                line = line.clip(self.low, self.high)
                values = self.screen(line)
                dips = _dips(values)
                dips[_SCANNED // 2] = False
                dips &= values < best.value + margin
                pools += self._lowest(line[dips], values[dips], 4 if len(errors) == 1 else 2, 2.0)
        if self.smoothness.steps and len(errors) > 1:
            moves = rng.multivariate_normal(0 * errors, spread, 64, check_valid="ignore")
            pools.append((best.u + 0.5 * moves).clip(self.low, self.high))
        return pools

    def _survey(self) -> list[FloatArray]:
        """The dips of W along the whole line, and the roots of a single equation."""
        centre = float(self._anchors[0, 0])
        line = _Line(self)
        for place in np.r_[centre + _LADDER, centre - _LADDER, self._anchors[:, 0]].tolist():
            line.look(place)
        line.refine()
        points, values, means = line.table()
        dips = _dips(values)
        pools = self._lowest(points[dips], values[dips], _MOST_STARTS, _HOPELESS)
        if self.df:
            return pools
        scout, k = Scout(self.equations), int((means != 0).sum(axis=0).argmax())
        changes = np.flatnonzero(np.sign(means[:-1, k]) * np.sign(means[1:, k]) < 0)
        changes = changes[np.argsort(np.abs(points[changes, 0] - centre))][:_MOST_ROOTS]
        return [scout.crossing(points[i], points[i + 1], k)[None] for i in changes] + pools[:4]

    @staticmethod
    def _lowest(
        points: FloatArray, values: FloatArray, most: int, margin: float
    ) -> list[FloatArray]:
        order = [i for i in np.argsort(values)[:most] if values[i] < math.inf]
        return [
            points[i][None]
            for i in order
            if i in order[:3] or values[i] < values[order[0]] + margin
        ]


class _Sight(NamedTuple):
    value: float
    mean: FloatArray
    size: FloatArray
    signs: NDArray[np.uint8]


class _Line:
    """What is known of the equations along their only parameter."""

    def __init__(self, ratio: Ratio) -> None:
        self._ratio, self._seen = ratio, dict[float, _Sight]()

    def look(self, place: float) -> _Sight:
        ratio, share = self._ratio, self._ratio.equations.share
        place = min(max(place, float(ratio.low[0])), float(ratio.high[0]))
        if place not in self._seen:
            g = ratio.equations.values(np.array([place]))
            signs = np.packbits(g > 0)
            self._seen[place] = _Sight(ratio.solve(g).value, g @ share, np.abs(g) @ share, signs)
        return self._seen[place]

    def _fades(self) -> bool:
        """Whether some equation is much smaller at an end of the line than elsewhere."""
        largest = np.fmax.reduce([sight.size for sight in self._seen.values()])
        ends = (self._seen[end(self._seen)].size for end in (min, max))
        return any((size < _FADED * largest).any() for size in ends)

    def refine(self) -> None:
        """Look closer wherever many rows change sign, as only there can zero be in their hull.

        Where the equations fade, a single row can outweigh the rest and make a dip.
        """
        least = 1 if self._fades() else max(1, self._ratio.equations.sampling.size // 10)
        places = sorted(self._seen)
        gaps = [(low - high, low, high) for low, high in pairwise(places)]
        heapq.heapify(gaps)
        for _ in range(_MOST_SPLITS):
            while gaps and self._flips(*gaps[0][1:]) < least:
                heapq.heappop(gaps)
            if not gaps or -gaps[0][0] < _FINEST:
                return
            width, low, high = heapq.heappop(gaps)
            middle = (low + high) / 2
            heapq.heappush(gaps, (width / 2, low, middle))
            heapq.heappush(gaps, (width / 2, middle, high))
            if -width < 2 * _FINEST and least == 1:
                for offset in (-1.5, -0.75, 0.75, 1.5):
                    self.look(round(4 * (middle + offset)) / 4)

    def _flips(self, low: float, high: float) -> int:
        return int(np.bitwise_count(self.look(low).signs ^ self.look(high).signs).sum())

    def table(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The places in order, as points, with W and the equations' means at each."""
        places = sorted(self._seen)
        values, means, _, _ = zip(*map(self.look, places), strict=True)
        return np.array(places)[:, None], np.array(values), np.array(means)


def _dips(values: FloatArray) -> BoolArray:
    padded = np.r_[np.inf, values, np.inf]
    return np.asarray((values < padded[:-2]) & (values <= padded[2:]))
