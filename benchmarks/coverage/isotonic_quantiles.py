"""Coverage of a monotone quantile's limits: the lowest over cells, and of the band as a whole.

A flat truth is the hardest case, as every block is then on the edge of erring.
"""

import numpy as np
from scipy import stats

import rootn as rn
from benchmarks.harness import Row, rate
from rootn.runtime.runner import replicate

LEAST, FULL = 0.95, 4000


def run(quick):
    reps = 200 if quick else FULL
    rng = np.random.default_rng(0)
    doses, line = np.repeat(np.arange(6.0), 40)[:, None], np.linspace(0, 1, 500)[:, None]
    grid, points = np.argwhere(np.ones((4, 4))).repeat(15, axis=0), rng.random((200, 2))
    for name, X, law, q in [
        ("6 doses × 40, flat, lognormal", doses, stats.lognorm(1), 0.5),
        ("6 doses × 40, steep, lognormal", doses, stats.lognorm(1, scale=4 ** doses[:, 0]), 0.9),
        ("6 doses × 40, Poisson", doses, stats.poisson(2 + doses[:, 0]), 0.5),
        ("chain of 500, flat, Cauchy", line, stats.cauchy(), 0.9),
        ("chain of 500, a step, growing spread", line, stepped(line[:, 0]), 0.5),
        ("4 × 4 grid × 15, flat, Cauchy", grid, stats.cauchy(), 0.5),
        ("200 points in 2-D, flat, lognormal", points, stats.lognorm(1), 0.25),
    ]:
        yield from study(f"{name}, quantile {q}", X, law, q, reps)


def stepped(x):
    return stats.norm(2.0 * (x > 0.5), 0.2 + 2 * x)


def study(name, X, law, q, reps):
    order, truth = rn.Order.points(X), np.broadcast_to(law.ppf(q), len(X))

    def covered(rng):
        fit = rn.isotonic(order, law.rvs(len(X), random_state=rng), quantile=q)
        low, high = np.stack([fit.conf_int(), fit.conf_band()]).transpose(2, 0, 1)
        return (low <= truth) & (truth <= high)

    hits = np.array(replicate(covered, reps, seed=1))
    shares = {"lowest cell": hits[:, 0].mean(axis=0).min(), "band": hits[:, 1].all(axis=1).mean()}
    for what, share in shares.items():
        row = rate(f"{name}: {what}", share, reps, least=LEAST)
        # The full study is allowed no Monte Carlo error.
        yield row if reps < FULL else Row(row.task, row.figure, row.target, share >= LEAST)
