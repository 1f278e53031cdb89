"""Rough fits of a regression's main coefficients, from which its starts are made.

Least squares is enough where the likelihood has one maximum. Against outliers, as in Rousseeuw and
Van Driessen's "Computing LTS regression for large data sets", exact fits to a few random rows are
improved by refitting the rows that each fits best.
"""

import numpy as np
from scipy.special import expit

from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

_MOST_ROWS, _IMPROVED = 600, 8
# A random subset is clean with fair chance, even with a third of outliers, up to 12 coefficients.
_MOST_SUBSETS = 500
_QUARTILE = 0.6745
# An envelope is fitted to this many rows for each coefficient, and then to those that it misses.
_ENVELOPE_ROWS = 30


class Pilot:
    """A regression's rows, with the response on the scale of the main coordinate."""

    def __init__(self, model: RowModel, rng: np.random.Generator | None = None) -> None:
        """With ``rng``, a few hundred of the rows."""
        assert model.main is not None
        size, most = model.sampling.size, max(_MOST_ROWS, 20 * model.main.x.shape[1])
        if rng is not None and size > most:
            model = model.take(np.sort(rng.choice(size, most, replace=False)))
        main, law, trials = model.main, model.law, model.predictors.trials
        assert main is not None
        self.x, (self.y, share) = main.x, model.outline()
        self.offset = np.zeros(len(self.y)) if main.offset is None else main.offset
        rough = law.family.rough_main(self.y, 1.0 if trials is None else trials)
        self.target = law.main_coordinate(rough) - self.offset
        if not (usable := np.isfinite(self.target)).all():  # As for the logarithm of a zero.
            self.target = np.where(usable, self.target, 0.0)
            share = np.where(usable, share, 1e-9 * share)
        self.share = share / share.sum()

    def least_squares(self, target: FloatArray | None = None) -> FloatArray:
        return np.asarray(self.fit(np.ones((1, 1)), target)[0])

    def envelope(self, below: bool, above: bool) -> FloatArray:
        """The plane that lies closest below or above all the rows; for both, midway between."""
        from scipy.optimize import linprog

        width, sides = self.x.shape[1], [-1] * int(below) + [1] * int(above)
        cost = np.append(self.share @ self.x * sum(sides), len(sides) - 1)
        start, active = self.least_squares(), np.zeros(len(self.x), bool)
        left, step, margin = self.target - self.x @ start, np.zeros(width), 0.0
        left /= (unit := np.abs(left).max() + 1e-300)
        active[:: len(left) // (_ENVELOPE_ROWS * width) + 1] = True
        bounds = [(-1e3, 1e3)] * width + [(0, None if len(sides) > 1 else 0)]
        for attempt in range(50):
            excess = np.max([side * (left - self.x @ step) for side in sides], axis=0) - margin
            if attempt and not (excess[~active] > 1e-12).any():
                break
            active[np.argsort(-np.where(active, -np.inf, excess))[: _ENVELOPE_ROWS * width]] = True
            x = self.x[active]
            limits = np.vstack([np.c_[-side * x, -np.ones(len(x))] for side in sides])
            ends = np.concatenate([-side * left[active] for side in sides])
            if (solved := linprog(cost, limits, ends, bounds=bounds).x) is None:
                break
            step, margin = solved[:-1], solved[-1]
        return np.asarray(start + unit * step)

    def fit(self, weights: FloatArray, target: FloatArray | None = None) -> FloatArray:
        """Least squares for each row of ``weights``; what they leave open stays near zero."""
        weighted = self.x.T * (weights * self.share)[:, None, :]
        square = weighted @ self.x
        ridge = np.trace(square, axis1=1, axis2=2)[:, None, None] * 1e-15 + 1e-300
        moment = weighted @ (self.target if target is None else target)[..., None]
        return np.asarray(np.linalg.solve(square + ridge * np.eye(len(square.T)), moment)[..., 0])

    def misses(self, points: FloatArray) -> FloatArray:
        return np.asarray(np.abs(self.target - points @ self.x.T))

    def quantile(self, values: FloatArray, level: float) -> FloatArray:
        """Of each row of ``values``, counting the design's rows as often as they were seen."""
        if self.share.min() == self.share.max():
            rank = min(int(level * values.shape[1]), values.shape[1] - 1)
            return np.partition(values, rank, axis=1)[:, rank]
        order = np.argsort(values, axis=1)
        rank = (self.share[order].cumsum(axis=1) <= level).sum(axis=1).clip(max=values.shape[1] - 1)
        return np.asarray(np.take_along_axis(values, order, axis=1)[np.arange(len(rank)), rank])

    @property
    def majority(self) -> float:
        """A share of the rows that no exact fit can hold by chance."""
        return min(0.5 + self.x.shape[1] / (2 * len(self.y)), 1.0)

    def centrality(self) -> FloatArray:
        """Weights that fade for rows far out in the predictors."""
        return np.asarray(np.minimum(3 / remoteness(self.x, self.x), 1) ** 4)


def remoteness(x: FloatArray, some: FloatArray) -> FloatArray:
    """How many spreads each row lies from the middle of ``some``, in its most extreme predictor."""
    middle, far = np.median(some, axis=0), np.zeros(len(x))
    spreads = np.quantile(np.abs(some - middle), 0.7, axis=0)
    for j in np.flatnonzero(spreads > 1e-13):
        np.maximum(far, np.abs(x[:, j] - middle[j]) / spreads[j], out=far)
    return far


def trimmed_fits(rows: Pilot, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Coefficients, best first, and for each the scale of its residuals."""
    size, width = rows.x.shape
    central = rows.centrality()
    weights = np.array([np.ones(size), central])
    steady = rows.fit(weights)
    for _ in range(12):  # Least absolute deviations, which need no luck with rare categories.
        misses = rows.misses(steady)
        floor = 0.1 * rows.quantile(misses, rows.majority)[:, None] + 1e-100
        steady = rows.fit(weights * floor / np.maximum(misses, floor))
    tries = min(_MOST_SUBSETS, 30 * width * width, 2_000_000 // width**3)
    chosen = rng.choice(size, (tries, width), p=rows.share)
    x, left = rows.x[chosen], (rows.target - rows.x @ steady[1])[chosen]
    # Where the rows chosen leave a direction open, it is taken from the steady fit.
    square = x @ x.transpose(0, 2, 1)
    square += np.eye(width) * (1e-14 * square + 1e-300)
    moves = x.transpose(0, 2, 1) @ np.linalg.solve(square, left[..., None])
    exact = steady[1] + moves[..., 0]
    best = np.argsort(rows.quantile(rows.misses(exact), rows.majority))[:_IMPROVED]
    points = np.vstack([steady, exact[best]])
    for reach in (1.0, 1.0, 1.0, 2.5 / _QUARTILE):
        misses = rows.misses(points)
        near = misses <= reach * rows.quantile(misses, rows.majority)[:, None]
        points = points + rows.fit(near.astype(np.float64), rows.target - points @ rows.x.T)
    points = np.vstack([points, steady])
    scales = rows.quantile(rows.misses(points), rows.majority) / _QUARTILE
    order = np.argsort(scales)
    return points[order], scales[order]


def binary_fits(rows: Pilot, rng: np.random.Generator) -> FloatArray:
    """Logistic fits to all the rows, to the central ones, and to random parts of them."""
    size, width = rows.x.shape
    central = rows.centrality()
    parts = rng.random((min(12, 300 // width), size)) < min(0.5, 15 * width / size)
    weights = np.vstack([np.ones(size), central, parts * central])
    points = np.zeros((len(weights), width))
    for _ in range(6):
        p = expit((rows.offset + points @ rows.x.T).clip(-8, 8))
        information = p * (1 - p)
        points = points + rows.fit(weights * information, (rows.y - p) / information)
    return points
