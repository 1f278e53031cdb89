"""scikit-learn's checks of input, with rootn's error."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rootn.runtime.errors import InputError


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        # scikit-learn tests finiteness by a sum, which finite values can overflow.
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except ValueError as error:
        raise InputError(str(error)) from error
