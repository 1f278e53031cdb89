"""A formula means what it means in formulaic, and R's habits mean what they mean in R."""

import tracemalloc
from math import log  # noqa: F401  A formula's log() must still take a column.

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import rootn as rn
from tests.formula.support import TABLE, fit, make_table

NUMERIC = [
    "x", "z", "year", "big", "log(x)", "I(x**2)", "{x * z}", "center(z)", "scale(x)", "poly(z, 2)",
    "bs(x, df=4)", "cr(z, df=3, constraints='center')", "np.sin(`a b`)", "Q('a b')", "I(z > 0)",
    "standardize(`a b`)", "poly(year, 2, raw=True)", "np.where(g == 'a', x, z)",
]  # fmt: skip
CATEGORICAL = [
    "g", "h", "C(year)", "C(g, Sum)", "C(h, contr.helmert)", "C(g, Treatment('b'))", "C(big)",
    "C(year, Poly)", "C(h, Diff)", "C(g, contr.SAS)", "C(g, levels=['c', 'a', 'b'])",
    "C(year // 3)", "g.str.upper()", "C(h, [[1, 0], [0, 2], [-1, 1]])", "C(2 * year)",
    "bs(x, df=4, include_intercept=True)", "hashed(year, levels=2, spans_intercept=True)",
]  # fmt: skip


def random_formula(rng):
    a, b, c = rng.permutation([rng.choice(CATEGORICAL), *rng.choice(NUMERIC + CATEGORICAL, 2)])
    shapes = [
        "{a} + {b} + {c}", "{a} * {b} + {c}", "{a}:{b} + {a}", "{a} / {b}", "{a}:{b} + {c}",
        "({a} + {b} + {c})**2", "{a}:{b}:{c}", "{a} * {b} - {a}", "{b}:{a} + {c}:{a}",
        "2:z:x + {a}",
    ]  # fmt: skip
    return "y ~ " + rng.choice(shapes).format(a=a, b=b, c=c) + rng.choice(["", "", " - 1"])


@pytest.mark.parametrize("seed", range(12))
def test_generated_formulas_have_formulaics_columns(seed):
    """Equal coefficients under equal names, for a random response, mean equal columns."""
    rng, compared = np.random.default_rng(seed), 0
    while compared < 10:
        formula, table = random_formula(rng), make_table(rng, 300)
        design = formulaic.model_matrix(formula, table, context={}).rhs
        matrix = design.to_numpy(float)
        if np.linalg.matrix_rank(matrix) < matrix.shape[1]:
            with pytest.raises(rn.EstimationError, match="collinear"):
                fit(formula, table)
        elif np.linalg.cond(matrix) < 1e6:
            found, expected = fit(formula, table), np.linalg.lstsq(matrix, table.y)[0]
            coefficients = dict(zip(found.names[:-1], found.params[:-1], strict=True))
            assert set(coefficients) == set(design.columns), formula
            assert_allclose([coefficients[name] for name in design], expected, 1e-5, 1e-6)
            new = rng.choice(300, 3)
            assert_allclose(found.predict(table.iloc[new]), matrix[new] @ expected, atol=1e-6)
            compared += 1


@pytest.mark.parametrize(
    "name",
    ["Treatment", "Sum", "Poly", "Helmert", "Diff", "contr", "np", "C", "I", "Q", "log", "scale",
     "center", "offset", "factor", "pi", "id", "type", "lambda", "class", "a^b", "x.y",
     "as.factor("],
)  # fmt: skip
def test_a_column_may_have_any_name(name):
    written = name if name.isidentifier() and name not in ("lambda", "class") else f"`{name}`"
    formula = "y ~ C({0}, Sum) + np.log(x) + log(x):I(center({0}) * 1.5) + offset({0})"
    renamed = fit(formula.format(written), TABLE.rename(columns={"year": name}))
    assert_allclose(renamed.params, fit(formula.format("year")).params)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("as.factor(year)", "C(year)"),
        ("factor(year, levels=c(3, 1, 2, 4))", "C(year, Treatment(3))"),
        ("relevel(g, ref='b')", "C(g, Treatment('b'))"),
        ("relevel(factor(year), '2')", "C(year, Treatment(2))"),
        ("log1p(x) + sqrt(x) + abs(z)", "np.log(1 + x) + I(x**0.5) + np.abs(z)"),
        ("log(x, 2) + exp10(z)", "np.log2(x) + I(10**z)"),
        ("I((x + 1)^2) + I(-z^2 + 1)", "I(x*x + 2*x + 1) + I(1 - z*z)"),
        ("I(year^-1)", "I(1 / year)"),
        ("(x + z + g)^2", "(x + z + g)**2"),
        ("ifelse(z > 0, x, 0) + pmax(z, 0)", "I(x * (z > 0)) + I(z * (z > 0))"),
        ("poly(x, 2, raw=TRUE)", "x + I(x * x)"),
        ("as.numeric(big) + as.integer(x)", "big + floor(x)"),
        ("I(x / var(x)^0.5)", "I(x / x.std())"),
        ("I((x - mean(x)) / sd(x))", "scale(x)"),
        ("I(big + (z > 0))", "I(1.0 * big + 1.0 * (z > 0))"),
        ("I(~big & (g != 'a^'))", "I(1 - big)"),
        ("I((year * 100000)**4)", "I((year * 1e5)**4)"),
        ("x.apply(lambda v: v**2)", "I(x * x)"),
        ("I([v**2 for v in x])", "I(x * x)"),
    ],
)
def test_spellings_agree(written, meant):
    assert_allclose(fit(f"y ~ {written}").params, fit(f"y ~ {meant}").params, rtol=1e-7)


