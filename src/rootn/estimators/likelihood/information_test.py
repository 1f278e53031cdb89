"""Whether the model's standard errors are too small: a one-sided information-matrix test.

Under the model the scores' variance K equals the curvature J, so tr(J⁻¹K) is near the number of
parameters. Its null variance is taken from the fitted model, as the usual estimate from the data
makes the test reject far too often.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincc, ndtr

from rootn.inference.likelihood import Likelihood, Piece, telling_rows
from rootn.inference.results import TestResult
from rootn.models.outcomes import Outcomes
from rootn.models.predictors import Predictors, total
from rootn.models.terms import Terms
from rootn.runtime.arrays import FloatArray

SIZE = 0.01
# Heavier tails than this are not what limits the test, and would only rob it of all power.
_MOST_SKEW = 2.0
# The null variance is summed over this many rows, or a weighted draw of them.
_ROWS_TESTED = 2000


def rejection(likelihood: Likelihood, u: FloatArray, inverse: FloatArray) -> TestResult | None:
    """The test, if it rejects. ``inverse`` is J⁻¹."""
    model, excess = likelihood.model, _excess(likelihood, u, inverse)
    # For measurements the excess has a null spread above 1/√n.
    if excess <= (0.0 if model.law.family.discrete else 2 / math.sqrt(model.nobs)):
        return None
    test = information_test(likelihood, u, inverse, excess)
    return test if test.pvalue < SIZE else None


def information_test(
    likelihood: Likelihood, u: FloatArray, inverse: FloatArray, excess: float | None = None
) -> TestResult:
    excess = _excess(likelihood, u, inverse) if excess is None else excess
    second = third = 0.0
    with_score = np.zeros(len(u))
    for predictors, (_, scores, hessian), expected, modelled in _null_rows(likelihood, u, inverse):
        leverage = predictors.leverages(inverse)
        discrepancy = np.einsum("abn,abkn->kn", leverage, scores[:, None] * scores + hessian)
        weighted = expected * discrepancy
        second += float(np.vdot(weighted, discrepancy))
        third += float(np.vdot(weighted, discrepancy * discrepancy))
        with_score += modelled * predictors.gradient((scores * weighted).sum(axis=1), None)
    # The part that moves with the score is zero at the estimate, and so does not vary.
    variance = second - with_score @ inverse @ with_score
    z, skew = 0.0, 0.0
    if 1e-6 * second + 1e-12 / likelihood.model.nobs < variance < math.inf:
        z, skew = excess / math.sqrt(variance), min(third / second**1.5, _MOST_SKEW)
    # A gamma law with the statistic's skewness, which matters at the 1% point.
    shape = 4 / skew**2 if skew > 1e-3 else 0.0
    pvalue = gammaincc(shape, max(shape + z * math.sqrt(shape), 0)) if shape else ndtr(-z)
    return TestResult(name="Information-matrix test", statistic=float(z), pvalue=float(pvalue))


def _excess(likelihood: Likelihood, u: FloatArray, inverse: FloatArray) -> float:
    """tr(J⁻¹K) less the number of parameters."""
    if likelihood.model.predictors.constant:
        return float(np.vdot(inverse, likelihood.score_variance(u))) - len(u)

    def of(piece: Piece) -> float:
        scores = piece.terms(u).gradient
        squares = np.einsum("an,abn,bn->n", scores, piece.leverages(inverse), scores)
        return float(total(squares, piece.model.sampling.counts))

    return sum(likelihood.map(of)) - len(u)


def _null_rows(
    likelihood: Likelihood, u: FloatArray, inverse: FloatArray
) -> Iterator[tuple[Predictors, Terms, FloatArray, bool]]:
    """The terms of k outcomes of each row, how often each is expected, and whether by the model."""
    model = likelihood.model
    if model.observations.plain and model.is_proper(u):
        outcomes = Outcomes.of(telling_rows(likelihood, u, inverse, _ROWS_TESTED), u)
        repeats = 1.0 if outcomes.multipliers is None else outcomes.multipliers
        yield outcomes.predictors, outcomes.own_terms(u), outcomes.mass * repeats, True
        return
    # How censoring arose is unknown, and an improper density has no expectations, so the data stand
    # in for the model. Projecting the score out of them is what makes that form reject too often.
    for rows, terms in likelihood.map(lambda piece: (piece.model, piece.terms(u))):
        own = Terms(*(part[..., None, :] for part in terms))
        yield rows.predictors, own, rows.sampling.row_counts[None], False
