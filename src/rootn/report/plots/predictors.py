"""A regression's predictors as a plot needs them: one along an axis, and the others held."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib.dates
import numpy as np
import pandas as pd

from rootn.data.tables import find_column
from rootn.models.formula import Recipe
from rootn.models.row_model import RowModel
from rootn.report.plots.canvas import label
from rootn.report.plots.marks import shortened
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

_dates: Any = matplotlib.dates  # It has no annotations.

_SHARES = np.linspace(0, 1, 100)
"""How far along the axis each point of a curve is."""
_MOST_LEVELS = 60
# Two lines of a title.
_NOTE_LETTERS = 110
# A positive predictor gets a log axis if it spans this ratio, mostly in the lowest fifth.
_WIDE_RATIO = 50
# So many letters fit across the axis. Names that need more lines than three are slanted instead.
_AXIS_LETTERS, _MOST_LINES, _SLANTED_LETTERS = 60, 3, 18


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column of the fitted rows."""

    name: str
    values: pd.Series
    levels: Sequence[Any] | None
    """Those of a factor, or of a number that has only two values."""

    @cached_property
    def places(self) -> FloatArray:
        """Each row's place on the axis."""
        if self.levels is None:
            return self._placed(self.values)
        return np.asarray(pd.Index(self.levels).get_indexer(self.values), float)

    def grid(self) -> tuple[FloatArray, Any]:
        """Places across the axis, and the column's values there."""
        if self.levels is not None:
            return np.arange(len(self.levels), dtype=float), list(self.levels)
        ends = self.values.min(), self.values.max()
        if self.values.dtype.kind in "mM":
            values = pd.Series([ends[0] + k * (ends[1] - ends[0]) for k in _SHARES])
        else:
            values = pd.Series(
                (np.geomspace if self._is_wide else np.linspace)(*ends, len(_SHARES))
            )
        values = values.clip(*ends)
        return self._placed(values), values

    def typical(self, share: FloatArray) -> Any:
        """The commonest level, or the middle value, among rows of these shares."""
        if self.levels is not None:
            return self.levels[int(np.bincount(self.places.astype(int), share).argmax())]
        order = np.argsort(self.places, kind="stable")
        below = share[order].cumsum()
        return self.values.iloc[order[np.searchsorted(below, below[-1] / 2)]]

    def spread(self) -> FloatArray:
        """`places`, with the rows of a level side by side, and clear of its estimate."""
        if self.levels is None:
            return self.places
        # The golden ratio scatters them evenly without drawing random numbers.
        shifts = (np.arange(len(self.places)) * (5**0.5 - 1) / 2) % 1 - 0.5
        return np.asarray(self.places - 0.2 + 0.25 * shifts)

    def spelled(self, value: Any) -> str:
        """A value as plain text, with the digits that tell it from the column's others."""
        if isinstance(value, pd.Timestamp):
            return str(value).removesuffix(" 00:00:00")
        if not isinstance(value, float | np.floating):
            return shortened(str(value))
        if self.levels is not None or value % 1 == 0:
            return f"{value:.12g}"
        shared = math.ceil(math.log10(abs(float(value)) / np.ptp(self.places)))
        return f"{value:.{3 + max(shared, 0)}g}"

    def set_axis(self, axes: Any) -> None:
        axes.set_xlabel(label(self.name))
        if self.levels is not None:
            if len(self.levels) > _MOST_LEVELS:
                raise InputError(
                    f"{self.name} has {len(self.levels):,} levels, and a plot can show "
                    f"{_MOST_LEVELS}. Choose another predictor with x=."
                )
            _name_levels(axes, list(map(self.spelled, self.levels)))
        elif self.values.dtype.kind == "M":
            axes.xaxis.set_major_locator(locator := _dates.AutoDateLocator())
            axes.xaxis.set_major_formatter(_dates.ConciseDateFormatter(locator))
        elif self._is_wide:
            axes.set_xscale("log")

    @property
    def _is_wide(self) -> bool:
        least, middle, most = np.quantile(self.places, [0, 0.5, 1])
        return bool(least > 0 and most > _WIDE_RATIO * least and middle < most / 5)

    @staticmethod
    def _placed(values: pd.Series) -> FloatArray:
        if values.dtype.kind == "M":
            return np.asarray(_dates.date2num(values.dt.tz_localize(None).to_numpy()))
        in_days = values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values
        return np.asarray(in_days, float)


