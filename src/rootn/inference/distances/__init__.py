"""Distances between distributions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rootn.inference.distances import integrands
from rootn.inference.distances.integrals import integrate
from rootn.inference.distances.integrands import Integrand
from rootn.inference.distances.laws import ComparedLaw, Table, as_law
from rootn.inference.distances.tables import between_tables, table_and_law
from rootn.runtime.errors import InputError

_INTEGRANDS = {
    "l1": integrands.absolute_difference,
    "l2": integrands.squared_difference,
    "hellinger": integrands.squared_hellinger,
    "kl": integrands.relative_entropy,
}
DISTANCES = tuple(_INTEGRANDS)


def hellinger(p: Any, q: Any) -> float:
    """The Hellinger distance h, where h² = ½∫(√p − √q)².

    It is a metric, from 0 for equal distributions to 1 for those that share no mass, and it is
    the same in any units. It stays accurate for laws that are very close, far apart or heavy
    tailed; where six digits cannot be reached, `EstimationError` is raised.

    Parameters
    ----------
    p, q
        Each is an array of probabilities, a frozen univariate SciPy distribution, or a fit of a
        family or a pmf. Two arrays have one shape. Beside a discrete distribution, an array
        holds the probabilities of 0, 1, 2, ...

    Examples
    --------
    >>> import rootn as rn
    >>> from scipy import stats
    >>> round(rn.hellinger(stats.norm(0, 1), stats.norm(1, 2)), 6)
    0.386257
    >>> round(rn.hellinger([0.5, 0.5], [1, 0]), 6)
    0.541196
    """
    return distances(p, q, ["hellinger"])[0]


def kl_divergence(p: Any, q: Any) -> float:
    """The Kullback–Leibler divergence K(p, q) = ∫ p log(p/q), in nats.

    It is the expected loss of log-likelihood from using ``q`` when the data come from ``p``. It
    is not symmetric, it is at least 2h², and it is infinite when ``p`` has mass where ``q`` has
    none or when the tails of ``q`` are far too light. The arguments are those of `hellinger`.

    Examples
    --------
    >>> import rootn as rn
    >>> from scipy import stats
    >>> round(rn.kl_divergence(stats.poisson(2), stats.poisson(5)), 6)
    1.167419
    >>> rn.kl_divergence(stats.cauchy(), stats.norm())
    inf
    """
    return distances(p, q, ["kl"])[0]


def distances(p: Any, q: Any, names: Sequence[str] = DISTANCES) -> list[float]:
    """Several of `DISTANCES`, from one pass over the two distributions."""
    with np.errstate(all="ignore"):
        first, second = as_law(p, "p"), as_law(q, "q")
        if _is_array(p) and _is_array(q) and np.shape(p) != np.shape(q):
            raise InputError(f"p and q must have one shape, not {np.shape(p)} and {np.shape(q)}.")
        totals = _totals(first, second, [_INTEGRANDS[name] for name in names])
    return [_finished(name, total) for name, total in zip(names, totals, strict=True)]


def _is_array(value: object) -> bool:
    return hasattr(value, "__len__")


def _finished(name: str, total: float) -> float:
    if name == "hellinger":
        return math.sqrt(min(total, 1.0))
    if name == "l1":
        return min(total, 2.0)
    return math.sqrt(total) if name == "l2" else total


def _totals(
    p: Table | ComparedLaw, q: Table | ComparedLaw, wanted: Sequence[Integrand]
) -> list[float]:
    if isinstance(p, Table):
        if isinstance(q, Table):
            return between_tables(p, q, wanted)
        return table_and_law(p, q, wanted, table_first=True)
    if isinstance(q, Table):
        return table_and_law(q, p, wanted, table_first=False)
    if p.discrete != q.discrete or (p.discrete and (p.loc - q.loc) % 1):
        return [integrands.WITHOUT_COMMON_MASS.get(integrand, math.inf) for integrand in wanted]
    return integrate(p, q, wanted)
