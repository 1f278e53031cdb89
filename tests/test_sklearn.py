import contextlib
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rootn as rn
from rootn.sklearn import IsotonicRegressor
from tests.orders.oracle import dominance


def sample(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, X[:, 0] - X[:, 1:].sum(axis=1) + rng.normal(0, 0.3, n), rng


@pytest.mark.parametrize("options", [{}, {"increasing": "auto", "y_min": -50, "y_max": 500}])
def test_passes_scikit_learns_checks(options):
    results = check_estimator(IsotonicRegressor(**options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_one_feature_matches_scikit_learn():
    X, y, rng = sample(500, 1)
    X, w = X.round(2), rng.random(500)
    expected = IsotonicRegression().fit(X, y, sample_weight=w).predict(X)
    np.testing.assert_allclose(IsotonicRegressor().fit(X, y, w).predict(X), expected, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_and_the_automatic_direction_match_scikit_learn(sign):
    X, y, _ = sample(300, 1)
    options = {"increasing": "auto", "y_min": -0.6, "y_max": 0.7}
    ours, theirs = (
        kind(**options).fit(X, sign * y) for kind in (IsotonicRegressor, IsotonicRegression)
    )
    assert ours.increasing_ == theirs.increasing_ == (sign > 0)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


def test_automatic_directions_allow_for_the_other_features():
    # The second feature follows the first, so alone it seems to raise the response.
    X, _, rng = sample(500, 3)
    X[:, 1], X[:, 2] = X[:, 0] + X[:, 1] / 2, 7
    y = 3 * X[:, 0] - X[:, 1] + rng.normal(0, 0.1, 500)
    assert np.corrcoef(X[:, 1], y)[0, 1] > 0.5
    assert IsotonicRegressor("auto").fit(X, y).increasing_.tolist() == [True, False, True]


@pytest.mark.parametrize("d", [1, 2, 4])
def test_the_kept_rows_predict_as_all_rows_would(d):
    X, y, rng = sample(400, d)
    X, flags, new = X.round(1), np.arange(d) == 0, rng.uniform(-0.2, 1.2, (300, d))
    fitted = rn.Order.points(X, flags).project(y)
    low = np.where(dominance(X, flags, new).T, fitted, fitted.min()).max(axis=1)
    high = np.where(dominance(new, flags, X), fitted, fitted.max()).min(axis=1)
    model = IsotonicRegressor(flags).fit(X, y)
    np.testing.assert_allclose(model.predict(new), (low + high) / 2, atol=1e-15)
    assert (model.predict(X) == fitted).all()


def test_the_model_is_far_smaller_than_its_data():
    X, y, _ = sample(500_000, 1)
    model = IsotonicRegressor().fit(X, y)
    assert len(stored := pickle.dumps(model)) < 50_000
    assert (pickle.loads(stored).predict(X[:99]) == model.predict(X[:99])).all()


def test_a_grid_search_in_a_pipeline_finds_the_directions():
    X, y, _ = sample(300, 2)
    choices = [True, False, (True, False), (False, True)]
    pipeline = make_pipeline(StandardScaler(), IsotonicRegressor())
    search = GridSearchCV(pipeline, {"isotonicregressor__increasing": choices})
    search.fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert search.best_params_ == {"isotonicregressor__increasing": (True, False)}


def test_bad_input_is_refused():
    X, y, _ = sample(5, 2)
    with pytest.raises(rn.InputError, match="each of the 2 axes"):
        IsotonicRegressor([True]).fit(X, y)
    with pytest.raises(rn.InputError, match="sample_weight must not be negative: row 4"):
        IsotonicRegressor().fit(X, y, [1, 1, 1, 1, -1])
    with pytest.raises(rn.InputError, match="y_min must not exceed y_max"):
        IsotonicRegressor(y_min=1, y_max=0).fit(X, y)
    with pytest.raises(rn.InputError, match="increasing must be one of 'auto'"):
        IsotonicRegressor("up").fit(X, y)
    with pytest.raises(rn.InputError, match="NaN"):
        IsotonicRegressor().fit(X, y).predict([[0, np.nan]])


@given(arrays(float, (6, 2)), arrays(float, 6), arrays(float, 6))
def test_hostile_arrays_give_finite_predictions_or_a_refusal(X, y, w):
    with contextlib.suppress(rn.InputError):
        assert np.isfinite(IsotonicRegressor().fit(X, y, np.abs(w)).predict(-X)).all()


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import rootn.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs the 'sklearn' extra" in result.stderr
