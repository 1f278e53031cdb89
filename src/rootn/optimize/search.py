"""The global search: screen pools of candidates, descend from the best, keep what is distinct."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rootn.optimize.criterion import Criterion, Minimum
from rootn.optimize.descent import descend, feasible_near
from rootn.optimize.edges import LEVEL
from rootn.optimize.rugged import neighbouring_dips
from rootn.optimize.valleys import CREEPING
from rootn.runtime.arrays import FloatArray
from rootn.runtime.progress import progress

_ROUNDS = 8
# Starts closer than this, in every coordinate, count as one.
_SEPARATION = 0.05
# A resolution that marks numerical derivatives, and a curvature that leaves a parameter open.
_NUMERICAL, _NO_SLOPE = 1e-7, 1e-3


def search(
    criterion: Criterion, rng: np.random.Generator, starts: Iterable[FloatArray] = ()
) -> list[Minimum]:
    """Every separated minimum found, best first; none if no candidate was feasible.

    ``starts`` are descended from as well as the criterion's own candidates. Degenerate minima
    come last, however low they are.
    """
    with np.errstate(all="ignore"):
        starts = list(starts)
        minima = list(criterion.known_minima())
        if (surrogate := criterion.surrogate(rng)) is not None:
            rough = search(surrogate, rng, starts)[: 2 * criterion.keep]
            starts += [found.u for found in rough if not surrogate.degenerate(found)]
        if not (starts and _descend_all(criterion, starts, minima)) or surrogate is None:
            pools = criterion.candidates(rng)
            _descend_all(criterion, first := _promising(criterion, pools, criterion.keep), minima)
            if criterion.numerical and minima and criterion.degenerate(minima[0]):
                # The starts that look best may be just those that are nearest to a spike.
                tried = {start.tobytes() for start in first}
                more = _promising(criterion, pools, 3 * criterion.keep)
                _descend_all(criterion, [u for u in more if u.tobytes() not in tried], minima)
        for _ in range(_ROUNDS if minima else 0):
            best = minima[0].value
            if pools := criterion.more_candidates(minima, rng):
                _descend_all(criterion, _promising(criterion, pools, criterion.keep), minima)
            if criterion.numerical and surrogate is None and not criterion.degenerate(minima[0]):
                _descend_all(criterion, neighbouring_dips(criterion, minima), minima)
            if not minima[0].value < best - 1e-6:
                break
        return minima[1:] if _only_crept_further(criterion, minima) else minima


def search_with_start(
    criterion: Criterion, rng: np.random.Generator, start: object
) -> list[Minimum]:
    """`search`, and a descent from the user's ``start=``, whose gaps the best minimum fills."""
    if start is None:
        return search(criterion, rng)
    chart = criterion.chart
    chart.checked(start, "start")  # A mistake in it should not wait for the search.
    minima = search(criterion, rng)
    given = chart.start(start, minima[0].u if minima else np.zeros(len(chart.low)))
    return search_from(criterion, [given], minima)


def search_from(
    criterion: Criterion, starts: Iterable[FloatArray], known: Sequence[Minimum] = ()
) -> list[Minimum]:
    """The separated minima below ``starts``, and the ``known`` ones, best first."""
    minima = list(known)
    with np.errstate(all="ignore"):
        _descend_all(criterion, list(starts), minima)
    return minima


def _only_crept_further(criterion: Criterion, minima: Sequence[Minimum]) -> bool:
    """Whether the lowest point is a descent that never ended, hardly below one that did."""
    if not criterion.numerical or len(minima) < 2 or minima[0].converged:
        return False
    lowest, second = minima[:2]
    level = second.value - lowest.value < CREEPING
    return level and second.converged and not criterion.degenerate(second)


def _promising(criterion: Criterion, pools: Sequence[FloatArray], keep: int) -> list[FloatArray]:
    starts: list[FloatArray] = []
    for pool in pools:
        if len(pool) == 1:
            starts.append(pool[0])
            continue
        scores = criterion.screen(pool)
        order = np.argsort(scores)[: np.count_nonzero(scores < np.inf)]
        if criterion.numerical:  # Starts that tie differ only in what the data cannot see.
            order = order[np.diff(scores[order], prepend=-np.inf) > 1e-6]
        ranked = pool[order]
        if len(pool) and not len(ranked):
            ranked = pool[:1]  # Nothing is feasible; a descent will look around one of them.
        for _ in range(keep):
            if len(ranked):
                starts.append(ranked[0])
                ranked = ranked[np.abs(ranked - ranked[0]).max(axis=1) > _SEPARATION]
    return starts


def _descend_all(criterion: Criterion, starts: list[FloatArray], minima: list[Minimum]) -> bool:
    """Add what is new to ``minima``, and say whether any start was feasible."""
    feasible = False
    with progress(len(starts), "Searching") as advance:
        for start in starts:
            found = descend(criterion, start, minima)
            if found is None and (moved := feasible_near(criterion, start, 0.05)) is not None:
                found = descend(criterion, moved, minima)
            feasible |= found is not None
            if found is not None and found not in minima:
                found = _in_canonical_form(criterion, found)
                _record(criterion, _at_its_bounds(criterion, found), minima)
            advance(1)
    if len(minima) > 1:
        minima.sort(key=lambda minimum: (criterion.degenerate(minimum), minimum.value))
    return feasible


def _in_canonical_form(criterion: Criterion, found: Minimum) -> Minimum:
    u = criterion.canonical(found.u)
    return found if u is found.u else descend(criterion, u) or replace(found, u=u)


def _at_its_bounds(criterion: Criterion, found: Minimum) -> Minimum:
    """Differences lose the slope far out on a link, and a descent stops short of the bound."""
    if criterion.resolution < _NUMERICAL or not found.converged:
        return found
    flat = True if found.hessian is None else found.hessian.diagonal() < _NO_SLOPE
    for j in np.flatnonzero(criterion.chart.bounded & (found.edge == 0) & flat):
        ends = np.array([found.u, found.u])
        ends[:, j] = criterion.low[j], criterion.high[j]
        as_low = [criterion.value(end) <= found.value + 1e-6 for end in ends]
        if sum(as_low) == 1:
            u, edge = ends[as_low.index(True)], found.edge.copy()
            edge[j] = 1 if as_low[1] else -1
            found = Minimum(u, criterion.value(u), edge, criterion.derivatives(u)[2])
    return found


def _record(criterion: Criterion, found: Minimum, minima: list[Minimum]) -> None:
    for index, other in enumerate(minima):
        if _same(criterion, found, other):
            # Between equals, keep the one that is known to be stationary.
            margin = 1e-7 * ((found.hessian is None) - (other.hessian is None)) + 1e-9
            if found.value + margin < other.value:
                minima[index] = found
            return
    minima.append(found)


def _same(criterion: Criterion, one: Minimum, other: Minimum) -> bool:
    gap = other.u - one.u
    if criterion.numerical and abs(one.value - other.value) < LEVEL:
        # Descents stop at different places on the level floor of one curved valley.
        near = (np.abs(gap) < 0.1 * (1 + np.abs(one.u))).all()
        if one.edge.any() or other.edge.any() or (near and one.hessian is not None):
            return True
    if one.hessian is not None and other.hessian is not None:
        apart = max(abs(gap @ one.hessian @ gap), abs(gap @ other.hessian @ gap))
        if apart < 1e-4 or not (one.edge.any() or other.edge.any()):
            return bool(apart < 1e-4)
    if one.edge.any() and (one.edge == other.edge).all() and abs(one.value - other.value) < 1e-6:
        return True
    if criterion.degenerate(one) != criterion.degenerate(other):
        return False
    # Without curvature to go by, two points are one minimum if no ridge parts them.
    top = max(one.value, other.value)
    top += 1e-7 + 1e-12 * abs(top) if math.isfinite(top) else 0
    return all(criterion.value(one.u + share * gap) <= top for share in (0.5, 0.1, 0.9, 0.01, 0.99))
