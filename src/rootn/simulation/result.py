"""What a study returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rootn.data.options import check_choice, check_integer
from rootn.inference.display import Description, Displayed
from rootn.inference.results import strict_json
from rootn.runtime.errors import InputError
from rootn.simulation import performance, theory, verdict
from rootn.simulation.distances import TrueDistribution
from rootn.simulation.record import Cell, Record

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_ROWS_SHOWN = 60
_ROWS_SHOWN_ABRIDGED = 20
_SHOWN = (
    "truth",
    "bias",
    "empirical_se",
    "reported_se",
    "rmse",
    "coverage",
    "coverage_se",
    "width",
)


class Study(Displayed):
    """The replications of a simulation study, and what they show. It never changes.

    ``plot(kind=...)`` draws "coverage", "error" (against n), "qq", "box" or "inequality".
    """

    _plots = "study"

    def __init__(self, record: Record) -> None:
        self._record, self._design = record, record.design

    @property
    def seed(self) -> int:
        """The entropy behind every sample: ``rng=seed`` repeats the study."""
        return self._design.seed

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._design.sizes

    @property
    def reps(self) -> int:
        """The replications asked for at each size; `tidy` counts those that finished."""
        return self._design.reps

    @property
    def level(self) -> float:
        return self._design.level

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the user's measures and of the distances."""
        return self._design.measure_names

    @property
    def complete(self) -> bool:
        """False if the study was stopped before its end."""
        return bool(self._record.done.all())

    @property
    def passed(self) -> bool | None:
        """Whether all intervals cover as they claim, up to Monte Carlo error.

        Valid intervals fail at most 1% of studies, however many terms, sizes and estimators there
        are. None means that there are no intervals, or too few replications to tell.
        """
        return verdict.passed(self._table, self.level)

    @property
    def verdict(self) -> str:
        """`passed` in words, with the figures behind it."""
        return verdict.coverage_sentences(self._table, self.level)

    def tidy(self) -> "pd.DataFrame":
        """A row for each estimator, n and term. Column ``x_se`` is the Monte Carlo error of ``x``.

        ``coverage`` is out of all ``reps``, and ``conditional_coverage`` out of those that gave an
        interval. Other measures use the replications that gave a value.
        """
        return self._table.copy()

    def replications(self) -> "pd.DataFrame":
        """A row for each estimator, n, replication and term."""
        import pandas as pd

        return pd.concat(map(pd.DataFrame, map(_replications, self.cells)), ignore_index=True)

    def problems(self) -> "pd.DataFrame":
        """The failed and the flagged replications, each with its ``error`` and ``flags``."""
        import pandas as pd

        rows = [
            (cell.arm.name, cell.n, rep, cell.errors.get(rep, ""), cell.flags.get(rep, ()))
            for cell in self.cells
            for rep in sorted({*cell.errors, *cell.flags})
        ]
        return pd.DataFrame(rows, columns=["estimator", "n", "rep", "error", "flags"])

    def sample(self, rep: int, *, n: int | None = None) -> Any:
        """The data of one replication, drawn again. ``n`` is needed if there are several sizes."""
        return self._design.sample(*self._place(rep, n))

    def replay(self, rep: int, *, n: int | None = None, estimator: str | None = None) -> Any:
        """Run one replication again: it returns its result, or raises its error, and it warns."""
        design, (n, rep) = self._design, self._place(rep, n)
        arms = {arm.name: arm for arm in design.arms}
        if estimator is None and len(arms) == 1:
            estimator = design.arms[0].name
        arm = arms[check_choice(estimator, "estimator", arms)]
        result = arm.estimator(design.sample(n, rep))
        design.evaluate(arm, result, design.sample(n, rep), n, np.full(design.width(arm), np.nan))
        return result

    def rate(self, measure: str = "rmse", *, sizes: Sequence[int] | None = None) -> "pd.DataFrame":
        """The exponent r of ``measure`` ≈ c·nʳ, with its standard error; −½ is the usual rate.

        ``measure`` is "rmse", "empirical_se", "reported_se" or "width", for each term, or one of
        `measures`. The rate is NaN where the measure is not positive and finite at every size.
        ``sizes`` restricts the fit, to leave out those too small for the asymptotics.
        """
        check_choice(measure, "measure", (*theory.TERM_RATES, *self.measures))
        used = set(self.sizes if sizes is None else np.ravel(sizes).tolist())
        if len(used) < 2 or not used <= set(self.sizes):
            raise InputError(f"A rate needs two or more of the study's sizes, {list(self.sizes)}.")
        return theory.rates(self._table[self._table["n"].isin(used)], measure)

    def limit(
        self,
        law: Any = "normal",
        *,
        rate: float = 0.5,
        measure: str | None = None,
        df: int | None = None,
    ) -> "pd.DataFrame":
        """The Kolmogorov–Smirnov ``distance`` of the scaled errors from a limit law, and its test.

        Parameters
        ----------
        law
            "normal" is for (estimate − truth) / se. "chi2" is for 2n·K(truth, estimate) in a study
            with ``distribution=``, and otherwise for the square of that ratio. An `rn.limit_law`,
            a continuous frozen distribution or an array of draws is for nʳ (estimate − truth).
        rate
            That r.
        measure
            One of `measures`, such as a test statistic, to compare with the law as it is.
        df
            Of the χ² law of 2n·K or of a measure. By default, the number of terms.
        """
        import pandas as pd

        rows = [
            (one.estimator, one.n, one.term, one.statistic, one.values.size, *one.test())
            for one in self.comparisons(law, rate, measure, df)
        ]
        columns = ["estimator", "n", "term", "statistic", "reps", "distance", "pvalue"]
        return pd.DataFrame(rows, columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """The study as strict JSON, with the rows of `tidy` under ``"performance"``."""
        content = {
            "format_version": FORMAT_VERSION,
            "seed": str(self.seed),  # As text, since most JSON readers round large integers.
            "sizes": self.sizes,
            "reps": self.reps,
            "level": self.level,
            "complete": self.complete,
            "passed": self.passed,
            "verdict": self.verdict,
            "notes": self._notes(),
            "performance": self._table.to_dict("records"),
        }
        return dict(strict_json(content))

    def __repr__(self) -> str:
        finished = f"{self._record.done.sum():,} replications"
        return f"<{self._title()}: n = {', '.join(map(str, self.sizes))}; {finished}>"

    @property
    def cells(self) -> list[Cell]:
        """The raw results of each estimator at each size, as plots and remedies read them."""
        return list(self._record.cells())

    @cached_property
    def _table(self) -> "pd.DataFrame":
        return performance.table(self.cells, self.level)

    def comparisons(
        self, law: Any, rate: float, measure: str | None, df: int | None
    ) -> list[theory.AgainstLimit]:
        if measure is not None:
            check_choice(measure, "measure", self.measures)
        df = None if df is None else check_integer(df, "df")
        return theory.comparisons(self.cells, law, rate=rate, measure=measure, df=df)

    def _place(self, rep: int, n: int | None) -> tuple[int, int]:
        if n is None and len(self.sizes) == 1:
            n = self.sizes[0]
        if n is None or n not in self.sizes:
            raise InputError(f"n must be one of the study's sizes, {list(self.sizes)}, not {n!r}.")
        if check_integer(rep, "rep", least=0) >= self.reps:
            raise InputError(f"rep counts from 0 to {self.reps - 1}, so cannot be {rep}.")
        return int(n), int(rep)

    def _title(self) -> str:
        return "Simulation study"

    def _facts(self) -> list[tuple[str, object]]:
        return [
            ("Observations", ", ".join(map(str, self.sizes))),
            ("Replications", f"{self.reps:,}" + " at each size" * (len(self.sizes) > 1)),
            ("Seed", str(self.seed)),
        ]

    def _notes(self) -> list[str]:
        notes = verdict.problem_notes(self.cells)
        if not self.complete:
            done = self._record.done
            notes.insert(0, f"Interrupted after {done.sum():,} of {done.size:,} replications.")
        if set(TrueDistribution.NAMES) <= set(self.measures) and len(self.sizes) > 1:
            for row in self.rate("hellinger").dropna().itertuples():
                whose = f" of {row.estimator}" if len(self._design.arms) > 1 else ""
                rate = f"{row.rate:.3f} ± {row.rate_se:.3f}"
                notes.append(f"The Hellinger distance{whose} goes as n to the power {rate}.")
        return notes

    def _describe(self, **options: Any) -> Description:
        if options:
            raise InputError(f"A study's summary takes no {next(iter(options))}=.")
        table = self._table
        keys = [key for key in ("estimator", "n") if table[key].nunique() > 1]
        keys += ["term"] if (table["term"] != "").any() else []
        suffixes = ("",) if "term" in keys else ("", "_se")
        measures = [name + suffix for name in self.measures for suffix in suffixes]
        shown = table[keys].join(table[[*_SHOWN, *measures]].dropna(axis=1, how="all"))
        notes, judged = self._notes(), "coverage" in shown
        if len(shown) > _ROWS_SHOWN:
            if judged:
                shown = shown.sort_values("coverage", kind="stable")
                notes.insert(0, "The rows are sorted by coverage.")
            half = _ROWS_SHOWN_ABRIDGED // 2
            shown = shown.iloc[np.r_[:half, -half:0]]
        return Description(
            title=self._title(),
            facts=self._facts(),
            table=shown.round({"coverage": 4, "coverage_se": 4}) if shown.shape[1] else None,
            omitted=len(table) - len(shown),
            notes=[*notes, f"Verdict: {self.verdict}"] if judged else notes,
        )


def _replications(cell: Cell) -> dict[str, Any]:
    count, terms = len(cell.reps), cell.arm.terms or ("",)
    by_term = {
        "estimate": cell.estimates,
        "std_error": cell.std_errors,
        "conf_low": cell.lows,
        "conf_high": cell.highs,
        "covered": cell.covered,
    }
    by_rep = {
        "failed": np.isin(cell.reps, list(cell.errors)),
        "flagged": np.isin(cell.reps, list(cell.flags)),
        **cell.measures,
    }
    return {
        "estimator": cell.arm.name,
        "n": cell.n,
        "rep": np.repeat(cell.reps, len(terms)),
        "term": np.tile(terms, count),
        **{name: values.ravel() if cell.arm.terms else np.nan for name, values in by_term.items()},
        **{name: np.repeat(values, len(terms)) for name, values in by_rep.items()},
    }
