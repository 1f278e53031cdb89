"""Parts of a sample that outliers may have left alone, from which to start a search."""

import math
from itertools import pairwise

import numpy as np

from rootn.inference.likelihoods import FamilyLikelihood
from rootn.models.families.base import quantiles
from rootn.models.law import Law, moving_ends
from rootn.optimize.descent import descend
from rootn.runtime.arrays import FloatArray

_MOST_POINTS, _NEAR_AN_END = 400, 50
_HEAVY_TIE = 0.2
# The shortest half of a normal sample is this many times 1/(its typical density).
_HALF_WIDTH = 0.42


def outline(x: FloatArray, share: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Distinct ascending values and their shares: all of them, or some hundreds of quantiles."""
    if len(x) > _MOST_POINTS:
        stride = len(x) // 20_000 + 1 if share.min() == share.max() else 1
        some, share = x[::stride], share[::stride]
        inner = quantiles(some, share / share.sum(), np.linspace(0, 1, _MOST_POINTS))
        x, share = np.r_[x.min(), inner[1:-1], x.max()], np.ones(_MOST_POINTS)
    distinct, places = np.unique(x, return_inverse=True)
    return distinct, np.bincount(places, share) / share.sum()


def shortest(x: FloatArray, share: FloatArray, part: float) -> slice:
    """The narrowest run of ascending values that holds ``part`` of the sample."""
    below = share.cumsum()
    last = below.searchsorted(below - share + part * below[-1])
    last = last[: last.searchsorted(len(x))]
    first = int((x[last] - x[: len(last)]).argmin())
    return slice(first, int(last[first]) + 1)


def typical_level(x: FloatArray, share: FloatArray, *, discrete: bool) -> float:
    """The logarithm of the density in the thick of the ascending values."""
    run = x[shortest(x, share, 0.5)]
    if discrete:
        return -math.log(1 + (run[-1] - run[0]) / _HALF_WIDTH)
    return -math.log((float(run[-1] - run[0]) or float(x[-1] - x[0]) or 1.0) / _HALF_WIDTH)


def fenced(x: FloatArray, share: FloatArray, *, discrete: bool) -> slice:
    """The shortest half, widened to what would be all of a clean sample."""
    run = x[shortest(x, share, 0.5)]
    margin = 4 * (run[-1] - run[0] + discrete)
    if not margin:
        return slice(0, len(x))
    return slice(*x.searchsorted([run[0] - margin, run[-1] + margin]).tolist())


def starts(law: Law, x: FloatArray, share: FloatArray) -> list[FloatArray]:
    """Pools of the family's own starts for several runs of the ascending values."""
    runs = _runs(x, share, discrete=law.family.discrete, few=not law.analytic or len(law.free) > 2)
    if len(law.free) == 1 and law.analytic:
        singles = np.unique(x.searchsorted(quantiles(x, share, np.linspace(0, 1, 17))))
        runs += [slice(index, index + 1) for index in singles.tolist()]
    elif law.analytic and share.max() > max(_HEAVY_TIE, share.min()):
        # The criterion may fall without bound there, which the fit should say.
        runs.append(slice(tie := int(share.argmax()), tie + 1))
    guessed = not law.analytic and all(one.role != "scale" for one in law.family.parameters)
    pools: list[FloatArray] = []
    for run in runs:
        part = x[run], share[run] / share[run].sum()
        own = law.pools(*part)
        if guessed and own:
            own[0] = np.vstack([_improved(FamilyLikelihood(law, *part), own[0]), own[0]])
        # Without formulas a descent is costly, so only the likeliest run gets several.
        pools += [np.vstack(own)] if own and pools and not law.analytic else own
    return [kept for pool in pools if len(kept := pool[np.isfinite(pool).all(axis=1)])]


def _improved(likelihood: FamilyLikelihood, pool: FloatArray) -> FloatArray:
    """A guess may miss the data, and the divergence is flat where a likelihood still slopes."""
    likelihood.precision = 1e-3
    best: FloatArray = min(pool, key=likelihood.value)
    found = descend(likelihood, best)
    return best if found is None else found.u


def ends_on_data(law: Law, u: FloatArray, x: FloatArray) -> list[FloatArray]:
    """Points like ``u``, with a moving end of the support just beyond an observation near it.

    Where the density jumps at that end, each such place is a local minimum.
    """
    theta, pools = list(law.theta(u)), []
    roles = [parameter.role for parameter in law.family.parameters]
    loc = theta[roles.index("loc")] if "loc" in roles else 0.0
    movers = moving_ends(law.family, theta, law.free)
    for end, outward, moved in zip(law.support(u), (-1, 1), movers, strict=True):
        near = x[np.argsort(np.abs(x - end))[:_NEAR_AN_END]] if moved else x[:0]
        near = near + outward * 1e-13 * np.abs(near)
        for j in moved:
            values = theta[j] + near - end
            if roles[j] == "scale":
                values = theta[j] * (near - loc) / (end - loc)
            points = [law.locate([*theta[:j], value, *theta[j + 1 :]]) for value in values]
            pools.append(np.array(points))
    return pools


def _runs(x: FloatArray, share: FloatArray, *, discrete: bool, few: bool) -> list[slice]:
    """Distinct runs of the ascending values, the likeliest first."""
    below, size = share.cumsum(), len(x)

    def between(lower: float, upper: float) -> slice:
        return slice(int(below.searchsorted(lower)), int(below.searchsorted(upper)) + 1)

    runs = [fenced(x, share, discrete=discrete), slice(0, size), between(0, 0.55), between(0.45, 1)]
    if not few:
        runs += [shortest(x, share, part) for part in (0.75, 0.5, 0.3)]
        runs += [between(0, 0.3), between(0.35, 0.65), between(0.7, 1)]
        # Clusters lie between the widest gaps.
        cuts = [0, *sorted((np.argsort(-np.diff(x))[:3] + 1).tolist()), size]
        runs += [slice(*ends) for ends in pairwise(cuts)]
    ends = dict.fromkeys((run.start, min(run.stop, size)) for run in runs)
    fewest = 1 if discrete else min(size, 2)
    return [slice(first, last) for first, last in ends if last - first >= fewest]
