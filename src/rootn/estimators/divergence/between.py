"""The S-divergence between two distributions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.estimators.divergence.member import Member
from rootn.inference.distances.integrals import integrate
from rootn.inference.distances.laws import ComparedLaw, Table, as_law
from rootn.inference.distances.tables import aligned, on_law
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


def s_divergence(
    g: Any,
    f: Any,
    *,
    alpha: float | None = None,
    lam: float | None = None,
    divergence: str | None = None,
    empty_cell_weight: float | None = None,
) -> float:
    """The S-divergence of a model ``f`` from a distribution ``g``.

    With A = 1 + λ(1 − α) and B = α − λ(1 − α), it is the sum or integral of
    f^(1+α)/A − (1 + α) f^B g^A/(AB) + g^(1+α)/B, and its limit where A or B is zero. It is zero
    only for equal distributions. It is infinite if A ≤ 0 and ``f`` has mass where ``g`` has none,
    or if B ≤ 0 and ``g`` has mass where ``f`` has none.

    Parameters
    ----------
    g, f
        Each is an array of probabilities, a frozen univariate SciPy distribution, or a fit. Two
        arrays have one shape. Beside a discrete distribution, an array holds the probabilities of
        0, 1, 2, ...
    alpha, lam, divergence
        As for `min_divergence`; the default is α = 0.5, λ = 0.
    empty_cell_weight
        What stands for 1/A where ``g`` is zero.

    Examples
    --------
    >>> import rootn as rn
    >>> round(rn.s_divergence([0.5, 0.5], [0.9, 0.1], alpha=1), 6)  # Σ(g − f)²
    0.32
    >>> from scipy import stats
    >>> round(rn.s_divergence(stats.poisson(2), stats.poisson(5), divergence="likelihood"), 6)
    1.167419
    """
    member = Member.checked(alpha, lam, divergence, empty_cell_weight)
    natural = _reciprocal(member.a)
    term = _Summand(member.a, member.b, member.empty_cell_weight or natural, _reciprocal(member.b))
    with np.errstate(all="ignore"):
        first, second = as_law(g, "g"), as_law(f, "f")
        if hasattr(g, "__len__") and hasattr(f, "__len__") and np.shape(g) != np.shape(f):
            raise InputError(f"g and f must have one shape, not {np.shape(g)} and {np.shape(f)}.")
        if isinstance(first, Table):
            if isinstance(second, Table):
                return float(term(*aligned(first, second)).sum())
            return _table_and_law(first, second, term)
        if isinstance(second, Table):
            return _table_and_law(second, first, term.mirrored())
        if first.discrete != second.discrete or (first.discrete and (first.loc - second.loc) % 1):
            raise InputError("g and f must both be continuous, or both discrete on one lattice.")
        return integrate(first, second, [term])[0]


@dataclass(frozen=True)
class _Summand:
    """What is summed, from the logarithms of g, of f and of the volume that a point stands for."""

    a: float
    b: float
    only_f: float
    """The factor of f^(1+α) where g is zero."""
    only_g: float

    @property
    def degree(self) -> float:
        return self.a + self.b

    def mirrored(self) -> "_Summand":
        """The same term for g and f in the other order."""
        return _Summand(self.b, self.a, self.only_g, self.only_f)

    def __call__(self, log_g: FloatArray, log_f: FloatArray, log_size: FloatArray) -> FloatArray:
        below = self._where_f_is_less(log_g, log_f, log_size)
        above = self.mirrored()._where_f_is_less(log_f, log_g, log_size)
        values = np.where(log_f <= log_g, below, above)
        return np.where(np.maximum(log_g, log_f) == -np.inf, 0.0, values)

    def _where_f_is_less(self, log_g: FloatArray, log_f: FloatArray, log_size: Any) -> FloatArray:
        a, b, t, log_unit = self.a, self.b, log_f - log_g, self.degree * log_g + log_size
        unit, mixed = np.exp(log_unit), np.exp(log_unit + b * t)
        # Each power less one keeps its digits through A = 0 and B = 0, unless it overflows.
        by_a = np.where(
            a * t > 1, (np.exp(log_unit + self.degree * t) - mixed) / a, mixed * _box_cox(a, t)
        )
        by_b = np.where(b * t > 1, (mixed - unit) / b, unit * _box_cox(b, t))
        close = unit * self.degree * t * t * (1 / 2 + t * (a + 2 * b) / 6)
        values = np.where(t > -1e-6, close, np.nan_to_num(by_a - by_b, nan=np.inf, posinf=np.inf))
        alone = self.only_g * unit if self.only_g < math.inf else math.inf
        return np.where(log_f == -np.inf, alone, values)


@dataclass(frozen=True)
class _Power:
    degree: float

    def __call__(self, log_f: FloatArray, same: FloatArray, log_size: FloatArray) -> FloatArray:
        return np.exp(self.degree * log_f + log_size)


def _box_cox(power: float, t: FloatArray) -> FloatArray:
    return np.expm1(power * t) / power if power else t


def _reciprocal(power: float) -> float:
    return 1 / power if power > 0 else math.inf


def _table_and_law(table: Table, law: ComparedLaw, term: _Summand) -> float:
    log_own, log_law, covered = on_law(table, law)
    total = float(term(log_own, log_law, np.zeros(1)).sum())
    if covered:
        return total
    if term.only_f == math.inf:
        return math.inf
    empty = integrate(law, law, [_Power(term.degree)])[0] - np.exp(term.degree * log_law).sum()
    return total + term.only_f * max(float(empty), 0.0)
