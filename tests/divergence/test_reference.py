"""Cases solved independently in 40-digit arithmetic.

The Drosophila and peritonitis counts in them were not checked against print.
"""

import json

import numpy as np
import pytest
from scipy import stats

import rootn as rn
from tests.support import REFERENCE

pytestmark = pytest.mark.filterwarnings("ignore::rootn.FitWarning")

CASES = json.loads((REFERENCE / "s-divergence" / "cases.json").read_text())["cases"]
OWN = {
    "poisson": rn.Family(stats.poisson.logpmf, {"mu": (0, None)}, discrete=True),
    "geom": rn.Family(lambda x, p: np.log(p) + x * np.log1p(-p), {"p": (0, 1)}, discrete=True),
}


def fitted(case, model=None, **options):
    return rn.min_divergence(
        model or case["model"],
        case["data"]["values"],
        counts=case["data"]["counts"],
        fixed=None if model else case["fixed"],
        alpha=case["alpha"],
        lam=case["lambda"],
        empty_cell_weight=case["empty_cell_weight"],
        **options,
    )


def test_no_case_is_missing():
    assert len(CASES) == 131


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    if "expected_error" in case:
        with pytest.raises(rn.EstimationError, match="empty_cell_weight="):
            fitted(case)
        return
    tolerance, fit = case["tolerance"], fitted(case)
    errors = {}
    for cov_type, key in (("expected", "se_model"), ("sandwich", "se_sandwich")):
        (errors[cov_type],) = case[key].values()
        se = fitted(case, cov_type=cov_type).se[0]
        assert se == pytest.approx(errors[cov_type], rel=tolerance["se_rel"])
    assert fit.names == tuple(case["estimate"])
    assert fit.params == pytest.approx([*case["estimate"].values()], rel=tolerance["estimate_rel"])
    assert fit.divergence == pytest.approx(case["divergence"], rel=tolerance["divergence_rel"])
    assert fit.se[0] >= errors["expected"] * (1 - tolerance["se_rel"])
    for other in case["other_local_minima"]:
        nearest = min(fit.optima[1:], key=lambda found: abs(found.params[0] - other["at"]))
        assert nearest.params[0] == pytest.approx(other["at"], rel=1e-5)
        assert nearest.value == pytest.approx(other["divergence"], rel=1e-7)
    assert ("not_robust" in fit.flags) == (case["alpha"] < case["lambda"] * (1 - case["alpha"]))


@pytest.mark.parametrize(
    "case", [case for case in CASES if "estimate" in case][::3], ids=lambda case: case["name"]
)
def test_case_through_a_family_of_the_users(case):
    fit = fitted(case, OWN[case["model"]], cov_type="sandwich")
    assert fit.params == pytest.approx([*case["estimate"].values()], rel=1e-6)
    assert fit.se == pytest.approx([*case["se_sandwich"].values()], rel=1e-5)
    assert fit.divergence == pytest.approx(case["divergence"], rel=1e-8)


EFFICIENCY = {
    ("poisson", 0.5): [99.48, 98.15, 91.92, 89.65, 81.45, 75.55, 70.54],
    ("poisson", 2): [99.64, 98.74, 94.40, 92.72, 85.97, 79.70, 71.31],
    ("poisson", 3): [99.66, 98.80, 94.39, 92.61, 85.04, 77.66, 67.89],
    ("poisson", 5): [99.66, 98.77, 94.17, 92.28, 84.27, 76.54, 66.41],
    ("poisson", 10): [99.66, 98.76, 94.08, 92.16, 83.98, 76.04, 65.61],
    ("poisson", 15): [99.66, 98.76, 94.07, 92.14, 83.92, 75.91, 65.38],
    ("geom", 0.1): [99.10, 96.78, 85.85, 81.93, 68.42, 59.24, 51.06],
    ("geom", 0.2): [99.10, 96.79, 85.92, 82.01, 68.59, 59.49, 51.45],
    ("geom", 0.5): [99.14, 96.92, 86.58, 82.90, 70.37, 62.19, 55.64],
    ("geom", 0.7): [99.21, 97.19, 87.96, 84.71, 73.98, 67.54, 63.61],
    ("geom", 0.9): [99.43, 98.03, 92.02, 90.04, 84.07, 81.56, 82.15],
}


@pytest.mark.parametrize(("name", "parameter"), EFFICIENCY)
@pytest.mark.parametrize("lam", [0, -0.5])
def test_efficiency_at_the_model(name, parameter, lam):
    values = np.arange(400)
    counts = np.round(1e12 * getattr(stats, name).pmf(values, parameter))
    alphas = [0.05, 0.1, 0.25, 0.3, 0.5, 0.7, 1]
    for alpha, percent in zip(alphas, EFFICIENCY[name, parameter], strict=True):
        fit = rn.min_divergence(name, values, counts=counts, alpha=alpha, lam=lam)
        assert fit.params[0] == pytest.approx(parameter, rel=1e-7)
        assert 100 * fit.efficiency[0] == pytest.approx(percent, abs=0.0051)
