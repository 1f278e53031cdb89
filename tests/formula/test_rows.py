"""Terms that look across rows: in new rows, with counts, and with missing values."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rootn as rn
from tests.formula.support import TABLE, fit

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

SUMMARISING = [
    "I(x - x.mean())",
    "I(x / x.max())",
    "I(x / max(x) + len(x))",
    "I((x - np.median(x)) / x[z > 0].std())",
    "I(x > x.quantile(0.3))",
    "I(center(x) * center(x))",
    "scale(x, center=False) + standardize(z) + scale(year, 2, ddof=0)",
    "poly(x, 3)",
    "center(bs(x, df=4))",
    "I(np.vstack([center(x), z]).max(axis=0) + np.modf(x)[0])",
    "poly(x - x.mean(), 2, raw=True)",
    "bs(x, df=6)",
    "bs(x, df=5, lower_bound=0)",
    "bs(x, knots=np.quantile(x, [0.3, 0.6]))",
    "cr(x, df=4) - 1",
    "cr(x, df=4, constraints='center')",
    "ns(x, 3)",
    "pd.qcut(x, 3)",
    "pd.qcut(x, 4, labels=False)",
    "cut(x, 3, right=False)",
    "I(x - g.map(x.groupby(g).mean()))",
    "x + offset(z - z.mean())",
]
ACROSS = [
    "x.rank()",
    "rank(x)",
    "I(x - x.groupby(g).transform('mean'))",
    "x.pipe(lambda v: v.clip(upper=v.quantile(0.95)))",
    "x.apply(lambda v: v - x.mean())",
]
IN_SEQUENCE = [
    "x.cumsum()",
    "np.cumsum(x)",
    "x.shift(fill_value=0)",
    "np.roll(x, 1)",
    "I(x.values[::-1])",
]


@pytest.mark.parametrize(
    "term", SUMMARISING + ACROSS + ["I(g.astype('category').cat.codes)", "pd.get_dummies(g) - 1"]
)
def test_a_new_row_does_not_depend_on_the_others(term):
    found = fit(f"y ~ {term}")
    for rows in ([TABLE.x.idxmax()], [TABLE.x.idxmin()], [7, 3, 3]):
        assert_allclose(found.predict(TABLE.iloc[rows]), found.predict()[rows])


def test_a_summary_keeps_its_fitted_value():
    found = fit("y ~ I(x - x.mean())")
    assert_allclose(found.predict({"x": [50]}), found.params[:2] @ [1, 50 - TABLE.x.mean()])


def test_an_offset_keeps_its_state():
    found = rn.mle(rn.regression("year ~ g", "poisson", offset="center(log(x))"), TABLE)
    assert_allclose(found.predict(TABLE[:2]), found.predict()[:2])


@pytest.mark.parametrize("term", ACROSS)
def test_a_rank_is_unknown_at_a_new_value(term):
    with pytest.raises(rn.InputError, match=r"depends on the other rows.*row 1"):
        fit(f"y ~ {term}").predict(TABLE[:2].assign(x=[TABLE.x[0], 8.999]))


@pytest.mark.parametrize("term", IN_SEQUENCE)
def test_a_term_in_sequence_fits_and_does_not_predict(term):
    found = fit(f"y ~ {term}")
    column = eval(term, {"x": TABLE.x, "np": np, "I": np.asarray})
    assert_allclose(found.params, fit("y ~ x", TABLE.assign(x=column)).params)
    with pytest.raises(rn.InputError, match="order of the rows"):
        found.predict(TABLE[3:5])
    with pytest.raises(rn.InputError, match="order of the rows"):
        fit(f"y ~ {term}", counts="year")


def test_a_column_keeps_its_kind_in_new_rows():
    found = fit("y ~ I(h.cat.codes**2) + C(year.astype(str)):x + I(~big)")
    new = TABLE[:3].astype({"h": str, "year": float, "big": int})
    assert_allclose(found.predict(new), found.predict()[:3])
    with pytest.raises(rn.InputError, match="x must be numeric"):
        found.predict(new.assign(x="much"))


def test_an_intercept_alone_has_a_value_for_each_new_row():
    assert_allclose(fit("y ~ 1").predict(TABLE[:3]), [TABLE.y.mean()] * 3)
    assert_allclose(fit("y ~ 1").predict(pd.DataFrame(index=range(2))), [TABLE.y.mean()] * 2)


@pytest.mark.parametrize("term", SUMMARISING + ACROSS)
def test_counts_repeat_the_rows(term):
    table = TABLE.assign(n=np.where(TABLE.x < 4, 7, TABLE.year - 1))
    repeated = fit(f"y ~ {term}", table.loc[table.index.repeat(table.n)])
    counted = fit(f"y ~ {term}", table, counts="n")
    assert counted.names == repeated.names
    assert_allclose(counted.params, repeated.params, rtol=1e-6)


def test_a_census_is_not_written_out():
    """Multiplying the counts moves no mean, and no knot but within a pair of neighbours."""
    few, many = (fit("y ~ center(z) + bs(x, df=5)", counts=TABLE.year * k) for k in (1000, 10**9))
    assert_allclose(many.params, few.params, rtol=1e-6)
    with pytest.raises(rn.InputError, match=r"Too many counted rows.*as numbers"):
        fit("y ~ I(x - x.median())", counts=TABLE.year * 10**9)


GAPPY = TABLE.assign(x=TABLE.x.mask(TABLE.index == 10), z=TABLE.z.mask(TABLE.index == 20))


@pytest.mark.parametrize("term", ["center(x)", "I(x > 5)", "bs(x, df=5)", "x.rank()"])
def test_summaries_are_of_the_complete_rows(term):
    found = fit(f"y ~ {term} + z", GAPPY, missing="drop")
    assert_allclose(found.params, fit(f"y ~ {term} + z", GAPPY.dropna()).params)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("lag(x)", GAPPY.x.shift()),
        ("x.diff()", GAPPY.x.diff()),
        ("I(lag(x) > 5)", (GAPPY.x.shift() > 5).astype(float).mask(GAPPY.x.shift().isna())),
        ("x.fillna(0)", GAPPY.x.fillna(0)),
        ("ifelse(is.na(x), 0, x)", GAPPY.x.fillna(0)),
    ],
)
def test_lags_and_fillings_see_the_missing_values(term, column):
    found = fit(f"y ~ {term} + z", GAPPY, missing="drop")
    expected = fit("y ~ x + z", GAPPY.assign(x=column), missing="drop")
    assert found.nobs == expected.nobs
    assert_allclose(found.params, expected.params)


def test_a_filling_excuses_its_own_column_only():
    with pytest.raises(rn.InputError, match=r"z has 1 missing.*row 20"):
        fit("y ~ I(x.fillna(0) * (z > 0))", GAPPY)
    found = fit("y ~ x.fillna(x.mean())", GAPPY)
    assert_allclose(found.predict({"x": [np.nan]}), found.predict()[10])


def test_threads_leave_the_guards_and_the_filters_alone():
    found, before = fit("y ~ C(np.floor(x / 4))"), list(warnings.filters)

    def refused(_):
        try:
            found.predict({"x": [100.0]})
        except rn.InputError:
            return True
        return False

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(refused, range(200)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
