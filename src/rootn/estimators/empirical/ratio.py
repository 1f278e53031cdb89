"""W as a function of the parameters."""

import math
from collections.abc import Sequence

import numpy as np

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.texture import SMOOTH, Texture
from rootn.models.equations import Equations
from rootn.optimize.criterion import Criterion, Derivatives
from rootn.runtime.arrays import FloatArray


class Ratio(Criterion):
    """Minus the log of the empirical likelihood ratio, plain or adjusted.

    ``rank`` is the number of independent equations. Where there are fewer, some have vanished for
    every row, as redescending ones do far from the data; that is no solution, and is infeasible.
    """

    resolution = 1e-12

    def __init__(
        self, equations: Equations, rank: int, texture: Texture = SMOOTH, adjusted: bool = False
    ) -> None:
        super().__init__(equations.chart)
        self.equations, self.rank, self.texture, self.adjusted = equations, rank, texture, adjusted
        self.smooth = not texture.steps
        if texture.rough:
            # A profile passes more of the many small dips than any search, and may find a deeper.
            self.slack = 2.0
            coarse = texture.steps and len(self.low) > 1
            self.precision = (0.02 if coarse else 1e-6) / math.sqrt(equations.tally.nobs)

    @property
    def df(self) -> int:
        """The number of over-identifying equations."""
        return self.rank - len(self.low)

    def variant(self, equations: Equations | None = None, adjusted: bool = False) -> "Ratio":
        return Ratio(equations or self.equations, self.rank, self.texture, adjusted)

    def solve(self, g: FloatArray) -> dual.Dual:
        counts = self.equations.tally.counts
        if self.adjusted:
            g, counts = dual.adjusted(g, counts, self.equations.tally.nobs)
        solution = dual.solve(g, counts)
        return solution if solution.rank >= self.rank else solution._replace(value=math.inf)

    def value(self, u: FloatArray) -> float:
        return self.solve(self.equations.values(u)).value

    def derivatives(self, u: FloatArray) -> Derivatives:
        """By the envelope theorem, with λ's own response to ``u`` in the Hessian."""
        tally, g = self.equations.tally, self.equations.values(u)
        value, _, multiplier, lift, root = self.solve(g)
        if value == math.inf:
            return value, u, np.eye(len(u))
        inverse = 1 / (1 + lift)
        weights = inverse[: tally.size] * tally.row_counts
        squares = weights * inverse[: tally.size]
        if self.adjusted:  # The added row is a combination of the others, and moves with them.
            blend = -dual.adjustment(tally.nobs) * inverse[-1] * tally.share
            weights += blend
        along, slopes, bends = self.equations.expand(u, g, multiplier, weights)
        scaled = along * squares
        cross, hessian = slopes - g @ scaled.T, bends - along @ scaled.T
        if self.adjusted:
            moved = along @ blend
            cross -= np.outer(g @ blend, moved)
            hessian -= np.outer(moved, moved)
        cross = root @ cross
        return value, multiplier @ slopes, hessian + cross.T @ cross

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        """The chart's origin; `Landscape` is the ratio that looks further."""
        return [np.zeros((1, len(self.low)))]
