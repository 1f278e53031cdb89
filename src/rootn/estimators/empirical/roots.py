"""Where the built-in scores are solved, which their own structure gives without a search of W."""

import math
from dataclasses import replace

import numpy as np

from rootn.estimators.empirical.dual import whitening
from rootn.inference.likelihoods import DesignLikelihood, FamilyLikelihood
from rootn.models.equations import FamilyScore, RegressionScore
from rootn.models.regression import Design
from rootn.models.regression.separation import refuse_separation
from rootn.optimize.criterion import Objective
from rootn.optimize.descent import descend
from rootn.optimize.search import search
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError


def likelihood_peaks(score: FamilyScore, rng: np.random.Generator) -> list[FloatArray]:
    """The roots of a family's score at which its likelihood has a maximum, highest first."""
    likelihood = FamilyLikelihood(score.law, score.x, score.tally.row_counts)
    return [
        _polished(likelihood, found.u)
        for found in search(likelihood, rng)
        if found.hessian is not None and not found.edge.any()
    ]


def coefficients(score: RegressionScore) -> FloatArray:
    """The root of the predictors' equations; for a linear model with instruments, two-step GMM."""
    design = score.design
    if design.response.discrete:
        return _maximum_likelihood(design, design.rough_start())
    y, z = design.y if design.offset is None else design.y - design.offset, score.z
    weighted = z * score.tally.share
    slopes, sums = weighted @ design.x, weighted @ y
    u = _least_squares(slopes, sums)
    if np.abs(y - design.x @ u).max() < 1e-13 * max(1.0, np.abs(y).max()):
        raise EstimationError("The predictors give the response exactly: no error is left to vary.")
    if len(z) > len(u) and (turn := whitening(score.values(u), score.tally.share)) is not None:
        u = _least_squares(turn @ slopes, turn @ sums)
    return u


def with_dispersion(score: RegressionScore) -> RegressionScore:
    """A negative binomial score with n at its maximum likelihood estimate, unless it was held.

    The equations have mean zero whatever n is, so estimating it leaves the ratio's law unchanged.
    """
    from scipy.optimize import minimize_scalar

    design = score.design
    if design.response.name != "nbinom" or design.held_dispersion is not None:
        return score
    u = design.rough_start()

    def deviance(log_size: float) -> float:
        held = DesignLikelihood(replace(design, held_dispersion=math.exp(log_size)))
        found = descend(held, u)
        return math.inf if found is None else found.value

    best = minimize_scalar(deviance, bounds=(-12, 25), method="bounded", options={"xatol": 1e-7})
    return replace(score, design=replace(design, held_dispersion=math.exp(best.x)))


def instrument_strength(score: RegressionScore) -> float:
    """Cragg and Donald's F: the first-stage F of the worst instrumented mix of predictors."""
    x, z, tally = score.design.x.T, score.z, score.tally
    cross = (z * tally.share) @ x.T
    if tally.counts is not None:  # Otherwise both are already white.
        turns = whitening(z, tally.share), whitening(np.ascontiguousarray(x), tally.share)
        assert turns[0] is not None
        assert turns[1] is not None
        cross = turns[0] @ cross @ turns[1].T
    shares = np.linalg.svd(cross, compute_uv=False) ** 2
    if len(shares) < len(x) or shares[-1] < 1e-20:
        raise EstimationError(
            "The instruments are uncorrelated with some combination of the predictors, so the "
            "coefficients are not identified."
        )
    excluded = len(z) - int((shares > 1 - 1e-10).sum())
    if shares[-1] > 1 - 1e-10:
        return math.inf
    return float((tally.nobs - len(z)) / excluded * shares[-1] / (1 - shares[-1]))


def _maximum_likelihood(design: Design, start: FloatArray) -> FloatArray:
    likelihood = DesignLikelihood(design)
    found = descend(likelihood, start)
    if found is not None:
        refuse_separation(design, found.u, likelihood.derivatives(found.u)[2])
    if found is None or found.hessian is None:
        raise EstimationError("No root of the regression's score was reached.")
    return _polished(likelihood, found.u)


def _polished(objective: Objective, u: FloatArray) -> FloatArray:
    """One more Newton step, which a descent leaves untaken."""
    _, gradient, hessian = objective.derivatives(u)
    step = _least_squares(hessian, gradient)
    return np.asarray(u - step if np.abs(step).max() < 1e-3 else u)


def _least_squares(matrix: FloatArray, wanted: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.lstsq(matrix, wanted, rcond=1e-12)[0], np.float64)
