"""What every command does: read the file, fit, then show and write the results."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from rootn.cli import messages, outputs
from rootn.cli.options import DEFAULT_SIMULATION, Reading, Results, Simulation
from rootn.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rootn.data.files import Places
    from rootn.inference.fit import Fit
    from rootn.inference.results import TestResult

Tests = Mapping[str, "TestResult | None"]
_OF_CHECK = ("contamination", "outliers", "resample", "alternatives", "checkpoint")


@dataclass(frozen=True)
class Job:
    file: str
    results: Results
    simulation: Simulation
    reading: Reading
    drawing: Mapping[str, object]
    """The options of the fit's ``plot``."""

    def run(
        self,
        estimate: Callable[["pd.DataFrame"], "Fit"],
        *,
        columns: Sequence[str | None],
        subjects: Mapping[str, str | None],
        optional: Sequence[str] = (),
        labels: Sequence[str] = (),
        test: Callable[[Any], Tests] | None = None,
    ) -> None:
        """Read ``columns`` (all, if there are none), keeping ``labels`` as text, and report a fit.

        ``subjects`` gives the column behind each argument that the estimator's errors may name.
        The ``optional`` columns are read if the file has them.
        """
        with messages.plain_warnings(), messages.compile_notice():
            with messages.reworded(None, {}):
                self._check_options(tested=test is not None)
            named = [name for name in columns if name is not None]
            table, places = self._read(named, optional, labels)
            with messages.reworded(places, subjects):
                fit = estimate(table)
                self._report(fit, test(fit) if test else {})

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these simulation options that were set; the library has the defaults."""
        values = {name: getattr(self.simulation, name) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def interval(self) -> dict[str, Any]:
        """The options that say which interval, or which test, is meant."""
        resampling = ("reps", "rng", "n_jobs") if self.results.method == "bootstrap" else ()
        return {"method": self.results.method, **self.given(*resampling)}

    def _check_options(self, *, tested: bool) -> None:
        from rootn.data.options import check_level

        results, simulation = self.results, self.simulation
        check_level(results.level)
        for name in _OF_CHECK:
            is_given = getattr(simulation, name) != getattr(DEFAULT_SIMULATION, name)
            if is_given and not simulation.check:
                raise InputError(f"--{name} is an option of --check, which was not asked for.")
        simulates = simulation.check or tested or results.method == "bootstrap"
        if simulation.reps is not None and not simulates:
            raise InputError("--reps is an option of --check, --test and --method bootstrap.")
        if "kind" in self.drawing and results.plot is None:
            raise InputError("--plot-kind needs --plot, the file to draw in.")
        outputs.check_destinations(
            self.file,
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

    def _report(self, fit: "Fit", tests: Tests) -> None:
        results = self.results
        shown = {"level": results.level, **self.interval}
        writes_json = results.output is not None and results.output.suffix.lower() == ".json"
        # What is quick comes first, so that a mistake is not found after a long check.
        summary = None if results.json else fit.summary(**shown)
        content = fit.to_dict(**shown) if results.json or writes_json else {}
        check = self._check(fit) if self.simulation.check else None
        if tests:
            content["tests"] = {name: test and test.to_dict() for name, test in tests.items()}
        if check is not None:
            content["check"] = check.to_dict()
        as_json = json.dumps(content, indent=2, allow_nan=False)
        text = as_json if summary is None else _joined(summary, tests, check)
        if check is not None and not check.complete:
            _print(text)
            raise KeyboardInterrupt

        with ExitStack() as drafts:
            if results.output is not None:
                draft = drafts.enter_context(outputs.drafted(results.output))
                if writes_json:
                    draft.write_text(as_json + "\n", encoding="utf-8")
                else:
                    outputs.write_table(fit.tidy(**shown), draft)
            if results.plot is not None:
                draft = drafts.enter_context(outputs.drafted(results.plot))
                outputs.write_plot(fit, draft, **self.drawing)
            was_read = _print(text)
        if not was_read:  # As with `| head`, which is no reason to lose the files.
            raise BrokenPipeError

    def _check(self, fit: "Fit") -> Any:
        options = self.given("reps", "rng", "n_jobs", *_OF_CHECK)
        return fit.check(level=self.results.level, method=self.results.method, **options)


def _joined(summary: str, tests: Tests, check: Any) -> str:
    from rootn.report.cells import plain

    tested = "\n".join(plain(test) for test in tests.values() if test)
    checked = "" if check is None else messages.with_method_flag(check.summary())
    return "\n\n".join(filter(None, (summary, tested, checked)))


def _print(text: str) -> bool:
    """False if the reader has gone."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        return False
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from None
    return True
