"""The tests and optima that empirical likelihood reports."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from rootn.inference.results import Optimum, TestResult, strict_json
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import FloatArray, read_only


@dataclass(frozen=True, eq=False, kw_only=True)
class TestedOptimum(Optimum):
    """``value`` is −2 log R, and ``pvalue`` that of the test that it is the global optimum."""

    __test__ = False  # Not for pytest to collect.

    pvalue: float


@dataclass(frozen=True, kw_only=True)
class _Plain(TestResult):
    """A test whose further fields stay out of its JSON."""

    def to_dict(self) -> dict[str, Any]:
        return TestResult(**{f.name: getattr(self, f.name) for f in fields(TestResult)}).to_dict()


@dataclass(frozen=True, kw_only=True)
class Overidentification(_Plain):
    """The χ²(m − q) test of an optimum. Call it with any other candidate to test that instead."""

    _of_candidate: Callable[[Any], TestResult] = field(repr=False, compare=False)

    def __call__(self, candidate: Any = None) -> TestResult:
        return self if candidate is None else self._of_candidate(candidate)


@dataclass(frozen=True, kw_only=True)
class RatioTest(_Plain):
    """What `el_test` returns. Outside the convex hull, λ and the probabilities are NaN."""

    multiplier: FloatArray = field(compare=False)
    """λ, one for each equation."""
    _tilts: FloatArray = field(repr=False, compare=False)
    _sampling: Sampling = field(repr=False, compare=False)
    _given: int = field(repr=False, compare=False)

    @property
    def probabilities(self) -> FloatArray:
        """The most likely probabilities of the rows under which the hypothesis holds.

        With the adjusted calibration they leave out that of the added row.
        """
        return probabilities(self._tilts, self._sampling, self._given)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "multiplier": strict_json(self.multiplier)}


def probabilities(tilts: FloatArray, sampling: Sampling, given: int) -> FloatArray:
    """With a zero for each of the ``given`` rows whose count or weight was zero."""
    added = len(tilts) - sampling.size
    mass = sampling.row_counts / (sampling.nobs + added) / (1 + tilts[: sampling.size])
    if sampling.positions is not None and not sampling.dropped:
        mass = np.asarray(np.bincount(sampling.positions, mass, given), np.float64)
    return read_only(mass)
