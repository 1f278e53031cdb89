"""Fits of a mean and of a quantile, whose estimates and profiles have direct forms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from rootn.estimators.empirical.diagnosis import ATOMS
from rootn.estimators.empirical.fit import EmpiricalFit
from rootn.estimators.empirical.locate import SIZE
from rootn.estimators.empirical.profiles import MeanProfile, QuantileProfile
from rootn.estimators.empirical.ratio import Ratio
from rootn.estimators.empirical.texture import Texture
from rootn.inference.results import TestResult
from rootn.models.equations import Mean, SampleQuantile
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.profile import Interval, Profile
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

_INSIDE = np.zeros(1, dtype=np.int64)


class MeanFit(EmpiricalFit):
    _methods = ("adjusted", "profile", "bartlett", "bootstrap", "wald")

    @classmethod
    def of(cls, mean: Mean, **common: Any) -> "MeanFit":
        chart, tally, size = mean.chart, mean.tally, mean.width
        y = mean.at(chart.origin)
        y /= chart.basis.diagonal()[:, None]
        u = y @ tally.share  # What rounding left out of the origin.
        spread = ((y * tally.share) @ y.T - np.outer(u, u)) / tally.nobs
        if (curvature := covariance(spread)) is None:
            raise EstimationError(
                "The columns are collinear: one is a linear function of the others, so their means "
                "cannot vary apart. Leave one out."
            )
        return cls(
            params=chart.params(u),
            multiplier=np.zeros(size),
            _criterion=Ratio(mean, size),
            _minima=[Minimum(u, 0.0, np.zeros(size, dtype=np.int64), curvature)],
            _covariance=spread,
            _lift=np.zeros(tally.size),
            **common,
        )

    @property
    def _resamples_influence(self) -> bool:
        return True

    def _profile_of(self, ratio: Ratio, minima: Sequence[Minimum], target: Target) -> Profile:
        if isinstance(target, Parameters) and len(target.indices) == 1:
            return MeanProfile(ratio, minima, target)
        return Profile(ratio, minima, target)


class QuantileFit(EmpiricalFit):
    @classmethod
    def of(cls, model: SampleQuantile, **common: Any) -> "QuantileFit":
        u, ratio, flags = np.zeros(1), Ratio(model, 1, Texture((0,), steps=True)), {}
        error = _quantile_error(model) / model.chart.basis[0, 0]
        if max(model.q, 1 - model.q) ** model.tally.nobs > SIZE:
            error = math.nan
            flags["irregular"] = (
                f"With so few observations the {model.label} may well lie beyond them all, so the "
                "default interval is open on that side and no standard error holds."
            )
        elif math.isnan(error):
            flags["irregular"] = f"{ATOMS} The interval still covers, if anything too often."
        solution = ratio.solve(model.at(model.chart.origin))
        inside = solution.value < math.inf
        return cls(
            params=model.chart.origin.copy(),
            multiplier=solution.multiplier * inside,
            _criterion=ratio,
            _minima=[Minimum(u, 0.0, _INSIDE, np.array([[error**-2 if error > 0 else 1.0]]))],
            _covariance=np.array([[error**2]]),
            _lift=solution.lift * inside,
            _flags=flags,
            **common,
        )

    @property
    def _model(self) -> SampleQuantile:
        assert isinstance(self._criterion.equations, SampleQuantile)
        return self._criterion.equations

    def _profile_of(self, ratio: Ratio, minima: Sequence[Minimum], target: Target) -> Profile:
        return QuantileProfile(ratio, minima, target)

    def _effects(self, target: Target) -> FloatArray:
        """Up to a factor, which a ratio ignores and an atom would leave undefined."""
        return self._model.values(self._u)

    def _sets(
        self, targets: Sequence[Target], level: float, method: str, **options: Any
    ) -> list[list[Interval]]:
        if method == "wald":
            return super()._sets(targets, level, method, **options)
        chart, values, q = self._criterion.chart, self._model.steps[0], self._model.q
        ((ends,),) = super()._sets([Parameters(chart, [0])], level, method, **options)
        # The ends are observations, and should not differ from them by a rounding.
        low, high = (float(values[np.abs(values - end).argmin()]) for end in ends)
        if method == "adjusted":
            low = -math.inf if (1 - q) ** self.nobs > 1 - level else low
            high = math.inf if q**self.nobs > 1 - level else high
        return [
            [(low, high) if isinstance(target, Parameters) else self._image(target, low, high)]
            for target in targets
        ]

    def _image(self, target: Target, low: float, high: float) -> Interval:
        """The range of a function over an interval of the quantile, whose ends may be infinite."""
        chart = self._criterion.chart
        ends = (np.array([low, high]) - chart.origin[0]) / chart.basis[0, 0]
        first, last = np.arcsinh(ends.clip(-1e12, 1e12))
        places = np.r_[0, ends, np.sinh(np.linspace(first, last, 201))]
        with np.errstate(all="ignore"):
            values = np.array([target(place)[0] for place in places[:, None]])
        return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        result, values = super()._test(held, method, **options), self._model.steps[0]
        if method != "adjusted" or values[0] <= held[0] < values[-1]:
            return result
        # Beyond the data, the chance that all of them fall on one side is known exactly.
        side = self._model.q if held[0] >= values[-1] else 1 - self._model.q
        return replace(result, pvalue=max(result.pvalue, side**self.nobs))


def _quantile_error(model: SampleQuantile) -> float:
    """From the spacing of the order statistics on either side; NaN if an atom lies among them.

    The width is two thirds of Hall and Sheather's, which overstates the error in a skewed tail.
    """
    (values, below), q, nobs = model.steps, model.q, model.tally.nobs
    z = float(ndtri(q))
    width = (1.96**2 * 1.5 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1) / nobs) ** (1 / 3)
    ranks = np.round((q + width * np.array([-2, 2]) / 3) * nobs + 0.5).clip(1, nobs)
    first, last = np.searchsorted(below, ranks)
    ties = np.diff(np.r_[0, below][first : last + 2]).max()
    if first == last or ties >= max(model.heavy_tie, (ranks[1] - ranks[0]) / 2):
        return math.nan
    sparsity = (values[last] - values[first]) / (ranks[1] - ranks[0]) * (nobs + 1)
    return float(sparsity * math.sqrt(q * (1 - q) / nobs))
