"""Families of which only the density's formula is relied on."""

import copy
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Self

import numpy as np

from rootn.models.families.base import BaseFamily, Theta
from rootn.models.families.quadrature import DensityTable, Nodes, count_nodes
from rootn.runtime.arrays import FloatArray

# Each layout of a table is some fifty times as fine as the last, so a few reach any peak.
_LAYOUTS = 6


class NumericalFamily(BaseFamily):
    """Its sums and integrals are laid out around the data."""

    numerical = True
    _centre = 0.0
    _spread = 1.0

    def fitted_to(self, x: FloatArray) -> Self:
        fitted = copy.copy(self)
        lower, fitted._centre, upper = np.quantile(x, [0.2, 0.5, 0.8]).tolist()
        fitted._spread = (upper - lower) / 2 or float(np.ptp(x)) or 1.0
        return fitted

    def regular(self, theta: Theta) -> bool:
        """Nothing is known of how the density meets an end that moves."""
        return False

    def nodes(self, theta: Theta) -> Nodes:
        if not self.discrete:
            return self._table(theta).nodes()
        x, mass = count_nodes(
            lambda x: self.logpdf(x, theta),
            self.support(theta),
            self._centre,
            self._spread,
            smooth=False,
        )
        return Nodes(x[mass > 0], mass[mass > 0])

    def _table(self, theta: Theta) -> DensityTable:
        """Of one law, or of one for each row. It is laid out again around a peak that it missed."""
        support, laws = self.support(theta), np.broadcast_shapes(*map(np.shape, theta))
        centre, spread = np.full(laws, self._centre), np.full(laws, self._spread)
        for _ in range(_LAYOUTS):
            table = DensityTable(lambda x: self.logpdf(x, theta), support, centre, spread)
            if table.resolved.all():
                break
            centre, spread = np.where(table.resolved, (centre, spread), table.peak())
        return table


def combinations(choices: Sequence[Sequence[float]], most: int) -> list[Theta]:
    """Every way to take one value from each list, or ``most`` of them if there are more."""
    if prod(map(len, choices)) <= most:
        return list(product(*choices))
    picker = np.random.default_rng(0)  # A fixed design, not a source of randomness.
    return list(zip(*(picker.choice(values, most).tolist() for values in choices), strict=True))
