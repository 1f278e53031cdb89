"""One pass over a long sample, for a family whose log density is linear in a few statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rootn.models.row_model import RowModel
from rootn.models.terms import pieces
from rootn.models.units import median
from rootn.runtime.arrays import FloatArray


def _powers(z: FloatArray) -> list[FloatArray]:
    return [z, z * z]


def _of_gamma(x: FloatArray, centre: float) -> list[FloatArray]:
    ratio = x * (1 / centre)
    excess = ratio - 1
    return [excess, excess - np.log(ratio)]


# Each is measured from a central value, so that its sums keep their digits.
_STATISTICS: dict[str, Callable[[FloatArray, float], list[FloatArray]]] = {
    "norm": lambda x, centre: _powers(x - centre),
    "lognorm": lambda x, centre: _powers(np.log(x / centre)),
    "expon": lambda x, centre: [x - centre],
    "gamma": _of_gamma,
    "beta": lambda x, centre: [np.log(x / centre), np.log1p(-x) - np.log1p(-centre)],
}
# Places whose statistics are nearer than this to lying in a line would lose too many digits.
_WORST_CONDITION = 1e4


@dataclass(frozen=True, eq=False)
class Sufficient:
    """The terms of any row are a weighted sum of those at a few standardised ``places``."""

    places: FloatArray
    weights: FloatArray
    """The sum over the rows of their weights, some of which may be negative."""
    products: FloatArray
    """The same of their outer products."""

    @classmethod
    def of(cls, model: RowModel) -> Self | None:
        law, multipliers = model.law, model.sampling.multipliers
        is_sample = model.predictors.constant and model.observations.plain and law.analytic
        if not (is_sample and (statistics := _STATISTICS.get(law.family.name))):
            return None
        x = model.observations.x
        some = x[:: len(x) // 1000 + 1]
        centre, least, most = median(some), some.min(), some.max()
        size = 1 + len(statistics(some[:1], centre))
        places = np.linspace(least, most, size)
        basis = np.array([np.ones(size), *statistics(places, centre)])
        lengths = np.abs(basis).max(axis=1, keepdims=True)
        if not (
            np.isfinite(basis / lengths).all()
            and np.linalg.cond(basis / lengths) < _WORST_CONDITION
        ):
            return None
        sums, ones = np.zeros((size, size)), np.ones(len(x[next(pieces(len(x), 2))]))
        for piece in pieces(len(x), 2):
            own = statistics(x[piece], centre)
            own = [ones[: len(own[0])], *own]
            for j, first in enumerate(own):
                first = first if multipliers is None else first * multipliers[piece]
                for k in range(j + 1):
                    sums[j, k] += first.dot(own[k])
        inverse = np.linalg.inv(basis / lengths) / lengths.T
        products = inverse @ (sums + np.tril(sums, -1).T) @ inverse.T
        weights = inverse @ sums[:, 0]
        return cls(places, weights, products) if np.isfinite(products).all() else None
