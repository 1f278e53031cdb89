"""A regression and its table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rootn.data.arrays import refuse, require_counts
from rootn.data.options import check_number
from rootn.data.rows import Rows
from rootn.data.tables import column_names, per_row
from rootn.models.chart import Chart, Parameter
from rootn.models.families import BaseFamily, for_regression
from rootn.models.families.base import Main
from rootn.models.formula import Matrix, gather
from rootn.models.held import held_parameters
from rootn.models.intake.options import UNBOUNDED, ModelOptions
from rootn.models.intake.responses import Responses, checked_responses
from rootn.models.law import Law
from rootn.models.links import LINKS, Conversion, own_link
from rootn.models.observation import Observations
from rootn.models.predictors import Encoder, Linear, Predictors
from rootn.models.regression import Regression
from rootn.models.row_model import RowModel
from rootn.models.sampling import LABELS, Sampling
from rootn.models.statement import Statement
from rootn.models.support import support_ends
from rootn.models.units import choose_units
from rootn.models.whitening import Whitening
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import PARAMETERS

# What follows a constant parameter's name where a coefficient has the same.
_TWIN = " (dispersion)"


def observe_regression(
    spec: Regression, table: Any, options: ModelOptions
) -> tuple[RowModel, Rows]:
    """The model, and the rows from which any further matrix, as of instruments, can be built."""
    if options.column is not None:
        raise InputError("column= is an option of a family, not of a regression.")
    if not isinstance(options.fixed, Mapping | None):
        raise InputError('fixed must map names to values, as {"scale": 1}.')
    rows, sampling = options.sampling.sampled(_rows(spec, table, options))
    matrix = spec.right.matrix(rows, sampling.counts)
    others = {name: side.matrix(rows, sampling.counts) for name, side in spec.formulas.items()}
    names = {name: [f"{name}~{column}" for column in m.names] for name, m in others.items()}
    coefficients = [*matrix.names, *(name for own in names.values() for name in own)]
    PARAMETERS.check(len(coefficients))
    trials = _trials(spec, rows)
    family, main, held, held_coefficients = _parameters(spec, options, coefficients, trials)
    responses, success = _responses(spec, family, held, rows, trials, options)
    named = spec.offset_side(column_names(table))
    of_offset = None if named is None else named.matrix(rows, sampling.counts)
    offset = _by_row(spec.offset, "offset=", rows) if of_offset is None else of_offset.offset
    link = spec.link or main.link or own_link(main.quantity)
    law = _law(family, held, main, link, responses, sampling, trials, [offset, matrix.offset])
    linear = {
        main.parameter: _linear(
            law, main.parameter, matrix, matrix.names, held_coefficients, offset
        )
    }
    for name, own in others.items():
        linear[name] = _linear(law, name, own, names[name], held_coefficients, None)
    shown = {name: value for name, value in held.items() if _is_shown(name, options)}
    chart, blocks = _chart(
        law, linear, {_label(k, coefficients): v for k, v in shown.items()} | held_coefficients
    )
    statement = Statement(
        formula=spec.formula,
        link=link,
        success=success,
        trials=spec.trials if isinstance(spec.trials, str) or not np.ndim(spec.trials) else None,
        offset=None if of_offset is None else of_offset.recipe,
        has_offset_array=offset is not None and of_offset is None,
    )
    model = RowModel(
        law,
        Predictors(rows.size, tuple(map(linear.get, law.chart.names)), blocks, trials),
        Observations(law.units, responses.lower),
        sampling,
        chart,
        response=str(spec.left),
        statement=statement,
        strict=options.strict,
    )
    return responses.recorded_in(model), rows


def _rows(spec: Regression, table: Any, options: ModelOptions) -> Rows:
    available, others = column_names(table), options.columns(table)
    if isinstance(spec.trials, str) or np.ndim(spec.trials):
        others["trials="] = per_row(spec.trials, table, "trials")
    if np.ndim(spec.offset):
        others["offset="] = per_row(spec.offset, table, "offset")
    open_ended = [*UNBOUNDED, *(spec.left.columns(available) if options.has_limits else ())]
    sides = spec.sides(available)
    return gather(table, sides, others, options.missing, labels=LABELS, unbounded=open_ended)


def _by_row(option: Any, key: str, rows: Rows) -> FloatArray | None:
    """The values of an option that may be one number for all rows."""
    if option is None:
        return None
    values = np.array(np.broadcast_to(rows.columns.get(key, option), rows.size), float)
    refuse(~np.isfinite(values), values, key, "must be finite", rows.kept)
    return values


def _trials(spec: Regression, rows: Rows) -> FloatArray | None:
    if (trials := _by_row(spec.trials, "trials=", rows)) is not None:
        require_counts(trials, "trials", rows.kept)
    return trials


def _label(name: str, coefficients: list[str]) -> str:
    return name + _TWIN * (name in coefficients)


def _parameters(
    spec: Regression, options: ModelOptions, coefficients: list[str], trials: FloatArray | None
) -> tuple[BaseFamily, Main, dict[str, float], dict[str, float]]:
    """The family's form, what the formula acts on, and the held parameters and coefficients."""
    fixed: dict[Any, Any] = dict(options.fixed or {})  # type: ignore[call-overload]
    held_coefficients = {
        name: check_number(fixed.pop(name), f"fixed[{name!r}]")
        for name in coefficients
        if name in fixed
    }
    fixed = {str(name).removesuffix(_TWIN): value for name, value in fixed.items()}
    family = for_regression(spec.family, fixed, spec.formulas)
    own = [parameter.name for parameter in family.parameters]
    usual = [parameter.name for parameter in spec.family.parameters]
    for name in fixed:
        if name not in own and name not in usual:
            known = ", ".join(
                [*coefficients, *(_label(n, coefficients) for n in own if n in usual)]
            )
            raise InputError(f"The regression has no parameter {name!r}, only {known}.")
    if trials is not None:
        if "n" in fixed:
            raise InputError("trials= gives binom's n, so fixed= cannot.")
        fixed["n"] = max(trials.max(), 1.0)
    held = held_parameters(family, {k: v for k, v in fixed.items() if k in own}, options.free)
    free = [parameter for parameter in family.parameters if parameter.name not in held]
    main = family.main(free)
    for name in [*fixed, *spec.formulas]:
        if name == main.parameter or name in main.settles:
            raise InputError(
                f"In a {family.name} regression the main formula determines {name}, so it cannot "
                "be held or have a formula of its own."
            )
    for name in spec.formulas:
        if name not in (others := [p.name for p in free if p.name != main.parameter]):
            raise InputError(
                f"formulas= names {name!r}, but the other parameters that this {family.name} "
                f"regression estimates are: {', '.join(others) or 'none'}."
            )
    return family, main, held, held_coefficients


