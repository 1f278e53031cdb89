"""`load_study`: the results in a checkpoint, without running anything."""

import os
from typing import Any

from rootn.simulation.checkpoint import Checkpoint
from rootn.simulation.record import Record
from rootn.simulation.result import Study


def load_study(path: str | os.PathLike[str]) -> Study:
    """The `Study` in a checkpoint of `study` or of `Fit.check`, written by any release of rootn.

    Nothing is run, and the file is not changed. The study may be unfinished: see `Study.complete`.
    A checkpoint holds no functions, so `Study.sample` and `Study.replay` are refused.
    """
    file = Checkpoint(path)
    record = file.read()
    return StoredStudy(record, file.other_release)


class StoredStudy(Study):
    """The `Study` that `load_study` returns."""

    def __init__(self, record: Record, other_release: str | None) -> None:
        super().__init__(record)
        self._other_release = other_release

    def _facts(self) -> list[tuple[str, Any]]:
        origin = [("Computed by", f"rootn {self._other_release}")] if self._other_release else []
        return [*super()._facts(), *origin]
