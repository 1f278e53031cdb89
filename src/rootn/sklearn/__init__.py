"""Isotonic regression and calibration, as scikit-learn estimators."""

from rootn.runtime.errors import import_extra

import_extra("sklearn", extra="sklearn", purpose="rootn.sklearn")

from rootn.sklearn.calibration import CalibratedClassifier  # noqa: E402
from rootn.sklearn.regressor import IsotonicRegressor  # noqa: E402

__all__ = ["CalibratedClassifier", "IsotonicRegressor"]
