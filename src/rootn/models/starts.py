"""Where the optima of a row model may lie.

A family knows starts for a sample. A regression becomes one once a pilot fit of its coefficients
has been taken out of the responses.
"""

from collections.abc import Callable

import numpy as np

from rootn.models.pilots import Pilot, trimmed_fits
from rootn.models.row_model import RowModel
from rootn.models.units import median
from rootn.runtime.arrays import FloatArray

Finder = Callable[[FloatArray, FloatArray], list[FloatArray]]
"""From standardised values and their shares to pools of a law's coordinates."""

# How many of the trimmed fits are tried, where the likelihood can have several maxima.
_TRIMMED = 4
# A constant's start that ignores the predictors is kept this near the middle of its link's scale.
_MODERATE = 3.0
# In units of the data's spread: an end of the support this near an observation meets it.
TOUCHING = 1e-7


def pools(model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    """Pools of starts for the likelihood, each of shape (k, q)."""
    law, main = model.law, model.main
    if main is None or main.alike:
        return around(model, None, law.pools)
    found = around(model, Pilot(model).least_squares(), law.pools)
    if has_single_peak(model):
        return found
    pilots: list[FloatArray | None] = [None]
    if not law.family.discrete:
        pilots[:0] = trimmed_fits(Pilot(model, rng), rng)[0][:_TRIMMED]
        found += tilted(model, rng)
    others = [pool for pilot in pilots for pool in around(model, pilot, law.pools)]
    # Without formulas a descent is costly, so the other pilots' starts compete for a few.
    return found + (others if law.analytic or not others else [np.vstack(others)])


def tilted(model: RowModel, rng: np.random.Generator) -> list[FloatArray]:
    """The family's pools for optima that have slopes of their own."""
    law, rows, found = model.law, Pilot(model, rng), []
    if law.conversion is None:
        for pool in filter(None, law.family.tilted_starts(rows.x, rows.target, rows.share, rng)):
            shifts = np.array([law.locate(theta) for _, theta in pool])
            found.append(_points(model, shifts, np.array([own for own, _ in pool])))
    return found


def from_best(model: RowModel, u: FloatArray) -> list[FloatArray]:
    """More pools, around the trend at ``u``, where there is a trend and several maxima may be."""
    if model.main is None or model.main.alike or has_single_peak(model):
        return []
    return around(model, u[: model.main_width], model.law.pools)


def has_single_peak(model: RowModel) -> bool:
    law, formulas = model.law, sum(each is not None for each in model.predictors.linear)
    usual = law.conversion is None and formulas <= 1 and model.observations.entry is None
    return law.family.single_peak and law.analytic and usual


def corners(model: RowModel) -> list[FloatArray]:
    """The maxima, known in closed form, at which an end of the support meets the data."""
    law, main = model.law, model.main

    def find(x: FloatArray, share: FloatArray) -> list[FloatArray]:
        return [w[None] for w in law.corners(x, share)]

    if not model.observations.plain:
        return []
    if model.predictors.alike:
        return [pool[0] for pool in around(model, None, find)]
    if main is None or law.conversion is not None or _kind(model) is None:
        return []
    pilot, found = Pilot(model), list[FloatArray]()
    if (x := _detrended(model, main.values(pilot.least_squares()))) is None:
        return []
    for (w,) in find(x, pilot.share):
        ends = np.abs(np.subtract(law.support(w), (x.min(), x.max()))) < TOUCHING
        if ends.any():
            found += [pool[0] for pool in around(model, pilot.envelope(*ends), find)]
    return [_inside(model, u) for u in found]


def around(model: RowModel, coefficients: FloatArray | None, find: Finder) -> list[FloatArray]:
    """The pools that ``find`` gives, once a trend with these main ``coefficients`` is removed."""
    (x, share), main, j = model.outline(), model.main, model.law.main_index
    if main is None:
        return find(x, share)
    trusted = coefficients is not None
    if coefficients is None:  # The flattest that the offset allows.
        coefficients = np.zeros(main.x.shape[1])
        if main.offset is not None:
            coefficients += np.linalg.lstsq(main.x, median(main.offset) - main.offset)[0]
    trend = np.broadcast_to(main.values(coefficients), len(x))
    detrended = x if main.alike or _kind(model) is None else _detrended(model, trend)
    if detrended is None:
        return []
    found = []
    for pool in find(detrended, share):
        shifts = pool.copy()
        shifts[:, j] -= median(trend)
        if _kind(model) is None and not model.predictors.alike:
            if model.law.analytic:
                shifts = np.where(
                    model.law.chart.bounded, shifts.clip(-_MODERATE, _MODERATE), shifts
                )
            shifts[:, j] = 0.0 if trusted else pool[:, j] - median(trend)
        found.append(_points(model, shifts, coefficients))
    return found


def relabelled(model: RowModel, u: FloatArray) -> FloatArray:
    """The same model with its components in their usual order, if the predictors allow that."""
    law, main, predictors = model.law, model.main, model.predictors
    if main is None:
        return law.relabelled(u)
    only_main = sum(each is not None for each in predictors.linear) == 1
    if not (only_main and law.conversion is None and main.encoder.whitening.constant.any()):
        return u
    w = np.array([u[block.start] for block in predictors.blocks])
    w[law.main_index] = 0.0
    if (ordered := law.relabelled(w)) is w:
        return u
    moved = u.copy()
    for k, block in enumerate(predictors.blocks):
        is_main = k == law.main_index
        moved[block] = u[block] + ordered[k] * _intercept(main.x) if is_main else ordered[k]
    return moved


def _points(model: RowModel, shifts: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Where every row's coordinates are ``shifts``, plus the trend of the main ``coefficients``."""
    points, predictors = np.empty((len(shifts), model.predictors.width)), model.predictors
    for shift, own, block in zip(shifts.T, predictors.linear, predictors.blocks, strict=True):
        points[:, block] = np.outer(shift, 1.0 if own is None else _intercept(own.x))
    points[:, : coefficients.shape[-1]] += coefficients
    return points


def _kind(model: RowModel) -> str | None:
    """Whether the main quantity shifts the responses ("loc"), stretches them, or does neither."""
    assert model.law.main is not None
    quantity = model.law.main.quantity
    kind = quantity.name if quantity.role == "shape" else quantity.role
    return kind if kind in ("loc", "scale") and not model.law.family.discrete else None


def _detrended(model: RowModel, trend: FloatArray) -> FloatArray | None:
    """The responses as they would be if every row had the middle value of ``trend``."""
    law, x = model.law, model.outline()[0]
    w: list[object] = [0.0] * len(law.free)
    w[law.main_index] = np.append(trend, median(trend))
    quantity = law.theta(w)[law.free[law.main_index]]
    own, middle = quantity[:-1], quantity[-1]
    x = x - (own - middle) if _kind(model) == "loc" else x * (middle / own)
    return x if np.isfinite(x).all() else None


def _intercept(x: FloatArray) -> FloatArray:
    """The coefficients that come nearest to a column of ones."""
    some = x if len(x) < 50 * x.shape[1] else x[:: len(x) // (50 * x.shape[1])]
    guess = x.mean(axis=0)  # It is exact while the columns are as they were whitened.
    if np.abs(some @ guess - 1).max() < 1e-12:
        return np.asarray(guess)
    return np.asarray(np.linalg.lstsq(x.T @ x, x.sum(axis=0))[0])


def _inside(model: RowModel, u: FloatArray) -> FloatArray:
    """``u``, moved by a rounding if that has left a row outside its support."""
    assert model.main is not None
    move = np.zeros(len(u))
    move[: model.main.x.shape[1]] = _intercept(model.main.x)
    for step in (0.0, 1e-14, -1e-14, 1e-12, -1e-12):
        if np.isfinite(model.log_likelihoods(u + step * move).sum()):
            return u + step * move
    return u
