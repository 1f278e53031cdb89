"""The variables and functions of the code that wrote a formula."""

import copy
import inspect
import pickle
from collections.abc import Iterable, Mapping
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


class Scope:
    """Names that a formula may use besides the table's columns."""

    def __init__(self, names: Mapping[str, Any] | None = None) -> None:
        self.names = dict(names or {})

    def only(self, names: Iterable[str]) -> "Scope":
        return Scope({name: self.names[name] for name in names if name in self.names})

    def copied(self) -> "Scope":
        """With copies of the values, which the caller's later changes do not reach."""
        return Scope({name: own_copy(value) for name, value in self.names.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {k: v.__name__ for k, v in self.names.items() if isinstance(v, ModuleType)}
        # An open file that happens to share a column's name must not stop a model from pickling.
        values = {k: v for k, v in self.names.items() if callable(v) or _pickles(v)}
        return _restored, (values, modules)


class _CallerScope(Scope):
    """Reads the caller's frames only when `only` is asked for a name."""

    def __init__(self, frames: list[FrameType]) -> None:
        super().__init__()
        self._frames = frames

    def only(self, names: Iterable[str]) -> Scope:
        wanted, found = set(names), {}
        spaces = [frame.f_locals for frame in self._frames if _may_hold(frame, wanted)]
        for space in reversed([*spaces, self._frames[0].f_globals]):
            found.update({name: space[name] for name in wanted if name in space})
        return Scope(found)


def caller_scope() -> Scope:
    """The scope of the first frame outside rootn. Keep what `Scope.only` returns, never this."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("rootn."):
        frame = frame.f_back
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back if frame.f_code.co_name in _COMPREHENSIONS else None
    return _CallerScope(frames) if frames else Scope()


def own_copy(value: Any) -> Any:
    """A deep copy, or the value itself if it is a module or cannot be copied."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        return value


def _may_hold(frame: FrameType, names: set[str]) -> bool:
    """Reading a function's locals keeps them all alive until it returns, so look first."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return True
    return not names.isdisjoint(code.co_varnames + code.co_cellvars + code.co_freevars)


def _pickles(value: object) -> bool:
    try:
        pickle.dumps(value, protocol=5, buffer_callback=lambda buffer: None)
    except (TypeError, AttributeError, pickle.PicklingError):
        return False
    return True


def _restored(values: dict[str, Any], modules: dict[str, str]) -> Scope:
    return Scope(values | {name: import_module(module) for name, module in modules.items()})
