"""Every family is a regression."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import rootn as rn
from benchmarks.coverage.divergence import regression_study
from rootn.models.families import BUILT_IN
from tests.divergence import oracle
from tests.divergence.families import LAWS, Mixed, density, drawn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RAYLEIGH = rn.Family(
    lambda x, s: np.log(x / s**2) - x**2 / (2 * s**2), {"s": (0, None)}, support=(0, None)
)
POISSON = rn.Family(
    lambda x, mu: x * np.log(mu) - mu - special.gammaln(x + 1), {"mu": (0, None)}, discrete=True
)


def fitted(name, formula, table, estimator=rn.min_divergence, **options):
    model = rn.regression(formula, name, trials=12 if name == "binom" else None)
    return estimator(model, table, fixed={"loc": 0} if name == "genpareto" else None, **options)


def spoiled(name, table):
    wild = {"bernoulli": 0, "binom": 0, "beta": 0.01}.get(name, 1000)
    return table | {"y": np.where(np.arange(len(table["y"])) < 6, wild, table["y"])}


def power_integrals(law):
    """∫f^1.5 for each row's law, by brute force."""
    if hasattr(law.parts[1] if isinstance(law, Mixed) else law, "pmf"):
        return np.sum(density(law, np.arange(400.0)[:, None]) ** 1.5, axis=0)
    if isinstance(law, Mixed):
        y = np.linspace(-8, 16, 300)[:, None]
        return integrate.trapezoid(density(law, y) ** 1.5, y, axis=0)
    p = special.expit(np.linspace(-22, 22, 89))[:, None]
    return np.sum(0.5 * p * (1 - p) * law.pdf(law.ppf(p)) ** 0.5, axis=0)


def assert_minimises(fit, law_at, y):
    def criterion(params):
        law = law_at(*params)
        return np.mean(power_integrals(law) - 3 * density(law, y) ** 0.5)

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-7)
    slopes = oracle.slopes(criterion, fit.params, 1e-3 * fit.se)
    # A move of one standard error changes the criterion by about 1/n of its size.
    assert np.abs(slopes * fit.se * len(y) / fit.divergence).max() < 1e-3


def test_no_family_is_left_out():
    assert LAWS.keys() == BUILT_IN.keys()


@pytest.mark.parametrize("name", [name for name in LAWS if name != "uniform"])
def test_a_regression_minimises_the_definition(name):
    table = spoiled(name, drawn(name, 0))
    fit = fitted(name, "y ~ x", table)
    law = LAWS[name][0]
    assert_minimises(fit, lambda a, b, *rest: law(a + b * table["x"], *rest), table["y"])
    assert np.abs((fit.params - [1.5, 0.4, *LAWS[name][1]]) / fit.se)[:2].max() < 3.5
    assert name == "bernoulli" or set(range(6)) <= set(fit.discounted()["row"])
    assert ((fit.efficiency > 0) & (fit.efficiency <= 1)).all()
    assert np.abs(fit.influence().mean(axis=0) / fit.se).max() < 1e-4


def test_a_uniform_band_leaves_out_the_wild_rows():
    table = spoiled("uniform", drawn("uniform", 0, 40))
    fit = fitted("uniform", "y ~ x", table)
    assert set(range(6)) <= set(fit.discounted()["row"])
    assert fit.divergence <= (1 - 3 * 34 / 40) / np.sqrt(2)  # The truth's.


@pytest.mark.parametrize("name", LAWS)
def test_a_sample_is_a_regression_on_a_constant(name):
    table = spoiled(name, drawn(name, 1, 100, slope=0))
    options = {
        "binom": {"fixed": {"n": 12}},
        "uniform": {"free": ["loc"]},
        "genpareto": {"fixed": {"loc": 0}},
    }
    sample = rn.min_divergence(name, table["y"], **options.get(name, {}))
    line = fitted(name, "y ~ 1", table)
    assert line.divergence == pytest.approx(sample.divergence, rel=1e-7, abs=1e-14)
    assert line.flags == sample.flags
    y = table["y"]
    assert line.distribution.cdf(y) == pytest.approx(sample.distribution.cdf(y), abs=1e-5)


def test_other_members_serve_a_regression_on_a_constant():
    y = drawn("poisson", 2, slope=0)["y"]
    sample = rn.min_divergence("poisson", y, divergence="hellinger")
    line = fitted("poisson", "y ~ 1", {"y": y}, divergence="hellinger")
    assert np.exp(line.conf_int()) == pytest.approx(sample.conf_int())


@pytest.mark.parametrize(("name", "value"), [("poisson", 0), ("bernoulli", 1)])
def test_counts_all_at_one_end_are_a_boundary_fit_of_either_kind(name, value):
    sample, line = rn.min_divergence(name, [value] * 20), fitted(name, "y ~ 1", {"y": [value] * 20})
    inverse = np.exp if name == "poisson" else special.expit
    assert line.flags == sample.flags == ("boundary",)
    assert inverse(line.conf_int()) == pytest.approx(sample.conf_int(), rel=1e-4)


