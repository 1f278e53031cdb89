"""How the rows were sampled: how often each, with what weight, and which depend on each other."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from rootn.data.arrays import require_weights
from rootn.data.rows import Rows
from rootn.data.tables import as_series, per_row
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError

LABELS = ("cluster=", "serial=")
"""The keys of `SamplingOptions.columns` that need not be numbers."""

# A series of n times is cut into this share of √n blocks, or at least the fewest. More blocks
# give narrower intervals, but miss at a lag-one correlation of 0.8.
_BLOCKS_PER_ROOT, _FEWEST_BLOCKS = 0.4, 4


@dataclass(frozen=True, eq=False)
class Sampling:
    """A unit is what is independent of the rest: a row, a cluster or a block of time."""

    size: int
    counts: FloatArray | None = None
    """Positive; None if each row was seen once."""
    weights: FloatArray | None = None
    """Positive, with mean 1."""
    dependence: Literal["cluster", "serial"] | None = None
    groups: IntArray | None = None
    """Each row's cluster, or the rank of its time, numbered from 0."""
    positions: IntArray | None = None
    """Each row's number in the user's data; None if that is its position."""
    dropped: int = 0
    """Rows left out as missing."""
    weightless: int = 0
    """Rows left out for a weight of zero."""

    @cached_property
    def nobs(self) -> int:
        return self.size if self.counts is None else int(self.counts.sum())

    @cached_property
    def row_counts(self) -> FloatArray:
        return np.ones(self.size) if self.counts is None else self.counts

    @cached_property
    def multipliers(self) -> FloatArray | None:
        """What multiplies each row's part of a criterion; None if that is 1."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.counts * self.weights

    @property
    def share(self) -> FloatArray:
        return (self.row_counts if self.multipliers is None else self.multipliers) / self.nobs

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and unweighted, as a likelihood takes them."""
        return self.weights is None and self.groups is None

    @cached_property
    def units(self) -> IntArray | None:
        """Each row's cluster or block, numbered from 0; None if every row is a unit."""
        if self.groups is None or self.dependence == "cluster":
            return self.groups
        times = int(self.groups.max()) + 1
        return self.groups * _block_count(times) // times

    @cached_property
    def unit_count(self) -> int:
        return self.nobs if self.units is None else int(self.units.max()) + 1

    def require_independent(self, what: str) -> None:
        if self.dependence is not None:
            raise InputError(
                f"{what} takes the rows as independent, so it cannot go with {self.dependence}=."
            )

    def variance(self, functions: FloatArray) -> FloatArray:
        """The sum over units of the outer products of the rows' (q, n) estimating functions."""
        weighted = functions if self.weights is None else functions * self.weights
        counted = weighted if self.counts is None else weighted * self.counts
        if self.units is None:
            return counted @ weighted.T
        sums = np.array([np.bincount(self.units, row) for row in counted])
        return np.asarray(sums @ sums.T)

    def take(self, rows: IntArray | slice) -> "Sampling":
        """These rows, with their counts and weights and the labels of their groups."""
        fields = ("counts", "weights", "groups", "positions")
        taken = {name: v[rows] for name in fields if (v := getattr(self, name)) is not None}
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        if self.positions is None and not isinstance(rows, slice):
            taken["positions"] = rows
        return replace(self, size=size, dropped=0, weightless=0, **taken)

    def reweighted(self, counts: FloatArray) -> tuple[IntArray, "Sampling"]:
        """The rows that these ``counts`` keep, and their sampling."""
        rows = np.flatnonzero(counts)
        return rows, replace(self.take(rows), counts=counts[rows])._renumbered()

    def repeated(self) -> tuple[IntArray | None, "Sampling"]:
        """With every copy of a row on its own: which row each is, or None if all are single."""
        if self.counts is None:
            return None, replace(self, dropped=0, weightless=0)
        rows = np.repeat(np.arange(self.size), self.counts.astype(np.int64))
        return rows, replace(self.take(rows), counts=None)

    def resample(
        self, rng: np.random.Generator, share: FloatArray | None = None
    ) -> tuple[IntArray, "Sampling"]:
        """Rows drawn with replacement (with this ``share``), or whole clusters, or stretches.

        Stretches of a series start anywhere and wrap around, so every time is drawn equally often.
        """
        if self.groups is None:
            share = self.row_counts if share is None else share
            return self.reweighted(rng.multinomial(self.nobs, share / share.sum()).astype(float))
        count = int(self.groups.max()) + 1
        if self.dependence == "cluster":
            drawn = rng.integers(count, size=count)
        else:
            blocks = _block_count(count)
            stretches = rng.integers(count, size=(blocks, 1)) + np.arange(-(-count // blocks))
            drawn = stretches.ravel()[:count] % count
        order, sizes = np.argsort(self.groups, kind="stable"), np.bincount(self.groups)
        groups = np.repeat(np.arange(count), sizes[drawn])
        shifts = sizes.cumsum()[drawn] - sizes[drawn].cumsum()
        rows = order[np.arange(len(groups)) + shifts[groups]]
        return rows, replace(self.take(rows), groups=groups)._renumbered()

    @property
    def resampled_from(self) -> str:
        """What `resample` draws, for a report."""
        drawn = {None: "rows", "cluster": "clusters", "serial": "stretches of the series"}
        return f"the data's own {drawn[self.dependence]}"

    def facts(self) -> list[tuple[str, object]]:
        units = {
            None: "the rows",
            "cluster": f"{self.unit_count:,} clusters",
            "serial": f"{self.unit_count:,} blocks of consecutive times",
        }
        facts: list[tuple[str, object]] = [("Taken as independent", units[self.dependence])]
        if self.weights is not None:
            facts.append(("Weights", f"from {self.weights.min():.3g} to {self.weights.max():.3g}"))
        return facts + (
            [("Rows left out for zero weight", self.weightless)] * (self.weightless > 0)
        )

    def _renumbered(self) -> "Sampling":
        groups = None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        weights = self.weights
        if weights is not None:
            weights = weights / np.average(weights, weights=self.counts)
        return replace(self, groups=groups, weights=weights)


@dataclass(frozen=True)
class SamplingOptions:
    """The user's options about the rows, each a column's name or a value for each row."""

    counts: Any = None
    weights: Any = None
    cluster: Any = None
    serial: Any = None

    def columns(self, data: Any) -> dict[str, Any]:
        """Their values, under keys that no column's name can clash with."""
        in_order = isinstance(self.serial, bool | np.bool_)
        if self._is_series:
            for name in ("counts", "cluster"):
                if getattr(self, name) is not None:
                    raise InputError(f"serial= cannot be combined with {name}=.")
        given = {**vars(self), "serial": None if in_order else self.serial}
        columns = {f"{name}=": per_row(value, data, name) for name, value in given.items()}
        for key in LABELS:
            if columns[key] is not None:
                columns[key] = as_series(columns[key], key)
        return columns

    def sampled(self, rows: Rows) -> tuple[Rows, Sampling]:
        """The rows that count, from complete ones that hold `columns`."""
        rows, weights, weightless = rows.counted("counts="), None, 0
        if "weights=" in rows.columns:
            require_weights(rows["weights="], "weights", rows.kept)
            if weightless := int(rows.size - np.count_nonzero(rows["weights="])):
                rows = rows.taken(np.flatnonzero(rows["weights="]))
            weights = rows["weights="] / rows["weights="].max()
            weights /= np.average(weights, weights=rows.columns.get("counts="))
        counts = rows.columns.get("counts=")
        sampling = Sampling(
            rows.size, counts, weights, None, None, rows.kept, rows.dropped, weightless
        )
        if self.cluster is not None:
            groups = _ranks(rows["cluster="], "cluster", ordered=False)
            if not groups.any():
                raise InputError("cluster= gives one cluster only, and errors need at least two.")
            sampling = replace(sampling, dependence="cluster", groups=groups)
        elif self._is_series:
            times = rows.columns.get("serial=")
            groups = np.arange(rows.size) if times is None else _ranks(times, "serial", True)
            if groups.max() + 1 < _FEWEST_BLOCKS:
                raise InputError(f"serial= needs at least {_FEWEST_BLOCKS} distinct times.")
            sampling = replace(sampling, dependence="serial", groups=groups)
        return rows, sampling

    @property
    def _is_series(self) -> bool:
        if isinstance(self.serial, bool | np.bool_):
            return bool(self.serial)
        return self.serial is not None


def _block_count(times: int) -> int:
    return max(_FEWEST_BLOCKS, int(_BLOCKS_PER_ROOT * math.sqrt(times)))


def _ranks(labels: Any, name: str, ordered: bool) -> IntArray:
    import pandas as pd

    # Sorted as text, "10" comes before "9", and "Feb" before "Jan".
    is_ranked = getattr(labels.dtype, "ordered", False)
    if ordered and not is_ranked and pd.api.types.infer_dtype(labels) in ("string", "categorical"):
        raise InputError(
            "serial= must hold numbers or dates, not text. If the rows are already in order of "
            "time, give serial=True."
        )
    try:
        return np.asarray(pd.factorize(labels, sort=ordered)[0], dtype=np.int64)
    except TypeError as error:
        raise InputError(f"{name}= must hold one label in each row: {error}") from error
