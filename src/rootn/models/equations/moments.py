"""The equations of a mean and of a quantile."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rootn.data.arrays import as_floats
from rootn.data.options import check_number
from rootn.models.chart import Chart, Parameter
from rootn.models.equations.base import Equations, EquationSlopes
from rootn.models.equations.ranks import Ranks, heavy_tie
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError

# A range must lie within this factor of 1, and its square within floating point's reach.
_WIDEST, _WIDEST_SQUARED = 1e300, 1e150


@dataclass(frozen=True)
class Quantile:
    """What `quantile` returns."""

    q: float


def quantile(q: float) -> Quantile:
    """The ``q`` quantile as a model for `empirical_likelihood` and `el_test`.

    Its equation is 1{x ≤ θ} − q, so the ratio is a binomial one and the interval runs between two
    observations. Nothing is assumed of the distribution, though a standard error needs a density.

    Examples
    --------
    >>> import rootn as rn
    >>> fit = rn.empirical_likelihood(rn.quantile(0.5), range(1, 32))
    >>> fit.params, fit.conf_int()
    (array([16.]), array([[10., 22.]]))
    """
    number = check_number(q, "q")
    if not 0 < number < 1:
        raise InputError(f"q must lie between 0 and 1, such as 0.5 for the median, not {number:g}.")
    return Quantile(number)


@dataclass(frozen=True, eq=False)
class _OfColumns(Equations):
    """One parameter and one equation for each column. The chart is at their centres and spreads."""

    x: FloatArray
    """Shape (m, n), in any memory order."""
    labels: tuple[str, ...]
    coordinates: Chart | None = None
    """None until they are needed, as a single test has no use for them."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    @property
    def width(self) -> int:
        return len(self.x)

    @property
    def chart(self) -> Chart:
        return self.coordinates or self._fitted_chart

    def checked(self, values: object, option: str) -> dict[int, float]:
        if not isinstance(values, Mapping):
            listed = np.atleast_1d(as_floats(values, option))
            if listed.shape == (self.width,):
                return dict(enumerate(listed.tolist()))
        return self._chart_at(np.zeros(self.width), np.ones(self.width)).checked(values, option)

    def take(self, rows: IntArray, sampling: Sampling) -> Self:
        return replace(self, sampling=sampling, x=self.x[:, rows], coordinates=self.chart)

    def detached(self) -> Self:
        other = copy(self)  # With all that has been worked out.
        vars(other)["x"] = np.array(self.x, order="C")
        return other

    @abstractmethod
    def _origin_and_unit(self) -> tuple[FloatArray, FloatArray]: ...

    @cached_property
    def _fitted_chart(self) -> Chart:
        return self._chart_at(*self._origin_and_unit())

    def _chart_at(self, origin: FloatArray, unit: FloatArray) -> Chart:
        ends = np.full(self.width, np.inf)
        return Chart(tuple(map(Parameter, self.names)), origin, np.diag(unit), -ends, ends)

    def _require_spread(self) -> None:
        for name, low, high in zip(self.names, self.x.min(axis=1), self.x.max(axis=1), strict=True):
            if low == high:
                raise EstimationError(f"The data for {name} have no spread: all are {low:.12g}.")
            if not 1 / _WIDEST < high - low < _WIDEST:
                raise InputError(f"The data for {name} are too large or small for floating point.")


class Mean(_OfColumns):
    """g = x − θ."""

    label = "mean"

    @property
    def averaged(self) -> FloatArray:
        return self.x

    def values(self, u: FloatArray) -> FloatArray:
        # In two steps, so that a move too small to show in a large θ still counts.
        g = self.at(self.chart.origin)
        g -= (self.chart.basis @ u)[:, None]
        return g

    def at(self, theta: FloatArray) -> FloatArray:
        return np.subtract(self.x, theta[:, None], order="C")

    def expand(
        self, u: FloatArray, g: FloatArray, multiplier: FloatArray, weights: FloatArray
    ) -> EquationSlopes:
        slopes = -self.chart.basis
        gradients = np.broadcast_to((multiplier @ slopes)[:, None], g.shape)
        return EquationSlopes(gradients, slopes * weights.sum(), np.zeros_like(slopes))

    def _origin_and_unit(self) -> tuple[FloatArray, FloatArray]:
        self._require_spread()
        share = self.share if self.sampling.weights is None else self.sampling.share
        gaps = self.x - (origin := self.x @ share)[:, None]
        return origin, np.abs(gaps, out=gaps) @ share


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleQuantile(_OfColumns):
    """g = 1{x ≤ θ} − q."""

    q: float
    alone: bool
    """Whether no equation joins it. Nothing is then searched for, and the chart starts at zero."""

    @property
    def label(self) -> str:
        return f"{self.q:g} quantile"

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks.of(self.q, self.x[0], self.sampling.multipliers)

    def values(self, u: FloatArray) -> FloatArray:
        return self.at(self.chart.params(u))

    def at(self, theta: FloatArray) -> FloatArray:
        """On a value that many rows share, as many count as below it as the quantile needs."""
        below, tied = self.x <= theta[0], self.x == theta[0]
        if tied[0] @ self.sampling.row_counts < heavy_tie(self.q, self.sampling.nobs):
            return np.asarray(below - self.q)
        share = self.sampling.share
        surplus = (below[0] @ share - self.q) / (tied[0] @ share)
        return np.asarray(below - self.q - tied * min(max(surplus, 0.0), 1.0))

    def _origin_and_unit(self) -> tuple[FloatArray, FloatArray]:
        """Alone, no estimate or limit may differ from an observation by a rounding."""
        self._require_spread()
        ranks = self.ranks
        if not (ranks.values[-1] - ranks.values[0]) / ranks.spread < _WIDEST_SQUARED:
            raise InputError("The data span too many orders of magnitude for floating point.")
        origin = 0.0 if self.alone else ranks.estimate
        return np.array([origin]), np.array([2.0 ** round(np.log2(ranks.spread))])
