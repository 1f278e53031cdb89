"""The one set of Numba options.

Kernels are serial: ``parallel=True`` kills forked children and makes sums depend on the thread
count. A cached kernel goes stale when a kernel that it calls in another file changes, so kernels
that call each other share a file. A kernel ignores Ctrl-C: return to Python between pieces of work.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, serialize

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call, releasing the GIL and dividing as NumPy does."""
    return _compile(function)


def summing_kernel(function: _Function) -> _Function:
    """A `kernel` whose sums may be reordered, so that they vectorise. NaN and inf still work."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inline_kernel(function: _Function) -> _Function:
    """A small helper that is compiled into the kernels that call it."""
    return _compile(function, inline="always")


def _compile(function: _Function, **options: object) -> _Function:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # No writable cache folder: compile in every process instead.
        compiled._cache = _ExpendableCache(function)  # Where cache=True would put Numba's own.
    return cast(_Function, compiled)


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would crash the process, or give wrong numbers."""

    def reduce(self, compiled: object) -> tuple[bytes, int]:
        content = serialize.dumps(super().reduce(compiled))
        return content, zlib.crc32(content)

    def rebuild(self, target_context: object, stored: tuple[bytes, int]) -> Any:
        content, checksum = stored
        if zlib.crc32(content) != checksum:
            raise ValueError("The cached kernel is damaged.")
        return super().rebuild(target_context, pickle.loads(content))


class _ExpendableCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a file that cannot be read or written costs a compilation."""

    _impl_class = _Checksummed

    def load_overload(self, signature: object, target_context: object) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # A damaged pickle can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
