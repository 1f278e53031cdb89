"""Starts beside a minimum of a criterion that has a kink or a barrier at each observation."""

from collections.abc import Sequence

import numpy as np

from rootn.models.terms import differentiate
from rootn.optimize.criterion import Criterion, Minimum, Objective
from rootn.optimize.curvature import covariance
from rootn.optimize.edges import close_rivals
from rootn.optimize.walls import AlongWalls
from rootn.runtime.arrays import FloatArray

# Differences over about a standard error see the trend, and not the teeth on it.
_COARSE = 1.0
# A criterion whose fine and coarse curvatures differ by less than this factor has no teeth.
_ALIKE = 1.1
# Each line is looked at so far each way, in standard errors, and most closely near the minimum.
_PLACES = 8 * np.sinh(np.linspace(-3, 3, 161)) / np.sinh(3)
# A dip on a line that is this far above the minimum may still lead below it.
_PROMISING = 1.0


def neighbouring_dips(criterion: Criterion, minima: Sequence[Minimum]) -> list[FloatArray]:
    """The lowest other dips on the line along which each coordinate's profile runs."""
    best = minima[0]
    if best.hessian is not None and not close_rivals(minima):
        ratios = _coarse_hessian(criterion, best.u, best.value).diagonal() / best.hessian.diagonal()
        if (np.abs(np.log(ratios[best.edge == 0])) < np.log(_ALIKE)).all():
            return []
    part = None if criterion.gaps is None else AlongWalls(criterion, best.u)
    objective, u = (criterion, best.u) if part is None else (part, part.start)
    if not len(u):
        return []
    hessian = _coarse_hessian(objective, u, best.value)
    spread = covariance(hessian, free=(u > objective.low) & (u < objective.high))
    if spread is None:
        spread = np.diag(1 / hessian.diagonal())
    dips = []
    for j in np.flatnonzero(spread.diagonal() > 0):
        points = u + np.outer(_PLACES, spread[j] / np.sqrt(spread[j, j]))
        points = points.clip(objective.low, objective.high)
        values = np.array([objective.value(point) for point in points])
        lowest = (values[1:-1] < values[:-2]) & (values[1:-1] < values[2:]) & (_PLACES[1:-1] != 0)
        dips += [(values[k], points[k]) for k in np.flatnonzero(lowest) + 1]
    dips.sort(key=lambda dip: dip[0])
    starts = [point for value, point in dips[: criterion.keep] if value < best.value + _PROMISING]
    whole = starts if part is None else map(part.whole_point, starts)
    return [point for point in whole if point is not None]


def _coarse_hessian(objective: Objective, u: FloatArray, value: float) -> FloatArray:
    terms = differentiate(lambda at: np.array([objective.value(at) - value]), u, _COARSE)
    return terms.hessian[:, :, 0]
