"""One factor of a formula as written: a name, or Python code and the names that it uses."""

import ast
import builtins
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from rootn.data.tables import find_column, name_key
from rootn.models.formula.functions import built_in
from rootn.models.formula.scope import Scope

QUOTED = re.compile(r"""(`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")

_LEVEL_MAKERS = ("C", "factor", "relevel")
_GAP_READERS = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "is_na", "nan_to_num"}
_GAP_READERS |= {"combine_first"}
_SEQUENTIAL = {"lag", "shift", "diff", "pct_change", "rolling", "expanding", "ewm", "interpolate"}
_SEQUENTIAL |= {"cumsum", "cumprod", "cummax", "cummin", "cumcount", "ffill", "bfill"}
# Arguments that take a list of their own: by keyword, and by the place from which they start.
_SETTINGS = {"knots", "levels", "bins", "labels", "q", "scores"}
_FIRST_SETTING = {"map": 0, "replace": 0, "isin": 0, "cut": 1, "qcut": 1, "digitize": 1}
_FIRST_SETTING |= {"interp": 1, "factor": 1}


class Mention(NamedTuple):
    """A place where an expression uses a name."""

    name: str
    role: str
    """"value", "function", "contrast", or "column" for what only a column can be."""
    attributes: tuple[str, ...] = ()
    """What follows the name after dots. They may belong to a column's name, as in Sepal.Length."""
    is_setting: bool = False
    """Whether it is where knots, bins or levels go, so that a caller's array there is no column."""

    @property
    def spellings(self) -> list[str]:
        parts = (self.name, *self.attributes)
        return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


@dataclass(frozen=True)
class Expression:
    text: str
    is_name: bool = False

    @property
    def mentions(self) -> tuple[Mention, ...]:
        return (Mention(self.text, "value"),) if self.is_name else compiled(self.text).mentions

    @property
    def is_offset(self) -> bool:
        return not self.is_name and compiled(self.text).outermost == "offset"

    @property
    def declares_levels(self) -> bool:
        return not self.is_name and compiled(self.text).outermost in _LEVEL_MAKERS

    @property
    def is_sequential(self) -> bool:
        """Whether it reads the rows before or after, as a lag does."""
        return not self.is_name and not _SEQUENTIAL.isdisjoint(compiled(self.text).called)

    @property
    def reads_gaps(self) -> bool:
        """Whether it deals with missing values itself."""
        return not self.is_name and not _GAP_READERS.isdisjoint(compiled(self.text).called)

    @property
    def candidates(self) -> list[str]:
        """The names that may be columns."""
        values = [mention for mention in self.mentions if mention.role in ("value", "column")]
        return [
            name
            for mention in values
            if not _in_module(mention, Scope())
            for name in mention.spellings
        ]

    def sources(self, available: Collection[Any], scope: Scope) -> dict[Mention, tuple[str, int]]:
        """For each mention of a column, its name in the table and how many attributes that takes.

        An exact match with a column comes first, then any other known name, then a loose match.
        """
        open_ = [
            mention
            for mention in self.mentions
            if mention.role in ("value", "column") and not _in_module(mention, scope)
        ]
        found = {m: match for m in open_ if (match := _match(m, available, exact=True))}
        for mention in open_:
            if mention not in found and not is_known(mention, scope):
                found[mention] = _match(mention, available) or find_column(available, mention.name)
        if not found:  # A term must read some column, so here a loose match beats a known name.
            found = {m: match for m in open_ if (match := _match(m, available))}
        return found


def is_known(mention: Mention, scope: Scope) -> bool:
    name = mention.name
    known = name in scope.names or name in built_in() or hasattr(builtins, name)
    return known and mention.role != "column"


def look_up(mention: Mention, scope: Scope) -> Any:
    """What a name means if it is no column: the caller's, else the formula's own, else Python's."""
    name = mention.name
    if name in scope.names and (name not in built_in() or _overrides(mention, scope.names[name])):
        return scope.names[name]
    if name in built_in():
        return built_in()[name]
    if hasattr(builtins, name):
        return getattr(builtins, name)
    raise NameError(f"{name!r} is not defined here")


def _overrides(mention: Mention, value: object) -> bool:
    if mention.role != "function":
        return True
    # A variable called scale does not hide scale(), and math.log cannot take a column.
    module = getattr(value, "__module__", None) or ""
    return callable(value) and module.partition(".")[0] not in ("math", "formulaic")


def _in_module(mention: Mention, scope: Scope) -> bool:
    """Whether it is as ``np.log``, which a column called np does not hide."""
    if not mention.attributes:
        return False
    owner = scope.names.get(mention.name, built_in().get(mention.name))
    is_module = isinstance(owner, ModuleType) or owner is built_in()["contr"]
    return is_module and hasattr(owner, mention.attributes[0])


def _match(
    mention: Mention, available: Collection[Any], exact: bool = False
) -> tuple[str, int] | None:
    known = available if exact else set(map(name_key, available))
    for name in mention.spellings:
        if (name if exact else name_key(name)) in known:
            column = name if exact else str(find_column(available, name))
            return column, name.count(".") - mention.name.count(".")
    return None


class Compiled(NamedTuple):
    """Code in which each mention is ``_name_(i)``, and each step is left to an `Evaluation`."""

    code: CodeType
    mentions: tuple[Mention, ...]
    called: frozenset[str]
    outermost: str | None
    """The function that encloses the whole, if one does."""
    codes_a_name: bool
    """Whether it is as ``C(g)``: a bare name, taken as levels."""


@lru_cache(maxsize=4096)
def compiled(text: str) -> Compiled:
    source = QUOTED.sub(lambda m: f"Q({m[0][1:-1]!r})" if m[0][0] == "`" else m[0], text)
    tree = ast.parse(source.strip(), mode="eval")
    calls = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    # contr.diff is a contrast, and no difference of rows.
    calls = [func for func in calls if not ast.unparse(func).startswith("contr.")]
    called = frozenset(getattr(func, "id", None) or getattr(func, "attr", "") for func in calls)
    outermost = _function_name(tree.body)
    inner = tree.body
    while _function_name(inner) in _LEVEL_MAKERS and isinstance(inner, ast.Call):
        inner = inner.args[0] if inner.args else inner.func
    codes_a_name = isinstance(inner, ast.Name) or _function_name(inner) == "Q"
    rewriter = _Rewriter()
    code = compile(ast.fix_missing_locations(rewriter.visit(tree)), "<formula>", "eval")
    return Compiled(code, tuple(rewriter.mentions), called, outermost, codes_a_name)


def _function_name(node: ast.AST) -> str | None:
    is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return node.func.id if is_call else None  # type: ignore[attr-defined]


def _hook(name: str, *arguments: ast.expr | int | str) -> ast.expr:
    nodes = [part if isinstance(part, ast.expr) else ast.Constant(part) for part in arguments]
    return ast.Call(ast.Name(name, ast.Load()), nodes, [])


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.mentions: list[Mention] = []
        self._steps = 0
        self._bound: set[str] | None = None
        """Inside a lambda or a comprehension, its own variables."""

    def visit_Name(self, node: ast.Name) -> Any:
        return self._mention(node, "value")

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self._step(self._mention(node, "value"))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        return self._step(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self.visit(node.left), self.visit(node.right)
        return _hook("_operate_", type(node.op).__name__, left, right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = _function_name(node)
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self._recorded(Mention(str(node.args[0].value), "column"))
        function = self._mention(node.func, "function" if name else "value")
        contrast = node.args[1] if name == "C" and len(node.args) > 1 else None
        settings = _FIRST_SETTING.get(getattr(node.func, "attr", name or ""), len(node.args))
        node.args = [
            self._argument(part, part is contrast, place >= settings)
            for place, part in enumerate(node.args)
        ]
        for keyword in node.keywords:
            is_setting = keyword.arg in _SETTINGS
            keyword.value = self._argument(keyword.value, keyword.arg == "contrasts", is_setting)
        node.func = function if self._bound is not None else _hook("_call_", self._next(), function)
        return self._step(node)

    def _visit_inner_scope(self, node: ast.expr) -> ast.expr:
        """Its steps run many times, so they are not remembered one by one."""
        outer, inner = self._bound, list(ast.walk(node))
        names = [n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        self._bound = {*(outer or ()), *names, *(n.arg for n in inner if isinstance(n, ast.arg))}
        self.generic_visit(node)
        self._bound = outer
        return node if isinstance(node, ast.Lambda) else self._step(node)

    visit_Lambda = visit_ListComp = visit_GeneratorExp = _visit_inner_scope
    visit_SetComp = visit_DictComp = _visit_inner_scope

    def _argument(self, node: ast.expr, is_contrast: bool, is_setting: bool) -> Any:
        if not isinstance(node, ast.Name) or node.id in (self._bound or ()):
            return self.visit(node)
        return self._recorded(
            Mention(node.id, "contrast" if is_contrast else "value", (), is_setting)
        )

    def _mention(self, node: ast.expr, role: str) -> Any:
        root, attributes = node, list[str]()
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        if not isinstance(root, ast.Name):
            return self.generic_visit(node) if attributes else self.visit(node)
        if root.id in (self._bound or ()):
            return node
        return self._recorded(Mention(root.id, role, tuple(attributes)))

    def _recorded(self, mention: Mention) -> ast.expr:
        self.mentions.append(mention)
        return _hook("_name_", len(self.mentions) - 1)

    def _step(self, node: ast.expr) -> ast.expr:
        if self._bound is not None:
            return node
        nothing = ast.arguments([], [], None, [], [], None, [])
        return _hook("_step_", self._next(), ast.Lambda(nothing, node))

    def _next(self) -> int:
        self._steps += 1
        return self._steps
