"""The ways in which rootn says that something is wrong."""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class RootnError(Exception):
    """The base of every error that rootn raises on purpose."""


class InputError(RootnError, ValueError):
    """An argument or the data cannot be used. ``row`` is the offending row, counted from 0."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


class EstimationError(RootnError, RuntimeError):
    """No estimate exists, or the solver did not reach it. ``start`` is a better point, if known."""

    def __init__(self, message: str, start: dict[str, float] | None = None) -> None:
        super().__init__(message)
        self.start = start


class MissingExtraError(RootnError, ImportError):
    """An optional dependency is not installed."""


class FitWarning(UserWarning):
    """A result needs care: a fit has ``flags``, or rows of a file were left out."""


class _Thread(threading.local):
    # Not a ContextVar: while one is set, every NumPy call is a little slower.
    listener: Callable[[str], object] | None = None


_thread = _Thread()


def warn(message: str) -> None:
    """Raise a `FitWarning` that points at the user's own line."""
    if (listener := _thread.listener) is not None:
        listener(message)
        return
    frame, depth = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("rootn."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, FitWarning, stacklevel=depth)


@contextmanager
def warnings_to(listener: Callable[[str], object]) -> Iterator[None]:
    """Hand this thread's `warn` messages to ``listener``, and not to Python's warnings."""
    outer, _thread.listener = _thread.listener, listener
    try:
        yield
    finally:
        _thread.listener = outer


@contextmanager
def quiet() -> Iterator[list[str]]:
    """Collect this thread's `warn` messages instead, for refits whose flags are counted."""
    silenced: list[str] = []
    # Not through `warnings_to`: this runs in every replication, and would cost twice as much.
    outer, _thread.listener = _thread.listener, silenced.append
    try:
        yield silenced
    finally:
        _thread.listener = outer


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {extra!r} extra. "
            f'In a clone of rootn, run: pip install ".[{extra}]"'
        ) from error
