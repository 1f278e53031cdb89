"""The result of isotonic regression on a finite order."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from rootn.data.options import check_level
from rootn.estimators.isotonic.blocks.cones import Cones
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.limits import (
    BAND_SHARE,
    POINTWISE_SHARE,
    block_limits,
    containing,
    warn_if_crossed,
)
from rootn.estimators.isotonic.blocks.pivots import Pivot
from rootn.estimators.isotonic.domain import NewRows
from rootn.estimators.isotonic.hypotheses import run_test
from rootn.estimators.isotonic.limit import law_on_level_sets
from rootn.estimators.isotonic.monotone import MonotoneFit
from rootn.estimators.isotonic.samples.sample import Cells, means
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Replica
from rootn.inference.results import TestResult
from rootn.models.orders import Order
from rootn.models.orders.arguments import one_each
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng


def project(order: Order, sample: Cells) -> FloatArray:
    """The isotonic fit, in the order's shape."""
    weights = None if sample.weights.min() == sample.weights.max() else sample.weights
    return order.solve(sample.y[None], weights).reshape(order.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IsotonicFit(MonotoneFit):
    """The closest function to the data that respects an order. See `rootn.isotonic`."""

    _design: ObservedOrder
    _sample: Cells

    _plots: ClassVar[str] = "isotonic"
    _title: ClassVar[str] = "Isotonic regression"
    _estimator: ClassVar[str] = "isotonic"

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block", "limit")

    @property
    def element_weights(self) -> FloatArray:
        return self._sample.weights

    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold for all elements at once, shaped as `conf_int`. They are isotonic."""
        nodes = np.flatnonzero(self._design.occupied)
        pivot = self._pivot()
        limits = np.tile(pivot.range, (self.order.poset.size, 1))
        error = (1 - check_level(level)) / (2 * len(nodes))
        limits[nodes] = self._node_limits(pivot, nodes, error, BAND_SHARE)
        low, high = limits[self.order.classes].T
        band = np.stack([self.order.max_below(low), self.order.min_above(high)], axis=1)
        return containing(band, self.params.ravel()).reshape(*self.params.shape, 2)

    def test_trend(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "all values are equal" against the order. A small p-value shows a trend.

        Where the p-value is simulated, ``pvalue_se`` is its Monte Carlo error and ``reps`` the
        number of draws, which by default suits the size of the order.
        """
        return run_test(self._sample, self._design, True, reps, rng)

    def test_order(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test the order against no restriction. A small p-value says that the order is wrong.

        The options are those of `test_trend`.
        """
        return run_test(self._sample, self._design, False, reps, rng)

    def limits_at(self, new: NewRows, level: float) -> FloatArray:
        if self.domain.only_predictor is not None:
            limits = self._limits_on_chain(new, level)
        else:
            known, limits = new.elements >= 0, np.empty((len(new), 2))
            limits[known] = self._limits(new.elements[known], level, "block")
            if not known.all():
                limits[~known] = self._limits_off_order(new.places[~known], level)
        return containing(limits, self.estimates_at(new))

    def _limits_on_chain(self, new: NewRows, level: float) -> FloatArray:
        """The lower limit of the element before each row, and the upper limit of the next."""
        predictor = self._only_predictor("A chain")
        elements = np.append(self._along(predictor), -1)  # Either end wraps round to the last.
        beside = elements[np.hstack([np.floor(new.places), np.ceil(new.places)]).astype(np.int64)]
        beside = beside if predictor.increasing else beside[:, ::-1]
        needed, where = np.unique(beside, return_inverse=True)
        limits = self._limits(needed, level, "block")[where.reshape(-1, 2), [0, 1]]
        return np.where(beside < 0, self._pivot().range, limits)

    def _limits_off_order(self, places: FloatArray, level: float) -> FloatArray:
        """The order may have merged or dropped axes, so new rows get cones of their own."""
        pivot, surface = self._pivot(), self.domain.surface
        assert surface is not None
        nodes, first = np.unique(self.order.classes, return_index=True)
        ranks = surface.upright(surface.places[first]).astype(np.int64)
        cones = Cones(ranks, self._design.occupied[nodes])
        climb = partial(cones.climb_from, pivot.stats[:, nodes], surface.upright(places))
        return block_limits(pivot, climb, len(places), (1 - level) / 2)

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        chosen = slice(None) if rows is None else rows
        if method == "limit":
            return self._limit_law_limits(level, options)[chosen]
        self._refuse_unknown(options, method)
        nodes = self.order.classes[chosen]
        limits = self._node_limits(self._pivot(), nodes, (1 - level) / 2, POINTWISE_SHARE)
        return containing(limits, self.params.ravel()[chosen])

    def _pivot(self) -> Pivot:
        return self._sample.on_nodes(self._design).pivot(self._design)

    def _node_limits(self, pivot: Pivot, nodes: IntArray, error: float, share: float) -> FloatArray:
        def compute(nodes: IntArray, error: float) -> FloatArray:
            climb = partial(self._design.climb, pivot.stats, nodes)
            return block_limits(pivot, climb, len(nodes), error, share)

        limits = compute(nodes, error)
        warn_if_crossed(limits, lambda rows, error: compute(nodes[rows], error), self.order.size)
        return limits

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
        ends = self._pivot().range
        # The law says nothing about an element without data.
        return np.where(self._design.observed[:, None], np.clip(limits, *ends), ends)

    def _outline(self) -> Description:
        facts = [("Data", self._sample.description), *self._sample.facts(), *self.domain.facts()]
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
        own = {"family": self._sample.family}
        return {"estimator": self._estimator, **self.domain.details(), **own}

    def _replica(self, contamination: Contamination | None) -> Replica:
        refuse_contamination(contamination)
        draw = self._sample.sampler(self.params.ravel(), self._design)
        source = f"the fitted values, as {self._sample.description}"
        return Replica(lambda rng: self._refit(draw(rng)), self.params, source)

    def _refit(self, sample: Cells) -> Self:
        return replace(self, params=project(self.order, sample), _sample=sample)


def refuse_contamination(contamination: Contamination | None) -> None:
    if contamination is not None:
        raise InputError("contamination= is for parametric fits, not for isotonic ones.")
