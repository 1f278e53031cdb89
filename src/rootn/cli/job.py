"""What every command does: read the file, fit, then show and write the results."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rootn.cli import messages, outputs
from rootn.cli.cases import Case, Cases, Estimator, groups
from rootn.cli.findings import Answers, Findings, Tests
from rootn.cli.options import DEFAULT_SIMULATION, Reading, Results, Simulation, term_names
from rootn.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rootn.cli.reports import Report
    from rootn.data.files import Places

_OF_CHECK = ("contamination", "outliers", "resample", "alternatives", "checkpoint")
_MOST_PANELS = 24


@dataclass(frozen=True)
class Job:
    file: str
    results: Results
    simulation: Simulation
    reading: Reading
    drawing: Mapping[str, object]
    """The options of the fit's ``plot``."""
    exponentiate: bool = False
    new_rows: Path | None = None

    def run(
        self,
        estimate: Estimator | Mapping[str, Estimator],
        *,
        columns: Sequence[str | None],
        subjects: Mapping[str, str | None],
        optional: Sequence[str] = (),
        labels: Sequence[str] = (),
        test: Callable[[Any], Tests] | None = None,
        ask: Callable[[Any, Case], Answers] | None = None,
    ) -> None:
        """Read ``columns`` (all, if there are none), keeping ``labels`` as text, and report a fit.

        ``estimate`` may have an estimator for each of several families. ``subjects`` gives the
        column behind each argument that their errors may name. The ``optional`` columns are read if
        the file has them. ``ask`` takes a fit and its case.
        """
        from rootn.data.tables import find_column, name_key

        by, named = self.results.by, [name for name in columns if name is not None]
        estimators = estimate if isinstance(estimate, Mapping) else {"": estimate}
        used = {name_key(name) for name in (*named, *optional, *subjects.values()) if name}
        grouping = [by] if by is not None and name_key(by) not in used else []
        with messages.plain_warnings(), messages.compile_notice():
            with messages.reworded(None, {}):
                self._check_options(tested=test is not None, compared=len(estimators) > 1)
            table, places = self._read(named and named + grouping, optional, [*labels, *grouping])
            parts: list[tuple[object, Any]] = [(None, None)]
            if by is not None:
                column = find_column(table, by)
                parts = list(groups(table[column], places, self.reading.missing))
                table = table.drop(columns=column) if grouping else table
            every = [group for group, _ in parts]
            listed = [
                Case(estimator, family if len(estimators) > 1 else None, by, group, rows, every)
                for group, rows in parts
                for family, estimator in estimators.items()
            ]
            if self.results.plot is not None and len(listed) > _MOST_PANELS:
                raise InputError(f"--plot draws {_MOST_PANELS} fits at most, not {len(listed):,}.")
            cases = Cases(listed, places, subjects)
            for case, error in cases.attempt(partial(self._fit, table, test, ask), "fit").items():
                case.error = messages.with_flags(error)
            self._report(cases)

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these simulation options that were set; the library has the defaults."""
        values = {name: getattr(self.simulation, name) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def interval(self) -> dict[str, Any]:
        """The options that say which interval, or which test, is meant."""
        resampling = ("reps", "rng", "n_jobs") if self.results.method == "bootstrap" else ()
        return {"method": self.results.method, **self.given(*resampling)}

    def _check_options(self, *, tested: bool, compared: bool) -> None:
        from rootn.data.options import check_level

        results, simulation = self.results, self.simulation
        check_level(results.level)
        for name in _OF_CHECK:
            is_given = getattr(simulation, name) != getattr(DEFAULT_SIMULATION, name)
            if is_given and not simulation.check:
                raise InputError(f"--{name} is an option of --check, which was not asked for.")
        if simulation.checkpoint is not None and (compared or results.by is not None):
            raise InputError("--checkpoint holds one fit's check, and this command makes several.")
        simulates = simulation.check or tested or results.method == "bootstrap"
        if simulation.reps is not None and not simulates:
            raise InputError("--reps is an option of --check, --test and --method bootstrap.")
        for name in ("kind", "x", "at"):
            if name in self.drawing and results.plot is None:
                raise InputError(f"--plot-{name} needs --plot, the file to draw in.")
        outputs.check_destinations(
            [self.file, *([str(self.new_rows)] if self.new_rows else [])],
            {
                "--output": results.output,
                "--plot": results.plot,
                "--checkpoint": simulation.checkpoint,
            },
        )

    def _read(
        self, columns: list[str], optional: Sequence[str], labels: Sequence[str]
    ) -> tuple["pd.DataFrame", "Places"]:
        from rootn.data.files import Request, read_placed

        options = asdict(self.reading)
        del options["missing"]
        options["text"] = [*self.reading.text, *labels]
        with messages.reworded(None, {}):
            request = Request(columns=columns, optional=optional, **options)
        source = getattr(sys.stdin, "buffer", sys.stdin) if self.file == "-" else self.file
        return read_placed(source, request)

    def _fit(
        self,
        table: "pd.DataFrame",
        test: Callable[[Any], Tests] | None,
        ask: Callable[[Any, Case], Answers] | None,
        case: Case,
    ) -> None:
        rows = table if case.rows is None else table.iloc[case.rows].reset_index(drop=True)
        fit, shown = case.estimate(rows), {"level": self.results.level, **self.interval}
        if terms := term_names(self.results.terms):
            # Families differ in their parameters, and groups in their factors' levels.
            shown["terms"] = [own for own in terms if not case.name or fit.has_term(own)] or terms
        if self.exponentiate:
            shown["exponentiate"] = True
        answers = ask(fit, case) if ask else Answers()
        findings = Findings(fit, shown, test(fit) if test else {}, answers)
        # Now, so that limits that cannot be found fail this case alone, and before a long check.
        _ = findings.details if case.name or self.results.json else findings.summary
        case.findings = findings

    def _report(self, cases: Cases) -> None:
        from rootn.cli.reports import Report

        results, report = self.results, Report.of(cases, predicts_file=self.new_rows is not None)
        with ExitStack() as drafts:
            if results.plot is not None:
                draft = drafts.enter_context(outputs.drafted(results.plot))
                outputs.write_plot(cases, draft, self.drawing)
            if self.simulation.check:
                cases.attempt(partial(self._check, cases), "check")
            with messages.reworded(None, {}):
                text = _as_json(report) if results.json else report.text()
                if _is_interrupted(cases):
                    _print(text)
                    raise KeyboardInterrupt
                if results.output is not None:
                    _write(report, drafts.enter_context(outputs.drafted(results.output)))
            was_read = _print(text)
        if not was_read:  # As with `| head`, which is no reason to lose the files.
            raise BrokenPipeError

    def _check(self, cases: Cases, case: Case) -> None:
        if (findings := case.findings) is not None and not _is_interrupted(cases):
            options = self.given("reps", "rng", "n_jobs", *_OF_CHECK) | dict(
                findings.answers.checked
            )
            findings.check = findings.fit.check(
                level=self.results.level, method=self.results.method, **options
            )


def _is_interrupted(cases: Cases) -> bool:
    """A check answers Ctrl-C by returning its finished part."""
    return any(own.check is not None and not own.check.complete for _, own in cases.fitted)


def _as_json(report: "Report") -> str:
    return json.dumps(report.content(), indent=2, allow_nan=False)


def _write(report: "Report", path: Path) -> None:
    from rootn.cli.reports import LANGUAGES

    if (suffix := path.suffix.lower()) == ".json":
        path.write_text(_as_json(report) + "\n", encoding="utf-8")
    elif suffix in LANGUAGES:
        path.write_text(report.document(LANGUAGES[suffix]), encoding="utf-8")
    else:
        outputs.write_table(report.table(), path)


def _print(text: str) -> bool:
    """False if the reader has gone."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        return False
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from None
    return True
