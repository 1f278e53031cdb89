"""A summary as plain text."""

import textwrap

from rich.cells import cell_len

from rootn.inference.display import Description, printable
from rootn.report import cells

_WIDTH = 88
# A table may be wider than the prose. However long its names, five numbers stay together.
_TABLE_WIDTH, _LEAST_ROOM = 110, 64


def render(description: Description) -> str:
    blocks = [_shown(description.title), _facts(description), _table(description)]
    blocks.append("\n".join(_wrapped(note) for note in description.notes))
    blocks.extend(_wrapped(f"Flag {name}: {text}") for name, text in description.flags.items())
    return "\n\n".join(block for block in blocks if block)


def _facts(description: Description) -> str:
    facts = [(_shown(name), printable(cells.fact(value))) for name, value in description.facts]
    width = max((cell_len(name) for name, _ in facts), default=0)
    return "\n".join(f"{_padded(name, width, right=False)}  {value}" for name, value in facts)


def _table(description: Description) -> str:
    """One too wide for the page goes on below, with the columns that name its rows repeated."""
    if description.table is None:
        return ""
    columns = []
    for header, values, is_numeric in cells.columns(description.table):
        texts = list(map(printable, [header, *values]))
        width = max(map(cell_len, texts))
        columns.append([_padded(text, width, is_numeric) for text in texts])
    headers = list(description.table.columns)
    named = headers.index("term") + 1 if "term" in headers else 1
    room = max(_TABLE_WIDTH - _width(columns[:named]), _LEAST_ROOM)
    blocks: list[list[list[str]]] = [[]]
    for column in columns[named:]:
        if blocks[-1] and _width([*blocks[-1], column]) > room:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join(_lines(columns[:named], block, description.omitted) for block in blocks)


def _width(columns: list[list[str]]) -> int:
    return sum(cell_len(column[0]) + 2 for column in columns)


def _lines(names: list[list[str]], block: list[list[str]], omitted: int) -> str:
    rows = zip(*names, *block, strict=True)
    lines = [
        "  ".join(row).rstrip() for row in rows if not block or "".join(row[len(names) :]).strip()
    ]
    if omitted:
        gap = f"... {omitted:,} more rows; the full table, tidy(), has them all"
        lines.insert(1 + (len(lines) - 1) // 2, gap)
    return "\n".join(lines)


def _shown(text: object) -> str:
    return printable(cells.plain(text))


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _wrapped(text: str) -> str:
    return textwrap.fill(_shown(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
