"""The library's errors and warnings, in the terms of the command line."""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rootn.runtime.errors import InputError, warnings_to

if TYPE_CHECKING:
    from rootn.data.files import Places

_KEYWORDS = (
    "adjust|alpha|alternatives|calibration|categories|checkpoint|cluster|column|contamination|"
    "counts|cov_type|day_first|decimal|decreasing|derive|dispersion|divergence|empty_cell_weight|"
    "encoding|endogenous|entry|event|exponentiate|exposure|fixed|formulas|free|header|instruments|"
    "kind|lam|level|link|lower|method|missing|n_jobs|observation|offset|outliers|quantile|reps|"
    "resample|rng|se|search|separator|serial|sheet|start|survival|terms|text|totals|trials|upper|"
    "weights|within"
)
# A term may be called x=3, so these count only where no value follows.
_OF_PLOTS = r"(?:x|at|names)(?==[ .,])"
_STRING = r"""'(?:[^'\\]|\\.)*'|"[^"]*\""""
_VALUE = rf"{_STRING}|\{{[^{{}}]*\}}|\[[^][]*\]|True|False|-?\d+(?:\.\d+)?(?:e-?\d+)?"
# Quoted text that follows no keyword is the user's own, and is matched only to be skipped.
_OPTION = re.compile(rf"(?<![\w-])(?:({_KEYWORDS}|{_OF_PLOTS})=({_VALUE})?|{_STRING})")
_RENAMED = {"kind": "--plot-kind", "x": "--plot-x", "at": "--plot-at", "names": "--terms"}
_PHRASES = {
    "leave cov_type out": "leave --cov-type out",
    "test_order()": "--test",
    "test()": "--test",
    "derive()": "--derive",
    "effects()": "--effects",
    "check()": "--check",
    "predict()": "--predict",
    "tidy()": "--output",
}
_NEGATIVES = {"day_first": "--month-first", "totals": "--no-totals", "resample": "--no-resample"}


def tell(kind: str, message: str) -> None:
    """One line on standard error. Control characters are spelled out."""
    from rootn.report.cells import plain

    print(f"{kind}:", plain(message.replace("\n", " ")), file=sys.stderr, flush=True)


def with_flags(message: str) -> str:
    """``missing="drop"`` becomes ``--missing drop``, and so on for each option."""
    for phrase, with_flag in _PHRASES.items():
        message = message.replace(phrase, with_flag)
    message = _OPTION.sub(lambda match: _flag(*match.groups()) if match[1] else match[0], message)
    return re.sub(r"(--[\w-]+)\sor\s\1(?=\.)", r"\1", message)  # It named the flag already.


@contextmanager
def reworded(
    places: "Places | None", subjects: Mapping[str, str | None], rows: Any = None
) -> Iterator[None]:
    """An error that begins with an argument's name begins with its column, or else its flag.

    ``rows`` are the file's rows that the library was given, if those were not all.
    """
    try:
        yield
    except InputError as error:
        subject, _, rest = str(error).partition(" ")
        if error.row is not None and places is not None:
            place = places.name(error.row if rows is None else rows[error.row])
            rest = re.sub(rf"\brow {error.row}\b", place, rest, count=1)
        if error.row is not None and (column := subjects.get(subject.removesuffix("="))):
            subject = f"Column {column!r}"
        elif error.row is None and re.fullmatch(_KEYWORDS, subject):
            subject = _flag(subject, None)
        raise InputError(f"{subject} {rest}") from None


def with_flags_in_prose(summary: str) -> str:
    """In its notes and flags; its title, facts and tables hold the user's own text."""
    title, *blocks = summary.split("\n\n")
    return "\n\n".join([title, *map(_block_with_flags, blocks)])


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each different warning once, without a file name or a line of source."""
    seen = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            tell("Warning", with_flags(str(message)))

    usual, warnings.showwarning = warnings.showwarning, show  # For those of other packages.
    try:
        with warnings_to(show):
            yield
    finally:
        warnings.showwarning = usual


@contextmanager
def compile_notice() -> Iterator[None]:
    """On a terminal, say why the first run is slow."""
    if not sys.stderr.isatty():
        yield
        return
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, _: object) -> None:
            if not self.given:
                tell("Note", "Compiling kernels for this machine. Later runs reuse them.")
            self.given = True

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def _block_with_flags(block: str) -> str:
    if "  " in block or not block.endswith("."):
        return block.replace("the full table, tidy(), has", "--output writes")
    return with_flags(re.sub(r'check\((method="\w+")\)', r"\1", block))


def _flag(keyword: str, spelled: str | None) -> str:
    flag = _RENAMED.get(keyword, "--" + keyword.replace("_", "-"))
    try:
        value: Any = ast.literal_eval(spelled or "")
    except (ValueError, SyntaxError):
        return flag
    if isinstance(value, bool):
        return flag if value else _NEGATIVES.get(keyword, flag)
    if isinstance(value, dict):
        value = ",".join(f"{name}={_listed(item)}" for name, item in value.items())
    text = _listed(value)
    return f"{flag} {shlex.quote(text) if text.strip('.,') else repr(text)}"


def _listed(value: object) -> str:
    if value is ...:
        return "VALUE"
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
