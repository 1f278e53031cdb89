"""The terms of order 1/n under a canonical link, for functions that rest on a few dozen events.

In the notation of `first_order`, with ⊥ for the moves that leave the function as it is, and
v = f‴[a, a, ⊥], the profile's fourth derivative is G, and that of log det J̃ bends by L:

    G = f⁗[a, a, a, a] − 3|v|²        L = f⁗[a, a, ⊥⊥] − f‴[v, ⊥⊥] − ‖f‴[a, ⊥, ⊥]‖²
    r* = M + (1 − G/24 + K²/36 − L/4 + KM/6)w − Kw²/6 + (G/24 − K²/72)w³

The last part of L is a sum over pairs of rows, so it is only bounded. The bounds meet for a
contrast of two levels of a factor, and their gap adds to the doubt.
"""

import numpy as np

from rootn.inference.likelihood import Likelihood, Piece
from rootn.inference.methods.expansion.cubics import Cubics
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

# What is left is of the order of the first doubt to the power 3/2, with this factor at most.
_THIRD_ORDER = 0.1


def variance_slopes(model: RowModel, scores: FloatArray) -> FloatArray:
    """Of the log of each row's variance, μ(1 − μ/trials). Poisson's trials are endless."""
    trials = model.predictors.trials
    trials = model.law.support([0.0])[1] if trials is None else np.maximum(trials, 1)
    return np.asarray(1 - (model.observations.x - scores[0]) * (2 / trials))


def second_order(
    likelihood: Likelihood,
    u: FloatArray,
    inverse: FloatArray,
    traces: FloatArray,
    moves: FloatArray,
    first: Cubics,
) -> Cubics:
    """``first`` improved, for these (q, k) ``moves``. ``traces`` is f‴[·, A]."""

    def rows_of(piece: Piece) -> tuple[Predictors, FloatArray, FloatArray, FloatArray]:
        model, (_, scores, hessian) = piece.model, piece.terms(u)
        variances = -hessian[0, 0] * model.sampling.row_counts
        return (
            model.predictors,
            variances,
            variance_slopes(model, scores),
            piece.leverages(inverse)[0, 0],
        )

    def along(piece: Piece) -> FloatArray:
        predictors, variances, slopes, leverage = rows_of(piece)
        squared = variances * slopes * slopes
        weights = np.array([1.5 * squared - variances / 2, squared])
        sums, main = np.zeros((4 + len(u), moves.shape[1])), piece.model.main
        assert main is not None
        for rows, (move,) in predictors.moves_by_block(moves):
            squares = move * move
            sums[:2] += weights[:, rows] @ (squares * squares).T
            sums[2:4] += (weights[:, rows] * leverage[rows]) @ squares.T
            sums[4:] += main.x[rows].T @ (squares * (variances[rows] * slopes[rows])).T
        return sums

    def across(piece: Piece) -> FloatArray:
        predictors, variances, slopes, _ = rows_of(piece)
        blocks = zip(predictors.moves_by_block(moves), predictors.moves_by_block(v), strict=True)
        weights = variances * slopes
        return np.asarray(sum((a * b * b) @ weights[rows] for (rows, (a,)), (_, (b,)) in blocks))

    sums, skew = np.sum(likelihood.map(along), axis=0), -6 * first.square
    fourth, own_pairs, fourth_trace, pairs = sums[:4]
    v = inverse @ sums[4:] - skew * moves
    length = np.vecdot(v.T, sums[4:].T).clip(min=0)
    least = (np.sum(likelihood.map(across), axis=0) / (length + 1e-10 * first.doubt)) ** 2
    most = pairs - own_pairs - length
    profile = fourth - 3 * length
    curvature = fourth_trace - fourth - (traces @ v - length) - (least + most) / 2
    slope = 1 - profile / 24 + skew * skew / 36 - curvature / 4 + skew * first.shift / 6
    doubt = np.abs(most - least) / 6 + _THIRD_ORDER * first.doubt**1.5
    return Cubics(first.shift, slope, first.square, profile / 24 - skew * skew / 72, doubt)
