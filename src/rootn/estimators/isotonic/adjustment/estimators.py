"""Linear estimators of the covariates' coefficients. They depend on the design alone.

Rows are scaled by the roots of their weights throughout, so that errors have one variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.samples.arithmetic import ratio, totals
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError

# Five neighbours leave four fifths of the degrees of freedom. An element with three rows or more
# can spare one, and as a bin of its own has no bias at all.
_BIN, _LEAST_ALONE = 5, 3
# A column of unit length that is shorter than this within bins has nothing left but rounding.
_ALIASED = 1e-9
_MOST_STEPS, _MOST_HALVINGS, _SOLVED = 200, 40, 1e-10


@dataclass(frozen=True, eq=False)
class Stratum:
    """The rows that share one monotone function."""

    domain: Domain
    design: ObservedOrder
    rows: slice
    elements: IntArray


@dataclass(frozen=True, eq=False)
class PartialLinearDesign:
    strata: Sequence[Stratum]
    weights: FloatArray
    covariates: FloatArray
    """(rows, p), scaled, with weighted mean 0 and length 1."""
    names: Sequence[str]

    @cached_property
    def roots(self) -> FloatArray:
        return np.sqrt(self.weights)

    @cached_property
    def bins(self) -> IntArray:
        """A label for each row, shared by about five neighbours. Tied rows are never parted."""
        labels, used = [], 0
        for stratum in self.strata:
            design, nodes = stratum.design, stratum.design.order.classes[stratum.elements]
            sizes = np.bincount(nodes, minlength=len(design.occupied))[design.tour]
            alone = sizes >= _LEAST_ALONE
            before = np.cumsum(sizes) - sizes
            groups = np.minimum(before // _BIN, max(sizes.sum() // _BIN - 1, 0))
            fresh = (np.diff(groups, prepend=-1) > 0) | alone | np.append(False, alone[:-1])
            by_node = np.zeros(len(design.occupied), np.int64)
            by_node[design.tour] = used + np.cumsum(fresh) - 1
            labels.append(by_node[nodes])
            used += int(fresh.sum())
        return np.concatenate(labels)

    @cached_property
    def by_bins(self) -> FloatArray:
        """(p, rows): the coefficients of a regression on the bins, the ranks of x and Z."""
        basis, triangle = self._within_bins
        own = basis[:, -len(self.names) :]
        return np.asarray(linalg.solve_triangular(triangle, own.T))

    @cached_property
    def one_sided(self) -> FloatArray:
        """(2, p, rows): estimators whose mean is at most b, and at least b, for every monotone f.

        What is left of a vector after its fit by f and the other covariates is orthogonal to those
        covariates, and makes an obtuse angle with every monotone function. NaN if nothing is left.
        """
        found = np.full((2, *self.by_bins.shape), np.nan)
        for side, sign in enumerate((1, -1)):
            for j, start in enumerate(self.by_bins):
                left = self.residuals(sign * start, np.delete(self.covariates, j, axis=1))
                if sign * (gain := left @ self.covariates[:, j]) > _ALIASED:
                    found[side, j] = left / gain
        return found

    @cached_property
    def freedoms(self) -> FloatArray:
        """Each row's degrees of freedom in the regression on bins: one less its leverage."""
        basis, shares = self._within_bins[0], np.bincount(self.bins, self.weights)
        leverages = self.weights / shares[self.bins] + (basis * basis).sum(axis=1)
        return np.asarray(np.maximum(1 - leverages, 0))

    def bin_residuals(self, y: FloatArray) -> FloatArray:
        basis, centred = self._within_bins[0], self.centred(y[:, None], self.bins)[:, 0]
        return np.asarray(centred - basis @ (basis.T @ centred))

    def centred(self, columns: FloatArray, groups: IntArray) -> FloatArray:
        """Scaled ``columns``, less their weighted means within ``groups``."""
        weights, centred = totals(self.weights, groups, groups.max() + 1), columns.copy()
        for column in centred.T:
            means = ratio(totals(self.roots * column, groups, len(weights)), weights)
            column -= self.roots * means[groups]
        return centred

    def residuals(self, y: FloatArray, covariates: FloatArray) -> FloatArray:
        """From the least-squares fit of a monotone function and ``covariates``.

        The loss is convex and piecewise quadratic in their coefficients, so Newton's steps on the
        current level sets end after a few projections.
        """
        residuals, levels = self._monotone_residuals(y)
        for _ in range(_MOST_STEPS):
            gradient, loss = covariates.T @ residuals, residuals @ residuals
            if gradient @ gradient <= _SOLVED**2 * (y @ y):
                return residuals
            free = self.centred(covariates, levels)
            move = covariates @ np.linalg.lstsq(free.T @ free, gradient)[0]
            for _ in range(_MOST_HALVINGS):
                trial, levels = self._monotone_residuals(y - move)
                if trial @ trial < loss:
                    break
                move /= 2
            else:  # Only rounding is left.
                return residuals
            y, residuals = y - move, trial
        raise EstimationError("The adjustment did not converge. Try fewer covariates.")

    def _monotone_residuals(self, y: FloatArray) -> tuple[FloatArray, IntArray]:
        """With a label for each row's level set."""
        fitted, levels = np.empty(len(y)), np.empty(len(y), np.int64)
        for stratum in self.strata:
            rows, elements, order = stratum.rows, stratum.elements, stratum.design.order
            weights = totals(self.weights[rows], elements, order.size)
            means = ratio(totals(self.roots[rows] * y[rows], elements, order.size), weights)
            values = order.solve(means[None], weights)[0]
            fitted[rows] = values[elements]
            levels[rows] = rows.start + np.unique(fitted[rows], return_inverse=True)[1]
        return y - self.roots * fitted, levels

    @cached_property
    def _within_bins(self) -> tuple[FloatArray, FloatArray]:
        """An orthonormal basis of the ranks and then Z, within bins; and Z's triangular factor."""
        ranks = np.vstack([_ranks(stratum) for stratum in self.strata]) * self.roots[:, None]
        lengths = np.linalg.norm(ranks, axis=0)
        vectors, values, _ = np.linalg.svd(self.centred(ratio(ranks, lengths), self.bins), False)
        trend, own = vectors[:, values > _ALIASED], self.centred(self.covariates, self.bins)
        if len(own) - self.bins.max() - 1 - trend.shape[1] - own.shape[1] < 1:
            raise InputError(
                f"adjust= has too many terms for {len(own):,} rows: none is left for the variance."
            )
        basis, triangle = np.linalg.qr(own - trend @ (trend.T @ own))
        if (aliased := np.abs(triangle.diagonal()) <= _ALIASED).any():
            raise InputError(
                f"adjust= cannot estimate {self.names[int(aliased.argmax())]}: among rows with "
                "nearly the same predictors it is constant, or follows from the other terms."
            )
        return np.hstack([trend, basis]), triangle


def _ranks(stratum: Stratum) -> FloatArray:
    """Ranks and not values, since only the order of a predictor counts."""
    predictors = stratum.domain.predictors
    return np.column_stack([one.ranks[stratum.elements] for one in predictors]).astype(np.float64)