def _is_shown(name: str, options: ModelOptions) -> bool:
    """Whether a held parameter is news: not the trials, nor a default that nobody set."""
    return any(str(key).removesuffix(_TWIN) == name for key in options.fixed or ())  # type: ignore[attr-defined]


def _responses(
    spec: Regression,
    family: BaseFamily,
    held: Mapping[str, float],
    rows: Rows,
    trials: FloatArray | None,
    options: ModelOptions,
) -> tuple[Responses, str | None]:
    name, binary = str(spec.left), family.name == "bernoulli"
    values, success = spec.left.response(rows, binary=binary, unbounded=options.has_limits)
    if options.has_limits and not any((values == rows[key]).all() for key in ("lower=", "upper=")):
        raise InputError(
            f"With lower= and upper=, the response must be one of the two, not {name}."
        )
    if options.mean_only:
        return Responses(values), success
    if trials is not None and not options.has_limits:
        refuse(values > trials, values, name, "must not be above trials", rows.kept)
    given = None if options.has_limits else values
    return checked_responses(family, held, rows, given, name, strict=options.strict), success


def _law(
    family: BaseFamily,
    held: Mapping[str, float],
    main: Main,
    link: str,
    responses: Responses,
    sampling: Sampling,
    trials: FloatArray | None,
    offsets: list[FloatArray | None],
) -> Law:
    is_own, quantity = link == own_link(main.quantity), main.quantity
    shifts = [part for part in offsets if part is not None and is_own and quantity.role == "loc"]
    ends = support_ends(family, held)
    some, share = responses.outline(ends, sampling, sum(shifts[1:], shifts[0]) if shifts else None)
    units = choose_units(family, held, np.round(some) if family.discrete else some)
    x, conversion = units.standardise(np.round(some) if family.discrete else some), None
    if not is_own:
        if quantity.lower >= 1 and link not in ("identity", "log"):
            raise InputError(f"link={link!r} keeps a quantity below 1, and {quantity.name} is not.")
        rough = family.rough_main(x, 1.0 if trials is None else trials.mean())
        typical = units.restore_parameter(quantity.role, float(share @ rough))
        conversion = Conversion.around(LINKS[link], quantity, typical)
    return Law(family, held, units, x, share, main, conversion)


