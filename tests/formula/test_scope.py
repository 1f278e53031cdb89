"""The caller's variables and functions."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rootn as rn
from tests.formula.support import TABLE, fit

# The variables here are read by formulas, which the linter cannot see.
# ruff: noqa: F841

NEW = {"x": [2.5, 7.25], "g": ["a", "b"]}
SHIFT = [1.0]


def shifted(values):
    return np.log(values + SHIFT[0])


def test_locals_and_globals_are_in_scope():
    power = 2
    expected = fit("y ~ I(x**2) + log(x + 1)").params
    assert_allclose(rn.mle(rn.regression("y ~ I(x**power) + shifted(x)"), TABLE).params, expected)
    models = [rn.regression("y ~ I(x**power) + log(x + k)") for k in (1, 2)]
    assert_allclose(rn.mle(models[0], TABLE).params, expected)
    offset = rn.mle(rn.regression("y ~ g", offset="power * shifted(x)"), TABLE)
    assert_allclose(offset.params, fit("I(y - 2 * log(x + 1)) ~ g").params)


def test_a_variable_may_hold_a_columns_name():
    column = "a b"
    assert_allclose(rn.mle(rn.regression("y ~ Q(column)"), TABLE).params, fit("y ~ `a b`").params)


def test_columns_and_functions_beat_variables_of_the_same_name():
    x, g, scale, C = np.zeros(len(TABLE)), (item for item in ()), 3, "speed of light"
    found = rn.mle(rn.regression("y ~ scale(x) + C(g)"), TABLE)
    assert_allclose(pickle.loads(pickle.dumps(found)).params, fit("y ~ scale(x) + g").params)


def test_a_function_that_a_column_hides_need_not_pickle():
    def g(data, theta):
        return data - theta

    model = pickle.loads(pickle.dumps(rn.regression("y ~ C(g) + C(g):x")))
    assert_allclose(rn.mle(model, TABLE).params, fit("y ~ g + g:x").params)


def test_a_loose_match_beats_a_variable_unless_both_could_be_meant():
    table, year, knots = TABLE.rename(columns={"year": "Year", "z": "Knots"}), 1999, [5]
    found = rn.mle(rn.regression("y ~ log(year) + bs(x, knots=knots)"), table)
    assert_allclose(found.params, fit("y ~ log(year) + bs(x, knots=[5])").params)
    with pytest.raises(rn.InputError, match="your variable or the column 'Year'"):
        rn.mle(rn.regression("y ~ I(x * year)"), table)


def test_a_variable_with_a_value_for_each_row_is_a_column():
    series, array = TABLE.z.sort_values(), TABLE.year.to_numpy()
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index == 4))
    found = rn.mle(rn.regression("y ~ series + log(array)"), table, missing="drop")
    expected = fit("y ~ z + log(year)", table, missing="drop")
    assert_allclose(found.params, expected.params)
    new = {"series": [1], "array": [2], "z": [1], "year": [2]}
    assert_allclose(found.predict(new), expected.predict(new))


def test_a_summary_of_a_variable_is_a_number():
    reference = TABLE.z
    found = rn.mle(rn.regression("y ~ I(x - reference.mean() - TABLE['z'].max())"), TABLE)
    centre = TABLE.z.mean() + TABLE.z.max()
    assert_allclose(found.predict(NEW), found.params[0] + found.params[1] * (NEW["x"] - centre))


def test_rows_of_another_table_are_not_paired_by_guess():
    with pytest.raises(rn.InputError, match="another table"):
        rn.mle(rn.regression("y ~ I(x * TABLE.z)"), TABLE.sort_values("x"))


def test_a_fit_does_not_follow_later_changes():
    codes, bend = {"a": 1, "b": 2, "c": 4}, 5

    def hinge(values):
        values -= bend  # Nor may it change the table.
        return np.maximum(values, 0)

    table = TABLE.copy()
    found = rn.mle(rn.regression("y ~ g.map(codes) + hinge(x) + shifted(x) + x"), table)
    assert table.equals(TABLE)
    before = found.predict(NEW)
    codes["a"], bend, SHIFT[0], table.loc[:, "x"] = 9, 6, 2.0, 0.0
    try:
        assert_allclose(found.predict(NEW), before)
    finally:
        SHIFT[0] = 1.0


def test_a_fit_pickles_with_modules_and_the_callers_functions():
    model = rn.regression("y ~ shifted(x) + np.sin(x) + I(x > x.mean()) + C(g, Sum) + ns(x, 2)")
    found = rn.mle(pickle.loads(pickle.dumps(model)), TABLE)
    assert_allclose(pickle.loads(pickle.dumps(found)).predict(NEW), found.predict(NEW))


def test_a_fit_does_not_keep_the_callers_other_variables():
    def analyse():
        power, bulk = 2, np.zeros(10)
        return rn.mle(rn.regression("y ~ I(x**power)"), TABLE), weakref.ref(bulk)

    found, bulk = analyse()
    gc.collect()
    assert bulk() is None
    assert_allclose(found.predict(NEW), fit("y ~ I(x**2)").predict(NEW))
