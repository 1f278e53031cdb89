"""A conditional distribution, by its quantiles."""

from typing import Any

from rootn.estimators.isotonic.quantiles import IsotonicDistribution
from rootn.report.plots import canvas
from rootn.report.plots.isotonic_line import StepLine
from rootn.report.plots.isotonic_quantile import MapGrid, has_maps


def draw(law: IsotonicDistribution, ax: Any) -> Any:
    if has_maps(law.domain):
        grid, names = MapGrid.of(law.domain), ["10% quantile", "median", "90% quantile"]
        values = law.quantiles_at(grid.rows, [0.1, 0.5, 0.9])
        return grid.draw(ax, values.T, names, law.domain.response)
    ax, line = canvas.panels(ax, size=(6.4, 4.2)).item(), StepLine.of(law.domain)
    values = law.quantiles_at(line.rows, [0.1, 0.25, 0.5, 0.75, 0.9])
    line.scatter(ax, law.rows)
    line.curve(ax, values[:, 2], "median")
    line.shade(ax, values[:, [1, 3]], "middle 50%", 0.3)
    line.shade(ax, values[:, [0, 4]], "middle 80%", 0.15)
    line.finish(ax)
    return ax
