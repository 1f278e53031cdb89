"""The rows behind the cells. Dispersion, skewness and clusters need more than the cells' sums."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rootn.estimators.isotonic.samples.arithmetic import means, ratio, totals
from rootn.runtime.arrays import FloatArray, IntArray

# A table of clusters by nodes may have this many entries; past that, clusters are merged.
_TABLE_ENTRIES = 2_000_000
# With the least, Student's quantile is 4% above the normal one. More than the most gain nothing.
_LEAST_MERGED, _MOST_MERGED = 32, 1_000


@dataclass(frozen=True, eq=False)
class OutcomeRows:
    y: FloatArray
    """A measurement, a proportion or a rate."""
    weights: FloatArray
    """Of all a row's copies together: their precision, trials or exposure."""
    copies: FloatArray
    """How often the row was seen; 0 if it has no weight."""
    cells: IntArray
    clusters: IntArray | None = None

    @cached_property
    def sizes(self) -> FloatArray:
        """The weight of one copy."""
        return ratio(self.weights, self.copies)

    @cached_property
    def cluster_count(self) -> int:
        return 0 if self.clusters is None else len(np.unique(self.clusters[self.weights > 0]))

    def expanded(self) -> "OutcomeRows":
        """With a row for each copy."""
        rows = np.repeat(np.arange(len(self.y)), self.copies.astype(np.int64))
        clusters = None if self.clusters is None else self.clusters[rows]
        ones = np.ones(len(rows))
        return OutcomeRows(self.y[rows], self.sizes[rows], ones, self.cells[rows], clusters)

    def independent_units(self) -> "OutcomeRows":
        """With the rows that share a cell and a cluster as one."""
        if self.clusters is None:
            return self
        count = int(self.clusters.max()) + 1
        pairs, units = np.unique(self.cells * count + self.clusters, return_inverse=True)
        weights = totals(self.weights, units, len(pairs))
        y = means(self.y, self.weights, units, len(pairs))
        return OutcomeRows(y, weights, np.sign(weights), *np.divmod(pairs, count))

    def cluster_tables(self, values: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
        """(clusters, cells) sums of the weights, and of the weights times ``values``.

        Too many clusters are dealt round into fewer, which are still independent. They are dealt in
        the order of their first cells, so that a small block keeps its own clusters apart.
        """
        assert self.clusters is not None
        held = np.flatnonzero(self.weights > 0)
        along = held[np.argsort(self.cells[held], kind="stable")]
        _, first, labels = np.unique(self.clusters[along], return_index=True, return_inverse=True)
        count = min(len(first), int(np.clip(_TABLE_ENTRIES // size, _LEAST_MERGED, _MOST_MERGED)))
        entries = np.argsort(np.argsort(first))[labels] % count * size + self.cells[along]
        weights = self.weights[along]
        return (
            totals(weights, entries, count * size).reshape(count, size),
            totals(weights * values[along], entries, count * size).reshape(count, size),
        )

    def moved(self, groups: IntArray) -> "OutcomeRows":
        return replace(self, cells=groups[self.cells])
