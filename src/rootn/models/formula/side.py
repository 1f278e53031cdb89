"""One side of a formula: its terms, and the caller's names that they use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rootn.data.arrays import all_finite, refuse
from rootn.data.rows import Rows
from rootn.data.tables import name_key
from rootn.models.formula.expression import Expression
from rootn.models.formula.factors import Factor
from rootn.models.formula.functions import CONSTANTS
from rootn.models.formula.recipe import Matrix, build
from rootn.models.formula.response import response_values
from rootn.models.formula.scope import Scope
from rootn.models.formula.terms import Term, example, read_terms
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Side:
    terms: tuple[Term, ...]
    scope: Scope

    @classmethod
    def of(cls, terms: tuple[Term, ...], scope: Scope) -> "Side":
        factors = [factor for term in terms for factor in term.factors]
        used = scope.only(mention.name for factor in factors for mention in factor.mentions)
        # A function that is only a column's namesake is left behind, since it may not pickle.
        called = {name for factor in factors for name in factor.possible_functions}
        kept = {k: v for k, v in used.names.items() if k in called or not callable(v)}
        return cls(terms, Scope(kept))

    def __str__(self) -> str:
        return " + ".join(term.label for term in self.terms)

    @property
    def expressions(self) -> list[Expression]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @property
    def has_offset(self) -> bool:
        return any(term.is_offset for term in self.terms)

    @property
    def candidates(self) -> tuple[str, ...]:
        """The names that may be columns, before a table is known."""
        return tuple(dict.fromkeys(name for each in self.expressions for name in each.candidates))

    @property
    def plain_names(self) -> list[str]:
        """The `candidates` that must be columns if the caller has no variables."""
        mentions = (mention for each in self.expressions for mention in each.mentions)
        roots = {m.name for m in mentions if m.role == "column" or m.name not in CONSTANTS}
        roots |= {each.text for each in self.expressions if each.is_name}
        return [name for name in self.candidates if name in roots]

    def columns(self, available: Iterable[Any]) -> list[str]:
        """The columns that it reads, as the table spells them."""
        names = dict.fromkeys(available)
        sources = (each.sources(names, self.scope).values() for each in self.expressions)
        return list(dict.fromkeys(column for found in sources for column, _ in found))

    def joined(self, other: "Side", without: "Side | None" = None) -> "Side":
        """The terms of both, less those that involve a term of ``without``.

        A term involves another if it reads all of its columns: educ:south and I(educ**2) both
        involve educ.
        """
        excluded = [self._reads(term) for term in without.terms] if without else []
        kept: dict[frozenset[Expression], Term] = {}
        for term in (*self.terms, *other.terms):
            if not any(names and names <= self._reads(term) for names in excluded):
                kept.setdefault(frozenset(term.factors), term)
        return Side(tuple(kept.values()), Scope(other.scope.names | self.scope.names))

    def response(
        self, rows: Rows, *, binary: bool, unbounded: bool = False
    ) -> tuple[FloatArray, str | None]:
        """A copy of the values and, if they are ``binary`` and were levels, the one that is 1."""
        (expression,) = self.expressions
        factor = Factor.of(expression, self.scope, rows.columns)
        outcome = factor.learn(rows, rows.columns.get("counts="))[1]
        name = expression.text
        values, success = response_values(
            outcome, name, rows.kept, binary, expression.declares_levels
        )
        values *= self.terms[0].multiplier
        if not all_finite(values):
            bad = np.isnan(values) if unbounded else ~np.isfinite(values)
            refuse(bad, values, name, "must be finite", rows.kept)
        return values, success

    def matrix(self, rows: Rows, counts: FloatArray | None = None) -> Matrix:
        """Splines, centres and other summaries see each row ``counts`` times."""
        return build(self.terms, self.scope, rows, counts)

    @staticmethod
    def _reads(term: Term) -> set[str]:
        return {name_key(name) for factor in term.factors for name in factor.candidates}


def parse(text: object, name: str, *, response: bool, scope: Scope) -> list[Side]:
    """The two sides of a formula with a ``response``, or the one side of one without."""
    if not isinstance(text, str):
        raise InputError(f"{name} must be text such as {example(response)!r}, not {text!r}.")

    def spelled_out(match: re.Match[str]) -> str:
        """``Q(name)`` reads the column whose name is in the caller's variable."""
        column = scope.only([match[1]]).names.get(match[1])
        return f"Q({str(column)!r})" if isinstance(column, str) else match[0]

    sides = read_terms(re.sub(r"\bQ\((\w+)\)", spelled_out, text), name, response)
    return [Side.of(terms, scope) for terms in sides]


def offset_side(text: str, available: Iterable[Any], scope: Scope) -> Side:
    """A column's name or an expression, as a side with an offset and no columns."""
    if name_key(text) not in map(name_key, available):
        try:
            (side,) = parse(f"0 + offset({text})", "offset", response=False, scope=scope)
            if len(side.terms) == 1:
                return side
        except InputError:
            pass  # Then it is meant as a name, and the message will list the table's columns.
    return Side((Term(f"offset({text})", (Expression(f"offset(Q({text!r}))"),)),), Scope())
