"""Functions of one law, applied where each row of a regression has a law of its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rootn.models.families.base import Theta
from rootn.runtime.arrays import FloatArray

OfLaws = Callable[[FloatArray, Sequence[Any]], Any]

# So many values at a time stay in the processor's cache.
_BLOCK = 2**16


def varies(theta: Theta) -> bool:
    """Whether some parameter has a value for each row."""
    return any(isinstance(value, np.ndarray) and value.ndim for value in theta)


def elementwise(function: OfLaws, x: FloatArray, theta: Theta) -> FloatArray:
    """A user's ``function`` of a vector, which may have been written for scalar parameters only.

    It is given vectors of parameters if it then agrees with its own answers for single rows.
    """
    if not varies(theta):
        return np.asarray(function(x.ravel(), theta)).reshape(x.shape)
    shape, columns, laws = _columns(x, theta)
    with suppress(Exception):  # Whatever it raises for a single row, it will raise again below.
        spread = [np.broadcast_to(values, columns.shape).ravel() for values in laws]
        together = np.asarray(function(columns.ravel(), spread)).reshape(columns.shape)
        checked = sorted({0, columns.shape[1] // 2, columns.shape[1] - 1})
        alone = np.transpose([function(columns[:, row], list(laws[:, row])) for row in checked])
        if np.allclose(together[:, checked], alone, rtol=1e-9, atol=1e-12, equal_nan=True):
            return together.reshape(shape)
    result, order = np.empty(columns.shape), np.lexsort(laws)
    changes = np.flatnonzero(np.diff(laws[:, order]).any(axis=0)) + 1
    for rows in np.split(order, changes) if len(order) else ():
        values = function(columns[:, rows].ravel(), list(laws[:, rows[0]]))
        result[:, rows] = values.reshape(len(columns), -1)
    return result.reshape(shape)


def in_blocks(function: OfLaws, x: FloatArray, theta: Theta, terms: int) -> FloatArray:
    """``function`` of a column of ``x`` for each law, where each law takes ``terms`` values.

    With a single law, it is given a vector.
    """
    if not varies(theta):
        return np.asarray(function(x.ravel(), theta)).reshape(x.shape)
    shape, columns, laws = _columns(x, theta)
    result, width = np.empty(columns.shape), max(_BLOCK // terms, 1)
    for begin in range(0, columns.shape[1], width):
        block = slice(begin, begin + width)
        result[:, block] = function(columns[:, block], list(laws[:, block]))
    return result.reshape(shape)


def _columns(x: FloatArray, theta: Theta) -> tuple[tuple[int, ...], FloatArray, FloatArray]:
    """The shape of the result, and ``x`` and ``theta`` with a column for each law."""
    shape = np.broadcast_shapes(x.shape, *map(np.shape, theta))
    own = shape[-max(map(np.ndim, theta)) :]
    laws = np.array([np.broadcast_to(values, own).ravel() for values in theta], dtype=np.float64)
    rows = int(np.prod(shape[: -len(own)]))
    return shape, np.broadcast_to(x, shape).reshape(rows, laws.shape[1]), laws
