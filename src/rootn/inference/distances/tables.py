"""Distances in which a distribution is a table of masses, so that a finite sum is enough."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from rootn.inference.distances import integrands
from rootn.inference.distances.integrals import integrate
from rootn.inference.distances.integrands import Integrand
from rootn.inference.distances.laws import ComparedLaw, Table
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import ELEMENTS


def between_tables(p: Table, q: Table, wanted: Sequence[Integrand]) -> list[float]:
    log_p, log_q, log_size = aligned(p, q)
    unmatched = np.any((log_q == -np.inf) & (log_p > -np.inf))
    return [
        math.inf
        if unmatched and integrand is integrands.relative_entropy
        else float(integrand(log_p, log_q, log_size).sum())
        for integrand in wanted
    ]


def table_and_law(
    table: Table, law: ComparedLaw, wanted: Sequence[Integrand], *, table_first: bool
) -> list[float]:
    """Sum over the table's points. Elsewhere the table is zero, and the law's mass is enough."""
    own, other, covered = on_law(table, law)
    (low, high), unit = law.support, np.zeros(1)
    rest = 1 - math.fsum(np.exp(other))
    rest = 0.0 if covered or rest < 1e-14 else rest
    beyond = {
        integrand: rest * total / 2 for integrand, total in integrands.WITHOUT_COMMON_MASS.items()
    }
    if table_first:
        beyond[integrands.relative_entropy] = rest if np.all(other > -np.inf) else math.inf
    else:
        beyond[integrands.relative_entropy] = math.inf if rest or high - low == math.inf else 0.0
    if integrands.squared_difference in wanted:
        squares = integrate(law, law, [integrands.first_squared])[0] if rest else 0.0
        beyond[integrands.squared_difference] = max(squares - np.exp(2 * other).sum(), 0.0)
    log_p, log_q = (own, other) if table_first else (other, own)
    return [float(integrand(log_p, log_q, unit).sum() + beyond[integrand]) for integrand in wanted]


def aligned(p: Table, q: Table) -> tuple[FloatArray, FloatArray, FloatArray]:
    """On the boxes where both are constant, the logs of p, of q and of the number of points."""
    if len(p.corners) != len(q.corners):
        raise InputError(
            "The two distributions must have as many dimensions, "
            f"not {len(p.corners)} and {len(q.corners)}."
        )
    if p.filled != q.filled:
        p, q = p.pointwise(), q.pointwise()
    corners = [np.union1d(*pair) for pair in zip(p.corners, q.corners, strict=True)]
    ELEMENTS.check(math.prod(map(len, corners)))
    log_size = np.zeros(1)
    if p.filled:
        log_size = reduce(np.add.outer, [np.log(np.diff(ends, prepend=-1)) for ends in corners])
    log_p, log_q = (np.log(table.pmf(np.ix_(*corners))) for table in (p, q))
    return log_p, log_q, log_size


def on_law(table: Table, law: ComparedLaw) -> tuple[FloatArray, FloatArray, bool]:
    """The logs of both at the table's points, and whether those are all of the law's support."""
    if not law.discrete or len(table.corners) != 1:
        raise InputError(
            "Probabilities of points can be compared only with a discrete distribution of as "
            "many dimensions."
        )
    table = table.pointwise()
    masses = table.masses
    z = table.corners[0][masses > 0] - law.loc
    low, high = law.support
    covered = np.sum((z >= low) & (z <= high) & (z % 1 == 0)) > high - low
    return np.log(masses[masses > 0]), law.log_density(z), bool(covered)
