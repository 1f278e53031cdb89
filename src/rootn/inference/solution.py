"""Where a criterion is least, and how far that optimum is regular."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rootn.models.chart import Chart
from rootn.models.separation import Separation
from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.edges import reported_params
from rootn.optimize.profile import surroundings
from rootn.optimize.targets import Target
from rootn.runtime.arrays import BoolArray, FloatArray

# A share of a function's slope or error that is no more than rounding.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Condition:
    """How an optimum departs from the regular case."""

    flags: Mapping[str, str] = field(default_factory=dict)
    reached: Mapping[str, float] = field(default_factory=dict)
    """Parameters at the end of their range, with that end."""
    irregular: bool = False
    """Whether the normal approximation fails for every parameter."""
    kinked: bool = False
    """Whether the criterion has no curvature at the optimum to give errors from."""
    ends_met: Sequence[FloatArray] = ()
    """The gradient of each end of a support that meets the data."""
    separation: Separation | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """What every interval method works from."""

    criterion: Criterion
    minima: Sequence[Minimum]
    """The best first."""
    condition: Condition = field(default_factory=Condition)

    @property
    def chart(self) -> Chart:
        return self.criterion.chart

    @property
    def best(self) -> Minimum:
        return self.minima[0]

    @property
    def u(self) -> FloatArray:
        return self.minima[0].u

    @cached_property
    def free(self) -> BoolArray:
        """The coordinates that are not at an edge of the search."""
        return np.asarray(self.best.edge == 0)

    @cached_property
    def params(self) -> FloatArray:
        return reported_params(self.chart, self.best, self.condition.reached)

    @cached_property
    def on_edge(self) -> BoolArray:
        """The parameters that depend on a coordinate at an edge."""
        return np.asarray(self.chart.basis[:, ~self.free].any(axis=1) | np.isinf(self.params))

    def estimates(self, target: Target) -> FloatArray:
        """The target's values on its own scale; infinite or NaN where separation leaves none."""
        values, separation = target(self.u), self.condition.separation
        if separation is None or self.free.all() or not target.linear:
            return values
        sides = separation.sides(target.jacobian(self.u))
        return np.where(sides == 0, values, np.copysign(np.inf, sides) * np.abs(sides))

    def moved_by_edge(self, target: Target, errors: FloatArray) -> BoolArray:
        """Which functions, whose ``errors`` ignore the coordinates at an edge, depend on those."""
        edge = ~self.free | (np.isinf(self.params) & self.chart.bounded)
        if not edge.any():
            return np.zeros(target.size, bool)
        if target.linear:
            slopes = np.abs(target.jacobian(self.u))
            return np.asarray(slopes[:, edge].max(axis=1) > _NEGLIGIBLE * slopes.max(axis=1))
        # At an edge every function is level, so look at what a move inwards does.
        around = surroundings(self.criterion, self.best, 1.0)[np.tile(edge, 2)]
        change = np.abs([target(u) - target(self.u) for u in around]).max(axis=0)
        return np.asarray(~(change <= _NEGLIGIBLE * errors))
