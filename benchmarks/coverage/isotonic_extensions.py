"""Adjustment for covariates, the dose that reaches a target, and the widths on long chains."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
from scipy import special

import rootn as rn
from benchmarks.coverage.isotonic import Case, at_least, pointwise, width_against
from benchmarks.harness import Row
from rootn.runtime.errors import quiet

ADJUSTED = {
    "chain of 50": {"size": 50},
    "chain of 500": {"size": 500},
    "chain of 500, flat": {"size": 500, "shape": "flat"},
    "200 points in 2-D": {"size": 200, "dimension": 2},
    "chain of 50, z jumps with f": {"size": 50, "shape": "jump"},
    "200 points in 2-D, z jumps with f": {"size": 200, "dimension": 2, "shape": "jump"},
    "chain of 100, flat, lognormal errors": {"size": 100, "shape": "flat", "skewed": True},
}
CURVES = {
    "logistic": lambda x: special.expit(6 * (x - 0.5)),
    "abrupt rise": lambda x: np.where(x < 0.5, 0.05, 0.95),
    "plateau": lambda x: 0.5 + np.minimum(x - 0.3, 0) + np.maximum(x - 0.7, 0),
}
# Where each curve is 0.5. All of a plateau must be covered.
CROSSINGS = {"logistic": (0.5, 0.5), "abrupt rise": (0.5, 0.5), "plateau": (0.3, 0.7)}
# Mean widths of release 0.1.0, by `pointwise` (4,000 and 1,000 replications) and `band_width` (40).
RELEASED_BINARY_WIDTHS = {100: 0.5663, 1000: 0.2907}
RELEASED_BAND_WIDTHS = {"0/1": 0.2053, "normal": 0.5643}


def covariate_design(rng, size: int, dimension=1, shape="linear"):
    """Points, a covariate that correlates 0.8 with their height, and the function."""
    x = rng.random((size, dimension))
    x = x[np.argsort(x[:, 0])]
    height = x.mean(axis=1)
    trend = 1.0 * (height > 0.5) if shape == "jump" else height
    noise = 0.2 if shape == "jump" else 0.75
    z = (trend - trend.mean()) / trend.std() + noise * rng.normal(size=size)
    return x, z / z.std(), {"linear": 2 * height, "flat": 0 * height, "jump": 3 * trend}[shape]


def adjusted(reps: int, skewed=False, **design) -> tuple[float, float]:
    """The coverage of b = 1, and the lowest of f at ten cells, over ten designs."""
    rng = np.random.default_rng(0)
    designs, hits = [covariate_design(rng, **design) for _ in range(10)], np.zeros(11)
    for x, z, f in islice(cycle(designs), reps):
        table = {f"x{axis}": values for axis, values in enumerate(x.T)}
        errors = rng.lognormal(size=len(z)) - np.exp(0.5) if skewed else rng.normal(size=len(z))
        formula = f"y ~ {' + '.join(table)}"
        with quiet():
            fit = rn.isotonic(formula, table | {"z": z, "y": f + z + errors}, adjust="z")
            cells = np.linspace(0, len(z) - 1, 10).astype(int)
            low, high = np.vstack([fit.adjustment.iloc[0, -2:], fit.predict_interval(x[cells])]).T
        truth = np.append(1, f[cells] + z.mean())
        hits += (low <= truth) & (truth <= high)
    return hits[0] / reps, hits[1:].min() / reps


def inverted(curve: str, doses: int, trials: int, reps: int) -> tuple[float, float, float]:
    """The coverage of the ED50, and its mean width within [0, 1]: its own, and from the band."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, doses)
    hits, widths, (first, last) = 0, [], CROSSINGS[curve]
    for rep in range(reps):
        table = {"x": x, "y": rng.binomial(trials, CURVES[curve](x))}
        with quiet():
            fit = rn.isotonic("y ~ x", table, trials=trials)
            found = fit.inverse(0.5)
            hits += found.conf_low <= first and last <= found.conf_high
            if rep % 8 == 0:  # Widths vary little.
                low, high = fit.conf_band().T
                banded = x[low > 0.5].min(initial=1) - x[high < 0.5].max(initial=0)
                widths.append([min(found.conf_high, 1) - max(found.conf_low, 0), banded])
    return hits / reps, *np.mean(widths, axis=0)


def binary_chain(size: int, flat: float | None = None) -> Case:
    order = rn.Order.chain(size)
    truth = special.expit(np.linspace(-2, 2, size)) if flat is None else np.full(size, flat)
    return Case(truth, lambda rng: rn.isotonic(order, rng.random(size) < truth))


def normal_chain(size: int, rise: float = 2.0) -> Case:
    order, truth = rn.Order.chain(size), np.linspace(0, rise, size)
    return Case(truth, lambda rng: rn.isotonic(order, rng.normal(truth)))


def band_width(case: Case, reps: int) -> tuple[float, float]:
    """The band's coverage and mean width."""
    rng, hits, width = np.random.default_rng(0), 0, 0.0
    for _ in range(reps):
        low, high = case.fit(rng).conf_band().T
        hits += np.all((low <= case.truth) & (case.truth <= high))
        width += np.mean(high - low)
    return hits / reps, width / reps


def long_chain(reps: int, size: int = 20_000) -> float:
    rng, case = np.random.default_rng(0), normal_chain(size, 0)
    places = np.linspace(0, size - 1, 11).round()
    limits = np.array([case.fit(rng).predict_interval(places) for _ in range(reps)])
    return ((limits[..., 0] <= 0) & (limits[..., 1] >= 0)).mean(axis=0).min()


def narrower(reps: int) -> Iterator[Row]:
    for size, released in RELEASED_BINARY_WIDTHS.items():
        name, smooth = f"0/1 chain of {size:,}", pointwise(binary_chain(size), reps)
        yield at_least(f"{name}, smooth", smooth.lowest, 0.94)
        yield width_against(f"{name}, smooth: width against 0.1.0", smooth.width, released, 0.92)
        yield at_least(f"{name}, flat", pointwise(binary_chain(size, 0.3), reps).lowest, 0.94)
    for kind, case in (("0/1", binary_chain(10_000)), ("normal", normal_chain(10_000))):
        name, (covered, width) = f"band, {kind} chain of 10,000", band_width(case, reps)
        yield at_least(name, covered, 0.94)
        yield width_against(f"{name}: width against 0.1.0", width, RELEASED_BAND_WIDTHS[kind], 0.94)
    yield at_least("flat normal chain of 20,000, at 11 places", long_chain(reps // 2), 0.94)


def run(quick: bool) -> Iterator[Row]:
    reps = 200 if quick else 4000
    for name, design in ADJUSTED.items():
        for target, share in zip("bf", adjusted(reps, **design), strict=True):
            yield at_least(f"adjust=, {name}: {target}", share, 0.935)
    for curve, doses, trials in [
        ("logistic", 6, 20),
        ("logistic", 200, 1),
        ("logistic", 1000, 1),
        ("abrupt rise", 6, 20),
        ("plateau", 200, 1),
    ]:
        name = f"inverse, {doses:,} doses × {trials}, {curve}"
        covered, width, banded = inverted(curve, doses, trials, reps)
        yield at_least(name, covered, 0.95)
        if curve == "logistic":
            yield width_against(f"{name}: width against the band's", width, banded, 0.9)
    yield from narrower(reps)
