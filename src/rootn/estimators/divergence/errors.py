"""The covariance of an estimate: the sandwich, the model's, or the safer of the two."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf

from rootn.estimators.divergence.criterion import Divergence
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance, unidentified
from rootn.optimize.edges import Condition
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError

# A sandwich with this share of the model's variance, in some direction, rests on no residuals.
_NO_VARIANCE = 1e-4
# The criterion's scale makes V about J. Above this share of it, there is no need to ask the model.
_AMPLE = 1e-2


class Errors(NamedTuple):
    covariance: FloatArray
    cov_type: str
    curvature: FloatArray | None = None
    """J, if the estimate is asymptotically normal."""
    sparse: bool = False
    """Whether the sandwich is nearly singular."""
    correction: str = ""


def errors_at(
    criterion: Divergence, best: Minimum, condition: Condition, asked: str | None
) -> Errors:
    member, size, free = criterion.member, len(best.u), best.edge == 0
    if condition.irregular or not free.any():
        spread = np.full((size, size), np.nan if condition.irregular else 0.0)
        return Errors(spread, asked or "sandwich")
    if best.hessian is None or condition.kinked or asked == "expected":
        curvature, variance = criterion.at_model(best.u, member.alpha)
        expected = _required(criterion, curvature, variance, free)
        smooth = best.hessian is not None and not condition.kinked
        return Errors(expected, "expected", best.hessian if smooth else curvature)
    curvature = best.hessian
    variance, correction = (
        (criterion.pull_variance(best.u), "") if asked else criterion.cautious_variance(best.u)
    )
    spread = _required(criterion, curvature, variance, free)
    sandwich = Errors(spread, "sandwich", curvature, correction=correction)
    wants_safer = asked is None and not member.is_average
    if not wants_safer and not dpotrf(variance - _AMPLE * curvature)[1]:
        return sandwich
    model = covariance(*criterion.at_model(best.u, member.alpha), free, criterion.resolution)
    if model is None or not np.isfinite(model).all():
        return sandwich
    safer, name, least = _safer(sandwich.covariance, model, free)
    sparse = least < _NO_VARIANCE
    if wants_safer or (sparse and asked is None):
        return Errors(safer, name, curvature, sparse)
    return sandwich._replace(sparse=sparse)


def _required(
    criterion: Divergence, curvature: FloatArray, variance: FloatArray, free: BoolArray
) -> FloatArray:
    spread = covariance(curvature, variance, free, criterion.resolution)
    if spread is not None and np.isfinite(spread).all():
        return spread
    if spread is not None or not math.isfinite(curvature.sum()):
        raise EstimationError("The estimate's variance is not finite. Try a smaller alpha=.")
    names = ", ".join(unidentified(criterion.chart, curvature))
    raise EstimationError(
        f"The curvature J is not positive definite: these data do not identify {names}. Hold one "
        "of them with fixed=."
    )


def _safer(
    sandwich: FloatArray, expected: FloatArray, free: BoolArray
) -> tuple[FloatArray, str, float]:
    """A covariance that is the larger of the two along each of their common axes, its name, and
    the sandwich's least share of the expected variance."""
    if len(free) == 1:
        ratio = float(sandwich[0, 0] / expected[0, 0])
        return (sandwich, "sandwich", ratio) if ratio >= 1 else (expected, "expected", ratio)
    block = np.ix_(free, free)
    try:
        ratios, axes = eigh(sandwich[block], expected[block], check_finite=False)
    except np.linalg.LinAlgError:  # Rounding has left the model's covariance singular.
        return sandwich, "sandwich", 1.0
    if ratios[0] >= 1 or ratios[-1] <= 1:
        larger = (sandwich, "sandwich") if ratios[0] >= 1 else (expected, "expected")
        return *larger, float(ratios[0])
    safer, axes = np.zeros_like(sandwich), expected[block] @ axes
    safer[block] = (axes * np.maximum(ratios, 1)) @ axes.T
    return safer, "safer", float(ratios[0])
