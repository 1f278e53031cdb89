"""The bootstrap of rows, and Efron's bias-corrected and accelerated (BCa) interval."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np
from scipy.special import ndtr, ndtri

from rootn.data.options import check_integer
from rootn.runtime.arrays import FloatArray
from rootn.runtime.errors import EstimationError, RootnError, warn
from rootn.runtime.limits import REPLICATIONS
from rootn.runtime.runner import replicate
from rootn.runtime.seeds import Rng, entropy

OPTIONS = ("reps", "rng", "n_jobs")
"""Those of `resample`, which the user may give."""

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Resamples(Generic[_Result]):
    """The results of the resamples that had one, and how many did not."""

    results: list[_Result]
    failed: int


def resample(
    statistic: Callable[[FloatArray], _Result],
    counts: FloatArray,
    *,
    reps: int = 999,
    rng: Rng = None,
    n_jobs: int = 1,
) -> Resamples[_Result]:
    """``statistic`` of the rows' counts in each resample. ``counts`` are those observed."""
    reps = check_integer(reps, "reps", least=19, limit=REPLICATIONS)
    task = partial(_once, statistic, counts)
    outcomes = replicate(task, reps, seed=entropy(rng), n_jobs=n_jobs, label="Bootstrap")
    results = [outcome for outcome in outcomes if outcome is not None]
    return Resamples(results, reps - len(results))


def draw_counts(counts: FloatArray, rng: np.random.Generator) -> FloatArray:
    total = counts.sum()
    return rng.multinomial(int(total), counts / total).astype(np.float64)


def subsample(counts: FloatArray, rng: np.random.Generator, size: int = 3000) -> FloatArray | None:
    """Counts for about ``size`` of many rows, to search on first; None if the rows are few."""
    if len(counts) <= 3 * size:
        return None
    if counts.max() == 1:
        rows = rng.integers(len(counts), size=size)
    else:
        rows = np.searchsorted(counts.cumsum(), counts.sum() * rng.random(size))
    drawn = np.zeros(len(counts))
    np.add.at(drawn, rows, 1)
    return drawn


def tolerate_failures(resamples: Resamples[_Result], level: float) -> None:
    """Refuse an interval whose tail could consist wholly of resamples without an estimate."""
    reps = resamples.failed + len(resamples.results)
    message = f"{resamples.failed} of {reps} bootstrap resamples had no estimate"
    if resamples.failed > reps * (1 - level) / 2:
        raise EstimationError(f"{message}, too many for an interval. Use another method=.")
    if resamples.failed:
        warn(f"{message}; the interval rests on the others.")


class Bca:
    """One function's resampled values, with their bias and acceleration."""

    def __init__(
        self, draws: FloatArray, estimate: float, influence: FloatArray, counts: FloatArray
    ) -> None:
        """``influence`` is each row's, in any unit; its skewness gives the acceleration."""
        self._draws = np.sort(draws)
        below = np.mean(draws < estimate) + np.mean(draws == estimate) / 2
        self._bias = ndtri(np.clip(below, 1 / len(draws), 1 - 1 / len(draws)))
        with np.errstate(all="ignore"):
            influence = influence / np.abs(influence).max()
            skewness = counts @ influence**3 / (counts @ influence**2) ** 1.5
        self._acceleration = np.nan_to_num(skewness / 6)

    def interval(self, level: float) -> tuple[float, float]:
        shifted = self._bias + ndtri((1 + level) / 2) * np.array([-1.0, 1.0])
        shares = ndtr(self._bias + shifted / np.maximum(1 - self._acceleration * shifted, 1e-9))
        ranks = (len(self._draws) + 1) * shares - 1
        ranks = np.array([np.floor(ranks[0]), np.ceil(ranks[1])]).clip(0, len(self._draws) - 1)
        low, high = self._draws[ranks.astype(int)]
        return float(low), float(high)

    def pvalue(self, value: float) -> float:
        """One less the lowest level whose interval holds the value. No interval reaches beyond
        the draws, and a value there gets the least p-value that they can show."""
        draws = self._draws
        if not draws[0] <= value <= draws[-1]:
            return 1 / (len(draws) + 1)
        ranks = np.array([draws.searchsorted(value, "right") + 1, draws.searchsorted(value)], float)
        moves = ndtri(ranks.clip(0.5, len(draws) + 0.5) / (len(draws) + 1)) - self._bias
        scores = moves / np.maximum(1 + self._acceleration * moves, 1e-9) - self._bias
        return float(min(1.0, 2 * ndtr(min(scores[0], -scores[1]))))


def _once(
    statistic: Callable[[FloatArray], _Result], counts: FloatArray, rng: np.random.Generator
) -> _Result | None:
    try:
        return statistic(draw_counts(counts, rng))
    except RootnError:
        return None
