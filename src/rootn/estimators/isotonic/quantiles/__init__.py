"""Monotone quantiles, and whole conditional distributions in stochastic order.

Both rest on one fact: at each threshold, the share of responses at or below it falls along the
order, and its estimate is a projection. `solve` finds where that share passes one probability, and
`thresholds` keeps it at every threshold. `limits` gives exact limits from order statistics.
"""

from rootn.estimators.isotonic.quantiles.distribution import (
    IsotonicDistribution,
    isotonic_distribution,
)
from rootn.estimators.isotonic.quantiles.fit import IsotonicQuantileFit, fit_quantile

__all__ = ["IsotonicDistribution", "IsotonicQuantileFit", "fit_quantile", "isotonic_distribution"]
