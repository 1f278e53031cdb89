"""The empirical likelihood ratio test of given parameters, which needs no fit."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.estimate import Function, observe
from rootn.estimators.empirical.methods.bootstrap import mean_statistics, simulated_pvalue
from rootn.estimators.empirical.methods.ratios import bartlett_factor
from rootn.estimators.empirical.results import RatioTest
from rootn.models.equations import EquationOptions, Equations
from rootn.models.sampling import SamplingOptions
from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.errors import InputError
from rootn.runtime.seeds import Rng


def el_test(
    model: Any,
    data: Any,
    theta: Mapping[str, float] | Sequence[float] | float,
    *,
    calibration: str = "chi2",
    extra: Function | Sequence[Function] | None = None,
    column: str | Sequence[str] | None = None,
    counts: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    missing: str = "raise",
    reps: int = 999,
    rng: Rng = None,
    n_jobs: int = 1,
) -> RatioTest:
    """Test that all the equations hold at ``theta``, by the empirical likelihood ratio.

    The statistic −2 log R is compared with χ²(m), for m independent equations (Owen, "Empirical
    likelihood"). It is infinite if zero is outside the convex hull of their rows, which must be
    independent. To test some parameters with the others free, use a fit's ``test``.

    Parameters
    ----------
    model, data, extra, column, counts, fixed, free, missing
        As for `empirical_likelihood`.
    theta
        A value for each parameter.
    calibration
        ``"chi2"``; ``"adjusted"``, which adds a row that keeps the statistic finite;
        ``"bartlett"``, which rescales that of a mean; or ``"bootstrap"``.
    reps, rng, n_jobs
        The bootstrap's number of resamples, seed and workers.

    Examples
    --------
    >>> import rootn as rn
    >>> print(rn.el_test("mean", [1, 2, 3, 4, 10], 2.5))
    Empirical likelihood ratio test (chi2): statistic = 1.874, df = 1, p = 0.171
    >>> rn.el_test("mean", [1, 2, 3, 4, 10], 11).statistic
    inf
    """
    options = EquationOptions(
        sampling=SamplingOptions(counts), missing=missing, start=theta, start_name="theta",
        extra=extra, column=column, fixed=fixed, free=free,
    )  # fmt: skip
    with np.errstate(all="ignore"):
        equations = observe(model, data, options, calibration)
        values, sampling = _values(equations, theta), equations.sampling
        g = equations.at(values)
        if calibration == "adjusted":
            solution = dual.solve(*dual.adjusted(g, sampling.counts, sampling.nobs))
        else:
            solution = dual.solve(g, sampling.counts)
        statistic, df, error = 2 * solution.value, solution.rank, 0.0
        if calibration == "bartlett" and statistic < math.inf:
            statistic /= bartlett_factor(g, equations)
        if calibration == "bootstrap" and np.isfinite(g).all():
            resampled = mean_statistics(g, equations, reps=reps, rng=rng, n_jobs=n_jobs)
            pvalue, error = simulated_pvalue(resampled, statistic)
        else:
            pvalue = float(chdtrc(df, statistic)) if df else 1.0
        multiplier, tilts = solution.multiplier, solution.tilts
        if statistic == math.inf:
            multiplier, tilts = multiplier * np.nan, tilts * np.nan
        else:
            multiplier = equations.multiplier(values, multiplier)
    return RatioTest(
        name=f"Empirical likelihood ratio test ({calibration})",
        statistic=statistic,
        pvalue=pvalue,
        df=df,
        pvalue_se=error,
        multiplier=read_only(multiplier),
        _tilts=tilts,
        _sampling=sampling,
        _given=equations.given,
    )


def _values(equations: Equations, theta: object) -> FloatArray:
    held = equations.parts[0].checked(theta, "theta")
    if len(held) < len(names := equations.parts[0].names):
        raise InputError(
            f"theta needs a value for each of {', '.join(names)}. To test some with the others "
            "free, use a fit's test()."
        )
    return np.array([held[index] for index in sorted(held)])
