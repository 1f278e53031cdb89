"""The options that all commands share. Each docstring is a line of ``--help``."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from rootn.runtime.errors import InputError

_HEADINGS = ("Model and data", "Results", "More results", "Plot", "Simulation", "Reading the file")
MODEL, RESULTS, QUESTIONS, PLOT, SIMULATION, READING = (
    Group(title, sort_key=place) for place, title in enumerate(_HEADINGS)
)
File = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True, help="A CSV, TSV, xlsx or Parquet file; - for standard input."
    ),
]

_ASSIGNMENT = re.compile(r"\s*(.+?)\s*=\s*([^=,\s]+)\s*(?:,|$)")


@Parameter(name="*", group=RESULTS)
@dataclass(frozen=True, kw_only=True)
class Results:
    level: float = 0.95
    """The confidence level; 0.95 by default."""
    method: str | None = None
    """The kind of interval, if not the fit's default."""
    terms: tuple[str, ...] = ()
    """Show only these parameters or terms. Repeat it, or list them between commas."""
    by: str | None = None
    """Fit each group of rows that share a value in this column, and make one table of all."""
    json: bool = False
    """Print strict JSON in place of the summary."""
    output: Path | None = None
    """Also write the table to a .csv, .tsv, .xlsx, .md or .tex file, or everything to .json."""
    plot: Path | None = None
    """Draw the fit in a .png, .pdf or .svg file."""


@Parameter(name="*", group=SIMULATION)
@dataclass(frozen=True, kw_only=True)
class Simulation:
    check: bool = False
    """Simulate from the fit, and report whether its intervals cover."""
    reps: int | None = None
    """Replications of the check, a bootstrap or a simulated test."""
    rng: Annotated[int | None, Parameter(alias="--seed")] = None
    """A seed. Without one, only the check differs from run to run."""
    n_jobs: int = 1
    """Workers for the check or a bootstrap; -1 for one on each core."""
    contamination: float = 0.0
    """The share of each of the check's samples to replace by outliers."""
    outliers: float | None = None
    """The value of those outliers."""
    resample: Annotated[bool | None, Parameter(negative="--no-resample")] = None
    """Draw the check's samples from the data's own rows or clusters; or from the model."""
    alternatives: Annotated[bool | None, Parameter(negative="--no-alternatives")] = None
    """Whether a check that fails tries the other kinds of interval, as by default."""
    checkpoint: Path | None = None
    """A file in which the check saves its progress, and from which it resumes."""


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class Reading:
    missing: Literal["raise", "drop"] = "raise"
    """Refuse rows with missing values, as by default, or drop them."""
    sheet: str | None = None
    """A sheet's name, or its number from 1."""
    header: int | None = None
    """The line that names the columns; 0 if there is none."""
    separator: str | None = None
    """The mark between cells, or tab or space."""
    decimal: str | None = None
    """The decimal mark: "." or ","."""
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    """How to read a date such as 01/02/2024."""
    text: tuple[str, ...] = ()
    """A column to keep as labels. Repeat it for several."""
    totals: Annotated[bool | None, Parameter(negative="--no-totals")] = None
    """The last row is a total, to be left out; or every row is an observation."""
    encoding: str | None = None
    """For text that is not UTF-8, UTF-16 or Windows-1252, such as cp1251."""


DEFAULT_RESULTS, DEFAULT_SIMULATION, DEFAULT_READING = Results(), Simulation(), Reading()


def names(given: tuple[str, ...]) -> list[str]:
    """From a flag that is repeated, or lists names between commas. Backticks protect a comma."""
    found = (name for text in given for name in re.findall(r"(?:`[^`]*`|[^,])+", text))
    return [name.strip().strip("`") for name in found]


def term_names(given: tuple[str, ...]) -> list[str]:
    """As `names`, for terms such as ``C(g, Sum)``, whose brackets protect a comma too."""
    found = (name.strip() for text in given for name in outside_brackets(text, ","))
    return [name[1:-1] if re.fullmatch("`[^`]*`", name) else name for name in found]


def outside_brackets(text: str, mark: str) -> list[str]:
    """``text`` split at each ``mark`` that no bracket or backtick encloses."""
    parts, depth = [""], 0
    for piece in re.findall(r"`[^`]*`|.", text, re.DOTALL):
        depth += (piece in "([{") - (piece in ")]}")
        if piece == mark and depth <= 0:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def assignments(given: tuple[str, ...], flag: str) -> dict[str, float] | None:
    """From a flag that is repeated, or lists NAME=NUMBER between commas."""
    values: dict[str, float] = {}
    for text in given:
        pairs = _ASSIGNMENT.findall(text)
        try:
            numbers = [float(number) for _, number in pairs]
        except ValueError:
            numbers = []
        if not numbers or _ASSIGNMENT.sub("", text):
            raise InputError(f"{flag} takes NAME=NUMBER, such as 'scale=1.5', not {text!r}.")
        for (name, _), number in zip(pairs, numbers, strict=True):
            if values.setdefault(name, number) != number:
                raise InputError(f"{flag} gives two values for {name!r}.")
    return values or None
