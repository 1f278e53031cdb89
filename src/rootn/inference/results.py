"""Small frozen results, and their strict JSON form."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from rootn.runtime.arrays import FloatArray


@dataclass(frozen=True, kw_only=True)
class TestResult:
    """A hypothesis test."""

    __test__: ClassVar[bool] = False  # Not for pytest to collect.

    name: str
    statistic: float
    pvalue: float
    df: int | None = None
    df_residual: float | None = None
    """The degrees of freedom of a t statistic, or the second ones of an F statistic."""
    pvalue_se: float = 0.0
    """The Monte Carlo standard error of a simulated p-value; 0 for a computed one."""

    def __str__(self) -> str:
        df = "" if self.df is None else f", df = {self.df}"
        pvalue = f"p = {self.pvalue:.3g}"
        if self.pvalue_se and self.pvalue < 1e-10:
            pvalue = "p < 1e-10 (Monte Carlo error included)"
        elif self.pvalue_se:
            pvalue += f" (Monte Carlo error {self.pvalue_se:.2g})"
        return f"{self.name}: statistic = {self.statistic:.4g}{df}, {pvalue}"

    def to_dict(self) -> dict[str, Any]:
        return dict(strict_json(asdict(self)))


@dataclass(frozen=True, eq=False)
class Optimum:
    """A local optimum, and there the criterion that the estimator reports."""

    params: FloatArray
    value: float


@dataclass(frozen=True)
class Derived:
    """A function of the parameters, with its delta-method error and its interval."""

    estimate: float
    se: float
    conf_low: float
    conf_high: float
    level: float
    method: str


def strict_json(value: Any) -> Any:
    """``value`` in types that JSON has: infinities become "inf" and "-inf", and NaN null."""
    if isinstance(value, Mapping):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return strict_json(value.tolist())
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
