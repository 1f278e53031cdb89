"""Sets that hold for weak instruments, against their definitions written out."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import rootn as rn
from rootn.runtime.errors import quiet
from tests.support import assert_test_agrees


def table(seed, strength=1.0, size=150):
    rng = np.random.default_rng(seed)
    z1, z2, z3, w, e, v1, v2 = rng.normal(size=(7, size))
    a, b = strength * (z1 + z2) + w + e + v1, strength * (z3 - z1) - e + v2
    columns = {"z1": z1, "z2": z2, "z3": z3, "w": w, "a": a, "b": b, "g": np.arange(size) // 5}
    return pd.DataFrame(columns | {"y": 1 + a + w + e * (1 + np.abs(z1))})


TABLE = table(0)
ONE = rn.regression("y ~ a + w", endogenous="a", instruments="z1 + z2 + z3")
TWO = rn.regression("y ~ a + b + w", endogenous="a + b", instruments="z1 + z2 + z3")


def sums(t, column, units):
    """Each unit's sum of the instruments times a column, both less their fit on the controls."""
    controls = np.c_[np.ones(len(t)), t.w]
    both = np.c_[column, t.z1, t.z2, t.z3]
    left = both - controls @ np.linalg.lstsq(controls, both)[0]
    return pd.DataFrame(left[:, 1:] * left[:, :1]).groupby(units).sum().to_numpy()


def anderson_rubin(g):
    return g.sum(axis=0) @ np.linalg.solve(g.T @ g, g.sum(axis=0))


def conditional_pvalue(t, slope, units):
    g, q = sums(t, t.y - slope * t.a, units), sums(t, t.a, units)
    inverse, whole = np.linalg.inv(g.T @ g), anderson_rubin(g)
    d = q.sum(axis=0) - q.T @ g @ inverse @ g.sum(axis=0)
    score = (d @ inverse @ g.sum(axis=0)) ** 2 / (d @ inverse @ d)
    r = d @ np.linalg.solve(q.T @ q - q.T @ g @ inverse @ g.T @ q, d)
    ratio = (whole - r + np.sqrt((whole - r) ** 2 + 4 * score * r)) / 2

    def tail(angle):
        return stats.chi2.sf((r + ratio) / (1 + r * np.sin(angle) ** 2 / ratio), 3) * np.cos(angle)

    return integrate.quad(tail, 0, np.pi / 2)[0]


@pytest.mark.parametrize("strength", [0.3, 1.0])
@pytest.mark.parametrize("cluster", [None, "g"])
def test_the_limits_are_where_the_conditional_test_has_its_size(strength, cluster):
    t = table(0, strength)
    with quiet():
        fit = rn.empirical_likelihood(ONE, t, cluster=cluster)
    units = t.g.to_numpy() if cluster else np.arange(len(t))
    ends = np.ravel(fit.conf_set("a"))
    assert fit.interval_method == "clr"
    assert np.isfinite(ends).any()
    for end in ends[np.isfinite(ends)]:
        assert_allclose(conditional_pvalue(t, end, units), 0.05, rtol=1e-5)


def test_a_control_unites_its_intervals_over_the_endogenous_set():
    fit = rn.empirical_likelihood(ONE, TABLE)
    each = [
        rn.mle(rn.regression("e ~ w"), TABLE.assign(e=TABLE.y - end * TABLE.a), cluster=range(150))
        for end in fit.conf_int(terms="a")[0]
    ]
    limits = np.array([own.conf_int(terms="w")[0] for own in each])
    assert_allclose(fit.conf_int(terms="w")[0], [limits.min(), limits.max()], rtol=5e-3)


def test_several_endogenous_terms_minimise_anderson_and_rubin_s_statistic():
    fit, t = rn.empirical_likelihood(TWO, TABLE), TABLE

    def statistic(b, a):
        return anderson_rubin(sums(t, t.y - a * t.a - b * t.b, np.arange(150)))

    for end in fit.conf_int(terms="a")[0]:
        least = optimize.minimize_scalar(statistic, (-0.5, 0.5), args=(end,)).fun
        assert_allclose(least, stats.chi2.ppf(0.95, 2), rtol=1e-6)
    assert_allclose(fit.test({"a": 1, "b": 0}).pvalue, stats.chi2.sf(statistic(0, 1), 3))
    assert_test_agrees(fit, "w", fit.conf_int(terms="w")[0])


