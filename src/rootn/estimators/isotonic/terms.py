"""The leading columns of an isotonic fit's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.runtime.arrays import IntArray

_RESERVED = ("term", "estimate", "std_error", "conf_low", "conf_high")


def element_terms(symbol: str, shape: tuple[int, ...], rows: IntArray) -> list[str]:
    """Such as "f[2, 0]"."""
    pattern = f"{symbol}[{', '.join(['{}'] * len(shape))}]"
    return list(map(pattern.format, *(axis.tolist() for axis in np.unravel_index(rows, shape))))


def predictor_columns(predictors: Sequence[OrderedPredictor], rows: IntArray) -> dict[str, Any]:
    """Terms such as "age=25, dose=high", then each predictor under a name of its own."""
    columns, parts = {}, []
    taken = {*_RESERVED, *(predictor.name for predictor in predictors)}
    for predictor in predictors:
        name = predictor.name
        while name in _RESERVED or (name != predictor.name and name in taken):
            name += "_predictor"
        columns[name] = values = predictor.values(predictor.keys[rows])
        parts.append([f"{predictor.name}={text}" for text in as_text(values)])
    return {"term": list(map(", ".join, zip(*parts, strict=True))), **columns}


def as_text(values: Any) -> list[str]:
    if values.dtype.kind == "f":
        return [repr(value).removesuffix(".0") for value in values.tolist()]
    return list(pd.Series(values, dtype=values.dtype).astype(str).tolist())
