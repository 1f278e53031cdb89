"""The monotone share of responses at or below every threshold."""

from collections.abc import Iterator

import numpy as np

from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.quantiles.chain_sweep import sweep_chain
from rootn.estimators.isotonic.quantiles.jumps import Jumps, batches, jumps_in
from rootn.estimators.isotonic.quantiles.ranked import RankedRows
from rootn.models.orders import Order, group_rows
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.limits import PROJECTED_SHARES
from rootn.runtime.progress import progress

# With fewer thresholds than this, projecting a whole chain at each is quicker than a sweep.
_FEW_THRESHOLDS = 32


def fit_jumps(domain: Domain, rows: RankedRows) -> Jumps:
    """On a chain the cells are its nodes with data. On other orders they are the elements."""
    order, cells, count = domain.order, rows.elements, len(rows.levels)
    if domain.is_chain:
        cells = (np.cumsum(domain.occupied(cells)) - 1)[order.classes[cells]]
        order = Order.chain(int(cells.max()) + 1)
    else:
        PROJECTED_SHARES.check(count * order.size, "Round the response or the predictors.")
    pairs = group_rows([rows.ranks, cells])
    thresholds, cells = pairs.columns
    weights = np.bincount(pairs.inverse, rows.weights).astype(np.float64, copy=False)
    if domain.is_chain and count > _FEW_THRESHOLDS:
        return sweep_chain(thresholds, cells, weights)
    return jumps_in(_projections(order, thresholds, cells, weights), order.size)


def _projections(
    order: Order, thresholds: IntArray, cells: IntArray, weights: FloatArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    size, count = order.size, int(thresholds[-1]) + 1
    totals = np.bincount(cells, weights, size).astype(np.float64, copy=False)
    unequal, below = None if totals.min() == totals.max() else totals, np.zeros(size)
    with progress(count, "Thresholds") as advance:
        for batch in batches(np.arange(count), size):
            rows = slice(*np.searchsorted(thresholds, [batch[0], batch[-1] + 1]))
            table = np.zeros((len(batch), size))
            table[thresholds[rows] - batch[0], cells[rows]] = weights[rows]
            # Adding in the order of `totals` makes the last share exactly one.
            table[0] += below
            below = np.cumsum(table, axis=0, out=table)[-1]
            yield batch, 0.0 - order.solve(table / np.where(totals > 0, -totals, 1), unequal)
            advance(len(batch))
