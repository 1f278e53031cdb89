"""Errors, intervals, tests and the check of a fit."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gamma

import rootn as rn
from benchmarks.coverage import empirical as designs

X = np.random.default_rng(0).lognormal(0, 0.5, (60, 2))

CALIBRATIONS = "jackknife", "adjusted", "bartlett", "bootstrap"


def instrumented():
    return designs.instrumented(np.random.default_rng(0))


@pytest.mark.parametrize("method", ["adjusted", "profile", "bartlett"])
def test_an_interval_of_a_mean_inverts_its_test(method):
    fit = rn.empirical_likelihood("mean", X)
    calibration = "chi2" if method == "profile" else method
    for column, name, ends in zip(
        X.T, fit.names, fit.conf_int(level=0.9, method=method), strict=True
    ):
        for end in ends:
            assert_allclose(rn.el_test("mean", column, end, calibration=calibration).pvalue, 0.1)
            assert_allclose(fit.test({name: end}, method=method).pvalue, 0.1)


@pytest.mark.parametrize("method", ["adjusted", "profile"])
def test_the_direct_route_agrees_with_the_walk(method):
    direct = rn.empirical_likelihood("mean", X)
    walked = rn.empirical_likelihood(lambda x, theta: x - theta, X, start=[0, 0])
    assert_allclose(walked.conf_int(method=method), direct.conf_int(method=method), rtol=1e-7)
    assert_allclose(direct.cov, np.cov(X.T, bias=True) / len(X))
    difference = direct.derive(lambda p: p["mean[0]"] - p["mean[1]"], method=method)
    wanted = rn.empirical_likelihood("mean", X[:, 0] - X[:, 1])
    ends = difference.conf_low, difference.conf_high
    assert_allclose(
        [*ends, difference.se], [*wanted.conf_int(method=method)[0], *wanted.se], rtol=1e-6
    )


def test_a_test_profiles_the_other_parameters():
    fit = instrumented()
    for method in ("adjusted", "profile", "wald"):
        for end in fit.conf_int(method=method)[1]:
            assert_allclose(fit.test({"x": end}, method=method).pvalue, 0.05, rtol=1e-5)
    assert fit.test({"Intercept": 1, "x": 2}).df == 2


@pytest.mark.parametrize(
    ("calibration", "method"),
    [(None, "outer"), ("chi2", "profile"), *((c, c) for c in CALIBRATIONS)],
)
def test_calibration_sets_the_default_alone(calibration, method):
    fit, plain = (rn.empirical_likelihood("mean", X, calibration=c) for c in (calibration, "chi2"))
    assert fit.interval_method == method
    assert (fit.conf_int() == plain.conf_int(method=method)).all()
    assert (fit.conf_int(method="profile") == plain.conf_int()).all()


@pytest.mark.parametrize(("n", "level"), [(4, 0.95), (10, 0.999)])
def test_the_plain_interval_stands_in_for_an_unbounded_one(n, level):
    x = X[:n, 0]
    assert rn.el_test("mean", x, 1e6, calibration="adjusted").pvalue > 1 - level
    for model in ("mean", lambda x, theta: x - theta):
        fit = rn.empirical_likelihood(model, x, start=0, calibration="adjusted")
        assert_allclose(fit.conf_int(level=level), fit.conf_int(level=level, method="profile"))


def test_the_bootstrap_of_a_profile_is_near_the_chi_square_one():
    fit = instrumented()
    widths = [
        np.diff(fit.conf_int(**o))
        for o in ({"method": "profile"}, {"method": "bootstrap", "reps": 299})
    ]
    assert_allclose(*widths, rtol=0.15)
    found = fit.test({"x": 2.0}, method="bootstrap", reps=299)
    assert abs(found.pvalue - fit.test({"x": 2.0}, method="profile").pvalue) < 4 * found.pvalue_se


CUBE_ROOT_ERROR = np.sqrt(2 ** (1 / 3) * gamma(5 / 6) / np.sqrt(np.pi)) / (
    2 ** (-1 / 3) * gamma(1 / 6) / np.sqrt(np.pi) / 3
)


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (rn.quantile(0.5), 0.5 / stats.norm.pdf(0)),
        (lambda x, t: np.sign(x - t), 0.5 / stats.norm.pdf(0)),
        (lambda x, t: np.cbrt(x - t), CUBE_ROOT_ERROR),  # √E|Z|^(2/3) over E|Z|^(−2/3) / 3.
    ],
)
def test_rough_equations_have_the_errors_of_theory(model, error):
    samples = np.random.default_rng(1).normal(size=(10, 1000))
    errors = [rn.empirical_likelihood(model, x, start=5).se[0] for x in samples]
    assert_allclose(np.mean(errors), error / np.sqrt(1000), rtol=0.08)


@pytest.mark.parametrize(
    ("link", "slope"), [(np.reciprocal, lambda t: t**-2), (np.log, np.reciprocal), (np.exp, np.exp)]
)
def test_a_pole_or_a_steep_rise_is_not_taken_for_roughness(link, slope):
    x = X[:12, 0] ** 3
    fit = rn.empirical_likelihood(lambda x, theta: link(theta) - x, x, start=1)
    assert_allclose(fit.se * slope(fit.params), x.std() / np.sqrt(12), rtol=1e-5)


def test_quantile_regression():
    fit = designs.median_line(np.random.default_rng(0))
    assert_allclose(fit.se, np.sqrt(np.pi / 2 / 200), rtol=0.3)
    low, high = fit.conf_int().T
    assert ((low < [1, 2]) & (high > [1, 2]) & (high - low < 6 * fit.se)).all()


def test_check_simulates_from_the_probabilities():
    for model in ("mean", rn.quantile(0.5)):
        study = rn.empirical_likelihood(model, X[:, 0]).check(reps=300, rng=0)
        assert 0.9 < study.tidy()["coverage"].item() < 0.995
    # The equations are false for these data, but true in the world that is simulated.
    with pytest.warns(rn.FitWarning, match="misspecified"):
        fit = rn.empirical_likelihood(
            lambda x, t: x - [t[0], t[0] + 0.35], X, start=0, search="local"
        )
    assert (
        abs(fit.check(reps=60, rng=0, alternatives=False).tidy()["bias"].item()) < 0.4 * fit.se[0]
    )


def test_a_fit_travels_and_describes_itself():
    fit = instrumented()
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.conf_int() == fit.conf_int()).all()
    content = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert content["overid"]["df"] == 1
    assert content["optima"][0]["pvalue"] == fit.overid.pvalue
    assert "independent" in fit.summary()
    assert "Over-identification" in fit._repr_html_()


def test_the_region_is_where_the_test_accepts():
    fit = rn.empirical_likelihood("mean", X, names=["$a$", "b"], calibration="chi2")
    axes = fit.plot(kind="region", level=0.9)
    outline = axes.collections[1].get_paths()[0].vertices
    assert_allclose([rn.el_test("mean", X, point).pvalue for point in outline], 0.1, atol=0.005)
    assert axes.get_xlabel() == r"\$a\$"
    with pytest.raises(rn.InputError, match="two parameters"):
        fit.plot(kind="region", names=["b"])


@pytest.mark.parametrize("model", ["mean", rn.quantile(0.5), "poisson"])
def test_the_profile_plot_crosses_its_cut_off(model):
    x = np.random.default_rng(0).poisson(400, 80)
    heights = rn.empirical_likelihood(model, x).plot().lines[0].get_ydata()
    assert heights.min() < 0.1
    assert min(heights[0], heights[-1]) > 3.84
