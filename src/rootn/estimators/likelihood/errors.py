"""The covariances of a maximum likelihood estimate, and the rows' parts in its jackknife."""

import numpy as np

from rootn.estimators.likelihood.solve import Maximum
from rootn.inference.covariance import Covariance
from rootn.inference.jackknife import Contributions, Jackknife, jackknife
from rootn.inference.jackknife.steady import steadied
from rootn.inference.likelihood import Piece
from rootn.models.outcomes import expected_information
from rootn.optimize.constrained import spread_at
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# With more rows than this, the expected curvature hardly matters to the jackknife's correction,
# and where it needs sums over outcomes the observed one stands in.
_ROWS_SUMMED = 5000


def observed(maximum: Maximum, variance: FloatArray | None = None) -> Covariance:
    """J⁻¹, or with K the sandwich J⁻¹KJ⁻¹."""
    if maximum.condition.irregular:
        return Covariance.invalid(len(maximum.u))
    assert maximum.best.hessian is not None
    return _inverse(maximum, maximum.best.hessian, variance)


def sandwich(maximum: Maximum) -> Covariance:
    return observed(maximum, maximum.criterion.score_variance(maximum.u))


def expected(maximum: Maximum) -> Covariance:
    """The inverse of Fisher's information, which needs no second derivative of the density."""
    model, u = maximum.model, maximum.u
    if maximum.condition.irregular and not maximum.condition.kinked:
        return Covariance.invalid(len(u))
    if not model.observations.plain:
        raise InputError(
            "The expected information of censored data depends on how they were censored. "
            'Use cov_type="observed".'
        )
    model.require_proper(u, "The expected information")
    parts = [
        piece.predictors.hessian(expected_information(piece, u), piece.sampling.multipliers)
        for piece in model.pieces
    ]
    return _inverse(maximum, np.sum(parts, axis=0), None)


def jackknife_of(maximum: Maximum) -> Jackknife:
    model, u, likelihood = maximum.model, maximum.best.hessian_at, maximum.criterion
    law, plain = model.law, model.observations.plain
    closed = plain and law.information(model.predictors.take(slice(1)).values(u), 1) is not None
    cheap = closed or (plain and model.predictors.alike) or model.sampling.size <= _ROWS_SUMMED
    # Least squares does not depend on the scale, and a kink has no curvature of its own.
    only_expected = model.is_normal_linear or maximum.condition.kinked
    has_expected = only_expected or (
        cheap and not (law.canonical_link and plain) and model.is_proper(u)
    )
    # Where the rows' own curvature is all that is used, the fit has its inverse already.
    known = None if has_expected or maximum.condition.separation else spread_at(maximum.best)

    def of(piece: Piece) -> Contributions:
        rows, terms = piece.model, piece.terms(u)
        own = -terms.hessian
        mean = expected_information(rows, u) if has_expected else own
        if has_expected and not only_expected and model.sampling.size <= _ROWS_SUMMED:
            own = steadied(model, own, mean)
        leverage = (
            None if known is None or rows.sampling.groups is not None else piece.leverages(known)
        )
        own = mean if only_expected else own
        return Contributions(rows.predictors, rows.sampling, terms.gradient, own, mean, leverage)

    return jackknife(likelihood.map(of), model.sampling, maximum.free, known)


def _inverse(maximum: Maximum, hessian: FloatArray, variance: FloatArray | None) -> Covariance:
    resolution = maximum.criterion.resolution
    return Covariance.from_hessian(maximum.chart, hessian, variance, maximum.free, resolution)
