"""Minima of a criterion with a target held, each continued from others nearby."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.descent import descend, feasible_near
from rootn.optimize.edges import LEVEL
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

# Far out on a link's scale a criterion is flat, and a descent would not find its way back.
SLOPE_OF_LINK = 3.0


@dataclass(frozen=True, eq=False)
class ConstrainedMinimum(Minimum):
    """Its ``hessian`` is the criterion's in all coordinates, and need not be positive definite."""

    multipliers: FloatArray | None = None
    """Lagrange's, which are the profile's slopes in the target. Present with the Hessian."""


class Constraint:
    """``criterion`` where ``target`` is held; ``best`` is its least value where nothing is."""

    def __init__(self, criterion: Criterion, target: Target, best: float) -> None:
        self.criterion, self.target, self.best = criterion, target, best

    def place(self, found: Minimum) -> float:
        return float(self.target(found.u)[0])

    def statistic(self, found: Minimum | None) -> float:
        return math.inf if found is None else max(2 * (found.value - self.best), 0.0)

    def minimum(self, held: FloatArray, path: Sequence[Minimum]) -> ConstrainedMinimum | None:
        """The minimum where the target is ``held``, continuing from the end of ``path``."""
        last = path[-1]
        part = Slice(self.criterion, self.target, held, last.u)
        found = self._descend(part, last, self._forecast(held, path))
        if found is None:
            return None
        if found.hessian is not None:
            u, multipliers, hessian = part.stationary(found.u)
        elif (point := part.whole_point(found.u)) is not None:
            u, multipliers, hessian = point, None, None
        else:
            return None
        edge = np.zeros(len(u), dtype=np.int64)
        edge[part.free] = found.edge
        found = ConstrainedMinimum(u, found.value, edge, hessian, found.converged, multipliers)
        slack = max(self.criterion.slack, LEVEL * self.criterion.numerical)
        if found.value < self.best - slack - 1e-11 * abs(self.best):
            self._report_better(found)
        return found

    def _descend(self, part: Slice, last: Minimum, move: FloatArray) -> Minimum | None:
        found = descend(part, (last.u + move)[part.free])
        if found is None and (start := feasible_near(part, last.u[part.free])) is not None:
            found = descend(part, start)
        if last.edge.any():
            plateau = (self.criterion.chart.bounded & (last.edge != 0))[part.free]
            if plateau.any():
                start = last.u[part.free]
                start[plateau] = start[plateau].clip(-SLOPE_OF_LINK, SLOPE_OF_LINK)
                found = min(found, descend(part, start), key=self.statistic)
        return found

    def _forecast(self, held: FloatArray, path: Sequence[Minimum]) -> FloatArray:
        """The move from the end of ``path`` that its direction so far suggests."""
        last = path[-1]
        wanted, move = held - self.target(last.u), np.zeros(len(last.u))
        if len(path) > 1:
            covered = self.target(last.u) - self.target(path[-2].u)
            share = float(wanted @ covered / (covered @ covered))
            move = share * (last.u - path[-2].u) if abs(share) < 50 else move
        elif (spread := spread_at(last)) is not None:
            slopes = self.target.jacobian(last.u)
            sizes = np.abs(slopes).max(axis=1)
            slopes, wanted = slopes / sizes[:, None], wanted / sizes
            along = spread @ slopes.T
            variance = slopes @ along
            if len(held) == 1:
                move = along @ (wanted / variance[0])
            elif np.isfinite(variance).all():
                move = along @ np.linalg.pinv(variance) @ wanted
        return np.where(np.isfinite(move), move, 0.0)

    def _report_better(self, found: Minimum) -> None:
        better = descend(self.criterion, found.u) or found
        if not better.converged or self.criterion.degenerate(better):
            return
        if self.criterion.numerical and better.hessian is None:
            return  # A spike or a slightly lower tooth on one observation is no better estimate.
        chart = self.criterion.chart
        start = dict(zip(chart.names, chart.params(better.u).tolist(), strict=True))
        raise EstimationError(
            f"The profile found a better optimum than the fit's, by {self.best - better.value:.3g}"
            f". Fit again with start={start}.",
            start,
        )


def spread_at(minimum: Minimum) -> FloatArray | None:
    """The inverse Hessian in the coordinates that are not on an edge, if there is one."""
    if minimum.hessian is None:
        return None
    return covariance(minimum.hessian, free=minimum.edge == 0)
