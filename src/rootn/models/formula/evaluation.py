"""Running an expression on fitted rows, and again on new rows with what it learned from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from rootn.models.formula.arithmetic import call_safely, kind_of, operate
from rootn.models.formula.counted import counted_state
from rootn.models.formula.functions import Categories, acts_by_row, built_in
from rootn.models.formula.names import Sources, look_up
from rootn.models.formula.rewriting import Compiled
from rootn.models.formula.scope import Scope, own_copy
from rootn.runtime.arrays import FloatArray
from rootn.runtime.limits import PARAMETERS


@dataclass
class Memory:
    """What an expression took from the fitted rows as a whole, by the number of the step."""

    summaries: dict[int, Any] = field(default_factory=dict)
    """Such as the value of ``x.mean()``."""
    states: dict[int, dict[str, Any]] = field(default_factory=dict)
    """Such as a spline's knots. Each call that is known to treat rows singly has one."""
    ignored_counts: bool = False
    """Whether any of this might differ if some rows were repeated."""
    is_opaque: bool = False
    """Whether some step, such as the user's own function, may look across rows unseen."""


@dataclass
class Evaluation:
    """One run of an expression. While ``learning`` it fills ``memory``; later it only reads it."""

    compiled: Compiled
    sources: Sources
    scope: Scope
    columns: Mapping[str, Any]
    size: int
    memory: Memory
    learning: bool = False
    counts: FloatArray | None = None
    compared_gaps: Any = False
    """The rows in which a comparison hid a missing value."""
    _reads: int = 0
    _has_foreign_rows: bool = False

    def run(self) -> Any:
        hooks = {"_name_": self._name, "_step_": self._step, "_call_": self._call}
        with np.errstate(all="ignore"):
            value = eval(
                self.compiled.code, hooks | {"_operate_": operate, "_compared_": self._compared}
            )
        if self._has_foreign_rows:
            raise ValueError("it takes rows from another table. Make them a column of this one")
        return value

    def _name(self, number: int) -> Any:
        import pandas as pd

        mention = self.compiled.mentions[number]
        if mention not in self.sources:
            return reduce(getattr, mention.attributes, look_up(mention, self.scope))
        column, dots = self.sources[mention]
        self._reads += 1
        # A copy, because the user's function may write to its argument.
        series = pd.Series(self.columns[column], name=column, copy=True)
        return reduce(getattr, mention.attributes[dots:], series)

    def _step(self, number: int, compute: Callable[[], Any]) -> Any:
        """A call, attribute or subscript. One that has no value for each row is a summary."""
        memory = self.memory
        if number in memory.summaries:
            return own_copy(memory.summaries[number])
        if not self.learning:
            return compute()
        reads, before = (
            self._reads,
            (dict(memory.summaries), memory.is_opaque, self._has_foreign_rows),
        )
        value = compute()
        if self._has_rows(value):
            memory.is_opaque |= number not in memory.states
            self._has_foreign_rows |= self._reads == reads and hasattr(value, "iloc")
        elif _is_data(value):  # Its inner steps will never run again.
            memory.summaries, memory.is_opaque, self._has_foreign_rows = before
            memory.summaries[number] = own_copy(value)
            memory.ignored_counts |= self._reads > reads
        return value

    def _call(self, number: int, function: Any) -> Any:
        import pandas as pd

        if getattr(function, "__is_stateful_transform__", False):
            return partial(self._transform, function, self._state(number))
        if function is pd.cut or function is pd.qcut:
            return partial(self._cut, function, self._state(number))
        if acts_by_row(function):
            self._state(number)
            return partial(call_safely, function)
        return function

    def _compared(self, value: Any) -> Any:
        if self.learning and hasattr(value, "isna") and value.shape == (self.size,):
            self.compared_gaps |= value.isna().to_numpy()
        return value

    def _state(self, number: int) -> dict[str, Any]:
        states = self.memory.states
        return states.setdefault(number, {}) if self.learning else dict(states.get(number, {}))

    def _transform(
        self, function: Any, state: dict[str, Any], data: Any, /, *arguments: Any, **options: Any
    ) -> Any:
        """A transform in formulaic's manner, which keeps what it learns in ``state``."""
        if any(function is built_in()[name] for name in ("poly", "bs", "cr", "cc", "ns")):
            widths = (*arguments[:1], options.get("df"), options.get("degree"))
            PARAMETERS.check(max((w for w in widths if isinstance(w, int)), default=0))
        if kind_of(data) in ("i", "b"):
            data = data * 1.0
        if self.counts is not None:
            counted = counted_state(function, data, self.counts, *arguments, **options)
            self.memory.ignored_counts |= counted is None
            state.update(counted or {})
        return function(data, *arguments, **options, _state=state)

    def _cut(
        self, function: Any, state: dict[str, Any], /, x: Any, *arguments: Any, **options: Any
    ) -> Any:
        """Pandas' ``cut`` or ``qcut``, keeping the bins that the fitted rows gave."""
        import pandas as pd

        if state:
            return pd.cut(x, **state)
        binned, bins = function(x, *arguments, **options, retbins=True)
        if function is pd.qcut:
            self.memory.ignored_counts |= self.learning
            state["include_lowest"] = True
        else:
            state["right"] = arguments[1] if len(arguments) > 1 else options.get("right", True)
            state["include_lowest"] = options.get("include_lowest", False)
        is_numbered = kind_of(binned) in ("i", "f")
        state.update(bins=bins, labels=False if is_numbered else pd.Categorical(binned).categories)
        return binned

    def _has_rows(self, value: Any) -> bool:
        """Whether it has a value for each row, along any axis or in any of its parts."""
        if isinstance(value, dict | tuple):
            return any(map(self._has_rows, value.values() if isinstance(value, dict) else value))
        if isinstance(value, list):
            return len(value) == self.size or any(map(self._has_rows, value[:1]))
        shape = (
            np.shape(value.values) if isinstance(value, Categories) else getattr(value, "shape", ())
        )
        return isinstance(shape, tuple) and self.size in shape


def _is_data(value: Any) -> bool:
    """Whether it is a result, and not a tool such as ``x.dt``."""
    import pandas as pd

    holders = (list, tuple, dict, np.ndarray, pd.Series, pd.DataFrame, pd.Index)
    return pd.api.types.is_scalar(value) or isinstance(value, holders)
