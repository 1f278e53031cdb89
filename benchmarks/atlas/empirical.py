"""Empirical likelihood's default intervals: means, regressions, dependent rows and instruments."""

import numpy as np
from scipy import signal, special, stats

import rootn as rn
from benchmarks.atlas.dependence import clustered_table, correlated, sizes
from benchmarks.atlas.settings import Parameter, Setting, Width, measure

SLOPE, LINE = Parameter("x", 0.5), rn.regression("y ~ x")


def _mean(name, draw, truth):
    def fit(rng):
        return rn.empirical_likelihood("mean", draw(rng))

    return Setting(name, fit, [Parameter("mean", truth)], 92.5)


def _regression(name, size, draw, family="norm", predictors=1, lognormal=False):
    names = ["x", *(f"x{j}" for j in range(1, predictors))]
    model = rn.regression(f"y ~ {' + '.join(names)}", family)

    def fit(rng):
        x = rng.standard_normal((predictors, size))
        x = np.exp(x) if lognormal else x
        return rn.empirical_likelihood(model, dict(zip(names, x, strict=True), y=draw(rng, x[0])))

    return Setting(name, fit, [SLOPE], 93.5)


def _normal(rng, x):
    return 1 + 0.5 * x + rng.standard_normal(len(x))


def _clusters(count, equal):
    def fit(rng):
        return rn.empirical_likelihood(LINE, clustered_table(rng, sizes(count, equal)), cluster="g")

    return Setting(f"G = {count} {'equal' if equal else 'unequal'}", fit, [SLOPE], 93.5)


def _series(rng, size, rho):
    values = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal(size + 100))
    return values[100:]


def serial_mean(rng):
    return rn.empirical_likelihood("mean", _series(rng, 100, 0.8), serial=True)


def serial_slope(rng):
    x, error = (_series(rng, 100, np.sqrt(0.8)) for _ in range(2))
    return rn.empirical_likelihood(LINE, {"x": x, "y": 1 + 0.5 * x + error}, serial=True)


def two_strata(rng):
    """The strata are equally large, and one is sampled five times as often."""
    is_rare = np.arange(200) < 33
    x, error = rng.standard_normal((2, 200))
    y = 1 + np.where(is_rare, 1.0, 0.0) * x + error
    return rn.empirical_likelihood(
        LINE, {"x": x, "y": y}, weights=np.where(is_rare, 1 / 33, 1 / 167)
    )


def clustered_quantile(rng):
    cluster = np.repeat(np.arange(12), sizes(12, equal=False))
    return rn.empirical_likelihood(
        rn.quantile(0.75), correlated(rng, cluster, 0.3), cluster=cluster
    )


def serial_median(rng):
    return rn.empirical_likelihood(rn.quantile(0.5), _series(rng, 100, 0.8), serial=True)


def _surplus(name, g, draw, truth):
    """The search starts at the truth and stays local: it is the calibration that is measured."""

    def fit(rng):
        return rn.empirical_likelihood(g, draw(rng), start=truth, search="local")

    return Setting(f"surplus equations, {name}, n = 100", fit, [Parameter("theta", truth)], 93.5)


def _curve_and_error(data, theta):
    x, y = data
    error = y - theta**2 * x - theta * x**2
    return np.column_stack([(2 * theta * x + x**2) * error, x * error])


def _curve(rng):
    x = rng.normal(1, 1, 100)
    return x, 1.25**2 * x + 1.25 * x**2 + rng.standard_normal(100)


def instrumented_table(rng, size, count, strength):
    """Errors correlate 0.9 and have variance 0.2 + 0.8z₁². ``strength`` is E F − 1, roughly."""
    z, (error, other) = rng.standard_normal((count, size)), rng.standard_normal((2, size))
    spread = np.sqrt(0.2 + 0.8 * z[0] ** 2)
    x = np.sqrt(strength / size) * z.sum(axis=0) + spread * (0.9 * error + np.sqrt(0.19) * other)
    return {"y": 1 + 0.5 * x + spread * error, "x": x} | {f"z{j}": own for j, own in enumerate(z)}


def _two_stage(fit, quantity):
    """The limits of two-stage least squares with White's errors."""
    y, x, *z = (column - column.mean() for column in fit.table.values())
    fitted = np.transpose(z) @ np.linalg.lstsq(np.transpose(z), x)[0]
    residuals = y - x * (fitted @ y) / (fitted @ x)
    return 0.0, 2 * stats.norm.isf(0.025) * np.linalg.norm(fitted * residuals) / (fitted @ x)


def _instruments(size, count, strength, width=None):
    listed = " + ".join(f"z{j}" for j in range(count))
    model = rn.regression("y ~ x", endogenous="x", instruments=listed)

    def fit(rng):
        fitted = rn.empirical_likelihood(
            model, table := instrumented_table(rng, size, count, strength)
        )
        vars(fitted)["table"] = table
        return fitted

    name = f"instruments, n = {size}, k = {count}, F = {strength}"
    return Setting(name, fit, [SLOPE], 93.5, width=width)


SETTINGS = [
    _mean("exponential mean, n = 10", lambda rng: rng.exponential(size=10), 1.0),
    _mean("lognormal mean, n = 20", lambda rng: rng.lognormal(size=20), np.exp(0.5)),
    _regression("linear, n = 20, p = 5", 20, _normal, predictors=4),
    _regression(
        "heteroscedastic, lognormal x, n = 60",
        60,
        lambda rng, x: 1 + 0.5 * x + x * rng.standard_normal(len(x)),
        lognormal=True,
    ),
    _regression("Poisson, n = 30", 30, lambda rng, x: rng.poisson(np.exp(1 + 0.5 * x)), "poisson"),
    _regression(
        "logistic, n = 100",
        100,
        lambda rng, x: rng.binomial(1, special.expit(0.5 * x)),
        "bernoulli",
    ),
    _regression(
        "Weibull, n = 100", 100, lambda rng, x: np.exp(0.5 * x) * rng.weibull(2, 100), "weibull_min"
    ),
    _clusters(6, equal=True),
    _clusters(12, equal=False),
    _clusters(30, equal=False),
    Setting("serial mean, n = 100, ρ = 0.8", serial_mean, [Parameter("mean", 0.0)], 93),
    Setting("serial slope, n = 100, ρ = 0.8", serial_slope, [SLOPE], 93),
    Setting("two strata at 5:1, n = 200", two_strata, [SLOPE], 93),
    Setting(
        "upper quartile, G = 12 unequal",
        clustered_quantile,
        [Parameter("quantile", stats.norm.ppf(0.75))],
        93.5,
    ),
    Setting("serial median, n = 100, ρ = 0.8", serial_median, [Parameter("quantile", 0.0)], 93),
    _surplus(
        "mean equals variance",
        lambda x, theta: np.column_stack([x - theta, (x - theta) ** 2 - theta]),
        lambda rng: rng.poisson(3, 100),
        3.0,
    ),
    _surplus(
        "N(θ, θ²)",
        lambda x, theta: np.column_stack([x**2 - theta * x - theta**2, x - theta]),
        lambda rng: rng.normal(1, 1, 100),
        1.0,
    ),
    _surplus("a curve", _curve_and_error, _curve, 1.25),
    *(_instruments(100, count, strength) for count in (1, 5, 10) for strength in (0, 3, 30)),
    *(_instruments(500, count, 100, Width("2SLS", 1.15, _two_stage)) for count in (1, 10)),
]


def run(quick):
    yield from measure(SETTINGS, quick)
