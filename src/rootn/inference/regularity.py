"""The conditions for an estimate of a row model to be normal, as far as its optimum shows them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rootn.inference.solution import Condition
from rootn.models.families.base import LimitingFamily
from rootn.models.gaps import gap_units, link_gaps
from rootn.models.observation import taken
from rootn.models.row_model import RowModel
from rootn.models.starts import TOUCHING
from rootn.models.support import moving_ends
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import boundary_sentence, ends_reached
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

# No true optimum has a scale this small beside the data's spread, however settled it seemed.
_VANISHED = 1e-25
# The logarithm of a standardised density that has closed in on one value.
_SPIKE = 10.0
# A curvature that changes by this share with the step of its differences belongs to a kink.
_UNSTEADY = 0.1


class EndMet(NamedTuple):
    """A moving end of the support that meets an observation."""

    row: int
    place: float
    inward: float
    """A step into the support, of the length in which gaps to the data are measured."""
    movers: list[int]
    """The positions, in the family, of the parameters that move it."""


class Boundary(NamedTuple):
    flags: dict[str, str]
    reached: dict[str, float]
    limit: LimitingFamily | None = None


def degeneracy(model: RowModel, minimum: Minimum) -> str | None:
    """Why the likelihood grows without bound at ``minimum``, if it does."""
    law = model.law
    if law.family.discrete or model.observations.censored.all():
        return None
    settled = minimum.hessian is not None and not minimum.edge.any()
    theta = model.theta(minimum.u)
    for j in law.free:
        parameter = law.family.parameters[j]
        small = parameter.role == "scale" and np.max(theta[j]) < (
            _VANISHED if settled else TOUCHING
        )
        # A scale may also be tiny only to offset a shape, as gengamma's is near the lognormal.
        if small and (law.family.analytic or not model.log_likelihoods(minimum.u).max() < _SPIKE):
            return (
                f"it grows without bound as {parameter.name} shrinks onto some of the observations."
                " Ties or too few distinct values can cause this; hold a parameter with fixed="
            )
    if settled and law.analytic:
        return None
    for end in ends_met(model, minimum.u):
        if has_spike(model, minimum.u, end):
            names = [law.family.parameters[j].name for j in end.movers]
            name = "loc" if "loc" in names else names[0]
            return (
                "the model is irregular, and it grows without bound as an end of the support nears "
                f'an observation. Hold the threshold, with fixed={{"{name}": ...}}'
            )
    if law.family.collapsed(theta) or (law.analytic and not minimum.converged):
        return "it keeps rising along a ridge. So few distinct values may need a simpler family"
    return None


def boundary(model: RowModel, best: Minimum, no_optimum: str) -> Boundary:
    """Flag an optimum at an edge of the search, or refuse one that no law attains.

    ``no_optimum`` begins the refusal, as in "The likelihood has no maximum: it keeps rising".
    """
    if not best.edge.any():
        return Boundary({}, {})
    law, chart = model.law, model.chart
    if limit := law.family.limit(model.theta(best.u), model.edges(best.edge)):
        reached = dict(limit.reached)
        sentence = f"{boundary_sentence(chart, best, reached)} {_tends(model, limit)}"
        return Boundary({"boundary": sentence}, reached, limit)
    reached = ends_reached(chart, best)
    for parameter in chart.parameters:
        end = reached.get(parameter.name, math.nan)
        if math.isinf(end) or (not law.family.discrete and end == 0 and parameter.role == "scale"):
            raise EstimationError(
                f"{no_optimum} as {parameter.name} runs to {end:g}, the boundary of its range. "
                "Hold it with fixed=, or fit a simpler family."
            )
    return Boundary({"boundary": boundary_sentence(chart, best, reached)}, reached)


def of_exact_fit(model: RowModel, u: FloatArray) -> tuple[list[Minimum], Condition]:
    """The optimum where the last coordinate, a scale, has vanished."""
    edge, name = np.append(np.zeros(len(u) - 1, np.int64), -1), model.chart.names[-1]
    cause = "The predictors give the response exactly"
    if model.predictors.alike:
        cause = "The data have no spread"
    sentence = f"{cause}, so {name} = 0, and nothing shows how large the errors are."
    return [Minimum(u, -math.inf, edge)], Condition({"boundary": sentence}, {name: 0.0}, True)


def link_boundary(model: RowModel, u: FloatArray) -> str | None:
    """What to say if the link has taken some rows' main quantity to an end of its range."""
    if (gaps := link_gaps(model)) is None or not (met := gaps(u) < TOUCHING).any():
        return None
    assert model.law.main is not None
    quantity, rows = model.law.main.quantity, met.reshape(2, -1)
    ends = np.compress(rows.any(axis=1), [quantity.lower, quantity.upper])
    return (
        f"The optimum is on the boundary: the {model.statement.link} link takes the fitted "
        f"{quantity.name} to {' or '.join(f'{end:g}' for end in ends)} in "
        f"{int(model.sampling.row_counts @ rows.any(axis=0)):,} of the rows. The usual theory "
        f"does not hold there{', and there are no limits' * (not model.sampling.plain)}. "
        "Another link may suit the data better."
    )


