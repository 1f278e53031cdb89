"""The built-in models, and the options of a function."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from rootn.runtime.errors import quiet

RNG = np.random.default_rng(0)
X = RNG.gamma(3, size=150)
TABLE = pd.DataFrame(RNG.normal(size=(150, 4)), columns=["x", "z", "w", "e"]).assign(
    s=lambda t: t.z + t.w + t.e,
    y=lambda t: 1 + t.s + t.e,
    k=lambda t: RNG.negative_binomial(2, 2 / (2 + np.exp(1 + t.x / 2))),
    b=lambda t: RNG.binomial(5, stats.logistic.cdf(t.x)),
    times=RNG.integers(0, 4, 150),
)


def same(found, wanted, rtol=1e-6):
    assert_allclose(found.params, wanted.params, rtol=rtol)
    assert_allclose(found.se, wanted.se, rtol=10 * rtol)
    assert_allclose(found.conf_int(), wanted.conf_int(), rtol=10 * rtol)


@pytest.mark.parametrize("family", ["norm", "gamma", "lognorm", "gumbel_l", "genextreme"])
def test_a_score_gives_the_mle_with_its_sandwich(family):
    fit = rn.empirical_likelihood(family, X)
    with quiet():
        wanted = rn.mle(family, X, cov_type="sandwich")
    assert_allclose(fit.params, wanted.params, rtol=1e-5)
    assert_allclose(fit.se, wanted.se, rtol=1e-4)


def test_the_poisson_score_is_the_mean():
    fit = rn.empirical_likelihood("poisson", TABLE, column="k")
    same(fit, rn.empirical_likelihood("mean", TABLE.k, calibration="jackknife"))
    assert_allclose(fit.probabilities, np.full(150, 1 / 150))
    test, plain = rn.el_test("poisson", TABLE.k, [3.0]), rn.el_test("mean", TABLE.k, 3.0)
    assert_allclose(test.multiplier, 3 * plain.multiplier)  # The score is (x − θ) / θ.


def test_the_remedy_goes_to_scores_that_fade():
    x = np.random.default_rng(1).standard_t(3, 200)
    degrees = {name: rn.empirical_likelihood(name, x).overid.df for name in ("cauchy", "t", "norm")}
    assert degrees == {"cauchy": 1, "t": 1, "norm": 0}
    with pytest.warns(rn.FitWarning, match="fading"):
        bare = rn.empirical_likelihood("cauchy", x, fixed={"scale": 1}, extra=[])
    assert_allclose(bare.params, rn.mle("cauchy", x, fixed={"scale": 1}).params, rtol=1e-6)


def test_a_score_without_a_root_is_refused():
    with pytest.raises(rn.EstimationError, match="no root"):
        rn.empirical_likelihood("uniform", X)


@pytest.mark.parametrize(
    ("model", "response", "family"),
    [
        (rn.regression("y ~ x"), TABLE.y, sm.families.Gaussian()),
        (rn.regression("k ~ x", "poisson"), TABLE.k, sm.families.Poisson()),
        (
            rn.regression("b ~ x", "binom", trials=5),
            np.c_[TABLE.b, 5 - TABLE.b],
            sm.families.Binomial(),
        ),
    ],
)
def test_a_regression_has_the_robust_errors(model, response, family):
    fit = rn.empirical_likelihood(model, TABLE)
    wanted = sm.GLM(response, sm.add_constant(TABLE.x), family).fit(cov_type="HC0", tol=1e-12)
    assert_allclose(fit.params, wanted.params, rtol=1e-7)
    assert_allclose(fit.se, wanted.bse, rtol=1e-6)
    assert_allclose(fit.predict(), wanted.predict(), rtol=1e-6)


def test_a_negative_binomial_regression_has_the_coefficients_of_the_mle():
    model = rn.regression("k ~ x", "nbinom")
    assert_allclose(
        rn.empirical_likelihood(model, TABLE).params, rn.mle(model, TABLE).params[:2], rtol=1e-6
    )


def test_instruments_for_counts():
    def g(t, b):
        return (
            np.c_[np.ones(len(t)), t.x, t.z] * (t.k - np.exp(b[0] + b[1] * t.x)).to_numpy()[:, None]
        )

    fit = rn.empirical_likelihood(rn.regression("k ~ x", "poisson", instruments="x + z"), TABLE)
    same(fit, rn.empirical_likelihood(g, TABLE, start=[0, 0], search="local"))


def test_a_weak_instrument_gives_two_rays():
    # The instrument hardly moves s but does move y, which rules out small slopes only.
    unrelated = TABLE.x - np.polyval(np.polyfit(TABLE.s, TABLE.x, 1), TABLE.s)
    table = TABLE.assign(weak=unrelated + 0.05 * TABLE.s, y=TABLE.y + 3 * TABLE.x)
    with pytest.warns(rn.FitWarning, match="weak_instruments"):
        fit = rn.empirical_likelihood(rn.regression("y ~ s", instruments="weak"), table)
    (least, low), (high, most) = fit.conf_set("s", method="profile")
    assert (least, most) == (-np.inf, np.inf)

    def covariance_is_zero(slope):
        def g(t, means):
            error = t.y - slope * t.s - means[0]
            return np.c_[error, error * t.weak]

        with quiet():
            return rn.empirical_likelihood(g, table, start=0).overid.statistic

    assert_allclose([covariance_is_zero(low), covariance_is_zero(high)], 3.841459, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("mean", {"column": ["x", "y"]}),
        (rn.quantile(0.3), {"column": "x"}),
        ("norm", {"column": "x"}),
        (rn.regression("y ~ s", instruments="z + w"), {}),
        ("mean", {"column": "x", "extra": lambda t, m: (t.x.to_numpy() - m) ** 3}),
        (lambda t, m: np.arctan(t.x.to_numpy() - m), {"start": 9}),
    ],
)
def test_counts_repeat_rows(model, options):
    fit = rn.empirical_likelihood(model, TABLE, counts="times", **options)
    long = TABLE.loc[TABLE.index.repeat(TABLE.times)]
    wanted = rn.empirical_likelihood(model, long, **options)
    same(fit, wanted)
    assert fit.nobs == len(long)
    assert_allclose(
        fit.probabilities, np.bincount(long.index, wanted.probabilities, 150), atol=1e-8
    )


def test_the_counts_are_no_column_of_the_mean():
    fit = rn.empirical_likelihood("mean", {"Value": [1, 2, 4], "Seen": [3, 2, 1]}, counts="seen")
    assert_allclose(fit.params, [11 / 6])


def test_extra_equations_join_any_model():
    def skewness(x, theta):
        return (x - theta[0]) ** 3

    def both(x, theta):
        return np.c_[x - theta, skewness(x, theta)]

    x = TABLE.x.to_numpy()
    wanted = rn.empirical_likelihood(both, x, start=0)
    same(rn.empirical_likelihood("mean", x, extra=skewness), wanted)
    same(rn.empirical_likelihood("norm", x, fixed={"scale": 2}, extra=skewness), wanted)
    constant = rn.regression("x ~ 1")
    fit = rn.empirical_likelihood(constant, TABLE, extra=lambda t, b: skewness(t.x, b))
    same(fit, wanted)
    assert_allclose(fit.multiplier, wanted.multiplier, rtol=1e-5)


def moments(x, theta):
    return np.c_[x - theta[0] * theta[1], x**2 - theta[0] * (theta[0] + 1) * theta[1] ** 2]


def moment_slopes(x, theta):
    shape, scale = theta
    slopes = [[scale, shape], [(2 * shape + 1) * scale**2, 2 * shape * (shape + 1) * scale]]
    return -np.tile(slopes, (len(x), 1, 1))


def test_a_jacobian_is_used_and_checked():
    wanted = rn.empirical_likelihood(moments, X, start=[1, 1])
    assert_allclose(wanted.params, [X.mean() ** 2 / X.var(), X.var() / X.mean()])
    same(rn.empirical_likelihood(moments, X, start=[1, 1], jacobian=moment_slopes), wanted)
    with pytest.raises(rn.InputError, match="not the derivative"):
        rn.empirical_likelihood(moments, X, start=[1, 1], jacobian=lambda *a: 2 * moment_slopes(*a))


def test_a_held_parameter_still_reaches_the_function():
    fit = rn.empirical_likelihood(moments, X, start={"shape": 1, "scale": 1}, fixed={"scale": 1})
    same(fit, rn.empirical_likelihood(lambda x, t: moments(x, [t[0], 1]), X, start=1))
    assert fit.names == ("shape",)


def test_a_quantile_is_the_sample_quantile():
    for q in (0.1, 0.5, 0.77):
        fit = rn.empirical_likelihood(rn.quantile(q), X)
        assert fit.params[0] == pytest.approx(np.quantile(X, q, method="averaged_inverted_cdf"))
        below = np.arange(1, 150)
        ratio = 2 * (
            stats.binom.logpmf(below, 150, below / 150) - stats.binom.logpmf(below, 150, q)
        )
        inside = below[ratio <= stats.chi2.ppf(0.95, 1)]
        assert tuple(fit.conf_int(method="profile")[0]) == tuple(
            np.sort(X)[inside[[0, -1]] - [1, 0]]
        )


def test_an_atom_has_no_standard_error_and_is_not_rejected():
    k = np.random.default_rng(2).poisson(3, 400)
    with pytest.warns(rn.FitWarning, match="irregular"):
        fit = rn.empirical_likelihood(rn.quantile(0.5), k)
    assert np.isnan(fit.se[0])
    assert fit.conf_int().tolist() == [[3, 3]]
    assert fit.test({"quantile": 3}).pvalue > 0.99
    with pytest.warns(rn.FitWarning):
        own = rn.empirical_likelihood(lambda x, t: (x <= t) - 0.5, k, start=0)
    assert "irregular" in own.flags
    assert np.isnan(own.se[0])
    assert np.isfinite(own.conf_int()).all()


def test_a_quantile_beyond_the_data_has_an_open_interval():
    with pytest.warns(rn.FitWarning, match="beyond"):
        fit = rn.empirical_likelihood(rn.quantile(0.99), X)
    low, high = fit.conf_int()[0]
    assert high == np.inf
    reciprocal = fit.derive(lambda p: 1 / p["quantile"])
    assert_allclose([reciprocal.conf_low, reciprocal.conf_high], [0, 1 / low])
    assert_allclose(fit.test({"quantile": 1e3}).pvalue, 0.99**150)