def test_instruments_that_disagree_leave_no_set_empty():
    with pytest.warns(rn.FitWarning, match="misspecified"):
        fit = rn.empirical_likelihood(TWO, TABLE.assign(y=TABLE.y + 1.5 * TABLE.z2))
    assert_allclose(fit.conf_int(), fit.conf_int(method="jackknife"))


def test_the_summary_names_the_endogenous_terms_and_the_first_stage():
    implied = rn.regression("y ~ a + w", instruments="I(2 * w) + z1 + z2 + z3")
    fits = [rn.empirical_likelihood(model, TABLE) for model in (ONE, implied)]
    assert_allclose(fits[0].conf_int(), fits[1].conf_int())
    designs = [np.c_[np.ones(150), TABLE[own]] for own in (["w"], ["w", "z1", "z2", "z3"])]
    short, long = (np.linalg.lstsq(x, TABLE.a)[1].item() for x in designs)
    for fit in fits:
        facts = dict(
            map(str.strip, line.rsplit("  ", 1))
            for line in fit.summary().split("\n\n")[1].split("\n")
        )
        assert facts["Endogenous"] == "a"
        assert_allclose(float(facts["First-stage F"]), (short - long) / 3 / (long / 145), rtol=1e-3)


def test_two_rays_are_shown_with_one_warning():
    unrelated = TABLE.z3 - np.polyval(np.polyfit(TABLE.a, TABLE.z3, 1), TABLE.a)
    t = TABLE.assign(weak=unrelated + 0.02 * TABLE.a, y=TABLE.y + 3 * TABLE.z3)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = rn.empirical_likelihood(rn.regression("y ~ a", instruments="weak"), t)
        text = " ".join(fit.summary().split())
    (least, low), (high, most) = fit.conf_set("a")
    assert [str(warning.message).split(":")[0] for warning in caught] == ["weak_instruments"]
    assert (least, most) == (-np.inf, np.inf)
    assert f"a is two rays, which the table spans: (−∞, {low:.4g}] and [{high:.4g}, ∞)" in text


@pytest.mark.parametrize("model", [ONE, TWO])
def test_units_do_not_matter(model):
    moved = TABLE.assign(y=1e8 * TABLE.y, a=1e-8 * TABLE.a, w=TABLE.w + 1e7, z1=TABLE.z1 + 1e7)
    found, wanted = (rn.empirical_likelihood(model, t) for t in (moved, TABLE))
    assert_allclose(found.conf_int(terms="a") / 1e16, wanted.conf_int(terms="a"), rtol=1e-6)
    assert_allclose(found.conf_int(terms="w") / 1e8, wanted.conf_int(terms="w"), rtol=1e-6)


def test_which_functions_are_left_to_the_jackknife():
    fit = rn.empirical_likelihood(ONE, TABLE)
    assert_allclose(fit.effects("a")[["conf_low", "conf_high"]], fit.conf_int(terms="a"))
    sums = [fit.derive(lambda p: p["a"] + p["w"], method=m) for m in (None, "jackknife")]
    assert sums[0].conf_low == sums[1].conf_low


def test_too_few_blocks_for_the_conditional_ratio_leave_strong_instruments_to_the_jackknife():
    fit = rn.empirical_likelihood(ONE, TABLE, serial=True)
    assert np.isinf(fit.conf_int(method="clr")).all()
    assert fit.interval_method == "jackknife"
    assert np.isfinite(fit.conf_int()).all()


@pytest.mark.parametrize("seed", range(3))
def test_weak_instruments_get_the_optimum_of_a_global_search(seed):
    t = table(seed, 0.05, 80)
    z, x = np.c_[np.ones(80), t[["w", "z1", "z2", "z3"]]], np.c_[np.ones(80), t.a, t.w]
    with quiet():
        found = rn.empirical_likelihood(ONE, t)
        y = t.y.to_numpy()
        wanted = rn.empirical_likelihood(lambda _, b: z * (y - x @ b)[:, None], None, start=[0] * 3)
    assert found.overid.statistic <= wanted.overid.statistic + 1e-6
