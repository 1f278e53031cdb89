"""Probability mass functions that respect an order."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rootn.data.arrays import require_weights
from rootn.data.options import check_choice
from rootn.data.tables import as_table, per_row
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.domain import Domain
from rootn.estimators.isotonic.fit import IsotonicFit, project
from rootn.estimators.isotonic.inputs import element_rows
from rootn.estimators.isotonic.lattice.fit import LatticeFit, fit_lattice
from rootn.estimators.isotonic.lattice.points import read_sample
from rootn.estimators.isotonic.responses import ResponseRows, check_total
from rootn.estimators.isotonic.samples.counts import MultinomialCells
from rootn.models.orders import Order
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError


def isotonic_pmf(
    model: str | Order,
    data: object,
    *,
    counts: object = None,
    column: str | None = None,
    missing: str = "raise",
) -> "PmfFit | LatticeFit":
    """The maximum likelihood probability mass function that respects an order.

    It is the projection of the observed frequencies on the order, so it sums to one and is never
    further from the truth than they are (Anevski and Pastukhov, *The asymptotic distribution of
    the isotonic regression estimator over a general countable pre-ordered set*). The intervals
    are block limits, valid for any number of independent observations.

    Parameters
    ----------
    model
        A finite `Order`; or ``Order.lattice(d)``, for a pmf that does not increase along any axis
        of the non-negative integers; or column names such as ``"x + y"``, for that lattice.
    data
        For a finite order, the count of each element: an array, or a table and ``column``. For the
        lattice, the sample: an (n, d) array, or a table.
    counts
        On the lattice, how many times each row was observed.
    missing
        On the lattice, ``"drop"`` leaves out incomplete rows.

    Examples
    --------
    >>> import rootn as rn
    >>> rn.isotonic_pmf(rn.Order.chain(3, increasing=False), [3, 5, 2]).params.round(2).tolist()
    [0.4, 0.4, 0.2]
    >>> fit = rn.isotonic_pmf(rn.Order.lattice(1), [0, 0, 0, 4])
    >>> fit.pmf([0, 1, 4, 5]).tolist()
    [0.75, 0.0625, 0.0625, 0.0]
    """
    if not isinstance(model, str | Order):
        raise InputError(f'model must be an Order or names such as "x + y", not {model!r}.')
    data = as_table(data)
    if isinstance(model, str) or model.is_lattice:
        counts = per_row(counts, data, "counts")
        return fit_lattice(read_sample(model, data, counts, column, missing))
    if counts is not None:
        raise InputError("On a finite order the data are the counts: counts= is for the lattice.")
    check_choice(missing, "missing", ("raise", "drop"))
    rows = element_rows(model, data, column, "counts", {}, "drop")
    if rows.kept is not None:
        first = int(np.setdiff1d(np.arange(model.size), rows.kept)[0])
        raise InputError(
            f"counts has {rows.dropped:,} missing (NaN) values, the first in row {first}. "
            "A pmf needs the count of every element.",
            first,
        )
    events = ResponseRows(rows, "counts").counts("counts")
    require_weights(events, "counts")
    check_total(events, "counts")
    ones = np.ones(model.size)
    sample = MultinomialCells(events / events.sum(), ones, events, ones)
    return PmfFit(
        params=project(model, sample),
        nobs=int(events.sum()),
        _design=ObservedOrder(model, ones > 0),
        _sample=sample,
        domain=Domain(model, "probability"),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PmfFit(IsotonicFit):
    """A probability for each element of a finite order. See `rootn.isotonic_pmf`."""

    _title: ClassVar[str] = "Isotonic probability mass function"
    _estimator: ClassVar[str] = "isotonic_pmf"
    _symbol: ClassVar[str] = "p"

    def pmf(self, points: object) -> FloatArray:
        """The probability at each point, given as to `predict`; 0 where the order has no element.

        Points that are tied have the sum of their elements' probabilities.
        """
        elements = self.domain.locate(points).elements
        masses = self.order.spread(self.order.pool(self.params.ravel()))
        return np.where(elements >= 0, masses[elements], 0.0)
