"""The columns of `tidy` that come after the interval. Callers silence NumPy's warnings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.wald import Wald
from rootn.models.row_model import RowModel
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray, IntArray

if TYPE_CHECKING:
    import pandas as pd


def frame(content: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(content)


def pvalues_of_zero(method: IntervalMethod, target: Parameters, which: IntArray) -> FloatArray:
    """For each of the parameters at ``which``; NaN for the others."""
    pvalues = np.full(target.size, np.nan)
    if len(which):
        tested = target.take(which)
        pvalues[which] = method.pvalues(tested, tested.at([0.0] * len(which)))
    return pvalues


def exponentiated(columns: Mapping[str, Any], which: IntArray) -> dict[str, Any]:
    """Those rows as ratios, each with the delta method's error."""
    ratios = {name: np.array(columns[name]) for name in ("estimate", "conf_low", "conf_high")}
    for values in ratios.values():
        values[which] = np.exp(values[which])
    errors = np.array(columns["std_error"])
    errors[which] *= ratios["estimate"][which]
    return {**columns, **ratios, "std_error": errors}


def ratio_note(model: RowModel | None) -> str:
    """What a regression's exponentiated coefficients are."""
    assert model is not None
    kinds = {"logit": "an odds ratio", "cloglog": "a hazard ratio"}
    if model.law.main is not None:
        kinds["log"] = f"a ratio of the {model.law.main.quantity.name}"
    kind = kinds.get(model.statement.link)
    meaning = f" Each of the main formula's, but its intercept, is {kind}." * bool(kind)
    return f"The coefficients are exponentiated, and a p-value tests the value 1.{meaning}"


def of_targets(
    named: Iterable[tuple[str, Target]], wald: Wald, method: IntervalMethod, level: float
) -> "pd.DataFrame":
    """A row for each single function, which the user sees shifted at most, with zero's p-value."""
    rows = []
    for term, target in named:
        low, high = target.report(method.sets(target, level).limits)[0]
        rows.append(
            {
                "term": term,
                "estimate": target.reported(float(target(method.solution.u)[0])),
                "std_error": wald.errors(target)[0],
                "conf_low": low,
                "conf_high": high,
                "p_value": method.pvalues(target, np.array([-target.reported(0.0)]))[0],
            }
        )
    return frame(rows)
