"""From a model with its data to the likelihood's maximum, and a verdict on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rootn.estimators.likelihood.firth import PenalisedLikelihood
from rootn.inference import regularity
from rootn.inference.likelihood import Likelihood
from rootn.inference.solution import Condition, Solution
from rootn.models.exact_fit import exact_fit
from rootn.models.predictors import total
from rootn.models.row_model import RowModel
from rootn.models.separation import Separation, find_separation, has_flat_direction, isolated
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import RIVAL_MARGIN, require_converged, rivals_flag
from rootn.optimize.search import search, search_with_start
from rootn.runtime.errors import EstimationError
from rootn.runtime.seeds import generator


@dataclass(frozen=True, eq=False)
class Maximum(Solution):
    """Callers of this module silence NumPy's warnings."""

    criterion: Likelihood
    loglik: float = math.nan

    @property
    def model(self) -> RowModel:
        return self.criterion.model

    def pinned(self) -> "Maximum":
        """With the coordinates that separation sent to infinity held where they are, for the
        profiles of everything else. Given room, a descent would make use of their roundings."""
        separation = self.condition.separation
        if separation is None or "separated" not in self.condition.flags or self.free.all():
            return self
        held, flat = Likelihood(self.model), separation.directions.any(axis=1)
        held.low, held.high = np.where(flat, self.u, [held.low, held.high])
        return replace(self, criterion=held)


def maximise(model: RowModel, seed: int, start: object = None) -> Maximum:
    if (exact := exact_fit(model)) is not None:
        return Maximum(Likelihood(model), *regularity.of_exact_fit(model, exact), math.inf)
    model.require_spread()
    likelihood = Likelihood(model)
    minima = search_with_start(likelihood, generator(seed), start)
    if minima and (separation := _separation(likelihood, minima[0])) is not None:
        intercept_only = len(model.chart.names) == 1 and model.main and model.main.intercept_only
        if model.law.family.binomial and not intercept_only:
            return _penalised(model, separation, seed)
        return _in_the_limit(model, minima[0], separation, bool(intercept_only))
    return examined(likelihood, minima)


def examined(likelihood: Likelihood, minima: Sequence[Minimum]) -> Maximum:
    """The best of ``minima`` with its condition; `EstimationError` if it is no estimate."""
    model, law = likelihood.model, likelihood.model.law
    if not minima:
        raise EstimationError(
            f"No parameters were found at which {model.label} allows all the data. Check the "
            "support and any fixed= values, or give start=."
        )
    best, no_maximum = minima[0], f"The likelihood of {model.label} has no maximum"
    if not model.observations.plain:
        model.require_proper(best.u, "Censoring")
    if (reason := regularity.degeneracy(model, best)) is not None:
        raise EstimationError(f"{no_maximum}: {reason}.")
    flags, reached, limit = regularity.boundary(model, best, f"{no_maximum}: it keeps rising")
    require_converged(model.chart, best, "the likelihood was still rising")
    condition = _smoothness(likelihood, best)
    if minima[-1].value < best.value and likelihood.degenerate(minima[-1]):
        flags["unbounded"] = (
            "This is the best interior maximum. Elsewhere the likelihood has none: "
            f"{regularity.degeneracy(model, minima[-1])}."
        )
    value = best.value
    if limit is not None and model.observations.plain:
        heights = limit.family.logpdf(model.observations.x, limit.theta)
        value = -float(total(heights, model.sampling.multipliers))
    elif reached and law.family.discrete and value < 1e-9:  # The data have probability 1.
        value = 0.0
    kept = [best, *(other for other in minima[1:] if _is_optimum(likelihood, other, best))]
    flags = {**flags, **condition.flags, **rivals_flag(model.chart, kept)}
    return Maximum(
        likelihood, kept, replace(condition, flags=flags, reached=reached), likelihood.loglik(value)
    )


