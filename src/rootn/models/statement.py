"""What the user wrote of a regression, as summaries and new rows need it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.data.arrays import as_floats
from rootn.data.tables import per_row
from rootn.models.formula import Recipe
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Statement:
    """A sample's is blank."""

    formula: str = ""
    link: str = ""
    success: str | None = None
    """The level of a yes/no response that counts as 1."""
    trials: Any = None
    """A column's name or a number; None if there are none, or if they were an array."""
    offset: Recipe | None = None
    """Of ``offset=``, if that was text."""
    has_offset_array: bool = False

    def new_offset(self, new: Any, given: object, size: int) -> FloatArray | None:
        """That of ``size`` new rows: the one ``given``, or else their own."""
        if given is None:
            if self.has_offset_array:
                raise InputError(
                    "The model's offset was an array or number: give the new rows' as offset=."
                )
            return None if self.offset is None else self.offset.apply(new).offset
        if self.offset is None and not self.has_offset_array:
            raise InputError("offset= is for a regression that was fitted with offset=.")
        values = as_floats(per_row(given, new, "offset"), "offset")
        if values.shape not in ((), (size,)):
            raise InputError(f"offset= needs a value for each of the {size:,} new rows.")
        return np.broadcast_to(values, size)
