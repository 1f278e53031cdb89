"""The conditions for a sample's maximum likelihood estimate to be normal, checked on the fit."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rootn.estimators.likelihood.criterion import LikelihoodCondition
from rootn.models.families.numerical import NumericalFamily
from rootn.models.gaps import gap_units
from rootn.models.law import moving_ends
from rootn.models.sample import Sample
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import boundary_sentence, ends_reached
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

if TYPE_CHECKING:
    from rootn.estimators.likelihood.of_sample import SampleLikelihood

# In units of the data's spread: an end this near has met the data, and such a scale has collapsed.
_TOUCHING = 1e-7
# No true optimum has a scale this small, however settled its descent seemed.
_VANISHED = 1e-25
# The logarithm of a standardised density that has closed in on one value.
_SPIKE = 10.0


def degeneracy(sample: Sample, minimum: Minimum) -> str | None:
    """Why the likelihood grows without bound at ``minimum``, if it does."""
    law = sample.law
    if law.family.discrete or not len(sample.x):
        return None
    settled = minimum.hessian is not None and not minimum.edge.any()
    if settled and law.analytic and minimum.u.min() > -9:
        return None
    theta = law.theta(minimum.u)
    for j in law.free:
        parameter = law.family.parameters[j]
        small = parameter.role == "scale" and theta[j] < (_VANISHED if settled else _TOUCHING)
        # A scale may also be tiny only to offset a shape, as gengamma's is near the lognormal.
        if small and (law.family.analytic or not law.logpdf(sample.x, minimum.u).max() < _SPIKE):
            return (
                f"it grows without bound as {parameter.name} shrinks onto some of the observations."
                " Ties or too few distinct values can cause this; hold a parameter with fixed="
            )
    for end, inward, movers in _ends_met(sample, minimum.u):
        step = inward * gap_units(sample.x)[int(inward < 0)]
        near, nearer = law.logpdf(end + step * np.array([1e-9, 1e-11]), minimum.u)
        if nearer > near + 1e-3:
            names = [law.family.parameters[j].name for j in movers]
            name = "loc" if "loc" in names else names[0]
            return (
                "the model is irregular, and it grows without bound as an end of the support nears "
                f'an observation. Hold the threshold, with fixed={{"{name}": ...}}'
            )
    if law.family.collapsed(theta) or (law.analytic and not minimum.converged):
        return "it keeps rising along a ridge. So few distinct values may need a simpler family"
    return None


def examine(likelihood: "SampleLikelihood", minima: Sequence[Minimum]) -> LikelihoodCondition:
    sample, law, best = likelihood.sample, likelihood.law, minima[0]
    if (reason := degeneracy(sample, best)) is not None:
        raise EstimationError(f"The likelihood of {sample.label} has no maximum: {reason}.")
    flags, reached, value = _boundary(likelihood, best)
    theta = law.theta(best.u)
    regular = (law.analytic or isinstance(law.family, NumericalFamily)) and law.family.regular(
        theta
    )
    movers = [] if regular else sorted(set().union(*moving_ends(law.family, theta, law.free)))
    moves = bool(movers)
    met = (
        [_end_gradient(sample, best.u, end[1]) for end in _ends_met(sample, best.u)]
        if moves
        else []
    )
    kinked = not moves and (best.hessian is None or _kinked(likelihood, best))
    if moves:
        names = ", ".join(law.family.parameters[j].name for j in movers)
        flags["irregular"] = (
            f"The support moves with {names}, so the estimate need not be normal or converge at "
            "rate √n, and no standard error is given. "
            + (
                "An end of it meets the data; profile intervals allow for that with a χ² law of "
                "two degrees of freedom for each such end."
                if met
                else "The profile interval is the safest; check() shows whether it covers."
            )
        )
    elif kinked:
        flags["irregular"] = (
            "The log-likelihood is not smooth at its maximum, so its curvature gives no standard "
            'error; cov_type="expected" does. The profile interval needs neither.'
        )
    if minima[-1].value < best.value and likelihood.degenerate(minima[-1]):
        flags["unbounded"] = (
            f"This is the best interior maximum. Elsewhere the likelihood has none: "
            f"{degeneracy(sample, minima[-1])}."
        )
    certain = bool(reached) and law.family.discrete and len(best.u) == 1 and best.value < 1e-9
    value = 0.0 if certain else value
    return LikelihoodCondition(flags, reached, moves or kinked, kinked, met, certain, value)


def _boundary(
    likelihood: "SampleLikelihood", best: Minimum
) -> tuple[dict[str, str], dict[str, float], float | None]:
    if not best.edge.any():
        return {}, {}, None
    sample, law = likelihood.sample, likelihood.law
    if limit := law.family.limit(law.theta(best.u), law.edges(best.edge)):
        family, reached = limit.family, dict(limit.reached)
        theta = zip(family.parameters, law.units.restore_theta(family, limit.theta), strict=True)
        shown = ", ".join(
            f"{p.name} = {v:.6g}"
            for p, v in theta
            if p.name not in law.held and p.name not in family.defaults
        )
        tends = f" The model tends to {family.name}({shown}); fit that family instead."
        value = None
        if sample.censored is None:
            value = -float(family.logpdf(sample.x, limit.theta) @ sample.exact_counts)
        return {"boundary": boundary_sentence(law.chart, best, reached) + tends}, reached, value
    reached = ends_reached(law.chart, best)
    for parameter in law.chart.parameters:
        end = reached.get(parameter.name)
        if end is not None and (
            math.isinf(end) or (not law.family.discrete and end == 0 and parameter.role == "scale")
        ):
            raise EstimationError(
                f"The likelihood of {sample.label} has no maximum: it keeps rising as "
                f"{parameter.name} runs to {end:g}, the boundary of its range. Hold it with fixed=,"
                " or fit a simpler family."
            )
    return {"boundary": boundary_sentence(law.chart, best, reached)}, reached, None


def _ends_met(sample: Sample, u: FloatArray) -> list[tuple[float, int, list[int]]]:
    """Each moving end that meets an observation: where, the way inward, and what moves it."""
    law = sample.law
    if not len(sample.x):
        return []
    ends, extremes = law.support(u), (sample.x.min(), sample.x.max())
    touching = _TOUCHING * gap_units(sample.x)
    near = [side for side in (0, 1) if abs(ends[side] - extremes[side]) < touching[side]]
    movers = moving_ends(law.family, law.theta(u), law.free) if near else []
    return [(ends[side], 1 - 2 * side, movers[side]) for side in near if movers[side]]


def _end_gradient(sample: Sample, u: FloatArray, inward: int) -> FloatArray:
    side, support = int(inward < 0), sample.law.support
    moves = 1e-5 * np.eye(len(u))
    return np.nan_to_num([support(u + move)[side] - support(u - move)[side] for move in moves])


def _kinked(likelihood: "SampleLikelihood", best: Minimum) -> bool:
    """Whether the curvature depends on the differences' step, or is nil where scores are not."""
    if likelihood.law.analytic or best.hessian is None or best.edge.any():
        return False
    fine, coarse = (
        best.hessian.diagonal(),
        likelihood.derivatives(best.u, 20 * CHANGE)[2].diagonal(),
    )
    variance = likelihood.score_variance(best.u).diagonal()
    return bool(
        ((np.abs(fine - coarse) > 0.1 * fine) | (fine < 1e-6 * variance) & (variance > 1e-9)).any()
    )
