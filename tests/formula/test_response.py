import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rootn as rn

ILL = np.array([0, 1, 0, 0, 1, 1, 1, 0])
TABLE = {"exposed": [0, 0, 0, 0, 1, 1, 1, 1]}


def logistic(ill, response="ill", **options):
    model = rn.regression(f"{response} ~ exposed", "bernoulli")
    return rn.mle(model, TABLE | {"ill": ill}, **options)


def coded(*levels):
    return [levels[value] for value in ILL]


@pytest.mark.parametrize(
    ("ill", "response"),
    [
        (coded("No", "Yes"), "ill"),
        (coded("FALSE", "TRUE"), "ill"),
        (coded("n", "Y"), "ill"),
        (["no", "YES", "No ", "NO", "yes", "Yes", "yes", "no"], "ill"),
        (coded(False, True), "ill"),
        (pd.array(coded(False, True), "boolean"), "ill"),
        (pd.array(coded("no", "yes"), "string"), "ill"),
        (pd.Categorical(coded("no", "yes"), ["yes", "no"]), "ill"),
        (pd.Categorical(coded("well", "sick"), ["well", "unsure", "sick"]), "ill"),
        (pd.Categorical(ILL, [1, 0]), "ill"),
        (coded(1, 2), "factor(ill)"),
        (coded("well", "sick"), "relevel(ill, 'well')"),
        (coded("well", "sick"), "I(ill == 'sick')"),
    ],
)
def test_two_levels_are_failure_and_success(ill, response):
    # The odds are 1 to 3 without exposure, and 3 to 1 with it.
    assert_allclose(np.exp(logistic(ill, response).params), [1 / 3, 9], rtol=1e-6)


def test_other_words_do_not_get_a_direction_from_the_alphabet():
    with pytest.raises(rn.InputError, match="which level is a success"):
        logistic(coded("control", "case"))


def test_a_third_answer_is_named_by_its_row_in_the_table():
    ill = [None, *coded("no", "yes")[1:7], "maybe"]
    with pytest.raises(rn.InputError, match="yes or no: row 7 holds 'maybe'"):
        logistic(ill, missing="drop")


def test_yes_and_no_are_no_measurements():
    with pytest.raises(rn.InputError, match="ill must be numeric"):
        rn.mle(rn.regression("ill ~ exposed"), TABLE | {"ill": coded("no", "yes")})
