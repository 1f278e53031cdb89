"""Formulas, kinds of predictor, and refusals."""

import contextlib
import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rootn as rn

Y = [3.0, 1.5, 2.0]
DAYS = ["2024-03-01", "2023-12-31", "2024-01-15"]
SIZES = ["high", "low", "mid"]


@pytest.mark.parametrize(
    ("x", "between"),
    [
        (pd.to_datetime(DAYS).as_unit("s"), pd.to_datetime(["2024-01-15 00:00:00.000000001"])),
        (pd.to_datetime(DAYS).tz_localize("Asia/Tokyo"), pd.to_datetime(["2024-01-15"], utc=True)),
        ([dt.date.fromisoformat(day) for day in DAYS], [dt.datetime(2024, 1, 15, 12)]),
        (np.array(DAYS, "M8[D]"), np.array(["2024-02-01"], "M8[D]")),
        (pd.PeriodIndex(DAYS, freq="M"), pd.PeriodIndex(["2024-02"], freq="M")),
        (pd.to_timedelta([9, 1, 2], unit="D"), [dt.timedelta(hours=49)]),
        (pd.array([9, 1, 2], "Int64"), [2.5]),
        ([2**60 + 2, 0, 2**60 - 1], [2.0**60]),
        (pd.Categorical([9, 1, 2]), [3]),
        (pd.Categorical(SIZES, ["low", "mid", "upper", "high"], ordered=True), ["upper"]),
        (pl.Series(SIZES, dtype=pl.Enum(["low", "mid", "upper", "high"])), ["upper"]),
    ],
)
def test_ordered_kinds_of_predictor(x, between):
    fit = rn.isotonic("y ~ x", {"x": x, "y": Y})
    assert fit.params.tolist() == [1.5, 2, 3]
    assert fit.predict({"x": x}).tolist() == Y
    assert fit.predict(fit.tidy()).tolist() == [1.5, 2, 3]
    assert fit.predict({"x": between}).tolist() == [2.5]
    json.dumps(fit.to_dict(), allow_nan=False)


def test_flags_as_predictor_and_response():
    table = pl.DataFrame({"smokes": [True, False, True, False], "ill": [True, False, True, True]})
    table = rn.isotonic("ill ~ smokes", table).tidy()
    assert table["smokes"].tolist() == [False, True]
    assert table["estimate"].tolist() == [0.5, 1]


@pytest.mark.parametrize("x", [SIZES, pd.Categorical(SIZES)])
def test_text_is_never_sorted_alphabetically(x):
    with pytest.raises(rn.InputError, match=r"row 0 holds 'high'.*categories="):
        rn.isotonic("y ~ x", {"x": x, "y": Y})
    fit = rn.isotonic("y ~ x", {"x": x, "y": Y}, categories={"X": ["low", "mid", "high"]})
    assert fit.names == ("x=low", "x=mid", "x=high")
    assert fit.predict(["high"]).tolist() == [3]
    with pytest.raises(rn.InputError, match="row 1 holds 'huge'"):
        fit.predict(["low", "huge"])


def test_categories_given_as_text_match_numbers():
    fit = rn.isotonic("y ~ x", {"x": [1.0, 3.0, 2.0], "y": Y}, categories={"x": ["3", "2", "1"]})
    assert fit.params.tolist() == [1.5, 2, 3]


def test_new_rows_must_be_of_the_fitted_kind():
    fit = rn.isotonic("y ~ x", {"x": pd.to_datetime(DAYS), "y": Y})
    for new in (
        [1.0],
        pd.to_datetime(DAYS, utc=True),
        [None],
        ["01/02/2024"],
        {"z": [1]},
        [[1, 2]],
    ):
        with pytest.raises(rn.InputError):
            fit.predict(new)
    assert fit.predict({"x": "2024-02-01"}).tolist() == [2.5]
    assert fit.predict({"x": []}).shape == (0,)
    assert fit.predict_interval({"x": []}).shape == (0, 2)


def test_odd_names_are_only_names():
    table = {"a+b": [3, 1, 2], "Dose (mg)": [1, 1, 1], "__import__('os')": [0, 0, 0], "Y": Y}
    fit = rn.isotonic("y~`a+b` + dose (mg)+__import__('os')", table)
    assert list(fit.tidy())[1:4] == list(table)[:3]


def test_names_that_the_table_or_the_options_also_use():
    table = {"estimate": [3, 1, 2], "estimate_predictor": [5] * 3, "trials": [1] * 3, "se": Y}
    fit = rn.isotonic("se ~ estimate + estimate_predictor + trials", table, se=1)
    assert fit.tidy()["estimate"].tolist() == [1.5, 2, 3]
    assert fit.tidy()["estimate_predictor_predictor"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "formula", ["", "y", "y ~", "~ x", "y ~ x +", "y ~ x ~ x", "y ~ `x", "y ~ x + x", "y ~ log(x)"]
)
def test_bad_formulas(formula):
    with pytest.raises(rn.InputError, match="formula"):
        rn.isotonic(formula, {"x": [1, 2, 3], "y": Y})