def _smoothness(likelihood: Likelihood, best: Minimum) -> Condition:
    model, law = likelihood.model, likelihood.model.law
    regular = regularity.is_regular(model, best.u)
    movers = [] if regular else sorted(set().union(*regularity.support_movers(model, best.u)))
    if movers:
        ends = [
            regularity.end_gradient(model, best.u, end)
            for end in regularity.ends_met(model, best.u)
        ]
        names = ", ".join(law.family.parameters[j].name for j in movers)
        advice = (
            "An end of it meets the data; profile intervals allow for that with a χ² law of two "
            "degrees of freedom for each such end."
            if ends
            else "The default interval needs none; check() shows whether it covers."
        )
        if not model.sampling.plain:
            advice = "For dependent or weighted rows there are no limits either."
        sentence = (
            f"The support moves with {names}, so the estimate need not be normal or converge at "
            f"rate √n, and no standard error is given. {advice}"
        )
        return Condition({"irregular": sentence}, irregular=True, ends_met=ends)
    if (at_wall := regularity.link_boundary(model, best.u)) is not None:
        # The rows at the wall have infinite information, which would fool a jackknife.
        return Condition({"boundary": at_wall}, irregular=True, kinked=model.sampling.plain)
    if not _is_kinked(likelihood, best):
        return Condition()
    sentence = "The log-likelihood is not smooth at its maximum, so its curvature gives no "
    sentence += (
        'standard error; cov_type="expected" does. The profile interval needs neither.'
        if model.sampling.plain
        else "standard error. The jackknife takes the model's curvature, and so trusts its shape."
    )
    return Condition({"irregular": sentence}, irregular=True, kinked=True)


def _is_kinked(likelihood: Likelihood, best: Minimum) -> bool:
    model = likelihood.model
    if best.hessian is None or model.law.analytic or best.edge.any():
        return best.hessian is None
    # Between the kinks of a density such as Laplace's, the scores vary but do not bend.
    variance = likelihood.score_variance(best.u).diagonal()
    if ((best.hessian.diagonal() < 1e-6 * variance) & (variance > 1e-9)).any():
        return True
    return regularity.is_kinked(model, best, lambda: likelihood.derivatives(best.u, 20 * CHANGE)[2])


def _is_optimum(likelihood: Likelihood, other: Minimum, best: Minimum) -> bool:
    """Whether ``other`` is a rival, and not just where a descent lost its way."""
    if not other.converged or likelihood.degenerate(other):
        return False
    if other.edge.any() and other.value > best.value + RIVAL_MARGIN:
        return False
    model = likelihood.model
    has_walls = not (model.predictors.alike or regularity.is_regular(model, other.u))
    if has_walls and any(regularity.ends_met(model, other.u)):
        return False  # Among the rows' many walls, a descent can stall anywhere.
    if other.hessian is None and np.array_equal(other.edge, best.edge):
        return best.hessian is None and not best.edge.any() and model.predictors.alike
    return True


def _separation(likelihood: Likelihood, best: Minimum) -> Separation | None:
    if likelihood.model.predictors.constant:
        return None
    hessian = likelihood.derivatives(best.u)[2] if best.hessian is None else best.hessian
    flat = has_flat_direction(likelihood.model, hessian)
    return find_separation(likelihood.model, best.u) if flat else None


def _penalised(model: RowModel, separation: Separation, seed: int) -> Maximum:
    likelihood = PenalisedLikelihood(model)
    minima = search(likelihood, generator(seed))
    if not minima or minima[0].hessian is None:
        raise EstimationError(
            f"No estimate was found. {separation.sentence(model)} Drop or merge those terms."
        )
    sentence = (
        f"{separation.sentence(model)} The likelihood has no maximum, so these are Firth's "
        "estimates, which maximise it with a small penalty. An interval has no limit on the side "
        "where its coefficient runs off."
    )
    condition = Condition({"separated": sentence}, separation=separation)
    plain = Likelihood(model)
    return Maximum(likelihood, minima[:1], condition, plain.loglik(plain.value(minima[0].u)))


def _in_the_limit(
    model: RowModel, best: Minimum, separation: Separation, intercept_only: bool
) -> Maximum:
    """The supremum: the coefficients that run off are infinite, and the rest fit the other rows."""
    if separation.certain.all() and not model.law.family.discrete:
        raise EstimationError(f"No estimate exists. {separation.sentence(model)}")
    model, u, separation = isolated(model, best.u, separation)
    likelihood = Likelihood(model)
    value, _, hessian = likelihood.derivatives(u)
    maximum = examined(likelihood, [Minimum(u, value, best.edge, hessian)])
    flag = "separated"
    sentence = (
        f"{separation.sentence(model)} Those have one limit and no standard error. The others "
        "are estimated from the remaining rows."
    )
    if intercept_only:
        flag = "boundary"
        sentence = "Every count is at one end of its range, where no standard error holds."
    condition = replace(
        maximum.condition,
        flags={**maximum.condition.flags, flag: sentence},
        reached={**maximum.condition.reached, **separation.reached(model.chart)},
        separation=separation,
    )
    best = Minimum(u, value, separation.edges(u, best.edge), hessian)
    return Maximum(likelihood, [best], condition, 0.0 if intercept_only else maximum.loglik)
