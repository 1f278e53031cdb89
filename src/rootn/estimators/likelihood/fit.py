"""A maximum likelihood fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.estimators.likelihood import errors
from rootn.estimators.likelihood import information_test as im
from rootn.estimators.likelihood.choices import TRUSTING, LikelihoodChoices
from rootn.estimators.likelihood.solve import Maximum, examined, maximise
from rootn.inference import cautions
from rootn.inference.covariance import Errors
from rootn.inference.display import Description
from rootn.inference.likelihood import Likelihood
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.counts import EqualTails
from rootn.inference.model_fit import ModelFit
from rootn.inference.results import Optimum, TestResult, pvalue_text
from rootn.models.row_model import RowModel
from rootn.models.separation import has_flat_direction
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import close_rivals
from rootn.optimize.search import search_from
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

_ERRORS_SHOWN = {"outer": "the larger of the model's and the jackknife's", "model": "the model's"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodFit(ModelFit):
    """What `mle` returns. The ``value`` of each of its `optima` is a log-likelihood."""

    loglik: float
    solution: Maximum
    _choices: LikelihoodChoices
    _asked_cov_type: str | None
    _seed: int

    @property
    def aic(self) -> float:
        """Akaike's criterion; NaN with ``weights=``, which leave no likelihood of the data."""
        return self._penalised(2.0)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with the number of observations; NaN where `aic` is."""
        return self._penalised(math.log(self.nobs))

    def information_test(self) -> TestResult:
        """Test whether the model's standard errors are too small for these data.

        This one-sided test of tr(J⁻¹K) > q is also Gan and Jiang's check that a root of the score
        is the global maximum. A rejection at 1% flags the fit as "misspecified".
        """
        if not _is_testable(self.solution):
            raise EstimationError(
                "The information-matrix test needs a regular, interior optimum, and independent "
                "rows without weights."
            )
        with np.errstate(all="ignore"):
            return im.information_test(
                self.solution.criterion, self.solution.best.hessian_at, self._choices.inverse.matrix
            )

    @property
    def _errors(self) -> Errors:
        return self._choices.errors

    def _offered(self) -> Sequence[IntervalMethod]:
        return self._choices.methods(self._reweighted, self._influence)

    def _penalised(self, price: float) -> float:
        weighted = self.row_model.sampling.weights is not None
        return math.nan if weighted else price * len(self.params) - 2 * self.loglik

    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum:
        is_best = minimum is self.solution.best
        return Optimum(
            params, self.loglik if is_best else self.solution.criterion.loglik(minimum.value)
        )

    def _influence(self) -> FloatArray:
        scores, weights = (
            self.solution.criterion.scores(self.solution.u),
            self.row_model.sampling.weights,
        )
        scores = scores if weights is None else scores * weights
        return (
            scores.T
            if self.solution.condition.irregular
            else scores.T @ self._choices.inverse.matrix
        )

    def _reweighted(self, counts: FloatArray) -> FloatArray:
        minima = self.solution.minima
        with np.errstate(all="ignore"):
            model = self.row_model.reweighted(counts)
            model.require_spread()
            likelihood = Likelihood(model)
            starts = [minimum.u for minimum in [minima[0], *close_rivals(minima)[:3]]]
            best = examined(
                likelihood, search_from(likelihood, starts, likelihood.known_minima())
            ).best
        if best.hessian is not None and has_flat_direction(model, best.hessian):
            raise EstimationError("The resample leaves some coefficient undetermined.")
        return best.u

    def _refit(self, model: RowModel) -> "LikelihoodFit":
        return fit_model(model, self._asked_cov_type, self._seed)

    def _outline(self) -> Description:
        facts = [
            *self.row_model.facts(self.solution.u),
            ("Log-likelihood", self.loglik),
            *[("AIC", self.aic)] * (not math.isnan(self.aic)),
            ("Standard errors", _ERRORS_SHOWN.get(self.cov_type, self.cov_type)),
        ]
        return Description(f"Maximum likelihood: {self.row_model.label}", facts)

    def _interval_notes(self, method: IntervalMethod) -> list[str]:
        notes, model = super()._interval_notes(method), self.row_model
        if method.name in ("outer", "jackknife") and self.solution.free.any():
            notes += cautions.few_degrees_of_freedom(self._choices.jackknife.built, model)
        if not model.sampling.plain or self.solution.condition.separation is not None:
            return notes
        if model.is_normal_linear and self._asked_cov_type != "model" and model.recipes:
            notes.append('cov_type="model" gives the errors and intervals of R\'s lm.')
        elif method.name in ("outer", "rstar") and model.recipes:
            notes.append(
                'cov_type="model" trusts the model\'s variances, as R does; method="profile" then '
                "gives its confint."
            )
        elif EqualTails(self.solution, model).applies and method.name != "exact":
            notes.append('method="exact" gives the limits of R\'s poisson.test or binom.test.')
        return notes

    def _details(self) -> dict[str, Any]:
        return {
            "estimator": "mle",
            "model": self.row_model.label,
            "held": self.solution.chart.held,
            "loglik": self.loglik,
            "aic": self.aic,
            "bic": self.bic,
            **super()._details(),
        }


def fit_model(
    model: RowModel, cov_type: str | None, seed: int, start: object = None
) -> LikelihoodFit:
    with np.errstate(all="ignore"):
        maximum = maximise(model, seed, start)
        model, doubts = maximum.model, _misspecified(maximum, cov_type)
        choices = LikelihoodChoices(maximum, cov_type, bool(doubts))
        flags = {**maximum.condition.flags, **doubts}
        if maximum.condition.kinked or not maximum.condition.irregular:
            flags |= cautions.few_residuals(model, exact=model.is_normal_linear)
            if model.sampling.dependence is not None and maximum.free.any():
                flags |= cautions.one_unit(choices.jackknife.built, maximum)
        if cov_type is not None:
            _ = choices.errors  # A covariance that cannot be had is refused now.
    return LikelihoodFit(
        params=maximum.params,
        nobs=model.nobs,
        dropped=model.sampling.dropped,
        cov_type=choices.cov_type,
        loglik=maximum.loglik,
        solution=maximum,
        row_model=model,
        _flags=flags,
        _choices=choices,
        _asked_cov_type=cov_type,
        _seed=seed,
    )


def _is_testable(maximum: Maximum) -> bool:
    condition = maximum.condition
    regular = not condition.irregular and condition.separation is None and maximum.free.all()
    return bool(regular) and maximum.model.sampling.plain


def _misspecified(maximum: Maximum, asked: str | None) -> dict[str, str]:
    if not _is_testable(maximum):
        return {}
    test = im.rejection(maximum.criterion, maximum.best.hessian_at, errors.observed(maximum).matrix)
    if test is None:
        return {}
    advice = "The intervals allow for that, but still take the rows as independent."
    if asked in TRUSTING:
        advice = f"The {asked} errors that you asked for are too small; leave cov_type out."
    return {
        "misspecified": "The data vary more than the model allows (information-matrix test, "
        f"{pvalue_text(test.pvalue)}). The family may be wrong, and then so are its quantiles and "
        f"probabilities. {advice}"
    }
