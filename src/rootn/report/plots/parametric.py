"""The kinds of plot of a fitted model, which each estimator's own kinds extend."""

from collections.abc import Mapping
from typing import Any

from rootn.inference.model_fit import ModelFit
from rootn.inference.parametric import ParametricFit
from rootn.report.plots.canvas import Kinds, draw_kind, panels
from rootn.report.plots.coefficients import draw_coefficients
from rootn.report.plots.curves import draw_against_fitted, draw_curve
from rootn.report.plots.diagnostics import draw_qq, draw_residuals
from rootn.report.plots.histograms import draw_histogram
from rootn.report.plots.marks import Intervals, model_of, set_title
from rootn.report.plots.predictors import Conditions
from rootn.report.plots.profiles import draw_profiles
from rootn.report.plots.tails import draw_return_level, draw_survival
from rootn.runtime.arrays import BoolArray
from rootn.runtime.errors import InputError


def draw(fit: ModelFit, ax: Any = None, *, kind: str = "fit", **options: Any) -> Any:
    return draw_kind(KINDS, fit, ax, kind, options)


def draw_fit(
    fit: ParametricFit,
    ax: Any = None,
    *,
    x: str | None = None,
    at: Mapping[str, Any] | None = None,
    quantile: float | None = None,
    level: float = 0.95,
    method: str | None = None,
    discounted: BoolArray | None = None,
    **options: Any,
) -> Any:
    """A regression's mean, or ``quantile``, along ``x``; ``discounted`` marks some of its rows."""
    model, intervals = model_of(fit), Intervals(fit, level, method, options)
    conditions = Conditions(model, at)
    if (along := conditions.along(x)) is not None:
        draw_curve(axes := panels(ax)[0, 0], intervals, conditions, along, quantile, discounted)
        return set_title(axes, model, conditions.note(along))
    if at:
        raise InputError("at= holds the other predictors, so it needs x= for the one to draw.")
    if model.recipes and not (model.predictors.alike and isinstance(fit, ModelFit)):
        draw_against_fitted(axes := panels(ax)[0, 0], fit, quantile, discounted)
        return set_title(axes, model)
    if quantile is not None:
        raise InputError(
            "quantile= is for a regression's plot. kind='return_level' has a sample's."
        )
    if not isinstance(fit, ModelFit):
        raise InputError(
            "This fit has no distribution to draw. kind='profile' shows its estimates."
        )
    if not model.observations.plain:
        return draw_survival(fit, ax, level=level, method=method, **options)
    law = model.shared_law(fit.solution.u, fit.solution.best.edge)
    draw_histogram(axes := panels(ax)[0, 0], law, model)
    return set_title(axes, model)


OF_MEANS: Kinds = {"fit": draw_fit, "residuals": draw_residuals, "coefficients": draw_coefficients}
"""Those that need no distribution."""
KINDS: Kinds = {
    **OF_MEANS,
    "qq": draw_qq,
    "survival": draw_survival,
    "return_level": draw_return_level,
    "profile": draw_profiles,
}
