"""The covariates of a formula, and the partly linear model of all strata together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rootn.data.tables import column_names, is_table, name_key
from rootn.estimators.isotonic.adjustment.coefficients import Coefficients
from rootn.estimators.isotonic.adjustment.estimators import PartialLinearDesign, Stratum
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.hypotheses import check_reps, named_result
from rootn.estimators.isotonic.nulls import NullLaw, PValue
from rootn.estimators.isotonic.reading import LocatedRows, take_rows
from rootn.estimators.isotonic.responses import ResponseRows
from rootn.estimators.isotonic.samples.arithmetic import unit_of
from rootn.estimators.isotonic.samples.worlds import LEAST_RESIDUALS, MOST_ROWS
from rootn.inference.results import TestResult
from rootn.models.formula import Recipe, caller_scope, gather, parse
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng, generator

# Each draw of a test is a fit of its own, so there are this many rows in all, within these bounds.
_SIMULATED_ROWS, _LEAST_DRAWS, _MOST_DRAWS = 1_000_000, 199, 999


class CovariateTerms:
    """The terms of ``adjust=``, and the rows of the table on which they are complete."""

    def __init__(self, text: object, table: object, missing: str) -> None:
        (self.side,) = parse(text, "adjust=", response=False, scope=caller_scope())
        if self.side.has_offset:
            raise InputError("adjust= takes no offset(). Subtract it from the response.")
        self.rows = gather(table, [self.side], {}, missing)

    @property
    def places(self) -> FloatArray:
        """For each row of the table, its place among the complete rows; NaN if it has none."""
        rows = self.rows
        places = np.full(rows.size + rows.dropped, np.nan)
        places[slice(None) if rows.kept is None else rows.kept] = np.arange(rows.size)
        return places


@dataclass(frozen=True, eq=False)
class PartialLinearModel:
    design: PartialLinearDesign
    y: FloatArray
    recipe: Recipe
    means: FloatArray
    scales: FloatArray
    """Each covariate is its mean, plus this times its column of the design."""

    @classmethod
    def of(cls, parts: Sequence[LocatedRows], terms: CovariateTerms) -> Self:
        """Each part has its `CovariateTerms.places` in the column "adjust"."""
        seen = [ResponseRows(part.rows, part.response).measurements() for part in parts]
        if sum(rows.copies.sum() for rows in seen) > max(MOST_ROWS, terms.rows.size):
            raise InputError(f"With adjust=, counts must sum to {MOST_ROWS:,} at most.")
        if name_key(parts[0].domain.response) in map(name_key, terms.rows.columns):
            raise InputError("adjust= must not use the response.")
        seen = [rows.expanded() for rows in seen]
        strata, places, start = [], [], 0
        for part, rows in zip(parts, seen, strict=True):
            order, elements = part.domain.order, part.elements[rows.cells]
            design = ObservedOrder(order, np.bincount(elements, minlength=order.size) > 0)
            strata.append(
                Stratum(part.domain, design, slice(start, start + len(elements)), elements)
            )
            places.append(part.rows["adjust"][rows.cells].astype(np.int64))
            start += len(elements)
        matrix = terms.side.matrix(take_rows(terms.rows, np.concatenate(places)))
        names = [name for name in matrix.names if name != "Intercept"]
        if not names:
            raise InputError('adjust= must name a covariate, as in "age + C(site)".')
        weights = np.concatenate(
            [
                part.rows.columns.get("weights", np.ones(part.rows.size))[rows.cells]
                for part, rows in zip(parts, seen, strict=True)
            ]
        )
        weights = weights / unit_of(weights)
        values = _covariates(matrix)
        means = np.average(values, axis=0, weights=weights / weights.sum())
        centred = (values - means) * np.sqrt(weights)[:, None]
        units = np.array([unit_of(column) for column in centred.T])
        lengths = np.linalg.norm(centred / units, axis=0)
        scales = units * np.where(lengths > 0, lengths, 1)
        design_of_all = PartialLinearDesign(strata, weights, centred / scales, names)
        return cls(
            design_of_all, np.concatenate([rows.y for rows in seen]), matrix.recipe, means, scales
        )

    @cached_property
    def unit(self) -> float:
        return unit_of(self.y)

    @cached_property
    def origin(self) -> float:
        return float(np.median(self.y / self.unit))

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.design, self.design.roots * (self.y / self.unit - self.origin))

    @cached_property
    def effects(self) -> FloatArray:
        """What the covariates add to each row, against their means."""
        design = self.design
        return self.unit * (design.covariates @ self.coefficients.estimates) / design.roots

    @cached_property
    def adjusted(self) -> FloatArray:
        return self.y - self.effects

    def table(self, level: float) -> pd.DataFrame:
        found, factors = self.coefficients, self.unit / self.scales
        pooled, own, _ = found.errors(self.design.by_bins)
        low, high = found.limits((1 - level) / 2).T
        columns = {"estimate": found.estimates, "std_error": np.sqrt(np.maximum(pooled, own))}
        columns |= {"conf_low": low, "conf_high": high}
        scaled = {name: values * factors for name, values in columns.items()}
        return pd.DataFrame({"term": list(self.design.names), **scaled})

    def references(self, new: object, predictors: Sequence[str]) -> FloatArray | None:
        """(p, rows) covariates of ``new`` on the design's scale; None if it names none of them."""
        needed = set(map(name_key, self.recipe.columns)) - set(map(name_key, predictors))
        if not is_table(new) or needed.isdisjoint(map(name_key, column_names(new))):
            return None
        return np.asarray((_covariates(self.recipe.apply(new)) - self.means) / self.scales).T

    def sampler(self, functions: Sequence[FloatArray]) -> Callable[[np.random.Generator], Self]:
        """New responses about each stratum's function, with errors shaped as the residuals."""
        design, found = self.design, self.coefficients
        pairs = zip(functions, design.strata, strict=True)
        truth = np.concatenate([f[stratum.elements] for f, stratum in pairs]) + self.effects
        shape = found.residuals[design.freedoms > 0.5]
        has_shape = len(shape) >= LEAST_RESIDUALS and shape.std() > 0
        scale = self.unit * np.sqrt(found.variance) / design.roots

        def draw(rng: np.random.Generator) -> Any:
            if not has_shape:
                return replace(self, y=rng.normal(truth, scale))
            errors = (rng.choice(shape, len(truth)) - shape.mean()) / shape.std()
            return replace(self, y=truth + scale * errors)

        return draw

    def test(self, trend: bool, reps: int | None, rng: Rng) -> TestResult:
        """Under normal errors and a constant f, neither statistic depends on b or on σ."""
        design, size = self.design, len(self.y)
        labels = np.repeat(np.arange(len(design.strata)), [len(s.elements) for s in design.strata])
        flat = np.linalg.qr(design.centred(design.covariates, labels))[0]

        def statistic(y: FloatArray) -> float:
            y = design.centred(y[:, None], labels)[:, 0]
            y = y - flat @ (flat.T @ y)
            left, noise = design.residuals(y, design.covariates), design.bin_residuals(y)
            if trend:
                return float(max(1 - left @ left / (y @ y), 0))
            return float(left @ left / (noise @ noise) * self.coefficients.df)

        with np.errstate(all="ignore"):
            observed = float(np.nan_to_num(statistic(self.coefficients.y)))
        draws = check_reps(reps) or int(np.clip(_SIMULATED_ROWS // size, _LEAST_DRAWS, _MOST_DRAWS))
        if observed < 1e-12:
            return named_result(trend, 0.0, PValue(1.0))
        random = generator(rng)

        def simulate(count: int) -> FloatArray:
            return np.array([statistic(random.standard_normal(size)) for _ in range(count)])

        first = design.strata[0]
        null = NullLaw(first.design.order, first.elements, design.weights, draws, random)
        return named_result(trend, observed, null.simulated(simulate, observed))


def _covariates(matrix: Any) -> FloatArray:
    """Without the intercept, which f holds."""
    return np.asarray(matrix.values[:, [name != "Intercept" for name in matrix.names]])
