"""What empirical likelihood passes to the door."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.data.rows import Rows, complete_rows
from rootn.models.intake import ModelOptions
from rootn.models.sampling import LABELS, Sampling, SamplingOptions
from rootn.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class EquationOptions:
    """The user's options, as `empirical_likelihood` documents them."""

    sampling: SamplingOptions
    missing: str
    start: Any
    start_name: str = "start"
    extra: Any
    column: Any
    fixed: Any
    free: Any
    names: Any = None
    bounds: Any = None
    jacobian: Any = None

    @property
    def of_model(self) -> ModelOptions:
        return ModelOptions(
            self.sampling, self.column, fixed=self.fixed, free=self.free, missing=self.missing
        )

    def require_only(self, kind: str, *allowed: str) -> None:
        """Refuse the options that this ``kind`` of model does not take."""
        for name in ("names", "bounds", "jacobian", "column", "fixed", "free"):
            if getattr(self, name) is not None and name not in allowed:
                raise InputError(f"{name}= is not an option of {kind}.")

    def sampled(self, columns: Mapping[str, Any], data: Any) -> tuple[Rows, Sampling]:
        """The rows of ``columns`` that count, and how they were sampled."""
        by_row = {k: v for k, v in self.sampling.columns(data).items() if v is not None}
        rows = complete_rows({**columns, **by_row}, missing=self.missing, labels=LABELS)
        for key in by_row:
            if rows[key].ndim != 1:
                raise InputError(f"{key} must have one value for each row.")
        return self.sampling.sampled(rows)


def checked_names(names: Any, default: Sequence[str]) -> tuple[str, ...]:
    if names is None:
        return tuple(default)
    listed = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    if not all(isinstance(name, str) for name in listed) or len(set(listed)) != len(listed):
        raise InputError("names must be distinct strings.")
    if len(listed) != len(default):
        raise InputError(f"names has {len(listed)} entries for {len(default)} parameters.")
    return tuple(listed)
