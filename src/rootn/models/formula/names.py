"""What a name in a formula means: a column, else the caller's, else a built-in one."""

import builtins
from collections.abc import Collection, Iterable, Mapping
from numbers import Number
from types import ModuleType
from typing import Any

from rootn.data.tables import find_column, name_key
from rootn.models.formula.functions import CONSTANTS, built_in
from rootn.models.formula.rewriting import Mention
from rootn.models.formula.scope import Scope
from rootn.runtime.errors import InputError

Sources = Mapping[Mention, tuple[str, int]]
"""For each mention of a column, its name in the table and how many attributes belong to that."""


def may_be_column(mention: Mention, scope: Scope) -> bool:
    """A column called np does not hide ``np.log``, nor one called log the function."""
    if mention.role in ("function", "contrast"):
        return False
    if not mention.attributes:
        return True
    owner = scope.names.get(mention.name, built_in().get(mention.name))
    is_module = isinstance(owner, ModuleType) or owner is built_in()["contr"]
    return not (is_module and hasattr(owner, mention.attributes[0]))


def find_sources(mentions: Iterable[Mention], available: Collection[Any], scope: Scope) -> Sources:
    """Match names with columns, as typed or else without case, spaces and underscores."""
    open_ = [mention for mention in mentions if may_be_column(mention, scope)]
    exact = {m: match for m in open_ if (match := _match(m, available, exact=True))}
    loose = {m: match for m in open_ if m not in exact and (match := _match(m, available))}
    for mention in open_:
        if mention not in exact and mention not in loose and not _is_known(mention, scope):
            find_column(available, mention.name)  # Refuses it, and lists the columns.
    rivalled = [mention for mention in loose if _is_constant(mention, scope)]
    # A term must read some column, so a constant is no rival for its only one.
    for mention in rivalled if exact or len(loose) > len(rivalled) else ():
        column, _ = loose.pop(mention)
        if mention.name in scope.names and not mention.is_setting:
            raise InputError(
                f"{mention.name} may mean your variable or the column {column!r}. Spell the "
                "column exactly, or give the variable another name."
            )
    return exact | loose


def look_up(mention: Mention, scope: Scope) -> Any:
    """The value of a name that is no column."""
    name = mention.name
    if name in scope.names and (name not in built_in() or _overrides(mention, scope.names[name])):
        return scope.names[name]
    if name in built_in():
        return built_in()[name]
    if hasattr(builtins, name):
        return getattr(builtins, name)
    raise NameError(f"there is no function or variable {name!r}")


def _is_known(mention: Mention, scope: Scope) -> bool:
    name = mention.name
    known = name in scope.names or name in built_in() or hasattr(builtins, name)
    return known and mention.role != "column"


def _is_constant(mention: Mention, scope: Scope) -> bool:
    if mention.role == "column" or mention.name not in scope.names:
        return mention.role != "column" and mention.name in CONSTANTS
    return mention.is_setting or isinstance(scope.names[mention.name], Number | str)


def _overrides(mention: Mention, value: object) -> bool:
    if mention.role != "function":
        return True
    # A variable called scale does not hide scale(), and math.log cannot take a column.
    module = getattr(value, "__module__", None) or ""
    return callable(value) and module.partition(".")[0] not in ("math", "formulaic")


def _match(
    mention: Mention, available: Collection[Any], exact: bool = False
) -> tuple[str, int] | None:
    known = available if exact else set(map(name_key, available))
    for name in mention.spellings:
        if (name if exact else name_key(name)) in known:
            column = name if exact else str(find_column(available, name))
            return column, name.count(".") - mention.name.count(".")
    return None
