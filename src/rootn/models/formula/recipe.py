"""A side of a formula as a matrix, and the recipe for the same columns in new rows."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from rootn.data.arrays import all_finite, refuse
from rootn.data.rows import Rows
from rootn.models.formula.coding import Coding, Contrast, levels_of
from rootn.models.formula.columns import as_levels, conformed, refuse_stray_words
from rootn.models.formula.expression import Expression
from rootn.models.formula.factors import Factor
from rootn.models.formula.functions import Categories
from rootn.models.formula.gathering import read_new
from rootn.models.formula.outcomes import Numbers
from rootn.models.formula.scope import Scope
from rootn.models.formula.terms import Product, Term, as_input_error, products
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import PARAMETERS, VALUES
from rootn.runtime.threads import map_pieces

# Columns longer than this are worth a thread each.
_LONG = 200_000

Encoded = Mapping[Expression, Numbers | IntArray]
"""Each factor's numbers, or the codes of its levels."""


@dataclass(frozen=True, eq=False)
class Matrix:
    values: FloatArray
    """(n, p), finite and in Fortran order."""
    names: list[str]
    terms: dict[str, slice]
    """Each term's columns. The intercept's key is "1"."""
    offset: FloatArray | None
    """The sum of the ``offset()`` terms."""
    recipe: "Recipe"


@dataclass(frozen=True, eq=False)
class Recipe:
    _layout: Mapping[Term, list[Product]]
    _offsets: tuple[Term, ...]
    _factors: Mapping[Expression, Factor]
    _codings: Mapping[Expression, Coding]
    _contrasts: Mapping[tuple[Expression, bool], Contrast]
    _fitted: Mapping[str, Any]
    _size: int

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that it reads."""
        return tuple(self._fitted)

    @property
    def has_offset(self) -> bool:
        return bool(self._offsets)

    @property
    def frame(self) -> Any:
        """The fitted rows of `columns`, as a pandas frame. Copy it before writing to it."""
        import pandas as pd

        return pd.DataFrame(dict(self._fitted), pd.RangeIndex(self._size), copy=False)

    @cached_property
    def levels(self) -> Mapping[str, Sequence[Any]]:
        """For each column that is used as a factor, its levels with the baseline first."""
        coded = {
            self._factors[expression].columns[0]: coding.baseline_first
            for expression, coding in reversed(list(self._codings.items()))
            if expression.is_name or expression.compiled.codes_a_name
        }
        return {
            name: coded.get(name) or levels_of(values, name)
            for name, values in self._fitted.items()
            if name in coded or values.dtype.kind in "bO"
        }

    def apply(self, table: Any) -> Matrix:
        """The same columns for new rows, each of which is independent of the others."""
        rows = read_new(table, self._factors.values())
        new = {}
        for name, fitted in self._fitted.items():
            with as_input_error(f"The new rows' {name}"):
                new[name] = conformed(rows[name], fitted, name)
        encoded: dict[Expression, Numbers | IntArray] = {}
        for expression, factor in self._factors.items():
            outcome = factor.apply(new, rows.size, self._fitted)
            if isinstance(outcome, Categories) != (expression in self._codings):
                raise InputError(
                    f"{expression.text} must be of the same kind as in the fitted data."
                )
            encoded[expression] = (
                self._codings[expression].codes(outcome.values)
                if isinstance(outcome, Categories)
                else outcome
            )
        return self._matrix(encoded, rows)

    def _matrix(self, encoded: Encoded, rows: Rows) -> Matrix:
        parts = {
            term: [[self._columns(encoded, *part) for part in product] for product in products]
            for term, products in self._layout.items()
        }
        width = sum(prod(map(len, product)) for term in parts.values() for product in term)
        PARAMETERS.check(width)
        VALUES.check(width * rows.size)
        values, names, slices = np.empty((rows.size, width), order="F"), list[str](), {}
        columns = []
        for term, term_parts in parts.items():
            start = len(names)
            for product in term_parts:
                # As in R, the first factor's columns vary fastest.
                for backwards in itertools.product(*reversed(product)):
                    name = ":".join(column[0] for column in reversed(backwards)) or "Intercept"
                    columns.append((backwards, term.multiplier))
                    names.append(name)
            slices[term.label] = slice(start, len(names))

        def fill(j: int) -> None:
            _multiply(*columns[j], values[:, j])
            _require_finite(values[:, j], names[j], rows)

        _by_column(fill, range(width), rows)
        if len(set(names)) < width:
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"The formula gives two coefficients the name {twice!r}.")
        return Matrix(values, names, slices, self._offset(encoded, rows), self)

    def _columns(self, encoded: Encoded, expression: Expression, reduced: bool) -> list[Any]:
        """Each column's name, its numbers, and the codes that index them if they are by level."""
        values = encoded[expression]
        if isinstance(values, Numbers):
            omitted = values.baseline if reduced else None
            return [(name, x, None) for name, x in values.columns.items() if name != omitted]
        contrast = self._contrasts[expression, reduced]
        return [(name, weights, values) for name, weights in zip(*contrast, strict=True)]

    def _offset(self, encoded: Encoded, rows: Rows) -> FloatArray | None:
        total = None
        for term in self._offsets:
            values = encoded[term.factors[0]]
            if not isinstance(values, Numbers) or len(values.columns) != 1:
                raise InputError(f"{term.label} must be one column of numbers.")
            (column,) = values.columns.values()
            _require_finite(column, term.label, rows)
            total = term.multiplier * column + (0.0 if total is None else total)
        return total


