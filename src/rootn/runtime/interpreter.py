"""A kernel run as plain Python, where that ends long before compiling it would.

Only a command does this. It runs once, while a program that fits a small problem usually goes on to
fit more, and may do so just to have the kernel compiled.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

# Vertices and edges, of all jobs together: 0.6 s in Python, an eighth of the time to compile.
_ALLOWANCE = 20_000
_thread = threading.local()


@contextmanager
def one_off() -> Iterator[None]:
    """Let `for_job` spare this thread some compiling."""
    _thread.allowance = _ALLOWANCE
    try:
        yield
    finally:
        _thread.allowance = 0


def for_job(kernel: Any, work: int) -> Any:
    """``kernel``, or its source as Python. It must mean the same in both, and use no intrinsic."""
    if work > getattr(_thread, "allowance", 0) or _is_compiled(kernel):
        return kernel
    _thread.allowance -= work
    return interpreted(kernel)


def _is_compiled(kernel: Any) -> bool:
    """In this process or, as far as its files show, in the cache."""
    if getattr(kernel, "signatures", True):
        return True
    folder = kernel.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{kernel.__name__}-*.nbi"))


@cache
def interpreted(kernel: Any) -> Callable[..., Any]:
    """The source of ``kernel``, calling the source of the other kernels in its module."""
    scope = dict(kernel.py_func.__globals__)
    for name, value in scope.items():
        if hasattr(value, "py_func"):
            scope[name] = FunctionType(value.py_func.__code__, scope)
    return FunctionType(kernel.py_func.__code__, scope)
