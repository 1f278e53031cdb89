"""What no interval method mends, and so must be said."""

import numpy as np

from rootn.inference.jackknife import Jackknife
from rootn.inference.solution import Solution
from rootn.models.row_model import RowModel

# With this few residual degrees of freedom r* covers about 91%. An exact interval still covers,
# but with the fewest nothing can show whether its model holds.
_FEW_RESIDUALS, _FEWEST_RESIDUALS = 5, 2
# Below this many degrees of freedom, a t interval is over one and a half times the normal one.
_LITTLE_FREEDOM = 3
_NAMES_SHOWN = 5


def few_residuals(model: RowModel, *, exact: bool) -> dict[str, str]:
    """A flag if the coefficients leave too few rows from which to estimate a spread."""
    coefficients = int(model.predictors.coefficients.sum())
    left, has_spread = model.nobs - coefficients, len(model.law.free) > 1
    most = min(_FEWEST_RESIDUALS, coefficients - 1) if exact else min(_FEW_RESIDUALS, coefficients)
    if not has_spread or coefficients < 2 or left > most:
        return {}
    return {
        "few_rows": f"{coefficients} coefficients leave {model.nobs} rows only {left} degrees of "
        "freedom for the spread, so the intervals rest heavily on the model and may cover less "
        "than they should. Use fewer terms or more rows."
    }


def one_unit(jackknife: Jackknife, solution: Solution) -> dict[str, str]:
    """A flag if some parameters rest on one cluster or block."""
    alone = jackknife.rests_on_one(solution.chart.basis) & ~solution.on_edge
    if not alone.any():
        return {}
    return {
        "one_cluster": f"The estimate of {_listed(solution.chart.names, alone)} rests on one "
        "cluster or block of time, whose own error nothing can show. It has no standard error or "
        "limits."
    }


def few_degrees_of_freedom(jackknife: Jackknife, model: RowModel) -> list[str]:
    """A note if the jackknife's limits are wide because a few units decide some coefficient."""
    basis, chosen = model.chart.basis, model.predictors.coefficients
    if not chosen.any() or (model.law.family.fixed_variance and model.sampling.plain):
        return []
    with np.errstate(all="ignore"):
        few = chosen & (jackknife.degrees_of_freedom(basis) < _LITTLE_FREEDOM)
        few &= jackknife.of(basis) > 0
    if not few.any():
        return []
    remedy = ' If you trust the model\'s variances, cov_type="model" gives narrower ones.'
    return [
        f"A few independent units decide {_listed(model.chart.names, few)}, which leaves the "
        f"jackknife fewer than {_LITTLE_FREEDOM} degrees of freedom and wide limits."
        + remedy
        * (model.sampling.dependence is None)
    ]


def _listed(names: tuple[str, ...], chosen: np.ndarray) -> str:
    own = [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
    more = f" and {len(own) - _NAMES_SHOWN} more" if len(own) > _NAMES_SHOWN else ""
    return ", ".join(own[:_NAMES_SHOWN]) + more
