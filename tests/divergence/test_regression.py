import numpy as np
import pytest
from scipy import special, stats

import rootn as rn
from benchmarks.coverage.divergence import regression_data, regression_study
from rootn.estimators.divergence.power_sums import PowerSums
from tests.divergence import oracle
from tests.support import assert_rate

FLAGGED = pytest.mark.filterwarnings("ignore::rootn.FitWarning")
FAMILIES = ["norm", "poisson", "bernoulli", "binom", "nbinom"]
LINEAR = rn.regression("y ~ x")


def spoiled(family, size=200):
    """A model, a table with outliers, and its trials."""
    rng, trials = np.random.default_rng(0), 1
    x, _, y, _ = regression_data(family if family in FAMILIES[:3] else "poisson", rng, size)
    if family == "binom":
        trials = rng.integers(5, 280, size)
        y = np.where(y > 99, 0, rng.binomial(trials, special.expit(x)))
    elif family == "nbinom":
        y = np.where(y > 99, y, rng.negative_binomial(3, 3 / (3 + np.exp(1 + x / 2))))
    model = rn.regression("y ~ x", family, trials=trials if family == "binom" else None)
    return model, {"x": x, "y": y}, trials


@FLAGGED
@pytest.mark.parametrize("family", FAMILIES)
def test_fit_and_sandwich_match_the_definition(family):
    model, table, trials = spoiled(family, 100)
    fit = rn.min_divergence(model, table, cov_type="sandwich")

    def losses(params):
        return oracle.row_losses(family, params, table["x"], table["y"], 0.5, trials)

    def gradients(params):
        return oracle.slopes(losses, params, 1e-3 * fit.se)

    rows = gradients(fit.params)
    inverse = np.linalg.inv(
        oracle.slopes(lambda at: gradients(at).sum(1), fit.params, fit.se / 500)
    )
    assert fit.divergence == pytest.approx(losses(fit.params).mean(), rel=1e-9)
    assert np.abs(inverse @ rows.sum(axis=1) / fit.se).max() < 1e-4
    assert fit.cov == pytest.approx(inverse @ rows @ rows.T @ inverse, rel=2e-3)
    assert fit.influence() == pytest.approx(-100 * (inverse @ rows).T, rel=1e-3, abs=1e-3)


@FLAGGED
@pytest.mark.parametrize("family", FAMILIES)
def test_likelihood_member_is_the_mle(family):
    model, table, _ = spoiled(family)
    for cov_type in ("sandwich", "expected"):
        ours = rn.min_divergence(model, table, alpha=0, cov_type=cov_type)
        theirs = rn.mle(model, table, cov_type=cov_type)
        assert ours.params == pytest.approx(theirs.params, rel=1e-6)
        assert ours.se == pytest.approx(theirs.se, rel=1e-5)


@FLAGGED
@pytest.mark.parametrize("family", ["norm", "poisson", "bernoulli", "nbinom"])
def test_expected_errors_are_the_sandwichs_where_the_model_is_true(family):
    rng = np.random.default_rng(1)
    x, y, _, _ = regression_data(family if family != "nbinom" else "poisson", rng, 20_000)
    if family == "nbinom":
        y = rng.negative_binomial(3, 3 / (3 + np.exp(1 + x / 2)))
    sandwich, expected = (
        rn.min_divergence(rn.regression("y ~ x", family), {"x": x, "y": y}, cov_type=kind).se
        for kind in ("sandwich", "expected")
    )
    assert expected == pytest.approx(sandwich, rel=0.04)


