"""Bare likelihoods, from which the other estimators take starts and roots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rootn.models.law import Law
from rootn.models.regression import Design
from rootn.models.terms import pieces
from rootn.optimize.criterion import Criterion, Derivatives, Objective
from rootn.runtime.arrays import FloatArray


class FamilyLikelihood(Criterion):
    """Minus the log-likelihood of standardised values ``x`` with these ``weights``."""

    def __init__(self, law: Law, x: FloatArray, weights: FloatArray) -> None:
        super().__init__(law.chart)
        self._law, self._x, self._weights, self.keep = law, x, weights, law.family.keep

    def value(self, u: FloatArray) -> float:
        total = -float(self._law.logpdf(self._x, u) @ self._weights)
        return total if math.isfinite(total) else math.inf

    def derivatives(self, u: FloatArray) -> Derivatives:
        value, gradient, hessian = (-part @ self._weights for part in self._law.terms(self._x, u))
        return float(value) if math.isfinite(value) else math.inf, gradient, hessian

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        return self._law.pools(self._x, self._weights / self._weights.sum())

    def canonical(self, u: FloatArray) -> FloatArray:
        return self._law.canonical(u)


class DesignLikelihood(Objective):
    """Minus the log-likelihood of a regression, worked out in pieces that fit the cache."""

    def __init__(self, design: Design) -> None:
        self.design, self.low, self.high = design, design.chart.low, design.chart.high
        self._pieces = list(pieces(len(design.y), 4))

    def value(self, u: FloatArray) -> float:
        design, total = self.design, 0.0
        for rows in self._pieces:
            values = design.response.logpdf(
                design.y[rows], design.eta(u, rows), design.extra(u, rows)
            )
            total -= self._counted(values, rows).sum()
        return float(total) if math.isfinite(total) else math.inf

    def derivatives(self, u: FloatArray) -> Derivatives:
        width = self.design.x.shape[1]
        value, gradient, hessian = 0.0, np.zeros(len(u)), np.zeros((len(u), len(u)))
        for rows in self._pieces:
            x, (values, scores, bends) = self.design.x[rows], self._formulas(u, rows)
            value -= self._counted(values, rows).sum()
            gradient[:width] -= self._counted(scores[0], rows) @ x
            hessian[:width, :width] -= (x.T * self._counted(bends[0], rows)) @ x
            if len(u) > width:
                gradient[-1] -= self._counted(scores[1], rows).sum()
                hessian[-1, :-1] = hessian[:-1, -1] = (
                    hessian[-1, :-1] - self._counted(bends[1], rows) @ x
                )
                hessian[-1, -1] -= self._counted(bends[2], rows).sum()
        return float(value) if math.isfinite(value) else math.inf, gradient, hessian

    def _formulas(self, u: FloatArray, rows: slice) -> Any:
        design = self.design
        return design.response.formulas(design.y[rows], design.eta(u, rows), design.extra(u, rows))

    def _counted(self, values: Any, rows: slice) -> FloatArray:
        counts = self.design.counts
        if np.ndim(values) == 0:
            values = np.full(len(self.design.y[rows]), values)
        return np.asarray(values if counts is None else values * counts[rows])
