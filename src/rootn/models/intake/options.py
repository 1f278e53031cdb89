"""What an estimator passes to the door."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rootn.data.alignment import paired
from rootn.data.arrays import as_numbers, refuse
from rootn.data.tables import per_row
from rootn.models.sampling import SamplingOptions
from rootn.runtime.errors import InputError

UNBOUNDED = ("lower=", "upper=", "entry=")
"""The keys of `ModelOptions.columns` that may be infinite."""


@dataclass(frozen=True)
class ModelOptions:
    """The user's options, as `mle` documents them."""

    sampling: SamplingOptions = field(default_factory=SamplingOptions)
    column: object = None
    event: Any = None
    entry: Any = None
    lower: Any = None
    upper: Any = None
    fixed: object = None
    free: object = None
    missing: str = "raise"
    strict: bool = True
    """Whether values outside the support are refused; a robust estimator can discount them."""
    mean_only: bool = False
    """Whether only the mean is modelled, so that counts need not be whole nor ends be open."""

    @property
    def has_limits(self) -> bool:
        return self.lower is not None or self.upper is not None

    def columns(self, data: Any) -> dict[str, Any]:
        """The values of the options that have one for each row."""
        names = ("event", "entry", "lower", "upper")
        columns = {f"{name}=": per_row(getattr(self, name), data, name) for name in names}
        if self.has_limits:
            if self.lower is None or self.upper is None or self.column is not None:
                raise InputError("Censored data need both lower= and upper=, and no column=.")
            if self.event is not None:
                raise InputError("Give censoring by event= or by lower= and upper=, not by both.")
            _refuse_one_blank(paired({key: columns[key] for key in ("lower=", "upper=")}))
        return self.sampling.columns(data) | columns


def _refuse_one_blank(limits: dict[str, Any]) -> None:
    """One blank limit may mean an open end, and dropping just those rows would bias the fit."""
    lower, upper = (as_numbers(values, key) for key, values in limits.items())
    if lower.shape == upper.shape:
        for name, own, other, end in (
            ("lower", lower, upper, "-Inf"),
            ("upper", upper, lower, "Inf"),
        ):
            blank = np.isnan(own) & ~np.isnan(other)
            refuse(blank, own, name, f"is missing (write {end} for an open end)")
