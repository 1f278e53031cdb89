"""r* from derivatives at the estimate, for long data, where each constrained fit is costly."""

from rootn.inference.methods.expansion.first_order import Expansion

__all__ = ["Expansion"]
