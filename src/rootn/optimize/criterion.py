"""What a parametric estimator minimises: the one thing in which the three differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from rootn.models.chart import Chart
from rootn.models.terms import differentiate
from rootn.runtime.arrays import FloatArray, IntArray

Derivatives = tuple[float, FloatArray, FloatArray]
"""A value, its gradient and its Hessian."""


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a descent ended, in a chart's coordinates."""

    u: FloatArray
    value: float
    edge: IntArray
    """For each coordinate, -1 or 1 if it is at or running to that side of the box, otherwise 0."""
    hessian: FloatArray | None = None
    """Present where the gradient vanishes; None at a kink or against a wall."""
    converged: bool = True
    last_seen: FloatArray | None = field(default=None, kw_only=True)
    """Where the Hessian was taken, if the last step was too short to need another look."""

    @property
    def hessian_at(self) -> FloatArray:
        return self.u if self.last_seen is None else self.last_seen


class Objective(ABC):
    """A function to minimise over the box [low, high].

    It is on the scale of a negative log-likelihood: moving one standard error from the minimum
    adds about ½. Tolerances are shares of that. Callers silence NumPy's floating-point warnings.
    """

    low: FloatArray
    high: FloatArray
    smooth: bool = True
    """Whether derivatives are worth asking for."""

    precision: float = 1e-11
    """How closely a search without derivatives places a minimum, or a profile its end."""

    settled: float = 1e-14
    """Newton's method stops at a step of this squared length, in standard errors."""

    unseen_step: float = 0.0
    """Where derivatives are costly: a last step this short is taken without a look at its end."""

    numerical: bool = False
    """Whether only its values are known: it may have kinks, barriers and valleys without end."""

    ends_in_loc_and_scale: bool = False
    """Whether the last coordinates are a location and a log scale, of data centred on zero."""

    gaps: Callable[[FloatArray], FloatArray] | None = None
    """If ends of a support move: how far each is from the data, and negative once past them."""

    row_gaps: Callable[[FloatArray], FloatArray] | None = None
    """The same for every row, where each has a support of its own."""

    slopes: Callable[[FloatArray], FloatArray] | None = None
    """If each row may have a kink of its own: the gradient, right up to any kink."""

    def is_kinked(self, u: FloatArray) -> bool:
        """Whether the rows do have such kinks there, which Newton's method cannot pass."""
        return False

    @abstractmethod
    def value(self, u: FloatArray) -> float:
        """Infinite or NaN where ``u`` is infeasible."""

    def derivatives(self, u: FloatArray) -> Derivatives:
        """The Hessian may be approximate, at the price of slower convergence."""
        value, gradient, hessian = differentiate(lambda at: np.array([self.value(at)]), u)
        return float(value[0]), gradient[:, 0], hessian[:, :, 0]


class Criterion(Objective):
    """An objective over a model's parameters, which knows where its minima may lie."""

    keep: int = 4
    """How many of the best separated candidates of each pool to descend from."""

    resolution: float = 1e-13
    """The relative error of its Hessian: a direction with less curvature counts as flat."""

    slack: float = 1e-6
    """How far below the best minimum a profile may go before that counts as a better one."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.low, self.high = chart.low, chart.high

    @abstractmethod
    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        """Pools of starts, each of shape (k, q). One start is enough for a single minimum."""

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        """Further pools, given the minima so far. Asked again while the best keeps improving."""
        return ()

    def screen(self, points: FloatArray) -> FloatArray:
        """A score that ranks the points of a pool, lowest first."""
        return np.array([self.value(point) for point in points])

    def surrogate(self, rng: np.random.Generator) -> "Criterion | None":
        """A cheaper or tamer criterion with nearly the same minima, to be searched first."""
        return None

    def known_minima(self) -> Sequence[Minimum]:
        """Minima with a closed form, at which a descent would stumble."""
        return ()

    def canonical(self, u: FloatArray) -> FloatArray:
        """The one point that stands for all that mean the same model as ``u``."""
        return u

    def degenerate(self, minimum: Minimum) -> bool:
        """Whether this is no estimate, but a place where the criterion falls without bound."""
        return False
