"""The measures and the verdict, against closed forms."""

import json
import pickle

import numpy as np
import pytest
from scipy import special, stats

import rootn as rn
from tests.simulation.models import MU, SIGMA, fussy, normal, run, t_interval, too_narrow
from tests.support import assert_rate


def test_measures_and_their_errors_for_a_normal_mean():
    n, reps = 10, 10_000
    row = run(reps=reps, measures={"variance": lambda result, x: x.var(ddof=1)}).tidy().iloc[0]
    se = SIGMA / np.sqrt(n)
    c4 = np.sqrt(2 / (n - 1)) * special.gamma(n / 2) / special.gamma((n - 1) / 2)
    width = 2 * stats.t.ppf(0.975, n - 1) * se
    expected = {  # Each measure, and √reps times its Monte Carlo error.
        "bias": (0, se),
        "empirical_se": (se, se / np.sqrt(2)),
        "reported_se": (se, se / np.sqrt(2 * (n - 1))),
        "rmse": (se, se / np.sqrt(2)),
        "coverage": (0.95, np.sqrt(0.95 * 0.05)),
        "width": (width * c4, width * np.sqrt(1 - c4**2)),
        "variance": (SIGMA**2, SIGMA**2 * np.sqrt(2 / (n - 1))),
    }
    for name, (value, spread) in expected.items():
        error = spread / np.sqrt(reps)
        assert row[name] == pytest.approx(value, abs=3.5 * error), name
        assert row[f"{name}_se"] == pytest.approx(error, rel=0.05), name


def test_measures_by_hand():
    # Errors -1, 0, 1, 4: bias 1, variance 14/3, mean square 4.5. Only the last is missed.
    values = iter([-1.0, 0.0, 1.0, 4.0])
    study = run(lambda x: (x, x - 1, x + 1), lambda n, rng: next(values), truth={"a": 0}, reps=4)
    row = study.tidy().iloc[0]
    assert row[["bias", "bias_se", "empirical_se", "rmse", "width"]].tolist() == pytest.approx(
        [1, np.sqrt(14 / 12), np.sqrt(14 / 3), np.sqrt(4.5), 2]
    )
    assert row[["coverage", "coverage_se"]].tolist() == pytest.approx([0.75, np.sqrt(3 / 64)])
    assert np.isnan(row["reported_se"])


def test_the_error_of_a_skewed_estimates_spread_allows_for_kurtosis():
    # For a standard exponential, Var(s) ≈ (9 − 1)/(4 reps): four times the normal-theory figure.
    row = run(lambda x: x, lambda n, rng: rng.exponential(), reps=10_000).tidy().iloc[0]
    assert row["empirical_se_se"] == pytest.approx(np.sqrt(2 / 10_000), rel=0.2)


@pytest.mark.parametrize("unit", [1e-8, 1e8, 1e150])
def test_units_do_not_matter(unit):
    plain = run().tidy()
    scaled = run(sampler=lambda n, rng: unit * normal(n, rng), truth={"mu": unit * MU}).tidy()
    columns = [f"{name}{se}" for name in ("bias", "empirical_se", "rmse") for se in ("", "_se")]
    np.testing.assert_allclose(scaled[columns] / unit, plain[columns], rtol=1e-9)
    assert scaled["coverage"].equals(plain["coverage"])


def test_a_narrow_interval_is_reported():
    study = run({"exact": t_interval, "narrow": too_narrow}, reps=1000)
    assert study.passed is False
    assert study.tidy()["undercovers"].tolist() == [False, True]
    assert "undercover" in study.verdict
    assert "by narrow" in study.verdict
    assert "by exact" not in study.verdict


def test_a_90_percent_interval_does_not_pass_for_a_95_percent_one():
    at_90 = stats.t.ppf(0.95, 9) / stats.t.ppf(0.975, 9)
    study = run({"exact": t_interval, "at 90": lambda x: t_interval(x, at_90)}, reps=1000)
    assert study.tidy()["undercovers"].tolist() == [False, True]


def test_a_study_takes_a_fits_interval_at_its_own_level():
    """With the variance known, the Wald interval is exact."""

    def fit(x):
        return rn.mle("norm", x, fixed={"scale": SIGMA})

    for level in (0.95, 0.8):
        row = run(fit, truth={"loc": MU}, level=level, method="wald", reps=20).tidy().iloc[0]
        assert row["width"] == pytest.approx(
            np.diff(stats.norm.interval(level))[0] * SIGMA / 10**0.5
        )


def test_the_wald_interval_of_a_small_poisson_mean_is_reported():
    def wald(x):
        margin = 1.959964 * np.sqrt(x.mean() / len(x))
        return x.mean(), x.mean() - margin, x.mean() + margin

    study = run(wald, lambda n, rng: rng.poisson(0.1, n), truth={"mu": 0.1}, sizes=20, reps=1000)
    totals = np.arange(60)
    exact = stats.poisson.pmf(totals, 2) @ (np.abs(totals - 2) <= 1.959964 * np.sqrt(totals))
    assert_rate(round(1000 * study.tidy()["coverage"][0]), 1000, least=exact, most=exact)
    assert study.passed is False


