"""What formulaic's transforms would learn from repeated rows, found without repeating them."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from rootn.runtime.arrays import FloatArray


def counted_state(
    function: Any, x: Any, counts: FloatArray, *arguments: Any, **options: Any
) -> dict[str, Any] | None:
    """The transform's state if each value of ``x`` came ``counts`` times; None if not known."""
    from formulaic.transforms import TRANSFORMS

    name = next((name for name, known in TRANSFORMS.items() if known is function), None)
    if name not in _CORRECTIONS or np.shape(x) != counts.shape:
        return None
    given = inspect.signature(function).bind(x, *arguments, **options)
    given.apply_defaults()
    state: dict[str, Any] = {}
    function(x, *arguments, **options, _state=state)
    return _CORRECTIONS[name](state, np.asarray(x, np.float64), counts, given.arguments)


def _scaling(state: dict[str, Any], x: FloatArray, counts: FloatArray, given: Any) -> Any:
    if given.get("center", True) is True:
        state["center"] = np.average(x, weights=counts)
    if given.get("scale", given.get("rescale")) is True:
        deviations = x if state["center"] is None else x - state["center"]
        state["scale"] = np.sqrt(counts @ deviations**2 / (counts.sum() - state["ddof"]))
    return state


def _polynomial(state: dict[str, Any], x: FloatArray, counts: FloatArray, given: Any) -> Any:
    """The three-term recurrence of polynomials that are orthogonal under the counts."""
    if given["raw"]:
        return state
    means, norms = state["alpha"], state["norms2"]
    previous, current = np.zeros(len(x)), np.ones(len(x))
    for degree in range(given["degree"] + 1):
        norms[degree] = counts @ current**2
        means[degree] = counts @ (x * current**2) / norms[degree]
        ratio = norms[degree] / norms[max(degree - 1, 0)]
        previous, current = current, (x - means[degree]) * current - ratio * previous
    return state


def _b_spline(state: dict[str, Any], x: FloatArray, counts: FloatArray, given: Any) -> Any:
    if given["lower_bound"] is not None or given["upper_bound"] is not None:
        return None if given["df"] else state
    if given["df"]:
        inner = slice(given["degree"] + 1, -given["degree"] - 1)
        shares = np.linspace(0, 1, len(state["knots"][inner]) + 2)[1:-1]
        state["knots"][inner] = _quantiles(x, counts, shares).tolist()
    return state


def _cubic_spline(state: dict[str, Any], x: FloatArray, counts: FloatArray, given: Any) -> Any:
    """Its knots are quantiles of the distinct values, so only a constraint sees the counts."""
    return state if given["constraints"] is None else None


def _quantiles(x: FloatArray, counts: FloatArray, shares: Any) -> FloatArray:
    """As ``np.quantile(np.repeat(x, counts), shares)``."""
    order = np.argsort(x)
    ends = np.cumsum(counts[order])
    places = shares * (ends[-1] - 1)
    below, above = (
        x[order[np.searchsorted(ends, place, side="right")]]
        for place in (np.floor(places), np.ceil(places))
    )
    return np.asarray(below + (places % 1) * (above - below))


_CORRECTIONS: dict[str | None, Callable[..., dict[str, Any] | None]] = {
    **dict.fromkeys(("center", "scale", "standardize"), _scaling),
    **dict.fromkeys(("cr", "cc"), _cubic_spline),
    "poly": _polynomial,
    "bs": _b_spline,
}
