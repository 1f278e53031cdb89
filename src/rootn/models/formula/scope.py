"""The variables and functions of the code that wrote a formula."""

import copy
import dis
import inspect
import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from types import CellType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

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
        home = self._frames[0].f_globals
        return Scope({name: _as_it_is_now(value, home) for name, value in found.items()})


class _FrozenFunction:
    """The caller's function, with the values that its outer variables had at one time."""

    def __init__(self, original: FunctionType, frozen: FunctionType) -> None:
        self._original, self._frozen = original, frozen
        self.__dict__.update(original.__dict__)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._frozen(*arguments, **options)

    def __deepcopy__(self, memo: object) -> "_FrozenFunction":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return own_copy, (self._original,)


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


def _as_it_is_now(value: Any, home: dict[str, Any]) -> Any:
    is_own = isinstance(value, FunctionType) and value.__globals__ is home
    return _FrozenFunction(value, _frozen(value, home, {})) if is_own else value


def _frozen(value: Any, home: dict[str, Any], done: dict[int, Any]) -> Any:
    """A copy of a list, a dict, an array, or a function of the module ``home`` and all it reads."""
    if not isinstance(value, FunctionType) or value.__globals__ is not home:
        return own_copy(value) if isinstance(value, list | dict | set | np.ndarray) else value
    if id(value) not in done:
        outer = value.__closure__ or ()
        cells, space = tuple(CellType() for _ in outer), {"__name__": home.get("__name__")}
        done[id(value)] = FunctionType(value.__code__, space, None, value.__defaults__, cells)
        done[id(value)].__kwdefaults__ = value.__kwdefaults__
        done[id(value)].__dict__.update(value.__dict__)
        for cell, source in zip(cells, outer, strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                cell.cell_contents = _frozen(source.cell_contents, home, done)
        space |= {
            k: _frozen(home[k], home, done) for k in _global_names(value.__code__) if k in home
        }
    return done[id(value)]


def _global_names(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(
        *(_global_names(part) for part in code.co_consts if isinstance(part, CodeType))
    )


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
