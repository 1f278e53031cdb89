"""The one parametric model: a family, a predictor for each parameter, and rows of data.

A sample is the case in which every predictor is a constant.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rootn.data.tables import as_table
from rootn.models.chart import AT_BOUND, Chart
from rootn.models.families.base import Theta
from rootn.models.formula import Recipe
from rootn.models.law import Law
from rootn.models.observation import Observations, taken
from rootn.models.predictors import Linear, Predictors
from rootn.models.sampling import Sampling
from rootn.models.statement import Statement
from rootn.models.support import support_ends
from rootn.models.terms import CHANGE, Terms, pieces
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError

# A step that no search would take by chance.
_ODD_STEP = 0.37


@dataclass(frozen=True, eq=False)
class RowModel:
    """It owns its arrays, and never changes. Callers silence NumPy's warnings."""

    law: Law
    predictors: Predictors
    observations: Observations
    sampling: Sampling
    chart: Chart
    """From the point u that is searched for to the parameters that are reported."""
    response: str | None = None
    """The name of what was observed, if it has one."""
    statement: Statement = field(default_factory=Statement)
    strict: bool = True
    """Whether values outside the support are refused."""
    unpooled: NDArray[Any] | None = None
    """Where equal counts were pooled into one row each, the values in the user's order."""
    source: "RowModel | None" = None
    """The user's own rows, which the formulas' recipes hold, if these were taken from them."""

    @property
    def label(self) -> str:
        """The model, as a summary names it."""
        name, statement = self.law.family.name, self.statement
        return f"{statement.formula} ({name}, {statement.link} link)" if self.main else name

    @property
    def nobs(self) -> int:
        return self.sampling.nobs

    @property
    def main(self) -> Linear | None:
        """The main formula's predictor, whose coefficients come first in u."""
        return self.predictors.linear[self.law.main_index]

    @property
    def main_width(self) -> int:
        """How many of the first entries of u set the main quantity; one for a sample's level."""
        return 1 if self.main is None else int(self.main.x.shape[1])

    @cached_property
    def recipes(self) -> list[Recipe]:
        """Of the formulas, the main one first."""
        linear = filter(None, [self.main, *self.predictors.linear])
        return list(dict.fromkeys(own.encoder.recipe for own in linear))

    @cached_property
    def columns(self) -> dict[str, Any]:
        """The user's columns that the formulas and the offset read."""
        recipes = filter(None, [*self.recipes, self.statement.offset])
        return {name: column for own in recipes for name, column in own.frame.items()}

    @cached_property
    def array_offset(self) -> FloatArray | None:
        """``offset=``, if that was an array or a number."""
        if not self.statement.has_offset_array:
            return None
        import pandas as pd

        own = self.source or self
        return -own.offset_change(pd.DataFrame(self.columns, range(own.sampling.size)), 0.0)

    def offset_change(self, new: Any, offset: object = None) -> FloatArray:
        """How far the main linear predictor's known part moves, with ``new`` for the rows' own."""
        main, moved = self.main, self.new_predictors(new, offset).linear[self.law.main_index]
        if main is None or main.offset is None or moved is None or moved.offset is None:
            return np.zeros(self.sampling.size)
        return (moved.offset - main.offset) * main.encoder.unit

    @property
    def is_binary(self) -> bool:
        """Whether each row is one trial."""
        trials = self.predictors.trials
        most = self.law.held.get("n", 0) if trials is None else trials.max()
        return self.law.family.binomial and bool(most <= 1)

    @property
    def is_normal_linear(self) -> bool:
        """Whether the rows are exact and normal, with a linear mean and one scale."""
        law, linear = self.law, self.predictors.linear
        usual = law.conversion is None and all(each is None for each in linear[1:])
        mean_only = self.main is None or law.chart.names[0] == "loc"
        return law.family.name == "norm" and self.observations.plain and usual and mean_only

    @property
    def own_rows(self) -> Predictors:
        """What is predicted where no new rows are given: each row, or a sample's one law."""
        return self.predictors if self.main else self.predictors.take(slice(1))

    @property
    def naming(self) -> str:
        """Whether the user knows an observation by its "row", or as in a sample by its "value"."""
        return "row" if self.main else "value"

    @cached_property
    def pieces(self) -> list[Self]:
        """The rows in parts that fit the processor's cache."""
        parts = list(pieces(self.sampling.size, 1 if self.predictors.constant else 4))
        return [self] if len(parts) == 1 else [self.take(part) for part in parts]

    @cached_property
    def log_spread(self) -> float:
        """How far the standardised log-likelihood exceeds that in the user's units."""
        exact = 1 - self.sampling.share @ self.observations.censored
        return float(self.nobs * exact * math.log(self.law.units.spread))

    @property
    def informative_size(self) -> float:
        """The number of rows, or for counts of known variance that of the trials or events."""
        family, counts, trials = self.law.family, self.sampling.row_counts, self.predictors.trials
        if family.binomial:
            return float(
                self.nobs * self.law.held.get("n", 1) if trials is None else counts @ trials
            )
        return self.nobs + (float(counts @ self.outline()[0]) if family.poisson else 0.0)

    def is_proper(self, u: FloatArray) -> bool:
        """Whether the density integrates to 1, as a user's own may not."""
        return self.law.analytic or self.law.family.proper(taken(self.theta(u), 0))

    def require_proper(self, u: FloatArray, need: str) -> None:
        """Also some way off, since a search can run to the one place where the integral is 1."""
        if not self.law.analytic:
            chart, linked = self.chart, self.chart.linked(u)
            at_edge = chart.bounded & (np.abs(linked) > AT_BOUND)
            inner = u - np.linalg.solve(chart.basis, np.where(at_edge, linked, 0))
            for point in (u, *(inner + _ODD_STEP * np.eye(len(u))).clip(chart.low, chart.high)):
                self.law.family.require_proper(taken(self.theta(point), 0), need)

    def theta(self, u: FloatArray) -> Theta:
        """The rows' standardised parameters."""
        return self.law.theta(self.predictors.values(u))

    def log_likelihoods(self, u: FloatArray) -> FloatArray:
        return self.observations.log_likelihoods(self.law, self.predictors.values(u))

    def terms(self, u: FloatArray, change: float = CHANGE) -> Terms:
        """Each row's log-likelihood, with its derivatives in the row's own coordinates."""
        return self.observations.terms(self.law, self.predictors.values(u), change)

    def outline(self) -> tuple[FloatArray, FloatArray]:
        """A standardised value for every row and its share of the sample: what starts go by."""
        seen, law = self.observations, self.law
        if seen.upper is None:
            return seen.x, self.sampling.share
        x = law.units.standardise(seen.stand_ins(support_ends(law.family, law.chart.held)))
        return np.round(x) if law.family.discrete else x, self.sampling.share

    def edges(self, edge: IntArray) -> dict[str, int]:
        """The family's constant parameters that are at an edge of the search, with the side."""
        pairs = zip(self.predictors.linear, self.predictors.blocks, strict=True)
        return self.law.edges(np.array([0 if each else edge[at.start] for each, at in pairs]))

    def take(self, rows: IntArray | slice, sampling: Sampling | None = None) -> Self:
        return replace(
            self,
            predictors=self.predictors.take(rows),
            observations=self.observations.take(rows),
            sampling=sampling or self.sampling.take(rows),
            source=(self.source or self) if self.main else None,
            unpooled=None,
        )

    def reweighted(self, counts: FloatArray) -> Self:
        """The same model and chart, with the rows seen ``counts`` times."""
        return self.take(*self.sampling.reweighted(counts))

    def resampled(self, rng: np.random.Generator) -> Self:
        """The same model and chart, on independent units drawn with replacement."""
        return self.take(*self.sampling.resample(rng))

    def mixed(self, coordinate: int, mixing: FloatArray) -> Self:
        """The same model, where one predictor's old entries of u are ``mixing`` times the new."""
        linear, block = list(self.predictors.linear), self.predictors.blocks[coordinate]
        own, basis = linear[coordinate], self.chart.basis.copy()
        assert own is not None
        linear[coordinate], basis[:, block] = own.mixed(mixing), basis[:, block] @ mixing
        predictors = replace(self.predictors, linear=tuple(linear))
        return replace(self, predictors=predictors, chart=replace(self.chart, basis=basis))

    def new_predictors(self, new: Any, offset: object = None) -> Predictors:
        """The predictors of the rows of a table, without their trials."""
        if self.main is None:
            raise InputError(
                "A sample's fit has one distribution, so it takes no new rows. For its quantiles "
                "or its chances of survival, give quantile= or survival=."
            )
        statement, new = self.statement, as_table(new)
        linear = []
        for own in self.predictors.linear:
            if own is not None:
                matrix = own.encoder.recipe.apply(new)
                size = len(matrix.values)
                shift = statement.new_offset(new, offset, size) if own is self.main else None
                own = own.encoder.linear(matrix, shift)
            linear.append(own)
        return Predictors(size, tuple(linear), self.predictors.blocks)

    def shared_law(self, u: FloatArray, edge: IntArray) -> Any:
        """The frozen scipy distribution of rows that are all alike."""
        return self.law.freeze(self.predictors.values(u), self.edges(edge))

    def distribution(self, u: FloatArray, edge: IntArray) -> Any:
        """The frozen scipy distribution, with an entry for each row of a regression."""
        w = self.predictors.values(u)
        if self.main is not None:
            w[self.law.main_index] = np.full(self.sampling.size, w[self.law.main_index])
        return self.law.freeze(w, self.edges(edge))

    def facts(self, u: FloatArray) -> list[tuple[str, object]]:
        """What a summary says of the model."""
        seen, counts = self.observations, self.sampling.row_counts
        facts: list[tuple[str, object]] = []
        if self.law.main is not None:
            facts.append(("The formula acts on", self.law.main.quantity.name))
            facts += [("Counted as 1", self.statement.success)] * bool(self.statement.success)
        if seen.upper is not None:
            facts.append(("Censored", int(counts @ seen.censored)))
        if seen.entry is not None:
            facts.append(("Entered late", int(counts @ (seen.entry > -np.inf))))
        if held := ", ".join(f"{name} = {value:.12g}" for name, value in self.chart.held.items()):
            facts.append(("Held", held))
        return [*facts, *self.law.family.extras(self.chart.named(u)), *self.sampling.facts()]

    def require_spread(self) -> None:
        """Refuse data from which no family of this size could have an estimate."""
        seen, count, name = self.observations, len(self.law.free), self.law.family.name
        lower, upper = seen.lower, seen.lower if seen.upper is None else seen.upper
        for limits, side in ((upper, "right"), (lower, "left")):
            if seen.upper is not None and np.isinf(limits).all():
                raise EstimationError(
                    f"Every observation is censored on the {side}, so no estimate exists."
                )
        main = self.main
        if count == 1 or lower.max() > upper.min() or (main and main.offset is not None):
            return
        if seen.upper is None:
            raise EstimationError(
                f"The data have no spread: every value is {lower[0]:.12g}, so the {count} "
                f"parameters of {name} have no estimate."
            )
        if not self.law.family.discrete:
            raise EstimationError(
                f"The data show no spread: every observation could be {lower.max():.12g}, so the "
                f"{count} parameters of {name} have no estimate. Hold one with fixed=."
            )

    def recorded(self, lower: FloatArray, upper: FloatArray, entry: Any) -> Observations:
        """Observations with these limits, less any that say no more than the support or entry."""
        family, exact = self.law.family, lower == upper
        if not family.discrete:
            least, most = support_ends(family, self.law.chart.held)
            lower = np.where(~exact & (lower <= least), -np.inf, lower)
            upper = np.where(~exact & (upper >= most), np.inf, upper)
        if entry is not None:
            lower = np.maximum(lower, entry + family.discrete)
        return Observations.between(self.law.units, lower, upper, entry)


def tabulate(values: Any, counts: FloatArray | None) -> tuple[FloatArray, FloatArray]:
    """The distinct whole numbers in order, and how often each was seen."""
    least, most = values.min(), values.max()
    if -(2**52) < least <= most < 2**52 and most - least < 4 * len(values) + 1000:
        shift = 0 if 0 <= least < 1000 else int(least)
        totals = np.bincount(
            (values - shift if shift else values).astype(np.intp, copy=False), counts
        )
        seen = np.flatnonzero(totals)
        return seen.astype(np.float64) + shift, totals[seen].astype(np.float64)
    if counts is None:
        distinct, totals = np.unique(values, return_counts=True)
    else:
        distinct, places = np.unique(values, return_inverse=True)
        totals = np.bincount(places, counts)
    return distinct.astype(np.float64), totals.astype(np.float64)
