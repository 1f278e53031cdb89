"""Sums, ratios and means by group, safe at any scale."""

import math

import numpy as np

from rootn.runtime.arrays import FloatArray, IntArray


def totals(values: FloatArray, groups: IntArray, size: int) -> FloatArray:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def ratio(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """The quotient, and zero where the denominator is."""
    quotient = np.zeros(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)))
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def unit_of(values: FloatArray) -> float:
    """A power of two near the largest value. In that unit sums and squares cannot overflow."""
    largest = max(values.max(), -values.min())
    return math.ldexp(1.0, math.frexp(largest)[1] - 1) if largest else 1.0


def means(y: FloatArray, weights: FloatArray, groups: IntArray, size: int) -> FloatArray:
    """Each group's weighted mean, exact where its values are equal."""
    unit, anchor, held = unit_of(y), np.zeros(size), weights > 0
    anchor[groups[held]] = y[held]
    shift = totals(weights * (y / unit - anchor[groups] / unit), groups, size)
    return (anchor / unit + ratio(shift, totals(weights, groups, size))) * unit