@pytest.mark.parametrize("name", LAWS)
def test_the_likelihood_member_of_a_regression_is_the_mle(name):
    table = drawn(name, 3, 80)
    theirs = fitted(name, "y ~ x", table, rn.mle, cov_type="sandwich")
    ours = fitted(name, "y ~ x", table, alpha=0, cov_type="sandwich")
    assert ours.params == pytest.approx(theirs.params, rel=1e-6)
    assert ours.se == pytest.approx(theirs.se, rel=1e-5, nan_ok=True)
    assert -80 * ours.divergence == pytest.approx(theirs.loglik)


# A family, its options, its law given the linear predictor, x and the rest, and the rest's truth.
OTHERS = {
    "log link": ("norm", {"link": "log"}, lambda e, x, s: stats.norm(np.exp(e), s), [0.5]),
    "identity": ("poisson", {"link": "identity"}, lambda e, x: stats.poisson(e), []),
    "probit": ("bernoulli", {"link": "probit"}, lambda e, x: stats.bernoulli(special.ndtr(e)), []),
    "scale": (
        "norm",
        {"formulas": {"scale": "~ x"}},
        lambda e, x, c, d: stats.norm(e, np.exp(c + d * x)),
        [-0.5, 0.8],
    ),
    "shape": (
        "weibull_min",
        {"formulas": {"c": "~ x"}},
        lambda e, x, c, d: stats.weibull_min(np.exp(c + d * x), scale=np.exp(e)),
        [1, 0.4],
    ),
    "size": (
        "nbinom",
        {"formulas": {"n": "~ x"}},
        lambda e, x, c, d: stats.nbinom(n := np.exp(c + d * x), n / (n + np.exp(e))),
        [0.5, 0.1],
    ),
    "scipy's": ("hypsecant", {}, lambda e, x, s: stats.hypsecant(e, s), [0.5]),
    "scipy's scale": ("maxwell", {}, lambda e, x: stats.maxwell(scale=np.exp(e)), []),
    "own": (RAYLEIGH, {}, lambda e, x: stats.rayleigh(scale=np.exp(e)), []),
    "own counts": (POISSON, {}, lambda e, x: stats.poisson(np.exp(e)), []),
}


@pytest.mark.parametrize("case", OTHERS)
def test_links_formulas_and_other_families(case):
    family, options, law, rest = OTHERS[case]
    rng, x = np.random.default_rng(4), np.linspace(-1, 1, 400 if case == "size" else 100)
    table = spoiled(family, {"x": x, "y": law(1.2 + 0.4 * x, x, *rest).rvs(random_state=rng)})
    table["x"] = x = np.r_[np.linspace(-1, 1, 6), x[6:]]
    fit = rn.min_divergence(rn.regression("y ~ x", family, **options), table)
    assert_minimises(fit, lambda a, b, *others: law(a + b * x, x, *others), table["y"])


@pytest.mark.parametrize(
    "name", ["gamma", "weibull_min", RAYLEIGH], ids=["gamma", "weibull", "own"]
)
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_of_a_positive_response_do_not_matter(name, unit):
    table = spoiled("gamma", drawn("gamma", 5, 60))
    plain = fitted(name, "y ~ x", table)
    fit = fitted(name, "y ~ x", {"x": table["x"] * unit, "y": table["y"] * unit})
    assert fit.params[0] == pytest.approx(plain.params[0] + np.log(unit))
    assert fit.conf_int()[1] * unit == pytest.approx(plain.conf_int()[1], rel=1e-4)


@pytest.mark.parametrize("name", ["gamma", "weibull_min"])
def test_responses_fifty_times_too_large_move_no_parameter_by_a_standard_error(name):
    assert regression_study(name, 15)[0] < 1


def test_a_gamma_regression_has_every_table_and_plot():
    table = drawn("gamma", 6, 60)
    table["y"][:2] = 0, 900
    fit = fitted("gamma", "y ~ x", table, alpha="auto")
    assert fit.alpha > 0
    assert "outside_support" in fit.flags
    assert fit.discounted()["row"].tolist()[:2] == [0, 1]
    clean = fitted("gamma", "y ~ x", {name: own[2:] for name, own in table.items()}, rn.mle)
    grid = fit.grid(alphas=[0], without=[0, 1])
    assert (grid["flags"] == "no estimate").all()
    assert grid["estimate_without"].to_numpy() == pytest.approx(clean.params)
    for kind in ("fit", "qq", "weights"):
        assert fit.plot(kind=kind).has_data()
    assert fit.plot(kind="influence", names="x").has_data()
    study = fitted("gamma", "y ~ x", table).check(reps=20, rng=0, alternatives=False)
    assert study.tidy()["coverage"].min() > 0.7


def test_a_level_without_events_has_one_limit_and_leaves_the_rest_alone():
    group = np.arange(60) % 3
    y = np.random.default_rng(7).poisson(4, 60) * (group != 1)
    fit = fitted("poisson", "y ~ C(g)", {"g": group, "y": y})
    rest = fitted("poisson", "y ~ C(g)", {"g": group[group != 1], "y": y[group != 1]})
    assert fit.flags == ("separated",)
    assert fit.params == pytest.approx([rest.params[0], -np.inf, rest.params[1]])
    low, high = fit.conf_int()[1]
    # Twenty zeros have a chance of 5% at a mean of 0.15.
    assert low == -np.inf
    assert 0.15 < np.exp(fit.params[0] + high) < 0.6
