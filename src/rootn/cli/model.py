"""The flags that state a parametric model, and the columns that it reads."""

import builtins
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from rootn.cli.options import MODEL, assignments, names
from rootn.runtime.errors import InputError

if TYPE_CHECKING:
    from rootn.models.regression import Regression

_OTHER_FORMULA = re.compile(r"\s*(\w+)\s*(?:=\s*~?|~)(.+)", re.DOTALL)


@Parameter(name="*", group=MODEL)
@dataclass(frozen=True, kw_only=True)
class Model:
    column: tuple[str, ...] = ()
    """The column to fit, if the file has several."""
    formula: str | None = None
    """Fit a regression, as "y ~ a + log(b)". The family is then that of the response."""
    link: Literal["identity", "log", "logit", "probit", "cloglog"] | None = None
    """The scale on which the formula acts, if not the family's usual one."""
    formulas: tuple[str, ...] = ()
    """Predictors for another parameter, as "scale ~ year". Repeat it for several."""
    trials: str | None = None
    """For a binom regression, the column of trials or their number."""
    offset: str | None = None
    """A column, or an expression such as "log(years)", to add to the linear predictor."""
    counts: str | None = None
    """The column that says how often each row was seen."""
    weights: str | None = None
    """The column of sampling or precision weights."""
    cluster: str | None = None
    """The column of labels; rows with the same label may depend on each other."""
    serial: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    """The rows are a time series: in this column's order or, with no column, in their own."""
    fixed: tuple[str, ...] = ()
    """Parameters to hold, as NAME=NUMBER."""
    free: tuple[str, ...] = ()
    """A parameter to estimate that is held by default, such as loc."""
    start: tuple[str, ...] = ()
    """One more place to search from, as NAME=NUMBER,NAME=NUMBER."""

    def options(self) -> dict[str, Any]:
        """The estimator's keywords."""
        return {
            **self.row_columns(),
            **({"serial": True} if self.serial == [] else {}),
            "column": self.column[0] if len(self.column) == 1 else list(self.column) or None,
            "fixed": assignments(self.fixed, "--fixed"),
            "free": names(self.free) or None,
            "start": assignments(self.start, "--start"),
        }

    def row_columns(self) -> dict[str, str]:
        """The columns that say how the rows were sampled, by keyword."""
        if self.serial and len(self.serial) > 1:
            raise InputError(f"--serial takes one column or none, not {' '.join(self.serial)!r}.")
        given = {name: getattr(self, name) for name in ("counts", "weights", "cluster")}
        given["serial"] = self.serial[0] if self.serial else None
        return {keyword: column for keyword, column in given.items() if column is not None}

    def regression(
        self, family: str, endogenous: str | None = None, instruments: str | None = None
    ) -> "Regression | None":
        """None for a sample."""
        from rootn.models.formula import Scope
        from rootn.models.regression import Regression

        options: dict[str, Any] = {
            "link": self.link,
            "formulas": _other_formulas(self.formulas) or None,
            "trials": number_or_word(self.trials),
            "offset": self.offset,
            "endogenous": endogenous,
            "instruments": instruments,
        }
        if self.formula is not None:
            return Regression.of(self.formula, family, **options, scope=Scope())
        for name, value in options.items():
            if value is not None:
                raise InputError(f"--{name} belongs to a regression, so it needs --formula.")
        return None


def needed_columns(regression: "Regression") -> list[str]:
    """Those of its `columns` that can be nothing else, so that the reader says if one is missing.

    An offset such as a-b may be an expression or a column's name, and so is left out.
    """
    sides = [regression.left, regression.right, *regression.formulas.values()]
    sides += filter(None, [regression.instruments])
    named = [regression.trials] * isinstance(regression.trials, str)
    if regression.offset is not None and regression.offset.isidentifier():
        named.append(regression.offset)
    # Sepal.Length may be one column or an attribute of Sepal, and float a column or Python's type.
    certain = [
        mention.name
        for side in sides
        for expression in side.expressions
        for mention in expression.mentions
        if mention.name in side.plain_names
        and not mention.attributes
        and (expression.is_name or not hasattr(builtins, mention.name))
    ]
    return [*certain, *named]


def number_or_word(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _other_formulas(given: tuple[str, ...]) -> Mapping[str, str]:
    formulas: dict[str, str] = {}
    for text in given:
        if (match := _OTHER_FORMULA.fullmatch(text)) is None:
            raise InputError(f"--formulas takes a parameter's, as 'scale ~ year', not {text!r}.")
        if match[1] in formulas:
            raise InputError(f"--formulas gives two formulas for {match[1]!r}.")
        formulas[match[1]] = f"~{match[2]}"
    return formulas
