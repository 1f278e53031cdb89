"""The Poisson family's divergence, compiled whole."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rootn.estimators.divergence import kernels
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.of_sample import MOST_DIPS, SampleDivergence
from rootn.estimators.divergence.power_sums import Moments, poisson_table
from rootn.models.families.base import quantiles
from rootn.models.sample import Sample
from rootn.models.special import stirling_rest
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Derivatives
from rootn.runtime.arrays import BoolArray, FloatArray

# The grid is laid around every count seen, unless that would take more terms than this.
_MOST_TERMS = 10_000_000


class PoissonDivergence(SampleDivergence):
    """The chart's one coordinate is the logarithm of the mean."""

    def __init__(self, sample: Sample, member: Member) -> None:
        super().__init__(sample, member)
        self._cells = np.array([self._x, -stirling_rest(self._x), self._log_g, self._mass])
        if self.outside is not None:
            self._cells[1, self.outside] = -np.inf
        unit = math.exp(-member.alpha * self.level)
        self._arguments = (self._cells, self.powers, poisson_table(1 + member.alpha), unit)

    def value(self, u: FloatArray) -> float:
        total, _, _, shift = kernels.poisson_divergence(np.exp(u[0]), *self._arguments)
        return self._finished(total, shift)[0]

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        total, first, second, shift = kernels.poisson_divergence(np.exp(u[0]), *self._arguments)
        value, scale = self._finished(total, shift)
        slope = scale * first
        bend = scale * second - (slope * slope / self.nobs if self.member.b < 0 else 0.0)
        return value, np.array([slope]), np.array([[bend]])

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        anchors, share = self._outline
        size = len(anchors)
        grid = min(11 * size, 5 * (math.sqrt(anchors[-1]) - math.sqrt(anchors[0])))
        if size * grid > _MOST_TERMS:
            anchors = quantiles(anchors, share, np.linspace(0, 1, _MOST_TERMS // (11 * size) + 9))
        places, heights = kernels.poisson_dips(anchors, *self._arguments)
        return list(places[heights.argsort()[:MOST_DIPS], None, None]) or super().candidates(rng)

    def pulls(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        pulls = self._weights(u)[0] * (self._x - math.exp(u[0]))
        yield (pulls - pulls @ self.share)[None], self.counts

    def _outside(self, values: FloatArray) -> BoolArray | None:
        return super()._outside(values) if (values < self.law.units.centre).any() else None

    def _log_f(self, u: FloatArray) -> FloatArray:
        return kernels.poisson_log_f(np.exp(u[0]), self._cells)

    def _whole(self, u: FloatArray, alpha: float) -> float:
        total = kernels.poisson_power(math.exp(u[0]), 1 + alpha, poisson_table(1 + alpha))[0]
        return total * math.exp(-alpha * self.level)

    def _moments(self, u: FloatArray, alpha: float) -> Moments:
        mean, power, unit = math.exp(u[0]), 1 + alpha, math.exp(-alpha * self.level)
        total, first, second = kernels.poisson_power(mean, power, poisson_table(power))
        score, squares, bends = unit * np.array(
            [[[first / power]], [[(second / power + mean * total) / power]], [[-mean * total]]]
        )
        return Moments(unit * total, score[0], squares, bends)
