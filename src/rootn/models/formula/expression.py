"""One factor of a formula as written: a name, or Python code."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from rootn.models.formula.names import Sources, find_sources, may_be_column
from rootn.models.formula.rewriting import LEVEL_MAKERS, Compiled, Mention, compiled
from rootn.models.formula.scope import Scope


@dataclass(frozen=True)
class Expression:
    text: str
    is_name: bool = False

    @property
    def compiled(self) -> Compiled:
        return compiled(self.text)

    @property
    def mentions(self) -> tuple[Mention, ...]:
        return (Mention(self.text),) if self.is_name else self.compiled.mentions

    @property
    def is_offset(self) -> bool:
        return not self.is_name and self.compiled.outermost == "offset"

    @property
    def declares_levels(self) -> bool:
        return not self.is_name and self.compiled.outermost in LEVEL_MAKERS

    @property
    def candidates(self) -> list[str]:
        """The names that may be columns."""
        open_ = (mention for mention in self.mentions if may_be_column(mention, Scope()))
        return [name for mention in open_ for name in mention.spellings]

    @property
    def possible_functions(self) -> list[str]:
        """The names that may be functions. The g of ``C(g)`` is none: some name is a column."""
        has_several = not self.is_name and len(self.candidates) > 1
        return [m.name for m in self.mentions if has_several or m.role != "value" or m.attributes]

    def sources(self, available: Collection[Any], scope: Scope) -> Sources:
        if self.is_name and self.text in available:
            return {Mention(self.text): (self.text, 0)}
        return find_sources(self.mentions, available, scope)
