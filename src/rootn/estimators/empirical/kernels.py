"""Compiled parts of the dual problem: maximise Σ w log(1 + λᵀg) over λ.

Equations lie along the first axis of ``g``. An empty ``counts`` means that each is 1. The state of
an ascent is ``tilts``, each row's λᵀg, which keeps its digits however large λ grows.
"""

import math

import numpy as np

from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.jit import kernel, summing_kernel

CONVERGED, OUTSIDE, ILL_CONDITIONED, UNFINISHED = range(4)

_BLOCK = 512
# The share of an equation's variance left by the others, below which Cholesky loses its digits.
_LEAST_PIVOT = 1e-8
# An ascent ends when it is sure to be this close to the maximum.
_ERROR = 1e-16
# A step that changes no 1 + λᵀg by more than this share needs no line search.
_SAFE_STEP = 0.7


@kernel
def ascend(
    g: FloatArray,
    counts: FloatArray,
    tilts: FloatArray,
    multiplier: FloatArray,
    root: FloatArray,
    iterations: int,
) -> int:
    """Newton's method, in place. ``root`` becomes R, with RᵀR the inverse of the curvature."""
    width, size = g.shape
    gradient, curvature = np.empty(width), np.empty((width, width))
    step, ratio = np.empty(width), np.empty(size)
    for _ in range(iterations):
        _moments(g, counts, tilts, gradient, curvature)
        if not _inverse_root(curvature, root):
            return ILL_CONDITIONED
        decrement = 0.0
        step[:] = 0.0
        for j in range(width):
            along = _dot(root[j], gradient)
            decrement += along * along
            for k in range(j + 1):
                step[k] += along * root[j, k]
        longest = _direction(g, step, tilts, ratio)
        length = 1.0
        if not longest < _SAFE_STEP:
            length = _line_optimum(ratio, counts, 1.0, 1e-2 if width > 1 else 1e-6)
            if length == math.inf:
                return OUTSIDE
        _advance(tilts, ratio, length)
        for j in range(width):
            multiplier[j] += length * step[j]
        if decrement * longest * longest < _ERROR or decrement < 1e-12:
            return CONVERGED
    return UNFINISHED


@summing_kernel
def log_ratio(tilts: FloatArray, counts: FloatArray) -> float:
    """Σ w log(1 + tilts)."""
    total = 0.0
    if len(counts):
        for i in range(len(tilts)):
            total += counts[i] * math.log1p(tilts[i])
        return total
    for begin in range(0, len(tilts), 128):  # One logarithm for many rows, unless that overflows.
        part, product = tilts[begin : begin + 128], 1.0
        for i in range(len(part)):
            product *= 1 + part[i]
        if 1e-100 < product < 1e100:
            total += math.log(product)
        else:
            for i in range(len(part)):
                total += math.log1p(part[i])
    return total


@kernel
def whiten(g: FloatArray, weights: FloatArray, root: FloatArray) -> bool:
    """Set ``root`` to R with RᵀR the inverse of Σ w ggᵀ; False if that needs `orthonormalise`."""
    curvature = np.empty((len(g), len(g)))
    _moments(g, weights, np.zeros(g.shape[1]), np.empty(len(g)), curvature)
    return _inverse_root(curvature, root)


@summing_kernel
def orthonormalise(
    g: FloatArray, weights: FloatArray, transform: FloatArray, negligible: float
) -> int:
    """Gram–Schmidt on the equations, in place, and the same on the rows of ``transform``.

    Returns how many are independent, which come first; -1 if a value is not finite.
    """
    width, size = g.shape
    rank = 0
    for j in range(width):
        row, largest, total = g[j], 0.0, 0.0
        for i in range(size):
            largest = max(largest, abs(row[i]))
            total += row[i] * 0.0
        if math.isnan(total):
            return -1
        if largest < 1e-290:
            continue
        scale = 2.0 ** -math.floor(math.log2(largest))
        _scale(row, scale)
        _scale(transform[j], scale)
        before = _inner(row, row, weights)
        for _ in range(2):  # The second sweep removes what rounding left of the first.
            for k in range(rank):
                overlap = _inner(row, g[k], weights)
                _subtract(row, overlap, g[k])
                _subtract(transform[j], overlap, transform[k])
        left = _inner(row, row, weights)
        if left > negligible * negligible * before:
            scale = 1 / math.sqrt(left)
            for i in range(size):
                g[rank, i] = row[i] * scale
            for k in range(transform.shape[1]):
                transform[rank, k] = transform[j, k] * scale
            rank += 1
    return rank


