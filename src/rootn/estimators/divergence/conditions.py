"""The conditions for the estimate to be normal and robust, as far as the data can show them."""

import math
from collections.abc import Sequence

import numpy as np

from rootn.estimators.divergence.estimating import Equation
from rootn.inference import regularity
from rootn.inference.solution import Condition
from rootn.models.observation import taken
from rootn.models.terms import CHANGE
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import close_rivals

# With fewer rows for each coefficient the estimate itself fails: at four, with α = 0.5, the median
# scale of a linear model is half the truth.
_ROWS_A_COEFFICIENT, _MILD_ALPHA = 5, 0.25
# Where every observation makes a kink, dips abound. One is a rival only if it differs over whether
# to discount this share of the rows.
_OTHER_ROWS = 0.2


def smoothness(equation: Equation, best: Minimum) -> Condition:
    model, criterion = equation.model, equation.criterion
    if (cause := _irregularity(equation, best)) is not None:
        sentence = (
            f"{cause}, so the estimate need not be normal or converge at rate √n, and no standard "
            "error is given. check() shows whether the intervals cover."
        )
        return Condition({"irregular": sentence}, irregular=True)
    if (at_wall := regularity.link_boundary(model, best.u)) is not None:
        return Condition({"boundary": at_wall}, irregular=True)
    if regularity.is_kinked(model, best, lambda: criterion.derivatives(best.u, 5 * CHANGE)[2]):
        sentence = (
            "The divergence is not smooth at its minimum, so the errors take their curvature from "
            "the model."
        )
        return Condition({"irregular": sentence}, kinked=True)
    return Condition()


def robustness(equation: Equation) -> dict[str, str]:
    """Flags for what the fit discounts, or fails to."""
    model, member, flags = equation.model, equation.criterion.member, _outside(equation)
    if (share := model.sampling.share @ equation.standing.discounted) > 0.5:
        flags["misspecified"] = (
            f"The fit discounts {share:.0%} of the rows, so it rests on the few that happen to "
            "agree, and its errors are too small. Fit a model with more spread, such as 'nbinom' "
            "for counts."
        )
    coefficients = max(int(model.predictors.coefficients.sum()), 1)
    if member.alpha and model.nobs < _ROWS_A_COEFFICIENT * coefficients:
        remedy = f"alpha={_MILD_ALPHA}, " * (member.alpha > _MILD_ALPHA)
        flags["few_rows"] = (
            f"There are fewer than {_ROWS_A_COEFFICIENT} rows for each coefficient ({model.nobs} "
            f"for {coefficients}), so a robust fit can settle on rows that happen to agree, and "
            f"its intervals may cover less than they should. Use {remedy}fewer terms or more rows."
        )
    if member.b < 0:
        flags["not_robust"] = (
            f"With {member}, B = {member.b:g} is negative: outliers get more weight than others, "
            "so this is less robust than maximum likelihood. Lower lam= or raise alpha=."
        )
    return flags


def rivals(equation: Equation, minima: Sequence[Minimum], *, smooth: bool) -> list[Minimum]:
    """The minima that other data might have preferred, by Vuong's test of the difference."""
    criterion, sampling, judged = equation.criterion, equation.model.sampling, {}
    own = equation.losses() if len(minima) > 1 else np.empty(0)
    for other in minima[1:]:
        margin, theirs = other.value - minima[0].value, Equation(criterion, other.u)
        if (
            not smooth
            and sampling.share @ (theirs.standing.discounted ^ equation.standing.discounted)
            < _OTHER_ROWS
        ):
            continue
        if criterion.member.b >= 0:
            gaps = theirs.losses() - own
            variance = float(sampling.variance((gaps - sampling.share @ gaps)[None])[0, 0])
            margin = margin * margin / (2 * variance) if 2 * variance > margin else margin
        judged[Minimum(other.u, margin, other.edge)] = other
    close = close_rivals([Minimum(minima[0].u, 0.0, minima[0].edge), *judged])
    return [judged[rival] for rival in close]


def _outside(equation: Equation) -> dict[str, str]:
    model, law = equation.model, equation.model.law
    if not (rows := equation.beyond_support()).any():
        return {}
    count, first = int(model.sampling.row_counts @ rows), model.observations.lower[rows].min()
    which = "One observation lies" if count == 1 else f"{count:,} observations lie"
    sentence = (
        f"{which} outside the support of {law.family.name} ({'' if count == 1 else 'such as '}"
        f"{first:.12g}), with no weight in the fit."
    )
    if law.family.discrete and first == 0 and law.chart.held.get("loc") == 0:
        sentence += ' For counts that start at 0, use fixed={"loc": -1}.'
    return {"outside_support": sentence}


def _irregularity(equation: Equation, best: Minimum) -> str | None:
    model, family = equation.model, equation.model.law.family
    if family.discrete and model.law.analytic:
        return None
    alpha = equation.criterion.member.alpha * (not family.discrete)
    first, movers = taken(model.theta(best.u), 0), regularity.support_movers(model, best.u)
    for end, inward, moved in zip(family.support(first), (1, -1), movers, strict=True):
        if not moved or (model.law.analytic and regularity.is_regular(model, best.u)):
            continue
        if alpha and best.hessian is not None:
            # Near a moving end f is like d^k. The criterion is smooth enough if (1 + α)k > 1.
            near, nearer = family.logpdf(end + inward * np.array([1e-6, 1e-8]), first)
            if not (near - nearer) / math.log(100) * (1 + alpha) <= 1:
                continue
        return f"The support moves with {', '.join(family.parameters[j].name for j in moved)}"
    if alpha and not equation.has_finite_variance():
        return (
            "The density is so steep at an end of its support that the weights have infinite "
            "variance (a smaller alpha= avoids this)"
        )
    return None