def build(terms: Sequence[Term], scope: Scope, rows: Rows, counts: FloatArray | None) -> Matrix:
    """The matrix of the fitted rows."""
    factors, codings = {}, {}
    encoded: dict[Expression, Numbers | IntArray] = {}
    for expression in dict.fromkeys(factor for term in terms for factor in term.factors):
        factor, outcome = Factor.of(expression, scope, rows.columns).learn(rows, counts)
        factors[expression] = factor
        if isinstance(outcome, Numbers):
            encoded[expression] = outcome
            continue
        levels = as_levels(outcome.values, expression.text)
        if expression.is_name or expression.is_offset:
            refuse_stray_words(outcome.values, expression.text, rows.kept, levels)
        outcome = replace(outcome, values=levels)
        with as_input_error(f"The formula's {expression.text}"):
            codings[expression] = coding = Coding.of(outcome, expression.text, rows.kept)
        encoded[expression] = coding.codes(outcome.values, "is not among its levels=", rows.kept)
    modelled = [term for term in terms if not term.is_offset]
    spanning = {key for key, coding in codings.items() if coding.spans_intercept}
    spanning |= {key for key, x in encoded.items() if isinstance(x, Numbers) and x.baseline}
    for term in modelled:  # Before formulaic lists the 2^k products of k factors.
        PARAMETERS.check(2 ** len(spanning.intersection(term.factors)) - 1)
    layout = dict(zip(modelled, products(modelled, spanning), strict=True))
    contrasts = {}
    for expression, reduced in {part for term in layout.values() for p in term for part in p}:
        if expression in codings:
            with as_input_error(f"The formula's {expression.text}"):
                contrasts[expression, reduced] = codings[expression].contrast(reduced)
    read = dict.fromkeys(name for factor in factors.values() for name in factor.columns)
    fitted = dict(zip(read, _by_column(lambda name: rows[name].copy(), read, rows), strict=True))
    offsets = tuple(term for term in terms if term.is_offset)
    recipe = Recipe(layout, offsets, factors, codings, contrasts, fitted, rows.size)
    return recipe._matrix(encoded, rows)


def _by_column(work: Callable[[Any], Any], columns: Iterable[Any], rows: Rows) -> list[Any]:
    return map_pieces(work, columns) if rows.size > _LONG else list(map(work, columns))


def _multiply(columns: Sequence[Any], multiplier: float, out: FloatArray) -> None:
    arrays = (x if codes is None else x[codes] for _, x, codes in columns)
    out[:] = next(arrays, 1.0)
    with np.errstate(over="ignore", invalid="ignore"):
        for array in itertools.chain(arrays, [multiplier] * (multiplier != 1)):
            out *= array


def _require_finite(values: FloatArray, name: str, rows: Rows) -> None:
    if not all_finite(values):
        refuse(~np.isfinite(values), values, name, "must be finite", rows.kept)
