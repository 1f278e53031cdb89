"""r* as a cubic in Wald's statistic w, which is the estimate less a value, over the error."""

from typing import NamedTuple

import numpy as np

from rootn.runtime.arrays import BoolArray, FloatArray

REACH = 3.0
"""The doubt is measured this many standard errors out. A p-value from further is below 0.003, and
is held to the standard of one from there."""
# At z errors, r* is off by less than z × doubt × (0.5 + 0.1z²) in every design that was tried.
# This much of z is 0.5% of an interval's width.
_TOLERANCE = 0.01


class Cubics(NamedTuple):
    """For each function, r* = shift + slope × w + square × w² + cube × w³."""

    shift: FloatArray
    slope: FloatArray
    square: FloatArray
    cube: FloatArray
    doubt: FloatArray

    def __call__(self, w: FloatArray) -> tuple[FloatArray, FloatArray]:
        """r* and its derivative. Far out, where a cubic might turn, it goes on as a line."""
        span = 1 / (np.abs(self.square) * 3 + np.sqrt(np.abs(self.cube)) * 3 + 1e-100)
        near = w.clip(-span, span)
        slope = self.slope + near * (2 * self.square + 3 * self.cube * near)
        root = self.shift + near * (self.slope + near * (self.square + near * self.cube))
        return root + slope * (w - near), slope

    def solved(self, roots: FloatArray) -> FloatArray:
        w = roots - self.shift
        for _ in range(4):
            reached, slope = self(w)
            w = w - (reached - roots) / slope
        return w

    def holds(self, z: FloatArray | float) -> BoolArray:
        return np.asarray(self.doubt * (0.5 + 0.1 * z * z) < _TOLERANCE)
