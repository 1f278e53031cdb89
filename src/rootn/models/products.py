"""Products of a long matrix, whose rows are the data's, at the speed of the processor's cache.

A narrow matrix is cut into blocks so small that BLAS starts no threads of its own, and its pieces
go to ours. A wide one is left to BLAS.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rootn.runtime.arrays import FloatArray
from rootn.runtime.threads import map_pieces

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")

# OpenBLAS keeps a product of two matrices on one thread up to this many multiplications.
_SERIAL = 200_000
# With more columns than this, such a block would be too short to pay for its call.
_NARROW = 16
_SHORTEST_BLOCK, _WIDE_BLOCK = _SERIAL // _NARROW**2, 2048
# A piece is long enough for threads to wait little for each other's Python.
_PIECE = 24_576
# Fewer pieces would not repay the start of the threads.
_FEWEST_SHARED = 4
# Handing over a task has its own cost, so each holds a few pieces while there are tasks enough.
_FEWEST_TASKS, _MOST_IN_A_TASK = 16, 8
# Only rows of a matrix at least this long are worth the time that Numba takes to load.
_COMPILED = 500_000


def long_pieces(size: int) -> list[slice]:
    """A thread's portions of ``size`` rows."""
    return [slice(begin, begin + _PIECE) for begin in range(0, size, _PIECE)]


def in_threads(
    work: Callable[[_Piece], _Result], pieces: Sequence[_Piece], width: int
) -> list[_Result]:
    """``work`` on each piece of a matrix of this ``width``."""
    if width > _NARROW or len(pieces) < _FEWEST_SHARED:
        return [work(piece) for piece in pieces]
    step = min(len(pieces) // _FEWEST_TASKS + 1, _MOST_IN_A_TASK)
    tasks = [pieces[begin : begin + step] for begin in range(0, len(pieces), step)]
    return list(chain.from_iterable(map_pieces(lambda task: list(map(work, task)), tasks)))


def blocks(size: int, width: int, other: int = 0) -> Iterator[slice]:
    """Slices of the rows, for products of ``width`` columns with as many or ``other``."""
    other = max(width, other)
    step = _SERIAL // (width * other) if other <= _NARROW else _WIDE_BLOCK
    return (slice(begin, begin + step) for begin in range(0, size, step))


def cross_products(x: FloatArray, weights: FloatArray, other: FloatArray) -> FloatArray:
    """xᵀ diag(weights) other, or a stack of them for a stack of ``weights``."""
    if weights.ndim > 1 or len(x) <= _SHORTEST_BLOCK:
        return np.asarray((x.T * weights[..., None, :]) @ other)
    if other is x and x.shape[1] <= _NARROW and x.strides[0] == 8 <= x.strides[1] / _COMPILED:
        return _compiled_squares(x, weights)
    products = np.zeros((x.shape[1], other.shape[1]))
    # A matrix times its own transpose takes half the work, if the weights have square roots.
    halved = other is x and x.shape[1] > _NARROW
    sign = int(weights.min() >= 0) - int(weights.max() <= 0) if halved else 0
    weights = np.sqrt(sign * weights) if sign else weights
    for rows in blocks(len(x), x.shape[1], other.shape[1]):
        weighted = x[rows].T * weights[rows]
        products += weighted @ (weighted.T if sign else other[rows])
    return -products if sign < 0 else products


def _compiled_squares(x: FloatArray, weights: FloatArray) -> FloatArray:
    """For some rows of a matrix in Fortran order."""
    from rootn.models.product_kernels import weighted_squares

    stride, width = x.strides[1] // 8, x.shape[1]
    memory = as_strided(x, (stride * (width - 1) + len(x),), (8,), writeable=False)
    lower = weighted_squares(memory, stride, width, np.array(weights, np.float64))
    return np.asarray(lower + np.tril(lower, -1).T)


def squares(x: FloatArray) -> FloatArray:
    """xᵀx."""
    return np.asarray(sum(x[rows].T @ x[rows] for rows in blocks(*x.shape)))


def row_products(x: FloatArray, matrix: FloatArray, other: FloatArray) -> FloatArray:
    """The diagonal of x @ matrix @ otherᵀ."""
    products = np.empty(len(x))
    for rows in blocks(len(x), x.shape[1], other.shape[1]):
        np.einsum("ij,ij->j", matrix.T @ x[rows].T, other[rows].T, out=products[rows])
    return products
