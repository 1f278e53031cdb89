"""A fit of a fully specified model, whether by likelihood or by divergence."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rootn.inference.fit import Contamination, Replica
from rootn.inference.parametric import ParametricFit
from rootn.inference.requests import PredictionRequest
from rootn.inference.residuals import quantile_residuals
from rootn.models import drawing
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.seeds import Rng, generator


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelFit(ParametricFit):
    """It has a distribution, so it can be plotted over the data and simulated from."""

    row_model: RowModel

    @property
    def distribution(self) -> Any:
        """The fitted law, frozen as scipy's are. A regression's has one for each row."""
        with np.errstate(all="ignore"):
            return self.row_model.distribution(self.solution.u, self.solution.best.edge)

    def residuals(self, *, rng: Rng = None) -> FloatArray:
        """Quantile residuals, in the order of the rows: standard normal if the model is right.

        Those of counts and of censored rows are drawn at random, by default with a fixed seed.
        """
        with np.errstate(all="ignore"):
            self.row_model.require_proper(self.solution.u, "A residual")
            return quantile_residuals(self.row_model, self.solution.u, generator(rng))

    def _model_for(self, request: PredictionRequest) -> RowModel:
        self.row_model.require_proper(self.solution.u, "A prediction")
        return self.row_model

    @abstractmethod
    def _refit(self, model: RowModel) -> Self:
        """The same estimator, with the same options, on other data."""

    @property
    def _resamples_by_default(self) -> bool:
        return not self.row_model.sampling.plain

    def _replica(self, contamination: Contamination | None) -> Replica:
        model, spoil = self.row_model, None if contamination is None else contamination.apply
        drawing.require_drawable(model, self.solution.u, spoiled=spoil is not None)

        def refit(rng: np.random.Generator) -> ModelFit:
            with np.errstate(all="ignore"):
                return self._refit(drawing.simulated(model, self.solution.u, rng, spoil))

        return Replica(refit, self.params, drawing.source(model))

    def _resampled(self) -> Replica:
        def refit(rng: np.random.Generator) -> ModelFit:
            return self._refit(self.row_model.resampled(rng))

        return Replica(refit, self.params, self.row_model.sampling.resampled_from)
