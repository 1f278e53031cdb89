"""The empirical likelihood ratio test of given parameters, which needs no fit."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootn.estimators.empirical import dual
from rootn.estimators.empirical.estimate import Function, observe
from rootn.estimators.empirical.left_out import SATURATED, Reference, centred
from rootn.estimators.empirical.methods.bootstrap import mean_statistics, simulated_pvalue
from rootn.estimators.empirical.methods.ratios import bartlett_factor
from rootn.estimators.empirical.results import RatioTest
from rootn.models.equations import EquationOptions, Equations
from rootn.models.sampling import SamplingOptions
from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.errors import EstimationError, InputError
from rootn.runtime.seeds import Rng


def el_test(
    model: Any,
    data: Any,
    theta: Mapping[str, float] | Sequence[float] | float,
    *,
    calibration: str | None = None,
    extra: Function | Sequence[Function] | None = None,
    column: str | Sequence[str] | None = None,
    counts: Any = None,
    weights: Any = None,
    cluster: Any = None,
    serial: Any = None,
    fixed: Mapping[str, float] | None = None,
    free: Collection[str] | None = None,
    missing: str = "raise",
    reps: int = 999,
    rng: Rng = None,
    n_jobs: int = 1,
) -> RatioTest:
    """Test that all the equations hold at ``theta``, by the empirical likelihood ratio.

    The statistic −2 log R is compared with χ²(m), for m independent equations (Owen, "Empirical
    likelihood"). It is infinite if zero is outside the convex hull of their rows. To test some
    parameters with the others free, use a fit's ``test``.

    Parameters
    ----------
    model, data, extra, column, counts, weights, cluster, serial, fixed, free, missing
        As for `empirical_likelihood`.
    theta
        A value for each parameter.
    calibration
        ``"chi2"``; ``"adjusted"``, which adds a row that keeps the statistic finite;
        ``"bartlett"``, which rescales that of a mean; ``"bootstrap"``; or ``"jackknife"``, which
        rescales it to an F law. The default is the first, or for dependent or weighted rows the
        last.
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
        sampling=SamplingOptions(counts, weights, cluster, serial), missing=missing, start=theta,
        start_name="theta", extra=extra, column=column, fixed=fixed, free=free,
    )  # fmt: skip
    with np.errstate(all="ignore"):
        equations = observe(model, data, options, calibration)
        values, sampling = _values(equations, theta), equations.sampling
        g = equations.at(values)
        calibration = calibration or ("chi2" if sampling.plain else "jackknife")
        if calibration == "adjusted":
            solution = dual.solve(*dual.adjusted(g, sampling.counts, sampling.nobs))
        else:
            solution = dual.solve(g, sampling.counts)
        statistic, df, error = 2 * solution.value, solution.rank, 0.0
        if calibration == "bartlett" and statistic < math.inf:
            statistic /= bartlett_factor(g, equations)
        freedom = None
        if calibration == "jackknife" and df and np.isfinite(g).all():
            statistic, freedom, pvalue = _jackknifed(g, equations, statistic)
        elif calibration == "bootstrap" and np.isfinite(g).all():
            resampled = mean_statistics(g, equations, reps=reps, rng=rng, n_jobs=n_jobs)
            pvalue, error = simulated_pvalue(resampled, statistic)
        else:
            pvalue = float(chdtrc(df, statistic)) if df else 1.0
        multiplier, tilts = solution.multiplier, solution.tilts
        if solution.value == math.inf:
            multiplier, tilts = multiplier * np.nan, tilts * np.nan
        else:
            multiplier = equations.multiplier(values, multiplier)
    return RatioTest(
        name=f"Empirical likelihood ratio test ({calibration})",
        statistic=statistic,
        pvalue=pvalue,
        df=df,
        df_residual=freedom,
        pvalue_se=error,
        multiplier=read_only(multiplier),
        _tilts=tilts,
        _sampling=sampling,
        _given=equations.given,
    )


def _jackknifed(
    g: FloatArray, equations: Equations, ratio: float
) -> tuple[float, float | None, float]:
    """The F statistic, its second degrees of freedom and its p-value, as for means."""
    sampling, transform = equations.sampling, dual.whitening(g, equations.share)
    assert transform is not None
    law = Reference.of_mean(transform @ g, sampling)
    if math.isnan(law.scale):
        raise EstimationError(
            f"{sampling.unit_count} independent units are too few to test {law.df} equations."
        )
    if ratio > (ceiling := SATURATED * sampling.nobs):
        spread = centred(white := transform @ g, sampling)
        mean, variance = white @ equations.share, (spread * equations.share) @ spread.T
        ratio = max(sampling.nobs * float(mean @ np.linalg.lstsq(variance, mean)[0]), ceiling)
    return law.scale * ratio, law.df_residual, law.pvalue(ratio)


def _values(equations: Equations, theta: object) -> FloatArray:
    held = equations.parts[0].checked(theta, "theta")
    if len(held) < len(names := equations.parts[0].names):
        raise InputError(
            f"theta needs a value for each of {', '.join(names)}. To test some with the others "
            "free, use a fit's test()."
        )
    return np.array([held[index] for index in sorted(held)])
