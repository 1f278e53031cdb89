"""The model's own interval from `mle`, where the model is right and the sample small."""

import numpy as np
from scipy import special, stats

import rootn as rn
from benchmarks.atlas.settings import Parameter, Quantity, Setting, Width, measure


def predictors(rng, size, count):
    """A table of normal predictors x1, x2, ..., and the formula's right side."""
    table = {f"x{j + 1}": rng.standard_normal(size) for j in range(count)}
    return table, " + ".join(table)


def regress(family, size, count, respond, slope=0.5, intercept=1.0, formulas=None, **options):
    """``respond(eta, rng)`` gives the response, or a dict of it and further columns."""

    def fit(rng):
        table, right = predictors(rng, size, count)
        drawn = respond(intercept + slope * table["x1"], rng)
        table |= drawn if isinstance(drawn, dict) else {"y": drawn}
        return rn.mle(rn.regression(f"y ~ {right}", family, formulas=formulas), table, **options)

    return fit


def sample(family, law, size, **options):
    return lambda rng: rn.mle(family, law.rvs(size, random_state=rng), **options)


def normal(eta, rng):
    return eta + rng.standard_normal(len(eta))


def gamma(eta, rng):
    return rng.gamma(2, np.exp(eta) / 2)


def negative_binomial(size):
    return lambda eta, rng: rng.negative_binomial(size, size / (size + np.exp(eta)))


def logistic(eta, rng):
    return rng.binomial(1, special.expit(eta))


def censored(times, limits):
    return {"y": np.minimum(times, limits), "failed": times <= limits}


def censored_weibull(eta, rng):
    """Shape 1.5; about 45% are censored at random."""
    return censored(np.exp(eta) * rng.weibull(1.5, len(eta)), rng.exponential(3.7, len(eta)))


def _censored_lognormal(eta, rng):
    """About 56% are censored at random."""
    return censored(np.exp(normal(eta, rng)), rng.exponential(3.0, len(eta)))


def _type_one(rng):
    table = censored(2 * rng.weibull(1.5, 30), 2 * (-np.log(0.78)) ** (1 / 1.5))
    return rn.mle("weibull_min", table, event="failed", cov_type="model")


def _four_groups(rng):
    table = {"group": np.repeat(list("abcd"), 3), "y": rng.weibull(1.5, 12)}
    return rn.mle(rn.regression("y ~ group", "weibull_min"), table, cov_type="model")


def _changing_spread(eta, rng):
    return eta + np.exp(0.6 * (eta - 1)) * rng.standard_normal(len(eta))


def _trend(rng):
    year = np.linspace(-1, 1, 40)
    table = {"year": year, "y": year + stats.genextreme.rvs(-0.1, size=40, random_state=rng)}
    return rn.mle(rn.regression("y ~ year", "genextreme"), table, cov_type="model")


def _inspected(rng):
    times = np.arange(0, 4.5, 0.5)
    cell = np.searchsorted(times, 2 * rng.weibull(1.5, 30))
    ends = np.append(times, np.inf)
    return rn.mle("weibull_min", lower=ends[cell - 1], upper=ends[cell], cov_type="model")


def _inflated(rng):
    return rn.mle("zero_inflated_poisson", rng.poisson(3, 30) * (rng.random(30) > 0.3), **MODEL)


def _century(p):
    loc = p["loc"] if "loc" in p else p["Intercept"] + p["year"]
    return loc + p["scale"] * (1 - (-np.log(0.99)) ** p["c"]) / p["c"]


def _return_level(xi, size):
    fit = sample("genextreme", stats.genextreme(-xi), size, **MODEL)
    level = Quantity.derived("100-year level", _century, c=-xi, loc=0.0, scale=1.0)
    return _row(f"GEV, ξ = {xi:g}, n = {size}", fit, level)


def _row(name, fit, *quantities):
    positive = "scale", "mean", "a", "c", "10% quantile", "predicted mean", "n"
    return Setting(name, fit, quantities, 93.3, 96.7, 3.9, Width.against("profile", 1.55, positive))


