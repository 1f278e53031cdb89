"""What a ratio statistic is compared with, where the χ² law is not trusted as it stands."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rootn.data.options import check_integer
from rootn.estimators.empirical import dual, kernels
from rootn.estimators.empirical.ratio import Ratio
from rootn.inference.bootstrap import draw_counts, resample
from rootn.models.equations import Tally
from rootn.optimize.descent import descend, feasible_near
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.runner import replicate
from rootn.runtime.seeds import Rng, entropy

CALIBRATIONS = ("chi2", "adjusted", "bartlett", "bootstrap")
_DRAWS_AT_ONCE = 2**17


def bartlett_factor(y: FloatArray, tally: Tally) -> float:
    """1 + a/n for the mean of the columns of ``y`` (DiCiccio, Hall and Romano)."""
    centred = y - (y @ tally.share)[:, None]
    turn = dual.whitening(centred, tally.share)
    if turn is None or not len(turn):
        return 1.0
    white = turn @ centred
    kurtosis = (white**2).sum(axis=0) ** 2 @ tally.share
    skewness = sum((((white * (row * tally.share)) @ white.T) ** 2).sum() for row in white)
    return float(1 + (kurtosis / 2 - skewness / 3) / len(white) / tally.nobs)


def mean_statistics(
    g: FloatArray, tally: Tally, *, reps: int = 999, rng: Rng = None, n_jobs: int = 1
) -> FloatArray:
    """2W for a zero mean, in resamples of the rows of ``g`` shifted to have one."""
    reps = check_integer(reps, "reps", least=19, limit=REPLICATIONS)
    centred = np.ascontiguousarray(g - (g @ tally.share)[:, None])
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    batch = min(reps, max(1, _DRAWS_AT_ONCE // g.size))
    task = partial(_batch, centred, tally.counts, batch)
    batches = replicate(
        task, -(-reps // batch), seed=entropy(rng), n_jobs=n_jobs, label="Bootstrap"
    )
    return 2 * np.concatenate(batches)[:reps]


def profile_statistics(
    ratio: Ratio, u: FloatArray, expected: FloatArray, targets: Sequence[Target], **options: Any
) -> FloatArray:
    """Each target's profile statistic at its estimate, in resamples with these mean counts.

    The equations hold exactly under them (Brown and Newey). The shape is (targets, resamples),
    and a resample that rules the estimate out counts as infinite.
    """
    return np.array(resample(partial(_profiled, ratio, u, targets), expected, **options).results).T


def cutoff(statistics: FloatArray, level: float) -> float:
    """The bootstrap's critical value."""
    rank = math.ceil((len(statistics) + 1) * level - 1e-9)
    if rank > len(statistics):
        raise EstimationError(
            f"{len(statistics)} resamples are too few for this level; raise reps=."
        )
    value = float(np.partition(statistics, rank - 1)[rank - 1])
    if not 0 < value < math.inf:
        raise EstimationError(
            "In too many resamples the estimate was outside the convex hull, or the ratio was "
            'zero, for the bootstrap to give an interval. Use method="adjusted".'
        )
    return value


def simulated_pvalue(statistics: FloatArray, observed: float) -> tuple[float, float]:
    """The p-value and its Monte Carlo error."""
    p = (1 + np.count_nonzero(statistics >= observed * (1 - 1e-9))) / (1 + len(statistics))
    return float(p), math.sqrt(p * (1 - p) / len(statistics))


def _batch(
    g: FloatArray, counts: FloatArray | None, reps: int, rng: np.random.Generator
) -> FloatArray:
    size = g.shape[1]
    if counts is None:
        draws = rng.integers(size, size=(reps, size))
        if len(g) == 1:
            return kernels.resampled_ratios(g[0], draws)
    ratios = np.empty(reps)
    with np.errstate(all="ignore"):
        for rep in range(reps):
            if counts is None:
                ratios[rep] = dual.solve(g.take(draws[rep], axis=1), None).value
            else:
                kept = np.flatnonzero(drawn := draw_counts(counts, rng))
                ratios[rep] = dual.solve(g.take(kept, axis=1), drawn[kept]).value
    return ratios


def _profiled(
    ratio: Ratio, u: FloatArray, targets: Sequence[Target], counts: FloatArray
) -> list[float]:
    resampled, values = ratio.variant(ratio.equations.reweighted(counts)), []
    with np.errstate(all="ignore"):
        for target in targets:
            part = Slice(resampled, target, target(u), u)
            start = feasible_near(part, u[part.free])
            found = None if start is None else descend(part, start)
            values.append(math.inf if found is None else found.value)
    best = descend(resampled, u) if ratio.df else None
    least = 0.0 if best is None else best.value
    return [max(2 * (value - least), 0.0) for value in values]
