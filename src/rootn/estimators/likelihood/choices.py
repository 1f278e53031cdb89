"""Which errors and intervals a maximum likelihood fit offers, and which are its defaults."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from rootn.estimators.likelihood import errors
from rootn.estimators.likelihood.solve import Maximum
from rootn.inference.covariance import Covariance, Errors, Larger
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.bootstrap import Bootstrap
from rootn.inference.methods.counts import Blaker, EqualTails
from rootn.inference.methods.exact import NormalExact
from rootn.inference.methods.jackknife import JackknifeT, LazyJackknife, ProfiledJackknife
from rootn.inference.methods.outer import AmpleJackknife, Outer
from rootn.inference.methods.profile import ProfileRatio
from rootn.inference.methods.recentred import recentred
from rootn.inference.methods.rstar import RStar
from rootn.inference.methods.separated import NoEvents, Opened
from rootn.inference.methods.together import StackedProfile
from rootn.inference.methods.wald import Wald
from rootn.runtime.arrays import BoolArray, FloatArray

COV_TYPES = ("model", "observed", "expected", "sandwich")
TRUSTING = ("model", "observed", "expected")
"""The covariances that take the model as right."""

# From this many counts on, their spread says enough to doubt the model's.
_COUNTS_DOUBTED = 10
# A table of a few counts leaves the jackknife one or two degrees of freedom, and limits four
# times too wide. With three it still covers 92% at twice the model's variance.
_LEAST_FREEDOM_OF_COUNTS = 3.0


class LikelihoodChoices:
    def __init__(self, maximum: Maximum, asked: str | None, misspecified: bool) -> None:
        """``asked`` is the user's ``cov_type``."""
        self._whole, self._maximum = maximum, maximum.pinned()
        self._model, self._asked = maximum.model, asked
        self._misspecified = misspecified
        self.inverse = errors.observed(maximum)
        self.jackknife = LazyJackknife(partial(errors.jackknife_of, maximum))

    @cached_property
    def cov_type(self) -> str:
        if self._asked is not None:
            return self._asked
        if not self._model.sampling.plain:
            # Leaving out a unit cannot show the error of a group that has no events at all.
            return "outer" if self._is_penalised or self._rests_on_one_row else "jackknife"
        return "outer" if self._doubts else "observed"

    @cached_property
    def errors(self) -> Errors:
        maximum, cov_type = self._maximum, self.cov_type
        if cov_type == "jackknife":
            return self.jackknife if self._has_jackknife else Covariance.invalid(len(maximum.u))
        if cov_type == "sandwich":
            return errors.sandwich(maximum)
        if cov_type in ("model", "outer") and self._normal.applies:
            trusting = self._normal.covariance
        elif cov_type == "expected" or (cov_type == "model" and self._model.observations.plain):
            trusting = errors.expected(maximum)
        else:
            trusting = self.inverse
        if cov_type != "outer" or maximum.condition.irregular:
            return trusting
        return Larger(trusting, self.jackknife, self._doubted)

    def methods(
        self, refit: Callable[[FloatArray], FloatArray], influence: Callable[[], FloatArray]
    ) -> list[IntervalMethod]:
        """The default first; the bootstrap needs ``refit`` and ``influence``."""
        maximum, model, cov_type = self._maximum, self._model, self.cov_type
        wald = Wald(maximum, self.errors, on_link_scale=False)
        if maximum.loglik == math.inf:  # An exact fit has no likelihood to profile.
            return [wald]
        jackknife = recentred(self._jackknife_method(1.0), model)
        methods: list[IntervalMethod] = [jackknife, wald]
        trusts = cov_type == "outer" and model.sampling.dependence is None
        if model.sampling.plain or trusts or self._asked in TRUSTING:
            own = self._model_methods()
            first = self._quick_rstar if own[0] is self._rstar else own[0]
            second = self._jackknife_method(self._least_freedom, AmpleJackknife)
            outer = Outer(first, second, self._doubted)
            methods = [*own, wald, jackknife, outer]
            methods = [outer, *methods] if cov_type == "outer" else [first, *methods]
        elif cov_type == "outer":
            methods = [Outer(ProfileRatio(maximum), jackknife), wald]
        if cov_type == "sandwich" and not maximum.condition.irregular:
            methods.insert(0, wald)
        methods.append(Bootstrap(maximum, model.sampling, refit, influence, on_link_scale=False))
        return [self._opened(method) for method in methods]

    def _model_methods(self) -> list[IntervalMethod]:
        """Those that rest on the model, the most exact first."""
        maximum, model = self._maximum, self._model
        if self._is_penalised:
            return [ProfileRatio(maximum)]
        methods = [
            self._normal,
            Blaker(maximum, model),
            EqualTails(maximum, model),
            self._rstar,
            StackedProfile(maximum),
        ]
        return [method for method in methods if method.applies]

    @cached_property
    def _rstar(self) -> RStar:
        return RStar(self._maximum, self._model)

    @cached_property
    def _quick_rstar(self) -> RStar:
        return RStar(self._maximum, self._model, expands=True)

    @cached_property
    def _normal(self) -> NormalExact:
        corrected = self._model.is_normal_linear and self._rstar.applies
        return NormalExact(
            self._model,
            self.inverse,
            self._quick_rstar if corrected else ProfileRatio(self._maximum),
        )

    def _jackknife_method(
        self, least_freedom: float, kind: type[JackknifeT] = JackknifeT
    ) -> JackknifeT:
        if self._is_mean_of_counts and self._model.sampling.plain:
            return ProfiledJackknife(self._maximum, self.jackknife)
        return kind(self._maximum, self.jackknife, least_freedom)

    def _opened(self, method: IntervalMethod) -> IntervalMethod:
        whole, separation = self._whole, self._whole.condition.separation
        if separation is None or "separated" not in whole.condition.flags:
            return method
        has_ratio = not (self._is_penalised or isinstance(method, Wald))
        one_sided = NoEvents(ProfileRatio(whole), separation) if has_ratio else None
        return Opened(whole, method, separation, one_sided)

    @property
    def _is_penalised(self) -> bool:
        return self._maximum.condition.separation is not None and bool(self._maximum.free.all())

    @property
    def _rests_on_one_row(self) -> bool:
        """Whether independent rows leave some parameter no jackknife, so the model must serve."""
        if self._model.sampling.dependence is not None or not self._has_jackknife:
            return False
        basis = self._model.chart.basis[~self._maximum.on_edge]
        return bool(len(basis) and self.jackknife.built.rests_on_one(basis).any())

    @property
    def _has_jackknife(self) -> bool:
        return JackknifeT(self._maximum, self.jackknife).applies

    @property
    def _is_mean_of_counts(self) -> bool:
        return (
            self._model.law.family.fixed_variance
            and len(self._maximum.u) == 1
            and not self._model.is_binary
        )

    @property
    def _least_freedom(self) -> float:
        return _LEAST_FREEDOM_OF_COUNTS if self._model.law.family.fixed_variance else 1.0

    @property
    def _doubts(self) -> bool:
        """Whether the default is the outer limits of the model's interval and the jackknife's."""
        model = self._model
        if model.predictors.coefficients.any():
            usual = not self._model.is_binary
        else:
            usual = self._is_mean_of_counts and model.nobs >= _COUNTS_DOUBTED
        condition = self._maximum.condition
        # A link's bound is no reason to trust the model's variances.
        at_bound = condition.kinked and "boundary" in condition.flags
        regular = self._has_jackknife and (at_bound or not condition.irregular)
        return (usual or self._misspecified) and regular and model.nobs > 1

    @property
    def _doubted(self) -> BoolArray:
        """The coordinates whose functions get outer limits: a regression's coefficients, or all."""
        coefficients = self._model.predictors.coefficients
        return (
            np.ones_like(coefficients)
            if self._misspecified or not (coefficients.any() and self._model.sampling.plain)
            else coefficients
        )
