"""What a result shows, and the one late-bound seam to the layers that show and check it."""

import sys
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import pandas as pd

_SPELLED = {
    "−": "-", "–": "-", "×": "x", "±": "+/-", "²": "^2", "³": "^3",
    "√": "sqrt ", "≤": "<=", "≥": ">=", "≈": "~", "…": "...", "∞": "inf",
}  # fmt: skip


def upper_layer(module: str) -> Any:
    """A module of ``report`` or ``simulation``. Nothing else reaches up the layers."""
    return import_module(f"rootn.{module}")


def printable(text: str) -> str:
    """``text``, with what standard output cannot encode spelled out: ξ is xi under Windows-1252."""
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    errors = getattr(sys.stdout, "errors", None) or "strict"
    spelled = {}
    for char in set(text):
        try:
            char.encode(encoding, errors)
        except UnicodeEncodeError:
            spelled[ord(char)] = _spelled(char)
    return text.translate(spelled)


def _spelled(char: str) -> str:
    kind, _, letter = unicodedata.name(char, "").rpartition(" ")
    if kind in ("GREEK SMALL LETTER", "GREEK CAPITAL LETTER"):
        letter = letter.lower().replace("lamda", "lambda")
        return letter if char.islower() else letter.title()
    return _SPELLED.get(char, ascii(char)[1:-1])


@dataclass(frozen=True)
class Description:
    """The content of a summary, apart from its layout. All strings are plain text."""

    title: str
    facts: Sequence[tuple[str, object]] = ()
    table: "pd.DataFrame | None" = None
    omitted: int = 0
    """How many rows were left out of the middle of ``table``."""
    notes: Sequence[str] = ()
    flags: Mapping[str, str] = field(default_factory=dict)


class Displayed(ABC):
    """A result that prints itself, shows in a notebook and plots."""

    _plots: ClassVar[str]
    """The module under ``report.plots`` whose ``draw`` plots this result."""

    @abstractmethod
    def _describe(self, **options: Any) -> Description: ...

    def summary(self, **options: Any) -> str:
        """The result as text. A fit takes ``level=`` and ``method=``, as `conf_int` does."""
        return str(upper_layer("report.text").render(self._describe(**options)))

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw on ``ax``, or on a new figure. Returns the axes, an array if there are several."""
        return upper_layer("report.plots.canvas").plot(self, self._plots, ax, options)

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return str(upper_layer("report.html").render(self._describe()))
