"""A fit of a fully specified model, whether by likelihood or by divergence."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rootn.inference import bootstrap
from rootn.inference.fit import Contamination, Replica
from rootn.inference.parametric import ParametricFit
from rootn.inference.results import TestResult
from rootn.models.observed import Observed
from rootn.models.regression import Regression
from rootn.models.sample_input import observe
from rootn.optimize.profile import Interval
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# A bootstrap test tolerates as many failed resamples as an interval of this level.
_TEST_LEVEL = 0.95


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelFit(ParametricFit):
    """It has a distribution, so it can be plotted over the data, resampled and simulated from."""

    _observed: Observed

    @property
    def distribution(self) -> Any:
        """The fitted law, frozen as scipy's are. A regression's has one for each row."""
        with np.errstate(all="ignore"):
            return self._observed.distribution(self._u, self._minima[0].edge)

    @abstractmethod
    def _refit(self, observed: Observed) -> Self:
        """The same estimator, with the same options, on other data."""

    @abstractmethod
    def _influence(self) -> tuple[FloatArray, FloatArray]:
        """Each row's influence on the chart's coordinates, (n, q) in any unit, and its count."""

    @abstractmethod
    def _reweighted(self, counts: FloatArray) -> FloatArray:
        """The estimate, in this fit's chart, when the rows have these counts."""

    def _sets(
        self, targets: Sequence[Target], level: float, method: str, **options: Any
    ) -> list[list[Interval]]:
        if method == "bootstrap":
            return [[interval] for interval in self._bootstrap(targets, level, **options)]
        return super()._sets(targets, level, method, **options)

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        if method == "bootstrap":
            points = self._resamples(_TEST_LEVEL, **options)
            return self._wald_test(held, np.atleast_2d(np.cov(points, rowvar=False)))
        return super()._test(held, method, **options)

    def _resamples(self, level: float, **options: Any) -> FloatArray:
        """Bootstrap estimates in the chart's coordinates, a row each."""
        known = {name: options.pop(name) for name in ("reps", "rng", "n_jobs") if name in options}
        self._refuse_unknown(options, "bootstrap")
        resamples = bootstrap.resample(self._reweighted, self._influence()[1], **known)
        bootstrap.tolerate_failures(resamples, level)
        return np.array(resamples.results)

    def _bootstrap(self, targets: Sequence[Target], level: float, **options: Any) -> list[Interval]:
        points, (influence, counts) = self._resamples(level, **options), self._influence()
        intervals = []
        with np.errstate(all="ignore"):
            for target in targets:
                draws = np.array([target(point)[0] for point in points])
                effect = influence @ target.jacobian(self._u)[0]
                ends = bootstrap.bca_interval(draws, target(self._u)[0], effect, counts, level)
                intervals.append((target.reported(ends[0]), target.reported(ends[1])))
        return intervals

    def _replica(self, contamination: Contamination | None) -> Replica:
        spoil = None if contamination is None else contamination.apply

        def refit(rng: np.random.Generator) -> ModelFit:
            return self._refit(self._observed.simulated(self._u, rng, spoil))

        return Replica(refit, self.params, self._observed.source)


def observe_model(
    model: object,
    data: Any,
    *,
    counts: object,
    fixed: object,
    missing: str,
    check_support: bool = True,
    **of_family: object,
) -> Observed:
    """A family or a regression with its data. Only a family takes the options ``of_family``."""
    if not isinstance(model, Regression):
        options: dict[str, Any] = {
            "counts": counts,
            "fixed": fixed,
            "missing": missing,
            **of_family,
        }
        return observe(model, data, check_support=check_support, **options)
    for name, value in of_family.items():
        if value is not None:
            raise InputError(f"{name}= is an option of a family, not of a regression.")
    if model.instruments is not None:
        raise InputError("Only empirical likelihood takes instruments.")
    return model.observe(data, counts=counts, fixed=fixed, missing=missing)
