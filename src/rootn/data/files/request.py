"""What the user asks of a file, checked once."""

import codecs
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from rootn.data.files.cells import clean
from rootn.data.options import check_choice, check_flag, check_integer
from rootn.data.tables import name_key
from rootn.runtime.errors import InputError

# The label of a total stands at the left, so these columns are read even if not asked for.
_LABEL_COLUMNS = 20
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass(kw_only=True)
class Request:
    """The options of `read_table`. None leaves a matter to the file's own evidence."""

    columns: Sequence[str] = ()
    optional: Sequence[str] = ()
    """More columns to return, if the file has them."""
    text: Sequence[str] = ()
    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    totals: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.columns = _names(self.columns, "columns")
        self.text = _names(self.text, "text")
        if self.sheet is not None and not isinstance(self.sheet, str):
            self.sheet = check_integer(self.sheet, "sheet")
        if self.header is not None:
            self.header = check_integer(self.header, "header", least=0)
        if self.separator is not None:
            self.separator = _separator(self.separator)
        if self.decimal is not None:
            check_choice(self.decimal, "decimal", (".", ","))
        if self.day_first is not None:
            self.day_first = check_flag(self.day_first, "day_first")
        if self.totals is not None:
            self.totals = check_flag(self.totals, "totals")
        if self.encoding is not None:
            try:
                codecs.encode("", self.encoding).decode(self.encoding)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise InputError(f"encoding={self.encoding!r} is not a known encoding.") from None

    def needed(self, names: Sequence[str]) -> list[int]:
        """The indices of the columns to read, of a file that has these ``names``."""
        wanted = {name_key(clean(column)) for column in (*self.columns, *self.optional)}
        return [
            index
            for index, name in enumerate(names)
            if not self.columns
            or index < _LABEL_COLUMNS
            or name_key(name or f"column{index + 1}") in wanted
        ]

    def chosen(self, present: Collection[str]) -> list[str]:
        """The names to return from a file that has these."""
        keys = set(map(name_key, present)) if self.columns else set()
        optional = [name for name in self.optional if name_key(clean(name)) in keys]
        return [*(self.columns or present), *optional]

    def is_text(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.text)


def _names(names: object, option: str) -> tuple[str, ...]:
    if names is None:
        return ()
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"{option} must be names of columns, not {names!r}.")
    return tuple(dict.fromkeys(map(str, listed)))


def _separator(given: object) -> str:
    mark = _SEPARATOR_NAMES.get(given, given) if isinstance(given, str) else ""
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0.+-':
        raise InputError(f'separator must be one mark, such as ";", or "tab", not {given!r}.')
    return mark
