"""From a model with its data to the minima of the divergence, and a verdict on the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rootn.estimators.divergence import conditions
from rootn.estimators.divergence.criterion import Divergence
from rootn.estimators.divergence.degeneracy import RUNS_OFF
from rootn.estimators.divergence.estimating import Equation
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.starts import Starts, has_frequencies, rounding
from rootn.inference import regularity
from rootn.inference.likelihood import Likelihood
from rootn.inference.solution import Solution
from rootn.models.exact_fit import exact_fit
from rootn.models.row_model import RowModel
from rootn.models.separation import find_separation, isolated
from rootn.optimize.criterion import Minimum
from rootn.optimize.descent import descend, simplex
from rootn.optimize.edges import require_converged, rivals_flag
from rootn.optimize.search import search_from, search_with_start
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.seeds import generator

# Minima whose values differ by less than this share are equally low, whatever the rounding.
_TIED = 1e-11
# So far along a direction of separation, the rows that it decides are certain to rounding.
_CERTAIN = 15.0
# The rows of an exact fit are weighed at a scale this many times their room for rounding.
_BLUR = 100.0


@dataclass(frozen=True, eq=False)
class Estimate(Solution):
    """Callers of this module silence NumPy's warnings."""

    criterion: Divergence
    rivals: Sequence[Minimum] = ()
    """The other minima that the data do not rule out."""
    blur: float | None = None
    """For an exact fit, a scale at which rounding does not move the rows' weights."""

    @cached_property
    def equation(self) -> Equation:
        u = self.u if self.blur is None else np.append(self.u[:-1], math.log(self.blur))
        return Equation(self.criterion, u)


def solve(model: RowModel, member: Member, seed: int, start: object = None) -> Estimate:
    _require_member(model, member)
    starts = Starts(model, seed)
    criterion = Divergence(model, member, starts)
    u = exact_fit(model)
    if u is not None or (member.alpha and (u := starts.exact_fit()) is not None):
        return _exact(criterion, u)
    model.require_spread()
    found = _search(criterion, seed, start)
    runs_off = found and criterion.degeneracy(found[0]) == RUNS_OFF
    if runs_off and (limit := _in_the_limit(criterion, found[0], seed)) is not None:
        return limit
    best = require_estimate(criterion, found)
    minima = [best, *(one for one in found[1:] if one.converged and not criterion.degenerate(one))]
    tied = [one for one in minima if one.value - best.value <= _TIED * (1 + abs(best.value))]
    if len(tied) > 1:
        minima[: len(tied)] = sorted(tied, key=lambda one: one.u.round(6).tolist())
    flags = {}
    if found[-1].value < best.value and criterion.degenerate(found[-1]):
        flags["unbounded"] = (
            "This is the best interior minimum. Elsewhere the divergence has none: "
            f"{criterion.degeneracy(found[-1])}."
        )
    return examined(criterion, minima, flags)


def examined(criterion: Divergence, minima: Sequence[Minimum], flags: dict[str, str]) -> Estimate:
    """The first of ``minima`` with its condition, and these further ``flags``."""
    model, best = criterion.model, minima[0]
    no_minimum = f"The divergence of {model.label} has no minimum: it keeps falling"
    boundary, equation = regularity.boundary(model, best, no_minimum), Equation(criterion, best.u)
    condition = conditions.smoothness(equation, best)
    rivals = conditions.rivals(equation, minima, smooth=not condition.flags)
    flags = {**boundary.flags, **condition.flags, **conditions.robustness(equation), **flags}
    flags |= rivals_flag(model.chart, [best, *(replace(one, value=best.value) for one in rivals)])
    condition = replace(condition, flags=flags, reached=boundary.reached)
    estimate = Estimate(criterion, minima, condition, rivals)
    vars(estimate)["equation"] = equation
    return estimate


def require_estimate(criterion: Divergence, minima: Sequence[Minimum]) -> Minimum:
    """The best minimum, unless it is no estimate."""
    label = criterion.model.label
    if not minima:
        raise EstimationError(
            f"No parameters were found at which the divergence of {label} is finite. Its density "
            "must sum or integrate to 1, and its power 1 + α to a finite number. Check the support "
            "and any fixed= values, or try a smaller alpha= or start=."
        )
    if (reason := criterion.degeneracy(minima[0])) is not None:
        raise EstimationError(f"The divergence of {label} has no minimum: {reason}.")
    require_converged(criterion.chart, minima[0], "the divergence was still falling")
    return minima[0]


def _search(criterion: Divergence, seed: int, start: object) -> list[Minimum]:
    if criterion.member.is_average and not criterion.member.alpha:
        # The likelihood differs by a constant, and knows best where its own optima lie.
        found = search_with_start(Likelihood(criterion.model), generator(seed), start)
        return [replace(one, value=criterion.value(one.u)) for one in found]
    found = search_with_start(criterion, generator(seed), start)
    if found and not found[0].converged and (walked := simplex(criterion, found[0].u)):
        # Newton's steps crawl along the cliff where an end of the support crosses an observation.
        return search_from(criterion, [walked.u], found[1:])
    return found


def _exact(criterion: Divergence, u: FloatArray) -> Estimate:
    model = criterion.model
    blur = _BLUR * float(np.median(rounding(model)))
    estimate = Estimate(criterion, *regularity.of_exact_fit(model, u), blur=blur)
    if not (missed := int(model.sampling.row_counts @ estimate.equation.standing.discounted)):
        return estimate
    sentence = (
        f"The predictors give the response exactly in {model.nobs - missed:,} of {model.nobs:,} "
        f"rows, so the rest have no weight, {model.chart.names[-1]} = 0, and nothing shows how "
        "large the errors are."
    )
    return replace(estimate, condition=replace(estimate.condition, flags={"boundary": sentence}))


def _in_the_limit(criterion: Divergence, best: Minimum, seed: int) -> Estimate | None:
    """Where the data themselves are separated: some coefficients are infinite, as for `mle`."""
    model = criterion.model
    far = descend(Likelihood(model), best.u) if model.law.family.discrete else None
    if far is None or (separation := find_separation(model, far.u)) is None:
        return None
    flag, sentence = "separated", separation.sentence(model)
    if criterion.has_frequencies:
        flag = "boundary"
        sentence = "Every count is at one end of its range, where no standard error holds."
    elif model.law.family.binomial:
        raise EstimationError(f"No estimate exists. {sentence} rn.mle gives Firth's estimate.")
    else:
        sentence += " Those have one limit and no standard error."
    u = best.u + _CERTAIN * separation.directions @ separation.inward
    model, u, separation = isolated(model, u, separation)
    criterion = Divergence(model, criterion.member, Starts(model, seed))
    value, _, hessian = criterion.derivatives(u)
    estimate = examined(criterion, [Minimum(u, value, best.edge, hessian)], {flag: sentence})
    reached = {**estimate.condition.reached, **separation.reached(model.chart)}
    edge = separation.edges(u, best.edge)
    condition = replace(estimate.condition, reached=reached, separation=separation)
    return Estimate(criterion, [Minimum(u, value, edge, hessian)], condition)


def _require_member(model: RowModel, member: Member) -> None:
    if member.is_average or has_frequencies(model):
        return
    cause = f"{model.law.family.name} is continuous"
    if model.law.family.discrete:
        cause = "a regression has a different distribution in each row"
    if member.a == 1:
        raise InputError(f"empty_cell_weight= needs cells, but {cause}.")
    raise InputError(
        f"λ = {member.lam:g} compares the model with the data's frequencies, but {cause}, so their "
        "density would have to be smoothed. Use lam=0, which needs no smoothing."
    )
