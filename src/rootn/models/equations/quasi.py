"""A regression of the mean alone, as a row model whose score is the quasi-score.

After Wedderburn, "Quasi-likelihood functions, generalized linear models, and the Gauss-Newton
method". The family supplies only the variance by which each residual is weighted, so any response
between the ends of its support will do.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from scipy.special import expit

from rootn.data.arrays import refuse
from rootn.models.chart import Chart
from rootn.models.families.base import BaseFamily, Formulas, Pools, Theta
from rootn.models.law import Law
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# A start stays this far inside the range of the mean.
_INSIDE = 1e-8


class Quasi(BaseFamily):
    """Its last parameter is the main one of ``law``; any before it is the number of trials."""

    single_peak = True
    ends = -math.inf, math.inf

    def __init__(self, law: Law) -> None:
        self._usual, self.name = law.family, law.family.name
        trials = [p for p in law.family.parameters if p.role == "integer"]
        self.parameters = (*trials, law.chart.parameters[law.main_index])
        self.analytic = (len(trials),)

    @abstractmethod
    def formulas(self, x: FloatArray, theta: Theta) -> Formulas: ...

    def logpdf(self, x: FloatArray, theta: Theta) -> FloatArray:
        return np.asarray(self.formulas(x, theta)[0])

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(max(float(share @ x), self.ends[0] + _INSIDE),)]]

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return self.ends

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return self._usual.rough_main(x, trials)

    def mean(self, theta: Theta) -> Any:
        return theta[0]

    def scipy(self) -> NoReturn:
        raise InputError(
            f"Empirical likelihood models only the mean of a {self.name} regression, so the fit "
            "has no distribution, quantiles or probabilities. mle has them."
        )


class _Constant(Quasi):
    canonical = True

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        residuals = x - theta[0]
        return -0.5 * residuals * residuals, [residuals], [-1.0]

    def information(self, theta: Theta) -> list[Any]:
        return [1.0]


class _Squared(Quasi):
    """The variance is proportional to μ²."""

    ends = 0.0, math.inf

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        ratios = x / theta[0]
        return -ratios - np.log(theta[0]), [ratios - 1], [-ratios]

    def information(self, theta: Theta) -> list[Any]:
        return [1.0]


class _OfCounts(Quasi):
    """The variance is proportional to μ + μ²/``size``."""

    discrete, ends = True, (0.0, math.inf)

    def __init__(self, law: Law, size: float) -> None:
        super().__init__(law)
        self.size, self.canonical = size, size == math.inf

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        mean = theta[0]
        if self.canonical:
            return x * np.log(mean) - mean, [x - mean], [-mean]
        excess = 1 + mean / self.size
        value = x * np.log(mean) - (x + self.size) * np.log1p(mean / self.size)
        return value, [(x - mean) / excess], [-mean * (1 + x / self.size) / excess**2]

    def information(self, theta: Theta) -> list[Any]:
        return [theta[0] / (1 + theta[0] / self.size)]

    def extras(self, params: Mapping[str, float]) -> list[tuple[str, float]]:
        return [("Dispersion n, for the weights only", self.size)] * (not self.canonical)


class _OfShares(Quasi):
    """The variance is proportional to p(1 − p), and the parameter is the logit of p."""

    discrete = canonical = True

    def formulas(self, x: FloatArray, theta: Theta) -> Formulas:
        logit, trials = theta[-1], self.support(theta)[1]
        p, q = expit(logit), expit(-logit)
        value = x * logit - trials * (np.maximum(logit, 0) - np.log(np.maximum(p, q)))
        return value, [x * q - (trials - x) * p], [-trials * p * q]

    def information(self, theta: Theta) -> list[Any]:
        return [self.support(theta)[1] * expit(theta[-1]) * expit(-theta[-1])]

    def starts(self, x: FloatArray, share: FloatArray, held: Mapping[str, float]) -> Pools:
        return [[(*held.values(), 0.0)]]

    def support(self, theta: Theta) -> tuple[Any, Any]:
        return 0.0, theta[0] if len(theta) > 1 else 1.0

    def rough_main(self, x: FloatArray, trials: Any) -> FloatArray:
        return np.asarray((x + 0.25) / (trials + 0.5))

    def mean(self, theta: Theta) -> Any:
        return self.support(theta)[1] * expit(theta[-1])


def is_linear(model: RowModel) -> bool:
    """Whether the score is the response less a linear function of the coefficients."""
    return isinstance(model.law.family, _Constant) and model.law.conversion is None


def score_unit(model: RowModel) -> float:
    """What turns the score into the usual equation: of least squares, the plain residual."""
    return model.law.units.spread**2 if isinstance(model.law.family, _Constant) else 1.0


def require_in_range(model: RowModel) -> None:
    """Refuse responses whose mean the model could never be."""
    law, seen, trials = model.law, model.observations, model.predictors.trials
    least, most = _quasi_family(law, math.inf).support([0.0] if trials is None else [trials, 0.0])
    name, rows = str(model.response), model.sampling.positions
    lowest, highest = (f"{law.units.restore(np.max(end)):g}" for end in (least, most))
    refuse(seen.x < least, seen.lower, name, f"must not be below {lowest}", rows)
    highest = highest if trials is None else "trials"
    refuse(seen.x > most, seen.lower, name, f"must not be above {highest}", rows)


def of_mean_only(model: RowModel, size: float) -> RowModel:
    """With the main coefficients as its only parameters. ``size`` is a negative binomial's n."""
    law, main, chart = model.law, model.main, model.chart
    assert main is not None
    family, own = _quasi_family(law, size), slice(0, main.x.shape[1])
    held = {p.name: law.held[p.name] for p in family.parameters[:-1]}
    arrays = chart.origin[own], chart.basis[own, own], chart.low[own], chart.high[own]
    return replace(
        model,
        law=Law(family, held, law.units, *model.outline(), law.main, law.conversion),
        predictors=replace(model.predictors, linear=(main,), blocks=(own,)),
        chart=Chart(chart.parameters[own], *arrays, chart.held),
    )


def _quasi_family(law: Law, size: float) -> Quasi:
    assert law.main is not None
    if law.main.quantity.upper == 1:
        return _OfShares(law)
    if law.family.discrete:
        return _OfCounts(law, size)
    return _Squared(law) if law.main.quantity.bounded else _Constant(law)
