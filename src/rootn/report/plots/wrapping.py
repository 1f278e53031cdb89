"""Titles and axis labels broken into lines, where they would be cut off or run into each other."""

import textwrap
from collections.abc import Collection, Sequence
from typing import Any

# A text shorter than this share of its axes fits, however the layout moves them.
_SURELY_FITS = 0.7
# Of the room that there is. Fonts come out a little wider in some formats and resolutions.
_FILLED = 0.96
_FEWEST_LETTERS = 12


def wrap_to_fit(panels: Sequence[Any], titles: Collection[Any], ours: Collection[Any]) -> None:
    """Only texts that are among ``ours`` change."""
    texts = [
        (title, axes, 0) for axes in panels for title in titles if title in axes.get_children()
    ]
    for axes in panels:
        texts += [(axes.xaxis.label, axes, 0), (axes.yaxis.label, axes, 1)]
    long = [
        (text, axes, direction)
        for text, axes, direction in texts
        if text in ours and _length(text, direction) > _SURELY_FITS * axes.bbox.size[direction]
    ]
    if not long:
        return
    figure = long[0][1].get_figure(root=True)
    # Titles that grow make the axes shorter, and labels that grow make them narrower.
    for _ in range(3):
        if figure.get_layout_engine() is not None and not _needs_latex(figure):
            figure.get_layout_engine().execute(figure)
        is_alone = sum(bool(axes.get_title() or axes.get_xlabel()) for axes in figure.axes) <= 1
        if not any([_wrapped(*each, is_alone) for each in long]):  # noqa: C419
            return


def _needs_latex(figure: Any) -> bool:
    """The user's own texts may; a layout would then run it."""
    from matplotlib.text import Text

    return any(text.get_usetex() for text in figure.findobj(Text))


def _length(text: Any, direction: int) -> float:
    return float(text.get_window_extent().size[direction]) if text.get_text() else 0.0


def _wrapped(text: Any, axes: Any, direction: int, is_alone: bool) -> bool:
    """Whether it had to be. A panel with no neighbours may use the figure's margins."""
    start, end = axes.bbox.get_points()[:, direction]
    page = axes.get_figure(root=True).bbox.size[direction]
    room = end - start
    if is_alone and (direction or text.get_horizontalalignment() == "center"):
        room += 2 * min(start, page - end)
    # An escaped dollar sign must not be parted from its backslash.
    lines = text.get_text().replace(r"\$", "$").splitlines()
    letters, changed = max(map(len, lines)), False
    while (excess := _length(text, direction) / (_FILLED * room)) > 1 and letters > _FEWEST_LETTERS:
        letters, changed = max(int(letters / excess), _FEWEST_LETTERS), True
        broken = (textwrap.fill(line, letters, break_on_hyphens=False) for line in lines)
        text.set_text("\n".join(broken).replace("$", r"\$"))
    return changed
