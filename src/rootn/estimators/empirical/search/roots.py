"""Where a score is solved, which its likelihood shows without a search of W."""

import numpy as np

from rootn.estimators.empirical.dual import whitening
from rootn.inference.likelihood import Likelihood
from rootn.models.equations import Equations
from rootn.models.equations.quasi import is_linear
from rootn.models.row_model import RowModel
from rootn.models.separation import find_separation, has_flat_direction
from rootn.optimize.criterion import Minimum
from rootn.optimize.search import search
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.seeds import generator

# Scores below this share of the responses' size are roundings.
_EXACT = 1e-13
# A descent ends far nearer to its root than this; a longer step would be a flat direction's.
_LAST_STEP = 1e-3


def of_score(score: Equations, model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    """The likelihood's peaks, highest first; for a linear model, two-step GMM."""
    found = [_linear(score)] if is_linear(model) else _peaks(model, rng)
    if not found:
        raise EstimationError(
            f"The score of {model.label} has no root: the likelihood is highest on a boundary, "
            "where an end of the support meets the data, or at a kink. Use mle, or hold a "
            "parameter with fixed=."
        )
    size = max(1.0, np.abs(model.observations.x).max())
    if np.abs(model.terms(found[0]).gradient).max() < _EXACT * size:
        raise EstimationError("The model gives the response exactly: no error is left to vary.")
    return found


def likeliest(model: RowModel) -> FloatArray:
    if not (minima := search(Likelihood(model), generator(0))):
        raise EstimationError(f"No parameters were found at which {model.label} allows the data.")
    return minima[0].u


def _peaks(model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    likelihood = Likelihood(model)
    minima = search(likelihood, rng)
    if minima and not model.predictors.constant:
        _refuse_separation(likelihood, minima[0])
    return [
        _polished(likelihood, found.u)
        for found in minima
        if found.hessian is not None and not found.edge.any() and not likelihood.degenerate(found)
    ]


def _refuse_separation(likelihood: Likelihood, best: Minimum) -> None:
    model, hessian = likelihood.model, likelihood.derivatives(best.u)[2]
    if has_flat_direction(model, hessian) and (found := find_separation(model, best.u)):
        raise EstimationError(f"The score has no root. {found.sentence(model)} mle can fit that.")


def _linear(score: Equations) -> FloatArray:
    u, share = np.zeros(len(score.chart.low)), score.sampling.share
    g = score.values(u)
    jacobian, mean = score.expand(u, g, np.zeros(len(g)), share).jacobian, g @ share
    u = _least_squares(jacobian, -mean)
    if len(g) > len(u) and (transform := whitening(score.values(u), share)) is not None:
        u = _least_squares(transform @ jacobian, -transform @ mean)
    return u


def _polished(likelihood: Likelihood, u: FloatArray) -> FloatArray:
    """One more Newton step, which a descent leaves untaken."""
    _, gradient, hessian = likelihood.derivatives(u)
    step = _least_squares(hessian, gradient)
    return np.asarray(u - step if np.abs(step).max() < _LAST_STEP else u)


def _least_squares(matrix: FloatArray, wanted: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.lstsq(matrix, wanted, rcond=1e-12)[0], np.float64)
