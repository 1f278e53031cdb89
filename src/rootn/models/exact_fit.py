"""Data that a location and its predictors give exactly, which leave the scale at zero."""

import numpy as np

from rootn.models.pilots import Pilot
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

# Residuals below this share of the responses' own size are roundings.
_ROUNDING = 2e-14
# So many rows for each coefficient show, at little cost, that most fits are not exact.
_SCREENED = 20


def exact_fit(model: RowModel) -> FloatArray | None:
    """The point of an exact fit, with the scale's coordinate at the end of its box; else None."""
    law, main, seen = model.law, model.main, model.observations
    roles = [parameter.role for parameter in law.chart.parameters]
    others = model.predictors.linear[1:]
    if roles != ["loc", "scale"] or any(others) or law.conversion is not None or not seen.plain:
        return None
    if main is None:
        x = seen.x
        return (
            np.array([x[0], model.chart.low[-1]]) if x[0] == x[-1] and (x == x[0]).all() else None
        )
    some = _SCREENED * main.x.shape[1]
    if model.sampling.size > 10 * some and _coefficients(model.take(slice(some))) is None:
        return None
    coefficients = _coefficients(model)
    return None if coefficients is None else np.append(coefficients, model.chart.low[-1])


def _coefficients(model: RowModel) -> FloatArray | None:
    pilot, units = Pilot(model), model.law.units
    coefficients = pilot.least_squares()
    left = pilot.target - pilot.x @ coefficients
    size = np.abs(model.observations.lower).max() / units.spread + np.abs(pilot.target).max()
    if np.abs(left).max() > 1e6 * _ROUNDING * size:
        return None
    coefficients += pilot.least_squares(left)
    exact = np.abs(pilot.target - pilot.x @ coefficients).max() <= _ROUNDING * size
    return coefficients if exact else None
