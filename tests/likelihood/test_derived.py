"""Functions of the parameters where a profile is hard to follow, and tests of limiting families."""

import numpy as np
import pytest
from scipy import optimize, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

Z = stats.zscore(np.random.default_rng(0).normal(size=50))
UNDERDISPERSED = np.random.default_rng(1).binomial(10, 0.3, 100)


def ends(derived):
    return [derived.conf_low, derived.conf_high]


@pytest.mark.parametrize("estimator", [rn.mle, rn.min_divergence])
@pytest.mark.parametrize(
    ("family", "data", "function"),
    [
        ("poisson", [0] * 20, lambda p: p["mu"]),
        ("poisson", [0] * 20, lambda p: np.exp(-p["mu"])),
        ("poisson", [0, 1, 0, 0, 0, 0], lambda p: 1 / p["mu"]),
        ("bernoulli", [0] * 20, lambda p: 1 - p["p"]),
        ("zero_inflated_poisson", UNDERDISPERSED, lambda p: p["pi"]),
        ("nbinom", UNDERDISPERSED, lambda p: 1 / p["n"]),
    ],
)
def test_a_monotone_function_maps_the_interval(estimator, family, data, function):
    fit = estimator(family, data)
    derived, name = fit.derive(function), fit.names[0]
    mapped = sorted(function({name: end}) for end in fit.conf_int()[0])
    assert derived.estimate == function({name: fit.params[0]})
    assert ends(derived) == pytest.approx(mapped, rel=1e-3)
    assert np.isnan(derived.se) == np.isnan(fit.se[0])


def test_a_function_that_is_level_at_the_estimate():
    fit = rn.mle("norm", Z)
    reach = stats.t.ppf(0.975, 49) ** 2 / 49
    assert ends(fit.derive(lambda p: p["loc"] ** 2)) == pytest.approx([0, reach], abs=1e-7)
    fit = rn.mle("bernoulli", [0, 1] * 10)
    variance = fit.derive(lambda p: p["p"] * (1 - p["p"]))
    assert ends(variance) == pytest.approx([fit.conf_int().prod(), 0.25])


def test_a_function_that_is_very_steep_or_has_a_wall():
    fit = rn.mle("norm", Z + 0.1)
    in_logs = fit.derive(lambda p: stats.norm.logsf(25, **p))
    tail = fit.derive(lambda p: stats.norm.sf(25, **p))
    assert np.log(ends(tail)) == pytest.approx(ends(in_logs), rel=1e-6)
    root = fit.derive(lambda p: np.sqrt(p["loc"]))
    assert ends(root) == pytest.approx([0, np.sqrt(fit.conf_int()[0, 1])], abs=1e-3)


def test_a_ratio_whose_denominator_may_be_zero_has_two_rays():
    fit = rn.mle("norm", Z + 0.1)
    with pytest.warns(rn.FitWarning, match="2 pieces"):
        ratio = fit.derive(lambda p: p["scale"] / p["loc"])
    assert ends(ratio) == [-np.inf, np.inf]


def test_a_ratio_whose_denominator_is_nearly_zero_has_ends():
    x, cutoff = Z + 0.3, stats.chi2.ppf(0.95, 1)
    fit = rn.mle("norm", x)

    def excess(ratio):
        best = optimize.minimize_scalar(
            lambda scale: -stats.norm.logpdf(x, scale / ratio, scale).sum(), bounds=(0.5, 2)
        )
        return 2 * (best.fun + fit.loglik) - cutoff

    expected = [optimize.brentq(excess, 3.3, far) for far in (1, 1e3)]
    assert ends(fit.derive(lambda p: p["scale"] / p["loc"], method="profile")) == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("family", "name", "limit", "data"),
    [
        ("nbinom", "n", "poisson", np.random.default_rng(1).negative_binomial(8, 0.7, 100)),
        ("nbinom", "n", "poisson", np.random.default_rng(1).negative_binomial(1e5, 0.7, 100)),
        ("t", "df", "norm", np.random.default_rng(1).standard_t(5, 100)),
    ],
)
def test_the_limiting_family_can_be_tested(family, name, limit, data):
    fit = rn.mle(family, data)
    statistic = 2 * (fit.loglik - rn.mle(limit, data).loglik)
    result = fit.test({name: np.inf})
    assert result.statistic == pytest.approx(statistic, abs=1e-2)
    assert result.pvalue == pytest.approx(stats.chi2.sf(statistic, 1) / 2, rel=1e-2)
    with pytest.raises(rn.InputError, match="likelihood-ratio"):
        fit.test({name: np.inf}, method="wald")


def test_a_limit_from_the_normal_end_of_t_stops_before_the_spike_at_small_df():
    x = np.random.default_rng(0).standard_t(4, 12)
    fit = rn.mle("t", x)
    low, high = fit.conf_int(terms="df", method="profile")[0]
    held = stats.t.logpdf(x, *stats.t.fit(x, fdf=low)).sum()
    assert (fit.params[0], high) == (np.inf, np.inf)
    assert 2 * (fit.loglik - held) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
