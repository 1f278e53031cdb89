"""Separation: directions in which coefficients can run off, and fit some rows ever better."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, null_space

from rootn.models.chart import AT_BOUND, Chart
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import BoolArray, FloatArray, IntArray

# In whitened coordinates, so little information means that coefficients may have run off.
NO_INFORMATION = 1e-7
# A share of a vector's length that is no more than rounding.
_ROUNDING = 1e-8


@dataclass(frozen=True, eq=False)
class Separation:
    """The likelihood never falls along ``directions @ d``, for d with ``constraints @ d ≥ 0``."""

    directions: FloatArray
    """(q, k), orthonormal."""
    constraints: FloatArray
    inward: FloatArray
    """One such d, at which no constraint is tight."""
    certain: BoolArray
    """The rows whose fitted parameter runs to an end of its range."""

    def sides(self, slopes: FloatArray) -> FloatArray:
        """For each linear function: 0 if it stays finite, ±1 if it runs off that way, else NaN."""
        from scipy.optimize import nnls

        slopes = slopes / (np.abs(slopes).max(axis=1, keepdims=True) + 1e-300)
        shares, sides = slopes @ self.directions, np.zeros(len(slopes))
        lengths = np.linalg.norm(shares, axis=1)
        moved = np.flatnonzero(lengths > _ROUNDING)
        distinct, which = _distinct(shares[moved])
        # By Farkas's lemma, a function that never falls is a sum of the constraints.
        signs = [
            next((s for s in (1, -1) if nnls(self.constraints.T, s * row)[1] < 1e-6), np.nan)
            for row in distinct
        ]
        sides[moved] = np.array(signs)[which]
        return sides

    def reached(self, chart: Chart) -> dict[str, float]:
        """The coefficients that run off, with their infinity; NaN if it may be either."""
        sides = zip(chart.names, self.sides(chart.basis).tolist(), strict=True)
        return {name: side * np.inf for name, side in sides if side}

    def edges(self, u: FloatArray, others: IntArray) -> IntArray:
        """The side of the box at which each coordinate is, once the directions are `isolated`."""
        return np.where(self.directions.any(axis=1), np.where(u > 0, 1, -1), others)

    def sentence(self, model: RowModel) -> str:
        """Which coefficients run off, and how many rows that decides."""
        sides, counts = self.sides(model.chart.basis), model.sampling.row_counts
        ways = {1: "+∞", -1: "−∞"}
        runs = [
            f"{name} to {ways[side]}"
            for name, side in zip(model.chart.names, sides.tolist(), strict=True)
            if side in ways
        ]
        shown = ", ".join(runs[:6]) + f" and {len(runs) - 6} more" * (len(runs) > 6)
        kind = "complete" if self.certain.all() else "quasi-complete"
        return (
            f"There is {kind} separation: {int(counts @ self.certain):,} of {model.nobs:,} rows "
            f"are fitted ever better as coefficients run off{f' ({shown})' * bool(runs)}."
        )


def has_flat_direction(model: RowModel, hessian: FloatArray) -> bool:
    """Whether the criterion hardly bends along some combination of coefficients."""
    chosen = model.predictors.coefficients
    if not chosen.any():
        return False
    block = np.nan_to_num(hessian[chosen][:, chosen], posinf=0, neginf=0)
    return bool(np.abs(np.linalg.eigvalsh(block)).min() < NO_INFORMATION)


def find_separation(model: RowModel, u: FloatArray) -> Separation | None:
    """The separation along which a descent that ended at ``u`` was running, if there is one."""
    predictors, found = model.predictors, []
    for j, (linear, block) in enumerate(zip(predictors.linear, predictors.blocks, strict=True)):
        if linear is not None and (own := _of_predictor(linear.x, _gaining(model, u, j))):
            directions = np.zeros((len(u), own.directions.shape[1]))
            directions[block] = own.directions
            found.append(replace(own, directions=directions))
    if not found:
        return None
    return Separation(
        np.hstack([own.directions for own in found]),
        block_diag(*(own.constraints for own in found)),
        np.concatenate([own.inward for own in found]),
        np.any([own.certain for own in found], axis=0),
    )


def isolated(
    model: RowModel, u: FloatArray, separation: Separation
) -> tuple[RowModel, FloatArray, Separation]:
    """The same three, on a chart in which each separating direction is a coordinate."""
    rotation = np.eye(len(u))
    for j, block in enumerate(model.predictors.blocks):
        own = separation.directions[block]
        if (own := own[:, own.any(axis=0)]).size:
            rotation[block, block] = np.hstack([own, null_space(own.T)])
            model = model.mixed(j, rotation[block, block])
    directions = (rotation.T @ separation.directions).round()
    basis, flat = model.chart.basis, directions.any(axis=1)
    basis[(np.abs(basis) < _ROUNDING * np.abs(basis).max(axis=1, keepdims=True)) & flat] = 0
    return model, u @ rotation, replace(separation, directions=directions)


def _gaining(model: RowModel, u: FloatArray, j: int) -> FloatArray:
    """For each row, ±1 if it only gains as coordinate j runs that way, and is nearly there."""
    size = model.sampling.size
    if j != model.law.main_index:
        linked = np.broadcast_to(model.predictors.values(u)[j], size)
        return np.asarray(np.sign(linked) * (np.abs(linked) > AT_BOUND))
    seen, (least, most) = model.observations, model.law.family.support(model.theta(u))
    upper = seen.x if seen.upper is None else seen.units.standardise(seen.upper)
    if not model.law.family.discrete:
        least, most = -np.inf, np.inf
    ends = (upper >= most) * 1.0 - (seen.x <= least)
    if seen.entry is not None:  # A row that was seen late has its least value just past its entry.
        ends -= (seen.lower <= seen.entry + model.law.family.discrete) & (ends == 0)
    return np.asarray(ends * (np.abs(model.terms(u).gradient[j]) < 1e-2 * NO_INFORMATION))


def _of_predictor(x: FloatArray, gaining: FloatArray) -> Separation | None:
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, eye_array, hstack

    certain = gaining != 0
    while certain.any():
        others = np.linalg.qr(x[~certain], mode="r") if not certain.all() else 0 * x[:1]
        _, sizes, axes = np.linalg.svd(others)
        directions = axes[np.count_nonzero(sizes > _ROUNDING) :].T
        shifts = gaining[certain, None] * (x[certain] @ directions)
        moved = np.linalg.norm(shifts, axis=1) > _ROUNDING
        if not moved.any():
            return None
        constraints, which = _distinct(shifts[moved])
        # Each row that can be moved at all can be moved by 1, since the directions form a cone.
        count, width = constraints.shape
        gains = linprog(
            np.append(np.zeros(width), -np.ones(count)),
            hstack([csr_array(-constraints), eye_array(count)]),
            np.zeros(count),
            bounds=[(None, None)] * width + [(0, 1)] * count,
        ).x
        if gains is None:
            return None
        moved[moved] = gains[width:][which] > 0.5
        if moved.all():
            return Separation(directions, constraints, gains[:width], certain)
        certain[certain] = moved
    return None


def _distinct(rows: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct directions among ``rows``, and which each row has."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    _, first, which = np.unique(rows.round(9) + 0.0, axis=0, return_index=True, return_inverse=True)
    return rows[first], which.ravel()
