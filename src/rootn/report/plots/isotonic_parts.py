"""What the plots of isotonic fits share: a step curve with its limits, and heat maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates as _dates
from matplotlib import scale, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.estimators.isotonic.terms import as_text
from rootn.report.plots import canvas
from rootn.runtime.arrays import FloatArray, IntArray

dates: Any = _dates  # It has no type hints.

_MOST_DOTS = 5_000
_MOST_TICKS = 8
_CROWDED = 0.03
_COLOURS = "viridis"


@dataclass(frozen=True)
class AxisScale:
    """Where a predictor's values go on an axis."""

    title: str
    positions: Any
    labels: list[str] | None = None
    """For values that have no distances between them."""
    dated: bool = False
    gaps: bool = False
    """Whether cells lie between the positions, and not around them."""

    @classmethod
    def of(cls, predictor: OrderedPredictor, ranks: IntArray) -> "AxisScale":
        name, values = predictor.name, predictor.values(predictor.levels[ranks])
        if values.dtype.kind == "M":
            return cls(name, dates.date2num(pd.DatetimeIndex(values).tz_localize(None)), dated=True)
        if values.dtype.kind == "m":
            seconds = values / np.timedelta64(1, "s")
            units = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))
            unit, length = next((u for u in units if abs(seconds).max() >= 3 * u[1]), units[-1])
            return cls(f"{name} ({unit})", seconds / length)
        if values.dtype.kind in "if" and _is_drawable(values.astype(np.float64)):
            return cls(name, values.astype(np.float64))
        return cls.spaced(predictor, ranks)

    @classmethod
    def spaced(cls, predictor: OrderedPredictor, ranks: IntArray) -> "AxisScale":
        """At equal steps, whatever the values."""
        labels = short_text(predictor.values(predictor.levels[ranks]))
        return cls(predictor.name, np.arange(len(ranks), dtype=np.float64), labels)

    @property
    def logarithmic(self) -> Any:
        """For values such as doses that a linear axis would crowd at zero: a better scale."""
        at, positive = self.positions, self.positions[self.positions > 0]
        if self.dated or at[0] < 0 or len(at) < 4 or np.median(at) > _CROWDED * at[-1]:
            return None
        if at[0] > 0:
            return scale.LogScale(None)
        return scale.SymmetricalLogScale(None, linthresh=10 ** np.floor(np.log10(positive[0])))

    @property
    def edges(self) -> FloatArray:
        """Halfway between the positions, and as far again past the ends."""
        if self.gaps:
            return np.asarray(self.positions)
        at, bent = self.positions, self.logarithmic
        if len(at) == 1:
            return np.asarray(at + np.array([-0.5, 0.5]) * max(1, 1e-6 * abs(at[0])))
        at = bent.get_transform().transform(at) if bent else at
        inner = at[:-1] / 2 + at[1:] / 2
        edges = np.concatenate([[2 * at[0] - inner[0]], inner, [2 * at[-1] - inner[-1]]])
        return np.asarray(bent.get_transform().inverted().transform(edges) if bent else edges)

    def mark(self, axis: Any, *, titled: bool = True) -> None:
        if titled:
            axis.set_label_text(canvas.label(self.title))
        if self.dated:
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.labels is not None:
            shown = thinned(len(self.labels), _MOST_TICKS)
            labels = [canvas.label(self.labels[index]) for index in shown]
            crowded = axis.axis_name == "x" and sum(map(len, labels)) > 30
            slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
            axis.set_ticks(self.positions[shown], labels, **slant)
        elif bent := self.logarithmic:
            axis.axes.set(**{f"{axis.axis_name}scale": bent})
        elif (self.positions % 1 == 0).all():
            axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _is_drawable(values: FloatArray) -> bool:
    """Whether Matplotlib can tell the values apart."""
    largest = np.abs(values).max()
    return bool(1e-200 < largest < 1e200 and np.ptp(values) > 1e-12 * largest)


def short_text(values: Any) -> list[str]:
    if values.dtype.kind == "f":
        rounded = [f"{value:.3g}" if value % 1 else f"{value:.12g}" for value in values]
        if len(set(rounded)) == len(rounded):
            return rounded
    return as_text(values)


