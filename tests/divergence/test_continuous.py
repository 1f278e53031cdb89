import numpy as np
import pytest
from scipy import stats

import rootn as rn
from tests.divergence import oracle
from tests.divergence.oracle import NEWCOMB

FLAGGED = pytest.mark.filterwarnings("ignore::rootn.FitWarning")
NORMAL = rn.Family(
    lambda x, m, s: -0.5 * ((x - m) / s) ** 2 - np.log(s * np.sqrt(2 * np.pi)),
    {"m": None, "s": (0, None)},
)


def test_newcombs_two_outliers_are_discounted():
    fit = rn.min_divergence("norm", NEWCOMB)
    assert fit.discounted()[["row", "value"]].to_numpy().tolist() == [[1, -44], [53, -2]]
    assert not fit.flags

    def criterion(params):
        return oracle.by_quadrature(stats.norm(*params), NEWCOMB, 0.5)

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-10)
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-5
    # Basu, Harris, Hjort and Jones give this efficiency of the mean in closed form.
    assert fit.efficiency[0] == pytest.approx((1 + 0.25 / 2) ** -1.5)


@FLAGGED
@pytest.mark.parametrize(
    ("name", "truth", "far"),
    [
        ("gamma", {"a": 2, "scale": 3}, 1e4),
        ("gamma", {"a": 2, "scale": 3}, -1),
        ("expon", {"scale": 2}, 1e9),
        ("lognorm", {"s": 0.5, "scale": 2}, 1e5),
        ("weibull_min", {"c": 2, "scale": 3}, 100),
        ("beta", {"a": 3, "b": 9}, 0.97),
        ("t", {"df": 4, "loc": 0, "scale": 1}, 1e3),
        ("gumbel_r", {"loc": 0, "scale": 1}, -50),
        ("genextreme", {"c": 0.1, "loc": 0, "scale": 1}, 100),
        ("fisk", {"c": 3, "scale": 1}, 1e6),
        ("hypsecant", {"loc": 0, "scale": 1}, 100),
    ],
)
def test_families_minimise_the_definition(name, truth, far):
    family = getattr(stats, name)
    x = np.append(family(**truth).rvs(180, random_state=1), np.full(20, far))
    fit = rn.min_divergence(name, x)

    def criterion(params):
        with np.errstate(over="ignore"):
            return oracle.by_quadrature(family(**dict(zip(truth, params, strict=True))), x, 0.5)

    assert fit.divergence == pytest.approx(criterion(fit.params), rel=1e-8)
    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-3
    assert fit.divergence <= criterion([*truth.values()])
    assert set(range(180, 200)) <= set(fit.discounted()["row"])
    assert ("outside_support" in fit.flags) == (far == -1 or name == "genextreme")


@FLAGGED
@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_best_of_several_clusters(seed):
    rng = np.random.default_rng(seed)
    which = rng.choice(3, 60, p=rng.dirichlet(3 * np.ones(3)))
    x = rng.normal(np.array([0, 15, 100])[which], np.exp(rng.normal(size=3))[which])
    loc, scale = np.linspace(-5, 105, 551)[:, None, None], np.geomspace(0.1, 100, 60)[:, None]
    heights = np.exp(-0.25 * ((x - loc) / scale) ** 2).mean(axis=2, keepdims=True)
    grid = (1.5**-0.5 - 3 * heights) / (2 * np.pi * scale**2) ** 0.25
    assert rn.min_divergence("norm", x).divergence <= grid.min()


@pytest.mark.parametrize(
    ("model", "alpha", "cov_type"),
    [("norm", 0.5, None), ("norm", "auto", None), (NORMAL, 0.5, "sandwich")],
    ids=["norm", "auto", "own"],
)
def test_units_do_not_matter(model, alpha, cov_type):
    plain = rn.min_divergence("norm", NEWCOMB, alpha=alpha, cov_type=cov_type)
    for unit, shift in [(1e8, 0), (1e-8, 0), (1, 1e9)]:
        fit = rn.min_divergence(model, unit * NEWCOMB + shift, alpha=alpha, cov_type=cov_type)
        assert (fit.alpha, fit.flags) == (plain.alpha, ())
        assert (fit.params - [shift, 0]) / unit == pytest.approx(plain.params, rel=1e-6)
        assert fit.se / unit == pytest.approx(plain.se, rel=1e-3)
        assert fit.divergence * unit**fit.alpha == pytest.approx(plain.divergence, rel=1e-6)


