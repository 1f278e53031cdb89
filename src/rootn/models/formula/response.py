"""A response as numbers."""

from typing import Any

import numpy as np

from rootn.models.formula.coding import levels_of
from rootn.models.formula.columns import as_floats, level_codes
from rootn.models.formula.functions import Categories
from rootn.models.formula.outcomes import Numbers, Outcome
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

_FAILURE_AND_SUCCESS = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"))


def response_values(
    outcome: Outcome, name: str, rows: IntArray | None, binary: bool, declared: bool
) -> tuple[FloatArray, str | None]:
    """The values, and the level that counts as 1 if they were levels.

    Levels other than yes and no need an order, which they have if they were ``declared``.
    """
    if isinstance(outcome, Numbers):
        if len(outcome.columns) != 1:
            raise InputError(f"The response {name} must be one numeric column.")
        return np.array(*outcome.columns.values()), None
    if binary and (found := _successes(outcome, name, declared)):
        levels = levels_of(outcome.values)
        is_success = np.array([level in found for level in levels], np.float64)
        return is_success[level_codes(outcome.values, levels)], str(found[0])
    return np.array(as_floats(outcome.values, name, rows)), None


def _successes(outcome: Categories, name: str, declared: bool) -> list[Any]:
    """The spellings of a success; none if the values are not two levels."""
    values = outcome.values
    if not all(map(np.isscalar, values.head())) or values.isna().any():
        return []
    seen = levels_of(values)
    words = [str(level).strip().casefold() for level in seen]
    for pair in _FAILURE_AND_SUCCESS:
        if set(words) <= set(pair):
            return [level for level, word in zip(seen, words, strict=True) if word == pair[1]] or [
                pair[1]
            ]
    if set(seen) <= {0, 1}:
        return []
    if declared or hasattr(values, "cat"):
        levels = outcome.levels or (
            seen if len(seen) == 2 else list(values.astype("category").cat.categories)
        )
        if len(levels) == 2 and set(seen) <= set(levels):
            return [
                level for level in levels if level != getattr(outcome.contrasts, "base", levels[0])
            ][-1:]
    elif len(seen) == 2:
        raise InputError(
            f"{name} must be numeric, or yes and no. Say which level is a success, as in "
            f'"I({name} == {seen[1]!r}) ~ ...".'
        )
    return []
