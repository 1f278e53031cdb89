"""Estimating equations: models that say only that some functions of the data have mean zero."""

from rootn.models.equations.base import Equations
from rootn.models.equations.inputs import observe_equations
from rootn.models.equations.moments import quantile
from rootn.models.equations.options import EquationOptions

__all__ = ["EquationOptions", "Equations", "observe_equations", "quantile"]
