"""A maximum likelihood fit with every parameter's default interval, against the fastest peers.

Each peer gives less: Wald's limits at most, except for iminuit's profiles.
"""

import os
import timeit
import tracemalloc
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

import rootn as rn
from benchmarks.harness import Row, faster, race, within


def table_of(family, size, width, clusters=None):
    """Normal predictors, and a response that follows the family."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((width, size))
    eta = 0.3 + np.linspace(-1, 1, width) @ x / np.sqrt(width)
    table = pd.DataFrame({f"x{j}": column for j, column in enumerate(x)})
    formula = "y ~ " + " + ".join(table.columns)
    if family == "poisson":
        table["y"] = rng.poisson(np.exp(eta))
    elif family == "bernoulli":
        table["y"] = rng.binomial(1, special.expit(eta))
    elif family == "weibull_min":
        life, watched = np.exp(eta) * rng.weibull(1.5, size), rng.exponential(3, size)
        table["y"], table["failed"] = np.minimum(life, watched), life <= watched
    else:
        table["g"] = rng.integers(clusters, size=size)
        table["y"] = eta + rng.standard_normal(clusters)[table["g"]] + rng.standard_normal(size)
    return formula, table


def whole_result(formula, family, table, **options):
    fit = rn.mle(rn.regression(formula, family), table, **options)
    return fit.params, fit.conf_int()


def _compared(task, ours, theirs, target, limits=0.02):
    """Both give estimates and limits, which must agree to those shares of the intervals' widths."""
    (time, (params, ends)), (peer, (other, its_ends)) = race(ours, theirs)
    widths = np.diff(ends)
    np.testing.assert_allclose((params - other) / widths[:, 0], 0, atol=0.01, err_msg=task)
    if its_ends is not None:
        np.testing.assert_allclose((ends - its_ends) / widths, 0, atol=limits, err_msg=task)
    return faster(task, time, peer, target)


def _wald(params, errors):
    return np.asarray(params), np.asarray(params)[:, None] + np.outer(errors, [-1.96, 1.96])


def against_glum(family, size, width, target):
    from glum import GeneralizedLinearRegressor

    formula, table = table_of(family, size, width)
    x, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()  # Its quickest input.

    def theirs():
        name = "binomial" if family == "bernoulli" else family
        model = GeneralizedLinearRegressor(family=name, alpha=0)
        model.fit(x, y, store_covariance_matrix=True)
        return _wald(
            np.r_[model.intercept_, model.coef_], model.covariance_matrix_.diagonal() ** 0.5
        )

    task = f"{family} regression, {size:,} × {width}, against glum"
    return _compared(task, lambda: whole_result(formula, family, table), theirs, target)


def many_levels(levels, size):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.integers(levels, size=size), "x": rng.standard_normal(size)})
    table["y"] = rng.poisson(np.exp(1 + rng.normal(0, 0.3, levels)[table["g"]] + 0.2 * table["x"]))

    def theirs():
        result = smf.glm("y ~ C(g) + x", table, family=sm.families.Poisson()).fit()
        return result.params.to_numpy(), result.conf_int().to_numpy()

    task = f"poisson regression, {levels} levels, n = {size:,}, against statsmodels"
    # The jackknife of a level's twenty rows may well be wider than the model's interval.
    return _compared(task, lambda: whole_result("y ~ C(g) + x", "poisson", table), theirs, 0.5, 0.3)


def small_logistic():
    import statsmodels.formula.api as smf

    formula, table = table_of("bernoulli", 200, 4)

    def theirs():
        result = smf.logit(formula, table).fit(disp=0)
        return result.params.to_numpy(), result.conf_int().to_numpy()

    task = "bernoulli regression, 200 × 4, against statsmodels"
    return _compared(task, lambda: whole_result(formula, "bernoulli", table), theirs, 1, 0.05)


def clustered(size, clusters):
    import pyfixest

    formula, table = table_of("norm", size, 10, clusters)

    def ours():
        params, limits = whole_result(formula, "norm", table, cluster="g")
        return params[:-1], limits[:-1]

    def theirs():
        result = pyfixest.feols(formula, table, vcov={"CRV1": "g"})
        return result.coef().to_numpy(), result.confint().to_numpy()

    task = f"linear regression, {size:,} × 10, {clusters:,} clusters, against pyfixest"
    return _compared(task, ours, theirs, 1)


