"""Sizes past which work is refused at once. The table in docs/limits.md states them."""

from dataclasses import dataclass

from rootn.runtime.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    most: int

    def check(self, size: float, advice: str = "") -> None:
        """Refuse ``size`` if it is past the limit. Call it before allocating."""
        if size > self.most:
            shown = f"{size:,.0f}" if size < 1e15 else "over 1e15"
            message = f"Too many {self.what}: {shown}, and the limit is {self.most:,}."
            raise InputError(f"{message} {advice}".strip())


ELEMENTS = Limit("elements in an order", 50_000_000)
EDGES = Limit("edges in an order", 200_000_000)
DIMENSIONS = Limit("dimensions in an order", 32)
PARAMETERS = Limit("parameters", 1_000)
EQUATIONS = Limit("estimating equations", 1_000)
REPLICATIONS = Limit("replications", 10_000_000)
VALUES = Limit("values in one array", 1_000_000_000)
WORKERS = Limit("workers", 4_096)
COVARIANCE = Limit("rows in a covariance matrix", 10_000)
LATTICE_LAW = Limit("lattice points in a limit law", 1_000_000)
LATTICE_BOXES = Limit("boxes below the observed points of a lattice sample", 10_000_000)
LATTICE_TEST_CELLS = Limit("cells in the box on which a lattice fit is tested", 1_000_000)
LATTICE_DRAWS = Limit("observations in a lattice sample that check() redraws", 100_000_000)
QUANTILE_DRAWS = Limit("observations of a quantile fit that check() redraws", 100_000_000)
PROJECTED_SHARES = Limit("distinct responses times elements in a distribution", 1_000_000_000)
# A summary such as x.median() is taken of the rows written out, at some 100 bytes a row.
REPEATED_ROWS = Limit("counted rows to repeat for a term of a formula", 10_000_000)
FILE_BYTES = Limit("bytes in a file", 4_000_000_000)
FILE_COLUMNS = Limit("columns in a file", 100_000)
SHEET_CELLS = Limit("cells in a sheet", 100_000_000)
