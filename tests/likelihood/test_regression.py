import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")


def make_table(size):
    rng = np.random.default_rng(0)
    x, years, tries = rng.normal(size=size), rng.uniform(1, 5, size), rng.integers(1, 9, size)
    columns = {
        "x": x,
        "group": rng.choice(["a", "b", "c"], size),
        "years": years,
        "tries": tries,
        "y": 1 + 2 * x + rng.normal(size=size),
        "events": rng.poisson(years * np.exp(0.3 * x)),
        "wins": rng.binomial(tries, special.expit(x)),
        "won": rng.random(size) < special.expit(x),
        "spread": rng.negative_binomial(2, 2 / (2 + np.exp(2 + x))),
    }
    return pd.DataFrame(columns)


TABLE = make_table(150)


def columns_of(table):
    return np.column_stack([np.ones(len(table)), table.x, table.group == "b", table.group == "c"])


@pytest.mark.parametrize("size", [150, 30_000])
@pytest.mark.parametrize("family", ["poisson", "bernoulli", "binom"])
def test_agrees_with_statsmodels(family, size):
    table = make_table(size)
    response, options, y, peer_options = {
        "poisson": ("events", {"offset": "log(years)"}, table.events, {"exposure": table.years}),
        "bernoulli": ("won", {}, table.won * 1.0, {}),
        "binom": ("wins", {"trials": "tries"}, np.c_[table.wins, table.tries - table.wins], {}),
    }[family]
    link = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
    peer = sm.GLM(y, columns_of(table), link, **peer_options).fit(tol=1e-13)
    model = rn.regression(f"{response} ~ x + group", family, **options)
    fit = rn.mle(model, table, cov_type="expected")
    assert fit.names == ("Intercept", "x", "group[T.b]", "group[T.c]")
    assert_allclose(fit.params, peer.params, atol=1e-7)
    assert_allclose(fit.se, peer.bse, rtol=1e-6)
    assert fit.loglik == pytest.approx(peer.llf)
    assert_allclose(fit.predict(table[::-1])[::-1], peer.fittedvalues, rtol=1e-6)


def test_negative_binomial_agrees_with_statsmodels_and_a_direct_sum():
    model = rn.regression("spread ~ x + group", "nbinom")
    fit = rn.mle(model, TABLE, cov_type="observed")
    peer = sm.NegativeBinomial(TABLE.spread.to_numpy(), columns_of(TABLE)).fit(
        disp=0, gtol=1e-9, maxiter=200
    )
    assert_allclose(fit.params, [*peer.params[:-1], 1 / peer.params[-1]], rtol=1e-5)
    assert_allclose(fit.se[:-1], peer.bse[:-1], rtol=1e-5)
    y, n, mean = np.arange(3000)[:, None], fit.params[-1], fit.predict()
    logs = [stats.nbinom.logpmf(y, size, size / (size + mean)) for size in (n - 1e-4, n, n + 1e-4)]
    information = (np.exp(logs[1]) * ((logs[2] - logs[0]) / 2e-4) ** 2).sum()
    assert rn.mle(model, TABLE, cov_type="expected").se[-1] == pytest.approx(
        information**-0.5, rel=1e-6
    )


def test_unequal_variances_get_the_jackknife_by_default_and_hc0_on_request():
    table = TABLE.assign(y=TABLE.x + TABLE.x**2 * (TABLE.y - 1 - 2 * TABLE.x))
    x = columns_of(table)
    model, peer = rn.regression("y ~ x + group"), sm.OLS(table.y, x).fit()
    fit, weights = rn.mle(model, table), np.linalg.pinv(x) ** 2
    bias = weights @ (1 / (1 - peer.get_influence().hat_matrix_diag)) / weights.sum(axis=1)
    assert fit.flags == ("misspecified",)
    assert_allclose(fit.se[:-1], np.maximum(peer.HC3_se / np.sqrt(bias), peer.bse))
    assert_allclose(np.sqrt(np.diag(fit.cov)), fit.se)
    plain = rn.mle(model, table, cov_type="sandwich")
    assert_allclose(plain.se[:-1], peer.HC0_se)
    assert_allclose(plain.conf_int()[:-1, 1], peer.params + stats.norm.ppf(0.975) * peer.HC0_se)


