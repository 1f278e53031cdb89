"""The names that every formula knows: formulaic's, and R's commonest."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from rootn.runtime.limits import PARAMETERS

CONSTANTS = {"TRUE": True, "FALSE": False, "pi": np.pi}


@dataclass(frozen=True, eq=False)
class Categories:
    """Values that are levels, and how to code them."""

    values: Any
    contrasts: Any = None
    levels: list[Any] | None = None
    spans_intercept: bool = True

    def __len__(self) -> int:
        return len(self.values)


def categories(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Categories:
    """Formulaic's ``C()``."""
    inner = data if isinstance(data, Categories) else Categories(data)
    return Categories(
        inner.values,
        inner.contrasts if contrasts is None else contrasts,
        inner.levels if levels is None else list(levels),
        spans_intercept,
    )


def factor(data: Any, levels: Any = None) -> Categories:
    """R's, whose second argument is the levels and not the contrasts."""
    return categories(data, levels=levels)


def relevel(data: Any, ref: Any) -> Categories:
    import pandas as pd

    inner = categories(data)
    levels = inner.levels or list(pd.Categorical(inner.values).categories)
    # As in R, ref="2" names the level 2.
    ref = next((level for level in levels if level == ref or str(level) == ref), ref)
    return replace(inner, contrasts=built_in()["Treatment"](ref))


def hashed(data: Any, levels: int, contrasts: Any = None, **options: Any) -> Categories:
    from formulaic import transforms

    PARAMETERS.check(levels)
    codes = transforms.hashed(data, levels, **options)
    spans_intercept = codes.__formulaic_metadata__.spans_intercept
    return Categories(codes.__wrapped__, contrasts, list(range(levels)), spans_intercept)


def identity(values: Any) -> Any:
    return values


def log(values: Any, base: float | None = None) -> Any:
    return np.log(values) if base is None else np.log(values) / np.log(base)


def exp10(values: Any) -> Any:
    return 10.0**values


def as_numeric(values: Any) -> Any:
    return values.astype(np.float64)


def as_integer(values: Any) -> Any:
    return np.trunc(as_numeric(values))


def natural_spline(x: Any, df: int = 1, knots: Any = None, *, _state: dict[str, Any]) -> Any:
    """The curves of R's ``ns()``, in another basis."""
    if knots is None:
        knots = _state.setdefault("quantiles", np.quantile(x, np.arange(1, df) / df))
    return built_in()["cr"](x, knots=list(knots), constraints="center", _state=_state)


natural_spline.__is_stateful_transform__ = True  # type: ignore[attr-defined]


def _combine(*values: Any) -> list[Any]:
    return list(values)


def _as_character(values: Any) -> Any:
    return values.astype(str)


@cache
def built_in() -> dict[str, Any]:
    import pandas as pd
    from formulaic.transforms import TRANSFORMS

    from_numpy = "sqrt abs sign log1p expm1 sin cos tan tanh floor round mean median quantile"
    return {
        **TRANSFORMS,
        **CONSTANTS,
        **{name: getattr(np, name) for name in from_numpy.split()},
        "C": categories,
        "factor": factor,
        "relevel": relevel,
        "hashed": hashed,
        "I": identity,
        "offset": identity,
        "log": log,
        "exp10": exp10,  # Formulaic's raises its argument to the tenth power.
        "as_numeric": as_numeric,
        "as_integer": as_integer,
        "as_character": _as_character,
        "is_na": pd.isna,
        "ceiling": np.ceil,
        "ifelse": np.where,
        "pmin": np.minimum,
        "pmax": np.maximum,
        "cumsum": np.cumsum,
        "rank": pd.Series.rank,
        "sd": partial(np.std, ddof=1),
        "var": partial(np.var, ddof=1),
        "c": _combine,
        "ns": natural_spline,
        "cut": pd.cut,
        "pd": pd,
    }


def acts_by_row(function: object) -> bool:
    """Whether each row of the function's result is known to rest on that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    known = (categories, factor, relevel, hashed, identity, log, exp10, as_numeric, as_integer)
    return any(function is other for other in (*known, np.where, np.clip, np.round))
