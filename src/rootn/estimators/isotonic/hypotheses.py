"""Tests of "all equal" against the order, and of the order against no restriction.

Both statistics are weighted sums of squares: between the fit and the overall mean, and between the
data and the fit. "All equal" is the least favourable case of the order, so it gives both their
null laws (Robertson, Wright and Dykstra, *Order Restricted Statistical Inference*, chapter 2).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from rootn.data.options import check_integer
from rootn.estimators.isotonic.blocks.design import ObservedOrder
from rootn.estimators.isotonic.blocks.estimated import LEAST_DISPERSION_DF
from rootn.estimators.isotonic.nulls import NullLaw, PValue
from rootn.estimators.isotonic.samples.arithmetic import ratio, totals, unit_of
from rootn.estimators.isotonic.samples.cells import CellData
from rootn.estimators.isotonic.samples.counts import BinomialCells, CountCells
from rootn.estimators.isotonic.samples.dispersion import Dispersion
from rootn.estimators.isotonic.samples.normal import CorrelatedCells, KnownErrorCells, NormalCells
from rootn.estimators.isotonic.samples.variance import neighbour_contrasts
from rootn.inference.results import TestResult
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.seeds import Rng, generator

_ROUNDING = 1e-13
_LEAST_EXPECTED_COUNT = 5


def run_test(
    sample: CellData,
    design: ObservedOrder,
    trend: bool,
    reps: int | None,
    rng: Rng,
    dispersion: Dispersion | None,
) -> TestResult:
    """The test of ``trend``, or else of the order. ``sample`` has a cell for each element."""
    order, cells = design.order, np.flatnonzero(design.observed)
    members = cells
    # Equal points are replicates. A cycle's ties are a part of the hypothesis, if σ is known.
    if isinstance(sample, NormalCells) or order.kind == "points":
        elements = np.zeros(order.poset.size, np.int64)
        elements[order.classes[members]] = members
        sample, cells, members = sample.on_nodes(design), design.tour, elements[design.tour]
    null = NullLaw(order, members, _test_weights(sample)[cells], check_reps(reps), generator(rng))
    test = _Test(null, cells, trend, dispersion)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        statistic, pvalue = test.run(sample)
    return named_result(trend, statistic, pvalue)


def check_reps(reps: int | None) -> int | None:
    return None if reps is None else check_integer(reps, "reps", least=2, limit=REPLICATIONS)


def named_result(trend: bool, statistic: float, pvalue: PValue) -> TestResult:
    name = "Trend (all equal, against the order)" if trend else "Order (against no restriction)"
    return TestResult(name=name, statistic=statistic, pvalue=pvalue.value, pvalue_se=pvalue.error)


def _test_weights(sample: CellData) -> FloatArray:
    if isinstance(sample, CountCells):
        return sample.sizes / unit_of(sample.sizes)
    return sample.precisions if isinstance(sample, KnownErrorCells) else sample.weights


@dataclass(frozen=True, eq=False)
class _Test:
    null: NullLaw
    cells: IntArray
    trend: bool
    dispersion: Dispersion | None = None

    def run(self, sample: CellData) -> tuple[float, PValue]:
        if sample.is_clustered:
            return self._flipping_clusters(sample)
        if isinstance(sample, CountCells):
            return self._dispersed(sample, *self._score(sample))
        if isinstance(sample, NormalCells):
            return self._e_bar(sample)
        assert isinstance(sample, KnownErrorCells)
        return self._chi_bar(sample)

    def _chi_bar(self, sample: KnownErrorCells) -> tuple[float, PValue]:
        unit, null = unit_of(sample.y), self.null
        distance = np.sqrt(self._squares(sample.y[None, self.cells] / unit)[0])
        statistic = float((distance * unit / sample.sd) ** 2)
        if not statistic:
            return 0.0, PValue(1.0)
        if not isinstance(sample, CorrelatedCells):
            return statistic, self._chi_tail(statistic)
        errors, root = sample.errors(), np.sqrt(null.weights)
        # No eigenvalue passes the largest row sum, so this multiple of χ² bounds the statistic.
        largest = (root * (np.abs(sample.covariance[np.ix_(self.cells, self.cells)]) @ root)).max()
        return statistic, null.simulated(
            lambda count: self._squares(errors(count, null.rng)[:, self.cells]),
            statistic,
            lambda: PValue(float(special.chdtrc(null.cells, statistic / largest))),
        )

    def _e_bar(self, sample: NormalCells) -> tuple[float, PValue]:
        """The share of the null hypothesis's sum of squares that the alternative explains."""
        y, null = sample.y[None, self.cells] / sample.unit, self.null
        within, df = sample.scatter.sum(), sample.replicates.sum() - null.cells
        if not self.trend and df < min(null.cells / 10, 10):
            return self._against_contrasts(y)
        explained = self._squares(y)[0]
        if not explained:
            return 0.0, PValue(1.0)
        rest = within + (_Test(null, self.cells, False)._squares(y)[0] if self.trend else 0)
        unexplained = rest / (explained + rest)

        def tail(levels: IntArray) -> FloatArray:
            gained = self._df(levels)
            left = df + (null.cells - levels if self.trend else 0)
            chance = np.where(left > 0, special.betainc(left / 2, gained / 2, unexplained), 1)
            return np.where(gained > 0, chance, 0)

        return float(explained / (explained + rest)), null.mixture(tail)

    def _against_contrasts(self, y: FloatArray) -> tuple[float, PValue]:
        """Without replicates: the residual sum of squares, over σ² from neighbours."""
        null = self.null
        if null.cells < 3:
            raise EstimationError(
                "Testing the order needs a variance: replicates, three or more cells, or se=."
            )

        def statistics(y: FloatArray) -> FloatArray:
            squares, df = neighbour_contrasts(y, null.weights)
            residual = self._squares(y)
            return np.where(residual > 0, residual * df.sum() / (squares @ df), 0)

        def simulate(count: int) -> FloatArray:
            return statistics(null.rng.standard_normal((count, null.cells)) / null.weights**0.5)

        statistic = float(statistics(y)[0])
        return statistic, null.simulated(simulate, statistic) if statistic else PValue(1.0)

    def _score(self, sample: CountCells) -> tuple[float, PValue]:
        """Pearson's statistic, with the variances of the null hypothesis's own fit."""
        null, events, sizes = self.null, sample.events[self.cells], sample.sizes[self.cells]
        unit = 1.0 if isinstance(sample, BinomialCells) else unit_of(sizes)
        sizes = sizes / unit

        def statistics(events: FloatArray) -> FloatArray:
            inner, outer = self._fits(events / sizes)
            return ratio(_gaps(inner, outer) ** 2, sample.unit_variance(inner)) @ sizes

        statistic = float(statistics(events[None])[0])
        if not statistic:
            return 0.0, PValue(1.0)
        pooled = np.asarray(events.sum() / sizes.sum())
        if sample.unit_variance(pooled) * sizes.min() >= _LEAST_EXPECTED_COUNT:
            return statistic, self._chi_tail(statistic)

        def asymptotic() -> PValue:
            # Pearson's statistic overstates the evidence of rare events; the deviance does not.
            inner, outer = self._fits(events[None] / sizes)
            deviance = special.kl_div(outer, inner)
            if isinstance(sample, BinomialCells):
                deviance += special.kl_div(1 - outer, 1 - inner)
            return self._chi_tail(float(np.fmin(statistic, 2 * deviance[0] @ sizes)))

        return statistic, null.simulated(
            lambda count: statistics(sample.shuffled(count, null.rng)[:, self.cells]),
            statistic,
            asymptotic,
        )

    def _dispersed(
        self, sample: CountCells, statistic: float, pvalue: PValue
    ) -> tuple[float, PValue]:
        """The law's own result, or that with dispersion if it is the weaker evidence."""
        found, known, rows = self.dispersion, sample.known_dispersion, sample.rows
        if statistic and known is not None and known > 1:
            return statistic / known, max(pvalue, self._chi_tail(statistic / known))
        if not statistic or known is not None or found is None or rows is None:
            return statistic, pvalue
        test, sizes = self, sample.sizes[self.cells]
        y = sample.events[None, self.cells] / sizes
        if found.pooled > 1:
            # Larger litters, and higher rates, are the more dispersed.
            shares = ratio(rows.weights, sample.sizes[rows.cells])
            typical = totals(shares * rows.sizes, rows.cells, len(sample.y))[self.cells]
            implied = 1 + found.correlation * sample.pairs(typical, self._fits(y)[0][0])
            factors = np.maximum(implied, found.pooled)
            test = replace(self, null=replace(self.null, weights=self.null.weights / factors))
            inner, outer = test._fits(y)
            gaps = _gaps(inner, outer)[0]
            statistic = float(
                ratio(gaps * sizes, sample.unit_variance(inner[0])) @ (gaps / factors)
            )
        scaled, df = (
            statistic / np.float64(min(found.pooled, 1)),
            max(found.df, LEAST_DISPERSION_DF),
        )

        def tail(levels: IntArray) -> FloatArray:
            gained = self._df(levels)
            return np.where(gained > 0, special.fdtrc(gained, df, scaled / gained), 0)

        return statistic, max(pvalue, test.null.mixture(tail) if statistic else PValue(1.0))

    def _flipping_clusters(self, sample: CellData) -> tuple[float, PValue]:
        """The wild cluster bootstrap: a random sign for each cluster's residuals from the null.

        The statistic is the sum of squares, over the noise in a cell's weighted mean.
        """
        rows, null, unit = sample.rows, self.null, unit_of(sample.y)
        assert rows is not None
        if rows.cluster_count < 2:
            raise EstimationError("A test needs two clusters or more.")
        origin = sample.y[self.cells[0]] / unit
        tables = rows.cluster_tables(rows.y / unit - origin, len(sample.y))
        weights, sums = (table[:, self.cells] / rows.weights.sum() for table in tables)
        whole = weights.sum(axis=0)
        y = (sums.sum(axis=0) / whole)[None]
        fitted = np.broadcast_to(self._fits(y)[0], y.shape)[0]
        # A cluster pulls the fit toward itself, by its share of the level set.
        levels = np.unique(fitted, return_inverse=True)[1]
        shares = np.array([np.bincount(levels, row) for row in weights]) / np.bincount(
            levels, whole
        )
        effects = ratio(sums - weights * fitted, np.sqrt(1 - shares[:, levels])) / whole
        observed, noise = self._squares(y)[0], (effects * effects).sum(axis=0) @ null.weights
        if not observed:
            return 0.0, PValue(1.0)

        def simulate(count: int) -> FloatArray:
            return self._squares(null.rng.choice([-1.0, 1.0], (count, len(effects))) @ effects)

        return float(observed / noise * null.cells), null.simulated(simulate, observed)

    def _fits(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The fits to each row of ``y`` under the null hypothesis and under the alternative."""
        fit = self.null.project(y)
        if not self.trend:
            return fit, y
        mean = np.average(y, axis=1, weights=self.null.weights, keepdims=True)
        return mean, fit

    def _squares(self, y: FloatArray) -> FloatArray:
        centred = y - y[:, [self.null.weights.argmax()]]
        scale = np.abs(centred).max(axis=1, keepdims=True)
        return _gaps(*self._fits(centred), scale) ** 2 @ self.null.weights

    def _chi_tail(self, statistic: float) -> PValue:
        def tail(levels: IntArray) -> FloatArray:
            df = self._df(levels)
            return np.where(df > 0, special.chdtrc(df, statistic), 0)

        return self.null.mixture(tail)

    def _df(self, levels: IntArray) -> IntArray:
        return levels - 1 if self.trend else self.null.cells - levels


def _gaps(inner: FloatArray, outer: FloatArray, scale: FloatArray | None = None) -> FloatArray:
    """The differences, without those of rounding: a statistic of exactly 0 has a p-value of 1."""
    gaps = outer - inner
    return np.where(np.abs(gaps) > _ROUNDING * (inner if scale is None else scale), gaps, 0)
