"""Operators in a formula, which work as on numbers: nothing overflows, and True + True is 2."""

import operator
from typing import Any

import numpy as np

_NUMERIC = {"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "Pow": "pow"}
_OPERATORS = _NUMERIC | {"FloorDiv": "floordiv", "Mod": "mod", "MatMult": "matmul"}
_OPERATORS |= {"BitAnd": "and_", "BitOr": "or_", "LShift": "lshift", "RShift": "rshift"}
_OVERFLOWING = (operator.mul, operator.pow, np.multiply, np.power, np.square, np.reciprocal)


def operate(name: str, left: Any, right: Any) -> Any:
    """The operator that `ast` calls ``name``."""
    if name == "Pow" and kind_of(left) == kind_of(right) == "b":
        raise TypeError("^ is a power. For one condition or the other, write a != b")
    if name == "Mult" and "O" in (kind_of(left), kind_of(right)):
        raise TypeError("text cannot be multiplied")
    if name in _NUMERIC:
        left, right = (side * 1 if kind_of(side) == "b" else side for side in (left, right))
    return call_safely(getattr(operator, _OPERATORS[name]), left, right)


def call_safely(function: Any, *arguments: Any, **options: Any) -> Any:
    """Whole numbers stay integers where they can, so that they name levels as in formulaic."""
    kinds = set(map(kind_of, arguments))
    if function in _OVERFLOWING and "i" in kinds and kinds <= {"i", "int"}:
        result = function(*(argument * 1.0 for argument in arguments), **options)
        is_exact = np.all((np.abs(result) < 2**53) & (result == np.floor(result)))
        return result.astype(np.int64) if is_exact else result
    if isinstance(function, np.ufunc) and kinds == {"b"} and "?" not in function.types[0]:
        # NumPy would take the logarithm of a truth value in half precision.
        arguments = tuple(argument * 1.0 for argument in arguments)
    return function(*arguments, **options)


def kind_of(value: object) -> str:
    """NumPy's letter for an array's kind of value, or else the name of the value's class."""
    return str(getattr(getattr(value, "dtype", None), "kind", type(value).__name__))
