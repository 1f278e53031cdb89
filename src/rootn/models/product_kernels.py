"""Compiled products of a narrow matrix, which BLAS spends most of its time repacking.

A matrix comes as the memory of its columns, which begin ``stride`` apart, so that a slice of its
rows needs no copy. Each loop works through a block of rows that fits the fastest cache.
"""

import numpy as np

from rootn.runtime.arrays import FloatArray
from rootn.runtime.jit import summing_kernel

_BLOCK = 256


@summing_kernel
def weighted_squares(
    memory: FloatArray, stride: int, width: int, weights: FloatArray
) -> FloatArray:
    """xᵀ diag(weights) x, in its lower triangle."""
    sums = np.zeros((width, width))
    for begin in range(0, len(weights), _BLOCK):
        own = weights[begin : begin + _BLOCK]
        for j in range(width):
            column = memory[j * stride + begin :]
            for k in range(0, j + 1, 4):  # Four sums share each load; the last may be repeated.
                kb, kc, kd = min(k + 1, j), min(k + 2, j), min(k + 3, j)
                xa, xb = memory[k * stride + begin :], memory[kb * stride + begin :]
                xc, xd = memory[kc * stride + begin :], memory[kd * stride + begin :]
                a = b = c = d = 0.0
                for i in range(len(own)):
                    weighted = own[i] * column[i]
                    a += weighted * xa[i]
                    b += weighted * xb[i]
                    c += weighted * xc[i]
                    d += weighted * xd[i]
                sums[j, k] += a
                sums[j, kb] += b if kb > k else 0.0
                sums[j, kc] += c if kc > kb else 0.0
                sums[j, kd] += d if kd > kc else 0.0
    return sums
