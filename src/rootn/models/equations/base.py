"""Equations together with their data, as functions of a chart's coordinates."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from rootn.models.chart import Chart
from rootn.models.equations.instruments import Instruments
from rootn.models.equations.ranks import Ranks
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, IntArray

# A power of two, so that a parameter far from zero moves by exactly this many of its units.
_STEP = 2.0**-12
# With more parameters, mixed differences cost more than the iterations that they save.
_MOST_FOR_HESSIAN = 6


Jacobians = Callable[[IntArray], FloatArray]
"""From some rows to their own derivatives, (rows, m, q)."""


class EquationSlopes(NamedTuple):
    """The derivatives of m equations in q coordinates, for a multiplier λ and row weights r."""

    gradients: FloatArray
    """Of each row's λᵀg, (q, n)."""
    jacobian: FloatArray
    """Σ r ∂g/∂u, (m, q)."""
    hessian: FloatArray
    """Σ r ∂²(λᵀg)/∂u², (q, q). It only speeds a descent, and may be left at zero."""


@dataclass(frozen=True, eq=False)
class Equations(ABC):
    """m functions of each of n rows. Callers silence NumPy's warnings."""

    sampling: Sampling
    given: int
    """The number of rows that the user gave."""

    has_natural_chart = True
    """Whether the data supply an origin and units; if not, `centred` moves the chart."""

    has_cusps = False
    """Whether the slopes are known to be unbounded, even where no row happens to show it."""

    @property
    @abstractmethod
    def chart(self) -> Chart: ...

    @property
    @abstractmethod
    def label(self) -> str:
        """The model, as a summary names it."""

    @property
    @abstractmethod
    def width(self) -> int:
        """m."""

    @abstractmethod
    def values(self, u: FloatArray) -> FloatArray:
        """Shape (m, n), in C order. Any that is not finite makes ``u`` infeasible."""

    @property
    def parts(self) -> tuple["Equations", ...]:
        """The model's own equations, then any that were added."""
        return (self,)

    @property
    def names(self) -> tuple[str, ...]:
        return self.chart.names

    @property
    def averaged(self) -> FloatArray | None:
        """The (m, n) values whose means the parameters are, if the equations say just that."""
        return None

    @property
    def ranks(self) -> Ranks | None:
        """The data in order, if the equations say just that the parameter is their quantile."""
        return None

    @property
    def row_model(self) -> RowModel | None:
        """The model whose score the equations are, or begin with."""
        return None

    @property
    def instruments(self) -> Instruments | None:
        return None

    @cached_property
    def share(self) -> FloatArray:
        """Each row's share of the observations."""
        sampling = self.sampling
        if sampling.counts is None:
            return np.full(sampling.size, 1 / sampling.size)
        return sampling.counts / sampling.nobs

    def at(self, theta: FloatArray) -> FloatArray:
        """`values` at parameters in the user's units."""
        return self.values(self.chart.locate(theta))

    def checked(self, values: object, option: str) -> dict[int, float]:
        """The user's values of the parameters, by position."""
        return self.chart.checked(values, option)

    def take(self, rows: IntArray, sampling: Sampling) -> Self:
        """The same model and chart, on these rows."""
        return replace(self, sampling=sampling)

    def reweighted(self, counts: FloatArray) -> Self:
        """With the rows seen ``counts`` times; unseen ones leave."""
        return self.take(*self.sampling.reweighted(counts))

    def resampled(self, rng: np.random.Generator, factors: FloatArray) -> "Equations":
        """On units drawn from a world in which each row is ``factors`` times as likely.

        Rows that depend on each other are drawn together, and so take those as weights.
        """
        sampling = self.sampling
        if sampling.dependence is None:
            return self.take(*sampling.resample(rng, sampling.row_counts * factors))
        weights = factors if sampling.weights is None else factors * sampling.weights
        if self.width > len(self.chart.low):
            sampling = replace(sampling, weights=weights)
        return Stacked.of(list(self.parts)).take(*sampling.resample(rng))

    def detached(self) -> Self:
        """With a copy of whatever it shares with the user."""
        return self

    def centred(self, u: FloatArray, unit: FloatArray) -> Self:
        """On a chart with this origin and unit, if the model has no natural one."""
        return self

    def hints(self, rng: np.random.Generator) -> FloatArray:
        """Points worth a look when nothing says where the parameters lie, (k, q)."""
        return np.empty((0, len(self.chart.low)))

    def multiplier(self, theta: FloatArray, inner: FloatArray) -> FloatArray:
        """From a multiplier of `values` to that of the equations in the user's units."""
        return inner

    def check_jacobian(self, u: FloatArray) -> None:
        """Refuse derivatives that the user gave, if differences contradict them."""
        return

    def facts(self) -> list[tuple[str, object]]:
        held = ", ".join(f"{name} = {value:.12g}" for name, value in self.chart.held.items())
        return [("Held", held)] * bool(held) + self.sampling.facts()

    def expand(
        self, u: FloatArray, g: FloatArray, multiplier: FloatArray, weights: FloatArray
    ) -> EquationSlopes:
        """By central differences around ``g``, the values at ``u``; one-sided beside a wall."""
        size = len(u)
        gradients, jacobian = np.empty((size, g.shape[1])), np.empty((len(g), size))
        hessian, moves = np.zeros((size, size)), _STEP * np.eye(size)
        rises, curved = np.zeros(size), size <= _MOST_FOR_HESSIAN and multiplier.any()
        for j in range(size):
            slope, ahead = self._difference(u, g, j)
            gradients[j], jacobian[:, j] = multiplier @ slope, slope @ weights
            if ahead is None:
                curved = False
            elif curved:
                rises[j] = multiplier @ (ahead @ weights)
                hessian[j, j] = 2 * (rises[j] - multiplier @ jacobian[:, j])
        for j, k in combinations(range(size if curved else 0), 2):
            if (both := self._change(u + moves[j] + moves[k], g)) is not None:
                hessian[j, k] = hessian[k, j] = multiplier @ (both @ weights) - rises[j] - rises[k]
        return EquationSlopes(gradients / _STEP, jacobian / _STEP, curved * hessian / _STEP**2)

    def jacobians(self, u: FloatArray) -> Jacobians:
        g = self.values(u)
        each = np.array([self._difference(u, g, j)[0] for j in range(len(u))]).T
        return lambda rows: each[rows] / _STEP

    def _difference(
        self, u: FloatArray, g: FloatArray, j: int
    ) -> tuple[FloatArray, FloatArray | None]:
        """The change for a step in coordinate j; and the one ahead, if that is a central one."""
        chart, move = self.chart, _STEP * (np.arange(len(u)) == j)
        ahead = self._change(u + move, g) if u[j] + _STEP <= chart.high[j] else None
        behind = self._change(u - move, g) if u[j] - _STEP >= chart.low[j] else None
        if ahead is not None:
            return (ahead, None) if behind is None else ((ahead - behind) / 2, ahead)
        return g * np.nan if behind is None else -behind, None

    def _change(self, u: FloatArray, g: FloatArray) -> FloatArray | None:
        change = self.values(u) - g
        return change if np.isfinite(change.sum()) else None


