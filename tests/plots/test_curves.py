"""A regression's picture shows the numbers that a peer or a closed form gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.dates import date2num
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import rootn as rn
from tests.plots.drawn import band, bars, dots, key, line

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


def trusting(formula, table):
    return rn.mle(rn.regression(formula), table, cov_type="model")


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_the_curve_and_band_are_those_of_least_squares(table, level):
    axes = trusting("y ~ x + I(x**2)", table).plot(level=level)
    x, low, high = band(axes)
    peer = smf.ols("y ~ x + I(x**2)", table).fit().get_prediction(pd.DataFrame({"x": x}))
    assert_allclose(line(axes, "fitted mean"), [x, peer.predicted_mean])
    assert_allclose(np.c_[low, high], peer.conf_int(alpha=1 - level), atol=2e-3)
    assert_allclose(dots(axes), table[["x", "y"]].T)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "y")


def test_other_predictors_are_held_where_the_title_says(table):
    fit, peer = trusting("y ~ x + g", table), smf.ols("y ~ x + g", table).fit()
    for at, level in ((None, "b"), ({"g": "c"}, "c")):
        axes = fit.plot(x="x", at=at)
        x, curve = line(axes, "fitted mean")
        assert_allclose(curve, peer.predict(pd.DataFrame({"x": x, "g": level})))
        assert axes.get_title().endswith(f"\nat g = {level}")
    axes, middle = fit.plot(x="g"), np.sort(table["x"])[39]
    expected = peer.get_prediction(pd.DataFrame({"g": list("abc"), "x": middle}))
    assert_allclose(bars(axes)[:, :, 1], expected.conf_int())
    assert [text.get_text() for text in axes.get_xticklabels()] == list("abc")
    assert f"at x = {middle:.3g}" in axes.get_title()
    assert_allclose(dots(fit.plot()), [peer.fittedvalues, table["y"]])


@pytest.mark.parametrize("how", ["option", "term", "array"])
def test_an_exposure_is_no_predictor_and_the_data_are_scaled_to_one_value_of_it(table, how):
    offset = {"option": "log(years)", "term": None, "array": np.log(table["years"])}[how]
    formula = "k ~ x" + " + offset(log(years))" * (how == "term")
    fit = rn.mle(rn.regression(formula, "poisson", offset=offset), table)
    axes = fit.plot(method="wald")
    x, curve = line(axes, "fitted mean")
    years = curve / np.exp(fit.params[0] + fit.params[1] * x)
    assert_allclose(years, np.median(table["years"]), rtol=0.02)
    assert_allclose(dots(axes)[1], table["k"] / table["years"] * years[0])


def test_counts_out_of_trials_are_drawn_as_shares(example):
    data = example("insecticide")
    fit = rn.mle(rn.regression("affected ~ log(dose)", "binom", trials="total"), data)
    axes = fit.plot(method="wald")
    dose, curve = line(axes, "fitted probability")
    assert_allclose(curve, expit(fit.params[0] + fit.params[1] * np.log(dose)))
    assert_allclose(dots(axes)[1], data["affected"] / data["total"])


def test_a_separated_arm_has_a_bar_down_to_zero():
    data = {"g": ["a"] * 50 + ["b"] * 50, "y": [1] * 7 + [0] * 93}
    fit = rn.mle(rn.regression("y ~ g", "bernoulli"), data)
    axes = fit.plot()
    assert_allclose(line(axes, "observed shares"), [[0, 1], [0.14, 0]])
    assert bars(axes)[1, 0, 1] == 0
    axes = fit.plot(kind="coefficients", exponentiate=True)
    assert bars(axes)[0, 0, 0] == axes.get_xlim()[0]
    assert "<" in [own.get_marker() for own in axes.lines]


def test_a_quantile_is_drawn_on_request_or_where_there_is_no_mean(table):
    fit = trusting("y ~ x", table)
    x, curve = line(fit.plot(quantile=0.9, method="wald"), "fitted 90% quantile")
    assert_allclose(curve, stats.norm.ppf(0.9, fit.params[0] + fit.params[1] * x, fit.params[2]))
    fit = rn.mle(rn.regression("y ~ x", "cauchy"), table)
    x, curve = line(fit.plot(method="wald"), "fitted median")
    assert_allclose(curve, fit.params[0] + fit.params[1] * x)


def test_censored_rows_are_marked_at_their_limits(example):
    data = example("gehan")
    axes = rn.mle(rn.regression("weeks ~ arm", "lognorm"), data, event="relapsed").plot()
    assert_allclose(line(axes, "censored: at least this")[1], data.query("relapsed == 0")["weeks"])
    assert_allclose(dots(axes)[1], data.query("relapsed == 1")["weeks"])


def test_dates_run_along_the_axis():
    days = pd.date_range("2020-01-01", periods=30, freq="7D", tz="Europe/Rome")
    data = pd.DataFrame({"day": days, "y": np.arange(30) + np.tile([0.1, -0.1], 15)})
    x, y = line(trusting("y ~ I((day - day.min()).dt.days)", data).plot(), "fitted mean")
    assert_allclose(x[[0, -1]], date2num(days.tz_localize(None)[[0, -1]]))
    assert_allclose(y[[0, -1]], [0, 29], atol=0.2)


def test_an_intercept_alone_is_drawn_as_a_sample(table):
    alone = rn.mle(rn.regression("years ~ 1", "gamma"), table).plot()
    sample = rn.mle("gamma", table, column="years").plot()
    assert_allclose(line(alone, "fit"), line(sample, "fit"), rtol=1e-5)


def test_coefficients_are_drawn_with_their_limits(table):
    fit, peer = trusting("y ~ x + g", table), smf.ols("y ~ x + g", table).fit()
    axes = fit.plot(kind="coefficients", level=0.9)
    names = [text.get_text() for text in axes.get_yticklabels()]
    assert names == ["x", "g[T.b]", "g[T.c]"]
    assert_allclose(bars(axes)[:, :, 0], peer.conf_int(0.1).loc[names])
    axes = fit.plot(kind="coefficients", names="g", exponentiate=True)
    assert_allclose(bars(axes)[:, :, 0], np.exp(peer.conf_int().loc[names[1:]]))
    assert axes.get_xscale() == "log"


def test_residuals_of_a_normal_model_are_the_usual_ones_over_the_scale(table):
    fit, peer = trusting("y ~ x + g", table), smf.ols("y ~ x + g", table).fit()
    scaled = peer.resid / np.sqrt(np.mean(peer.resid**2))
    assert_allclose(dots(fit.plot(kind="residuals")), [peer.fittedvalues, scaled])
    axes = fit.plot(kind="residuals", x="g")
    assert_allclose(line(axes, "local means"), [[0, 1, 2], [0, 0, 0]], atol=1e-9)
    assert key(axes) == ["local means"]


def test_a_wild_row_among_very_many_is_still_drawn():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=20_000), "y": rng.normal(size=20_000)}
    data["y"][1234] = 15
    drawn = dots(trusting("y ~ x", data).plot())[1]
    assert len(drawn) < 4000
    assert drawn.max() == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "z"}, "x= names 'z', but the model reads: x, g"),
        ({"at": {"g": "a"}}, "needs x="),
        ({"x": "g", "at": {"x": "high"}}, "needs a number for x"),
        ({"x": "x", "at": {"g": "z"}}, "level that the fitted data lack"),
        ({"x": "x", "colour": "red"}, "colour= is not an option"),
        ({"kind": "qq", "x": "x"}, "x= is not an option"),
        ({"level": 95}, "level must lie between"),
        ({"kind": "pie"}, "'return_level'"),
    ],
)
def test_a_mistake_is_named(table, options, message):
    with pytest.raises(rn.InputError, match=message):
        trusting("y ~ x + g", table).plot(**options)