@pytest.mark.parametrize("terms", [1, 40])
def test_exact_intervals_pass_however_many_there_are(terms):
    def known_variance(z):
        return z, z - 1.959964, z + 1.959964

    options = {"sampler": lambda n, rng: rng.normal(size=terms), "truth": np.zeros(terms)}
    options["reps"] = 100
    passes = sum(run(known_variance, rng=seed, **options).passed for seed in range(100))
    assert_rate(passes, 100, least=0.99)


def test_few_replications_or_no_intervals_pass_nothing():
    assert run(reps=20).passed is None
    assert run(reps=20).verdict.startswith("Inconclusive")
    assert run(lambda x: t_interval(x, shrink=0.01), reps=20).passed is False
    bare = run(np.mean)
    assert bare.passed is None
    assert bare.tidy()[["coverage", "width"]].isna().all(axis=None)
    assert "undercover" not in str(run())


def test_failures_are_counted_as_misses_and_can_be_replayed():
    study = run({"fussy": fussy, "exact": t_interval}, reps=1000)
    row, problems = study.tidy().iloc[0], study.problems()
    expected = [rep for rep in range(1000) if np.diff(study.sample(rep)[:2])[0] < -3.624775]
    assert problems["rep"].tolist() == expected
    assert set(problems["error"]) == {"ArithmeticError: no luck"}
    assert (row["reps"], row["failed"]) == (1000, len(expected))
    assert row["coverage"] == pytest.approx(
        row["conditional_coverage"] * (1 - len(expected) / 1000)
    )
    assert study.passed is False
    assert f"{len(expected)} of 1,000 replications of fussy failed" in str(study)
    with pytest.raises(ArithmeticError, match="no luck"):
        study.replay(expected[0], estimator="fussy")
    kept = study.replications().query("estimator == 'exact' and rep == 7")
    assert study.replay(7, estimator="exact")[0] == kept["estimate"].item()


@pytest.mark.parametrize(
    "broken", [(np.nan, 0, 9), (MU, np.nan, np.nan), (MU, 9, 0), None], ids=repr
)
def test_a_result_that_is_no_result_is_a_failure(broken):
    study = run(lambda x: broken if x[0] > MU else (MU, 0, 9))
    failed = sum(study.sample(rep)[0] > MU for rep in range(200))
    row = study.tidy().iloc[0]
    assert (row["failed"], row["coverage"]) == (failed, (200 - failed) / 200)


def test_an_estimator_that_always_fails_covers_nothing():
    study = run(lambda x: 1 / 0)
    assert study.tidy()[["failed", "coverage"]].values.tolist() == [[200, 0]]
    assert study.passed is False
    assert "ZeroDivisionError" in str(study)


def test_unbounded_intervals_are_pointed_out():
    study = run(lambda x: (x.mean(), -np.inf, np.inf))
    assert "200 of 200 replications had an unbounded interval" in str(study)
    assert json.loads(json.dumps(study.to_dict()))["performance"][0]["width"] == "inf"


def test_estimators_share_samples_that_none_can_change():
    def vandal(x):
        x -= x.mean()
        return x.mean()

    study = run({"first": np.mean, "vandal": vandal, "last": np.mean})
    estimates = study.replications().pivot(index="rep", columns="estimator", values="estimate")
    assert estimates["first"].equals(estimates["last"])


def test_a_sample_depends_only_on_the_seed_its_size_and_its_number():
    small, large = run(sizes=[10], reps=5), run(sizes=[30, 10], reps=9)
    assert np.array_equal(small.sample(4), large.sample(4, n=10))
    assert not np.array_equal(large.sample(4, n=30)[:10], large.sample(4, n=10))


def test_fresh_entropy_is_recorded():
    first, second = run(rng=None, reps=5), run(rng=None, reps=5)
    assert first.seed != second.seed
    assert run(rng=first.seed, reps=5).tidy().equals(first.tidy())


def test_a_study_travels_and_cannot_be_changed():
    study = run(sizes=[5, 10])
    table = study.tidy()
    table["coverage"] = 0.0
    assert study.tidy()["coverage"].min() > 0.8
    assert pickle.loads(pickle.dumps(study)).tidy().equals(study.tidy())
    content = json.loads(json.dumps(study.to_dict(), allow_nan=False))
    assert [row["n"] for row in content["performance"]] == [5, 10]
    assert isinstance(study, rn.Study)


def test_names_stay_text():
    study = run({"<b>": t_interval, "$x$": t_interval}, truth={"[red]": MU})
    assert "&lt;b&gt;" in study._repr_html_()
    assert "<b>" not in study._repr_html_()
    assert all(name in str(study) for name in ("<b>", "$x$", "[red]"))
