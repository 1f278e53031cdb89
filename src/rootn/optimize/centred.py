"""Coordinates that straighten the valleys of a family with shapes, a location and a scale.

As a shape grows, loc and scale must run away together to keep the law over the data, along a curve
that is too tight for differences. Where the data's centre lies in the standard law, -loc / scale,
changes slowly along it. So that, stretched by asinh, takes the place of loc.
"""

import math
from dataclasses import replace

import numpy as np

from rootn.optimize.criterion import Minimum, Objective
from rootn.runtime.arrays import FloatArray


class Centred(Objective):
    """``whole`` has loc and the logarithm of scale last, for data that are centred on zero."""

    def __init__(self, whole: Objective) -> None:
        self._whole, self.low, self.high = whole, whole.low, whole.high
        self.numerical, self.settled = True, max(whole.settled, 1e-11)
        self.precision = whole.precision
        if (gaps := whole.gaps) is not None:
            self.gaps = lambda u: gaps(self.whole_point(u))

    def value(self, u: FloatArray) -> float:
        return self._whole.value(self.whole_point(u))

    def located(self, point: FloatArray) -> FloatArray:
        u = point.copy()
        u[-2] = math.asinh(point[-2] / np.exp(point[-1]))
        return u

    def restored(self, found: Minimum) -> Minimum:
        u, hessian = self.whole_point(found.u), found.hessian
        if hessian is not None:
            slopes = np.eye(len(u))
            slopes[-2, -2:] = np.array([1, -u[-2]]) / np.hypot(np.exp(u[-1]), u[-2])
            hessian = slopes.T @ hessian @ slopes
        return replace(found, u=u, hessian=hessian)

    def whole_point(self, u: FloatArray) -> FloatArray:
        point = u.copy()
        point[-2] = np.sinh(u[-2]) * np.exp(u[-1])
        return point
