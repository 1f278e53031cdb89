"""Where a monotone function of one predictor reaches a target."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from rootn.estimators.isotonic.predictors import OrderedPredictor
from rootn.inference.results import strict_json
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import warn

# Fitted values this close, against their range, differ by rounding alone.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Inverse:
    """The value of the predictor at which the function reaches ``target``, and limits for it.

    A side that the data do not bound is infinite, and an estimate outside the data is NaN. For a
    predictor that is no number, both are None.
    """

    target: float
    estimate: Any
    conf_low: Any
    conf_high: Any
    level: float

    def __str__(self) -> str:
        estimate, low, high = map(_shown, (self.estimate, self.conf_low, self.conf_high))
        where = "not reached within the data" if pd.isna(self.estimate) else f"at {estimate}"
        return f"Target {self.target:g}: {where} ({100 * self.level:g}% interval {low} to {high})"

    def to_dict(self) -> dict[str, Any]:
        return dict(strict_json(asdict(self)))


@dataclass(frozen=True, eq=False)
class Curve:
    """A fit at each distinct value of its one predictor, from the least to the greatest."""

    predictor: OrderedPredictor
    fitted: FloatArray
    weights: FloatArray
    limits: FloatArray
    level: float

    def invert(self, target: float) -> Inverse:
        """Each limit is the last value passed in a walk from its end of the predictor.

        The walk goes on while the interval at hand lies clear of the target. Only the first value
        that it should not pass can start an error, so the many comparisons need no correction.
        """
        sign, count = 1.0 if self.predictor.increasing else -1.0, len(self.fitted)
        low, high = np.sort(sign * self.limits, axis=1).T
        fitted, aim = sign * self.fitted, sign * target
        first, last = _leading(high < aim) - 1, count - _leading(low[::-1] > aim)
        open_ends = (-np.inf, np.inf) if self._is_number else (None, None)
        ends = [
            self._value(rank) if 0 <= rank < count else end
            for rank, end in zip((first, last), open_ends, strict=True)
        ]
        slack = _ROUNDING * np.ptp(fitted)
        if fitted[0] - slack <= aim <= fitted[-1] + slack:
            estimate = self._estimate(fitted, aim, slack, max(first, 0), min(last, count - 1))
        else:
            warn(
                f"The fit runs from {self.fitted[0]:.4g} to {self.fitted[-1]:.4g}, so there is no "
                f"estimate of where it reaches {target:g}. The limits still hold."
            )
            estimate = np.nan if self._is_number else None
        return Inverse(target, estimate, ends[0], ends[1], self.level)

    def _estimate(self, fitted: FloatArray, aim: float, slack: float, first: int, last: int) -> Any:
        """Centred isotonic regression (Oron and Flournoy), kept within the limits.

        Each step of the fit moves to its weighted mean position, and lines join them. Categories
        have nothing between them: there it is the first at which the fit reaches the target.
        """
        predictor, keys = self.predictor, self.predictor.levels
        is_time = getattr(predictor.dtype, "kind", "") in ("M", "m")
        if not (self._is_number or is_time):
            return self._value(int(np.searchsorted(fitted, aim - slack)))
        origin, held = keys[0] if is_time else 0, self.weights > 0
        positions = (keys - origin).astype(np.float64)
        heights, weights = fitted[held], self.weights[held]
        starts = np.flatnonzero(np.diff(heights, prepend=-np.inf) > slack)
        totals = np.add.reduceat(weights, starts)
        shares = weights / np.repeat(totals, np.diff(starts, append=len(weights)))
        centres = np.add.reduceat(shares * positions[held], starts)
        found = np.interp(aim, heights[starts], centres).clip(positions[first], positions[last])
        if is_time:
            return pd.Series(predictor.values(np.array([origin + round(float(found))]))).iloc[0]
        return float(found)

    @property
    def _is_number(self) -> bool:
        return self.predictor.dtype is None and self.predictor.huge is None

    def _value(self, rank: int) -> Any:
        return pd.Series(self.predictor.values(self.predictor.levels[[rank]])).tolist()[0]


def inverse_table(found: list[Inverse]) -> pd.DataFrame:
    columns = ("target", "estimate", "conf_low", "conf_high")
    return pd.DataFrame({name: [getattr(one, name) for one in found] for name in columns})


def _leading(passed: BoolArray) -> int:
    return len(passed) if passed.all() else int(passed.argmin())


def _shown(value: object) -> str:
    if value is None:
        return "no limit"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
