"""A fit's check of itself, for each estimator."""

import json
import pickle

import numpy as np
import pytest
from scipy import stats

import rootn as rn
from tests.support import assert_rate

RNG = np.random.default_rng(0)
COUNTS, NORMAL = RNG.poisson(5, 60), RNG.normal(10, 2, 60)
TABLE = {"x": np.repeat(np.arange(6.0), 10), "y": NORMAL + np.repeat(np.arange(6.0), 10)}
RARE = [1, 1] + [0] * 18

FITS = {
    "family": lambda: rn.mle("poisson", COUNTS),
    "regression": lambda: rn.mle(rn.regression("y ~ x"), TABLE),
    "divergence": lambda: rn.min_divergence("poisson", COUNTS),
    "empirical": lambda: rn.empirical_likelihood("mean", NORMAL),
    "isotonic": lambda: rn.isotonic("y ~ x", TABLE),
    "pmf": lambda: rn.isotonic_pmf(rn.Order.grid((2, 2), False), [[9, 5], [6, 1]]),
    "lattice": lambda: rn.isotonic_pmf(rn.Order.lattice(1), np.abs(COUNTS - 5)),
}


def words(study):
    return " ".join(str(study).split())


@pytest.mark.parametrize("name", FITS)
def test_a_sound_fit_passes_its_check(name):
    fit = FITS[name]()
    study = fit.check(reps=100, rng=1)
    table = study.tidy()
    assert isinstance(study, rn.Study)
    assert study.passed
    assert table["term"].tolist() == list(fit.names)
    assert table["truth"].tolist() == fit.params.ravel().tolist()
    assert set(table["n"]) == {fit.nobs}
    assert not table["failed"].any()
    assert (table["empirical_se"] > 0).all()
    # A hundred samples cannot tell 95% from 90%, but the widths can: those are a sixth apart.
    assert not (table["width"] < 0.92 * 2 * 1.96 * table["reported_se"]).any()
    judged = study.replications().query("rep == 3")[["conf_low", "conf_high"]].to_numpy()
    at_90 = study.replay(3).conf_int(level=0.9).reshape(-1, 2)
    assert np.diff(judged).sum() > 1.05 * np.diff(at_90).sum()
    assert "approximation" in words(study)
    assert "not the model" in words(study)
    assert json.loads(json.dumps(study.to_dict(), allow_nan=False))["passed"] is True
    assert np.array_equal(
        pickle.loads(pickle.dumps(study)).replay(3).params, study.replay(3).params
    )


@pytest.mark.parametrize("name", ["family", "empirical", "lattice"])
def test_workers_agree_on_a_check(name):
    fit = FITS[name]()
    assert fit.check(reps=4, rng=1, n_jobs=2).tidy().equals(fit.check(reps=4, rng=1).tidy())


@pytest.fixture(scope="module")
def rare():
    fit = rn.mle("poisson", RARE, cov_type="model")
    return fit.check(method="wald", reps=200, rng=1, alternatives=False)


def test_a_wald_interval_for_a_rare_event_fails(rare):
    totals = np.arange(1, 60)
    exact = stats.poisson.pmf(totals, 2) @ (np.abs(totals - 2) <= 1.959964 * np.sqrt(totals))
    assert_rate(round(200 * rare.tidy()["coverage"][0]), 200, least=exact, most=exact)
    rows = rare.replications().query("estimate > 0")
    margins = rows["conf_high"] - rows["estimate"]
    assert np.allclose(margins, 1.959964 * np.sqrt(rows["estimate"] / 20))
    assert rare.passed is False
    assert "undercover" in rare.verdict


def test_no_remedy_is_named_where_none_works():
    # No method allows for a bias of several errors.
    fit = rn.mle("expon", np.arange(1.0, 41), cov_type="model")
    study = fit.check(contamination=0.5, outliers=100, reps=100, rng=1)
    assert study.better_method is None
    assert "No other method" in study.verdict
    assert "bootstrap method mended only 0 of 20" in study.verdict


def test_flagged_replications_are_counted_and_replay_with_their_warning(rare):
    problems, table = rare.problems(), rare.replications()
    on_boundary = problems["rep"][["boundary" in flags for flags in problems["flags"]]].tolist()
    assert on_boundary == table["rep"][table["estimate"] == 0].tolist()
    assert f"boundary {len(on_boundary)}" in words(rare)
    with pytest.warns(rn.FitWarning, match="boundary"), pytest.raises(rn.EstimationError):
        rare.replay(on_boundary[0])


