"""Discrete families."""

import numpy as np
import pytest
from scipy import special, stats

import rootn as rn
from benchmarks.coverage.divergence import KINDS, hits
from tests.divergence import oracle
from tests.divergence.oracle import DROSOPHILA
from tests.support import assert_rate

FLAGGED = pytest.mark.filterwarnings("ignore::rootn.FitWarning")
MEMBERS = [(0.5, 0), (0, -0.5), (0.1, 0), (0.25, -1), (1, 0), (0.5, 0.5), (0.25, 0.5), (2, 0.5)]
TWO_CLUSTERS = {
    "data": [0, 1, 2, 3, 4, 17, 18, 19, 20, 21, 22, 23],
    "counts": [3, 6, 6, 3, 2, 3, 4, 5, 6, 5, 4, 3],
}


@FLAGGED
@pytest.mark.parametrize("name", ["poisson", "geom"])
def test_no_point_of_a_fine_grid_is_lower(name):
    rng, law, support = np.random.default_rng(0), getattr(stats, name), np.arange(1, 1500)
    if name == "poisson":
        grid, support = np.linspace(0.02, 14, 500) ** 2, np.arange(400)
    else:
        grid = special.expit(np.linspace(-4, 6, 300))
    log_f = law.logpmf(support, grid[:, None])
    for alpha, lam in 6 * MEMBERS:
        means = np.exp(rng.uniform(-2, 5 if name == "poisson" else 3.3, 3))
        means = rng.choice(means, rng.integers(8, 60), p=rng.dirichlet(np.ones(3)))
        x = rng.poisson(means) if name == "poisson" else rng.geometric(1 / (1 + means))
        g = np.bincount(x, minlength=1500)[support] / len(x)
        fit = rn.min_divergence(name, x, alpha=alpha, lam=lam)
        if "unbounded" in fit.flags:  # A model that is flat at zero must then be nearer.
            assert oracle.s_divergence(g, np.full(len(g), -np.inf), alpha, lam) < fit.divergence
        else:
            assert fit.divergence <= oracle.s_divergence(g, log_f, alpha, lam).min() * (1 + 1e-9)


def zero_inflated(x, pi, mu):
    return np.log(pi * (x == 0) + (1 - pi) * stats.poisson.pmf(x, mu) + 1e-300)


def even_counts(x, mu):
    """So rough that only summing every term is right."""
    return np.where(x % 2 == 0, stats.poisson.logpmf(x // 2, mu), -np.inf)


OTHERS = {
    "nbinom": ("nbinom", {}, stats.nbinom.logpmf, (3, 0.3)),
    "zero-inflated": ("zero_inflated_poisson", {}, zero_inflated, (0.3, 6)),
    "binom": ("binom", {"n": 90}, lambda x, p: stats.binom.logpmf(x, 90, p), (0.2,)),
    "logser": ("logser", {}, stats.logser.logpmf, (0.7,)),
    "rough": (rn.Family(even_counts, {"mu": (0, None)}, discrete=True), {}, even_counts, (200,)),
}


@FLAGGED
@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize(("alpha", "lam"), [(0.5, 0), (0.25, -0.5)])
def test_other_families_minimise_the_definition(name, alpha, lam):
    model, fixed, logpmf, truth = OTHERS[name]
    support = np.arange(900)
    pmf = np.exp(logpmf(support, *truth))
    counts = np.random.default_rng(1).multinomial(300, 0.93 * pmf + 0.07 * (support == 80))
    fit = rn.min_divergence(model, support, counts=counts, fixed=fixed, alpha=alpha, lam=lam)

    def criterion(params):
        return oracle.s_divergence(counts / 300, logpmf(support, *params), alpha, lam)

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-8)
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-4
    assert fit.divergence <= criterion(truth)
    assert 80 in fit.discounted()["value"].tolist()


def test_a_tail_that_falls_as_a_power():
    x = stats.zipf.rvs(1.6, size=200, random_state=2)
    fit = rn.min_divergence("zipf", x, alpha=0.1)
    values, counts = np.unique(x, return_counts=True)

    def criterion(params):
        whole = special.zeta(1.1 * params[0]) / special.zeta(params[0]) ** 1.1
        data = np.sum((counts / 200) ** 1.1) / 0.1
        return whole - 11 * counts @ stats.zipf.pmf(values, params[0]) ** 0.1 / 200 + data

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-7)
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-4


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("mean", [290, 310, 1e6])
def test_poisson_with_a_large_mean(mean, own):
    x = np.random.default_rng(3).poisson(mean, 100)
    family = rn.Family(stats.poisson.logpmf, {"mu": (0, None)}, discrete=True)
    fit = rn.min_divergence(family if own else "poisson", x)
    support = np.arange(max(mean - 12 * mean**0.5, 0) // 1, mean + 12 * mean**0.5)
    g = np.bincount(x - int(support[0]), minlength=len(support)) / 100

    def criterion(params):
        return oracle.s_divergence(g, stats.poisson.logpmf(support, params[0]), 0.5, 0)

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-8)
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-3


