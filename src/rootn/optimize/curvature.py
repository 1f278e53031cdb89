"""Covariances from a criterion's curvature J and the variance K of its gradient."""

import numpy as np
from scipy.linalg.lapack import dposv

from rootn.models.chart import Chart
from rootn.runtime.arrays import BoolArray, FloatArray


def covariance(
    curvature: FloatArray,
    variance: FloatArray | None = None,
    free: BoolArray | None = None,
    flat: float = 1e-13,
) -> FloatArray | None:
    """J⁻¹, or the sandwich J⁻¹KJ⁻¹; None unless J is positive definite. Both are totals.

    Coordinates outside ``free`` are taken as known: their rows and columns are zero. A direction
    whose share of the curvature is below ``flat`` counts as having none.
    """
    if free is not None and not free.all():
        block, full = np.ix_(free, free), np.zeros_like(curvature)
        if free.any():
            part = covariance(
                curvature[block], None if variance is None else variance[block], flat=flat
            )
            if part is None:
                return None
            full[block] = part
        return full
    _, inverse, failed = dposv(curvature, np.eye(len(curvature)))
    if failed or not (inverse.diagonal() * curvature.diagonal()).max() < 1 / flat:
        return None
    result: FloatArray = inverse if variance is None else inverse @ variance @ inverse
    return (result + result.T) / 2


def unidentified(chart: Chart, curvature: FloatArray) -> list[str]:
    """The parameters that move along the flattest direction of ``curvature``."""
    curvature = np.nan_to_num(curvature, posinf=0, neginf=0)
    size = np.sqrt(np.abs(curvature.diagonal()))
    size = np.maximum(size, 1e-7 * size.max() + 1e-150)
    direction = np.linalg.eigh(curvature / size / size[:, None])[1][:, 0]
    moved = np.abs(chart.basis @ (direction / size)) / np.linalg.norm(chart.basis / size, axis=1)
    return [name for name, share in zip(chart.names, moved, strict=True) if share > 0.05]