@dataclass(frozen=True, eq=False)
class Stacked(Equations):
    """A model's equations and any further ones, on one chart, times the rows' weights."""

    stacked: tuple[Equations, ...]

    @classmethod
    def of(cls, parts: list[Equations]) -> Self:
        return cls(parts[0].sampling, parts[0].given, tuple(parts))

    @property
    def parts(self) -> tuple[Equations, ...]:
        return self.stacked

    @property
    def chart(self) -> Chart:
        return self.parts[0].chart

    @property
    def label(self) -> str:
        return " + ".join(part.label for part in self.parts)

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @property
    def row_model(self) -> RowModel | None:
        return self.parts[0].row_model

    @property
    def averaged(self) -> FloatArray | None:
        return None if self.parts[1:] else self.parts[0].averaged

    @property
    def ranks(self) -> Ranks | None:
        return None if self.parts[1:] else self.parts[0].ranks

    @property
    def instruments(self) -> Instruments | None:
        return None if self.parts[1:] else self.parts[0].instruments

    def values(self, u: FloatArray) -> FloatArray:
        return self._weighted([part.values(u) for part in self.parts])

    def at(self, theta: FloatArray) -> FloatArray:
        return self._weighted([part.at(theta) for part in self.parts])

    def take(self, rows: IntArray, sampling: Sampling) -> Self:
        return self.of([part.take(rows, sampling) for part in self.parts])

    def detached(self) -> Self:
        return self.of([part.detached() for part in self.parts])

    def centred(self, u: FloatArray, unit: FloatArray) -> Self:
        if self.parts[0].has_natural_chart:
            return self
        return self.of([part.centred(u, unit) for part in self.parts])

    def multiplier(self, theta: FloatArray, inner: FloatArray) -> FloatArray:
        return np.concatenate([part.multiplier(theta, inner[own]) for part, own in self._spans()])

    def expand(
        self, u: FloatArray, g: FloatArray, multiplier: FloatArray, weights: FloatArray
    ) -> EquationSlopes:
        if self.sampling.weights is not None:
            g, weights = g / self.sampling.weights, weights * self.sampling.weights
        each = [part.expand(u, g[own], multiplier[own], weights) for part, own in self._spans()]
        gradients, jacobians, hessians = zip(*each, strict=True)
        by_rows = self._weighted([sum(gradients[1:], gradients[0])])
        return EquationSlopes(by_rows, np.vstack(jacobians), np.sum(hessians, axis=0))

    def jacobians(self, u: FloatArray) -> Jacobians:
        each, weights = [part.jacobians(u) for part in self.parts], self.sampling.weights

        def stacked(rows: IntArray) -> FloatArray:
            own = np.concatenate([jacobians(rows) for jacobians in each], axis=1)
            return own if weights is None else own * weights[rows, None, None]

        return stacked

    def _weighted(self, parts: list[FloatArray]) -> FloatArray:
        values = np.concatenate(parts)
        return values if self.sampling.weights is None else values * self.sampling.weights

    def _spans(self) -> list[tuple[Equations, slice]]:
        spans, begin = [], 0
        for part in self.parts:
            spans.append((part, slice(begin, begin := begin + part.width)))
        return spans
