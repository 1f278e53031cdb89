"""Where a score is solved, which its likelihood shows without a search of W."""

import numpy as np

from rootn.estimators.empirical.dual import whitening
from rootn.inference.likelihood import Likelihood
from rootn.inference.regularity import support_movers
from rootn.models.equations import Equations
from rootn.models.equations.quasi import is_linear
from rootn.models.row_model import RowModel
from rootn.models.separation import find_separation, has_flat_direction
from rootn.optimize.criterion import Minimum
from rootn.optimize.search import search
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.seeds import generator

# A score is zero if a change of this share in its row's coordinate would make it so.
_EXACT = 1e-13
# A descent ends far nearer to its root than this; a longer step would be a flat direction's.
_LAST_STEP = 1e-3


def of_score(score: Equations, model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    """The likelihood's peaks, highest first; for a linear model, two-step GMM."""
    found = [_linear(score)] if is_linear(model) else _peaks(model, rng)
    if not found:
        raise EstimationError(
            f"The score of {model.label} has no root: the likelihood is highest on a boundary, "
            "or where an end of the support meets the data. Use mle, or hold a parameter with "
            "fixed=."
        )
    (_, scores, slopes), w = model.terms(found[0]), model.predictors.values(found[0])[0]
    rounding = _EXACT * np.abs(slopes).max() * max(1.0, np.abs(w).max())
    if len(scores) == 1 and np.abs(scores).max() < rounding:
        raise EstimationError("The model gives the response exactly: no error is left to vary.")
    return found


def likeliest(model: RowModel) -> FloatArray:
    if not (minima := search(Likelihood(model), generator(0))):
        raise EstimationError(f"No parameters were found at which {model.label} allows the data.")
    return minima[0].u


def _peaks(model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    likelihood = Likelihood(model)
    minima = search(likelihood, rng)
    if minima and model.predictors.coefficients.any():
        _refuse_separation(likelihood, minima[0])
    return [
        found.u if found.hessian is None else _polished(likelihood, found.u)
        for found in minima
        if _is_root(likelihood, found, minima[0])
    ]


def _is_root(likelihood: Likelihood, found: Minimum, best: Minimum) -> bool:
    """At a kink, as of Laplace's density, the score steps through zero."""
    model = likelihood.model
    if found.edge.any() or likelihood.degenerate(found):
        return False
    if found.hessian is not None:
        return True
    is_kink = found is best and found.converged and not model.law.analytic
    return is_kink and not any(support_movers(model, found.u))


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
