"""Choosing α from the data.

The rule is Warwick and Jones's, iterated as in Basak, Basu and Jones, "On the 'optimal' density
power divergence tuning parameter". Errors are measured in standard errors, so units drop out.
"""

from dataclasses import replace

import numpy as np

from rootn.estimators.divergence.choices import DivergenceChoices
from rootn.estimators.divergence.member import Member
from rootn.estimators.divergence.solve import Estimate, solve
from rootn.estimators.divergence.starts import has_one_law
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError

_ALPHAS = tuple(step / 10 for step in range(11))
# A pilot with a smaller α may not resist outliers.
_ROBUST = 0.5


def tuned(model: RowModel, seed: int, start: object) -> Estimate:
    """The fit with the least estimated squared error about a pilot, which the winner replaces."""
    options, failures = [], []
    for alpha in reversed(_ALPHAS):
        try:
            options.append(DivergenceChoices(solve(model, Member(alpha, 0.0), seed, start), None))
        except EstimationError as error:
            failures.append(error)
    if not options:
        raise failures[len(failures) // 2]
    if options[0].estimate.blur is not None:  # No error can be less than an exact fit's.
        return options[0].estimate
    if not (regular := [one for one in options if one.is_normal and one.estimate.free.all()]):
        raise EstimationError(
            "No α gives an estimate with standard errors, so none can be chosen. Give alpha=."
        )
    measured, visited = [_measured(option, regular[0]) for option in regular], [0]
    while visited.count(visited[-1]) == 1:
        pilot = measured[visited[-1]][0]
        risks = [np.sum((place - pilot) ** 2) + variance for place, variance in measured]
        visited.append(int(np.argmin(np.nan_to_num(risks, nan=np.inf))))
    chosen = regular[visited[-1]].estimate
    if (largest := regular[0].estimate.criterion.member.alpha) >= _ROBUST:
        return chosen
    sentence = (
        f"No α above {largest:g} gives a regular estimate, so the choice had no robust pilot and "
        "may not resist outliers. Fit with alpha=0.5 to see why."
    )
    flags = {**chosen.condition.flags, "not_robust": sentence}
    return replace(chosen, condition=replace(chosen.condition, flags=flags))


def _covariance(option: DivergenceChoices) -> FloatArray:
    """The rule's own is the sandwich. In a regression that is too small, the more so at large α."""
    model = option.estimate.criterion.model
    is_enough = has_one_law(model) and model.sampling.plain and not option.flags()
    return (option.sandwich if is_enough else option.errors).matrix


def _measured(option: DivergenceChoices, first: DivergenceChoices) -> tuple[FloatArray, float]:
    """The estimate and its total variance, in units where ``first``'s covariance is I."""
    chart, u, origin = first.estimate.chart, option.estimate.u, first.estimate.u
    # The rule is stated for the parameters themselves, and not for their links.
    slopes, unit = chart.slopes(origin), _covariance(first)
    excess = (chart.params(u) - chart.params(origin)) / slopes - chart.basis @ (u - origin)
    place = u - origin + np.linalg.solve(chart.basis, np.where(chart.bounded, excess, 0))
    stretch = (chart.slopes(u) / slopes - 1)[:, None] * chart.basis
    sizes = np.sqrt(unit.diagonal())
    variances, axes = np.linalg.eigh(unit / sizes / sizes[:, None])
    whitening = (axes / np.sqrt(variances.clip(min=1e-15))).T / sizes
    jacobian = whitening @ (np.eye(len(u)) + np.linalg.solve(chart.basis, stretch))
    return whitening @ place, float(np.trace(jacobian @ _covariance(option) @ jacobian.T))
