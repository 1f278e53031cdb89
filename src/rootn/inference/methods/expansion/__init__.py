"""r* from derivatives at the estimate, for long data, where each constrained fit is costly."""

from rootn.inference.methods.expansion.first_order import Expansion
from rootn.inference.methods.expansion.planes import Planes

__all__ = ["Expansion", "Planes"]