def _linear(
    law: Law,
    parameter: str,
    matrix: Matrix,
    names: list[str],
    held: Mapping[str, float],
    offset: FloatArray | None,
) -> Linear:
    j = law.chart.names.index(parameter)
    if np.count_nonzero(law.chart.basis[j]) + np.count_nonzero(law.chart.basis[:, j]) > 2:
        raise InputError(
            f"{parameter} cannot have a formula: a floor on its ratio to another parameter keeps "
            f"the likelihood of {law.family.name} bounded."
        )
    estimated = np.array([name not in held for name in names], dtype=bool)
    if not estimated.any():
        raise InputError("Every coefficient is held; at least one must be estimated.")
    values, terms = matrix.values, list(matrix.terms.values())
    if not estimated.all():
        values, terms = values[:, estimated], terms[:1] if estimated[terms[0]].all() else []
    whitening = Whitening.of(values, [n for n in names if n not in held], terms, "predictors")
    encoder = Encoder(
        recipe=matrix.recipe,
        terms=matrix.terms,
        names=tuple(names),
        estimated=estimated,
        held=np.array([held[name] for name in names if name in held]),
        whitening=whitening,
        origin=0.0 if whitening.constant.any() else float(law.chart.origin[j]),
        unit=float(law.chart.basis[j, j]),
    )
    return encoder.linear(matrix, offset)


def _chart(
    law: Law, linear: Mapping[str, Linear], held: Mapping[str, float]
) -> tuple[Chart, tuple[slice, ...]]:
    """The coefficients of each formula in turn, then the constants; and each coordinate's block."""
    own, parameters, blocks = law.chart, list[Parameter](), {}
    for name, each in linear.items():
        encoder, begin = each.encoder, len(parameters)
        parameters += map(Parameter, np.array(encoder.names)[encoder.estimated].tolist())
        blocks[name] = slice(begin, len(parameters))
    coefficients = [name for each in linear.values() for name in each.encoder.names]
    constants = [j for j, name in enumerate(own.names) if name not in linear]
    first, size = len(parameters), len(parameters) + len(constants)
    for j in constants:
        blocks[own.names[j]] = slice(len(parameters), len(parameters) + 1)
        parameters.append(replace(own.parameters[j], name=_label(own.names[j], coefficients)))
    origin, basis = np.zeros(size), np.zeros((size, size))
    for name, each in linear.items():
        block, whitening = blocks[name], each.encoder.whitening
        origin[block] = own.origin[own.names.index(name)] * whitening.constant
        basis[block, block] = each.encoder.unit * whitening.basis
    origin[first:], basis[first:, first:] = (
        own.origin[constants],
        own.basis[constants][:, constants],
    )
    low = np.append(np.full(first, -np.inf), own.low[constants])
    high = np.append(np.full(first, np.inf), own.high[constants])
    chart = Chart(tuple(parameters), origin, basis, low, high, held)
    return chart, tuple(blocks[name] for name in own.names)
