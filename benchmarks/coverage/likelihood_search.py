"""No silent failure: `mle` against a heavy multistart on scipy's densities, in four units."""

import warnings

import numpy as np
from scipy import optimize, special, stats

import rootn as rn
from benchmarks.harness import Row


def _mixture(x, w, a, s, b, t):
    if not 0.05 <= s / t <= 20:
        return np.array(-np.inf)
    first, second = stats.norm._logpdf((x - a) / s), stats.norm._logpdf((x - b) / t)
    return np.logaddexp(first + np.log(w / s), second + np.log((1 - w) / t))


def _inflated(x, pi, mu):
    return np.log(pi * (x == 0) + (1 - pi) * np.exp(stats.poisson._logpmf(x, mu)))


def _density(name, located=False, region=lambda *shapes: True):
    """Scipy's own formula, without its costly argument checks."""
    law = getattr(stats, name)

    def logpdf(x, *theta):
        *shapes, loc, scale = theta if located else (*theta[:-1], 0, theta[-1])
        z, (lower, upper) = (x - loc) / scale, law._get_support(*map(np.float64, shapes))
        if not region(*shapes) or z.min() < lower or z.max() > upper:
            return np.array(-np.inf)
        return law._logpdf(z, *(np.full_like(z, shape) for shape in shapes)) - np.log(scale)

    return logpdf


# Each family's log density, true parameters, their kinds (real, location, positive, scale, share),
# and what is held.
FAMILIES = {
    "norm": (_density("norm", True), (1, 2), "ls", {}),
    "lognorm": (_density("lognorm"), (0.7, 2), "ps", {}),
    "expon": (_density("expon"), (2,), "s", {}),
    "gamma": (_density("gamma"), (2.5, 2), "ps", {}),
    "weibull_min": (_density("weibull_min"), (1.5, 2), "ps", {}),
    "fisk": (_density("fisk"), (3, 2), "ps", {}),
    "beta": (stats.beta._logpdf, (2, 3), "pp", {}),
    "t": (_density("t", True, lambda df: 0.05 < df < 1e6), (3, 1, 2), "pls", {}),
    "cauchy": (_density("cauchy", True), (1, 2), "ls", {}),
    "logistic": (_density("logistic", True), (1, 2), "ls", {}),
    "gumbel_r": (_density("gumbel_r", True), (1, 2), "ls", {}),
    "genextreme": (_density("genextreme", True, lambda c: -10 < c < 1), (-0.1, 1, 2), "rls", {}),
    "genpareto": (_density("genpareto", False, lambda c: c > -1), (0.2, 2), "rs", {"loc": 0}),
    "poisson": (stats.poisson._logpmf, (3,), "p", {}),
    "geom": (stats.geom._logpmf, (0.3,), "u", {}),
    "bernoulli": (stats.bernoulli._logpmf, (0.3,), "u", {}),
    "binom": (lambda x, p: stats.binom._logpmf(x, 10, p), (0.3,), "u", {"n": 10}),
    "nbinom": (lambda x, n, p: stats.nbinom._logpmf(x, min(n, 1e6), p), (2, 0.3), "pu", {}),
    "zero_inflated_poisson": (_inflated, (0.3, 3), "up", {}),
    "normal_mixture": (_mixture, (0.4, 0, 1, 3, 1.5), "ulsls", {}),
}


def draw(name, size, rng):
    _, truth, kinds, held = FAMILIES[name]
    if name == "normal_mixture":
        first = rng.random(size) < truth[0]
        return np.where(first, rng.normal(*truth[1:3], size), rng.normal(*truth[3:], size))
    if name == "zero_inflated_poisson":
        return rng.poisson(truth[1], size) * (rng.random(size) >= truth[0])
    shapes = [value for value, kind in zip(truth, kinds, strict=True) if kind not in "ls"]
    place = {
        {"l": "loc", "s": "scale"}[k]: v for v, k in zip(truth, kinds, strict=True) if k in "ls"
    }
    trials = [held["n"]] if "n" in held else []
    return getattr(stats, name).rvs(*trials, *shapes, **place, size=size, random_state=rng)


def multistart(name, x, starts, rng):
    """The highest log-likelihood from many simplex searches, scattered widely around the truth."""
    logpdf, truth, kinds, _ = FAMILIES[name]
    positive, share = np.isin(list(kinds), ["p", "s"]), np.isin(list(kinds), ["u"])

    def cost(z):
        value = -np.sum(
            logpdf(x, *np.where(positive, np.exp(z), np.where(share, special.expit(z), z)))
        )
        return value if np.isfinite(value) else 1e300

    centre = np.where(positive, np.log(truth), np.where(share, special.logit(truth), truth))
    located = np.isin(list(kinds), ["l"])
    ends = []
    for _ in range(starts):
        start = np.where(located, rng.choice(x, len(kinds)), centre + rng.normal(size=len(kinds)))
        start = start if cost(start) < 1e300 else centre
        ends.append(optimize.minimize(cost, start, method="Nelder-Mead", tol=1e-2))
    best = min(ends, key=lambda end: end.fun).x
    return -optimize.minimize(
        cost, best, method="Nelder-Mead", tol=1e-9, options={"maxfev": 3000}
    ).fun


def shortfalls(name, x, best):
    """For each change of units, the fit (None if refused) and its shortfall from ``best``."""
    logpdf, _, kinds, held = FAMILIES[name]
    units = [(1, 0)] + [(1e-8, 0), (1e8, 0)] * ("s" in kinds) + [(1, 1e9)] * ("l" in kinds)
    for factor, shift in units:
        try:
            fit = rn.mle(name, x * factor + shift, fixed=held)
        except rn.EstimationError:
            yield None, np.nan
            continue
        back = {"l": lambda v, f=factor, s=shift: (v - s) / f, "s": lambda v, f=factor: v / f}
        theta = [
            back.get(kind, float)(value) for value, kind in zip(fit.params, kinds, strict=True)
        ]
        yield fit, best - np.sum(logpdf(x, *theta))


def run(quick):
    fits = flagged = missed = 0
    with warnings.catch_warnings(action="ignore"):
        for index, (name, (_, truth, kinds, _)) in enumerate(FAMILIES.items()):
            silent = marked = total = 0
            for sample in range(8 if quick else 50):
                rng = np.random.default_rng([index, sample])
                x = draw(name, 100, rng)
                x = x + 1e9 - 1e9 if "l" in kinds else x  # Rounded, so that the shift is exact.
                best = multistart(name, x, 2 * len(truth) ** 2 - len(truth), rng)
                for fit, short in shortfalls(name, x, best):
                    flags = {"refused"} if fit is None else set(fit.flags)
                    flags -= {"multiple_optima"} if name == "normal_mixture" else set()
                    total, marked = total + 1, marked + bool(flags)
                    silent += not flags and not short <= 1e-6
            fits, flagged, missed = fits + total, flagged + marked, missed + silent
            if silent or marked:
                figure = f"{silent} of {total} ({marked} flagged)"
                yield Row(f"{name}: short of the maximum, unflagged", figure, "0", not silent)
    yield Row(
        "all families: short of the maximum, unflagged", f"{missed} of {fits}", "0", not missed
    )
    yield Row(
        "flagged or refused, pooled", f"{100 * flagged / fits:.1f}%", "≤ 5%", flagged <= 0.05 * fits
    )
