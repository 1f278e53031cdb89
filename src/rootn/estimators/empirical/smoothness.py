"""Whether equations are smooth in the parameters, and their information if they are not.

An indicator's derivative is zero wherever it exists, and a cube root's is dominated by the nearest
observation. What a standard error needs is the slope of their expectation, which a secant over a
few standard errors estimates.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rootn.estimators.empirical.dual import whitening
from rootn.models.equations import Equations
from rootn.optimize.curvature import covariance
from rootn.runtime.arrays import FloatArray

# Of fewer rows than this, none may change sharply near the estimate, so longer lines are tried too.
_FEW, _REACHES = 500, (4, 12, 48)
# Equations that grow to this many times their size are near a pole.
_SOARING = 12.0
_COARSEST, _FINEST = 2.0**-3, 2.0**-11
# Over the finest step a kink's second difference is 1e-3 of a row's size, and a cube root's 0.06.
_ROUGH = 1e-2
# Three halvings of the step divide a kink's second difference by 8, and a cusp's by 2 or 3. Four
# leave a jump's as it was.
_KINK_FALLS, _JUMP_STAYS = 5.0, 0.7
# With these shares of the largest second difference, a row is touched by it, or shares it.
_TOUCHED, _SHARED = 1e-3, 0.1


@dataclass(frozen=True)
class Smoothness:
    rough: tuple[int, ...] = ()
    """The equations with jumps or unbounded slopes."""
    steps: bool = False
    """Whether any jumps."""
    atoms: bool = False
    """Whether many rows jump together, so that the expectation has no slope either."""


SMOOTH = Smoothness()


def examine(equations: Equations, u: FloatArray) -> Smoothness:
    """Close in on the largest second difference on a line through ``u``, and see if it shrinks."""
    for reach in _REACHES if equations.sampling.size < _FEW else _REACHES[:1]:
        if (everything := _roughest(equations, u, slice(None), reach)).rough:
            break
    if not everything.rough and equations.parts[-1].has_cusps:
        return Smoothness((equations.width - 1,))
    if not everything.rough or equations.width == 1:
        return everything
    each = [_roughest(equations, u, slice(k, k + 1), reach) for k in range(equations.width)]
    rough = tuple(k for k, own in enumerate(each) if own.rough) or tuple(range(equations.width))
    found = [everything, *each]
    return Smoothness(rough, any(own.steps for own in found), any(own.atoms for own in found))


def whitened_slopes(
    equations: Equations, u: FloatArray, smoothness: Smoothness
) -> tuple[FloatArray, FloatArray]:
    """T, which whitens the equations, and TD for their mean Jacobian D. NaN where there is none.

    The information is n(TD)ᵀ(TD), which is nDᵀS⁻¹D.
    """
    g, sampling, size = equations.values(u), equations.sampling, len(u)
    transform = whitening(g, equations.share)
    if transform is None:
        return np.eye(len(g)), np.full((len(g), size), np.nan)
    slopes = equations.expand(u, g, np.zeros(len(g)), equations.share).jacobian
    rough, reach = list(smoothness.rough), sampling.nobs ** (-1 / 3) * np.eye(size)
    for _ in range(4 if rough else 0):
        slopes[rough] = _secants(equations, u, g, reach)[rough]
        white = transform @ slopes
        spread = covariance(sampling.nobs * white.T @ white)
        if spread is None:
            reach *= 4
        else:  # This width shrinks as n^(-1/3), Hall and Sheather's rate.
            variances, axes = np.linalg.eigh(spread)
            reach = 1.5 * sampling.nobs ** (1 / 6) * axes * np.sqrt(np.abs(variances))
    return transform, transform @ slopes


def information(equations: Equations, u: FloatArray, smoothness: Smoothness) -> FloatArray:
    white = whitened_slopes(equations, u, smoothness)[1]
    return np.asarray(equations.sampling.nobs * white.T @ white)


def _secants(equations: Equations, u: FloatArray, g: FloatArray, reach: FloatArray) -> FloatArray:
    chart, share = equations.chart, equations.share

    def end(move: FloatArray) -> tuple[FloatArray, FloatArray]:
        point = (u + move).clip(chart.low, chart.high)
        mean = equations.values(point) @ share
        return (point, mean) if np.isfinite(mean).all() else (u, g @ share)

    pairs = [(end(move), end(-move)) for move in reach.T]
    runs = np.array([ahead[0] - behind[0] for ahead, behind in pairs])
    rises = np.array([ahead[1] - behind[1] for ahead, behind in pairs])
    return np.asarray((np.linalg.pinv(np.nan_to_num(runs), rcond=0) @ rises).T)


def _roughest(equations: Equations, u: FloatArray, chosen: slice, reach: int) -> Smoothness:
    """Along a line of ``reach`` coarse steps on either side, of the ``chosen`` equations."""
    chart, sampling = equations.chart, equations.sampling
    direction = 0.5 / np.sqrt(np.arange(1, len(u) + 1) * len(u))
    size = np.sqrt(equations.values(u)[chosen] ** 2 @ equations.share)[:, None] + 1e-300

    def at(t: float) -> FloatArray:
        """NaN where the equations soar, as near a pole at a scale of zero: no row causes that."""
        g = equations.values((u + t * direction).clip(chart.low, chart.high))[chosen] / size
        return np.asarray(g if (g**2 @ equations.share).max() < _SOARING**2 else g * np.nan)

    def sharpest(places: FloatArray) -> tuple[float, FloatArray]:
        """Of the inner ``places``, the one with the largest second difference, and that."""
        most, found, before, here = -1.0, (0.0, np.zeros((1, 1))), at(places[0]), at(places[1])
        for place, beyond in pairwise(places[1:].tolist()):
            second = np.abs(before - 2 * here + (after := at(beyond)))
            if (total := float((second**2).sum(axis=0) @ equations.share)) > most:
                most, found = total, (place, second)
            before, here = here, after
        return found

    step, heights = _COARSEST, list[float]()
    centre, second = sharpest(step * np.arange(-reach, reach + 1, dtype=np.float64))
    while step > _FINEST:  # The last may have come from a cusp a step or two away.
        step /= 2
        centre, second = sharpest(centre + step * np.arange(-4, 5, dtype=np.float64))
        heights.append(float(second.max()))
        if heights[-1] < _ROUGH:
            return SMOOTH
    sharing = (second > _SHARED * heights[-1]).any(axis=0)
    # What touches every row is the edge of the parameter's range, such as a logarithm's.
    if (
        heights[-1] < heights[-4] / _KINK_FALLS
        or (second > _TOUCHED * heights[-1]).any(axis=0).all()
    ):
        return SMOOTH
    steps = heights[-1] > _JUMP_STAYS * heights[-5]
    heavy = max(3, math.sqrt(sampling.nobs) / 2) + 2 * sampling.nobs * step
    return Smoothness((0,), steps, steps and float(sharing @ sampling.row_counts) >= heavy)
