"""What the plots of a model share: dots, bands, keys and the names on the axes."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import PathCollection

from rootn.data.options import check_level
from rootn.inference.parametric import ParametricFit
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import BLUE, FRAMED, label
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError, warn

MOST_POINTS = 3000
DOTS = {"s": 14, "color": BLUE, "alpha": 0.6, "linewidths": 0}
DARK = "#404040"
SHADE: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}
_KEY = {"fontsize": "small", "edgecolor": "#d9d9d9", "framealpha": 0.7}
_KEY_LETTERS = 36
# A longer formula would leave the plot no room.
_TITLE_LETTERS = 120


@dataclass(frozen=True)
class Intervals:
    """The intervals that a plot shows, as `predict_interval` takes them."""

    fit: ParametricFit
    level: float
    method: str | None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_level(self.level)
        for name in self.options.keys() - {"reps", "rng", "n_jobs"}:
            raise InputError(f"{name}= is not an option of this kind of plot.")
        self.fit.method_for(self.method, **self.options)

    @property
    def name(self) -> str:
        return f"{100 * self.level:g}% intervals"

    def limits(self, size: int, new: Any, **quantity: Any) -> FloatArray:
        """(2, size). A curve is still worth drawing where its limits cannot be found."""
        chosen = {"level": self.level, "method": self.method, **self.options}
        try:
            return self.fit.predict_interval(new, **quantity, **chosen).T
        except EstimationError as error:
            warn(f"The plot has no intervals. {error}")
            return np.full((2, size), np.nan)


def model_of(fit: ParametricFit) -> RowModel:
    if fit.row_model is None:
        raise InputError("This kind of plot needs a fit of a regression or of a family.")
    return fit.row_model


def response_label(model: RowModel) -> str:
    return "value" if model.response is None else label(model.response)


def set_title(axes: Any, model: RowModel, note: str = "") -> Any:
    """The model, and under it a ``note`` of plain text. Returns the axes."""
    lines = shortened(model.label, _TITLE_LETTERS), note
    axes.set_title("\n".join(label(line) for line in lines if line))
    return axes


def shortened(text: str, most: int = 40) -> str:
    """Names that differ mostly do so at an end, so the middle goes."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def shade(
    axes: Any,
    x: Any,
    limits: FloatArray,
    name: str | None,
    color: str = BLUE,
    step: str | None = None,
) -> None:
    """A band, whose open ends run off the axes. Set their limits first."""
    if np.isnan(limits).all():
        return
    axes.fill_between(
        x, *within_reach(axes, limits), color=color, step=step, label=name, zorder=0, **SHADE
    )


def within_reach(axes: Any, limits: FloatArray) -> FloatArray:
    """With infinite limits just out of view, where they can be drawn."""
    bottom, top = axes.get_ylim()
    far = 1e3 * (top - bottom)
    return np.where(np.isinf(limits), limits.clip(bottom - far, top + far), limits)


def set_view(axes: Any, shown: FloatArray, limits: FloatArray) -> None:
    """All that is ``shown``, and the ``limits`` as far as they do not flatten it."""
    shown, limits = (values[np.isfinite(values)] for values in (shown, limits))
    if not len(shown):
        return
    bottom, top = shown.min(), shown.max()
    reach = top - bottom or abs(top) or 1.0
    bottom = max(limits.min(initial=bottom), bottom - reach)
    top = min(limits.max(initial=top), top + reach)
    margin = 0.05 * (top - bottom or reach)
    axes.set_ylim(bottom - margin, top + margin)


def add_key(axes: Any, entries: Mapping[str, Any] | None = None, **options: Any) -> None:
    """A legend of the labelled marks, after ``entries``, whose names are plain text."""
    handles, names = axes.get_legend_handles_labels()
    given = dict(entries or {})
    lines = (textwrap.wrap(name, _KEY_LETTERS) for name in [*given, *names])
    texts = ["\n".join(map(label, own)) for own in lines]
    if texts:
        legend = axes.legend([*given.values(), *handles], texts, **_KEY, **options)
        has_dots = any(isinstance(own, PathCollection) for own in axes.collections)
        legend.set_gid(FRAMED if has_dots else None)


def thinned(rows: IntArray) -> IntArray:
    """No more of them than a plot can show, evenly spaced and with both ends."""
    places = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS))
    return np.asarray(rows[places.round().astype(int)])


def thinned_keeping_extremes(rows: IntArray, values: FloatArray) -> IntArray:
    """Of very many rows, the few with the most extreme values are those that matter."""
    if len(rows) <= MOST_POINTS:
        return rows
    ranked, ends = rows[np.argsort(values[rows])], MOST_POINTS // 100
    return np.union1d(thinned(rows), np.r_[ranked[:ends], ranked[-ends:]])


def binned_means(x: FloatArray, y: FloatArray, share: FloatArray, count: int) -> FloatArray:
    """(2, k): the means of both in about ``count`` equal parts by x, which keep ties together."""
    which = np.unique(x, return_inverse=True)[1]
    masses = np.bincount(which, share)
    parts = ((masses.cumsum() - masses / 2) / masses.sum() * count).astype(int)[which]
    totals = np.bincount(parts, share)
    return np.array(
        [np.bincount(parts, share * v)[totals > 0] / totals[totals > 0] for v in (x, y)]
    )
