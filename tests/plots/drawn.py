"""Reads the numbers back from a plot."""

import numpy as np


def line(axes, name):
    (found,) = [own for own in axes.lines if own.get_label() == name]
    return np.array(found.get_data(), float)


def dots(axes, name=None):
    return np.array(_collections(axes, "PathCollection", name)[0].get_offsets()).T


def band(axes, place=0):
    """Its x, lower edge and upper edge."""
    x, y = _collections(axes, "PolyCollection")[place].get_paths()[0].vertices.T
    places = np.unique(x)
    return places, *(np.array([end(y[x == at]) for at in places]) for end in (min, max))


def bars(axes):
    """(k, 2, 2): the two ends of each."""
    return np.array(_collections(axes, "LineCollection")[0].get_segments())


def key(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def _collections(axes, kind, name=None):
    found = (own for own in axes.collections if type(own).__name__.endswith(kind))
    return [own for own in found if name in (None, own.get_label())]
