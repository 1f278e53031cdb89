"""Tables as Markdown and LaTeX. Text stays text: nothing in a name or a cell is markup."""

import re
import unicodedata

import pandas as pd

from rootn.inference.display import Description
from rootn.report import cells

# An underscore within a word is plain. An address would become a link.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # After the \\ that ends a row, [ and * would be read as its options.
    **{char: f"{{{char}}}" for char in "[]*`\""},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    "−": "$-$", "±": r"$\pm$", "×": r"$\times$", "²": "$^2$", "³": "$^3$", "√": r"$\surd$",
    "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "∞": r"$\infty$",
}  # fmt: skip
# Those that LaTeX has a command for; the others look like Latin letters.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def to_markdown(table: pd.DataFrame) -> str:
    """A pipe table, with numbers rounded as in a summary."""
    columns = []
    for header, values, numeric in cells.columns(table):
        texts = list(map(markdown_text, [header, *values]))
        width = max(3, *map(len, texts))
        padded = [text.rjust(width) if numeric else text.ljust(width) for text in texts]
        columns.append([padded[0], "-" * (width - 1) + (":" if numeric else "-"), *padded[1:]])
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


def to_latex(table: pd.DataFrame) -> str:
    """A ``tabular`` that needs no package, with numbers rounded as in a summary."""
    columns = cells.columns(table)
    texts = ([header, *values] for header, values, _ in columns)
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in zip(*texts, strict=True))
    sides = "".join("r" if numeric else "l" for _, _, numeric in columns)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def render_markdown(description: Description) -> str:
    """The table, then its facts and notes as paragraphs."""
    paragraphs = [markdown_text(text) + "\n" for text in _paragraphs(description)]
    return "\n".join([to_markdown(description.table), *paragraphs])


def render_latex(description: Description) -> str:
    """The table, then its facts and notes as paragraphs."""
    paragraphs = [latex_text(text) + "\n" for text in _paragraphs(description)]
    return "\n".join([to_latex(description.table), *paragraphs])


def markdown_text(text: object) -> str:
    """For a cell, or for within a line."""
    return _MARKDOWN.sub(r"\\\g<0>", cells.plain(text)).translate(_ENTITIES)


def latex_text(text: object) -> str:
    escaped = "".join(map(_latex_character, cells.plain(text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # Two in a row would be joined.


def _latex_character(char: str) -> str:
    if char not in _GREEK:
        return _LATEX.get(char, char)
    name = unicodedata.name(char).rpartition(" ")[2].lower().replace("lamda", "lambda")
    return f"$\\{name if char.islower() else name.title()}$"


def _paragraphs(description: Description) -> list[str]:
    facts = [f"{name}: {cells.fact(value)}." for name, value in description.facts]
    flags = [f"Flag {name}: {text}" for name, text in description.flags.items()]
    return [*facts, *description.notes, *flags]
