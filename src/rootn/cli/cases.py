"""The fits that one command makes: one for each group of --by and each family."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rootn.cli import messages
from rootn.cli.findings import Findings
from rootn.runtime.errors import InputError, RootnError, quiet, warn

if TYPE_CHECKING:
    import pandas as pd

    from rootn.data.files import Places
    from rootn.runtime.arrays import IntArray

Estimator = Callable[["pd.DataFrame"], Any]


@dataclass(eq=False)
class Case:
    estimate: Estimator
    family: str | None = None
    """Its name, if there are several."""
    by: str | None = None
    group: object = None
    rows: "IntArray | None" = None
    """The group's rows of the file."""
    all_groups: Sequence[object] = ()
    findings: Findings | None = None
    error: str | None = None
    """Why there are no findings."""

    @property
    def name(self) -> str:
        """As "wool 'A', gamma"; empty for a command's only case."""
        group = self.by and f"{self.by} {str(self.group)!r}"
        return ", ".join(filter(None, [group, self.family]))


@dataclass(frozen=True)
class Cases:
    listed: Sequence[Case]
    places: "Places"
    subjects: Mapping[str, str | None]
    """As for `messages.reworded`."""

    @property
    def fitted(self) -> list[tuple[Case, Findings]]:
        return [(case, case.findings) for case in self.listed if case.findings is not None]

    def attempt(self, work: Callable[[Case], object], lack: str) -> dict[Case, str]:
        """Do it for each case that stands, and return why it failed for some.

        A warning says that those have no ``lack``. If it fails for all, so does the command.
        """
        from rootn.runtime.progress import hidden, progress

        if not self.listed[0].name:
            with messages.reworded(self.places, self.subjects):
                work(self.listed[0])
            return {}
        standing, errors = [case for case in self.listed if case.error is None], {}
        with progress(len(standing), f"Making each {lack}") as advance, hidden():
            for case in standing:
                try:
                    with quiet() as said, messages.reworded(self.places, self.subjects, case.rows):
                        work(case)
                except RootnError as error:
                    errors[case] = str(error)
                for sentence in said:
                    warn(f"For {case.name}: {sentence}")
                advance(1)
        if len(errors) == len(standing) and len(set(errors.values())) == 1:
            raise InputError(errors[standing[0]])
        for case, message in errors.items():
            warn(f"There is no {lack} for {case.name}. {message}")
        if len(errors) == len(standing):
            raise InputError(f"There is no {lack} at all, for the reasons above.")
        return errors


def groups(
    labels: "pd.Series", places: "Places", missing: str
) -> Iterator[tuple[object, "IntArray"]]:
    """Each label with its rows: in order if the labels are numbers, and else as they first come."""
    import numpy as np
    import pandas as pd

    codes, distinct = pd.factorize(labels)
    if len(blank := np.flatnonzero(codes < 0)):
        if missing != "drop" or not len(distinct):
            raise InputError(
                f"Column {labels.name!r} is missing in {places.name(blank[0])}. Use --missing "
                "drop to leave out incomplete rows."
            )
        warn(f"Rows dropped as missing, since they are in no group of --by: {len(blank):,}.")
    numbers = pd.to_numeric(distinct, errors="coerce")
    ordered = range(len(distinct)) if numbers.isna().any() else np.argsort(numbers, kind="stable")
    sizes = np.bincount(codes + 1, minlength=len(distinct) + 1)
    _, *rows = np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])
    values = distinct.tolist()
    return ((values[code], rows[code]) for code in ordered)
