"""Regressions whose answers come from R, and jackknives from a separate implementation."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rootn as rn
from tests.support import REFERENCE

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

FOLDER = REFERENCE / "regression"
CASES = json.loads((FOLDER / "cases.json").read_text())


def fit_case(case, **options):
    table = pd.read_csv(FOLDER / case["data"])
    return rn.mle(rn.regression(**case["regression"]), table, **case["options"], **options)


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["name"])
def test_regression(case):
    fit, others = fit_case(case, cov_type="observed"), case.get("others", {})
    count = len(case["coefficients"])
    assert fit.names[count:] == tuple(others)
    assert_allclose((fit.params - [*case["coefficients"], *others.values()]) / fit.se, 0, atol=1e-3)
    assert fit.loglik == pytest.approx(case["loglik"], rel=1e-6)
    if "se_observed" in case:
        assert_allclose(fit.se[:count], case["se_observed"], rtol=1e-5)
    table = fit_case(case).tidy()
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
    assert ((table.p_value < 0.05) == (table.conf_low * table.conf_high > 0))[:count].all()


@pytest.mark.parametrize("case", CASES["jackknife"], ids=lambda case: case["regression"]["formula"])
def test_jackknife(case):
    fit, term = fit_case(case), case["term"]
    (row,) = fit.tidy(terms=term).itertuples()
    assert row.estimate == pytest.approx(case["estimate"], rel=1e-6)
    assert row.std_error == pytest.approx(case["root_V"] / case["a"], rel=1e-6)
    assert_allclose([row.conf_low, row.conf_high], case["interval"], rtol=1e-5)
    freedom = fit.test({term: 0}, method="jackknife").df_residual
    assert freedom == pytest.approx(min(case["nu1"], case["nu2"]), rel=1e-5)


def test_the_model_alone_gives_rs_paired_t_test():
    fit = fit_case(CASES["jackknife"][1], cov_type="model")
    assert_allclose(fit.conf_int()[1], CASES["jackknife"][1]["exact_t"], rtol=1e-6)
    assert np.round(fit.test({"C(group)[T.2]": 0}).pvalue, 4) == 0.0028
