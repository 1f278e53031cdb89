"""How a prediction changes with one predictor, on average over the sample's own rows.

Both a slope and a contrast are a weighted sum of predictions in altered copies of the rows, so each
is one target. Callers silence NumPy's warnings.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rootn.inference.predictions import Predictions
from rootn.inference.quantities import RowMean
from rootn.inference.requests import PredictionRequest
from rootn.inference.row_targets import RowFunctions, WeightedSum, coordinate_slopes
from rootn.inference.solution import Solution
from rootn.models.predictors import Linear, Predictors
from rootn.models.row_model import RowModel
from rootn.optimize.targets import Contrasts, Target
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError, InputError

# A slope comes from a cubic through four points this share of the predictor's spread apart, which
# balances its error against rounding at some eleven digits.
_STEP, _POINTS = 5e-4, 4
# Over such a step a smooth whitened column hardly bends; an indicator moves by at least 1.
_JUMP = 0.1


class Effect(NamedTuple):
    term: str
    target: Target


@dataclass(frozen=True, eq=False)
class Effects:
    model: RowModel
    solution: Solution
    request: PredictionRequest
    """Which quantity it is."""
    steps: FloatArray
    """Small on the scale of u."""

    def of(self, names: object) -> Iterator[Effect]:
        """For a column, a list of them, or None for every predictor."""
        if not self.model.recipes:
            raise InputError("effects() needs a fit of a regression.")
        known = list(dict.fromkeys(name for own in self.model.recipes for name in own.columns))
        is_list = isinstance(names, Iterable) and not isinstance(names, str)
        listed = known if names is None else list(names) if is_list else [names]  # type: ignore[call-overload]
        if not listed:
            raise InputError("effects() needs at least one predictor.")
        spellings = {f"C({name})": name for name in known} | {name: name for name in known}
        for name in listed:
            if not isinstance(name, str) or name not in spellings:
                raise InputError(
                    f"There is no predictor {name!r}. The formula reads: {', '.join(known)}."
                )
        for name in (spellings[str(name)] for name in listed):
            levels = next(
                (own.levels[name] for own in self.model.recipes if name in own.levels), None
            )
            yield from [self._slope(name)] if levels is None else self._contrasts(name, levels)

    @property
    def _own(self) -> RowModel:
        """The rows to average over. A check's refit is judged on the user's, not on its draw."""
        return self.model.source or self.model

    def _with(self, name: str, values: Any) -> Predictors:
        model = self.model
        return model.new_predictors(model.columns | {name: values}, model.array_offset)

    def _contrasts(self, name: str, levels: Sequence[Any]) -> Iterator[Effect]:
        import pandas as pd

        column = self.model.columns[name]
        copies = (
            self._with(name, pd.Series([level], dtype=column.dtype).repeat(len(column)).array)
            for level in levels
        )
        baseline = next(copies)
        for level, rows in zip(levels[1:], copies, strict=True):
            target = self._average([rows, baseline], np.array([[1.0], [-1.0]]))
            yield Effect(f"{name}: {level} - {levels[0]}", target)

    def _slope(self, name: str) -> Effect:
        if self.model.columns[name].dtype.kind not in "iuf":
            raise InputError(f"{name} is neither a number nor a factor, so it has no effect here.")
        x = self.model.columns[name].to_numpy(float)
        # Towards the middle, so as to stay within a spline's knots and a logarithm's domain.
        steps = np.where(x > x.min() / 2 + x.max() / 2, -_STEP, _STEP)
        spread = x.std() or abs(x[0]) or 1.0
        steps *= np.minimum(spread, x) if x.min() > 0 else spread
        steps = np.copysign(np.maximum(np.abs(steps), 4 * np.spacing(np.abs(x))), steps)
        for _ in range(2):
            places = x + np.arange(_POINTS)[:, None] * steps
            copies = [self._with(name, own) for own in places]
            if not (jumps := _jumps(copies)).any():
                return Effect(name, self._average(copies, _slope_weights(places - x), name))
            steps[jumps] *= -1
        raise InputError(
            f"The formula jumps at {name} = {x[jumps][0]:.12g}, so {name} has no slope there. Make "
            "a factor of it, or compare predict() at two of its values."
        )

    def _average(self, copies: Sequence[Predictors], weights: FloatArray, name: str = "") -> Target:
        """The mean over the rows of Σ weights × prediction, with a weight for each copy."""
        model, solution = self.model, self.solution
        if name and not any(map(np.any, _changes(copies[0], copies[-1]))):
            raise InputError(
                f"The formula is level in {name} between its steps. Make a factor of it, or "
                "compare predict() at two of its values."
            )
        rows = _stacked(copies, self._own.predictors.trials)
        weights = (weights * self._own.sampling.share).ravel()
        quantity = self.request.quantity(model, rows.size)
        if quantity.stepped:
            raise InputError("A quantile of counts moves in steps. Use the mean, or survival=.")
        if not np.isfinite(Predictions(solution, rows, quantity).estimates()).all():
            raise EstimationError(
                f"Separation leaves some rows no finite {quantity.name}, so there is no average "
                "effect on it."
            )
        if not (
            isinstance(quantity, RowMean)
            and quantity.is_main
            and model.statement.link == "identity"
        ):
            return WeightedSum(RowFunctions(rows, quantity, self.steps, linked=False), weights)
        j = model.law.main_index
        linear, weights = rows.linear[j], weights * quantity.unit * model.law.chart.basis[j, j]
        assert linear is not None
        origin = 0.0 if linear.offset is None else float(weights @ linear.offset)
        slopes = weights @ coordinate_slopes(rows, j, len(solution.u))
        return Contrasts(solution.chart, slopes[None], origin)


def _slope_weights(gaps: FloatArray) -> FloatArray:
    """What multiplies a function's value at each gap, to give its slope at the first, which is 0.

    The gaps are as rounding left them, which matters for a predictor far from zero.
    """
    weights = np.empty_like(gaps)
    for j in range(1, len(gaps)):
        others = np.delete(gaps, [0, j], axis=0)
        weights[j] = (others / (others - gaps[j])).prod(axis=0) / gaps[j]
    weights[0] = -weights[1:].sum(axis=0)
    return weights


def _changes(first: Predictors, second: Predictors) -> Iterator[FloatArray]:
    """How far each formula's columns and offset differ between two copies, by rows."""
    for own, other in zip(first.linear, second.linear, strict=True):
        if own is not None and other is not None:
            yield np.abs(own.x - other.x).max(axis=1)
            if own.offset is not None and other.offset is not None:
                yield np.abs(own.offset - other.offset)


def _jumps(copies: Sequence[Predictors]) -> BoolArray:
    """The rows in which one step changes a column far more than another does."""
    changes = np.array([list(_changes(*pair)) for pair in pairwise(copies)])
    most, least = changes.max(axis=0), changes.min(axis=0)
    return np.asarray(((most > _JUMP) & (most > 10 * least)).any(axis=0))


def _stacked(copies: Sequence[Predictors], trials: FloatArray | None) -> Predictors:
    def joined(parts: Sequence[Any]) -> Linear | None:
        if parts[0] is None:
            return None
        offset = None if parts[0].offset is None else np.concatenate([own.offset for own in parts])
        return Linear(np.vstack([own.x for own in parts]), offset, parts[0].encoder)

    return replace(
        copies[0],
        size=len(copies) * copies[0].size,
        linear=tuple(map(joined, zip(*(own.linear for own in copies), strict=True))),
        trials=None if trials is None else np.tile(trials, len(copies)),
    )
