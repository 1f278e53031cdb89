"""Empirical likelihood against statsmodels and R's gmm, through the public calls."""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.emplike.descriptive import DescStat

import rootn as rn
from benchmarks.harness import Row, duration, faster, peak_memory, race

MEAN = np.exp(0.125)
GEL = """
suppressMessages(library(gmm))
d <- read.csv(commandArgs(TRUE)[1])
fit <- function() {
  start <- coef(tsls(y ~ a + b, ~ b + z1 + z2 + z3, data = d))
  f <- gel(y ~ a + b, ~ b + z1 + z2 + z3, tet0 = start, data = d, optfct = "nlminb", optlam = "Wu")
  c(coef(f), sqrt(diag(vcov(f))))
}
answer <- fit()
cat(min(replicate(3, sum(system.time(fit())[1:2]))), format(answer, digits = 12))
"""


def run(quick):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # Of statsmodels' return types.
        yield ratio(rng, 10**4, 8)
        if not quick:
            yield ratio(rng, 10**6, 5)
        yield interval(rng)
        yield bootstrap(rng)
        warnings.simplefilter("ignore", rn.FitWarning)
        yield from cliffs(rng)
    yield from instruments(rng)
    yield from growth(rng, *((10**5, 10**6) if quick else (10**6, 10**7)))


def ratio(rng, n, target):
    x, mean = rng.lognormal(0, 0.5, (n, 5)), np.full(5, MEAN)
    (ours, found), (peer, wanted) = race(
        lambda: rn.el_test("mean", x, mean).statistic, lambda: DescStat(x).mv_test_mean(mean)[0]
    )
    assert_allclose(found, wanted, rtol=1e-6)
    return faster(f"EL ratio, ({n:,}, 5), against statsmodels", ours, peer, target)


def interval(rng):
    x = rng.lognormal(0, 0.5, 10**4)
    (ours, found), (peer, wanted) = race(
        lambda: rn.empirical_likelihood("mean", x).conf_int()[0], lambda: DescStat(x).ci_mean()
    )
    assert_allclose(found, wanted, atol=0.01 * np.ptp(wanted))
    assert_allclose(rn.empirical_likelihood("mean", x).conf_int(method="profile")[0], wanted, 1e-6)
    return faster(
        "a mean with its default interval, n = 10,000, against statsmodels", ours, peer, 10
    )


def cliffs(rng):
    """Few rows leave a narrow hull, and many coefficients many profiles."""
    x, wide = rng.normal(size=6), {f"x{j}": rng.normal(size=2000) for j in range(49)}
    table = wide | {"y": 0.3 * sum(wide.values()) + rng.normal(size=2000)}
    tasks = {
        "Poisson regression, 6 rows": (
            rn.regression("y ~ x", "poisson"),
            {"x": x, "y": rng.poisson(np.exp(1 + x / 2))},
            1.4,
        ),
        "Cauchy sample, 5 rows": ("cauchy", rng.standard_cauchy(5), 0.7),
        "linear regression, 2,000 × 50": (rn.regression(f"y ~ {' + '.join(wide)}"), table, 0.6),
    }
    for name, (model, data, budget) in tasks.items():
        ((seconds, found),) = race(lambda m=model, d=data: rn.empirical_likelihood(m, d).tidy())
        assert ((found.conf_low < found.estimate) & (found.estimate < found.conf_high)).all()
        yield Row(
            f"{name}, fit and tidy()", duration(seconds), f"≤ {budget:g} s", seconds <= budget
        )


def bootstrap(rng):
    x, reps = rng.lognormal(0, 0.5, 100), 1000

    def loop():
        draws = rng.choice(x, (reps, len(x)))
        statistics = np.array([DescStat(draw).test_mean(x.mean())[0] for draw in draws])
        return np.mean(statistics >= DescStat(x).test_mean(MEAN)[0])

    (ours, test), (peer, wanted) = race(
        lambda: rn.el_test("mean", x, MEAN, calibration="bootstrap", reps=reps), loop
    )
    assert_allclose(test.pvalue, wanted, atol=stats.norm.isf(1e-5) * 2**0.5 * test.pvalue_se)
    return faster("1,000 resamples of 100, against a statsmodels loop", ours, peer, 50)


def instruments(rng):
    def has_gmm():
        probe = ["Rscript", "-e", "library(gmm)"]
        return subprocess.run(probe, capture_output=True).returncode == 0

    if shutil.which("Rscript") is None or not has_gmm():
        return
    table = pd.DataFrame(rng.normal(size=(10**4, 6)), columns=["z1", "z2", "z3", "b", "e", "v"])
    table["a"] = 0.5 * (table.z1 + table.z2 + table.z3 + table.e) + table.v
    table["y"] = 1 + table.a - table.b + table.e

    def fit():
        model = rn.regression("y ~ a + b", instruments="b + z1 + z2 + z3")
        found = rn.empirical_likelihood(model, table)
        return found.params, found.se

    ((ours, (params, se)),) = race(fit)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        (script := Path(folder) / "gel.R").write_text(GEL)
        output = subprocess.check_output(["Rscript", script, path], text=True)
    peer, *wanted = map(float, output.split())
    assert_allclose(params, wanted[:3], atol=1e-3 * se.min())
    assert_allclose(se, wanted[3:], rtol=1e-2)  # gel weights the rows by the probabilities.
    yield faster("instrumental variables with errors, n = 10,000, against gel", ours, peer, 20)


def growth(rng, small, large):
    x = rng.lognormal(0, 0.5, (large, 5))
    table = {"a": x[:, 1] + x[:, 2], "z1": x[:, 2], "z2": x[:, 3]}
    model = rn.regression("y ~ a", instruments="z1 + z2")
    tasks = {
        "ratio of 5 means": lambda n: rn.el_test("mean", x[:n], np.full(5, MEAN)),
        "interval of a mean": lambda n: rn.empirical_likelihood("mean", x[:n, 0]).conf_int(),
        "instrumental variables": lambda n: rn.empirical_likelihood(
            model, {name: column[:n] for name, column in table.items()}
        ).conf_int(),
        "linear regression": lambda n: rn.empirical_likelihood(
            rn.regression("y ~ a + z2"), {name: column[:n] for name, column in table.items()}
        ).conf_int(),
    }
    table["y"] = x[:, 0] + table["a"]
    for name, task in tasks.items():
        (short, _), (long, _) = race(lambda t=task: t(small), lambda t=task: t(large), seconds=0.3)
        yield linear(f"time, {name}, n = {small:,} to {large:,}", long / short, f"{long:.3g} s", 13)
    code = (
        "import numpy as np, rootn as rn\n"
        "rn.el_test('mean', np.random.default_rng(0).random(({}, 5)), [0.5] * 5)"
    )
    base, short, long = (peak_memory(code.format(n)) for n in (100, small, large))
    note = f"{(long - base) / (40 * large):.2g} times the data"
    yield linear(
        f"memory, ratio, n = {small:,} to {large:,}", (long - base) / (short - base), note, 11
    )


def linear(task, factor, note, most):
    return Row(task, f"{factor:.3g}× ({note})", f"≤ {most}×", factor <= most)
