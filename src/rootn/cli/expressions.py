"""Arithmetic on a fit's parameters, as --derive states it. No Python is run."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from rootn.data.tables import listed
from rootn.runtime.errors import InputError

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FROM_NUMPY = ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "abs", "sin", "cos", "tan")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _FROM_NUMPY},
    **{name: getattr(special, name) for name in ("expit", "logit", "gamma")},
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
}
# Far longer than any formula for a quantity, and too short to exhaust Python's recursion.
_MOST_OPERATIONS = 200
_DEFINITION = re.compile(r"\s*([^=()\[\]`]*[^=()\[\]`\s])\s*=([^=].*)", re.DOTALL)

_Tree = float | str | tuple[Any, ...]
"""A number, a parameter's name, or a function followed by its arguments."""


@dataclass(frozen=True)
class ParameterFunction:
    tree: _Tree

    @classmethod
    def of(cls, text: str, names: Sequence[str]) -> "ParameterFunction":
        """A name is matched whole, the longest first, since it may hold brackets or signs."""
        aliases = {name: f"_parameter{place}_" for place, name in enumerate(names)}
        spellings = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        pattern = rf"`({spellings})`|(?<![\w.`])({spellings})(?![\w.(\[])"
        code = re.sub(pattern, lambda match: f" {aliases[match[1] or match[2]]} ", text)
        code = " ".join(code.split()).replace("^", "**").replace("−", "-")
        known = {alias: name for name, alias in aliases.items()}
        if len(re.findall(r"[-+*/(]", code)) > _MOST_OPERATIONS:
            raise InputError(f"--derive takes at most {_MOST_OPERATIONS} operations in one.")
        try:
            return cls(_tree(ast.parse(code, mode="eval").body, known))
        except (SyntaxError, ValueError, OverflowError):
            raise InputError(
                f"--derive cannot read {text.strip()!r}. It takes numbers, + - * / ^, the "
                f"functions {', '.join(_FUNCTIONS)}, and these parameters: "
                f"{listed(names)}."
            ) from None

    def __call__(self, params: Mapping[str, float]) -> float:
        with np.errstate(all="ignore"):
            return float(_value(self.tree, params))


def definitions(given: Sequence[str]) -> dict[str, str]:
    """Each name with the text of its expression."""
    found: dict[str, str] = {}
    for text in given:
        if (match := _DEFINITION.fullmatch(text)) is None:
            raise InputError(
                f"--derive takes NAME=EXPRESSION, such as 'mean=a*scale', not {text!r}."
            )
        if found.setdefault(match[1], match[2]) != match[2]:
            raise InputError(f"--derive gives two expressions for {match[1]!r}.")
    return found


def _tree(node: ast.expr, known: Mapping[str, str]) -> _Tree:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=alias) if alias in known:
            return known[alias]
        case ast.Name(id="pi"):
            return np.pi
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], _tree(left, known), _tree(right, known)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], _tree(operand, known)
        case ast.Call(ast.Name(id=name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name], _tree(argument, known)
    raise SyntaxError


def _value(tree: _Tree, params: Mapping[str, float]) -> Any:
    if isinstance(tree, tuple):
        return tree[0](*(_value(argument, params) for argument in tree[1:]))
    return params[tree] if isinstance(tree, str) else tree
