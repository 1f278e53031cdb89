"""What a band costs beside one coefficient's interval, and predictions beside statsmodels'."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import rootn as rn
from benchmarks.harness import Row, race, within

_DRAWS = {
    "norm": lambda mean, rng: np.log(mean) + rng.standard_normal(len(mean)),
    "bernoulli": lambda mean, rng: 1 * (rng.random(len(mean)) < mean / (3 + mean)),
    "poisson": lambda mean, rng: rng.poisson(mean),
    "gamma": lambda mean, rng: mean * rng.gamma(3, 1 / 3, len(mean)),
    "weibull_min": lambda mean, rng: mean * rng.weibull(2, len(mean)),
}
_PEERS = {
    "norm": lambda formula, table: smf.ols(formula, table).fit(use_t=False),
    "bernoulli": lambda formula, table: smf.glm(
        formula, table, family=sm.families.Binomial()
    ).fit(),
    "poisson": lambda formula, table: smf.glm(formula, table, family=sm.families.Poisson()).fit(),
}
_FORMULA = "y ~ x + z + w"
# Interpolated limits may differ from a single row's by this share of the interval's width.
_INTERPOLATION = 0.005


def run(quick):
    rows = 100_000 if quick else 1_000_000
    for family in _DRAWS:
        yield from _band(family, {"quantile": 0.1} if family == "weibull_min" else {})
    for family in _PEERS:
        yield _wald(family, rows)
    yield _scaling("poisson", rows, method="wald")
    yield _scaling("weibull_min", rows // 10, method="wald", quantile=0.1)
    yield _scaling("norm", rows // 10)
    yield _scaling("gamma", 1000, along_x=True)


def _rows(size, rng):
    return pd.DataFrame(rng.standard_normal((size, 3)), columns=["x", "z", "w"])


def _curve(size):
    return pd.DataFrame({"x": np.linspace(-2.5, 2.5, size), "z": 0.0, "w": 0.0})


def _table(family):
    table = _rows(200, rng := np.random.default_rng(0))
    return table.assign(y=_DRAWS[family](np.exp(1 + 0.4 * table["x"] - 0.2 * table["z"]), rng))


def _band(family, what):
    fit, new = rn.mle(rn.regression(_FORMULA, family), _table(family)), _curve(100)
    (one, _), (band, limits) = race(
        lambda: fit.conf_int(terms="x"), lambda: fit.predict_interval(new, **what), seconds=0.5
    )
    task = f"band of a {family} {'quantile' if what else 'mean'} at 100 points, n = 200"
    yield within(f"{task}, against one coefficient's interval", band, one, 10)
    alone = np.vstack([fit.predict_interval(new[j : j + 1], **what) for j in range(0, 100, 3)])
    error = (np.abs(limits[::3] - alone).max(axis=1) / np.ptp(alone, axis=1)).max()
    figure, target = f"{error:.3%} of the width", f"≤ {_INTERPOLATION:.1%}"
    yield Row(f"{task}, against each point alone", figure, target, error <= _INTERPOLATION)


def _wald(family, size):
    table, new = _table(family), _rows(size, np.random.default_rng(1))
    fit = rn.mle(rn.regression(_FORMULA, family), table, cov_type="model")
    peer = _PEERS[family](_FORMULA, table)
    (ours, limits), (theirs, expected) = race(
        lambda: fit.predict_interval(new, method="wald"),
        lambda: peer.get_prediction(new).conf_int(),
    )
    np.testing.assert_allclose(limits, expected, rtol=1e-4, atol=1e-6)
    return within(f"Wald limits of {size:,} {family} means, against statsmodels", ours, theirs, 3)


def _scaling(family, size, along_x=False, **options):
    fit, rng = rn.mle(rn.regression(_FORMULA, family), _table(family)), np.random.default_rng(1)
    many, few = (_curve(k) if along_x else _rows(k, rng) for k in (size, size // 10))
    (more, _), (fewer, _) = race(
        lambda: fit.predict_interval(many, **options),
        lambda: fit.predict_interval(few, **options),
        seconds=0.5,
    )
    method = options.get("method", "default")
    return within(
        f"{size:,} {family} predictions' {method} limits, against a tenth", more, fewer, 13
    )
