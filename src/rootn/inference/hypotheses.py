"""From what the user claims of the parameters to a target and its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rootn.inference.constraints import LinearClaim, read_constraints
from rootn.models.chart import Chart
from rootn.optimize.targets import Contrasts, Function, Parameters, Target
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Hypothesis:
    target: Target
    values: FloatArray
    """On the target's own scale."""
    claim: str


def of_values(chart: Chart, values: object) -> Hypothesis:
    """That the named parameters have these values."""
    if not (held := chart.checked(values, "values")):
        raise InputError("test() needs at least one parameter and its value.")
    target = Parameters(chart, list(held))
    claim = ", ".join(f"{chart.names[index]} = {value:g}" for index, value in held.items())
    return Hypothesis(target, target.at(list(held.values())), claim)


def of_text(
    chart: Chart, text: str, terms: Mapping[str, Sequence[str]], steps: FloatArray
) -> Hypothesis:
    """That terms are zero, or that linear constraints hold. ``steps`` are small on u's scale."""
    constraints = read_constraints(text, [*chart.names, *chart.held], terms)
    claim = " ".join(text.split())
    if all(len(own.multipliers) == 1 for own in constraints):
        single = of_values(chart, {next(iter(own.multipliers)): own.value for own in constraints})
        return Hypothesis(single.target, single.values, claim)
    linked = [linear for own in constraints if (linear := _on_links(chart, own)) is not None]
    if len(linked) == len(constraints):
        multipliers, values = map(np.array, zip(*linked, strict=True))
        target = Contrasts(chart, multipliers @ chart.basis)
        return Hypothesis(target, values - multipliers @ chart.origin, claim)
    if len(constraints) > 1:
        raise InputError(
            f"In {text!r}, a sum has a parameter with bounds, such as a scale. Such a constraint "
            "can be tested only on its own."
        )
    (only,) = constraints
    function = Function(
        chart, lambda p: sum(k * p[name] for name, k in only.multipliers.items()), steps
    )
    return Hypothesis(function, np.array([only.value]), claim)


def _on_links(chart: Chart, constraint: LinearClaim) -> tuple[FloatArray, float] | None:
    """The same constraint as a linear one of the linked parameters, if it is such."""
    multipliers, places = np.zeros(len(chart.names)), list(map(chart.index, constraint.multipliers))
    multipliers[places] = own = list(constraint.multipliers.values())
    parameters = [chart.parameters[place] for place in places]
    if len(places) == 1:
        (value,) = chart.checked({parameters[0].name: constraint.value}, "values").values()
        linked = np.clip(parameters[0].link(value), *parameters[0].reach())
        return multipliers, float(linked)
    if not any(parameter.bounded for parameter in parameters):
        return multipliers, constraint.value
    are_logs = all((parameter.lower, parameter.upper) == (0, math.inf) for parameter in parameters)
    if are_logs and len(places) == 2 and constraint.value == 0 and own[0] * own[1] < 0:
        multipliers[places] = 1, -1  # A ratio of two is a difference of their logarithms.
        return multipliers, math.log(-own[1] / own[0])
    return None
