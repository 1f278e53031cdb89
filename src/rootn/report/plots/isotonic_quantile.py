"""Monotone quantiles: steps over the rows for one predictor, and heat maps for more."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rootn.data.options import check_level
from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.quantiles import IsotonicQuantileFit
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.report.plots.isotonic_line import StepLine
from rootn.report.plots.isotonic_maps import maps
from rootn.runtime.arrays import FloatArray

_MOST_CELLS = 40


def draw(fit: IsotonicQuantileFit, ax: Any, *, level: float = 0.95) -> Any:
    level, name = check_level(level), f"{parts.percent(fit.quantile)} quantile"
    if has_maps(fit.domain):
        return maps(fit, f"{name} of {fit.domain.response}", ax, level, facets=False)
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
