"""Places where a divergence keeps falling, or only flattens out, and so gives no estimate."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rootn.inference import regularity
from rootn.models.observation import taken
from rootn.models.support import moving_ends
from rootn.optimize.criterion import Minimum
from rootn.runtime.arrays import FloatArray

if TYPE_CHECKING:
    from rootn.estimators.divergence.criterion import Divergence, RowTerms

# With no more than this share of the weight that the model would give, no row counts.
_ADRIFT = 1e-4
# A log density this far above the typical one, this near an end of the support, is a spike.
_SPIKE, _BESIDE = 4.0, 1e-3
# Rows that have a spread of their own may have this much more log density than the rest.
_OWN_SPREAD = 4.0
# A row with less than this share of the usual curvature says nothing about the coefficients.
_NO_INFORMATION = 1e-9

_SPIKED = (
    "it falls without bound as an end of the support, where the density has a spike, nears an "
    "observation. Hold the threshold or the shape with fixed="
)
_UNBOUNDED = "it is minus the log-likelihood, and rn.mle says why that has no maximum"
RUNS_OFF = (
    "it keeps falling as the coefficients run to infinity, since the rows that it does not "
    "discount leave them open (separation). Try a smaller alpha=, or fewer terms"
)


def verdict(criterion: "Divergence", minimum: Minimum) -> str | None:
    """Why ``minimum`` is no estimate, if it is not."""
    model, u = criterion.model, minimum.u
    parts = criterion.by_rows(u)
    if (reason := dead_end(criterion, u, parts)) is not None:
        return reason
    if not (criterion.member.alpha or model.law.family.discrete):
        return None if regularity.degeneracy(model, minimum) is None else _UNBOUNDED
    # A descent is stuck beside a spike long before the density there is high.
    is_stuck = minimum.hessian is None and not model.law.family.discrete
    if is_stuck and any(regularity.has_spike(model, u, e) for e in regularity.ends_met(model, u)):
        return _SPIKED
    return RUNS_OFF if _runs_off(criterion, parts) else None


def dead_end(criterion: "Divergence", u: FloatArray, parts: Sequence["RowTerms"]) -> str | None:
    """Why no estimate lies further down from ``u``, if none does."""
    member, level = criterion.member, criterion.level
    tops = [float(rows.log_f.max()) for rows in parts]
    if not criterion.model.law.family.discrete and (top := max(tops)) > level + _SPIKE:
        index = tops.index(top)
        if top > criterion.starts.ceiling and _has_collapsed(criterion, parts[index]):
            return (
                "it falls without bound as the model shrinks onto a few rows. Ties or too few "
                "observations cause this; try a larger alpha= or hold the scale with fixed="
            )
        piece, row, law = criterion.pieces[index], parts[index].log_f.argmax(), criterion.model.law
        theta = law.theta(taken(criterion.coordinates(piece, u), row))
        gaps = np.abs(np.subtract(law.family.support(theta), piece.x[row])) * math.exp(level)
        if gaps.min() < _BESIDE and moving_ends(law.family, theta, law.free)[gaps.argmin()]:
            return _SPIKED
    if member.b > 0 and all(
        (np.exp(member.b * (rows.log_f - level)) <= _ADRIFT * rows.power_sum.value).all()
        for rows in parts
    ):
        advice = "Try start=" if member.is_average else "For data this sparse, use lam=0"
        return f"it only flattens out, as the model leaves all the data behind. {advice}"
    return None


def _has_collapsed(criterion: "Divergence", rows: "RowTerms") -> bool:
    alpha, ceiling = criterion.member.alpha, criterion.starts.ceiling
    typical = criterion.level + np.log(rows.power_sum.value) / alpha if alpha else rows.log_f
    if sum(each is not None for each in criterion.model.predictors.linear) > 1:
        return bool(np.minimum(typical, rows.log_f).max() > ceiling + _OWN_SPREAD)
    return bool((np.median(typical) if alpha else np.mean(typical)) > ceiling)


def _runs_off(criterion: "Divergence", parts: Sequence["RowTerms"]) -> bool:
    """Whether the rows that still bend the criterion leave some coefficient undetermined."""
    model, alpha = criterion.model, criterion.member.alpha
    for j, linear in enumerate(model.predictors.linear):
        if linear is None:
            continue
        if model.law.family.discrete or j != model.law.main_index:
            curvature = np.hstack([rows.loss.hessian[j, j] for rows in parts])
            bearing = np.abs(curvature) * model.sampling.row_counts
        else:  # There the curvature has the response's units, and is zero between kinks.
            bearing = np.exp(alpha * (np.hstack([rows.log_f for rows in parts]) - criterion.level))
        if not (telling := ~(bearing <= _NO_INFORMATION)).all():
            if telling.sum() < linear.x.shape[1]:
                return True
            sizes = np.linalg.svd(np.linalg.qr(linear.x[telling], mode="r"), compute_uv=False)
            if sizes[-1] <= 1e-11 * math.sqrt(len(telling)):
                return True
    return False
