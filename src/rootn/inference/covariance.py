"""Standard errors of linear functions of a chart's coordinates, from any source."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rootn.models.chart import Chart
from rootn.optimize.curvature import covariance, unidentified
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError


class Errors(ABC):
    """Each takes (k, q) ``slopes``. A coordinate at an edge counts as known."""

    @property
    @abstractmethod
    def matrix(self) -> FloatArray:
        """A covariance of the coordinates, which supplies correlations."""

    def of(self, slopes: FloatArray) -> FloatArray:
        """The k standard errors."""
        sizes, units = normalised(slopes)
        return np.asarray(sizes * np.sqrt(np.abs(quadratic(self.matrix, units))))

    def correlation(self, slopes: FloatArray) -> FloatArray:
        units = normalised(slopes)[1]
        products = units @ self.matrix @ units.T
        roots = np.sqrt(np.abs(products.diagonal())) + 1e-150
        return np.asarray(products / roots / roots[:, None])


@dataclass(frozen=True, eq=False)
class Covariance(Errors):
    """All NaN if no errors are valid."""

    values: FloatArray

    @property
    def matrix(self) -> FloatArray:
        return self.values

    @classmethod
    def invalid(cls, size: int) -> "Covariance":
        return cls(np.full((size, size), np.nan))

    @classmethod
    def from_hessian(
        cls,
        chart: Chart,
        hessian: FloatArray,
        variance: FloatArray | None,
        free: BoolArray,
        resolution: float,
    ) -> "Covariance":
        """J⁻¹, or the sandwich J⁻¹KJ⁻¹. If J is singular, the refusal names the parameters."""
        values = covariance(hessian, variance, free, resolution)
        if values is None:
            known = np.where(np.outer(free, free), hessian, np.eye(len(free)))
            names = ", ".join(unidentified(chart, known))
            raise EstimationError(
                f"The curvature at the optimum is singular, or not positive definite: these data "
                f"do not identify {names}. Hold one of them with fixed=."
            )
        return cls(values)


@dataclass(frozen=True, eq=False)
class Larger(Errors):
    """The larger of two errors, for functions that involve the coordinates in ``doubted``."""

    trusting: Errors
    cautious: Errors
    doubted: BoolArray

    @property
    def matrix(self) -> FloatArray:
        return self.trusting.matrix + np.nan_to_num(self.cautious.matrix)

    def of(self, slopes: FloatArray) -> FloatArray:
        errors = self.trusting.of(slopes)
        larger = np.fmax(errors, self.cautious.of(slopes))
        return np.where(involves(slopes, self.doubted), larger, errors)


def involves(slopes: FloatArray, coordinates: BoolArray) -> BoolArray:
    """Which functions have more than a rounding's slope in those coordinates."""
    return np.asarray(np.abs(normalised(slopes)[1][:, coordinates]).max(axis=1, initial=0) > 1e-7)


def normalised(slopes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each row's largest entry, and the rows over that, so that no square overflows."""
    sizes = np.abs(slopes).max(axis=1) + 1e-300
    return sizes, slopes / sizes[:, None]


def quadratic(matrix: FloatArray, rows: FloatArray) -> FloatArray:
    return np.asarray(np.vecdot(rows @ matrix, rows))
