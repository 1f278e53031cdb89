"""The result of fitting a non-increasing probability mass function on the lattice."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rootn.data.arrays import as_floats
from rootn.data.options import check_level
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.limits import (
    BAND_SHARE,
    POINTWISE_SHARE,
    block_limits,
    containing,
    warn_if_crossed,
)
from rootn.estimators.isotonic.blocks.pivots import Share
from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.fit import IsotonicFit, project, refuse_contamination
from rootn.estimators.isotonic.lattice.boxes import LatticeBoxes
from rootn.estimators.isotonic.lattice.points import LatticeSample, coordinates, tabulate
from rootn.estimators.isotonic.lattice.support import solve
from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.estimators.isotonic.samples.counts import MultinomialCells
from rootn.estimators.isotonic.surface import new_columns
from rootn.estimators.isotonic.terms import predictor_columns
from rootn.inference.display import Description
from rootn.inference.fit import Contamination, Fit, Replica
from rootn.inference.results import TestResult
from rootn.models.orders import Envelope, Order
from rootn.runtime.arrays import FloatArray, IntArray, read_only
from rootn.runtime.errors import InputError
from rootn.runtime.limits import LATTICE_DRAWS, LATTICE_TEST_CELLS
from rootn.runtime.seeds import Rng

_RARE = 4  # Sightings past which the selection of observed points no longer harms an interval.


def fit_lattice(sample: LatticeSample) -> "LatticeFit":
    support = solve(sample)
    return LatticeFit(
        params=support.pmf[support.homes],
        nobs=int(sample.counts.sum()),
        dropped=sample.dropped,
        _sample=sample,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatticeFit(Fit):
    """A non-increasing pmf on Z₊ᵈ. See `rootn.isotonic_pmf`.

    ``params`` holds its values at the observed `points`. Points between those have mass too, so it
    is `pmf` that sums to one.
    """

    _sample: LatticeSample

    _plots: ClassVar[str] = "isotonic_lattice"

    @property
    def points(self) -> IntArray:
        """The (m, d) distinct observed points, sorted."""
        return read_only(self._sample.points)

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._columns(None)["term"])

    @property
    def interval_methods(self) -> tuple[str, ...]:
        return ("block", "limit")

    @property
    def level_sets(self) -> IntArray:
        """A label for each value of ``params``: equal for the points that the fit pooled."""
        support = solve(self._sample)
        labels = support.order.level_sets(support.pmf)[support.homes]
        return np.asarray(pd.factorize(labels)[0])

    def pmf(self, points: object) -> FloatArray:
        """The probability of each lattice point: a table, or a (rows, d) array."""
        return self._pmf_at(self._read(points))

    def predict(self, new: object) -> FloatArray:
        """The same as `pmf`."""
        return self.pmf(new)

    def predict_interval(self, new: object, *, level: float = 0.95) -> FloatArray:
        """(rows, 2) confidence limits for the probability of any lattice points, seen or not."""
        return self._limits_at(self._read(new), check_level(level))

    @property
    def counts(self) -> FloatArray:
        """How often each of `points` was seen."""
        return read_only(self._sample.counts)

    @property
    def axes(self) -> tuple[str, ...]:
        """The name of each coordinate."""
        return tuple(self._sample.names)

    def conf_band(self, *, level: float = 0.95) -> FloatArray:
        """Limits that hold at all observed points at once, shaped as `conf_int`."""
        # Two ways to share the error that the sample cannot influence, and half of it for each:
        # evenly among the observations, and by weights that sum to one over the lattice.
        weights = np.prod(1 / ((self.points + 1.0) * (self.points + 2.0)), axis=1)
        errors = (1 - check_level(level)) / 4 * np.maximum(weights, 1 / self.nobs)
        low, high = self._block_limits(self.points, errors, band=True).T.copy()
        columns = list(self.points.T.copy())
        band = [self._envelope.max_below(low, columns), self._envelope.min_above(high, columns)]
        return containing(np.stack(band, axis=1), self.params)

    def test_trend(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "uniform" against "non-increasing", on the least box that holds 0 and the sample.

        No pmf is uniform on the whole lattice. The options are those of a finite order's test.
        """
        return self._on_box(self._extent).test_trend(reps=reps, rng=rng)

    def test_order(self, *, reps: int | None = None, rng: Rng = None) -> TestResult:
        """Test "non-increasing" against no restriction, on the same box as `test_trend`."""
        return self._on_box(self._extent).test_order(reps=reps, rng=rng)

    @cached_property
    def _envelope(self) -> Envelope:
        return Envelope(list(self.points.T.copy()), (False,) * self.points.shape[1])

    @cached_property
    def _boxes(self) -> LatticeBoxes:
        return LatticeBoxes(self.points, self._sample.counts)

    def _read(self, new: object) -> IntArray:
        names = list(self._sample.names)
        pairs = zip(names, new_columns(new, names, self._sample.named), strict=True)
        return np.column_stack([coordinates(as_floats(x, name), name) for name, x in pairs])

    def _pmf_at(self, points: IntArray) -> FloatArray:
        if not len(points):
            return np.empty(0)
        # An unobserved point is pooled with some observed point beyond it.
        return np.maximum(self._envelope.max_below(self.params.copy(), list(points.T.copy())), 0)

    def _limits(
        self, rows: IntArray | None, level: float, method: str, **options: Any
    ) -> FloatArray:
        chosen = slice(None) if rows is None else rows
        if method == "limit":
            return self._limit_law_limits(level, options)[chosen]
        self._refuse_unknown(options, method)
        limits = self._block_limits(self.points[chosen], (1 - level) / 2)
        return containing(limits, self.params[chosen])

    def _limit_law_limits(self, level: float, options: dict[str, Any]) -> FloatArray:
        """``level_sets`` labels the observed points, or a box from the origin that holds them."""
        given, at = options.get("level_sets"), tuple(self.points.T)
        labels = None if given is None else as_floats(given, "level_sets")
        if labels is None or labels.shape == self.params.shape:
            finite = self._on_box(self._extent)
            if labels is not None:
                alone = np.arange(-finite.params.size, 0, dtype=np.float64).reshape(self._extent)
                alone[at] = pd.factorize(labels)[0]
                labels = alone
        elif labels.ndim == len(at) and (self.points < labels.shape).all():
            finite = self._on_box(labels.shape)
        else:
            raise InputError(
                f"level_sets must label the {len(self.points):,} observed points, or a box from "
                f"the origin of shape {self._extent} or more, but its shape is {labels.shape}."
            )
        limits = finite.conf_int(level=level, method="limit", **{**options, "level_sets": labels})
        return np.asarray(limits[at])

    def _at_terms(self, terms: Sequence[str], level: float) -> FloatArray | None:
        """For a study: estimates and limits at the points that ``terms`` spell, seen or not."""
        axes = (rf"(?:{re.escape(name)}=)?(\d+)" for name in self._sample.names)
        found = list(map(re.compile(", ?".join(axes)).fullmatch, terms))
        points = np.array([match.groups() for match in found if match], np.int64)
        if len(points) < len(terms):
            return None
        return np.vstack([self._pmf_at(points), self._limits_at(points, level).T])

    def _limits_at(self, points: IntArray, level: float) -> FloatArray:
        limits = self._block_limits(points, (1 - level) / 2)
        return containing(limits, self._pmf_at(points))

    def _block_limits(
        self, points: IntArray, error: float | FloatArray, *, band: bool = False
    ) -> FloatArray:
        pivot = Share(np.empty((2, 0)), self.nobs)  # The boxes bring their own sums.

        def compute(points: IntArray, error: float | FloatArray, band: bool) -> FloatArray:
            share, rare = (BAND_SHARE, math.inf) if band else (POINTWISE_SHARE, _RARE)
            climb = partial(self._boxes.climb, points, rare=rare)
            return block_limits(pivot, climb, len(points), error, share)

        limits = compute(points, error, band)
        warn_if_crossed(limits, lambda rows, error: compute(points[rows], error, True), self.nobs)
        return limits

    @property
    def _extent(self) -> tuple[int, ...]:
        return tuple((self.points.max(axis=0) + 1).tolist())

    def _on_box(self, shape: tuple[int, ...]) -> IsotonicFit:
        """The same fit on a finite grid that holds the origin and the sample."""
        LATTICE_TEST_CELLS.check(min(math.prod(shape), 1e300), "Group the values first.")
        counts, ones = np.zeros(shape), np.ones(math.prod(shape))
        counts[tuple(self.points.T)] = self._sample.counts
        sample = MultinomialCells(counts.ravel() / self.nobs, ones, counts.ravel(), ones)
        design = ObservedOrder(Order.grid(shape, False), ones > 0)
        params = project(design.order, sample)
        return IsotonicFit(
            params=params,
            nobs=self.nobs,
            _design=design,
            _sample=sample,
            domain=Domain(design.order, "probability"),
        )

    def _columns(self, rows: IntArray | None) -> dict[str, Any]:
        chosen = np.arange(self.params.size) if rows is None else rows
        axes = [
            OrderedPredictor(*axis) for axis in zip(self._sample.names, self.points.T, strict=True)
        ]
        return {**predictor_columns(axes, chosen), "estimate": self.params[chosen]}

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns="term")

    def _outline(self) -> Description:
        return Description(
            f"Non-increasing probability mass function: {' + '.join(self._sample.names)}",
            [
                ("Distinct points", len(self.points)),
                ("Fitted mass at those", round(float(self.params.sum()), 6)),
                ("Fitted levels", len(np.unique(self.params))),
            ],
            notes=[
                "The rows are the observed points; pmf() gives the probability of any point.",
                "Each interval holds on its own; conf_band() gives limits that hold together.",
            ],
        )

    def _details(self) -> dict[str, Any]:
        model = " + ".join(self._sample.names) if self._sample.named else "lattice"
        return {"estimator": "isotonic_pmf", "model": model, "dimension": self.points.shape[1]}

    def _replica(self, contamination: Contamination | None) -> Replica:
        refuse_contamination(contamination)
        LATTICE_DRAWS.check(self.nobs)
        support = solve(self._sample)

        def refit(rng: np.random.Generator) -> LatticeFit:
            points, counts = tabulate(support.draw(self.nobs, rng), None)
            return fit_lattice(replace(self._sample, points=points, counts=counts))

        def intervals(other: Any, level: float, method: str) -> FloatArray:
            return np.asarray(other._limits_at(self.points, level))

        def estimates(other: Any) -> FloatArray:
            return np.asarray(other._pmf_at(self.points))

        return Replica(refit, self.params, "the fitted pmf", intervals, estimates)
