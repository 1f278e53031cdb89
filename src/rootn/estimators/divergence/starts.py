"""Where the minima of a divergence may lie, and the density by which it is scaled.

Both come from the rows in an order of their own, so neither depends on the user's. A regression
becomes a sample once a robust pilot fit of its coefficients is taken out of the responses.
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from rootn.estimators.divergence import runs
from rootn.models import starts
from rootn.models.exact_fit import exact_fit
from rootn.models.pilots import Pilot, binary_fits, trimmed_fits
from rootn.models.row_model import RowModel
from rootn.models.sampling import Sampling
from rootn.models.support import outside_support
from rootn.optimize.criterion import Minimum
from rootn.runtime.arrays import BoolArray, FloatArray
from rootn.runtime.errors import EstimationError

# Long data are searched first on this many rows, or this many for each parameter.
_SUBSAMPLE, _SUBSAMPLE_FOR_EACH = 3000, 200
# How many pilots are tried where each gives many starts, or costly ones.
_FEW_PILOTS = 4
# A steeper logistic fit discounts the rows on its wrong side, and so may lie in another basin.
_STEEPER = (3.0, 8.0)
# A model whose log density is this far above the typical one has shrunk onto some rows.
_COLLAPSED = 12.0
# A residual below this share of its response's size may be a rounding.
_ROUNDING = 1e-11


def has_one_law(model: RowModel) -> bool:
    predictors = model.predictors
    if predictors.trials is None or np.ptp(predictors.trials):
        return predictors.alike
    return replace(predictors, trials=None).alike


def has_frequencies(model: RowModel) -> bool:
    """Whether the rows are counts from one law, which can be compared with their frequencies."""
    return model.law.family.discrete and has_one_law(model)


def impossible(model: RowModel) -> BoolArray:
    """The rows that no parameters allow."""
    law, values = model.law, model.observations.lower
    return np.full(len(values), outside_support(law.family, law.chart.held, values))


def rounding(model: RowModel) -> FloatArray:
    """The most that rounding could leave of each row's standardised residual."""
    seen = model.observations
    return np.asarray(
        _ROUNDING * (1 + np.abs(seen.x) + 1e-3 * np.abs(seen.lower) / seen.units.spread)
    )


