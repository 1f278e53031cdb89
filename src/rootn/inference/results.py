"""Small frozen results, and their strict JSON form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from rootn.inference.display import Description, printable, upper_layer
from rootn.runtime.arrays import FloatArray

if TYPE_CHECKING:
    import pandas as pd

SMALLEST_PVALUE = 1e-15
"""The least that is printed. No approximation behind a test holds so far into a tail."""


class _Rounded:
    """Its subclasses keep their ``repr``, which ``dataclass`` would replace by raw fields."""

    def __init_subclass__(cls) -> None:
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]


@dataclass(frozen=True, kw_only=True)
class TestResult(_Rounded):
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

    def __repr__(self) -> str:
        freedoms = [
            f"{df:,.1f}".removesuffix(".0") for df in (self.df, self.df_residual) if df is not None
        ]
        df = f", df = {' and '.join(freedoms)}" * bool(freedoms)
        pvalue = pvalue_text(self.pvalue)
        if self.pvalue_se and self.pvalue < 1e-10:
            pvalue = "p < 1e-10 (Monte Carlo error included)"
        elif self.pvalue_se:
            pvalue += f" (Monte Carlo error {self.pvalue_se:.2g})"
        return printable(f"{self.name}: statistic = {self.statistic + 0.0:.4g}{df}, {pvalue}")

    def to_dict(self) -> dict[str, Any]:
        return dict(strict_json(asdict(self)))


@dataclass(frozen=True, eq=False)
class Optimum(_Rounded):
    """A local optimum, and there the criterion that the estimator reports."""

    params: FloatArray
    value: float
    names: tuple[str, ...] = ()

    def __repr__(self) -> str:
        labels = [f"{name} = " for name in self.names] or [""] * len(self.params)
        place = ", ".join(f"{label}{x:.5g}" for label, x in zip(labels, self.params, strict=True))
        return printable(f"<Optimum of value {self.value:.7g} at {place}>")


class Tabulated(ABC):
    """A result that is one table: it prints as that, in a terminal, a notebook or a report."""

    @abstractmethod
    def _describe(self) -> Description: ...

    def summary(self) -> str:
        return str(upper_layer("report.text").render(self._describe()))

    def to_markdown(self) -> str:
        return str(upper_layer("report.markup").render_markdown(self._describe()))

    def to_latex(self) -> str:
        """A ``tabular``, which needs no package, and its notes."""
        return str(upper_layer("report.markup").render_latex(self._describe()))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return str(upper_layer("report.html").render(self._describe()))


@dataclass(frozen=True, repr=False)
class Derived(Tabulated):
    """Functions of the parameters, each with its delta-method error and its interval.

    The first four fields are numbers, or arrays if the function returned a vector or a dict.
    """

    estimate: Any
    se: Any
    conf_low: Any
    conf_high: Any
    level: float
    method: str
    terms: tuple[str, ...] = field(default=("derived",), compare=False)

    def tidy(self) -> "pd.DataFrame":
        """A row for each function."""
        import pandas as pd

        values = np.array([self.estimate, self.se, self.conf_low, self.conf_high]).reshape(4, -1)
        columns = zip(("estimate", "std_error", "conf_low", "conf_high"), values, strict=True)
        return pd.DataFrame({"term": self.terms, **dict(columns)})

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON, with the rows of `tidy` under ``"estimates"``."""
        rows = self.tidy().to_dict("records")
        return dict(
            strict_json({"level": self.level, "interval_method": self.method, "estimates": rows})
        )

    def _describe(self) -> Description:
        facts = [("Intervals", f"{100 * self.level:g}%, {self.method}")]
        return Description("Derived from the parameters", facts, self.tidy())


def pvalue_text(pvalue: float) -> str:
    """As "p = 0.0123", or as "p < 1e-15" where its digits would say no more than that."""
    return f"p < {SMALLEST_PVALUE:g}" if pvalue < SMALLEST_PVALUE else f"p = {pvalue:.3g}"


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
