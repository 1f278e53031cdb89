"""What each row could have shown under the model: expectations as finite sums."""

from dataclasses import dataclass

import numpy as np

from rootn.models.families.base import BaseFamily, Theta
from rootn.models.families.quadrature import NORMAL_SCORES
from rootn.models.law import Law
from rootn.models.observation import Observations, log_tail
from rootn.models.predictors import Predictors
from rootn.models.row_model import RowModel
from rootn.models.schedule import Schedule
from rootn.models.terms import Terms
from rootn.runtime.arrays import FloatArray

# What is recorded of an inspected row jumps, so its points are spread evenly.
_EVEN = (np.arange(40) + 0.5) / 40, (np.arange(40)[::-1] + 0.5) / 40, np.full(40, 1 / 40)
# Counts are summed one by one up to this many in all, or the fewest for a row; then in cells.
_COUNTS_SUMMED, _FEWEST_CELLS, _MOST_CELLS = 20_000, 48, 400
# Differences cannot reach the very ends of a support.
_LEAST_MASS_FOR_DIFFERENCES = 1e-11


@dataclass(frozen=True, eq=False)
class Outcomes:
    """k possible observations of each of n rows. Rows that have one law are merged."""

    law: Law
    predictors: Predictors
    multipliers: FloatArray | None
    observations: Observations
    """The first outcome of every row, then the second, and so on."""
    mass: FloatArray
    """(k, n); each column sums to 1."""

    @classmethod
    def of(cls, model: RowModel, u: FloatArray) -> "Outcomes":
        law, predictors, seen = model.law, model.predictors, model.observations
        multipliers, w = model.sampling.multipliers, predictors.values(u)
        if predictors.alike and seen.plain:
            x, mass = (part[:, None] for part in law.nodes(w))
            predictors = predictors.take(slice(1))
            multipliers = np.array(
                [model.nobs if multipliers is None else multipliers.sum()], float
            )
            schedule = None
        else:
            family, theta = law.family, law.theta(w)
            schedule = Schedule.of(seen, model.sampling.row_counts, family.discrete)
            x, mass = _by_row(law, theta, seen, None if seen.upper is None else schedule)
        least = _LEAST_MASS_FOR_DIFFERENCES if seen.differenced(law) else 0.0
        possible = (mass > least) & ~np.isnan(x)
        if not possible.all():
            used = possible.any(axis=1)
            x, mass, possible = x[used], np.where(possible, mass, 0)[used], possible[used]
            x = np.where(possible, x, x[mass.argmax(axis=0), np.arange(x.shape[1])])
        if schedule is None or seen.plain:
            observations = Observations.standardised(law.units, x.ravel())
        else:
            entry = None if seen.entry is None else np.tile(seen.entry, len(x))
            lower, upper = schedule.record(law.units.restore(x))
            observations = model.recorded(lower.ravel(), upper.ravel(), entry)
        return cls(law, predictors, multipliers, observations, mass / mass.sum(axis=0))

    def terms(self, u: FloatArray) -> Terms:
        """The outcomes' terms at ``u``, with the last two axes as in ``mass``."""
        count = len(self.mass)
        w = [
            np.tile(v, count) if np.ndim(v) and v.shape[-1] > 1 else v
            for v in self.predictors.values(u)
        ]
        terms = self.observations.terms(self.law, w)
        return Terms(*(part.reshape(*part.shape[:-1], *self.mass.shape) for part in terms))

    def own_terms(self, u: FloatArray) -> Terms:
        """`terms` at the point that gave the outcomes, with zeros for those lost to underflow."""
        terms = self.terms(u)
        usable = np.isfinite(terms.hessian.sum(axis=(0, 1)) + terms.value)
        return terms if usable.all() else Terms(*(np.where(usable, part, 0) for part in terms))

    def products(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Each row's expected product of two scores: (m, m, n) from two of (m, k, n)."""
        return np.asarray(np.einsum("akn,bkn->abn", first * self.mass, second))


def expected_information(model: RowModel, u: FloatArray) -> FloatArray:
    """Each row's expected information about its own coordinates, (m, m, n)."""
    size = model.sampling.size
    if model.observations.plain:
        closed = model.law.information(model.predictors.values(u), size)
        if closed is not None:
            return closed
    outcomes = Outcomes.of(model, u)
    scores = outcomes.own_terms(u).gradient
    return np.broadcast_to(outcomes.products(scores, scores), (len(scores), len(scores), size))


def _by_row(
    law: Law, theta: Theta, seen: Observations, schedule: Schedule | None
) -> tuple[FloatArray, FloatArray]:
    """Standardised values and their masses, (k, n), past any time of entry."""
    family, size, standardise = law.family, len(seen.lower), law.units.standardise
    entry = np.full(size, -np.inf) if seen.entry is None else standardise(seen.entry)
    if family.discrete:
        return _counts(family, theta, entry)
    if seen.plain:
        x, mass = family.row_nodes(theta)
        x, (least, most) = np.broadcast_to(x, (len(x), size)), family.support(theta)
        return x, np.where((x > least) & (x < most), mass, 0)
    inspected = schedule is not None and schedule.period.any()
    lower, upper, mass = (part[:, None] for part in (_EVEN if inspected else NORMAL_SCORES))
    first, last = entry, np.full(size, np.inf)
    if schedule is not None:
        first, last = np.maximum(standardise(schedule.first), entry), standardise(schedule.last)
    entered, start, end = (np.exp(log_tail(family, at, theta, 1)) for at in (entry, first, last))
    watched = np.maximum(start - end, 0)
    x = family.quantile(1 - start + watched * lower, end + watched * upper, theta)
    inside = (x > first) & (x < last) & (x > family.support(theta)[0])
    ends = np.full(size, -np.inf), np.full(size, np.inf)
    return np.vstack([x, *ends]), np.vstack([inside * watched * mass, entered - start, end])


def _counts(family: BaseFamily, theta: Theta, entry: FloatArray) -> tuple[FloatArray, FloatArray]:
    lower, upper = family.count_range(theta)
    lower = np.maximum(lower, entry + 1)
    upper = np.maximum(upper, np.minimum(lower + 10, family.support(theta)[1]))
    most = min(max(_COUNTS_SUMMED // len(entry), _FEWEST_CELLS), _MOST_CELLS)
    steps = np.arange(int(min(np.nan_to_num(np.max(upper - lower), nan=most) + 1, most)) + 1)
    steps = steps[:, None]
    # Cells of one count at first, which widen as far as they must to reach the end.
    growth = np.maximum(upper + 1 - lower - steps[-1], 0) / steps[-1] ** 2
    edges = lower + steps + np.floor(growth * steps**2)
    x = np.minimum((edges[:-1] + edges[1:] - 1) // 2, upper)
    return x, np.exp(family.logpdf(x, theta)) * np.diff(edges, axis=0) * (edges[:-1] <= upper)