def censored(size):
    from lifelines import WeibullAFTFitter

    formula, table = table_of("weibull_min", size, 5)

    def ours():
        params, limits = whole_result(formula, "weibull_min", table, event="failed")
        return params[:-1], limits[:-1]

    def theirs():
        model = WeibullAFTFitter().fit(table, "y", "failed")
        order = ["Intercept", *table.columns[:5]]
        return _wald(model.params_["lambda_"][order], model.standard_errors_["lambda_"][order])

    task = f"censored weibull_min regression, {size:,} × 5, against lifelines"
    return _compared(task, ours, theirs, 3)


def small_weibull(method, target):
    from iminuit import Minuit

    x = stats.weibull_min(1.7, scale=3).rvs(100, random_state=0)

    def ours():
        fit = rn.mle("weibull_min", x)
        return fit.params, fit.conf_int(method=method)

    def cost(shape, scale):
        log = np.log(x / scale)
        return -(np.log(shape / scale) + (shape - 1) * log - np.exp(shape * log)).sum()

    def theirs():
        minuit = Minuit(cost, 1.28 / np.log(x).std(), x.mean())
        minuit.errordef, minuit.limits = Minuit.LIKELIHOOD, (1e-9, None)
        errors = minuit.migrad().minos(cl=0.95).merrors.values()
        params = np.array(minuit.values)
        return params, params[:, None] + [(each.lower, each.upper) for each in errors]

    task = f"weibull_min, n = 100, {method or 'default'} limits, against iminuit with MINOS"
    return _compared(task, ours, theirs, target, 0.005 if method else 0.05)


def long_gamma(size):
    x = stats.gamma(2.5, scale=3).rvs(size, random_state=0)

    def ours():
        fit = rn.mle("gamma", x)
        return fit.params, fit.conf_int()

    def theirs():
        return np.delete(stats.gamma.fit(x, floc=0), 1), None

    return _compared(f"gamma, n = {size:,}, against scipy's bare fit", ours, theirs, 0.33)


def _traced(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(task, family, small, large, **options):
    """``small`` and ``large`` are the arguments of `table_of` that follow the family."""
    cases = [table_of(family, *sizes) for sizes in (small, large)]
    calls = [lambda c=case: whole_result(c[0], family, c[1], **options) for case in cases]
    (short, _), (long, _) = race(*calls, seconds=0.3)
    yield within(f"{task}: time", long, short, 13)
    ratio = _traced(calls[1]) / _traced(calls[0])
    yield Row(f"{task}: memory", f"{ratio:.3g}×", "≤ 11×", ratio <= 11)


def two_cores(family, size):
    """By the clock, so on a quiet machine."""
    formula, table = table_of(family, size, 10)
    best = {"1": np.inf, "2": np.inf}
    for threads in [*best] * 6:
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=threads, NUMBA_NUM_THREADS=threads):
            took = timeit.timeit(lambda: whole_result(formula, family, table), number=1)
        best[threads] = min(best[threads], took)
    one, two = best.values()
    return faster(f"{family} regression, {size:,} × 10, two cores against one", two, one, 1.5)


def run(quick):
    big = 100_000 if quick else 1_000_000
    with warnings.catch_warnings(action="ignore"):
        for family in ("bernoulli", "poisson"):
            yield against_glum(family, big, 10, 1.2)
            yield against_glum(family, big // 10, 50, 1)
        yield many_levels(*((100, 2000) if quick else (500, 10_000)))
        yield small_logistic()
        yield clustered(big, big // 100)
        yield censored(big // 10)
        yield small_weibull(None, 0.5)
        yield small_weibull("profile", 1)
        yield long_gamma(big)
        yield from growth("ten times the rows", "poisson", (big // 10, 10), (big, 10))
        sizes = [(size, 10, size // 100) for size in (big // 10, big)]
        yield from growth("ten times the clusters", "norm", *sizes, cluster="g")
    for family in ("bernoulli", "poisson"):
        yield two_cores(family, big)
