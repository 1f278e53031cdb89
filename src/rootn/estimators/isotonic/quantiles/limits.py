"""Exact limits for a monotone quantile, from the order statistics of blocks.

The quantile of every successor of a row is at least the row's own. So an upper limit from any block
of successors, chosen without looking at the responses, is one for the row. Nested blocks share the
error by Bonferroni's inequality, and the lowest limit is taken. Lower limits mirror this.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rootn.estimators.isotonic.domain import Domain, NewRows
from rootn.estimators.isotonic.quantiles.blocks import cell_rows
from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.estimators.isotonic.quantiles.runs import ChainRuns
from rootn.estimators.isotonic.quantiles.successors import Successors, along_edges, among_points
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.progress import progress


def order_statistic_limits(
    domain: Domain, rows: RankedRows, new: NewRows, quantile: float, error: float
) -> FloatArray:
    """(rows, 2) limits, each side wrong with probability at most ``error``, or else infinite."""
    classes, limits = domain.order.classes, np.empty((len(new), 2))
    occupied = domain.occupied(rows.elements)
    own = (new.elements >= 0) & occupied[classes[new.elements]]
    with progress(2 * len(new), "Block limits") as advance:
        for side, upward in enumerate((False, True)):
            blocks, queries = _blocks(domain, rows, new, occupied, quantile, upward)
            below = quantile if upward else 1 - quantile
            levels = np.append(rows.levels, np.inf) if upward else np.r_[rows.levels[::-1], -np.inf]
            sequence = np.argsort(queries if queries.ndim == 1 else queries[:, 0], kind="stable")
            for begin in range(0, len(new), blocks.piece):
                part = sequence[begin : begin + blocks.piece]
                limits[part, side] = levels[blocks.limits(queries[part], own[part], below, error)]
                advance(len(part))
    return limits


def _blocks(
    domain: Domain,
    rows: RankedRows,
    new: NewRows,
    occupied: BoolArray,
    quantile: float,
    upward: bool,
) -> tuple[ChainRuns | Successors, NDArray[Any]]:
    """The blocks above, or those below in the opposite order, and the new rows in their terms."""
    order, surface, variance = domain.order, domain.surface, quantile * (1 - quantile)
    nodes, count = order.classes[rows.elements], int(occupied.sum())
    cells = (np.cumsum(occupied) - 1)[nodes]
    if domain.is_chain:
        firsts = domain.neighbours(new, occupied)[int(upward)]
        if not upward:
            cells, firsts = count - 1 - cells, count - 1 - firsts
        return ChainRuns(cell_rows(rows, cells, count, upward)), firsts
    if surface is not None:
        examples, sign = np.empty(count, np.int64), 1 if upward else -1
        examples[cells] = rows.elements
        lengths = np.array([len(predictor.levels) for predictor in surface.predictors], np.float64)
        search = among_points(sign * surface.upright(surface.places[examples]), lengths)
        blocks = Successors(cell_rows(rows, cells, count, upward), search, variance)
        return blocks, sign * surface.upright(new.places)
    graph, firsts = order.poset.diagram()[0], order.classes[new.elements]
    if not upward:
        graph, nodes, firsts = graph.reversed(), graph.size - 1 - nodes, graph.size - 1 - firsts
    by_node = cell_rows(rows, nodes, graph.size, upward)
    return Successors(by_node, along_edges(graph), variance), firsts
