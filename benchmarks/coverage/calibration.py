"""Coverage of `CalibratedClassifier`'s limits, with five folds, and the size of a fitted model.

The features are five standard normals, and the truth is a probit. The classifier's score is linear,
so the true share among rows with one score is known exactly, for whatever classifier was fitted.
"""

import pickle

import numpy as np
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression

import rootn as rn
from benchmarks.harness import Row, rate
from rootn.runtime.runner import replicate

DIRECTION = np.ones(5) / np.sqrt(5)
PLACES = np.linspace(-2, 2, 9)


def run(quick):
    reps = 50 if quick else 1000
    for n, slope, shift in [(200, 1, 0), (2000, 1, -1.5), (1000, 0, 0)]:
        hits = replicate(lambda rng, n=n, a=slope, b=shift: covered(n, a, b, rng), reps, seed=0)
        task = f"n = {n:,}, slope {slope}, shift {shift}: lowest of {len(PLACES)} scores"
        yield rate(task, np.mean(hits, axis=0).min(), reps, least=0.95)
    n = 50_000 if quick else 500_000
    size = len(pickle.dumps(fitted(n, 1, 0, np.random.default_rng(0))))
    yield Row(f"a model of {n:,} rows, pickled", f"{size / 1e6:.3f} MB", "< 1 MB", size < 1e6)


def fitted(n, slope, shift, rng):
    X = rng.normal(size=(n, len(DIRECTION)))
    y = rng.random(n) < ndtr(slope * X @ DIRECTION + shift)
    return rn.sklearn.CalibratedClassifier(LogisticRegression()).fit(X, y)


def covered(n, slope, shift, rng):
    model = fitted(n, slope, shift, rng)
    axis = model.estimator_.coef_[0] / np.linalg.norm(model.estimator_.coef_)
    along = slope * axis @ DIRECTION
    truth = ndtr((along * PLACES + shift) / np.sqrt(1 + slope**2 - along**2))
    low, high = model.predict_proba_interval(PLACES[:, None] * axis).T
    return (low <= truth) & (truth <= high)
