"""A monotone function for each level: a panel each."""

from typing import Any

import numpy as np

from rootn.estimators.isotonic.strata import StratifiedFit
from rootn.report.plots import canvas
from rootn.runtime.errors import InputError

_MOST_PANELS = 12


def draw(fit: StratifiedFit, ax: Any, **options: Any) -> Any:
    """``options`` are those of each level's own plot."""
    fits = fit.fits
    predictors = next(iter(fits.values())).domain.predictors
    if len(fits) > _MOST_PANELS or len(predictors) > 2:
        raise InputError(
            f"One figure holds {_MOST_PANELS} levels of {fit.within}, and two predictors. "
            "Plot one level with fit.fits[level].plot()."
        )
    axes = canvas.panel_grid(ax, len(fits), size=(4.4, 3.8))
    for panel, (level, part) in zip(axes, fits.items(), strict=True):
        part.plot(panel, **options)
        legend = panel.get_legend()
        if legend is not None:
            legend.remove()
        panel.set_title(canvas.label(f"{fit.within} = {level}"))
    if len(predictors) == 1:
        ends = np.array([panel.get_ylim() for panel in axes])
        for panel in axes:
            panel.set_ylim(ends.min(), ends.max())
        axes[0].legend(
            loc="upper left" if predictors[0].increasing else "upper right", fontsize="small"
        )
    return axes
