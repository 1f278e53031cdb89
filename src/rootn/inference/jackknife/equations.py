"""The jackknife of any estimating equations, whose slopes need be neither symmetric nor definite.

They have no expected curvature, so the working model gives each unit its share of the rows' weight.
For n equal units, a² = n/(n − 1) and ν₁ = n − 1.
"""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from rootn.inference.jackknife.base import UNDETERMINED, Jackknife, Sums
from rootn.models.predictors import total
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, IntArray

# The rows' slopes are worked through up to this many numbers at once.
_AT_ONCE = 2**19


class EquationJackknife(Jackknife):
    """Its ``inverse`` is the plain sandwich, which takes the rows as independent."""

    def __init__(
        self, moves: FloatArray, sampling: Sampling, sandwich: FloatArray, alone: FloatArray
    ) -> None:
        """``moves`` is (q, G), and ``alone`` lists the directions that one unit determines."""
        super().__init__(sampling, sandwich)
        self._counts = sampling.counts if sampling.units is None else None
        self._each_move = moves
        self._moves = (moves if self._counts is None else moves * self._counts) @ moves.T
        self._undetermined = alone.T @ alone * sandwich.diagonal().mean()
        odds = 1 / (1 / _shares(sampling) - 1)
        self._powers = [
            self.unit_count * odds**k if isinstance(odds, float) else total(odds**k, self._counts)
            for k in range(1, 5)
        ]
        self._bias = self._powers[0] * sandwich

    @classmethod
    def of_influence(cls, influence: FloatArray, sampling: Sampling) -> Self:
        """Where all rows have the same slopes, from each one's weighted (q, n) influence."""
        counted = influence if sampling.counts is None else influence * sampling.counts
        sums = influence
        if sampling.units is not None:
            sums = np.array([np.bincount(sampling.units, row) for row in counted])
        moves, none = sums * (1 / (1 - _shares(sampling))), np.empty((0, len(influence)))
        return cls(moves, sampling, counted @ influence.T, none)

    @classmethod
    def of_slopes(
        cls,
        functions: FloatArray,
        slopes: Callable[[IntArray], FloatArray],
        size: int,
        sampling: Sampling,
    ) -> Self:
        """Of the first ``size`` of k unknowns, in which ``slopes(rows)`` is (rows, k, k).

        Both it and the (k, n) ``functions`` include the weights, and are scaled to about 1.
        """
        width, counts = len(functions), sampling.row_counts
        order = np.arange(sampling.size)
        if sampling.units is not None:
            order = np.argsort(sampling.units, kind="stable")
        parts = np.array_split(order, min(len(order), len(order) * width**2 // _AT_ONCE + 1))
        whole = sum(np.tensordot(counts[rows], slopes(rows), 1) for rows in parts)
        inverse, moves, alone = np.linalg.pinv(whole), [], []

        def both(rows: IntArray) -> FloatArray:
            return np.concatenate([slopes(rows), functions.T[rows, :, None]], axis=2)

        for own in _by_unit(both, parts, sampling):
            solved, directions = _solved(inverse @ own)
            moves.append(solved[:, :size])
            alone.append(directions[:, :size])
        influence = inverse[:size] @ functions
        return cls(
            np.vstack(moves).T, sampling, (influence * counts) @ influence.T, np.vstack(alone)
        )

    def bias(self, slopes: FloatArray) -> FloatArray:
        return np.full(len(slopes), max(self._powers[0], 1.0))

    def _sums(self, slopes: FloatArray) -> Sums:
        squares, each = np.dot(slopes.T, self._each_move) ** 2, np.ones(slopes.shape[1])
        fourth_powers = np.vecdot(
            squares, squares if self._counts is None else squares * self._counts
        )
        return Sums(fourth_powers, self._powers[1] * each, self._powers[2] * each)

    def _between_units(self, slopes: FloatArray) -> FloatArray:
        return np.full(slopes.shape[1], self._powers[1] ** 2 - self._powers[3])


def _shares(sampling: Sampling) -> FloatArray | float:
    """Each unit's share of the weight; one number if all are equal."""
    if sampling.units is not None:
        return np.asarray(np.bincount(sampling.units, sampling.share), np.float64)
    return (1.0 if sampling.weights is None else sampling.weights) / sampling.nobs


def _by_unit(
    values: Callable[[IntArray], FloatArray], parts: list[IntArray], sampling: Sampling
) -> Iterator[FloatArray]:
    """The sums of ``values`` over each unit, in order. A cluster may go on in the next part."""
    if (units := sampling.units) is None:
        yield from map(values, parts)
        return
    last, carried = -1, np.empty(0)
    for rows in parts:
        begins = np.flatnonzero(np.diff(units[rows], prepend=-1))
        sums = np.add.reduceat(values(rows) * sampling.row_counts[rows, None, None], begins)
        if units[rows[0]] == last:
            sums[:1] += carried
        elif last >= 0:
            yield carried
        yield sums[:-1]
        last, carried = units[rows[-1]], sums[-1:]
    yield carried


def _solved(systems: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For each [L, b], the d with (I − L)d = b; and all the directions that leaves open."""
    rest, sides = np.eye(systems.shape[1]) - systems[..., :-1], systems[..., -1:]
    doubtful = np.abs(systems[..., :-1]).sum(axis=2).max(axis=1) > 0.5  # Else surely invertible.
    doubtful[doubtful] = ~(np.abs(np.linalg.det(rest[doubtful])) > np.sqrt(UNDETERMINED))
    moves = np.empty_like(sides)
    moves[~doubtful] = np.linalg.solve(rest[~doubtful], sides[~doubtful])
    left, sizes, right = np.linalg.svd(np.nan_to_num(rest[doubtful]))
    kept = sizes > UNDETERMINED
    moves[doubtful] = right.mT @ (
        left.mT @ sides[doubtful] / np.where(kept, sizes, np.inf)[..., None]
    )
    return moves[..., 0], right[~kept]
