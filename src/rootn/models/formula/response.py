"""A response as numbers."""

from typing import Any

import numpy as np

from rootn.data.arrays import refuse
from rootn.models.formula.coding import Coding, levels_of
from rootn.models.formula.columns import complete_floats, level_codes, refuse_stray_words
from rootn.models.formula.functions import Categories
from rootn.models.formula.outcomes import Numbers, Outcome
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

_YES, _NO = ("yes", "true", "y", "t"), ("no", "false", "n", "f")


def response_values(
    outcome: Outcome, name: str, rows: IntArray | None, binary: bool, declared: bool
) -> tuple[FloatArray, str | None]:
    """A copy of the values, and the level that counts as 1 if they were levels.

    Levels other than yes and no need an order: a categorical's, or one ``declared`` by ``C()``.
    """
    if isinstance(outcome, Numbers):
        if len(outcome.columns) != 1:
            raise InputError(f"The response {name} must be one numeric column.")
        return np.array(*outcome.columns.values()), None
    values = outcome.values
    if binary and not values.isna().any() and not set(seen := levels_of(values, name)) <= {0, 1}:
        codes = level_codes(values, seen, name)
        successes = _successes(outcome, seen, codes, name, rows, declared)
        if successes is not None:
            is_success = np.array([level in successes for level in seen], np.float64)
            return is_success[codes], str(successes[0]) if successes else None
    return np.array(complete_floats(values, name, rows)), None


def _successes(
    outcome: Categories, seen: list[Any], codes: IntArray, name: str, rows: Any, declared: bool
) -> list[Any] | None:
    """The spellings of a success; None if the values are not two levels."""
    values, words = outcome.values, [str(level).strip().casefold() for level in seen]
    is_answer = np.isin(words, _YES + _NO)
    is_ordered = outcome.levels is not None or outcome.contrasts is not None
    if is_answer.all() and not is_ordered:
        return [level for level, word in zip(seen, words, strict=True) if word in _YES]
    if declared or hasattr(values, "cat"):
        coding = Coding.of(outcome, name, rows)
        coding.codes(values, "is not among its levels=", rows)
        if len(coding.levels) == 2:
            return coding.baseline_first[1:]
    if len(seen) == 2:
        refuse_stray_words(values, name, rows)
        raise InputError(
            f"{name} must be numeric, or yes and no. Say which level is a success, as in "
            f'"I({name} == {seen[1]!r}) ~ ...".'
        )
    if is_answer[codes].mean() > 0.5:
        refuse(~is_answer[codes], np.asarray(values), name, "must be yes or no", rows)
    return None