@pytest.mark.parametrize("by_formula", [True, False])
@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([3, np.nan, 1], {}, "missing.*row 1"),
        ([3, 2, np.inf], {}, "finite.*row 2"),
        ([3, "two", 1], {}, "numeric.*row 1"),
        (Y, {"weights": [1, -1, 1]}, "weights.*negative.*row 1"),
        (Y, {"weights": [0, 0, 0]}, "weights are all zero.*row 0"),
        (Y, {"weights": [1, 1]}, "length.*row 2"),
        ([1, 5, 2], {"trials": 4}, "exceed trials.*row 1"),
        ([0.5, 1, 2], {"trials": 4}, "whole.*row 0"),
        ([1, 1, 1], {"exposure": [1, 1, 0]}, "exposure is 0.*row 2"),
        (Y, {"se": [1, 0, 1]}, "positive.*row 1"),
        (Y, {"se": 1, "trials": 4}, "give one"),
        (Y, {"weights": 1, "exposure": 4}, "already weights"),
        (Y, {"cov": np.eye(3) * 1.9 - 0.9}, "positive semi-definite"),
        (Y, {"cov": np.eye(2)}, "3 × 3"),
        (Y, {"decreasing": ["z"]}, "decreasing="),
        (Y, {"missing": "ignore"}, "missing must be"),
    ],
)
def test_refusals_name_the_cause_and_the_row(by_formula, y, options, message):
    model = ("y ~ x", {"x": [1, 2, 3], "y": y}) if by_formula else (rn.Order.chain(3), y)
    with pytest.raises(rn.InputError, match=message):
        rn.isotonic(*model, **options)


def test_no_rows():
    with pytest.raises(rn.InputError, match="no rows"):
        rn.isotonic("y ~ x", {"x": [], "y": []})


def test_dropping_rows():
    table = {"x": [1, None, 2, 3, 4], "y": [2, 9, np.nan, 1, 5], "n": [5, 5, 5, 5, 4]}
    fit = rn.isotonic("y ~ x", table, missing="drop", cov=np.eye(5) + 1)
    assert (fit.nobs, fit.dropped, fit.params.tolist()) == (3, 2, [1.5, 1.5, 5])
    with pytest.raises(rn.InputError, match="row 4"):
        rn.isotonic("y ~ x", table, missing="drop", trials="n")


@pytest.mark.parametrize("frame", [dict, pl.DataFrame])
def test_a_missing_value_does_not_merge_large_integers(frame):
    table = frame({"x": [2**60, None, 2**60 + 1], "y": [1.5, 2.0, 3.0]})
    assert rn.isotonic("y ~ x", table, missing="drop").params.tolist() == [1.5, 3]


def test_a_dropped_element_is_an_empty_cell():
    order, table = rn.Order.chain(3), {"mean": [1, np.nan, 3], "error": [1, np.nan, 1]}
    dropped = rn.isotonic(order, table, column="mean", se="error", missing="drop")
    empty = rn.isotonic(order, [1, 99, 3], se=[1, np.inf, 1])
    assert dropped.params.tolist() == empty.params.tolist() == [1, 2, 3]
    np.testing.assert_array_equal(dropped.conf_int(), empty.conf_int())


HOSTILE = st.sampled_from(
    [0, 0, 0, 1, 1, 1, 2, 2, 3, 7, 0.5, -1, 5e-324, 1e-99, 1e14, 1e99, 1.7e308, -1.7e308, np.nan]
)
OPTIONS = ["weights", "counts", "trials", "exposure", "se", "cov"]


@pytest.mark.filterwarnings("ignore::rootn.FitWarning")
@settings(max_examples=300)
@given(st.data(), st.integers(1, 5), st.sets(st.sampled_from(OPTIONS), max_size=2), st.booleans())
def test_hostile_tables_give_a_result_or_our_error(accepted, data, size, chosen, by_formula):
    column = st.lists(HOSTILE, min_size=size, max_size=size)
    table = {name: data.draw(column) for name in "aby"}
    options = {name: data.draw(column) for name in sorted(chosen)}
    model = ("y ~ a + b", table) if by_formula else (rn.Order.umbrella(size, size // 2), table["y"])
    try:
        fit = rn.isotonic(*model, missing="drop", **options)
    except rn.InputError:
        return
    accepted.append(True)
    assert np.isfinite(fit.params).all()
    for limits in (fit.conf_int(), fit.conf_band()):
        assert np.all((limits[:, 0] <= fit.params) & (fit.params <= limits[:, 1]))
    assert 0 <= fit.test_trend(reps=5).pvalue <= 1
    with contextlib.suppress(rn.EstimationError):
        assert 0 <= fit.test_order(reps=5).pvalue <= 1
    assert "NaN" not in fit.summary()


def test_counts_repeat_rows_also_no_times():
    table, counts = {"x": [1, 2, 3], "y": [1.5, 9, 3]}, [2, 0, 3]
    repeated = {name: np.repeat(values, counts) for name, values in table.items()}
    fit = rn.isotonic("y ~ x", table, counts=counts)
    assert fit.params.tolist() == rn.isotonic("y ~ x", repeated).params.tolist() == [1.5, 3]