@summing_kernel
def power_sums(y: FloatArray, share: FloatArray) -> tuple[float, float, float]:
    """The means of y², y³ and y⁴."""
    second = third = fourth = 0.0
    for i in range(len(y)):
        weighted = share[i] * y[i] * y[i]
        second += weighted
        third += weighted * y[i]
        fourth += weighted * y[i] * y[i]
    return second, third, fourth


@kernel
def resampled_ratios(g: FloatArray, draws: IntArray) -> FloatArray:
    """W for one equation, in each resample; a row of ``draws`` holds a resample's positions."""
    ratios, drawn, ones = np.empty(len(draws)), np.empty(draws.shape[1]), np.empty(0)
    for rep in range(len(draws)):
        for i in range(len(drawn)):
            drawn[i] = g[draws[rep, i]]
        ratios[rep] = _single_ratio(drawn, ones, 0.0)[0]
    return ratios


@kernel
def mean_ratio(
    y: FloatArray, counts: FloatArray, adjustment: float, mean: float, guess: float
) -> tuple[float, float, float]:
    """W at ``mean`` for the centred values ``y``, its slope, and λ, of which ``guess`` is one.

    With an ``adjustment``, any ``counts`` end with a 1 for the added row.
    """
    size = len(y)
    g = np.empty(size + (adjustment > 0))
    for i in range(size):
        g[i] = y[i] - mean
    if adjustment > 0:
        g[size] = adjustment * mean
    value, multiplier = _single_ratio(g, counts, guess)
    mass = _total(counts) if len(counts) else len(g)
    if adjustment > 0:
        mass -= (1 + adjustment) / (1 + g[size])
    return value, -multiplier * mass, multiplier


@kernel
def _single_ratio(g: FloatArray, counts: FloatArray, guess: float) -> tuple[float, float]:
    """W and λ for one equation, which is overwritten by its tilts."""
    multiplier = _line_optimum(g, counts, guess, 1e-7)
    if multiplier == math.inf:
        return math.inf, 0.0
    _scale(g, multiplier)
    return max(log_ratio(g, counts), 0.0), multiplier


@kernel
def _line_optimum(s: FloatArray, counts: FloatArray, t: float, tolerance: float) -> float:
    """The t that maximises Σ w log(1 + ts), sought from ``t``; infinite if s has one sign."""
    least, most = _extremes(s)
    if least >= 0 or most <= 0:
        return 0.0 if least == most == 0 else math.inf
    # No row's probability can exceed 1, which brackets the answer.
    room = 1 - 0.5 / (_total(counts) if len(counts) else len(s))
    low, high, last = -room / most, -room / least, math.inf
    t = t if low < t < high else 0.0
    for _ in range(200):
        slope, curvature = _line_slopes(s, counts, t)
        low, high = (t, high) if slope > 0 else (low, t)
        step = slope / curvature
        inside = low <= t + step <= high
        if inside and step * slope < tolerance * tolerance:
            return t + step
        if inside and abs(step) < 0.7 * last:
            t += step
        elif low * high > 0:  # Beside the hull's edge the answer is many doublings away.
            t = math.copysign(math.sqrt(abs(low)) * math.sqrt(abs(high)), low)
        else:
            t = low / 2 + high / 2
        last = abs(step)
        if high - low <= 4e-16 * abs(t):
            break
    return t


@summing_kernel
def _line_slopes(s: FloatArray, counts: FloatArray, t: float) -> tuple[float, float]:
    slope = curvature = 0.0
    if len(counts):
        for i in range(len(s)):
            term = s[i] / (1 + t * s[i])
            slope += counts[i] * term
            curvature += counts[i] * term * term
    else:
        for i in range(len(s)):
            term = s[i] / (1 + t * s[i])
            slope += term
            curvature += term * term
    return slope, curvature


