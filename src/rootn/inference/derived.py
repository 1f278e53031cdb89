"""The user's functions of the parameters, and their intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from rootn.data.options import check_number
from rootn.inference.methods.base import IntervalMethod
from rootn.inference.methods.wald import Wald
from rootn.inference.ranges import as_curve, image
from rootn.inference.results import Derived
from rootn.inference.solution import Solution
from rootn.optimize.profile import Interval, surroundings, union
from rootn.optimize.targets import Function
from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.limits import PARAMETERS

Named = dict[str, float]

# A positive function that varies by this factor on each side of its estimate is followed in logs.
_STEEP = 30


@dataclass(frozen=True)
class _Components:
    """The numbers that the user's function returns, each as a function of its own."""

    terms: Sequence[str]
    functions: Sequence[Callable[[Named], float]]
    values: Sequence[float]
    """At the parameters where it was first called."""
    is_single: bool

    @classmethod
    def of(cls, function: object, params: Named) -> Self:
        if not callable(function):
            raise InputError("derive() needs a function of a dict of the parameters.")
        try:
            result = function(params)
        except KeyError as error:
            known = ", ".join(params)
            raise InputError(
                f"There is no parameter {error}. The parameters are: {known}."
            ) from error
        name = getattr(function, "__name__", "")
        name = name if name.isidentifier() else "derived"
        keys: list[Any]
        if isinstance(result, Mapping) or hasattr(result, "iloc"):
            keys = list(result.keys())
            terms = list(map(str, keys))
        elif isinstance(result, list | tuple) or np.ndim(result):
            keys = list(range(len(result)))
            terms = [f"{name}[{key}]" for key in keys]
        else:
            value = check_number(np.asarray(result)[()], "function's value")
            return cls([name], [function], [value], is_single=True)
        PARAMETERS.check(len(keys))
        if not keys or len(set(terms)) < len(keys):
            raise InputError("function must return at least one number, and no name twice.")
        values = [
            check_number(np.asarray(result[key], object)[()], f"function's value {term}")
            for key, term in zip(keys, terms, strict=True)
        ]
        return cls(terms, [partial(_component, function, key) for key in keys], values, False)


def _component(function: Callable[[Named], Any], key: object, params: Named) -> Any:
    return function(params)[key]


def derived(
    wald: Wald,
    function: object,
    method: IntervalMethod,
    level: float,
    steps: FloatArray,
    span: Callable[[str, Sequence[Interval]], Interval],
) -> Derived:
    """``wald`` has the errors that the fit reports, and ``steps`` are small on the scale of u.

    ``span`` turns a named set into one interval.
    """
    solution, rows = wald.solution, []
    parts = _Components.of(function, solution.chart.named(solution.u))
    for term, own, value in zip(parts.terms, parts.functions, parts.values, strict=True):
        target = Function(solution.chart, own, steps)
        name = "function" if parts.is_single else f"function's value {term}"
        with np.errstate(all="ignore"):
            low, high = span(f"the {name}", _set(solution, target, method, level, name))
            estimate = _estimate(solution, target, value)
            if solution.on_edge.any():
                low, high = min(low, estimate), max(high, estimate)
            rows.append((estimate, float(wald.errors(target)[0]), low, high))
    estimate, se, low, high = rows[0] if parts.is_single else read_only(np.array(rows).T)
    return Derived(estimate, se, low, high, level, method.name, tuple(parts.terms))


def _set(
    solution: Solution, target: Function, method: IntervalMethod, level: float, name: str
) -> list[Interval]:
    """The disjoint pieces of a function's confidence set. A refusal calls it ``name``."""
    around = np.vstack([solution.u, surroundings(solution.criterion, solution.best, 3.0)])
    if not np.isfinite(target.jacobian(solution.u)).all():
        raise InputError(f"{name} must be smooth and finite around the estimate.")
    if not any(target.jacobian(u).any() for u in around):
        raise EstimationError(f"{name} does not vary around the estimate: it has no interval.")
    if (simple := as_curve(target, solution)) is not None:
        linear, curve = simple
        unit = float(np.abs(linear.jacobian(solution.u)).max())
        pieces = method.sets(linear, level).pieces(0)
        return union(own for ends in pieces for own in image(curve, *ends, unit))
    values = np.concatenate([target(u) for u in around])
    if not 0 < _STEEP * values.min() < values[0] < values.max() / _STEEP:
        return method.sets(target, level).pieces(0)
    pieces = method.sets(target.logarithm(), level).pieces(0)
    return [(float(np.exp(low)), float(np.exp(high))) for low, high in pieces]


def _estimate(solution: Solution, target: Function, near: float) -> float:
    """``near`` is its value where the search stopped, which is a rounding short of a boundary."""
    if not solution.on_edge.any():
        return near
    params = dict(zip(solution.chart.names, solution.params, strict=True))
    limit = target.of(solution.chart.named(solution.u) | params)
    return near if math.isnan(limit) else limit
