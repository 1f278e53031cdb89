"""Compiled sums: each row's part in the criterion, and the Poisson family's dips.

With f the model's density and g the data's, the divergence is h Σ f^(1+α) over the whole support,
plus for each occupied cell what its term exceeds an empty cell's by. That excess is a function of
t = log(f/g), and is written so that it keeps its digits through A = 0 and B = 0.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rootn.runtime.arrays import FloatArray, read_only
from rootn.runtime.jit import inline_kernel, kernel

# Above this mean, three terms of an asymptotic series give a Poisson power sum to 1e-10.
_ASYMPTOTIC = 300.0
# How many counts a sum needs below that mean.
_POISSON_TERMS = 640


class Powers(NamedTuple):
    """A member of the family, as the kernels take it."""

    a: float
    b: float
    h: float
    """The factor of f^(1+α) in an empty cell."""
    slack: float
    """1 − hA, which is exactly zero unless empty cells are penalized."""


@inline_kernel
def _cell(t: float, powers: Powers, shift: float) -> tuple[float, float, float, float, float]:
    """The excess and its derivatives over 1 + α, (f/g)^B and ((f/g)^B − 1)/B; all over e^shift."""
    a, b, h, slack = powers
    exponent = b * t if b != 0 else 0.0
    ratio = math.exp(exponent - shift)
    if b == 0:
        gain = t
    elif shift > 0 or abs(exponent) > 0.1:
        gain = (ratio - (math.exp(-shift) if shift > 0 else 1.0)) / b
    else:
        gain = math.expm1(exponent) / b
    value, slope, curvature = -h * ratio - gain, -h * ratio, -h * b * ratio
    if slack != 0 and t > -math.inf:
        whole = math.exp((a + b) * t - shift)
        if a == 0:
            part = ratio * t
        else:
            part = (whole - ratio) / a if abs(a * t) > 0.1 else ratio * math.expm1(a * t) / a
        value += slack * part
        slope += slack * part
        curvature += slack * (b * part + whole)
    return value / (a + b), slope, curvature, ratio, gain


@inline_kernel
def _shift(log_f: FloatArray, log_g: FloatArray, b: float) -> float:
    """With B < 0, (f/g)^B can pass the largest float; this much is taken out of its logarithm."""
    largest = 0.0
    if b < 0:
        for i in range(len(log_f)):
            largest = max(largest, b * (log_f[i] - log_g[i]) - 100)
    return largest


@kernel
def cell_terms(
    log_f: FloatArray, log_g: FloatArray, level: float, powers: Powers
) -> tuple[FloatArray, float]:
    """The five parts of `_cell` for each row, times (g/e^level)^α; then the shift."""
    shift, parts = _shift(log_f, log_g, powers.b), np.empty((5, len(log_f)))
    for i in range(len(log_f)):
        gap = log_g[i] - level
        height = math.exp((powers.a + powers.b - 1) * gap) if gap else 1.0
        for j, part in enumerate(_cell(log_f[i] - log_g[i], powers, shift)):
            parts[j, i] = height * part
    return parts, shift


@lru_cache(maxsize=64)
def poisson_table(power: float) -> FloatArray:
    """What the kernels that sum this power of a Poisson pmf need."""
    return read_only(np.arange(1.0, _POISSON_TERMS + 1) ** -power)


@kernel
def _poisson_power(mean: float, power: float, table: FloatArray) -> tuple[float, float, float]:
    """Σ f^power, and its two derivatives in log mean. ``table[k]`` is (k + 1)^−power."""
    if power == 1 or mean == 0:
        return 1.0, 0.0, 0.0
    if not mean < _ASYMPTOTIC:
        # Gaunt and others, "An asymptotic expansion for the normalizing constant of the
        # Conway-Maxwell-Poisson distribution".
        excess, r = power * power - 1, 1 / (power * mean)
        one, two = excess * r / 24, excess * r * r / 48
        three = excess * (161 - 9 * power * power) * r**3 / 5760
        log = (1 - power) / 2 * math.log(2 * math.pi * mean) + one + two + three
        total, slope = math.exp(log) / math.sqrt(power), (1 - power) / 2 - one - 2 * two - 3 * three
        return total, total * slope, total * (slope * slope + one + 4 * two + 9 * three)
    mode, factor = int(mean), mean**power
    peak = math.exp(power * (mode * math.log(mean) - mean - math.lgamma(mode + 1.0)))
    total, first, second = peak, peak * (mode - mean), peak * (mode - mean) ** 2
    for direction in (-1, 1):
        term, count = peak, mode
        while term > 1e-18 * second and 0 <= count + direction < len(table):
            count += direction
            term *= factor * table[count - 1] if direction > 0 else 1 / (factor * table[count])
            total += term
            first += term * (count - mean)
            second += term * (count - mean) ** 2
    return total, power * first, power * (power * second - mean * total)


@kernel
def poisson_powers(means: FloatArray, power: float, table: FloatArray) -> FloatArray:
    """Rows of the log of each mean's `_poisson_power`, and its derivatives over power times it."""
    sums = np.empty((3, len(means)))
    for i in range(len(means)):
        total, first, second = _poisson_power(means[i], power, table)
        sums[0, i], sums[1, i] = math.log(total), first / (power * total)
        sums[2, i] = second / (power * total)
    return sums


