"""A formula's terms, and which columns each one gets. Formulaic decides both."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from keyword import iskeyword
from typing import Any

from rootn.models.formula.expression import Expression
from rootn.models.formula.rewriting import QUOTED
from rootn.runtime.errors import InputError, RootnError
from rootn.runtime.limits import PARAMETERS

# Python's keywords that can mean nothing in an expression, and so must name columns.
_STATEMENT_WORD = re.compile(r"(?<![\w.])(class|yield|return|from|pass|break|global|try)(?![\w.])")

Product = tuple[tuple[Expression, bool], ...]
"""Factors whose columns are multiplied, each with whether its baseline is left out."""


@dataclass(frozen=True)
class Term:
    """A product of factors and a number. The intercept has no factors."""

    label: str
    factors: tuple[Expression, ...]
    multiplier: float = 1.0

    @property
    def is_offset(self) -> bool:
        return any(factor.is_offset for factor in self.factors)


@lru_cache(maxsize=256)
def read_terms(text: str, name: str, response: bool) -> tuple[tuple[Term, ...], ...]:
    """The terms of each side, in the order written."""
    from formulaic import Formula

    if re.search(r"(^|[~+(\s])\.($|[-+)\s])", QUOTED.sub("name", text)):
        raise InputError(f"{name} must name each predictor; '.' does not stand for the rest.")
    if re.match(r"\s*(cbind|Surv)\(.*~", text):
        raise InputError(
            "The response must be one column. Give a binomial's trials in trials=, and say which "
            "times are censored with event=."
        )
    if re.search(r"-\s*offset\(", text):
        raise InputError("An offset cannot be subtracted: put the sign inside, as in offset(-x).")
    code, quoted = _as_python(text)
    with as_input_error("The formula", partial(_restored, quoted=quoted, bare=False)):
        parsed = Formula(code, _ordering="none")
        sides = [parsed.lhs, parsed.rhs] if hasattr(parsed, "lhs") else [parsed]
        plain = all(type(side).__name__ == "SimpleFormula" and len(side) for side in sides)
        if plain and len(sides) == 1 + response:
            terms = tuple(tuple(_term(term, quoted) for term in side) for side in sides)
            if not response or [len(term.factors) for term in terms[0]] == [1]:
                return terms
    raise InputError(f"{name} must have the form {example(response)!r}, not {text!r}.")


def example(response: bool) -> str:
    return "y ~ a + b" if response else "z1 + z2"


def products(terms: Sequence[Term], spanning: Collection[Expression]) -> list[list[Product]]:
    """For each term, the products that keep the matrix of full rank.

    The columns of a factor in ``spanning`` sum to 1, unless its baseline is left out.
    """
    PARAMETERS.check(len(terms))
    if not spanning:
        return [[tuple((factor, False) for factor in term.factors)] for term in terms]
    factors = list(dict.fromkeys(factor for term in terms for factor in term.factors))
    pattern = tuple(tuple(map(factors.index, term.factors)) for term in terms)
    chosen = _products_of_pattern(pattern, tuple(factor in spanning for factor in factors))
    return [
        [tuple((factors[place], reduced) for place, reduced in product) for product in term]
        for term in chosen
    ]


@contextmanager
def as_input_error(subject: str, reworded: Callable[[str], str] = str) -> Iterator[None]:
    try:
        yield
    except (RootnError, MemoryError):
        raise
    except Exception as error:  # A formula is Python, and can fail as any code can.
        if isinstance(error, SyntaxError):
            raise InputError(
                f"{subject} cannot be used: it is not valid Python. Put an odd name in backticks, "
                "and a chain of calls in I()."
            ) from error
        cause = re.sub(r"\x1b\[[0-9;]*m", "", str(error).split("\n")[0])
        raise InputError(f"{subject} cannot be used: {reworded(cause)}") from error


@lru_cache(maxsize=256)
def _products_of_pattern(
    pattern: tuple[tuple[int, ...], ...], spanning: tuple[bool, ...]
) -> list[list[list[tuple[int, bool]]]]:
    """Formulaic's choice rests on the pattern alone, so it is asked about a table of two rows."""
    import pandas as pd
    from formulaic import Formula

    table = {
        f"f{j}": pd.Categorical([0, 1]) if spans else [0, 1] for j, spans in enumerate(spanning)
    }
    labels = [":".join(f"f{j}" for j in term) or "1" for term in pattern]
    matrix = Formula(labels).get_model_matrix(pd.DataFrame(table), context={}, output="numpy")
    chosen = {
        str(entry.term): [
            [(int(part.factor.expr[1:]), part.reduced) for part in product.factors]
            for product in entry.scoped_terms
        ]
        for entry in matrix.model_spec.structure
    }
    return [chosen[label] for label in labels]


def _as_python(text: str) -> tuple[str, list[str]]:
    """The text as formulaic can read it, and the quoted names that were given stand-ins.

    Formulaic would drop brackets that ``^`` as a power needs. It fails on a quoted keyword, and
    draws from NumPy's global generator when a quoted name comes twice.
    """
    parts, quoted = QUOTED.split(text), dict[str, int]()

    def stand_in(name: str) -> str:
        return f"_quoted_{quoted.setdefault(name, len(quoted))}_"

    for place, part in enumerate(parts):
        if place % 2 == 0:
            part = re.sub(r"(?<![\w.])as\.factor\(", "factor(", part).replace("^", "**")
            part = re.sub(r"(?<![\w.])(as|is)\.(\w+)\(", r"\1_\2(", part)
            parts[place] = _STATEMENT_WORD.sub(lambda match: stand_in(match[0]), part)
        elif part.startswith("`"):
            name = part[1:-1]
            parts[place] = part if name.isidentifier() and not iskeyword(name) else stand_in(name)
    return "".join(parts), list(quoted)


def _restored(code: str, quoted: Sequence[str], bare: bool) -> str:
    def name(match: re.Match[str]) -> str:
        text = quoted[int(match[1])]
        return text if bare else f"`{text}`"

    return re.sub(r"_quoted_(\d+)_", name, code)


def _term(term: Any, quoted: Sequence[str]) -> Term:
    factors, labels, multiplier = [], [], 1.0
    for factor in term.factors:
        kind = factor.eval_method.value
        text = _restored(factor.expr, quoted, bare=kind == "lookup")
        labels.append(f"`{text}`" if kind == "lookup" and ":" in text else text)
        if kind == "literal":
            multiplier *= float(text)
        else:
            factors.append(Expression(text, kind == "lookup"))
    read = Term(":".join(labels), tuple(dict.fromkeys(factors)), multiplier)
    if read.is_offset and len(factors) > 1:
        raise InputError(f"An offset has no coefficient, so it cannot interact as in {read.label}.")
    return read
