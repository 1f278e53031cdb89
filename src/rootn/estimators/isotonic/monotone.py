"""What every fit of one monotone function offers, be it a mean or a quantile."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rootn.data.arrays import as_floats, refuse
from rootn.data.options import check_level
from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.inversion import Curve, inverse_table
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.inference.display import Description
from rootn.inference.fit import Fit
from rootn.models.orders import Order
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import InputError

# A summary of more rows than this would be abridged. The steps are fewer, and tell the whole fit.
_MOST_ROWS, _ABRIDGED_HALF = 100, 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MonotoneFit(Fit):
    domain: Domain

    _symbol: ClassVar[str] = "f"

    @property
    def order(self) -> Order:
        """The order on the elements of ``params``."""
        return self.domain.order

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._columns(None)["term"])

    @cached_property
    def level_sets(self) -> IntArray:
        """A label for each value of ``params``: equal for the elements that the fit pooled.

        A level set is a connected piece of the order on which the fit is constant. These are the
        fit's own; the truth's are usually fewer, so do not give them to ``method="limit"``.
        """
        return read_only(self.order.level_sets(self.params))

    @property
    @abstractmethod
    def element_weights(self) -> FloatArray:
        """The weight of each element in the fit, in the order of ``params.ravel()``."""

    @abstractmethod
    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold for all elements at once, shaped as `conf_int`. They are isotonic."""

    def predict(self, new: object) -> FloatArray:
        """The fit at new rows: a table of the predictors, or an array with a column for each.

        It is the midpoint of the largest fitted value at or below the row and the smallest at or
        above; a missing side takes the fit's minimum or maximum. So it is monotone, and equals the
        fit at observed rows. The rows of a chain or a grid are indices, which may be fractional;
        those of a graph are the numbers of its elements.
        """
        if (surface := self.domain.surface) is None:
            return self.estimates_at(self.domain.locate(new))
        return self._midpoints(surface.locate(new))

    def predict_interval(self, new: object, *, level: float = 0.95) -> FloatArray:
        """(rows, 2) confidence limits for the true function at new rows, given as to `predict`.

        They are not for a new observation. Where too few data lie above a row, or below, that side
        has no limit: it is infinite, or the end of the response's range.
        """
        return self.limits_at(self.domain.locate(new), check_level(level))

    def inverse(self, target: object, *, level: float = 0.95) -> Any:
        """With one predictor: its value where the function reaches ``target``, as for an ED50.

        The result has ``estimate``, ``conf_low`` and ``conf_high``; for a list of targets it is a
        frame with those columns. The limits assume no shape between the observed values, so each
        is an observed value, or infinite.
        """
        predictor, targets = self._only_predictor("inverse()"), as_floats(target, "target")
        flat, elements = targets.ravel(), self._along(predictor)
        refuse(~np.isfinite(flat), flat, "target", "must be finite")
        limits = self._limits(elements, check_level(level), "block")
        fitted, weights = self.params.ravel()[elements], self.element_weights[elements]
        found = list(map(Curve(predictor, fitted, weights, limits, level).invert, flat.tolist()))
        return inverse_table(found) if targets.ndim else found[0]

    def steps(self, *, level: float = 0.95) -> pd.DataFrame:
        """With one predictor: a row for each stretch on which the fit is constant.

        ``conf_low`` is the lower limit at the end of the stretch where the order puts the function
        lowest, and ``conf_high`` the upper limit at the other end.
        """
        predictor = self._only_predictor("steps()")
        return self._step_table(predictor, self._step_ranks(predictor), check_level(level))

    def estimates_at(self, new: NewRows) -> FloatArray:
        """`predict`, at rows that ``domain`` has located."""
        estimates, between = self.params.ravel()[new.elements], new.elements < 0
        estimates[between] = self._midpoints(new.places[between])
        return estimates

    @abstractmethod
    def limits_at(self, new: NewRows, level: float) -> FloatArray:
        """`predict_interval`, at rows that ``domain`` has located."""

    def _midpoints(self, places: FloatArray) -> FloatArray:
        if self.domain.surface is None or not len(places):
            return np.empty(0)
        return self.domain.surface.envelope.midpoint(self.params.ravel(), list(places.T.copy()))

    def _only_predictor(self, purpose: str) -> OrderedPredictor:
        if (predictor := self.domain.only_predictor) is None:
            raise InputError(f"{purpose} needs a fit with one predictor, or on a chain.")
        return predictor

    def _along(self, predictor: OrderedPredictor) -> IntArray:
        """An element at each distinct value of the only predictor, in order."""
        elements = np.empty(len(predictor.levels), np.int64)
        elements[predictor.ranks] = np.arange(self.order.size)
        return elements

    def _step_ranks(self, predictor: OrderedPredictor) -> IntArray:
        """(steps, 2): where each step begins and ends among the predictor's distinct values."""
        fitted = self.params.ravel()[self._along(predictor)]
        ends = np.flatnonzero(fitted[1:] != fitted[:-1])
        return np.column_stack([np.append(0, ends + 1), np.append(ends, len(fitted) - 1)])

    def _step_table(
        self, predictor: OrderedPredictor, ranks: IntArray, level: float
    ) -> pd.DataFrame:
        ends = self._along(predictor)[ranks if predictor.increasing else ranks[:, ::-1]]
        limits = self._limits(ends.ravel(), level, "block").reshape(-1, 2, 2)
        first, last = (predictor.values(predictor.levels[rank]) for rank in ranks.T)
        columns = {"from": first, "to": last, "values": ranks[:, 1] - ranks[:, 0] + 1}
        columns["estimate"] = self.params.ravel()[ends[:, 0]]
        return pd.DataFrame(columns | {"conf_low": limits[:, 0, 0], "conf_high": limits[:, 1, 1]})

    def _describe(
        self, *, level: float = 0.95, method: str | None = None, **options: Any
    ) -> Description:
        predictor, size = self.domain.only_predictor, self.order.size
        if predictor is None or size <= _MOST_ROWS or self._method(method) != "block" or options:
            return super()._describe(level=level, method=method, **options)
        ranks, outline = self._step_ranks(predictor), self._outline()
        half = _ABRIDGED_HALF
        shown = ranks if len(ranks) <= _MOST_ROWS else ranks[np.r_[:half, -half:0]]
        dropped = [("Rows dropped as missing", self.dropped)] if self.dropped else []
        kind = f"{100 * check_level(level):g}%, block"
        note = (
            f"Each row is a step of the fit, over that many distinct values of {predictor.name}, "
            "with the outer limits of its two ends. steps() lists them all."
        )
        return replace(
            outline,
            facts=[("Observations", self.nobs), *dropped, *outline.facts, ("Intervals", kind)],
            table=self._step_table(predictor, shown, level),
            omitted=len(ranks) - len(shown),
            notes=[note, *outline.notes],
            flags=self._flags,
        )

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        chosen = np.arange(self.params.size) if rows is None else rows
        leading = self.domain.columns(chosen, self._symbol)
        return {**leading, "estimate": self.params.ravel()[chosen]}

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.domain.formula is None else table.drop(columns="term")
