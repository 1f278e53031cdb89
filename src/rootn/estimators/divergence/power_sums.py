"""Σ f^(1+α) over the whole support of a family, or the integral, with its derivatives."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rootn.estimators.divergence.kernels import POISSON_TABLE
from rootn.estimators.divergence.lattice import Lattice
from rootn.models.families.base import Theta, quantiles
from rootn.models.families.numerical import NumericalFamily
from rootn.models.families.quadrature import DensityTable
from rootn.models.law import Law
from rootn.models.terms import differentiate
from rootn.optimize.criterion import Derivatives
from rootn.runtime.arrays import FloatArray, read_only

# If the outermost nodes carry this share of an integral, it diverges at an end of the support.
_DIVERGING = 0.02
# Differences in loc and scale come back to the same few shapes.
_REMEMBERED = 4

_Nodes = tuple[FloatArray, FloatArray, FloatArray]
"""Points, their masses and their log densities."""


class Moments(NamedTuple):
    """Sums of f^(1+α) times 1, the score s, ssᵀ and ∇s."""

    total: float
    score: FloatArray
    squares: FloatArray
    bends: FloatArray


class PowerSums:
    """Each is divided by e^(α level), and is infinite where it diverges or cannot be found."""

    def __init__(self, law: Law, x: FloatArray, share: FloatArray, level: float) -> None:
        """``x`` and ``share`` are the data within the support, near which the mass is sought."""
        self._law, self._x, self._share, self._level = law, x, share, level
        self._numerical = isinstance(law.family, NumericalFamily)
        self._roles = [parameter.role for parameter in law.family.parameters]
        self._recent: dict[tuple[float, ...], _Nodes] = {}

    def total(self, u: FloatArray, alpha: float) -> float:
        if not alpha:
            return 1.0
        found = self._weighted(self._law.theta(u), alpha)
        return math.inf if found is None else float(found[1].sum())

    def derivatives(self, u: FloatArray, alpha: float) -> Derivatives:
        if not alpha:
            return 1.0, np.zeros(len(u)), np.zeros((len(u), len(u)))
        if self._law.analytic or self._law.family.discrete:
            total, score, squares, bends = self.moments(u, alpha)
            return total, (1 + alpha) * score, (1 + alpha) * ((1 + alpha) * squares + bends)
        # Differences of the whole integral stay right when the support or a kink moves.
        log, slope, bend = differentiate(lambda at: np.log([self.total(at, alpha)]), u)
        total, slope = float(np.exp(log[0])), slope[:, 0]
        return total, total * slope, total * (bend[:, :, 0] + np.outer(slope, slope))

    def moments(self, u: FloatArray, alpha: float) -> Moments:
        if (found := self._weighted(self._law.theta(u), alpha)) is None:
            square = np.full((len(u), len(u)), np.nan)
            return Moments(math.inf, square[0], square, square)
        x, weight = found
        total = float(weight.sum())
        if not self._law.analytic:  # Differences cannot reach the very ends of a support.
            used = np.abs(weight) > 1e-14 * total
            x, weight = x[used], weight[used]
        _, scores, bends = self._law.terms(x, u)
        if not math.isfinite(bends.sum()):
            used = np.isfinite(bends.sum(axis=(0, 1)))
            scores, bends, weight = scores[:, used], bends[..., used], weight[used]
        return Moments(total, scores @ weight, (scores * weight) @ scores.T, bends @ weight)

    def log_peak(self, u: FloatArray) -> float:
        nodes = self._nodes(self._law.theta(u))
        return -math.inf if nodes is None else float(nodes[2].max())

    def _weighted(self, theta: Theta, alpha: float) -> tuple[FloatArray, FloatArray] | None:
        if (nodes := self._nodes(theta)) is None:
            return None
        x, mass, log_f = nodes
        weight = mass * np.exp(alpha * (log_f - self._level)) if alpha else mass
        total = weight.sum()
        if not self._law.family.discrete:
            outer = 8 if self._numerical else 1
            if not weight[:outer].sum() + weight[-outer:].sum() <= _DIVERGING * total:
                return None
        return (x, weight) if math.isfinite(total) else None

    def _nodes(self, theta: Theta) -> _Nodes | None:
        family = self._law.family
        if not np.isfinite(theta).all():
            return None
        if family.discrete and self._numerical:
            return self._lattice.nodes(lambda x: family.logpdf(x, theta), family.support(theta))
        if family.discrete:
            x, mass = family.nodes(theta)
            return x, mass, np.fmax(family.logpdf(x, theta), -np.inf)
        # In standard form the nodes move with loc and scale, and lose no digits to them.
        loc, scale, standard = 0.0, 1.0, list(theta)
        if self._roles.count("scale") == 1 == self._roles.count("loc"):
            places = self._roles.index("loc"), self._roles.index("scale")
            loc, scale = theta[places[0]], theta[places[1]]
            standard[places[0]], standard[places[1]] = 0.0, 1.0
        if (nodes := self._recent.get(key := tuple(standard))) is None:
            found = self._table(standard, loc, scale) if self._numerical else family.nodes(standard)
            if found is None:
                return None
            log_f = family.logpdf(found[0], standard)
            if not (used := np.isfinite(log_f)).any():
                return None
            nodes = found[0][used], found[1][used], log_f[used]
            self._recent = dict([*self._recent.items(), (key, nodes)][-_REMEMBERED:])
        return loc + scale * nodes[0], nodes[1], nodes[2] - np.log(scale)

    def _table(
        self, theta: Theta, loc: float, scale: float
    ) -> tuple[FloatArray, FloatArray] | None:
        """Nodes from the first layout under which the density integrates to 1."""
        family = self._law.family
        support = family.support(theta)
        if not support[0] < support[1]:
            return None
        z = (self._marks - loc) / scale
        layouts = [(0.0, 1.0)] if "scale" in self._roles else []
        layouts.append((z[len(z) // 2], self._spread / scale))
        for attempt in range(len(layouts) + 1):
            if attempt == len(layouts):  # A narrow peak, which only an observation can reveal.
                z = (self._x[:: len(self._x) // 2000 + 1] - loc) / scale
                heights = np.fmax(family.logpdf(z, theta), -np.inf)
                layouts.append((z[heights.argmax()], np.exp(-heights.max())))
            centre, spread = layouts[attempt]
            if 0 < spread < math.inf:
                table = DensityTable(lambda at: family.logpdf(at, theta), support, centre, spread)
                if abs(table.total - 1) < 1e-4:
                    return table.nodes()
        return None

    @cached_property
    def _marks(self) -> FloatArray:
        return quantiles(self._x, self._share / self._share.sum(), np.linspace(0, 1, 5))

    @property
    def _spread(self) -> float:
        fallback = 1.0 if self._law.family.discrete else float(np.ptp(self._marks)) or 1.0
        return float(self._marks[3] - self._marks[1]) / 2 or fallback

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice(self._marks, self._spread)


@lru_cache(maxsize=64)
def poisson_table(power: float) -> FloatArray:
    """What the kernels that sum this power of a Poisson pmf need."""
    return read_only(np.arange(1.0, POISSON_TABLE + 1) ** -power)
