"""A regression together with its data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rootn.data.tables import as_table, per_row
from rootn.models.chart import Chart
from rootn.models.formula import Recipe, gather
from rootn.models.law import Units
from rootn.models.observed import Observed, Spoiler
from rootn.models.regression.responses import Response
from rootn.models.regression.whitening import Whitening
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import VALUES

ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Predictors:
    """How rows of a table become rows of `Design.x`."""

    recipe: Recipe
    offset: Recipe | None
    """None if there is no offset, or if it was given as an array."""
    estimated: BoolArray
    held: FloatArray
    """The coefficients of the columns that are not ``estimated``."""
    whitening: Whitening


@dataclass(frozen=True, eq=False)
class Design(Observed):
    """The model is y ~ response(η), with η = offset + x @ u[:p], in standardised units.

    The chart's last coordinate is the logarithm of the dispersion, if that is estimated.
    """

    response: Response
    formula: str
    x: FloatArray
    """The (n, p) predictors, whitened: ``x.T @ x / n`` was the identity for the user's rows."""
    y: FloatArray
    """The response; if it is normal, standardised by `units`."""
    offset: FloatArray | None
    trials: FloatArray | None
    counts: FloatArray | None
    """Positive; None if each row was seen once."""
    instruments: FloatArray | None
    """The (n, m) instruments, whitened."""
    instrument_basis: FloatArray | None
    """From coefficients of `instruments` to those of the user's columns."""
    units: Units
    held_dispersion: float | None
    """In standardised units."""
    coordinates: Chart
    predictors: Predictors
    has_offset: bool = False
    dropped: int = 0
    rows: IntArray | None = None
    """Each row's number in the user's data; None if that is its position."""

    @property
    def chart(self) -> Chart:
        return self.coordinates

    @property
    def label(self) -> str:
        return f"{self.formula} ({self.response.name}, {self.response.link} link)"

    @property
    def row_counts(self) -> FloatArray:
        return np.ones(len(self.y)) if self.counts is None else self.counts

    @cached_property
    def nobs(self) -> int:
        return len(self.y) if self.counts is None else int(self.counts.sum())

    @property
    def estimates_dispersion(self) -> bool:
        return len(self.chart.parameters) > int(self.x.shape[1])

    def eta(self, u: FloatArray, rows: slice | IntArray = ALL) -> FloatArray:
        eta = self.x[rows] @ u[: self.x.shape[1]]
        return eta if self.offset is None else eta + self.offset[rows]

    def extra(self, u: FloatArray, rows: slice | IntArray = ALL) -> Any:
        """What `Response` needs besides η."""
        if self.trials is not None:
            return self.trials[rows]
        return np.exp(u[-1]) if self.estimates_dispersion else self.held_dispersion or 1.0

    def rough_start(self) -> FloatArray:
        """Least squares on the link's scale, and a dispersion from the residuals."""
        target = self.response.rough_eta(self.y, 1.0 if self.trials is None else self.trials)
        target = target if self.offset is None else target - self.offset
        weighted = self.x if self.counts is None else self.x * self.counts[:, None]
        u: Any = np.linalg.lstsq(weighted.T @ self.x, target @ weighted)[0]
        if not self.estimates_dispersion:
            return np.asarray(u)
        spread = np.log(np.average((target - self.x @ u) ** 2, weights=self.counts) + 1e-200) / 2
        return np.append(u, np.clip(-2 * spread, -3, 3) if self.response.discrete else spread)

    def reweighted(self, counts: FloatArray) -> Self:
        kept = np.flatnonzero(counts)
        return replace(self._taken(kept), counts=counts[kept])

    def simulated(self, u: FloatArray, rng: np.random.Generator, spoil: Spoiler | None) -> Self:
        design = self
        if self.counts is not None:
            VALUES.check(self.nobs * self.x.shape[1], "A sample of this size cannot be simulated.")
            design = self._taken(np.repeat(np.arange(len(self.y)), self.counts.astype(np.int64)))
        y = self.response.draw(design.eta(u), design.extra(u), rng)
        if spoil is not None:
            y = self.units.standardise(spoil(self.units.restore(y), rng))
            self.response.check(y, design.trials, "The outliers", None)
        return replace(design, y=y, counts=None, dropped=0, rows=None)

    def distribution(self, u: FloatArray, edge: IntArray) -> Any:
        """Each row's fitted distribution, as one frozen scipy distribution of arrays."""
        from scipy import stats

        eta, extra = self.eta(u), self.extra(u)
        if not self.response.discrete:
            eta, extra = self.units.restore(eta), self.units.spread * extra
        elif self.estimates_dispersion and edge[-1] == 1:
            return stats.poisson(np.exp(eta))
        return getattr(stats, self.response.name)(*self.response.scipy_arguments(eta, extra))

    def predict(self, u: FloatArray, new: Any = None, offset: object = None) -> FloatArray:
        """The mean response, or the probability of a success, in the rows of ``new``."""
        if new is None and offset is not None:
            raise InputError("offset= goes with new rows.")
        eta = self.eta(u) if new is None else self._new_eta(u, new, offset)
        with np.errstate(over="ignore"):
            return np.asarray(self.units.restore(self.response.inverse_link(eta)))

    def _new_eta(self, u: FloatArray, new: Any, offset: object) -> FloatArray:
        predictors = self.predictors
        named = predictors.offset if offset is None else None
        if self.has_offset and offset is None and named is None:
            raise InputError("The model's offset was an array: give the new rows' with offset=.")
        built = predictors.recipe.apply(new := as_table(new))
        matrix = built.values
        known = matrix[:, ~predictors.estimated] @ predictors.held
        if offset is not None:
            known += gather(new, [], {"offset=": per_row(offset, new, "offset")}, "raise")[
                "offset="
            ]
        for part in (built.offset, None if named is None else named.apply(new).offset):
            known += 0.0 if part is None else part
        x = predictors.whitening.apply(matrix[:, predictors.estimated])
        return x @ u[: x.shape[1]] + known / self.units.spread

    def _taken(self, rows: IntArray) -> Self:
        fields = ("x", "y", "offset", "trials", "instruments")
        taken = {
            name: getattr(self, name)[rows] for name in fields if getattr(self, name) is not None
        }
        return replace(self, rows=rows if self.rows is None else self.rows[rows], **taken)
