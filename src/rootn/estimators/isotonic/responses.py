"""From a response and its options to a sample: which law, and is it possible under that law?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rootn.data.arrays import require_counts, require_nonnegative, require_weights
from rootn.data.rows import Rows
from rootn.estimators.isotonic.samples.arithmetic import ratio, unit_of
from rootn.estimators.isotonic.samples.cells import CellData
from rootn.estimators.isotonic.samples.counts import BinomialCells, PoissonCells
from rootn.estimators.isotonic.samples.normal import CorrelatedCells, KnownErrorCells, NormalCells
from rootn.estimators.isotonic.samples.observations import OutcomeRows
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import COVARIANCE

LARGEST_COUNT = 1e15
# Squares and ratios of weights must stay within floating point.
_WIDEST_RANGE = 1e100


_LAWS = ("trials", "exposure", "se", "cov")
# For an option: those that it cannot go with, and why.
_EXCLUSIONS = {
    "quantile": (
        (*_LAWS, "cluster", "dispersion", "adjust"),
        "which takes each row as one independent observation of the response",
    ),
    "adjust": (
        (*_LAWS, "cluster", "dispersion"),
        "which is for independent measurements whose variance is estimated",
    ),
    "cluster": (("se", "cov", "dispersion"), "which estimates the errors from the clusters"),
    "trials": (("weights",), "which already weights the rows"),
    "exposure": (("weights",), "which already weights the rows"),
    "cov": (("counts", "within"), "which describes all rows together, each once"),
}


def check_combination(options: Mapping[str, object]) -> None:
    given = [name for name, value in options.items() if value is not None]
    laws = [name for name in _LAWS if name in given]
    if len(laws) > 1:
        raise InputError(f"{laws[0]}= and {laws[1]}= are two models of the errors: give one.")
    for option, (excluded, reason) in _EXCLUSIONS.items():
        for name in excluded:
            if option in given and name in given:
                raise InputError(f"{name}= cannot go with {option}=, {reason}.")


def check_total(counts: FloatArray, name: str) -> None:
    if counts.sum() > LARGEST_COUNT:
        raise InputError(f"The total of {name} must be at most {LARGEST_COUNT:g}.")


def require_column(values: Any, name: str) -> None:
    if values.ndim != 1:
        raise InputError(f"{name} must have one number in each row, not shape {values.shape}.")


@dataclass(frozen=True)
class ResponseRows:
    """Complete rows: the response under ``name``, and each option under its own name."""

    rows: Rows
    name: str

    @cached_property
    def is_binary(self) -> bool:
        """Whether the response is 0 or 1 in every row that has weight."""
        y = self.rows[self.name]
        if "weights" in self.rows.columns:
            y = y[self._weights() > 0]
        return bool(y.min() >= 0 and y.max() <= 1 and np.isin(y, (0, 1)).all())

    def sample(self, cov: FloatArray | None, binary: bool) -> CellData:
        """A cell for each row. ``cov`` covers dropped rows too."""
        if "trials" in self.rows.columns:
            return self._binomial()
        if "exposure" in self.rows.columns:
            return self._poisson()
        if "se" in self.rows.columns:
            return self._measured(self._column(self.name))
        if cov is not None:
            return self._correlated(self._column(self.name), cov)
        if binary:
            y, weights = self._column(self.name), self._weights()
            trials = self._repeated((weights > 0).astype(np.float64))
            return BinomialCells(y, weights, y * trials, trials, rows=self._observations(y, trials))
        return NormalCells.of(self.measurements())

    def measurements(self) -> OutcomeRows:
        y, weights = self._column(self.name), self._weights()
        return self._observations(y if weights.all() else np.where(weights > 0, y, 0), weights)

    def _observations(self, y: FloatArray, weights: FloatArray) -> OutcomeRows:
        copies, clusters = self._repeated((weights > 0).astype(np.float64)), None
        if "cluster" in self.rows.columns:
            clusters = self.rows["cluster"].astype(np.int64)
        return OutcomeRows(y, weights, copies, np.arange(len(y)), clusters)

    @property
    def nobs(self) -> int:
        return int(self.rows["counts"].sum()) if "counts" in self.rows.columns else self.rows.size

    def counts(self, name: str) -> FloatArray:
        values = self._column(name)
        require_counts(values, name, self.rows.kept)
        self.rows.refuse(values > LARGEST_COUNT, name, f"must be at most {LARGEST_COUNT:g}")
        return values

    def _binomial(self) -> CellData:
        trials, cases = self.counts("trials"), self.counts(self.name)
        self.rows.refuse(cases > trials, self.name, "must not exceed trials")
        sizes = self._positive(self._repeated(trials), "trials")
        check_total(sizes, "trials")
        rows = self._observations(ratio(cases, trials), sizes)
        return BinomialCells(rows.y, sizes, self._repeated(cases), sizes, rows=rows)

    def _poisson(self) -> CellData:
        exposure, events = self._column("exposure"), self.counts(self.name)
        require_nonnegative(exposure, "exposure", self.rows.kept)
        self.rows.refuse((events > 0) & (exposure == 0), self.name, "must be 0 where exposure is 0")
        extreme = (exposure > 1e250) | ((exposure > 0) & (exposure < 1e-250))
        self.rows.refuse(extreme, "exposure", "must lie between 1e-250 and 1e250")
        sizes = self._positive(self._repeated(exposure), "exposure")
        check_total(self._repeated(events), self.name)
        weights = self._relative(sizes, "exposure")
        rows = self._observations(ratio(events, exposure), sizes)
        return PoissonCells(rows.y, weights, self._repeated(events), sizes, rows=rows)

    def _measured(self, y: FloatArray) -> CellData:
        se = self._column("se")
        self.rows.refuse(se <= 0, "se", "must be positive")
        finite, sd = np.isfinite(se), float(se.min())
        if not finite.any():
            raise InputError("se is infinite in every row, from row 0 on.", 0)
        too_wide = finite & (se / np.sqrt(_WIDEST_RANGE) > sd)
        self.rows.refuse(too_wide, "se", "must be within a factor of 1e50 of its smallest value")
        variances = (np.where(finite, se, 0) / sd) ** 2
        weights = self._weights() * finite
        if "weights" not in self.rows.columns:
            weights = ratio(weights, variances)
        variances = ratio(variances, self._repeated(np.ones(len(y))))
        return KnownErrorCells(y, self._positive(weights, "weights"), variances, sd)

    def _correlated(self, y: FloatArray, cov: FloatArray) -> CellData:
        if self.rows.kept is not None:
            cov = cov[np.ix_(*[self.rows.kept] * cov.ndim)]
        scale = float(cov.max()) or 1.0
        cov, weights = cov / scale, self._weights()
        variances = cov.diagonal().copy() if cov.ndim == 2 else cov
        if ((variances > 0) & (variances < 1 / _WIDEST_RANGE)).any():
            raise InputError("The variances in cov must be within a factor of 1e100 of each other.")
        if variances.min() > 0:
            if "weights" not in self.rows.columns:
                weights = variances.min() / variances
            if np.count_nonzero(cov) == len(y):
                return KnownErrorCells(y, weights, variances, scale**0.5)
        COVARIANCE.check(len(y), "Without a covariance matrix, every variance must be positive.")
        return CorrelatedCells(y, weights, cov if cov.ndim == 2 else np.diag(cov), scale**0.5)

    def _weights(self) -> FloatArray:
        if "weights" not in self.rows.columns:
            return self._repeated(np.ones(self.rows.size))
        weights = self._column("weights")
        require_weights(weights, "weights", self.rows.kept)
        return self._positive(self._repeated(self._relative(weights, "weights")), "weights")

    def _relative(self, weights: FloatArray, name: str) -> FloatArray:
        relative = weights / unit_of(weights)
        slight = (weights > 0) & (relative < 1 / _WIDEST_RANGE)
        self.rows.refuse(slight, name, "must be 0, or within a factor of 1e100 of the largest")
        return relative

    def _repeated(self, values: FloatArray) -> FloatArray:
        if "counts" not in self.rows.columns:
            return values
        return values * self._positive(self.counts("counts"), "counts")

    def _positive(self, values: FloatArray, name: str) -> FloatArray:
        require_weights(values, name, self.rows.kept)
        return values

    def _column(self, name: str) -> FloatArray:
        require_column(self.rows[name], name)
        return np.array(self.rows[name], np.float64)
