"""A quantile that is monotone in the predictors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rootn.data.options import check_level, check_number
from rootn.estimators.isotonic.blocks.limits import containing, warn_if_crossed
from rootn.estimators.isotonic.domain import NewRows
from rootn.estimators.isotonic.fit import refuse_contamination
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.quantiles.limits import order_statistic_limits
from rootn.estimators.isotonic.quantiles.ranked import RankedRows, rank_rows
from rootn.estimators.isotonic.quantiles.solve import lowest_minimiser
from rootn.estimators.isotonic.reading import LocatedRows
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Fit, Replica
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import QUANTILE_DRAWS


def fit_quantile(located: LocatedRows, quantile: object) -> "IsotonicQuantileFit":
    """`rootn.isotonic` with ``quantile=``."""
    probability = check_number(quantile, "quantile")
    if not 0 < probability < 1:
        raise InputError(f"quantile must lie between 0 and 1, such as 0.9, not {probability:g}.")
    read = rank_rows(located)
    return IsotonicQuantileFit(
        params=lowest_minimiser(read.domain.order, read.rows, probability),
        nobs=read.nobs,
        dropped=read.dropped,
        quantile=probability,
        domain=read.domain,
        rows=read.rows,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IsotonicQuantileFit(MonotoneFit):
    """The monotone function with the least pinball loss. See `rootn.isotonic`."""

    quantile: float
    rows: RankedRows

    _plots: ClassVar[str] = "isotonic_quantile"

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block",)

    @property
    def element_weights(self) -> FloatArray:
        return self.rows.totals(self.order.size)

    @property
    def loss(self) -> float:
        """The weighted mean of the pinball loss r · (quantile − [r < 0]), for residuals r."""
        residuals = self._residuals()
        losses = residuals * (self.quantile - (residuals < 0))
        return float(losses @ (self.rows.weights / self.rows.weights.sum()))

    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold for all elements at once, shaped as `conf_int`. They are isotonic."""
        order, observed = self.order, self.rows.elements
        cells = observed[np.unique(order.classes[observed], return_index=True)[1]]
        limits = np.tile([-np.inf, np.inf], (order.size, 1))
        error = (1 - check_level(level)) / (2 * len(cells))
        limits[cells] = self._block_limits(self.domain.at_elements(cells), error)
        band = np.stack([order.max_below(limits[:, 0]), order.min_above(limits[:, 1])], axis=1)
        return containing(band, self.params.ravel()).reshape(*self.params.shape, 2)

    def limits_at(self, new: NewRows, level: float) -> FloatArray:
        """`predict_interval`, at rows that ``domain`` has located."""
        return containing(self._block_limits(new, (1 - level) / 2), self.estimates_at(new))

    def _block_limits(self, new: NewRows, error: float) -> FloatArray:
        def compute(chosen: IntArray | slice, error: float) -> FloatArray:
            return order_statistic_limits(self.domain, self.rows, new[chosen], self.quantile, error)

        limits = compute(slice(None), error)
        warn_if_crossed(limits, compute, self.order.size)
        return limits

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        self._refuse_unknown(options, method)
        return self.limits_at(self.domain.at_elements(rows), level)

    def _outline(self) -> Description:
        facts = [("Quantile", f"{self.quantile:.15g}"), *self.domain.facts()]
        if empty := int(np.count_nonzero(self.rows.totals(self.order.size) == 0)):
            facts.append(("Without data", empty))
        values = len(np.unique(self.params))
        notes = [
            "Each interval holds on its own; conf_band() gives limits that hold together.",
            "The intervals assume only the order and independent rows. A limit is infinite where "
            "too few rows lie on that side.",
        ]
        if values == 1 and self.order.size > 1:
            notes.append("The fit is constant. If the data fall, the direction may be wrong.")
        title = self.domain.title("Isotonic quantile regression")
        return Description(title, [*facts, ("Fitted levels", values)], notes=notes)

    def _details(self) -> dict[str, Any]:
        own = {"quantile": self.quantile, "loss": self.loss}
        return {"estimator": "isotonic", **self.domain.details(), **own}

    def _replica(self, contamination: Contamination | None) -> Replica:
        refuse_contamination(contamination)
        rows = self.rows
        QUANTILE_DRAWS.check(int(rows.copies.sum()))
        elements = np.repeat(rows.elements, rows.copies)
        weights = np.repeat(rows.weights / rows.copies, rows.copies)
        errors = _error_quantiles(np.repeat(self._residuals(), rows.copies), self.quantile)
        truth, ones = self.params.ravel()[elements], np.ones(len(elements), np.int64)

        def refit(rng: np.random.Generator) -> Fit:
            levels, ranks = dense_ranks(truth + errors(rng.random(len(truth))))
            drawn = RankedRows(elements, levels, ranks, ones, weights)
            params = lowest_minimiser(self.order, drawn, self.quantile)
            return replace(self, params=params, rows=drawn)

        source = "the fitted values, with independent continuous errors like the residuals"
        return Replica(refit, self.params, source)

    def _residuals(self) -> FloatArray:
        return self.rows.y - self.params.ravel()[self.rows.elements]


def _error_quantiles(residuals: FloatArray, quantile: float) -> Callable[[FloatArray], FloatArray]:
    """The quantile function of a continuous law like ``residuals``, which is 0 at ``quantile``.

    The residuals that the fit makes exactly zero are left out: ties with the truth would cover it.
    """
    under, over = np.sort(residuals[residuals < 0]), np.sort(residuals[residuals > 0])
    if not len(over):
        over = -under[::-1] if len(under) else np.ones(1)
    under = under if len(under) else -over[::-1]
    lower = np.linspace(0, quantile, len(under), endpoint=False)
    shares = np.concatenate([lower, np.linspace(quantile, 1, len(over) + 1)])
    values = np.concatenate([under, [0], over])
    return lambda uniform: np.interp(uniform, shares, values)
