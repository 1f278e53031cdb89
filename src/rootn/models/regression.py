"""A regression as the user states it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rootn.data.options import check_choice
from rootn.data.tables import own_values
from rootn.models.families import BaseFamily, as_family
from rootn.models.formula import Scope, Side, caller_scope, offset_side, parse
from rootn.models.links import LINKS
from rootn.runtime.errors import InputError


def regression(
    formula: str,
    family: Any = "norm",
    *,
    link: str | None = None,
    formulas: Mapping[str, str] | None = None,
    trials: Any = None,
    offset: Any = None,
    endogenous: str | None = None,
    instruments: str | None = None,
) -> "Regression":
    """A regression model for `mle`, `min_divergence` or `empirical_likelihood`.

    Parameters
    ----------
    formula
        As in ``"log(y) ~ a + C(b) + a:c + I(a**2)"``. Text columns are categorical, and backticks
        enclose an odd name. A formula is evaluated as Python: use only formulas that you trust.
    family
        Any family that `mle` takes. The formula acts on the logarithm of the mean for counts,
        ``"gamma"`` and ``"expon"``, and on its logit for ``"bernoulli"``, ``"binom"`` and
        ``"beta"``. Otherwise it acts on ``loc`` if that is free, or on the logarithm of ``scale``.
    link
        Another scale for that quantity: ``"identity"``, ``"log"``, ``"logit"``, ``"probit"`` or
        ``"cloglog"``.
    formulas
        Predictors for other parameters, on their log or logit scale, as in ``{"scale": "~ x"}``.
    trials
        For ``"binom"``: a column's name, a value for each row, or one number.
    offset
        Added to the linear predictor: a column's name, an expression such as ``"log(years)"``, or
        a value for each row.
    endogenous
        The predictors that are correlated with the error, as in ``"educ"``. The others are then
        their own instruments.
    instruments
        As in ``"z1 + z2"``. Without ``endogenous``, list the exogenous predictors too. Only
        empirical likelihood takes instruments.

    Examples
    --------
    >>> import rootn as rn
    >>> table = {"y": [2, 4, 9, 15], "group": ["a", "a", "b", "b"]}
    >>> fit = rn.mle(rn.regression("y ~ group", "poisson"), table)
    >>> fit.predict({"group": ["a", "b"]}).round(6)
    array([ 3., 12.])
    """
    return Regression.of(
        formula, family, link, formulas, trials, offset, endogenous, instruments, caller_scope()
    )


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """What `regression` returns."""

    formula: str
    family: BaseFamily
    link: str | None
    left: Side
    right: Side
    formulas: Mapping[str, Side]
    trials: Any
    offset: Any
    offset_scope: Scope
    endogenous: Side | None
    instruments: Side | None
    """All of them, the exogenous predictors included."""

    @classmethod
    def of(
        cls,
        formula: str,
        family: Any,
        link: str | None,
        formulas: object,
        trials: Any,
        offset: Any,
        endogenous: object,
        instruments: object,
        scope: Scope,
    ) -> "Regression":
        """``scope`` has the names, besides columns, that the formulas may use."""

        def side(text: object, name: str) -> Side:
            return parse(text, name, response=False, scope=scope)[0]

        family = as_family(family)
        if family.name == "binom" and trials is None:
            raise InputError("'binom' needs trials=; for a response of 0 or 1 use 'bernoulli'.")
        if family.name != "binom" and trials is not None:
            raise InputError(f"trials= goes with the family 'binom', not {family.name!r}.")
        if not isinstance(formulas, Mapping | None):
            raise InputError('formulas must map parameters to formulas, as {"scale": "~ x"}.')
        if endogenous is not None and instruments is None:
            raise InputError("endogenous= needs instruments=.")
        left, right = parse(formula, "formula", response=True, scope=scope)
        suspect = None if endogenous is None else side(endogenous, "endogenous")
        exogenous = None if instruments is None else side(instruments, "instruments")
        if suspect is not None and exogenous is not None:
            exogenous = right.joined(exogenous, without=suspect)
        return cls(
            formula=formula,
            family=family,
            link=None if link is None else check_choice(link, "link", LINKS),
            left=left,
            right=right,
            formulas={k: side(v, f"formulas[{k!r}]") for k, v in (formulas or {}).items()},
            trials=own_values(trials, "trials"),
            offset=own_values(offset, "offset"),
            offset_scope=offset_side(offset, (), scope).scope
            if isinstance(offset, str)
            else Scope(),
            endogenous=suspect,
            instruments=exogenous,
        )

    def __repr__(self) -> str:
        return f"regression({self.formula!r}, {self.family.name!r})"

    @property
    def columns(self) -> list[str]:
        """The names that may be columns which the model reads."""
        names = [name for side in self.sides(()) for name in side.candidates]
        options = [name for name in (self.trials, self.offset) if isinstance(name, str)]
        return list(dict.fromkeys(names + options))

    def offset_side(self, available: Any) -> Side | None:
        if not isinstance(self.offset, str):
            return None
        return offset_side(self.offset, available, self.offset_scope)

    def sides(self, available: Any) -> list[Side]:
        """Everything that reads a table whose columns are ``available``."""
        optional = self.instruments, self.offset_side(available)
        return [self.left, self.right, *self.formulas.values(), *filter(None, optional)]
