"""P-values under "all equal": mixtures over the number of levels, and plain simulation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rootn.models.orders import Box, Order
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.progress import progress

_VALUES_IN_A_BATCH = 25_000
_MOST_LEVELS_ON_A_CHAIN = 100  # More have a probability below 1e-40 in any order that we accept.


class PValue(NamedTuple):
    value: float
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class NullLaw:
    """The cells under test: ``members`` are the elements of ``order`` that stand for them."""

    order: Order
    members: IntArray
    weights: FloatArray
    reps: int | None
    rng: np.random.Generator

    @property
    def cells(self) -> int:
        return len(self.members)

    def project(self, y: FloatArray) -> FloatArray:
        """Of a (batch, cells) array."""
        values, weights = np.zeros((len(y), self.order.size)), np.zeros(self.order.size)
        values[:, self.members], weights[self.members] = y, self.weights
        return self.order.solve(values, weights)[:, self.members]

    def mixture(self, tail: Callable[[IntArray], FloatArray]) -> PValue:
        """The mean of ``tail(levels)`` over the number of levels in the projection of noise."""
        if self._is_even_chain():
            chances = _chain_level_probabilities(self.cells)
            return PValue(min(float(chances @ tail(np.arange(len(chances)) + 1)), 1.0))

        def tails(count: int) -> FloatArray:
            noise = self.rng.standard_normal((count, self.cells)) / np.sqrt(self.weights)
            steps = np.diff(np.sort(self.project(noise)))
            levels, draws = np.unique(1 + np.count_nonzero(steps, axis=1), return_inverse=True)
            return tail(levels)[draws]

        found = self._draw(tails)
        return PValue(float(found.mean()), float(found.std() / math.sqrt(len(found))))

    def simulated(
        self,
        statistics: Callable[[int], FloatArray],
        observed: float,
        beyond: Callable[[], PValue] = lambda: PValue(1.0),
    ) -> PValue:
        """How often ``statistics(count)`` reach the observed one.

        If none does, the p-value is below what simulation resolves, and ``beyond`` may lower it.
        """
        least = observed * (1 - 1e-9)  # Counts give exact ties, which rounding must not break.
        reached = self._draw(lambda count: np.where(statistics(count) >= least, 1.0, 0.0))
        share = (1 + float(reached.sum())) / (1 + len(reached))
        found = PValue(share, math.sqrt(share * (1 - share) / len(reached)))
        return found if reached.any() else min(found, beyond())

    def _draw(self, draw: Callable[[int], FloatArray]) -> FloatArray:
        size = self.order.size
        reps = self.reps or min(max(250_000 // size, min(4_000_000 // size, 2000), 200), 50_000)
        batch, done, found = max(_VALUES_IN_A_BATCH // size, 1), 0, []
        with progress(reps, "Simulating the p-value") as advance:
            while done < reps:
                found.append(draw(min(batch, reps - done)))
                done += len(found[-1])
                advance(len(found[-1]))
                if self.reps is None and done >= 200 and _is_plainly_large(np.concatenate(found)):
                    break
        return np.concatenate(found)

    def _is_even_chain(self) -> bool:
        poset = self.order.poset
        untied = len(np.unique(self.order.classes[self.members])) == self.cells
        even = np.ptp(self.weights) <= 1e-12 * self.weights.max()
        return bool(isinstance(poset, Box) and len(poset.shape) <= 1 and untied and even)


def _is_plainly_large(draws: FloatArray) -> bool:
    """Whether more draws would only add digits to a p-value far from any usual level."""
    mean = draws.mean()
    return bool(mean > 0.25 and draws.std() / math.sqrt(len(draws)) < mean * mean / 25)


def _chain_level_probabilities(size: int) -> FloatArray:
    """|s(size, l)| / size!, for l from 1: symmetric polynomials in 1, 1/2, ..., over ``size``."""
    polynomials, chances = np.ones(size), []
    for _ in range(min(size, _MOST_LEVELS_ON_A_CHAIN)):
        chances.append(polynomials[-1] / size)
        polynomials[1:] = np.cumsum(polynomials[:-1] / np.arange(1, size))
        polynomials[0] = 0
    return np.array(chances)
