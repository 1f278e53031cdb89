"""The jackknife of an empirical likelihood estimate, and the laws of ratios that follow from it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from rootn.estimators.empirical.dual import whitening
from rootn.inference.jackknife import Contributions, EquationJackknife, Jackknife, jackknife
from rootn.inference.jackknife.steady import steadied
from rootn.models.equations import Equations
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, IntArray

# Past this statistic for each observation, most rows have lost nearly all their probability. The
# ratio then says more of the data's hull than of the error, and the jackknife's t takes over.
SATURATED = 4.0


class Reference(NamedTuple):
    """The law of a ratio statistic: ``scale`` times it is F(df, df_residual), or else it is χ²."""

    df: int
    df_residual: float | None = None
    scale: float = 1.0

    @classmethod
    def along(
        cls, source: Jackknife, sandwich: FloatArray, slopes: FloatArray, gaps: FloatArray
    ) -> "Reference":
        """For functions that miss their values by ``gaps``; NaN if the units are too few.

        Near the estimate the ratio is the ``sandwich``'s Wald statistic, so it is scaled by what
        turns that into the jackknife's.
        """
        sizes = np.abs(slopes).max(axis=1)
        slopes, gaps = slopes / sizes[:, None], gaps / sizes
        largest = np.abs(gaps).max()
        gaps = gaps / largest if 0 < largest < math.inf else np.ones(len(gaps))
        statistic, freedom = source.joint(slopes, gaps)
        wald = gaps @ np.linalg.pinv(slopes @ sandwich @ slopes.T, hermitian=True) @ gaps
        return cls(len(gaps), freedom, float(statistic / wald))

    @classmethod
    def of_mean(cls, g: FloatArray, sampling: Sampling) -> "Reference":
        """For the hypothesis that independent equations, weights included, have mean zero."""
        mean = g @ sampling.row_counts / sampling.nobs
        source = EquationJackknife.of_influence(centred(g, sampling), sampling)
        return cls.along(source, source.inverse, np.eye(len(g)), mean)

    def pvalue(self, statistic: float) -> float:
        if self.df_residual is None:
            return float(chdtrc(self.df, statistic))
        return float(fdtrc(self.df, self.df_residual, self.scale * statistic))

    def cutoff(self, level: float) -> float:
        if self.df_residual is None:
            return float(chdtri(self.df, 1 - level))
        return float(fdtri(self.df, self.df_residual, level) / self.scale)


def centred(g: FloatArray, sampling: Sampling) -> FloatArray:
    """Each row less its weight times the mean."""
    mean = (g @ sampling.row_counts / sampling.nobs)[:, None]
    return g - (mean if sampling.weights is None else mean * sampling.weights)


def of_score(model: RowModel, u: FloatArray) -> Jackknife:
    """A family without a formula for its information expects the mean curvature of every row."""
    pieces = []
    for piece in model.pieces:
        terms = piece.terms(u)
        expected = observed = -terms.hessian
        if not model.law.canonical_link:
            own = model.law.information(piece.predictors.values(u), piece.sampling.size)
            mean = observed.mean(axis=-1, keepdims=True)
            expected = np.broadcast_to(mean, observed.shape) if own is None else own
            observed = steadied(piece, observed, expected)
        pieces.append(
            Contributions(piece.predictors, piece.sampling, terms.gradient, observed, expected)
        )
    return jackknife(pieces, model.sampling, np.ones(len(u), bool))


def of_equations(equations: Equations, u: FloatArray, multiplier: FloatArray) -> Jackknife:
    """With surplus equations, of (θ, λ) as the saddle point of Σ log(1 + λᵀg).

    The equations' second derivatives, which λ multiplies, are left out.
    """
    g, sampling, size = equations.values(u), equations.sampling, len(u)
    transform, jacobians = whitening(g, equations.share), equations.jacobians(u)
    assert transform is not None
    white, inverse = transform @ g, 1 / (1 + multiplier @ g)
    if len(white) == size:
        return EquationJackknife.of_slopes(
            white, lambda rows: transform @ jacobians(rows), size, sampling
        )
    gradients = equations.expand(u, g, multiplier, equations.share).gradients
    scores = np.vstack([gradients, white]) * inverse

    def slopes(rows: IntArray) -> FloatArray:
        own, mixed = scores.T[rows], transform @ jacobians(rows) * inverse[rows, None, None]
        hessians = -own[:, :, None] * own[:, None]
        hessians[:, size:, :size] += mixed
        hessians[:, :size, size:] += mixed.mT
        return np.asarray(hessians)

    return EquationJackknife.of_slopes(scores, slopes, size, sampling)
