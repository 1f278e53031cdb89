"""The plain ratio against its law in resamples of the rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rootn.data.options import check_integer
from rootn.estimators.empirical import dual, kernels
from rootn.estimators.empirical.methods.ratios import PlainRatio
from rootn.estimators.empirical.ratio import Ratio
from rootn.inference.bootstrap import OPTIONS, draw_counts, resample
from rootn.inference.results import TestResult
from rootn.models.equations import Equations
from rootn.optimize.descent import descend, feasible_near
from rootn.optimize.slice import Slice
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.runner import replicate
from rootn.runtime.seeds import Rng, entropy

_DRAWS_AT_ONCE = 2**17
# Statistics or ranks that differ by less than this share are equal.
_ROUNDING = 1e-9


class Bootstrapped(PlainRatio):
    name = "bootstrap"
    explanation = "the empirical likelihood ratio's, against its law in resamples of the rows"
    ratio_name = "Bootstrapped empirical likelihood ratio"
    takes = OPTIONS

    def cutoff(self, target: Target, level: float) -> float:
        return _critical_value(self._statistics([target])[0], level)

    def cutoffs(self, target: Target, level: float) -> FloatArray:
        laws = self._statistics([target.take([j]) for j in range(target.size)])
        return np.array([_critical_value(law, level) for law in laws])

    def test(self, target: Target, values: FloatArray) -> TestResult:
        result = super().test(target, values)
        pvalue, error = simulated_pvalue(self._statistics([target])[0], result.statistic)
        return replace(result, pvalue=pvalue, pvalue_se=error)

    def _statistics(self, targets: Sequence[Target]) -> FloatArray:
        """Each target's profile statistic at its estimate, (targets, resamples).

        The equations hold exactly in the world that is resampled (Brown and Newey). Refits of
        steps are slow and noisy, so there, as for a mean, the estimate's linear part is resampled.
        """
        solution, equations, options = self.solution, self.solution.equations, self.options
        if solution.criterion.smoothness.steps or equations.averaged is not None:
            effects = (target.jacobian(solution.u) @ solution.influence for target in targets)
            return np.array([mean_statistics(y, equations, **options) for y in effects])
        profiled = partial(_profiled, solution.criterion, solution.u, targets)
        # Half a row is to spare for rounding.
        expected = equations.share / (1 + solution.tilts) * (equations.sampling.nobs + 0.5)
        return np.array(resample(profiled, expected, **options).results).T


def mean_statistics(
    g: FloatArray, equations: Equations, *, reps: int = 999, rng: Rng = None, n_jobs: int = 1
) -> FloatArray:
    """2W for a zero mean, in resamples of the rows of ``g`` shifted to have one."""
    reps = check_integer(reps, "reps", least=19, limit=REPLICATIONS)
    centred = np.ascontiguousarray(g - (g @ equations.share)[:, None])
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    batch = min(reps, max(1, _DRAWS_AT_ONCE // g.size))
    task = partial(_batch, centred, equations.sampling.counts, batch)
    batches = replicate(
        task, -(-reps // batch), seed=entropy(rng), n_jobs=n_jobs, label="Bootstrap"
    )
    return 2 * np.concatenate(batches)[:reps]


def _critical_value(statistics: FloatArray, level: float) -> float:
    rank = math.ceil((len(statistics) + 1) * level - _ROUNDING)
    if rank > len(statistics):
        raise EstimationError(
            f"{len(statistics)} resamples are too few for this level; raise reps=."
        )
    value = float(np.partition(statistics, rank - 1)[rank - 1])
    if not 0 < value < math.inf:
        raise EstimationError(
            "In too many resamples the estimate was outside the convex hull, or the ratio was "
            "zero, for the bootstrap to give an interval. Leave method= out."
        )
    return value


def simulated_pvalue(statistics: FloatArray, observed: float) -> tuple[float, float]:
    """The p-value and its Monte Carlo error."""
    p = (1 + np.count_nonzero(statistics >= observed * (1 - _ROUNDING))) / (1 + len(statistics))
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
