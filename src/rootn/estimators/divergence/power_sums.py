"""Each row's Σ f^(1+α) over the whole support, or the integral, with its derivatives."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rootn.estimators.divergence import count_rules
from rootn.estimators.divergence.interpolation import if_linear, interpolated
from rootn.estimators.divergence.kernels import poisson_powers, poisson_table
from rootn.models.families.base import Theta, quantiles
from rootn.models.families.quadrature import DensityTable
from rootn.models.law import Law
from rootn.models.observation import taken
from rootn.models.terms import Terms, differentiate, pieces
from rootn.runtime.arrays import FloatArray

# If the outermost nodes carry this share of an integral, it diverges at an end of the support.
_DIVERGING = 0.02
# A density is refused if it misses an integral of 1 by this much. A kink costs nearly that.
_IMPROPER = 1e-4
# Each layout of a table is some fifty times as fine as the last, so a few reach any peak.
_LAYOUTS = 5
# Differences in loc and scale come back to the same few shapes.
_REMEMBERED = 4
# A coordinate with so few values, as from a factor, is taken one value at a time.
_FEW_LEVELS = 8
# The relative error allowed in a sum, and in moments from formulas and from differences.
_OF_SUM, _OF_FORMULAS, _OF_DIFFERENCES = 1e-10, 1e-9, 1e-4
# Differences cannot reach the very ends of a support, where nodes have less than this weight.
_LEAST_WEIGHT = 1e-14

_Nodes = tuple[FloatArray, FloatArray, FloatArray]
"""Points, their masses and their log densities."""
_Matrix = Literal["hessian", "squares"] | None


class PowerSums:
    """Each is divided by e^(α level), and is NaN where it diverges or cannot be found.

    The last axis has an entry for each row, or a single one if that serves them all. Inside, a
    "table" has a column for each law: the log of its sum, and then the means under f^(1+α) of the
    score and of a matrix.
    """

    def __init__(self, law: Law, x: FloatArray, share: FloatArray, level: float) -> None:
        """``x`` and ``share`` are data within the support, near which the mass is sought."""
        self._law, self._x, self._share, self._level = law, x, share, level
        self._numerical = law.family.numerical
        self._roles = [parameter.role for parameter in law.family.parameters]
        roles = [self._roles[j] for j in law.free]
        self._location = roles.index("loc") if roles.count("loc") == 1 else None
        self._recent: dict[tuple[float, ...], _Nodes] = {}

    def total(self, w: list[Any], alpha: float) -> FloatArray:
        return self._sums(w, alpha, None).value if alpha else np.ones(1)

    def derivatives(self, w: list[Any], alpha: float) -> Terms:
        """The sum, and its gradient and Hessian over 1 + α."""
        if alpha:
            return self._sums(w, alpha, "hessian")
        free = len(self._law.free)
        return Terms(np.ones(1), np.zeros((free, 1)), np.zeros((free, free, 1)))

    def moments(self, w: list[Any], alpha: float) -> Terms:
        """The sums of f^(1+α) times 1, the score s and ssᵀ."""
        return self._sums(w, alpha, "squares")

    def log_peak(self, w: list[Any]) -> float:
        """The logarithm of a single law's largest probability."""
        nodes = self._nodes(self._law.theta(w))
        return -math.inf if nodes is None else float(nodes[2].max())

    def _sums(self, w: list[Any], alpha: float, matrix: _Matrix) -> Terms:
        free, (w, stretch) = len(self._law.free), self._without_location_and_scale(w)
        table = self._of_rows(w, alpha, matrix)
        total = np.exp(table[0] - alpha * (self._level + stretch))
        if matrix is None:
            return Terms(total, total, total)
        first, second = table[1 : 1 + free] * total, table[1 + free :].reshape(free, free, -1)
        second = second * total
        if (j := self._location) is not None:
            # Its score is in units of the scale. It leaves the sum as it is, and exactly so, since
            # a remote row's predictors would magnify any rounding.
            factor = np.exp(-stretch) if matrix == "squares" else 0.0
            first[j] *= factor
            second[j] *= factor
            second[:, j] *= factor
        return Terms(total, first, second)

    def _without_location_and_scale(self, w: list[Any]) -> tuple[list[Any], Any]:
        """Coordinates with one loc and scale for all rows, and the log of each row's stretch."""
        law, w, stretch = self._law, list(w), 0.0
        for j, at in enumerate(law.free):
            if isinstance(w[j], np.ndarray) and (law.conversion is None or j != law.main_index):
                if j == self._location:
                    w[j] = 0.0
                elif self._roles[at] == "scale" and self._roles.count("scale") == 1:
                    w[j], stretch = 0.0, w[j]
        if len(w) > len(law.free) and not np.ptp(w[-1]):
            w[-1] = float(w[-1][0])
        return w, stretch

    def _of_rows(self, w: list[Any], alpha: float, matrix: _Matrix) -> FloatArray:
        law, varying = self._law, [j for j, own in enumerate(w) if isinstance(own, np.ndarray)]
        is_one_trial = law.family.binomial and np.all(law.support(w)[1] == 1)
        if law.family.poisson or is_one_trial:
            return self._in_closed_form(w, alpha, matrix)
        if not varying:
            return self._of_one_law(w, alpha, matrix)
        levels, j = min((len(np.unique(w[j])), j) for j in varying)
        if len(varying) > 1 and levels <= _FEW_LEVELS and not law.family.discrete:
            by_level = np.empty((self._height(matrix), len(w[j])))
            for value in np.unique(w[j]).tolist():
                own = taken(w, rows := w[j] == value)
                by_level[:, rows] = self._of_rows([*own[:j], value, *own[j + 1 :]], alpha, matrix)
            return by_level

        def of_laws(places: FloatArray) -> FloatArray:
            own = dict(zip(varying, places, strict=True))
            return self._of_laws([own.get(j, at) for j, at in enumerate(w)], alpha, matrix)

        places = np.array([w[j] for j in varying])
        if varying[-1] == len(law.free):  # Trials are whole numbers.
            return of_laws(places)
        tolerance = np.full(self._height(matrix), _OF_FORMULAS if law.analytic else _OF_DIFFERENCES)
        tolerance[0] = _OF_SUM
        table = None if law.family.discrete else if_linear(of_laws, places, tolerance)
        return interpolated(of_laws, places, tolerance) if table is None else table

    def _in_closed_form(self, w: list[Any], alpha: float, matrix: _Matrix) -> FloatArray:
        """For the commonest regressions of counts it is five times as quick."""
        law, power = self._law, 1 + alpha
        if law.family.poisson:
            variance = np.atleast_1d(law.theta(w)[0])
            table = poisson_powers(variance, power, poisson_table(power))
        else:
            q, p = np.exp(law.logpdf(np.array([[0.0], [1.0]]), w))
            zero, one, variance = q**power, p**power, p * q
            table = np.array([zero + one, one * q - zero * p, power * (one * q * q + zero * p * p)])
            table = np.vstack([np.log(table[0]), table[1:] / table[0]])
            table[2] -= variance
        if matrix == "squares":
            table[2] = (table[2] + variance) / power
        if law.conversion is not None:
            first, second = law.conversion.derivatives(w[0])
            table[2] = first * first * table[2] + (matrix == "hessian") * second * table[1]
            table[1] *= first
        return table

    def _of_laws(self, w: list[Any], alpha: float, matrix: _Matrix) -> FloatArray:
        """Laws of counts are summed together, wherever a rule sums their probabilities to 1."""
        law, size = self._law, max(map(np.size, w))
        table, left = np.empty((self._height(matrix), size)), np.ones(size, bool)
        for piece in pieces(size, 16) if law.family.discrete else ():
            index = np.arange(size)[piece]
            for chosen, x, widths in count_rules.by_law(law, taken(w, index)):
                own = taken(w, rows := index[chosen])
                log_f = np.fmax(law.logpdf(x, own), -np.inf)
                mass = widths * np.exp(log_f)
                table[:, rows] = self._tabled((x, mass, log_f), own, alpha, matrix)
                left[rows] = ~(np.abs(mass.sum(axis=0) - 1) < count_rules.ACCURACY)
        for row in np.flatnonzero(left).tolist():
            table[:, row] = self._of_one_law(taken(w, row), alpha, matrix)[:, 0]
            if np.isnan(table[0, row]):  # One such law decides the criterion.
                return np.full_like(table, np.nan)
        return table

    def _of_one_law(self, w: list[Any], alpha: float, matrix: _Matrix) -> FloatArray:
        law = self._law
        if matrix == "hessian" and not (law.analytic or law.family.discrete):
            # Differences of the whole integral stay right when the support or a kink moves.
            log, slope, curvature = differentiate(
                lambda at: self._of_one_law(at.tolist(), alpha, None)[0], np.array(w)
            )
            second = (curvature + slope * slope[:, None]).reshape(-1, 1)
            return np.vstack([log, slope / (1 + alpha), second / (1 + alpha)])
        if (nodes := self._nodes(law.theta(w))) is None:
            return np.full((self._height(matrix), 1), np.nan)
        x, mass, log_f = nodes
        return self._tabled((x[:, None], mass[:, None], log_f[:, None]), w, alpha, matrix)

    def _tabled(self, nodes: _Nodes, w: list[Any], alpha: float, matrix: _Matrix) -> FloatArray:
        """From nodes with a column for each law."""
        law, (x, weight, log_f) = self._law, nodes
        top = log_f.max(axis=0)
        weight = weight * np.exp(alpha * (log_f - top)) if alpha else weight
        total = weight.sum(axis=0)
        outer = 8 if self._numerical else 1
        if not law.family.discrete and weight[:outer].sum() + weight[-outer:].sum() > (
            _DIVERGING * total[0]
        ):
            total = total * np.nan
        log_total, weight = (np.log(total) + alpha * top)[None], weight / total
        if matrix is None:
            return np.asarray(log_total)
        if not law.analytic and (used := np.abs(weight).max(axis=1) > _LEAST_WEIGHT).any():
            x, weight = x[used], weight[used]
        tiled = [np.tile(own, len(x)) if isinstance(own, np.ndarray) else own for own in w]
        _, scores, hessians = law.terms(x.ravel(), tiled)
        second = scores * scores[:, None]
        second = second if matrix == "squares" else (1 + alpha) * second + hessians
        parts = np.vstack([scores, second.reshape(-1, x.size)]).reshape(-1, *x.shape) * weight
        if not np.isfinite(means := parts.sum(axis=1)).all():
            means = np.where(np.isfinite(parts).all(axis=0), parts, 0).sum(axis=1)
        return np.vstack([log_total, means])

    def _height(self, matrix: _Matrix) -> int:
        free = len(self._law.free)
        return 1 if matrix is None else 1 + free + free * free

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
            found = self._panels(standard) if self._numerical else family.nodes(standard)
            if found is None:
                return None
            log_f = family.logpdf(found[0], standard)
            if not (used := np.isfinite(log_f)).any():
                return None
            nodes = found[0][used], found[1][used], log_f[used]
            self._recent = dict([*self._recent.items(), (key, nodes)][-_REMEMBERED:])
        return loc + scale * nodes[0], nodes[1], nodes[2] - np.log(scale)

    def _panels(self, theta: Theta) -> tuple[FloatArray, FloatArray] | None:
        """Nodes from the first layout under which the density integrates to 1."""
        family, support = self._law.family, self._law.family.support(theta)
        layout = (0.0, 1.0) if "scale" in self._roles else (self._marks[2], self._spread)
        for _ in range(_LAYOUTS if support[0] < support[1] else 0):
            table = DensityTable(lambda at: family.logpdf(at, theta), support, *layout)
            if table.resolved and abs(table.total - 1) < _IMPROPER:
                return table.nodes()
            layout = table.peak()
        return None

    @cached_property
    def _marks(self) -> FloatArray:
        return quantiles(self._x, self._share, np.linspace(0, 1, 5))

    @property
    def _spread(self) -> float:
        fallback = 1.0 if self._law.family.discrete else float(np.ptp(self._marks)) or 1.0
        return float(self._marks[3] - self._marks[1]) / 2 or fallback

    @cached_property
    def _lattice(self) -> count_rules.Lattice:
        return count_rules.Lattice(self._marks, self._spread)
