"""The likelihood of a sample from one distribution."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rootn.estimators.likelihood import regularity
from rootn.estimators.likelihood.criterion import Likelihood, LikelihoodCondition, NullRows
from rootn.inference.bootstrap import subsample
from rootn.models.gaps import support_gaps
from rootn.models.sample import Sample
from rootn.models.terms import CHANGE, Terms, differentiate, pieces
from rootn.optimize.criterion import Derivatives, Minimum
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError

# Above this many values, sufficient statistics or a subsample may pay for themselves.
_MANY = 1000


class SampleLikelihood(Likelihood):
    def __init__(self, sample: Sample) -> None:
        exact = len(sample.values) if sample.counts is None else float(sample.counts.sum())
        super().__init__(sample, exact * math.log(sample.law.units.spread))
        self.sample, self.law, self.keep = sample, sample.law, sample.law.family.keep
        if not self.law.analytic or sample.censored is not None:
            self.resolution = 1e-6
        if not self.law.family.discrete:  # The excess then has a null spread above 1/√n.
            self.least_excess = 2 / math.sqrt(sample.nobs)
        self.gaps = support_gaps(self.law, sample.x)
        self.numerical = not self.law.analytic
        roles = [parameter.role for parameter in self.chart.parameters]
        self.ends_in_loc_and_scale = roles[-3:] == ["shape", "loc", "scale"]
        self._last: tuple[tuple[bytes, float], Terms] | None = None
        self._x, self._counts = sample.x, sample.counts
        if len(sample.x) > _MANY and self.law.analytic:
            self._x, self._counts = _condensed(sample)

    def value(self, u: FloatArray) -> float:
        total = 0.0
        for x, counts in _in_pieces(self._x, self._counts):
            total += _total(self.law.logpdf(x, u), counts)
        if (censored := self.sample.censored) is not None:
            total += _total(censored.log_probability(self.law, u), censored.counts)
        return -float(total) if math.isfinite(total) else math.inf

    def derivatives(self, u: FloatArray, change: float = CHANGE) -> Derivatives:
        value, gradient, hessian = 0.0, np.zeros(len(u)), np.zeros((len(u), len(u)))
        for terms, counts in self._terms(u, self._x, self._counts, change):
            value -= _total(terms.value, counts)
            gradient -= _total(terms.gradient, counts)
            hessian -= _total(terms.hessian, counts)
        return float(value) if math.isfinite(value) else math.inf, gradient, hessian

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        return self.law.pools(*self._outline())

    def surrogate(self, rng: np.random.Generator) -> "SampleLikelihood | None":
        if len(self._x) < max(len(self.sample.x), _MANY) or self.sample.censored is not None:
            return None
        counts = subsample(self.sample.row_counts, rng)
        return None if counts is None else SampleLikelihood(self.sample.reweighted(counts))

    def known_minima(self) -> Sequence[Minimum]:
        if self.sample.censored is not None or not self.law.family.has_corners:
            return ()
        found = [Minimum(u, self.value(u), edge) for u, edge in self.law.corners(*self._outline())]
        return [minimum for minimum in found if minimum.value < math.inf]

    def canonical(self, u: FloatArray) -> FloatArray:
        return self.law.canonical(u)

    def degenerate(self, minimum: Minimum) -> bool:
        return regularity.degeneracy(self.sample, minimum) is not None

    def scores(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray | None]]:
        for terms, counts in self._terms(u, self.sample.x, self.sample.counts):
            yield terms.gradient, counts

    def expected_information(self, u: FloatArray) -> FloatArray:
        if self.sample.censored is not None:
            raise InputError(
                "The expected information of censored data depends on how they were censored. "
                'Use cov_type="observed".'
            )
        self.law.family.require_proper(self.law.theta(u), "The expected information")
        total = np.zeros((len(u), len(u)))
        for terms, counts in self._possible_terms(u):
            total += (terms.gradient * counts) @ terms.gradient.T
        return total

    def null_rows(self, u: FloatArray, inverse: FloatArray) -> Iterator[NullRows]:
        # How censoring arose is unknown, and an improper density has no expectations, so there the
        # data stand in for the model. Projecting the score out of them is what makes that form
        # reject too often, so it is left in.
        modelled = self.sample.censored is None and self.law.family.proper(self.law.theta(u))
        x, counts = self.sample.x, self.sample.counts
        rows = self._possible_terms(u) if modelled else self._terms(u, x, counts)
        for (_, scores, bends), counts in rows:
            discrepancy = ((inverse @ scores) * scores).sum(axis=0)
            discrepancy += inverse.ravel() @ bends.reshape(inverse.size, -1)
            expected = np.ones(len(discrepancy)) if counts is None else counts
            yield NullRows(discrepancy, expected, scores @ (expected * discrepancy) * modelled)

    def _possible_terms(self, u: FloatArray) -> Iterator[tuple[Terms, FloatArray]]:
        """The terms of observations that the model could give, and how often it would."""
        x, mass = self.law.nodes(u)
        if not self.law.analytic:  # Differences cannot reach the very ends of a support.
            x, mass = x[mass > 1e-11], mass[mass > 1e-11]
        for piece in pieces(len(x)):
            terms = self.law.terms(x[piece], u)
            usable = np.isfinite(terms.hessian.sum(axis=(0, 1)))
            if not usable.all():
                terms = Terms(*(part[..., usable] for part in terms))
            yield terms, mass[piece][usable] * (self.sample.nobs / mass.sum())

    def condition(self, minima: Sequence[Minimum]) -> LikelihoodCondition:
        if self.sample.censored is not None:
            self.law.family.require_proper(self.law.theta(minima[0].u), "Censoring")
        return regularity.examine(self, minima)

    def _outline(self) -> tuple[FloatArray, FloatArray]:
        if self._counts is not None and self.sample.censored is None:
            return self._x, self._counts / self.sample.nobs
        return self.sample.outline()

    def _terms(
        self, u: FloatArray, x: FloatArray, counts: FloatArray | None, change: float = CHANGE
    ) -> Iterator[tuple[Terms, FloatArray | None]]:
        for some, their_counts in _in_pieces(x, counts):
            # Checks of a fit ask again for the terms at which the descent ended.
            key, last = (u.tobytes(), change), self._last
            if last is None or last[0] != key or len(some) < len(self.sample.x):
                last = key, self.law.terms(some, u, change)
                self._last = last if len(some) == len(self.sample.x) else None
            yield last[1], their_counts
        if (ranges := self.sample.censored) is not None:
            terms = differentiate(lambda at: ranges.log_probability(self.law, at), u, change)
            yield terms, ranges.counts


def _condensed(sample: Sample) -> tuple[FloatArray, FloatArray | None]:
    """A few values and counts with the sample's sufficient statistics, or else the sample's own."""
    values, weights = [], []
    for x, counts in _in_pieces(sample.x, sample.counts):
        counts = np.ones(len(x)) if counts is None else counts
        few = sample.law.family.condense(x, counts / counts.sum()) if len(x) > 2 else x
        if few is None or not np.isfinite(few).all():
            return sample.x, sample.counts
        values.append(few)
        weights.append(counts if few is x else np.full(len(few), counts.sum() / len(few)))
    return np.concatenate(values), np.concatenate(weights)


def _in_pieces(
    x: FloatArray, counts: FloatArray | None
) -> Iterator[tuple[FloatArray, FloatArray | None]]:
    return ((x[piece], None if counts is None else counts[piece]) for piece in pieces(len(x)))


def _total(values: FloatArray, counts: FloatArray | None) -> Any:
    return np.add.reduce(values, axis=-1) if counts is None else values @ counts
