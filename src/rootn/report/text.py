"""A summary as plain text."""

import textwrap

from rich.cells import cell_len

from rootn.inference.display import Description, printable
from rootn.report import cells

_WIDTH = 88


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
    if description.table is None:
        return ""
    columns = []
    for header, values, numeric in cells.columns(description.table):
        texts = list(map(printable, [header, *values]))
        width = max(map(cell_len, texts))
        columns.append([_padded(text, width, numeric) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if description.omitted:
        gap = f"... {description.omitted:,} more rows; the full table, tidy(), has them all"
        lines.insert(1 + len(description.table) // 2, gap)
    return "\n".join(lines)


def _shown(text: object) -> str:
    return printable(cells.plain(text))


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _wrapped(text: str) -> str:
    return textwrap.fill(_shown(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
