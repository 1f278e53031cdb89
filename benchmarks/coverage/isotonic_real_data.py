"""Coverage on litters, over-dispersed counts, clusters and skewed measurements, with no slack."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

import rootn as rn
from benchmarks.coverage.isotonic import Case, at_least, at_most, pointwise, width_against
from benchmarks.coverage.isotonic_tests import rejections
from benchmarks.harness import Row

RISKS = {"flat": np.full(6, 0.3), "rising": special.expit(np.linspace(-2, 1, 6))}
UNEVEN = np.geomspace(2, 40, 8).round().astype(int)
LITTERS = {"8 litters of 12": [12] * 8, "4 litters of 50": [50] * 4, "litters of 2 to 40": UNEVEN}
# The mean width of release 0.1.0 on `normal_cells`, by `pointwise` with 4,000 replications.
RELEASED_NORMAL_WIDTHS = {0.0: 1.1094, 3.0: 1.5280}


def litters(sizes, correlation: float, risks: np.ndarray, named=False, **options) -> Case:
    """Beta-binomial litters at each dose: a row each, or if ``named`` a 0/1 row for each pup."""
    dose, trials = np.repeat(np.arange(6), len(sizes)), np.tile(sizes, 6)
    litter = np.repeat(np.arange(len(dose)), trials)

    def fit(rng):
        chances = risks[dose]
        if correlation:
            precision = 1 / correlation - 1
            chances = rng.beta(precision * chances, precision * (1 - chances))
        if named:
            table = {"dose": dose[litter], "y": rng.random(len(litter)) < chances[litter]}
            return rn.isotonic("y ~ dose", table, cluster=litter)
        table = {"dose": dose, "y": rng.binomial(trials, chances)}
        return rn.isotonic("y ~ dose", table, trials=trials, **options)

    return Case(risks, fit)


def counts(cells: int, each: int, size: float, rise: float, named=False, **options) -> Case:
    """Negative binomial counts of this ``size``, Poisson if it is 0, with means about 20."""
    x, truth = np.repeat(np.arange(cells), each), 20 * rise ** np.linspace(-0.5, 0.5, cells)
    options |= {"cluster": np.arange(len(x))} if named else {}

    def fit(rng):
        means = truth[x] * (rng.gamma(size, 1 / size, len(x)) if size else 1)
        return rn.isotonic("y ~ x", {"x": x, "y": rng.poisson(means)}, exposure=1, **options)

    return Case(truth, fit)


def subjects(layout: str, rise: float, binary=False) -> Case:
    """Six doses, and rows that correlate 0.5 within a subject (on the probit scale, if 0/1)."""
    rows = {"crossed": [6] * 12, "nested": [5] * 36, "uneven": np.tile([2, 3, 5, 8, 14, 25], 6)}
    subject = np.repeat(np.arange(len(rows[layout])), rows[layout])
    dose = np.arange(len(subject)) % 6 if layout == "crossed" else subject // 6
    means = rise * (np.arange(6) - 2.5)

    def fit(rng):
        errors = rng.normal(size=subject.max() + 1)[subject] + rng.normal(size=len(subject))
        y = means[dose] + errors / np.sqrt(2)
        return rn.isotonic("y ~ x", {"x": dose, "y": y > 0 if binary else y}, cluster=subject)

    return Case(special.ndtr(means) if binary else means, fit)


def cells(truth: np.ndarray, each: int, draw) -> Case:
    """``draw(means, rng)`` gives the rows."""
    x = np.repeat(np.arange(len(truth)), each)
    return Case(truth, lambda rng: rn.isotonic("y ~ x", {"x": x, "y": draw(truth[x], rng)}))


def lognormal(means, rng, sigma=1.0):
    return means * rng.lognormal(-(sigma**2) / 2, sigma, len(means))


def spend(means, rng):
    """5% buy, and their amounts are lognormal."""
    return lognormal(means / 0.05, rng, 1.3) * (rng.random(len(means)) < 0.05)


def normal_cells(rise: float) -> Case:
    return cells(rise * np.arange(5), 10, lambda means, rng: rng.normal(means))


def dispersed_designs() -> dict[str, tuple[list[Case], float]]:
    """Each design's truths, and the least coverage."""
    designs = {}
    for name, correlation, least in [
        ("8 litters of 12", 0.1, 0.94),
        ("8 litters of 12", 0.2, 0.94),
        ("4 litters of 50", 0.1, 0.94),
        ("litters of 2 to 40", 0.2, 0.94),
        ("litters of 2 to 40", 0.05, 0.925),
    ]:
        cases = [litters(LITTERS[name], correlation, RISKS["rising"])]
        if correlation == 0.2:
            cases.append(litters(LITTERS[name], correlation, RISKS["flat"]))
        designs[f"{name}, correlation {correlation}"] = cases, least
    for name, shape, sizes in [("6 × 6", (6, 6), (2, 5, 20)), ("chain of 30", (30, 1), (5, 30))]:
        for size in sizes:
            cases = [counts(*shape, size, rise) for rise in ((1, 8) if size == 5 else (8,))]
            designs[f"{name} counts of size {size}"] = cases, 0.94 if size <= 5 else 0.925
    designs["chain of 30 counts of size 5, rising 100-fold"] = [counts(30, 1, 5, 100)], 0.94
    return designs


