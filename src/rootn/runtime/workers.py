"""The pool of workers for a run: joblib's active backend, made to fail and to end cleanly."""

import multiprocessing
import os
import threading
from contextlib import suppress
from functools import cache
from typing import Any

import joblib
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend


def pool(n_jobs: int) -> Any:
    """A ``joblib.Parallel`` that yields results as they finish, if its backend can."""
    backend, options = get_active_backend()[0], {}
    if isinstance(backend, MultiprocessingBackend):
        # It would wait for ever for a dead worker's result. loky's processes report the death.
        backend = LokyBackend(nesting_level=backend.nesting_level)
        options = {"backend": backend}
    if isinstance(backend, LokyBackend):
        options |= {"initializer": _end_with_parent, "initargs": (_lifeline(os.getpid())[0],)}
    returned = "generator_unordered" if backend.supports_return_generator else "list"
    return joblib.Parallel(n_jobs, batch_size=1, return_as=returned, **options)


@cache
def _lifeline(process: int) -> tuple[Any, Any]:
    """A pipe on which nothing is sent. The system closes it when ``process`` ends, even by a kill.

    It is kept, as loky reuses its workers only while their arguments stay the same.
    """
    return multiprocessing.Pipe(duplex=False)


def _end_with_parent(lifeline: Any) -> None:
    def wait() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
