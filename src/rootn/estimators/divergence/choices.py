"""Which errors and intervals a minimum divergence fit offers, and which are its defaults."""

import math
from functools import cached_property, partial

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf

from rootn.estimators.divergence.profile import DivergenceProfile
from rootn.estimators.divergence.solve import Estimate, examined
from rootn.inference import cautions
from rootn.inference.covariance import Covariance, Errors, Larger
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.jackknife import JackknifeT, LazyJackknife
from rootn.inference.methods.outer import Outer
from rootn.inference.methods.recentred import recentred
from rootn.inference.methods.rivals import Spanning
from rootn.inference.methods.separated import Opened
from rootn.inference.methods.wald import Wald
from rootn.optimize.criterion import Minimum
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

COV_TYPES = ("sandwich", "expected", "model")
TRUSTING = ("expected", "model")
"""Two names for the covariance that takes the model as true."""

# A sandwich with this share of the model's variance, in some direction, rests on no residuals.
_NO_VARIANCE = 1e-4
# The criterion's scale makes V about J. Above this share of it, there is no need to ask the model.
_AMPLE = 1e-2


class DivergenceChoices:
    """An estimate whose curvature is singular is refused here. Callers silence NumPy's warnings."""

    def __init__(self, estimate: Estimate, asked: str | None) -> None:
        """``asked`` is the user's ``cov_type``."""
        self.estimate, self._asked, self._sampling = (
            estimate,
            asked,
            estimate.criterion.model.sampling,
        )
        kinked, free = estimate.condition.kinked, estimate.free
        self.jackknife = LazyJackknife(partial(estimate.equation.jackknife, free, kinked=kinked))
        self._by_jackknife = JackknifeT(estimate, self.jackknife)
        self._recentred = recentred(self._by_jackknife, estimate.criterion.model)
        self.is_normal = self._by_jackknife.applies
        """Whether any parameter has a standard error."""
        self._is_sparse = self.is_normal and (self._lacks_variance() or self._rests_on_one_row())

    @property
    def cov_type(self) -> str:
        independent = self._sampling.dependence is None
        if self.estimate.condition.kinked and independent:
            return "expected"
        doubted = self.estimate.criterion.has_frequencies and self._sampling.plain
        return self._asked or (
            "outer" if doubted or (self._is_sparse and independent) else "jackknife"
        )

    @cached_property
    def errors(self) -> Errors:
        if not self.is_normal:
            return Covariance.invalid(len(self.estimate.u))
        if self.cov_type == "outer":
            return Larger(self.expected, self.jackknife, self.estimate.free)
        if self.cov_type == "jackknife":
            return self.jackknife
        return self.sandwich if self.cov_type == "sandwich" else self.expected

    @cached_property
    def slope(self) -> FloatArray:
        """J; a kink has none of its own, and takes the model's."""
        equation = self.estimate.equation
        if self.estimate.condition.kinked:
            return equation.at_model(equation.criterion.member.alpha)[0]
        return equation.slope

    @cached_property
    def sandwich(self) -> Covariance:
        return self._covariance(
            self.slope, self._sampling.variance(self.estimate.equation.functions())
        )

    @cached_property
    def expected(self) -> Covariance:
        return self._covariance(
            *self.estimate.equation.at_model(self.estimate.criterion.member.alpha)
        )

    def flags(self) -> dict[str, str]:
        flags = {}
        if self._is_sparse and self.cov_type not in TRUSTING:
            remedies = {"outer": "; the model's stands in", "sandwich": '; use cov_type="expected"'}
            flags["sparse"] = (
                "The observations that have weight do not vary enough to show the error of every "
                f"parameter, so their variance is too small{remedies.get(self.cov_type, '')}."
            )
        if self.is_normal and self._sampling.dependence is not None:
            flags |= cautions.one_unit(self.jackknife.built, self.estimate)
        return flags

    def methods(self) -> list[IntervalMethod]:
        """The default first."""
        estimate, jackknife = self.estimate, self._recentred
        wald = Wald(estimate, self.errors)
        methods: list[IntervalMethod] = [self._usual(), wald, jackknife]
        is_exact, is_independent = estimate.blur is not None, self._sampling.dependence is None
        profile = DivergenceProfile(estimate, self.errors)
        if is_independent and not is_exact and not (self.is_normal and estimate.free.all()):
            widened = self.is_normal and self._asked is None
            methods[:1] = [Outer(profile, jackknife), profile] if widened else [profile]
        if (separation := estimate.condition.separation) is not None:
            one_sided = profile if is_independent else None
            methods = [Opened(estimate, method, separation, one_sided) for method in methods]
        if estimate.rivals and self._asked is None:
            methods[0] = Spanning(methods[0], [self._at(rival) for rival in estimate.rivals])
        return methods

    def _usual(self) -> IntervalMethod:
        """The default for a regular estimate."""
        if self.is_normal and self.cov_type == "outer":
            return Outer(Wald(self.estimate, self.expected), self._by_jackknife)
        if self.is_normal and self.cov_type == "jackknife":
            return self._recentred
        return Wald(self.estimate, self.errors)

    def _at(self, rival: Minimum) -> IntervalMethod:
        criterion = self.estimate.criterion
        try:
            return DivergenceChoices(examined(criterion, [rival], {}), None)._usual()
        except EstimationError:
            return Wald(Estimate(criterion, [rival]), Covariance.invalid(len(rival.u)))

    def _rests_on_one_row(self) -> bool:
        if self._asked is not None or self._sampling.dependence is not None:
            return False
        basis = self.estimate.chart.basis[~self.estimate.on_edge]
        return bool(len(basis) and self.jackknife.built.rests_on_one(basis).any())

    def _lacks_variance(self) -> bool:
        """Whether the rows' terms hardly vary along some direction."""
        equation, block = self.estimate.equation, np.ix_(self.estimate.free, self.estimate.free)
        functions = equation.functions()
        variance = (functions * self._sampling.share) @ functions.T * self._sampling.nobs
        own = self._covariance(self.slope, variance).matrix
        if not dpotrf((variance - _AMPLE * self.slope)[block])[1]:
            return False
        try:
            ratios = eigh(own[block], self.expected.matrix[block], eigvals_only=True)
        except (np.linalg.LinAlgError, EstimationError):  # The model has nothing better.
            return False
        return bool(ratios[0] < _NO_VARIANCE)

    def _covariance(self, slope: FloatArray, variance: FloatArray) -> Covariance:
        estimate = self.estimate
        if not math.isfinite(slope.sum() + variance.sum()):
            raise EstimationError("The estimate's variance is not finite. Try a smaller alpha=.")
        resolution = estimate.criterion.resolution
        return Covariance.from_hessian(estimate.chart, slope, variance, estimate.free, resolution)
