"""Levels as columns of numbers, by formulaic's contrasts."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rootn.data.arrays import refuse
from rootn.models.formula.columns import UNSEEN, as_levels, level_codes
from rootn.models.formula.functions import Categories
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import PARAMETERS


class Contrast(NamedTuple):
    names: list[str]
    weights: FloatArray
    """A row for each name and a column for each level."""


@dataclass(frozen=True, eq=False)
class Coding:
    name: str
    levels: list[Any]
    contrasts: Any
    spans_intercept: bool

    @classmethod
    def of(cls, outcome: Categories, name: str, rows: IntArray | None) -> Self:
        from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

        values = outcome.values
        if values.hasnans:
            refuse(
                values.isna().to_numpy(), np.asarray(values), name, "gives a missing level", rows
            )
        levels = levels_of(values, name) if outcome.levels is None else outcome.levels
        if len(levels) < 2:
            raise InputError(f"{name} has one level only, so it can explain nothing.")
        PARAMETERS.check(len(levels) - 1, f"{name!r} has {len(levels):,} levels.")
        contrasts = TreatmentContrasts if outcome.contrasts is None else outcome.contrasts
        if isinstance(contrasts, type) or (callable(contrasts) and not hasattr(contrasts, "apply")):
            contrasts = contrasts()
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        return cls(name, levels, contrasts, outcome.spans_intercept)

    @property
    def baseline_first(self) -> list[Any]:
        baseline = self.contrasts.get_drop_field(self.levels, reduced_rank=False)
        return sorted(self.levels, key=lambda level: bool(level != baseline))

    def codes(self, values: Any, cause: str = UNSEEN, rows: IntArray | None = None) -> IntArray:
        codes = level_codes(values, self.levels, self.name)
        if codes.min() < 0:
            refuse(codes < 0, np.asarray(values), self.name, cause, rows)
        return codes

    def contrast(self, reduced: bool) -> Contrast:
        """The columns, without the baseline's if ``reduced``."""
        matrix = self.contrasts.get_coding_matrix(self.levels, reduced_rank=reduced)
        fields = self.contrasts.get_coding_column_names(self.levels, reduced_rank=reduced)
        pattern = self.contrasts.get_factor_format(self.levels, reduced_rank=reduced)
        names = [pattern.format(name=self.name, field=field) for field in fields]
        return Contrast(names, np.ascontiguousarray(matrix.to_numpy(np.float64).T))


def levels_of(values: Any, name: str) -> list[Any]:
    """The levels that occur: in a categorical's own order, or else sorted."""
    import pandas as pd

    coded = as_levels(pd.Series(values) if isinstance(values, np.ndarray) else values, name).array
    is_used = np.bincount(coded.codes[coded.codes >= 0], minlength=len(coded.categories)) > 0
    return list(coded.categories[is_used])