class Starts:
    """They serve every member of the family, and resamples of the same rows."""

    def __init__(self, model: RowModel, seed: int) -> None:
        self._model, self._seed = model, seed
        self.subsample = model if has_frequencies(model) else _in_order(model)
        """All the rows, or a fair part of many."""
        if (outside := impossible(self.subsample)).all():
            raise EstimationError(
                f"The data lie outside the support of {model.label}, so no estimate exists."
            )
        rows = self.subsample.take(np.flatnonzero(~outside)) if outside.any() else self.subsample
        self._rows, self._one_law = rows, has_one_law(model)
        self.outline = runs.outline(*rows.outline())

    @cached_property
    def pools(self) -> list[FloatArray]:
        rows, law = self._rows, self._rows.law
        if self._one_law:
            return starts.around(rows, None, partial(runs.pools, law))
        central = partial(runs.central_pools, law)
        robust = [pool for pilot in self._pilots for pool in starts.around(rows, pilot, central)]
        found = [np.vstack(robust)] if robust else []
        found += starts.around(rows, Pilot(rows).least_squares(), law.pools)
        if not starts.has_single_peak(rows):
            found += starts.around(rows, None, central)
            found += starts.tilted(rows, np.random.default_rng(self._seed))
        return [kept for pool in found if len(kept := pool[np.isfinite(pool).all(axis=1)])]

    def near(self, best: Minimum) -> list[FloatArray]:
        """More pools, from a regression's best coefficients and from ends of the support."""
        rows, law, main = self._rows, self._rows.law, self._rows.main
        pilot, found = None if main is None else best.u[: main.x.shape[1]], list[FloatArray]()
        if not (self._one_law or starts.has_single_peak(rows)):
            found += starts.around(rows, pilot, partial(runs.central_pools, law))
        if rows.is_binary and not self._one_law:
            found += [np.outer(_STEEPER, best.u)]
        if law.family.discrete or not best.converged or (law.analytic and best.hessian is not None):
            return found
        w = [float(np.median(own)) for own in rows.predictors.values(best.u)]
        found += starts.around(rows, pilot, lambda x, _: runs.ends_on_data(law, w, x))
        inside = np.flatnonzero(rows.log_likelihoods(best.u) > -np.inf)
        if law.family.has_corners and len(inside) > len(best.u):
            found += [u[None] for u in starts.corners(rows.take(inside))]
        return found

    @cached_property
    def level(self) -> float:
        """The logarithm of a typical density of the rows that the model suits."""
        if self._one_law:
            return runs.typical_level(*self.outline, discrete=self._rows.law.family.discrete)
        points = [u for pool in self.pools for u in pool[:: len(pool) // _FEW_PILOTS + 1]]
        if not points:  # As where a link allows no coefficients at all.
            return 0.0
        heights = np.fmax([self._rows.log_likelihoods(u) for u in points], -np.inf)
        levels = np.quantile(heights, 0.8, axis=-1, method="higher").reshape(-1)
        return max(levels[np.abs(levels) < self._finest - 3].tolist(), default=0.0)

    @cached_property
    def ceiling(self) -> float:
        """A log density above which the model is narrower than any gap in the data."""
        law = self._rows.law
        scales = [p.name for p in law.family.parameters if p.role == "scale"]
        if law.family.discrete or (scales and set(scales) <= set(law.held)):
            return math.inf
        if not self._one_law:
            return min(self.level + _COLLAPSED, self._finest)
        return max(self.level + _COLLAPSED, 3 - math.log(np.diff(self.outline[0]).min(initial=20)))

    def exact_fit(self) -> FloatArray | None:
        """The point of a fit that gives most of the distinct rows exactly, if there is one.

        Tied rows count once, as they agree only because they were rounded.
        """
        model, main = self._model, self._model.main
        if main is None or self._one_law or model.law.family.discrete:
            return None
        pilot = Pilot(model)
        exact = pilot.misses(self._pilots[0]) < rounding(model)
        if pilot.share @ exact <= 0.5:
            return None
        first = np.unique(np.c_[pilot.target, main.x].round(9), axis=0, return_index=True)[1]
        if exact[first].sum() <= (len(first) + main.x.shape[1]) / 2:
            return None
        return exact_fit(model.take(np.flatnonzero(exact)))

    @cached_property
    def _pilots(self) -> FloatArray:
        rows, rng = self._rows, np.random.default_rng(self._seed)
        if rows.is_binary:
            return binary_fits(Pilot(rows, rng), rng)
        points = trimmed_fits(Pilot(rows, rng), rng)[0]
        points = points[np.sort(np.unique(points.round(9), axis=0, return_index=True)[1])]
        return points if rows.law.family.single_peak else points[:_FEW_PILOTS]

    @property
    def _finest(self) -> float:
        """The log density of a law as narrow as the data's rounding."""
        units = self._rows.law.units
        return -math.log(2e-13 + 2e-15 * abs(units.centre) / units.spread)


def _in_order(model: RowModel) -> RowModel:
    """The rows sorted by their content; of many, those at evenly spaced ranks."""
    values, multipliers = model.observations.lower, model.sampling.multipliers
    order = np.argsort(values)
    if not model.predictors.constant and not np.diff(values[order]).all():
        # Any irregular combination of the predictors tells apart the rows with equal responses.
        mixed = model.predictors.values(np.cos(np.arange(1.0, model.predictors.width + 1)))
        keys = [key for key in (multipliers, *mixed) if isinstance(key, np.ndarray)]
        order = np.lexsort((*keys, values))
    size = max(_SUBSAMPLE, _SUBSAMPLE_FOR_EACH * model.predictors.width)
    if len(order) <= 3 * size:
        return model.take(order)
    below = (model.sampling.row_counts if multipliers is None else multipliers)[order].cumsum()
    return model.take(order[below.searchsorted(np.linspace(0, below[-1], size))], Sampling(size))
