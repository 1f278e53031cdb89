"""The divergence of a family from a sample."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from rootn.estimators.divergence import windows
from rootn.estimators.divergence.criterion import LEAST_POWER, Divergence, Standing
from rootn.estimators.divergence.kernels import Powers, cell_terms
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.power_sums import Moments, PowerSums
from rootn.inference.bootstrap import subsample
from rootn.models.families.base import peaks
from rootn.models.law import fixed_ends, moving_ends
from rootn.models.sample import Sample
from rootn.models.support import outside_support
from rootn.models.terms import CHANGE, pieces
from rootn.optimize.criterion import Derivatives, Minimum
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError, InputError

MOST_DIPS = 8
_NO_WEIGHT = 1e-4
# A log density this far above the typical one, beside an end of the support, is a spike.
_SPIKE = 4.0


class SampleDivergence(Divergence):
    """A discrete family is compared with the frequencies. For a continuous one λ is 0, and the
    data's density cancels from the criterion; the typical density takes its place.

    With B < 0 the divergence can overflow, so the value is n log(1 + S), which has the same minima.
    """

    def __init__(self, sample: Sample, member: Member) -> None:
        self.sample, self.law, self.discrete = sample, sample.law, sample.law.family.discrete
        self.counts = sample.exact_counts
        self.share = self.counts / sample.nobs
        self.outside = self._outside(sample.values)
        """The rows that no parameters allow; None if there are none."""
        self._x = sample.x
        if self.outside is not None:
            if member.b <= 0 or self.outside.all():
                raise EstimationError(
                    f"The data lie outside the support of {sample.label}, so no estimate exists."
                )
            self._x = np.where(self.outside, sample.x[self.outside.argmin()], sample.x)
        super().__init__(
            sample, member, windows.typical_level(*self._outline, discrete=self.discrete)
        )
        self.keep = min(self.law.family.keep, 4) if self.law.analytic else 1
        if not self.law.analytic:
            self.resolution = 1e-6
        if member.alpha and not self.discrete:
            self.precision = 1e-6  # Where more digits matter, at a jump, a start supplies them.
        self.powers = self._powers()
        self._log_g = np.log(self.share) if self.discrete else np.full(len(self._x), self.level)
        self._height = np.exp(member.alpha * (self._log_g - self.level))
        self._mass = self.share * self._height

    def value(self, u: FloatArray) -> float:
        log_f = self._log_f(u)
        excess, shift, _ = cell_terms(log_f, self._log_g, self._mass, self.powers)
        whole = self._whole(u, self.member.alpha)
        return self._finished(excess + self.powers.h * whole * math.exp(-shift), shift)[0]

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        log_f = self._log_f(u)
        excess, shift, parts = cell_terms(log_f, self._log_g, self._mass, self.powers)
        whole, gradient, hessian = self.sums.derivatives(u, self.member.alpha)
        factor = self.powers.h * math.exp(-shift)
        value, scale = self._finished(excess + factor * whole, shift)
        if value == math.inf:
            return value, gradient, hessian
        if self._collapsed(whole, log_f) or self._adrift(whole, log_f) or self._spiked(u, log_f):
            # No estimate lies further down, so let the descent end here.
            return value, np.zeros(len(u)), np.eye(len(u))
        gradient, hessian = factor * gradient, factor * hessian
        live = np.flatnonzero((np.abs(parts[0]) + np.abs(parts[1])) > 1e-40)
        for piece in pieces(len(live)):
            rows = live[piece]
            (_, scores, bends), slope = self.law.terms(self._x[rows], u, change), parts[0, rows]
            gradient += scores @ slope
            hessian += bends @ slope + (scores * parts[1, rows]) @ scores.T
        gradient, hessian = scale * gradient, scale * hessian
        if self.member.b < 0:
            hessian -= np.outer(gradient, gradient) / self.nobs
        return value, gradient, hessian

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        pools = windows.starts(self.law, *self._outline)
        if len(self.low) > 1 or not pools:
            return pools
        # Along a line, every dip among the starts can be seen at once.
        line = np.unique(np.concatenate(pools))
        if self.discrete:  # A start on the boundary hides any dip just inside it.
            line = np.union1d(line, line.clip(-4, max(4, np.median(line))))
        line = line[np.r_[True, np.diff(line) > 1e-3 * min(1, math.exp(self.level))]]
        dips = peaks(-self.screen(line[:, None]), MOST_DIPS)
        return [line[index].reshape(1, 1) for index in dips or [0]]

    def more_candidates(
        self, minima: Sequence[Minimum], rng: np.random.Generator
    ) -> Sequence[FloatArray]:
        best = minima[0]
        if self.discrete or not best.converged or (self.law.analytic and best.hessian is not None):
            return ()
        return windows.ends_on_data(self.law, best.u, self._x)

    def surrogate(self, rng: np.random.Generator) -> "SampleDivergence | None":
        counts = None if self.discrete else subsample(self.counts, rng)
        if counts is None:
            return None
        return SampleDivergence(self.sample.reweighted(counts), self.member)

    def known_minima(self) -> Sequence[Minimum]:
        """At α = 0, the likelihood's maxima where an end of the support meets the data."""
        if self.discrete or self.member.alpha:
            return ()
        corners = self.law.corners(self._x, self.share)
        found = [Minimum(u, self.value(u), edge) for u, edge in corners]
        return [minimum for minimum in found if minimum.value < math.inf]

    def canonical(self, u: FloatArray) -> FloatArray:
        return self.law.canonical(u)

    def _degeneracy(self, minimum: Minimum) -> str | None:
        u, log_f = minimum.u, self._log_f(minimum.u)
        whole = self._whole(u, self.member.alpha)
        if not self.discrete:
            if self._collapsed(whole, log_f):
                return (
                    "it falls without bound as the model shrinks onto one value. Ties or too few "
                    "observations cause this; try a larger alpha= or hold the scale with fixed="
                )
            if self._spiked(u, log_f, stuck=minimum.hessian is None):
                return (
                    "it falls without bound as an end of the support, where the density has "
                    "a spike, nears an observation. Hold the threshold or the shape with fixed="
                )
        if self._adrift(whole, log_f):
            advice = "Try start=" if self.member.is_average else "For data this sparse, use lam=0"
            return f"it only flattens out, as the model leaves all the data behind. {advice}"
        return None

    def pulls(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        pulls = self._raw_pulls(u, self._x, self._weights(u)[0])
        yield pulls - (pulls @ self.share)[:, None], self.counts

    def pulls_at(self, u: FloatArray, values: FloatArray, *, at_model: bool) -> FloatArray:
        if self.discrete and (values != np.floor(values)).any():
            raise InputError(f"values must be whole numbers for {self.sample.label}.")
        member, x = self.member, self.law.units.standardise(values)
        if (outside := self._outside(values)) is not None:
            x = np.where(outside, self._x[0], x)
        log_f = np.fmax(self.law.logpdf(x, u), -np.inf)
        log_f = log_f if outside is None else np.where(outside, -np.inf, log_f)
        if (member.alpha if at_model else member.b) <= 0 and (log_f == -np.inf).any():
            raise InputError(f"values must lie within the support of {self.sample.label}.")
        if at_model:
            pulls = self._raw_pulls(u, x, np.exp(member.alpha * (log_f - self.level)))
            return pulls - self._moments(u, member.alpha).score[:, None]
        own, factor = self._weights(u)
        log_weight = member.b * log_f - member.alpha * self.level + factor
        if not member.is_average:
            places = self.sample.values.searchsorted(values).clip(max=len(self._x) - 1)
            seen = self.sample.values[places] == values
            # Mass ε in an empty cell moves the estimate by ε^A; a penalty makes it jump.
            slowly = member.a > 1 and not self.powers.slack
            unseen = np.where(slowly | (log_f == -np.inf), -np.inf, np.inf)
            log_weight = np.where(seen, log_weight + (member.a - 1) * self._log_g[places], unseen)
        centre = self._raw_pulls(u, self._x, own) @ self.share
        return self._raw_pulls(u, x, np.exp(log_weight.clip(max=600))) - centre[:, None]

    def at_model(self, u: FloatArray, alpha: float) -> tuple[FloatArray, FloatArray]:
        once = self._moments(u, alpha)
        twice = self._moments(u, 2 * alpha) if alpha else once
        variance = twice.squares - np.outer(once.score, once.score)
        return self.nobs * once.squares, self.nobs * variance

    def losses(self, u: FloatArray) -> FloatArray:
        parts = cell_terms(self._log_f(u), self._log_g, self._mass, self.powers)[2]
        return np.asarray(-self._height * parts[3])

    def standing(self, u: FloatArray) -> Standing:
        member, log_f = self.member, self._log_f(u)
        log_weight = member.b * (log_f - self._log_g) + member.alpha * (self._log_g - self.level)
        power = max(member.alpha, LEAST_POWER)
        log_typical = self.level + np.log(self._whole(u, power)) / power
        return Standing(np.exp(log_weight) / self._whole(u, member.alpha), log_f - log_typical)

    def log_peak(self, u: FloatArray) -> float:
        return self.sums.log_peak(u) if self.discrete else float(self._log_f(u).max())

    def unexplained(self, u: FloatArray) -> BoolArray | None:
        """The rows that the model at ``u`` cannot give, if it could be that there are any."""
        if self.law.analytic and self.discrete:
            return self.outside
        lower, upper = self.law.support(u)
        beyond = (self._x < lower) | (self._x > upper)
        return beyond if self.outside is None else beyond | self.outside

    def reported(self, value: float) -> float:
        """For a discrete family, the divergence itself."""
        if not self.discrete:
            return super().reported(value)
        mean = value / self.nobs + 1
        mean = float(np.expm1(mean)) if self.member.b < 0 else mean
        return max(mean, 0.0) * (1 + self.member.alpha) * math.exp(self.member.alpha * self.level)

    @cached_property
    def sums(self) -> PowerSums:
        return PowerSums(self.law, *self._outline, self.level)

    @property
    def _log_spread(self) -> float:
        return math.log(self.law.units.spread)

    @cached_property
    def _outline(self) -> tuple[FloatArray, FloatArray]:
        x, share = self._x, self.share
        if self.outside is not None:
            x, share = x[~self.outside], share[~self.outside] / share[~self.outside].sum()
        return (x, share) if self.discrete else windows.outline(x, share)

    def _outside(self, values: FloatArray) -> BoolArray | None:
        outside = outside_support(self.law.family, self.law.chart.held, values)
        return outside if outside.any() else None

    def _powers(self) -> Powers:
        member = self.member
        if member.is_average:
            return Powers(member.a, member.b, 1.0, 0.0)
        lower, upper, _ = fixed_ends(self.law.family, self.law.held)
        if len(self._outline[0]) > upper - lower:  # No cell is empty.
            return Powers(member.a, member.b, 0.0, 1.0)
        if (weight := member.empty_cell_weight) is not None:
            return Powers(member.a, member.b, weight, 1 - weight * member.a)
        if member.a <= 0:
            raise EstimationError(
                f"With {member}, A = {member.a:g} is not positive, so an empty cell makes the "
                "divergence infinite for every parameter, and these data leave cells empty. Give "
                "them a finite weight with empty_cell_weight=1 (the penalized estimator), or raise "
                "lam=."
            )
        return Powers(member.a, member.b, 1 / member.a, 0.0)

    def _log_f(self, u: FloatArray) -> FloatArray:
        log_f = np.empty(len(self._x))
        for piece in pieces(len(log_f)):
            np.fmax(self.law.logpdf(self._x[piece], u), -np.inf, out=log_f[piece])
        if self.outside is not None:
            log_f[self.outside] = -np.inf
        return log_f

    def _whole(self, u: FloatArray, alpha: float) -> float:
        return self.sums.total(u, alpha)

    def _moments(self, u: FloatArray, alpha: float) -> Moments:
        return self.sums.moments(u, alpha)

    def _finished(self, total: float, shift: float) -> tuple[float, float]:
        """The value, and its derivative in ``total``: the divergence over e^shift."""
        unit = 1 + self.member.alpha
        if not math.isfinite(total):
            return math.inf, 0.0
        if self.member.b >= 0:
            # The shift by n keeps the value as large as its terms, for tolerances to go by.
            return self.nobs * (total / unit - self.discrete), self.nobs / unit
        argument = max(total, 0.0) / unit + math.exp(-shift)
        return self.nobs * (shift + math.log(argument) - 1), self.nobs / unit / argument

    def _weights(self, u: FloatArray) -> tuple[FloatArray, float]:
        """What multiplies each row's score in the gradient, and the log of their common factor."""
        _, shift, parts = cell_terms(self._log_f(u), self._log_g, self._mass, self.powers)
        if self.member.b >= 0:
            return self._height * parts[2], 0.0
        factor = -(self.value(u) / self.nobs + 1)
        return self._height * parts[2] * math.exp(factor + shift), factor

    def _raw_pulls(self, u: FloatArray, x: FloatArray, weight: FloatArray) -> FloatArray:
        pulls, live = np.zeros((len(u), len(x))), np.flatnonzero(weight > 1e-40)
        for piece in pieces(len(live)):
            rows = live[piece]
            pulls[:, rows] = weight[rows] * self.law.terms(x[rows], u).gradient
        return pulls

    @cached_property
    def _ceiling(self) -> float:
        """A log density above which the model is narrower than any gap in the data."""
        scales = [p.name for p in self.law.family.parameters if p.role == "scale"]
        if self.discrete or (scales and set(scales) <= set(self.law.held)):
            return math.inf
        gaps = np.diff(self._outline[0])
        return max(self.level + 12, 3 - math.log(gaps.min()) if len(gaps) else 0)

    def _collapsed(self, whole: float, log_f: FloatArray) -> bool:
        if self._ceiling == math.inf:
            return False
        alpha = self.member.alpha
        typical = self.level + np.log(whole) / alpha if alpha else log_f @ self.share
        return bool(min(typical, log_f.max()) > self._ceiling)

    def _adrift(self, whole: float, log_f: FloatArray) -> bool:
        """Whether no observation has any weight, beside those that the model would give."""
        b = self.member.b
        return b > 0 and bool(np.exp(b * (log_f.max() - self.level)) <= _NO_WEIGHT * whole)

    def _spiked(self, u: FloatArray, log_f: FloatArray, *, stuck: bool = False) -> bool:
        """Whether a moving end of the support has brought a spike of density onto an observation.

        Where a descent is ``stuck``, a density that is still low but infinite at the end counts.
        """
        tall = log_f.max() > self.level + _SPIKE
        if self.discrete or not (tall or stuck):
            return False
        law, peak = self.law, self._x[log_f.argmax()]
        movers = moving_ends(law.family, law.theta(u), law.free)
        for end, inward, moved in zip(law.support(u), (1, -1), movers, strict=True):
            if moved and tall and abs(peak - end) < 1e-3 * math.exp(-self.level):
                return True
            if moved and stuck and np.abs(self._x - end).min() < 1e-7:
                near, nearer = law.logpdf(end + inward * np.array([1e-9, 1e-12]), u)
                if nearer > near + 1e-3:
                    return True
        return False
