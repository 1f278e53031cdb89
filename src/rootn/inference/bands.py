"""Limits for many functions at once. Callers silence NumPy's warnings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rootn.inference.methods.base import IntervalMethod
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Places:
    """What tells a batch's functions apart."""

    columns: Callable[[], list[Any]]
    rows: IntArray

    def take(self, rows: IntArray) -> Self:
        return replace(self, rows=self.rows[rows])


def limits_of_many(
    method: IntervalMethod, target: Target, level: float, places: Places | None
) -> FloatArray:
    """(k, 2), on the target's own scale."""
    if target.linear:
        return method.sets(target, level).limits
    return np.vstack([method.sets(target.take([j]), level).limits for j in range(target.size)])
