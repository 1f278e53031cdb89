"""Scipy's families and a user's own, with one law or with one for each row."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.stats._distr_params import distcont, distdiscrete

import rootn as rn
from rootn.models.families import BUILT_IN, as_family

LEFT_OUT = {*BUILT_IN, "levy_stable", "studentized_range", "poisson_binom", "vonmises"}
EXAMPLES = [
    *((name, shapes) for name, shapes in distcont + distdiscrete if isinstance(name, str)),
    ("nct", (0.7, 6.0)),
    ("nct", (300.0, -2.0)),
    ("ncx2", (0.5, 40.0)),
    ("ncx2", (3.0, 0.0)),
    ("truncnorm", (30.0, 31.0)),
]
ROWS = np.linspace(0, 1, 40)
LEVELS = np.array([[1e-6], [0.03], [0.5], [0.9], [1 - 1e-6]])


@pytest.fixture(autouse=True)
def _as_the_estimators_call():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(("name", "shapes"), [case for case in EXAMPLES if case[0] not in LEFT_OUT])
def test_densities_are_scipys(name, shapes):
    law, family = getattr(stats, name), as_family(name)
    exact = law.logpmf if family.discrete else law.logpdf
    theta = (*shapes, 2.0) if family.discrete else (*shapes, 2.0, 3.0)
    x = np.append(law.rvs(*theta, size=8, random_state=0), [-1e3, 4.0, 4.0, 5.0])[
        : 8 + 4 * (name[0] != "n")
    ]
    many = family.logpdf(np.tile(x, (30, 1)), theta)
    assert_allclose(many, np.tile(exact(x, *theta), (30, 1)), rtol=1e-6, atol=1e-6)
    assert_allclose(family.logpdf(x[:8], theta), exact(x[:8], *theta), rtol=1e-6, atol=1e-6)
    whole = [
        p.role == "integer" or (family.discrete and p.role == "loc") for p in family.parameters
    ]
    shrink = np.linspace(0.9, 1, 8)
    rows = [value if held else value * shrink for value, held in zip(theta, whole, strict=True)]
    expected = np.tile(exact(x[:8], *rows), (2, 1))
    assert_allclose(family.logpdf(np.tile(x[:8], (2, 1)), rows), expected, rtol=1e-6, atol=1e-6)
    if name != "pearson3":  # Scipy gives it the whole line.
        assert_allclose(
            np.broadcast_arrays(*family.support(rows), shrink)[:2],
            [end + 0 * shrink for end in law.support(*rows)],
        )


def test_a_distribution_of_the_users_own_class():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x, a):
            return np.array([power * at ** (power - 1) for at, power in zip(x, a, strict=True)])

    x = np.array([0.2, 0.5, 1.5])
    found = as_family(Ramp(a=0, b=1, name="nct")).logpdf(x, (3.0, 0.0, 1.0))
    assert_allclose(found, stats.powerlaw.logpdf(x, 3))


def laplace(x, m, s):
    return -np.abs(x - m) / s - np.log(2 * s)


LOC_SCALE = {"m": None, "s": (0, None)}
OWN = {
    "kinked": (rn.Family(laplace, LOC_SCALE), stats.laplace, (5 * ROWS, 0.5 + ROWS)),
    "narrow": (rn.Family(stats.norm.logpdf, LOC_SCALE), stats.norm, (100 * ROWS, 0.01)),
    "for scalars": (
        rn.Family(lambda x, m, s: -math.log(math.pi * s) - np.log1p(((x - m) / s) ** 2), LOC_SCALE),
        stats.cauchy,
        (ROWS.round(1), 1 + ROWS.round(1)),
    ),
    "wrong for arrays": (
        rn.Family(lambda x, m, s: stats.logistic.logpdf(x, np.max(m), s), LOC_SCALE),
        stats.logistic,
        (ROWS.round(), 2.0),
    ),
    "moving end": (
        rn.Family(
            lambda x, m, s: (m - x) / s - np.log(s),
            LOC_SCALE,
            support=lambda m, s: (float(m), None),
        ),
        stats.expon,
        (ROWS, 1 + ROWS),
    ),
    "two ends": (
        rn.Family(stats.beta.logpdf, {"a": (0, None), "b": (0, None)}, support=(0, 1)),
        stats.beta,
        (0.5 + 3 * ROWS, 2.0),
    ),
    "counts": (
        rn.Family(
            lambda x, mu: x * np.log(mu) - mu - special.gammaln(x + 1),
            {"mu": (0, None)},
            discrete=True,
        ),
        stats.poisson,
        (0.5 + 60 * ROWS,),
    ),
}


@pytest.mark.parametrize("case", OWN)
def test_a_users_family_with_a_law_for_each_row(case):
    family, law, theta = OWN[case]
    x = law.ppf(LEVELS, *theta)
    family = family.fitted_to(x[2])
    exact = law.logpmf if family.discrete else law.logpdf
    assert_allclose(family.logpdf(x, theta), exact(x, *theta), atol=1e-9)
    assert_allclose(family.support(theta)[0], law.support(*theta)[0])
    assert family.proper(theta)
    assert_allclose(family.log_tail(x, theta, upper=True), law.logsf(x, *theta), atol=1e-5)
    assert_allclose(family.log_tail(x[1], theta, upper=False), law.logcdf(x[1], *theta), atol=1e-5)
    assert (
        family.log_tail(np.array([[-np.inf], [np.inf]]), theta, upper=True).T.round(9)
        == [0, -np.inf]
    ).all()
    found = family.quantile(LEVELS, 1 - LEVELS, theta)
    assert_allclose(law.cdf(found, *theta), law.cdf(x, *theta), atol=2e-4)
    drawn = family.draw(theta, len(ROWS), np.random.default_rng(0))
    uniform = np.random.default_rng(0).random(len(ROWS))
    assert_allclose(law.cdf(drawn, *theta), law.cdf(law.ppf(uniform, *theta), *theta), atol=2e-4)


def test_a_density_is_proper_only_where_it_integrates_to_one():
    family = rn.Family(
        lambda x, p, s: np.log(p / s) - x / s, {"p": (0, 2), "s": (0, None)}, support=(0, None)
    )
    assert family.proper((1.0, 3.0))
    assert family.proper((1.0, 1e-7))
    assert not family.proper((0.995, 3.0))
    assert not family.proper((np.array([1, 1, 1.01]), 3.0))
    assert rn.Family(stats.norm.logpdf, LOC_SCALE).proper((500.0, 1e-3))


def test_a_namesake_of_the_normal_is_not_taken_for_it():
    def by_variance(x, mean, variance):
        return stats.norm.logpdf(x, mean, np.sqrt(variance))

    x = np.random.default_rng(0).normal(size=30)
    family = rn.Family(by_variance, {"mean": (None, None), "variance": (0, None)}, name="norm")
    exact = 30 * x.var() / stats.chi2.ppf([0.975, 0.025], 29)
    assert_allclose(rn.mle(family, x).conf_int()[1], exact, rtol=0.005)
    assert family.name == "norm"


def test_a_namesake_of_the_binomial_needs_no_trials():
    def of_twelve(x, p):
        return stats.binom.logpmf(x, 12, p)

    family = rn.Family(of_twelve, {"p": (0, 1)}, discrete=True, support=(0, 12), name="binom")
    assert_allclose(rn.mle(family, [2, 3, 5, 6]).predict(), 4, rtol=1e-6)
    fit = rn.mle(rn.regression("y ~ g", family), {"y": [2, 4, 5, 7], "g": list("aabb")})
    assert_allclose(fit.predict({"g": ["a", "b"]}), [3, 6], rtol=1e-6)


def test_a_scipy_subclass_under_a_built_in_name_keeps_its_own_intervals():
    class Logistic(stats.rv_continuous):
        def _pdf(self, x):
            return special.expit(x) * special.expit(-x)

    assert "exact" not in rn.mle(Logistic(name="norm"), [0.3, -1.2, 2.5, 0.9, 0.1]).interval_methods


def test_the_tails_of_a_scipy_family_that_takes_only_vectors():
    chances, theta = np.array([[0.01, 0.3], [0.6, 0.99]]), (1.25, 0.5, np.array([0, 0.5]), 2.0)
    x = stats.norminvgauss.ppf(chances, *theta)
    tails = as_family("norminvgauss").log_tail(x, theta, upper=True)
    np.testing.assert_allclose(tails, np.log1p(-chances), atol=1e-6)
