"""Rows pair up rightly, whatever holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rootn as rn

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 30),
        "y": RNG.integers(0, 6, 30),
        "n": RNG.integers(6, 12, 30),
        "dose": pd.Categorical.from_codes(np.arange(30) % 3, ["low", "mid", "high"], ordered=True),
    }
)
TABLE["low"] = TABLE.n - TABLE.y
SHUFFLED = RNG.permutation(30)

# Each takes the data, and an option that has a value for each row.
ESTIMATORS = {
    "sample": lambda t, n: rn.mle("norm", t, column="x", counts=n),
    "series": lambda t, n: rn.mle("norm", t["x"], counts=n),
    "limits": lambda t, n: rn.mle("norm", t, lower="low", upper=n),
    "limits alone": lambda t, n: rn.mle("norm", lower=t["low"], upper=n),
    "counts": lambda t, n: rn.mle(rn.regression("y ~ x"), t, counts=n),
    "trials": lambda t, n: rn.mle(rn.regression("y ~ x", "binom", trials=n), t),
    "offset": lambda t, n: rn.mle(rn.regression("y ~ x", offset=n), t),
    "divergence": lambda t, n: rn.min_divergence("poisson", t["y"], counts=n),
    "mean": lambda t, n: rn.empirical_likelihood("mean", t["x"], counts=n),
    "equations": lambda t, n: rn.empirical_likelihood(
        lambda data, theta: np.asarray(data["x"]) - theta, t, start=[5], counts=n
    ),
    "isotonic": lambda t, n: rn.isotonic("y ~ x", t, exposure=n),
    "order": lambda t, n: rn.isotonic(rn.Order.chain(len(t["y"])), t["y"], weights=n),
    "pmf": lambda t, n: rn.isotonic_pmf("y", t, counts=n),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_series_is_matched_by_its_index(name):
    estimate, table = ESTIMATORS[name], TABLE.iloc[SHUFFLED]
    expected = estimate(table, table.n.to_numpy()).params
    assert_allclose(estimate(table, TABLE.n).params, expected)
    assert_allclose(estimate(dict(table.items()), TABLE.n).params, expected)
    repeats = table.set_axis(np.arange(30) // 2)
    assert_allclose(estimate(repeats, repeats.n).params, expected)
    with pytest.raises(rn.InputError, match="repeated labels"):
        estimate(repeats, repeats.n[::-1])
    with pytest.raises(rn.InputError, match="lacks the label"):
        estimate(table, TABLE.n.set_axis(range(1, 31)))


def test_a_filtered_table_takes_its_own_rows_of_an_option():
    part, estimate = TABLE[TABLE.x > 3], ESTIMATORS["trials"]
    assert_allclose(estimate(part, TABLE.n).params, estimate(part, "n").params)
    with pytest.raises(rn.InputError, match="differ in length"):
        estimate(part.reset_index(), TABLE.n)


def test_a_new_offset_is_matched_too():
    fit = ESTIMATORS["offset"](TABLE, TABLE.n)
    assert_allclose(fit.predict(TABLE[::-1], offset=TABLE.n), fit.predict()[::-1])


@pytest.mark.parametrize(
    "estimate",
    [
        lambda table: rn.mle(rn.regression("y ~ x"), table),
        lambda table: rn.isotonic("y ~ x", table),
        lambda table: rn.empirical_likelihood("mean", table, column="y", counts="x"),
    ],
)
def test_the_series_of_a_dict_are_matched_with_each_other(estimate):
    y, x = TABLE.y, TABLE.n
    expected = estimate({"y": y.tolist(), "x": x.tolist()}).params
    assert_allclose(estimate({"y": y, "x": x.sort_values()}).params, expected)
    with pytest.raises(rn.InputError, match="differ in length"):
        estimate({"y": y[5:], "x": x})
    with pytest.raises(rn.InputError, match="has no index"):
        estimate({"y": y.tolist(), "x": x.sort_values(), "other": x})


def polars_frame(table):
    return pl.from_pandas(table).with_columns(
        pl.col("dose").cast(pl.String).cast(pl.Enum(["low", "mid", "high"]))
    )


FRAMES = {
    "arrow": pa.Table.from_pandas,
    "arrow in chunks": lambda t: pa.concat_tables(
        [pa.Table.from_pandas(part, preserve_index=False) for part in (t[:10], t[10:])]
    ),
    "arrow batch": pa.RecordBatch.from_pandas,
    "arrow arrays": lambda t: {name: pa.array(values) for name, values in t.items()},
    "pandas on arrow": lambda t: pa.Table.from_pandas(t).to_pandas(types_mapper=pd.ArrowDtype),
    "nullable pandas": lambda t: t.convert_dtypes(),
    "polars": polars_frame,
    "lazy": lambda t: polars_frame(t).lazy(),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_keeps_levels_gaps_and_zones(kind):
    def gap(values, row):
        return values.mask(values.index == row)

    table = TABLE.assign(
        dose=gap(TABLE.dose, 3),
        group=gap((TABLE.n % 2).astype("Int64"), 4),
        big=gap((TABLE.x > 5).astype("boolean"), 5),
        day=pd.date_range("2024-01-01", periods=30, tz="Asia/Tokyo"),
    )
    model = rn.regression("y ~ dose + C(group) + big + I(day.dt.day)")
    fit = rn.mle(model, FRAMES[kind](table), missing="drop", counts="n")
    assert fit.names[1:5] == ("dose[T.mid]", "dose[T.high]", "C(group)[T.1]", "big")
    complete = table.dropna().astype({"group": int, "big": bool})
    assert_allclose(fit.params, rn.mle(model, complete, counts="n").params)
    rising = FRAMES[kind](table.assign(y=np.arange(30.0), dose=TABLE.dose))
    assert_allclose(rn.isotonic("y ~ day", rising, se=1).predict({"day": [table.day[1]]}), [1])
    assert_allclose(rn.isotonic("y ~ dose", rising).params, [13.5, 14.5, 15.5])


@pytest.mark.parametrize("name", ["sample", "limits", "counts", "equations", "isotonic", "pmf"])
def test_a_lazy_frame_is_collected_once(name):
    runs = []

    def noted(frame):
        runs.append(len(frame))
        return frame

    lazy = polars_frame(TABLE).lazy().map_batches(noted)
    assert_allclose(ESTIMATORS[name](lazy, "n").params, ESTIMATORS[name](TABLE, "n").params)
    assert runs == [30]


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_equations_drop_the_gaps_of_any_frame(convert):
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index == 2), y=TABLE.y.mask(TABLE.index == 4))
    fit = rn.empirical_likelihood(
        lambda data, theta: np.asarray(data["x"]) - theta, convert(table), start=[5], missing="drop"
    )
    assert_allclose(fit.params, table.x.mean())


def test_masks_survive_in_lists():
    rows = [np.ma.array([1, 99.0], mask=[0, 1]), np.ma.array([2, 3.0])]
    assert rn.isotonic(rn.Order.grid((2, 2)), rows, se=1, missing="drop").params[1, 1] == 3
    cells = list(np.ma.masked_equal([1, 99, 2, 6], 99))
    assert_allclose(rn.mle("poisson", cells, missing="drop").params, 3)
    assert_allclose(rn.mle("poisson", {"y": cells}, missing="drop").params, 3)
