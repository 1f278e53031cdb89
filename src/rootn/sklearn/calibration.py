"""A classifier whose probabilities are an isotonic fit to its scores, with confidence limits."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from rootn.data.options import check_level
from rootn.estimators.isotonic import isotonic
from rootn.models.orders import arguments
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError, warn
from rootn.sklearn.regressor import IsotonicRegressor
from rootn.sklearn.validation import as_input_error

# Scores at which limits are kept. Between two of them lie 0.05% of the rows, far fewer than one
# limit rests on, so the outer limits there are hardly wider.
_MOST_SCORES = 2_000


class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Turn the scores of a classifier of two classes into probabilities, with confidence limits.

    Each row is scored by a copy of ``estimator`` that did not see it. The share of the second class
    is fitted as an increasing function of that score, and ``estimator`` is then fitted to all rows.

    Parameters
    ----------
    estimator
        A classifier with ``decision_function`` or ``predict_proba``; logistic regression by
        default. One that is already fitted goes in ``sklearn.frozen.FrozenEstimator``, and is then
        calibrated on all the rows given, which it must not have seen.
    cv
        The number of stratified folds, or a splitter whose test sets partition the rows.
    level
        The confidence level of `predict_proba_interval`.
    n_jobs
        Workers for the folds.

    Attributes
    ----------
    estimator_
        The fitted classifier.
    calibrator_
        An `IsotonicRegressor` from its score to the probability of ``classes_[1]``.
    scores_, limits_
        At most 2,000 of the scores, in order, and the two confidence limits at each.

    >>> X = np.arange(200)[:, None]
    >>> model = CalibratedClassifier().fit(X, np.random.default_rng(0).random(200) < X[:, 0] / 200)
    >>> model.predict([[10], [190]]), model.predict_proba_interval([[10], [190]]).shape
    (array([False,  True]), (2, 2))
    """

    def __init__(
        self, estimator: Any = None, cv: Any = 5, *, level: float = 0.95, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.level = level
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit. ``sample_weight`` adds no observations: the limits count each row once.

        ``groups`` labels rows that depend on each other; each group then stays in one fold,
        and the limits allow for the dependence.
        """
        level, estimator = check_level(self.level), clone(self._estimator)
        X, labels = self._read(X, y)
        weights, options = None, {}
        if sample_weight is not None:
            weights = arguments.weights(sample_weight, labels.shape, name="sample_weight")[0]
        if isinstance(estimator, FrozenEstimator):
            if not np.array_equal(estimator.classes_, self.classes_):
                raise InputError(
                    f"y has the classes {self.classes_}, but the estimator {estimator.classes_}."
                )
            scores = _scores(estimator, X)
        else:
            if weights is not None and has_fit_parameter(estimator, "sample_weight"):
                options["sample_weight"] = weights
            elif weights is not None:
                warn("The estimator takes no sample_weight, so only the calibration is weighted.")
            scores = self._held_out_scores(estimator, X, labels, groups, options)
            estimator.fit(X, labels, **options)
        self.estimator_ = estimator
        self._calibrate(scores, labels == self.classes_[1], weights, groups, level)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The more probable class."""
        second = self.predict_proba(X)[:, 1] > 0.5
        return np.asarray(self.classes_[second.astype(np.int64)])

    def predict_proba(self, X: Any) -> FloatArray:
        """(rows, 2) probabilities of the two ``classes_``."""
        scores = self._new_scores(X)
        second = self.calibrator_.predict(scores[:, None])
        return np.column_stack([1 - second, second])

    def predict_proba_interval(self, X: Any) -> FloatArray:
        """(rows, 2) confidence limits for the share of ``classes_[1]`` among rows of that score.

        They assume that this share rises with the score. Between two of ``scores_`` they are the
        lower limit of the one before and the upper of the one after.
        """
        scores = self._new_scores(X)
        low = np.append(0, self.limits_[:, 0])[np.searchsorted(self.scores_, scores, "right")]
        high = np.append(self.limits_[:, 1], 1)[np.searchsorted(self.scores_, scores)]
        return np.column_stack([low, high])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = get_tags(self._estimator).input_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    @property
    def _estimator(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _read(self, X: Any, y: ArrayLike) -> tuple[Any, NDArray[Any]]:
        """The features may be anything that the estimator takes, so it checks them."""
        with as_input_error():
            labels = validate_data(self, y=y, reset=False)
            check_classification_targets(labels)
            X, labels = indexable(X, labels)
        self.classes_ = np.unique(labels)
        if (count := len(self.classes_)) != 2:
            held = f"{count} class{'es' * (count != 1)}"
            raise InputError(f"Only binary classification is supported, but y has {held}.")
        return X, labels

    def _held_out_scores(
        self, estimator: Any, X: Any, labels: NDArray[Any], groups: Any, options: dict[str, Any]
    ) -> FloatArray:
        method, cv = _scoring_method(estimator), self.cv
        with as_input_error():
            if groups is not None and isinstance(cv, Integral):
                cv = StratifiedGroupKFold(cv)
            folds = {"cv": cv, "groups": groups, "n_jobs": self.n_jobs, "params": options}
            return _as_scores(cross_val_predict(estimator, X, labels, method=method, **folds))

    def _calibrate(
        self,
        scores: FloatArray,
        second: NDArray[Any],
        weights: FloatArray | None,
        groups: Any,
        level: float,
    ) -> None:
        self.calibrator_ = IsotonicRegressor().fit(scores[:, None], second, weights)
        self.scores_ = np.unique(scores)
        if len(self.scores_) > _MOST_SCORES:
            evenly = np.linspace(0, len(scores) - 1, _MOST_SCORES).round().astype(np.int64)
            self.scores_ = np.unique(np.sort(scores)[evenly])
        clusters = None if groups is None else np.asarray(groups)
        fit = isotonic(
            "y ~ score", {"y": second, "score": scores}, weights=weights, cluster=clusters
        )
        self.limits_ = fit.predict_interval(self.scores_, level=level)

    def _new_scores(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return _scores(self.estimator_, X)


def _scoring_method(estimator: Any) -> str:
    """A decision function comes first, as probabilities near 0 and 1 round to ties."""
    for method in ("decision_function", "predict_proba"):
        if hasattr(estimator, method):
            return method
    raise InputError("estimator must have a decision_function or a predict_proba method.")


def _scores(estimator: Any, X: Any) -> FloatArray:
    with as_input_error():
        return _as_scores(getattr(estimator, _scoring_method(estimator))(X))


def _as_scores(output: Any) -> FloatArray:
    """The last column, in which an infinite score is the most extreme of all."""
    columns, largest = np.asarray(output, np.float64), np.finfo(np.float64).max
    return (columns if columns.ndim == 1 else columns[:, -1]).clip(-largest, largest)
