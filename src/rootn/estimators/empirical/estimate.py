"""From a model and data to an empirical likelihood fit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from rootn.data.options import check_choice
from rootn.estimators.empirical.calibration import CALIBRATIONS
from rootn.estimators.empirical.diagnosis import diagnose
from rootn.estimators.empirical.direct import MeanFit, QuantileFit
from rootn.estimators.empirical.fit import EmpiricalFit
from rootn.estimators.empirical.locate import locate
from rootn.estimators.empirical.ratio import Ratio
from rootn.estimators.empirical.roots import with_dispersion
from rootn.estimators.empirical.texture import information
from rootn.models.equations import (
    Equations,
    Extended,
    Mean,
    RegressionScore,
    SampleQuantile,
    UserEquations,
    observe_equations,
)
from rootn.optimize.criterion import Minimum
from rootn.optimize.curvature import covariance, unidentified
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng, entropy, generator

Function = Callable[[Any, FloatArray], Any]


def empirical_likelihood(
    model: Any,
    data: Any,
    *,
    start: Mapping[str, float] | Sequence[float] | float | None = None,
    names: Sequence[str] | None = None,
    bounds: Any = None,
    jacobian: Function | None = None,
    extra: Function | Sequence[Function] | None = None,
    column: str | Sequence[str] | None = None,
    counts: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    search: str = "global",
    calibration: str | None = None,
    missing: str = "raise",
    rng: Rng = None,
) -> EmpiricalFit:
    """Estimate parameters from equations E g(X, θ) = 0, with no model for the distribution.

    The estimate maximises the product of the rows' probabilities, among those under which the
    equations hold (Qin and Lawless, "Empirical likelihood and general estimating equations").
    Intervals come from the likelihood ratio, and so take their shape from the data. The search is
    global and needs no bounds, and its result is tested: see ``overid``, ``optima`` and ``flags``.
    The rows of the equations must be independent, with a finite variance.

    Parameters
    ----------
    model
        ``"mean"``, a `quantile`, a `regression` or a family (which stand for their scores), or a
        function ``g(data, theta)``. That gets ``data`` as given and a 1-D ``theta``, and returns
        an (n, m) array with a row for each independent unit. It need not be smooth, and may
        return NaN where it is not defined.
    data
        Values, a table, or whatever ``g`` takes.
    start
        A value for each parameter. A function needs one; it need not be a good guess.
    names, bounds
        For a function: the parameters' names, and a (low, high) pair for each, None being open.
    jacobian
        ``jacobian(data, theta)``, the (n, m, q) derivatives of ``g``; by default, differences.
    extra
        A function like ``g``, or a list of them, whose equations are added to the model's. A
        symmetric family whose score fades, such as ``"cauchy"``, adds the cube root of x − loc by
        default (Liang and Chen, "Global consistency of empirical likelihood"); ``[]`` adds none.
        Beside a function it gets the same ``theta``; beside any other model, the free parameters.
    column
        The table's column, or for a mean its columns.
    counts
        How often each row was seen.
    fixed, free
        Parameters to hold at given values, and a family's to estimate that are held by default.
    search
        ``"global"``, or ``"local"`` for the optimum below ``start``.
    calibration
        Of the default intervals and tests: ``"adjusted"`` (the default), ``"chi2"``,
        ``"bartlett"`` (for a mean) or ``"bootstrap"``.
    missing
        ``"raise"``, or ``"drop"`` to leave out incomplete rows.
    rng
        Seeds the search.

    Examples
    --------
    >>> import numpy as np, rootn as rn
    >>> def mean_is_variance(x, theta):
    ...     return np.column_stack([x - theta, (x - theta) ** 2 - theta])
    >>> x, seen = np.arange(7), [13, 28, 25, 19, 10, 4, 1]
    >>> fit = rn.empirical_likelihood(mean_is_variance, x, counts=seen, start=[100.0])
    >>> fit.params.round(2), fit.conf_int().round(2)
    (array([2.]), array([[1.73, 2.29]]))
    >>> fit.overid.df, fit.overid.pvalue > 0.05
    (1, True)
    """
    local = check_choice(search, "search", ("global", "local")) == "local"
    default = "adjusted" if calibration is None else calibration
    check_choice(default, "calibration", CALIBRATIONS)
    options = {"names": names, "bounds": bounds, "jacobian": jacobian, "column": column}
    with np.errstate(all="ignore"):
        equations = observe_equations(
            model, data, start=start, extra=extra, counts=counts, missing=missing,
            fixed=fixed, free=free, **options,
        )  # fmt: skip
        require_calibration(equations, default)
        own_start = None if isinstance(equations.parts[0], UserEquations) else start
        if own_start is not None:
            equations.chart.checked(own_start, "start")
    method = "profile" if default == "chi2" else default
    return _fit(method, local, entropy(rng), equations, own_start, detach=True)._warned()


def require_calibration(equations: Equations, calibration: str) -> None:
    if calibration == "bartlett" and not isinstance(equations, Mean):
        raise InputError('calibration="bartlett" is for a mean only; "bootstrap" suits any model.')


def weighted(equations: Equations) -> Equations:
    """With the dispersion that a negative binomial regression's score needs."""
    model, *added = equations.parts
    if not isinstance(model, RegressionScore):
        return equations
    model = with_dispersion(model)
    return Extended(model.tally, (model, *added)) if added else model


def _fit(
    method: str,
    local: bool,
    seed: int,
    equations: Equations,
    start: object = None,
    *,
    detach: bool = False,
) -> EmpiricalFit:
    common: dict[str, Any] = {
        "nobs": equations.tally.nobs,
        "dropped": equations.tally.dropped,
        "cov_type": "sandwich",
        "_default": method,
        "_local": local,
        "_refit": partial(_fit, method, local, seed),
    }
    with np.errstate(all="ignore"):
        if isinstance(equations, Mean):
            return MeanFit.of(equations.afresh(), **common)
        if isinstance(equations, SampleQuantile):
            return QuantileFit.of(equations.afresh(), **common)
        ratio, minima = locate(weighted(equations), start, local, generator(seed))
        best, model = minima[0], ratio.equations.parts[0]
        if isinstance(model, UserEquations) and not ratio.texture.rough:
            model.check_jacobian(best.u)
        flags = diagnose(ratio, minima, local)
        spread = _covariance(ratio, best, flags)
        solution = ratio.solve(ratio.equations.values(best.u))
        return EmpiricalFit(
            params=ratio.chart.params(best.u),
            multiplier=ratio.equations.multiplier(best.u, solution.multiplier),
            _criterion=ratio.variant(ratio.equations.detached()) if detach else ratio,
            _minima=minima,
            _covariance=spread,
            _design=model.design if isinstance(model, RegressionScore) else None,
            _lift=solution.lift,
            _flags=flags,
            **common,
        )


def _covariance(ratio: Ratio, best: Minimum, flags: dict[str, str]) -> FloatArray:
    """(DᵀS⁻¹D)⁻¹/n; all NaN where a flag says why it does not hold, which may be added here."""
    curvature = information(ratio.equations, best.u, ratio.texture)
    if "irregular" not in flags and (ratio.df or "misspecified" not in flags):
        spread = covariance(curvature, free=best.edge == 0, flat=ratio.resolution)
        if spread is not None and np.isfinite(spread).all():
            return spread
        names = ", ".join(unidentified(ratio.chart, curvature))
        flags["irregular"] = (
            f"At the optimum the equations' mean has no slope in {names}, so no standard error "
            "holds, and the ratio need not follow its χ² law."
        )
    return np.full_like(curvature, np.nan)
