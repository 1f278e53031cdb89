"""A row of the atlas, and how it is measured.

The floors allow for Monte Carlo error already, so no slack is added. A refusal, and an interval
without limits (NaN), count as misses.
"""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import rootn as rn
from benchmarks.harness import Row

REPLICATIONS, QUICK_REPLICATIONS = 4000, 200
WIDTHS_COMPARED = 200
"""A median width is taken from this many of the samples."""


@dataclass(frozen=True)
class Parameter:
    """A parameter's truth is tested, which is quicker than finding its limits."""

    name: str
    truth: float

    def miss(self, fit: Any) -> int:
        """0 if the interval covers, 1 if it lies above the truth, and -1 if below."""
        if fit.test({self.name: self.truth}).pvalue >= 0.05:
            return 0
        return 1 if fit.params[fit.names.index(self.name)] > self.truth else -1

    def limits(self, fit: Any, **options: Any) -> Sequence[float]:
        return fit.conf_int(terms=self.name, **options)[0]


@dataclass(frozen=True)
class Quantity:
    """Anything else. ``limits(fit, **options)`` gives its two limits."""

    name: str
    truth: float
    limits: Callable[..., Sequence[float]]

    @classmethod
    def derived(cls, name: str, function: Callable[..., float], **truth: float) -> "Quantity":
        def limits(fit: Any, **options: Any) -> Sequence[float]:
            derived = fit.derive(function, **options)
            return derived.conf_low, derived.conf_high

        return cls(name, function(truth), limits)

    def miss(self, fit: Any) -> int:
        low, high = self.limits(fit)
        return 0 if low <= self.truth <= high else 1 if low > self.truth else -1


@dataclass(frozen=True)
class Width:
    """A bound on the median ratio of the default's width to that of ``limits(fit, quantity)``."""

    of: str
    most: float
    limits: Callable[[Any, Any], Sequence[float]]
    in_logs: Sequence[str] = ()
    """The positive quantities, whose width is that of their logarithm."""

    @classmethod
    def against(cls, method: str, most: float, in_logs: Sequence[str] = ()) -> "Width":
        return cls(method, most, lambda fit, each: each.limits(fit, method=method), in_logs)


@dataclass(frozen=True)
class Setting:
    name: str
    fit: Callable[[np.random.Generator], Any]
    """Draws a sample, and fits it."""
    quantities: Sequence[Parameter | Quantity]
    least: float
    """In percent, as are the next two."""
    most: float = 100.0
    tail: float = 100.0
    """The most that may miss on one side."""
    width: Width | None = None
    """Of the first quantity, or of all if there is a bound on the tails."""
    floors: Mapping[str, float] = field(default_factory=dict)
    """For quantities whose floor is not ``least``."""

    def fits(self, reps: int) -> Iterator[Any]:
        """None for a refusal. The seeds come from the name, so that nobody picks them."""
        for rep in range(reps):
            try:
                yield self.fit(np.random.default_rng([zlib.crc32(self.name.encode()), rep]))
            except rn.RootnError:
                yield None

    def misses(self, reps: int) -> np.ndarray:
        """(reps, quantities): each `miss`, or 2 for a refusal."""
        with warnings.catch_warnings(action="ignore", category=rn.FitWarning):
            return np.array([[_miss(q, fit) for q in self.quantities] for fit in self.fits(reps)])

    def widths(self, quantity: Parameter | Quantity, reps: int) -> float:
        assert self.width is not None
        ratios = []
        with warnings.catch_warnings(action="ignore"):
            for fit in filter(None, self.fits(reps)):
                own, other = quantity.limits(fit), self.width.limits(fit, quantity)
                scale = np.log if quantity.name in self.width.in_logs else np.asarray
                ratios.append(np.ptp(scale(own)) / np.ptp(scale(other)))
        return float(np.nanmedian(ratios))

    def rows(self, reps: int) -> Iterator[Row]:
        for index, (quantity, misses) in enumerate(
            zip(self.quantities, self.misses(reps).T, strict=True)
        ):
            covered, above, below, refused = (100 * np.mean(misses == k) for k in (0, 1, -1, 2))
            least = self.floors.get(quantity.name, self.least)
            figure = f"{covered:.1f}% (misses {above:.1f} above, {below:.1f} below"
            figure += f", {refused:.1f} refused)" if refused else ")"
            target = f"{least:g}–{self.most:g}%" if self.most < 100 else f"≥ {least:g}%"
            target += f", each tail ≤ {self.tail:g}%" * (self.tail < 100)
            met = least <= covered <= self.most and max(above, below) <= self.tail
            if self.width is not None and (index == 0 or self.tail < 100):
                ratio = self.widths(quantity, min(reps, WIDTHS_COMPARED))
                figure += f"; {ratio:.2f}× the width of {self.width.of}"
                target, met = f"{target}; ≤ {self.width.most:g}×", met and ratio <= self.width.most
            yield Row(f"{self.name}: {quantity.name}", figure, target, bool(met))


def measure(settings: Sequence[Setting], quick: bool) -> Iterator[Row]:
    """What a module's ``run(quick)`` yields."""
    for setting in settings:
        yield from setting.rows(QUICK_REPLICATIONS if quick else REPLICATIONS)


def _miss(quantity: Parameter | Quantity, fit: Any) -> int:
    try:
        return 2 if fit is None else quantity.miss(fit)
    except rn.RootnError:
        return 2