class Conditions:
    """The columns that a model reads, each at the user's value in ``at`` or else a typical one."""

    def __init__(self, model: RowModel, at: Mapping[str, Any] | None = None) -> None:
        self._model, self.columns = model, dict[str, Predictor]()
        recipes, offsets = model.recipes, list(filter(None, [model.statement.offset]))
        if model.source is not None:  # A check's resample, whose rows are not the recipes'.
            recipes, offsets = [], []
        for recipe in [*recipes, *offsets]:
            for name, values in recipe.frame.items():
                if name not in self.columns or name in recipe.levels:
                    self.columns[name] = _predictor(name, values, recipe)
        self._recipes = recipes
        if not isinstance(at, Mapping | None):
            raise InputError('at= must map predictors to values, as {"age": 50}.')
        self._given = given = {
            self._named(name, "at").name: value for name, value in (at or {}).items()
        }
        self.held = {
            name: _as_level(own, given[name])
            if name in given
            else own.typical(model.sampling.share)
            for name, own in self.columns.items()
        }

    @cached_property
    def predictors(self) -> list[Predictor]:
        """The columns, less those that only an offset reads."""
        names = (name for own in self._recipes for name in own.columns if self._moves(own, name))
        return [self.columns[name] for name in dict.fromkeys(names)]

    def along(self, x: object) -> Predictor | None:
        """The predictor that ``x`` names, or else the only one."""
        if x is not None:
            return self._named(x, "x")
        is_clear = (
            len(self.predictors) == 1 and len(self.predictors[0].levels or ()) <= _MOST_LEVELS
        )
        return self.predictors[0] if is_clear else None

    def new_rows(self, varied: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The arguments of `predict` for rows in which only these columns vary."""
        if not self._model.recipes:
            return {"new": None}
        size = max((len(values) for values in (varied or {}).values()), default=1)
        columns = {name: [value] * size for name, value in self.held.items()}
        arguments: dict[str, Any] = {"new": pd.DataFrame(columns | dict(varied or {}), range(size))}
        if self._held_offset is not None:
            arguments["offset"] = self._held_offset
        return arguments

    def note(self, apart_from: Predictor | None = None) -> str:
        """As "at age = 50, sex = F"."""
        held = [
            f"{name} = {self.columns[name].spelled(value)}"
            for name, value in (self._given | self.held).items()
            if self.columns[name] is not apart_from
        ]
        held += [] if self._held_offset is None else [f"offset = {self._held_offset:.4g}"]
        named = int((np.cumsum([len(own) + 2 for own in held]) <= _NOTE_LETTERS).sum())
        if len(held) > named + 1:
            held[named:] = [f"and typical values of {len(held) - named} more"]
        return f"at {', '.join(held)}" if held else ""

    def offset_changes(self, apart_from: Predictor) -> FloatArray:
        """How each row's main linear predictor moves when its offset is made the held one."""
        model = self._model
        has_offset = model.statement.offset or model.statement.has_offset_array
        if not (has_offset or model.recipes[0].has_offset):
            return np.zeros(model.sampling.size)
        own = {each.name: each.values for each in [*self.predictors, apart_from]}
        return model.offset_change(**self.new_rows(own))

    @cached_property
    def _held_offset(self) -> float | None:
        offsets = self._model.array_offset
        return None if offsets is None else float(np.median(offsets))

    def _moves(self, recipe: Recipe, name: str) -> bool:
        """Whether a column changes the recipe's matrix, and not only its offset."""
        if not recipe.has_offset:
            return True
        frame = recipe.frame
        level = frame.assign(**{name: frame[name].iloc[np.zeros(len(frame), int)].array})
        return not np.array_equal(recipe.apply(frame).values, recipe.apply(level).values)

    def _named(self, name: object, option: str) -> Predictor:
        if not self._model.recipes:
            raise InputError(f"{option}= is for a regression, and this fit has no predictors.")
        try:
            return self.columns[find_column(self.columns, name)]
        except InputError:
            known = ", ".join(self.columns) or "no column"
            raise InputError(f"{option}= names {name!r}, but the model reads: {known}.") from None


def _name_levels(axes: Any, names: Sequence[str]) -> None:
    room = max(_AXIS_LETTERS // len(names) - 2, 1)
    broken = [textwrap.wrap(name, room, break_long_words=False) or [""] for name in names]
    if all(len(lines) <= _MOST_LINES and max(map(len, lines)) <= room for lines in broken):
        axes.set_xticks(range(len(names)), ["\n".join(map(label, lines)) for lines in broken])
    else:
        texts = [label(shortened(name, _SLANTED_LETTERS)) for name in names]
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        size = {"fontsize": min(10, 330 / len(names))}
        axes.set_xticks(range(len(names)), texts, **slant, **size)
    axes.set_xlim(-0.6, len(names) - 0.4)


def _predictor(name: str, values: pd.Series, recipe: Recipe) -> Predictor:
    levels = recipe.levels.get(name)
    if levels is None and values.dtype.kind in "iuf":
        ends = sorted({values.min(), values.max()})
        levels = ends if values.isin(ends).all() else None
    return Predictor(name, values, levels)


def _as_level(predictor: Predictor, value: Any) -> Any:
    """Text stands for the level, number or date that it spells, as a command line gives it."""
    if not isinstance(value, str):
        return value
    for level in predictor.levels or ():
        if value in (str(level), predictor.spelled(level)):
            return level
    if predictor.values.dtype.kind not in "iuf":
        return value
    try:
        return float(value)
    except ValueError:
        raise InputError(f"at= needs a number for {predictor.name}, not {value!r}.") from None
