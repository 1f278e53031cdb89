"""The result of isotonic regression with ``adjust=``."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from rootn.data.options import check_level
from rootn.estimators.isotonic.adjustment.model import PartialLinearModel
from rootn.estimators.isotonic.adjustment.pivot import AdjustedPivot
from rootn.estimators.isotonic.blocks.ladder import Climb, Rungs
from rootn.estimators.isotonic.blocks.limits import block_limits, containing
from rootn.estimators.isotonic.fit import IsotonicFit, flags_of, project, refuse_contamination
from rootn.estimators.isotonic.samples.normal import NormalCells
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.estimators.isotonic.surface import as_rows
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Replica
from rootn.inference.results import TestResult, strict_json
from rootn.runtime.arrays import FloatArray
from rootn.runtime.seeds import Rng

SOURCE = "the fitted values and coefficients, with errors shaped as the residuals"
_TERMS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedFit(IsotonicFit):
    """y = f(x) + Zb, where ``params`` is f at the mean of Z. See `rootn.isotonic`."""

    _model: PartialLinearModel
    _stratum: int

    @classmethod
    def of(cls, model: PartialLinearModel, index: int) -> Self:
        """The function of one of the model's strata."""
        stratum = model.design.strata[index]
        y, weights = (values[stratum.rows] for values in (model.adjusted, model.design.weights))
        rows = OutcomeRows(y, weights, np.ones(len(y)), stratum.elements)
        sample = NormalCells.of(rows).pooled(stratum.elements, stratum.domain.order.size)
        return cls(
            params=project(stratum.domain.order, sample),
            nobs=len(y),
            domain=stratum.domain,
            _flags=flags_of(sample, stratum.domain),
            _design=stratum.design,
            _sample=sample,
            _model=model,
            _stratum=index,
        )

    @classmethod
    def of_all(cls, model: PartialLinearModel) -> list[Self]:
        return [cls.of(model, index) for index in range(len(model.design.strata))]

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block",)

    @property
    def adjustment(self) -> pd.DataFrame:
        """The covariates' coefficients with 95% limits, as a `tidy` frame."""
        return self.adjustment_at(level=0.95)

    def adjustment_at(self, *, level: float) -> pd.DataFrame:
        """`adjustment`, at another level. Its limits allow for bias; ``std_error`` does not."""
        return self._model.table(check_level(level))

    def predict(self, new: object) -> FloatArray:
        """f + Zb at new rows; or f at the mean of Z, if they hold none of the covariates."""
        new, model = as_rows(new), self._model
        fitted, references = super().predict(new), self._references(new)
        if references is None:
            return fitted
        return np.asarray(fitted + model.unit * (model.coefficients.estimates @ references))

    def predict_interval(self, new: object, *, level: float = 0.95) -> FloatArray:
        """(rows, 2) confidence limits for what `predict` estimates."""
        new = as_rows(new)
        if (references := self._references(new)) is None:
            return super().predict_interval(new, level=level)
        rows, error = self.domain.locate(new), (1 - check_level(level)) / 2
        known, limits = rows.elements >= 0, np.empty((len(rows), 2))
        nodes = self.order.classes[rows.elements[known]]
        climb = partial(self._design.climb, self._pivot.stats, nodes)
        limits[known] = self._limits_about(climb, references[:, known], error)
        if not known.all():
            cones = self._cones_from(rows.places[~known])
            limits[~known] = self._limits_about(cones, references[:, ~known], error)
        return containing(limits, self.predict(new))

    @cached_property
    def _pivot(self) -> AdjustedPivot:
        model = self._model
        stratum = model.design.strata[self._stratum]
        return AdjustedPivot.of(model.coefficients, stratum, model.unit, model.origin)

    def _references(self, new: object) -> FloatArray | None:
        return self._model.references(new, [one.name for one in self.domain.predictors])

    def _limits_about(self, climb: Climb, references: FloatArray, error: float) -> FloatArray:
        def shifted(upward: bool) -> Rungs:
            return (self._pivot.about(rung, references) for rung in climb(upward))

        return block_limits(self._pivot, shifted, references.shape[1], error)

    def _test(self, trend: bool, reps: int | None, rng: Rng) -> TestResult:
        return self._model.test(trend, reps, rng)

    def _contradicts_order(self) -> bool:
        return self._limits_cross()

    def _describe(self, **options: Any) -> Description:
        return with_adjustment(super()._describe(**options), self, options.get("level", 0.95))

    def to_dict(self, *, level: float = 0.95, **options: Any) -> dict[str, Any]:
        """With the rows of `adjustment` under ``"adjustment"``."""
        return super().to_dict(level=level, **options) | adjustment_entry(self, level)

    def _replica(self, contamination: Contamination | None) -> Replica:
        refuse_contamination(contamination)
        draw = self._model.sampler([self.params])
        return Replica(lambda rng: self.of(draw(rng), 0), self.params, SOURCE)


def adjustment_entry(fit: AdjustedFit, level: float) -> dict[str, Any]:
    return {"adjustment": strict_json(fit.adjustment_at(level=level).to_dict("records"))}


def with_adjustment(described: Description, fit: AdjustedFit, level: float) -> Description:
    """A summary with a line for each coefficient."""
    table = fit.adjustment_at(level=level)
    facts = [
        (f"Effect of {row.term}", f"{row.estimate:.4g} ({row.conf_low:.4g} to {row.conf_high:.4g})")
        for row in table.head(_TERMS_SHOWN).itertuples()
    ]
    note = (
        "The table is the function at the covariates' means; fit.adjustment has all their effects."
    )
    return replace(described, facts=[*described.facts, *facts], notes=[note, *described.notes])
