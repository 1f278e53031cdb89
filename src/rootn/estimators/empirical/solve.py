"""From equations to their solution: at once for a mean or a quantile, and else by a search."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rootn.estimators.empirical.diagnosis import ATOMS, diagnose, dominated
from rootn.estimators.empirical.ratio import SIZE, Ratio
from rootn.estimators.empirical.search.locate import locate
from rootn.estimators.empirical.smoothness import Smoothness, information
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.cautions import one_unit
from rootn.inference.solution import Condition
from rootn.models.equations import Equations
from rootn.models.equations.ranks import Ranks
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance, unidentified
from rootn.runtime.errors import EstimationError
from rootn.runtime.seeds import generator


def solve(
    equations: Equations, start: Mapping[int, float], local: bool, seed: int
) -> tuple[EmpiricalSolution, dict[str, str]]:
    """With its flags. It keeps a copy of whatever the equations share with the user."""
    if equations.averaged is not None:
        solution = _of_mean(equations.detached())
        flags = dominated(solution)
    elif equations.ranks is not None:
        solution = _of_quantile(equations.detached(), equations.ranks)
        flags = dict(solution.condition.flags)
    else:
        solution = _searched(equations, start, local, seed)
        flags = dict(solution.condition.flags)
    if equations.sampling.dependence is not None:
        flags |= one_unit(solution.jackknife, solution)
    return solution, flags


def _searched(
    equations: Equations, start: Mapping[int, float], local: bool, seed: int
) -> EmpiricalSolution:
    ratio, minima = locate(equations, start, local, generator(seed))
    best, equations = minima[0], ratio.equations
    if not ratio.smoothness.rough:
        equations.parts[0].check_jacobian(best.u)
    curvature = information(equations, best.u, ratio.smoothness)
    dual, invalid = ratio.solve(equations.values(best.u)), np.full_like(curvature, np.nan)
    solution = EmpiricalSolution(
        criterion=ratio,
        minima=minima,
        covariance=invalid,
        multiplier=dual.multiplier,
        tilts=dual.tilts,
    )
    flags = diagnose(solution, local)
    solution = replace(solution, criterion=ratio.variant(equations.detached()))
    if "irregular" not in flags and (ratio.df or "misspecified" not in flags):
        spread = covariance(curvature, free=best.edge == 0, flat=ratio.resolution)
        if spread is not None and np.isfinite(spread).all():
            return replace(solution, condition=Condition(flags), covariance=spread)
        flags["irregular"] = (
            f"At the optimum the equations' mean has no slope in "
            f"{', '.join(unidentified(ratio.chart, curvature))}, so no standard error holds, and "
            "the ratio need not follow its χ² law."
        )
    return replace(solution, condition=Condition(flags, irregular=True))


def _of_mean(mean: Equations) -> EmpiricalSolution:
    chart, sampling, size = mean.chart, mean.sampling, mean.width
    influence = mean.at(chart.origin)
    influence *= 1 / (sampling.nobs * chart.basis.diagonal()[:, None])
    u = influence @ mean.share * sampling.nobs  # What rounding left out of the origin.
    influence -= (
        u[:, None] / sampling.nobs * (1.0 if sampling.weights is None else sampling.weights)
    )
    spread = (influence if sampling.counts is None else influence * sampling.counts) @ influence.T
    if (curvature := covariance(spread)) is None:
        raise EstimationError(
            "The columns are collinear: one is a linear function of the others, so their means "
            "cannot vary apart. Leave one out."
        )
    solution = EmpiricalSolution(
        criterion=Ratio(mean, size),
        minima=[Minimum(u, 0.0, np.zeros(size, dtype=np.int64), curvature)],
        covariance=spread,
        multiplier=np.zeros(size),
        tilts=np.zeros(sampling.size),
    )
    vars(solution)["influence"] = influence
    return solution


def _of_quantile(model: Equations, ranks: Ranks) -> EmpiricalSolution:
    ratio, unit, flags = Ratio(model, 1, Smoothness((0,), steps=True)), model.chart.basis[0, 0], {}
    u, error = np.array([ranks.estimate / unit]), ranks.error / unit
    if max(ranks.q, 1 - ranks.q) ** model.sampling.nobs > SIZE:
        error = math.nan
        flags["irregular"] = (
            f"With so few observations the {model.label} may well lie beyond them all, so the "
            "default interval is open on that side and no standard error holds."
        )
    elif math.isnan(error):
        flags["irregular"] = f"{ATOMS} The interval still covers, if anything too often."
    dual, curvature = ratio.solve(model.values(u)), np.array([[error**-2 if error > 0 else 1.0]])
    inside = dual.value < math.inf
    return EmpiricalSolution(
        criterion=ratio,
        minima=[Minimum(u, 0.0, np.zeros(1, dtype=np.int64), curvature)],
        condition=Condition(flags, irregular=bool(flags)),
        covariance=np.array([[error**2]]),
        multiplier=dual.multiplier * inside,
        tilts=dual.tilts * inside,
    )
