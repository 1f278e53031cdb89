"""A family under other parameters, among which is what a regression's formula acts on."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from rootn.models.chart import Parameter
from rootn.models.families.base import BaseFamily, Pools, Tails, Theta
from rootn.models.families.quadrature import Nodes
from rootn.runtime.arrays import FloatArray

LOGIT = Parameter("logit")


class Reparametrised(BaseFamily):
    """It asks the ``usual`` family for all but derivatives."""

    usual: BaseFamily

    def __init_subclass__(cls) -> None:
        if "usual" in vars(cls):
            traits = "discrete", "binomial", "fixed_variance", "has_corners", "flat"
            for name in ("name", "defaults", "keep", *traits):
                if name not in vars(cls):
                    setattr(cls, name, getattr(cls.usual, name))

    @abstractmethod
    def to_usual(self, theta: Theta) -> Theta: ...

    @abstractmethod
    def from_usual(self, theta: Theta) -> Theta: ...

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return self.usual.logpdf(x, self.to_usual(theta))

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [list(map(self.from_usual, pool)) for pool in self.usual.starts(x, share, held)]

    def corners(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> list[Theta]:
        return list(map(self.from_usual, self.usual.corners(x, share, held)))

    def condense(self, x: FloatArray, share: FloatArray) -> FloatArray | None:
        return self.usual.condense(x, share)

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return self.usual.support(self.to_usual(theta))

    def regular(self, theta: Theta) -> bool:
        return self.usual.regular(self.to_usual(theta))

    def nodes(self, theta: Theta) -> Nodes:
        return self.usual.nodes(self.to_usual(theta))

    def row_nodes(self, theta: Theta) -> Nodes:
        return self.usual.row_nodes(self.to_usual(theta))

    def total(self, theta: Theta, counts: FloatArray) -> Tails | None:
        return self.usual.total(self.to_usual(theta), counts)

    def mean(self, theta: Theta) -> Any:
        return self.usual.mean(self.to_usual(theta))

    def mean_and_variance(self, theta: Theta) -> tuple[Any, Any]:
        return self.usual.mean_and_variance(self.to_usual(theta))

    def count_range(self, theta: Theta) -> tuple[Any, Any]:
        return self.usual.count_range(self.to_usual(theta))

    def quantile(self, lower: FloatArray, upper: FloatArray, theta: Theta) -> FloatArray:
        return self.usual.quantile(lower, upper, self.to_usual(theta))

    def log_tail(self, x: FloatArray, theta: Theta, *, upper: bool) -> FloatArray:
        return self.usual.log_tail(x, self.to_usual(theta), upper=upper)

    def draw(self, theta: Theta, size: int, rng: np.random.Generator) -> FloatArray:
        return self.usual.draw(self.to_usual(theta), size, rng)

    def freeze(self, theta: Theta) -> Any:
        return self.usual.freeze(self.to_usual(theta))
