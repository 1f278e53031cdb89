"""The result of isotonic regression on a finite order."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from rootn.data.options import check_level
from rootn.estimators.isotonic.blocks.choice import band_limits, pointwise_limits
from rootn.estimators.isotonic.blocks.cones import Cones
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.ladder import Climb
from rootn.estimators.isotonic.blocks.limits import CONTRADICTION, block_limits, containing
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.estimators.isotonic.contradiction import MOST_TESTED, contradicts_order
from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.hypotheses import run_test
from rootn.estimators.isotonic.limit import law_on_level_sets
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.samples.arithmetic import means
from rootn.estimators.isotonic.samples.cells import CellData
from rootn.estimators.isotonic.samples.counts import CountCells
from rootn.estimators.isotonic.samples.dispersion import Dispersion
from rootn.estimators.isotonic.samples.normal import NormalCells
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Replica
from rootn.inference.results import TestResult
from rootn.models.orders import Order
from rootn.models.orders.arguments import one_each
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError, quiet, warn
from rootn.runtime.seeds import Rng

# Enough elements to meet any wide stretch that is out of order, and few enough to print at once.
_SPOT_CHECKS = 100


def project(order: Order, sample: CellData) -> FloatArray:
    """The isotonic fit, in the order's shape."""
    weights = None if sample.weights.min() == sample.weights.max() else sample.weights
    return order.solve(sample.y[None], weights).reshape(order.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IsotonicFit(MonotoneFit):
    """The closest function to the data that respects an order. See `rootn.isotonic`."""

    _design: ObservedOrder
    _sample: CellData

    _plots: ClassVar[str] = "isotonic"
    _title: ClassVar[str] = "Isotonic regression"
    _estimator: ClassVar[str] = "isotonic"

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block",) if self._sample.is_clustered else ("block", "limit")

    @property
    def element_weights(self) -> FloatArray:
        return self._sample.weights

    @property
    def family(self) -> str:
        """The law of the response: "normal" for measurements, "binomial" or "poisson"."""
        return self._sample.family

    @property
    def cell_means(self) -> FloatArray:
        """What was projected: each element's own mean, proportion or rate; NaN without data."""
        return np.where(self._design.observed, self._sample.y, np.nan).reshape(self.params.shape)

    @property
    def dispersion(self) -> float | None:
        """The variance of counts over their law's, as given or estimated; None if it is neither."""
        if isinstance(self._sample, CountCells) and self._sample.known_dispersion is not None:
            return self._sample.known_dispersion
        return None if self._dispersion is None else self._dispersion.pooled

    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold for all elements at once, shaped as `conf_int`. They are isotonic."""
        limits = band_limits(self._pivot, self._design, (1 - check_level(level)) / 2)
        low, high = limits[self.order.classes].T
        band = np.stack([self.order.max_below(low), self.order.min_above(high)], axis=1)
        return containing(band, self.params.ravel()).reshape(*self.params.shape, 2)

    def test_trend(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "all values are equal" against the order. A small p-value shows a trend.

        Where the p-value is simulated, ``pvalue_se`` is its Monte Carlo error and ``reps`` the
        number of draws, which by default suits the size of the order.
        """
        return self._test(True, reps, rng)

    def test_order(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test the order against no restriction. A small p-value says that the order is wrong.

        The options are those of `test_trend`.
        """
        return self._test(False, reps, rng)

    def limits_at(self, new: NewRows, level: float) -> FloatArray:
        if self.domain.only_predictor is not None:
            limits = self._limits_on_chain(new, level)
        else:
            known, limits = new.elements >= 0, np.empty((len(new), 2))
            limits[known] = self._limits(new.elements[known], level, "block")
            if not known.all():
                cones, count = self._cones_from(new.places[~known]), int(np.count_nonzero(~known))
                limits[~known] = block_limits(self._pivot, cones, count, (1 - level) / 2)
        return containing(limits, self.estimates_at(new))

    def _limits_on_chain(self, new: NewRows, level: float) -> FloatArray:
        """The lower limit of the element before each row, and the upper limit of the next."""
        predictor = self._only_predictor("A chain")
        elements = np.append(self._along(predictor), -1)  # Either end wraps round to the last.
        beside = elements[np.hstack([np.floor(new.places), np.ceil(new.places)]).astype(np.int64)]
        beside = beside if predictor.increasing else beside[:, ::-1]
        needed, where = np.unique(beside, return_inverse=True)
        limits = self._limits(needed, level, "block")[where.reshape(-1, 2), [0, 1]]
        return np.where(beside < 0, self._pivot.range, limits)

    def _cones_from(self, places: FloatArray) -> Climb:
        """The order may have merged or dropped axes, so new rows get cones of their own."""
        pivot, surface = self._pivot, self.domain.surface
        assert surface is not None
        nodes, first = np.unique(self.order.classes, return_index=True)
        ranks = surface.upright(surface.places[first]).astype(np.int64)
        cones = Cones(ranks, self._design.occupied[nodes])
        return partial(cones.climb_from, pivot.stats[:, nodes], surface.upright(places))

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        chosen = slice(None) if rows is None else rows
        if method == "limit":
            return self._limit_law_limits(level, options)[chosen]
        self._refuse_unknown(options, method)
        nodes = self.order.classes[chosen]
        limits = pointwise_limits(self._pivot, self._design, nodes, (1 - level) / 2)
        return containing(limits, self.params.ravel()[chosen])

    @cached_property
    def _pivot(self) -> Pivot:
        return self._sample.on_nodes(self._design).pivot(self._design)

    @cached_property
    def _dispersion(self) -> Dispersion | None:
        if not isinstance(self._sample, CountCells):
            return None
        return self._sample.on_nodes(self._design).dispersion(self._design)

    def _test(self, trend: bool, reps: int | None, rng: Rng) -> TestResult:
        return run_test(self._sample, self._design, trend, reps, rng, self._dispersion)

    def _limit_law_limits(self, level: float, options: dict[str, Any]) -> FloatArray:
        labels = options.pop("level_sets", None)
        draws = {name: options.pop(name) for name in ("reps", "rng") if name in options}
        self._refuse_unknown(options, "limit")
        if labels is None:
            raise InputError(
                'method="limit" needs level_sets=, the true level sets, known before seeing the '
                "data. Intervals at estimated level sets do not cover."
            )
        sample, fit = self._sample, self.params.ravel()
        groups = pd.factorize(one_each(labels, "level_sets", self.params.shape))[0]
        truth = means(fit, sample.weights, groups, fit.size)[groups]
        spread = sample.spread(truth, self._design)
        law = law_on_level_sets(self.order, labels, spread.covariance, sample.weights)
        tail = (1 - level) / 2
        studentised = special.stdtrit(spread.df, tail) / special.ndtri(tail)
        errors = law.quantile([1 - tail, tail], **draws).reshape(-1, 2)
        limits = fit[:, None] - (errors * studentised) * spread.unit
        ends = self._pivot.range
        # The law says nothing about an element without data.
        return np.where(self._design.observed[:, None], np.clip(limits, *ends), ends)

    def _describe(self, **options: Any) -> Description:
        return with_order_check(partial(super()._describe, **options), self._contradicts_order)

    def _contradicts_order(self) -> bool:
        if self._design.is_chain or self.order.size <= MOST_TESTED:
            return contradicts_order(self._sample, self._design, self._dispersion)
        return self._limits_cross()

    def _limits_cross(self) -> bool:
        """At elements spread over the order, as a summary shows only the first and last."""
        with quiet() as crossed:
            self._limits(
                np.arange(0, self.order.size, self.order.size // _SPOT_CHECKS + 1), 0.95, "block"
            )
        return bool(crossed)

    def _outline(self) -> Description:
        sample = self._sample
        facts = [("Data", sample.description), *sample.facts(self._design), *self.domain.facts()]
        if sample.rows is not None:
            clusters = f"{sample.rows.cluster_count:,} clusters"
            facts.append(("Taken as independent", clusters if sample.is_clustered else "rows"))
        if empty := int(np.count_nonzero(~self._design.observed)):
            facts.append(("Without data", empty))
        values = len(np.unique(self.params))
        notes = ["Each interval holds on its own; conf_band() gives limits that hold together."]
        if values == 1 and self.order.size > 1:
            notes.append("The fit is constant. If the data fall, the direction may be wrong.")
        notes.append("The intervals assume the order, which test_order() or --test checks.")
        title = self.domain.title(self._title)
        return Description(title, [*facts, ("Fitted levels", values)], notes=notes)

    def _details(self) -> dict[str, Any]:
        own: dict[str, Any] = {"family": self.family}
        if self.family in ("binomial", "poisson"):
            own["dispersion"] = self.dispersion
        if self._sample.rows is not None and self._sample.is_clustered:
            own["clusters"] = self._sample.rows.cluster_count
        return {"estimator": self._estimator, **self.domain.details(), **own}

    def _replica(self, contamination: Contamination | None) -> Replica:
        refuse_contamination(contamination)
        sampler = self._sample.sampler(self.params.ravel(), self._design)
        source = f"the fitted values, as {sampler.errors}"
        return Replica(lambda rng: self._refit(sampler.draw(rng)), self.params, source)

    def _refit(self, sample: CellData) -> Self:
        flags = flags_of(sample, self.domain)
        return replace(self, params=project(self.order, sample), _sample=sample, _flags=flags)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, which is several times larger than the fit."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def with_order_check(
    describe: Callable[[], Description], contradicted: Callable[[], bool]
) -> Description:
    """A summary, with one warning and a note if its limits crossed or the test says so."""
    with quiet() as crossed:
        described = describe()
        if not (crossed or contradicted()):
            return described
    warn(CONTRADICTION)
    return replace(described, notes=[CONTRADICTION, *described.notes])


def flags_of(sample: CellData, domain: Domain) -> dict[str, str]:
    flags = {}
    if isinstance(sample, NormalCells) and len(cells := sample.dominated()):
        first = domain.columns(cells[:1], "f")["term"][0]
        others = f" and of {len(cells) - 1:,} more" * (len(cells) > 1)
        flags["dominated"] = (
            f"A few extreme rows make up most of the variance of the cell {first}{others}. The "
            "limits allow for skewness, but may still be too short on the long side. More rows, "
            "or quantile=, would help."
        )
    if sample.rows is not None and sample.rows.cluster_count == 1:
        flags["one_cluster"] = "All rows are in one cluster, so nothing limits the error."
    return flags


def refuse_contamination(contamination: Contamination | None) -> None:
    if contamination is not None:
        raise InputError("contamination= is for parametric fits, not for isotonic ones.")
