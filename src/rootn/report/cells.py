"""Values as the text that a summary shows, in a terminal or a notebook."""

import math
import unicodedata
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rootn.inference.results import SMALLEST_PVALUE

_DIGITS = 4
_ESTIMATES = ("estimate", "conf_low", "conf_high")


def plain(text: object) -> str:
    """Text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in str(text)
    )


def fact(value: object) -> str:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    return _number(value, 7) if isinstance(value, float) else plain(value)


def columns(table: pd.DataFrame) -> list[tuple[str, list[str], bool]]:
    """Each column's header, its cells, and whether it is numeric."""
    digits = _digits(table)
    shown = []
    for name, values in table.items():
        if values.dtype.kind != "f":
            cells = [plain(value) for value in values.astype(str)]
        elif name == "p_value":
            cells = list(map(_pvalue, values))
        elif name in _ESTIMATES:
            cells = [_number(value, count) for value, count in zip(values, digits, strict=True)]
        else:
            cells = _distinct_numbers(values)
        shown.append((plain(name), cells, values.dtype.kind in "fiu"))
    return shown


def intervals(table: pd.DataFrame) -> list[str]:
    """Each row's estimate with its limits in brackets."""
    rows = zip(table[list(_ESTIMATES)].to_numpy(), _digits(table), strict=True)
    return [
        "{} ({}, {})".format(*(_number(value, digits) for value in row)) for row, digits in rows
    ]


def _pvalue(value: float) -> str:
    """Blank where there is no test. A small one has two digits, as its size is all that counts."""
    if math.isnan(value):
        return ""
    if value < SMALLEST_PVALUE:
        return f"<{SMALLEST_PVALUE:g}"
    return f"{value:.1e}" if value < 1e-4 else f"{value:.4f}"


def _digits(table: pd.DataFrame) -> list[int]:
    """Enough digits in each row to tell the ends of its interval apart, however far from zero."""
    if not set(_ESTIMATES) <= set(table.columns):
        return [_DIGITS] * len(table)
    with np.errstate(all="ignore"):
        ratio = np.abs(table["estimate"] / (table["conf_high"] - table["conf_low"])).to_numpy(float)
        needed = np.nan_to_num(np.ceil(np.log10(ratio)) + 3, nan=0, posinf=0, neginf=0)
    return [int(count) for count in np.clip(needed, _DIGITS, 16)]


def _distinct_numbers(values: Any) -> list[str]:
    """Whole numbers in full, and others with the digits that keep different values different."""
    if (values.abs() < 1e15).all() and (values % 1 == 0).all():
        return [f"{value:.0f}" for value in values]
    digits = _DIGITS
    if values.name != "std_error" and np.isfinite(values).all() and values.nunique() > 1:
        with np.errstate(all="ignore"):
            ratio = values.abs().max() / (values.max() - values.min())
        digits += int(np.clip(np.log10(max(ratio, 1)), 0, 8))
    return [_number(value, digits) for value in values]


def _number(value: float, digits: int) -> str:
    if math.isnan(value):
        return "NaN"
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"
