"""The quantity u of Barndorff-Nielsen's r* = r + log(u/r)/r.

With θ̂ the maximum, θ̃ the maximum with the target held, g its gradient there, and Ĵ and J̃ the
observed information (J̃ that of the Lagrangian),

    u = √det Ĵ · det S / det I · gᵀS⁻¹q / √(−det [[J̃, g], [gᵀ, 0]])

in any coordinates. S, I and q stand for derivatives along the sample space.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from rootn.models.observation import log_tail
from rootn.models.outcomes import Outcomes
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.models.terms import Terms
from rootn.runtime.arrays import BoolArray, FloatArray

NEAR = 0.05
"""Nearer to the estimate than this, in errors, the correction is a ratio of roundings."""
FAR = 8.0
"""This far from the estimate on a link's scale, the correction has settled, then loses digits."""
# The step of a difference along the data, as a share of the law's spread or of the room left.
_STEP = 1e-4


class RowParts(NamedTuple):
    """Each row's parts, in its own coordinates, of I, (m, m, n), and of the slopes of S."""

    predictors: Predictors
    multipliers: FloatArray | None
    products: FloatArray
    slopes: FloatArray


class Adjustment(ABC):
    """Each method takes one point, or a stack of them."""

    size = 1
    """How many log densities a point costs."""

    def __init__(self, u: FloatArray, hessian: FloatArray | None, free: BoolArray) -> None:
        """Without a ``hessian``, I stands for Ĵ. Only the ``free`` coordinates take part."""
        self._u, self._free, self._block = u, free, np.ix_(free, free)
        sign, information = np.linalg.slogdet(self.sample_space(u)[0][self._block])
        observed = information if hessian is None else np.linalg.slogdet(hessian[self._block])[1]
        self._factor = observed / 2 - information if sign > 0 else math.nan

    @abstractmethod
    def sample_space(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        """S and q at θ̃ = ``u``. At θ̂, S is I."""

    def __call__(self, u: FloatArray, slopes: FloatArray, log_bordered: Any) -> Any:
        """NaN where it does not exist. ``log_bordered`` is log(−det) of the `bordered` Hessian."""
        products, differences = self.sample_space(u)
        if not self._free.all():
            products, differences = (
                products[..., self._free, :][..., self._free],
                differences[..., self._free],
            )
        sign, log = np.linalg.slogdet(products)
        if not (exists := np.isfinite(log)).all():
            products = np.where(exists[..., None, None], products, np.eye(len(products.T)))
        gap = np.vecdot(slopes, np.linalg.solve(products, differences[..., None])[..., 0])
        return np.where(exists, sign * gap * np.exp(self._factor + log - log_bordered / 2), np.nan)

    def at(self, u: FloatArray, hessian: FloatArray, slopes: FloatArray) -> float:
        """At one point, from J̃ and g."""
        slopes = slopes[self._free] / np.abs(slopes[self._free]).max()
        sign, log = np.linalg.slogdet(bordered(hessian[self._block], slopes))
        return float(self(u, slopes, log)) if sign < 0 and math.isfinite(log) else math.nan


def bordered(hessian: FloatArray, slopes: FloatArray) -> FloatArray:
    """[[J, g], [gᵀ, 0]]."""
    system = np.zeros((*slopes.shape[:-1], slopes.shape[-1] + 1, slopes.shape[-1] + 1))
    system[..., :-1, :-1] = hessian
    system[..., -1, :-1] = system[..., :-1, -1] = slopes
    return system


class Canonical(Adjustment):
    """In an exponential family under its canonical link, S = I = Ĵ."""

    def __init__(self, u: FloatArray, hessian: FloatArray, free: BoolArray) -> None:
        self._hessian = hessian
        super().__init__(u, hessian, free)

    def sample_space(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._hessian, np.where(self._free, self._u - u, 0) @ self._hessian

    def __call__(self, u: FloatArray, slopes: FloatArray, log_bordered: Any) -> Any:
        gap = np.vecdot(slopes, (self._u - u)[..., self._free])
        return gap * np.exp(-self._factor - log_bordered / 2)


class Covariances(Adjustment):
    """S = ΣE[s(θ̂)s(θ̃)ᵀ] and q = ΣE[s(θ̂)(l(θ̂) − l(θ̃))], under θ̂ (Skovgaard, "An explicit
    large-deviation approximation to one-parameter tests")."""

    def __init__(
        self, model: RowModel, u: FloatArray, hessian: FloatArray | None, free: BoolArray
    ) -> None:
        self._outcomes = Outcomes.of(model, u)
        self._own = self._outcomes.own_terms(u)
        self._weighted = self._own.gradient * self._outcomes.mass
        self._lost, self.size = ~self._weighted.any(axis=0), self._outcomes.mass.size
        super().__init__(u, hessian, free)

    def sample_space(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        outcomes = self._outcomes
        value, scores, _ = self._own if u is self._u else outcomes.terms(u)
        gaps = self._own.value - value
        if self._lost.any():
            gaps[..., self._lost], scores[..., self._lost] = 0, 0
        products = np.einsum("akn,b...kn->ab...n", self._weighted, scores)
        return (
            outcomes.predictors.hessian(products, outcomes.multipliers, symmetric=False),
            outcomes.predictors.gradient(
                np.einsum("akn,...kn->a...n", self._weighted, gaps), outcomes.multipliers
            ),
        )

    def at_estimate(self) -> RowParts:
        outcomes, (_, scores, hessian) = self._outcomes, self._own
        products = np.einsum("akn,bkn->abn", self._weighted, scores)
        slopes = np.einsum("akn,bckn->abcn", self._weighted, hessian)
        return RowParts(outcomes.predictors, outcomes.multipliers, products, slopes)


class Tangent(Adjustment):
    """For where expectations under θ̂ would leave the support of θ̃, or be infinite.

    With V how each value moves with θ̂ at a fixed probability, φ(θ) = ΣV ∂l/∂y is the canonical
    parameter of a tangent model, S = ∂φ/∂θ and q = φ(θ̂) − φ(θ̃) (Fraser, Reid and Wu, "A simple
    general formula for tail probabilities for frequentist and Bayesian inference").
    """

    def __init__(
        self, model: RowModel, u: FloatArray, hessian: FloatArray, free: BoolArray
    ) -> None:
        self._model, family, x, theta = (
            model,
            model.law.family,
            model.observations.x,
            model.theta(u),
        )
        below, above = (np.exp(log_tail(family, x, theta, side)) for side in (-1, 1))
        self._moves = model.law.differenced(
            lambda moved: family.quantile(below, above, moved), model.predictors.values(u)
        ).gradient
        quarter = np.array([0.25])
        self._spread = family.quantile(1 - quarter, quarter, theta) - family.quantile(
            quarter, 1 - quarter, theta
        )
        self._phi, self.size = self._canonical(u)[1], 2 * len(x)
        super().__init__(u, hessian, free)

    def sample_space(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        slopes, phi = self._canonical(u)
        return slopes, self._phi - phi

    def at_estimate(self) -> RowParts:
        model, (_, scores, hessian) = self._model, self._along_data(self._u)
        products, slopes = self._moves[:, None] * scores, self._moves[:, None, None] * hessian
        return RowParts(model.predictors, model.sampling.multipliers, products, slopes)

    def _canonical(self, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        predictors, multipliers = self._model.predictors, self._model.sampling.multipliers
        value, scores, _ = self._along_data(u)
        moves = self._moves if u.ndim == 1 else self._moves[:, None]
        return (
            predictors.hessian(moves[:, None] * scores, multipliers, symmetric=False),
            predictors.gradient(moves * value, multipliers),
        )

    def _along_data(self, u: FloatArray) -> Terms:
        """The slopes of each row's terms in its own value."""
        model, x = self._model, self._model.observations.x
        w = model.predictors.values(u)
        least, most = model.law.support(w)
        step = _STEP * np.minimum(self._spread, np.minimum(x - least, most - x))
        pairs = zip(model.law.terms(x + step, w), model.law.terms(x - step, w), strict=True)
        return Terms(*((ahead - behind) / (2 * step) for ahead, behind in pairs))