@pytest.mark.parametrize("own", [False, True])
def test_geometric_with_a_long_tail(own):
    x = np.random.default_rng(4).geometric(1e-5, 200)
    family = rn.Family(stats.geom.logpmf, {"p": (0, 1)}, discrete=True, support=(1, None))
    fit = rn.min_divergence(family if own else "geom", x)

    def criterion(params):
        whole = params[0] ** 1.5 / -np.expm1(1.5 * np.log1p(-params[0]))
        return whole - 3 * np.mean(np.exp(stats.geom.logpmf(x, params[0]) / 2))

    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-4


@pytest.mark.parametrize("options", [{}, {"divergence": "hellinger"}])
def test_a_count_of_1e12_is_as_harmless_as_one_of_1000(options):
    x = np.random.default_rng(5).poisson(3, 60)
    near, far = (rn.min_divergence("poisson", np.append(x, v), **options) for v in (1000, 10**12))
    assert far.params == pytest.approx(near.params, rel=1e-9)
    assert far.se == pytest.approx(near.se, rel=1e-9)
    assert far.discounted()["value"][0] == 1e12


def test_pearsons_divergence_may_overflow():
    with pytest.warns(rn.FitWarning, match="less robust than maximum likelihood"):
        fit = rn.min_divergence("poisson", [0, 1, 1, 2, 5000], divergence="pearson")
    grid = np.linspace(1500, 2200, 7001)[:, None]
    logs = 2 * np.log([0.2, 0.4, 0.2, 0.2]) - stats.poisson.logpmf([0, 1, 2, 5000], grid)
    assert fit.params[0] == pytest.approx(grid[special.logsumexp(logs, axis=1).argmin()], abs=0.1)


@FLAGGED
@pytest.mark.parametrize("name", ["poisson", "nbinom", "zero_inflated_poisson"])
def test_likelihood_member_is_the_mle(name):
    x = np.random.default_rng(6).negative_binomial(2, 0.4, 150)
    for cov_type in ("sandwich", "expected"):
        ours = rn.min_divergence(name, x, divergence="likelihood", cov_type=cov_type)
        theirs = rn.mle(name, x, cov_type=cov_type)
        assert ours.params == pytest.approx(theirs.params, rel=1e-7)
        assert ours.cov == pytest.approx(theirs.cov, rel=1e-6)


@pytest.mark.parametrize("lam", [-3, 0.5, 7])
def test_at_alpha_1_lam_does_not_matter(lam):
    plain, fit = (rn.min_divergence("poisson", **DROSOPHILA, alpha=1, lam=v) for v in (0, lam))
    assert (fit.params, fit.se, fit.divergence) == (plain.params, plain.se, plain.divergence)


@FLAGGED
@pytest.mark.parametrize(("lam", "weight"), [(1, None), (-2, 1)])
@pytest.mark.parametrize("gap", [-1e-10, 1e-10])
def test_fits_are_continuous_through_a_and_b_of_zero(lam, weight, gap):
    options = {"alpha": 0.5, "empty_cell_weight": weight, **DROSOPHILA}
    at, near = (rn.min_divergence("poisson", lam=v, **options) for v in (lam, lam + gap))
    assert near.params == pytest.approx(at.params, rel=1e-6)
    assert near.divergence == pytest.approx(at.divergence, rel=1e-7)


def test_without_empty_cells_any_member_exists():
    counts, options = np.array([5, 20, 30, 9]), {"fixed": {"n": 3}, "divergence": "neyman"}
    fit = rn.min_divergence("binom", np.arange(4), counts=counts, **options)

    def criterion(params):
        return np.sum((counts / 64 - stats.binom.pmf(range(4), 3, params[0])) ** 2 * 32 / counts)

    assert fit.divergence == pytest.approx(criterion(fit.params))
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-5
    with pytest.raises(rn.EstimationError, match="empty_cell_weight="):
        rn.min_divergence("binom", np.arange(4), counts=[5, 0, 30, 9], **options)