@kernel
def _poisson_divergence(
    mean: float, cells: FloatArray, powers: Powers, table: FloatArray
) -> tuple[float, float, float]:
    """What rises with the divergence, and the divergence's two derivatives in log mean."""
    x, log_g, power = cells[0], cells[2], powers.a + powers.b
    log_f = np.empty(len(x))
    for i in range(len(x)):
        ratio = mean / x[i]
        log_f[i] = cells[1, i] - (x[i] * (ratio - 1 - math.log(ratio)) if x[i] else mean)
    shift = _shift(log_f, log_g, powers.b)
    total, first, second = _poisson_power(mean, power, table)
    factor = powers.h * math.exp(-shift) / power
    total, first, second = factor * total, factor * first, factor * second
    for i in range(len(x)):
        value, slope, curvature, _, _ = _cell(log_f[i] - log_g[i], powers, shift)
        total += cells[3, i] * value
        if slope != 0 or curvature != 0:
            first += cells[3, i] * slope * (x[i] - mean)
            second += cells[3, i] * (curvature * (x[i] - mean) ** 2 - slope * mean)
    return shift + math.log(total + math.exp(-shift)) if powers.b < 0 else total, first, second


@kernel
def _bottom(low: float, high: float, cells: FloatArray, powers: Powers, table: FloatArray) -> float:
    """Nearly where the slope changes sign between two log means, so that a descent is short."""
    place = (low + high) / 2
    for _ in range(5):
        _, slope, curvature = _poisson_divergence(math.exp(place), cells, powers, table)
        low, high = (place, high) if slope < 0 else (low, place)
        place -= slope / curvature
        if not low <= place <= high:
            place = (low + high) / 2
    return place


@kernel
def poisson_dips(
    anchors: FloatArray, cells: FloatArray, powers: Powers, table: FloatArray
) -> FloatArray:
    """The log mean of each dip of the divergence near the ascending ``anchors``, and its height.

    A count's probability is a bell of width ½ in √mean, so a grid of that scale misses no dip.
    The rows of ``cells`` are the counts seen, their log-probabilities at a mean equal to them,
    their log frequencies, and their frequencies to the power 1 + α.
    """
    dips, found = np.empty((2, 8 * len(anchors) + 16)), 0
    # As if the divergence fell towards the first point and rose after the last.
    last_root, last_slope, last_height = 0.0, -1.0, math.inf
    for anchor in anchors:
        centre = math.sqrt(anchor)
        for _ in range(24):
            root = max(centre - 1, min(last_root + 0.2, 2.5 * last_root + 0.003))
            if root > centre + 1:
                break
            height, slope, _ = _poisson_divergence(root * root, cells, powers, table)
            if last_slope < 0 <= slope:
                place = 2 * math.log(root)
                if last_root:
                    place = _bottom(2 * math.log(last_root), place, cells, powers, table)
                dips[0, found] = place
                dips[1, found], found = min(height, last_height), found + 1
            last_root, last_slope, last_height = root, slope, height
    if last_slope < 0:
        dips[0, found], dips[1, found], found = 2 * math.log(last_root), last_height, found + 1
    return dips[:, :found]
