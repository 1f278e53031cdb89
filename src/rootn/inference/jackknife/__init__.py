"""The one jackknife: of rows, clusters or blocks of time, for any estimating functions."""

from collections.abc import Sequence

from rootn.inference.jackknife.base import Contributions, Jackknife
from rootn.inference.jackknife.clusters import ClusterJackknife
from rootn.inference.jackknife.equations import EquationJackknife
from rootn.inference.jackknife.rows import RowJackknife
from rootn.models.sampling import Sampling
from rootn.runtime.arrays import BoolArray, FloatArray

__all__ = ["Contributions", "EquationJackknife", "Jackknife", "jackknife"]


def jackknife(
    pieces: Sequence[Contributions],
    sampling: Sampling,
    free: BoolArray,
    inverse: FloatArray | None = None,
) -> Jackknife:
    """Over the independent units of ``sampling``, whose rows the ``pieces`` hold in order.

    ``inverse`` is that of the total expected curvature, if it is at hand.
    """
    kind = RowJackknife if sampling.units is None else ClusterJackknife
    return kind(pieces, sampling, free, inverse)
