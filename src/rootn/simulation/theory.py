"""Asymptotic theory against a study's results: rates of convergence, and limit laws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.arrays import as_floats
from rootn.data.options import check_choice, check_number
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import InputError
from rootn.simulation.record import Cell

if TYPE_CHECKING:
    import pandas as pd

TERM_RATES = ("rmse", "empirical_se", "reported_se", "width")
"""The measures of each term that shrink with n."""
_LIMIT_DRAWS = 20_000


def rates(table: "pd.DataFrame", measure: str) -> "pd.DataFrame":
    import pandas as pd

    keys = ["estimator", "term"] if measure in TERM_RATES else ["estimator"]
    rows = []
    for key, group in table.drop_duplicates([*keys, "n"]).groupby(keys, sort=False):
        rate, error = _slope(*group[["n", measure, f"{measure}_se"]].to_numpy(np.float64).T)
        rows.append([*key, measure, rate, error])
    return pd.DataFrame(rows, columns=[*keys, "measure", "rate", "rate_se"])


def _slope(sizes: FloatArray, values: FloatArray, errors: FloatArray) -> tuple[float, float]:
    """Of log value on log n, by least squares. Sizes have their own samples, so are independent."""
    if not np.all((values > 0) & np.isfinite(values)):
        return np.nan, np.nan
    x, y, noise = np.log(sizes) - np.log(sizes).mean(), np.log(values), errors / values
    slope = x @ y / (x @ x)
    error = np.linalg.norm(x * noise) / (x @ x)
    if len(x) > 2:  # Where the points bend away from a line, the rate is that much less sure.
        residuals = y - y.mean() - slope * x
        error = np.maximum(error, np.sqrt(residuals @ residuals / (len(x) - 2) / (x @ x)))
    return float(slope), float(error)


@dataclass(frozen=True)
class AgainstLimit:
    """A statistic's sorted replications, and the law that they should approach."""

    estimator: str
    n: int
    term: str
    statistic: str
    values: FloatArray
    law: Any
    """A frozen distribution, or an array of draws."""

    def quantiles(self, levels: FloatArray) -> FloatArray:
        if isinstance(self.law, np.ndarray):
            return np.asarray(np.quantile(self.law, levels))
        return np.asarray(self.law.ppf(levels))

    def test(self) -> tuple[float, float]:
        """Kolmogorov and Smirnov's distance, and its p-value."""
        from scipy import stats

        if not self.values.size:
            return np.nan, np.nan
        if isinstance(self.law, np.ndarray):
            distance = _largest_gap(self.values, np.sort(self.law))
            size = self.values.size * self.law.size / (self.values.size + self.law.size)
            return distance, float(stats.kstwo.sf(distance, max(round(size), 1)))
        result = stats.ks_1samp(self.values, self.law.cdf)
        return float(result.statistic), float(result.pvalue)


def _largest_gap(first: FloatArray, second: FloatArray) -> float:
    points = np.r_[first, second]
    below = [np.searchsorted(sample, points, "right") / sample.size for sample in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def comparisons(
    cells: Sequence[Cell], law: Any, *, rate: float, measure: str | None, df: int | None
) -> list[AgainstLimit]:
    rate = check_number(rate, "rate", least=-10, most=10)
    if isinstance(law, str):
        check_choice(law, "law", ("normal", "chi2"))
    elif hasattr(law, "sample"):
        law = law.sample(_LIMIT_DRAWS, rng=0)
    if not isinstance(law, str) and not hasattr(law, "cdf"):
        law = as_floats(law, "law")
    found = []
    for cell in cells:
        with np.errstate(all="ignore"):
            statistics = list(_statistics(cell, law, rate, measure, df))
        for term, statistic, values, own_law in statistics:
            ordered = np.sort(values[~np.isnan(values)])
            found.append(AgainstLimit(cell.arm.name, cell.n, term, statistic, ordered, own_law))
    if not any(comparison.values.size for comparison in found):
        raise InputError(
            "The study holds nothing to compare with this law. The normal and χ² laws need "
            "standard errors; without them, give the limit of √n (estimate − truth) as law=."
        )
    return found


def _statistics(
    cell: Cell, law: Any, rate: float, measure: str | None, df: int | None
) -> Iterator[tuple[str, str, FloatArray, Any]]:
    """Each term, its statistic's name, the statistic and its law."""
    from scipy import stats

    terms, errors = cell.arm.terms, cell.deviations
    chi2, normal = (isinstance(law, str) and law == name for name in ("chi2", "normal"))
    if measure is not None or (chi2 and "kl" in cell.measures):
        if chi2 and not (df or terms):
            raise InputError("The χ² law needs df=, the number of parameters.")
        own = (
            stats.chi2(df or len(terms))
            if chi2
            else stats.norm()
            if normal
            else _by_term(law, 1)[0]
        )
        if measure is None:
            yield "", "2n K(truth, estimate)", 2 * cell.n * cell.measures["kl"], own
        else:
            yield "", measure, cell.measures[measure], own
        return
    if normal:
        name, values, law = "(estimate − truth) / se", errors / cell.std_errors, stats.norm()
    elif chi2:
        name, values, law = (
            "(estimate − truth)² / se²",
            (errors / cell.std_errors) ** 2,
            stats.chi2(1),
        )
    else:
        factor = {0.5: "√n", 1: "n"}.get(rate, f"n^{rate:g}")
        name, values = f"{factor} (estimate − truth)", float(cell.n) ** rate * errors
    for term, column, own in zip(terms, values.T, _by_term(law, len(terms)), strict=True):
        yield term, name, column, own


def _by_term(law: Any, terms: int) -> list[Any]:
    if not isinstance(law, np.ndarray):
        return [law] * terms
    if not law.ndim or len(law) < 2 or law[0].size != terms:
        raise InputError(
            f"Each draw of law must have {terms} values, but its shape is {law.shape}."
        )
    return list(law.reshape(len(law), terms).T)
