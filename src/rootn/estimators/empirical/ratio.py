"""W as a function of the parameters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.smoothness import SMOOTH, Smoothness
from rootn.models.equations import Equations
from rootn.optimize.criterion import Criterion, Derivatives
from rootn.runtime.arrays import FloatArray

SIZE = 0.05
"""The level of the over-identification test."""
ROOT = 1e-6
"""Below this, W is zero."""

# How closely rough equations' optima are placed, in standard errors; steps in several parameters
# leave wide terraces.
_FINE, _COARSE = 1e-6, 0.02


class Ratio(Criterion):
    """Minus the log of the empirical likelihood ratio, plain or adjusted.

    ``rank`` is the number of independent equations. Where there are fewer, some have vanished for
    every row, as redescending ones do far from the data; that is no solution, and is infeasible.
    """

    resolution = 1e-12

    def __init__(
        self,
        equations: Equations,
        rank: int,
        smoothness: Smoothness = SMOOTH,
        adjusted: bool = False,
    ) -> None:
        super().__init__(equations.chart)
        self.equations, self.rank, self.smoothness, self.adjusted = (
            equations,
            rank,
            smoothness,
            adjusted,
        )
        self.smooth = not smoothness.steps
        if smoothness.rough:
            # A profile passes more of the many small dips than any search, and may find a deeper.
            self.slack = 2.0
            coarse = smoothness.steps and len(self.low) > 1
            self.precision = (_COARSE if coarse else _FINE) / math.sqrt(equations.sampling.nobs)

    @property
    def df(self) -> int:
        """The number of over-identifying equations."""
        return self.rank - len(self.low)

    def pvalue(self, value: float, best: float) -> float:
        """Of the test that W = ``value`` is the global minimum. With m = q, only a root passes."""
        if self.df > 0:
            return float(chdtrc(self.df, 2 * value))
        # A step function seldom has an exact root, and misses by about what one row can change.
        return float(value <= (min(best, 1.0) + 0.5 if self.smoothness.steps else ROOT))

    def variant(self, equations: Equations | None = None, adjusted: bool = False) -> "Ratio":
        return Ratio(equations or self.equations, self.rank, self.smoothness, adjusted)

    def solve(self, g: FloatArray) -> dual.Dual:
        counts = self.equations.sampling.counts
        if self.adjusted:
            g, counts = dual.adjusted(g, counts, self.equations.sampling.nobs)
        solution = dual.solve(g, counts)
        return solution if solution.rank >= self.rank else solution._replace(value=math.inf)

    def value(self, u: FloatArray) -> float:
        return self.solve(self.equations.values(u)).value

    def derivatives(self, u: FloatArray) -> Derivatives:
        """By the envelope theorem, with λ's own response to ``u`` in the Hessian."""
        sampling, g = self.equations.sampling, self.equations.values(u)
        value, _, multiplier, tilts, root = self.solve(g)
        if value == math.inf:
            return value, u, np.eye(len(u))
        inverse = 1 / (1 + tilts)
        weights = inverse[: sampling.size] * sampling.row_counts
        squares = weights * inverse[: sampling.size]
        if self.adjusted:  # The added row is a combination of the others, and moves with them.
            blend = -dual.adjustment(sampling.nobs) * inverse[-1] * self.equations.share
            weights += blend
        gradients, jacobian, hessian = self.equations.expand(u, g, multiplier, weights)
        scaled = gradients * squares
        cross, hessian = jacobian - g @ scaled.T, hessian - gradients @ scaled.T
        if self.adjusted:
            moved = gradients @ blend
            cross -= np.outer(g @ blend, moved)
            hessian -= np.outer(moved, moved)
        cross = root @ cross
        return value, multiplier @ jacobian, hessian + cross.T @ cross

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        """The chart's origin; `Landscape` is the ratio that looks further."""
        return [np.zeros((1, len(self.low)))]
