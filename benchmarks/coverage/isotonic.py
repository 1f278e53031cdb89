"""Coverage and width of block limits on grids and chains."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

import rootn as rn
from benchmarks.harness import Row, rate
from rootn.runtime.errors import quiet

GRID = rn.Order.grid((5, 5))
HEIGHT = np.add.outer(np.arange(5.0), np.arange(5.0))
# The rise from a cell to the next, in standard errors of a cell's mean.
SLOPES = {"flat": 0.0, "nearly flat": 0.25, "steps of 1 se": 1.0, "steep": 5.0}
UNEQUAL = np.random.default_rng(0).integers(2, 31, (5, 5))
THREEFOLD = np.random.default_rng(1).choice([1.0, 3.0], (5, 5))
HOLES = np.random.default_rng(2).random((5, 5)) < 0.3


@dataclass(frozen=True)
class Case:
    truth: np.ndarray
    fit: Callable


@dataclass(frozen=True)
class Outcome:
    lowest: float
    joint: float
    width: float


def simulate(case: Case, reps: int, seed: int = 0, band: bool = True) -> Outcome:
    """The lowest coverage of any element's interval, the band's coverage, and the mean width."""
    rng, truth = np.random.default_rng(seed), case.truth.ravel()
    hits, joint, width = np.zeros(truth.size), 0, 0.0
    with quiet():  # A flagged fit counts as any other.
        for _ in range(reps):
            fit = case.fit(rng)
            low, high = fit.conf_int().reshape(-1, 2).T
            hits += (low <= truth) & (truth <= high)
            width += np.mean(high - low)
            if band:
                low, high = fit.conf_band().reshape(-1, 2).T
                joint += np.all((low <= truth) & (truth <= high))
    return Outcome(hits.min() / reps, joint / reps if band else np.nan, width / reps)


def pointwise(case: Case, reps: int) -> Outcome:
    return simulate(case, reps, band=False)


def at_least(task: str, share: float, least: float) -> Row:
    """A simulated proportion, with no allowance for its Monte Carlo error."""
    return Row(task, f"{100 * share:.1f}%", f"≥ {100 * least:g}%", share >= least)


def at_most(task: str, share: float, most: float) -> Row:
    return Row(task, f"{100 * share:.1f}%", f"≤ {100 * most:g}%", share <= most)


def width_against(task: str, width: float, other: float, most: float) -> Row:
    return Row(task, f"{width / other:.3f}×", f"≤ {most:g}×", width / other <= most)


def worst(name: str, cases: list[Case], reps: int) -> Iterator[Row]:
    yield from report(name, [simulate(case, reps, seed) for seed, case in enumerate(cases)], reps)


def report(name: str, outcomes: list[Outcome], reps: int) -> Iterator[Row]:
    yield rate(f"{name}: lowest interval", min(one.lowest for one in outcomes), reps, least=0.94)
    yield rate(f"{name}: band", min(one.joint for one in outcomes), reps, least=0.94)


def replicated(slope: float, counts=10, sd=1.0, empty=False) -> Case:
    counts, truth = np.broadcast_to(counts, (5, 5)).ravel(), slope * HEIGHT / np.sqrt(10)
    cells = np.repeat(np.arange(25), counts)
    mean, sd, weights = (np.broadcast_to(v, (5, 5)).ravel()[cells] for v in (truth, sd, 1 - empty))
    table = {"a": cells // 5, "b": cells % 5}
    return Case(
        truth,
        lambda rng: rn.isotonic("y ~ a + b", table | {"y": rng.normal(mean, sd)}, weights=weights),
    )


def binomial(truth: np.ndarray, trials=10) -> Case:
    return Case(truth, lambda rng: rn.isotonic(GRID, rng.binomial(trials, truth), trials=trials))


def rates(truth: np.ndarray, exposure=1.0) -> Case:
    return Case(
        truth, lambda rng: rn.isotonic(GRID, rng.poisson(truth * exposure), exposure=exposure)
    )


def unreplicated(order, truth: np.ndarray, sd=1.0) -> Case:
    return Case(truth, lambda rng: rn.isotonic(order, rng.normal(truth, sd)))


def chains(sd) -> list[Case]:
    order, x = rn.Order.chain(1000), np.linspace(0, 1, 1000)
    return [unreplicated(order, rise * x, sd) for rise in (0, 0.5, 3000)]


def own_t_width(count: int = 10) -> float:
    mean_sd = stats.chi.mean(count - 1) / np.sqrt(count - 1)
    return 2 * stats.t.ppf(0.975, count - 1) * mean_sd / np.sqrt(count)


def narrowing(small: int, factor: int) -> float:
    def width(size: int, reps: int) -> float:
        order, rng = rn.Order.chain(size), np.random.default_rng(0)
        truth = np.linspace(0, 1, size) ** 2
        fits = (rn.isotonic(order, rng.normal(truth, 0.3)) for _ in range(reps))
        return np.mean([np.diff(fit.conf_int()).mean() for fit in fits])

    return width(small, 100) / width(small * factor, 1)


def run(quick: bool) -> Iterator[Row]:
    reps = 150 if quick else 1000
    equal = {name: simulate(replicated(slope), reps) for name, slope in SLOPES.items()}
    yield from report("5×5, 10 a cell", list(equal.values()), reps)
    for name, most in (("flat", 0.6), ("steep", 1.2)):
        ratio = equal[name].width / own_t_width()
        yield Row(
            f"5×5, {name}: width against a cell's t", f"{ratio:.2f}", f"≤ {most}", ratio <= most
        )
    designs = {
        "5×5, 2 to 30 a cell": {"counts": UNEQUAL},
        "5×5, sd 1 or 3": {"sd": THREEFOLD},
        "5×5, 2 to 30 a cell, sd 1 or 3": {"counts": UNEQUAL, "sd": THREEFOLD},
        "5×5 with empty cells": {"empty": HOLES},
    }
    for name, design in designs.items():
        yield from worst(name, [replicated(slope, **design) for slope in (0, 0.25, 5)], reps)
    shares = [0.3 + 0 * HEIGHT, 0.3 + 0.01 * HEIGHT, 0.02 + 0.12 * HEIGHT]
    yield from worst("binomial, 10 a cell", [binomial(p) for p in shares], reps)
    trials = UNEQUAL * ~HOLES
    yield from worst("binomial, unequal and empty", [binomial(p, trials) for p in shares], reps)
    means = [3 + 0 * HEIGHT, 3 + 0.1 * HEIGHT, 0.5 + 4 * HEIGHT**2]
    yield from worst("rates", [rates(mean, UNEQUAL / 10) for mean in means], reps)
    spreads = {
        "1": 1.0,
        "rising 1 to 3": np.linspace(1, 3, 1000),
        "1, then 3": np.repeat([1, 3], 500),
    }
    for name, sd in spreads.items():
        yield from worst(f"chain of 1,000, sd {name}", chains(sd), reps * 3 // 5)
    gain = narrowing(100 if quick else 1000, 1000)
    yield Row("smooth chain, 1,000× the data: narrower by", f"{gain:.1f}×", "≥ 6×", gain >= 6)