def test_a_close_rival_is_flagged_and_a_remote_one_only_listed():
    with pytest.warns(rn.FitWarning, match="multiple_optima.*mu = 2.178"):
        rn.min_divergence("poisson", **TWO_CLUSTERS)
    fit = rn.min_divergence("poisson", **DROSOPHILA)
    assert not fit.flags
    assert "at mu = 95.88" in fit.summary()


def test_values_outside_the_support_have_no_weight():
    x, held = np.random.default_rng(7).binomial(10, 0.3, 80), {"fixed": {"n": 10}}
    with pytest.warns(rn.FitWarning, match="outside_support.*15"):
        fit = rn.min_divergence("binom", np.append(x, 15), divergence="hellinger", **held)
    # Hellinger's estimate does not depend on the total of the frequencies.
    clean = rn.min_divergence("binom", x, divergence="hellinger", **held)
    assert fit.params == pytest.approx(clean.params, rel=1e-7)
    assert fit.weights()["weight"].iloc[-1] == 0
    with pytest.raises(rn.InputError, match="row 80"):
        rn.min_divergence("binom", np.append(x, 15), divergence="likelihood", **held)
    with pytest.warns(rn.FitWarning, match='"loc": -1'):
        rn.min_divergence("geom", [0, 1, 1, 2, 3])
    with pytest.raises(rn.EstimationError, match="outside the support"):
        rn.min_divergence("binom", [11, 12], **held)


def test_a_boundary_estimate_keeps_a_valid_interval():
    with pytest.warns(rn.FitWarning, match="boundary"):
        fit = rn.min_divergence("poisson", [0] * 50)
    low, high = fit.conf_int()[0]
    assert (fit.params[0], low, fit.interval_method) == (0, 0, "profile")
    assert np.isnan(fit.se[0])
    # The exact limit, at which 50 zeros have a chance of 2.5%.
    assert -np.log(0.025) / 50 < high < 0.2
    assert fit.test({"mu": high}).pvalue == pytest.approx(0.05, rel=1e-4)


def test_nbinom_tends_to_poisson():
    x = np.random.default_rng(8).binomial(10, 0.4, 100)
    with pytest.warns(rn.FitWarning, match="tends to poisson"):
        fit = rn.min_divergence("nbinom", x)
    assert fit.distribution.mean() == pytest.approx(rn.min_divergence("poisson", x).params[0])


def test_equal_values_do_not_give_an_interval_of_no_width():
    with pytest.warns(rn.FitWarning, match="sparse"):
        fit = rn.min_divergence("poisson", [3] * 20)
    assert fit.se == rn.min_divergence("poisson", [3] * 20, cov_type="expected").se


def test_parameters_that_the_data_do_not_identify():
    twice = rn.Family(
        lambda x, a, b: stats.poisson.logpmf(x, a * b),
        {"a": (0, None), "b": (0, None)},
        discrete=True,
    )
    with pytest.raises(rn.EstimationError, match=r"not positive definite.*a, b"):
        rn.min_divergence(twice, [0, 1, 1, 2, 3, 5])


def test_the_default_for_counts_is_the_outer_limits_of_two():
    x = np.random.default_rng(9).negative_binomial(3, 0.3, 200)
    fit = rn.min_divergence("nbinom", x, lam=-0.5)
    expected = rn.min_divergence("nbinom", x, lam=-0.5, cov_type="expected")
    both = np.array([expected.conf_int(), fit.conf_int(method="jackknife")])
    assert fit.conf_int() == pytest.approx(np.c_[both[..., 0].min(0), both[..., 1].max(0)])
    assert (fit.se >= expected.se).all()


@pytest.mark.parametrize("model", ["Poisson(5)", "geometric(0.5)"])
@pytest.mark.parametrize("kind", KINDS)
def test_default_intervals_cover(model, kind):
    assert_rate(hits(model, kind, 50, 200), 200, least=0.92, most=0.97)


def test_hellinger_intervals_cover():
    assert_rate(hits("Poisson(5)", "10% outliers", 50, 1000, 0, -0.5), 1000, least=0.9)
