"""The default intervals: the jackknife, dependent rows, and rival optima."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rootn as rn
from benchmarks.atlas.divergence import SETTINGS
from tests.divergence import oracle
from tests.divergence.families import drawn
from tests.support import REFERENCE, assert_rate, assert_test_agrees

FLAGGED = pytest.mark.filterwarnings("ignore::rootn.FitWarning")
LINEAR = rn.regression("y ~ x")
HBK = pd.read_csv(REFERENCE / "s-divergence" / "data" / "hbk.csv")
PLANE = rn.regression("Y ~ X1 + X2 + X3")


def jackknife_by_definition(params, x, y, units, weights):
    """95% limits of a normal line at α = ½, from differences of each unit's loss."""
    u, design = np.append(params[:2], np.log(params[2])), np.c_[np.ones(len(x)), x]

    def scores(at):
        def losses(point):
            rows = oracle.row_losses("norm", [*point[:2], np.exp(point[2])], x, y, 0.5)
            return np.bincount(units, weights * rows)

        return oracle.slopes(losses, at, np.full(3, 1e-4))

    score, observed = scores(u).T, oracle.slopes(scores, u, np.full(3, 1e-3)).T
    expected = np.zeros(observed.shape)
    np.add.at(expected[:, :2, :2], units, np.einsum("i,ia,ib->iab", weights, design, design))
    expected[:, 2, 2] = np.bincount(units, weights)
    inverse, count, limits = np.linalg.inv(expected.sum(0)), len(score), []
    moves = np.linalg.solve(observed.sum(0) - observed, score[..., None])[..., 0]
    for c, d, centre in zip(np.eye(3), moves.T, u, strict=True):
        own = expected @ np.linalg.inv(expected.sum(0) - expected) @ c
        o, products = own @ inverse @ c, own @ inverse @ own.T
        by_design = o.sum() ** 2 / (o @ o + (products**2).sum() - (products.diagonal() ** 2).sum())
        by_tails = 2 * (d @ d) ** 2 / (np.sum(d**4) - (d @ d) ** 2 / count)
        multiple = stats.t.ppf(0.975, max(1, min(by_design, by_tails, count - 1)))
        margin = multiple * np.sqrt(d @ d * (c @ inverse @ c) / o.sum())
        limits.append([centre - margin, centre + margin])
    return np.vstack([limits[:2], np.exp(limits[2])])


