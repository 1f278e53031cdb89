"""Formulas such as ``y ~ a + `dose (mg)```: column names and nothing else. None is evaluated."""

import re
from dataclasses import dataclass

from rootn.runtime.errors import InputError
from rootn.runtime.limits import DIMENSIONS

_TOKEN = re.compile(r"`[^`]*`|[~+`]|[^~+`]+")


@dataclass(frozen=True)
class FormulaNames:
    response: str | None
    predictors: tuple[str, ...]


def parse(text: str, response: bool = True) -> FormulaNames:
    """The names in ``"y ~ a + b"``, or in ``"a + b"`` if there is no ``response``."""
    tokens = [token.strip() for token in _TOKEN.findall(text) if token.strip()]
    names, signs = tokens[::2], tokens[1::2]
    expected = ["~"] * response + ["+"] * (len(names) - 1 - response)
    if signs != expected or len(names) <= len(signs) or {"~", "+", "`"} & set(names):
        example = "y ~ a + b" if response else "x + y"
        raise InputError(
            f'The formula must be column names in the form "{example}", not {text!r}. '
            "Put a name that holds + or ~ in backticks."
        )
    names = [name.strip("`") for name in names]
    DIMENSIONS.check(len(names) - response)
    return FormulaNames(names[0] if response else None, tuple(names[response:]))
