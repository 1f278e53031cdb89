"""What a fit offers, and what it refuses."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rootn as rn
from tests.divergence.oracle import DROSOPHILA, NEWCOMB
from tests.support import assert_rate

FLAGGED = pytest.mark.filterwarnings("ignore::rootn.FitWarning")
X = np.linspace(-2, 2, 30)
TABLE = {"x": X, "y": np.where(np.arange(30) == 4, 20, X + np.cos(40 * X))}


@pytest.fixture(scope="module")
def fits():
    return {
        "counts": rn.min_divergence("poisson", **DROSOPHILA),
        "normal": rn.min_divergence("norm", NEWCOMB),
        "regression": rn.min_divergence(rn.regression("y ~ x"), TABLE),
    }


def refitted_influence(model, values, counts, index, **options):
    """Add a millionth of the sample to one value."""
    counts = 1e9 * np.asarray(counts, float)
    more = np.round(counts + 1e-6 * counts.sum() * (np.arange(len(counts)) == index))
    before, after = (rn.min_divergence(model, values, counts=c, **options) for c in (counts, more))
    return (after.params - before.params) / 1e-6


@FLAGGED
@pytest.mark.parametrize(
    ("alpha", "lam", "weight"),
    [(0.5, 0, None), (0, -0.5, None), (0.25, -2, 0.5), (0.5, 0.5, None), (0, 1, None)],
)
@pytest.mark.parametrize("model", ["poisson", "nbinom"])
def test_influence_matches_refitting(model, alpha, lam, weight):
    values, counts = [0, 1, 2, 3, 5, 9], [23, 11, 6, 4, 2, 1]
    options = {"alpha": alpha, "lam": lam, "empty_cell_weight": weight}
    influence = rn.min_divergence(model, values, counts=counts, **options).influence()
    for index in (0, 3, 5):
        expected = refitted_influence(model, values, counts, index, **options)
        assert influence[index] == pytest.approx(expected, rel=2e-3, abs=1e-4)


def test_influence_of_new_values(fits):
    for value in (15.5, 33.3, 500):
        expected = refitted_influence("norm", [*NEWCOMB, value], [1] * 66 + [0], 66)
        assert fits["normal"].influence(value)[0] == pytest.approx(expected, rel=1e-3)
    expected = refitted_influence("poisson", [0, 1, 2, 91, 4], [23, 7, 3, 1, 0], 4)
    assert fits["counts"].influence(4)[0] == pytest.approx(expected, rel=1e-3)
    hellinger = rn.min_divergence("poisson", **DROSOPHILA, divergence="hellinger")
    assert hellinger.influence(4)[0, 0] == np.inf


def test_influence_at_the_model_has_the_expected_variance():
    fit = rn.min_divergence("poisson", **DROSOPHILA, lam=-0.5, cov_type="expected")
    influence, pmf = fit.influence(range(40), at="model")[:, 0], fit.distribution.pmf(range(40))
    assert pmf @ influence == pytest.approx(0, abs=1e-12)
    assert pmf @ influence**2 / 34 == pytest.approx(fit.se[0] ** 2)


def test_weights_are_a_power_of_the_density(fits):
    z = (NEWCOMB - fits["normal"].params[0]) / fits["normal"].params[1]
    weights = fits["normal"].weights()["weight"]
    assert weights.to_numpy() == pytest.approx(np.sqrt(1.5) * np.exp(-z * z / 4))
    assert (rn.min_divergence("norm", NEWCOMB, alpha=0).weights()["weight"] == 1).all()


def test_rows_keep_the_users_numbers():
    fit = rn.min_divergence("norm", {"time": [np.nan, *NEWCOMB]}, missing="drop")
    assert fit.discounted()["row"].tolist() == [2, 54]
    assert "-44 in row 2" in fit.summary()


@pytest.mark.parametrize("seed", range(4))
def test_auto_follows_the_iterated_rule(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.poisson(5, 90), rng.poisson(16, 4 * seed))
    options = [
        rn.min_divergence("poisson", x, alpha=step / 10, cov_type="sandwich") for step in range(11)
    ]
    pilot, last = options[-1], None
    while pilot is not last:
        last = pilot
        pilot = min(options, key=lambda fit: (fit.params[0] - last.params[0]) ** 2 + fit.cov[0, 0])
    fit = rn.min_divergence("poisson", x, alpha="auto")
    assert (fit.alpha, fit.params) == (pilot.alpha, pilot.params)
    assert "ignore that α was chosen" in fit.summary()


def test_auto_says_when_it_had_no_robust_pilot():
    with pytest.warns(rn.FitWarning, match="no robust pilot"):
        assert rn.min_divergence("norm", [1] * 40 + [0, 2, 3], alpha="auto").alpha == 0


def test_a_shifted_poisson(fits):
    values = np.add(DROSOPHILA["data"], -5)
    fit = rn.min_divergence("poisson", values, counts=DROSOPHILA["counts"], fixed={"loc": -5})
    assert fit.params == pytest.approx(fits["counts"].params)
    assert fit.discounted()["value"].tolist() == [86]


def test_grid(fits):
    table = fits["counts"].grid(alphas=[0, 0.25], lams=[-1, 0, 0.5]).set_index(["alpha", "lam"])
    assert table.loc[0, 0]["estimate"] == pytest.approx(104 / 34)
    assert table.loc[0, 0]["estimate_without"] == pytest.approx(13 / 33)
    assert table.loc[0.25, 0.5]["estimate"] == pytest.approx(25.467257)
    assert table.loc[0.25, 0.5]["flags"] == "not_robust"
    assert table.loc[0, -1]["flags"] == "no estimate"
    assert "estimate_without" not in fits["counts"].grid(alphas=[0], without=[])
    means = fits["normal"].grid(alphas=[0], without=[-44])["estimate_without"]
    assert means[0] == pytest.approx(NEWCOMB[NEWCOMB > -44].mean())
    line = fits["regression"].grid(alphas=[0], without=[4, 5])["estimate_without"]
    rest = [np.delete(TABLE[name], [4, 5]) for name in "xy"]
    assert line[:2].tolist() == pytest.approx(np.polyfit(*rest, 1)[::-1])
    for without in ([7], [True], [0, 1, 2, 91]):
        with pytest.raises(rn.InputError, match="without"):
            fits["counts"].grid(without=without)


def test_intervals_tests_and_derived_quantities():
    fit = rn.min_divergence("poisson", **DROSOPHILA, cov_type="sandwich")
    mean, margin = fit.params[0], stats.norm.isf(0.025) * fit.se[0] / fit.params[0]
    assert fit.conf_int()[0] == pytest.approx(mean * np.exp([-margin, margin]))
    assert fit.test({"mu": fit.conf_int()[0, 1]}).pvalue == pytest.approx(0.05)
    zero = fit.derive(lambda params: np.exp(-params["mu"]))
    assert (zero.estimate, zero.se) == pytest.approx(np.exp(-mean) * np.array([1, fit.se[0]]))


def test_the_bootstrap_agrees_with_wald_in_a_large_sample():
    x = np.append(np.random.default_rng(0).poisson(5, 900), [25] * 100)
    fit = rn.min_divergence("poisson", x)
    assert fit.conf_int(method="bootstrap") == pytest.approx(fit.conf_int(), abs=0.35 * fit.se[0])


@pytest.mark.parametrize("name", ["counts", "normal", "regression"])
def test_summary_json_pickle_and_bootstrap(fits, name):
    fit = fits[name]
    assert "best-fitting parameter" in " ".join(fit.summary().split())
    record = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert record["discounted"][0]["value"] == {"counts": 91, "normal": -44, "regression": 20}[name]
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()
    low, high = fit.conf_int(method="bootstrap", reps=49).T
    assert (low < fit.params).all()
    assert (fit.params < high).all()


def test_check_shows_what_outliers_do():
    x, options = np.random.default_rng(1).poisson(5, 100), {"contamination": 0.1, "outliers": 25}
    robust, plain = (
        rn.min_divergence("poisson", x, alpha=alpha).check(
            reps=200, rng=0, alternatives=False, **options
        )
        for alpha in (0.5, 0)
    )
    assert plain.tidy()["coverage"][0] < 0.5 < 0.88 < robust.tidy()["coverage"][0]


def test_check_takes_outliers_outside_the_support():
    fit = rn.min_divergence(
        "binom", np.random.default_rng(2).binomial(10, 0.3, 50), fixed={"n": 10}
    )
    study = fit.check(reps=40, rng=0, contamination=0.1, outliers=15, alternatives=False)
    assert_rate(round(40 * study.tidy()["coverage"][0]), 40, least=0.92)


@pytest.mark.parametrize("name", ["counts", "normal", "regression"])
def test_plots_show_the_fits_own_numbers(fits, name):
    fit = fits[name]
    labels = [text.get_text() for text in fit.plot().get_legend().get_texts()]
    assert any(text.startswith("discounted") for text in labels)
    marked = fit.plot(kind="weights").collections[-1].get_offsets()
    assert sorted(marked[:, 1]) == sorted(fit.discounted()["weight"])
    last = fit.names[-1]
    assert fit.plot(kind="influence", names=last).get_ylabel() == f"influence on {last}"
    line = fit.plot(kind="grid", names=last, alphas=[0, 0.5], lams=[0]).lines[0]
    assert line.get_ydata()[1] == pytest.approx(fit.params[-1])
    assert fit.plot(kind="qq").has_data()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2.5], {}, "whole numbers: row 1"),
        ([1, 2, -1], {}, "row 2"),
        ([1, 2], {"counts": [1, 0.5]}, "counts must be whole"),
        ([1, 2], {"counts": [1, -1]}, "counts must not be negative"),
        ([1, np.nan], {}, "missing"),
        ([1, 2], {"alpha": -0.1}, "alpha must be at least 0"),
        ([1, 2], {"alpha": "best"}, "auto"),
        ([1, 2], {"alpha": "auto", "lam": -0.5}, "lam=0"),
        ([1, 2], {"lam": np.nan}, "lam"),
        ([1, 2], {"divergence": "l1"}, "hellinger"),
        ([1, 2], {"divergence": "l2", "alpha": 1}, "one or the others"),
        ([1, 2], {"empty_cell_weight": 0}, "above 0"),
        ([1, 2], {"cov_type": "observed"}, "cov_type"),
        ([1, 2], {"start": {"mean": 1}}, "no parameter"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.min_divergence("poisson", data, **options)


HOSTILE = st.sampled_from([0, 1, 1, 2, 3, 7, 40, -1, 0.5, 1e-300, 1e6, 1e15, 1e200])


def assert_sound(fit):
    assert not np.isnan(fit.params).any()
    assert fit.flags or (np.isfinite(fit.se).all() and np.isfinite(fit.conf_int()).all())
    assert not fit.weights()["weight"].isna().any()
    assert not np.isnan(fit.divergence)
    assert "Minimum" in fit.summary()


@FLAGGED
@settings(max_examples=70)
@given(
    st.sampled_from(["poisson", "geom", "nbinom", "zero_inflated_poisson", "norm", "gamma"]),
    st.lists(HOSTILE, max_size=12),
    st.sampled_from([0, 1e-9, 0.5, 1, 10]),
    st.sampled_from([0, 0, 0, -0.5, 1, -100, 100]),
    st.sampled_from([None, 1]),
)
def test_hostile_samples(accepted, model, data, alpha, lam, weight):
    try:
        fit = rn.min_divergence(model, data, alpha=alpha, lam=lam, empty_cell_weight=weight)
    except rn.RootnError:
        return
    assert_sound(fit)
    accepted.append(True)


@FLAGGED
@settings(max_examples=25)
@given(st.sampled_from(["norm", "gamma"]), st.lists(HOSTILE, max_size=6), st.booleans())
def test_hostile_values_among_sound_ones_are_not_refused(family, wild, with_predictor):
    y = np.r_[np.linspace(3, 7, 30), np.minimum(wild, 1e15)]
    model = rn.regression("y ~ x" if with_predictor else "y ~ 1", family)
    fit = rn.min_divergence(model, {"x": np.cos(np.arange(len(y))), "y": y})
    assert_sound(fit)
    assert 4 < np.median(fit.predict()) < 6


@FLAGGED
@settings(max_examples=60)
@given(
    st.sampled_from(["norm", "poisson", "bernoulli"]),
    st.lists(st.tuples(HOSTILE, HOSTILE), min_size=1, max_size=12),
    st.sampled_from([0, 0.5, 1]),
)
def test_hostile_tables(accepted, family, rows, alpha):
    x, y = np.array(rows).T
    table = {"x": x, "y": 1 * (y > 1) if family == "bernoulli" else y}
    try:
        fit = rn.min_divergence(rn.regression("y ~ x", family), table, alpha=alpha)
    except rn.RootnError:
        return
    assert_sound(fit)
    accepted.append(True)


@pytest.mark.filterwarnings("ignore::rootn.FitWarning")
def test_the_likelihood_member_meets_a_boundary_as_the_mle_does():
    zeros = rn.min_divergence("poisson", [0] * 20, alpha=0)
    assert zeros.conf_int()[0] == pytest.approx([0, -np.log(0.05) / 20])
    assert zeros.test({"mu": 0.1}).pvalue == pytest.approx(np.exp(-2))
    x = np.random.default_rng(0).uniform(size=15) ** 0.4
    assert "boundary" in rn.min_divergence("genpareto", x, fixed={"loc": 0}, alpha=0).flags
