"""The shared kinds of plot under the other two estimators."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import rootn as rn
from tests.plots.drawn import band, bars, dots, line

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


@pytest.fixture(scope="module")
def spoiled(table):
    return table.assign(y=table["y"] + 30 * (table.index == 7))


def test_a_robust_curve_marks_the_rows_that_it_discounts(spoiled):
    fit = rn.min_divergence(rn.regression("y ~ x + g"), spoiled)
    wild = spoiled.loc[7, ["x", "y"]].to_numpy(float)
    assert_allclose(max(dots(fit.plot(x="x"), "discounted").T, key=lambda dot: dot[1]), wild)
    assert fit.predict()[7] in dots(fit.plot(), "discounted")[0]


@pytest.mark.parametrize("model", ["norm", rn.regression("y ~ 1")])
def test_a_robust_histogram_marks_them_too(spoiled, model):
    labels = rn.min_divergence(model, spoiled[["y"]]).plot().get_legend_handles_labels()[1]
    assert f"discounted, at {spoiled['y'][7]:.6g}" in labels


def test_a_robust_fit_has_every_kind(spoiled):
    fit = rn.min_divergence("norm", spoiled["y"])
    periods, levels = line(fit.plot(kind="return_level"), "fit")
    assert_allclose(levels, fit.distribution.isf(1 / periods))
    times, low, high = band(fit.plot(kind="survival"))
    assert (low <= fit.distribution.sf(times) + 1e-12).all()
    assert (fit.distribution.sf(times) <= high + 1e-12).all()
    assert_allclose(bars(fit.plot(kind="coefficients"))[:, :, 0], fit.conf_int())
    assert np.argmax(dots(fit.plot(kind="residuals"))[1]) == 7


def test_empirical_likelihood_draws_the_least_squares_line(table):
    fit, peer = (
        rn.empirical_likelihood(rn.regression("y ~ x"), table),
        smf.ols("y ~ x", table).fit(),
    )
    axes = fit.plot()
    x, curve = line(axes, "fitted mean")
    assert_allclose(curve, peer.params["Intercept"] + peer.params["x"] * x)
    _, low, high = band(axes)
    assert_allclose([np.interp(0, x, low), np.interp(0, x, high)], fit.conf_int()[0], atol=0.01)
    assert_allclose(dots(fit.plot(kind="residuals"))[1], peer.resid, atol=1e-7)
    assert len(fit.plot(kind="profile")) == 2
    with pytest.raises(rn.InputError, match="kind must be one of"):
        fit.plot(kind="survival")


def test_bare_equations_have_coefficients_but_no_curve(table):
    fit = rn.empirical_likelihood("mean", table["y"])
    assert_allclose(bars(fit.plot(kind="coefficients"))[:, :, 0], fit.conf_int())
    with pytest.raises(rn.InputError, match="needs a fit of a regression"):
        fit.plot(kind="fit")


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_a_fractional_response_has_its_curve(table, family):
    data = table.assign(share=1 / (1 + np.exp(-table["y"])))
    fit = rn.empirical_likelihood(rn.regression("share ~ x", family), data)
    assert_allclose(dots(fit.plot(method="wald")), data[["x", "share"]].T)