@FLAGGED
@pytest.mark.parametrize("alpha", [0.02, 1])
def test_long_sums_of_counts(alpha):
    def sums(family, w):
        model, table, _ = spoiled(family, 30)
        law = rn.mle(model, table).row_model.law
        with np.errstate(all="ignore"):
            return PowerSums(law, np.zeros(1), np.ones(1), 0.0).total(w, alpha)

    y = np.arange(120_000.0)[:, None]
    for size in (0.4, 3, 60, 1e3, 1e7):
        mean = np.array([1e-3, 0.5, 20, 150, 1500])
        exact = np.sum(stats.nbinom.pmf(y, size, size / (size + mean)) ** (1 + alpha), axis=0)
        assert sums("nbinom", [np.log(mean), np.log(size)]) == pytest.approx(exact, rel=2e-8)
    eta, trials = np.array([-9.0, -6, 0, 5, 7, 12]), 1e5 - np.arange(6)
    exact = np.sum(stats.binom.pmf(y, trials, special.expit(eta)) ** (1 + alpha), axis=0)
    assert sums("binom", [eta, trials]) == pytest.approx(exact, rel=1e-9)
    exact = np.sum(stats.binom.pmf(y, 1e5, special.expit(eta)) ** (1 + alpha), axis=0)
    many = np.add.outer(eta, np.arange(50) / 60).ravel()
    assert sums("binom", [many, np.full(300, 1e5)])[::50] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_outliers_move_no_coefficient_by_a_standard_error(family):
    move, covered = regression_study(family, 40)
    assert move < 1
    assert_rate(covered, 40, least=0.92)


@FLAGGED
@pytest.mark.parametrize("far", [10, 1e4, 1e9])
def test_bad_leverage_points_are_discounted_however_far(far):
    rng = np.random.default_rng(2)
    x, z = rng.normal(size=(2, 100))
    y, model = 1 + 2 * x - z + rng.normal(size=100), rn.regression("y ~ x + z")
    wild_x = rn.min_divergence(model, {"x": np.r_[far + x[:15], x[15:]], "z": z, "y": y})
    wild_y = rn.min_divergence(model, {"x": x, "z": z, "y": np.r_[y[:15] + 1e3, y[15:]]})
    assert wild_x.params == pytest.approx(wild_y.params, rel=1e-5)
    assert wild_x.se == pytest.approx(wild_y.se, rel=1e-4)
    new = {"x": [0.0, 1.0], "z": [2.0, 0.0]}
    assert wild_x.predict(new) == pytest.approx(wild_y.predict(new), abs=1e-4)


@FLAGGED
def test_good_leverage_points_are_kept():
    rng = np.random.default_rng(3)
    x = np.r_[1e9 + 1e7 * rng.normal(size=10), rng.normal(size=90)]
    fit = rn.min_divergence(LINEAR, {"x": x, "y": 1 + 2 * x + rng.normal(size=100)})
    assert abs(fit.params[1] - 2) < 4 * fit.se[1] < 1e-8


