"""A curvature for each row of a regression that leaving the row out does not upset."""

from itertools import product

import numpy as np

from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray


def steadied(model: RowModel, observed: FloatArray, expected: FloatArray) -> FloatArray:
    """The observed curvature, less the rows' own noise in its entries for constant parameters.

    One large residual can hold most of a spread's curvature, and leaving it out then sends every
    coefficient far away: a tenth of censored Weibull slopes at n = 30 got thrice the width. Each
    such entry becomes its expectation plus the part of the rest that the total depends on.

    The constants are first made orthogonal to the rest. A shape that trades off with the intercept
    would otherwise keep the intercept's noise, with nothing left to cancel it.
    """
    linear, share = model.predictors.linear, model.sampling.share
    constants = [k for k, own in enumerate(linear) if own is None] if any(linear) else []
    if not (constants and np.isfinite(observed - expected).all()):
        return observed
    varying, mean = [j for j, own in enumerate(linear) if own], expected @ share
    shear, identity = np.zeros_like(mean), np.eye(len(mean))
    shear[np.ix_(varying, constants)] = np.linalg.lstsq(
        mean[np.ix_(varying, varying)], mean[np.ix_(varying, constants)]
    )[0]
    noise = np.einsum("aj,bk,abn->jkn", *[identity - shear] * 2, observed - expected)
    ones, root = np.ones((len(share), 1)), np.sqrt(share)
    for k, (j, own) in product(constants, enumerate(linear)):
        x = ones if own is None else np.c_[own.x, ones]
        noise[j, k] = noise[k, j] = x @ np.linalg.lstsq(x * root[:, None], noise[j, k] * root)[0]
    return np.asarray(expected + np.einsum("aj,bk,abn->jkn", *[identity + shear] * 2, noise))