@kernel
def _extremes(s: FloatArray) -> tuple[float, float]:
    """Four running pairs, so that one comparison need not wait for the last."""
    a = b = c = d = e = f = g = h = s[-1]
    for i in range(0, len(s) - 3, 4):
        a, b, c, d = min(a, s[i]), min(b, s[i + 1]), min(c, s[i + 2]), min(d, s[i + 3])
        e, f, g, h = max(e, s[i]), max(f, s[i + 1]), max(g, s[i + 2]), max(h, s[i + 3])
    for value in s[len(s) - len(s) % 4 :]:
        a, e = min(a, value), max(e, value)
    return min(a, b, c, d), max(e, f, g, h)


@summing_kernel
def _moments(
    g: FloatArray,
    counts: FloatArray,
    tilts: FloatArray,
    gradient: FloatArray,
    curvature: FloatArray,
) -> None:
    """The gradient and the lower triangle of the curvature, a cached block of rows at a time."""
    width, size = g.shape
    gradient[:] = 0.0
    curvature[:] = 0.0
    first, second = np.empty(min(size, _BLOCK)), np.empty(min(size, _BLOCK))
    weighted = np.empty(min(size, _BLOCK))
    for begin in range(0, size, _BLOCK):
        end = min(begin + _BLOCK, size)
        own_tilts = tilts[begin:end]
        for i in range(end - begin):
            first[i] = 1 / (1 + own_tilts[i])
            second[i] = first[i] * first[i]
        if len(counts):
            repeats = counts[begin:end]
            for i in range(end - begin):
                first[i] *= repeats[i]
                second[i] *= repeats[i]
        for j in range(width):
            row, total, own = g[j, begin:end], 0.0, 0.0
            for i in range(end - begin):
                weighted[i] = row[i] * second[i]
                total += row[i] * first[i]
                own += row[i] * weighted[i]
            gradient[j] += total
            curvature[j, j] += own
            for k in range(j):
                curvature[j, k] += _dot(g[k, begin:end], weighted)


@kernel
def _inverse_root(curvature: FloatArray, root: FloatArray) -> bool:
    """The inverse of the Cholesky factor, which overwrites ``curvature``; False if unreliable."""
    root[:] = 0.0
    for j in range(len(curvature)):
        own = curvature[j, j]
        for k in range(j + 1):
            left = curvature[j, k] - _dot(curvature[j, :k], curvature[k, :k])
            if k < j:
                curvature[j, k] = left / curvature[k, k]
                _subtract(root[j], curvature[j, k], root[k])
            elif left > _LEAST_PIVOT * own and 1e-200 < own < 1e200:
                curvature[j, j] = math.sqrt(left)
            else:
                return False
        root[j, j] = 1.0
        _scale(root[j], 1 / curvature[j, j])
    return True


@summing_kernel
def _direction(g: FloatArray, step: FloatArray, tilts: FloatArray, ratio: FloatArray) -> float:
    """The share by which a step changes each 1 + tilts. Returns a bound on them, their 4-norm."""
    total = 0.0
    for begin in range(0, len(tilts), _BLOCK):
        part, own_tilts = ratio[begin : begin + _BLOCK], tilts[begin : begin + _BLOCK]
        part[:] = 0.0
        for j in range(len(step)):
            _subtract(part, -step[j], g[j, begin : begin + _BLOCK])
        for i in range(len(part)):
            part[i] /= 1 + own_tilts[i]
            total += part[i] ** 4
    return math.sqrt(math.sqrt(total))


@summing_kernel
def _advance(tilts: FloatArray, ratio: FloatArray, length: float) -> None:
    for i in range(len(tilts)):
        tilts[i] += length * ratio[i] * (1 + tilts[i])


@summing_kernel
def _dot(one: FloatArray, other: FloatArray) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@summing_kernel
def _inner(one: FloatArray, other: FloatArray, weights: FloatArray) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i] * weights[i]
    return total


@summing_kernel
def _total(values: FloatArray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@summing_kernel
def _subtract(values: FloatArray, factor: float, other: FloatArray) -> None:
    for i in range(len(values)):
        values[i] -= factor * other[i]


@kernel
def _scale(values: FloatArray, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor
