"""The ends of a family's support, and whether observations lie between them."""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from rootn.data.arrays import refuse
from rootn.models.families.base import BaseFamily, Theta
from rootn.runtime.arrays import IntArray


def moving_ends(family: BaseFamily, theta: Theta, free: Collection[int]) -> list[list[int]]:
    """For the lower and the upper end of the support, the parameters that move it."""
    ends = family.support(theta)
    movers: list[list[int]] = [[], []]
    for j in free:
        for moved in _nudged(family, theta, j):
            for side, end in enumerate(family.support(moved)):
                if end != ends[side] and not math.isnan(end) and j not in movers[side]:
                    movers[side].append(j)
    return movers


def fixed_ends(family: BaseFamily, held: Mapping[str, float]) -> tuple[float, float, list[Theta]]:
    """The ends that no free parameter moves, else infinities, and parameters to try them at."""
    return _fixed_ends(family, tuple(held.items()))


@lru_cache
def _fixed_ends(
    family: BaseFamily, pairs: tuple[tuple[str, float], ...]
) -> tuple[float, float, list[Theta]]:
    held = dict(pairs)
    theta = [held.get(p.name, p.unlink(0.1 * j)) for j, p in enumerate(family.parameters)]
    free = [j for j, parameter in enumerate(family.parameters) if parameter.name not in held]
    (lower, upper), movers = family.support(theta), moving_ends(family, theta, free)
    return (
        -math.inf if movers[0] or math.isnan(lower) else lower,
        math.inf if movers[1] or math.isnan(upper) else upper,
        [moved for j in free for moved in _nudged(family, theta, j)],
    )


def _nudged(family: BaseFamily, theta: Theta, j: int) -> list[Theta]:
    parameter = family.parameters[j]
    z = parameter.link(theta[j])
    return [(*theta[:j], parameter.unlink(z + step), *theta[j + 1 :]) for step in (-0.37, 0.37)]


def support_ends(family: BaseFamily, held: Any) -> tuple[float, float]:
    """The support's fixed ends in the user's units. A discrete family's formulas leave out loc."""
    shift = held.get("loc", 0.0) if family.discrete and family.defaults else 0.0
    lower, upper, _ = fixed_ends(family, {**held, "loc": 0.0} if shift else held)
    return lower + shift, upper + shift


def outside_support(family: BaseFamily, held: Any, values: Any) -> Any:
    lower, upper = support_ends(family, held)
    if not len(values) or lower < values.min() <= values.max() < upper:
        return np.False_
    outside = (values < lower) | (values > upper)
    for end in () if family.discrete else (lower, upper):
        if (on_end := values == end).any():
            # A density that can be zero or infinite there leaves the likelihood no maximum.
            heights = [
                family.logpdf(np.array([end]), theta) for theta in fixed_ends(family, held)[2]
            ]
            outside |= on_end & ~np.isfinite(heights).all()
    return outside


def require_support(
    family: BaseFamily, held: Any, values: Any, rows: IntArray | None, name: str = "data"
) -> None:
    with np.errstate(all="ignore"):
        outside = outside_support(family, held, values)
    if not outside.any():
        return
    lower, upper = support_ends(family, held)
    cause = f"must lie within the support of {family.name}, from {lower:g} to {upper:g}"
    if family.discrete and (lower, upper) == (0, 1):
        cause = f"must be 0 or 1, the support of {family.name}"
    elif values[outside.argmax()] in (lower, upper):
        cause += " without its ends"
    elif family.discrete and lower == 1 and values.min() == 0 and "loc" in held:
        cause += ' (for counts that start at 0, use fixed={"loc": -1})'
    refuse(outside, values, name, cause, rows)
