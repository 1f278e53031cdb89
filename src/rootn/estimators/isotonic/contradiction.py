"""A quick test of the order, for a fit that is printed."""

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.hypotheses import run_test
from rootn.estimators.isotonic.samples.cells import CellData
from rootn.estimators.isotonic.samples.dispersion import Dispersion
from rootn.estimators.isotonic.samples.normal import KnownErrorCells, NormalCells
from rootn.models.orders import Order
from rootn.runtime.errors import EstimationError

MOST_TESTED = 2_000
"""Elements of an order that is no chain. On more, the simulation would delay the summary."""

# Nobody asked for this test, so it speaks only when it is sure.
_SIGNIFICANT = 0.001
# A few draws dismiss nearly all fits; the rest get enough to resolve that level.
_FIRST_DRAWS, _DISMISSED, _DRAWS = 50, 0.03, 2_000
# A long chain is tested in stretches, whose means are in order too. Single 0/1 rows need that.
_STRETCHES, _LONG_CHAIN = 15, 45


def contradicts_order(
    sample: CellData, design: ObservedOrder, dispersion: Dispersion | None
) -> bool:
    """``sample`` has a cell for each element."""
    if design.is_chain and (count := len(design.tour)) > _LONG_CHAIN:
        places = np.maximum(np.cumsum(design.occupied) - 1, 0)[design.order.classes]
        sample = sample.pooled(places * _STRETCHES // count, _STRETCHES)
        design = ObservedOrder(Order.chain(_STRETCHES), np.ones(_STRETCHES, bool))

    def rejects(cells: CellData) -> bool:
        def pvalue(reps: int) -> float:
            return run_test(cells, design, False, reps, None, dispersion).pvalue

        return pvalue(_FIRST_DRAWS) < _DISMISSED and pvalue(_DRAWS) < _SIGNIFICANT

    try:
        if not rejects(sample):
            return False
    except EstimationError:  # Too few data to test.
        return False
    if not isinstance(sample, NormalCells) or sample.is_clustered:
        return True
    # That test takes one variance for all, and so mistakes a noisy cell for a fault in the order.
    nodes = sample.on_nodes(design).with_cautious_errors(design)
    sharing = np.bincount(design.order.classes)[design.order.classes]
    y, variances = nodes.y[design.order.classes], nodes.variances[design.order.classes] * sharing
    weights = nodes.weights[design.order.classes] * design.observed
    return not variances.any() or rejects(KnownErrorCells(y, weights, variances, nodes.sd))
