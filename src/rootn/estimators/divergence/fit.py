"""A minimum divergence fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.arrays import as_floats
from rootn.data.options import check_choice
from rootn.estimators.divergence import tables
from rootn.estimators.divergence.choices import DivergenceChoices
from rootn.estimators.divergence.criterion import Divergence
from rootn.estimators.divergence.estimating import Standing
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.solve import Estimate, require_estimate, solve
from rootn.estimators.divergence.tuning import tuned
from rootn.inference import cautions
from rootn.inference.covariance import Errors, normalised, quadratic
from rootn.inference.display import Description
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.bootstrap import Bootstrap
from rootn.inference.model_fit import ModelFit
from rootn.inference.results import Optimum
from rootn.models.row_model import RowModel
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance
from rootn.optimize.search import search, search_from
from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.seeds import generator

if TYPE_CHECKING:
    import pandas as pd

_AIM = (
    "The intervals are for the best-fitting parameter: that of the model nearest, in this "
    "divergence, to the distribution behind the data. Outliers close to the rest still move it. If "
    "the family is wrong, so are its quantiles."
)
_ERRORS_SHOWN = {"outer": "the larger of the model's and the jackknife's", "model": "the model's"}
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
    """For a sample of counts, S between the frequencies and the fit. Otherwise the part of it that
    depends on the model: the mean of ∫f^(1+α) − (1 + 1/α) f^α, or of −log f at α = 0."""
    solution: Estimate
    _choices: DivergenceChoices
    _asked_cov_type: str | None
    _tuned: bool
    _seed: int

    _plots = "divergence"

    @cached_property
    def efficiency(self) -> FloatArray:
        """Each parameter's efficiency if the fitted model is true: maximum likelihood's variance
        over this estimator's, from 0 to 1. It does not depend on λ, and is NaN where `se` is."""
        equation, free = self.solution.equation, self.solution.free
        if not self._choices.is_normal:
            return read_only(np.full(len(free), np.nan))
        with np.errstate(all="ignore"):
            best, own = (covariance(*equation.at_model(alpha), free) for alpha in (0.0, self.alpha))
            if best is None or own is None:
                return read_only(np.full(len(free), np.nan))
            rows = normalised(self.solution.chart.basis)[1]
            ratio = quadratic(best, rows) / quadratic(own, rows)
        return read_only(np.where(np.isnan(self.se), np.nan, ratio))

    def weights(self) -> "pd.DataFrame":
        """How much each observation counts in the estimating equation.

        The columns are ``row`` (its position in the data given; absent for a sample of counts,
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
        return pd.DataFrame(tables.observations(self.row_model) | standing, copy=True)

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
        solution, equation = self.solution, self.solution.equation
        given = tables.observations(self.row_model)["value"] if values is None else values
        given = np.atleast_1d(as_floats(given, "values"))
        if given.ndim != 1:
            raise InputError(f"values must be one-dimensional, not of shape {given.shape}.")
        if not (self._choices.is_normal and solution.free.all()):
            raise EstimationError("The influence function needs a regular, interior estimate.")
        with np.errstate(all="ignore"):
            slope = equation.at_model(self.alpha)[0] if at_model else self._choices.slope
            if (inverse := covariance(slope)) is None:
                raise EstimationError("The curvature J is not positive definite at the model.")
            moves = self.nobs * inverse @ equation.functions_at(given, at_model=at_model)
            endless = np.abs(moves).max(axis=0, initial=0) > 1e200
            moves = solution.chart.jacobian(solution.u) @ np.where(endless, 1e-260 * moves, moves)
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
            By default λ is −½, 0, ½ and 1 for a sample of counts, and otherwise 0.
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
        model, weight = self.row_model, self.empty_cell_weight
        if lams is None:
            lams = tables.LAMS if self.solution.criterion.has_frequencies else (0.0,)
        pairs = product(tables.listed(lams, "lams"), tables.listed(alphas, "alphas"))
        members = [Member.checked(alpha, lam, None, weight) for lam, alpha in pairs]
        left_out = (
            self._standing.discounted if without is None else tables.chosen_rows(model, without)
        )
        refit = partial(fit_model, cov_type=self._asked_cov_type, seed=self._seed)
        return tables.grid(refit, model, members, left_out)

    @property
    def _standing(self) -> Standing:
        with np.errstate(all="ignore"):
            return self.solution.equation.standing

    @property
    def _errors(self) -> Errors:
        return self._choices.errors

    def _offered(self) -> Sequence[IntervalMethod]:
        methods, sampling = self._choices.methods(), self.row_model.sampling
        if self._choices.is_normal:  # Elsewhere the bootstrap fails with the Wald interval.
            methods.append(
                Bootstrap(
                    self.solution, sampling, self._reweighted, self._influence, on_link_scale=True
                )
            )
        return methods

    def _optimum(self, params: FloatArray, minimum: Minimum) -> Optimum:
        with np.errstate(all="ignore"):
            return Optimum(params, self.solution.criterion.reported(minimum.value))

    def _influence(self) -> FloatArray:
        functions, weights = self.solution.equation.functions(), self.row_model.sampling.weights
        functions = functions if weights is None else functions * weights
        return np.asarray(np.linalg.solve(self._choices.slope, functions).T, np.float64)

    def _reweighted(self, counts: FloatArray) -> FloatArray:
        own = self.solution.criterion
        with np.errstate(all="ignore"):
            criterion = Divergence(self.row_model.reweighted(counts), own.member, own.starts)
            minima = search_from(criterion, [minimum.u for minimum in self.solution.minima[:4]])
            if not minima or criterion.degenerate(minima[0]):
                minima = search(criterion, generator(self._seed))
            return require_estimate(criterion, minima).u

    def _refit(self, model: RowModel) -> "DivergenceFit":
        member = None if self._tuned else self.solution.criterion.member
        return fit_model(model, member, self._asked_cov_type, self._seed)

    def _interval_notes(self, method: IntervalMethod) -> list[str]:
        notes = super()._interval_notes(method)
        if method.name in ("outer", "jackknife"):
            notes += cautions.few_degrees_of_freedom(self._choices.jackknife.built, self.row_model)
        return notes

    def _outline(self) -> Description:
        chart, member = self.solution.chart, self.solution.criterion.member
        facts = [
            *self.row_model.facts(self.solution.u),
            ("Divergence", f"{member}{', chosen from the data' * self._tuned}"),
        ]
        if self.empty_cell_weight is not None:
            facts.append(("Empty-cell weight", self.empty_cell_weight))
        facts.append(("Minimum", self.divergence))
        for other in self.solution.minima[1 : 1 + _OTHER_MINIMA_SHOWN]:
            value = self._optimum(chart.params(other.u), other).value
            facts.append(("Another minimum", f"{value:.4g} at {chart.spelled(other.u)}"))
        if len(known := 100 * self.efficiency[np.isfinite(self.efficiency)]):
            ends = dict.fromkeys(f"{end:.0f}" for end in (known.min(), known.max()))
            facts.append(("Efficiency", f"{'–'.join(ends)}% of maximum likelihood's, at the model"))
        if self._choices.is_normal:
            facts.append(("Standard errors", _ERRORS_SHOWN.get(self.cov_type, self.cov_type)))
        notes = [tables.discounted_sentence(self.row_model, self._standing), _AIM]
        if self._tuned:
            notes.append("The intervals ignore that α was chosen from the data; check() does not.")
        return Description(f"Minimum S-divergence: {self.row_model.label}", facts, notes=notes)

    def _details(self) -> dict[str, Any]:
        return {
            "estimator": "min_divergence",
            "model": self.row_model.label,
            "held": self.solution.chart.held,
            "alpha": self.alpha,
            "lam": self.lam,
            "alpha_chosen": self._tuned,
            "empty_cell_weight": self.empty_cell_weight,
            "divergence": self.divergence,
            "efficiency": self.efficiency,
            "discounted": self.discounted().to_dict("records"),
            **super()._details(),
        }


def fit_model(
    model: RowModel, member: Member | None, cov_type: str | None, seed: int, start: object = None
) -> DivergenceFit:
    """Without a ``member``, α is chosen from the data."""
    with np.errstate(all="ignore"):
        estimate = (
            tuned(model, seed, start) if member is None else solve(model, member, seed, start)
        )
        criterion, choices = estimate.criterion, DivergenceChoices(estimate, cov_type)
        _ = choices.errors  # A covariance that cannot be had is refused now.
        return DivergenceFit(
            params=estimate.params,
            nobs=model.nobs,
            dropped=model.sampling.dropped,
            cov_type=choices.cov_type,
            alpha=criterion.member.alpha,
            lam=criterion.member.lam,
            empty_cell_weight=criterion.member.empty_cell_weight,
            divergence=criterion.reported(estimate.best.value),
            solution=estimate,
            row_model=criterion.model,
            _flags={**estimate.condition.flags, **choices.flags()},
            _choices=choices,
            _asked_cov_type=cov_type,
            _tuned=member is None,
            _seed=seed,
        )
