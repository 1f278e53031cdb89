"""Summaries and plots."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import rootn as rn
from rootn.runtime.errors import quiet
from tests.support import ROOT

ESOPH = pd.read_csv(ROOT / "examples" / "esoph.csv")


def render(axes):
    figure = np.ravel(axes)[0].figure
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure


def shading(ax, label):
    (steps,) = (patch.get_data() for patch in ax.patches if patch.get_label() == label)
    return np.c_[steps.baseline, steps.values]


def test_the_summary_says_what_was_fitted():
    fit = rn.isotonic("cases ~ age + tobacco", ESOPH, trials="subjects", decreasing=["tobacco"])
    words = " ".join(str(fit).split())
    for part in (
        "binomial",
        "200 in 975 trials",
        "Increasing age",
        "Decreasing tobacco",
        "95%, block",
    ):
        assert part in words
    assert fit.to_dict()["estimates"][0]["term"] == "age=25, tobacco=0"


def test_a_long_summary_is_abridged():
    text = str(rn.isotonic(rn.Order.grid((50, 40)), np.arange(2000.0) % 7))
    assert "1,980 more rows" in text
    assert "f[49, 39]" in text


def test_one_predictor_is_steps_over_the_data():
    fit = rn.isotonic("cases ~ age", ESOPH, trials="subjects")
    ax = plt.subplots()[1]
    assert fit.plot(ax=ax, level=0.9) is ax
    drawn = {patch.get_label(): patch.get_data() for patch in ax.patches}
    between, band = [26, 44, 50, 56, 74], fit.conf_band(level=0.9)
    assert drawn["90% intervals"].edges.tolist() == [25, 35, 45, 55, 65, 75]
    np.testing.assert_array_equal(drawn["isotonic fit"].values, fit.predict(between))
    np.testing.assert_allclose(
        shading(ax, "90% intervals"), fit.predict_interval(between, level=0.9)
    )
    np.testing.assert_allclose(
        shading(ax, "90% band"), np.c_[band[:-1, 0], band[1:, 1]].clip(*ax.get_ylim())
    )
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), fit.params)
    bars = np.array(ax.collections[1].get_segments())[..., 1]
    np.testing.assert_allclose(bars, fit.conf_int(level=0.9))
    assert len(ax.collections[0].get_offsets()) == 6


def test_two_predictors_are_heat_maps_of_the_fit_and_its_limits():
    fit = rn.isotonic("cases ~ age + alcohol", ESOPH, trials="subjects")
    layers = [fit.conf_int()[:, 0], fit.params, fit.conf_int()[:, 1]]
    for ax, expected in zip(fit.plot(), layers, strict=True):
        np.testing.assert_allclose(ax.collections[0].get_array().T.ravel(), expected)
    ax = plt.subplots()[1]
    assert fit.plot(ax) is ax


@pytest.mark.parametrize(("dimension", "shape"), [(3, (3, 4)), (5, (4, 4))])
def test_more_predictors_are_facets(dimension, shape):
    points = np.random.default_rng(0).random((30, dimension))
    assert rn.isotonic(rn.Order.points(points), points.sum(axis=1)).plot().shape == shape


@pytest.mark.parametrize(
    "x",
    [
        pd.date_range("2024-01-01", periods=3, tz="UTC"),
        pd.to_timedelta([1, 2, 5], unit="h"),
        [False, True, True],
        [0, 4e-320, 4e-314],
        [2**60, 2**60 + 1, 2**60 + 2],
        [7, 7, 7],
    ],
)
def test_any_predictor_can_be_drawn(x):
    ax = rn.isotonic("y ~ x", {"x": x, "y": [1, 3, 2]}).plot()
    render(ax)
    low, high = ax.get_xlim()
    assert all(low < at < high for at in ax.collections[0].get_offsets()[:, 0])


def test_text_stays_text():
    table = {"$x^$": ["$a_$", "<b>"], r"$\y$": [1, 2]}
    fit = rn.isotonic(r"$\y$ ~ $x^$", table, categories={"$x^$": ["$a_$", "<b>"]}, se=1)
    render(fit.plot())  # Matplotlib cannot parse these as mathematics.
    assert "&lt;b&gt;" in fit._repr_html_()


@pytest.mark.parametrize(
    ("fit", "panels"),
    [
        (rn.isotonic(rn.Order.tree([-1, 0, 0]), [2, 0, 3]), 1),
        (rn.isotonic(rn.Order.umbrella(5, 2), [2, 0, 3, 1, 1], trials=4), 1),
        (rn.isotonic(rn.Order.chain(1), [2.5]), 1),
        (rn.isotonic_pmf(rn.Order.lattice(1), [0, 0, 1, 10**9]), 1),
        (rn.isotonic_pmf(rn.Order.lattice(2), [[0, 0], [3, 10**9]]), 3),
        (rn.isotonic_pmf(rn.Order.lattice(4), np.eye(4)), 6),
    ],
)
def test_other_orders(fit, panels):
    axes = fit.plot()
    render(axes)
    assert np.size(axes) == panels
    assert all(ax.has_data() for ax in np.ravel(axes))


@pytest.mark.parametrize(
    ("doses", "scale"),
    [
        ([1, 2, 3, 4, 9], "linear"),
        ([0.1, 1, 10, 100, 1000], "log"),
        ([0, 1, 10, 100, 1000], "symlog"),
    ],
)
def test_doses_a_decade_apart_get_a_logarithmic_axis(doses, scale):
    ax = rn.isotonic("y ~ dose", {"dose": doses, "y": [1, 3, 2, 5, 6]}, se=1).plot()
    render(ax)
    assert ax.get_xscale() == scale
    assert ax.get_xlim()[0] < doses[0] < doses[-1] < ax.get_xlim()[1]


def test_the_shading_of_a_falling_fit_between_doses():
    table = {"dose": [4, 8, 16], "alive": [11, 7, 2]}
    ax = rn.isotonic("alive ~ dose", table, trials=20, decreasing="dose").plot()
    np.testing.assert_allclose(shading(ax, "95% intervals")[1], [0.0123, 0.6022], atol=1e-3)


def test_a_map_shows_the_limits_of_the_gaps_between_rows():
    y = np.random.default_rng(0).normal(np.add.outer(np.arange(14), -np.arange(13)))
    fit = rn.isotonic(rn.Order.grid((14, 13), (True, False)), y)
    gaps = np.indices((13, 12)).reshape(2, -1).T + 0.3
    low, _, high = (ax.collections[0].get_array().T.ravel() for ax in fit.plot())
    np.testing.assert_allclose(np.c_[low, high], fit.predict_interval(gaps))


def forecasts(size=400):
    rng = np.random.default_rng(0)
    p = rng.random(size)
    return {"p": p, "rain": rng.random(size) < p**2}


def test_the_calibration_plot_has_the_diagonal_the_band_and_the_histogram():
    table = forecasts()
    fit = rn.isotonic("rain ~ p", table)
    ax = fit.plot(kind="calibration")
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [1, 1]]
    np.testing.assert_allclose(shading(ax, "95% band")[:, 1], fit.conf_band()[1:, 1])
    heights, counts = ax.containers[0].datavalues, np.histogram(table["p"], 40, (0, 1))[0]
    np.testing.assert_allclose(heights / heights.sum(), counts / 400)


def test_the_calibration_plot_needs_probabilities():
    with pytest.raises(rn.InputError, match="0 to 1"):
        rn.isotonic("cases ~ age", ESOPH, trials="subjects").plot(kind="calibration")
    with pytest.raises(rn.InputError, match="0/1 or binomial"):
        rn.isotonic("y ~ p", {"p": [0.1, 0.5], "y": [2, 3]}).plot(kind="calibration")


def test_the_summary_of_a_long_chain_lists_its_steps():
    table = forecasts()
    fit = rn.isotonic("rain ~ p", table)
    steps, x = fit.steps(), np.sort(table["p"])
    np.testing.assert_array_equal(np.repeat(steps["estimate"], steps["values"]), fit.params)
    first, last = np.searchsorted(x, steps["from"]), np.searchsorted(x, steps["to"])
    np.testing.assert_array_equal(steps["conf_low"], fit.conf_int()[first, 0])
    np.testing.assert_array_equal(steps["conf_high"], fit.conf_int()[last, 1])
    assert all(f" {value:.4g} " in str(fit) for value in steps["estimate"])


RNG = np.random.default_rng(1)
GROUPS = np.repeat(np.arange(5), 10)
CONTRADICTED = {
    "five groups": rn.isotonic("y ~ x", {"x": GROUPS, "y": RNG.normal(-0.8 * GROUPS)}),
    "a U": rn.isotonic(rn.Order.chain(500), RNG.normal(np.linspace(-1, 1, 500) ** 2, 0.5)),
    "0/1 rows": rn.isotonic(rn.Order.chain(400), RNG.random(400) < np.linspace(0.8, 0.2, 400)),
    "one of three": rn.isotonic(
        "cases ~ age + alcohol + tobacco", ESOPH, trials="subjects", decreasing="alcohol"
    ),
    "a large grid": rn.isotonic(rn.Order.grid((60, 60)), RNG.normal(-np.eye(60).cumsum(0), 0.3)),
    "one level": rn.isotonic(
        "y ~ x",
        {"x": GROUPS, "g": np.tile([0, 1], 25), "y": RNG.normal(GROUPS * np.tile([2, -2], 25))},
        within="g",
    ),
}


@pytest.mark.parametrize("name", CONTRADICTED)
def test_printing_warns_once_when_the_data_contradict_the_order(name):
    with pytest.warns(rn.FitWarning, match="contradict the order") as heard:
        assert "contradict the order" in str(CONTRADICTED[name])
    assert len(heard) == 1


def test_a_noisy_cell_is_no_contradiction():
    x, rng = np.repeat(np.arange(5), [40, 40, 40, 5, 5]), np.random.default_rng(0)
    fits = (rn.isotonic("y ~ x", {"x": x, "y": rng.normal(0, 1 + 3 * (x > 2))}) for _ in range(40))
    with quiet() as heard:
        rejected = sum(str(fit) and fit.test_order(reps=200).pvalue < 0.001 for fit in fits)
    assert len(heard) <= 1 < rejected
