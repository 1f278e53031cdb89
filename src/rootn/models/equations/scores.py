"""The equations that a family or a regression stands for: the score of its row model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootn.models.chart import Chart
from rootn.models.equations import quasi
from rootn.models.equations.base import Equations, EquationSlopes, Jacobians
from rootn.models.equations.instruments import Instruments
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, IntArray

# Third derivatives are differences of the second over this step in a row's coordinates.
_STEP = 1e-6
# A score fades if, twice as far out in a tail, it has fallen below this share; Cauchy's halves.
_FADED = 0.6


@dataclass(frozen=True, eq=False)
class _OfModel(Equations):
    model: RowModel

    @property
    def chart(self) -> Chart:
        return self.model.chart

    def take(self, rows: IntArray, sampling: Sampling) -> Self:
        return replace(self, sampling=sampling, model=self.model.take(rows, sampling))


@dataclass(frozen=True, eq=False)
class Score(_OfModel):
    """Each predictor, or else each instrument, times the score of its row's coordinate."""

    instrumented: Instruments | None = None

    @property
    def label(self) -> str:
        suffix = "" if self.model.main else " score"
        return self.model.label + (suffix if self.instrumented is None else ", instrumented")

    @property
    def width(self) -> int:
        return self._multiplied.width

    @property
    def row_model(self) -> RowModel:
        return self.model

    @property
    def instruments(self) -> Instruments | None:
        return self.instrumented

    def values(self, u: FloatArray) -> FloatArray:
        terms = self.model.terms(u)
        scores = np.where(np.isfinite(terms.value), terms.gradient, np.nan)
        return self._multiplied.expanded(scores)

    def expand(
        self, u: FloatArray, g: FloatArray, multiplier: FloatArray, weights: FloatArray
    ) -> EquationSlopes:
        model, predictors = self.model, self.model.predictors
        slopes, hessian = model.terms(u).hessian, np.zeros((len(u), len(u)))
        moves = [move[:, 0] for move in self._multiplied.moves(multiplier[:, None])]
        by_rows = sum(row * move for row, move in zip(slopes, moves, strict=True))
        if model.law.analytic and multiplier.any() and not quasi.is_linear(model):
            w, step = predictors.values(u), _STEP / max(np.abs(move).max() for move in moves)
            w[: len(moves)] = [
                own + step * move.squeeze() for own, move in zip(w, moves, strict=False)
            ]
            moved = model.observations.terms(model.law, w).hessian
            hessian = predictors.hessian((moved - slopes) / step, weights)
        gradients = predictors.expanded(np.asarray(by_rows))
        return EquationSlopes(gradients, self._jacobian(slopes, weights), hessian)

    def jacobians(self, u: FloatArray) -> Jacobians:
        slopes = self.model.terms(u).hessian

        def design(predictors: Predictors, rows: IntArray) -> FloatArray:
            moves = predictors.take(rows).moves(np.eye(predictors.width))
            return np.stack(np.broadcast_arrays(*moves), axis=1)

        return lambda rows: (
            design(self._multiplied, rows).mT @ slopes.T[rows] @ design(self.model.predictors, rows)
        )

    def take(self, rows: IntArray, sampling: Sampling) -> Self:
        instruments = self.instrumented and self.instrumented.take(rows)
        return replace(super().take(rows, sampling), instrumented=instruments)

    def multiplier(self, theta: FloatArray, inner: FloatArray) -> FloatArray:
        jacobian = self.chart.jacobian(self.chart.locate(theta)) / quasi.score_unit(self.model)
        if self.instrumented is None:
            return jacobian @ inner
        encoder = self.instrumented.main(self.model).encoder
        basis = encoder.unit * encoder.whitening.basis / quasi.score_unit(self.model)
        first = len(basis) - (self.width - len(theta))
        return np.append(
            basis @ inner[: len(basis)], jacobian[first:, first:] @ inner[len(basis) :]
        )

    def remedy(self) -> "CubeRoot | None":
        """An equation that does not fade, if a sample's family is symmetric and its score does."""
        law, family = self.model.law, self.model.law.family
        places = [j for j in law.free if family.parameters[j].role == "loc"]
        if not (family.symmetric and places and self.model.predictors.constant):
            return None
        theta = law.theta(np.zeros(self.width))
        heights = family.logpdf(theta[places[0]] + np.array([1e3, 2e3, 4e3]), theta)
        near, far = -np.diff(heights) / [1, 2]
        fades = far < _FADED * near
        return CubeRoot(self.sampling, self.given, self.model, places[0]) if fades else None

    @property
    def _multiplied(self) -> Predictors:
        return self.model.predictors if self.instrumented is None else self.instrumented.predictors

    def _jacobian(self, slopes: FloatArray, weights: FloatArray) -> FloatArray:
        predictors = self.model.predictors
        if self.instrumented is None:
            return predictors.hessian(slopes, weights)
        jacobian, weighted = np.empty((self.width, predictors.width)), slopes * weights
        for k, (linear, block) in enumerate(zip(predictors.linear, predictors.blocks, strict=True)):
            rows = self._multiplied.expanded(weighted[:, k])
            jacobian[:, block] = rows.sum(axis=1)[:, None] if linear is None else rows @ linear.x
        return jacobian


@dataclass(frozen=True, eq=False)
class CubeRoot(_OfModel):
    """g = (x − loc)^(1/3), whose mean is zero under symmetry (Liang and Chen)."""

    place: int
    """The position of loc among the family's parameters."""

    label = "cube root"
    width = 1
    has_cusps = True

    def values(self, u: FloatArray) -> FloatArray:
        return np.asarray(
            np.cbrt(self.model.observations.x - self.model.theta(u)[self.place])[None]
        )

    def multiplier(self, theta: FloatArray, inner: FloatArray) -> FloatArray:
        return np.asarray(inner / np.cbrt(self.model.law.units.spread))
