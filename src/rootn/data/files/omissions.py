"""The rows of a file that are not in its table. None is left out without a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

TITLES, UNITS, SUMMARIES, NOTES = "a title", "units", "a total or summary", "notes"

_MOST_QUOTED = 3


@dataclass(frozen=True, order=True)
class Omission:
    line: int
    text: str
    """In quotes."""
    kind: str
    """What the row was taken for, such as `UNITS`."""


def report(omissions: Sequence[Omission], wording: str) -> str:
    """One line for all of them; ``wording`` names a line of the file."""
    parts = []
    for kind, group in groupby(sorted(omissions), key=lambda omission: omission.kind):
        rows = list(group)
        span = f"{rows[0].line} to {rows[-1].line}" if len(rows) > 1 else rows[0].line
        place = wording.replace(" {}", "s {}" if len(rows) > 1 else " {}").format(span)
        texts = [row.text for row in rows[:_MOST_QUOTED]] + ["..."] * (len(rows) > _MOST_QUOTED)
        parts.append(f"{place} as {kind} ({', '.join(texts)})")
    count = f"{len(omissions):,} row" + "s" * (len(omissions) > 1)
    return f"Left out {count} of the file: {'; '.join(parts)}."