def thinned(count: int, most: int) -> IntArray:
    """At most ``most`` evenly spread indices."""
    if count <= 3 * most:
        return np.arange(0, count, -(-count // most))
    return np.linspace(0, count - 1, most).round().astype(np.int64)


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def dots(ax: Any, x: FloatArray, y: FloatArray, weights: FloatArray, label: str) -> None:
    """The data, with areas that follow their weights."""
    shown = np.flatnonzero(weights > 0)
    shown = shown[thinned(len(shown), _MOST_DOTS)]
    area = np.clip(2_000 / len(shown), 4, 22) * np.clip(weights / weights[shown].mean(), 0.2, 5)
    style = {"color": "0.25", "alpha": 0.8 if len(shown) < 100 else 0.35, "linewidths": 0}
    ax.scatter(x[shown], y[shown], area[shown], label=label, zorder=2, **style)


def steps(
    ax: Any, edges: FloatArray, fit: FloatArray, bands: Sequence[tuple[str, FloatArray]]
) -> None:
    """The fit between ``edges``, over shaded limits, widest first. Call it after `dots`."""
    style = {"color": canvas.BLUE, "baseline": None, "linewidth": 1.8, "zorder": 3}
    ax.stairs(fit, edges, label="isotonic fit", **style)
    bottom, top = view(ax, np.concatenate([band for _, band in bands]))
    for (label, band), alpha in zip(bands, (0.13, 0.24)[-len(bands) :], strict=True):
        below, above = np.clip(band, bottom, top).T
        style = {"color": canvas.BLUE, "alpha": alpha, "linewidth": 0, "zorder": 1}
        ax.stairs(above, edges, baseline=below, fill=True, label=label, **style)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(bottom, top))
    legend(ax)


def legend(ax: Any, columns: int = 4) -> None:
    """Above the panel, as the limits may fill any corner of it."""
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, fontsize="small")


def view(ax: Any, limits: FloatArray) -> tuple[float, float]:
    """A range for what is drawn and for its limits, of which wild ones must not squash the rest."""
    low, high = ax.dataLim.intervaly
    room = 0.35 * (high - low) or 1e-3 * abs(high) or 1.0
    if np.isfinite(limits).all():
        room = max(room, float(np.median(limits[:, 1] - limits[:, 0])))
    bottom, top = np.clip(limits.min(), low - room, low), np.clip(limits.max(), high, high + room)
    margin = 0.03 * (top - bottom or room)
    return bottom - margin, top + margin


def layer_names(level: float) -> list[str]:
    return [f"lower {percent(level)} limit", "isotonic fit", f"upper {percent(level)} limit"]


def name_panels(axes: Any, across: Sequence[str], down: Sequence[str]) -> None:
    for ax, title in zip(axes[0], across, strict=True):
        ax.set_title(canvas.label(title))
    for ax, title in zip(axes[:, -1], down, strict=True):
        style = {"rotation": 270, "va": "center", "transform": ax.transAxes}
        ax.text(1.03, 0.5, canvas.label(title), **style)


def heat_maps(
    axes: Any,
    x: AxisScale,
    y: AxisScale,
    layers: FloatArray,
    title: str,
    norm: Any,
    empty: Any = False,
) -> None:
    """``layers`` is (rows, columns, x, y), for a (rows, columns) array of axes.

    Few values are written out, in brackets where the cell is ``empty`` of data.
    """
    for (row, column), ax in np.ndenumerate(axes):
        values = layers[row, column].T
        ax.set_facecolor("0.88")  # Shows through where there is no limit.
        mesh = np.ma.masked_invalid(values)
        ax.pcolormesh(x.edges, y.edges, mesh, cmap=_COLOURS, norm=norm, rasterized=True)
        x.mark(ax.xaxis, titled=row == len(axes) - 1)
        y.mark(ax.yaxis, titled=column == 0)
        ax.tick_params(length=2, labelleft=column == 0, labelbottom=row == len(axes) - 1)
        ax.spines[:].set_visible(False)
        if x.labels is not None and y.labels is not None and max(values.shape) <= 7:
            _write_values(ax, values, norm, np.broadcast_to(empty, layers.shape)[row, column].T)
    extend = {(0, 0): "neither", (1, 0): "min", (0, 1): "max", (1, 1): "both"}
    finite = layers[np.isfinite(layers)]
    beyond = (int((finite < norm.vmin).any()), int((finite > norm.vmax).any()))
    bar = axes[0, 0].figure.colorbar(
        ScalarMappable(norm, _COLOURS),
        ax=axes,
        extend=extend[beyond],
        pad=0.02,
        aspect=18 * len(axes) ** 0.7,
    )
    bar.set_label(canvas.label(title))
    bar.outline.set_visible(False)


def shared_norm(fit: FloatArray, layers: FloatArray) -> Normalize:
    """Colours for the fit and its limits, of which a few wild ones must not wash out the rest."""
    finite, room = layers[np.isfinite(layers)], np.ptp(fit) / 2
    low, high = finite.min(), finite.max()
    if room:
        low, high = max(low, fit.min() - room), min(high, fit.max() + room)
    pad = 0 if high > low else 1e-3 * abs(high) or 1.0
    return Normalize(low - pad, high + pad)


def _write_values(ax: Any, values: FloatArray, norm: Any, empty: Any) -> None:
    span, largest = norm.vmax - norm.vmin, max(abs(norm.vmin), abs(norm.vmax))
    if not (span > 1e-3 and largest < 1e4 and largest < 1e3 * span):
        return
    decimals = max(0, int(np.ceil(1.7 - np.log10(span))))
    for (row, column), value in np.ndenumerate(values):
        light = not np.isfinite(value) or norm(value) > 0.6
        text = f"{value:z.{decimals}f}".replace("inf", "∞").replace("-", "−")
        text = text if len(text) <= 7 else f"{value:.0e}"
        text = f"({text})" if empty[row, column] else text
        colour = "black" if light else "white"
        ax.text(column, row, text, ha="center", va="center", size=7, color=colour)