def is_regular(model: RowModel, u: FloatArray) -> bool:
    """Whether the usual theory is known to hold, even if an end of the support moves."""
    law = model.law
    return (law.analytic or not law.family.analytic) and law.family.regular(model.theta(u))


def support_movers(model: RowModel, u: FloatArray) -> list[list[int]]:
    """For the lower and the upper end of the support, the parameters that move it."""
    return moving_ends(model.law.family, taken(model.theta(u), 0), model.law.free)


def ends_met(model: RowModel, u: FloatArray) -> Iterator[EndMet]:
    """Rows that share a law and a value count once."""
    seen, theta, law = model.observations, model.theta(u), model.law
    if seen.censored.all():
        return
    steps = gap_units(seen.x[~seen.censored]) * [1, -1]
    for inward, ends in zip(steps.tolist(), law.family.support(theta), strict=True):
        gaps = np.where(seen.censored, np.inf, np.abs((seen.x - ends) / inward))
        rows = np.flatnonzero(gaps < TOUCHING)
        for row in rows[np.argsort(gaps[rows])][: 1 if model.predictors.alike else len(u)].tolist():
            if movers := moving_ends(law.family, taken(theta, row), law.free)[inward < 0]:
                yield EndMet(row, float(taken([ends], row)[0]), inward, movers)


def has_spike(model: RowModel, u: FloatArray, end: EndMet) -> bool:
    """Whether the density is infinite at that end."""
    theta = taken(model.theta(u), end.row)
    near, nearer = model.law.family.logpdf(end.place + end.inward * np.array([1e-9, 1e-11]), theta)
    return bool(nearer > near + 1e-3)


def end_gradient(model: RowModel, u: FloatArray, end: EndMet) -> FloatArray:
    row = model.take(slice(end.row, end.row + 1))

    def place(at: FloatArray) -> float:
        return float(np.ravel(row.law.family.support(row.theta(at))[end.inward < 0])[0])

    return np.nan_to_num([place(u + move) - place(u - move) for move in 1e-5 * np.eye(len(u))])


def is_kinked(model: RowModel, best: Minimum, coarse_hessian: Callable[[], FloatArray]) -> bool:
    """Whether the curvature is missing, or depends on the step with which it is measured."""
    if best.hessian is None:
        return True
    if model.law.analytic or model.law.family.discrete:
        return False
    free = best.edge == 0
    fine, coarse = best.hessian.diagonal()[free], coarse_hessian().diagonal()[free]
    return bool((~(np.abs(fine - coarse) <= _UNSTEADY * fine)).any())


def _tends(model: RowModel, limit: LimitingFamily) -> str:
    family = limit.family
    if model.recipes:
        name = "Poisson" if family.poisson else family.name
        return f"The model tends to a {name} regression; fit that instead."
    theta = zip(family.parameters, model.law.units.restore_theta(family, limit.theta), strict=True)
    hidden = {*model.law.held, *family.defaults}
    shown = ", ".join(f"{p.name} = {value:.6g}" for p, value in theta if p.name not in hidden)
    return f"The model tends to {family.name}({shown}); fit that family instead."
