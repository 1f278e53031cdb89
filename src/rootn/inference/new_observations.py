"""Limits for a new observation: fitted quantiles, moved outwards for the estimate's error.

Where the estimate is off, so is the normal score of a fitted quantile. In a normal linear model
that score has variance h + z²/2n, h being the row's leverage, and the exact limits are the fitted
quantiles at the scores ±t(n − p)·√(n(1 + h)/(n − p)). Any other model gets the same scores, with h
read from the same variance. So h allows for a shape's error, for censoring and for clusters.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from rootn.inference.covariance import Covariance, Errors
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.predictions import Predictions
from rootn.inference.quantities import RowQuantile, Survival
from rootn.inference.row_targets import RowFunctions
from rootn.models.row_model import RowModel
from rootn.optimize.constrained import spread_at
from rootn.runtime.arrays import FloatArray


def observation_limits(
    model: RowModel,
    rows: Predictions,
    errors: Errors,
    method: IntervalMethod,
    level: float,
    steps: FloatArray,
) -> FloatArray:
    """(k, 2). Where the estimate has no valid error, each limit is ``method``'s for a quantile."""
    limits = np.empty((rows.predictors.size, 2))
    for column, side in enumerate((-1, 1)):
        tail = np.full(len(limits), (1 + side * level) / 2)
        plain = replace(rows, quantity=RowQuantile(model.law, tail))
        scores = _scores(model, plain, errors, level, steps)
        limits[:, column] = _quantiles(rows, side * scores)
        if len(lacking := np.flatnonzero(np.isnan(scores) | rows.runs_off)):
            limits[lacking, column] = plain.take(lacking).limits(method, level, steps)[:, column]
    return limits


def _scores(
    model: RowModel, plain: Predictions, errors: Errors, level: float, steps: FloatArray
) -> FloatArray:
    """How far out to go, in normal scores, in place of the fitted quantiles ``plain``."""
    solution, law, size = plain.solution, model.law, model.nobs
    if solution.condition.irregular or (spread := spread_at(solution.best)) is None:
        return np.full(plain.predictors.size, np.nan)
    places = plain.estimates()
    if law.family.discrete:  # The greatest count has no score.
        most = law.units.restore(law.support(plain.predictors.values(solution.u))[1])
        places = np.minimum(places, most - 1)
    slopes = RowFunctions(plain.predictors, Survival(law, places), steps).jacobian(solution.u)
    trusting, reported = Covariance(spread).of(slopes) ** 2, errors.of(slopes) ** 2
    z = float(ndtri((1 + level) / 2))
    if len(law.free) == 1:  # No spread was estimated, so nothing calls for a t.
        return np.asarray(z * np.sqrt(1 + np.maximum(trusting, reported)))
    spare = size - model.main_width
    if spare < 1:
        return np.full(len(slopes), np.inf)
    of_spread = z * z / (2 * size)
    leverages = np.maximum(trusting - of_spread, (reported - of_spread) * spare / size).clip(min=0)
    t = stdtrit(min(spare, model.sampling.unit_count - 1), (1 + level) / 2)
    return np.asarray(t * np.sqrt(1 + leverages) * math.sqrt(size / spare))


def _quantiles(rows: Predictions, scores: FloatArray) -> FloatArray:
    law, w = rows.quantity.law, rows.predictors.values(rows.solution.u)
    scores = np.nan_to_num(scores, posinf=np.inf, neginf=-np.inf)
    theta = law.theta(w)
    x = np.clip(law.family.quantile(ndtr(scores), ndtr(-scores), theta), *law.family.support(theta))
    return np.asarray(law.units.restore(x))