def test_a_study_sees_the_flags_behind_plain_numbers():
    bare = rn.study(
        lambda x: rn.mle("poisson", x).params,
        lambda n, rng: rng.poisson(0.05, n),
        truth=0.05,
        sizes=20,
        reps=15,
        rng=1,
    )
    empty = [rep for rep in range(15) if not bare.sample(rep).any()]
    assert empty
    assert bare.problems()[["rep", "flags"]].values.tolist() == [[i, ("boundary",)] for i in empty]


def test_a_better_method_is_named():
    # One event is expected: Wald's interval fails on the 37% of samples that have none.
    study = rn.mle("poisson", [1] + [0] * 19).check(method="wald", reps=100, rng=1)
    # The default is tried as each refit's own, since a sample without events has another.
    assert study.better_method == "outer"
    assert 'method="outer" does better' in study.verdict
    assert study.to_dict()["alternatives"]["outer"]["passed"]
    legend = [text.get_text() for text in study.plot().get_legend().get_texts()]
    assert legend == ["wald", *study.alternatives]
    estimates = study.alternatives["outer"].replications()["estimate"]
    assert estimates.equals(study.replications()["estimate"])


def test_contamination_aims_at_the_clean_parameter():
    options = {"contamination": 0.1, "reps": 100, "rng": 1, "alternatives": False}
    fit = rn.mle("poisson", COUNTS)
    for outliers in (25, stats.poisson(25), lambda count, rng: rng.integers(20, 31, count)):
        study = fit.check(outliers=outliers, method="wald", **options)
        row = study.tidy().iloc[0]
        assert row["bias"] == pytest.approx(0.1 * (25 - COUNTS.mean()), abs=3.5 * row["bias_se"])
        assert study.passed is False
        assert "The target is the clean parameter" in words(study)
    robust = rn.min_divergence("poisson", COUNTS).check(**options).tidy().iloc[0]
    assert abs(robust["bias"]) < 0.15


def test_default_outliers_lie_far_above_every_row_of_a_regression():
    study = FITS["regression"]().check(contamination=0.2, reps=5, rng=1, alternatives=False)
    assert float(words(study).split("outliers at ")[1].split(". ")[0]) > TABLE["y"].max() + 10
    with pytest.raises(rn.InputError, match="Give outliers="):
        rn.mle("bernoulli", RARE).check(contamination=0.1)


def test_a_fit_at_an_infinite_limit_can_be_checked():
    with pytest.warns(rn.FitWarning):
        fit = rn.mle("nbinom", [4, 5, 5, 6] * 5)
    study = fit.check(reps=8, rng=1, alternatives=False)
    rows = study.replications().query("term == 'n'")
    assert study.tidy()["truth"][0] == np.inf
    assert rows["covered"].tolist() == np.isinf(rows["conf_high"]).tolist()
    assert "unbounded" in words(study)


def test_the_level_is_the_one_asked_for():
    study = rn.mle("poisson", COUNTS).check(level=0.5, method="wald", reps=200, rng=1)
    assert_rate(round(200 * study.tidy()["coverage"][0]), 200, least=0.48, most=0.52)
    assert "50% intervals" in study.verdict


def test_a_large_fit_is_checked_on_a_stated_part():
    fit = rn.isotonic(rn.Order.chain(3000), np.linspace(0, 1, 3000), se=np.ones(3000))
    study = fit.check(reps=2)
    assert study.tidy()["term"].iloc[[0, -1]].tolist() == [fit.names[0], fit.names[-1]]
    assert "500 of the 3,000 parameters" in words(study)


def test_a_check_draws_fresh_entropy_and_resumes(tmp_path):
    fit, path = rn.mle("poisson", COUNTS), tmp_path / "check.jsonl"
    first = fit.check(reps=5, checkpoint=path)
    assert fit.check(reps=5).seed != first.seed
    assert fit.check(reps=5, checkpoint=path).tidy().equals(first.tidy())
    with pytest.raises(rn.InputError, match="different study"):
        fit.check(reps=5, checkpoint=path, contamination=0.2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("family", {"size": 10}, "not an option"),
        ("family", {"method": "guess"}, "method must be"),
        ("family", {"reps": 10**9}, "Too many"),
        ("family", {"contamination": 10}, "share below 1"),
        ("family", {"outliers": 25}, "needs contamination"),
        ("family", {"contamination": 0.1, "outliers": lambda count, rng: 1}, "must return 2"),
        ("isotonic", {"contamination": 0.1}, "parametric"),
        ("isotonic", {"contamination": 0.1, "outliers": 3}, "parametric"),
        ("isotonic", {"method": "limit"}, "cannot judge"),
    ],
)
def test_mistakes_are_refused(name, options, message):
    with pytest.raises(rn.InputError, match=message):
        FITS[name]().check(**options)
