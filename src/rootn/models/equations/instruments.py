"""Instruments, and which of a regression's predictors they leave endogenous."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import null_space

from rootn.models.formula import Matrix
from rootn.models.predictors import Linear, Predictors
from rootn.models.row_model import RowModel
from rootn.models.whitening import Whitening
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError, InputError

# The instruments give a predictor exactly if they leave less than this share of its spread.
_SPANNED = 1e-6
# A squared correlation below this is zero, to rounding.
_UNCORRELATED = 1e-20


@dataclass(frozen=True, eq=False)
class Instruments:
    predictors: Predictors
    """The row model's, with the instruments in place of the main formula's columns."""
    exogenous: FloatArray
    """An orthonormal basis of the main coordinates whose predictors are their own instruments."""
    endogenous: FloatArray
    """The same of the rest."""
    excluded: FloatArray
    """The same of the combinations of instruments that are not predictors."""
    names: tuple[str, ...]
    """Of the endogenous predictors."""

    @classmethod
    def of(cls, model: RowModel, matrix: Matrix) -> Self:
        main, predictors = model.main, model.predictors
        assert main is not None
        (size, width), count = main.x.shape, len(matrix.names)
        whitening = Whitening.of(matrix.values, matrix.names, matrix.terms.values(), "instruments")
        z = whitening.apply(matrix.values)
        fitted = z.T @ main.x / size
        left = main.x - z @ fitted
        shares, axes = np.linalg.eigh(left.T @ left / size)
        exogenous, endogenous = axes[:, shares < _SPANNED**2], axes[:, shares >= _SPANNED**2]
        names = _moved(model, endogenous)
        if count < width:
            raise InputError(
                f"There are fewer instruments than predictors ({count} and {width}, the exogenous "
                f"ones included), so the coefficients are not identified. Each of the endogenous "
                f"ones, {', '.join(names)}, needs an instrument that is not in the formula."
            )
        own = Linear(z, None, replace(main.encoder, whitening=whitening))
        added = count - width
        blocks = [slice(at.start and at.start + added, at.stop + added) for at in predictors.blocks]
        linear = tuple(own if each is main else each for each in predictors.linear)
        excluded = null_space((fitted @ exogenous).T) if exogenous.size else np.eye(count)
        return cls(Predictors(size, linear, tuple(blocks)), exogenous, endogenous, excluded, names)

    def take(self, rows: IntArray) -> Self:
        return replace(self, predictors=self.predictors.take(rows))

    def main(self, model: RowModel) -> Linear:
        own = self.predictors.linear[model.law.main_index]
        assert own is not None
        return own

    def partialled(self, model: RowModel, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The coefficients of ``columns`` on the exogenous predictors, and what those leave."""
        assert model.main is not None
        controls = model.main.x @ self.exogenous
        weighted = controls.T * model.sampling.share
        coefficients = np.asarray(np.linalg.lstsq(weighted @ controls, weighted @ columns)[0])
        return coefficients, columns - controls @ coefficients

    def first_stage(self, model: RowModel) -> float:
        """Cragg and Donald's F: that of the worst instrumented mix of endogenous predictors.

        Unless the rows are independent and unweighted, it is that mix's effective F (Montiel Olea
        and Pflueger, "A robust test for weak instruments").
        """
        assert model.main is not None
        sampling, count = model.sampling, self.excluded.shape[1]
        if not self.endogenous.size:
            return math.inf
        x, z = (
            _orthonormal(self.partialled(model, columns)[1], sampling.share)
            for columns in (model.main.x @ self.endogenous, self.main(model).x @ self.excluded)
        )
        cross = (z.T * sampling.share) @ x
        _, correlations, mixes = np.linalg.svd(cross, full_matrices=False)
        least = correlations[-1] ** 2
        if len(correlations) < self.endogenous.shape[1] or least < _UNCORRELATED:
            raise EstimationError(
                "The instruments are uncorrelated with some combination of the predictors, so the "
                "coefficients are not identified."
            )
        if sampling.plain:
            return float((sampling.nobs - len(self.excluded)) / count * least / (1 - least))
        residuals = (x - z @ cross) @ mixes[-1]
        return float(sampling.nobs**2 * least / np.trace(sampling.variance(z.T * residuals)))


def _moved(model: RowModel, endogenous: FloatArray) -> tuple[str, ...]:
    """The names of the columns that have a part along these coordinates."""
    assert model.main is not None
    whitening = model.main.encoder.whitening
    centred = np.linalg.inv(whitening.mixing)
    parts = endogenous.T @ centred
    if np.abs(of_ones := parts @ whitening.constant).max(initial=0) > _SPANNED:
        parts += np.outer(of_ones, whitening.centre)
    moved = np.linalg.norm(parts, axis=0) > _SPANNED * np.linalg.norm(centred, axis=0)
    return tuple(model.chart.names[j] for j in np.flatnonzero(moved))


def _orthonormal(columns: FloatArray, share: FloatArray) -> FloatArray:
    variances, axes = np.linalg.eigh((columns.T * share) @ columns)
    kept = variances > _UNCORRELATED * variances[-1]
    return np.asarray(columns @ (axes[:, kept] / np.sqrt(variances[kept])))
