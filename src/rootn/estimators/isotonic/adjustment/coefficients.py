"""The covariates' coefficients for one response, with their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rootn.estimators.isotonic.adjustment.estimators import PartialLinearDesign
from rootn.estimators.isotonic.samples.arithmetic import ratio, totals
from rootn.runtime.arrays import FloatArray

# A bin with fewer degrees of freedom than this says too little of its own variance.
_LEAST_BIN_DF = 0.5


@dataclass(frozen=True, eq=False)
class Coefficients:
    design: PartialLinearDesign
    y: FloatArray
    """Scaled as the design's rows are, in a moderate unit and about a middle value."""

    @cached_property
    def estimates(self) -> FloatArray:
        return self.design.by_bins @ self.y

    @cached_property
    def residuals(self) -> FloatArray:
        return self.design.bin_residuals(self.y)

    @cached_property
    def df(self) -> float:
        return float(self.design.freedoms.sum().round())

    @cached_property
    def variance(self) -> float:
        return float(self.residuals @ self.residuals) / self.df

    @cached_property
    def in_bins(self) -> tuple[FloatArray, FloatArray]:
        """Each bin's own variance, and its degrees of freedom."""
        bins = self.design.bins
        df, squares = (
            totals(v, bins, bins.max() + 1) for v in (self.design.freedoms, self.residuals**2)
        )
        own = np.where(df >= _LEAST_BIN_DF, ratio(squares, df), self.variance)
        return own, np.where(df >= _LEAST_BIN_DF, df, self.df)

    def errors(self, estimators: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For (k, rows) estimators: the variance if all rows share one, that from the bins' own,
        and Satterthwaite's degrees of freedom for the second, were the bins alike."""
        variances, df = self.in_bins
        loads = np.array([np.bincount(self.design.bins, row * row) for row in estimators])
        total = loads.sum(axis=1)
        own_df = np.clip(ratio(total**2, loads**2 @ (1 / df)), 1, self.df)
        return self.variance * total, loads @ variances, own_df

    def limits(self, error: float) -> FloatArray:
        """(p, 2), each side wrong with probability at most ``error``."""
        sides = []
        for sign, estimators in zip((-1, 1), self.design.one_sided, strict=True):
            pooled, own, df = self.errors(estimators)
            halves = (
                special.stdtrit(self.df, error) * pooled**0.5,
                special.stdtrit(df, error) * own**0.5,
            )
            signed = sign * (estimators @ self.y) - np.minimum(*halves)
            sides.append(sign * np.maximum(np.fmin(signed, np.inf), sign * self.estimates))
        return np.column_stack(sides)