def clustered_designs() -> dict[str, tuple[list[Case], float]]:
    designs = {
        f"cluster=: {name}, correlation 0.2": (
            [litters(sizes, 0.2, RISKS["rising"], named=True)],
            0.94,
        )
        for name, sizes in LITTERS.items()
    }
    designs["cluster=: 6 × 6 counts of size 2"] = [counts(6, 6, 2, 8, named=True)], 0.94
    designs["cluster=: 0/1 rows, crossed"] = [subjects("crossed", 0.1, binary=True)], 0.94
    for layout in ("crossed", "nested", "uneven"):
        cases = [subjects(layout, 0 if layout == "crossed" else 2)]
        designs[f"cluster=: measurements, {layout}"] = cases, 0.933
    return designs


def skewed_designs() -> dict[str, tuple[list[Case], float]]:
    tiers = [cells(rise ** np.arange(5), 200, spend) for rise in (1.0, 2.0)]
    return {
        "five tiers of 200, of whom 5% buy": (tiers, 0.935),
        "five steep lognormal cells of 20": ([cells(3.0 ** np.arange(5), 20, lognormal)], 0.92),
        "three flat lognormal triplicates": ([cells(np.ones(3), 3, lognormal)], 0.935),
    }


def prices(reps: int) -> Iterator[Row]:
    """``dispersion=1`` gives the limits of release 0.1.0."""
    designs = {name: partial(litters, sizes, 0, RISKS["rising"]) for name, sizes in LITTERS.items()}
    designs |= {"6 × 6": partial(counts, 6, 6, 0, 8), "chain of 30": partial(counts, 30, 1, 0, 8)}
    for name, design in designs.items():
        width, exact = (pointwise(design(dispersion=d), reps // 4).width for d in (None, 1))
        yield width_against(
            f"{name}, no dispersion: width against dispersion=1", width, exact, 1.25
        )
    for rise, released in RELEASED_NORMAL_WIDTHS.items():
        width = pointwise(normal_cells(rise), reps).width
        name = f"normal cells of 10, steps of {rise:g}: width against 0.1.0"
        yield width_against(name, width, released, 1.12)


def sizes_of_tests(reps: int) -> Iterator[Row]:
    designs = {
        f"{name}{', named' * named}": litters(sizes, 0.2, RISKS["flat"], named)
        for name, sizes in LITTERS.items()
        for named in (False, True)
    }
    designs |= {"6 × 6 counts": counts(6, 6, 2, 1), "chain of 30 counts": counts(30, 1, 5, 1)}
    designs |= {f"subjects, {layout}": subjects(layout, 0) for layout in ("crossed", "uneven")}
    tests = ["test_trend", "test_order"]
    for name, case in designs.items():
        samples = reps if "litters" in name else reps // 2
        for test, count in zip(tests, rejections(case.fit, tests, samples, 99), strict=True):
            yield at_most(f"{test}: {name}", count / samples, 0.07)


def run(quick: bool) -> Iterator[Row]:
    reps = 400 if quick else 4000
    for designs in (dispersed_designs(), clustered_designs(), skewed_designs()):
        for name, (cases, least) in designs.items():
            yield at_least(name, min(pointwise(case, reps).lowest for case in cases), least)
    yield from prices(reps)
    yield from sizes_of_tests(reps)
