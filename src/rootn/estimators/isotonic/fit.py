"""The result of isotonic regression on a finite order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from rootn.data.arrays import as_floats, refuse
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
from rootn.estimators.isotonic.hypotheses import run_test
from rootn.estimators.isotonic.limit import law_on_level_sets
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.estimators.isotonic.samples.sample import Cells, means
from rootn.estimators.isotonic.surface import Surface
from rootn.estimators.isotonic.terms import element_terms, predictor_columns
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Fit, Replica
from rootn.inference.results import TestResult
from rootn.models.orders import Order
from rootn.models.orders.arguments import one_each
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng


def project(order: Order, sample: Cells) -> FloatArray:
    """The isotonic fit, in the order's shape."""
    weights = None if sample.weights.min() == sample.weights.max() else sample.weights
    return order.solve(sample.y[None], weights).reshape(order.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IsotonicFit(Fit):
    """The closest function to the data that respects an order. See `rootn.isotonic`."""

    _design: ObservedOrder
    _sample: Cells
    _response: str
    _formula: str | None = None
    _predictors: tuple[OrderedPredictor, ...] = ()
    """Those of the formula, with a key for each element."""

    _plots: ClassVar[str] = "isotonic"
    _title: ClassVar[str] = "Isotonic regression"
    _estimator: ClassVar[str] = "isotonic"
    _symbol: ClassVar[str] = "f"

    @property
    def order(self) -> Order:
        """The order on the elements of ``params``."""
        return self._design.order

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._columns(None)["term"])

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block", "limit")

    @property
    def level_sets(self) -> IntArray:
        """A label for each value of ``params``: equal for the elements that the fit pooled.

        A level set is a connected piece of the order on which the fit is constant. These are the
        fit's own; the truth's are usually fewer, so do not give them to ``method="limit"``.
        """
        return read_only(self._level_sets)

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

    def predict(self, new: object) -> FloatArray:
        """The fit at new rows: a table of the predictors, or an array with a column for each.

        It is the midpoint of the largest fitted value at or below the row and the smallest at or
        above; a missing side takes the fit's minimum or maximum. So it is monotone, and equals the
        fit at observed rows. The rows of a chain or a grid are indices, which may be fractional;
        those of a graph are the numbers of its elements.
        """
        if self._surface is None:
            return self.params.ravel()[self._elements(new)]
        return self._predict_at(self._surface, self._surface.locate(new))

    def predict_interval(self, new: object, *, level: float = 0.95) -> FloatArray:
        """(rows, 2) confidence limits for the true function at new rows, given as to `predict`.

        They are for the mean, not for a new observation. Where no data lie above a row, or below,
        that side has no limit: it is infinite, or the end of the response's range.
        """
        if self._surface is None:
            return self._limits(self._elements(new), check_level(level), "block")
        return self._limits_at(self._surface, self._surface.locate(new), check_level(level))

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

    @cached_property
    def _level_sets(self) -> IntArray:
        return self.order.level_sets(self.params)

    @cached_property
    def _surface(self) -> Surface | None:
        """None for an order without coordinates."""
        order = self.order
        if self._formula is not None:
            return Surface(self._predictors, named=True)
        if order.kind in ("chain", "grid"):
            columns = tuple(np.indices(order.shape).reshape(-1, order.size))
            names = [f"axis {axis}" for axis in range(len(columns))]
        elif order.columns is not None:
            columns, names = order.columns, [f"column {axis}" for axis in range(order.dimension)]
        else:
            return None
        axes = zip(names, columns, order.increasing, strict=True)
        return Surface(tuple(OrderedPredictor(*axis) for axis in axes), named=False)

    def _elements(self, new: object) -> IntArray:
        numbers, size = as_floats(new, "new").ravel(), self.order.size
        unknown = (numbers != np.floor(numbers)) | (numbers < 0) | (numbers >= size)
        refuse(unknown, numbers, "new", f"must be elements of the order, from 0 to {size - 1}")
        return numbers.astype(np.int64)

    def _predict_at(self, surface: Surface, places: FloatArray) -> FloatArray:
        if not len(places):
            return np.empty(0)
        return surface.envelope.midpoint(self.params.ravel(), list(places.T.copy()))

    def _limits_at(self, surface: Surface, places: FloatArray, level: float) -> FloatArray:
        pivot = self._pivot()
        if len(surface.predictors) == 1:
            limits = self._limits_between(surface, places, level, pivot.range)
        else:
            elements = surface.elements_at(places)
            known, limits = elements >= 0, np.empty((len(places), 2))
            limits[known] = self._limits(elements[known], level, "block")
            # The order may have merged or dropped axes, so new rows get cones of their own.
            nodes, first = np.unique(self.order.classes, return_index=True)
            ranks = surface.upright(surface.places[first]).astype(np.int64)
            cones, stats = Cones(ranks, self._design.occupied[nodes]), pivot.stats[:, nodes]
            apexes = surface.upright(places[~known])
            limits[~known] = block_limits(
                pivot, lambda up: cones.climb_from(stats, apexes, up), len(apexes), (1 - level) / 2
            )
        return containing(limits, self._predict_at(surface, places))

    def _limits_between(
        self, surface: Surface, places: FloatArray, level: float, ends: tuple[float, float]
    ) -> FloatArray:
        """On a chain: the lower limit of the element before a place, and the upper of the next."""
        (predictor,) = surface.predictors
        elements = np.full(len(predictor.levels) + 1, -1)  # Either end wraps round to the last.
        elements[predictor.ranks] = np.arange(self.order.size)
        beside = elements[np.hstack([np.floor(places), np.ceil(places)]).astype(np.int64)]
        beside = beside if predictor.increasing else beside[:, ::-1]
        needed, where = np.unique(beside, return_inverse=True)
        limits = self._limits(needed, level, "block")[where.reshape(-1, 2), [0, 1]]
        return np.where(beside < 0, ends, limits)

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

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        chosen = np.arange(self.params.size) if rows is None else rows
        if self._formula is None:
            leading = {"term": element_terms(self._symbol, self.params.shape, chosen)}
        else:
            leading = predictor_columns(self._predictors, chosen)
        return {**leading, "estimate": self.params.ravel()[chosen]}

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self._formula is None else table.drop(columns="term")

    def _outline(self) -> Description:
        order, empty = self.order, int(np.count_nonzero(~self._design.observed))
        facts: list[tuple[str, object]] = [("Data", self._sample.description)]
        facts += self._sample.facts()
        if self._formula is None:
            facts.append(("Order", f"{order.kind} of {' × '.join(f'{n:,}' for n in order.shape)}"))
        else:
            facts += [(way.capitalize(), ", ".join(names)) for way, names in self._ways() if names]
            facts.append(("Distinct rows", order.size))
        if empty:
            facts.append(("Without data", empty))
        values = len(np.unique(self.params))
        notes = ["Each interval holds on its own; conf_band() gives limits that hold together."]
        if values == 1 and order.size > 1:
            notes.append("The fit is constant. If the data fall, the direction may be wrong.")
        notes.append("The intervals assume the order, which test_order() or --test checks.")
        title = self._title if self._formula is None else f"{self._title}: {self._formula}"
        return Description(title, [*facts, ("Fitted levels", values)], notes=notes)

    def _ways(self) -> list[tuple[str, list[str]]]:
        ways = (("increasing", True), ("decreasing", False))
        return [(way, [p.name for p in self._predictors if p.increasing == up]) for way, up in ways]

    def _details(self) -> dict[str, Any]:
        details = {"estimator": self._estimator, "model": self._formula or self.order.kind}
        directions = {} if self._formula is None else dict(self._ways())
        return {**details, "family": self._sample.family, "shape": self.params.shape, **directions}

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
