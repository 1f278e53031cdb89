"""The jackknife of clusters, each left out through the spectrum of its share of the curvature."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rootn.inference.jackknife.base import UNDETERMINED, Contributions, CriterionJackknife, Sums
from rootn.models.products import cross_products, in_threads, squares
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

# Clusters of one size are worked through together, up to this many numbers at once.
_AT_ONCE = 2**17


class _Spectra(NamedTuple):
    """With the whole curvature scaled to the identity, each cluster's is Σ share × axis × axisᵀ."""

    axes: FloatArray
    """The clusters' axes as rows, one cluster after another."""
    shares: FloatArray
    first: IntArray
    """Where each cluster's axes begin."""
    scores: FloatArray
    """The part of its cluster's summed score that lies along each axis."""

    @property
    def inflation(self) -> FloatArray:
        """1 / (1 − share), or zero along an axis that one cluster alone determines."""
        rest = 1 - self.shares
        return np.asarray(1 / np.where(np.abs(rest) > UNDETERMINED, rest, np.inf))

    def by_cluster(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self.first)


class ClusterJackknife(CriterionJackknife):
    def __init__(
        self,
        pieces: Sequence[Contributions],
        sampling: Sampling,
        free: BoolArray,
        inverse: FloatArray | None,
    ) -> None:
        super().__init__(pieces, sampling, free, inverse)
        self._root, root = _root(self.inverse, free), _root(self._observed_inverse, free)
        self._spectra = observed = _spectra(pieces, sampling, self._root, expected=True)
        if not self._same:
            observed = _spectra(pieces, sampling, root, expected=False)
        along = observed.scores * observed.inflation
        self._each_move = observed.by_cluster(observed.axes * along[:, None]) @ root.T
        self._moves = squares(self._each_move)
        axes, inflation = self._spectra.axes, self._spectra.inflation
        self._ratios = self._spectra.shares * inflation
        self._bias = self._root @ cross_products(axes, self._ratios, axes) @ self._root.T
        alone = axes[inflation == 0] @ self._root.T
        self._undetermined = alone.T @ alone

    def _sums(self, slopes: FloatArray) -> Sums:
        along = self._spectra.axes @ (self._root.T @ slopes)
        weighted = self._ratios[:, None] * along
        o, q = (self._spectra.by_cluster(weighted * other) for other in (along, weighted))
        squared = (self._each_move @ slopes) ** 2
        return Sums(*((a * b).sum(axis=0) for a, b in ((squared, squared), (o, o), (o, q))))

    def _between_units(self, slopes: FloatArray) -> FloatArray:
        sums, axes = [], self._spectra.axes
        for along in (axes @ (self._root.T @ slopes)).T:
            each = self._spectra.by_cluster(axes * (self._ratios * along)[:, None])
            products = each @ each.T if len(each) < each.shape[1] else squares(each)
            sums.append((products * products).sum() - (np.vecdot(each, each) ** 2).sum())
        return np.maximum(sums, 0)


def _root(inverse: FloatArray, free: BoolArray) -> FloatArray:
    """T, of shape (q, f), with TTᵀ = ``inverse``."""
    root = np.zeros((len(free), int(free.sum())))
    root[free] = np.linalg.cholesky(inverse[free][:, free])
    return root


def _spectra(
    pieces: Sequence[Contributions], sampling: Sampling, root: FloatArray, *, expected: bool
) -> _Spectra:
    """Clusters come in order of size. A small one is solved in the span of its own rows."""
    assert sampling.units is not None
    width, multipliers = root.shape[1], sampling.multipliers
    moves = zip(*(piece.predictors.moves(root) for piece in pieces), strict=True)
    design = [
        np.concatenate(own) if linear else own[0]
        for own, linear in zip(moves, pieces[0].predictors.linear, strict=True)
    ]
    curvatures = np.concatenate([p.expected if expected else p.observed for p in pieces], axis=-1)
    scores = np.concatenate([piece.scores for piece in pieces], axis=-1)
    if multipliers is not None:
        curvatures, scores = curvatures * multipliers, scores * multipliers

    def of(rows: IntArray) -> tuple[FloatArray, FloatArray, IntArray, FloatArray]:
        own = [x if len(x) == 1 else x.take(rows, axis=0) for x in design]
        by_row, pairs = curvatures.take(rows, axis=-1), list(product(enumerate(own), repeat=2))
        sums = sum(map(_summed, own, scores.take(rows, axis=-1)))
        if rows.shape[1] * len(own) < width:
            each = [np.broadcast_to(x, (*rows.shape, width)) for x in own]
            span = np.linalg.qr(np.concatenate(each, axis=1).mT)[0]
            parts = (
                _crossed(each[j] @ span, by_row[j, k], each[k] @ span) for (j, _), (k, _) in pairs
            )
            shares, axes = np.linalg.eigh(np.asarray(sum(parts)))
            axes = span @ axes
        else:
            parts = (_crossed(x, by_row[j, k], other) for (j, x), (k, other) in pairs)
            shares, axes = np.linalg.eigh(np.asarray(sum(parts)))
        counts = np.full(len(rows), shares.shape[1])
        return axes.mT.reshape(-1, width), shares.ravel(), counts, (sums @ axes).ravel()

    parts = in_threads(of, list(_batches(sampling.units, len(design) * width)), width)
    axes, shares, counts, along = map(np.concatenate, zip(*parts, strict=True))
    return _Spectra(axes, shares, counts.cumsum() - counts, along)


def _summed(x: FloatArray, weights: FloatArray) -> FloatArray:
    """Each cluster's weighted sum of its rows, (g, 1, f). ``x`` is (g, rows, f), or one row."""
    return weights[:, None] @ x if x.ndim > 2 else weights.sum(axis=1)[:, None, None] * x


def _crossed(x: FloatArray, weights: FloatArray, other: FloatArray) -> FloatArray:
    """The same of the outer products of two rows."""
    if x.ndim == 2:
        return x.T * _summed(other, weights)
    if other.ndim == 2:
        return _summed(x, weights).mT * other
    return (x * weights[..., None]).mT @ other


def _batches(units: IntArray, row_size: int) -> Iterator[IntArray]:
    """The rows of some clusters of one size, a cluster to a line."""
    sizes = np.bincount(units)
    # NumPy sorts short integers by their digits, in linear time.
    order = np.argsort(units.astype(np.min_scalar_type(len(sizes))), kind="stable")
    begins = sizes.cumsum() - sizes
    for size in np.unique(sizes).tolist():
        alike, step = begins[sizes == size], max(_AT_ONCE // (size * row_size), 1)
        for begin in range(0, len(alike), step):
            yield order[alike[begin : begin + step, None] + np.arange(size)]
