"""A maximum likelihood fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import null_space

from rootn.estimators.likelihood import information_test as im
from rootn.estimators.likelihood.assessment import (
    choose_errors,
    examine,
    inverse_information,
    is_optimum,
    likelihood_of,
)
from rootn.estimators.likelihood.criterion import Likelihood, LikelihoodCondition
from rootn.inference.display import Description
from rootn.inference.model_fit import ModelFit
from rootn.inference.results import Optimum, TestResult
from rootn.models.observed import Observed
from rootn.models.regression import Design
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import close_rivals, reported_params, rivals_flag
from rootn.optimize.search import search_from, search_with_start
from rootn.optimize.targets import Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.seeds import generator


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(ModelFit):
    """What `mle` returns. The ``value`` of each of its `optima` is a log-likelihood."""

    loglik: float
    _criterion: Likelihood
    _condition: LikelihoodCondition
    _asked_cov_type: str | None
    _correction: str
    _seed: int

    @property
    def aic(self) -> float:
        return 2 * len(self.params) - 2 * self.loglik

    @property
    def interval_methods(self) -> tuple[str, ...]:
        if self._condition.certain:
            return "exact", "profile", "wald"
        # The bootstrap is not consistent for a parameter on a boundary or at an end of the support.
        if len(self._condition.ends_met) or "boundary" in self.flags:
            return "profile", "wald"
        # The profile's χ² law rests on the model, which the sandwich is there to doubt.
        if self.cov_type == "sandwich" and not self._condition.irregular:
            return "wald", "profile", "bootstrap"
        return "profile", "wald", "bootstrap"

    def information_test(self) -> TestResult:
        """Test whether the model's standard errors are too small for these data.

        This one-sided test of tr(J⁻¹K) > q is also Gan and Jiang's check that a root of the score
        is the global maximum. A rejection at 1% flags the fit as "misspecified".
        """
        best = self._minima[0]
        if self._condition.irregular or best.edge.any():
            raise EstimationError("The information-matrix test needs a regular, interior optimum.")
        with np.errstate(all="ignore"):
            inverse, variance = (
                inverse_information(self._criterion, best),
                self._criterion.score_variance(best.u),
            )
            statistic = im.excess(inverse, variance, len(best.u))
            return im.information_test(self._criterion, best.u, inverse, statistic)

    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum:
        is_best = minimum is self._minima[0]
        return Optimum(params, self.loglik if is_best else self._criterion.loglik(minimum.value))

    def _ratio_df(self, target: Target) -> int:
        """Each end of the support that meets the data, and that the target pins, adds a χ²₂."""
        slopes, ends = target.jacobian(self._u), self._condition.ends_met
        if not len(ends):
            return len(slopes)
        rows = np.vstack([slopes, *ends])
        rows = rows / (np.abs(rows).max(axis=1, keepdims=True) + 1e-300)
        shared = null_space(
            rows.T, rcond=1e-5
        )  # Combinations of the target that are of ends alone.
        pinned = int((np.abs(shared[len(slopes) :]) > 1e-5).any(axis=1).sum())
        return max(len(slopes) - int(shared.shape[1]) + 2 * pinned, 1)

    def _cutoff(self, target: Target, level: float, method: str) -> float:
        # The likelihood is then the very chance of the one outcome seen: the "rule of three".
        return (
            -2 * math.log1p(-level) if method == "exact" else super()._cutoff(target, level, method)
        )

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        result = super()._test(held, method, **options)
        if method == "exact":
            return replace(result, pvalue=math.exp(-result.statistic / 2), df=None)
        (index, value), *others = held.items()
        parameter = self._criterion.chart.parameters[index]
        if method == "profile" and not others and value in (parameter.lower, parameter.upper):
            # On the boundary the statistic is zero half of the time (Self and Liang, 1987).
            return replace(result, pvalue=result.pvalue / 2 if result.statistic > 1e-6 else 1.0)
        return result

    def _influence(self) -> tuple[FloatArray, FloatArray]:
        with np.errstate(all="ignore"):
            scores = np.hstack([scores for scores, _ in self._criterion.scores(self._u)])
            weigh = np.eye(len(scores))
            if not self._condition.irregular:
                weigh = inverse_information(self._criterion, self._minima[0])
        return scores.T @ weigh, self._observed.row_counts

    def _reweighted(self, counts: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            likelihood = likelihood_of(self._observed.reweighted(counts))
            starts = [minimum.u for minimum in [self._minima[0], *close_rivals(self._minima)[:3]]]
            minima = search_from(likelihood, starts, likelihood.known_minima())
            examine(likelihood, minima)
        return minima[0].u

    def _refit(self, observed: Observed) -> "LikelihoodFit":
        return fit_observed(observed, self._asked_cov_type, self._seed)

    def _outline(self) -> Description:
        errors = f"{self.cov_type} ({self._correction})" if self._correction else self.cov_type
        facts = [
            *self._observed.facts(self._u),
            ("Log-likelihood", self.loglik),
            ("AIC", self.aic),
            ("Standard errors", errors),
        ]
        return Description(f"Maximum likelihood: {self._observed.label}", facts)

    def _details(self) -> dict[str, Any]:
        return {
            "estimator": "mle",
            "model": self._observed.label,
            "held": self._criterion.chart.held,
            "loglik": self.loglik,
            "aic": self.aic,
            **super()._details(),
        }


def fit_observed(
    observed: Observed, cov_type: str | None, seed: int, start: object = None
) -> LikelihoodFit:
    chart = observed.chart
    with np.errstate(all="ignore"):
        likelihood = likelihood_of(observed)
        minima = search_with_start(likelihood, generator(seed), start)
        condition = examine(likelihood, minima)
        best, *others = minima
        minima = [best, *(other for other in others if is_optimum(likelihood, other, best))]
        spread, used, correction, doubts = choose_errors(likelihood, best, condition, cov_type)
    return LikelihoodFit(
        params=reported_params(chart, best, condition.reached),
        nobs=observed.nobs,
        dropped=observed.dropped,
        cov_type=used,
        loglik=likelihood.loglik(best.value if condition.value is None else condition.value),
        _flags=condition.flags | rivals_flag(chart, minima) | doubts,
        _criterion=likelihood,
        _minima=minima,
        _covariance=spread,
        _design=observed if isinstance(observed, Design) else None,
        _observed=observed,
        _condition=condition,
        _asked_cov_type=cov_type,
        _correction=correction,
        _seed=seed,
    )
