"""A check of functions of the parameters, and of any other table of a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rootn as rn

TIMES = [3.1, 1.7, 0.4, 6.2, 2.5, 4.8, 1.1, 2.9]
FIT = rn.mle("norm", TIMES)


def test_a_monotone_function_is_covered_just_when_its_parameter_is():
    plain = FIT.check(reps=100, rng=1, method="wald", alternatives=False)
    derived = FIT.check(
        reps=100,
        rng=1,
        method="wald",
        alternatives=False,
        derive=lambda p: {"cube": p["loc"] ** 3, "precision": p["scale"] ** -2},
    )
    table = derived.tidy()
    assert table["term"].tolist() == ["cube", "precision"]
    assert_allclose(table["truth"], [np.mean(TIMES) ** 3, 1 / np.var(TIMES)])
    assert_allclose(table["coverage"], plain.tidy()["coverage"])
    assert table["coverage"].max() < 1


def test_other_methods_are_tried_on_the_function():
    fit = rn.mle("expon", TIMES[:2])
    check = fit.check(reps=100, rng=1, method="wald", derive=lambda p: p["scale"] ** 2)
    assert check.passed is False
    assert check.alternatives[check.better_method].tidy()["term"].tolist() == ["derived"]


def test_any_table_can_be_checked_and_stored(tmp_path):
    x = np.arange(8.0)
    fit, path = rn.mle(rn.regression("y ~ x"), {"x": x, "y": TIMES}), tmp_path / "check.jsonl"
    effect = fit.check(reps=30, rng=1, table=lambda f, **o: f.effects("x", **o), checkpoint=path)
    assert_allclose(effect.tidy()["width"], fit.check(reps=30, rng=1).tidy()["width"][1])
    with pytest.raises(rn.InputError, match="different study"):
        fit.check(reps=30, rng=1, derive=lambda p: {"x": 2 * p["x"]}, checkpoint=path)


def test_a_study_reads_a_derived_dict_by_name():
    study = rn.study(
        lambda y: rn.mle("norm", y).derive(lambda p: {"sd": p["scale"], "mean": p["loc"]}),
        lambda n, rng: rng.normal(100, 1, n),
        truth={"mean": 100},
        sizes=[20],
        reps=5,
        rng=0,
    )
    assert abs(study.tidy()["bias"][0]) < 1


def test_what_cannot_be_checked_is_refused_at_once():
    for options, words in (
        ({"derive": "loc"}, "must be a function"),
        ({"derive": lambda p: p["mean"]}, "no parameter 'mean'"),
        ({"table": lambda fit, **options: fit.params}, "data frame"),
        ({"derive": abs, "table": abs}, "not both"),
    ):
        with pytest.raises(rn.InputError, match=words):
            FIT.check(**options)
    with pytest.raises(rn.InputError, match="derive= is for"):
        rn.isotonic("y ~ x", {"x": range(8), "y": TIMES}).check(derive=abs)
