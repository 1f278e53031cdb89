"""A monotone function of one predictor, drawn as it is predicted: at the rows, and between them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.runtime.arrays import FloatArray, IntArray

_MOST_STEPS, _MOST_MARKED = 1_000, 30


@dataclass(frozen=True)
class StepLine:
    """One predictor, whose observed values alternate with the gaps between them in ``rows``.

    An order without coordinates has its elements' numbers instead, and no gaps.
    """

    domain: Domain
    rows: NewRows
    scale: parts.AxisScale
    positions: FloatArray
    """Of every element."""

    @classmethod
    def of(cls, domain: Domain, gaps: bool = True) -> Self:
        """Without ``gaps``, the function has no values between its elements."""
        if domain.surface is None:
            shown = parts.thinned(domain.order.size, _MOST_STEPS)
            numbers = np.arange(domain.order.size, dtype=np.float64)
            scale = parts.AxisScale("element", numbers[shown])
            return cls(domain, domain.at_elements(shown), scale, numbers)
        (predictor,) = domain.surface.predictors
        scale = parts.AxisScale.of(predictor, np.arange(len(predictor.levels)))
        ranks = _shown_ranks(scale.positions)
        places = (ranks.repeat(2)[:-1] + ranks.repeat(2)[1:]) / 2 if gaps else 1.0 * ranks
        labels = scale.labels and [scale.labels[rank] for rank in ranks]
        thinned = parts.AxisScale(scale.title, scale.positions[ranks], labels, scale.dated)
        rows = domain.at_places(places[:, None].astype(np.float64))
        return cls(domain, rows, thinned, scale.positions[predictor.ranks])

    def band(self, limits: FloatArray) -> FloatArray:
        """Monotone limits for each element, at ``rows``: in a gap, the outer ones of its ends."""
        if not self._has_gaps:
            return limits[self.rows.elements]
        both = limits[self.rows.elements[::2]].repeat(2, axis=0)
        low, high = np.minimum(both[:-1], both[1:])[:, 0], np.maximum(both[:-1], both[1:])[:, 1]
        return np.column_stack([low, high])

    def scatter(self, ax: Any, rows: RankedRows) -> None:
        parts.dots(ax, self.positions[rows.elements], rows.y, rows.weights, "observed")

    def curve(self, ax: Any, values: FloatArray, label: str) -> None:
        style = {"color": canvas.VERMILION, "zorder": 4}
        if self._has_gaps:
            ax.stairs(values[1::2], self.scale.positions, baseline=None, label=label, lw=2, **style)
        if self._is_marked:
            own = None if self._has_gaps else label
            # Hollow, so that an observation that the fit passes through still shows.
            ring = {
                "ms": np.clip(300 / len(self.scale.positions), 1.5, 8),
                "mfc": "none",
                "mew": 1.5,
            }
            ax.plot(self.scale.positions, self._observed(values), "o", label=own, **ring, **style)

    def shade(
        self, ax: Any, limits: FloatArray, label: str, alpha: float, bars: bool = True
    ) -> None:
        style, at = {"color": canvas.BLUE, "alpha": alpha, "zorder": 1}, self.scale.positions
        if self._has_gaps:
            low, high = limits[1::2].T
            ax.stairs(high, at, baseline=low, fill=True, label=label, lw=0, **style)
        if self._is_marked and (bars or not self._has_gaps):
            own, width = None if self._has_gaps else label, min(9.0, 260 / len(at))
            ax.vlines(at, *self._observed(limits).T, label=own, lw=width, **style)

    def finish(self, ax: Any) -> None:
        self.scale.mark(ax.xaxis)
        ax.set_ylabel(canvas.label(self.domain.response))
        ax.use_sticky_edges = False
        parts.legend(ax)

    @property
    def _has_gaps(self) -> bool:
        return len(self.rows) > len(self.scale.positions)

    @property
    def _is_marked(self) -> bool:
        return not self._has_gaps or len(self.scale.positions) <= _MOST_MARKED

    def _observed(self, values: FloatArray) -> FloatArray:
        return values[::2] if self._has_gaps else values


def _shown_ranks(positions: FloatArray) -> IntArray:
    """Spread by rank and by position, so that no wide step stands for several narrow ones."""
    count = len(positions)
    if count <= _MOST_STEPS:
        return np.arange(count)
    across = np.searchsorted(positions, np.linspace(positions[0], positions[-1], _MOST_STEPS))
    beside = np.concatenate([across - 1, across]).clip(0, count - 1)
    return np.union1d(parts.thinned(count, _MOST_STEPS), beside)
