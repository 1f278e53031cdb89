"""The world in which a fit is the truth, as an estimator for a study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rootn.inference.fit import Contamination, Fit, Replica
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError, quiet
from rootn.simulation.design import FIELDS, Arm
from rootn.simulation.readers import read_fit, require_complete

MOST_TERMS = 500

Table = Callable[..., Any]
"""``table(fit, level=, method=)`` gives a frame like `tidy`."""


@dataclass(frozen=True)
class World:
    fit: Fit
    contamination: Contamination | None
    level: float
    resample: bool
    table: Table | None = None
    """What to judge in place of the parameters."""

    @cached_property
    def replica(self) -> Replica:
        return self.fit._resampled() if self.resample else self.fit._replica(self.contamination)

    def __reduce__(self) -> tuple[Any, ...]:
        """A replica holds closures, so it is made again and not pickled."""
        return World, (self.fit, self.contamination, self.level, self.resample, self.table)

    @staticmethod
    def sampler(n: int, rng: np.random.Generator) -> np.random.Generator:
        """A replica draws its own data, so it is handed the generator in their place."""
        return rng

    def arm(self, method: str | None, **options: Any) -> Arm:
        """Refits, with their intervals by ``method``."""
        if self.table is not None:
            read = partial(self._read_table, method, options)
            terms, values = self._own_table
            return Arm(self.fit._method(method), self._refit, terms, values[0], read, method)
        rows = np.arange(self.replica.truth.size) if self._rows is None else self._rows
        names, truth = self.fit.names, self.replica.truth.ravel()[rows]
        terms, read = tuple(names[row] for row in rows), partial(self._read, method, options)
        return Arm(self.fit._method(method), self._refit, terms, truth, read, method)

    @cached_property
    def _own_table(self) -> tuple[tuple[str, ...], FloatArray]:
        """Of the fit itself, whose estimates are the truth."""
        return self._table_of(self.fit, None, {})

    def _table_of(
        self, fit: Fit, method: str | None, options: Mapping[str, Any]
    ) -> tuple[tuple[str, ...], FloatArray]:
        """The terms, and each of `FIELDS` for them."""
        assert self.table is not None
        with quiet():  # A set in several pieces is judged by its span.
            frame = self.table(fit, level=self.level, method=method, **options)
        if not set(getattr(frame, "columns", ())) >= {"term", *FIELDS[:3]}:
            raise InputError(
                "table= must give a data frame with the columns term, estimate, conf_low and "
                "conf_high."
            )
        terms = tuple(map(str, frame["term"]))
        if not 0 < len(set(terms)) == len(terms) <= MOST_TERMS:
            raise InputError(f"check() judges 1 to {MOST_TERMS} terms, each with its own name.")
        return terms, frame.reindex(columns=FIELDS).to_numpy(float).T

    def _read_table(
        self, method: str | None, options: Mapping[str, Any], refit: Fit, table: FloatArray
    ) -> None:
        terms, values = self._table_of(refit, method, options)
        if terms != self._own_table[0]:
            raise EstimationError("The sample does not give an estimate of every term.")
        table[:] = values
        require_complete(table, intervals=True)

    @cached_property
    def _rows(self) -> IntArray | None:
        size = self.replica.truth.size
        if size <= MOST_TERMS:
            return None
        return np.linspace(0, size - 1, MOST_TERMS).round().astype(np.int64)

    def _refit(self, rng: np.random.Generator) -> Fit:
        return self.replica.refit(rng)._warned()  # Heard only in a replay.

    def _read(
        self, method: str | None, options: Mapping[str, Any], refit: Fit, table: FloatArray
    ) -> None:
        replica = self.replica
        if replica.intervals is None:
            if refit.params.size != replica.truth.size:
                raise EstimationError("The sample does not give an estimate of every parameter.")
            read_fit(refit, self._rows, self.level, method, table, **options)
            return
        rows = slice(None) if self._rows is None else self._rows
        estimates = refit.params if replica.estimates is None else replica.estimates(refit)
        table[0] = estimates.ravel()[rows]
        limits = replica.intervals(refit, self.level, refit._method(method))
        table[1:3] = limits.reshape(-1, 2)[rows].T
        require_complete(table, intervals=True)
