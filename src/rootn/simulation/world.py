"""The world in which a fit is the truth, as an estimator for a study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rootn.inference.derived import Components
from rootn.inference.fit import Contamination, Fit, Replica
from rootn.inference.parametric import ParametricFit
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError, quiet
from rootn.simulation.design import Arm
from rootn.simulation.readers import read_fit, require_complete

MOST_TERMS = 500


@dataclass(frozen=True)
class World:
    fit: Fit
    contamination: Contamination | None
    level: float
    resample: bool
    derive: Callable[[dict[str, float]], Any] | None = None
    """The function of the parameters to judge in their place, for a parametric fit."""

    @cached_property
    def replica(self) -> Replica:
        return self.fit._resampled() if self.resample else self.fit._replica(self.contamination)

    def __reduce__(self) -> tuple[Any, ...]:
        """A replica holds closures, so it is made again and not pickled."""
        return World, (self.fit, self.contamination, self.level, self.resample, self.derive)

    @staticmethod
    def sampler(n: int, rng: np.random.Generator) -> np.random.Generator:
        """A replica draws its own data, so it is handed the generator in their place."""
        return rng

    def arm(self, method: str | None, **options: Any) -> Arm:
        """Refits, with their intervals by ``method``."""
        if self.derive is not None:
            read = partial(self._read_derived, method, options)
            terms, truth = tuple(self._derived.terms), np.array(self._derived.values)
            return Arm(self.fit._method(method), self._refit, terms, truth, read, method)
        rows = np.arange(self.replica.truth.size) if self._rows is None else self._rows
        names, truth = self.fit.names, self.replica.truth.ravel()[rows]
        terms, read = tuple(names[row] for row in rows), partial(self._read, method, options)
        return Arm(self.fit._method(method), self._refit, terms, truth, read, method)

    @cached_property
    def _derived(self) -> Components:
        if not isinstance(self.fit, ParametricFit):
            raise InputError(
                "derive= is for fits by likelihood, divergence or empirical likelihood."
            )
        truth = dict(zip(self.fit.names, self.replica.truth, strict=True))
        with np.errstate(all="ignore"):
            return Components.of(self.derive, truth | dict(self.fit.solution.chart.held))

    def _read_derived(
        self, method: str | None, options: Mapping[str, Any], refit: Any, table: FloatArray
    ) -> None:
        with quiet():  # A set in several pieces is judged by its span.
            found = refit.derive(self.derive, level=self.level, method=method, **options)
        table[:] = np.reshape([found.estimate, found.conf_low, found.conf_high, found.se], (4, -1))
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
