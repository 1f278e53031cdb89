"""The likelihood of a regression."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rootn.estimators.likelihood.criterion import Likelihood, LikelihoodCondition, NullRows
from rootn.inference.bootstrap import subsample
from rootn.inference.likelihoods import DesignLikelihood
from rootn.models.regression import Design
from rootn.models.regression.separation import NO_INFORMATION, refuse_separation
from rootn.models.terms import pieces
from rootn.optimize.criterion import Minimum
from rootn.optimize.edges import boundary_sentence, ends_reached
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import EstimationError

# The information-matrix test's variance is summed over this many rows, or a weighted draw of them.
_ROWS_TESTED = 2000


class RegressionLikelihood(DesignLikelihood, Likelihood):
    def __init__(self, design: Design) -> None:
        DesignLikelihood.__init__(self, design)
        Likelihood.__init__(self, design, design.nobs * math.log(design.units.spread))

    def candidates(self, rng: np.random.Generator) -> Sequence[FloatArray]:
        return [self.design.rough_start()[None]]

    def surrogate(self, rng: np.random.Generator) -> "RegressionLikelihood | None":
        if not self.design.response.discrete:  # Least squares is already the answer.
            return None
        counts = subsample(self.design.row_counts, rng, 2000 * len(self.low))
        return None if counts is None else RegressionLikelihood(self.design.reweighted(counts))

    def degenerate(self, minimum: Minimum) -> bool:
        if minimum.hessian is None:
            return True
        width = self.design.x.shape[1]
        return (
            self.design.response.discrete
            and _flattest(minimum.hessian[:width, :width]) < NO_INFORMATION
        )

    def scores(self, u: FloatArray) -> Iterator[tuple[FloatArray, FloatArray | None]]:
        counts = self.design.counts
        for rows in self._pieces:
            scores = self._formulas(u, rows)[1]
            gradient = self.design.x[rows].T * scores[0]
            if self.design.estimates_dispersion:
                gradient = np.vstack([gradient, scores[1]])
            yield gradient, None if counts is None else counts[rows]

    def cautious_variance(self, u: FloatArray, inverse: FloatArray) -> tuple[FloatArray, str]:
        """MacKinnon and White's HC3: each score over one less its row's leverage."""
        total, width = np.zeros((len(u), len(u))), self.design.x.shape[1]
        for rows, (scores, _) in zip(self._pieces, self.scores(u), strict=True):
            x, weight = self.design.x[rows], self._weight(u, rows)
            slack = 1 - weight * ((x @ inverse[:width, :width]) * x).sum(axis=1)
            # A row that has a coefficient to itself leaves no residual; the model stands in.
            alone = slack < 1e-6
            scores = scores / np.where(alone, 1.0, slack)
            total += self._counted(scores, rows) @ scores.T
            total[:width, :width] += (x.T * (weight * alone)) @ x
        return total, "HC3"

    def expected_information(self, u: FloatArray) -> FloatArray:
        design, total = self.design, np.zeros((len(u), len(u)))
        width = design.x.shape[1]
        for rows in pieces(len(design.y), 16):
            x = design.x[rows]
            total[:width, :width] += (x.T * self._counted(self._weight(u, rows), rows)) @ x
            if design.estimates_dispersion:
                each = design.response.dispersion_information(design.eta(u, rows), design.extra(u))
                total[-1, -1] += self._counted(each, rows).sum()
        return total

    def null_rows(self, u: FloatArray, inverse: FloatArray) -> Iterator[NullRows]:
        design, width = self.design, self.design.x.shape[1]
        chosen, repeats = self._rows_tested(u, inverse)
        for piece in pieces(len(chosen), 16):
            rows = chosen[piece]
            eta, extra = design.eta(u, rows), design.extra(u, rows)
            y, mass = design.response.rough_nodes(eta, extra)
            _, scores, bends = design.response.formulas(y, eta, extra)
            x, expected = design.x[rows], mass * repeats[piece]
            leverage = ((x @ inverse[:width, :width]) * x).sum(axis=1)
            discrepancy = leverage * (scores[0] ** 2 + bends[0])
            if design.estimates_dispersion:
                discrepancy += 2 * (x @ inverse[:-1, -1]) * (scores[0] * scores[1] + bends[1])
                discrepancy += inverse[-1, -1] * (scores[1] ** 2 + bends[2])
            products = [(expected * discrepancy * score).sum(axis=0) for score in scores]
            with_score = np.append(products[0] @ x, products[-1].sum())[: len(u)]
            yield NullRows(discrepancy.ravel(), expected.ravel(), with_score)

    def condition(self, minima: Sequence[Minimum]) -> LikelihoodCondition:
        best, design = minima[0], self.design
        if design.response.discrete:
            refuse_separation(
                design,
                best.u,
                self.derivatives(best.u)[2] if best.hessian is None else best.hessian,
            )
        elif design.estimates_dispersion and best.u[-1] < math.log(1e-13):
            raise EstimationError(
                "The predictors give the response exactly, so the likelihood grows without bound "
                "as the scale shrinks."
            )
        if best.hessian is None:
            raise EstimationError("The search did not reach a maximum. Try start=.")
        if not best.edge.any():
            return LikelihoodCondition()
        reached = ends_reached(self.chart, best)
        tends = " The model tends to a Poisson regression." if best.edge[-1] > 0 else ""
        return LikelihoodCondition(
            {"boundary": boundary_sentence(self.chart, best, reached) + tends}, reached
        )

    def _weight(self, u: FloatArray, rows: slice) -> FloatArray:
        """Each row's expected information about its η."""
        return self.design.response.information(
            self.design.eta(u, rows), self.design.extra(u, rows)
        )

    def _rows_tested(self, u: FloatArray, inverse: FloatArray) -> tuple[IntArray, FloatArray]:
        """Rows, and how many each stands for. Those of high leverage matter most."""
        design, width = self.design, self.design.x.shape[1]
        counts = design.row_counts
        if len(counts) <= _ROWS_TESTED:
            return np.arange(len(counts)), counts
        leverage = np.concatenate(
            [
                self._weight(u, rows)
                * np.einsum("ij,ij->i", design.x[rows] @ inverse[:width, :width], design.x[rows])
                for rows in self._pieces
            ]
        )
        importance = counts * (leverage**2 + (width / design.nobs) ** 2)
        stride = importance.sum() / _ROWS_TESTED
        rows = np.searchsorted(importance.cumsum(), stride * (np.arange(_ROWS_TESTED) + 0.5))
        return rows, counts[rows] * stride / importance[rows]


def _flattest(hessian: FloatArray) -> float:
    return float(np.linalg.eigvalsh(hessian)[0])