def test_a_wild_value_does_not_mislead_a_family_of_the_users():
    x = np.append(NEWCOMB, 1e15)
    expected = rn.min_divergence("norm", x).params
    assert rn.min_divergence(NORMAL, x).params == pytest.approx(expected, rel=1e-6)


@FLAGGED
@pytest.mark.parametrize("name", ["norm", "gamma", "genextreme", "uniform"])
def test_likelihood_member_is_the_mle(name):
    x = np.random.default_rng(2).gamma(6, size=80)
    ours = rn.min_divergence(name, x, alpha=0, cov_type="sandwich")
    theirs = rn.mle(name, x, cov_type="sandwich")
    assert ours.params == pytest.approx(theirs.params, rel=1e-6)
    assert ours.se == pytest.approx(theirs.se, rel=1e-5, nan_ok=True)
    assert -80 * ours.divergence == pytest.approx(theirs.loglik)


def test_long_data_are_searched_on_a_subsample_and_fitted_whole():
    x = np.random.default_rng(3).normal(size=30_000)
    x[::5] += 40
    fit = rn.min_divergence("norm", x)

    def criterion(params):
        return oracle.by_quadrature(stats.norm(*params), x, 0.5)

    assert oracle.distance_to_minimum(criterion, fit.params, fit.se) < 1e-4
    assert abs(fit.params[0]) < 0.05


@pytest.mark.parametrize("model", ["norm", NORMAL], ids=["norm", "own"])
def test_a_scale_that_collapses_on_ties_is_no_estimate(model):
    x = np.random.default_rng(4).normal(size=100)
    with pytest.raises(rn.EstimationError, match="falls without bound"):
        rn.min_divergence(model, np.append(np.ones(400), x))


@FLAGGED
def test_an_interior_minimum_is_preferred_to_a_collapse():
    x = np.append(np.full(33, 0.3), np.random.default_rng(4).normal(size=67))
    fit = rn.min_divergence("norm", x)
    assert "unbounded" in fit.flags
    assert fit.params[1] > 0.3


@FLAGGED
def test_the_end_of_a_uniform_is_the_best_observation_and_its_interval_covers():
    rng, covered = np.random.default_rng(5), 0
    for _ in range(20):
        x = np.sort(np.append(rng.random(57), [50, 60, 70]))
        fit = rn.min_divergence("uniform", x, alpha=1)
        assert fit.params[0] == pytest.approx(x[np.argmin((1 - np.arange(1, 61) / 30) / x)])
        covered += fit.conf_int()[0, 0] <= 1 <= fit.conf_int()[0, 1]
    assert "irregular" in fit.flags
    assert np.isnan(fit.se[0])
    assert covered >= 16


def test_a_kink_leaves_the_expected_errors():
    x = np.random.default_rng(6).laplace(size=200)
    with pytest.warns(rn.FitWarning, match="not smooth"):
        fit = rn.min_divergence("laplace", x, fixed={"scale": 1})
    # J = ∫f^(1+α) and V = ∫f^(1+2α), as the score is ±1.
    assert fit.se[0] == pytest.approx(1.5 / np.sqrt(2 * 200), rel=1e-3)


def test_weights_of_infinite_variance_give_no_standard_error():
    with pytest.warns(rn.FitWarning, match="infinite variance"):
        fit = rn.min_divergence("gamma", np.random.default_rng(7).gamma(0.3, size=200))
    assert np.isnan(fit.se).all()


def test_a_density_must_be_normalised():
    with pytest.raises(rn.EstimationError, match="integrate to 1"):
        rn.min_divergence(rn.Family(lambda x, m: -((x - m) ** 2), {"m": None}), NEWCOMB)


def test_other_members_are_refused_with_the_reason():
    with pytest.raises(rn.InputError, match=r"continuous.*smoothed.*lam=0"):
        rn.min_divergence("norm", NEWCOMB, divergence="hellinger")
    with pytest.raises(rn.InputError, match="empty_cell_weight="):
        rn.min_divergence("norm", NEWCOMB, empty_cell_weight=2)
