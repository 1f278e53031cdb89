"""The profile of a divergence, for an estimate that has no standard error."""

import math
from copy import copy

from rootn.estimators.divergence.solve import Estimate
from rootn.inference.covariance import Errors, quadratic
from rootn.inference.methods.profile import ProfileRatio
from rootn.optimize.curvature import covariance
from rootn.optimize.profile import Profile
from rootn.optimize.targets import Target


class DivergenceProfile(ProfileRatio):
    explanation = "the values at which the divergence is nearly as low, by a cautious cut-off"
    ratio_name = "Divergence difference"
    solution: Estimate

    def __init__(self, solution: Estimate, errors: Errors) -> None:
        super().__init__(solution)
        self._errors = errors

    def profile(self, target: Target) -> Profile:
        criterion = copy(self.solution.criterion)
        # Beside a boundary the divergence may dip lower, or fall without bound. Those values belong
        # to the set, and should not cost the user the others.
        criterion.slack = math.inf
        if self.solution.condition.irregular:
            # Each observation makes a cliff or a kink, along which Newton's steps would crawl.
            criterion.smooth, criterion.precision = False, 1e-3
        return Profile(criterion, self.solution.minima, target)

    def degrees_of_freedom(self, target: Target) -> int:
        """An end of the support that meets the data adds an exponential, or χ²₂, to the ratio. So
        do counts that are all at one end: that gives the "rule of three"."""
        solution = self.solution
        is_certain = solution.criterion.model.law.family.discrete and not solution.free.any()
        if (separation := solution.condition.separation) is not None:
            is_certain = bool(separation.sides(target.jacobian(solution.u)).any())
        return target.size + (solution.condition.irregular or is_certain)

    def factor(self, target: Target) -> float:
        """V/J along the target, or a bound on it."""
        solution, criterion = self.solution, self.solution.criterion
        slopes, member = target.jacobian(solution.u), criterion.member
        errors, hessian = self._errors.of(slopes), solution.best.hessian
        inverse = None if hessian is None else covariance(hessian, None, solution.free)
        is_known = (errors > 0) & ~solution.moved_by_edge(target, errors)
        if inverse is not None and is_known.all():
            return float(1 / quadratic(inverse, slopes / errors[:, None]).min())
        # On a boundary the cells that the model could fill are empty, and may weigh more than 1.
        empty = member.empty_cell_weight or (1 / member.a if member.a > 0 else 1.0)
        peak = member.alpha * (solution.equation.log_peak() - criterion.level)
        weights = criterion.model.sampling.weights
        return math.exp(peak) * max(empty, 1.0) * (1.0 if weights is None else weights.max())
