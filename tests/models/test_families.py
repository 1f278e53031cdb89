import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import rootn as rn
from rootn.models.families import BUILT_IN, for_regression

THETAS = [
    ("norm", (0.3, 1.7)),
    ("logistic", (0.3, 1.7)),
    ("cauchy", (0.3, 1.7)),
    ("t", (2.5, 0.3, 1.7)),
    ("t", (900.0, 0.3, 1.7)),
    ("expon", (0.0, 1.7)),
    ("lognorm", (0.8, 0.0, 1.7)),
    ("gamma", (0.6, 0.0, 1.7)),
    ("gamma", (400.0, 0.0, 1.7)),
    ("weibull_min", (1.4, 0.0, 1.7)),
    ("fisk", (2.4, 0.0, 1.7)),
    ("beta", (1.7, 45.0, 0.0, 1.0)),
    ("gumbel_r", (0.3, 1.7)),
    ("genextreme", (-0.3, 0.3, 1.7)),
    ("genextreme", (0.0, 0.3, 1.7)),
    ("genextreme", (0.2, 0.3, 1.7)),
    ("genpareto", (0.3, 0.0, 1.7)),
    ("genpareto", (-1e-4, 0.0, 1.7)),
    ("poisson", (3.5, 0.0)),
    ("poisson", (1e6, 0.0)),
    ("geom", (0.3, 0.0)),
    ("geom", (1e-5, 0.0)),
    ("bernoulli", (0.3, 0.0)),
    ("binom", (12, 0.3, 0.0)),
    ("nbinom", (0.4, 1e-3, 0.0)),
    ("nbinom", (700.0, 0.99, 0.0)),
    ("zero_inflated_poisson", (0.2, 3.5)),
    ("zero_inflated_nbinom", (0.2, 3.5, 2.0)),
    ("normal_mixture", (0.3, -1.0, 0.2, 2.0, 1.5)),
]


def forms():
    """Each family, and its form for regressions if that is another."""
    for name, theta in THETAS:
        yield pytest.param(BUILT_IN[name], theta, id=name)
        if (form := for_regression(BUILT_IN[name], (), ["pi"] * ("zero" in name))) is not BUILT_IN[
            name
        ]:
            yield pytest.param(form, form.from_usual(theta), id=f"{name} for regression")


each_family = pytest.mark.parametrize(("family", "theta"), list(forms()))


@pytest.fixture(autouse=True)
def _as_estimators_call_them():
    with np.errstate(all="ignore"):
        yield


def points(family, theta):
    return family.freeze(theta).ppf([0.01, 0.2, 0.5, 0.75, 0.99])


@each_family
def test_densities_are_scipys(family, theta):
    x = points(family, theta)
    frozen = family.freeze(theta)
    expected = frozen.logpmf(x) if family.discrete else frozen.logpdf(x)
    assert_allclose(family.logpdf(x, theta), expected, rtol=1e-9)
    assert_allclose(family.formulas(x, theta)[0], expected, rtol=1e-9)


