"""A factor as it was fitted, which gives a new row a value that rests on no other new row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rootn.data.rows import Rows, column_rows
from rootn.data.tables import find_column
from rootn.models.formula.columns import refuse_stray_words
from rootn.models.formula.evaluation import Evaluation, Memory
from rootn.models.formula.expression import Expression
from rootn.models.formula.names import Sources
from rootn.models.formula.outcomes import Outcome, agree, blanked, outcome_of, rows_of
from rootn.models.formula.scope import Scope
from rootn.models.formula.terms import as_input_error
from rootn.runtime.arrays import FloatArray, IntArray
from rootn.runtime.errors import InputError
from rootn.runtime.limits import REPEATED_ROWS

# Beside each column's extremes, where clipping and ranking show, this many rows are tried alone.
_TRIALS = 6

Columns = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Factor:
    expression: Expression
    sources: Sources
    scope: Scope
    memory: Memory
    fitted: Outcome | None = None
    """Its values in the fitted rows; kept only if the expression is opaque."""

    @classmethod
    def of(cls, expression: Expression, scope: Scope, available: Columns) -> Self:
        sources = expression.sources(available, scope)
        if not sources:
            if expression.is_name:
                find_column(available, expression.text)
            raise InputError(f"{expression.text} must read a column of the table.")
        others = (mention.name for mention in expression.mentions if mention not in sources)
        return cls(expression, sources, scope.only(others), Memory())

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for column, _ in self.sources.values()))

    @property
    def is_sequential(self) -> bool:
        """Whether it reads the rows before or after, by a function that is not the caller's."""
        called = () if self.expression.is_name else self.expression.compiled.sequential
        return any(not callable(self.scope.names.get(name)) for name in called)

    @property
    def gaps(self) -> set[str]:
        """The columns whose missing values it deals with itself."""
        return {column for mention, (column, _) in self.sources.items() if mention.allows_gaps}

    def learn(self, rows: Rows, counts: FloatArray | None) -> tuple[Self, Outcome]:
        """The factor with what it takes from the rows as a whole, and its values in them."""
        text = self.expression.text
        if self.is_sequential:
            if counts is not None:
                raise self._needs_order("counts= cannot go with it")
            return self, outcome_of(rows[text], text, rows.size)
        if self.expression.is_name:
            return self, self.outcome(rows.columns, rows.size)
        factor = replace(self, scope=self.scope.copied(), memory=Memory())
        outcome = factor._first_outcome(rows, counts)
        if counts is not None and (
            factor.memory.ignored_counts
            or (factor.memory.is_opaque and not factor._is_by_row(rows.columns, outcome, rows.size))
        ):
            factor = replace(factor, memory=Memory())
            outcome = factor._repeated_outcome(rows, counts)
        if not factor.memory.is_opaque:
            return factor, outcome
        if rows.dropped and not factor._ignores_order(rows.columns, rows.size):
            raise self._needs_order("rows cannot be dropped under it")
        return replace(factor, fitted=rows_of(outcome, np.arange(rows.size))), outcome

    def apply(self, new: Columns, size: int, fitted: Columns) -> Outcome:
        """Its values in the ``new`` rows. ``fitted`` has the rows that it learned from."""
        if self.is_sequential:
            raise self._needs_order("it has no value in a new row")
        if self.fitted is None:
            return self.outcome(new, size)
        fitted_size = len(fitted[self.columns[0]])
        if self._is_by_row(fitted, self.fitted, fitted_size):
            outcome = self.outcome(new, size)
            if self._is_by_row(new, outcome, size):
                return outcome
        if not self._ignores_order(fitted, fitted_size):
            raise self._needs_order("it has no value in a new row")
        return rows_of(self.fitted, self._equal_rows(new, fitted))

    def outcome(
        self, columns: Columns, size: int, learning: bool = False, counts: FloatArray | None = None
    ) -> Outcome:
        expression = self.expression
        if expression.is_name:
            return outcome_of(columns[self.columns[0]], expression.text, size)
        evaluation = Evaluation(
            expression.compiled,
            self.sources,
            self.scope,
            columns,
            size,
            self.memory,
            learning,
            counts,
        )
        with as_input_error(f"The formula's {expression.text}"):
            outcome = outcome_of(evaluation.run(), expression.text, size)
        # A lag's first value is unknown, and so is whether it is positive.
        hides_gaps = self.is_sequential and not expression.compiled.reads_gaps
        return blanked(outcome, evaluation.compared_gaps) if hides_gaps else outcome

    def _first_outcome(self, rows: Rows, counts: FloatArray | None) -> Outcome:
        try:
            return self.outcome(rows.columns, rows.size, learning=True, counts=counts)
        except InputError:
            for name in self.columns:  # The likeliest cause, and one that names a row.
                refuse_stray_words(rows[name], name, rows.kept)
            raise

    def _repeated_outcome(self, rows: Rows, counts: FloatArray) -> Outcome:
        advice = f"In {self.expression.text}, write the centre, knots or other summary as numbers."
        REPEATED_ROWS.check(counts.sum(), advice)
        repeats = counts.astype(np.int64)
        copies = np.repeat(np.arange(rows.size), repeats)
        repeated = self.outcome(self._rows(rows.columns, copies), len(copies), learning=True)
        outcome = rows_of(repeated, np.cumsum(repeats) - repeats)
        if self.memory.is_opaque and not agree(repeated, rows_of(outcome, copies)):
            raise self._needs_order("counts= cannot go with it")
        return outcome

    def _is_by_row(self, columns: Columns, outcome: Outcome, size: int) -> bool:
        """Whether some telling rows, each taken apart from the others, keep their values."""
        trials = set(np.linspace(0, size - 1, _TRIALS).astype(int).tolist())
        for values in (columns[name] for name in self.columns):
            if isinstance(values, np.ndarray):
                trials |= {int(values.argmin()), int(values.argmax())}
        # Twice over, since some functions treat an array of one value as a number.
        return all(self._keeps_values(columns, outcome, np.array([row, row])) for row in trials)

    def _ignores_order(self, columns: Columns, size: int) -> bool:
        shuffled = np.random.default_rng(0).permutation(size)
        return self._keeps_values(columns, self.outcome(columns, size), shuffled)

    def _keeps_values(self, columns: Columns, outcome: Outcome, rows: IntArray) -> bool:
        try:
            alone = self.outcome(self._rows(columns, rows), len(rows))
        except (InputError, Warning):
            return False
        return agree(rows_of(outcome, rows), alone)

    def _equal_rows(self, new: Columns, fitted: Columns) -> IntArray:
        """For each new row, a fitted row with the same values."""
        import pandas as pd

        known, wanted = (
            pd.MultiIndex.from_arrays([columns[name] for name in self.columns])
            for columns in (fitted, new)
        )
        first = np.flatnonzero(~known.duplicated())
        places = known[first].get_indexer(wanted)
        if places.min() < 0:
            row = int(places.argmin())
            raise InputError(
                f"{self.expression.text} depends on the other rows, "
                f"so it is known only at the fitted values, and row {row} is not one of them. Use "
                "center() or scale(), or compute it as a column of both tables.",
                row,
            )
        return np.asarray(first[places])

    def _rows(self, columns: Columns, rows: IntArray) -> Columns:
        return {name: column_rows(columns[name], rows) for name in self.columns}

    def _needs_order(self, consequence: str) -> InputError:
        return InputError(
            f"{self.expression.text} depends on the order of the rows, so {consequence}. "
            "Compute it as a column of the table."
        )