def test_odd_names_leave_the_random_state_alone():
    table = TABLE.rename(columns={"x": "yield", "z": "a b c"})
    before = np.random.get_state()  # noqa: NPY002
    found = fit("y ~ log(yield) + I(`a b` * `a b` + `a b c`)", table)
    assert found.names[1:3] == ("log(`yield`)", "I(`a b` * `a b` + `a b c`)")
    assert_allclose(found.params, fit("y ~ log(x) + I(`a b`**2 + z)").params)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_a_dotted_name_needs_no_backticks():
    table = TABLE.rename(columns={"x": "Sepal.Length"})
    found = fit("y ~ Sepal.Length + log(Sepal.Length / Sepal.Length.max())", table)
    assert_allclose(found.params, fit("y ~ x + log(x / x.max())").params)


def test_ns_fits_the_natural_splines_with_knots_at_quantiles():
    knots = TABLE.x.quantile(np.linspace(0, 1, 4))
    basis = CubicSpline(knots, np.eye(4), bc_type="natural")(TABLE.x)
    expected = basis @ np.linalg.lstsq(basis, TABLE.y)[0]
    assert_allclose(fit("y ~ ns(x, df=3)").predict(TABLE[:5]), expected[:5])


def test_terms_keep_their_written_order_and_formulaics_coding():
    assert fit("y ~ g:x + x").names[:-1] == ("Intercept", "g[T.b]:x", "g[T.c]:x", "x")


def test_a_factor_in_one_term_is_a_number_in_another():
    assert fit("y ~ C(year) + x + x:year").names[-3:-1] == ("x", "x:year")


def test_offsets_add_up():
    """The rate of a Poisson model with an intercept alone is the total over the exposure."""
    exposure = TABLE.x * np.exp(TABLE.z)
    table = TABLE.assign(year=np.random.default_rng(0).poisson(exposure))
    for formula, offset in [("offset(log(x)) + offset(z)", None), ("offset(z)", "log(x)")]:
        found = rn.mle(rn.regression(f"year ~ {formula}", "poisson", offset=offset), table)
        assert_allclose(found.predict(TABLE[:4]), exposure[:4] * table.year.sum() / exposure.sum())


@pytest.mark.parametrize("name", ["years (at risk)", "x-z", "a`b's", "lambda"])
def test_an_offset_may_name_any_column(name):
    found = rn.mle(rn.regression("y ~ x", offset=name), TABLE.assign(**{name: TABLE.year}))
    assert_allclose(found.params, fit("I(y - year) ~ x").params)


def test_dates_serve_inside_an_expression():
    days = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(TABLE.year, "D")
    table = TABLE.assign(day=days)
    found = fit("y ~ I((day - day.min()).dt.days + 1)", table)
    assert_allclose(found.params, fit("y ~ year").params)
    found = fit("y ~ C(day.dt.day)", table)
    assert_allclose(found.predict({"day": days.dt.tz_convert("UTC")}), found.predict())
    with pytest.raises(rn.InputError, match="dates"):
        fit("y ~ day", table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ C(g.map({'a': 'A', 'b': 'B'}))", "missing level: row"),
        ("y ~ g.map({'a': 'A', 'b': 'B'})", "missing level: row"),
        ("y ~ pd.cut(x, [2, 4, 9])", "missing level: row"),
        ("y ~ C(g, levels=['a', 'b'])", "not among its levels"),
        ("y ~ C(g, Treatment('q'))", "not among the provided levels"),
        ("y ~ C(x > 0)", "one level"),
        ("y ~ x - offset(z)", "sign inside"),
        ("y ~ I(!big)", "not valid Python"),
        ("y ~ x:offset(z)", "cannot interact"),
        ("y ~ x + offset(g)", "one column of numbers"),
        ("y ~ I(big ^ (z > 0))", "a != b"),
        ("y ~ x.mean()", "one value for each"),
        ("y ~ x.sort_values()", "keep the rows in their order"),
        ("y ~ nothing(x)", "no function or variable 'nothing'"),
        ("y ~ log(w)", "no column 'w'"),
        ("y ~ scale", "no column 'scale'"),
        ("y ~ .", "name each predictor"),
        ("cbind(year, 4 - year) ~ x", "trials="),
        ("y + z ~ x", "must have the form"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(rn.InputError, match=message):
        fit(formula)


@pytest.mark.parametrize(
    "term",
    [
        "C(round(x, 3))",
        "I(x.astype(str) + 'a')",
        "C(round(x, 1)):C(round(z, 1))",
        "poly(x, 5000)",
        "bs(x, df=5000)",
        "hashed(x, levels=5000)",
    ],
)
def test_an_expression_cannot_pass_the_limit_on_parameters(term):
    table = dict(zip("xyz", np.random.default_rng(0).normal(size=(3, 20_000)), strict=True))
    fit("y ~ C(round(x))", table)  # Imports are not counted.
    tracemalloc.start()
    try:
        with pytest.raises(rn.InputError, match="Too many parameters"):
            fit(f"y ~ {term}", table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 15e6  # A thousand columns of one byte each would take 20 MB.
