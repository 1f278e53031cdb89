"""The door through which the user's model and data become a `RowModel`."""

from typing import Any

import numpy as np

from rootn.data.tables import as_table
from rootn.models.intake.of_regression import observe_regression
from rootn.models.intake.of_sample import observe_sample
from rootn.models.intake.options import ModelOptions
from rootn.models.regression import Regression
from rootn.models.row_model import RowModel
from rootn.runtime.errors import InputError

__all__ = ["ModelOptions", "observe"]


def observe(model: object, data: Any, options: ModelOptions) -> RowModel:
    """Check a family or a regression, and its data."""
    with np.errstate(all="ignore"):
        if not isinstance(model, Regression):
            return observe_sample(model, as_table(data), options)
        if model.instruments is not None:
            raise InputError("Only empirical likelihood takes instruments.")
        return observe_regression(model, as_table(data), options)[0]
