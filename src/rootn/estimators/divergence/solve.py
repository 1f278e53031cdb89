"""From a model with its data to the minima of the divergence, and their errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rootn.estimators.divergence import conditions
from rootn.estimators.divergence.criterion import Divergence
from rootn.estimators.divergence.errors import Errors, errors_at
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.of_poisson import PoissonDivergence
from rootn.estimators.divergence.of_regression import RegressionDivergence
from rootn.estimators.divergence.of_sample import SampleDivergence
from rootn.models.families.counts import Poisson
from rootn.models.observed import Observed
from rootn.models.regression import Design
from rootn.models.regression.separation import refuse_separation
from rootn.models.sample import Sample
from rootn.optimize.criterion import Minimum
from rootn.optimize.descent import simplex
from rootn.optimize.edges import require_converged
from rootn.optimize.search import search_from, search_with_start
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.seeds import generator


@dataclass(frozen=True, eq=False)
class Solution:
    """Callers of this module silence NumPy's warnings."""

    criterion: Divergence
    minima: Sequence[Minimum]
    reached: dict[str, float]
    flags: dict[str, str]
    errors: Errors


def solve(
    observed: Observed, member: Member, cov_type: str | None, seed: int, start: object = None
) -> Solution:
    rng = generator(seed)
    criterion = divergence_of(observed, member, rng)
    found = search_with_start(criterion, rng, start)
    if found and not found[0].converged and (walked := simplex(criterion, found[0].u)):
        # Newton's steps crawl along the cliff where an end of the support crosses an observation.
        found = search_from(criterion, [walked.u], found[1:])
    best, others = require_estimate(criterion, found), found[1:]
    minima = [best, *(one for one in others if one.converged and not criterion.degenerate(one))]
    condition = conditions.examine(criterion, minima, found[-1])
    errors = errors_at(criterion, best, condition, cov_type)
    flags = condition.flags | conditions.sparse_flag(cov_type) if errors.sparse else condition.flags
    return Solution(criterion, minima, condition.reached, flags, errors)


def divergence_of(observed: Observed, member: Member, rng: np.random.Generator) -> Divergence:
    if isinstance(observed, Design):
        _require_average(member, "a regression has a different distribution in each row")
        return RegressionDivergence(observed, member, rng)
    assert isinstance(observed, Sample)
    family = observed.law.family
    if observed.censored is not None:
        raise InputError("Minimum divergence does not take censored data; rn.mle does.")
    if not family.discrete:
        _require_average(member, f"{family.name} is continuous")
    observed.require_spread()
    return (PoissonDivergence if type(family) is Poisson else SampleDivergence)(observed, member)


def require_estimate(criterion: Divergence, minima: Sequence[Minimum]) -> Minimum:
    """The best minimum, unless it is no estimate."""
    observed = criterion.observed
    if not minima:
        raise EstimationError(
            f"No parameters were found at which the divergence of {observed.label} is finite. Its "
            "density must sum or integrate to 1, and its power 1 + α to a finite number. Check the "
            "support and any fixed= values, or try a smaller alpha= or start=."
        )
    best = minima[0]
    if (reason := criterion.degeneracy(best)) is not None:
        if isinstance(observed, Design) and observed.response.discrete:
            refuse_separation(observed, best.u, criterion.derivatives(best.u)[2])
        raise EstimationError(f"The divergence of {observed.label} has no minimum: {reason}.")
    require_converged(criterion.chart, best, "the divergence was still falling")
    return best


def _require_average(member: Member, cause: str) -> None:
    if member.is_average:
        return
    if member.a == 1:
        raise InputError(f"empty_cell_weight= needs cells, but {cause}.")
    raise InputError(
        f"λ = {member.lam:g} compares the model with the data's frequencies, but {cause}, so their "
        "density would have to be smoothed. Use lam=0, which needs no smoothing."
    )
