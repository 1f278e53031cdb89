"""Isotonic regression in any number of features, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rootn.data.options import check_choice, check_number
from rootn.models.orders import Envelope, Order, arguments
from rootn.models.orders.grouping import dense_ranks
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import InputError
from rootn.sklearn.validation import as_input_error

# A slope of ranks that is this small is rounding error, and shows no direction.
_NO_SLOPE = 1e-9


class IsotonicRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The least-squares fit that is monotone in each feature, and assumes nothing else.

    A prediction is the midpoint of the largest fitted value at or below the row and the smallest
    at or above it; a missing side takes the fit's minimum or maximum. So predictions are monotone,
    and equal the fit at the training rows. With many features few rows are comparable, and the fit
    follows the noise. For intervals, use `rootn.isotonic`.

    Parameters
    ----------
    increasing
        The direction: one flag, or one for each feature. With ``"auto"``, each is the sign of that
        feature's slope when the response's ranks are regressed on the ranks of all features. For
        one feature, that is the sign of Spearman's correlation.
    y_min, y_max
        Bounds on the fit, which stays the best one within them.

    Attributes
    ----------
    increasing_
        The direction of each feature.
    X_thresholds_, y_thresholds_
        The rows that prediction needs, and their fitted values: of each level set, the rows that
        have no other below them, or none above.

    >>> X = [[0, 0], [1, 2], [2, 1]]
    >>> IsotonicRegressor().fit(X, [2, 0, 3]).predict([[1, 2], [1, 1], [3, 3]])
    array([1., 1., 3.])
    """

    def __init__(
        self,
        increasing: bool | Sequence[bool] | Literal["auto"] = True,
        *,
        y_min: float | None = None,
        y_max: float | None = None,
    ) -> None:
        self.increasing = increasing
        self.y_min = y_min
        self.y_max = y_max

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit. A row whose ``sample_weight`` is zero is left out."""
        with as_input_error():
            rows, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        low, high, weights = (
            _bound(self.y_min, "y_min", -np.inf),
            _bound(self.y_max, "y_max", np.inf),
            None,
        )
        if low > high:
            raise InputError(f"y_min must not exceed y_max, but they are {low:g} and {high:g}.")
        if sample_weight is not None:
            weights = arguments.weights(sample_weight, (len(rows),), name="sample_weight")[0]
            rows, response, weights = (part[weights > 0] for part in (rows, response, weights))
        if isinstance(self.increasing, str):
            check_choice(self.increasing, "increasing", ["auto"])
            increasing = _directions_by_rank(rows, response, weights)
        else:
            increasing = arguments.directions(self.increasing, rows.shape[1])
        order = Order.points(rows, increasing)
        fitted = order.project(response, weights).clip(low, high)
        needed = _corners(order, fitted)
        self.X_thresholds_, self.y_thresholds_ = rows[needed], fitted[needed]
        self.increasing_ = np.array(increasing)
        self._index()
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        with as_input_error():
            rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self._envelope.midpoint(self.y_thresholds_, list(rows.T))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the index, which is several times the size of the rows."""
        return {name: kept for name, kept in super().__getstate__().items() if name != "_envelope"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "X_thresholds_" in state:
            self._index()

    def _index(self) -> None:
        self._envelope = Envelope(list(self.X_thresholds_.T), self.increasing_.tolist())


def _bound(value: object, name: str, none: float) -> float:
    is_open = value is None or (isinstance(value, float) and value == none)
    return none if is_open else check_number(value, name)


def _directions_by_rank(
    rows: FloatArray, response: FloatArray, weights: FloatArray | None
) -> tuple[bool, ...]:
    """Features that are correlated can each look, alone, as if they had the other's direction."""
    shares = np.ones(len(rows)) if weights is None else weights / weights.max()
    shares /= shares.sum()

    def centred_ranks(column: FloatArray) -> FloatArray:
        ranks = dense_ranks(np.ascontiguousarray(column, np.float64))[1]
        tied = np.bincount(ranks, shares)
        return np.asarray((np.cumsum(tied) - tied / 2 - tied.sum() / 2)[ranks] * np.sqrt(shares))

    features = np.column_stack([centred_ranks(column) for column in rows.T])
    slopes = np.linalg.lstsq(features, centred_ranks(response))[0]
    return tuple((slopes > -_NO_SLOPE).tolist())


def _corners(order: Order, fitted: FloatArray) -> BoolArray:
    """One row for each minimal and each maximal point of each level set."""
    # Rank by value, and within a level set against the order: a rank is then the largest at or
    # below its row only if no row of that level set is below.
    rank = np.empty(order.size)
    rank[np.lexsort((-order.classes, fitted))] = np.arange(order.size)
    lowest, highest = order.max_below(rank) == rank, order.min_above(rank) == rank
    needed = np.zeros(order.size, np.bool_)
    rows = np.flatnonzero(lowest | highest)
    needed[rows[np.unique(order.classes[rows], return_index=True)[1]]] = True
    return needed
