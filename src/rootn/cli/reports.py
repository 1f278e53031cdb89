"""A command's findings as text, as JSON, as one table and as parts of a document."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rootn.cli import messages
from rootn.cli.cases import Case, Cases
from rootn.cli.findings import Findings, beside, records
from rootn.inference.display import Description
from rootn.inference.fit import FORMAT_VERSION
from rootn.inference.results import strict_json
from rootn.report import markup
from rootn.report.cells import plain
from rootn.report.comparison import Comparison
from rootn.report.text import render

_TITLES = {
    "derived": "Derived quantities",
    "effects": "Average effects",
    "predictions": "Predictions",
    "inverse": "Where the function reaches each target",
}
# A longer table is printed with its middle left out.
_MOST_ROWS, _ROWS_AT_EACH_END = 200, 10


class Language(NamedTuple):
    """How a document writes a table with its notes, plain text, and a comparison."""

    table: Callable[[Description], str]
    text: Callable[[str], str]
    comparison: Callable[[Comparison], str]


LANGUAGES = {
    ".md": Language(markup.render_markdown, markup.markdown_text, Comparison.to_markdown),
    ".tex": Language(markup.render_latex, markup.latex_text, Comparison.to_latex),
}


class Report(ABC):
    def __init__(self, cases: Cases, predicts_file: bool) -> None:
        self._cases, self._fitted, self._predicts_file = cases, cases.fitted, predicts_file

    @staticmethod
    def of(cases: Cases, *, predicts_file: bool) -> "Report":
        first = cases.listed[0]
        kind = _ByGroup if first.by else _ByFamily if first.family else _Single
        return kind(cases, predicts_file)

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """As strict JSON."""

    def text(self) -> str:
        parts = [self._summary(), *(render(_abridged(part)) for part in self._answers())]
        checks = (
            _headed(case, messages.with_flags_in_prose(own.check.summary()), "\n")
            for case, own in self._fitted
            if own.check is not None
        )
        tests = "\n".join(map(plain, self._tests()))
        return "\n\n".join(
            filter(None, [*map(messages.with_flags_in_prose, parts), tests, *checks])
        )

    def table(self) -> pd.DataFrame:
        """The predictions for a file of new rows; or else all estimates, one below the other."""
        chosen = partial(_answer, "predictions") if self._predicts_file else _all_estimates
        return self._joined(chosen, full=True)

    def document(self, language: Language) -> str:
        """Every table with its notes, and then the tests."""
        parts = [self._estimates_in(language), *map(language.table, self._answers())]
        return "\n".join([*parts, *(f"{language.text(test)}.\n" for test in self._tests())])

    @abstractmethod
    def _summary(self) -> str: ...

    @abstractmethod
    def _estimates_in(self, language: Language) -> str: ...

    @abstractmethod
    def _joined(
        self, table: Callable[[Findings], pd.DataFrame | None], *, full: bool = False
    ) -> pd.DataFrame:
        """That table of every fit. A ``full`` one also says how each fit went."""

    def _answers(self) -> list[Description]:
        keys = {key for _, own in self._fitted for key in own.answers.tables}
        return [
            Description(title, table=self._joined(partial(_answer, key)))
            for key, title in _TITLES.items()
            if key in keys
        ]

    def _tests(self) -> list[str]:
        tests = ((case, test) for case, own in self._fitted for test in own.tests.values())
        return [_headed(case, str(test), " ") for case, test in tests if test]


class _Single(Report):
    @property
    def _findings(self) -> Findings:
        return self._fitted[0][1]

    def content(self) -> dict[str, Any]:
        return self._findings.content()

    def _summary(self) -> str:
        return self._findings.summary

    def _estimates_in(self, language: Language) -> str:
        own = self._findings
        facts = [("Fit", getattr(own.fit, "title", own.details["model"])), *_shared_facts([own])]
        facts.append(("Observations", own.details["nobs"]))
        flags = {k: messages.with_flags(v) for k, v in own.details.get("flag_notes", {}).items()}
        return language.table(Description("", facts, own.estimates, flags=flags))

    def _joined(
        self, table: Callable[[Findings], pd.DataFrame | None], *, full: bool = False
    ) -> pd.DataFrame:
        own = table(self._findings)
        return pd.DataFrame() if own is None else own


class _ByGroup(Report):
    """One table, whose first columns say which fit a row is of."""

    def content(self) -> dict[str, Any]:
        fits = [
            {
                **({} if case.by is None else {"group": strict_json(case.group)}),
                **({} if case.family is None else {"family": case.family}),
                **(case.findings.content() if case.findings else {"error": case.error}),
            }
            for case in self._cases.listed
        ]
        return {
            "format_version": FORMAT_VERSION,
            "by": self._cases.listed[0].by,
            "estimates": records(self._joined(lambda own: own.estimates, full=True)),
            "fits": fits,
        }

    def _summary(self) -> str:
        return render(_abridged(self._description))

    def _estimates_in(self, language: Language) -> str:
        described = self._description
        return language.table(
            replace(described, facts=[("Fit", described.title), *described.facts])
        )

    @cached_property
    def _description(self) -> Description:
        first, own = self._fitted[0]
        title = "Fits" if first.family else own.fit.title
        if len({own.fit.title for _, own in self._fitted}) > 1:
            title = own.fit.title.partition(":")[0]
        table = self._joined(lambda own: own.estimates.assign(**_measures(first, own)))
        flags = [
            f"For {case.name}, flag {name}: {messages.with_flags(sentence)}"
            for case, own in self._fitted
            for name, sentence in own.details["flag_notes"].items()
        ]
        facts = _shared_facts([own for _, own in self._fitted])
        return Description(
            f"{title}, by {first.by}", facts, table, notes=[*flags, *self._failures()]
        )

    def _failures(self) -> list[str]:
        failed = (case for case in self._cases.listed if case.error is not None)
        return [f"There is no fit for {case.name}. {case.error}" for case in failed]

    def _joined(
        self, table: Callable[[Findings], pd.DataFrame | None], *, full: bool = False
    ) -> pd.DataFrame:
        parts: dict[Case, pd.DataFrame] = {}
        for case in self._cases.listed:
            if case.findings is not None and (own := table(case.findings)) is not None:
                flags = ", ".join(case.findings.fit.flags)
                how = {**_measures(case, case.findings), "flags": flags, "error": ""}
                parts[case] = own.assign(**how) if full else own
            elif case.findings is None and full:
                parts[case] = pd.DataFrame({"term": [""], "flags": [""], "error": [case.error]})
        if not parts:
            return pd.DataFrame()
        joined = pd.concat(parts.values(), ignore_index=True)
        joined = joined[list(dict.fromkeys([*max(parts.values(), key=_width), *joined]))]
        if "nobs" in joined and full:  # Whole numbers, although a failed fit leaves a gap.
            joined["nobs"] = joined["nobs"].astype("Int64")
        keys = pd.DataFrame([_keys(case) for case in parts])
        return beside(keys.loc[keys.index.repeat(list(map(len, parts.values())))], joined)


class _ByFamily(_ByGroup):
    """The fits side by side, and ranked."""

    def content(self) -> dict[str, Any]:
        ranks = self._comparison.to_dict()
        return super().content() | {key: ranks[key] for key in ("ranking", "models")}

    def _summary(self) -> str:
        return "\n\n".join([self._comparison.summary(), *map(plain, self._failures())])

    def _estimates_in(self, language: Language) -> str:
        failures = (f"{language.text(sentence)}\n" for sentence in self._failures())
        return "\n".join([language.comparison(self._comparison), *failures])

    @cached_property
    def _comparison(self) -> Comparison:
        shown = self._fitted[0][1].shown
        return Comparison(
            {str(case.family): own.fit for case, own in self._fitted},
            {str(case.family): own.estimates for case, own in self._fitted},
            shown["level"],
            shown["method"],
            shown.get("exponentiate", False),
        )


def _answer(key: str, findings: Findings) -> pd.DataFrame | None:
    return findings.answers.tables.get(key)


def _all_estimates(findings: Findings) -> pd.DataFrame | None:
    others = (table for table in findings.answers.tables.values() if "term" in table)
    return pd.concat([findings.estimates, *others], ignore_index=True)


def _keys(case: Case) -> dict[str, object]:
    keys = {} if case.by is None else {case.by + " (given)" * (case.by == "model"): case.group}
    return keys if case.family is None else keys | {"model": case.family}


def _measures(case: Case, findings: Findings) -> dict[str, Any]:
    is_compared = case.family is not None and hasattr(findings.fit, "aic")
    return {"nobs": findings.fit.nobs, **({"aic": findings.fit.aic} if is_compared else {})}


def _shared_facts(findings: Sequence[Findings]) -> list[tuple[str, object]]:
    details: Mapping[str, Any] = findings[0].details
    if "interval_method" not in details:
        return []
    methods = " or ".join(dict.fromkeys(own.details["interval_method"] for own in findings))
    facts: list[tuple[str, object]] = [("Intervals", f"{100 * details['level']:g}%, {methods}")]
    if dropped := sum(own.details["dropped"] for own in findings):
        facts.append(("Rows dropped as missing", dropped))
    return facts + [("Coefficients", "exponentiated")] * ("exponentiated" in details)


def _headed(case: Case, text: str, gap: str) -> str:
    return f"For {plain(case.name)}:{gap}{text}" if case.name else text


def _abridged(description: Description) -> Description:
    table = description.table
    if table is None or len(table) <= _MOST_ROWS:
        return description
    ends = table.iloc[np.r_[:_ROWS_AT_EACH_END, -_ROWS_AT_EACH_END:0]]
    return replace(description, table=ends, omitted=len(table) - len(ends))


def _width(table: pd.DataFrame) -> int:
    return len(table.columns)
