"""How each row was observed: exactly or between limits, and perhaps only past a time of entry."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import roots_laguerre

from rootn.models.families.base import BaseFamily, Theta
from rootn.models.law import Coordinates, Law, stack_shape
from rootn.models.terms import CHANGE, Terms
from rootn.models.units import Units
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

# A range with less than this share of its tail loses digits as a difference of two tails.
_NARROW = 1e-3
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


@dataclass(frozen=True, eq=False)
class Observations:
    """Values in the user's units. A range of counts includes both of its ends."""

    units: Units
    lower: FloatArray
    """Each row's value, or its lower limit."""
    upper: FloatArray | None = None
    """Equal to ``lower`` in an exact row; None if all are exact."""
    entry: FloatArray | None = None
    """What a row had to exceed to be seen at all; −∞ where that says nothing."""

    @classmethod
    def between(
        cls, units: Units, lower: FloatArray, upper: FloatArray | None, entry: FloatArray | None
    ) -> "Observations":
        censored = upper is not None and (lower != upper).any()
        truncated = entry is not None and entry.max() > -np.inf
        return cls(units, lower, upper if censored else None, entry if truncated else None)

    @classmethod
    def standardised(cls, units: Units, x: FloatArray) -> "Observations":
        """Exact values known in standard units, where a far origin has not rounded them."""
        seen = cls(units, units.restore(x))
        vars(seen)["x"] = x
        return seen

    @property
    def plain(self) -> bool:
        """Whether no row is censored or truncated."""
        return self.upper is None and self.entry is None

    @cached_property
    def censored(self) -> BoolArray:
        return np.zeros(len(self.lower), bool) if self.upper is None else self.lower != self.upper

    @cached_property
    def x(self) -> FloatArray:
        """`lower`, standardised as a `Law` takes it."""
        return np.asarray(self.units.standardise(self.lower))

    def stand_ins(self, ends: tuple[float, float] = (-np.inf, np.inf)) -> FloatArray:
        """A value for each row: a range's middle, or its one limit within the ``ends``."""
        if self.upper is None:
            return self.lower
        lower, upper = np.maximum(self.lower, ends[0]), np.minimum(self.upper, ends[1])
        bounded = np.where(np.isinf(upper), lower, lower / 2 + upper / 2)
        return np.where(np.isinf(lower), upper, bounded)

    def take(self, rows: IntArray | slice) -> "Observations":
        fields = ("lower", "upper", "entry")
        return replace(self, **{k: v[rows] for k in fields if (v := getattr(self, k)) is not None})

    def log_likelihoods(self, law: Law, w: Coordinates) -> FloatArray:
        if self.plain:
            return law.logpdf(self.x, w)
        values, theta = np.zeros(len(self.lower)), law.theta(w)
        for part in self._parts:
            values[part.rows] += part.sign * part.values(law, taken(theta, part.rows))
        return values

    def terms(self, law: Law, w: Coordinates, change: float = CHANGE) -> Terms:
        """`log_likelihoods` with their derivatives in ``w``."""
        if self.plain:
            return law.terms(self.x, w, change)
        size, free = len(self.lower), len(law.free)
        shape = stack_shape(w, size)
        terms = Terms(np.zeros(shape), np.zeros((free, *shape)), np.zeros((free, free, *shape)))
        for part in self._parts:
            rows = part.rows
            taken_w = [v.take(rows, axis=-1) if np.shape(v)[-1:] == (size,) else v for v in w]
            for total, own in zip(terms, part.terms(law, taken_w, change), strict=True):
                for whole, row in zip(
                    total.reshape(-1, size), own.reshape(-1, len(rows)), strict=True
                ):
                    whole[rows] = row if part.sign > 0 else whole[rows] - row
        return terms

    def differenced(self, law: Law) -> bool:
        """Whether some derivatives come from differences."""
        if self.plain or not law.analytic:
            return not law.analytic
        return any(not part.has_formulas(law) for part in self._parts)

    @cached_property
    def _parts(self) -> list["_Exact"]:
        """Each kind of row, then the chances of entry, which divide the others."""
        exact = np.flatnonzero(~self.censored)
        parts = [_Exact(exact, self.x[exact])]
        if self.upper is not None:
            above = np.flatnonzero(self.upper == np.inf)
            within = np.flatnonzero(self.censored & (self.upper < np.inf))
            upper, widths = self.units.standardise(self.upper[within]), self.upper - self.lower
            parts.append(_Above(above, self.x[above]))
            parts.append(_Within(within, self.x[within], upper, widths[within] / self.units.spread))
        if self.entry is not None:
            late = np.flatnonzero(self.entry > -np.inf)
            parts.append(_Above(late, self.units.standardise(self.entry[late]), sign=-1))
        return [part for part in parts if len(part.rows)]


