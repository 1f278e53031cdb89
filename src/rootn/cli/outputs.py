"""The files that a command writes: checked before any work, and replaced whole or not at all."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rootn.cli.cases import Cases
from rootn.runtime.atomic import replacing
from rootn.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SUFFIXES = {
    "--output": (".csv", ".tsv", ".xlsx", ".json", ".md", ".tex", ".txt"),
    "--plot": (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
}
# A spreadsheet that splits at another mark starts a cell after it too.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-=+@－＝＋＠])|^(?=[\t\r])")
_NEGATIVE = re.compile(r"-\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_DOTS_PER_INCH = 200
_SHEET_ROWS = 1_048_575


def check_destinations(sources: Sequence[str], destinations: dict[str, Path | None]) -> None:
    """``destinations`` are by flag. None may be an input, or the same as another."""
    paths = {flag: path for flag, path in destinations.items() if path is not None}
    for flag, path in paths.items():
        if any(_is_source(path, source) for source in sources):
            raise InputError(f"{flag} {str(path)!r} is the input file. Choose another name.")
        if os.path.isdir(path):
            raise InputError(f"{flag} {str(path)!r} is a folder. Give a file's name.")
        if not os.path.isdir(path.parent):
            raise InputError(f"{flag} {str(path)!r} is in a folder that does not exist.")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise InputError(f"{flag} {str(path)!r} is read-only.")
        is_plain = flag == "--output" and not path.suffix
        if flag in _SUFFIXES and path.suffix.lower() not in _SUFFIXES[flag] and not is_plain:
            raise InputError(f"{flag} {str(path)!r} must end in {', '.join(_SUFFIXES[flag])}.")
    for (flag, path), (other, other_path) in combinations(paths.items(), 2):
        if os.path.realpath(path) == os.path.realpath(other_path):
            raise InputError(f"{flag} and {other} name the same file.")


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A draft that takes the place of ``path`` if the block succeeds."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """As CSV, TSV or xlsx, with no text that a spreadsheet would run."""
    if path.suffix.lower() == ".xlsx":
        _write_workbook(table, path)
        return
    table = table.copy()
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(place, table.iloc[:, place].astype(object).map(_inert))
    table.to_csv(
        path,
        sep="\t" if path.suffix.lower() == ".tsv" else ",",
        header=[_inert(name) for name in table.columns],
        index=False,
        na_rep="NaN",
    )


def write_plot(cases: Cases, path: Path, options: Mapping[str, Any]) -> None:
    """Several fits get a panel each."""
    import matplotlib as mpl

    mpl.use("Agg")
    import matplotlib.pyplot as plt

    from rootn.report.plots.canvas import named_panels

    fits, theirs = {case: own.fit for case, own in cases.fitted}, plt.get_fignums()
    names = [case.name for case in fits]
    try:
        places = [{"ax": axes} for axes in named_panels(names)] if names[0] else [{}]
        panels = dict(zip(fits, places, strict=True))
        cases.attempt(lambda case: fits[case].plot(**panels[case], **options), "plot")
        plt.gcf().savefig(path, dpi=_DOTS_PER_INCH)
    finally:
        for number in set(plt.get_fignums()).difference(theirs):
            plt.close(number)


def _write_workbook(table: "pd.DataFrame", path: Path) -> None:
    import pandas as pd

    from rootn.report.cells import plain

    if len(table) > _SHEET_ROWS:
        raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows, not {len(table):,}. Write a .csv.")
    # A workbook can hold neither control characters nor time zones.
    texts = table.select_dtypes(exclude=["number", "bool", "datetime"])
    table = table.assign(**{name: texts[name].map(plain) for name in texts}).rename(columns=plain)
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        table.to_excel(writer, sheet_name="estimates", index=False)
        for row in writer.sheets["estimates"].iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # Or "=1+1" would be a formula.


def _is_source(path: Path, source: str) -> bool:
    with suppress(OSError, ValueError):
        read = (
            os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(os.path.expanduser(source))
        )
        return path.is_file() and os.path.samestat(read, path.stat())
    return False


def _inert(cell: object) -> object:
    """An apostrophe makes a spreadsheet take what follows as text."""
    if not isinstance(cell, str) or _NEGATIVE.fullmatch(cell):
        return cell
    return _FORMULA_START.sub("'", cell)
