"""Runs of a sample's ascending values that outliers may have left alone, and starts from them."""

import math
from itertools import pairwise

import numpy as np

from rootn.inference.likelihood import Likelihood
from rootn.models.families.base import quantiles
from rootn.models.law import Law
from rootn.models.observation import Observations
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.models.support import moving_ends
from rootn.optimize.descent import descend
from rootn.runtime.arrays import FloatArray

# How many quantiles stand for a long sample, and how many values near an end are tried as that end.
_MOST_POINTS, _NEAR_AN_END = 400, 50
# A value with this share of the sample is a start of its own.
_HEAVY_TIE = 0.2
# The shortest half of a normal sample is this many times 1/(its typical density).
_HALF_WIDTH = 0.42
# Fences this many shortest halves beyond that half hold all of a clean sample, or 99% of it.
WIDE, NARROW = 4.0, 1.5


def outline(x: FloatArray, share: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Distinct ascending values and their shares: all of them, or some hundreds of quantiles."""
    if not (x[1:] > x[:-1]).all():
        x, places = np.unique(x, return_inverse=True)
        share = np.asarray(np.bincount(places, share), dtype=np.float64)
    share = share / share.sum()
    if len(x) <= _MOST_POINTS:
        return x, share
    inner = quantiles(x, share, np.linspace(0, 1, _MOST_POINTS))
    return outline(np.r_[x[0], inner[1:-1], x[-1]], np.ones(_MOST_POINTS))


def shortest(x: FloatArray, share: FloatArray, part: float) -> slice:
    """The narrowest run that holds ``part`` of the sample."""
    below = share.cumsum()
    last = below.searchsorted(below - share + part * below[-1] - 1e-12)
    last = last[: last.searchsorted(len(x))]
    first = int((x[last] - x[: len(last)]).argmin())
    return slice(first, int(last[first]) + 1)


def typical_level(x: FloatArray, share: FloatArray, *, discrete: bool) -> float:
    """The logarithm of the density in the thick of the values."""
    run = x[shortest(x, share, 0.5)]
    if discrete:
        return -math.log(1 + (run[-1] - run[0]) / _HALF_WIDTH)
    return -math.log((float(run[-1] - run[0]) or float(x[-1] - x[0]) or 1.0) / _HALF_WIDTH)


def fenced(law: Law, x: FloatArray, share: FloatArray, reach: float) -> slice:
    """The shortest half, widened on each side by ``reach`` times its length."""
    run = x[shortest(x, share, 0.5)]
    margin = reach * (run[-1] - run[0] + law.family.discrete)
    if not margin:
        return slice(0, len(x))
    return slice(*x.searchsorted([run[0] - margin, run[-1] + margin]).tolist())


def pools(law: Law, x: FloatArray, share: FloatArray) -> list[FloatArray]:
    """The family's own starts for several runs of the values."""
    x, share = outline(x, share)
    runs = _runs(law, x, share)
    if len(law.free) == 1 and law.analytic:
        singles = np.unique(x.searchsorted(quantiles(x, share, np.linspace(0, 1, 17))))
        runs += [slice(index, index + 1) for index in singles.tolist()]
    elif law.analytic and share.max() > max(_HEAVY_TIE, share.min()):
        # The criterion may fall without bound there, which the fit should say.
        runs.append(slice(tie := int(share.argmax()), tie + 1))
    found: list[FloatArray] = []
    for run in runs:
        own = _of_run(law, x[run], share[run])
        # Without formulas a descent is costly, so only the likeliest run gets several.
        found += [np.vstack(own)] if own and found and not law.analytic else own
    if law.family.flat and len(x) > 1:  # Its best support is some shortest run.
        spans = [x[shortest(x, share, part)] for part in np.linspace(0, 1, len(x) + 1)[2:]]
        found += [np.vstack([law.corners(span, share[: len(span)]) for span in spans])]
    return [kept for pool in found if len(kept := pool[np.isfinite(pool).all(axis=1)])]


def central_pools(law: Law, x: FloatArray, share: FloatArray) -> list[FloatArray]:
    """The family's own starts for the thick of the values."""
    x, share = outline(x, share)
    run = fenced(law, x, share, NARROW)
    return [pool[:1] if _is_guessed(law) else pool for pool in _of_run(law, x[run], share[run])]


def ends_on_data(law: Law, w: list[float], x: FloatArray) -> list[FloatArray]:
    """Points like ``w``, with a moving end of the support just beyond an observation near it.

    Where the density jumps at that end, each such place is a local minimum.
    """
    theta, found = list(law.theta(w)), []
    roles = [parameter.role for parameter in law.family.parameters]
    loc = theta[roles.index("loc")] if "loc" in roles else 0.0
    movers = moving_ends(law.family, theta, law.free)
    for end, outward, moved in zip(law.support(w), (-1, 1), movers, strict=True):
        near = x[np.argsort(np.abs(x - end))[:_NEAR_AN_END]] if moved else x[:0]
        near = near + outward * 1e-13 * np.abs(near)
        for j in moved:
            values = theta[j] + near - end
            if roles[j] == "scale":
                values = theta[j] * (near - loc) / (end - loc)
            points = [law.locate([*theta[:j], value, *theta[j + 1 :]]) for value in values]
            found.append(np.array(points))
    return found


def _is_guessed(law: Law) -> bool:
    return not law.analytic and all(one.role != "scale" for one in law.family.parameters)


def _of_run(law: Law, x: FloatArray, share: FloatArray) -> list[FloatArray]:
    own = law.pools(x, share := share / share.sum())
    if own and _is_guessed(law):
        # A guess may miss the data, and the divergence is flat where a likelihood still slopes.
        constants = Predictors.constants(len(x), len(law.free))
        seen, sampling = Observations.standardised(law.units, x), Sampling(len(x), share)
        likelihood = Likelihood(RowModel(law, constants, seen, sampling, law.chart))
        likelihood.precision = 1e-3
        if (found := descend(likelihood, min(own[0], key=likelihood.value))) is not None:
            own[0] = np.vstack([found.u, own[0]])
    return own


def _runs(law: Law, x: FloatArray, share: FloatArray) -> list[slice]:
    """Distinct runs, the likeliest first."""
    below, size = share.cumsum(), len(x)

    def between(lower: float, upper: float) -> slice:
        return slice(int(below.searchsorted(lower)), int(below.searchsorted(upper)) + 1)

    runs = [fenced(law, x, share, WIDE), slice(0, size), between(0, 0.55), between(0.45, 1)]
    if law.analytic and len(law.free) <= 2:
        runs += [shortest(x, share, part) for part in (0.75, 0.5, 0.3)]
        runs += [between(0, 0.3), between(0.35, 0.65), between(0.7, 1)]
        # Clusters lie between the widest gaps.
        cuts = [0, *sorted((np.argsort(-np.diff(x))[:3] + 1).tolist()), size]
        runs += [slice(*ends) for ends in pairwise(cuts)]
    ends = dict.fromkeys((run.start, min(run.stop, size)) for run in runs)
    fewest = 1 if law.family.discrete else min(size, 2)
    return [slice(first, last) for first, last in ends if last - first >= fewest]
