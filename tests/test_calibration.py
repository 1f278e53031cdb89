import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import rootn as rn
from rootn.sklearn import CalibratedClassifier


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    truth = expit(X[:, 0] + X[:, 1])
    return X, rng.random(n) < truth, truth


def frozen():
    return FrozenEstimator(LogisticRegression().fit(*sample(500, seed=9)[:2]))


def test_passes_scikit_learns_checks():
    results = check_estimator(CalibratedClassifier(LogisticRegression()), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_matches_scikit_learn_wherever_that_does_not_interpolate():
    (X, y, _), new = sample(2000), sample(500, seed=1)[0]
    weights = np.random.default_rng(2).random(2000)
    ours = CalibratedClassifier(GaussianNB()).fit(X, y, weights).predict_proba(new)
    peer = CalibratedClassifierCV(GaussianNB(), method="isotonic", ensemble=False)
    theirs = peer.fit(X, y, weights).predict_proba(new)
    assert np.isclose(ours, theirs, rtol=0, atol=1e-12).mean() > 0.95


def test_scores_come_from_rows_that_the_estimator_has_not_seen():
    # One neighbour repeats its training labels, which are noise.
    X, y = sample(600)[0], np.random.default_rng(3).random(600) < 0.5
    shares = CalibratedClassifier(KNeighborsClassifier(1)).fit(X, y).predict_proba(X)
    assert np.abs(shares - 0.5).max() < 0.1


def test_a_group_stays_in_one_fold():
    X, y = sample(300)[0].repeat(2, axis=0), (np.random.default_rng(3).random(300) < 0.5).repeat(2)
    mixed = np.random.default_rng(4).permutation(600)
    model = CalibratedClassifier(KNeighborsClassifier(1)).fit(X[mixed], y[mixed], groups=mixed // 2)
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.15


def test_copies_of_a_row_in_one_group_do_not_narrow_the_limits():
    (X, y, _), new = sample(400), sample(50, seed=1)[0]
    rows = np.arange(400).repeat(9)
    once = CalibratedClassifier(frozen()).fit(X, y)
    grouped = CalibratedClassifier(frozen()).fit(X[rows], y[rows], groups=rows)
    # Nine times the independent rows would about halve the width.
    widths = [np.diff(model.predict_proba_interval(new)).mean() for model in (once, grouped)]
    assert widths[1] > 0.85 * widths[0]


def test_one_score_has_clopper_and_pearsons_limits():
    X, y = np.zeros((80, 2)), np.arange(80) < 12
    limits = CalibratedClassifier(frozen(), level=0.9).fit(X, y).predict_proba_interval(X[:1])
    np.testing.assert_allclose(limits[0], stats.binomtest(12, 80).proportion_ci(0.9))


def test_limits_between_kept_scores_are_the_outer_ones():
    (X, y, _), new = sample(6000), 3 * sample(400, seed=1)[0]
    model = CalibratedClassifier(frozen()).fit(X, y)
    score, limits = model.estimator_.decision_function, model.predict_proba_interval(new)
    fit = rn.isotonic("y ~ score", {"y": y, "score": score(X)})
    assert len(model.scores_) == 2000
    for s, (low, high) in zip(score(new[:20]), limits, strict=False):
        before, after = model.scores_[model.scores_ <= s], model.scores_[model.scores_ >= s]
        assert low == pytest.approx(fit.predict_interval(before[-1:])[0, 0] if len(before) else 0)
        assert high == pytest.approx(fit.predict_interval(after[:1])[0, 1] if len(after) else 1)
    shares = model.predict_proba(new)[:, 1]
    assert ((limits[:, 0] <= shares) & (shares <= limits[:, 1])).all()


def test_half_a_million_rows_leave_a_small_and_accurate_model():
    X, y, truth = sample(500_000)
    stored = pickle.dumps(CalibratedClassifier(cv=2).fit(X, y))
    assert len(stored) < 100_000
    low, high = pickle.loads(stored).predict_proba_interval(X[:1000]).T
    assert np.mean((low <= truth[:1000]) & (truth[:1000] <= high)) > 0.95
    assert np.mean(high - low) < 0.06


def test_text_features_and_labels():
    texts = pd.Series(["good film", "bad film", "good plot", "bad plot"] * 10)
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    with pytest.warns(rn.FitWarning, match="only the calibration is weighted"):
        model = CalibratedClassifier(pipeline).fit(texts, ["yes", "no"] * 20, np.ones(40))
    assert model.predict(["good", "bad"]).tolist() == ["yes", "no"]


def test_bad_input_is_refused():
    X, y, _ = sample(60)
    with pytest.raises(rn.InputError, match="y has 3 classes"):
        CalibratedClassifier().fit(X, np.arange(60) % 3)
    with pytest.raises(rn.InputError, match="y has the classes"):
        CalibratedClassifier(frozen()).fit(X, y + 1)
    with pytest.raises(rn.InputError, match="level must lie between"):
        CalibratedClassifier(level=95).fit(X, y)
    with pytest.raises(rn.InputError, match="NaN"):
        CalibratedClassifier().fit(X, y).predict_proba_interval([[0, np.nan]])
