"""Links: the scales on which a regression's formula can act."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from rootn.models.chart import Parameter


class Link(ABC):
    """The quantity is h(η), where η is the linear predictor."""

    name: str

    @abstractmethod
    def __call__(self, quantity: Any) -> Any:
        """η."""

    @abstractmethod
    def inverse(self, eta: Any) -> Any: ...

    @abstractmethod
    def slopes(self, eta: Any) -> tuple[Any, Any]:
        """log h′ and h″/h′."""

    def logs(self, eta: Any) -> tuple[Any, Any]:
        """log h and log(1 − h), which keep their digits where h is near 0 or 1."""
        quantity = self.inverse(eta)
        return np.log(quantity), np.log1p(-quantity)


class _Identity(Link):
    name = "identity"

    def __call__(self, quantity: Any) -> Any:
        return quantity

    def inverse(self, eta: Any) -> Any:
        return eta

    def slopes(self, eta: Any) -> tuple[Any, Any]:
        return 0.0, 0.0


class _Log(Link):
    name = "log"

    def __call__(self, quantity: Any) -> Any:
        return np.log(quantity)

    def inverse(self, eta: Any) -> Any:
        return np.exp(eta)

    def slopes(self, eta: Any) -> tuple[Any, Any]:
        return eta, 1.0

    def logs(self, eta: Any) -> tuple[Any, Any]:
        return eta, np.log(-np.expm1(eta))


class _Logit(Link):
    name = "logit"

    def __call__(self, quantity: Any) -> Any:
        return special.logit(quantity)

    def inverse(self, eta: Any) -> Any:
        return special.expit(eta)

    def slopes(self, eta: Any) -> tuple[Any, Any]:
        return sum(self.logs(eta)), -np.tanh(eta / 2)

    def logs(self, eta: Any) -> tuple[Any, Any]:
        return special.log_expit(eta), special.log_expit(-eta)


class _Probit(Link):
    name = "probit"

    def __call__(self, quantity: Any) -> Any:
        return special.ndtri(quantity)

    def inverse(self, eta: Any) -> Any:
        return special.ndtr(eta)

    def slopes(self, eta: Any) -> tuple[Any, Any]:
        return -0.5 * (eta * eta + math.log(2 * math.pi)), -eta

    def logs(self, eta: Any) -> tuple[Any, Any]:
        return special.log_ndtr(eta), special.log_ndtr(-eta)


class _ComplementaryLogLog(Link):
    name = "cloglog"
    # Past this η the hazard is 1e13, and its square would soon cancel all digits of a derivative.
    _CERTAIN = 30.0

    def __call__(self, quantity: Any) -> Any:
        return np.log(-np.log1p(-quantity))

    def inverse(self, eta: Any) -> Any:
        return -np.expm1(-np.exp(eta))

    def slopes(self, eta: Any) -> tuple[Any, Any]:
        hazard = np.exp(eta := np.minimum(eta, self._CERTAIN))
        return eta - hazard, 1 - hazard

    def logs(self, eta: Any) -> tuple[Any, Any]:
        hazard = np.exp(np.minimum(eta, self._CERTAIN))
        return np.where(eta < -self._CERTAIN, eta, np.log(-np.expm1(-hazard))), -hazard


LINKS = {
    link.name: link for link in (_Identity(), _Log(), _Logit(), _Probit(), _ComplementaryLogLog())
}


def own_link(parameter: Parameter) -> str:
    """The name of the link on which a chart searches ``parameter``."""
    usual = {(-math.inf, math.inf): "identity", (0, math.inf): "log", (0, 1): "logit"}
    both_ends = math.isfinite(parameter.upper - parameter.lower)
    other = "logit within its bounds" if both_ends else "log from its bound"
    return usual.get((parameter.lower, parameter.upper), other)


@dataclass(frozen=True)
class Conversion:
    """From a coordinate w, with η = origin + unit × w, to a quantity on its own link's scale."""

    link: Link
    quantity: Parameter
    origin: float
    unit: float

    @classmethod
    def around(cls, link: Link, quantity: Parameter, typical: float) -> "Conversion":
        origin = float(np.nan_to_num(link(typical), posinf=0, neginf=0))
        return cls(link, quantity, origin, abs(origin) or 1.0 if link.name == "identity" else 1.0)

    def coordinate(self, quantity: Any) -> Any:
        return (self.link(quantity) - self.origin) / self.unit

    def walls(self) -> tuple[float, float]:
        """The coordinates at which the quantity leaves its range, if the link lets it."""
        bounds = np.array([self.quantity.lower, self.quantity.upper])
        with np.errstate(all="ignore"):
            ends = self.coordinate(bounds)
        low, high = np.where(np.isfinite(ends), ends, [-np.inf, np.inf])
        return low, high

    def __call__(self, w: Any) -> Any:
        eta = self.origin + self.unit * w
        if not self.quantity.bounded:
            return self.link.inverse(eta)
        above, below = self._distances(eta)
        return (0.0 if above is None else above) - (0.0 if below is None else below)

    def derivatives(self, w: Any) -> tuple[Any, Any]:
        eta = self.origin + self.unit * w
        log_slope, curvature = self.link.slopes(eta)
        if self.quantity.bounded:
            rise, fall = (0.0 if d is None else np.exp(log_slope - d) for d in self._distances(eta))
            first, curvature = rise + fall, curvature - rise + fall
        else:
            first = np.exp(log_slope)
        return self.unit * first, self.unit * self.unit * first * curvature

    def _distances(self, eta: Any) -> tuple[Any, Any]:
        """The logarithms of the quantity's distances from its bounds; None where it has none."""
        lower, upper = self.quantity.lower, self.quantity.upper
        above, below = self.link.logs(eta)
        if lower != 0:
            above = None if lower == -math.inf else np.log(self.link.inverse(eta) - lower)
        if upper != 1:
            below = None if upper == math.inf else np.log(upper - self.link.inverse(eta))
        return above, below
