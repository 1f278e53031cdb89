"""Formulas as matrices.

Formulaic reads a formula, chooses the columns of each term, and supplies the transforms and the
contrasts. The values are computed here, so that no row is dropped without a word, no missing or
unseen level passes for the baseline, and no new row depends on another.
"""

from rootn.models.formula.gathering import gather
from rootn.models.formula.recipe import Matrix, Recipe
from rootn.models.formula.scope import Scope, caller_scope
from rootn.models.formula.side import Side, offset_side, parse

__all__ = ["Matrix", "Recipe", "Scope", "Side", "caller_scope", "gather", "offset_side", "parse"]
