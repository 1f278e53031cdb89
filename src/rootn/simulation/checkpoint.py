"""The file from which a study resumes. docs/simulation.md specifies the format.

It is strict JSON, one object a line: a header that says which study this is, then a line for each
finished replication. Every later release must go on reading each version.
"""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from rootn import __version__
from rootn.data.options import check_integer, check_level
from rootn.inference.results import strict_json
from rootn.runtime.atomic import replacing
from rootn.runtime.errors import InputError
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.seeds import entropy
from rootn.simulation.design import Arm, Design, Outcome
from rootn.simulation.record import Record

FORMAT = "rootn-study-checkpoint"
FORMAT_VERSION = 2

# Each save rewrites the file, so saves are spaced to take a thirtieth of the time at most.
_LEAST_PAUSE_SECONDS = 0.2
_PAUSE_PER_WRITING_TIME = 30
_LONGEST_HEADER = 2**28
_MALFORMED = (ValueError, TypeError, KeyError, OverflowError, RecursionError)


class Checkpoint:
    """Reading never changes the file, so one that is refused is left as it was."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint must be a file's path, not {path!r}.")
        self._path = Path(path).absolute()
        self._lines: list[bytes] = []
        self._unsaved = False
        self._due = 0.0
        self.other_release: str | None = None
        """The release of rootn that computed the stored results, unless it is this one."""

    def is_new(self) -> bool:
        """Whether there is no file yet, or an empty one."""
        try:
            return not self._path.exists() or (
                self._path.is_file() and not self._path.stat().st_size
            )
        except OSError as error:
            raise self.refusal(f"cannot be read ({error.strerror})") from error

    def read(self) -> Record:
        """The stored replications, under a design that has the settings but no functions."""
        try:
            if self._path.exists() and not self._path.is_file():
                raise self.refusal("is not a regular file")
            with self._path.open("rb") as file:
                first = file.readline(_LONGEST_HEADER)
                record = self._empty_record(first)
                self._lines = [first.rstrip() + b"\n"]
                for number, line in enumerate(file, start=2):
                    try:
                        record.keep(*_replication(line, record))
                    except _MALFORMED as error:
                        raise self.refusal(f"is damaged at line {number}") from error
                    self._lines.append(line.rstrip() + b"\n")
        except OSError as error:
            raise self.refusal(f"cannot be read ({error.strerror})") from error
        return record

    def claim(self, design: Design) -> None:
        """Head the file as this release's run of ``design``."""
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "rootn_version": __version__}
        self._lines[:1] = [_line(header | settings(design))]
        self.other_release, self._unsaved = None, True
        self.save()

    def keep(self, n: int, rep: int, outcomes: Sequence[Outcome]) -> None:
        results = [
            {"values": outcome.values, "flags": outcome.flags, "error": outcome.error}
            for outcome in outcomes
        ]
        self._lines.append(_line({"n": n, "rep": rep, "results": results}))
        self._unsaved = True
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        began = time.monotonic()
        try:
            with replacing(self._path) as draft, draft.open("wb") as file:
                file.writelines(self._lines)
        except OSError as error:
            raise self.refusal(f"cannot be written ({error.strerror})") from error
        self._unsaved, now = False, time.monotonic()
        self._due = now + max(_LEAST_PAUSE_SECONDS, _PAUSE_PER_WRITING_TIME * (now - began))

    def refusal(self, cause: str) -> InputError:
        return InputError(f"The checkpoint {self._path} {cause}.")

    def _empty_record(self, line: bytes) -> Record:
        try:
            header = json.loads(line)
        except _MALFORMED:
            header = None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise self.refusal("is some other kind of file, or is damaged")
        if header.get("format_version") == 1:  # It names no release, as only one wrote it.
            self.other_release = "0.1.0"
        elif header.get("format_version") != FORMAT_VERSION:
            raise self.refusal(
                f"has format version {header.get('format_version')}, which needs a newer rootn"
            )
        elif header.get("rootn_version") != __version__:
            self.other_release = str(header.get("rootn_version"))
        try:
            design = _design(header)
            REPLICATIONS.check(design.reps * len(design.sizes))
            return Record(design)
        except _MALFORMED as error:
            raise self.refusal("is damaged at line 1") from error


def settings(design: Design) -> dict[str, Any]:
    """What the header says of a study."""
    return {
        "seed": str(design.seed),  # As text, since most JSON readers round large integers.
        "sizes": design.sizes,
        "reps": design.reps,
        "level": design.level,
        "estimators": [
            {"name": arm.name, "method": arm.method, "terms": arm.terms, "truth": arm.truth}
            for arm in design.arms
        ],
        "measures": design.measure_names,
    }


def _design(header: dict[str, Any]) -> Design:
    sizes = tuple(check_integer(size, "sizes") for size in header["sizes"])
    arms = tuple(map(_arm, header["estimators"]))
    if not arms or not sizes or len(set(sizes)) < len(sizes):
        raise ValueError("no study")
    return Design(
        arms=arms,
        sampler=_not_stored,
        sizes=sizes,
        reps=check_integer(header["reps"], "reps"),
        level=check_level(header["level"]),
        seed=entropy(int(header["seed"])),
        measures=dict.fromkeys(map(str, header["measures"]), _not_stored),
    )


def _arm(estimator: dict[str, Any]) -> Arm:
    terms = tuple(map(str, estimator["terms"]))
    truth = np.array(estimator["truth"], np.float64).reshape(len(terms))
    return Arm(str(estimator["name"]), _not_stored, terms, truth, _not_stored, estimator["method"])


def _not_stored(*arguments: object) -> NoReturn:
    raise InputError(
        "A checkpoint holds results and no functions, so a loaded study cannot draw or refit a "
        "sample. Run the study with rng=study.seed for that."
    )


def _line(content: dict[str, Any]) -> bytes:
    return json.dumps(strict_json(content), separators=(",", ":"), allow_nan=False).encode() + b"\n"


def _replication(line: bytes, record: Record) -> tuple[int, list[Outcome]]:
    content, design = json.loads(line), record.design
    if type(content["rep"]) is not int or not 0 <= content["rep"] < design.reps:
        raise ValueError("no such replication")
    index = design.index(content["n"], content["rep"])
    if record.done[index]:
        raise ValueError("a repeated replication")
    outcomes = []
    for arm, result in zip(design.arms, content["results"], strict=True):
        values = np.array(result["values"], np.float64)  # Reads null, "inf" and "-inf" too.
        if values.shape != (design.width(arm),) or not isinstance(result["error"], str | None):
            raise ValueError("a malformed result")
        outcomes.append(Outcome(values, tuple(map(str, result["flags"])), result["error"]))
    return index, outcomes
