"""Search coordinates for a regression in which a few rows have wild predictors."""

import math

import numpy as np

from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.solve import solve
from rootn.models.pilots import remoteness
from rootn.models.row_model import RowModel
from rootn.runtime.errors import EstimationError

# Rows this many spreads out squeeze the others together until their curvature loses digits.
_REMOTE = 1e3


def steadied(model: RowModel, member: Member, seed: int) -> RowModel:
    law, main = model.law, model.main
    if main is None or not member.alpha:
        return model
    far = remoteness(main.x, main.x[:: len(main.x) // 1000 + 1])
    if far.max() < _REMOTE:
        return model
    triangle = np.linalg.qr(np.minimum(3 / far, 1)[:, None] * main.x, mode="r")
    # Which coordinates suit depends on whether the fit keeps those rows.
    models = model, model.mixed(law.main_index, math.sqrt(len(far)) * np.linalg.inv(triangle))
    values, conditions = np.array([_trial(each, member, seed) for each in models]).T
    return models[(conditions if math.isclose(*values, rel_tol=1e-7) else values).argmin()]


def _trial(model: RowModel, member: Member, seed: int) -> tuple[float, float]:
    """The least divergence found, and the condition number of the curvature there."""
    try:
        estimate = solve(model, member, seed)
    except EstimationError:
        return math.inf, math.inf
    hessian, value = estimate.best.hessian, estimate.criterion.reported(estimate.best.value)
    return value, math.inf if hessian is None else float(np.linalg.cond(hessian))