@FLAGGED
@pytest.mark.parametrize("seed", range(4))
def test_no_start_through_two_rows_leads_lower(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    y = np.where(rng.random(60) < 0.45, 4 - 3 * x, x) + 0.3 * rng.normal(size=60)

    def criterion(at):
        z = (y - at[0] - at[1] * x) / np.exp(at[2])
        return (2**-0.5 - 2 * np.mean(np.exp(-z * z / 2))) / np.sqrt(2 * np.pi) / np.exp(at[2])

    pairs = [rng.choice(60, 2, replace=False) for _ in range(15)]
    starts = [[*np.polyfit(x[pair], y[pair], 1)[::-1], 0] for pair in pairs]
    fit = rn.min_divergence(LINEAR, {"x": x, "y": y}, alpha=1)
    assert fit.divergence <= oracle.lowest(criterion, starts) + 1e-12


@pytest.mark.parametrize("alpha", [0.5, "auto"])
def test_units_do_not_matter(alpha):
    _, table, _ = spoiled("norm")
    plain = rn.min_divergence(LINEAR, table, alpha=alpha)
    for unit, shift in [(1e8, 0), (1e-8, 0), (1, 1e9)]:
        moved = {"x": table["x"] / unit + shift / 1e3, "y": table["y"] * unit + shift}
        fit = rn.min_divergence(LINEAR, moved, alpha=alpha)
        assert fit.alpha == plain.alpha
        assert fit.params[1:] == pytest.approx(plain.params[1:] * [unit**2, unit], rel=1e-6)
        assert fit.se[1:] == pytest.approx(plain.se[1:] * [unit**2, unit], rel=1e-5)


def test_counts_offsets_and_row_numbers():
    model, table, _ = spoiled("poisson")
    counts = np.arange(200) % 3
    counted = rn.min_divergence(model, table, counts=counts)
    repeated = rn.min_divergence(model, {name: v.repeat(counts) for name, v in table.items()})
    assert counted.params == pytest.approx(repeated.params, rel=1e-7)
    assert counted.cov == pytest.approx(repeated.cov, rel=1e-6)
    assert set(np.flatnonzero(counts[:20])) <= set(counted.discounted()["row"])
    shifted = rn.regression("y ~ x", "poisson", offset=2 * table["x"])
    offset = rn.min_divergence(shifted, table, counts=counts)
    assert offset.params == pytest.approx(counted.params - [0, 2], rel=1e-7)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_a_line_through_most_rows_is_an_exact_fit(shift):
    x = np.random.default_rng(4).normal(size=40)
    with pytest.warns(rn.FitWarning, match=f"exactly in {np.sum(x <= 1)} of 40 rows"):
        fit = rn.min_divergence(LINEAR, {"x": x, "y": shift + 2 * x + 9 * (x > 1)})
    assert fit.params - [shift, 0, 0] == pytest.approx([0, 2, 0], abs=1e-6)
    assert np.isnan(fit.conf_int()).all()
    assert sorted(fit.discounted()["row"]) == np.flatnonzero(x > 1).tolist()
    assert "boundary" in fit.summary()


def test_separation_is_no_estimate():
    x, model = np.linspace(-2, 2, 100), rn.regression("y ~ x", "bernoulli")
    with pytest.raises(rn.EstimationError, match="complete separation"):
        rn.min_divergence(model, {"x": x, "y": 1 * (x > 0)})
    with pytest.raises(rn.EstimationError, match="rows that it does not discount"):
        rn.min_divergence(model, {"x": x, "y": 1 * ((x > 0) | (x == -2))})


def test_a_category_of_one_row_does_not_get_an_error_of_zero():
    table = {"y": [*np.random.default_rng(5).normal(size=30), 5], "x": ["a"] * 30 + ["b"]}
    with pytest.warns(rn.FitWarning, match="sparse"):
        fit = rn.min_divergence(LINEAR, table)
    assert fit.se[1] > fit.params[2]


def test_nbinom_tends_to_poisson():
    rng = np.random.default_rng(6)
    x = rng.normal(size=40)
    table = {"x": x, "y": rng.binomial(12, special.expit(x / 3))}
    with pytest.warns(rn.FitWarning, match="Poisson regression"):
        fit = rn.min_divergence(rn.regression("y ~ x", "nbinom"), table)
    poisson = rn.min_divergence(rn.regression("y ~ x", "poisson"), table)
    assert fit.params == pytest.approx([*poisson.params, np.inf], rel=1e-6)
    assert fit.conf_set("x")[0] == pytest.approx(poisson.conf_int()[1], abs=0.2 * poisson.se[1])


def test_other_members_are_refused_with_the_reason():
    model, table, _ = spoiled("poisson")
    with pytest.raises(rn.InputError, match=r"different distribution in each row.*lam=0"):
        rn.min_divergence(model, table, lam=-0.5)


def test_the_default_errors_of_a_mean_are_students():
    x = np.random.default_rng(0).uniform(size=30)
    fit = rn.min_divergence("norm", x, alpha=0, fixed={"scale": 1})
    assert fit.conf_int()[0] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())


def test_a_fit_to_a_minority_of_the_rows_is_flagged():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    table = {"x": x, "y": rng.poisson(np.exp(9 + x + 0.2 * rng.normal(size=120)))}
    with pytest.warns(rn.FitWarning):
        assert "misspecified" in rn.min_divergence(rn.regression("y ~ x", "poisson"), table).flags
