"""The fit on the lattice, as a finite problem.

The fit is zero outside the down-set of the observed points, and constant on the boxes between
consecutive observed coordinates. So it is a projection on those boxes, weighted by their volumes.
"""

from dataclasses import dataclass

import numpy as np

from rootn.estimators.isotonic.blocks.balls import sum_subtrees
from rootn.estimators.isotonic.lattice.points import LatticeSample
from rootn.estimators.isotonic.samples.arithmetic import totals
from rootn.models.orders import Order, group_rows
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import LATTICE_BOXES

_ADVICE = "Round the coordinates, so that fewer are distinct."
_LOG_LARGEST_VOLUME = 100


@dataclass(frozen=True, eq=False)
class Support:
    """Boxes, each named by the ranks of its far corner among the observed coordinates."""

    coordinates: list[IntArray]
    ranks: list[IntArray]
    masses: FloatArray
    order: Order
    """On groups of boxes."""
    pmf: FloatArray
    """The probability of a point in each group."""
    homes: IntArray
    """The group of each observed point."""

    def draw(self, size: int, rng: np.random.Generator) -> list[IntArray]:
        """The columns of a sample from the fit."""
        counts = rng.multinomial(size, self.masses / self.masses.sum())
        boxes = np.repeat(np.arange(len(counts)), counts)
        return [
            rng.integers(np.append(0, ends + 1)[ranks[boxes]], ends[ranks[boxes]] + 1)
            for ends, ranks in zip(self.coordinates, self.ranks, strict=True)
        ]


def solve(sample: LatticeSample) -> Support:
    ends, observed = zip(*(dense_ranks(x) for x in sample.points.T.copy()), strict=True)
    if np.log10(sample.points + 1.0).sum(axis=1).max() > _LOG_LARGEST_VOLUME:
        raise InputError("A point has over 1e100 lattice points below it, which is too many.")
    ranks = _down_set(list(observed))
    volumes = np.ones(len(ranks[0]))
    for axis_ends, axis_ranks in zip(ends, ranks, strict=True):
        volumes *= np.diff(axis_ends, prepend=-1)[axis_ranks]
    homes = _find(ranks, list(observed))
    order, groups = _order(ranks, homes)
    weights = totals(volumes, groups, order.size)
    counts = totals(sample.counts, groups[homes], order.size)
    pmf = order.solve((counts / counts.sum() / weights)[None], weights)[0]
    return Support(list(ends), ranks, volumes * pmf[groups], order, pmf, groups[homes])


def _down_set(columns: list[IntArray]) -> list[IntArray]:
    """All rows of ranks at or below the given ones, sorted. Each step's size is checked first."""
    LATTICE_BOXES.check(np.prod(np.array(columns) + 1.0, axis=0).max(), _ADVICE)
    for _ in range(len(columns)):
        # Fill in below the first axis, and send it to the back.
        first, *others = columns
        lines = group_rows(others or [np.zeros_like(first)])
        lengths = np.zeros(lines.size, np.int64)
        np.maximum.at(lengths, lines.inverse, first + 1)
        LATTICE_BOXES.check(int(lengths.sum()), _ADVICE)
        filled = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        columns = [*(np.repeat(other, lengths) for other in lines.columns[: len(others)]), filled]
    return columns


def _find(ranks: list[IntArray], wanted: list[IntArray]) -> IntArray:
    """The boxes of rows that lie in the down-set."""
    boxes = np.zeros(len(wanted[0]), np.int64)
    # Boxes that share their leading ranks are a run, and the runs within one count up from zero.
    starts = np.zeros(len(ranks[0]), bool)
    starts[0] = True
    for axis_ranks, axis_wanted in zip(ranks, wanted, strict=True):
        starts[1:] |= axis_ranks[1:] != axis_ranks[:-1]
        boxes = np.flatnonzero(starts)[np.cumsum(starts)[boxes] - 1 + axis_wanted]
    return boxes


def _order(ranks: list[IntArray], homes: IntArray) -> tuple[Order, IntArray]:
    """An order on groups of boxes that must get the same fit, and the group of each box."""
    size = len(ranks[0])
    if sum(axis.any() for axis in ranks) <= 2:
        return Order.from_columns(ranks, (False,) * len(ranks)), np.arange(size)
    # A down-set has no gaps, so steps of one along an axis give its whole order.
    steps, beyond = [], np.zeros((size, 1))
    beyond[homes] = 1
    for axis, axis_ranks in enumerate(ranks):
        boxes, parents = np.flatnonzero(axis_ranks), np.full(size, -1)
        before = [column[boxes] - (other == axis) for other, column in enumerate(ranks)]
        parents[boxes] = _find(ranks, before)
        sum_subtrees(parents, beyond)
        steps.append((boxes, parents[boxes]))
    # Boxes with the same observed points beyond them have the same fit, and there are far fewer
    # such groups than boxes. Each is led by its outermost box.
    leaders = np.arange(size)
    for boxes, parents in steps:
        same = beyond[boxes, 0] == beyond[parents, 0]
        leaders[parents[same]] = boxes[same]
    while not np.array_equal(leaders, further := leaders[leaders]):
        leaders = further
    # Counted from the outside in, every edge points forward.
    distinct, groups = dense_ranks(-leaders)
    pairs = [group_rows([groups[boxes], groups[parents]]).columns for boxes, parents in steps]
    return Order.edges(np.hstack(pairs).T, len(distinct)), groups
