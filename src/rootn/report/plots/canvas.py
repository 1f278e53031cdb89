"""The look that all plots share, and the way to a figure.

The look is given to the artists and never through Matplotlib's settings, which belong to the whole
process: restoring them around a notebook's first figure would stop all later ones from showing.
"""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
from matplotlib.legend import Legend
from matplotlib.text import Text

from rootn.data.options import check_choice
from rootn.report.cells import plain
from rootn.report.plots.wrapping import wrap_to_fit
from rootn.runtime.errors import InputError

# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, VERMILION = PALETTE[:2]
GREY = "#8c8c8c"
FRAMED = "framed-legend"
"""The id of a legend that keeps its frame, so that its marks do not pass for data."""

Kinds = Mapping[str, Callable[..., Any]]
"""For each value of ``kind=``, a function of the result, the axes and its own options."""


def plot(result: object, module: str, ax: Any, options: Mapping[str, Any]) -> Any:
    draw = import_module(f"rootn.report.plots.{module}").draw
    try:
        signature(draw).bind(result, ax, **options)
    except TypeError as error:
        raise InputError(f"plot() {error}.") from None
    theirs = _lettering(ax)
    axes = draw(result, ax, **options)
    titles = {
        title for one in np.ravel(axes) for title in one.get_children() if _is_title(title, one)
    }
    ours = [artist for artist, text in _lettering(axes).items() if theirs.get(artist) != text]
    for artist in ours:
        if isinstance(artist, Legend):
            artist.set_frame_on(artist.get_gid() == FRAMED)
        else:
            artist.set_usetex(False)  # LaTeX would take the user's labels for commands.
        if artist in titles:
            artist.set_fontsize("medium")
    wrap_to_fit(list(np.ravel(axes)), titles.intersection(ours), set(ours))
    return axes


def draw_kind(kinds: Kinds, result: object, ax: Any, kind: str, options: Mapping[str, Any]) -> Any:
    draw = kinds[check_choice(kind, "kind", tuple(kinds))]
    known = signature(draw).parameters
    takes_any = any(own.kind is own.VAR_KEYWORD for own in known.values())
    for name in options:
        if name not in known and not takes_any:
            raise InputError(f"{name}= is not an option of the plot of kind={kind!r}.")
    with np.errstate(all="ignore"):
        return draw(result, ax, **options)


def label(text: object) -> str:
    """The user's text, so that Matplotlib draws it as typed and not as mathematics."""
    return plain(text).replace("$", r"\$")


def panels(
    ax: Any,
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (5.6, 4.0),
    **share: Any,
) -> Any:
    """A (rows, columns) array of axes: the user's, a split of the user's one, or a new figure's.

    ``size`` is that of one panel, in inches.
    """
    if ax is None:
        import matplotlib.pyplot as plt

        figsize = (size[0] * columns, size[1] * rows)
        figure = plt.figure(figsize=figsize, layout="constrained")
        return _styled(figure.subplots(rows, columns, squeeze=False, **share))
    given = np.asarray(ax, dtype=object)
    if not all(hasattr(one, "get_subplotspec") for one in given.flat):
        raise InputError("ax must be Matplotlib axes.")
    if given.size == rows * columns:
        return given.reshape(rows, columns)
    if given.size != 1 or given.item().get_subplotspec() is None:
        raise InputError(f"This plot needs one subplot to divide, or {rows * columns} axes.")
    given.item().set_axis_off()
    grid = given.item().get_subplotspec().subgridspec(rows, columns)
    return _styled(grid.subplots(squeeze=False, **share))


def panel_grid(
    ax: Any, count: int, *, size: tuple[float, float] | None = None, **share: Any
) -> Any:
    """A flat array of ``count`` axes, in rows of at most three."""
    if ax is not None and np.size(ax) == count:
        return panels(ax, 1, count).ravel()
    columns = 2 if count == 4 else min(count, 3)
    size = size or ((5.2, 3.8) if count == 1 else (3.7, 3.3))
    axes = panels(ax, math.ceil(count / columns), columns, size=size, **share).ravel()
    for spare in axes[count:]:
        spare.set_axis_off()
    return axes[:count]


def named_panels(names: Sequence[str]) -> Any:
    """Axes on a new figure, each under its name, for the whole plots of several results."""
    import matplotlib.pyplot as plt

    columns = 2 if len(names) == 4 else min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = plt.figure(figsize=(5.6 * columns, 4.3 * rows), layout="constrained")
    parts = figure.subfigures(rows, columns, squeeze=False).ravel()[: len(names)]
    for part, name in zip(parts, names, strict=True):
        part.suptitle("\n".join(map(label, textwrap.wrap(name, 50))), usetex=False)
    return _styled(np.array([part.subplots() for part in parts]))


def _styled(axes: Any) -> Any:
    for one in axes.flat:
        one.set_prop_cycle(color=PALETTE)
        one.spines[["top", "right"]].set_visible(False)
    return axes


def _lettering(axes: Any) -> dict[Any, str]:
    """The legends and texts in the figures of ``axes``, each text with what it says."""
    figures = {getattr(one, "figure", None) for one in np.asarray(axes, dtype=object).flat}
    return {
        artist: artist.get_text() if isinstance(artist, Text) else ""
        for figure in filter(None, figures)
        for artist in figure.findobj(lambda artist: isinstance(artist, Text | Legend))
    }


def _is_title(artist: object, axes: Any) -> bool:
    """An axes' own texts are its annotations and its titles: left, centre and right."""
    return isinstance(artist, Text) and artist not in axes.texts
