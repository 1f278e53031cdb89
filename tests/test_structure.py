"""Only ``models/`` may ask which family a model has, or whether it was stated as a regression."""

import ast
import re
from pathlib import Path

import rootn

PACKAGE = Path(rootn.__file__).parent
OF_KIND = re.compile(
    r"family\.name (==|!=|in|not in) |\.statement is |^isinstance\([\w.]*family, "
    r"|^isinstance\(.*\b(Regression|RowModel|\w*Family)\b"
)


def asks_the_kind(source):
    tests = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Compare | ast.Call))
    return [text for text in map(ast.unparse, tests) if OF_KIND.search(text)]


def test_the_scan_sees_each_way_of_asking():
    ways = "law.family.name == 'norm'", "m.statement is None", "isinstance(m, str | Regression)"
    assert all(map(asks_the_kind, ways))


def test_no_other_layer_asks():
    files = [path for path in PACKAGE.rglob("*.py") if PACKAGE / "models" not in path.parents]
    found = {path.name: asks_the_kind(path.read_text(encoding="utf-8")) for path in files}
    assert {name: tests for name, tests in found.items() if tests} == {}