def taken(values: Coordinates, rows: Any) -> list[Any]:
    """Some rows of coordinates or parameters, of which some may be the same in all."""
    return [value[rows] if np.ndim(value) else value for value in values]


def log_tail(family: BaseFamily, x: FloatArray, theta: Theta, side: int) -> FloatArray:
    """The family's tail above (1) or below (-1); from its density where that underflows."""
    tails = np.array(family.log_tail(x, theta, upper=side > 0))
    if not len(lost := np.flatnonzero((tails == -np.inf) & np.isfinite(x))):
        return tails
    least, most = family.support(taken(theta, lost))
    lost = lost[(x[lost] > least) & (x[lost] < most)]
    if not len(lost):
        return tails
    x, theta = x[lost], taken(theta, lost)
    if family.discrete:
        points, log_weights = x + (side > 0) + side * np.arange(256.0)[:, None], np.zeros(1)
    else:  # So far out, the density falls nearly exponentially.
        step, (nodes, weights) = 1e-6 * (np.abs(x) + 1e-3), roots_laguerre(12)
        length = step / (family.logpdf(x, theta) - family.logpdf(x + side * step, theta))
        points = x + side * np.outer(nodes, length)
        log_weights = np.log(np.outer(weights * np.exp(nodes), length))
    tails[lost] = np.logaddexp.reduce(np.fmax(family.logpdf(points, theta) + log_weights, -np.inf))
    return tails


class _Exact:
    """Rows of one kind, at standardised places ``x``, whose log-likelihoods have this ``sign``."""

    def __init__(self, rows: IntArray, x: FloatArray, sign: int = 1) -> None:
        self.rows, self.x, self.sign = rows, x, sign

    def values(self, law: Law, theta: Theta) -> FloatArray:
        return law.family.logpdf(self.x, theta)

    def terms(self, law: Law, w: Coordinates, change: float) -> Terms:
        return law.terms(self.x, w, change)

    def has_formulas(self, law: Law) -> bool:
        return True


class _Above(_Exact):
    def values(self, law: Law, theta: Theta) -> FloatArray:
        # A censored count may equal its limit, but one that entered exceeds its entry.
        return log_tail(law.family, self.x - law.family.discrete * (self.sign > 0), theta, 1)

    def terms(self, law: Law, w: Coordinates, change: float) -> Terms:
        formulas = law.family.survival_formulas(self.x, law.theta(w)) if law.analytic else None
        if formulas is None:
            return law.differenced(lambda theta: self.values(law, theta), w, change)
        return law.chained(formulas, w, len(self.x))

    def has_formulas(self, law: Law) -> bool:
        return type(law.family).survival_formulas is not BaseFamily.survival_formulas


class _Within(_Exact):
    def __init__(self, rows: IntArray, x: FloatArray, upper: FloatArray, widths: FloatArray):
        super().__init__(rows, x)
        self._upper, self._widths = upper, widths

    def values(self, law: Law, theta: Theta) -> FloatArray:
        family, lower, upper = law.family, self.x - law.family.discrete, self._upper
        # Each range is a difference of two tails, taken on the side where they are small.
        inner, outer = log_tail(family, lower, theta, 1), np.empty(len(lower))
        left = inner > -np.log(2)
        if not left.all():
            outer[~left] = log_tail(family, upper[~left], taken(theta, ~left), 1)
        if left.any():
            own = taken(theta, left)
            inner[left], outer[left] = (log_tail(family, x[left], own, -1) for x in (upper, lower))
        result = inner + np.log(-np.expm1(outer - inner))
        if not family.discrete and len(narrow := np.flatnonzero(outer - inner > -_NARROW)):
            widths, own = self._widths[narrow], taken(theta, narrow)
            first, second = (family.logpdf(lower[narrow] + at * widths, own) for at in _GAUSS)
            integral = np.logaddexp(first, second) + np.log(widths / 2)
            result[narrow] = np.where(abs(first - second) < 10 * _NARROW, integral, result[narrow])
        return np.asarray(result)

    def terms(self, law: Law, w: Coordinates, change: float) -> Terms:
        return law.differenced(lambda theta: self.values(law, theta), w, change)

    def has_formulas(self, law: Law) -> bool:
        return False
