"""The blocks that only chains have, against brute force; and the inverse."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import rootn as rn
from benchmarks.coverage import isotonic_extensions as study
from rootn.estimators.isotonic.blocks import choice, joint

ASSAY = {"dose": [1, 2, 4, 8, 16, 32], "dead": [1, 8, 4, 13, 18, 20]}


def chance_that_a_limit_errs(length, chance, error):
    """Exactly, trial by trial: the paths on which some block's upper limit is below ``chance``."""
    lengths, alive = joint._lengths(length), np.ones(1)
    tables = np.split(joint._limit_table(length, error), np.cumsum(lengths + 1)[:-1])
    limits = dict(zip(lengths, tables, strict=True))
    for trials in range(1, length + 1):
        alive = np.convolve(alive, [1 - chance, chance])
        alive = alive * (limits[trials] >= chance) if trials in limits else alive
    return 1 - alive.sum()


@pytest.mark.parametrize(("length", "error"), [(64, 0.025), (512, 0.025), (128, 0.001)])
def test_the_joint_level_is_exact(length, error):
    limits = np.unique(joint._limit_table(length, error))[:-1]
    worst = limits[:: len(limits) // 25] + 1e-12
    chances = [chance_that_a_limit_errs(length, chance, error) for chance in worst]
    assert max(chances) <= error < np.median(chances) * 1.2


def test_joint_limits_mirror_and_ties_only_widen_them():
    y = np.random.default_rng(0).random(200) < np.linspace(0.1, 0.9, 200)
    up = rn.isotonic(rn.Order.chain(200), y).conf_int()
    assert_allclose(rn.isotonic(rn.Order.chain(200, False), ~y).conf_int(), 1 - up[:, ::-1])
    paired = rn.isotonic("y ~ x", {"x": np.arange(200) // 2, "y": y}).conf_int()
    assert (paired[:, 1] >= up[::2, 1] - 1e-12)[:-5].all()
    assert np.diff(paired).mean() < 1.1 * np.diff(up).mean()


def test_the_chains_are_narrower_than_released():
    width = study.pointwise(study.binary_chain(100), 100).width
    assert width < 0.92 * study.RELEASED_BINARY_WIDTHS[100]
    band = study.band_width(study.normal_chain(10_000), 5)[1]
    assert band < 0.94 * study.RELEASED_BAND_WIDTHS["normal"]


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 150))
def test_sparse_limits_are_the_best_of_each_nodes_runs(seed, size):
    rng = np.random.default_rng(seed)
    y, se = rng.normal(np.arange(size) / 9), rng.choice([1, 2, np.inf], size)
    se[:2] = 1
    held, lengths = (
        np.isfinite(se),
        2 ** np.arange((int(np.isfinite(se).sum()) - 1).bit_length() + 1),
    )
    weights, values, z = se[held] ** -2, y[held], stats.norm.isf(0.025 / len(lengths))

    def upper(node):
        found = [np.inf]
        for doublings, length in enumerate(lengths):
            stride = 2 ** (doublings // 2)
            run = slice(start := -(-held[:node].sum() // stride) * stride, start + length)
            if (weight := weights[run].sum()) > 0:
                found.append(weights[run] @ values[run] / weight + z / np.sqrt(weight))
        return min(found)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "_LEAST_FOR_SPARSE_LIMITS", 2)
        fit = rn.isotonic(rn.Order.chain(size), y, se=se)
        limits, mirrored = fit.conf_int(), rn.isotonic(rn.Order.chain(size), -y[::-1], se=se[::-1])
        assert_allclose(mirrored.conf_int(), -limits[::-1, ::-1])
        assert_allclose(fit.predict_interval([size // 2])[0], limits[size // 2])
    expected = np.array(list(map(upper, range(size))))
    uncrossed = expected > limits[:, 0] + 1e-9
    assert_allclose(limits[uncrossed, 1], np.maximum(expected, fit.params)[uncrossed])


def test_the_sparse_band_of_constant_data_is_that_of_the_longest_run():
    # Nine lengths; the longest, of 256, begins four times, and gets 0.9/4 + 0.1/20 of its error.
    band = rn.isotonic(rn.Order.chain(256), np.zeros(256), se=1).conf_band()
    assert band[0, 1] == pytest.approx(stats.norm.isf(0.025 / 9 * 0.23) / 16)
    assert_allclose(band[:, 0], -band[::-1, 1])
    assert (np.diff(band, axis=0) >= 0).all()


def test_the_inverse_is_centred_and_its_limits_are_doses():
    fit = rn.isotonic("dead ~ dose", ASSAY, trials=20)
    found = fit.inverse(0.5)
    # Doses 2 and 4 pool at 0.3, centred on 3; the line from there to (8, 0.65) passes 0.5.
    assert found.estimate == pytest.approx(3 + 5 * 0.2 / 0.35)
    low, high = fit.conf_int().T
    assert (high[0], low[4]) == (pytest.approx(0.26, abs=0.01), pytest.approx(0.67, abs=0.01))
    # Dose 4 lies clear below 0.5 too, but the walk has stopped at dose 2.
    assert high[2] < 0.5 < high[1]
    assert (found.conf_low, found.conf_high) == (1, 16)
    assert "5.857" in str(found)


def test_the_inverse_of_a_falling_fit_mirrors_that_of_a_rising_one():
    rising = rn.isotonic("dead ~ dose", ASSAY, trials=20).inverse([0.3, 0.8])
    table = ASSAY | {"alive": 20 - np.array(ASSAY["dead"])}
    falling = rn.isotonic("alive ~ dose", table, trials=20, decreasing="dose").inverse([0.7, 0.2])
    assert_allclose(falling.iloc[:, 1:], rising.iloc[:, 1:])


def test_a_target_beyond_the_fit_has_no_estimate_and_an_open_side():
    fit = rn.isotonic("y ~ x", {"x": [1, 2, 3], "y": [0, 10, 20]}, se=1)
    with pytest.warns(rn.FitWarning, match="no estimate"):
        found = fit.inverse(50)
    assert (found.to_dict()["estimate"], found.conf_low, found.conf_high) == (None, 3, np.inf)


def test_the_inverse_of_dates_categories_and_quantiles():
    days, y = pd.date_range("2024-01-01", periods=3, freq="2D", tz="UTC"), [0, 10, 20]
    found = rn.isotonic("y ~ x", {"x": days, "y": y}, se=1).inverse(15)
    assert (found.estimate, found.conf_low) == (pd.Timestamp("2024-01-04", tz="UTC"), days[1])
    sizes = ["low", "mid", "high"]
    found = rn.isotonic("y ~ x", {"x": sizes, "y": y}, se=1, categories={"x": sizes}).inverse(1)
    assert (found.estimate, found.conf_low, found.conf_high) == ("mid", None, "mid")
    x = np.repeat([1, 2, 3], 21)
    table = {"x": x, "y": 100 * x + np.tile(np.arange(-10, 11), 3)}
    found = rn.isotonic("y ~ x", table, quantile=0.5).inverse(250)
    assert (found.estimate, found.conf_low, found.conf_high) == (2.5, 2, 3)


def test_the_inverse_needs_one_predictor_and_a_finite_target():
    with pytest.raises(rn.InputError, match="one predictor"):
        rn.isotonic(rn.Order.grid((2, 2)), [[1, 2], [3, 4]]).inverse(2)
    with pytest.raises(rn.InputError, match="target must be finite"):
        rn.isotonic(rn.Order.chain(2), [1, 2]).inverse(np.inf)


@pytest.mark.parametrize("options", [{"cluster": np.arange(300) % 40}, {"adjust": "z"}, {}])
def test_sparse_limits_are_nearly_those_of_a_ladder_for_each_node(options, monkeypatch):
    rng, x = np.random.default_rng(0), np.arange(300)
    table = {"x": x, "z": rng.normal(size=300), "y": rng.normal(x / 150)}
    fit = rn.isotonic("y ~ x", table, **options)
    ladders = fit.conf_int()
    monkeypatch.setattr(choice, "_LEAST_FOR_SPARSE_LIMITS", 2)
    assert np.median(np.diff(fit.conf_int())) / np.median(np.diff(ladders)) == pytest.approx(
        1.03, abs=0.07
    )
    assert_allclose(fit.predict_interval([299, 7, 7]), fit.conf_int()[[299, 7, 7]])
    assert fit.predict_interval([]).shape == (0, 2)
