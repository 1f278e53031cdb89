"""A linear model with instruments, as the few sums on which tests of its coefficients rest.

The exogenous predictors are partialled out. A hypothesis is a vector b that weighs the response and
the endogenous predictors into an error. Its length does not matter, and b₀ = 0 is at infinity.
"""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc, roots_legendre

from rootn.inference.jackknife import Contributions, Jackknife, jackknife
from rootn.models.equations.instruments import Instruments
from rootn.models.predictors import Linear, Predictors
from rootn.models.row_model import RowModel
from rootn.runtime.arrays import FloatArray

# With fewer units than sums a variance is singular; this share of its size keeps it solvable.
_RIDGE = 1e-13
_NODES, _WEIGHTS = roots_legendre(48)
# The statistics cannot exceed the number of units. With fewer than this, or than two for each
# instrument, sets have no end however strong the instruments are.
_FEWEST_UNITS = 8
_MOST_STEPS = 60
# Anderson and Rubin's statistic is at its least when a step promises less than this.
_SETTLED = 1e-9


class ReducedForm:
    def __init__(self, model: RowModel, instruments: Instruments) -> None:
        assert model.main is not None
        self._model, self.instruments, share = model, instruments, model.sampling.share
        x, self.count = model.main.x @ instruments.endogenous, instruments.excluded.shape[1]
        """The number of excluded instruments."""
        columns = np.column_stack([model.terms(np.zeros(len(model.chart.low))).gradient[0], x])
        self.controls, self._errors = instruments.partialled(model, columns)
        """The exogenous coordinates that go with b are ``controls @ b / b₀``."""
        # The response is centred at least squares, and scaled, so that every b is resolved alike.
        weighted = self._errors[:, 1:].T * share
        fitted = np.linalg.lstsq(weighted @ self._errors[:, 1:], weighted @ self._errors[:, 0])[0]
        spread = np.sqrt(share @ (self._errors @ np.append(1, -fitted)) ** 2)
        change = np.diag(np.append(1, np.full(len(fitted), spread)))
        change[1:, 0] = -fitted
        self.controls, self._errors = self.controls @ change, self._errors @ change / spread
        self._spread = spread
        self.points = instruments.exogenous @ self.controls - instruments.endogenous @ change[1:]
        """The chart's point that goes with b is ``points @ b / b₀``."""

    @property
    def has_enough_units(self) -> bool:
        return self._model.sampling.unit_count >= max(_FEWEST_UNITS, 2 * self.count)

    def hypothesis(self, u: FloatArray) -> FloatArray:
        """The b, with b₀ = 1, of the endogenous coefficients at ``u``."""
        points = self.instruments.endogenous.T @ self.points
        return np.append(
            1, np.linalg.solve(points[:, 1:], self.instruments.endogenous.T @ u - points[:, 0])
        )

    def conditional(self, b: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The likelihood ratio and its p-value for each row of ``b``, of one endogenous predictor.

        After Kleibergen, "Testing parameters in GMM without assuming that they are identified".
        """
        other = b[:, ::-1] * [-1, 1]
        total, inverse = b @ self._sums[0], self._inverse(b)
        weights = _times(inverse, total)
        whole = np.vecdot(total, weights)
        if self.count == 1:
            return whole, chdtrc(1, whole)
        cross = self._variance(other, b)
        slopes = other @ self._sums[0] - _times(cross, weights)
        score = np.vecdot(slopes, weights) ** 2 / np.vecdot(slopes, _times(inverse, slopes))
        left = self._variance(other, other) - cross @ inverse @ cross.mT + 1e3 * self._ridge
        strength = np.abs(np.vecdot(slopes, np.linalg.solve(left, slopes[..., None])[..., 0]))
        gap = whole - strength
        ratio = ((gap + np.sqrt(gap * gap + 4 * score * strength)) / 2)[:, None] + 1e-300
        angles = np.pi / 4 * (_NODES + 1)
        masses, strength = _WEIGHTS * np.cos(angles) ** (self.count - 2), strength[:, None]
        tails = chdtrc(
            self.count, (strength + ratio) / (1 + strength * np.sin(angles) ** 2 / ratio)
        )
        return ratio[:, 0], tails @ masses / masses.sum()

    def least(self, spans: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Anderson and Rubin's statistic at its least, and that b, in each of several subspaces.

        ``spans`` has orthonormal rows for each. The start is limited-information likelihood's,
        and Gauss–Newton steps follow.
        """
        sums, variance = spans @ self._sums[0], self._sums[1]
        across = np.linalg.inv(
            np.linalg.cholesky(spans @ np.einsum("akbk->ab", variance) @ spans.mT)
        )
        within = np.linalg.inv(np.einsum("akal->kl", variance) + self._ridge)
        axes = np.linalg.eigh(across @ sums @ within @ sums.mT @ across.mT)[1]
        b = _unit(_times((across @ spans).mT, axes[..., 0]))
        (value, step, promise), length = self._descent(b, spans), np.ones(len(b))
        for _ in range(_MOST_STEPS):
            if not len(going := np.flatnonzero(length * promise > _SETTLED)):
                break
            trial = _unit(b[going] + length[going, None] * step[going])
            reached = self._descent(trial, spans[going])
            better = reached[0] < value[going]
            for kept, found in zip((b, value, step, promise), (trial, *reached), strict=True):
                kept[going[better]] = found[better]
            length[going] *= np.where(better, 1.3, 0.3)
        return value, b

    def pvalue_at_infinity(self) -> float:
        """Sets whose level is above 1 less this have no end."""
        span = np.eye(self._errors.shape[1])[1:]
        if len(span) == 1:
            return float(self.conditional(span)[1][0])
        return float(chdtrc(self.count + 1 - len(span), self.least(span[None])[0][0]))

    def margins(self, slopes: FloatArray, b: FloatArray) -> FloatArray:
        """A function's error for each row of ``b``, were the endogenous coefficients known."""
        return np.asarray(self._spread * self._of_controls.of(self._stacked(slopes, b / b[:, :1])))

    def freedom(self, slopes: FloatArray, b: FloatArray) -> float:
        """The degrees of freedom of `margins` at one ``b``."""
        return float(self._of_controls.degrees_of_freedom(self._stacked(slopes, b[None]))[0])

    def _stacked(self, slopes: FloatArray, b: FloatArray) -> FloatArray:
        return np.asarray(np.kron(b, slopes @ self.instruments.exogenous))

    @cached_property
    def _of_controls(self) -> Jackknife:
        """The jackknife of the regressions of the response and each endogenous predictor."""
        model, (size, count) = self._model, self._errors.shape
        assert model.main is not None
        linear = Linear(model.main.x @ self.instruments.exogenous, None, model.main.encoder)
        width = linear.x.shape[1]
        blocks = tuple(slice(j * width, (j + 1) * width) for j in range(count))
        ones = np.broadcast_to(np.eye(count)[..., None], (count, count, size))
        predictors = Predictors(size, (linear,) * count, blocks)
        rows = Contributions(predictors, model.sampling, self._errors.T, ones, ones)
        return jackknife([rows], model.sampling, np.ones(count * width, bool))

    @cached_property
    def _sums(self) -> tuple[FloatArray, FloatArray]:
        """Each instrument times each column: the totals, and the units' uncentred products."""
        model, instruments, sampling = self._model, self.instruments, self._model.sampling
        z = instruments.partialled(model, instruments.main(model).x @ instruments.excluded)[1]
        products = (self._errors.T[:, None] * z.T).reshape(-1, sampling.size)
        shape = self._errors.shape[1], self.count
        totals = sampling.nobs * (products @ sampling.share)
        return totals.reshape(shape), sampling.variance(products).reshape(*shape, *shape)

    @cached_property
    def _ridge(self) -> FloatArray:
        return np.asarray(_RIDGE * np.einsum("akak", self._sums[1]) * np.eye(self.count))

    def _variance(self, first: FloatArray, second: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("ta,akbl,tb->tkl", first, self._sums[1], second))

    def _inverse(self, b: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.inv(self._variance(b, b) + self._ridge))

    def _descent(self, b: FloatArray, spans: FloatArray) -> tuple[FloatArray, ...]:
        """The statistic, a step within each subspace, and what that promises to gain."""
        total, inverse = b @ self._sums[0], self._inverse(b)
        weights = _times(inverse, total)
        slopes = spans @ (self._sums[0] - np.einsum("akbl,tb,tl->tak", self._sums[1], b, weights))
        gradient, own = _times(slopes, weights), _times(spans, b)
        curvature = slopes @ inverse @ slopes.mT + own[:, :, None] * own[:, None]
        step = -_times(np.linalg.pinv(curvature, hermitian=True), gradient)
        return np.vecdot(total, weights), _times(spans.mT, step), -np.vecdot(step, gradient)


def _unit(b: FloatArray) -> FloatArray:
    return np.asarray(b / np.linalg.norm(b, axis=-1, keepdims=True))


def _times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    return np.asarray(np.vecdot(matrices, vectors[:, None]))
