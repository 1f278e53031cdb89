"""What can be predicted of a row's distribution: its mean, a quantile, or a chance of survival."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp

from rootn.models.chart import Parameter
from rootn.models.families.base import BaseFamily, Theta
from rootn.models.law import Coordinates, Law
from rootn.models.observation import log_tail, taken
from rootn.models.support import support_ends
from rootn.runtime.arrays import FloatArray, IntArray

# Where the upper tail is nearer to 1 than this, the lower one has more digits.
_NEARLY_ALL = 1e-2
# How far a count's smooth quantile may pass a whole number by rounding alone.
_ROUNDING = 1e-9


class Quantity(ABC):
    """One number for each row, from the rows' `Coordinates`. Callers silence NumPy's warnings."""

    name: str
    stepped = False
    """Whether it takes whole values only, and so has no slope."""

    def __init__(self, law: Law, at: FloatArray) -> None:
        """``at`` has each row's probability or time, for a quantity that needs one."""
        self.law, self.at = law, at
        self.range = Parameter(self.name, *support_ends(law.family, law.chart.held))
        """The values that it can take."""

    @abstractmethod
    def __call__(self, w: Coordinates) -> FloatArray:
        """In the user's units."""

    @abstractmethod
    def linked(self, w: Coordinates) -> FloatArray:
        """On a scale without ends, where it is smooth and nearer to linear."""

    @abstractmethod
    def unlinked(self, values: FloatArray) -> FloatArray:
        """From that scale to the user's; it never falls."""

    @property
    def coordinate(self) -> int | None:
        """The one coordinate that it depends on, if that is known without trying."""
        return 0 if len(self.law.free) == 1 else None

    def around(self, w: Coordinates) -> Self:
        """The same function near ``w``, without any kink that differences would stumble on."""
        return self

    def take(self, rows: IntArray | slice) -> Self:
        part = copy(self)
        part.at = self.at[rows]
        return part


class _Place(Quantity):
    """A place on the response's axis. It is linked by its distances from the support's ends."""

    def __init__(self, law: Law, at: FloatArray) -> None:
        super().__init__(law, at)
        ends = (law.units.standardise(end) for end in (self.range.lower, self.range.upper))
        self._standard = Parameter(self.name, *ends)

    @abstractmethod
    def _standardised(self, theta: Theta) -> Any: ...

    def __call__(self, w: Coordinates) -> FloatArray:
        return self._by_rows(self.law.units.restore(self._standardised(self.law.theta(w))))

    def linked(self, w: Coordinates) -> FloatArray:
        return self._by_rows(self._standard.link_rows(self._standardised(self.law.theta(w))))

    def unlinked(self, values: FloatArray) -> FloatArray:
        return np.asarray(self.law.units.restore(self._standard.unlink_rows(values)))

    def _by_rows(self, values: Any) -> FloatArray:
        return values if np.shape(values) == self.at.shape else np.full(self.at.shape, values)


class RowMean(_Place):
    """For binomial counts, the probability."""

    name = "mean"

    def __init__(self, law: Law, size: int) -> None:
        super().__init__(law, np.broadcast_to(0.0, size))
        self.is_main = law.main is not None and law.main.is_mean
        """Whether it is what a regression's formula acts on."""
        self._is_share = law.family.binomial
        if self._is_share:
            self.range = Parameter(self.name, 0, 1)
        role = "loc" if law.main is None or self._is_share else law.main.quantity.role
        self.origin = 0.0 if role == "loc" else law.units.centre
        self.unit = 1.0 if role in ("loc", "scale") else law.units.spread
        """From the main quantity to the mean, where the user holds ``loc`` or ``scale``."""

    @property
    def coordinate(self) -> int | None:
        return self.law.main_index if self.is_main else super().coordinate

    def __call__(self, w: Coordinates) -> FloatArray:
        if self.is_main:
            return self._by_rows(self.of_main(w[self.law.main_index]))
        if self._is_share:
            return self._by_rows(self._standardised(self.law.theta(w)) / self.law.held.get("n", 1))
        return super().__call__(w)

    def of_main(self, coordinate: Any) -> Any:
        """From the main coordinate alone, so that an infinite one gives an exact end."""
        law, j = self.law, self.law.main_index
        quantity = law.main_quantity(law.chart.origin[j] + law.chart.basis[j, j] * coordinate)
        return self.origin + self.unit * quantity

    def _standardised(self, theta: Theta) -> Any:
        return self.law.family.mean(theta)


class RowQuantile(_Place):
    """The value below which each row's share ``at`` of its distribution lies."""

    name = "quantile"

    def __init__(self, law: Law, at: FloatArray) -> None:
        super().__init__(law, at)
        self.stepped = law.family.discrete
        self._counts: FloatArray | None = None
        """For counts, the lower of the two neighbours that `linked` is tied to, if it is."""

    def linked(self, w: Coordinates) -> FloatArray:
        """For counts, where a line through the normal scores of two neighbours reaches ``at``.

        That passes a whole number exactly where the quantile steps.
        """
        if not self.stepped:
            return super().linked(w)
        theta, size = self.law.theta(w), len(self.at)
        counts = self._neighbours(theta) if self._counts is None else self._counts
        twice = taken(theta, np.tile(np.arange(size), 2))
        scores = normal_scores(self.law.family, np.append(counts, counts + 1), twice)
        below, above = scores.reshape(2, size)
        return np.asarray(counts + (ndtri(self.at) - below) / (above - below))

    def around(self, w: Coordinates) -> Self:
        if not self.stepped:
            return self
        tied = copy(self)
        tied._counts = self._neighbours(self.law.theta(w))
        return tied

    def take(self, rows: IntArray | slice) -> Self:
        part = super().take(rows)
        part._counts = None if self._counts is None else self._counts[rows]
        return part

    def _neighbours(self, theta: Theta) -> FloatArray:
        """The greatest count has no finite score, nor has the one before the least."""
        below = np.minimum(self._standardised(theta) - 1, self._standard.upper - 2)
        return np.asarray(np.maximum(below, self._standard.lower))

    def unlinked(self, values: FloatArray) -> FloatArray:
        if not self.stepped:
            return super().unlinked(values)
        counts = self.law.units.restore(np.ceil(values - _ROUNDING))
        return np.asarray(counts.clip(self.range.lower, self.range.upper) + 0.0)

    def _standardised(self, theta: Theta) -> Any:
        return self.law.family.quantile(self.at, 1 - self.at, theta)


class Survival(Quantity):
    """The chance of exceeding each row's value ``at``. It is linked by the probit."""

    name = "survival"

    def __init__(self, law: Law, at: FloatArray) -> None:
        super().__init__(law, at)
        self.range = Parameter(self.name, 0, 1)

    def __call__(self, w: Coordinates) -> FloatArray:
        return self.unlinked(self.linked(w))

    def linked(self, w: Coordinates) -> FloatArray:
        law = self.law
        x = law.units.standardise(self.at)
        return -normal_scores(law.family, np.floor(x) if law.family.discrete else x, law.theta(w))

    def unlinked(self, values: FloatArray) -> FloatArray:
        return np.asarray(ndtr(values))


def normal_scores(family: BaseFamily, x: FloatArray, theta: Theta) -> FloatArray:
    """Φ⁻¹(F(x)), with all its digits in either tail."""
    above = np.minimum(log_tail(family, x, theta, 1), 0)
    scores = -ndtri_exp(above)
    if len(low := np.flatnonzero(above > -_NEARLY_ALL)):
        scores[low] = ndtri_exp(log_tail(family, x[low], taken(theta, low), -1))
    return np.asarray(scores)