@pytest.mark.parametrize("formula", ["y ~ group + x", "y ~ 0 + group + x"])
@pytest.mark.parametrize(("factor", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e9)])
def test_units_do_not_matter(formula, factor, shift):
    plain = rn.mle(rn.regression(formula), TABLE)
    moved = rn.mle(
        rn.regression(formula), TABLE.assign(x=TABLE.x / factor + shift, y=TABLE.y * factor + shift)
    )
    scale = np.array([factor**2, factor])
    assert_allclose(moved.params[-2:] / scale, plain.params[-2:], rtol=1e-6)
    assert_allclose(moved.conf_int()[-2:].T / scale, plain.conf_int()[-2:].T, rtol=1e-6)
    assert_allclose((moved.predict() - shift) / factor, plain.predict(), atol=1e-5)


def test_terms_keep_the_formulas_order_and_odd_names_are_never_evaluated():
    table = TABLE.rename(columns={"years": "1/0", "x": "Air Flow", "tries": "scale"})
    fit = rn.mle(rn.regression("Y ~ air_flow:`1/0` + log(scale) + scale"), table)
    assert fit.names == ("Intercept", "air_flow:1/0", "log(scale)", "scale", "scale (dispersion)")


def test_counts_held_coefficients_and_other_tables():
    model = rn.regression("events ~ x + years", "poisson")
    counted = rn.mle(model, pl.DataFrame(TABLE.to_dict("list")), counts="tries")
    repeated = rn.mle(model, TABLE.loc[TABLE.index.repeat(TABLE.tries)].to_dict("list"))
    assert_allclose([counted.params, counted.se], [repeated.params, repeated.se], rtol=1e-7)
    held = rn.mle(model, TABLE, fixed={"years": 0.3})
    offset = rn.mle(rn.regression("events ~ x", "poisson", offset=0.3 * TABLE.years), TABLE)
    assert_allclose(held.params, offset.params)
    assert_allclose(
        held.predict(TABLE[:3]), offset.predict(TABLE[:3], offset=0.3 * TABLE.years[:3])
    )
    with pytest.raises(rn.InputError, match="offset="):
        offset.predict(TABLE[:3])


def test_prediction_remembers_the_fitted_transforms():
    fit = pickle.loads(
        pickle.dumps(rn.mle(rn.regression("y ~ poly(x, 2) + C(tries) + group"), TABLE))
    )
    assert_allclose(fit.predict(TABLE[5:7]), fit.predict()[5:7])
    with pytest.raises(rn.InputError, match=r"group has a level.*row 0"):
        fit.predict(TABLE.assign(group="z"))


@pytest.mark.parametrize(
    ("formula", "family", "change", "error", "message"),
    [
        ("y ~ x", "norm", {"x": TABLE.x.where(TABLE.index != 3)}, rn.InputError, "missing.*row 3"),
        (
            "y ~ x",
            "norm",
            {"x": TABLE.x.astype(str).where(TABLE.index != 3, "?")},
            rn.InputError,
            r"row 3 holds '\?'",
        ),
        ("y ~ log(x - x)", "norm", {}, rn.InputError, "must be finite"),
        ("y ~ z", "norm", {}, rn.InputError, "no column 'z'"),
        ("y ~ x +", "norm", {}, rn.InputError, "formula cannot be used"),
        ("y ~ C(x):C(years)", "norm", {}, rn.InputError, "Too many parameters"),
        ("group ~ x", "bernoulli", {}, rn.InputError, "group must be numeric"),
        ("tries ~ x", "bernoulli", {}, rn.InputError, "0 or 1"),
        ("years ~ x", "poisson", {}, rn.InputError, "whole numbers"),
        (
            "y ~ x + years + tries",
            "norm",
            {"years": 1e9 + TABLE.x / 3},
            rn.EstimationError,
            "identified: x, years",
        ),
    ],
)
def test_refusals_name_the_cause(formula, family, change, error, message):
    with pytest.raises(error, match=message):
        rn.mle(rn.regression(formula, family), TABLE.assign(**change))


def test_dropped_rows_are_counted():
    table = TABLE.assign(group=TABLE.group.where(TABLE.index > 1))
    fit = rn.mle(rn.regression("y ~ group"), table, missing="drop")
    assert_allclose(fit.params, rn.mle(rn.regression("y ~ group"), TABLE[2:]).params)
    assert "Rows dropped as missing  2" in fit.summary()
