"""A minimum divergence fit."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc

from rootn.data.arrays import as_floats
from rootn.data.options import check_choice
from rootn.estimators.divergence import tables
from rootn.estimators.divergence.criterion import Divergence, Standing
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.of_sample import SampleDivergence
from rootn.estimators.divergence.solve import divergence_of, require_estimate, solve
from rootn.estimators.divergence.tuning import tuned
from rootn.inference.display import Description
from rootn.inference.model_fit import ModelFit
from rootn.inference.results import Optimum, TestResult
from rootn.models.observed import Observed
from rootn.models.regression import Design
from rootn.models.sample import Sample
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.edges import reported_params
from rootn.optimize.profile import Profile
from rootn.optimize.search import search, search_from
from rootn.optimize.targets import Parameters, Target
from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.seeds import generator

if TYPE_CHECKING:
    import pandas as pd

_COVERS = (
    "Intervals cover the best-fitting parameter: that of the model nearest, in this divergence, to "
    "the distribution behind the data. Outliers close to the rest of the data still move it."
)
_OTHER_MINIMA_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DivergenceFit(ModelFit):
    """What `min_divergence` returns. The ``value`` of each of its `optima` is as `divergence`.

    ``plot(kind=...)`` draws the "fit", a "qq" plot, the "weights", the "influence" or the "grid".
    """

    alpha: float
    lam: float
    empty_cell_weight: float | None
    divergence: float
    """For a discrete family, S between the frequencies and the fit. Otherwise the part of it that
    depends on the model: the mean of ∫f^(1+α) − (1 + 1/α) f^α, or of −log f at α = 0."""
    _criterion: Divergence
    _curvature: FloatArray | None
    _asked_cov_type: str | None
    _correction: str
    _tuned: bool
    _seed: int

    _plots = "divergence"
    _wald_on_link_scale = True
    _ratio_name = "Divergence difference"

    @property
    def interval_methods(self) -> tuple[str, ...]:
        # Where the estimate is not normal, the bootstrap fails with the Wald interval.
        if self._curvature is None or "boundary" in self._flags:
            return "profile", "wald"
        return "wald", "bootstrap"

    @cached_property
    def efficiency(self) -> FloatArray:
        """Each parameter's efficiency if the fitted model is true: maximum likelihood's variance
        over this estimator's, from 0 to 1. It does not depend on λ, and is NaN where `se` is."""
        criterion, free = self._criterion, self._minima[0].edge == 0
        with np.errstate(all="ignore"):
            best = covariance(criterion.at_model(self._u, 0.0)[0], None, free)
            own = covariance(*criterion.at_model(self._u, self.alpha), free)
            if best is None or own is None:
                return read_only(np.full(len(free), np.nan))
            rows = criterion.chart.basis / np.abs(criterion.chart.basis).max(axis=1, keepdims=True)
            ratio = ((rows @ best) * rows).sum(axis=1) / ((rows @ own) * rows).sum(axis=1)
        return read_only(np.where(np.isnan(self.se), np.nan, ratio))

    def weights(self) -> "pd.DataFrame":
        """How much each observation counts in the estimating equation.

        The columns are ``row`` (its position in the data given; absent for a discrete family,
        whose equal values are pooled), ``value``, ``count``, ``weight`` and ``discounted``. The
        weight is f^B g^(A−1), which is f^α at λ = 0, scaled to average 1 if the model is true;
        maximum likelihood gives every observation 1. An observation is discounted if its weight is
        below ½ and its density below a hundredth of a typical one.

        Examples
        --------
        >>> import rootn as rn
        >>> fit = rn.min_divergence("poisson", [0, 1, 2, 60], counts=[20, 14, 5, 1])
        >>> fit.weights().round(2)
           value  count  weight  discounted
        0    0.0     20    1.17       False
        1    1.0     14    0.96       False
        2    2.0      5    0.56       False
        3   60.0      1    0.00        True
        """
        import pandas as pd

        standing = {"weight": self._standing.weight, "discounted": self._standing.discounted}
        return pd.DataFrame(tables.observations(self._observed) | standing, copy=True)

    def discounted(self) -> "pd.DataFrame":
        """The rows of `weights` that were discounted, the least probable first."""
        which = np.flatnonzero(self._standing.discounted)
        which = which[np.argsort(self._standing.log_rarity[which], kind="stable")]
        return self.weights().iloc[which].drop(columns="discounted").reset_index(drop=True)

    def influence(self, values: Any = None, *, at: str = "data") -> FloatArray:
        """The influence function, with a row for each value and a column for each parameter.

        Giving a share ε of the sample to a value moves the estimate by about ε times its row.

        Parameters
        ----------
        values
            By default the observations, as `weights` lists them. For a regression, one response
            for all the fitted rows, or one for each.
        at
            ``"data"`` perturbs the sample. Unless λ = 0, an empty cell then has an infinite
            influence if A < 1 or with ``empty_cell_weight``. ``"model"`` perturbs the fitted model.
            That does not depend on λ, so it cannot show that a large λ is fragile; `grid` does.

        Examples
        --------
        >>> import rootn as rn
        >>> fit = rn.min_divergence("poisson", [0, 1, 2, 60], counts=[20, 14, 5, 1], alpha=0)
        >>> (fit.influence([0, 10]) + fit.params).round(6).ravel() + 0  # A mean's is y − mean.
        array([ 0., 10.])
        """
        at_model = check_choice(at, "at", ("data", "model")) == "model"
        criterion, free = self._criterion, self._minima[0].edge == 0
        given = tables.observations(self._observed)["value"] if values is None else values
        given = np.atleast_1d(as_floats(given, "values"))
        if given.ndim != 1:
            raise InputError(f"values must be one-dimensional, not of shape {given.shape}.")
        if self._curvature is None or not free.all():
            raise EstimationError("The influence function needs a regular, interior estimate.")
        with np.errstate(all="ignore"):
            curvature = criterion.at_model(self._u, self.alpha)[0] if at_model else self._curvature
            if (inverse := covariance(curvature)) is None:
                raise EstimationError("The curvature J is not positive definite at the model.")
            moves = self.nobs * inverse @ criterion.pulls_at(self._u, given, at_model=at_model)
            endless = np.abs(moves).max(axis=0, initial=0) > 1e200
            moves = criterion.chart.jacobian(self._u) @ np.where(endless, 1e-260 * moves, moves)
            return np.where(endless, np.copysign(np.inf, moves), moves).T

    def grid(
        self,
        *,
        alphas: Sequence[float] = tables.ALPHAS,
        lams: Sequence[float] | None = None,
        without: Any = None,
    ) -> "pd.DataFrame":
        """The estimate for each (α, λ), with and without some observations.

        The columns are ``alpha``, ``lam``, ``term``, ``estimate``, ``std_error`` and ``flags``;
        then, if anything is left out, the last three again with the suffix ``_without``. Where
        there is no estimate, ``flags`` says so.

        Parameters
        ----------
        alphas, lams
            By default λ is −½, 0, ½ and 1 for a discrete family, and otherwise 0.
        without
            For a family, values to leave out; for a regression, row numbers. By default, what
            this fit discounted.

        Examples
        --------
        >>> import rootn as rn
        >>> fit = rn.min_divergence("poisson", [0, 1, 2, 60], counts=[20, 14, 5, 1])
        >>> table = fit.grid(alphas=[0, 0.5], lams=[0])
        >>> table[["alpha", "estimate", "estimate_without"]].round(3)
           alpha  estimate  estimate_without
        0    0.0     2.100             0.615
        1    0.5     0.672             0.666
        """
        observed = self._observed
        if lams is None:
            has_cells = isinstance(observed, Sample) and observed.law.family.discrete
            lams = tables.LAMS if has_cells else (0.0,)
        if without is None:
            return tables.grid(self, alphas, lams, self._standing.discounted)
        return tables.grid(self, alphas, lams, tables.chosen_rows(observed, without))

    @cached_property
    def _standing(self) -> Standing:
        with np.errstate(all="ignore"):
            return self._criterion.standing(self._u)

    def _likelihood_influence(self, values: FloatArray) -> FloatArray:
        """Maximum likelihood's influence function at this fit's model, to compare with."""
        criterion = self._criterion
        assert isinstance(criterion, SampleDivergence)
        scores = criterion.law.terms(criterion.law.units.standardise(values), self._u).gradient
        moves = self.nobs * np.linalg.solve(criterion.at_model(self._u, 0.0)[0], scores)
        return (criterion.chart.jacobian(self._u) @ moves).T

    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum:
        with np.errstate(all="ignore"):
            return Optimum(params, self._criterion.reported(minimum.value))

    def _profile(self, target: Target, method: str) -> Profile:
        criterion = self._criterion
        if "irregular" in self._flags:
            # Each observation makes a cliff or a kink: Newton's steps would crawl along them, and
            # a slightly lower tooth beside the minimum is no news.
            criterion = copy(criterion)
            criterion.smooth, criterion.precision, criterion.slack = False, 1e-3, 1.0
        return Profile(criterion, self._minima, target)

    def _ratio_df(self, target: Target) -> int:
        """An end of the support that meets the data adds an exponential, or χ²₂, to the ratio."""
        return super()._ratio_df(target) + ("irregular" in self._flags and self._curvature is None)

    def _cutoff(self, target: Target, level: float, method: str) -> float:
        cutoff = super()._cutoff(target, level, method) * self._calibration(target)
        return max(cutoff, -2 * math.log1p(-level)) if self._certain else cutoff

    @property
    def _certain(self) -> bool:
        """Whether the fit has all its mass on one count; the "rule of three" then bounds a set."""
        discrete = isinstance(self._criterion, SampleDivergence) and self._criterion.discrete
        return discrete and len(self.params) == 1 and "boundary" in self._flags

    def _test(self, held: Mapping[int, float], method: str, **options: Any) -> TestResult:
        result = super()._test(held, method, **options)
        if method != "profile":
            return result
        chart = self._criterion.chart
        factor = max(self._calibration(Parameters(chart, [index])) for index in held)
        statistic = result.statistic / factor
        pvalue = max(chdtrc(result.df, statistic), self._certain * math.exp(-result.statistic / 2))
        return replace(result, statistic=statistic, pvalue=float(pvalue))

    def _calibration(self, target: Target) -> float:
        """What multiplies the χ² law of the profile: V/J along the target, or a bound on it."""
        error, member, free = self._error(target), self._criterion.member, self._minima[0].edge == 0
        with np.errstate(all="ignore"):
            inverse = None if self._curvature is None else covariance(self._curvature, None, free)
            if inverse is not None and error > 0:
                slopes = target.jacobian(self._u)[0] / error
                return float(1 / (slopes @ inverse @ slopes))
            peak = member.alpha * (self._criterion.log_peak(self._u) - self._criterion.level)
        # On a boundary the cells that the model could fill are empty, and may weigh more than 1.
        empty = member.empty_cell_weight or (1 / member.a if member.a > 0 else 1.0)
        return math.exp(peak) * max(empty, 1.0)

    def _influence(self) -> tuple[FloatArray, FloatArray]:
        with np.errstate(all="ignore"):
            pulls = np.hstack([pulls for pulls, _ in self._criterion.pulls(self._u)])
        return np.linalg.solve(np.asarray(self._curvature), pulls).T, self._observed.row_counts

    def _reweighted(self, counts: FloatArray) -> FloatArray:
        rng = generator(self._seed)
        with np.errstate(all="ignore"):
            criterion = divergence_of(
                self._observed.reweighted(counts), self._criterion.member, rng
            )
            minima = search_from(criterion, [minimum.u for minimum in self._minima[:4]])
            if not minima or criterion.degenerate(minima[0]):
                minima = search(criterion, rng)
            return require_estimate(criterion, minima).u

    def _refit(self, observed: Observed) -> "DivergenceFit":
        return self._with(observed, None if self._tuned else self._criterion.member)

    def _with(self, observed: Observed, member: Member | None) -> "DivergenceFit":
        return fit_observed(observed, member, self._asked_cov_type, self._seed)

    def _outline(self) -> Description:
        chart, member = self._criterion.chart, self._criterion.member
        facts = [
            *self._observed.facts(self._u),
            ("Divergence", f"{member}{', chosen from the data' * self._tuned}"),
        ]
        if self.empty_cell_weight is not None:
            facts.append(("Empty-cell weight", self.empty_cell_weight))
        facts.append(("Minimum", self.divergence))
        for other in self._minima[1 : 1 + _OTHER_MINIMA_SHOWN]:
            value = self._optimum(chart.params(other.u), other).value
            facts.append(("Another minimum", f"{value:.4g} at {chart.spelled(other.u)}"))
        if len(known := 100 * self.efficiency[np.isfinite(self.efficiency)]):
            ends = dict.fromkeys(f"{end:.0f}" for end in (known.min(), known.max()))
            facts.append(("Efficiency", f"{'–'.join(ends)}% of maximum likelihood's, at the model"))
        remark = self._correction
        if not (self._asked_cov_type or member.is_average):
            remark = "the safer of the two"
        errors = f"{self.cov_type} ({remark})" if remark else self.cov_type
        if self.cov_type == "safer":
            errors = "the larger of sandwich and expected"
        facts.append(("Standard errors", errors))
        notes = [tables.discounted_sentence(self._observed, self._standing), _COVERS]
        if self._tuned:
            notes.append("The intervals ignore that α was chosen from the data; check() does not.")
        return Description(f"Minimum S-divergence: {self._observed.label}", facts, notes=notes)

    def _details(self) -> dict[str, Any]:
        return {
            "estimator": "min_divergence",
            "model": self._observed.label,
            "held": self._criterion.chart.held,
            "alpha": self.alpha,
            "lam": self.lam,
            "alpha_chosen": self._tuned,
            "empty_cell_weight": self.empty_cell_weight,
            "divergence": self.divergence,
            "efficiency": self.efficiency,
            "discounted": self.discounted().to_dict("records"),
            **super()._details(),
        }


def fit_observed(
    observed: Observed, member: Member | None, cov_type: str | None, seed: int, start: object = None
) -> DivergenceFit:
    """Without a ``member``, α is chosen from the data."""
    with np.errstate(all="ignore"):
        if member is None:
            solution = tuned(observed, cov_type, seed, start)
        else:
            solution = solve(observed, member, cov_type, seed, start)
        criterion, best = solution.criterion, solution.minima[0]
        divergence = criterion.reported(best.value)
    return DivergenceFit(
        params=reported_params(criterion.chart, best, solution.reached),
        nobs=observed.nobs,
        dropped=observed.dropped,
        cov_type=solution.errors.cov_type,
        alpha=criterion.member.alpha,
        lam=criterion.member.lam,
        empty_cell_weight=criterion.member.empty_cell_weight,
        divergence=divergence,
        _flags=solution.flags,
        _criterion=criterion,
        _minima=solution.minima,
        _covariance=solution.errors.covariance,
        _curvature=solution.errors.curvature,
        _design=observed if isinstance(observed, Design) else None,
        _observed=observed,
        _asked_cov_type=cov_type,
        _correction=solution.errors.correction,
        _tuned=member is None,
        _seed=seed,
    )