MODEL = {"cov_type": "model"}
SLOPE = Parameter("x1", 0.5)
SETTINGS = [
    _row("normal, n = 5", sample("norm", stats.norm(), 5, **MODEL), Parameter("loc", 0)),
    _row(
        "linear, n = 20, p = 5",
        regress("norm", 20, 5, normal, **MODEL),
        SLOPE,
        Parameter("scale", 1),
    ),
    _row(
        "lognormal, n = 8",
        sample("lognorm", stats.lognorm(1), 8, **MODEL),
        Quantity.derived("mean", lambda p: p["scale"] * np.exp(p["s"] ** 2 / 2), s=1, scale=1),
    ),
    _row("gamma, n = 10", sample("gamma", stats.gamma(2), 10, **MODEL), Parameter("a", 2)),
    _row(
        "gamma, n = 5",
        sample("gamma", stats.gamma(2), 5, **MODEL),
        Quantity.derived("mean", lambda p: p["a"] * p["scale"], a=2, scale=1),
    ),
    _row(
        "Weibull, n = 10",
        sample("weibull_min", stats.weibull_min(1.5), 10, **MODEL),
        Parameter("c", 1.5),
    ),
    _row(
        "Weibull, n = 5",
        sample("weibull_min", stats.weibull_min(1.5), 5, **MODEL),
        Quantity.derived(
            "10% quantile", lambda p: p["scale"] * (-np.log(0.9)) ** (1 / p["c"]), c=1.5, scale=1
        ),
    ),
    _row("Weibull, four groups of three", _four_groups, Parameter("group[T.b]", 0)),
    _row(
        "gamma, n = 20, p = 3",
        regress("gamma", 20, 3, gamma, **MODEL),
        SLOPE,
        Quantity.derived(
            "predicted mean", lambda p: np.exp(p["Intercept"] + p["x1"]), Intercept=1, x1=0.5
        ),
    ),
    _row(
        "normal with a formula for its scale, n = 30",
        regress("norm", 30, 1, _changing_spread, formulas={"scale": "~ x1"}, **MODEL),
        Parameter("scale~x1", 0.3),
    ),
    _row(
        "negative binomial, n = 30, p = 3",
        regress("nbinom", 30, 3, negative_binomial(2), intercept=1.5, **MODEL),
        SLOPE,
        Parameter("n", 2),
    ),
    _row(
        "logistic, n = 40, p = 4",
        regress("bernoulli", 40, 4, logistic, 1.0, 0.0, **MODEL),
        Parameter("x1", 1),
    ),
    _row("Weibull, n = 30, 78% censored at one time", _type_one, Parameter("scale", 2)),
    _row(
        "Weibull, n = 30, p = 3, 45% censored",
        regress("weibull_min", 30, 3, censored_weibull, event="failed", **MODEL),
        SLOPE,
        Parameter("c", 1.5),
    ),
    _row(
        "lognormal, n = 20, p = 2, 56% censored",
        regress("lognorm", 20, 2, _censored_lognormal, event="failed", **MODEL),
        SLOPE,
    ),
    *(_return_level(xi, size) for xi, size in ((0.1, 25), (0.1, 50), (-0.2, 25), (-0.4, 25))),
    _row(
        "GEV with a trend, ξ = 0.1, n = 40",
        _trend,
        Quantity.derived("last 100-year level", _century, c=-0.1, Intercept=0, year=1, scale=1),
    ),
    Setting(
        "beta, n = 30",
        sample("beta", stats.beta(2, 5), 30),
        [Parameter("a", 2), Parameter("b", 5)],
        93.5,
    ),
    Setting(
        "t, n = 30",
        sample("t", stats.t(4), 30),
        [Parameter("df", 4), Parameter("loc", 0), Parameter("scale", 1)],
        93.5,
    ),
    Setting(
        "generalized Pareto, n = 30",
        sample("genpareto", stats.genpareto(0.2), 30, fixed={"loc": 0}),
        [Parameter("c", 0.2), Parameter("scale", 1)],
        93.5,
    ),
    Setting(
        "zero-inflated Poisson, n = 30", _inflated, [Parameter("pi", 0.3), Parameter("mu", 3)], 93.5
    ),
    Setting(
        "Weibull, n = 30, inspected at intervals",
        _inspected,
        [Parameter("c", 1.5), Parameter("scale", 2)],
        93.5,
    ),
]


def run(quick):
    return measure(SETTINGS, quick)
