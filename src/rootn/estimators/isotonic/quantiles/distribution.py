"""The whole conditional law of a response that rises, in stochastic order, with its predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rootn.data.arrays import as_floats, as_numbers, refuse
from rootn.data.tables import per_row
from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.quantiles.jumps import Jumps, jumps_in
from rootn.estimators.isotonic.quantiles.mixtures import Mixtures
from rootn.estimators.isotonic.quantiles.ranked import RankedRows, rank_rows
from rootn.estimators.isotonic.quantiles.thresholds import fit_jumps
from rootn.estimators.isotonic.reading import locate_rows
from rootn.inference.display import Description, Displayed
from rootn.inference.fit import FORMAT_VERSION
from rootn.inference.results import strict_json
from rootn.models.orders import Order, group_rows
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import VALUES

SHOWN_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_ROWS_SHOWN, _ROWS_AT_EACH_END = 100, 10


def isotonic_distribution(
    model: str | Order,
    data: object,
    *,
    weights: object = None,
    counts: object = None,
    decreasing: str | Sequence[str] | None = None,
    categories: Mapping[str, Sequence[object]] | None = None,
    column: str | None = None,
    missing: str = "raise",
) -> "IsotonicDistribution":
    """Estimate the response's whole law at each row, assuming only that it rises with the order.

    At every threshold t, P(Y ≤ t) falls along the order. Its estimate is the projection of the
    indicators of y ≤ t, which gives the least CRPS and every quantile's least pinball loss at once
    (Henzi, Ziegel and Gneiting, "Isotonic distributional regression"). There is nothing to tune.
    For confidence limits, fit one quantile with ``rootn.isotonic(..., quantile=)``.

    The arguments are those of `rootn.isotonic`.

    Examples
    --------
    >>> import rootn as rn
    >>> law = rn.isotonic_distribution("y ~ x", {"x": [1, 2, 3, 4], "y": [10, 30, 20, 40]})
    >>> law.cdf([1, 2, 3, 4], 25)
    array([1. , 0.5, 0.5, 0. ])
    >>> law.predict([2], quantile=[0.25, 0.75])
    array([[20., 30.]])
    """
    located = locate_rows(
        model,
        data,
        {"weights": weights, "counts": counts},
        decreasing=decreasing,
        categories=categories,
        column=column,
        missing=missing,
    )
    read = rank_rows(located)
    jumps = fit_jumps(read.domain, read.rows)
    return IsotonicDistribution(read.nobs, read.dropped, read.domain, read.rows, jumps)


@dataclass(frozen=True, eq=False, repr=False)
class IsotonicDistribution(Displayed):
    """A distribution for each row of predictors. See `rootn.isotonic_distribution`.

    At a new row, the distribution function is halfway between its bounds from the fitted rows below
    and above; a missing side takes the fit's extreme. So it too falls along the order.
    """

    nobs: int
    dropped: int
    """Rows left out by ``missing="drop"``."""
    domain: Domain
    rows: RankedRows
    _jumps: Jumps

    _plots: ClassVar[str] = "isotonic_distribution"

    @property
    def order(self) -> Order:
        return self.domain.order

    @property
    def thresholds(self) -> FloatArray:
        """The distinct responses, which hold all the probability."""
        return self.rows.levels

    def cdf(self, new: object, y: object) -> FloatArray:
        """P(Y ≤ y) at new rows: a table of the predictors, or an array with a column for each.

        ``y`` is one number, one for each row, or the name of a column of ``new``. With a second
        axis it gives several for each row: ``[[1, 2, 3]]`` asks for those three at every row.
        """
        rows, values = self._paired(new, y)
        thresholds = np.searchsorted(self.thresholds, values, "right") - 1
        if not thresholds.size:
            return np.empty(thresholds.shape)
        mixtures = self._mixtures(rows, np.unique(thresholds))
        return mixtures.cdf(thresholds.reshape(len(rows), -1)).reshape(values.shape)

    def predict(self, new: object, *, quantile: object = None) -> FloatArray:
        """The mean at new rows, or the least value whose `cdf` reaches ``quantile``.

        Several quantiles give a column each.
        """
        rows = self.domain.locate(new)
        if quantile is not None:
            return self.quantiles_at(rows, quantile)
        # Measured from a value amid the data, a mean keeps its digits when they are far from zero.
        centre = np.full(len(rows), self.thresholds[len(self.thresholds) // 2])
        return np.asarray(centre + self._mixtures(rows).integrals(self.thresholds, centre)[0])

    def crps(self, new: object, y: object) -> FloatArray:
        """The continuous ranked probability score ∫ (F(t) − [y ≤ t])² dt of each new row.

        It is in the response's units, and less is better. ``y`` is one number, one for each row,
        or the name of a column of ``new``. On the fitted rows it flatters: score others.
        """
        rows, values = self._paired(new, y)
        refuse(np.isinf(values), values, "y", "must be finite")
        if values.ndim > 1:
            raise InputError(f"y must have one number for each row, not shape {values.shape}.")
        return self._mixtures(rows).integrals(self.thresholds, values)[1]

    def quantiles_at(self, rows: NewRows, quantile: object) -> FloatArray:
        """`predict` with ``quantile=``, at rows that ``domain`` has located."""
        shares = as_floats(quantile, "quantile")
        refuse((shares <= 0) | (shares >= 1), shares, "quantile", "must lie between 0 and 1")
        VALUES.check(len(rows) * shares.size)
        ranks = self._mixtures(rows).quantiles(shares.ravel(), len(self.thresholds))
        return self.thresholds[ranks].reshape(len(rows), *shares.shape)

    def tidy(self, *, quantile: object = SHOWN_QUANTILES) -> pd.DataFrame:
        """A row for each element of the order, with a column such as "90%" for each quantile."""
        return self._table(np.arange(self.order.size), quantile)

    def to_dict(self, *, quantile: object = SHOWN_QUANTILES) -> dict[str, Any]:
        """The result as strict JSON, with the rows of `tidy` under ``"estimates"``."""
        content = {
            "format_version": FORMAT_VERSION,
            "estimator": "isotonic_distribution",
            **self.domain.details(),
            "nobs": self.nobs,
            "dropped": self.dropped,
            "estimates": self.tidy(quantile=quantile).to_dict("records"),
        }
        return dict(strict_json(content))

    def __repr__(self) -> str:
        return f"<{self._title}: {len(self.thresholds):,} thresholds, n = {self.nobs}>"

    @property
    def _title(self) -> str:
        return self.domain.title("Isotonic distributional regression")

    def _paired(self, new: object, y: object) -> tuple[NewRows, FloatArray]:
        """The rows, and ``y`` with a first axis to match. A lone row serves for many values."""
        rows = self.domain.locate(new)
        values = np.atleast_1d(as_numbers(per_row(y, new, "y"), "y")).astype(np.float64)
        refuse(np.isnan(values), values, "y", "is missing")
        if len(rows) == 1 and values.ndim == 1:
            rows = rows[np.zeros(len(values), np.int64)]
        if len(values) not in (1, len(rows)):
            raise InputError(
                f"y has {len(values):,} values for {len(rows):,} rows. Give one for each row, or "
                "give cdf a nested list such as [[1, 2, 3]] for those values at every row."
            )
        VALUES.check(len(rows) * values[:1].size)
        return rows, np.broadcast_to(values, (len(rows), *values.shape[1:]))

    def _mixtures(self, rows: NewRows, needed: IntArray | None = None) -> Mixtures:
        """The rows' distribution functions, at all thresholds or at those ``needed``."""
        domain, jumps = self.domain, self._jumps
        if domain.is_chain:
            beside = domain.neighbours(rows, domain.occupied(self.rows.elements))
            return Mixtures(jumps, beside.clip(0, jumps.cells - 1))
        cells = rows.elements
        if domain.surface is not None and (cells < 0).any():
            distinct = group_rows(list(rows.places.T.copy()))
            envelope, cells = domain.surface.envelope, distinct.inverse
            thresholds = np.arange(len(self.thresholds)) if needed is None else needed
            # The shares fall along the order, and an envelope is of values that rise.
            tables = (
                (batch, 0.0 - envelope.midpoint(-table, distinct.columns))
                for batch, table in jumps.tables(thresholds, max(jumps.cells, distinct.size))
            )
            jumps = jumps_in(tables, distinct.size)
        return Mixtures(jumps, np.stack([cells, cells]))

    def _table(self, elements: IntArray, quantile: object) -> pd.DataFrame:
        shares = as_floats(quantile, "quantile").ravel()
        values = self.quantiles_at(self.domain.at_elements(elements), shares)
        columns = self.domain.columns(elements, "F")
        for share, column in zip(shares, values.T, strict=True):
            name = f"{100 * share:.12g}%"
            taken = any(name == predictor.name for predictor in self.domain.predictors)
            columns[f"{name} quantile" if taken else name] = column
        return pd.DataFrame(columns)

    def _describe(self, *, quantile: object = SHOWN_QUANTILES, **unknown: Any) -> Description:
        if unknown:
            raise InputError(f"{next(iter(unknown))}= is not an option of this summary.")
        size, ends = self.order.size, _ROWS_AT_EACH_END
        elements = np.r_[:ends, size - ends : size] if size > _ROWS_SHOWN else np.arange(size)
        table = self._table(elements, quantile)
        dropped = [("Rows dropped as missing", self.dropped)] if self.dropped else []
        facts = [("Observations", self.nobs), *dropped, *self.domain.facts()]
        note = (
            f"These are estimated quantiles of {self.domain.response}. For confidence limits, fit "
            "one of them by isotonic regression with quantile= or --quantile."
        )
        return Description(
            self._title,
            [*facts, ("Distinct responses", len(self.thresholds))],
            table if self.domain.formula is None else table.drop(columns="term"),
            omitted=size - len(table),
            notes=[note],
        )
