"""Monotone quantiles: steps over the rows for one predictor, and heat maps for more."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rootn.data.options import check_level
from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.quantiles import QuantileFit
from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.runtime.arrays import FloatArray

_MOST_STEPS, _MOST_CELLS, _MOST_MARKED = 1_000, 40, 30


def draw(fit: QuantileFit, ax: Any, *, level: float = 0.95) -> Any:
    level, name = check_level(level), f"{parts.percent(fit.quantile)} quantile"
    if has_maps(fit.domain):
        grid = MapGrid.of(fit.domain)
        low, high = fit.limits_at(grid.rows, level).T
        fitted, quantity = fit.estimates_at(grid.rows), f"{name} of {fit.domain.response}"
        return grid.draw(ax, np.stack([low, fitted, high]), parts.layer_names(level), quantity)
    ax, line = canvas.panels(ax, size=(6.4, 4.2)).item(), StepLine.of(fit.domain)
    line.scatter(ax, fit.rows)
    limits, fitted = fit.limits_at(line.rows, level), fit.estimates_at(line.rows)
    line.curve(ax, fitted, name)
    ends = parts.view(ax, limits)
    line.shade(ax, np.clip(limits, *ends), f"{parts.percent(level)} intervals", 0.2)
    ax.set_ylim(ends)
    line.finish(ax)
    return ax


def has_maps(domain: Domain) -> bool:
    return domain.surface is not None and len(domain.surface.predictors) > 1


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
    def of(cls, domain: Domain) -> Self:
        if domain.surface is None:
            shown = parts.thinned(domain.order.size, _MOST_STEPS)
            numbers = np.arange(domain.order.size, dtype=np.float64)
            scale = parts.AxisScale("element", numbers[shown])
            return cls(domain, domain.at_elements(shown), scale, numbers)
        (predictor,) = domain.surface.predictors
        scale = parts.AxisScale.of(predictor, np.arange(len(predictor.levels)))
        ranks = parts.thinned(len(predictor.levels), _MOST_STEPS)
        places = (ranks.repeat(2)[:-1] + ranks.repeat(2)[1:]) / 2
        labels = scale.labels and [scale.labels[rank] for rank in ranks]
        thinned = parts.AxisScale(scale.title, scale.positions[ranks], labels, scale.dated)
        rows = domain.at_places(places[:, None])
        return cls(domain, rows, thinned, scale.positions[predictor.ranks])

    def scatter(self, ax: Any, rows: RankedRows) -> None:
        parts.dots(ax, self.positions[rows.elements], rows.y, rows.weights, "observed")

    def curve(self, ax: Any, values: FloatArray, label: str) -> None:
        style = {"color": canvas.VERMILION, "zorder": 4}
        if self._has_gaps:
            ax.stairs(values[1::2], self.scale.positions, baseline=None, label=label, lw=2, **style)
        if self._is_marked:
            own = None if self._has_gaps else label
            ax.plot(self.scale.positions, self._observed(values), "o", ms=6, label=own, **style)

    def shade(self, ax: Any, limits: FloatArray, label: str, alpha: float) -> None:
        style, at = {"color": canvas.BLUE, "alpha": alpha, "zorder": 1}, self.scale.positions
        if self._has_gaps:
            low, high = limits[1::2].T
            ax.stairs(high, at, baseline=low, fill=True, label=label, lw=0, **style)
        if self._is_marked:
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


@dataclass(frozen=True)
class MapGrid:
    """The first two predictors, with any others held at their middle values."""

    rows: NewRows
    scales: list[parts.AxisScale]
    held: list[str]

    @classmethod
    def of(cls, domain: Domain) -> Self:
        assert domain.surface is not None
        shown, others = domain.surface.predictors[:2], domain.surface.predictors[2:]
        ranks = [parts.thinned(len(predictor.levels), _MOST_CELLS) for predictor in shown]
        middles = [np.array([len(predictor.levels) // 2]) for predictor in others]
        axes = np.broadcast_arrays(ranks[0][:, None], ranks[1], *middles)
        places = np.column_stack([axis.ravel() for axis in axes]).astype(np.float64)
        held = [
            f"{predictor.name} = {parts.short_text(predictor.values(predictor.levels[middle]))[0]}"
            for predictor, middle in zip(others, middles, strict=True)
        ]
        return cls(domain.at_places(places), list(map(parts.AxisScale.of, shown, ranks)), held)

    def draw(self, ax: Any, values: FloatArray, names: list[str], quantity: str) -> Any:
        """A panel for each of the three rows of ``values``; the middle alone on a lone ``ax``."""
        x, y = self.scales
        layers = values.reshape(1, 3, len(x.positions), len(y.positions))
        norm = parts.shared_norm(values[1], layers)
        if ax is not None and np.size(ax) == 1:
            layers, names = layers[:, 1:2], names[1:2]
        axes = canvas.panels(ax, 1, len(names), size=(3.4, 3.2))
        parts.heat_maps(axes, x, y, layers, ", ".join([quantity, *self.held]), norm)
        parts.name_panels(axes, names, [""])
        return axes.item() if axes.size == 1 else axes[0]
