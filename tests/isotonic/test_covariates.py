"""``within=`` and ``adjust=``."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from benchmarks.coverage import isotonic_extensions as study
from rootn.cli import main
from tests.support import assert_rate


def trial(size=60, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"dose": rng.integers(0, 4, size), "x": rng.random(size)})
    table["sex"], table["site"] = rng.choice(["m", "f"], size), rng.choice([*"abc"], size)
    table["age"], table["w"] = rng.normal(40 + 20 * table.x, 5), rng.uniform(0.5, 2, size)
    return table.assign(y=rng.normal(5 * table.dose + 0.2 * table.age + (table.sex == "m")))


TABLE = trial()


@pytest.mark.parametrize("options", [{}, {"quantile": 0.5}, {"cluster": "site"}, {"se": "w"}])
def test_each_level_is_its_own_fit(options):
    fit = rn.isotonic("y ~ dose", TABLE, within="sex", **options)
    own = [rn.isotonic("y ~ dose", rows, **options) for _, rows in TABLE.groupby("sex")]
    assert_allclose(fit.conf_int(), np.vstack([one.conf_int() for one in own]))
    assert_allclose(fit.conf_band(), np.vstack([one.conf_band(level=0.975) for one in own]))
    assert fit.tidy()["term"][4] == "sex=m, dose=0"
    new = {"sex": ["m", "f"], "dose": [1.5, 9]}
    assert fit.predict(new).tolist() == [own[1].predict([1.5])[0], own[0].predict([9])[0]]
    assert_allclose(fit.predict_interval(new)[0], own[1].predict_interval([1.5])[0])
    assert fit.inverse(18)["estimate"].tolist() == [one.inverse(18).estimate for one in own]
    assert_allclose(fit.order.project(fit.params), fit.params)
    assert [ax.get_title() for ax in fit.plot()] == ["sex = f", "sex = m"]
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()
    assert fit._replica(None).refit(np.random.default_rng(0)).names == fit.names


def test_a_gap_between_levels_is_no_trend():
    table = {"g": [0, 0, 1, 1], "x": [1, 2, 3, 4], "y": [0, 1, 50, 52]}
    pvalues = stats.norm.sf(np.array([1, 2]) / np.sqrt(2))
    found = rn.isotonic("y ~ x", table, within="g", se=1).test_trend().pvalue
    assert found == pytest.approx(stats.combine_pvalues(pvalues).pvalue)


def test_a_level_of_zeros_among_measurements_is_not_binomial():
    table = {"g": [0, 0, 1, 1], "x": [1, 2, 1, 2], "y": [0, 0, 3, 5]}
    assert {fit.family for fit in rn.isotonic("y ~ x", table, within="g").fits.values()} == {
        "normal"
    }


def test_errors_name_the_users_row():
    table = {"g": [1, 0, 1, 0], "x": [1, 2, 3, 4], "y": [1, 1, 1, 9]}
    with pytest.raises(rn.InputError, match="row 3"):
        rn.isotonic("y ~ x", table, within="g", trials=5)
    fit = rn.isotonic("y ~ x", table, within="g")
    with pytest.raises(rn.InputError, match="row 1"):
        fit.predict({"g": [1, 7], "x": [1, 1]})
    with pytest.raises(rn.InputError, match="row 2"):
        fit.predict({"g": [1, 1, 0], "x": [1, 1, np.nan]})


@pytest.mark.parametrize("within", [None, "sex"])
def test_replicated_doses_give_the_analysis_of_covariance(within):
    table = trial(120)
    fit = rn.isotonic("y ~ dose", table, adjust="age + C(site)", weights="w", within=within)
    cells = pd.get_dummies(table.groupby([within, "dose"] if within else "dose").ngroup())
    Z = np.column_stack([table.age, table.site == "b", table.site == "c"])
    X = np.column_stack([Z - np.average(Z, 0, table.w), cells]) * np.sqrt(table[["w"]].to_numpy())
    b, (squares,), *_ = np.linalg.lstsq(X, table.y * np.sqrt(table.w))
    df = len(X) - X.shape[1]
    se = np.sqrt(squares / df * np.linalg.inv(X.T @ X).diagonal()[:3])
    found = fit.adjustment
    assert found["term"].tolist() == ["age", "C(site)[T.b]", "C(site)[T.c]"]
    assert_allclose(np.r_[found["estimate"], fit.params], b)
    halves = (found["conf_high"] - found["conf_low"]) / 2 / (stats.t.isf(0.025, df) * se)
    assert 1 - 1e-9 <= halves.min() <= halves.max() < 1.15
    assert_allclose(fit.predict(table), X @ b / np.sqrt(table.w))


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["y ~ x", "y ~ x + dose"]))
def test_the_one_sided_estimators_err_safely_for_any_monotone_function(seed, model):
    table, rng = trial(seed=seed), np.random.default_rng(seed)
    fit = rn.isotonic(model, table, adjust="age + w")
    design = fit._model.design
    low, high = design.one_sided
    for estimators in (low, high):
        assert_allclose(estimators @ design.covariates, np.eye(2), atol=1e-7)
    monotone = fit.order.project(rng.standard_cauchy(fit.params.size))[design.strata[0].elements]
    assert (low @ monotone < 1e-6).all()
    assert (high @ monotone > -1e-6).all()


def test_predictions_move_with_the_covariates_and_their_limits_allow_for_it():
    fit = rn.isotonic("y ~ x", TABLE.assign(y=TABLE.y - 5 * TABLE.dose), adjust="age")
    x, (b, _, low, high) = TABLE.x[0], fit.adjustment.iloc[0, 1:]
    at_mean, far = {"x": x, "age": TABLE.age.mean()}, {"x": x, "age": 1e7}
    assert_allclose(fit.predict_interval(at_mean), fit.predict_interval([x]))
    assert_allclose(fit.predict(far) - fit.predict({"x": x}), b * (1e7 - TABLE.age.mean()))
    assert_allclose(fit.predict_interval(far)[0] / 1e7, [low, high], atol=0.4 * (high - low))


def test_units_and_counts_do_not_matter_to_the_adjustment():
    def limits(table, **options):
        fit = rn.isotonic("y ~ x", table, adjust="age", **options)
        return fit.adjustment.iloc[0, 1:].to_numpy(float), fit.conf_int()

    b, f = limits(TABLE)
    scaled = limits(TABLE.assign(age=(TABLE.age + 1e6) * 1e-8, y=TABLE.y * 1e8, x=TABLE.x**3))
    assert_allclose(scaled[0], b * 1e16, rtol=1e-6)
    assert_allclose(scaled[1], f * 1e8, rtol=1e-6)
    copies = TABLE.dose.to_numpy() % 2 + 1
    assert_allclose(
        limits(TABLE, counts=copies)[1], limits(TABLE.loc[TABLE.index.repeat(copies)])[1]
    )


def test_the_adjustment_covers_where_the_covariate_jumps_with_the_function():
    for share in study.adjusted(100, size=50, shape="jump"):
        assert_rate(round(100 * share), 100, least=0.95)


def test_the_tests_allow_for_the_covariates():
    table = TABLE.assign(y=TABLE.y - 5 * TABLE.dose)
    assert rn.isotonic("y ~ x", table).test_trend(reps=99).pvalue <= 0.01
    assert rn.isotonic("y ~ x", table, adjust="age").test_trend(reps=99).pvalue > 0.05
    assert rn.isotonic("y ~ dose", TABLE, adjust="age").test_trend(reps=99).pvalue == 0.01
    wrong = rn.isotonic("y ~ dose", TABLE, adjust="age", decreasing="dose")
    assert wrong.test_order(reps=99).pvalue == 0.01


def test_incomplete_covariates_are_refused_or_dropped():
    table = TABLE.assign(age=TABLE.age.mask(TABLE.index == 7), y=TABLE.y.mask(TABLE.index == 9))
    with pytest.raises(rn.InputError, match=r"age.*row 7"):
        rn.isotonic("y ~ dose", table, adjust="age")
    fit = rn.isotonic("y ~ dose", table, adjust="age", missing="drop")
    assert (fit.nobs, fit.dropped) == (58, 2)
    assert_allclose(fit.params, rn.isotonic("y ~ dose", table.dropna(), adjust="age").params)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": "I(dose**2)"}, "cannot estimate"),
        ({"adjust": "age + I(2 * age)"}, "cannot estimate"),
        ({"adjust": "C(sex)", "within": "sex"}, "cannot estimate"),
        ({"adjust": "y"}, "must not use the response"),
        ({"adjust": "1"}, "must name a covariate"),
        ({"adjust": "age", "cluster": "site"}, "cannot go with adjust="),
        ({"adjust": "age", "exposure": 1}, "cannot go with adjust="),
        ({"adjust": "age", "quantile": 0.5}, "cannot go with quantile="),
        ({"within": "dose"}, "in the formula"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rn.InputError, match=message):
        rn.isotonic("y ~ dose", TABLE, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"within": "sex", "adjust": "np.log(age) + site"},
        {"cluster": "site"},
        {"quantile": 0.25},
        {"exposure": 1, "dispersion": 2},
    ],
)
def test_the_command_line_has_each_option(options, tmp_path, capsys):
    table, path = TABLE.assign(y=TABLE.y.round()), tmp_path / "trial.csv"
    table.to_csv(path, index=False)
    flags = [text for name, value in options.items() for text in (f"--{name}", str(value))]
    assert main(["isotonic", "y ~ dose", str(path), *flags, "--inverse", "18", "--json"]) == 0
    printed, fit = json.loads(capsys.readouterr().out), rn.isotonic("y ~ dose", table, **options)
    highs = [float(row["conf_high"]) for row in printed["estimates"]]
    assert_allclose(highs, fit.conf_int()[:, 1])
    assert_allclose([row["estimate"] for row in printed["inverse"]], fit.inverse([18])["estimate"])
