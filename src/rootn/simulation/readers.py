"""Estimates and intervals from whatever an estimator returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.inference.fit import Fit
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError
from rootn.simulation.design import FIELDS, UnreadableError

_FLOATS = frozenset((float, np.float64))
_FORMS = (
    "a fit, a statsmodels result, (estimates, intervals), (estimate, low, high), a dict from "
    "term to (estimate, low, high), a table like tidy(), or bare estimates"
)


@dataclass(frozen=True)
class Reader:
    """Picks the terms by name where both they and the result have names, else by position."""

    terms: tuple[str, ...]
    named: bool
    level: float
    method: str | None

    def __call__(self, result: Any, table: FloatArray) -> None:
        # Plain floats skip the general reading, which would cost more than a cheap estimator does.
        triples: list[Any] = [*map(result.get, self.terms)] if type(result) is dict else [result]
        if len(triples) == len(self.terms) and all(map(_is_sound_triple, triples)):
            for column, triple in enumerate(triples):
                table[: len(triple), column] = triple
            return
        if isinstance(result, Fit):
            # A pmf on the lattice estimates every point, though its params hold only those seen.
            if self.method in (None, result.interval_method):
                found = result._at_terms(self.terms, self.level)
                if found is not None:
                    table[:3] = found
                    return
            rows = self._rows(result.names if self.named else None, result.params.size)
            read_fit(result, rows, self.level, self.method, table)
            return
        parts = _parts(result, len(self.terms), self.level)
        for row, part in enumerate(parts):
            if part is not None:
                table[row] = self._picked(part)
        require_complete(table, intervals=len(parts) > 1 and parts[1] is not None)

    def _picked(self, part: Any) -> FloatArray:
        if type(part) is np.ndarray and part.shape == (len(self.terms),) and part.dtype == float:
            return part
        names = [str(key) for key in part.keys()] if hasattr(part, "keys") else None  # noqa: SIM118
        values = _floats(list(part.values()) if isinstance(part, Mapping) else part).ravel()
        # A pandas index that merely counts rows names nothing.
        if not self.named or (names and names[0] == "0" and self.terms[0] not in names):
            names = None
        rows = self._rows(names, values.size)
        return values if rows is None else values[rows]

    def _rows(self, names: Sequence[str] | None, size: int) -> IntArray | None:
        """Where the terms are among the result's values; None if they are all, in order."""
        if names is None:
            if size != len(self.terms):
                raise UnreadableError(
                    f"truth has {len(self.terms)} values, but the estimator returned {size}. "
                    f"It may return {_FORMS}."
                )
            return None
        if tuple(names) == self.terms:
            return None
        positions = {name: row for row, name in enumerate(names)}
        for term in self.terms:
            if term not in positions:
                shown = ", ".join(map(repr, list(positions)[:12]))
                raise UnreadableError(f"truth names {term!r}, but the estimates are of {shown}.")
        return np.array([positions[term] for term in self.terms])


def read_fit(
    fit: Fit,
    rows: IntArray | None,
    level: float,
    method: str | None,
    table: FloatArray,
    **options: Any,
) -> None:
    """Only the intervals of ``rows`` are computed. The estimates are kept if that fails."""
    chosen = slice(None) if rows is None else rows
    table[0] = fit.params.ravel()[chosen]
    errors = getattr(fit, "se", None)
    if errors is not None:
        table[3] = errors.ravel()[chosen]
    table[1:3] = fit._limits(rows, level, fit._method(method), **options).T
    require_complete(table, intervals=True)


def require_complete(table: FloatArray, *, intervals: bool) -> None:
    if np.count_nonzero(np.isnan(table[0])):
        raise EstimationError("An estimate is NaN.")
    if intervals and np.count_nonzero(table[1] <= table[2]) < table.shape[1]:
        fault = "is NaN" if np.isnan(table[1:3]).any() else "has its ends in the wrong order"
        raise EstimationError(f"An interval {fault}.")


def _is_sound_triple(result: Any) -> bool:
    """Whether this is an estimate and its two limits, as floats; a standard error may follow."""
    return (
        type(result) is tuple
        and len(result) in (3, 4)
        and _FLOATS.issuperset(map(type, result))
        and not math.isnan(result[0])
        and result[1] <= result[2]
    )


def _parts(result: Any, size: int, level: float) -> Sequence[Any]:
    """The result's values for each of `FIELDS`, as far as it has them."""
    if hasattr(result, "bse"):  # statsmodels
        return _named(result.params, *_ends(result.conf_int(alpha=1 - level)), result.bse)
    if hasattr(result, "conf_int"):
        ends, errors = _ends(result.conf_int(level=level)), getattr(result, "se", None)
        return _named(result.params, *ends, errors, names=getattr(result, "names", None))
    if isinstance(result, Mapping) or hasattr(result, "columns"):
        if "estimate" not in result:
            return _by_term(result)
        columns = [result[name] if name in result else None for name in FIELDS]  # noqa: SIM401
        return _named(*columns, names=result["term"] if "term" in result else None)  # noqa: SIM401
    if hasattr(result, "conf_low"):
        parts = result.estimate, result.conf_low, result.conf_high, getattr(result, "se", None)
        return _named(*parts, names=getattr(result, "terms", None) if np.ndim(parts[0]) else None)
    if not isinstance(result, tuple | list) or len(result) not in (2, 3, 4):
        return (result,)
    first, second = (_size(part) for part in result[:2])
    if second == 2 * first and len(result) < 4:
        if isinstance(result[1], Mapping):
            ends = np.reshape(_floats(list(result[1].values())), (-1, 2))
            return result[0], *_named(*ends.T, names=result[1]), *result[2:]
        return _named(result[0], *_ends(result[1]), *result[2:])
    if len(result) > 2 and not (first == 1 and size > 1):
        return _named(*result)
    return (result,)


def _by_term(result: Any) -> Sequence[Any]:
    try:
        rows = np.array([_flat(value) for value in result.values()], np.float64)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or rows.shape[1] not in (1, 3, 4):
        raise UnreadableError(f"The estimator's table or dict is none of: {_FORMS}.")
    return _named(*rows.T, names=result)


def _flat(value: Any) -> Any:
    return np.hstack(value) if isinstance(value, tuple | list) else np.ravel(value)


def _named(*parts: Any, names: Any = None) -> Sequence[Any]:
    """Give all parts these names, or those of the first if it has any."""
    if names is None:
        if not hasattr(parts[0], "keys"):
            return parts
        names = parts[0].keys()
    names = [names] if isinstance(names, str) else list(names)
    return [
        part
        if part is None or isinstance(part, Mapping) or _size(part) != len(names)
        else dict(zip(names, _floats(part).ravel(), strict=True))
        for part in parts
    ]


def _ends(intervals: Any) -> FloatArray:
    limits = _floats(intervals)
    if limits.shape[-1:] != (2,):
        raise UnreadableError(f"Intervals must have shape (terms, 2), not {limits.shape}.")
    return limits.reshape(-1, 2).T


def _size(part: Any) -> int:
    if type(part) is np.ndarray:
        return part.size
    return _floats(list(part.values()) if isinstance(part, Mapping) else part).size


def _floats(values: Any) -> FloatArray:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        kind = type(values).__name__
        raise UnreadableError(f"The estimator returned {kind}. It may return {_FORMS}.") from None
