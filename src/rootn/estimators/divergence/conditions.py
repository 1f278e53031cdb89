"""The conditions for the estimate to be normal and robust, as far as the data can show them."""

import math
from collections.abc import Sequence

import numpy as np

from rootn.estimators.divergence.criterion import Divergence
from rootn.estimators.divergence.of_sample import SampleDivergence
from rootn.models.law import moving_ends
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import Condition, boundary_sentence, ends_reached, rivals_flag
from rootn.runtime.errors import EstimationError


def examine(criterion: Divergence, minima: Sequence[Minimum], last: Minimum) -> Condition:
    """``last`` is the last that the search found: a degenerate minimum, if there was one."""
    best, member = minima[0], criterion.member
    flags, reached = _boundary(criterion, best)
    irregular, kinked = False, False
    if isinstance(criterion, SampleDivergence):
        flags |= _outside(criterion, best)
        if (cause := _irregularity(criterion, best)) is not None:
            irregular = True
            flags["irregular"] = (
                f"{cause}, so the estimate need not be normal or converge at rate √n, and no "
                "standard error is given. The profile interval is cautious; check() shows whether "
                "it covers."
            )
        elif kinked := _kinked(criterion, best):
            flags["irregular"] = (
                "The divergence is not smooth at its minimum, so the errors are the expected ones, "
                "which rest on the model."
            )
    elif best.hessian is None:
        raise EstimationError("The search did not reach a minimum. Try start=.")
    else:
        flags |= _minority(criterion, best)
    if member.b < 0:
        flags["not_robust"] = (
            f"With {member}, B = {member.b:g} is negative: outliers get more weight than others, "
            "so this is less robust than maximum likelihood. Lower lam= or raise alpha=."
        )
    if last.value < best.value:
        flags["unbounded"] = (
            "This is the best interior minimum. Elsewhere the divergence has none: "
            f"{criterion.degeneracy(last)}."
        )
    return Condition(flags | _rivals(criterion, minima), reached, irregular, kinked)


def sparse_flag(cov_type: str | None) -> dict[str, str]:
    remedy = 'use cov_type="expected"' if cov_type else "there the model's variance stands in"
    return {
        "sparse": "The observations that have weight do not vary enough to show the error of "
        f"every parameter, so the sandwich is nearly singular; {remedy}."
    }


def _boundary(criterion: Divergence, best: Minimum) -> tuple[dict[str, str], dict[str, float]]:
    if not best.edge.any():
        return {}, {}
    chart, tends = criterion.chart, ""
    reached = ends_reached(chart, best)
    if isinstance(criterion, SampleDivergence):
        law = criterion.law
        if limit := law.family.limit(law.theta(best.u), law.edges(best.edge)):
            reached = dict(limit.reached)
            tends = f" The model tends to {limit.family.name}; fit that family instead."
        elif endless := [name for name, end in reached.items() if math.isinf(end)]:
            raise EstimationError(
                f"The divergence of {law.family.name} has no minimum: it keeps falling as "
                f"{endless[0]} runs to {reached[endless[0]]:g}, the boundary of its range. Hold it "
                "with fixed=, or fit a simpler family."
            )
    elif best.edge[-1] > 0:
        tends = " The model tends to a Poisson regression."
    return {"boundary": boundary_sentence(chart, best, reached) + tends}, reached


def _minority(criterion: Divergence, best: Minimum) -> dict[str, str]:
    share = criterion.observed.row_counts @ criterion.standing(best.u).discounted / criterion.nobs
    if share <= 0.5:
        return {}
    return {
        "misspecified": f"The fit discounts {share:.0%} of the rows, so it rests on the few that "
        "happen to agree, and its errors are too small. Fit a model with more spread, such as "
        "'nbinom' for counts."
    }


def _outside(criterion: SampleDivergence, best: Minimum) -> dict[str, str]:
    rows, law = criterion.unexplained(best.u), criterion.law
    if rows is None or not rows.any():
        return {}
    count, first = int(criterion.counts[rows].sum()), criterion.sample.values[rows.argmax()]
    which = "One observation lies" if count == 1 else f"{count:,} observations lie"
    sentence = (
        f"{which} outside the support of {law.family.name} ({'' if count == 1 else 'such as '}"
        f"{first:.12g}), with no weight in the fit."
    )
    if criterion.discrete and first == 0 and law.chart.held.get("loc") == 0:
        sentence += ' For counts that start at 0, use fixed={"loc": -1}.'
    return {"outside_support": sentence}


def _irregularity(criterion: SampleDivergence, best: Minimum) -> str | None:
    law, alpha = criterion.law, criterion.member.alpha
    if law.family.discrete and law.analytic:
        return None
    theta = law.theta(best.u)
    movers = moving_ends(law.family, theta, law.free)
    for end, inward, moved in zip(law.support(best.u), (1, -1), movers, strict=True):
        if not moved or (law.analytic and law.family.regular(theta)):
            continue
        if alpha and not law.family.discrete and best.hessian is not None:
            # Near a moving end f is like d^k. The criterion is smooth enough if (1 + α)k > 1.
            near, nearer = law.logpdf(end + inward * np.array([1e-6, 1e-8]), best.u)
            if not (near - nearer) / math.log(100) * (1 + alpha) <= 1:
                continue
        names = ", ".join(law.family.parameters[j].name for j in moved)
        return f"The support moves with {names}"
    if alpha and not law.family.discrete and criterion.sums.total(best.u, 2 * alpha) == math.inf:
        return (
            "The density is so steep at an end of its support that the weights have infinite "
            "variance (a smaller alpha= avoids this)"
        )
    return None


def _kinked(criterion: SampleDivergence, best: Minimum) -> bool:
    """Whether the curvature depends on the step with which it is measured."""
    if best.hessian is None:
        return True
    if criterion.law.analytic or criterion.discrete:
        return False
    free = best.edge == 0
    fine = best.hessian.diagonal()[free]
    coarse = criterion.derivatives(best.u, 5 * CHANGE)[2].diagonal()[free]
    return bool((~(np.abs(fine - coarse) <= 0.1 * fine)).any())


def _rivals(criterion: Divergence, minima: Sequence[Minimum]) -> dict[str, str]:
    """Flag the minima that other data might have preferred, by Vuong's test of the difference."""
    if len(minima) == 1 or criterion.member.b < 0:
        return rivals_flag(criterion.chart, minima)
    best, counts = minima[0], criterion.observed.row_counts
    own, judged = criterion.losses(best.u), [Minimum(best.u, 0.0, best.edge)]
    for other in minima[1:]:
        gaps = criterion.losses(other.u) - own
        variance = float(counts @ (gaps - counts @ gaps / criterion.nobs) ** 2)
        rise = other.value - best.value
        margin = rise * rise / (2 * variance) if 2 * variance > rise else rise
        judged.append(Minimum(other.u, margin, other.edge))
    return rivals_flag(criterion.chart, judged)
