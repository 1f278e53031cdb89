"""Survival, return-level and Q-Q plots, against peers and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.duration.survfunc import SurvfuncRight

import rootn as rn
from rootn.report.plots.nonparametric import estimate_steps
from tests.plots.drawn import band, dots, key, line

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


def steps(axes):
    found = [own for own in axes.lines if own.get_drawstyle() == "steps-post"]
    return [np.array(own.get_data()) for own in found]


@pytest.fixture(scope="module")
def late():
    rng = np.random.default_rng(1)
    life, entry = 10 * rng.weibull(2, 150), rng.uniform(2, 6, 150)
    exit_ = np.minimum(life, entry + 6)
    return pd.DataFrame({"exit": exit_, "died": life == exit_, "entry": entry})[life > entry]


def test_each_arm_has_its_own_curves(example):
    data = example("gehan")
    fit = rn.mle(rn.regression("weeks ~ arm", "weibull_min"), data, event="relapsed")
    axes = fit.plot(kind="survival", method="wald", level=0.9)
    assert key(axes) == [
        "arm = control",
        "arm = mercaptopurine",
        "Kaplan–Meier estimate",
        "90% intervals",
    ]
    assert axes.get_xlabel() == "weeks"
    curves = [own.get_data() for own in axes.lines if len(own.get_xdata()) > 100]
    for place, (arm, rows) in enumerate(data.groupby("arm")):
        times, above = steps(axes)[place]
        peer = stats.ecdf(stats.CensoredData.right_censored(rows["weeks"], rows["relapsed"] == 0))
        assert_allclose(above, peer.sf.evaluate(times), atol=1e-12)
        scale = np.exp(fit.params[0] + place * fit.params[1])
        times, above = curves[place]
        assert_allclose(above, stats.weibull_min.sf(times, fit.params[2], scale=scale))
        times, *limits = band(axes, place)
        expected = fit.predict_interval({"arm": [arm]}, survival=times, method="wald", level=0.9)
        assert_allclose(np.transpose(limits), expected)


def test_a_number_is_cut_into_thirds(table):
    fit = rn.mle(rn.regression("years ~ x + g", "gamma"), table)
    assert key(fit.plot(kind="survival", method="wald"))[0] == "g = a"
    axes = fit.plot(kind="survival", x="x", method="wald")
    assert [len(times) for times, _ in steps(axes)] == [27, 27, 26]
    assert axes.get_title().endswith("at g = b")


def test_rows_are_at_risk_only_after_entry(late):
    fit = rn.mle("weibull_min", late, event="died", entry="entry")
    ((times, above),) = steps(fit.plot(method="wald"))
    peer = SurvfuncRight(late["exit"], late["died"], entry=late["entry"])
    reached = fit.distribution.sf(late["entry"].min())
    assert_allclose(above[np.isin(times, peer.surv_times)], reached * peer.surv_prob)
    estimate = estimate_steps(fit.row_model)
    errors = np.sqrt(estimate.above * (1 - estimate.above) / estimate.sizes)
    assert_allclose(errors[np.isin(times, peer.surv_times)], peer.surv_prob_se)


def test_an_early_death_with_nobody_else_at_risk_does_not_end_the_curve():
    data = {"exit": [2, 6, 7, 8, 9], "entry": [1, 3, 4, 5, 5]}
    estimate = estimate_steps(rn.mle("expon", data, entry="entry").row_model)
    assert estimate.start == 3
    assert_allclose(estimate.above, [0.75, 0.5, 0.25, 0])


def test_turnbulls_estimate_of_current_status_is_the_isotonic_regression():
    rng = np.random.default_rng(2)
    seen_at = np.sort(rng.uniform(0.2, 2, 40))
    failed = rng.exponential(size=40) < seen_at
    limits = {"lower": np.where(failed, 0, seen_at), "upper": np.where(failed, seen_at, np.inf)}
    estimate = estimate_steps(rn.mle("expon", **limits).row_model)
    assert_allclose(1 - estimate.above, optimize.isotonic_regression(failed).x, atol=2e-3)


def test_turnbulls_estimate_allows_for_entry(late):
    # One range too short to hold any other row's time leaves Kaplan and Meier's estimate.
    upper = np.where(late["died"], late["exit"], np.inf)
    upper[np.argmax(late["died"])] += 1e-9
    fit = rn.mle(
        "weibull_min", lower=late["exit"].to_numpy(), upper=upper, entry=late["entry"].to_numpy()
    )
    estimate = estimate_steps(fit.row_model)
    peer = SurvfuncRight(late["exit"], late["died"], entry=late["entry"])
    assert estimate.name == "Turnbull's estimate"
    after = np.searchsorted(estimate.values, peer.surv_times + 1e-8) - 1
    assert_allclose(estimate.above[after], peer.surv_prob, atol=1e-3)


def test_counts_equal_repeated_rows():
    data = pd.DataFrame({"t": [1.0, 2, 3, 5], "died": [1, 0, 1, 1], "n": [3, 2, 1, 4]})
    counted = rn.mle("expon", data, event="died", counts="n")
    repeated = rn.mle("expon", data.loc[data.index.repeat(data["n"]), ["t", "died"]], event="died")
    assert_allclose(steps(counted.plot()), steps(repeated.plot()))
    assert_allclose(band(counted.plot(kind="qq")), band(repeated.plot(kind="qq")), rtol=1e-6)


def test_return_levels_are_quantiles(example):
    data = example("portpirie")
    fit = rn.mle("genextreme", data)
    axes = fit.plot(kind="return_level")
    periods, levels = line(axes, "fit")
    assert_allclose(levels, stats.genextreme.isf(1 / periods, *fit.params))
    assert_allclose(dots(axes)[:, -1], [2 * 65, data["level"].max()])
    periods, *limits = band(axes)
    hundred = [np.interp(np.log(100), np.log(periods), own) for own in limits]
    assert_allclose(hundred, fit.predict_interval(quantile=0.99)[0], atol=0.01)
    assert (axes.get_xscale(), axes.get_ylabel()) == ("log", "level")


def test_a_trend_is_taken_out_of_the_data_on_a_return_level_plot(example):
    data = example("venice")
    fit = rn.mle(rn.regression("level ~ year", "gumbel_r"), data)
    axes = fit.plot(kind="return_level", at={"year": 1981}, method="wald")
    assert_allclose(dots(axes)[1], np.sort(data["level"] + fit.params[1] * (1981 - data["year"])))
    assert axes.get_title().endswith("at year = 1981")


def test_the_band_of_a_qq_plot_holds_each_order_statistic(example):
    fit = rn.mle("gumbel_r", example("portpirie"))
    _, low, high = band(fit.plot(kind="qq", level=0.9))
    drawn = np.sort(fit.distribution.rvs((20_000, 65), random_state=0), axis=1)
    assert_allclose(((low < drawn) & (drawn < high)).mean(axis=0), 0.9, atol=0.01)


def test_the_copies_of_a_counted_row_have_residuals_of_their_own():
    k = np.tile(np.arange(12), 2)
    x = np.repeat([0, 1], 12)
    data = {"x": x, "k": k, "n": np.round(1000 * stats.poisson.pmf(k, 1 + x))}
    fit = rn.mle(rn.regression("k ~ x", "poisson"), data, counts="n")
    assert stats.kstest(dots(fit.plot(kind="qq"))[1], "norm").statistic < 0.02
