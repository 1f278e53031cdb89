"""Which blocks serve a design, and how they share the error. The responses have no say in it."""

from functools import partial

import numpy as np

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.joint import MOST_TIED, MOST_TRIALS, joint_limits
from rootn.estimators.isotonic.blocks.limits import BAND_SHARE, block_limits, warn_if_crossed
from rootn.estimators.isotonic.blocks.pivots import Pivot, Proportion
from rootn.estimators.isotonic.blocks.sparse import sparse_band, sparse_limits
from rootn.runtime.arrays import FloatArray, IntArray

# On shorter chains a ladder for each node is as narrow, or as quick.
_LEAST_FOR_JOINT, _LEAST_FOR_SPARSE_BAND, _LEAST_FOR_SPARSE_LIMITS = 20, 100, 20_000


def pointwise_limits(
    pivot: Pivot, design: ObservedOrder, nodes: IntArray, error: float
) -> FloatArray:
    """(nodes, 2) limits, each side wrong with probability at most ``error``."""
    if _is_binary_chain(pivot, design):
        limits = joint_limits(pivot.stats[0], pivot.stats[1], nodes, error)
    else:
        limits = bonferroni_limits(pivot, design, nodes, error)
    _warn_if_crossed(pivot, design, nodes, limits)
    return limits


def band_limits(pivot: Pivot, design: ObservedOrder, error: float) -> FloatArray:
    """Limits for every node, each side wrong anywhere with probability at most ``error``."""
    nodes = np.flatnonzero(design.occupied)
    if design.is_chain and len(nodes) >= _LEAST_FOR_SPARSE_BAND:
        limits = sparse_band(pivot, design.occupied, error)
    else:
        limits = np.tile(pivot.range, (len(design.occupied), 1))
        climb = partial(design.climb, pivot.stats, nodes)
        limits[nodes] = block_limits(pivot, climb, len(nodes), error / len(nodes), BAND_SHARE)
    _warn_if_crossed(pivot, design, nodes, limits[nodes])
    return limits


def bonferroni_limits(
    pivot: Pivot, design: ObservedOrder, nodes: IntArray, error: float
) -> FloatArray:
    if design.is_chain and len(design.tour) >= _LEAST_FOR_SPARSE_LIMITS:
        return sparse_limits(pivot, design.occupied, nodes, error)
    return block_limits(pivot, partial(design.climb, pivot.stats, nodes), len(nodes), error)


def _warn_if_crossed(
    pivot: Pivot, design: ObservedOrder, nodes: IntArray, limits: FloatArray
) -> None:
    def again(rows: IntArray, error: float) -> FloatArray:
        return bonferroni_limits(pivot, design, nodes[rows], error)

    warn_if_crossed(limits, again, design.order.size)


def _is_binary_chain(pivot: Pivot, design: ObservedOrder) -> bool:
    if not (isinstance(pivot, Proportion) and design.is_chain):
        return False
    trials, total = pivot.stats[0], pivot.stats[0].sum()
    is_long = len(design.tour) >= _LEAST_FOR_JOINT
    return bool(is_long and total <= MOST_TRIALS and trials @ trials <= MOST_TIED * total)
