"""All that a command has found out about one fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from rootn.inference.results import TestResult
    from rootn.simulation import Study

Tests = Mapping[str, "TestResult | None"]


@dataclass(frozen=True)
class Answers:
    tables: Mapping[str, "pd.DataFrame"] = field(default_factory=dict)
    """By their keys in JSON."""
    checked: Mapping[str, Any] = field(default_factory=dict)
    """The options that make a check judge them."""


@dataclass(eq=False)
class Findings:
    """Each form of the fit's own table is made only if it is asked for."""

    fit: Any
    shown: Mapping[str, Any]
    """The options of its ``summary``, ``tidy`` and ``to_dict``."""
    tests: Tests
    answers: Answers
    check: "Study | None" = None

    @cached_property
    def summary(self) -> str:
        return str(self.fit.summary(**self.shown))

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        return self.fit.tidy(**self.shown)

    @cached_property
    def details(self) -> dict[str, Any]:
        return dict(self.fit.to_dict(**self.shown))

    def content(self) -> dict[str, Any]:
        """As strict JSON."""
        content = self.details | {key: records(own) for key, own in self.answers.tables.items()}
        if self.tests:
            content["tests"] = {name: test and test.to_dict() for name, test in self.tests.items()}
        if self.check is not None:
            content["check"] = self.check.to_dict()
        return content


def records(table: "pd.DataFrame") -> Any:
    """Its rows as strict JSON."""
    from rootn.inference.results import strict_json

    return strict_json(table.astype(object).where(table.notna(), None).to_dict("records"))


def beside(given: "pd.DataFrame", results: "pd.DataFrame") -> "pd.DataFrame":
    """The user's columns and then the results. A name that both have is marked in the user's."""
    import pandas as pd

    renamed = given.rename(columns={name: f"{name} (given)" for name in results})
    return pd.concat([own.reset_index(drop=True) for own in (renamed, results)], axis=1)
