"""The reasons to distrust an optimum of the empirical likelihood."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaincc

from rootn.estimators.empirical.kernels import power_sums
from rootn.estimators.empirical.ratio import SIZE, Ratio
from rootn.estimators.empirical.solution import EmpiricalSolution
from rootn.inference.regularity import support_movers
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import boundary_sentence

# Staiger and Stock's rule.
_WEAK = 10.0
# Equations fade if, this many units of the chart away, they are below this share of their size.
_FAR, _FADED = 1e5, 0.01
# A variance rests on (Σd²)²/Σd⁴ rows. Small normal samples often have this few, so the farthest
# row must also be this unlikely in one.
_FEW_ROWS, _UNLIKELY = 3, 1e-4
_NAMES_SHOWN = 5
_REMEDY = (
    "The remedy is to add, with extra=, an equation whose mean is also zero at the truth and which "
    "does not fade, such as the cube root of x - theta for symmetric data."
)
ATOMS = (
    "Many rows share the value at which an equation jumps, so its mean has no slope there and no "
    "standard error holds."
)


def diagnose(solution: EmpiricalSolution, local: bool) -> dict[str, str]:
    """Each flag that is due, with its sentence."""
    ratio, best, flags = solution.criterion, solution.best, {}
    if best.edge.any():
        pairs = zip(ratio.chart.names, ratio.chart.params(best.u), best.edge, strict=True)
        reached = {name: float(value) for name, value, side in pairs if side}
        flags["boundary"] = boundary_sentence(ratio.chart, best, reached)
    if (p := solution.pvalue(best.value)) < SIZE and (ratio.df or not best.edge.any()):
        flags["misspecified"] = _rejection(ratio, p, local)
    if others := solution.rivals():
        flags["multiple_optima"] = _several(ratio, others)
    if name := _fading(ratio, best):
        flags["fading"] = (
            f"Every equation fades to zero as {name} grows in either direction. Far roots are then "
            f"to be expected, and the best optimum need not be consistent. {_REMEDY}"
        )
    if ratio.smoothness.atoms:
        flags["irregular"] = f"{ATOMS} The intervals and tests assume continuous data too."
    return flags | _of_model(solution)


def dominated(solution: EmpiricalSolution) -> dict[str, str]:
    """A flag for the means whose variance comes from a few rows, more so than chance explains."""
    nobs, share, found = solution.equations.sampling.nobs, solution.equations.share, []
    for name, effects in zip(solution.chart.names, solution.influence, strict=True):
        second, _, fourth = power_sums(effects, share)
        if nobs * second * second < _FEW_ROWS * fourth:
            # Grubbs's test that the farthest row is a normal sample's.
            farthest = min(np.abs(effects).max() ** 2 / second / (nobs - 1), 1.0)
            found += [name] * bool(nobs * betaincc(0.5, (nobs - 2) / 2, farthest) < _UNLIKELY)
    if not found:
        return {}
    names = ", ".join(found[:_NAMES_SHOWN])
    return {
        "dominated": f"Fewer than {_FEW_ROWS} rows supply nearly all the variance of {names}. With "
        "so long a tail, larger values may be still unseen, and no interval is sure to cover. "
        "Check those rows, or estimate a quantile."
    }


def _rejection(ratio: Ratio, p: float, local: bool) -> str:
    finding = (
        f"The over-identification test rejects this optimum (p = {p:.2g})"
        if ratio.df
        else "The equations have no root here, and the estimate is only where they come nearest"
    )
    if local:
        return f'{finding}. It may be a local optimum only: use search="global".'
    return (
        f"{finding}, and a wider search found none better. The equations may not all hold for "
        "these data, in which case the errors and intervals do not either."
    )


def _several(ratio: Ratio, others: Sequence[Minimum]) -> str:
    nearest = ratio.chart.spelled(others[0].u, 6)
    spans = "optima lists them all, and the default intervals span them"
    if ratio.df == 0 and ratio.pvalue(others[0].value, 0.0):
        return (
            f"The equations have several roots, another being at {nearest}; {spans}. Empirical "
            f"likelihood cannot choose among roots. {_REMEDY}"
        )
    count = "Another optimum fits" if len(others) == 1 else f"{len(others)} other optima fit"
    return (
        f"{count} nearly as well, as at {nearest}; {spans}. The best need not be the true one: a "
        "further equation, added with extra=, may tell them apart."
    )


def _fading(ratio: Ratio, best: Minimum) -> str | None:
    """A parameter along which all equations tend to zero, against Liang and Chen's condition C5."""
    equations, share = ratio.equations, ratio.equations.share
    if equations.row_model and equations.row_model.law.family.single_peak:
        return None
    near = np.abs(equations.values(best.u)) @ share
    for j, name in enumerate(ratio.chart.names):
        if np.isinf([ratio.low[j], ratio.high[j]]).all():
            points = (best.u + far * (np.arange(len(best.u)) == j) for far in (_FAR, -_FAR))
            if all((np.abs(equations.values(u)) @ share <= _FADED * near).all() for u in points):
                return name
    return None


def _of_model(solution: EmpiricalSolution) -> dict[str, str]:
    model, instruments = solution.equations.row_model, solution.equations.parts[0].instruments
    if model is None:
        return {}
    form, best, flags = solution.reduced_form, solution.best, {}
    strength = math.inf if instruments is None else instruments.first_stage(model)
    if strength < _WEAK or (form and form.has_enough_units and form.pvalue_at_infinity() > SIZE):
        advice = (
            "The intervals can cover too seldom; el_test() of all the coefficients stays valid."
        )
        if form is not None:
            advice = (
                "The default intervals allow for that. A set may be two rays or the whole line: "
                "conf_set() and the summary show it, and conf_int() spans it."
            )
        flags["weak_instruments"] = (
            f"The instruments are weak (first-stage F = {strength:.3g}), so the estimate is biased "
            f"and its standard error misleads. {advice}"
        )
    if not model.law.family.regular(model.theta(best.u)) and any(support_movers(model, best.u)):
        flags["irregular"] = (
            "An end of the support moves with the parameters, and here the score need not have "
            "mean zero or a variance, so no standard error or interval holds."
        )
    return flags
