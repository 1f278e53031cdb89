"""A factor's Python code, rewritten so that an `Evaluation` sees each name and each step."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType
from typing import Any, Literal, NamedTuple

QUOTED = re.compile(r"""(`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")

LEVEL_MAKERS = ("C", "factor", "relevel")
_GAP_READERS = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "is_na", "nan_to_num"}
_SEQUENTIAL = {"lag", "shift", "diff", "pct_change", "rolling", "expanding", "ewm", "interpolate"}
_SEQUENTIAL |= {"cumsum", "cumprod", "cummax", "cummin", "cumcount", "ffill", "bfill"}
_SUMMARIES = {"mean", "median", "std", "sd", "var", "min", "max", "sum", "quantile", "len"}
# Arguments that are lists of their own: by keyword, and by the place from which they start.
_SETTINGS = {"knots", "levels", "bins", "labels", "q", "scores", "df", "degree"}
_FIRST_SETTING = dict.fromkeys(("map", "replace", "isin", *_SUMMARIES), 0)
_FIRST_SETTING |= dict.fromkeys(("cut", "qcut", "digitize", "interp", "factor", "poly"), 1)

Role = Literal["value", "function", "contrast", "column"]


@dataclass(frozen=True)
class Mention:
    """A place where an expression uses a name."""

    name: str
    role: Role = "value"
    """A "column" was quoted, so that it can be nothing else."""
    attributes: tuple[str, ...] = ()
    """What follows the name after dots. They may belong to a column's name, as in Sepal.Length."""
    is_setting: bool = False
    """Whether it is used as a whole, as knots are, so that a caller's array there is no column."""
    allows_gaps: bool = False
    """Whether it is inside a function that deals with missing values, such as ``fillna``."""

    @property
    def spellings(self) -> list[str]:
        parts = (self.name, *self.attributes)
        return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


class Compiled(NamedTuple):
    code: CodeType
    mentions: tuple[Mention, ...]
    sequential: frozenset[str]
    """The functions called that read the rows before or after, as a lag does."""
    reads_gaps: bool
    outermost: str | None
    """The function that encloses the whole, if one does."""
    codes_a_name: bool
    """Whether it is as ``C(g)``: a bare name, taken as levels."""


@lru_cache(maxsize=4096)
def compiled(text: str) -> Compiled:
    source = QUOTED.sub(lambda m: f"Q({m[0][1:-1]!r})" if m[0][0] == "`" else m[0], text)
    tree = ast.parse(source.strip(), mode="eval")
    called = {_last_name(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    outermost, inner = _function_name(tree.body), tree.body
    while isinstance(inner, ast.Call) and inner.args and _function_name(inner) in LEVEL_MAKERS:
        inner = inner.args[0]
    codes_a_name = isinstance(inner, ast.Name) or _function_name(inner) == "Q"
    rewriter = _Rewriter()
    return Compiled(
        code=compile(ast.fix_missing_locations(rewriter.visit(tree)), "<formula>", "eval"),
        mentions=tuple(rewriter.mentions),
        sequential=frozenset(called & _SEQUENTIAL),
        reads_gaps=bool(called & _GAP_READERS),
        outermost=outermost,
        codes_a_name=codes_a_name,
    )


class _Rewriter(ast.NodeTransformer):
    """``f(x) + 1`` becomes ``_operate_("Add", _step_(1, lambda: _call_(1, f)(x)), 1)``.

    Each name, such as f and x there, becomes ``_name_(i)``, with its place among the `mentions`.
    """

    def __init__(self) -> None:
        self.mentions: list[Mention] = []
        self._steps = 0
        self._bound: Collection[str] | None = None
        """Inside a lambda or a comprehension, its own variables."""
        self._allows_gaps = False

    def visit_Name(self, node: ast.Name) -> Any:
        return self._named(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return self._step(self._named(node))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = self._argument(node.value, True), self.visit(node.slice)
        return self._step(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self.visit(node.left), self.visit(node.right)
        operation = _hook("_operate_", type(node.op).__name__, left, right)
        return self._step(operation) if isinstance(node.op, ast.MatMult) else operation

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [_hook("_compared_", self.visit(side)) for side in (node.left, *node.comparators)]
        return ast.Compare(sides[0], node.ops, sides[1:])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name, last = _function_name(node), _last_name(node)
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self._recorded(Mention(str(node.args[0].value), "column"))
        outer = self._allows_gaps
        self._allows_gaps |= last in _GAP_READERS or last in _SEQUENTIAL
        function = self._named(node.func, "function" if name else "value", last in _SUMMARIES)
        settings = _FIRST_SETTING.get(last, len(node.args))
        node.args = [
            self._argument(part, place >= settings, is_contrast=(name, place) == ("C", 1))
            for place, part in enumerate(node.args)
        ]
        for word in node.keywords:
            word.value = self._argument(word.value, word.arg in _SETTINGS, word.arg == "contrasts")
        self._allows_gaps = outer
        node.func = _hook("_call_", self._steps + 1, function) if self._bound is None else function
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

    def _argument(self, node: ast.expr, is_setting: bool, is_contrast: bool = False) -> Any:
        if not isinstance(node, ast.Name):
            return self.visit(node)
        return self._named(node, "contrast" if is_contrast else "value", is_setting)

    def _named(self, node: ast.expr, role: Role = "value", is_setting: bool = False) -> Any:
        """A name and its attributes as one mention; anything else, visited."""
        root, attributes = node, list[str]()
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        if not isinstance(root, ast.Name):
            return self.generic_visit(node) if attributes else self.visit(node)
        if root.id in (self._bound or ()):
            return node
        return self._recorded(Mention(root.id, role, tuple(attributes), is_setting))

    def _recorded(self, mention: Mention) -> ast.expr:
        self.mentions.append(replace(mention, allows_gaps=self._allows_gaps))
        return _hook("_name_", len(self.mentions) - 1)

    def _step(self, node: ast.expr) -> ast.expr:
        if self._bound is not None:
            return node
        self._steps += 1
        nothing = ast.arguments([], [], None, [], [], None, [])
        return _hook("_step_", self._steps, ast.Lambda(nothing, node))


def _function_name(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _last_name(call: ast.Call) -> str:
    """The name of the function or the method called."""
    name = ast.unparse(call.func)
    # contr.diff is a contrast, and no difference of rows.
    return name if name.startswith("contr.") else name.rpartition(".")[2]


def _hook(name: str, *arguments: ast.expr | int | str) -> ast.expr:
    nodes = [part if isinstance(part, ast.expr) else ast.Constant(part) for part in arguments]
    return ast.Call(ast.Name(name, ast.Load()), nodes, [])
