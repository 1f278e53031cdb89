"""Running an expression on fitted rows, and again on new rows with what it learned from them."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from rootn.models.formula.expression import Expression, Mention, compiled, look_up
from rootn.models.formula.functions import Categories, acts_by_row, built_in
from rootn.models.formula.scope import Scope, own_copy
from rootn.runtime.limits import PARAMETERS

_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "Pow": "pow"}
_OPERATORS = _ARITHMETIC | {"FloorDiv": "floordiv", "Mod": "mod", "MatMult": "matmul"}
_OPERATORS |= {"BitAnd": "and_", "BitOr": "or_", "LShift": "lshift", "RShift": "rshift"}
_OVERFLOWING = (operator.mul, operator.pow, np.multiply, np.power, np.square, np.reciprocal)


@dataclass
class Memory:
    """What an expression took from the fitted rows as a whole, by the number of the step."""

    summaries: dict[int, Any] = field(default_factory=dict)
    """Such as the value of ``x.mean()``."""
    states: dict[int, dict[str, Any]] = field(default_factory=dict)
    """Such as a spline's knots."""
    uses_all_rows: bool = False
    is_opaque: bool = False
    """Whether some step, such as the user's own function, may look across rows unseen."""


@dataclass
class Evaluation:
    """One run of an expression. While ``learning`` it fills ``memory``; later it only reads it."""

    expression: Expression
    sources: Mapping[Mention, tuple[str, int]]
    scope: Scope
    columns: Mapping[str, Any]
    size: int
    memory: Memory
    learning: bool
    _reads: int = 0

    def run(self) -> Any:
        hooks = {"_name_": self._name, "_step_": self._step, "_call_": self._call}
        with np.errstate(all="ignore"):
            return eval(compiled(self.expression.text).code, {**hooks, "_operate_": self._operate})

    def _name(self, number: int) -> Any:
        import pandas as pd

        mention = self.expression.mentions[number]
        if mention not in self.sources:
            return reduce(getattr, mention.attributes, look_up(mention, self.scope))
        column, taken = self.sources[mention]
        self._reads += 1
        # A copy, because the user's function may write to its argument.
        series = pd.Series(self.columns[column], name=column, copy=True)
        return reduce(getattr, mention.attributes[taken:], series)

    def _step(self, number: int, compute: Callable[[], Any]) -> Any:
        memory = self.memory
        if number in memory.summaries:
            return own_copy(memory.summaries[number])
        if not self.learning:
            return compute()
        reads, was_opaque, earlier = self._reads, memory.is_opaque, dict(memory.summaries)
        value = compute()
        if self._is_summary(value):
            memory.summaries, memory.is_opaque = {**earlier, number: own_copy(value)}, was_opaque
            memory.uses_all_rows |= self._reads > reads
        elif self._has_rows(value) and number - 1 not in memory.states:
            memory.is_opaque = True
        return value

    def _call(self, number: int, function: Any) -> Any:
        """The function to call. One that is known to treat rows singly gets an entry in states."""
        import pandas as pd

        if getattr(function, "__is_stateful_transform__", False):
            return partial(_transform, function, self._state(number, uses_all_rows=True))
        if function is pd.cut or function is pd.qcut:
            return partial(self._cut, function, number)
        if acts_by_row(function):
            self._state(number, uses_all_rows=False)
            return partial(self._by_row, function)
        return function

    def _state(self, number: int, uses_all_rows: bool) -> dict[str, Any]:
        if not self.learning:
            return dict(self.memory.states[number])
        self.memory.uses_all_rows |= uses_all_rows
        return self.memory.states.setdefault(number, {})

    def _cut(self, function: Any, number: int, x: Any, *arguments: Any, **options: Any) -> Any:
        """Pandas' ``cut`` or ``qcut``, keeping the bins that the fitted rows gave."""
        import pandas as pd

        state = self._state(number, uses_all_rows=True)
        if not state:
            binned, bins = function(x, *arguments, **options, retbins=True)
            labels = list(pd.Categorical(binned).categories)
            lowest = function is pd.qcut or options.get("include_lowest", False)
            right = options.get(
                "right", arguments[1] if function is pd.cut and arguments[1:] else True
            )
            is_coded = options.get("labels") is False
            state.update(bins=bins, labels=False if is_coded else labels)
            state.update(include_lowest=lowest, right=right)
            return binned
        return pd.cut(x, **state)

    def _operate(self, name: str, left: Any, right: Any) -> Any:
        if name == "Pow" and _kind(left) == _kind(right) == "b":
            raise TypeError("^ is a power. For one condition or the other, write a != b")
        if name == "Mult" and "O" in (_kind(left), _kind(right)):
            raise TypeError("text cannot be multiplied")
        if name == "MatMult" and self.learning:
            self.memory.is_opaque = True
        if name in _ARITHMETIC:  # NumPy's True + True is True.
            left, right = (side * 1 if _kind(side) == "b" else side for side in (left, right))
        return self._by_row(getattr(operator, _OPERATORS[name]), left, right)

    def _by_row(self, function: Any, *arguments: Any, **options: Any) -> Any:
        kinds = [_kind(argument) for argument in arguments]
        if function in _OVERFLOWING and "i" in kinds and set(kinds) <= {"i", "int"}:
            result = function(*(argument * 1.0 for argument in arguments), **options)
            is_exact = np.all((np.abs(result) < 2**53) & (result == np.floor(result)))
            return result.astype(np.int64) if is_exact else result
        if isinstance(function, np.ufunc) and set(kinds) == {"b"} and "?" not in function.types[0]:
            arguments = tuple(argument * 1.0 for argument in arguments)  # Not half precision.
        return function(*arguments, **options)

    def _has_rows(self, value: Any) -> bool:
        is_column = isinstance(value, Categories | list) or getattr(value, "ndim", 0) > 0
        return is_column and hasattr(value, "__len__") and len(value) == self.size

    def _is_summary(self, value: Any) -> bool:
        import pandas as pd

        holders = (list, tuple, dict, np.ndarray, pd.Series, pd.DataFrame, pd.Index)
        is_data = pd.api.types.is_scalar(value) or isinstance(value, holders)
        return is_data and not self._has_rows(value)


def _transform(
    function: Any, state: dict[str, Any], data: Any, *arguments: Any, **options: Any
) -> Any:
    """One of formulaic's transforms, whose first option says how many columns it will make."""
    if any(function is built_in()[name] for name in ("poly", "bs", "cr", "cc")):
        widths = (*arguments[:1], options.get("df"), options.get("degree"))
        PARAMETERS.check(max((width for width in widths if isinstance(width, int)), default=0))
    if _kind(data) in ("i", "b"):
        data = data * 1.0
    return function(data, *arguments, **options, _state=state)


def _kind(value: object) -> str:
    """NumPy's letter for an array's kind of value, or else the name of the value's class."""
    return str(getattr(getattr(value, "dtype", None), "kind", type(value).__name__))
