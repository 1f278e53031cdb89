"""A regression as the user states it, and the door through which a table joins it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rootn.data.arrays import require_counts
from rootn.data.options import check_choice, check_number
from rootn.data.rows import Rows
from rootn.data.tables import as_table, column_names, own_values, per_row
from rootn.models.chart import Chart, Parameter
from rootn.models.formula import Scope, Side, caller_scope, gather, offset_side, parse
from rootn.models.law import Units, median
from rootn.models.regression.design import Design, Predictors
from rootn.models.regression.responses import RESPONSES, Response
from rootn.models.regression.whitening import Whitening
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


def regression(
    formula: str,
    family: str = "norm",
    *,
    trials: Any = None,
    offset: Any = None,
    instruments: str | None = None,
) -> "Regression":
    """A regression model for `mle`, `min_divergence` or `empirical_likelihood`.

    Parameters
    ----------
    formula
        As in ``"log(y) ~ a + C(b) + a:c + I(a**2)"``. Text columns are categorical, and backticks
        enclose an odd name. A formula is evaluated as Python: use only formulas that you trust.
    family
        ``"norm"`` (identity link), ``"poisson"`` or ``"nbinom"`` (log), ``"bernoulli"`` or
        ``"binom"`` (logit).
    trials
        For ``"binom"``: a column's name, a value for each row, or one number.
    offset
        Added to the linear predictor: a column's name, an expression such as ``"log(years)"``, or
        a value for each row.
    instruments
        All the instruments, exogenous predictors included, as in ``"z1 + z2 + x"``. An intercept is
        added. Only empirical likelihood takes them.

    Examples
    --------
    >>> import rootn as rn
    >>> table = {"y": [2, 4, 9, 15], "group": ["a", "a", "b", "b"]}
    >>> fit = rn.mle(rn.regression("y ~ group", "poisson"), table)
    >>> fit.predict({"group": ["a", "b"]}).round(6)
    array([ 3., 12.])
    """
    response = RESPONSES[check_choice(getattr(family, "name", family), "family", RESPONSES)]
    if response.name == "binom" and trials is None:
        raise InputError("'binom' needs trials=; for a response of 0 or 1 use 'bernoulli'.")
    if response.name != "binom" and trials is not None:
        raise InputError(f"trials= goes with the family 'binom', not {response.name!r}.")
    scope = caller_scope()
    left, right = parse(formula, "formula", response=True, scope=scope)
    side = None
    if instruments is not None:
        (side,) = parse(instruments, "instruments", response=False, scope=scope)
    scope = offset_side(offset, (), scope).scope if isinstance(offset, str) else Scope()
    trials, offset = own_values(trials, "trials"), own_values(offset, "offset")
    return Regression(formula, response, left, right, trials, offset, side, scope)


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """What `regression` returns."""

    formula: str
    response: Response
    left: Side
    right: Side
    trials: Any
    offset: Any
    instruments: Side | None
    offset_scope: Scope

    def __repr__(self) -> str:
        return f"regression({self.formula!r}, {self.response.name!r})"

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the model may read."""
        sides = [self.left, self.right, self.instruments, self._offset_side(())]
        names = [name for side in sides if side is not None for name in side.plain_names]
        return list(dict.fromkeys(names + ([self.trials] if isinstance(self.trials, str) else [])))

    def observe(
        self,
        table: Any,
        *,
        counts: object = None,
        fixed: object = None,
        missing: str = "raise",
        dispersion: bool = True,
    ) -> Design:
        """Check the table. Without ``dispersion``, the chart has the coefficients alone."""
        table = as_table(table)
        named = self._offset_side(column_names(table))
        rows = self._rows(table, named, counts, missing)
        y, trials = self._responses(rows)
        built = self.right.matrix(rows, rows.columns.get("counts="))
        if not built.names:
            raise InputError("The formula has no coefficient to estimate.")
        matrix, names, spread = built.values, built.names, self.response.dispersion
        if spread is not None and spread.name in names:
            spread = replace(spread, name=f"{spread.name} (dispersion)")
        held = _held(fixed, names, spread)
        estimated = np.array([name not in held for name in names])
        coefficients = np.array([held[name] for name in names if name in held])
        given = None if named is None else named.matrix(rows, rows.columns.get("counts="))
        offset = rows.columns.get("offset=") if given is None else given.offset
        if built.offset is not None:
            offset = built.offset + (0 if offset is None else offset)
        terms = list(built.terms.values())
        if not estimated.all():
            if not estimated.any():
                raise InputError("Every coefficient is held; at least one must be estimated.")
            offset = matrix[:, ~estimated] @ coefficients + (0 if offset is None else offset)
            matrix, names = matrix[:, estimated], [name for name in names if name not in held]
            terms = terms[:1] if estimated[terms[0]].all() else []
        whitening = Whitening.of(matrix, names, terms, "predictors")
        units = self._units(y if offset is None else y - offset, whitening)
        held_spread = None if spread is None else held.get(spread.name)
        free_spread = spread if dispersion and held_spread is None else None
        instruments, instrument_basis = self._instruments(rows)
        return Design(
            response=self.response,
            formula=self.formula,
            x=whitening.apply(matrix),
            y=units.standardise(y),
            offset=None if offset is None else offset / units.spread,
            trials=trials,
            counts=rows.columns.get("counts="),
            instruments=instruments,
            instrument_basis=instrument_basis,
            units=units,
            held_dispersion=None if held_spread is None else held_spread / units.spread,
            coordinates=_chart(names, whitening, units, free_spread, held),
            predictors=Predictors(
                built.recipe,
                None if given is None else given.recipe,
                estimated,
                coefficients,
                whitening,
            ),
            has_offset=self.offset is not None,
            dropped=rows.dropped,
            rows=rows.kept,
        )

    def _offset_side(self, names: Any) -> Side | None:
        if not isinstance(self.offset, str):
            return None
        return offset_side(self.offset, names, self.offset_scope)

    def _rows(self, table: Any, offset: Side | None, counts: object, missing: str) -> Rows:
        # The keys end in "=" so that no column's name can clash with them.
        others = {"counts=": per_row(counts, table, "counts")}
        if isinstance(self.trials, str) or np.ndim(self.trials):
            others["trials="] = per_row(self.trials, table, "trials")
        if offset is None:
            others["offset="] = self.offset
        sides = [side for side in (self.left, self.right, self.instruments, offset) if side]
        return gather(table, sides, others, missing).counted("counts=")

    def _responses(self, rows: Rows) -> tuple[FloatArray, FloatArray | None]:
        y = self.left.response(rows, binary=self.response.name == "bernoulli")[0]
        name, trials = str(self.left), None
        if self.trials is not None:
            trials = np.array(
                np.broadcast_to(rows.columns.get("trials=", self.trials), rows.size), float
            )
            require_counts(trials, "trials", rows.kept)
        self.response.check(y, trials, name, rows.kept)
        return y, trials

    def _units(self, y: FloatArray, whitening: Whitening) -> Units:
        if self.response.discrete:
            return Units(0.0, 1.0)
        units = Units.around(y, median(y) if whitening.constant.any() else 0.0)
        if not np.abs(units.standardise(np.array([y.min(), y.max()]))).max() < 1e150:
            raise InputError("The response spans too many orders of magnitude for floating point.")
        return units

    def _instruments(self, rows: Rows) -> tuple[FloatArray | None, FloatArray | None]:
        if self.instruments is None:
            return None, None
        built = self.instruments.matrix(rows, rows.columns.get("counts="))
        whitening = Whitening.of(built.values, built.names, built.terms.values(), "instruments")
        return whitening.apply(built.values), whitening.basis


def _held(fixed: object, names: list[str], spread: Parameter | None) -> dict[str, float]:
    fixed = {} if fixed is None else fixed
    if not isinstance(fixed, Mapping):
        raise InputError('fixed must map names to values, as {"scale": 1}.')
    known = names if spread is None else [*names, spread.name]
    for name in fixed:
        if name not in known:
            raise InputError(f"The regression has no parameter {name!r}, only {', '.join(known)}.")
    return {
        name: check_number(value, f"fixed[{name!r}]", least=-math.inf if name in names else 1e-300)
        for name, value in fixed.items()
    }


def _chart(
    names: list[str],
    whitening: Whitening,
    units: Units,
    spread: Parameter | None,
    held: Mapping[str, float],
) -> Chart:
    parameters = [*map(Parameter, names), *([spread] if spread else [])]
    size = len(parameters)
    chart = Chart.around(parameters, np.zeros(size), np.ones(size), held)
    chart.basis[: len(names), : len(names)] = units.spread * whitening.basis
    chart.origin[: len(names)] = units.centre * whitening.constant
    chart.origin[len(names) :] = math.log(units.spread)
    return chart
