"""An isotonic mean: steps for one predictor, heat maps for more, and a calibration plot."""

from typing import Any

import numpy as np

from rootn.data.options import check_choice, check_level
from rootn.estimators.isotonic.adjustment.fit import AdjustedFit
from rootn.estimators.isotonic.fit import IsotonicFit
from rootn.report.plots import canvas
from rootn.report.plots import isotonic_parts as parts
from rootn.report.plots.isotonic_line import StepLine
from rootn.report.plots.isotonic_maps import maps
from rootn.runtime.errors import InputError

_BINS = 40
# The histogram of forecasts stands in this strip, below the probabilities.
_STRIP_BOTTOM, _STRIP_HEIGHT = -0.17, 0.14


def draw(fit: IsotonicFit, ax: Any, *, kind: str = "fit", level: float = 0.95) -> Any:
    level, surface = check_level(level), fit.domain.surface
    if check_choice(kind, "kind", ("fit", "calibration")) == "calibration":
        return _calibration(fit, ax, level)
    wording = {"binomial": "proportion of {}", "poisson": "rate of {}"}
    quantity = wording.get(fit.family, "{}").format(fit.domain.response)
    quantity += ", adjusted" * isinstance(fit, AdjustedFit)
    if surface is not None and len(surface.predictors) > 1:
        return maps(fit, quantity, ax, level)
    ax = canvas.panels(ax, size=(6.4, 4.2)).item()
    line = StepLine.of(fit.domain, gaps=fit.family != "multinomial")
    parts.dots(ax, line.positions, fit.cell_means.ravel(), fit.element_weights, "observed")
    _curve(fit, line, ax, level, banded=surface is not None)
    line.finish(ax)
    ax.set_ylabel(canvas.label(quantity))
    return ax


def _curve(fit: IsotonicFit, line: StepLine, ax: Any, level: float, banded: bool) -> None:
    line.curve(ax, fit.estimates_at(line.rows), "isotonic fit")
    limits = fit.limits_at(line.rows, level)
    band = line.band(fit.conf_band(level=level).reshape(-1, 2)) if banded else limits
    ends = parts.view(ax, np.concatenate([limits, band]))
    if banded:
        line.shade(ax, np.clip(band, *ends), f"{parts.percent(level)} band", 0.12, bars=False)
    line.shade(ax, np.clip(limits, *ends), f"{parts.percent(level)} intervals", 0.22)
    ax.set_ylim(ends)


def _calibration(fit: IsotonicFit, ax: Any, level: float) -> Any:
    """Forecasts are calibrated if the diagonal stays within the band."""
    predictor = fit.domain.only_predictor
    if fit.family != "binomial" or predictor is None or fit.order.kind != "points":
        raise InputError(
            'kind="calibration" needs a 0/1 or binomial response and one predictor, the forecast.'
        )
    forecasts = predictor.keys
    if predictor.dtype is not None or forecasts.min() < 0 or forecasts.max() > 1:
        raise InputError(f'kind="calibration" needs {predictor.name} to be probabilities, 0 to 1.')
    ax = canvas.panels(ax, size=(5.4, 5.6)).item()
    ax.plot([0, 1], [0, 1], color="0.3", linestyle="--", linewidth=1, label="calibrated")
    _curve(fit, StepLine.of(fit.domain), ax, level, banded=True)
    counts, edges = np.histogram(forecasts, _BINS, (0, 1), weights=fit.element_weights)
    heights, style = _STRIP_HEIGHT * counts / counts.max(), {"color": canvas.GREY, "align": "edge"}
    ax.bar(edges[:-1], heights, 0.92 / _BINS, _STRIP_BOTTOM, label="forecasts", **style)
    ax.set(xlim=(-0.02, 1.02), ylim=(_STRIP_BOTTOM, 1.02), yticks=np.linspace(0, 1, 6))
    ax.set_xlabel(canvas.label(f"forecast ({predictor.name})"))
    ax.set_ylabel(canvas.label(f"observed proportion of {fit.domain.response}"))
    parts.legend(ax, columns=3)
    return ax
