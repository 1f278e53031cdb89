"""Any acyclic graph: split each block at its mean, by Hochbaum's pseudoflow.

All the flow runs on the edges of a forest, and each tree's net residual sits at its root. A tree
with an excess joins a tree that one of its edges leads to, and sends the excess to that root. The
trees that are left with an excess are the upper part. Both parts keep their trees, so a new mean
costs one pass and a few joins, where push-relabel must route a little more from every vertex.

On a long, thin graph the paths are long and the time is quadratic. The solver then gives up.
"""

from rootn.models.orders.kernels.pseudoflow.jobs import project_by_pseudoflow
from rootn.models.orders.kernels.pseudoflow.trees import PATIENCE

__all__ = ["PATIENCE", "project_by_pseudoflow"]
