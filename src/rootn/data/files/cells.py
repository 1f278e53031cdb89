"""A table cut into cells, whatever the format, and where in the file each row stood."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rootn.data.files.omissions import SUMMARIES, Omission
from rootn.runtime.arrays import BoolArray, IntArray
from rootn.runtime.errors import InputError

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\ufeff\u200b\u200e\u200f")


def clean(text: str) -> str:
    """Text without the differences that nobody can see."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_UNSEEN)
    return text.strip()


def spell(number: float) -> str:
    return repr(number).removesuffix(".0")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class Places:
    """The line of the file, or the row of the sheet, that each data row came from."""

    lines: IntArray | None
    wording: str = "line {}"

    def name(self, row: int) -> str:
        line = "" if self.lines is None else f" ({self.wording.format(self.lines[row])})"
        return f"data row {row + 1}{line}"

    def take(self, rows: slice | BoolArray) -> "Places":
        return Places(None if self.lines is None else self.lines[rows], self.wording)


@dataclass(frozen=True)
class Cells:
    """One column. Its text is kept once for each distinct value, so work follows their number."""

    numbers: NDArray[Any]
    """The cells that the format's own parser read as numbers; NaN for the others."""
    codes: NDArray[np.int32]
    """Each cell's index in ``texts``, or -1."""
    texts: list[str]

    @classmethod
    def of_numbers(cls, numbers: NDArray[Any]) -> "Cells":
        return cls(numbers, np.broadcast_to(np.int32(-1), numbers.shape), [])

    @classmethod
    def of_texts(cls, codes: NDArray[Any], distinct: Any) -> "Cells":
        """From the results of ``pandas.factorize``. Texts that clean alike become one."""
        given = list(map(str, distinct.tolist()))
        cleaned = list(map(str.strip if "".join(given).isascii() else clean, given))
        numbers = np.broadcast_to(np.nan, codes.shape)
        if cleaned == given and MISSING.isdisjoint(given):
            return cls(numbers, codes.astype(np.int32), given)
        merged, texts = pd.factorize(np.array([*MISSING, *cleaned], dtype=object))
        merged, texts = (merged[len(MISSING) :] - len(MISSING)).clip(-1), texts[len(MISSING) :]
        return cls(numbers, _recoded(codes, merged), texts.tolist())

    @classmethod
    def joined(cls, pieces: Sequence["Cells"]) -> "Cells":
        """The pieces of a column, one below the other."""
        if not any(piece.texts for piece in pieces):
            return cls.of_numbers(np.concatenate([piece.numbers for piece in pieces]))
        listed = [text for piece in pieces for text in piece.texts]
        merged, texts = pd.factorize(np.array(listed, dtype=object))
        recodings = np.split(merged, np.cumsum([len(piece.texts) for piece in pieces]))
        codes = np.concatenate(list(map(_recoded, (piece.codes for piece in pieces), recodings)))
        if any(piece.has_numbers for piece in pieces):
            return cls(np.concatenate([piece.numbers for piece in pieces]), codes, texts.tolist())
        return cls(np.broadcast_to(np.nan, codes.shape), codes, texts.tolist())

    def take(self, rows: slice | BoolArray) -> "Cells":
        taken = Cells(self.numbers[rows], self.codes[rows], self.texts)
        used = taken.counts > 0
        if used.all():
            return taken
        texts = [text for text, is_used in zip(self.texts, used, strict=True) if is_used]
        return Cells(taken.numbers, _recoded(taken.codes, np.cumsum(used) - 1), texts)

    @cached_property
    def has_numbers(self) -> bool:
        # A broadcast array repeats one value.
        return not np.isnan(self.numbers if self.numbers.strides[0] else self.numbers[:1]).all()

    @cached_property
    def counts(self) -> IntArray:
        """How many cells hold each of ``texts``."""
        counts = np.zeros(len(self.texts) + 1, np.int64)
        if self.texts:
            np.add.at(counts, self.codes, 1)  # Unlike bincount, it makes no copy of the codes.
        return counts[:-1]

    def empty(self) -> BoolArray:
        if not self.texts:
            return np.asarray(np.isnan(self.numbers))
        return (self.codes < 0) & np.isnan(self.numbers) if self.has_numbers else self.codes < 0

    def rows_with(self, chosen: Sequence[bool] | BoolArray) -> IntArray:
        """The rows that hold one of the ``chosen`` among ``texts``."""
        return np.flatnonzero(np.append(np.asarray(chosen, dtype=bool), False)[self.codes])

    def shown(self, row: int) -> str:
        code = self.codes[row]
        return self.texts[code] if code >= 0 else spell(self.numbers[row].item())


def _recoded(codes: NDArray[Any], new: ArrayLike) -> NDArray[np.int32]:
    """Code i becomes ``new[i]``, and -1 stays."""
    return np.append(new, -1).astype(np.int32).take(codes)


@dataclass(frozen=True)
class Column:
    """Cells with the name and places that a message about them needs."""

    name: str
    cells: Cells
    places: Places

    def error(self, row: int, cause: str) -> InputError:
        return InputError(
            f"Column {quoted(self.name)} holds {quoted(self.cells.shown(row))} "
            f"in {self.places.name(row)}, {cause}",
            int(row),
        )

    def refuse(self, bad: Sequence[bool] | BoolArray, cause: str) -> None:
        """Raise for the first cell that holds one of the ``bad`` texts, if there is one."""
        if any(bad):
            raise self.error(self.cells.rows_with(bad)[0], cause)


@dataclass(frozen=True)
class Marks:
    """What a file shows of its decimal mark."""

    seen: frozenset[str]
    """The marks that its first rows prove."""
    parsed: str | None = None
    """The mark with which ``Cells.numbers`` were read from text."""
    point_is_usual: bool = True


@dataclass(frozen=True)
class Grid:
    """The rows below the header, without the blank ones."""

    names: list[str]
    """Empty for a column that has no name."""
    columns: dict[int, Cells]
    """Those that were read, by their index."""
    places: Places
    marks: Marks
    omissions: tuple[Omission, ...]

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())).numbers)

    def take(self, rows: slice | BoolArray) -> "Grid":
        columns = {index: cells.take(rows) for index, cells in self.columns.items()}
        return replace(self, columns=columns, places=self.places.take(rows))

    def without_summaries(self, count: int) -> "Grid":
        """With its last ``count`` rows among the omissions."""
        assert self.places.lines is not None
        dropped = [
            Omission(int(self.places.lines[row]), self._shown(row), SUMMARIES)
            for row in range(self.size - count, self.size)
        ]
        return replace(self.take(slice(-count)), omissions=(*self.omissions, *dropped))

    def _shown(self, row: int) -> str:
        texts = (cells.shown(row) for cells in self.columns.values())
        return quoted(", ".join(text for text in texts if text not in MISSING))
