"""A quantity of fitted or new rows, and its limits. Callers silence NumPy's warnings."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from rootn.inference.methods.base import IntervalMethod
from rootn.inference.quantities import Quantity, RowMean, RowQuantile, Survival
from rootn.inference.row_targets import RowFunctions, coordinate_slopes, coordinate_steps
from rootn.inference.solution import Solution
from rootn.models.observation import taken
from rootn.models.predictors import Predictors
from rootn.models.support import support_ends
from rootn.optimize.edges import REACHED
from rootn.optimize.targets import Contrasts, Parameters
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import EstimationError

_SEVERAL = -1
# A coordinate with less than this share of another's effect has none.
_NO_EFFECT = 1e-9
# A family without formulas is tried at this many places between a coordinate's limits, in case
# the quantity turns there.
_PLACES_TRIED = 9
# A chance of survival whose normal score is beyond this is reported as 0 or 1.
_CERTAIN = 7.0


@dataclass(frozen=True, eq=False)
class Predictions:
    """Where the quantity depends on one coordinate it gets the image of that linear target's
    limits, which is exact and quick. Elsewhere it is a curved target of its own."""

    solution: Solution
    predictors: Predictors
    quantity: Quantity

    def take(self, rows: IntArray) -> Self:
        if len(rows) == self.predictors.size:
            return self
        return replace(
            self,
            predictors=self.predictors.take(rows),
            quantity=self.quantity.take(rows),
        )

    def estimates(self) -> FloatArray:
        """Refuses a mean that the fitted distribution lacks."""
        quantity, solution = self.quantity, self.solution
        values = np.array(quantity(self.predictors.values(solution.u)))
        is_lacking = isinstance(quantity, RowMean) and not quantity.is_main
        if is_lacking and not np.isfinite(values[~self.runs_off]).all():
            raise EstimationError(
                f"The fitted {quantity.law.family.name} distribution has no mean. quantile=0.5 "
                "gives its median."
            )
        if len(rows := np.flatnonzero(self.runs_off)):
            values[rows] = self.take(rows)._at(self._main, self._main_values[rows])
        return values

    def limits(self, method: IntervalMethod, level: float, steps: FloatArray) -> FloatArray:
        """(k, 2). ``steps`` are small on the scale of u."""
        if (sole := self.quantity.coordinate) is not None:
            return self._within_range(self._image(sole, method, level))
        estimates, limits = self.estimates(), np.empty((self.predictors.size, 2))
        soles = np.where(self.runs_off, self._main, self._sole_coordinates(steps))
        for j in np.unique(soles).tolist():
            part = self.take(rows := np.flatnonzero(soles == j))
            limits[rows] = (
                part._curved(method, level, steps)
                if j == _SEVERAL
                else part._image(j, method, level)
            )
        # The search stops a rounding short of a boundary.
        return np.array(
            [np.minimum(limits[:, 0], estimates), np.maximum(limits[:, 1], estimates)]
        ).T

    @cached_property
    def runs_off(self) -> BoolArray:
        """The rows whose main coordinate has no finite estimate."""
        if self.solution.free.all() or self._main < 0:
            return np.zeros(self.predictors.size, bool)
        return np.asarray(~np.isfinite(self._main_values))

    @property
    def _main(self) -> int:
        law = self.quantity.law
        return 0 if len(law.free) == 1 else law.main_index

    @cached_property
    def _main_values(self) -> FloatArray:
        target = self._linear(self._main)
        return self._coordinates(self._main, target, self.solution.estimates(target))

    def _linear(self, j: int) -> Contrasts:
        """Coordinate j of each row, less its offset. A parameter is its own target."""
        chart, at = self.solution.chart, self.predictors.blocks[j].start
        if self.predictors.linear[j] is None and np.flatnonzero(chart.basis[at]).tolist() == [at]:
            return Parameters(chart, [at]).take(np.zeros(self.predictors.size, np.int64))
        return Contrasts(chart, coordinate_slopes(self.predictors, j, len(self.solution.u)))

    def _coordinates(self, j: int, target: Contrasts, values: FloatArray) -> FloatArray:
        """From values of `_linear`, with the rows on the last axis, to those of coordinate j."""
        chart, at = self.solution.chart, self.predictors.blocks[j].start
        if (linear := self.predictors.linear[j]) is not None:
            return values if linear.offset is None else np.asarray(values + linear.offset)
        if not isinstance(target, Parameters):
            return values
        reached = chart.bounded[at] & (np.abs(values + chart.origin[at]) > REACHED)
        values = np.asarray(values / chart.basis[at, at])
        at_edge = (values <= chart.low[at]) | (values >= chart.high[at])
        at_edge |= ~self.solution.free[at] & np.isclose(values, self.solution.u[at])
        return np.where(reached & at_edge, np.copysign(np.inf, values), values)

    def _at(self, j: int, values: FloatArray) -> FloatArray:
        """The quantity where coordinate j has these values, and the others their estimates."""
        quantity = self.quantity
        if isinstance(quantity, RowMean) and quantity.is_main:
            return np.asarray(quantity.of_main(values))
        w = self.predictors.values(self.solution.u)
        estimate, w[j] = w[j], values
        found = np.array(quantity(w))
        if (infinite := np.isinf(values) & ~np.isfinite(found)).any():
            # Formulas may fail at the very end, so follow the quantity's trend to its own.
            w[j] = np.sign(values) * REACHED + np.clip(estimate, -1, 1)
            far = quantity(w)
            w[j] = 0.0
            ends = np.where(far >= quantity(w), quantity.range.upper, quantity.range.lower)
            found[infinite] = np.where(np.isnan(found), ends, found)[infinite]
        return np.where(np.isnan(values), np.nan, found)

    def _image(self, j: int, method: IntervalMethod, level: float) -> FloatArray:
        target = self._linear(j)
        low, high = self._coordinates(j, target, method.band(target, level).T)
        places = [low, high]
        if not self.quantity.law.analytic and not getattr(self.quantity, "is_main", False):
            between = np.linspace(low, high, _PLACES_TRIED)[1:-1]
            places += list(np.where(np.isfinite(between), between, low))
        values = [self._at(j, place) for place in places]
        return np.array([np.minimum.reduce(values), np.maximum.reduce(values)]).T

    def _within_range(self, limits: FloatArray) -> FloatArray:
        """A link may take a mean out of its range. A row that is itself beyond it is left so."""
        if self.quantity.law.conversion is None:
            return limits
        ends, values = self.quantity.range, self.estimates()
        inside = (values >= ends.lower) & (values <= ends.upper)
        return np.where(inside[:, None], limits.clip(ends.lower, ends.upper), limits)

    def _sole_coordinates(self, steps: FloatArray) -> IntArray:
        """For each row, the one coordinate that its quantity depends on, or `_SEVERAL`."""
        solution, predictors = self.solution, self.predictors
        # From a point off the estimate, where no effect is zero by chance or by being at an edge.
        move = 30 * coordinate_steps(predictors, steps)
        for j, block in enumerate(predictors.blocks):
            at = block.start
            if predictors.linear[j] is None and not solution.free[at]:
                move[j] = -solution.best.edge[at] * max(abs(solution.u[at]) - 1, move[j])
        moves = np.vstack([move, move - np.diag(move)])
        values = RowFunctions(predictors, self.quantity, steps).moved(solution.u, moves)
        effects = np.abs(values[1:] - values[0])
        matters = ~(effects <= _NO_EFFECT * effects.max(axis=0))
        return np.where(matters.sum(axis=0) == 1, matters.argmax(axis=0), _SEVERAL)

    def _curved(self, method: IntervalMethod, level: float, steps: FloatArray) -> FloatArray:
        target = RowFunctions(self.predictors, self.quantity, steps)
        centres = target(self.solution.u)
        limits, smooth = np.array([centres, centres]).T, np.isfinite(centres)
        if isinstance(self.quantity, Survival):
            for row in np.flatnonzero(self._is_past_moving_end(centres)).tolist():
                side, smooth[row] = int(np.sign(centres[row])), False
                inner = self.take(np.array([row]))._score_reached(side, method, level, steps)
                limits[row] = sorted([side * math.inf, inner])
        if len(rows := np.flatnonzero(smooth)):
            limits[rows] = method.band(target.take(rows), level)
        return target.report(limits)

    def _is_past_moving_end(self, scores: FloatArray) -> BoolArray:
        """Which times lie where the fitted law has next to no mass, but other laws may have."""
        law, at = self.quantity.law, self.quantity.at
        least, most = support_ends(law.family, law.chart.held)
        w = self.predictors.values(self.solution.u)
        past = np.zeros(len(at), bool)
        if len(rows := np.flatnonzero((np.abs(scores) > _CERTAIN) & (at > least) & (at < most))):
            ends: Any = [law.units.restore(end) for end in law.support(taken(w, rows))]
            past[rows] = np.where(scores[rows] > 0, ends[0] > least, ends[1] < most)
        return past

    def _score_reached(
        self, side: int, method: IntervalMethod, level: float, steps: FloatArray
    ) -> float:
        """The inner limit of a survival that is estimated as 0 (side -1) or 1, as a normal score.

        It has no slope to follow. But the chance is p just where the time is the quantile 1 − p, so
        this finds the quantile whose limit reaches the time.
        """
        from scipy.optimize import brentq

        law, time = self.quantity.law, float(self.quantity.at[0])

        def excess(score: float) -> float:
            quantile = replace(self, quantity=RowQuantile(law, ndtr(np.array([-score]))))
            limit = quantile.limits(method, level, steps)[0, int(side < 0)]
            return math.atan(side * (time - limit) / law.units.spread)

        outer, inner = side * _CERTAIN, -side * _CERTAIN
        if not (reach := excess(outer)) > 0:
            return side * math.inf if reach <= 0 else math.nan
        return inner if excess(inner) > 0 else float(brentq(excess, inner, outer, xtol=1e-3))
