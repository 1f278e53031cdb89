"""From the arguments of ``predict`` to the rows and the quantity that they ask for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats, refuse, require_counts
from rootn.data.tables import as_table, per_row
from rootn.inference.predictions import Predictions
from rootn.inference.quantities import Quantity, RowMean, RowQuantile, Survival
from rootn.inference.solution import Solution
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True)
class PredictionRequest:
    """The user's arguments, as `ParametricFit.predict` documents them."""

    new: Any = None
    quantile: Any = None
    survival: Any = None
    offset: Any = None
    trials: Any = None
    observation: bool = False

    @property
    def of_distribution(self) -> str | None:
        """The argument that asks for more than the mean, if one does."""
        given = [name for name in ("quantile", "survival") if getattr(self, name) is not None]
        given += ["observation"] * self.observation
        if len(given) > 1:
            raise InputError(f"Give {given[0]}= or {given[1]}=, not both.")
        return given[0] if given else None

    def predictions(self, model: RowModel, solution: Solution) -> Predictions:
        request = replace(self, new=None if self.new is None else as_table(self.new))
        predictors = request._predictors(model)
        quantity = request.quantity(model, predictors.size)
        if len(quantity.at) > predictors.size:
            predictors = predictors.take(np.zeros(len(quantity.at), np.int64))
        return Predictions(solution, predictors, quantity)

    def quantity(self, model: RowModel, size: int) -> Quantity:
        """For ``size`` rows. A single row stands for as many as there are quantiles or times."""
        name = self.of_distribution
        if name not in ("quantile", "survival"):
            return RowMean(model.law, size)
        at = self._by_row(getattr(self, name), name, None if size == 1 else size)
        if name == "survival":
            return Survival(model.law, at)
        cause = "must lie between 0 and 1, such as 0.5 for the median"
        refuse((at <= 0) | (at >= 1), at, name, cause)
        return RowQuantile(model.law, at)

    def _predictors(self, model: RowModel) -> Predictors:
        if self.trials is not None and model.predictors.trials is None:
            raise InputError("trials= is for a binom regression that was fitted with trials=.")
        if self.new is None:
            for name in ("offset", "trials"):
                if getattr(self, name) is not None:
                    raise InputError(f"{name}= goes with new rows.")
            return model.own_rows
        predictors = model.new_predictors(self.new, self.offset)
        if model.predictors.trials is None or self.of_distribution is None:
            return predictors
        trials = model.statement.trials if self.trials is None else self.trials
        if trials is None:
            raise InputError("The model's trials were an array: give the new rows' with trials=.")
        require_counts(trials := self._by_row(trials, "trials", predictors.size), "trials")
        return replace(predictors, trials=trials)

    def _by_row(self, option: Any, name: str, size: int | None) -> FloatArray:
        """A number, a column's name or a vector, as ``size`` values; any number if that is None."""
        is_for_rows = isinstance(option, str) or size is not None
        values = as_floats(per_row(option, self.new, name) if is_for_rows else option, name)
        if values.ndim > 1 or not values.size:
            raise InputError(f"{name}= must be a number or a vector of numbers.")
        if size is not None and values.size not in (1, size):
            raise InputError(
                f"{name}= has {values.size:,} values for {size:,} rows. Give one for all, one for "
                "each, or a single row."
            )
        return np.array(np.broadcast_to(values, size or values.size))