@each_family
def test_derivatives_match_differences(family, theta):
    x = points(family, theta)
    _, scores, bends = family.formulas(x, theta)

    def nudged(j, step):
        parameter = family.parameters[j]
        moved = parameter.unlink(parameter.link(theta[j]) + step)
        return family.formulas(x, (*theta[:j], moved, *theta[j + 1 :]))

    for row, j in enumerate(family.analytic):
        ahead, behind = nudged(j, 1e-5), nudged(j, -1e-5)
        assert_allclose(scores[row], (ahead[0] - behind[0]) / 2e-5, rtol=1e-5, atol=2e-5)
        for column in range(row + 1):
            difference = (ahead[1][column] - behind[1][column]) / 2e-5
            assert_allclose(difference, bends[row * (row + 1) // 2 + column], rtol=1e-5, atol=1e-6)


@each_family
def test_nodes_satisfy_bartletts_identities(family, theta):
    x, mass = family.nodes(theta)
    value, scores, bends = family.formulas(x, theta)
    mass = np.where(np.isfinite(value), mass, 0)

    def mean(values):
        return np.sum(mass * values, where=mass > 0)

    assert mass.sum() == pytest.approx(1, abs=1e-10)
    for row, score in enumerate(scores):
        information = mean(score**2)
        assert abs(mean(score)) < 1e-7 * np.sqrt(information)
        assert -mean(bends[row * (row + 3) // 2]) == pytest.approx(information, rel=1e-6)


@each_family
def test_tails_quantiles_and_means_are_scipys(family, theta):
    x, frozen, p = points(family, theta), family.freeze(theta), np.array([1e-6, 0.3, 0.999])
    x = np.append(x, [-np.inf, np.inf])
    assert_allclose(np.exp(family.log_tail(x, theta, upper=True)), frozen.sf(x), rtol=1e-8)
    assert_allclose(np.exp(family.log_tail(x, theta, upper=False)), frozen.cdf(x), rtol=1e-8)
    assert_allclose(family.mean(theta), frozen.mean(), rtol=1e-8)
    if not family.discrete:
        assert_allclose(frozen.cdf(family.quantile(p, 1 - p, theta)), p, rtol=1e-7)


@each_family
def test_closed_forms_match_differences_and_sums(family, theta):
    x, count = points(family, theta), len(family.analytic)

    def nudged(j, step):
        parameter = family.parameters[j]
        moved = parameter.unlink(parameter.link(theta[j]) + step)
        return family.survival_formulas(x, (*theta[:j], moved, *theta[j + 1 :]))

    if (survival := family.survival_formulas(x, theta)) is not None:
        assert_allclose(survival[0], family.freeze(theta).logsf(x), rtol=1e-9)
        for row, j in enumerate(family.analytic):
            ahead, behind = nudged(j, 1e-5), nudged(j, -1e-5)
            assert_allclose(survival[1][row], (ahead[0] - behind[0]) / 2e-5, atol=1e-6)
            for column in range(row + 1):
                difference = (ahead[1][column] - behind[1][column]) / 2e-5
                assert_allclose(difference, survival[2][row * (row + 1) // 2 + column], atol=1e-6)
    nodes, mass = family.nodes(theta)
    scores = np.nan_to_num(
        np.broadcast_arrays(*family.formulas(nodes, theta)[1], nodes)[:-1], posinf=0, neginf=0
    )
    summed = ((scores * mass) @ scores.T)[np.tril_indices(count)]
    assert np.isfinite(summed).all()
    if (information := family.information(theta)) is not None:
        assert_allclose(np.hstack(information), summed, rtol=1e-5, atol=1e-7 * summed.max())


@each_family
def test_a_parameter_for_each_row_gives_each_rows_own_density(family, theta):
    x = points(family, theta)
    for j in family.analytic:
        parameter = family.parameters[j]
        values = parameter.unlink_rows(parameter.link(theta[j]) + np.linspace(-0.01, 0.01, len(x)))
        value, scores, _ = family.formulas(x, (*theta[:j], values, *theta[j + 1 :]))
        for row, own in enumerate(values):
            alone = family.formulas(x[row : row + 1], (*theta[:j], own, *theta[j + 1 :]))
            assert_allclose(
                [value[row], *(s[row] for s in scores)],
                np.hstack([alone[0], *alone[1]]),
                rtol=1e-9,
                atol=1e-9,
            )


def test_the_laws_that_scipy_lacks():
    mixture = BUILT_IN["normal_mixture"].freeze((0.3, -1.0, 0.2, 2.0, 1.5))
    assert mixture.pdf(0.5) == pytest.approx(
        0.3 * stats.norm.pdf(0.5, -1, 0.2) + 0.7 * stats.norm.pdf(0.5, 2, 1.5)
    )
    assert integrate.quad(mixture.pdf, -10, mixture.ppf(0.6), points=[-1])[0] == pytest.approx(0.6)
    assert stats.kstest(mixture.rvs(2000, random_state=0), mixture.cdf).pvalue > 1e-3
    inflated, k = BUILT_IN["zero_inflated_poisson"].freeze((0.2, 3.5)), np.arange(40)
    assert_allclose(inflated.pmf(k), 0.2 * (k == 0) + 0.8 * stats.poisson.pmf(k, 3.5))
    assert_allclose(inflated.cdf(k), inflated.pmf(k).cumsum())
    assert inflated.rvs(size=20_000, random_state=0).mean() == pytest.approx(2.8, abs=0.06)


@pytest.mark.parametrize("factor", [1e-8, 1, 1e8])
def test_a_users_density_gives_a_whole_distribution(factor):
    family = rn.Family(
        lambda x, rate: np.log(rate) - rate * x, {"rate": (0, None)}, support=(0, None)
    )
    law, truth = (
        rn.mle(family, factor * np.array([1.0, 2, 6])).distribution,
        stats.expon(0, 3 * factor),
    )
    p = np.array([1e-4, 0.3, 0.999])
    assert_allclose(law.ppf(p), truth.ppf(p), rtol=1e-6)
    assert_allclose(law.sf(truth.isf(p)), p, rtol=1e-6)
    assert_allclose([law.mean(), law.std()], 3 * factor, rtol=1e-6)


def test_a_users_error_reaches_them_with_the_parameters():
    with pytest.raises(KeyError) as caught:
        rn.mle(rn.Family(lambda x, a: {}["typo"], {"a": None}), [1.0, 2.0])
    assert "at the parameters" in caught.value.__notes__[0]
    with pytest.raises(rn.InputError, match="a value for each x"):
        rn.mle(rn.Family(lambda x, a: -np.sum((x - a) ** 2), {"a": None}), [1.0, 2.0])
