"""From the search's minima to a verdict on the best, and its covariance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rootn.estimators.likelihood import information_test as im
from rootn.estimators.likelihood.criterion import Likelihood, LikelihoodCondition
from rootn.estimators.likelihood.of_regression import RegressionLikelihood
from rootn.estimators.likelihood.of_sample import SampleLikelihood
from rootn.models.observed import Observed
from rootn.models.regression import Design
from rootn.models.sample import Sample
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance, unidentified
from rootn.optimize.edges import RIVAL_MARGIN, require_converged
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError


def likelihood_of(observed: Observed) -> Likelihood:
    if isinstance(observed, Design):
        return RegressionLikelihood(observed)
    assert isinstance(observed, Sample)
    observed.require_spread()
    return SampleLikelihood(observed)


def is_optimum(likelihood: Likelihood, other: Minimum, best: Minimum) -> bool:
    """Whether ``other`` is a rival, and not just where a descent lost its way."""
    if not other.converged or likelihood.degenerate(other):
        return False
    if other.edge.any() and other.value > best.value + RIVAL_MARGIN:
        return False
    if other.hessian is None and np.array_equal(other.edge, best.edge):
        return best.hessian is None and not best.edge.any()
    return True


def examine(likelihood: Likelihood, minima: Sequence[Minimum]) -> LikelihoodCondition:
    if not minima:
        raise EstimationError(
            f"No parameters were found at which {likelihood.observed.label} allows all the data. "
            "Check the support and any fixed= values, or give start=."
        )
    condition = likelihood.condition(minima)
    require_converged(likelihood.chart, minima[0], "the likelihood was still rising")
    return condition


def choose_errors(
    likelihood: Likelihood, best: Minimum, condition: LikelihoodCondition, asked: str | None
) -> tuple[FloatArray, str, str, dict[str, str]]:
    """The covariance, its type and small-sample correction, and the "misspecified" flag if due."""
    size, free = len(best.u), best.edge == 0
    if condition.kinked and asked == "expected":  # It needs no second derivative.
        best = replace(best, hessian=likelihood.expected_information(best.u))
        return inverse_information(likelihood, best), asked, "", {}
    if condition.irregular:
        return np.full((size, size), np.nan), asked or "observed", "", {}
    inverse, variance = inverse_information(likelihood, best), likelihood.score_variance(best.u)
    used, correction, doubts = asked or "observed", "", {}
    if free.all() and (excess := im.excess(inverse, variance, size)) > likelihood.least_excess:
        test = im.information_test(likelihood, best.u, inverse, excess)
        if test.pvalue < im.SIZE:
            advice = "Errors and intervals are the sandwich's, which do not rest on the model."
            if asked is None:
                used, (variance, correction) = (
                    "sandwich",
                    likelihood.cautious_variance(best.u, inverse),
                )
            elif asked != "sandwich":
                advice = f'The {asked} errors that you asked for are too small; use "sandwich".'
            doubts["misspecified"] = (
                f"The data vary more than the model allows (information-matrix test, "
                f"p = {test.pvalue:.2g}). {advice}"
            )
    if used == "expected":
        inverse = inverse_information(
            likelihood, replace(best, hessian=likelihood.expected_information(best.u))
        )
    elif used == "sandwich":
        inverse = inverse_information(likelihood, best, variance)
    return inverse, used, correction, doubts


def inverse_information(
    likelihood: Likelihood, best: Minimum, variance: FloatArray | None = None
) -> FloatArray:
    assert best.hessian is not None
    inverse = covariance(best.hessian, variance, best.edge == 0, likelihood.resolution)
    if inverse is None:
        names = ", ".join(unidentified(likelihood.chart, best.hessian))
        raise EstimationError(
            f"The information is singular: these data do not identify {names}. Hold one of them "
            "with fixed=."
        )
    return inverse
