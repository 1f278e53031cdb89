"""The rows for which a command predicts: those of --predict, or else the fitted ones."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from rootn.cli import messages
from rootn.cli.cases import Case
from rootn.cli.findings import beside
from rootn.cli.job import Job
from rootn.data.arrays import refuse
from rootn.data.files import Places, Request, read_placed
from rootn.data.tables import name_key
from rootn.inference.parametric import ParametricFit
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError, quiet, warn

# With more different rows than this, a table of the fitted ones is not what was meant.
_MOST_FITTED_ROWS = 100


@dataclass(frozen=True, eq=False)
class PredictedRows:
    frame: pd.DataFrame | None
    """Indexed by place in the file; None for a sample, which has no predictors."""
    file: Path | None = None
    places: Places | None = None
    is_named: bool = True
    """Whether a prediction's term says which row it is of."""

    @property
    def size(self) -> int:
        return 1 if self.frame is None else len(self.frame)

    def named(self, most: int) -> Self:
        """So many of them at most, evenly spaced, and told apart by their terms alone."""
        if self.frame is None or self.size <= most:
            return replace(self, is_named=True)
        warn(f"The check judges the predictions of {most} of the {self.size:,} rows.")
        kept = np.linspace(0, self.size - 1, most).round().astype(int)
        return replace(self, frame=self.frame.iloc[kept], is_named=True)

    def table(self, quantity: str, estimates: FloatArray, limits: FloatArray) -> pd.DataFrame:
        """A file's rows keep all their columns."""
        columns = {"estimate": estimates, "conf_low": limits[:, 0], "conf_high": limits[:, 1]}
        if self.is_named:
            return pd.DataFrame({"term": self._terms(quantity), **columns})
        return beside(self.frame, pd.DataFrame({"term": quantity, **columns}))

    def _terms(self, quantity: str) -> list[str]:
        if self.frame is None or self.frame.columns.empty:
            return [quantity]
        if self.file is not None:
            return [f"{quantity} in row {row + 1}" for row in self.frame.index]
        rows = self.frame.astype(str).to_dict("records")
        return [f"{quantity} at {', '.join(f'{k} = {v}' for k, v in r.items())}" for r in rows]

    @contextmanager
    def worded(self) -> Iterator[None]:
        """An error about a row or a column names this file, and not that of the data."""
        if self.file is None or self.frame is None:
            yield
            return
        with _in_file(self.file), messages.reworded(self.places, {}, self.frame.index.to_numpy()):
            yield


class NewRowsFile:
    def __init__(self, path: Path, job: Job) -> None:
        self._path, self._job = path, job
        self._read: tuple[pd.DataFrame, Places] | None = None

    def rows(self, fit: ParametricFit, case: Case) -> PredictedRows:
        """If the file has the column of --by, each group takes its own rows of it."""
        if (fitted := _predictors(fit)) is None:
            raise InputError(
                "--predict needs a regression, from --formula. A sample has --quantile."
            )
        table, places = self._read = self._read or self._table(fitted)
        spelled = {name_key(name): name for name in table}
        if (by := case.by) is not None and name_key(by) in spelled:
            labels = table[spelled[name_key(by)]]
            with PredictedRows(table, self._path, places).worded():
                unknown = ~_is_among(labels, case.all_groups).to_numpy()
                refuse(unknown, labels.to_numpy(), by, "has a group that the data lack")
            table = table[_is_among(labels, [case.group])]
            table = (
                table if name_key(by) in map(name_key, fitted) else table.drop(columns=labels.name)
            )
        if self._job.reading.missing == "drop":
            needed = [spelled[key] for key in map(name_key, fitted) if key in spelled]
            if (incomplete := table[needed].isna().any(axis=1)).any():
                warn(f"Rows of {str(self._path)!r} dropped as missing: {incomplete.sum():,}.")
                table = table[~incomplete]
        return PredictedRows(table, self._path, places, is_named=False)

    def _table(self, fitted: pd.DataFrame) -> tuple[pd.DataFrame, Places]:
        """Its values mean what the data's do, but it has a layout of its own."""
        reading = self._job.reading
        request = Request(
            text=[name for name in fitted if fitted[name].dtype.kind == "O"],
            decimal=reading.decimal,
            day_first=reading.day_first,
            encoding=reading.encoding,
            totals=False,
        )
        with _in_file(self._path), quiet() as said:
            read = read_placed(self._path, request)
        for sentence in said:
            warn(f"In {str(self._path)!r}: {sentence}")
        return read


def fitted_rows(fit: ParametricFit) -> PredictedRows:
    """Each different row of a regression's predictors."""
    if (frame := _predictors(fit)) is None:
        return PredictedRows(None)
    assert fit.row_model is not None
    if isinstance(trials := fit.row_model.statement.trials, str):
        frame[trials] = np.asarray(fit.row_model.predictors.trials, np.int64)
    distinct = frame.iloc[:1] if frame.columns.empty else frame.drop_duplicates()
    if len(distinct) > _MOST_FITTED_ROWS:
        raise InputError(
            f"The data have {len(distinct):,} different rows of predictors. Give those to predict "
            "in a file, with --predict; the data's own file gives all."
        )
    return PredictedRows(distinct.sort_values(list(distinct)))


def _is_among(labels: pd.Series, groups: Sequence[object]) -> pd.Series:
    """The data's labels were kept as text, and the file's may have been read as numbers."""
    texts = pd.Series(groups).astype(str)
    if labels.dtype.kind in "iuf":
        return labels.isin(pd.to_numeric(texts, errors="coerce").dropna())
    return labels.astype(str).isin(texts.str.title() if labels.dtype.kind == "b" else texts)


def _predictors(fit: ParametricFit) -> pd.DataFrame | None:
    model = fit.row_model
    if model is None or not model.recipes:
        return None
    return pd.DataFrame(model.columns, range(model.sampling.size))


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(("--", "Cannot read")):
            raise
        raise InputError(f"In {str(path)!r}: {error}") from None