@pytest.mark.parametrize("kind", ["rows", "cluster", "serial", "weights"])
def test_the_default_is_the_jackknife_of_its_definition(kind):
    rng, rows = np.random.default_rng(0), np.arange(40)
    x, noise = rng.normal(size=40), rng.uniform(-1, 1, 40)
    weights = 1 + rng.random(40) * (kind == "weights")
    units = {"cluster": rows % 7, "serial": rows // 10}.get(kind, rows)
    options = {"cluster": units, "serial": True, "weights": weights}
    options = {name: value for name, value in options.items() if name == kind}
    fit = rn.min_divergence(LINEAR, {"x": x, "y": x + noise}, **options)
    expected = jackknife_by_definition(fit.params, x, x + noise, units, weights)
    assert (fit.interval_method, fit.cov_type) == ("jackknife", "jackknife")
    *others, top = fit.conf_int().ravel()
    assert others == pytest.approx(expected.ravel()[:-1], abs=1e-4)
    # The scale's upper limit also allows for the two coefficients: about n / (n − p) in variance.
    assert 1 + 0.5 / 40 < top / expected[-1, -1] < 1 + 2.5 / 40


def test_ten_counts_are_covered_often_enough_to_tell_95_from_90_percent():
    """Outer limits are cautious: the atlas finds 97%, and those of level 0.9 cover 93%."""
    (setting,) = (one for one in SETTINGS if one.name.startswith("Poisson(2)"))
    assert_rate(np.sum(setting.misses(2000) == 0), 2000, least=0.955)


@pytest.mark.parametrize(("name", "lam"), [("gamma", 0), ("poisson", 0), ("poisson", -0.5)])
def test_whole_weights_give_the_estimate_of_repeated_rows(name, lam):
    y, times = drawn(name, 1, 40, slope=0)["y"], np.arange(40) % 3 + 1
    weighted = rn.min_divergence(name, y, weights=times, lam=lam)
    repeated = rn.min_divergence(name, y.repeat(times), lam=lam)
    assert weighted.params == pytest.approx(repeated.params, rel=1e-7)
    assert weighted.nobs == 40
    assert (weighted.se > repeated.se).all()


@pytest.mark.parametrize("name", ["norm", "poisson"])
def test_copies_within_a_cluster_add_no_information(name):
    table, model = drawn(name, 2, 40), rn.regression("y ~ x", name)
    copies = {key: values.repeat(3) for key, values in (table | {"g": np.arange(40)}).items()}
    for cov_type in (None, "sandwich"):
        fit = rn.min_divergence(model, copies, cluster="g", cov_type=cov_type)
        plain = rn.min_divergence(model, table, cov_type=cov_type)
        assert fit.conf_int() == pytest.approx(plain.conf_int(), rel=1e-6)
    assert "bootstrap" not in fit.interval_methods
    with pytest.raises(rn.InputError, match="independent"):
        rn.min_divergence(model, copies, cluster="g", cov_type="expected")


def test_a_coefficient_that_rests_on_one_cluster_has_no_limits():
    cluster = np.arange(60) // 10
    table = {"x": 1 * (cluster == 0), "y": np.random.default_rng(3).normal(size=60)}
    with pytest.warns(rn.FitWarning, match="one_cluster"):
        fit = rn.min_divergence(LINEAR, table, cluster=cluster)
    assert np.isnan(fit.conf_int()).any(axis=1).tolist() == [False, True, False]


def test_the_interval_spans_the_right_plane_of_hawkins_bradu_and_kass():
    """The first ten rows are the bad ones, and the lowest minimum goes through them."""
    design = np.c_[np.ones(75), HBK[["X1", "X2", "X3"]]]
    right = np.linalg.lstsq(design[10:], HBK["Y"][10:])[0]
    with pytest.warns(rn.FitWarning, match="multiple_optima"):
        fit, plain = (rn.min_divergence(PLANE, HBK, cov_type=kind) for kind in (None, "sandwich"))
    (low, high), (near_low, near_high) = fit.conf_int()[:4].T, plain.conf_int()[:4].T
    assert ((low < right) & (right < high)).all()
    assert not ((near_low < right) & (right < near_high)).all()
    assert fit.test(dict(zip(fit.names, right, strict=False))).pvalue > 0.05
    for name, limits in zip(fit.names, fit.conf_int(), strict=True):
        assert_test_agrees(fit, name, limits)
        assert min(fit.test({name: at}).pvalue for at in np.linspace(*limits, 9)[1:-1]) > 0.05
    assert ((fit.tidy()["p_value"][:4] > 0.05) == ((low < 0) & (high > 0))).all()


def _random_fit(rng):
    name = rng.choice(["norm", "gamma", "weibull_min", "poisson", "t", "geom"])
    table = drawn(name, rng, size := int(rng.integers(15, 50)))
    table["y"][: int(size * rng.choice([0, 0.1, 0.45]))] += 30
    options = [{}, {}, {"cluster": np.arange(size) % 8}, {"weights": 1 + rng.random(size)}]
    options = rng.choice([*options, {"serial": True}, {"cov_type": "expected"}])
    if rng.random() < 0.5:
        return rn.min_divergence(str(name), table["y"], **options)
    return rn.min_divergence(rn.regression("y ~ x", str(name)), table, **options)


@FLAGGED
@pytest.mark.parametrize("seed", range(24))
def test_tests_intervals_and_derived_quantities_agree(seed):
    rng = np.random.default_rng(seed)
    fit, level = _random_fit(rng), rng.choice([0.8, 0.95, 0.99])
    name = rng.choice([n for n, se in zip(fit.names, fit.se, strict=True) if se > 0])
    low, high = fit.conf_int(level=level, terms=name)[0]
    # A positive parameter's interval may reach the end of its range, with no value beyond to test.
    for end, outward in (pair for pair in ((low, -1), (high, 1)) if 0 < abs(pair[0]) < np.inf):
        step = outward * min(1e-3 * abs(end), (high - low) / 200)
        inside, outside = (fit.test({name: end + move}).pvalue for move in (-step, step))
        assert outside < 1 - level < inside
    derived = fit.derive(lambda params: -np.arcsinh(params[name]), level=level)
    assert [derived.conf_high, derived.conf_low] == pytest.approx(-np.arcsinh([low, high]))


@FLAGGED
@pytest.mark.parametrize(
    ("name", "size", "formula"),
    [
        ("norm", 40, "y ~ x + z"),
        ("norm", 900, "y ~ x + z"),
        ("norm", 12_000, "y ~ x + z"),
        ("poisson", 900, "y ~ x + z"),
        ("norm", 12_000, None),
    ],
)
def test_the_order_of_rows_does_not_matter(name, size, formula):
    """Three equal groups of rows lie on three planes, so luck in the starts would show."""
    rng = np.random.default_rng(size)
    x, z = rng.normal(size=(2, size))
    eta = np.choose(np.arange(size) % 3, [x, 4 - x + z, 7 - z / 2])
    y = eta + 0.2 * rng.normal(size=size) if name == "norm" else rng.poisson(np.exp(eta))
    table, fits = pd.DataFrame({"x": x, "z": z, "y": y}), []
    for order in (np.arange(size), rng.permutation(size), np.argsort(np.arange(size) % 3)):
        rows = table.iloc[order].reset_index(drop=True)
        arguments = (rn.regression(formula, name), rows) if formula else (name, rows["y"])
        fits.append(rn.min_divergence(*arguments, alpha=1))
    for fit in fits[1:]:
        assert fit.flags == fits[0].flags
        assert [one.value for one in fit.optima] == pytest.approx([o.value for o in fits[0].optima])
        assert fit.conf_int() == pytest.approx(fits[0].conf_int(), rel=1e-5, abs=1e-7)


@FLAGGED
def test_equally_low_minima_are_ranked_alike_in_any_order():
    half = np.random.default_rng(5).normal(20, 1, 15)
    x, rng = np.r_[half, -half], np.random.default_rng(6)
    fits = [rn.min_divergence("norm", rng.permutation(x), alpha=1) for _ in range(6)]
    assert np.ptp([fit.params[0] for fit in fits]) < 1e-6
    low, high = fits[0].conf_int()[0]
    assert low == pytest.approx(-high)


def test_fewer_than_five_rows_a_coefficient_are_flagged():
    table = drawn("norm", 7, 10)
    assert "few_rows" not in rn.min_divergence(LINEAR, table).flags
    fewer = {name: values[:9] for name, values in table.items()}
    with pytest.warns(rn.FitWarning, match=r"few_rows.*alpha=0\.25"):
        rn.min_divergence(LINEAR, fewer)
    assert not rn.min_divergence(LINEAR, fewer, alpha=0).flags


@pytest.mark.parametrize("alpha", [0.1, 2, "auto"])
def test_a_robust_line_through_exact_points(alpha):
    x = np.arange(1.0, 17)
    with pytest.warns(rn.FitWarning, match="exactly in 15 of 16"):
        fit = rn.min_divergence(LINEAR, {"x": x, "y": np.append(x[:15], 1000)}, alpha=alpha)
    assert fit.params == pytest.approx([0, 1, 0], abs=1e-12)


def test_a_constant_sample_is_an_exact_fit():
    with pytest.warns(rn.FitWarning, match="no spread"):
        fit = rn.min_divergence("norm", [3.0] * 9)
    assert fit.params.tolist() == [3, 0]
    assert np.isnan(fit.conf_int()).all()
    assert "No observation was discounted" in fit.summary()
